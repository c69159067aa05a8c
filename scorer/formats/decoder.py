"""A sentence's tags as its spans, at the speed of a look-up.

Each distinct row of tags gets a character, so a sentence is a short string. A run of entity rows has nearly always
occurred before at the same position, and is decoded only the first time.
"""

import re
from collections.abc import Sequence

from scorer.formats import bio
from scorer.spans import Span

NO_ENTITY = "\0"
RUN = re.compile(f"[^{NO_ENTITY}]+")
REMEMBERED_RUNS = 2**16

# The official spans, the inner ones, and each ill-formed one's first token and fault.
Decoded = tuple[tuple[Span, ...], tuple[Span, ...], tuple[tuple[int, str], ...]]


class Decoder:
    """With `by_column`, each cell of a row is a level of its own. Otherwise a row's tags are stacked."""

    def __init__(self, scheme: bio.Scheme, discard: bool = False, by_column: bool = False) -> None:
        self.scheme, self.discard, self.by_column = scheme, discard, by_column
        self.codes: dict[Sequence[str], str] = {}
        self.marks: dict[str, bio.Marks] = {NO_ENTITY: {}}
        self.runs: dict[tuple[int, str], Decoded] = {}

    def code(self, cells: tuple[str, ...]) -> str:
        """Raises ValueError, with the remedy, for what is not a tag."""
        if cells not in self.codes:
            marks = self.scheme.marks(cells, self.by_column)
            self.codes[cells] = code = chr(len(self.marks)) if marks else NO_ENTITY
            self.marks[code] = marks
        return self.codes[cells]

    def rows(self, codes: str) -> list[bio.Marks]:
        return list(map(self.marks.__getitem__, codes))

    def decode(self, codes: str) -> Decoded:
        found = [self.runs.get(key := (run.start(), run[0])) or self._run(*key) for run in RUN.finditer(codes)]
        if len(found) < 2:
            return found[0] if found else ((), (), ())
        spans: list[Span] = []
        inner: list[Span] = []
        faults: list[tuple[int, str]] = []
        for own, hidden, wrong in found:
            spans += own
            if hidden or wrong:
                inner += hidden
                faults += wrong
        return tuple(spans), tuple(inner), tuple(faults)

    def _run(self, shift: int, codes: str) -> Decoded:
        rows = self.rows(codes)
        spans, inner, ill_formed = self.scheme.decode(rows, self.discard)
        if self.by_column:
            spans, inner = bio.rejoined(spans, inner, ill_formed, rows)
            spans, inner = bio.official_view(spans + inner)
        if len(self.runs) >= REMEMBERED_RUNS:
            self.runs.clear()
        official, hidden = (tuple(Span(s.type, s.start + shift, s.end + shift) for s in own) for own in (spans, inner))
        faults = tuple((span.start + shift, self.scheme.fault(span, rows)) for span in ill_formed)
        self.runs[shift, codes] = official, hidden, faults
        return official, hidden, faults
