"""`harness.toml`."""

import json
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

import msgspec

from scorer import Problem
from scorer.formats.toml import load_toml, validated
from scorer.problem import choices, quoted
from scorer.type_names import Renaming

CONFIG = "harness.toml"


class FileTable(Renaming, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """`[files."PATH"]`, which says how a file from elsewhere fits the task."""


class Config(msgspec.Struct, frozen=True):
    task: str | None = None
    train: str | list[str] = []
    dev: str | None = None
    test: str | None = None
    texts: str | list[str] = []
    entities: str | list[str] = []
    layout: str | None = None
    example: str | None = None
    rehearse_on: str | None = None
    scorer: str | None = None
    scorer_pattern: str | None = None
    scorer_seconds: Annotated[float, msgspec.Meta(gt=0, le=86_400)] = 300
    encoder: str | None = None
    team: str | None = None
    training: dict[str, Any] = {}
    members: dict[str, dict[str, Any]] = {}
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
    return f"[files.{json.dumps(file, ensure_ascii=False)}]"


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
