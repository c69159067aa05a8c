"""Laying out the pairs of a text in a few rows of encoder input, each a stretch of the text and many markers."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from scorer.relations.mentions import Place, placed
from scorer.relations.pair import Pair
from systems.encoding.arabic import normalise
from systems.encoding.subwords import SubwordSplitter
from systems.relations.marks import GAP

# Two mentions have four markers, which serve the pairs in both directions: the first and last sub-word of each.
MARKERS = 4
# Attention grows with the square of a row, so a text with more links than this is read again in a further row.
LINKS_PER_ROW = 64


class Anchor(NamedTuple):
    """A mention as the positions of its first and last sub-word, and its type."""

    first: int
    last: int
    type: str


class Link(NamedTuple):
    """Two mentions in reading order, where an outer mention comes before one inside it."""

    earlier: Anchor
    later: Anchor


class Question(NamedTuple):
    """Pair number `pair` is the row's link number `link`. It is `backward` if its subject is the later mention."""

    pair: int
    link: int
    backward: bool


class PackedRow(NamedTuple):
    """The sub-words of a text with its special tokens, the links whose markers follow it, and the pairs it answers."""

    ids: list[int]
    links: list[Link]
    questions: list[Question]

    @property
    def size(self) -> int:
        return len(self.ids) + MARKERS * len(self.links)

    @property
    def pairs(self) -> list[int]:
        return [question.pair for question in self.questions]


class Subwords(NamedTuple):
    """A text's sub-words, and the characters at which each of them starts and ends."""

    ids: list[int]
    starts: list[int]
    ends: list[int]

    def anchor(self, place: Place, kind: str | None) -> Anchor:
        """Return the sub-words that these characters touch, or the next one if they touch none."""
        first = min(bisect_right(self.ends, place[0]), len(self.ids) - 1)
        last = max(bisect_left(self.starts, place[1]) - 1, first)
        return Anchor(first, last, kind or "")


def packed_rows(pairs: Sequence[Pair], split: SubwordSplitter, subject_first: bool) -> list[PackedRow]:
    """Return rows that answer each pair once. What is read for a pair never depends on the other pairs."""
    places = [placed(pair, subject_first) for pair in pairs]
    numbers_by_text = defaultdict(list)
    for number, found in enumerate(places):
        numbers_by_text[found.text].append(number)
    gap = split.pieces([GAP])[GAP]
    rows: list[PackedRow] = []
    for text, numbers in numbers_by_text.items():
        subwords = subwords_of(text, split)
        askers: dict[Link, list[tuple[int, bool]]] = defaultdict(list)
        for number in numbers:
            subject = subwords.anchor(places[number].subject, pairs[number].subject.type)
            other = subwords.anchor(places[number].object, pairs[number].object.type)
            backward = _reading_order(other, places[number].object) < _reading_order(subject, places[number].subject)
            askers[Link(other, subject) if backward else Link(subject, other)].append((number, backward))
        rows += _rows_of_text(subwords.ids, askers, split, gap)
    return rows


def subwords_of(text: str, split: SubwordSplitter) -> Subwords:
    """Tokenise the text as it stands after a space. A text without any sub-word gets the unknown token."""
    read, origin = _normalised(text) if split.normalise_arabic else (text, range(len(text)))
    found = split.tokenizer(f" {read}", add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    if not found["input_ids"]:
        return Subwords([split.tokenizer.unk_token_id or 0], [0], [len(text)])
    edges = [0, *origin, len(text)]  # the space in front is at 0 too
    starts = [edges[start] for start, _ in found["offset_mapping"]]
    ends = [edges[end] for _, end in found["offset_mapping"]]
    return Subwords(found["input_ids"], starts, ends)


def _normalised(text: str) -> tuple[str, Sequence[int]]:
    """Return the normalised text, and the place in `text` that each of its characters comes from."""
    if normalise(text) == text:
        return text, range(len(text))
    starts = [at for at, character in enumerate(text) if at == 0 or not unicodedata.combining(character)]
    letters = {start: normalise(text[start:end]) for start, end in pairwise([*starts, len(text)])}
    return "".join(letters.values()), [start for start, letter in letters.items() for _ in letter]


def _reading_order(anchor: Anchor, place: Place) -> tuple[int, int, int, int, str]:
    """Return a key to sort mentions by. Characters tell apart two mentions that touch the same sub-words."""
    return anchor.first, -anchor.last, place[0], -place[1], anchor.type


def _rows_of_text(
    ids: list[int], askers: dict[Link, list[tuple[int, bool]]], split: SubwordSplitter, gap: list[int]
) -> Iterator[PackedRow]:
    """Yield the rows of one text. `askers` has each link's pairs, as their numbers and whether they run backward."""
    links_by_view = defaultdict(list)
    for link in askers:
        links_by_view[_view(link, len(ids), split.room, len(gap))].append(link)
    for view, links in links_by_view.items():
        row_ids = list(split.prefix)
        position_of: dict[int, int] = {}
        for stretch in view:
            if position_of:
                row_ids += gap
            position_of |= {at: len(row_ids) + at - stretch.start for at in stretch}
            row_ids += ids[stretch.start : stretch.stop]
        row_ids += split.suffix
        for start in range(0, len(links), LINKS_PER_ROW):
            part = links[start : start + LINKS_PER_ROW]
            moved = [Link(*(_moved(anchor, view, position_of) for anchor in link)) for link in part]
            questions = [
                Question(pair, number, backward) for number, link in enumerate(part) for pair, backward in askers[link]
            ]
            yield PackedRow(row_ids, moved, questions)


def _view(link: Link, length: int, room: int, gap: int) -> tuple[range, ...]:
    """Return the stretches of a text of `length` sub-words that are read for a link. They fit in `room` together.

    Of a text that is too long, each mention has a stretch of half the room around its start. Stretches begin only at
    multiples of half their length, so that the links of a neighbourhood have the same view and share a row.
    """
    if length <= room:
        return (range(length),)
    size = max((room - gap) // 2, 1)
    stride = max(size // 2, 1)
    earlier, later = (min(max(anchor.first - stride // 2, 0) // stride * stride, length - size) for anchor in link)
    if later <= earlier + size:
        return (range(earlier, later + size),)
    return range(earlier, earlier + size), range(later, later + size)


def _moved(anchor: Anchor, view: tuple[range, ...], position_of: dict[int, int]) -> Anchor:
    """Return the anchor by its positions in the row. A mention that runs out of view ends where the view does."""
    last = max(min(anchor.last, stretch[-1]) for stretch in view if stretch.start <= anchor.last)
    return Anchor(position_of[anchor.first], position_of[last], anchor.type)
