"""Commands that train: train, sweep, holdout, knn and adapt."""

import statistics
from typing import Any

import click

from harness import Project
from harness.commands import options
from harness.commands.printing import echo, show

train_option = click.option("--train", multiple=True, metavar="FILE", help="Repeat it for several.")
dev_option = click.option("--dev", metavar="FILE", help="Labelled data to choose on.")


@click.command()
@click.option("--system", metavar="S", help="One of `harness systems`, or your own as module:Class.")
@train_option
@dev_option
@click.option("--no-dev", is_flag=True, help="The final fit: train for all the epochs and keep the last.")
@click.option("--encoder", metavar="NAME", help="A Hugging Face name or folder. [UBC-NLP/ARBERTv2]")
@click.option("--name", metavar="NAME", help="The run is runs/NAME. [the system's name]")
@click.option("--recipe", metavar="R", help="One of `harness recipes`, or a recipe file.")
@click.option(
    "--learn", type=click.Choice(["entities", "relations"]), help="For a system that can do both. [what is not given]"
)
@click.option("--epochs", type=int, metavar="N")
@click.option("--seed", type=int, metavar="N")
@click.option(
    "--seeds",
    metavar="N,N,N",
    callback=options.numbers(click.INT),
    help="A run NAME-seedN for each, with mean and deviation.",
)
@options.folds
@click.option(
    "--self-train",
    multiple=True,
    metavar="PREDICTION",
    help="Also train on its confident sentences. Repeat it for each member of an ensemble.",
)
@options.settings
@click.option("--track", type=click.Choice(["tensorboard", "wandb", "mlflow"]), help="Log loss and dev scores there.")
@click.option("--force", is_flag=True, help="Replace a finished run, or an interrupted one that differs.")
@click.option("--reuse", is_flag=True, help="Accept a finished run of this very training, and do nothing.")
@options.allow_test_labels
@options.device
@options.reading
def train(**arguments: Any) -> None:
    """Train a system into runs/NAME. After a stop, the same command resumes."""
    result = Project().train(**arguments)
    runs = result if arguments["seeds"] else [result]
    for run in runs:
        show(run)
    if len(scores := [100 * run.dev_score for run in runs if run.dev_score is not None]) > 1:
        name = runs[0].folder.name.rpartition("-seed")[0]
        figure = f"{runs[0].chosen_on} {runs[0].manifest.metric.name}"
        echo(f"{name}: {figure} {statistics.mean(scores):.2f} ± {statistics.stdev(scores):.2f}")


@click.command()
@click.option("--system", metavar="S")
@click.option(
    "--vary",
    multiple=True,
    metavar="NAME=A,B|LOW..HIGH",
    callback=options.assignments,
    help="A setting with its values or its range. Repeat it for several.",
)
@click.option("--trials", type=int, metavar="N", help="In all, over every worker. [the whole grid, or 20]")
@click.option("--minutes", type=click.FloatRange(0), metavar="M", help="Begin no trial after this time.")
@click.option("--keep", type=int, metavar="N", help="How many runs keep their weights. [as before, at first 1]")
@click.option("--name", metavar="NAME", help="The runs are runs/NAME-N. [SYSTEM-sweep]")
@click.option("--recipe", metavar="R", help="The recipe to start from.")
@click.option("--storage", metavar="URL", help="An Optuna database, for machines that share no folder.")
@options.settings
@options.result_format
@options.device
@options.reading
def sweep(form: str, **arguments: Any) -> None:
    """Search settings on dev. The same command resumes, or joins as another worker."""
    show(swept := Project().sweep(**arguments), form)
    echo(f"\n# The winner, for harness.toml:\n{swept.lines}", err=form != "table", nl=False)


@click.command()
@click.option("--system", metavar="S", required=True)
@click.option("--train", metavar="FILE", help="A folder of domain files, or a file with domains.")
@dev_option
@click.option("--name", metavar="NAME", help="The runs go under runs/NAME.holdout. [the system's name]")
@options.settings
@click.option("--force", is_flag=True, help="Train again.")
@options.allow_test_labels
@options.result_format
@options.device
@options.reading
def holdout(form: str, **arguments: Any) -> None:
    """Score each training domain with a run that never saw it.

    The predictions go to submissions/NAME.holdout.jsonl, on which `harness tune` can fit a merge.
    """
    show(Project().holdout(**arguments), form)


@click.command()
@click.option("--run", "--system", "run", metavar="NAME|DIR", required=True, help="A `flat` or `joint` run.")
@train_option
@dev_option
@options.allow_test_labels
@options.device
@options.reading
def knn(**arguments: Any) -> None:
    """Add nearest neighbours to a run, tuned on dev. `predict` then uses them.

    The data defaults to the files that the run was trained on.
    """
    choice = Project().knn(**arguments)
    data = "test" if choice.read[-1].data.is_test else "dev"
    found = choice.on_dev
    scores = f"{data} {found.metric} {100 * found.score:.2f} against {100 * found.score_without:.2f} without"
    echo(f"{arguments['run']}: k {choice.k}, lambda {choice.model_weight}, {scores}")


@click.command()
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True)
@click.option("--encoder", metavar="NAME", help="The one to start from. [`encoder` in harness.toml]")
@click.option("--name", metavar="NAME", default="adapted", show_default=True, help="The result is encoders/NAME.")
@click.option("--epochs", type=int, metavar="N", help="[3]")
@options.raw
@options.settings
@options.device
@options.reading
def adapt(texts: tuple[str, ...], **arguments: Any) -> None:
    """Adapt an encoder to unlabelled text, for `train --encoder`. After a stop, the same command resumes."""
    show(Project().adapt(texts, **arguments))
