"""Figures that seqeval 1.2.2 gives on public corpora and on real WNUT-17 submissions."""

from pathlib import Path

import pytest
from nervaluate import Evaluator

from scorer import Counts, Problem, read, score, write, write_like
from scorer.analysis.errors import analyse_errors
from scorer.merge.vote import vote
from scorer.task_inference import infer_task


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


HIPE = {"tag_columns": "NE-COARSE-LIT"}


@pytest.mark.parametrize(
    ("name", "options", "counts"),
    [
        ("germeval-gold.tsv", {}, (300, 5660, 363)),
        ("germeval-blind.tsv", {"raw": None}, (300, 5660, 0)),
        ("hipe-gold.tsv", HIPE, (238, 6052, 348)),
        ("hipe-blind.tsv", {"raw": None}, (238, 6052, 0)),
        ("uner.iob2", {}, (200, 4283, 180)),
        ("multiconer.conll", {}, (300, 4566, 473)),
    ],
)
def test_other_organisers_files(public, name, options, counts):
    corpus = read(public / "layouts/real" / name, **options)
    assert (len(corpus), sum(len(s.tokens) for s in corpus), sum(len(s.view("all")) for s in corpus)) == counts


@pytest.mark.parametrize(
    ("name", "options"),
    [("germeval-gold.tsv", {}), ("hipe-gold.tsv", HIPE), ("uner.iob2", {}), ("multiconer.conll", {})],
)
def test_gold_written_into_its_emptied_file_is_the_file_byte_for_byte(public, file, name, options):
    path = public / "layouts/real" / name
    gold = read(path, **options)
    task = infer_task([gold])
    write(gold, "gold.jsonl", "jsonl")
    write_like([sentence.with_spans([]) for sentence in gold], path, "emptied", task)
    assert not read("emptied", task=task).types
    assert write_like(read("gold.jsonl"), "emptied", "filled", task) == 0
    filled, whole = Path("filled").read_bytes(), path.read_bytes()
    if options == HIPE:  # its fine types and links are labels too, and are emptied
        assert b"pers.editor" not in filled and b"Q66001" not in filled
        filled, whole = ([line.split(b"\t")[:2] for line in text.split(b"\n")] for text in (filled, whole))
    assert filled == whole


def test_the_organisers_blind_files_are_filled_as_their_gold_is(public, file):
    real = public / "layouts/real"
    write_like(read(real / "germeval-gold.tsv"), real / "germeval-blind.tsv", "germeval")
    assert Path("germeval").read_bytes() == (real / "germeval-gold.tsv").read_bytes()
    gold = read(real / "hipe-gold.tsv", **HIPE)
    with pytest.raises(Problem, match="`tag_columns='NE-COARSE-LIT'`"):
        write_like(gold, real / "hipe-blind.tsv", "hipe")
    write_like(gold, real / "hipe-blind.tsv", "hipe", **HIPE)
    filled, blind, right = (
        [line.split(b"\t") for line in path.read_bytes().split(b"\n")]
        for path in (Path("hipe"), real / "hipe-blind.tsv", real / "hipe-gold.tsv")
    )
    assert filled == [theirs[:2] + ours[2:] for ours, theirs in zip(blind, right, strict=True)]


def test_a_real_submission_beside_its_gold(public, file):
    gold, ours = (
        (public / "wnut17" / name).read_text("utf-8").splitlines() for name in ("test.conll", "submissions/uh_ritual")
    )
    file(
        "both",
        "\n".join(f"{row}\t{own.split()[-1]}" if own.strip() else "" for row, own in zip(gold, ours, strict=False)),
    )
    assert score("both", "both").overall == Counts(355, 262, 724)


@pytest.mark.parametrize("name", ["uh_ritual", "spinningbytes.txt", "sjtu_adapt.txt"])
def test_overlap_on_real_submissions_is_nervaluates_a_type_at_a_time(public, name):
    ours, gold = read(public / "wnut17/submissions" / name), read(public / "wnut17/test.conll")
    for kind, counts in score(ours, gold, match="overlap").by_type.items():
        sides = [[[{"label": t, "start": a, "end": b - 1} for t, a, b in s.spans] for s in c] for c in (gold, ours)]
        found = Evaluator(*sides, tags=[kind], loader="dict").evaluate()["overall"]["ent_type"]
        assert counts == Counts(found.correct, found.spurious, found.missed)
