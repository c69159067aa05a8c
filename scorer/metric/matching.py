"""Counting what a prediction has right: entities by exact span, overlap, token or character, and relations."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from heapq import heappop, heappush
from itertools import accumulate

from scorer.corpus import Corpus, Sentence
from scorer.formats.characters import tokenised
from scorer.metric.counts import Counts
from scorer.metric.definition import Match, Metric
from scorer.metric.links import Link, counted_links
from scorer.spans import Span, continuous

# The matches that count the positions which entities cover, and not the entities themselves.
BY_POSITION = ("token", "character")


def counts_links(metric: Metric, gold: Corpus) -> bool:
    """Whether relations are counted, and not entities. Given pairs have nothing else to count, under any metric."""
    return metric.counts_relations or gold.kind == "relations"


def counter(prediction: Corpus, gold: Corpus, metric: Metric) -> Callable[[Iterable[int]], dict[str, Counts]]:
    """Return a function from the numbers of some sentences of these aligned corpora to their counts by type."""
    if counts_links(metric, gold):
        predicted, true = counted_links(prediction.sentences, metric), counted_links(gold.sentences, metric)
        return lambda numbers: count_links((predicted[at], true[at]) for at in numbers)
    ours, theirs = prediction.sentences, gold.sentences
    return lambda numbers: count(((ours[at], theirs[at]) for at in numbers), metric)


def types_in(parts: Iterable[Mapping[str, Counts]]) -> tuple[set[str], set[str]]:
    """Return the types that the gold has, and those that the prediction has, given the counts of their parts."""
    counted = [(name, counts) for part in parts for name, counts in part.items()]
    return {name for name, one in counted if one.support}, {name for name, one in counted if one.tp + one.fp}


def count_links(versions: Iterable[tuple[Set[Link], Set[Link]]]) -> dict[str, Counts]:
    """Return the counts by label of some sentences, each given as its predicted and its gold links."""
    tallies: dict[str, list[int]] = {}
    for predicted, gold in versions:
        for column, links in enumerate((predicted & gold, predicted - gold, gold - predicted)):
            for link in links:
                tallies.setdefault(link.label, [0, 0, 0])[column] += 1
    return {label: Counts(*tally) for label, tally in tallies.items()}


def count(versions: Iterable[tuple[Sentence, Sentence]], metric: Metric) -> dict[str, Counts]:
    """Return the counts by type of some sentences, each given as its predicted and its gold version."""
    if metric.match in BY_POSITION:
        return _count_positions(versions, metric.match)
    nesting = metric.nesting or "outer"
    # For each type: how many spans are right, how many are predicted, and how many the gold has.
    tallies: dict[str, list[int]] = {}
    for ours, theirs in versions:
        predicted, gold = ours.view(nesting), theirs.view(nesting)
        if predicted or gold:
            for column, spans in enumerate((_right_spans(predicted, gold, metric.match), predicted, gold)):
                for span in spans:
                    tallies.setdefault(span.type, [0, 0, 0])[column] += 1
        for stray in ours.strays:
            tallies.setdefault(stray.type, [0, 0, 0])[1] += 1
    return {name: Counts(right, found - right, wanted - right) for name, (right, found, wanted) in tallies.items()}


def _right_spans(predicted: Sequence[Span], gold: Sequence[Span], match: Match | None) -> Collection[Span]:
    """Return the predicted spans that have a gold span of their own. An entity with gaps needs the same pieces."""
    if predicted == gold:
        return predicted
    exact = set(predicted).intersection(gold)
    if match != "overlap":
        return exact
    right = list(exact.difference(continuous(exact)))
    ours, theirs = continuous(predicted), continuous(gold)
    for name in {span.type for span in theirs}:
        right += _overlapping([s for s in ours if s.type == name], [s for s in theirs if s.type == name])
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
        for stray in ours.strays:
            counts[stray.type] += Counts(fp=stray.length if match == "token" else len(stray.words))
    return dict(counts)


def covered(sentence: Sentence, spans: Collection[Span], match: Match) -> defaultdict[str, set[int]]:
    """Return, for each type, the numbers of the tokens or characters that its spans cover."""
    by_type = defaultdict[str, set[int]](set)
    for span, own in zip(spans, positions(sentence, spans, match), strict=True):
        by_type[span.type].update(own)
    return by_type


def positions(sentence: Sentence, spans: Collection[Span], match: Match) -> list[set[int]]:
    """Return the numbers of the tokens or characters of each span, without those in its gaps."""
    if not spans:
        return []
    pieces: list[Sequence[tuple[int, int]]] = [span.pieces for span in spans]
    is_text = bool(sentence.offsets and sentence.text)
    if match == "character" or is_text:
        offsets = sentence.offsets or _offsets_with_single_spaces(sentence.tokens)
        pieces = [[(offsets[start][0], offsets[end - 1][1]) for start, end in own] for own in pieces]
    if match == "token" and is_text:
        # A text's tokens are cut wherever any entity starts or ends. Whole words do not depend on the predictions.
        _, words = tokenised(sentence.text or "")
        starts, ends = [start for start, _ in words], [end for _, end in words]
        pieces = [[(bisect_right(ends, start), bisect_left(starts, end)) for start, end in own] for own in pieces]
    return [{at for start, end in own for at in range(start, end)} for own in pieces]


def _offsets_with_single_spaces(tokens: Sequence[str]) -> list[tuple[int, int]]:
    starts = accumulate((len(token) + 1 for token in tokens), initial=0)
    return [(start, start + len(token)) for start, token in zip(starts, tokens, strict=False)]
