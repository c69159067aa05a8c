"""Where a pair's mentions stand in its sentence. docs/formats.md states the rule."""

import unicodedata
from collections.abc import Iterable, Iterator
from itertools import islice, product
from typing import NamedTuple

from scorer.relations.pair import Mention, Pair

Place = tuple[int, int]
CASES = REPEATED, NESTED, RESPELLED, IN_A_WORD, ABSENT = ("repeated", "nested", "respelled", "inside a word", "absent")
MOST_OCCURRENCES = 100
SAMPLE = 20_000
TATWEEL = "\u0640"


class Placed(NamedTuple):
    """Character ranges in `text`: the sentence, followed by any mention that it lacks."""

    text: str
    subject: Place
    object: Place
    cases: frozenset[str]

    def words(self) -> tuple[list[str], Place, Place]:
        """The text, cut at spaces and at the mentions' edges, and each mention's range of words."""
        edges = sorted({0, *self.subject, *self.object})
        words: list[str] = []
        before = {}
        for start, end in zip(edges, [*edges[1:], len(self.text)], strict=True):
            before[start] = len(words)
            words += self.text[start:end].split()
        subject, other = ((before[start], before[end]) for start, end in (self.subject, self.object))
        return words, subject, other


def placed(pair: Pair, subject_first: bool = False) -> Placed:
    """Of several occurrences, the two nearest to each other, a nested one first, among those in the known order."""
    sentence = text = pair.text or ""
    options, cases = [], set()
    for mention in (pair.subject, pair.object):
        places, case = _occurrences(sentence, mention)
        if not places:
            text = f"{text} ; {mention.text}"
            places = [(len(text) - len(mention.text), len(text))]
        cases |= {case, REPEATED if len(places) > 1 else None}
        options.append(places)

    def rank(two: tuple[Place, ...]) -> tuple[object, ...]:
        backwards = two[1][0] < two[0][1]
        return two[0] == two[1], subject_first and backwards, _gap(*two), backwards, two

    subject, other = min(product(*options), key=rank)
    cases.add(NESTED if _gap(subject, other) < 0 else None)
    return Placed(text, subject, other, frozenset(filter(None, cases)))


def has_subject_first(pairs: Iterable[Pair]) -> bool:
    """Whether this corpus lists its mentions in reading order, as SemEval does."""
    clear = [found for found in map(placed, islice(pairs, SAMPLE)) if not found.cases - {NESTED}]
    return len(clear) >= 50 and sum(found.subject[1] <= found.object[0] for found in clear) >= 0.98 * len(clear)


def squeezed(text: str) -> tuple[str, list[int]]:
    """Without spaces, capitals, vowel marks and tatweel, and the place of each character that is left."""
    kept = [
        (letter, at)
        for at, character in enumerate(text)
        for letter in unicodedata.normalize("NFKD", character).casefold()
        if not letter.isspace() and letter != TATWEEL and unicodedata.category(letter) not in ("Mn", "Cf")
    ]
    return "".join(letter for letter, _ in kept), [at for _, at in kept]


def _gap(one: Place, other: Place) -> int:
    return max(max(one[0], other[0]) - min(one[1], other[1]), -1)


def _occurrences(text: str, mention: Mention) -> tuple[list[Place], str | None]:
    if mention.start is not None and mention.end is not None:
        return [(mention.start, mention.end)], None
    if exact := _first(place for place in _found(text, mention.text) if _is_whole(text, place)):
        return exact, None
    (plain, origin), wanted = squeezed(text), squeezed(mention.text)[0]
    loose = [_with_marks(text, origin[start], origin[end - 1] + 1) for start, end in _found(plain, wanted)]
    if whole := _first(place for place in loose if _is_whole(text, place)):
        return whole, RESPELLED
    return loose[:MOST_OCCURRENCES], IN_A_WORD if loose else ABSENT


def _first(places: Iterator[Place]) -> list[Place]:
    return list(islice(places, MOST_OCCURRENCES))


def _found(text: str, wanted: str) -> Iterator[Place]:
    start = text.find(wanted) if wanted else -1
    while start >= 0:
        yield start, start + len(wanted)
        start = text.find(wanted, start + 1)


def _with_marks(text: str, start: int, end: int) -> Place:
    while end < len(text) and unicodedata.combining(text[end]):
        end += 1
    return start, end


def _is_whole(text: str, place: Place) -> bool:
    def in_word(at: int) -> bool:
        return text[at].isalnum() or bool(unicodedata.combining(text[at]))

    return not any(0 < edge < len(text) and in_word(edge - 1) and in_word(edge) for edge in place)
