"""The options that commands share, and the reading and printing that they govern."""

import gc
import json
import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any

import click

from harness.tables.render import Table, render
from harness.workspace import Config, load_config, prediction_path, required, short_names
from scorer import Corpus, Task, load_task, read
from scorer.corpus import Repair
from scorer.task import DEFAULT

log = logging.getLogger(__name__)
Command = Callable[..., None]


@dataclass
class Reading:
    """How this command reads its files."""

    task_flag: str | None = None
    encoding: str = "utf-8"
    repair: Repair = "conlleval"

    @cached_property
    def config(self) -> Config:
        return load_config()

    @cached_property
    def task(self) -> Task | None:
        return load_task(self.task_flag or self.config.task or DEFAULT)

    def read(self, path: str, **options: Any) -> Corpus:
        """Any tag set is taken, unless --task was given."""
        gc.disable()  # a corpus is millions of objects with no cycle; searching them would take a third of the time
        try:
            corpus = read(path, encoding=self.encoding, repair=self.repair, task=self.task, **options)
        finally:
            gc.freeze()
            gc.enable()
        if corpus.repairs:
            first, fate = corpus.repairs[0], "dropped" if self.repair == "discard" else "kept, as conlleval does"
            log.info(
                "%s: entities that open with I-: %d, %s (first at %s:%s).",
                path,
                len(corpus.repairs),
                fate,
                first.path,
                first.line,
            )
        return self.task.require_types(corpus) if self.task_flag and self.task else corpus

    def gold(self, path: str | None, flag: str = "GOLD") -> Corpus:
        return self.read(required(path or self.config.test, flag, "test"), gold=True)

    def prediction(self, name: str, **options: Any) -> Corpus:
        return self.read(prediction_path(name), **options)

    def predictions(self, names: Sequence[str]) -> dict[str, Corpus]:
        return dict(zip(short_names(names), map(self.prediction, names), strict=True))


def reads(command: Command) -> Command:
    """Adds the reader's options, and passes them on as `reading`."""

    @click.option("--task", metavar="T", help="adaptner, wojood-fine, auto (types from the data) or a task file.")
    @click.option("--encoding", default="utf-8", metavar="NAME", help="Of input without a byte-order mark. [utf-8]")
    @click.option(
        "--repair",
        type=click.Choice(["conlleval", "discard"]),
        default="conlleval",
        help="Keep an entity that opens with I- (official), or drop it.",
    )
    @wraps(command)
    def with_reading(task: str | None, encoding: str, repair: Repair, **arguments: Any) -> None:
        command(reading=Reading(task, encoding, repair), **arguments)

    return with_reading


ignore_tokens = click.option("--ignore-tokens", is_flag=True, help="Forgive other spellings, never other lengths.")
nesting = click.option(
    "--nesting",
    type=click.Choice(["outer", "all"]),
    default="outer",
    help="Count only the outer of two nested spans of one type (official), or both.",
)
result_format = click.option(
    "--format", "form", type=click.Choice(["table", "json", "csv", "markdown", "latex"]), default="table"
)
FORMS = click.Choice(["columns", "stacked", "flat", "jsonl"])


def show(form: str, as_json: dict[str, Any], tables: Sequence[Table]) -> None:
    signature = as_json.get("signature", "")
    click.echo(json.dumps(as_json, indent=2, ensure_ascii=False) if form == "json" else render(tables, form, signature))
    if form == "csv" and signature:
        log.info("%s", signature)


def note_written(output: object, form: str, dropped: int) -> None:
    where = "standard output" if str(output) == "-" else output
    log.info("Wrote %s. Spans dropped because the %s form cannot hold them: %d.", where, form, dropped)


def is_first_process() -> bool:
    """Under `accelerate launch` or `torchrun`, only the first process prints and writes."""
    return os.environ.get("RANK", "0") == "0"


def echo_once(text: str) -> None:
    if is_first_process():
        click.echo(text)
