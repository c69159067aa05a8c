"""Documents with character offsets, cut into sentences of tokens and put back.

Here a `Span` counts characters. A sentence keeps its stretch of the text, blanks included, so that joining gives the
document again.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

from scorer.corpus import NOTHING, Sentence
from scorer.formats import limits
from scorer.spans import Span, reading_order

# Scripts without spaces are taken a character at a time.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
# A word keeps its clitics and diacritics. Any other visible character stands alone, as in Wojood even inside a number.
TOKEN = (
    rf"(?V1)[\p{{L}}\p{{N}}--[{UNSPACED}]][\p{{L}}\p{{N}}\p{{M}}\u200c\u200d--[{UNSPACED}]]*|(?![\s\p{{Cf}}\p{{Cc}}])\X"
)
# A full stop after a short capitalised word is more likely an abbreviation's, and a small letter continues a line.
SENTENCE_END = (
    r"(?:[.!?؟।](?<!\b\p{Lu}\p{Ll}?\.|\.\p{L}\.)[\"'”’»)]*\s+(?![\p{Ll}\s\d])"
    r"|[。！？][”」』]*\s*|\n\s*\n\s*|\n\s*+(?!\p{Ll}))"
)

Offsets = Sequence[tuple[int, int]]


@cache
def _compiled(pattern: str) -> Any:
    import regex  # it would slow the start of every command

    return regex.compile(pattern)


def token_offsets(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in _compiled(TOKEN).finditer(text)]


def cut(
    whole: Sentence, entities: Collection[Span], scores: Mapping[Span, float] = NOTHING, blind: bool = False
) -> list[Sentence]:
    """The sentences of a document that has only its `text` and its place. A document with no token has none."""
    marked = () if blind else [*entities, *scores]
    return marked_up(pieces(whole, marked), () if blind else entities, NOTHING if blind else scores)


def pieces(whole: Sentence, entities: Collection[Span]) -> list[Sentence]:
    """Unlabelled sentences, in which each of these entities is a run of whole tokens."""
    text = whole.text or ""
    offsets = _parted(token_offsets(text), entities)
    starts = [start for start, _ in offsets]
    breaks = {bisect_left(starts, match.end()) for match in _compiled(SENTENCE_END).finditer(text)}
    for entity in entities if breaks else ():
        breaks.difference_update(range(bisect_left(starts, entity.start) + 1, bisect_left(starts, entity.end)))
    sentences = []
    for first, last in pairwise(sorted(breaks | {0, len(offsets)})):
        if last - first > limits.SENTENCE_TOKENS:
            raise limits.too_long(whole.path, whole.line())
        begin = starts[first] if first else 0
        stretch = text[begin : starts[last] if last < len(starts) else None]
        own = tuple([(start - begin, end - begin) for start, end in offsets[first:last]] if begin else offsets[:last])
        tokens = tuple([stretch[start:end].strip() or stretch[start:end] for start, end in own])
        place = whole.path, tuple(whole.lines[:1]) * len(own), whole.document, begin, whole.extra
        sentences.append(Sentence(tokens, (), (), NOTHING, whole.domain, stretch, own, *place))
    return sentences


def _parted(tokens: Offsets, entities: Collection[Span]) -> Offsets:
    """Tokens are cut where an entity starts or ends. Blanks at an entity's edge join its word, if they are free to."""
    starts, ends = {entity.start for entity in entities}, {entity.end for entity in entities}
    opening = dict(tokens)
    if starts <= opening.keys() and ends.issubset(opening.values()):
        return tokens
    cuts = starts | ends
    parts: list[tuple[int, int]] = []
    word_end, lead = 0, None
    for start, end in pairwise(sorted({*cuts, *opening, *opening.values()})):
        word_end = opening.get(start, word_end)
        if start < word_end:
            parts.append((start if lead is None else lead, end))
            lead = None
        elif end in ends and start not in cuts and parts:
            parts[-1] = parts[-1][0], end
        elif start in starts and end not in cuts:
            lead = start
        elif start in starts or end in ends:
            parts.append((start, end))
    return parts


def marked_up(
    sentences: Sequence[Sentence], entities: Collection[Span], scores: Mapping[Span, float] = NOTHING
) -> list[Sentence]:
    """A document's sentences with these entities, which must fit their tokens."""
    everything = sorted({*entities, *scores}, key=reading_order)
    starts, kept = [entity.start for entity in everything], set(entities)
    marked = []
    for sentence in sentences:
        offsets, shift = sentence.offsets, sentence.start
        own = everything[bisect_left(starts, shift) : bisect_left(starts, shift + offsets[-1][1])]
        spans = {
            e: Span(e.type, bisect_left(offsets, (e.start - shift,)), bisect_left(offsets, (e.end - shift,)))
            for e in own
        }
        chances = {span: scores[entity] for entity, span in spans.items() if entity in scores}
        marked.append(
            sentence.with_spans([span for e, span in spans.items() if e in kept], chances) if own else sentence
        )
    return marked


def in_characters(sentence: Sentence, span: Span) -> Span:
    offsets, shift = sentence.offsets, sentence.start
    return Span(span.type, shift + offsets[span.start][0], shift + offsets[span.end - 1][1])


def entities_of(document: Iterable[Sentence]) -> list[Span]:
    return sorted((in_characters(s, span) for s in document for span in s.view("all")), key=reading_order)


def scores_of(document: Iterable[Sentence]) -> dict[Span, float]:
    return {in_characters(s, span): score for s in document for span, score in s.scores.items()}


def documents(sentences: Iterable[Sentence]) -> Iterator[list[Sentence]]:
    document: list[Sentence] = []
    for sentence in sentences:
        if document and not sentence.start:
            yield document
            document = []
        document.append(sentence)
    if document:
        yield document


def require_within(entity: Span, text: str, quotation: object = None) -> None:
    """Raises ValueError for offsets that do not fit the text, or that point at other words than the entity quotes."""
    _, start, end = entity
    if not 0 <= start < end <= len(text):
        raise ValueError(
            f"the entity {start} to {end} does not fit {len(text)} characters. They count from 0; the end is exclusive."
        )
    if isinstance(quotation, str) and "".join(quotation.replace("\\n", "").split()) != "".join(
        text[start:end].replace("\\n", "").split()
    ):
        raise ValueError(
            f"characters {start} to {end} are {text[start:end][:60]!r}, not {quotation[:60]!r}. Were the text or its "
            "line ends changed after labelling? Offsets count code points, and the end is exclusive."
        )
