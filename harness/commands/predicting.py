"""Commands that apply runs to text: predict and graph."""

from typing import Any

import click

from harness import Project
from harness.commands import options


@click.command()
@click.argument("source", metavar="[INPUT]", required=False)
@click.option("--system", metavar="S", help="The run named after this system.")
@click.option("--run", "--name", "run", metavar="NAME|DIR", help="A run by its name or folder.")
@click.option("--model", metavar="NAME|DIR", help="A released Hugging Face token-classification model.")
@click.option("-o", "--output", metavar="FILE", help="- prints. [submissions/NAME.txt, or NAME.INPUT.txt]")
@click.option("--to", type=options.FORMS, help="The output's form. [the task's; jsonl for raw text]")
@options.raw
@click.option(
    "--precision", type=click.Choice(["float32", "bf16", "fp16", "int8"]), default="float32", show_default=True
)
@click.option("--batch-subwords", type=click.IntRange(1), metavar="N", help="Sub-words per batch. [by the device]")
@click.option("--no-knn", is_flag=True, help="Ignore the run's nearest neighbours.")
@click.option("--normalise-arabic", is_flag=True, help="For a --model that was trained on normalised text.")
@options.device
@options.reading
def predict(**arguments: Any) -> None:
    """Tag the test set, another file or folder, or raw text (- is stdin).

    Probabilities and rejected candidates go to a .jsonl file beside the output. A run of relations takes its
    entities from INPUT: a prediction of entities, by its name or file, or a test set that gives them.
    """
    Project().predict(**arguments)


@click.command()
@click.argument("source", metavar="TEXT")
@click.option("--entities", metavar="NAME|DIR", required=True, help="The run that finds the entities.")
@click.option("--relations", metavar="NAME|DIR", required=True, help="A run that has learnt the negative label.")
@click.option("-o", "--output", metavar="FILE", default="graph.jsonl", show_default=True, help="Or a .csv; - prints.")
@options.raw
@options.device
@options.reading
def graph(**arguments: Any) -> None:
    """From documents, or raw text with a sentence per line, to triples with offsets and probabilities."""
    Project().graph(**arguments)
