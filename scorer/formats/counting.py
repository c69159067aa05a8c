"""How a file's offsets count, and which way of counting its entities bear out.

The right reading is the one whose offsets spell the quoted words or, without quotes, fall on word boundaries.
"""

import logging
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, product
from typing import Any, NamedTuple

from scorer.declaration import Ends, Units
from scorer.problem import Problem, quoted
from scorer.spans import Pieces

log = logging.getLogger(__name__)
# Joins a document's several texts, such as its title and its abstract. It always ends a sentence.
PART_BREAK = "\n\f\n"
WIDE = re.compile("[\U00010000-\U0010ffff]")
# Chinese, Japanese, Thai, Lao, Tibetan, Burmese and Khmer show no word boundaries.
UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u2e80-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]")
PUNCTUATION = frozenset(",.;:!?，。、；：！？،")
# What each kind of fault counts against a reading.
MISQUOTED, IMPOSSIBLE, INSIDE_A_WORD, LOOSE_EDGE = 10, 3, 2, 1
SAMPLE_ENTITIES = 500

# A text, or a document's tokens.
Words = str | tuple[str, ...]


class Counting(NamedTuple):
    ends: Ends = "exclusive"
    units: Units = "code points"
    crlf: int = 2
    first: int = 0

    def __str__(self) -> str:
        parts = [f"{self.ends} ends"]
        if self.units != "code points":
            parts.append(f"{self.units.upper()} units")
        if self.crlf == 1:
            parts.append("CRLF as one character")
        if self.first:
            parts.append("a first position of 1")
        return " and ".join(parts)


CHOICES: dict[str, tuple[Any, ...]] = {
    "first": (0, 1),
    "ends": ("exclusive", "inclusive"),
    "crlf": (2, 1),
    "units": ("code points", "utf-16", "utf-8"),
}


class Entry(NamedTuple):
    """An entity as its file has it. Its offsets restart in the text or sentence that has the number `part`."""

    type: str
    pieces: Pieces
    quote: str | None = None
    part: int | None = None
    score: float | None = None
    line: int | None = None
    id: str | None = None


class Ruler:
    """Turns a file's offsets into positions in `words`, and back. `starts` are where its sentences of tokens start."""

    def __init__(self, words: Words, counting: Counting, gap: int | None = None, starts: Sequence[int] = (0,)) -> None:
        self.words, self.starts = words, starts
        self.first, self.inclusive = counting.first, counting.ends == "inclusive"
        self.offsets: Sequence[int] = range(len(words) + 1)
        if isinstance(words, str):
            if PART_BREAK in words:
                self.starts = [0, *(found.end() for found in re.finditer(PART_BREAK, words))]
            if widths := self._widths(words, counting, gap):
                self.offsets = [0, *accumulate(widths)]
        self.is_plain = not self.first and not self.inclusive and isinstance(self.offsets, range)

    def _widths(self, text: str, counting: Counting, gap: int | None) -> list[int] | None:
        """Return how much each character counts, or None where each counts one."""
        short_line_ends = counting.crlf == 1 and "\r\n" in text
        has_gaps = gap is not None and len(self.starts) > 1
        if counting.units == "utf-8" and not text.isascii():
            widths = [len(character.encode(errors="replace")) for character in text]
        elif counting.units == "utf-16" and WIDE.search(text):
            widths = [2 if character > "\uffff" else 1 for character in text]
        elif short_line_ends or has_gaps:
            widths = [1] * len(text)
        else:
            return None
        if short_line_ends:
            for found in re.finditer("\r\n", text):
                widths[found.start()] = 0
        if gap is not None:
            for start in self.starts[1:]:
                widths[start - len(PART_BREAK) : start] = gap, 0, 0
        return widths

    def read(self, entry: Entry) -> Pieces | None:
        """Return the pieces with exclusive ends, or None if one of them does not fit the words."""
        base, limit = 0, len(self.words)
        if self.is_plain and entry.part is None and len(entry.pieces) == 1:  # nearly always, so it is kept quick
            return entry.pieces if 0 <= entry.pieces[0][0] < entry.pieces[0][1] <= limit else None
        if entry.part is not None:
            if entry.part >= len(self.starts):
                return None
            base, limit = self.offsets[self.starts[entry.part]], self._end_of(entry.part)
        pieces = []
        for first, last in entry.pieces:
            begin, stop = base + first - self.first, base + last - self.first + self.inclusive
            if not base <= begin < stop <= self.offsets[limit]:
                return None
            if not isinstance(self.offsets, range):
                start, end = bisect_right(self.offsets, begin) - 1, bisect_left(self.offsets, stop)
                if (self.offsets[start], self.offsets[end]) != (begin, stop):
                    return None
                begin, stop = start, end
            pieces.append((begin, stop))
        return tuple(pieces)

    def part_of(self, position: int) -> int:
        return bisect_right(self.starts, position) - 1

    def write(self, pieces: Pieces, part: int | None) -> Pieces:
        shift = self.first - (0 if part is None else self.offsets[self.starts[part]])
        return tuple((self.offsets[start] + shift, self.offsets[end] + shift - self.inclusive) for start, end in pieces)

    def _end_of(self, part: int) -> int:
        if part + 1 == len(self.starts):
            return len(self.words)
        return self.starts[part + 1] - (len(PART_BREAK) if isinstance(self.words, str) else 0)

    def checked(self, entry: Entry) -> Pieces:
        """Return the pieces. Raises ValueError for offsets that do not fit, or do not spell the quote."""
        pieces = self.read(entry)
        if pieces and (entry.quote is None or spells(self.words, pieces, entry.quote)):
            return pieces
        place = f"{entry.pieces[0][0]} to {entry.pieces[-1][1]}"
        rule = f"from {self.first}, and the end is {'inclusive' if self.inclusive else 'exclusive'}"
        if not isinstance(self.words, str):
            fault = f"is not {quoted(entry.quote or '')}" if pieces else f"does not fit {len(self.words)} tokens"
            raise ValueError(f"the span {place} {fault}. Beside a list of tokens, positions count tokens {rule}.")
        if not pieces:
            raise ValueError(f"the entity {place} does not fit {len(self.words)} characters. They count {rule}.")
        raise ValueError(
            f"characters {place} are {quoted(words_at(self.words, pieces))}, not {quoted(entry.quote or '')}. "
            f"Was the text changed after labelling? Offsets count {rule}."
        )


def words_at(words: Words, pieces: Pieces) -> str:
    return " ".join(words[start:end] if isinstance(words, str) else " ".join(words[start:end]) for start, end in pieces)


def spells(words: Words, pieces: Pieces, quote: str) -> bool:
    """Tools quote a line break as a space or as backslash and n, and join tokens and pieces in many ways."""
    found = words_at(words, pieces)
    if found == quote:
        return True
    if not isinstance(words, str) or len(pieces) > 1:
        return sum(map(str.isalnum, found)) == sum(map(str.isalnum, quote))
    return _visible(found) == _visible(quote)


def _visible(text: str) -> str:
    return "".join(text.replace("\\n", "").replace('"', "").casefold().split())


class Sample(NamedTuple):
    """A document and its entries, as evidence."""

    words: Words
    entries: Sequence[Entry]
    gap: int | None = None
    starts: Sequence[int] = (0,)


def shows_units(words: Words) -> bool:
    """Whether UTF-16 units or short line ends would move an offset in these words."""
    return isinstance(words, str) and bool("\r\n" in words or WIDE.search(words))


def sampled(documents: Iterable[Sample]) -> list[Sample]:
    """Return the first documents, and the first of those in which units or line ends can make a difference."""
    taken, room = [], {False: SAMPLE_ENTITIES, True: SAMPLE_ENTITIES}
    for document in documents:
        words, is_telling = document.words, shows_units(document.words)
        if document.entries and room[is_telling] > 0:
            taken.append(document._replace(entries=document.entries[: 4 * SAMPLE_ENTITIES]))
            room[is_telling] -= len(document.entries)
        if room[False] <= 0 and not isinstance(words, str):
            break
    return taken


class Trial(NamedTuple):
    """One way of counting, with where it puts each entity and how much speaks against that."""

    counting: Counting
    places: list[Pieces | None]
    faults: list[int]

    @property
    def total(self) -> int:
        return sum(self.faults)


def _trial(samples: Sequence[Sample], counting: Counting) -> Trial:
    trial = Trial(counting, [], [])
    for words, entries, gap, starts in samples:
        ruler = Ruler(words, counting, gap, starts)
        for entry in entries:
            trial.places.append(ruler.read(entry))
            trial.faults.append(_faults(words, trial.places[-1], entry.quote))
    return trial


def _faults(words: Words, pieces: Pieces | None, quote: str | None) -> int:
    if not pieces:
        return IMPOSSIBLE if quote is None else MISQUOTED
    if quote is not None and words_at(words, pieces) == quote:
        return 0
    if quote is not None and not spells(words, pieces, quote):
        return MISQUOTED
    start, end = pieces[0][0], pieces[-1][1]
    loose = sum(words[at].isspace() or words[at] in PUNCTUATION for at in (start, end - 1))
    inside = sum(_is_inside_a_word(words, at) for at in (start, end)) if isinstance(words, str) else 0
    return LOOSE_EDGE * loose + INSIDE_A_WORD * inside


def _is_inside_a_word(text: str, at: int) -> bool:
    if not 0 < at < len(text) or UNSPACED.search(text, at - 1, at + 1):
        return False
    return all(unicodedata.category(character)[0] in "LMN" for character in text[at - 1 : at + 1])


def _open_choices(samples: Sequence[Sample]) -> dict[str, tuple[Any, ...]]:
    """Return the choices that can make a difference in these documents."""
    texts = [sample.words for sample in samples if isinstance(sample.words, str)]
    choices = {key: CHOICES[key] for key in ("first", "ends")}
    if any("\r\n" in text for text in texts):
        choices["crlf"] = CHOICES["crlf"]
    if any(map(WIDE.search, texts)):
        choices["units"] = CHOICES["units"]
    elif not all(map(str.isascii, texts)):
        choices["units"] = "code points", "utf-8"
    return choices


def _trials(samples: Sequence[Sample], usual: Counting, fixed: Iterable[str] = ()) -> list[Trial]:
    """Return every way of counting, the best first. Among equals, the one nearest to `usual` comes first."""
    choices = {key: values for key, values in _open_choices(samples).items() if key not in fixed}
    countings = [usual._replace(**dict(zip(choices, values, strict=True))) for values in product(*choices.values())]
    countings.sort(key=lambda counting: sum(ours != theirs for ours, theirs in zip(counting, usual, strict=True)))
    trials = [_trial(samples, usual)]
    # UTF-8 is then the only rival. It cannot beat a faultless reading, and is slow to try on each file of a folder.
    if not trials[0].total and choices == {"units": ("code points", "utf-8")}:
        return trials
    trials += [_trial(samples, counting) for counting in countings if counting != usual]
    return sorted(trials, key=lambda trial: trial.total)


def least_faults(samples: Sequence[Sample]) -> float:
    """Return how badly the entries fit these words at best, for each entry. It tells which words they belong to."""
    best = _trials(samples, Counting())[0]
    return best.total / max(len(best.faults), 1)


def settled(
    path: str,
    samples: Sequence[Sample],
    stated: Mapping[str, Any],
    usual: Mapping[str, Any],
    fixed: Iterable[str] = (),
) -> dict[str, Any]:
    """Return the keys of a declaration that say how offsets count. Units and line ends that nothing shows stay open.

    The `stated` keys hold unless the evidence is clearly against them, and then the file is refused. The `usual` ones,
    of the tool that seems to have written the file, give way to clear evidence. The `fixed` ones are not questioned.
    """
    expected = Counting(**{**usual, **stated})
    if not samples:
        return {**usual, **stated}
    fixed = list(fixed)
    trials = _trials(samples, expected, fixed)
    if 2 * trials[0].places.count(None) > len(trials[0].places):  # no way of counting helps, as the lines will show
        return {**usual, **stated}
    allowed = [trial for trial in trials if all(getattr(trial.counting, key) == stated[key] for key in stated)]
    chosen, best = next(trial for trial in trials if trial.counting == expected), allowed[0]
    wins, _, differing = _contest(best, chosen)
    if _clearly_beats(best, chosen):
        chosen = best
    elif wins and not best.total and 2 * wins >= differing:
        raise _unclear(path, chosen.counting, best.counting)
    elif "ends" not in stated and ("ends" not in usual or len(chosen.faults) >= 50):
        rival = next(
            (trial for trial in allowed if trial.counting.ends != expected.ends and not trial.counting.first), None
        )
        if rival and rival.total <= chosen.total and ("ends" not in usual or isinstance(samples[0].words, str)):
            raise _unclear(path, chosen.counting, rival.counting)
    if _contradicts(trials[0], chosen):
        key = _differences(trials[0].counting, chosen.counting)[0]
        message = f"has offsets with {trials[0].counting}, but should have {chosen.counting}, as its task or gold has."
        raise Problem(path, None, f"{message} Correct the file, or `{key}` under [layouts] in the task file.")
    if len(chosen.faults) >= 10 and chosen.total > INSIDE_A_WORD * len(chosen.faults):
        log.warning("%s: most of its entities start or end inside a word. Are the offsets for other texts?", path)
    shown = {key for key in CHOICES if key == "ends" or getattr(chosen.counting, key) != CHOICES[key][0]}
    for key, other in (("units", "utf-16"), ("crlf", 1)):
        twin = chosen.counting._replace(**{key: other})  # type: ignore[arg-type]
        if any(trial.counting == twin and trial.total > chosen.total for trial in trials):
            shown.add(key)
    return {key: getattr(chosen.counting, key) for key in CHOICES if key in shown or key in stated}


def _contest(one: Trial, other: Trial) -> tuple[int, int, int]:
    """Return on how many entities `one` is better, on how many it is worse, and how many the two place differently."""
    pairs = list(zip(one.faults, other.faults, strict=True))
    differing = sum(ours != theirs for ours, theirs in zip(one.places, other.places, strict=True))
    return sum(ours < theirs for ours, theirs in pairs), sum(ours > theirs for ours, theirs in pairs), differing


def _clearly_beats(one: Trial, other: Trial) -> bool:
    """A few slips of an annotator must not overturn the reading of a whole file."""
    wins, losses, differing = _contest(one, other)
    if other.total - one.total < 2 * INSIDE_A_WORD or 4 * losses > wins:
        return False
    return wins >= 0.15 * differing or (other.places.count(None) >= 3 and None not in one.places)


def _contradicts(one: Trial, stated: Trial) -> bool:
    """Whether one reading is so much better than the stated one that the file must have been written in it."""
    wins, _, differing = _contest(one, stated)
    return wins > 2 and 4 * one.total < stated.total and (2 * wins > differing or _clearly_beats(one, stated))


def _differences(one: Counting, other: Counting) -> list[str]:
    return [key for key in Counting._fields if getattr(one, key) != getattr(other, key)]


def _unclear(path: str, one: Counting, other: Counting) -> Problem:
    first, second = (
        " and ".join(f"{key} = {getattr(each, key)!r}".replace("'", '"') for key in _differences(one, other))
        for each in (one, other)
    )
    message = f"does not show clearly whether its offsets have {one}, or {other}."
    return Problem(path, None, f"{message} Set {first} or {second} under [layouts.train] in task.toml.")
