"""The best set of spans that can stand together."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal

from scorer.corpus import Nesting, Sentence
from scorer.spans import Span, reading_order

# What spans of different types may do: "none" never overlap, "nested" never share both ends, "any" are free.
Overlap = Literal["none", "nested", "any"]


def overlap_in(gold: Sequence[Sentence]) -> Overlap:
    """Return the strictest rule that the gold breaks for under 1% of its entities."""
    overlapping = coinciding = 0
    for sentence in gold:
        open_spans: list[Span] = []
        for span in sorted(sentence.spans, key=reading_order):
            open_spans = [earlier for earlier in open_spans if earlier.end > span.start]
            overlapping += len(open_spans)
            coinciding += sum(earlier[1:] == span[1:] for earlier in open_spans)
            open_spans.append(span)
    rare = sum(len(sentence.spans) for sentence in gold) / 100
    if coinciding >= rare:
        return "any"
    return "nested" if overlapping >= rare else "none"


def best_set(gains: Mapping[Span, float], overlap: Overlap, nesting: Nesting = "outer") -> list[Span]:
    """Return the spans with the greatest total gain, of which no two of one type overlap.

    If `nesting` is "all", one may lie within another of its type. If `overlap` is "nested", each stretch of words first
    keeps only its best type.
    """
    spans = [span for span, gain in gains.items() if gain > 0]
    if len(spans) < 2:
        return spans
    spans.sort(key=lambda span: (gains[span], span))
    if overlap == "nested":
        spans = list({(span.start, span.end): span for span in spans}.values())
    groups = defaultdict(list)
    for span in sorted(spans, key=lambda span: span.end):
        groups["" if overlap == "none" else span.type].append(span)
    choose = _best_nested if nesting == "all" else _best_disjoint
    return [span for group in groups.values() for span in choose(group, gains)]


def _best_nested(spans: list[Span], gains: Mapping[Span, float]) -> list[Span]:
    """Choose spans that are disjoint, or lie within one of their type. They come in the order of their ends.

    A span is worth its own gain plus that of the best set within it, so the short ones are settled first.
    """
    ends = [span.end for span in spans]
    worth: dict[Span, float] = {}
    children: dict[Span, list[Span]] = {}
    for outer in sorted(spans, key=lambda span: span.end - span.start):
        ending_within = spans[bisect_left(ends, outer.start) : bisect_right(ends, outer.end)]
        within = [span for span in ending_within if span in worth and span.type == outer.type]
        children[outer] = _best_disjoint([span for span in within if span.start >= outer.start], worth)
        worth[outer] = gains[outer] + sum(worth[span] for span in children[outer])
    chosen, waiting = [], _best_disjoint(spans, worth)
    while waiting:
        chosen.append(waiting.pop())
        waiting += children[chosen[-1]]
    return chosen


def _best_disjoint(spans: list[Span], gains: Mapping[Span, float]) -> list[Span]:
    """Choose by weighted interval scheduling. The spans come in the order of their ends."""
    ends = [span.end for span in spans]
    before = [bisect_right(ends, span.start) for span in spans]
    best = [0.0]
    for span, compatible in zip(spans, before, strict=True):
        best.append(max(best[-1], best[compatible] + gains[span]))
    chosen = []
    count = len(spans)
    while count:
        if best[count] > best[count - 1]:
            chosen.append(spans[count - 1])
            count = before[count - 1]
        else:
            count -= 1
    return chosen
