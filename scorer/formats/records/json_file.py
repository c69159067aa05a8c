"""Records as JSON Lines, or as one JSON array."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from scorer.formats.answers import Answers
from scorer.formats.options import Options
from scorer.formats.records.filling import predicted_labels
from scorer.formats.records.labels import SHAPE, Record
from scorer.formats.records.record import RecordFile
from scorer.formats.sources import Source, file_source
from scorer.problem import Problem

KEY = re.compile(r'\s*[{,]\s*("(?:[^"\\]|\\.)*")\s*:\s*')
OBJECT = msgspec.json.Decoder(dict[str, Any])
ARRAY = msgspec.json.Decoder(list[msgspec.Raw])


class JsonFile(RecordFile):
    family = "json"

    def __init__(self, source: Source, options: Options, start: str) -> None:
        super().__init__(source, options)
        self.is_array = start.lstrip().startswith("[")
        self.is_one_object = start.lstrip().partition("\n")[0].strip() == "{"

    def records(self) -> Iterator[tuple[int, Record]]:
        for line, text, is_record in self._pieces():
            if is_record:
                yield line, self._decoded(OBJECT, text, line)

    def _pieces(self) -> Iterator[tuple[int, str, bool]]:
        """The whole text, as records and what stands between them."""
        if self.is_one_object:
            yield 1, self.source.text(self.options.encoding), True
        elif self.is_array:
            text, done, line = self.source.text(self.options.encoding), 0, 1
            for raw in self._decoded(ARRAY, text, 1):
                record = bytes(raw).decode()
                start = text.index(record, done)
                yield line, text[done:start], False
                line += text.count("\n", done, start)
                yield line, record, True
                done, line = start + len(record), line + record.count("\n")
            yield line, text[done:], False
        else:
            for line, text in enumerate(self.source.whole_lines(self.options.encoding), 1):
                yield line, text, bool(text.strip(" \t\r\n"))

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

    def tag_names(self, key: str) -> tuple[str, ...]:
        return _names_beside(Path(self.source.name).absolute().with_name("dataset_info.json"), key)

    def filled(self, answers: Answers) -> Iterator[bytes]:
        return self.source.encoded(self._filled(answers), self.options.encoding)

    def _filled(self, answers: Answers) -> Iterator[str]:
        for line, text, is_record in self._pieces():
            if is_record:
                record = self._decoded(OBJECT, text, line)
                key, labels = predicted_labels(self, record, line, answers)
                text = text if labels is record.get(key) else _with_value(text, key, labels)
            yield text


def _with_value(text: str, key: str, value: object) -> str:
    """An object's text with one value replaced or added, spaced and escaped as the object is."""
    end, colon, scanner = 0, ":", json.JSONDecoder()
    place = None
    while found := KEY.match(text, end):
        colon, end = text[found.end(1) : found.end()], scanner.raw_decode(text, found.end())[1]
        place = (found.end(), end) if json.loads(found[1]) == key else place
    comma = ", " if " " in colon else ","
    written = json.dumps(value, separators=(comma, colon), ensure_ascii=text.isascii())
    if place:
        return text[: place[0]] + written + text[place[1] :]
    return f"{text[:end]}{comma}{json.dumps(key)}{colon}{written}{text[end:]}"


def _names_beside(path: Path, key: str) -> tuple[str, ...]:
    return class_names(file_source(path).text("utf-8"), ["features", key]) if path.is_file() else ()


def class_names(description: str | bytes, keys: Sequence[str]) -> tuple[str, ...]:
    """The names of a ClassLabel in Hugging Face's description of a dataset."""
    try:
        found = msgspec.json.decode(description)
        for key in keys:
            found = found[key]
        return msgspec.convert((found[0] if isinstance(found, list) else found["feature"])["names"], tuple[str, ...])
    except (msgspec.MsgspecError, LookupError, TypeError, RecursionError):
        return ()
