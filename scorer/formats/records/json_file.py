"""Records as JSON: one on each line, the items of an array, or the values of an object that is keyed by id."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from scorer.declaration import KEY, VALUE, Declaration
from scorer.formats.answers import Answers
from scorer.formats.options import Options
from scorer.formats.records.entries import SHAPE
from scorer.formats.records.fields import Record, as_written, numbered
from scorer.formats.records.filling import filled_records
from scorer.formats.records.inference.shapes import is_tag, looks_like_entities
from scorer.formats.records.presets import is_named, named
from scorer.formats.records.record import RecordFile
from scorer.formats.sources import Source, file_source
from scorer.problem import Problem

MEMBER = re.compile(r'\s*[{,]\s*("(?:[^"\\]|\\.)*")\s*:\s*')
ENTITY_KEYS = {"start", "end", "text", "word", "label", "entity", "entity_group", "index", "score"}
OPENING_CHARACTERS = 2_000
ANY = msgspec.json.Decoder(dict[str, Any] | list[Any])
ARRAY = msgspec.json.Decoder(list[msgspec.Raw])
OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])


class Piece(NamedTuple):
    """A stretch of the file: a record, perhaps under a `key`, or what stands between two."""

    line: int
    text: str
    is_record: bool = False
    key: str | None = None


class JsonFile(RecordFile):
    family = "json"
    places: list[tuple[int, int, str | None]] | None = None

    def __init__(self, source: Source, options: Options, start: str) -> None:
        self.source, self.options, self.is_one_record = source, options, False
        container = self._array_or_lines() if start.lstrip().startswith("[") else self._object_or_lines()
        super().__init__(source, options, container)

    def _array_or_lines(self) -> Declaration:
        text = self.source.text(self.options.encoding).strip()
        first, _, rest = text.partition("\n")
        is_lines = rest.lstrip().startswith("[") and first.rstrip().endswith("]")
        self.is_one_record = not is_lines and _is_one_list_of_entities(text)
        return Declaration(container="json lines" if is_lines or self.is_one_record else "json array")

    def _object_or_lines(self) -> Declaration:
        lines = list(islice(filter(str.strip, self.source.lines(self.options.encoding)), 2))
        is_spread = len(lines) == 2 and not lines[0].rstrip().endswith("}") and not lines[1].startswith("{")
        if not is_spread and len(lines) != 1:
            return Declaration(container="json lines")
        whole = self._decoded(ANY, self.source.text(self.options.encoding), 1)
        if under := _key_of_the_records(whole):
            beside = {key: value for key, value in whole.items() if isinstance(value, str | int | float)}
            return Declaration(container="json array", under=under, beside=beside)
        if _is_keyed_by_id(whole):
            return Declaration(container="json object")
        self.is_one_record = is_spread
        return Declaration(container="json lines")

    def records(self) -> Iterator[tuple[int, Record]]:
        for piece in self._pieces():
            if piece.is_record:
                yield piece.line, self._record(piece)

    def _record(self, piece: Piece) -> Record:
        if piece.key is not None and piece.text.startswith('"'):
            return {KEY: piece.key, VALUE: json.loads(piece.text)}
        value = self._decoded(ANY, piece.text, piece.line)
        if isinstance(value, list):
            is_one_field = piece.key is not None or all(isinstance(item, list | dict) for item in value)
            value = {VALUE: value} if is_one_field or all(map(is_tag, value)) else numbered(value)
        return value if piece.key is None else {KEY: piece.key, **value}

    def _pieces(self) -> Iterator[Piece]:
        if self.is_one_record:
            yield Piece(1, self.source.text(self.options.encoding), True)
        elif self.container.container == "json lines":
            for line, text in enumerate(self.source.whole_lines(self.options.encoding), 1):
                yield Piece(line, text, bool(text.strip(" \t\r\n")))
        else:
            yield from self._members(self.source.text(self.options.encoding))

    def _members(self, text: str) -> Iterator[Piece]:
        """Yield the pieces of an array or an object. Working out a layout takes several passes over them."""
        if self.places is None:
            self.places = list(self._places(text))
        done, line = 0, 1
        for start, end, key in self.places:
            yield Piece(line, text[done:start])
            line += text.count("\n", done, start)
            yield Piece(line, text[start:end], True, key)
            done, line = end, line + text.count("\n", start, end)
        yield Piece(line, text[done:])

    def _places(self, text: str) -> Iterator[tuple[int, int, str | None]]:
        """Yield each record's start, end and key. The library finds the records, and a search finds their place."""
        scanner, array, search_from = json.JSONDecoder(), text, 0
        if self.container.container == "json object":
            self._decoded(OBJECT, text, 1)
            yield from ((start, end, key) for key, start, end in _members_of(text, scanner))
            return
        if self.container.under:
            search_from, end = next(m[1:] for m in _members_of(text, scanner) if m[0] == self.container.under)
            array = text[search_from:end]
        search_from = text.index("[", search_from) + 1
        for raw in self._decoded(ARRAY, array, 1):
            record = bytes(raw).decode()
            start = text.index(record, search_from)
            search_from = start + len(record)
            yield start, search_from, None

    def _decoded(self, decoder: msgspec.json.Decoder[Any], text: str, line: int) -> Any:
        try:
            return decoder.decode(text)
        except (msgspec.MsgspecError, UnicodeError) as error:
            if byte := re.search(r"byte (\d+)", str(error)):
                line += text.rstrip().encode(errors="replace").count(b"\n", 0, int(byte[1]))
            message = f"{error}. Each line, or each item of one array, is an object like {SHAPE}, with no NaN."
        except RecursionError:
            message = f"this JSON is nested too deeply. Write it like {SHAPE}."
        raise Problem(self.source.name, line, message)

    def class_names(self, field: str) -> tuple[str, ...]:
        path = Path(self.source.name).absolute().with_name("dataset_info.json")
        return class_names(file_source(path).text("utf-8"), ["features", *field.split(".")]) if path.is_file() else ()

    def filled(self, answers: Answers) -> Iterator[bytes]:
        return self.source.encoded(self._filled(answers), self.options.encoding)

    def _filled(self, answers: Answers) -> Iterator[str]:
        records = filled_records(self, answers)
        for piece in self._pieces():
            yield _changed(piece.text, *next(records)) if piece.is_record else piece.text
        next(records, None)  # which ends the pass, and gives its notes


def _is_one_list_of_entities(text: str) -> bool:
    """Whether an array is what a tool returns for one text: entities that quote their words and name no document."""
    try:
        first = json.JSONDecoder().raw_decode(text[1:OPENING_CHARACTERS].lstrip())[0]
    except (ValueError, RecursionError):
        return False
    if not isinstance(first, dict) or not first.keys() <= ENTITY_KEYS:
        return False
    start, end = first.get("start"), first.get("end")
    is_placed = isinstance(start, int) and isinstance(end, int)
    return is_placed and ("word" in first or len(str(first.get("text", ""))) == first["end"] - first["start"])


def _key_of_the_records(whole: Record) -> str | None:
    """Return the key under which an object wraps its array of records, as in `{"data": [...]}`."""
    if named("tokens", [key for key in whole if not _are_objects(whole[key])]) or isinstance(whole.get("text"), str):
        return None
    arrays = [key for key, value in whole.items() if _are_objects(value)]
    if len(arrays) != 1 or (
        is_named("entities", arrays[0]) and len(whole) > 1 and looks_like_entities(whole[arrays[0]])
    ):
        return None
    first = whole[arrays[0]][0]
    return (
        arrays[0]
        if any(isinstance(v, list | dict) for v in first.values()) or not looks_like_entities([first])
        else None
    )


def _are_objects(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def _is_keyed_by_id(whole: Record) -> bool:
    kinds = set(map(type, whole.values()))
    fields = [key for key in whole if key.isidentifier() and not key[-1].isdecimal()]
    is_record = any(is_named(role, key) for key in fields for role in ("tokens", "text", "entities", "labels", "id"))
    return kinds in ({dict}, {list}, {str}) and not is_record


def _members_of(text: str, scanner: json.JSONDecoder) -> Iterator[tuple[str, int, int]]:
    """Yield each key of an object, with where its value starts and ends."""
    end = 0
    while found := MEMBER.match(text, end):
        end = scanner.raw_decode(text, found.end())[1]
        yield json.loads(found[1]), found.end(), end


def _changed(text: str, old: Record, new: Record) -> str:
    """Return a record's text with the values that differ replaced or added, spaced and escaped as it is."""
    if not text.lstrip().startswith("{"):
        ending = text[len(text.rstrip()) :]
        return json.dumps(_as_json(new), ensure_ascii=text.isascii()) + ending
    members = list(_members_of(text, json.JSONDecoder()))
    first = MEMBER.match(text)
    colon = text[first.end(1) : first.end()] if first else ": "
    comma = ", " if " " in colon else ","

    def dumped(value: object) -> str:
        return json.dumps(value, separators=(comma, colon), ensure_ascii=text.isascii())

    end = members[-1][2] if members else text.index("{") + 1
    added = "".join(f"{comma}{dumped(key)}{colon}{dumped(new[key])}" for key in new if key not in old)
    text = text[:end] + (added if members else added.removeprefix(comma)) + text[end:]
    for key, start, end in reversed(members):
        if new[key] != old[key]:
            text = text[:start] + dumped(new[key]) + text[end:]
    return text


def _as_json(record: Record) -> Any:
    return record[VALUE] if VALUE in record else as_written({k: v for k, v in record.items() if k != KEY})


def written(records: Iterable[Record], declared: Declaration) -> Iterator[bytes]:
    """Yield a new file. It is ASCII, so that the organisers' scorer reads it under any locale."""
    if declared.container == "json lines":
        yield from (json.dumps(_as_json(record)).encode() + b"\n" for record in records)
        return
    whole: Any
    if declared.container == "json object":
        whole = {str(record[KEY]): _as_json(record) for record in records}
    else:
        whole = [_as_json(record) for record in records]
    yield json.dumps(declared.beside | {declared.under: whole} if declared.under else whole, indent=2).encode() + b"\n"


def class_names(description: str | bytes, keys: Sequence[str]) -> tuple[str, ...]:
    """Return the names of a ClassLabel in Hugging Face's description of a dataset."""
    try:
        found = msgspec.json.decode(description)
        for key in keys:
            found = found[key]
            found = found[0] if isinstance(found, list) else found.get("feature", found)
        return msgspec.convert(found["names"], tuple[str, ...])
    except (msgspec.MsgspecError, LookupError, TypeError, AttributeError, RecursionError):
        return ()
