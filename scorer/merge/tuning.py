"""Fitting a merge on dev predictions, and estimating its gain on sentences that it was not fitted on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from scorer.alignment import require_aligned, require_one_spelling
from scorer.corpus import Corpus, Sentence
from scorer.merge.consistent import overlap_in
from scorer.merge.tuned import Member, Merge, has_probabilities, opinions
from scorer.metric import Counts, micro
from scorer.problem import Problem

FOLDS = 5
# Ridge penalties. The one on types shrinks each type's threshold towards the common one.
PENALTY = {"bias": 0.01, "several_words": 1.0, "log_probability": 9.0, "predicted": 1.0, "type": 4.0}

# A gold sentence, then each member's version of it.
Row = tuple[Sentence, ...]


@dataclass(frozen=True)
class Tuning:
    """`merged` is cross-validated: each of the `folds` is merged by a fit on the others."""

    merge: Merge
    merged: Counts
    folds: str


def tune(members: Mapping[str, Corpus], gold: Corpus, *, ignore_tokens: bool = False) -> Tuning:
    """Folds are the gold's domains where it has several, since the gain on an unseen domain is what matters."""
    for corpus in members.values():
        require_aligned(corpus, gold.require_entities("dev"), ignore_tokens=ignore_tokens)
    require_one_spelling([(corpus, corpus.types) for corpus in (*members.values(), gold)])
    rows = list(zip(gold, *members.values(), strict=True))
    blank = [Member(name, has_probabilities(corpus), 0, 0) for name, corpus in members.items()]
    by_domain = len(gold.domains) > 1
    folds = [row[0].domain or "" if by_domain else str(at * FOLDS // len(rows)) for at, row in enumerate(rows)]
    merged = Counts()
    for held_out in set(folds):
        merge = fit([row for row, fold in zip(rows, folds, strict=True) if fold != held_out], blank)
        merged += _counts(merge, [row for row, fold in zip(rows, folds, strict=True) if fold == held_out])
    return Tuning(fit(rows, blank), merged, f"{len(set(folds))} {'domains' if by_domain else 'folds'}")


def fit(rows: Sequence[Row], members: Sequence[Member]) -> Merge:
    listed = [(span, span in gold.spans, opinion) for gold, *rest in rows for span, opinion in opinions(rest).items()]
    if not any(right for _, right, _ in listed):
        raise Problem(None, None, "too few right spans to tune a merge on. Give more dev data, or use the plain vote.")
    types = sorted({span.type for span, _, _ in listed})
    features = np.array(
        [[1, span.length > 1, *opinion, *(span.type == t for t in types)] for span, _, opinion in listed]
    )
    terms = ["bias", "several_words", *["log_probability", "predicted"] * len(members), *["type"] * len(types)]
    fitted = logistic_regression(
        features, np.array([right for _, right, _ in listed]), np.array([PENALTY[t] for t in terms])
    )
    bias, several_words, *weights = fitted.round(4).tolist()
    merge = Merge(
        threshold=0.4,
        overlap=overlap_in([row[0] for row in rows]),
        bias=bias,
        several_words=several_words,
        types=dict(zip(types, weights[2 * len(members) :], strict=True)),
        members=[
            replace(m, log_probability=weights[2 * at], predicted=weights[2 * at + 1]) for at, m in enumerate(members)
        ],
    )
    # A span raises expected F1 exactly when its probability is above half of F1, so no search is needed.
    return replace(merge, threshold=round(_counts(merge, rows).f1 / 2, 4) or merge.threshold)


def logistic_regression(features: np.ndarray, labels: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Newton's method, with a ridge penalty for each weight. `features` is (examples, weights)."""
    weights = np.zeros(features.shape[1])
    for _ in range(50):
        chances = (1 + np.tanh(features @ weights / 2)) / 2
        curvature = (features.T * chances * (1 - chances)) @ features + np.diag(penalties)
        step = np.linalg.solve(curvature, features.T @ (chances - labels) + penalties * weights)
        weights -= step
        if np.abs(step).max() < 1e-8:
            break
    return weights


def _counts(merge: Merge, rows: Sequence[Row]) -> Counts:
    return micro((merge.sentence(gold, rest) for gold, *rest in rows), (row[0] for row in rows))
