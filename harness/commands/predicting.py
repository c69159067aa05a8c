"""Commands that apply runs to text: predict and graph."""

from typing import Any

import click

from harness import Project
from harness.commands import options
from harness.commands.help import command


@command("harness predict data/dev.txt --run crf")
@click.argument("source", metavar="[INPUT]", required=False)
@click.option("--system", metavar="S", help="Use runs/S, which is where `harness train --system S` puts its run.")
@click.option(
    "--run", "--name", "run", metavar="NAME|DIR", help="Use the run runs/NAME, or the run or export in this folder."
)
@click.option(
    "--model",
    metavar="NAME|DIR",
    help="Use somebody's released Hugging Face token-classification model, in place of a run.",
)
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="The default is submissions/NAME.txt for the test set, and else submissions/NAME.INPUT.txt. Give - to print.",
)
@click.option(
    "--to", type=options.FORMS, help="The form of the output. The default is the task's, and jsonl for raw text."
)
@options.raw
@click.option(
    "--precision",
    type=click.Choice(["float32", "bf16", "fp16", "int8"]),
    default="float32",
    show_default=True,
    help="The arithmetic of the encoder.",
)
@click.option(
    "--batch-subwords",
    type=click.IntRange(1),
    metavar="N",
    help="The number of sub-words in a batch. The default depends on the device.",
)
@click.option("--no-knn", is_flag=True, help="Do not use the run's nearest neighbours.")
@click.option(
    "--normalise-arabic",
    is_flag=True,
    help="Remove diacritics and tatweel for a --model that was trained on such text.",
)
@options.device
@options.reading
def predict(**arguments: Any) -> None:
    """Tag the test set, or another file, folder or raw text.

    INPUT defaults to `test` in harness.toml, and - reads standard input. The probabilities and the rejected candidates
    go to a .jsonl file beside the output. A run of relations takes its entities from INPUT, which is then a prediction
    of entities or a test set that gives them.
    """
    Project().predict(**arguments)


@command("harness graph news.txt --entities crf --relations packed -o graph.csv")
@click.argument("source", metavar="TEXT")
@click.option("--entities", metavar="NAME|DIR", required=True, help="The run that finds the entities.")
@click.option(
    "--relations",
    metavar="NAME|DIR",
    required=True,
    help="The run that finds the relations. It must have learnt a negative label.",
)
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    default="graph.jsonl",
    show_default=True,
    help="A .jsonl or .csv file. Give - to print.",
)
@options.raw
@options.device
@options.reading
def graph(**arguments: Any) -> None:
    """Turn text into triples, with one run for the entities and one for the relations.

    TEXT is raw text with a sentence on each line, or documents in any layout.
    """
    Project().graph(**arguments)
