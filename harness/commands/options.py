"""The options that commands share. Each has the name of the `Project` method's argument."""

from collections.abc import Callable
from typing import Any, get_args

import click

from scorer.metric.definition import Average, Match

Command = Callable[..., None]


def several(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def add(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add


def numbers(kind: click.ParamType) -> Callable[..., list[Any]]:
    """A callback for a list with commas."""
    return lambda context, option, text: [kind(part, option, context) for part in text.split(",")] if text else []


def assignments(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    if malformed := [text for text in texts if "=" not in text]:
        raise click.BadParameter(f"{malformed[0]!r} is not NAME=VALUE.")
    return {name.strip(): value.strip() for name, _, value in (text.partition("=") for text in texts)}


reading = several(
    click.option("--task", metavar="T", help="adaptner, wojood-fine, wojood-relations, auto (by the data) or a file."),
    click.option("--encoding", default="utf-8", metavar="NAME", help="Of input without a byte-order mark. [utf-8]"),
    click.option(
        "--repair",
        type=click.Choice(["conlleval", "discard"]),
        default="conlleval",
        help="Keep an entity that opens with I- (official), or drop it.",
    ),
    click.option("--token-column", metavar="N|NAME", help="From 1, or by the header. [inferred]"),
    click.option("--tag-columns", metavar="N|NAME,...", help="The tags to read and fill in. [inferred]"),
    click.option("--gold-column", metavar="N|NAME", help="In a file with gold beside a prediction."),
    click.option("--predicted-column", metavar="N|NAME", help="Likewise."),
    click.option("--tag-names", metavar="O,B-X,...", help="What numbered tags stand for, from 0."),
    click.option(
        "--negative", metavar="LABEL", help="The relation that earns nothing. [the task's; no_relation, Other]"
    ),
)
renaming = several(
    click.option(
        "--rename",
        multiple=True,
        metavar="OLD=NEW",
        callback=assignments,
        help="Give a type in another tool's prediction the task's name. Repeat this for each type.",
    ),
    click.option("--drop", metavar="TYPE,...", help="Leave these types of another tool's prediction out."),
)
ignore_tokens = click.option("--ignore-tokens", is_flag=True, help="Forgive other spellings, never other lengths.")
view = several(
    click.option(
        "--nesting",
        type=click.Choice(["outer", "all"]),
        help="Count only the outer of two nested spans of one type, or both. [the task's]",
    ),
    ignore_tokens,
)
metric = several(
    click.option("--match", type=click.Choice(get_args(Match)), help="What counts as right. [the task's]"),
    click.option("--average", type=click.Choice(get_args(Average)), help="What to average over. [the task's]"),
)
result_format = click.option(
    "--format", "form", type=click.Choice(["table", "json", "csv", "markdown", "latex"]), default="table"
)
settings = click.option(
    "--set", "settings", multiple=True, metavar="NAME=VALUE", callback=assignments, help="Any setting."
)
folds = click.option(
    "--folds", type=int, metavar="K", help="Learn train and dev together, and predict them out of K folds for `tune`."
)
allow_test_labels = click.option(
    "--allow-test-labels", is_flag=True, help="Learn from or choose on the test set's labels. The zip's record says so."
)
device = click.option("--device", type=click.Choice(["cpu", "cuda", "mps"]), help="[a GPU that works, else the CPU]")
raw = click.option("--raw/--tokenised", default=None, help="Whether it is raw text, a sentence per line. [by its look]")
FORMS = click.Choice(["columns", "stacked", "flat", "jsonl", "labels"])
