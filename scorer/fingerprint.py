"""Knowing data by its content, whatever its path, form or line ends, and finding a copy of one text in another."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cache, lru_cache
from hashlib import blake2b, sha256
from itertools import groupby, islice
from typing import NamedTuple

import msgspec

from scorer.corpus import Corpus, Sentence

# The public corpora's splits share under 1% of their words, and never two sentences in a row.
MANY_SENTENCES = 20
MANY_WORDS = 0.1
# A text keeps the hash of every third run of six words. Any copy of eight words or more contains one of those.
RUN_WORDS, RUN_STRIDE = 6, 3
# A script without spaces is taken a character at a time, and so needs longer runs.
RUN_CHARACTERS = 18
# A sentence counts as shared when such runs cover this much of it.
COVERED = 0.75
# Below this many words in all, sentences that merely resemble each other may be stock phrases, and do not count.
FEW_WORDS = 100
# These mark the hash of a sentence without its punctuation, and the hash of a run. A whole sentence's has no mark.
WORDS_MARK, RUN_MARK = "w", "r"

# Thai and Lao, Myanmar, Khmer, kana, and Han.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# Arabic writers add the tatweel, and exchange these letters, freely.
ARABIC_SPELLINGS = {"ـ": "", "ى": "ي", "ة": "ه", "ٱ": "ا", "ی": "ي", "ک": "ك"}
# One command compares the same few texts many times, so the hashes of the last ones are kept.
KEPT_TEXTS = 4


class DataFile(msgspec.Struct, frozen=True, omit_defaults=True):
    """`sha256` covers tokens and spans. `test_sentences` is how many of them the test set had when they were read."""

    path: str
    sentences: int
    sha256: str
    test_sentences: int = 0
    is_test: bool = False

    @classmethod
    def of(
        cls, corpus: Corpus, test: Corpus | None = None, *, labels: bool = True, relations: bool = False
    ) -> "DataFile":
        """With `relations`, it covers the relations of documents too. A model of entities does not depend on those."""
        rows = [sentence.relation_content if relations else _entity_content(sentence, labels) for sentence in corpus]
        common = shared(text_keys(corpus), test) if test else SharedText(0, False)
        return cls(corpus.path, len(corpus), sha256(msgspec.json.encode(rows)).hexdigest(), *common)


def _entity_content(sentence: Sentence, labels: bool) -> tuple[object, ...]:
    """A faulty mention is not learnt, so mending one changes the data."""
    content = sentence.content(labels)
    return (*content, sorted(sentence.flaws)) if labels and sentence.flaws else content


class SharedText(NamedTuple):
    """How many distinct sentences two texts share, and whether that is more than corpora repeat by chance."""

    sentences: int
    is_copy: bool


def sentence_key(sentence: Sentence) -> str:
    """Return a hash that is the same for a copy with other tokens, capitals, accents or vowel marks."""
    return _hash(_normalised(sentence.identity))


class _Wording(NamedTuple):
    """All of a sentence that its hashes depend on."""

    identity: str
    running_text: str

    @classmethod
    def of(cls, sentence: Sentence) -> "_Wording":
        """A pair has no running text, since two pairs of one sentence give nothing of each other away."""
        return cls(sentence.identity, "" if sentence.kind == "relations" else " ".join(sentence.tokens))


class _Hashes(NamedTuple):
    """What is looked up of a sentence: its `sentence_key`, the key of format version 1, and that of its words alone.

    `start` and `end` count the running words of the whole text.
    """

    name: str
    first_name: str
    words: str
    start: int
    end: int


def text_keys(sentences: Iterable[Sentence]) -> frozenset[str]:
    """Return the hashes by which a copy of this text can be found, even when the text itself is gone."""
    return _stored_keys(tuple(map(_Wording.of, sentences)))


@lru_cache(KEPT_TEXTS)
def _stored_keys(text: tuple[_Wording, ...]) -> frozenset[str]:
    keys: list[str] = []
    words: list[str] = []
    for identity, running_text in text:
        keys += _names(identity)
        words += _words(_normalised(running_text))
    starts = [*range(0, len(words), RUN_STRIDE), max(len(words) - RUN_WORDS, 0)] if words else []
    return frozenset(keys + [key for key, _, _ in _runs(words, starts)])


@lru_cache(KEPT_TEXTS)
def _sought_keys(text: tuple[_Wording, ...]) -> tuple[list[_Hashes], list[tuple[str, int, int]]]:
    """Return the hashes of each sentence, and the run that begins at each word."""
    hashes = []
    words: list[str] = []
    for identity, running_text in text:
        start, (name, words_key) = len(words), _names(identity)
        words += _words(_normalised(running_text))
        # Format version 1 hashed a sentence with its accents and vowel marks.
        hashes.append(_Hashes(name, _hash(identity.casefold()), words_key, start, len(words)))
    return hashes, list(_runs(words, range(len(words))))


def has_runs(keys: Iterable[str]) -> bool:
    """Format version 1 stored only the hashes of whole sentences."""
    return any(key.startswith((WORDS_MARK, RUN_MARK)) for key in keys)


def mostly_among(keys: Set[str], others: Set[str]) -> bool:
    """Whether most sentences of one text are in another, given only their hashes."""
    sentences = set(_sentence_keys(keys))
    return 2 * len(sentences & others) > len(sentences)


def shared(keys: Set[str], corpus: Iterable[Sentence]) -> SharedText:
    """Compare a text, given by its keys, with a corpus.

    It is a copy if it shares most of its own sentences, most of a domain of the corpus, or many sentences: a tenth of
    the corpus's words, or an unbroken row.
    """
    sentences = list(corpus)
    hashes, runs = _sought_keys(tuple(map(_Wording.of, sentences)))
    names = [own.name for own in hashes]
    sizes = {name: len(sentence.tokens) for name, sentence in zip(names, sentences, strict=True)}
    found = {own.name for own in hashes if own.name in keys or own.first_name in keys}
    alike = _resembling(keys, hashes, runs)
    if sum(sizes[name] for name in found | alike) >= FEW_WORDS:
        found |= alike
    if not found:
        return SharedText(0, False)
    domains: dict[str | None, set[str]] = defaultdict(set)
    for name, sentence in zip(names, sentences, strict=True):
        domains[sentence.domain].add(name)

    def share(part: Iterable[str]) -> float:
        return sum(sizes[name] for name in found.intersection(part)) / max(sum(sizes[name] for name in part), 1)

    in_a_row = max((len(list(row)) for inside, row in groupby(sizes, found.__contains__) if inside), default=0)
    twice_found = 2 * len(found)  # the other text's sentences need to be counted only this far
    most = len(list(islice(_sentence_keys(keys), twice_found))) < twice_found
    most = most or any(share(domain) > 0.5 for domain in domains.values())
    many = in_a_row >= MANY_SENTENCES or (len(found) >= MANY_SENTENCES and share(sizes) >= MANY_WORDS)
    return SharedText(len(found), most or many)


def _resembling(keys: Set[str], hashes: Sequence[_Hashes], runs: Iterable[tuple[str, int, int]]) -> set[str]:
    """Return the names of the sentences whose words the other text has, in one sentence or across sentence breaks."""
    covered = bytearray(hashes[-1].end if hashes else 0)
    for key, start, end in runs:
        if key in keys:
            covered[start:end] = b"\1" * (end - start)
    return {
        name
        for name, _, words_key, start, end in hashes
        if words_key in keys or (start < end and covered.count(1, start, end) >= COVERED * (end - start))
    }


def _names(identity: str) -> tuple[str, str]:
    """Return a sentence's key, and the key of its words without the punctuation."""
    normalised = _normalised(identity)
    return _hash(normalised), WORDS_MARK + _hash("".join(_words(normalised)))


def _runs(words: Sequence[str], starts: Iterable[int]) -> Iterator[tuple[str, int, int]]:
    """Yield the key, the start and the end of the run that begins at each start, unless the text ends too soon."""
    is_unspaced = re.compile(f"[{UNSPACED}]").match
    for start in starts:
        end = start + (RUN_CHARACTERS if is_unspaced(words[start]) else RUN_WORDS)
        if end <= len(words):
            yield RUN_MARK + _hash(" ".join(words[start:end])), start, end


def _words(text: str) -> list[str]:
    return _word().findall(text)


@cache
def _word() -> re.Pattern[str]:
    """It is slow to compile, and scoring does not need it."""
    return re.compile(f"[{UNSPACED}]|[^\\W_{UNSPACED}]+")


def _sentence_keys(keys: Set[str]) -> Iterator[str]:
    return (key for key in keys if not key.startswith((WORDS_MARK, RUN_MARK)))


def _normalised(text: str) -> str:
    if text.isascii():
        return text.lower()
    text = _invisible().sub("", unicodedata.normalize("NFKD", text)).casefold()
    for spelling, usual in ARABIC_SPELLINGS.items():  # many times quicker than `translate`
        text = text.replace(spelling, usual)
    return text


@cache
def _invisible() -> re.Pattern[str]:
    """Accents, vowel marks, joiners and marks of direction."""
    marks = (chr(point) for point in range(0x10000) if unicodedata.category(chr(point)) in ("Mn", "Mc", "Cf"))
    return re.compile(f"[{''.join(marks)}]")


def _hash(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()
