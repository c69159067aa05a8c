import random
from hashlib import blake2b
from itertools import product

import pytest

from scorer import Sentence, read
from scorer.fingerprint import DataFile, shared, text_keys


def text(name, count, domain=None):
    return [Sentence((name, str(at), "went", "home"), domain=domain) for at in range(count)]


TRAIN, TEST = text("train", 2000), text("test", 1000)


@pytest.mark.parametrize(
    ("read_before", "is_copy"),
    [
        (TEST, True),
        (TRAIN + TEST, True),
        (TEST[:5], True),
        (TRAIN + TEST[100:130], True),
        (TRAIN + random.Random(0).sample(TEST, 150), True),
        ([Sentence(("".join(s.tokens).upper(),)) for s in TEST], True),
        (TRAIN + random.Random(0).sample(TEST, 40), False),
        (TRAIN + TEST[:1] * 5000, False),
        (TRAIN, False),
    ],
)
def test_a_copy_is_told_from_chance(read_before, is_copy):
    assert shared(text_keys(read_before), TEST).is_copy == is_copy


def prose(seed, count):
    """Sentences of 3 to 20 words, from a vocabulary in which a few words are common."""
    rng = random.Random(seed)
    words = ["".join(letters) for letters in product("بتجدرسعفكلمنأ", repeat=3)]
    return [
        rng.choices(words, [1 / rank for rank in range(1, len(words) + 1)], k=rng.randint(3, 20)) for _ in range(count)
    ]


def recut(rows, size):
    words = [word for row in rows for word in row]
    return [words[at : at + size] for at in range(0, len(words), size)]


DISGUISES = {
    "vowel marks": lambda rows: [[f"{word[0]}\u064e{word[1:]}\u064c" for word in row] for row in rows],
    "tatweel and bare alef": lambda rows: [[f"{w[0]}ـ{w[1:]}".replace("أ", "ا") for w in row] for row in rows],
    "a full stop": lambda rows: [[*row, "."] for row in rows],
    "shuffled, with a full stop": lambda rows: [[*row, "."] for row in random.Random(0).sample(rows, len(rows))],
    "longer sentences": lambda rows: recut(rows, 50),
    "shorter sentences": lambda rows: recut(rows, 4),
    "other breaks, shuffled": lambda rows: random.Random(0).sample(recut(rows, 30), len(recut(rows, 30))),
}


@pytest.mark.parametrize("disguise", DISGUISES)
def test_a_copy_is_found_in_any_disguise(disguise):
    def sentences(rows):
        return [Sentence(tuple(row)) for row in rows]

    train, test = prose(1, 500), prose(2, 40)
    assert shared(text_keys(sentences(train + DISGUISES[disguise](test))), sentences(test)).is_copy
    assert not shared(text_keys(sentences(DISGUISES[disguise](train))), sentences(test)).is_copy


def test_a_stock_phrase_in_every_sentence_is_no_copy():
    stock = ["the", "ministry", "said", "in", "a", "statement", "on", "Monday", "that"]
    train, test = ([Sentence((*stock, *row)) for row in prose(seed, 300) if len(row) > 4] for seed in (1, 2))
    assert shared(text_keys(train), test) == (0, False)


def test_a_script_without_spaces_needs_longer_runs():
    def thai(seed, count):
        rng = random.Random(seed)
        return [Sentence(tuple(rng.choices("กขคง", k=30))) for _ in range(count)]

    assert not shared(text_keys(thai(1, 2000)), thai(2, 50)).is_copy
    joined = Sentence(("".join(sentence.identity for sentence in thai(2, 50)),))
    assert shared(text_keys([*thai(1, 2000), joined]), thai(2, 50)).is_copy


def test_the_hashes_of_an_earlier_release_still_find_a_copy():
    marked = [Sentence((f"كَتَبَ{at}",)) for at in range(3)]
    earlier = {blake2b(sentence.identity.encode(), digest_size=8).hexdigest() for sentence in marked}
    assert shared(earlier, marked) == (3, True)


def test_one_small_domain_is_a_copy():
    art = text("art", 4, "Art")
    assert shared(text_keys(TRAIN + art), TEST + art) == (4, True)


@pytest.mark.parametrize(
    ("train", "test", "count"),
    [("wojood-sample/train.txt", "wojood-sample/test.txt", 11), ("danplus/train.tsv", "danplus/dev", 2)],
)
def test_real_splits_repeat_a_few_sentences(public, train, test, count):
    assert shared(text_keys(read(public / train)), read(public / test)) == (count, False)


def test_a_fingerprint_ignores_the_form_and_may_ignore_the_labels(file):
    plain, saved, other = (read(file(*pair)) for pair in [("a", "w B-X\n"), ("b", "w\tO\tB-X\r\n"), ("c", "w O\n")])
    assert DataFile.of(plain).sha256 == DataFile.of(saved).sha256 != DataFile.of(other).sha256
    assert DataFile.of(plain, labels=False).sha256 == DataFile.of(other).sha256
