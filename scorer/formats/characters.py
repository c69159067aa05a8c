"""Documents with character offsets, cut into sentences of tokens and put back.

Here a `Span` counts characters. A sentence keeps its stretch of the text, blanks included, so that joining gives the
document again.
"""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import Any

from scorer.corpus import NOTHING, Sentence
from scorer.formats import limits
from scorer.spans import Span, reading_order

# Scripts without spaces are taken a character at a time.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
# A word keeps its clitics and diacritics. Any other visible character stands alone, as in Wojood even inside a number.
TOKEN = rf"[\p{{L}}\p{{N}}--[{UNSPACED}]][\p{{L}}\p{{N}}\p{{M}}\u200c\u200d--[{UNSPACED}]]*|(?![\s\p{{Cf}}\p{{Cc}}])\X"
# Python's own engine splits several times faster, and alike where a text has only these common characters.
PLAIN_TOKEN = re.compile(r"([^\W_]+|\S)")
UNUSUAL = re.compile(
    r"[^\t\n\r -~\xa0-\xac\xae-\u02ff\u0386-\u0482\u060c\u061b\u061f-\u064a\u0660-\u066f\u2010-\u2027]"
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

    return regex.compile(pattern, regex.VERSION1)


def tokenised(text: str) -> tuple[tuple[str, ...], tuple[tuple[int, int], ...]]:
    """The tokens and their offsets."""
    parts = (_compiled(f"({TOKEN})") if UNUSUAL.search(text) else PLAIN_TOKEN).split(text)
    points = accumulate(map(len, parts))
    return tuple(parts[1::2]), tuple(zip(points, points))  # noqa: B905 (one iterator, taken two at a time)


def cut(
    whole: Sentence, entities: Collection[Span], scores: Mapping[Span, float] = NOTHING, blind: bool = False
) -> list[Sentence]:
    """The sentences of a document that has only its `text` and its place. A document with no token has none."""
    return pieces(whole, ()) if blind else marked_up(pieces(whole, [*entities, *scores]), entities, scores)


def pieces(whole: Sentence, entities: Collection[Span]) -> list[Sentence]:
    """Unlabelled sentences, in which each of these entities is a run of whole tokens."""
    text, ordered = whole.text or "", sorted(entities, key=itemgetter(1))
    starts, reach = [entity.start for entity in ordered], [0, *accumulate(map(itemgetter(2), ordered), max)]
    token = _compiled(TOKEN)
    breaks = [0]
    for end in (match.end() for match in _compiled(SENTENCE_END).finditer(text)):
        if reach[bisect_left(starts, end)] <= end and token.search(text, breaks[-1], end):
            breaks.append(end)
    if len(breaks) > 1 and not token.search(text, breaks[-1]):
        breaks.pop()
    sentences = []
    for begin, end in pairwise([*breaks, len(text)]):
        stretch = text[begin:end]
        tokens, offsets = tokenised(stretch)
        if own := ordered[bisect_left(starts, begin) : bisect_left(starts, end)]:
            parted = _parted(offsets, {e.start - begin for e in own}, {e.end - begin for e in own})
            if parted is not offsets:
                tokens, offsets = tuple(stretch[a:b].strip() or stretch[a:b] for a, b in parted), tuple(parted)
        if len(tokens) > limits.SENTENCE_TOKENS:
            raise limits.too_long(whole.path, whole.line())
        if tokens:
            place = whole.path, tuple(whole.lines[:1]) * len(tokens), whole.document, begin, whole.extra
            sentences.append(Sentence(tokens, (), (), NOTHING, whole.domain, stretch, offsets, *place))
    return sentences


def _parted(tokens: Offsets, starts: set[int], ends: set[int]) -> Offsets:
    """Tokens are cut where an entity starts or ends. Blanks at an entity's edge join its word, if they are free to."""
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
    kept = set(entities)
    everything = sorted(kept.union(scores), key=itemgetter(1))
    starts = [entity.start for entity in everything]
    marked = []
    for sentence in sentences:
        offsets, shift = sentence.offsets, sentence.start
        spans, chances = [], {}
        for entity in everything[bisect_left(starts, shift) : bisect_left(starts, shift + offsets[-1][1])]:
            kind, start, end = entity
            span = Span(kind, bisect_left(offsets, (start - shift,)), bisect_left(offsets, (end - shift,)))
            if entity in kept:
                spans.append(span)
            if scores and entity in scores:
                chances[span] = scores[entity]
        marked.append(sentence.with_spans(spans, chances) if spans or chances else sentence)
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
    if isinstance(quotation, str) and quotation != text[start:end] and _visible(quotation) != _visible(text[start:end]):
        raise ValueError(
            f"characters {start} to {end} are {text[start:end][:60]!r}, not {quotation[:60]!r}. Were the text or its "
            "line ends changed after labelling? Offsets count code points, and the end is exclusive."
        )


def _visible(text: str) -> str:
    """Tools quote a line break as a space, or as backslash and n."""
    return "".join(text.replace("\\n", "").split())
