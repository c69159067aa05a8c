"""Figures that seqeval 1.2.2 gives on public corpora and on real WNUT-17 submissions."""

import pytest

from scorer import Counts, Problem, read, score
from scorer.analysis.errors import analyse_errors
from scorer.merge.vote import vote


@pytest.mark.parametrize(
    ("name", "sentences", "tokens", "official", "every"),
    [
        ("wojood-sample/train.txt", 1114, 18887, 2857, 2883),
        ("wojood-sample/val.txt", 158, 2743, 465, 470),
        ("wojood-sample/test.txt", 357, 5344, 865, 870),
        ("wnut17/train.conll", 3394, 62730, 1975, 1975),
        ("wnut17/dev.conll", 1009, 15733, 836, 836),
        ("wnut17/test.conll", 1287, 23394, 1079, 1079),
        ("danplus/train.tsv", 4383, 80378, 4030, 4039),
        ("danplus/dev/arto.tsv", 336, 5496, 94, 94),
        ("danplus/dev/news.tsv", 564, 10332, 502, 504),
        ("danplus/dev/twitter.tsv", 120, 5347, 291, 292),
    ],
)
def test_corpus_sizes(public, name, sentences, tokens, official, every):
    corpus = read(public / name)
    assert len(corpus) == sentences
    assert sum(len(s.tokens) for s in corpus) == tokens
    assert [sum(len(s.view(nesting)) for s in corpus) for nesting in ("outer", "all")] == [official, every]


@pytest.mark.parametrize(
    ("name", "counts", "official", "strict"),
    [
        ("uh_ritual", (355, 262, 724), 41.86, 41.86),
        ("spinningbytes.txt", (388, 436, 691), 40.78, 41.31),
        ("sjtu_adapt.txt", (365, 362, 714), 40.42, 40.42),
        ("mic-cis.txt", (365, 526, 714), 37.06, 37.30),
    ],
)
def test_submissions(public, name, counts, official, strict):
    paths = public / "wnut17/submissions" / name, public / "wnut17/test.conll"
    kept, dropped = (
        score(*(read(path, repair=repair) for path in paths), ignore_tokens=True).overall
        for repair in ("conlleval", "discard")
    )
    assert kept == Counts(*counts)
    assert [round(100 * each.f1, 2) for each in (kept, dropped)] == [official, strict]
    classes = analyse_errors(*map(read, paths), ignore_tokens=True).classes
    assert sum(classes.values(), Counts()) == Counts(0, *counts[1:])


def test_a_submission_with_other_tokens_is_refused(public):
    with pytest.raises(Problem, match=r"mic-cis\.txt:2: the token 'get' differs from 'gt' at .*test\.conll:2"):
        score(read(public / "wnut17/submissions/mic-cis.txt"), read(public / "wnut17/test.conll"))


@pytest.mark.parametrize(("min_votes", "counts", "f1"), [(2, (349, 157, 730), 44.04), (3, (245, 39, 834), 35.95)])
def test_votes(public, min_votes, counts, f1):
    members = [read(public / "wnut17/submissions" / n) for n in ("uh_ritual", "spinningbytes.txt", "sjtu_adapt.txt")]
    overall = score(vote(members, min_votes), read(public / "wnut17/test.conll")).overall
    assert (overall, round(100 * overall.f1, 2)) == (Counts(*counts), f1)
