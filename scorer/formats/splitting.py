"""How a corpus cuts text into tokens, learnt from its tokens, so that raw text can be cut alike."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import regex

from scorer.corpus import Sentence
from scorer.formats.characters import UNSPACED

Offsets = list[tuple[int, int]]
CLITIC = r"(?i:n['’]t|['’](?:s|re|ve|ll|d|m))"
LONGEST_WORD = 8  # in pieces


class Habit(NamedTuple):
    """A corpus has it if `kept` matches inside its tokens more often than `cut` does across them, joined by spaces."""

    kept: str
    cut: str


# What is a token of its own.
WHOLE = {
    "urls": Habit(r"(?:https?://|www\.)\S*[\p{L}\p{N}/=#]", r"https? : / /|www \. "),
    "emails": Habit(r"\w[\w.+-]{0,63}@\w[\w-]*(?:\.\w[\w-]*)+", r"\w @ \w+ \. \w"),
    "handles": Habit(r"(?<!\w)@\w+", r"@ \w"),
    "hashtags": Habit(r"(?<!\w)#\p{L}\w*", r"# \p{L}"),
    "initials": Habit(r"(?<!\w)(?:\p{L}\.){2,}", r"(?<!\S)\p{L} \. \p{L} \."),
    "ellipses": Habit(r"\.{2,}", r"\. \.(?: \.)*"),
}
# What joins two words into one token.
JOINTS = {
    "decimals": Habit(r"(?<=\d)[.,٫٬](?=\d)", r"\d [.,٫٬] \d"),
    "times": Habit(r"(?<=\d):(?=\d)", r"\d : \d"),
    "fractions": Habit(r"(?<=\d)/(?=\d)", r"\d / \d"),
    "hyphens": Habit(r"(?<=\w)-(?=\w)", r"\w - \w"),
    "apostrophes": Habit(r"(?<=\p{L})['’](?=\p{L})|(?<!\S)['’](?=\p{L})|(?<=\p{L})['’](?!\S)", r"\p{L} ['’] \p{L}"),
}
# What is cut off such a token again: `does n't`, `l' eau`.
PARTS = {
    "clitics": Habit(rf"(?<!\S){CLITIC}(?!\S)", rf"(?<=\p{{L}}){CLITIC}(?!\S)"),
    "elisions": Habit(r"(?<!\S)\p{L}{1,4}(?<![sn])['’](?!\S)", r"(?<!\S)\p{L}{1,2}['’]\p{L}{3}"),
}


class Splitting(msgspec.Struct, frozen=True, dict=True):
    """With no habits, every mark is a token, as in Wojood. `words` are kept whole: `Mr.`, `:)`, Chinese words."""

    habits: tuple[str, ...] = ()
    words: frozenset[str] = frozenset()

    @classmethod
    def of(cls, sentences: Iterable[Sentence]) -> "Splitting":
        rows = [sentence.tokens for sentence in sentences]
        text, counts = "\n".join(map(" ".join, rows)), Counter(token for row in rows for token in row)
        marked = {token: count for token, count in counts.items() if not token.isalnum()}  # every habit needs a mark

        def has(habit: Habit) -> bool:
            kept = regex.compile(habit.kept)
            inside = sum(count for token, count in marked.items() if kept.search(token))
            return inside > 0 and inside > len(regex.findall(habit.cut, text))

        habits = [name for name, habit in (WHOLE | JOINTS | PARTS).items() if has(habit)]
        plain = cls((*habits, "characters"))
        return cls(plain.habits, frozenset(plain._exceptions(rows, counts)))

    def _exceptions(self, rows: Sequence[tuple[str, ...]], counts: Counter[str]) -> Iterator[str]:
        """The tokens that the habits would cut, and that the corpus keeps whole more often than not."""
        unspaced = regex.compile(f"[{UNSPACED}]").match
        pieces = {token: self(token).tokens for token in counts if not token.isalnum() or unspaced(token)}
        pieces = {token: parts for token, parts in pieces.items() if 1 < len(parts) <= LONGEST_WORD}
        sizes = defaultdict(set)
        for parts in pieces.values():
            sizes[parts[0]].add(len(parts))
        apart = Counter(row[at : at + size] for row in rows for at, t in enumerate(row) for size in sizes.get(t, ()))
        for token, parts in pieces.items():
            # One sighting of `x+y` says little, but abbreviations and Chinese words are mostly rare.
            if counts[token] > max(apart[parts], 0 if token[:-1].isalpha() else 1):
                yield token

    def __call__(self, text: str) -> Sentence:
        offsets = [part for match in self._token.finditer(text) for part in self._parts(text, *match.span())]
        offsets = list(self._joined(text, offsets)) if self.words else offsets
        return Sentence(tuple(text[start:end] for start, end in offsets), text=text, offsets=tuple(offsets))

    @cached_property
    def _token(self) -> Any:
        but = f"--[{UNSPACED}]" * ("characters" in self.habits)
        word = rf"[\p{{L}}\p{{N}}{but}][\p{{L}}\p{{N}}\p{{M}}\u200c\u200d{but}]*"
        joints = "|".join(habit.kept for name, habit in JOINTS.items() if name in self.habits)
        whole = [habit.kept for name, habit in WHOLE.items() if name in self.habits]
        joined = f"{word}(?:(?:{joints}){word})*" if joints else word
        return regex.compile("|".join([*whole, joined, r"(?![\s\p{Cf}\p{Cc}])\X"]), regex.VERSION1)

    def _parts(self, text: str, start: int, end: int) -> Offsets:
        token = text[start:end]
        if "'" in token or "’" in token:
            if "clitics" in self.habits and (clitic := regex.search(rf"(?<=\w){CLITIC}$", token)):
                return [(start, start + clitic.start()), (start + clitic.start(), end)]
            if "elisions" in self.habits and (
                article := regex.match(r"\p{L}{1,4}['’](?=(?i:[aeiouyhàâéèêîôœ]))", token)
            ):
                return [(start, start + article.end()), (start + article.end(), end)]
        return [(start, end)]

    def _joined(self, text: str, offsets: Offsets) -> Iterator[tuple[int, int]]:
        """Neighbours become the longest known word that they spell."""
        at = 0
        while at < len(offsets):
            start, furthest = offsets[at][0], min(at + LONGEST_WORD, len(offsets)) - 1
            last = next((end for end in range(furthest, at, -1) if text[start : offsets[end][1]] in self.words), at)
            yield start, offsets[last][1]
            at = last + 1
