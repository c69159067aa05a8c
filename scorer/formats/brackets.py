"""OntoNotes' way to mark entities: `(PERSON*` opens one, `*)` closes it, and `(GPE)` is one of a single token."""

import re
from collections.abc import Iterable, Iterator

from scorer.problem import quoted
from scorer.spans import Span, reading_order

CELL = re.compile(r"(?P<opened>(?:\([^\s()*|]+)*)\*?(?P<closed>\)*)")
# The labels of the parse trees and the semantic roles that stand in the neighbouring columns.
OTHER_LAYERS = re.compile(r"\((?:TOP|NP|VP|V|ARG[\dM])\b")


def holds_entities(values: Iterable[str]) -> bool:
    cells = list(values)
    is_bracketed = "*" in "".join(cells) and any(re.match(r"\(\D", cell) for cell in cells)
    return is_bracketed and all(map(CELL.fullmatch, cells)) and not any(map(OTHER_LAYERS.search, cells))


def as_tags(cells: Iterable[str]) -> Iterator[tuple[str, ...]]:
    """Each token's stacked BIO tags. Raises ValueError where the brackets do not pair."""
    around: list[str] = []
    for cell in cells:
        found = CELL.fullmatch(cell)
        opened = found["opened"].split("(")[1:] if found else []
        if not found or len(found["closed"]) > len(around) + len(opened):
            raise ValueError(f"{quoted(cell)} is not like '(PERSON*', '*' or '*)', or closes nothing. Correct it.")
        yield (*(f"I-{kind}" for kind in around), *(f"B-{kind}" for kind in opened))
        around = (around + opened)[: len(around) + len(opened) - len(found["closed"])]
    if around:
        raise ValueError(f"the bracket of {around[0]} is still open at the sentence's end. Close it.")


def cells_of(spans: Iterable[Span], size: int) -> list[str]:
    opened, closed = [""] * size, [""] * size
    for kind, start, end in sorted(spans, key=reading_order):
        opened[start] += f"({kind}"
        closed[end - 1] += ")"
    return [before + "*" * (not (before and after)) + after for before, after in zip(opened, closed, strict=True)]
