"""HIPE's files have a blank line between documents, and mark the last token of each sentence with a flag.

The flags were set by a program, and the organisers score whole documents. So a flag never cuts an entity.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from msgspec import structs

from scorer.corpus import Corpus, Sentence
from scorer.formats.columns.rows import Block
from scorer.formats.columns.survey import Survey
from scorer.spans import Span

FLAG = "EndOfSentence"
READING = f"{FLAG} ends a sentence"


def has_flags(survey: Survey, token_column: int | None) -> bool:
    others = (column for at, column in enumerate(survey.columns) if at != token_column)
    return any(FLAG in value and FLAG in value.split("|") for column in others for value in column)


def split_at_flags(whole: Sentence, block: Block) -> Iterator[Sentence]:
    """Cut the tokens of one block into sentences."""
    _, tails, lines, _, _ = block
    flagged = {line for tail, line in zip(tails, lines, strict=True) if FLAG in tail}
    ends = {at for at, line in enumerate(whole.lines, 1) if line in flagged} - _inside_entities([whole])
    starting_at: dict[int, list[Span]] = {}
    for span in whole.view("all"):
        starting_at.setdefault(span.start, []).append(span)
    hidden = set(whole.inner)
    for start, end in pairwise(sorted({0, *ends, len(whole.tokens)})):
        own = [span for at in range(start, end) for span in starting_at.get(at, ())]
        yield structs.replace(
            whole,
            tokens=whole.tokens[start:end],
            lines=whole.lines[start:end],
            spans=tuple(_shifted(span, -start) for span in own if span not in hidden),
            inner=tuple(_shifted(span, -start) for span in own if span in hidden),
        )


def join_where_crossed(reference: Corpus, others: Iterable[Corpus]) -> Corpus:
    """Join the flagged sentences of `reference` wherever another annotation of its text has an entity across a flag."""
    if READING not in reference.layout.reading:
        return reference
    size = _token_count(reference)
    crossed = {at for other in others if _token_count(other) == size for at in _inside_entities(other)}
    return replace(reference, sentences=list(joined_at(reference, crossed)))


def joined_at(sentences: Iterable[Sentence], positions: set[int]) -> Iterator[Sentence]:
    """Join each sentence that starts at one of these token positions to the one before it, within a document."""
    group: list[Sentence] = []
    position = 0
    for sentence in sentences:
        if group and not (position in positions and sentence.document == group[0].document):
            yield _joined(group)
            group = []
        group.append(sentence)
        position += len(sentence.tokens)
    if group:
        yield _joined(group)


def _joined(sentences: Sequence[Sentence]) -> Sentence:
    if len(sentences) == 1:
        return sentences[0]
    tokens: list[str] = []
    lines: list[int] = []
    spans: list[Span] = []
    inner: list[Span] = []
    for sentence in sentences:
        spans += [_shifted(span, len(tokens)) for span in sentence.spans]
        inner += [_shifted(span, len(tokens)) for span in sentence.inner]
        tokens += sentence.tokens
        lines += sentence.lines
    return structs.replace(sentences[0], tokens=tuple(tokens), lines=lines, spans=tuple(spans), inner=tuple(inner))


def _inside_entities(sentences: Iterable[Sentence]) -> set[int]:
    """Return the positions, counted from the first token, at which a break would cut an entity."""
    inside: set[int] = set()
    shift = 0
    for sentence in sentences:
        for span in sentence.view("all"):
            inside.update(range(shift + span.start + 1, shift + span.end))
        shift += len(sentence.tokens)
    return inside


def _token_count(corpus: Corpus) -> int:
    return sum(len(sentence.tokens) for sentence in corpus)


def _shifted(span: Span, by: int) -> Span:
    return Span(span.type, span.start + by, span.end + by)
