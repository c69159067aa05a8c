"""Results on standard output. Of several processes, only the first speaks."""

import json
import logging
import os
from pathlib import Path
from typing import Any

import click

from harness.tables.render import render
from harness.tables.results import tables_of

log = logging.getLogger(__name__)


def echo(text: object, **style: Any) -> None:
    if os.environ.get("RANK", "0") == "0":
        click.secho(text, **style)


def show(result: Any, form: str = "table", *, err: bool = False) -> None:
    """As tables where the result has some, else as its path or its one line."""
    signature = getattr(result, "signature", "")
    if form == "json":
        echo(json.dumps(result.as_dict(), indent=2, ensure_ascii=False))
    elif (tables := tables_of(result)) is not None:
        echo(render(tables, form, signature), err=err)
    elif path := result if isinstance(result, Path) else getattr(result, "record", None) and result.path:
        echo(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
    else:
        echo(repr(result))
    if form == "csv" and signature:
        log.info("%s", signature)


def watch(step: object) -> None:
    """For a method with several steps: each one's command, then its result."""
    echo(f"\n$ {step}", bold=True) if isinstance(step, str) else show(step)
