"""Commands that make or extend a run: train, holdout and knn."""

import logging
import statistics
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import click

from harness.commands import options
from harness.commands.options import Reading
from harness.tables.results import score_tables
from harness.workspace import (
    RUNS,
    SUBMISSIONS,
    WITH_SCORES,
    prediction_path,
    protect,
    required,
    run_folder,
    run_name,
    same_path,
)
from scorer import Corpus, Layout, Problem, score, write

log = logging.getLogger(__name__)

train_option = click.option("--train", "train_files", multiple=True, metavar="FILE", help="Repeat it for several.")
dev_option = click.option("--dev", metavar="FILE", help="Labelled data to choose on.")


def _assignments(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    if malformed := [text for text in texts if "=" not in text]:
        raise click.BadParameter(f"{malformed[0]!r} is not NAME=VALUE.")
    return {name.strip(): value.strip() for name, _, value in (text.partition("=") for text in texts)}


def _seeds(context: click.Context, option: click.Parameter, text: str | None) -> list[int]:
    return list(dict.fromkeys(click.INT(part, option, context) for part in text.split(","))) if text else []


set_option = click.option(
    "--set", "changes", multiple=True, metavar="NAME=VALUE", callback=_assignments, help="Any setting."
)


def labelled_data(
    reading: Reading, train_files: Sequence[str], dev: str | None, no_dev: bool = False
) -> tuple[list[Corpus], Corpus | None]:
    """Training data and dev, from the flags or else `harness.toml`. Data that is trained on never serves as dev."""
    files = required(list(train_files) or reading.config.train_files, "--train", "train")
    if not dev and not no_dev:
        dev = reading.config.dev
        if any(same_path(dev, file) for file in files):
            log.info("%s is among the training files, so this run has no dev and keeps its last epoch.", dev)
            dev = None
    for path in (*files, dev):
        if same_path(path, reading.config.test):
            log.warning(
                "%s is the test set. Scores on it will flatter the run, and the task's rules may forbid it.", path
            )
    return [reading.read(file, gold=True) for file in files], reading.read(dev, gold=True) if dev else None


@click.command()
@click.option("--system", metavar="S", help="One of `harness systems`, or your own as module:Class.")
@train_option
@dev_option
@click.option("--no-dev", is_flag=True, help="The final fit: train for all the epochs and keep the last.")
@click.option("--encoder", metavar="NAME", help="A Hugging Face name or folder. [UBC-NLP/ARBERTv2]")
@click.option("--name", metavar="NAME", help="The run is runs/NAME. [the system's name]")
@click.option("--recipe", metavar="R", help="One of `harness recipes`, or a recipe file.")
@click.option("--epochs", type=int, metavar="N")
@click.option("--seed", type=int, metavar="N")
@click.option("--seeds", metavar="N,N,N", callback=_seeds, help="A run NAME-seedN for each, with mean and deviation.")
@click.option(
    "--self-train",
    multiple=True,
    metavar="PREDICTION",
    help="Also train on its confident sentences. Repeat it for each member of an ensemble.",
)
@set_option
@click.option("--force", is_flag=True, help="Replace a finished run, or an interrupted one that differs.")
@click.option("--reuse", is_flag=True, help="Accept a finished run of this very training, and do nothing.")
@options.reads
def train(
    reading: Reading,
    system: str | None,
    train_files: tuple[str, ...],
    dev: str | None,
    no_dev: bool,
    name: str | None,
    recipe: str | None,
    seeds: list[int],
    self_train: tuple[str, ...],
    changes: dict[str, Any],
    force: bool,
    reuse: bool,
    **flags: Any,
) -> None:
    """Train a system into runs/NAME. After a stop, the same command resumes."""
    from harness.training_plan import training_plan

    if (dev and no_dev) or (seeds and flags["seed"] is not None):
        raise click.UsageError("Give only one of --dev and --no-dev, and of --seed and --seeds.")
    given = changes | {key: value for key, value in flags.items() if value is not None}
    plan = training_plan(reading.config, name or system, recipe, given)
    system = system or plan.system
    if not system:
        raise click.UsageError("Give --system or --recipe. `harness systems` lists the systems.")
    reading = replace(reading, task_flag=reading.task_flag or plan.task)
    data, dev_data = labelled_data(reading, train_files, dev, no_dev)
    predictions = [reading.read(prediction_path(member, WITH_SCORES)) for member in self_train]
    name = run_name(name or system)

    from systems.run import Run
    from systems.training.train import train as train_run

    scores = []
    for seed in seeds or [plan.settings.seed]:
        run = Run(RUNS / (f"{name}-seed{seed}" if seeds else name))
        settings = plan.settings.updated({"seed": seed}, None)
        manifest = train_run(
            run,
            system,
            data,
            dev_data,
            reading.task,
            settings,
            self_train=predictions,
            force=force,
            reuse=reuse or bool(seeds),
        )
        scores += [manifest.dev_f1] if manifest.dev_f1 is not None else []
        chosen = "no dev" if manifest.dev_f1 is None else f"dev F1 {100 * manifest.dev_f1:.2f}"
        options.echo_once(f"{run.folder}: epoch {manifest.best_epoch} of {len(manifest.epochs)}, {chosen}")
    if len(scores) > 1:
        options.echo_once(f"{name}: dev F1 {100 * statistics.mean(scores):.2f} ± {100 * statistics.stdev(scores):.2f}")


@click.command()
@click.option("--system", metavar="S", required=True)
@click.option("--train", "train_file", metavar="FILE", help="A folder of domain files, or a file with domains.")
@dev_option
@click.option("--name", metavar="NAME", help="The runs go under runs/NAME.holdout. [the system's name]")
@set_option
@click.option("--force", is_flag=True, help="Train again.")
@options.result_format
@options.reads
def holdout(
    reading: Reading,
    system: str,
    train_file: str | None,
    dev: str | None,
    name: str | None,
    changes: dict[str, Any],
    force: bool,
    form: str,
) -> None:
    """Score each training domain with a run that never saw it.

    The predictions go to submissions/NAME.holdout.jsonl, on which `harness tune` can fit a merge.
    """
    from harness.training_plan import training_plan
    from systems.training.holdout import held_out_predictions

    plan = training_plan(reading.config, name or system, None, changes)
    reading = replace(reading, task_flag=reading.task_flag or plan.task)
    parts, dev_data = labelled_data(reading, [train_file] if train_file else [], dev)
    data = Corpus([sentence for part in parts for sentence in part], parts[0].path, repair=reading.repair)
    name = f"{run_name(name or system)}.holdout"
    output = SUBMISSIONS / f"{name}.jsonl"
    protect(output, [dev, *(part.path for part in parts)])
    predicted = held_out_predictions(RUNS / name, system, data, dev_data, reading.task, plan.settings, force=force)
    if options.is_first_process():
        options.note_written(output, "jsonl", write(predicted, output, Layout("jsonl")))
        result = score(predicted, data)
        options.show(form, result.as_dict(), score_tables(result))


@click.command()
@click.option("--run", "--system", "name", metavar="NAME|DIR", required=True, help="A `flat` or `joint` run.")
@train_option
@dev_option
@options.reads
def knn(reading: Reading, name: str, train_files: tuple[str, ...], dev: str | None) -> None:
    """Add nearest neighbours to a run, tuned on dev. `predict` then uses them.

    The data defaults to the files that the run was trained on.
    """
    from systems.knn.tuning import add_knn
    from systems.run import Run

    run = Run(run_folder(run_name(name) if ":" in name else name))
    manifest = run.manifest()
    dev = dev or (manifest.dev.path if manifest.dev else None)
    data, dev_data = labelled_data(reading, train_files or [file.path for file in manifest.train], dev)
    if not dev_data:
        raise Problem(run.folder, None, "has no dev set to choose k on. Give --dev, with data it was not trained on.")
    choice = add_knn(run, data, dev_data, name)
    click.echo(
        f"{run.folder}: k {choice.k}, lambda {choice.model_weight}, "
        f"dev F1 {100 * choice.dev_f1:.2f} against {100 * choice.dev_f1_without:.2f} without"
    )
