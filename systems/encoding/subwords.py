"""Words to sub-words, cut into overlapping windows that fit the encoder."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from systems.encoding.arabic import normalise

# The sub-words of this many words are remembered, since epochs, members and the parts of a long text repeat most words.
KNOWN_WORDS = 200_000
# By tokenizer, for as long as that lives, and then by a splitter's settings.
_KNOWN: WeakKeyDictionary[Any, dict[tuple[int, bool, bool], dict[str, list[int]]]] = WeakKeyDictionary()


class Window(NamedTuple):
    """One row of encoder input, and where in it the words that it answers for begin and end."""

    ids: list[int]
    firsts: list[int]
    ends: list[int]


# A sentence's windows, in order. Each word belongs to exactly one.
Windows = list[Window]


def subword_count(windows: Windows) -> int:
    return sum(len(window.ids) for window in windows)


class SubwordSplitter:
    """Turns sentences into windows of at most `limit` sub-words.

    With `running`, a word gets the sub-words that it has after a space in running text.
    """

    def __init__(self, tokenizer: Any, limit: int, normalise_arabic: bool, running: bool = True) -> None:
        self.tokenizer = tokenizer
        self.normalise_arabic = normalise_arabic
        self.running = running
        probe = tokenizer(["a"], is_split_into_words=True)
        words = probe.word_ids()
        first, count = words.index(0), words.count(0)
        self.prefix: list[int] = probe["input_ids"][:first]
        self.suffix: list[int] = probe["input_ids"][first + count :]
        self.room = limit - len(self.prefix) - len(self.suffix)
        self._known = _KNOWN.setdefault(tokenizer, {})

    def __call__(
        self, sentences: Sequence[Sequence[str]], varied: Callable[[list[int]], list[int]] | None = None
    ) -> list[Windows]:
        pieces = self.pieces(chain.from_iterable(sentences))
        if varied:
            return [self._windows([varied(pieces[word])[: self.room] for word in sentence]) for sentence in sentences]
        return [self._windows([pieces[word] for word in sentence]) for sentence in sentences]

    def pieces(self, words: Iterable[str]) -> dict[str, list[int]]:
        """Return each distinct word's sub-words. A word with none gets the unknown token, so that no word shifts."""
        distinct = dict.fromkeys(words)
        way = self.room, self.normalise_arabic, self.running
        known = self._known.get(way)
        if known is None or len(known) > KNOWN_WORDS:
            known = self._known[way] = {}
        if new := [word for word in distinct if word not in known]:
            known |= self._tokenised(new)
        return {word: known[word] for word in distinct}

    def _tokenised(self, distinct: Sequence[str]) -> dict[str, list[int]]:
        texts = [normalise(word) if self.normalise_arabic else word for word in distinct]
        options = {"add_special_tokens": False, "verbose": False}
        options |= {"return_attention_mask": False, "return_token_type_ids": False}
        if self.running:  # tokenizers differ in how they mark a space, but each does it rightly after another word
            anchor, *rows = self.tokenizer(["a", *(f"a {text}" for text in texts)], **options)["input_ids"]
            found = [row[len(anchor) :] for row in rows]
        else:
            found = self.tokenizer([[text] for text in texts], is_split_into_words=True, **options)["input_ids"]
        unknown = [self.tokenizer.unk_token_id or 0]
        return {word: ids[: self.room] or unknown for word, ids in zip(distinct, found, strict=True)}

    def _windows(self, words: list[list[int]]) -> Windows:
        """Neighbouring windows share a quarter of their room, and split the words in it down the middle."""
        ids = list(chain.from_iterable(words))
        if 0 < len(ids) <= self.room:
            edges = list(accumulate(map(len, words), initial=len(self.prefix)))
            return [Window(self.prefix + ids + self.suffix, edges[:-1], edges[1:])]
        ends = list(accumulate(map(len, words)))
        firsts = [0, *ends[:-1]]
        margin = self.room // 8
        windows = []
        done = 0
        while done < len(words):
            start = max(0, min(firsts[done] - margin, len(ids) - self.room))
            end = start + self.room
            upto = len(words) if end >= len(ids) else bisect_left(firsts, end - margin)
            shift = len(self.prefix) - start
            own_firsts = [at + shift for at in firsts[done:upto]]
            own_ends = [min(at, end) + shift for at in ends[done:upto]]
            windows.append(Window(self.prefix + ids[start:end] + self.suffix, own_firsts, own_ends))
            done = upto
        return windows
