"""The fields of a record that hold labels beside its entities. None of them may reach a prediction or an upload."""

import re
from collections.abc import Collection, Iterable
from typing import Any

from scorer.formats.records.entries import pieces_in
from scorer.formats.records.fields import Record, get, leaves, with_field
from scorer.formats.records.inference.shapes import has_content, holds_relations, is_tag, listing_of, scalars_in
from scorer.formats.records.presets import is_named, is_under

WORD = re.compile(r"[^\s,;:|/=()\[\]{}\"']+")


def label_fields(record: Record, read: Collection[str], types: Collection[str], is_labelled: bool) -> list[str]:
    """Return the fields, other than those that are `read`, whose names or values show labels.

    In a file that `is_labelled`, any list of numbers may stand for its entities too.
    """
    found = []
    for path, value in leaves(record, listing_of).items():
        if path in read or not has_content(value):
            continue
        if is_named("inputs", path):
            is_label = isinstance(value, list) and any(
                _names_a_type(each, types) for each in value if type(each) is dict
            )
        elif any(is_under(role, path) for role in ("labels", "relations", "predicted")):
            is_label = is_labelled or isinstance(value, list | dict) or _names_a_type(value, types)
        else:
            is_label = _names_a_type(value, types) or (is_labelled and _has_numbers(value))
        if is_label or holds_relations(path, value):
            found.append(path)
    return found


def with_emptied(record: Record, paths: Iterable[str]) -> Record:
    for path in paths:
        record = with_field(record, path, emptied(get(record, path)))
    return record


def emptied(value: Any) -> Any:
    """Return the value of the same kind that says nothing. A list for each sentence stays one."""
    if listing_of(value) == "by sentence":
        return [[] for _ in value]
    if listing_of(value) == "columns":
        return {key: [] for key in value}
    return type(value)() if isinstance(value, list | dict | str) else None


def _names_a_type(value: Any, types: Collection[str]) -> bool:
    """Prose may use a type's name as a word, so a text counts only if it also has tags, numbers or separators."""
    if isinstance(value, dict) and any(key in types for key in value):
        return True
    if isinstance(value, list | dict):
        inner = value.values() if isinstance(value, dict) else value
        return any(_names_a_type(each, types) for each in inner)
    if not isinstance(value, str):
        return False
    words = WORD.findall(value)
    if value in types or any(is_tag(word) and word[2:] in types for word in words):
        return True
    marks = sum(word in types for word in words)
    return bool(marks) and (len(words) <= 6 * marks or any(word in types and word.isupper() for word in words))


def _has_numbers(value: Any) -> bool:
    if isinstance(value, str):
        return pieces_in(value) is not None and len(value) > 9
    return isinstance(value, list | dict) and sum(type(each) is int for each in scalars_in(value)) > 1
