"""The adapt command: an encoder for a new domain, from unlabelled text."""

import logging
from typing import Any

import click

from harness.commands import options
from harness.commands.options import Reading
from harness.commands.training import set_option
from harness.workspace import ENCODERS, run_name, same_path
from scorer import Corpus
from scorer.formats.reader import Reader

log = logging.getLogger(__name__)


@click.command()
@click.argument("sources", metavar="TEXT...", nargs=-1, required=True)
@click.option("--encoder", metavar="NAME", help="The one to start from. [`encoder` in harness.toml]")
@click.option("--name", metavar="NAME", default="adapted", show_default=True, help="The result is encoders/NAME.")
@click.option("--epochs", type=int, metavar="N", help="[3]")
@click.option("--raw/--tokenised", default=None, help="Whether TEXT is raw text, a sentence per line. [by its look]")
@set_option
@options.reads
def adapt(
    reading: Reading, sources: tuple[str, ...], name: str, raw: bool | None, changes: dict[str, Any], **flags: Any
) -> None:
    """Adapt an encoder to unlabelled text, for `train --encoder`."""
    from harness.training_plan import adaptation_settings

    given = changes | {key: value for key, value in flags.items() if value is not None}
    settings, folder = adaptation_settings(reading.config, given), ENCODERS / run_name(name)
    texts = []
    for source in sources:
        texts.append(Corpus(list(Reader(source, reading.encoding, reading.repair, task=reading.task, raw=raw)), source))
        if same_path(source, reading.config.test):
            log.warning("%s is the test set. Check that the task's rules allow training on its text.", source)

    from systems.training.adaptation import adapt as adapt_encoder

    adapt_encoder(folder, texts, settings)
    click.echo(folder)
