"""Documents with character offsets, cut into sentences of tokens and put back.

Here a `Span` counts characters. A sentence keeps its stretch of the text, blanks included, so that joining gives the
document again.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import Any

from scorer.corpus import NOTHING, Sentence
from scorer.formats import limits
from scorer.spans import Span, shifted, span_of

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
            edges = [piece for entity in own for piece in entity.pieces]
            parted = _parted(offsets, {first - begin for first, _ in edges}, {last - begin for _, last in edges})
            if parted is not offsets:
                tokens, offsets = tuple(stretch[a:b].strip() or stretch[a:b] for a, b in parted), tuple(parted)
        if len(tokens) > limits.SENTENCE_TOKENS:
            raise limits.too_long(whole.path, whole.line())
        if tokens:
            place = whole.path, tuple(whole.lines[:1]) * len(tokens), whole.document, begin, whole.extra, whole.id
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
            places = [[bisect_left(offsets, (point - shift,)) for point in piece] for piece in entity.pieces]
            span = (
                Span(entity.type, *places[0]) if len(places) == 1 else span_of(entity.type, [(a, b) for a, b in places])
            )
            if entity in kept:
                spans.append(span)
            if scores and entity in scores:
                chances[span] = scores[entity]
        marked.append(sentence.with_spans(spans, chances) if spans or chances else sentence)
    return marked


def marked_by_token(
    sentences: Sequence[Sentence], entities: Collection[Span], scores: Mapping[Span, float]
) -> list[Sentence]:
    """Return a document's sentences with entities that count its tokens. Raises ValueError for one across two."""
    if len(sentences) == 1:
        return [sentences[0].with_spans(entities, scores)]
    starts = [0, *accumulate(len(sentence.tokens) for sentence in sentences)]
    spans: list[list[Span]] = [[] for _ in sentences]
    chances: list[dict[Span, float]] = [{} for _ in sentences]
    kept = set(entities)
    for entity in kept.union(scores):
        at = bisect_right(starts, entity.start) - 1
        if entity.end > starts[at + 1]:
            raise ValueError(f"the span {entity.start} to {entity.end} crosses the end of a sentence. Join the two.")
        span = shifted(entity, -starts[at])
        if entity in kept:
            spans[at].append(span)
        if entity in scores:
            chances[at][span] = scores[entity]
    return [sentence.with_spans(spans[at], chances[at]) for at, sentence in enumerate(sentences)]


def joined(entity: Span, text: str) -> Span:
    """Return the entity with its pieces joined where only white space parts them, as brat's do at a line break."""
    gaps = [(end, start) for (_, end), (start, _) in pairwise(entity.pieces) if text[end:start].isspace()]
    return span_of(entity.type, [*entity.pieces, *gaps]) if gaps else entity
