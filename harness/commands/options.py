"""The options that commands share. Each has the name of the `Project` method's argument."""

from collections.abc import Callable
from typing import Any, get_args

import click

from harness.commands.help import ReadingOption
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
    click.option(
        "--task",
        metavar="T",
        cls=ReadingOption,
        help="A task file, or adaptner, wojood-fine, wojood-relations, or auto to infer the task from the data.",
    ),
    click.option(
        "--encoding",
        default="utf-8",
        metavar="NAME",
        cls=ReadingOption,
        help="The encoding of files that have no byte-order mark. The default is utf-8.",
    ),
    click.option(
        "--repair",
        type=click.Choice(["conlleval", "discard"]),
        default="conlleval",
        cls=ReadingOption,
        help="conlleval, the default, keeps an entity that opens with I-, and discard drops it.",
    ),
    click.option(
        "--token-column",
        metavar="N|NAME",
        cls=ReadingOption,
        help="The column of the tokens, by its number from 1 or its header. By default it is inferred.",
    ),
    click.option(
        "--tag-columns",
        metavar="N|NAME,...",
        cls=ReadingOption,
        help="The columns of the tags to read and to fill in. By default they are inferred.",
    ),
    click.option(
        "--gold-column",
        metavar="N|NAME",
        cls=ReadingOption,
        help="The gold column of a file that has gold beside a prediction.",
    ),
    click.option(
        "--predicted-column", metavar="N|NAME", cls=ReadingOption, help="The predicted column of such a file."
    ),
    click.option(
        "--tag-names",
        metavar="O,B-X,...",
        cls=ReadingOption,
        help="The tags that numbered tags stand for, counted from 0.",
    ),
    click.option(
        "--negative",
        metavar="LABEL",
        cls=ReadingOption,
        help="The relation label that earns nothing. The default is the task's, or one with a usual name such as "
        "no_relation.",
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
ignore_tokens = click.option(
    "--ignore-tokens",
    is_flag=True,
    help="Accept tokens that are spelt differently, as long as their number is the same.",
)
view = several(
    click.option(
        "--nesting",
        type=click.Choice(["outer", "all"]),
        help="Whether an entity inside another of its type counts (all) or not (outer). The default is the task's.",
    ),
    ignore_tokens,
)
metric = several(
    click.option(
        "--match",
        type=click.Choice(get_args(Match)),
        help="How a predicted entity must match a gold one. The default is the task's.",
    ),
    click.option(
        "--average",
        type=click.Choice(get_args(Average)),
        help="What the score is averaged over. The default is the task's.",
    ),
)
result_format = click.option(
    "--format",
    "form",
    type=click.Choice(["table", "json", "csv", "markdown", "latex"]),
    default="table",
    help="How the result is printed. The default is a table.",
)
settings = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    callback=assignments,
    help="Give a setting a value. Repeat this for each setting.",
)
folds = click.option(
    "--folds",
    type=int,
    metavar="K",
    help="Train on train and dev together, and estimate the score by K-fold cross-validation.",
)
allow_test_labels = click.option(
    "--allow-test-labels",
    is_flag=True,
    help="Allow training or tuning on the test set's labels. The upload's record will say so.",
)
device = click.option(
    "--device",
    type=click.Choice(["cpu", "cuda", "mps"]),
    help="Where the model runs. The default is a GPU if one works, and else the CPU.",
)
raw = click.option(
    "--raw/--tokenised",
    default=None,
    help="Whether the input is raw text with a sentence on each line. By default that is inferred.",
)
FORMS = click.Choice(["columns", "stacked", "flat", "jsonl", "labels"])
