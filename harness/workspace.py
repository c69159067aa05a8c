"""The working folder: `harness.toml`, `runs/`, `encoders/` and `submissions/`."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click
import msgspec

from scorer import Problem
from scorer.formats.toml import load_toml, validated
from scorer.problem import choices, quoted

CONFIG = Path("harness.toml")
RUNS = Path("runs")
ENCODERS = Path("encoders")
SUBMISSIONS = Path("submissions")
# What a bare name means where probabilities are wanted.
WITH_SCORES = (".jsonl", ".txt", "")

T = TypeVar("T")


class Config(msgspec.Struct, frozen=True):
    task: str | None = None
    train: str | list[str] = []
    dev: str | None = None
    test: str | None = None
    encoder: str | None = None
    team: str | None = None
    training: dict[str, Any] = {}
    members: dict[str, dict[str, Any]] = {}

    @property
    def train_files(self) -> list[str]:
        return [self.train] if isinstance(self.train, str) else self.train


def load_config() -> Config:
    table = load_toml(CONFIG, dict) if CONFIG.exists() else {}
    for key in table:
        if key not in Config.__struct_fields__:
            remedy = f"{choices(key, Config.__struct_fields__)} Training settings go under [training]."
            raise Problem(CONFIG, None, f"{quoted(key)} is not a key of this file. {remedy}")
    for key in ("task", "train", "dev", "test", "encoder"):
        if key in table:
            table[key] = [_home(path) for path in table[key]] if isinstance(table[key], list) else _home(table[key])
    return validated(table, Config, CONFIG)


def _home(value: Any) -> Any:
    return str(Path(value).expanduser()) if isinstance(value, str) and value.startswith("~/") else value


def required(value: T | None, flag: str, key: str) -> T:
    if not value:
        raise click.UsageError(f"Give {flag}, or set `{key}` in {CONFIG}.")
    return value


def run_name(name: str) -> str:
    """A name for a folder and a file. `module:Class` is known by its class."""
    name = name.rpartition(":")[2]
    if not re.fullmatch(r"\w[\w.+=@ -]*", name):
        raise Problem(None, None, f"{quoted(name)} cannot name a run. Use letters, digits, '-', '_' and '.'.")
    return name


def run_folder(name_or_folder: str) -> Path:
    named = RUNS / name_or_folder
    return (
        named
        if Path(name_or_folder).name == name_or_folder and (named.is_dir() or not Path(name_or_folder).is_dir())
        else Path(name_or_folder)
    )


def prediction_path(name: str, suffixes: Sequence[str] = (".txt", ".jsonl", "")) -> str:
    """A bare name that is not a file means `submissions/NAME.txt`."""
    if name == "-" or Path(name).is_file() or Path(name).name != name:
        return name
    found = [path for suffix in suffixes if (path := SUBMISSIONS / (name + suffix)).is_file()]
    if not found and not Path(name).exists():
        message = (
            f"is not a file, and neither is {SUBMISSIONS / name}{suffixes[0]}. Check the name, or predict it first."
        )
        raise Problem(name, None, message)
    return str(found[0]) if found else name


def same_path(one: str | Path | None, other: str | Path | None) -> bool:
    return bool(one and other and Path(one).exists() and Path(other).exists() and Path(one).samefile(other))


def protect(output: str | Path, inputs: Iterable[str | Path | None]) -> None:
    """Refuse an output that is an input, or that would join a folder of input files."""
    for path in inputs:
        if str(output) != "-" and (same_path(output, path) or same_path(Path(output).resolve().parent, path)):
            raise Problem(output, None, f"would change the input {path}. Choose another output with -o.")


def short_names(paths: Sequence[str]) -> list[str]:
    """What to call each prediction in a table: its stem, or its path where stems clash."""
    stems = [re.sub(r"\.(txt|jsonl?|tsv|csv|conll|zip)$", "", Path(path).name) or path for path in paths]
    names = [stem if stems.count(stem) == 1 else path for stem, path in zip(stems, paths, strict=True)]
    return [name if name not in names[:at] else f"{name} ({at + 1})" for at, name in enumerate(names)]
