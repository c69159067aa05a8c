"""Fresh variants of the training sentences for each epoch, so that a model reads context and not only names."""

import random
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from itertools import pairwise

from msgspec.structs import replace

from scorer import Sentence, Span
from scorer.spans import reading_order
from systems.heads.settings import HeadSettings


class Augmenter:
    def __init__(self, train: Sequence[Sentence], settings: HeadSettings) -> None:
        self.train = train
        self.settings = settings
        # A mention from another corpus may hide entities of unknown types, so it goes only into sentences like its own.
        self.mentions: dict[tuple[str, frozenset[str]], list[Sentence]] = defaultdict(list)
        if settings.swap_entities:
            distinct = {(kind, s.unknown, part.tokens): part for s in train for kind, part in parts(s) if kind}
            for (kind, unknown, _), mention in distinct.items():
                self.mentions[kind, unknown].append(mention)
        self.names = name_words(train) if settings.invent_names else {}
        self.all_names = {word for words in self.names.values() for word in words}

    def epoch(self, rng: random.Random) -> Sequence[Sentence]:
        """Return the training sentences as they are varied for one epoch."""
        sentences = self.train
        if self.settings.swap_entities:
            sentences = [self._swapped(sentence, rng) for sentence in sentences]
        if self.names:
            sentences = [self._invented(sentence, rng) for sentence in sentences]
        # Lowercasing has its own random numbers, so an encoder that ignores case learns exactly the same either way.
        coin = random.Random(copy(rng).getrandbits(64))
        return [lowercased(sentence) if coin.random() < self.settings.lowercase else sentence for sentence in sentences]

    def _swapped(self, sentence: Sentence, rng: random.Random) -> Sentence:
        tokens: list[str] = []
        spans: list[Span] = []
        inner: list[Span] = []
        for kind, part in parts(sentence):
            if kind and rng.random() < self.settings.swap_entities:
                part = rng.choice(self.mentions[kind, sentence.unknown])
            spans += moved(part.spans, len(tokens))
            inner += moved(part.inner, len(tokens))
            tokens += part.tokens
        return Sentence(tuple(tokens), tuple(spans), tuple(inner), domain=sentence.domain, unknown=sentence.unknown)

    def _invented(self, sentence: Sentence, rng: random.Random) -> Sentence:
        """A name keeps its opening, with any clitic or capital, and gets the ending of another of its type."""
        tokens = list(sentence.tokens)
        for kind, start, end in sentence.spans:
            if rng.random() < self.settings.invent_names and kind in self.names:
                for at in range(start, end):
                    word = tokens[at]
                    if word in self.all_names:
                        other = rng.choice(self.names[kind])
                        tokens[at] = word[: rng.randint(2, len(word) - 2)] + other[rng.randint(1, len(other) - 2) :]
        return replace(sentence, tokens=tuple(tokens))


def name_words(train: Sequence[Sentence]) -> dict[str, list[str]]:
    """Return, by type, the words of four letters or more that are always in an entity where that type is known."""
    names: dict[str, set[str]] = defaultdict(set)
    ordinary: dict[frozenset[str], set[str]] = defaultdict(set)
    for sentence in train:
        inside = {at for span in sentence.spans for at in range(span.start, span.end)}
        ordinary[sentence.unknown].update(word for at, word in enumerate(sentence.tokens) if at not in inside)
        for kind, start, end in sentence.spans:
            names[kind].update(word for word in sentence.tokens[start:end] if len(word) > 3 and word.isalpha())
    for kind, words in names.items():
        words.difference_update(*(outside for unknown, outside in ordinary.items() if kind not in unknown))
    return {kind: sorted(words) for kind, words in names.items() if words}


def lowercased(sentence: Sentence) -> Sentence:
    return replace(sentence, tokens=tuple(token.lower() for token in sentence.tokens))


def parts(sentence: Sentence) -> list[tuple[str, Sentence]]:
    """Cut a sentence at each edge of an entity that lies inside no other, and return the parts with their types.

    A part that is one outermost entity, with all that nests in it, has that entity's type. Plain words and crossing
    entities have the type "".
    """
    inside = {at for span in sentence.view("all") for at in range(span.start + 1, span.end)}
    edges = {0, len(sentence.tokens), *(at for span in sentence.spans for at in (span.start, span.end))}
    cuts = sorted(edges - inside)
    spans = sorted(sentence.spans, key=lambda span: reading_order(span)[:2])
    starts = [span.start for span in spans]
    found = []
    for start, end in pairwise(cuts):
        held = moved(spans[bisect_left(starts, start) : bisect_left(starts, end)], -start)
        inner = moved([span for span in sentence.inner if start <= span.start < end], -start)
        kind = held[0].type if held and held[0].length == end - start else ""
        found.append((kind, Sentence(sentence.tokens[start:end], held, inner)))
    return found


def moved(spans: Sequence[Span], by: int) -> tuple[Span, ...]:
    return tuple(Span(kind, start + by, end + by) for kind, start, end in spans)
