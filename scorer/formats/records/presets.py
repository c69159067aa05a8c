"""The layouts of known tools and the usual names of fields, which `presets.toml` lists."""

import re
import tomllib
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path

import msgspec

from scorer.declaration import Declaration
from scorer.formats.records.fields import Record, get, name_of


class Known(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    presets: dict[str, Declaration]
    fixed: dict[str, Declaration]
    pairs: dict[str, Declaration]
    signs: dict[str, tuple[str, ...]]
    aliases: dict[str, str]
    refused: dict[str, str]
    names: dict[str, tuple[str, ...]]


@cache
def known() -> Known:
    return msgspec.convert(tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")), Known)


@lru_cache(maxsize=4096)
def _rank(role: str, name: str) -> int | None:
    return next((at for at, usual in enumerate(known().names[role]) if re.fullmatch(usual, name, re.I)), None)


def is_named(role: str, path: str) -> bool:
    """Whether a field has one of the usual names of this role."""
    return _rank(role, name_of(path)) is not None


def is_under(role: str, path: str) -> bool:
    """Whether a field, or one that it is nested in, has a usual name of this role."""
    return any(is_named(role, name) for name in path.split("."))


def named(role: str, paths: Iterable[str]) -> list[str]:
    """Return the fields that have a usual name of this role, the likeliest and the least nested first."""
    usual = [path for path in paths if is_named(role, path)]
    return sorted(usual, key=lambda path: (path.count("."), _rank(role, name_of(path))))


@lru_cache(maxsize=4096)
def side_of(path: str) -> tuple[str | None, str]:
    """Return whether a field's name says "head" or "tail", and the name without that word."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\d)(?=[A-Za-z])", "_", path)
    for side in ("head", "tail"):
        if found := re.search(rf"(^|[._ -])({'|'.join(known().names[side])})([._ -]|$)", words, re.I):
            return side, f"{words[: found.start()]}_{words[found.end() :]}".strip("_")
    return None, path


def preset_for(field: str | None, by_token: bool, by_sentence: bool, records: Sequence[Record]) -> Declaration | None:
    """Return the preset for this field of entities. Without a field, return the one that the records look like."""
    presets = {
        name: preset
        for name, preset in known().presets.items()
        if bool(preset.tokens) == by_token and (preset.entities.listing == "by sentence") == by_sentence
    }
    if field:
        name = known().aliases.get(name_of(field), name_of(field))
        return next((preset for preset in presets.values() if preset.entities.field == name), None)
    for name, preset in presets.items():
        if all(get(records[0], path) is not None for path in (*preset.words, *known().signs.get(name, ()))):
            return preset
    return known().presets["dygie" if by_sentence else "harness" if by_token else "doccano"]
