"""Counting what a prediction has right: by exact span, by overlap, by token or by character."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from heapq import heappop, heappush
from itertools import accumulate
from operator import itemgetter

from scorer.corpus import Sentence
from scorer.formats.characters import tokenised
from scorer.metric.counts import Counts
from scorer.metric.definition import Match, Metric
from scorer.spans import Span

# The matches that count the positions which entities cover, and not the entities themselves.
BY_POSITION = ("token", "character")


def count(versions: Iterable[tuple[Sentence, Sentence]], metric: Metric) -> dict[str, Counts]:
    """Return the counts by type of some sentences, each given as its predicted and its gold version."""
    if metric.match in BY_POSITION:
        return _count_positions(versions, metric.match)
    nesting = metric.nesting or "outer"
    right: list[Span] = []
    predicted: list[Span] = []
    gold: list[Span] = []
    for ours, theirs in versions:
        our_spans, their_spans = ours.view(nesting), theirs.view(nesting)
        right += _right_spans(our_spans, their_spans, metric.match)
        predicted += our_spans
        gold += their_spans
    if not predicted and not gold:
        return {}
    tp, found, wanted = (Counter(map(itemgetter(0), spans)) for spans in (right, predicted, gold))
    return {name: Counts(tp[name], found[name] - tp[name], wanted[name] - tp[name]) for name in {*found, *wanted}}


def _right_spans(predicted: Sequence[Span], gold: Sequence[Span], match: Match | None) -> Collection[Span]:
    """Return the predicted spans that have a gold span of their own."""
    if predicted == gold:
        return predicted
    if match != "overlap":
        return set(predicted).intersection(gold)
    right = []
    for name in {span.type for span in gold}:
        right += _overlapping([s for s in predicted if s.type == name], [s for s in gold if s.type == name])
    return right


def _overlapping(predicted: Sequence[Span], gold: Sequence[Span]) -> list[Span]:
    """Return the predicted spans of a largest one-to-one matching.

    Whichever span ends first takes, of the free spans on the other side that overlap it, the one that ends first.
    """
    everything = [(span, side) for side, spans in enumerate((predicted, gold)) for span in spans]
    unbegun = sorted(everything, key=lambda entry: -entry[0].start)
    begun: tuple[list[tuple[int, Span]], ...] = ([], [])
    settled, matched = set(), []
    for span, side in sorted(everything, key=lambda entry: entry[0].end):
        while unbegun and unbegun[-1][0].start < span.end:
            other, its_side = unbegun.pop()
            heappush(begun[its_side], (other.end, other))
        while (span, side) not in settled and begun[1 - side]:
            _, partner = heappop(begun[1 - side])
            if (partner, 1 - side) not in settled:
                settled |= {(span, side), (partner, 1 - side)}
                matched.append(partner if side else span)
        settled.add((span, side))
    return matched


def _count_positions(versions: Iterable[tuple[Sentence, Sentence]], match: Match) -> dict[str, Counts]:
    counts: dict[str, Counts] = defaultdict(Counts)
    for ours, theirs in versions:
        predicted, gold = (covered(theirs, version.view("all"), match) for version in (ours, theirs))
        for name in {*predicted, *gold}:
            counts[name] += Counts.of(predicted[name], gold[name])
    return dict(counts)


def covered(sentence: Sentence, spans: Collection[Span], match: Match) -> defaultdict[str, set[int]]:
    """Return, for each type, the numbers of the tokens or characters that its spans cover."""
    by_type = defaultdict[str, set[int]](set)
    for span, own in zip(spans, positions(sentence, spans, match), strict=True):
        by_type[span.type].update(own)
    return by_type


def positions(sentence: Sentence, spans: Collection[Span], match: Match) -> list[range]:
    """Return the numbers of the tokens or characters of each span."""
    if not spans:
        return []
    if match == "token" and not (sentence.offsets and sentence.text):
        return [range(span.start, span.end) for span in spans]
    offsets = sentence.offsets or _offsets_with_single_spaces(sentence.tokens)
    characters = [range(offsets[span.start][0], offsets[span.end - 1][1]) for span in spans]
    if match == "character":
        return characters
    # A text's tokens are cut wherever any entity starts or ends. Whole words keep the count free of the predictions.
    _, words = tokenised(sentence.text or "")
    starts, ends = [start for start, _ in words], [end for _, end in words]
    return [range(bisect_right(ends, own.start), bisect_left(starts, own.stop)) for own in characters]


def _offsets_with_single_spaces(tokens: Sequence[str]) -> list[tuple[int, int]]:
    starts = accumulate((len(token) + 1 for token in tokens), initial=0)
    return [(start, start + len(token)) for start, token in zip(starts, tokens, strict=False)]
