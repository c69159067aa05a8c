"""Commands that train: train, sweep, holdout, knn and adapt."""

from typing import Any

import click

from harness import Project
from harness.commands import options
from harness.commands.help import command
from harness.commands.printing import echo, show

train_option = click.option(
    "--train",
    multiple=True,
    metavar="FILE",
    help="The training data, in place of `train` in harness.toml. Repeat this for several files.",
)
dev_option = click.option(
    "--dev", metavar="FILE", help="The labelled data to choose on, in place of `dev` in harness.toml."
)


@command("harness train --system crf --name large --encoder FacebookAI/xlm-roberta-large")
@click.option("--system", metavar="S", help="The kind of model: one of `harness systems`, or your own as module:Class.")
@train_option
@dev_option
@click.option(
    "--no-dev", is_flag=True, help="Train for all the epochs and keep the last, as for a final fit on all the data."
)
@click.option(
    "--encoder",
    metavar="NAME",
    help="The pretrained model, by its Hugging Face name or folder. The default is `encoder` in harness.toml, or"
    " else UBC-NLP/ARBERTv2.",
)
@click.option("--name", metavar="NAME", help="The name of the new run. The default is the system's name.")
@click.option(
    "--recipe",
    metavar="R",
    help="Take the system and its settings from one of `harness recipes`, or from a recipe file.",
)
@click.option(
    "--learn",
    type=click.Choice(["entities", "relations"]),
    help="What a system that can do both is to learn. The default is the entities, unless the task gives them.",
)
@click.option("--epochs", type=int, metavar="N", help="The largest number of epochs.")
@click.option("--seed", type=int, metavar="N", help="The random seed.")
@click.option(
    "--seeds",
    metavar="N,N,N",
    callback=options.numbers(click.INT),
    help="Train a run NAME-seedN for each seed, and print their mean and standard deviation.",
)
@options.folds
@click.option(
    "--self-train",
    multiple=True,
    metavar="PREDICTION",
    help="Also train on the confident sentences of this prediction. Repeat this for each member of an ensemble.",
)
@options.settings
@click.option(
    "--track",
    type=click.Choice(["tensorboard", "wandb", "mlflow"]),
    help="Log the loss and the dev scores to this tracker.",
)
@click.option(
    "--force", is_flag=True, help="Replace a finished run, or an interrupted one that has other data or settings."
)
@click.option(
    "--reuse", is_flag=True, help="If the same training has finished already, keep that run in place of refusing."
)
@options.allow_test_labels
@options.device
@options.reading
def train(**arguments: Any) -> None:
    """Train a system into the folder runs/NAME.

    After an interruption, the same command resumes from the last checkpoint.
    """
    result = Project().train(**arguments)
    runs = result if arguments["seeds"] else [result]
    for run in runs:
        show(run)
    if len(scores := [100 * run.dev_score for run in runs if run.dev_score is not None]) > 1:
        name = runs[0].folder.name.rpartition("-seed")[0]
        figure = f"{runs[0].chosen_on} {runs[0].manifest.metric.name}"
        import statistics  # which scoring starts quicker without

        echo(f"{name}: {figure} {statistics.mean(scores):.2f} ± {statistics.stdev(scores):.2f}")


@command("harness sweep --system crf --vary learning_rate=1e-5..1e-4 --trials 12")
@click.option("--system", metavar="S", help="The kind of model: one of `harness systems`, or your own as module:Class.")
@click.option(
    "--vary",
    multiple=True,
    metavar="NAME=A,B|LOW..HIGH",
    callback=options.assignments,
    help="A setting with its values or its range. Repeat this for each setting.",
)
@click.option(
    "--trials",
    type=int,
    metavar="N",
    help="The number of trials, over all workers. The default is the whole grid, or else 20.",
)
@click.option(
    "--minutes", type=click.FloatRange(0), metavar="M", help="This worker begins no trial after so many minutes."
)
@click.option(
    "--keep",
    type=int,
    metavar="N",
    help="The number of best runs that keep their weights. The default is 1, or what this sweep was last given.",
)
@click.option("--name", metavar="NAME", help="The runs are called NAME-N. The default is SYSTEM-sweep.")
@click.option("--recipe", metavar="R", help="The recipe to start from.")
@click.option("--storage", metavar="URL", help="An Optuna database, for workers that share no folder.")
@options.settings
@options.result_format
@options.device
@options.reading
def sweep(form: str, **arguments: Any) -> None:
    """Search for the settings with the best dev score.

    The same command resumes a stopped search, or joins a running one as a further worker.
    """
    show(swept := Project().sweep(**arguments), form)
    echo(f"\n# The winner, for harness.toml:\n{swept.lines}", err=form != "table", nl=False)


@command("harness holdout --system crf --train wojood/train.csv")
@click.option(
    "--system",
    metavar="S",
    required=True,
    help="The kind of model: one of `harness systems`, or your own as module:Class.",
)
@click.option("--train", metavar="FILE", help="A folder with a file for each domain, or a file that names its domains.")
@dev_option
@click.option("--name", metavar="NAME", help="The runs go into runs/NAME.holdout. The default is the system's name.")
@options.settings
@click.option("--force", is_flag=True, help="Train the runs again, even if they are finished.")
@options.allow_test_labels
@options.result_format
@options.device
@options.reading
def holdout(form: str, **arguments: Any) -> None:
    """Score each domain of the training data with a run that has not seen it.

    The predictions go to submissions/NAME.holdout.jsonl, on which `harness tune` can fit a merge.
    """
    show(Project().holdout(**arguments), form)


@command("harness knn --run joint")
@click.option(
    "--run", "--system", "run", metavar="NAME|DIR", required=True, help="A run of the system `flat` or `joint`."
)
@train_option
@dev_option
@options.allow_test_labels
@options.device
@options.reading
def knn(**arguments: Any) -> None:
    """Add nearest neighbours to a run, and tune their weight on dev.

    `harness predict` then uses them. The data defaults to the files that the run was trained on.
    """
    choice = Project().knn(**arguments)
    data = "test" if choice.read[-1].data.is_test else "dev"
    found = choice.on_dev
    scores = f"{data} {found.metric} {100 * found.score:.2f} against {100 * found.score_without:.2f} without"
    echo(f"{arguments['run']}: k {choice.k}, lambda {choice.model_weight}, {scores}")


@command("harness adapt comments.txt --encoder UBC-NLP/ARBERTv2")
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True)
@click.option("--encoder", metavar="NAME", help="The encoder to start from. The default is `encoder` in harness.toml.")
@click.option(
    "--name", metavar="NAME", default="adapted", show_default=True, help="The result goes into encoders/NAME."
)
@click.option("--epochs", type=int, metavar="N", help="The number of epochs. The default is 3.")
@options.raw
@options.settings
@options.device
@options.reading
def adapt(texts: tuple[str, ...], **arguments: Any) -> None:
    """Adapt an encoder to unlabelled text, by masked-language training.

    Give the result to `harness train --encoder`. After an interruption, the same command resumes.
    """
    show(Project().adapt(texts, **arguments))
