"""Knowing data by its content, whatever its path, form or line ends."""

from collections import defaultdict
from collections.abc import Iterable, Set
from hashlib import blake2b, sha256
from itertools import groupby
from typing import NamedTuple

import msgspec

from scorer.corpus import Corpus, Sentence

# The public corpora's splits share under 1% of their words, and never two sentences in a row.
MANY_SENTENCES = 20
MANY_WORDS = 0.1


class DataFile(msgspec.Struct, frozen=True, omit_defaults=True):
    """`sha256` covers tokens and spans. `test_sentences` is how many of them the test set had when they were read."""

    path: str
    sentences: int
    sha256: str
    test_sentences: int = 0
    is_test: bool = False

    @classmethod
    def of(cls, corpus: Corpus, test: Corpus | None = None, *, labels: bool = True) -> "DataFile":
        rows = [sentence.content(labels) for sentence in corpus]
        common = shared(sentence_keys(corpus), test) if test else Shared(0, False)
        return cls(corpus.path, len(corpus), sha256(msgspec.json.encode(rows)).hexdigest(), *common)


class Shared(NamedTuple):
    """How many distinct sentences two texts share, and whether that is more than corpora repeat by chance."""

    sentences: int
    is_copy: bool


def sentence_key(sentence: Sentence) -> str:
    """The same for a copy that is tokenised or capitalised otherwise."""
    return blake2b(sentence.identity.casefold().encode(errors="replace"), digest_size=8).hexdigest()


def sentence_keys(sentences: Iterable[Sentence]) -> set[str]:
    return set(map(sentence_key, sentences))


def shared(keys: Set[str], corpus: Iterable[Sentence]) -> Shared:
    """A copy is most of `keys`, most of a domain of `corpus`, or many sentences: a tenth of its words, or in a row."""
    domains: dict[str | None, dict[str, int]] = defaultdict(dict)
    for sentence in corpus:
        domains[sentence.domain][sentence_key(sentence)] = len(sentence.tokens)
    words = {key: size for domain in domains.values() for key, size in domain.items()}
    count = len(keys & words.keys())
    in_a_row = max((len(list(run)) for inside, run in groupby(words, keys.__contains__) if inside), default=0)

    def share(part: dict[str, int]) -> float:
        return sum(size for key, size in part.items() if key in keys) / max(sum(part.values()), 1)

    most = 2 * count > len(keys) or any(share(domain) > 0.5 for domain in domains.values())
    many = in_a_row >= MANY_SENTENCES or (count >= MANY_SENTENCES and share(words) >= MANY_WORDS)
    return Shared(count, most or many)
