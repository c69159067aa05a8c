"""A pair as words with marks: `@ * pers * Ada @ left # ^ gpe ^ Oslo #`. Punctuation needs no new embeddings."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from scorer.relations.mentions import CASES, placed
from scorer.relations.pair import Pair

log = logging.getLogger(__name__)

# For the subject and for the object: the mark around the mention, and the mark around its type.
SIGNS = ("@", "*"), ("#", "^")
GAP = "..."


class Marked(NamedTuple):
    """A pair's words with their marks. Each mention is given as the positions of its opening and closing marks."""

    words: list[str]
    subject: tuple[int, int]
    object: tuple[int, int]

    def within(self, room: int, sizes: Mapping[str, int]) -> "Marked":
        """Keep the words nearest to the marks that fit in `room` sub-words, with `GAP` where others are left out."""
        if sum(sizes[word] for word in self.words) <= room:
            return self
        marks = [*self.subject, *self.object]
        nearest = sorted(range(len(self.words)), key=lambda at: min(abs(at - mark) for mark in marks))
        kept, left = set(marks), room - 3 * sizes[GAP] - sum(sizes[self.words[at]] for at in marks)
        for at in nearest[len(marks) :]:
            if sizes[self.words[at]] <= left and kept & {at - 1, at + 1}:
                kept.add(at)
                left -= sizes[self.words[at]]
        words: list[str] = []
        moved = {}
        for at in sorted(kept):
            if words and at - 1 not in kept:
                words.append(GAP)
            moved[at] = len(words)
            words.append(self.words[at])
        subject_start, subject_end, object_start, object_end = (moved[mark] for mark in marks)
        return Marked(words, (subject_start, subject_end), (object_start, object_end))


def marked(pair: Pair, with_types: bool, subject_first: bool = False) -> Marked:
    """Put marks around the two mentions. Role 0 is the subject and role 1 the object; the inner one closes first."""
    text, *ranges = placed(pair, subject_first).words()
    types = [mention.type if with_types else None for mention in (pair.subject, pair.object)]
    outer_first = sorted((0, 1), key=lambda role: (ranges[role][0], -ranges[role][1]))
    words: list[str] = []
    edges: tuple[list[int], list[int]] = ([], [])
    for at in range(len(text) + 1):
        for role in reversed(outer_first):
            if ranges[role][1] == at:
                edges[role].append(len(words))
                words.append(SIGNS[role][0])
        for role in outer_first:
            if ranges[role][0] == at:
                mention_mark, type_mark = SIGNS[role]
                edges[role].append(len(words))
                words.append(mention_mark)
                if kind := types[role]:
                    words += [type_mark, kind.lower(), type_mark]
        words += text[at : at + 1]
    return Marked(words, (edges[0][0], edges[0][1]), (edges[1][0], edges[1][1]))


def tell_placing(pairs: Sequence[Pair]) -> None:
    """Log how many mentions had no offsets and were found in their sentence by each rule."""
    searched = (pair for pair in pairs if pair.subject.start is None or pair.object.start is None)
    counts = Counter(case for pair in searched for case in placed(pair).cases)
    if counts:
        cases = ", ".join(f"{case} {counts[case]:,}" for case in CASES if counts[case])
        log.info("Mentions of %d pairs that were placed by rule: %s.", len(pairs), cases)
