"""`harness.toml`."""

import json
import re
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

import msgspec

from scorer import Problem
from scorer.corpus import Column
from scorer.formats.toml import load_toml, validated
from scorer.problem import choices, quoted
from scorer.type_names import Renaming
from systems.runs.treatment import Stage

CONFIG = "harness.toml"


class FileTable(Renaming, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """`[files."PATH"]`, which says how a file from elsewhere fits the task."""

    unknown: tuple[str, ...] | None = None
    """The task's types that a training file does not annotate. Nothing is learnt about them from that file. By default
    they are all those that another corpus has no example of. With `[]`, what the file lacks is absent."""
    stage: Stage | None = None
    """With `early`, a training file is learnt in the first half of the epochs, and with `all` in every epoch. The
    default is `early` for a file that has unknown types."""
    encoding: str | None = None
    """The file's text encoding, if it is not UTF-8."""
    token_column: Column | None = None
    """The column that has the file's tokens, by its number from 1 or its name, if the file does not show it."""
    tag_columns: Column | tuple[Column, ...] | None = None
    """The column or columns that have the file's tags."""
    tag_names: tuple[str, ...] | None = None
    """The tags that the file's numbers stand for, from 0."""

    @property
    def says_something(self) -> bool:
        """A table with only `unknown = []` says that the file is like one that has no table."""
        return self not in (FileTable(), FileTable(unknown=()))

    @property
    def reading(self) -> dict[str, Any]:
        """The reading options that it gives."""
        names = "encoding", "token_column", "tag_columns", "tag_names"
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def lines(self, file: str) -> str:
        """Return the table as it is written in harness.toml."""
        keys = msgspec.to_builtins(self)
        return "\n".join([heading_of(file), *(f"{key} = {_toml(value)}" for key, value in keys.items())])


class Config(msgspec.Struct, frozen=True):
    """The keys of `harness.toml`. All are optional, and relative paths start at the file's folder."""

    task: str | None = None
    """A task file, or `adaptner`, `wojood-fine`, `wojood-relations` or `auto`."""
    train: str | list[str] = []
    """The training data: a file or folder, or a list of them."""
    dev: str | None = None
    """The labelled data on which epochs, settings and merges are chosen."""
    test: str | None = None
    """The test set, with or without labels. It is checked against all that is trained on."""
    texts: str | list[str] = []
    """The folders of `.txt` files, or the files of records, that hold the texts for a table of offsets."""
    entities: str | list[str] = []
    """The tables of entities that the tables of relations refer to, one for each split."""
    layout: str | None = None
    """A Python file of yours that reads and writes a layout which the harness does not know."""
    example: str | None = None
    """An upload in the right layout, such as the organisers' sample. Every upload must have its shape."""
    rehearse_on: str | None = None
    """A labelled file in the organisers' layout, on which the upload is rehearsed in place of `dev`. `init` sets this
    key when it has set dev aside from train."""
    scorer: str | None = None
    """The command of the organisers' scorer. `{prediction}` stands for the upload's one file, unzipped, or else for a
    folder of its files. `{gold}` stands for a copy of the labelled file."""
    scorer_pattern: str | None = None
    """A regular expression whose first group is the organisers' figure, as a share or a percentage. It is searched for
    in what their scorer prints, and then in the files that it writes."""
    scorer_seconds: Annotated[float, msgspec.Meta(gt=0, le=86_400)] = 300
    """The time limit of the organisers' scorer."""
    encoder: str | None = None
    """The encoder of every run that names no other."""
    team: str | None = None
    """Your team's name, in one word. It becomes part of the upload's name."""
    training: dict[str, Any] = {}
    """The table `[training]`, with settings for every run. A system takes those that it has."""
    members: dict[str, dict[str, Any]] = {}
    """A table `[members.NAME]` for each member of `harness run`, which `harness train --name NAME` reads too. It has a
    `system` or a `recipe`, and any settings. For a system that can learn entities or relations, `learn` says which."""
    files: dict[str, FileTable] = {}
    """A table `[files."PATH"]` for each corpus or prediction whose types are not the task's."""

    @property
    def train_files(self) -> list[str]:
        return [self.train] if isinstance(self.train, str) else self.train

    @property
    def text_folders(self) -> list[str]:
        return [self.texts] if isinstance(self.texts, str) else self.texts

    @property
    def entity_tables(self) -> list[str]:
        return [self.entities] if isinstance(self.entities, str) else self.entities


def load_config(path: Path) -> Config:
    table = load_toml(path, dict) if path.exists() else {}
    for key in table:
        if key not in Config.__struct_fields__:
            remedy = f"{choices(key, Config.__struct_fields__)} Training settings go under [training]."
            raise Problem(path, None, f"{quoted(key)} is not a key of this file. {remedy}")
    for key in ("task", "train", "dev", "test", "texts", "entities", "layout", "example", "rehearse_on", "encoder"):
        if key in table:
            table[key] = [_home(item) for item in table[key]] if isinstance(table[key], list) else _home(table[key])
    if isinstance(files := table.get("files"), dict):
        table["files"] = {name: _file_table(name, keys, path) for name, keys in files.items()}
    return validated(table, Config, path)


def heading_of(file: str) -> str:
    """Return the line that begins a file's table."""
    return f"[files.{_toml(file)}]"


def _toml(value: Any) -> str:
    """JSON writes strings, numbers and lists as TOML does."""
    if not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    keys = (key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _toml(key) for key in value)
    return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in zip(keys, value.values(), strict=True)) + " }"


def _file_table(name: str, keys: Any, path: Path) -> FileTable:
    known = FileTable.__struct_fields__
    for key in keys if isinstance(keys, dict) else ():
        if key not in known:
            is_cut_at_a_dot = isinstance(keys[key], dict) and not get_close_matches(key, known)
            remedy = (
                f"Put the path in quotes: {heading_of(f'{name}.{key}')}." if is_cut_at_a_dot else choices(key, known)
            )
            raise Problem(path, None, f"{quoted(key)} is not a key of {heading_of(name)}. {remedy}")
    try:
        return validated(keys, FileTable, path)
    except Problem as problem:
        raise Problem(path, None, f"in {heading_of(name)}: {problem.message}") from None


def _home(value: Any) -> Any:
    return str(Path(value).expanduser()) if isinstance(value, str) and value.startswith("~/") else value
