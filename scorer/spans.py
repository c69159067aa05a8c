"""Spans, and the one rule that settles their overlaps."""

from collections.abc import Container, Iterable, Mapping
from typing import Any, NamedTuple

Pieces = tuple[tuple[int, int], ...]


class Span(NamedTuple):
    """An entity over the tokens `start` to `end`, `end` exclusive."""

    type: str
    start: int
    end: int

    @property
    def length(self) -> int:
        return self.end - self.start

    @property
    def pieces(self) -> Pieces:
        """The start and end of each stretch that the entity covers. Only a `Discontinuous` one has several."""
        return ((self.start, self.end),)

    def contains(self, other: "Span") -> bool:
        return self.start <= other.start and other.end <= self.end

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end


class Discontinuous(Span):
    """An entity with gaps. It reaches from `start` to `end`, but equals only an entity that has the same pieces."""

    _pieces: Pieces

    def __new__(cls, kind: str, pieces: Pieces) -> "Discontinuous":
        span = tuple.__new__(cls, (kind, pieces[0][0], pieces[-1][1]))
        span._pieces = pieces
        return span

    @property
    def pieces(self) -> Pieces:
        return self._pieces

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Span) and (self.type, self.pieces) == (other.type, other.pieces)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash((self.type, self.pieces))

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.type, self.pieces

    def __repr__(self) -> str:
        return f"Discontinuous({self.type!r}, {self.pieces})"


class Stray(Span):
    """A predicted entity whose characters are no whole tokens of one sentence. It equals no other span.

    It touches the tokens `start` to `end`, and `words` are what its own file marks.
    """

    words: str

    def __new__(cls, kind: str, start: int, end: int, words: str) -> "Stray":
        span = tuple.__new__(cls, (kind, start, end))
        span.words = words
        return span

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other

    def __hash__(self) -> int:
        return hash((*self, self.words))

    def __getnewargs__(self) -> tuple[Any, ...]:
        return *self, self.words


def span_of(kind: str, pieces: Iterable[tuple[int, int]]) -> Span:
    """Return the entity that covers these pieces. Pieces that touch or overlap become one."""
    joined: list[tuple[int, int]] = []
    for start, end in sorted(pieces):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return Span(kind, *joined[0]) if len(joined) == 1 else Discontinuous(kind, tuple(joined))


def shifted(span: Span, by: int) -> Span:
    return span_of(span.type, [(start + by, end + by) for start, end in span.pieces])


def continuous(spans: Iterable[Span]) -> list[Span]:
    """Return the spans that have no gap, which are all that tags can hold and that the models can find."""
    return [span for span in spans if not isinstance(span, Discontinuous)]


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
