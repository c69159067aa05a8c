"""Annotations as a researcher has them: a path, any sentences, seqeval's lists of tags, or a tool's entities."""

import io
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Unpack

from scorer.corpus import Corpus, KindName, Sentence
from scorer.formats import bio
from scorer.formats.decoder import Decoder
from scorer.formats.options import ReadingOptions, require_reading_options
from scorer.formats.reader import Reader, read
from scorer.formats.sources import Source
from scorer.problem import Problem
from scorer.task import Task, as_task

Annotations = str | PathLike[str] | Iterable[Sentence] | Iterable[Sequence[str]] | Iterable[Any]
# A task, the name of a built-in one, or the path of a task file.
AnyTask = Task | str | Path | None


def as_corpus(
    given: Annotations,
    side: str,
    *,
    task: AnyTask = None,
    kind: KindName | None = None,
    against: Corpus | None = None,
    **reading: Unpack[ReadingOptions],
) -> Corpus:
    """Return the "prediction" or the "gold", as `side` says. For tag lists, a message's line is the sentence's number.

    A prediction is read `against` its gold, which tells its kind and has the texts that it may lack.
    """
    require_reading_options(reading, "score")
    if isinstance(given, Corpus):
        return given
    if isinstance(given, str | PathLike):
        kind, splits = (against.kind, [against]) if against else (kind, [])
        return read(fspath(given), task=task, gold=side == "gold", kind=kind, splits=splits, **reading)
    listed: list[Any] = list(given)
    if any(map(_is_a_record, listed)):
        return _read_as_json(listed, side, Reader(f"<{side}>", task=as_task(task), **reading), against)
    rows = [row if isinstance(row, Sentence) else _tags(row, side, number) for number, row in enumerate(listed, 1)]
    tags = Counter(tag for row in rows if isinstance(row, list) for cell in row for tag in bio.FIELD.findall(cell))
    decoder = Decoder(bio.Scheme.of(tags), reading.get("repair") == "discard")
    sentences = []
    for number, row in enumerate(rows, 1):
        if isinstance(row, list):
            try:
                spans, inner, _ = decoder.decode("".join([decoder.code((tag,)) for tag in row]))
            except ValueError as error:
                raise Problem(side, number, str(error)) from None
            row = Sentence(("",) * len(row), spans, inner, path=side, lines=(number,) * len(row))
        sentences.append(row)
    return Corpus(sentences, side, repair=reading.get("repair", "conlleval"))


def _is_a_record(row: object) -> bool:
    """Whether this is a dict, or a list of them such as a tool returns for one text."""
    return isinstance(row, dict) or (isinstance(row, list) and any(isinstance(item, dict) for item in row[:1]))


def _read_as_json(rows: Sequence[object], side: str, reader: Reader, against: Corpus | None) -> Corpus:
    try:
        lines = "".join(json.dumps(row, default=float) + "\n" for row in rows).encode()  # scores may be NumPy's
    except (TypeError, ValueError) as error:
        raise Problem(side, None, f"has a value that JSON cannot hold: {error}. Give texts and numbers.") from None
    reader.gold, reader.splits = side == "gold", [against] if against else []
    reader.sources = [Source(side, lambda: io.BytesIO(lines))]
    return reader.corpus()


def _tags(given: object, side: str, number: int) -> list[str]:
    row = list(given) if isinstance(given, Iterable) and not isinstance(given, str | dict) else None
    if row is None or not all(isinstance(tag, str) for tag in row):
        message = "is not a list of tags. Give a list per sentence, like [['B-ORG', 'O']], with names for label ids."
        raise Problem(side, number, message)
    return row
