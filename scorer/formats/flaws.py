"""Mentions that real files write badly: a range that runs backwards, or one that does not spell its quote."""

import re
from collections.abc import Sequence

from scorer.formats.counting import Entry, Ruler, Words, words_at
from scorer.problem import quoted
from scorer.relation import Flaw
from scorer.spans import Pieces

WORD = re.compile(r"\w+")
LONGEST_WORD = 100


def as_written(entry: Entry, ruler: Ruler) -> tuple[Pieces, Flaw] | None:
    """Return what a mention stands for that the ruler has refused, or None if it lies outside its document."""
    if pieces := ruler.read(entry):
        return pieces, Flaw(entry.quote)
    if len(entry.pieces) > 1:
        return None
    (start, end), shift = entry.pieces[0], int(ruler.inclusive)
    between = ruler.read(entry._replace(pieces=((end + shift, start - shift),)))
    if not between or between[0][0] == 0 or between[0][1] == len(ruler.words):
        return None
    if not words_at(ruler.words, between).strip():
        return None
    return _words_around(ruler.words, *between[0]), Flaw(entry.quote, is_backward=True)


def _words_around(words: Words, start: int, end: int) -> Pieces:
    before = after = None
    if isinstance(words, str):
        before, after = WORD.match(words[max(start - LONGEST_WORD, 0) : start][::-1]), WORD.match(words, end)
    return (start - (len(before[0]) if before else 1), start), (end, after.end() if after else end + 1)


def has_a_gap(words: Words, pieces: Pieces, flaw: Flaw) -> bool:
    """Whether the quote begins and ends as the range does. Such a mention has several pieces, written as one."""
    quote, found = (
        WORD.findall(flaw.quote or ""),
        WORD.findall(words_at(words, pieces[::-1] if flaw.is_backward else pieces)),
    )
    return len(quote) > 1 and len(found) > 1 and (quote[0], quote[-1]) == (found[0], found[-1])


def described(flawed: Sequence[tuple[Flaw, Entry]]) -> str:
    """Return a note that counts each kind of flaw, and names the first of each."""
    parts = []
    for kind, is_backward in (("backward ranges", True), ("misquoted mentions", False)):
        if own := [entry for flaw, entry in flawed if flaw.is_backward == is_backward]:
            name = quoted(own[0].quote) if own[0].quote else "{} to {}".format(*own[0].pieces[0])
            parts.append(f"{kind}: {len(own)} (first {name} at line {own[0].line})")
    return f"{' and '.join(parts)}, which are scored as written and not learnt"
