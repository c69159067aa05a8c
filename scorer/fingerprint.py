"""Knowing data by its content, whatever its path, form or line ends, and finding a copy of one text in another."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from functools import cache
from hashlib import blake2b, sha256
from itertools import accumulate, groupby, pairwise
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
UNSPACED_CHARACTER = re.compile(f"[{UNSPACED}]")
WORD = re.compile(f"[{UNSPACED}]|[^\\W_{UNSPACED}]+")
# Arabic writers add the tatweel, and exchange these letters, freely.
ARABIC_SPELLINGS = str.maketrans({"ـ": None, "ى": "ي", "ة": "ه", "ٱ": "ا", "ی": "ي", "ک": "ك"})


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


def text_keys(sentences: Iterable[Sentence]) -> set[str]:
    """Return the hashes by which a copy of this text can be found, even when the text itself is gone."""
    keys, words = set(), []
    for sentence in sentences:
        keys |= {sentence_key(sentence), _words_key(sentence)}
        words += _running_words(sentence)
    starts = [*range(0, len(words), RUN_STRIDE), max(len(words) - RUN_WORDS, 0)] if words else []
    return keys.union(_run_key(run) for start in starts if (run := _run_at(words, start)))


def has_runs(keys: Iterable[str]) -> bool:
    """Format version 1 stored only the hashes of whole sentences."""
    return any(key.startswith((WORDS_MARK, RUN_MARK)) for key in keys)


def mostly_among(keys: Set[str], others: Set[str]) -> bool:
    """Whether most sentences of one text are in another, given only their hashes."""
    sentences = _sentence_keys(keys)
    return 2 * len(sentences & others) > len(sentences)


def shared(keys: Set[str], corpus: Iterable[Sentence]) -> SharedText:
    """Compare a text, given by its keys, with a corpus.

    It is a copy if it shares most of its own sentences, most of a domain of the corpus, or many sentences: a tenth of
    the corpus's words, or an unbroken row.
    """
    sentences = list(corpus)
    names = list(map(sentence_key, sentences))
    sizes = {name: len(sentence.tokens) for name, sentence in zip(names, sentences, strict=True)}
    # Format version 1 hashed a sentence with its accents and vowel marks.
    found = {
        name for name, s in zip(names, sentences, strict=True) if name in keys or _hash(s.identity.casefold()) in keys
    }
    alike = {name for name, is_alike in zip(names, _resembling(keys, sentences), strict=True) if is_alike}
    if sum(sizes[name] for name in found | alike) >= FEW_WORDS:
        found |= alike
    domains: dict[str | None, set[str]] = defaultdict(set)
    for name, sentence in zip(names, sentences, strict=True):
        domains[sentence.domain].add(name)

    def share(part: Iterable[str]) -> float:
        return sum(sizes[name] for name in found.intersection(part)) / max(sum(sizes[name] for name in part), 1)

    in_a_row = max((len(list(row)) for inside, row in groupby(sizes, found.__contains__) if inside), default=0)
    most = 2 * len(found) > len(_sentence_keys(keys)) or any(share(domain) > 0.5 for domain in domains.values())
    many = in_a_row >= MANY_SENTENCES or (len(found) >= MANY_SENTENCES and share(sizes) >= MANY_WORDS)
    return SharedText(len(found), most or many)


def _resembling(keys: Set[str], sentences: Sequence[Sentence]) -> list[bool]:
    """Tell for each sentence whether the other text has its words, in one sentence or across sentence breaks."""
    own_words = list(map(_running_words, sentences))
    words = [word for own in own_words for word in own]
    covered = bytearray(len(words))
    for start in range(len(words)):
        if (run := _run_at(words, start)) and _run_key(run) in keys:
            covered[start : start + len(run)] = b"\1" * len(run)
    edges = pairwise(accumulate(map(len, own_words), initial=0))
    return [
        _words_key(sentence) in keys or (start < end and sum(covered[start:end]) >= COVERED * (end - start))
        for sentence, (start, end) in zip(sentences, edges, strict=True)
    ]


def _running_words(sentence: Sentence) -> list[str]:
    """A pair has none, since two pairs of one sentence give nothing of each other away."""
    return [] if sentence.kind == "relations" else WORD.findall(_normalised(" ".join(sentence.tokens)))


def _words_key(sentence: Sentence) -> str:
    return WORDS_MARK + _hash("".join(WORD.findall(_normalised(sentence.identity))))


def _run_at(words: Sequence[str], start: int) -> Sequence[str]:
    """Return the run that begins at this word, or no words if the text ends too soon."""
    length = RUN_CHARACTERS if UNSPACED_CHARACTER.match(words[start]) else RUN_WORDS
    return words[start : start + length] if start + length <= len(words) else ()


def _run_key(run: Sequence[str]) -> str:
    return RUN_MARK + _hash(" ".join(run))


def _sentence_keys(keys: Set[str]) -> set[str]:
    return {key for key in keys if not key.startswith((WORDS_MARK, RUN_MARK))}


def _normalised(text: str) -> str:
    if text.isascii():
        return text.lower()
    return _invisible().sub("", unicodedata.normalize("NFKD", text)).casefold().translate(ARABIC_SPELLINGS)


@cache
def _invisible() -> re.Pattern[str]:
    """Accents, vowel marks, joiners and marks of direction."""
    marks = (chr(point) for point in range(0x10000) if unicodedata.category(chr(point)) in ("Mn", "Mc", "Cf"))
    return re.compile(f"[{''.join(marks)}]")


def _hash(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()
