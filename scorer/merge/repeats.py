"""A name that recurs in a file is mostly the same entity each time, so its occurrences share their probabilities."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from scorer.corpus import Nesting, Sentence
from scorer.merge.consistent import Overlap
from scorer.spans import Span

LONGEST_NAME = 10
# Arabic writes "and", "with", "for", "so" and "like" as the next word's first letter.
PROCLITICS = "وبلفك"

# A sentence's number, and a span in it.
Place = tuple[int, Span]


class Repeats:
    """`places` are the `listed` ones, then all others where the words of a `named` one stand in the same domain."""

    def __init__(self, text: Sequence[Sentence], listed: Sequence[Place], named: Iterable[Place]) -> None:
        row_of = {place: row for row, place in enumerate(listed)}
        names = list(_names(text, named))
        self.rows = np.array([row_of.setdefault(place, len(row_of)) for places in names for place in places], int)
        self.name_of = np.repeat(np.arange(len(names)), [len(places) for places in names])  # for each of `rows`
        self.places = list(row_of)
        self.within = np.array(list(self._within(listed)), int).reshape(-1, 3).T

    def _within(self, listed: Sequence[Place]) -> Iterator[tuple[int, int, bool]]:
        """Yield each of `rows` that lies within a longer listed span, that span's row, and whether the types agree."""
        starting: dict[int, dict[int, list[tuple[int, Span]]]] = defaultdict(dict)
        for at, row in enumerate(self.rows.tolist()):
            number, span = self.places[row]
            starting[number].setdefault(span.start, []).append((at, span))
        for row, (number, outer) in enumerate(listed):
            if outer.length > 1 and (starts := starting.get(number)):
                for start in range(outer.start, outer.end):
                    for at, span in starts.get(start, ()):
                        if span.end <= outer.end and span.length < outer.length:
                            yield at, row, span.type == outer.type

    def mixed(self, chances: np.ndarray, share: float, overlap: Overlap, nesting: Nesting) -> np.ndarray:
        """Move each probability towards the mean at its name's other places. This maps (listed,) to (places,).

        The other places get up to `share` of the weight, and half of that if there is only one. A place inside a
        longer entity that rules it out, as York in New York, neither gives nor takes.
        """
        result = np.concatenate([chances, np.zeros(len(self.places) - len(chances))])
        inner, outer, same_type = self.within
        rules_out = np.where(same_type, nesting == "outer", overlap == "none")
        covered = np.where(rules_out, chances[outer], 0)
        free = 1 - np.bincount(inner, covered, len(self.rows)).clip(max=1)
        own = result[self.rows]
        others, their_chances = (np.bincount(self.name_of, each)[self.name_of] - each for each in (free, own))
        say = share * others / (others + 1)
        result[self.rows] = (1 - say) * own + say * free * (their_chances / others.clip(min=1e-9)).clip(0, 1)
        return result


def _names(text: Sequence[Sentence], named: Iterable[Place]) -> Iterator[list[Place]]:
    """Yield the places of each name that occurs more than once."""
    vocabulary: dict[str | None, set[str]] = defaultdict(set)
    for sentence in text:
        vocabulary[sentence.domain].update(sentence.tokens)
    stems = {domain: {word: _stem(word, words) for word in words} for domain, words in vocabulary.items()}
    # By domain and first word, then by length, then by the further words.
    types: dict[tuple[str | None, str], dict[int, dict[tuple[str, ...], set[str]]]] = defaultdict(dict)
    for number, (kind, start, end) in named:
        tokens, domain = text[number].tokens, text[number].domain
        if tokens[start] and end - start <= LONGEST_NAME:
            by_length = types[domain, stems[domain][tokens[start]]]
            by_length.setdefault(end - start, {}).setdefault(tokens[start + 1 : end], set()).add(kind)
    found: dict[object, list[Place]] = defaultdict(list)
    for number, sentence in enumerate(text):
        for start, stem in enumerate(map(stems[sentence.domain].__getitem__, sentence.tokens)):
            for length, known in types.get((sentence.domain, stem), {}).items():
                rest = sentence.tokens[start + 1 : start + length]
                for kind in sorted(known.get(rest, ())):
                    found[sentence.domain, stem, rest, kind].append((number, Span(kind, start, start + length)))
    return (places for places in found.values() if len(places) > 1)


def _stem(word: str, words: set[str]) -> str:
    """Return a word without its proclitics, if the text also has that bare word."""
    while len(word) > 3 and word[0] in PROCLITICS:
        bare = word[1:]
        if word.startswith("لل"):  # "for" swallows the article's first letter
            bare = "\N{ARABIC LETTER ALEF}" + bare
        if bare not in words:
            break
        word = bare
    return word
