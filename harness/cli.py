"""The command line: results on stdout, notes on stderr; exit 1 for refused input and 2 for wrong usage."""

import atexit
import gc
import io
import logging
import re
import sys
from typing import Any

import click

from harness.commands import analysing, listing, merging, pipeline, predicting, starting, submitting, training
from harness.commands.printing import echo
from harness.project.files.workspace import WrongCall
from scorer import Problem

STAGES = {
    "The main job": (training.train, predicting.predict, merging.ensemble, analysing.score, submitting.submit),
    "Start": (pipeline.demo, starting.init, starting.inspect, listing.systems, listing.recipes),
    "All steps at once": (pipeline.run, listing.status),
    "Score higher": (training.sweep, merging.tune, training.holdout, training.adapt, training.knn),
    "Analyse": (analysing.compare, analysing.errors, analysing.report, analysing.agree),
    "Hand over": (submitting.validate, submitting.convert, submitting.export, predicting.graph),
}


def as_flags(message: str) -> str:
    """The library names its arguments as Python does. Here `min_votes=2` is --min-votes 2, and `force=True` --force."""
    flags = {flag for command in main.commands.values() for option in command.params for flag in option.opts}

    def typed(match: re.Match[str]) -> str:
        flag, value = "--" + match[1].replace("_", "-"), match[2].strip("'")
        return match[0] if flag not in flags else flag if value in ("True", "...") else f"{flag} {value}"

    return re.sub(r"`([a-z_]+)=([^`]+)`", typed, message)


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except WrongCall as problem:
            raise click.UsageError(as_flags(problem.message)) from None
        except Problem as problem:
            raise click.ClickException(str(Problem(problem.path, problem.line, as_flags(problem.message)))) from None

    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for stage, commands in STAGES.items():
            with formatter.section(stage):
                formatter.write_dl([(str(c.name).ljust(width), c.get_short_help_str(100)) for c in commands])


class Notes(logging.Handler):
    """The packages' log on stderr. Of several processes, only the first speaks."""

    def emit(self, record: logging.LogRecord) -> None:
        echo(("Warning: " if record.levelno >= logging.WARNING else "") + as_flags(record.getMessage()), err=True)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="nested-ner-harness")
def main() -> None:
    """Train, merge, score and submit systems for named entities and their relations.

    Paths and settings that no option gives come from harness.toml in the current folder. Start with `harness demo`.
    `harness COMMAND --help` shows a command's options and an example.
    """
    for stream in (sys.stdout, sys.stderr):  # on Windows, a pipe or a file would get a code page without Arabic
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    gc.set_threshold(1_000_000)  # corpora are millions of objects with no cycle, and a command ends soon
    for package in ("harness", "systems", "scorer"):
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [Notes()], False
        logger.setLevel(logging.INFO)


for command in (command for commands in STAGES.values() for command in commands):
    main.add_command(command)

# Python would search all objects for cycles as it exits, which takes a tenth of a `score`, and a second with torch.
atexit.register(gc.freeze)
