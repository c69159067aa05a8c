"""Does `tune` gain by aiming at a task's metric, over aiming at exact micro-F1 and being scored by that metric?

Both merges are cross-validated on the same five consecutive parts of dev. The members are WNUT-17's real submissions,
or three linear models with different features, which give real probabilities in seconds.
"""

import argparse
import random
import warnings
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean

import numpy as np
from msgspec.structs import replace
from sklearn.feature_extraction import FeatureHasher
from sklearn.linear_model import LogisticRegression, SGDClassifier

import scorer
from benchmarks.shell import DATA, show
from scorer import Corpus, Metric, Sentence, Span, Task
from scorer.analysis.significance import compare
from scorer.merge import any_merge
from scorer.relations.mentions import placed
from scorer.relations.pair import Pair, pairs_of
from scorer.task_inference import answer_task

FOLDS = 5
SEEDS = (1, 2, 3)
LEAST_LISTED = 0.01
LONGEST_SPAN = 8
CORPORA = {
    "Wojood sample": ("wojood-sample/train.txt", "wojood-sample/val.txt"),
    "DaN+": ("danplus/train.tsv", "danplus/dev"),
    "WNUT-17": ("wnut17/train.conll", "wnut17/dev.conll"),
    "SemEval pairs": ("semeval2010/train.jsonl", "semeval2010/dev.jsonl"),
}
SUBMISSIONS = ("uh_ritual", "spinningbytes.txt", "sjtu_adapt.txt", "mic-cis.txt")
METRICS = [
    Metric(average="macro", types="gold"),
    Metric(beta=2),
    Metric(beta=0.5),
    Metric("token"),
    Metric("overlap"),
    Metric("character", measure="iou", average="document"),
]

Features = Callable[[str], list[str]]
# What each of the three members sees of a word.
VIEWS: dict[str, Features] = {
    "words": lambda word: [word.lower(), f"capital={word[:1].isupper()}"],
    "affixes": lambda word: [f"{word[:2]}-", f"{word[:4]}-", f"-{word[-2:]}", f"-{word[-4:]}"],
    "trigrams": lambda word: [f"<{word}>"[at : at + 3] for at in range(len(word))],
}
HASHER = FeatureHasher(2**16, input_type="string")


def token_features(sentences: Sequence[Sentence], view: Features) -> Iterator[list[str]]:
    for sentence in sentences:
        seen = [["edge"], *map(view, sentence.tokens), ["edge"]]
        for at in range(len(sentence.tokens)):
            yield [f"{side}:{feature}" for side in range(3) for feature in seen[at + side]]


def tagger_member(train: Sequence[Sentence], dev: Corpus, view: Features) -> Corpus:
    """Fit two logistic regressions per type: does a token begin an entity, and does it continue one?"""
    known, unknown = (HASHER.transform(token_features(part, view)) for part in (train, dev.sentences))
    ends = np.cumsum([len(sentence.tokens) for sentence in dev])
    scores: list[dict[Span, float]] = [{} for _ in dev]
    for name in sorted({span.type for sentence in train for span in sentence.spans}):
        tags = np.concatenate([tags_of(sentence, name) for sentence in train])
        begins, continues = (np.split(chances_of(known, tags == tag, unknown), ends[:-1]) for tag in "BI")
        for own, begin, inside in zip(scores, begins, continues, strict=True):
            for start in np.flatnonzero(begin > LEAST_LISTED).tolist():
                chance = begin[start]
                for end in range(start + 1, min(start + LONGEST_SPAN, len(begin)) + 1):
                    goes_on = inside[end] if end < len(begin) else 0
                    if chance * (1 - goes_on) > LEAST_LISTED:
                        own[Span(name, start, end)] = float(chance * (1 - goes_on))
                    chance *= goes_on
    answers = zip(dev, scores, strict=True)
    return Corpus([text.with_spans([span for span in own if own[span] > 0.5], own) for text, own in answers])


def tags_of(sentence: Sentence, name: str) -> np.ndarray:
    tags = np.full(len(sentence.tokens), "O")
    for span in sentence.spans:
        if span.type == name:
            tags[span.start], tags[span.start + 1 : span.end] = "B", "I"
    return tags


def chances_of(known: np.ndarray, labels: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    if not labels.any():
        return np.zeros(unknown.shape[0])
    model = LogisticRegression(C=10, solver="liblinear", dual=True, max_iter=20, random_state=0)
    return model.fit(known, labels).predict_proba(unknown)[:, 1]


def pair_features(pair: Pair, view: Features) -> list[str]:
    words, (first, first_end), (second, second_end) = placed(pair).words()
    parts = {"subject": words[first:first_end], "object": words[second:second_end], "between": words[first_end:second]}
    return [f"{name}:{feature}" for name, part in parts.items() for word in part for feature in view(word)]


def pair_member(train: Sequence[Sentence], dev: Corpus, view: Features) -> Corpus:
    known, unknown = (HASHER.transform(pair_features(pair, view) for pair in pairs_of(part)) for part in (train, dev))
    model = SGDClassifier("log_loss", max_iter=10, random_state=0).fit(known, [pair.label for pair in pairs_of(train)])
    rows = [dict(zip(model.classes_.tolist(), row, strict=True)) for row in model.predict_proba(unknown).tolist()]
    return Corpus([pair.with_likeliest(row) for pair, row in zip(pairs_of(dev), rows, strict=True)])


def linear_members(name: str, seed: int) -> tuple[dict[str, Corpus], Corpus]:
    """Return dev and its predictions by members that each learnt a random four fifths of train."""
    train, dev = (scorer.read(DATA / path) for path in CORPORA[name])
    member = pair_member if dev.kind == "relations" else tagger_member
    rng, size = random.Random(seed), len(train) * 4 // 5
    return {kind: member(rng.sample(list(train), size), dev, view) for kind, view in VIEWS.items()}, dev


def real_members() -> tuple[dict[str, Corpus], Corpus]:
    gold = scorer.read(DATA / "wnut17/test.conll")
    files = [scorer.read(DATA / "wnut17/submissions" / name) for name in SUBMISSIONS]
    members = {
        name: Corpus([text.with_spans(own.spans) for text, own in zip(gold, file, strict=True)])
        for name, file in zip(SUBMISSIONS, files, strict=True)
    }
    return members, gold


def cross_validated(members: dict[str, Corpus], gold: Corpus, task: Task) -> Corpus:
    """Merge each part of dev by a merge that was tuned for this task on the other parts."""

    def without(corpus: Corpus, start: int, end: int) -> Corpus:
        return Corpus([replace(sentence, domain=None) for sentence in (*corpus[:start], *corpus[end:])])

    merged: list[Sentence] = []
    for fold in range(FOLDS):
        start, end = fold * len(gold) // FOLDS, (fold + 1) * len(gold) // FOLDS
        others = {name: without(member, start, end) for name, member in members.items()}
        merge = any_merge.tune(others, without(gold, start, end), task).merge
        merged += merge.apply([member[start:end] for member in members.values()], task)
    return Corpus(merged)


def rows_of(name: str, runs: Sequence[tuple[dict[str, Corpus], Corpus]], metrics: Sequence[Metric]) -> Iterator[list]:
    gold = runs[0][1]
    plain_task = answer_task([gold, *(one for members, _ in runs for one in members.values())], None)
    plain = [cross_validated(*run, plain_task) for run in runs]
    for metric in metrics:
        if gold.kind == "relations" and metric.match:
            continue
        task, before, gains, p_values = replace(plain_task, metric=metric), [], [], []
        for run, unaimed in zip(runs, plain, strict=True):
            board = compare({"plain": unaimed, "aimed": cross_validated(*run, task)}, gold, task=task, resamples=2000)
            before.append(100 * board.scores["plain"].value)
            gains.append(100 * board.scores["aimed"].value - before[-1])
            p_values.append(board.systems[1].p_value)
        by_seed = ", ".join(f"{gain:+.2f} ({p:.2f})" for gain, p in zip(gains, p_values, strict=True))
        yield [metric.name, name, fmean(before), fmean(before) + fmean(gains), by_seed]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--metric", action="append", choices=[metric.name for metric in METRICS])
    chosen = parser.parse_args().metric
    metrics = [metric for metric in METRICS if not chosen or metric.name in chosen]
    warnings.filterwarnings("ignore", module="sklearn")  # the members stop early on purpose
    rows = list(rows_of("WNUT-17 submissions", [real_members()], metrics))
    for name in CORPORA:
        rows += rows_of(name, [linear_members(name, seed) for seed in SEEDS], metrics)
    order = [metric.name for metric in METRICS]
    rows.sort(key=lambda row: order.index(row[0]))
    show(["Metric", "Data", "Tuned for F1", "Tuned for the metric", "Gain (p) by seed"], rows)


if __name__ == "__main__":
    main()
