"""A record's id and words, as a declaration places them."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from scorer.corpus import Document
from scorer.declaration import Declaration
from scorer.formats.counting import PART_BREAK, Sample
from scorer.formats.records.entries import SHAPE
from scorer.formats.records.fields import Record, get


class Item(NamedTuple):
    """A document as the file has it. Where a row is one entity, `record` is its first row and `rows` are all.

    `number` names a document that has no id.
    """

    line: int
    number: int
    record: Record
    rows: Sequence[tuple[int, Record]] = ()


def id_of(record: Record, declared: Declaration) -> str | None:
    value = get(record, declared.id) if declared.id else None
    return None if value in (None, "") else str(value).removesuffix(declared.id_suffix)


def words_of(record: Record, declared: Declaration) -> Sample:
    """Return a record's text or tokens, as yet without entries. Raises ValueError if it has none."""
    if declared.tokens:
        return _tokens_of(get(record, declared.tokens), declared.tokens)
    if isinstance(declared.text, str) and isinstance(text := get(record, declared.text), str):
        return Sample(text, ())
    texts = [get(record, path) for path in declared.texts]
    if not any(isinstance(text, str) for text in texts):
        raise ValueError(f"this has no text in {declared.texts[0]}, unlike the other records. Give it its text.")
    parts = (text.replace(PART_BREAK, "\n \n") if isinstance(text, str) else "" for text in texts)
    return Sample(texts[0] if len(texts) == 1 else PART_BREAK.join(parts), (), declared.gap)


def _tokens_of(value: Any, path: str) -> Sample:
    if not isinstance(value, list):
        raise ValueError(f"this has no list of tokens in {path}, unlike the other records. Write it like {SHAPE}.")
    starts: Sequence[int] = (0,)
    if value and type(value[0]) is list and set(map(type, value)) == {list}:
        starts = [0, *accumulate(map(len, value))][:-1]
        value = [token for sentence in value for token in sentence]
    if not set(map(type, value)) <= {str} or not all(value):
        raise ValueError(f"a token in {path} is empty or no string. Write it like {SHAPE}.")
    return Sample(tuple(value), (), None, starts)


def words_in(document: Document, declared: Declaration) -> Sample:
    """Return the same of a document that has been read, for a file that lacks its words."""
    if document.text is not None and not declared.tokens and declared.entities.listing != "tags":
        return Sample(document.text, (), declared.gap)
    starts = [0, *accumulate(len(sentence.tokens) for sentence in document.sentences)][:-1]
    return Sample(document.tokens, (), None, starts)
