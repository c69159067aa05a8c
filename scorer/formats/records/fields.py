"""Reaching into a record by the path of a field, such as `metadata.title` or `2`."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

Record = dict[str, Any]
WHOLE_NUMBER = re.compile(r"\s*-?\d{1,12}(\.0*)?\s*")


def get(value: Any, path: str) -> Any:
    """Return the value of a field, or None where there is none."""
    if type(value) is dict and path in value:
        return value[path]
    for step in path.split(".") if "." in path else (path,):
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and step.isdecimal() and 0 < int(step) <= len(value):
            value = value[int(step) - 1]
        else:
            return None
    return value


def name_of(path: str) -> str:
    return path.rpartition(".")[2]


def numbered(values: list[Any]) -> Record:
    return {str(position): value for position, value in enumerate(values, 1)}


def leaves(value: Any, is_leaf: Callable[[Record], object] | None = None, depth: int = 4) -> Record:
    """Return the fields of an object or a list by their paths, with nested objects opened."""
    found: Record = {}
    for key, inner in (numbered(value) if isinstance(value, list) else value).items():
        if isinstance(inner, dict) and inner and depth and not (is_leaf and is_leaf(inner)):
            found |= {f"{key}.{path}": leaf for path, leaf in leaves(inner, is_leaf, depth - 1).items()}
        else:
            found[key] = inner
    return found


def with_field(record: Record, path: str, value: Any) -> Record:
    """Return a copy of the record in which this field has the value."""
    key, _, rest = (path, "", "") if path in record else path.partition(".")
    if rest:
        value = with_field(record[key] if isinstance(record.get(key), dict) else {}, rest, value)
    return record | {key: value}


def without(record: Record, paths: Collection[str]) -> Record:
    """Return a copy that lacks these fields, and the objects that they leave empty."""
    kept = {key: value for key, value in record.items() if key not in paths}
    for key, value in record.items() if dict in map(type, kept.values()) else ():
        inner = [path.removeprefix(f"{key}.") for path in paths if path.startswith(f"{key}.")]
        if inner and key in kept and isinstance(value, dict):
            kept[key] = without(value, inner)
            if not kept[key]:
                del kept[key]
    return kept


def nested(flat: Mapping[str, Any]) -> Record:
    """Return the object that has these paths. This undoes `leaves`."""
    record: Record = {}
    for path, value in flat.items():
        record = with_field(record, path, value)
    return record


def as_written(record: Record) -> Any:
    """Return a record whose fields are positions as the list that it stands for."""
    return list(record.values()) if record and list(record) == list(numbered(list(record))) else record


def id_text(value: object) -> str:
    """Return an id as text. pandas writes whole numbers with a point once a column has a gap."""
    return str(int(value)) if type(value) is float and value.is_integer() else str(value).strip()


def is_whole_number(value: object) -> bool:
    """A table's cells, and some JSON, hold numbers as text."""
    if isinstance(value, str):
        return bool(WHOLE_NUMBER.fullmatch(value))
    return type(value) is int or (type(value) is float and value.is_integer())
