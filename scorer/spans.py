"""Spans, and the one rule that settles their overlaps."""

from collections.abc import Container, Iterable, Mapping
from typing import NamedTuple


class Span(NamedTuple):
    """An entity over the tokens `start` to `end`, `end` exclusive."""

    type: str
    start: int
    end: int

    @property
    def length(self) -> int:
        return self.end - self.start

    def contains(self, other: "Span") -> bool:
        return self.start <= other.start and other.end <= self.end

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end


def reading_order(span: Span) -> tuple[int, int, str]:
    """Sort key: left to right, the outer before the inner."""
    return span.start, -span.end, span.type


def strongest_first(
    spans: Iterable[Span], scores: Mapping[Span, float], votes: Mapping[Span, float] | None = None
) -> list[Span]:
    """More votes, then the higher score, then the longer, then the earlier."""
    tally = votes or {}
    return sorted(set(spans), key=lambda s: (-tally.get(s, 0), -scores.get(s, 0), s.start - s.end, s.start, s.type))


def uncrossed(ranked: Iterable[Span], *, across_types: bool = False) -> list[Span]:
    """Keep each span that crosses no earlier kept one of its type, or of any type."""
    furthest_end: dict[tuple[str, int], int] = {}
    earliest_start: dict[tuple[str, int], int] = {}
    kept = []
    for span in ranked:
        group, start, end = "" if across_types else span.type, span.start, span.end
        if not any(
            furthest_end.get((group, inside), end) > end or earliest_start.get((group, inside), start) < start
            for inside in range(start + 1, end)
        ):
            furthest_end[group, start] = max(end, furthest_end.get((group, start), end))
            earliest_start[group, end] = min(start, earliest_start.get((group, end), start))
            kept.append(span)
    return kept


def outermost(ranked: Iterable[Span], *, across_types: bool = False) -> list[Span]:
    """Settle crossings by rank, then let a span give way to one around it. Per type, this is the official view."""
    covered: dict[str, int] = {}
    kept = []
    for span in sorted(uncrossed(ranked, across_types=across_types), key=lambda s: (s.start, -s.end)):
        group = "" if across_types else span.type
        if span.start >= covered.get(group, 0):
            covered[group] = span.end
            kept.append(span)
    return sorted(kept, key=reading_order)


def likeliest(spans: Iterable[Span], scores: Mapping[Span, float], last: Container[str] = ()) -> list[Span]:
    """A flat answer: each span that overlaps no likelier kept one. Types in `last`, as subtypes are, give way."""
    taken: set[int] = set()
    kept = []
    for span in sorted(strongest_first(spans, scores), key=lambda span: span.type in last):
        if taken.isdisjoint(tokens := range(span.start, span.end)):
            taken.update(tokens)
            kept.append(span)
    return sorted(kept, key=reading_order)


def enclosed(spans: Iterable[Span]) -> set[Span]:
    """The spans that lie within a longer one, of any type."""
    inner = set()
    widest = Span("", 0, 0)
    for span in sorted(spans, key=reading_order):
        if span.end > widest.end:
            widest = span
        elif span.length < widest.length:
            inner.add(span)
    return inner


def any_overlap(ordered: Iterable[Span]) -> bool:
    """Whether two spans of one type share a token, given spans in reading order. Usually none do."""
    covered: dict[str, int] = {}
    for kind, start, end in ordered:
        if start < covered.get(kind, 0):
            return True
        covered[kind] = end
    return False
