import random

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


def test_one_small_domain_is_a_copy():
    art = text("art", 4, "Art")
    assert shared(text_keys(TRAIN + art), TEST + art) == (4, True)


@pytest.mark.parametrize(
    ("train", "test", "count"),
    [("wojood-sample/train.txt", "wojood-sample/test.txt", 3), ("danplus/train.tsv", "danplus/dev", 2)],
)
def test_real_splits_repeat_a_few_sentences(public, train, test, count):
    assert shared(text_keys(read(public / train)), read(public / test)) == (count, False)


def test_a_fingerprint_ignores_the_form_and_may_ignore_the_labels(file):
    plain, saved, other = (read(file(*pair)) for pair in [("a", "w B-X\n"), ("b", "w\tO\tB-X\r\n"), ("c", "w O\n")])
    assert DataFile.of(plain).sha256 == DataFile.of(saved).sha256 != DataFile.of(other).sha256
    assert DataFile.of(plain, labels=False).sha256 == DataFile.of(other).sha256
