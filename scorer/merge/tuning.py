"""Fitting a merge on dev predictions, and estimating its gain on sentences that it was not fitted on."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import log
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from scorer.alignment import align
from scorer.corpus import Corpus, Sentence
from scorer.merge.consistent import Overlap, best_set, overlap_in
from scorer.merge.inputs import probabilities
from scorer.merge.repeats import Repeats
from scorer.merge.tuned import UNLISTED, Member, Merge, has_probabilities, predicted_places
from scorer.metric.rules import Rules
from scorer.metric.scoring import Counts
from scorer.problem import Problem
from scorer.spans import Span
from scorer.task import Task
from scorer.type_names import require_same_type_names

if TYPE_CHECKING:
    from scorer.kinds import AnyMerge

FOLDS = 5
# Past this many domains, several share a fold.
MOST_FOLDS = 10
# Ridge penalties. The one on types shrinks each type's threshold towards the common one.
PENALTY = {"bias": 0.01, "several_words": 1.0, "log_probability": 9.0, "predicted": 1.0, "type": 4.0}
FIRST_THRESHOLD = 0.4
# A dev set may be too small or too shuffled to show the gain from repeats, so they count unless it shows a loss.
REPEATS = (0.8, 0.0)


@dataclass(frozen=True)
class Tuning:
    """`merged` is cross-validated: each of the `folds` is merged by a fit on the others."""

    merge: "AnyMerge"
    merged: Counts
    folds: str


class Fit(NamedTuple):
    weights: np.ndarray
    threshold: float
    overlap: Overlap
    repeats: float


class Candidates:
    """Every span that a member lists, as one row of features. They are made once, and each fold takes its rows."""

    def __init__(self, members: Mapping[str, Corpus], gold: Corpus, rules: Rules) -> None:
        self.gold, self.rules = gold, rules
        self.members = [(name, has_probabilities(corpus)) for name, corpus in members.items()]
        self.spans: list[Span] = []
        sentence_of: list[int] = []
        right: list[bool] = []
        opinions: list[tuple[list[int], list[float], list[int]]] = [([], [], []) for _ in members]
        for number, (truth, *versions) in enumerate(zip(gold, *members.values(), strict=True)):
            listed = dict.fromkeys(span for version in versions for span in (*version.view("all"), *version.scores))
            row = {span: at for at, span in enumerate(listed, len(self.spans))}
            self.spans += listed
            sentence_of += [number] * len(row)
            right += map(set(truth.view(rules.nesting)).__contains__, row)
            for version, (rows, chances, predicted) in zip(versions, opinions, strict=True):
                stated = probabilities(version)
                rows += map(row.__getitem__, stated)
                chances += stated.values()
                predicted += map(row.__getitem__, version.spans)
        self.sentence_of, self.right = np.array(sentence_of, int), np.array(right, dtype=np.bool_)
        self.repeats = Repeats(
            gold.sentences, list(zip(sentence_of, self.spans, strict=True)), predicted_places(members.values())
        )
        self.sentence_of_place = np.array([number for number, _ in self.repeats.places], int)
        self.types = sorted({span.type for span in self.spans})
        terms = ["bias", "several_words", *["log_probability", "predicted"] * len(members), *["type"] * len(self.types)]
        self.penalties = np.array([PENALTY[term] for term in terms])
        self.features = np.zeros((len(self.spans), len(terms)))  # (spans, terms)
        self.features[:, 0], self.features[:, 1] = 1, [span.length > 1 for span in self.spans]
        for column, (rows, chances, predicted) in zip(range(2, len(terms), 2), opinions, strict=False):
            self.features[:, column] = log(UNLISTED)
            self.features[rows, column] = np.log(np.array(chances) + UNLISTED)
            self.features[predicted, column + 1] = 1
        column_of = {kind: column for column, kind in enumerate(self.types, len(terms) - len(self.types))}
        self.features[range(len(self.spans)), [column_of[span.type] for span in self.spans]] = 1

    def fit(self, chosen: np.ndarray, start: np.ndarray | None = None) -> Fit:
        """On the `chosen` (sentences,) ones."""
        rows = chosen[self.sentence_of]
        if not self.right[rows].any():
            raise Problem(
                None, None, "too few right spans to tune a merge on. Give more dev data, or use the plain vote."
            )
        weights = logistic_regression(self.features[rows], self.right[rows], self.penalties, start).round(4)
        overlap = overlap_in(self._sentences(chosen))
        # A span raises expected F1 exactly when its probability is above half of F1, so no search is needed.
        threshold = round(self.counts(chosen, Fit(weights, FIRST_THRESHOLD, overlap, 0)).f1 / 2, 4) or FIRST_THRESHOLD
        fits = (Fit(weights, threshold, overlap, share) for share in REPEATS)
        return max(fits, key=lambda fit: self.counts(chosen, fit).f1)

    def counts(self, chosen: np.ndarray, fit: Fit) -> Counts:
        gains = self.repeats.mixed(_sigmoid(self.features @ fit.weights), fit.repeats, fit.overlap) - fit.threshold
        rows = np.flatnonzero(chosen[self.sentence_of_place] & (gains > 0))
        kept, right, nesting = 0, 0, self.rules.nesting
        above: dict[int, dict[Span, float]] = defaultdict(dict)
        for row, gain in zip(rows.tolist(), gains[rows].tolist(), strict=True):
            number, span = self.repeats.places[row]
            above[number][span] = gain
        for number, candidates in above.items():
            best = best_set(candidates, fit.overlap)
            kept, right = kept + len(best), right + len(self.rules.right(best, self.gold[number].view(nesting)))
        return Counts(
            right, kept - right, sum(len(sentence.view(nesting)) for sentence in self._sentences(chosen)) - right
        )

    def merge(self, fit: Fit) -> Merge:
        bias, several_words, *rest = fit.weights.tolist()
        return Merge(
            threshold=fit.threshold,
            overlap=fit.overlap,
            bias=bias,
            several_words=several_words,
            repeats=fit.repeats,
            types=dict(zip(self.types, rest[2 * len(self.members) :], strict=True)),
            members=[Member(*member, rest[2 * at], rest[2 * at + 1]) for at, member in enumerate(self.members)],
        )

    def _sentences(self, chosen: np.ndarray) -> Sequence[Sentence]:
        return [self.gold[number] for number in np.flatnonzero(chosen).tolist()]


def tune(
    members: Mapping[str, Corpus], gold: Corpus, task: Task | None = None, *, ignore_tokens: bool = False
) -> Tuning:
    """Folds are the gold's domains where it has several, since the gain on an unseen domain is what matters."""
    *aligned, gold = align(*members.values(), gold.require_entities("dev"), ignore_tokens=ignore_tokens)
    members = dict(zip(members, aligned, strict=True))
    for member in members.values():
        require_same_type_names([(member, member.types), (gold, gold.types)], task)
    candidates, (fold_of, folds) = Candidates(members, gold, Rules.of(task)), _folds(gold)
    whole = candidates.fit(np.ones(len(gold), bool))
    fits = {fold: candidates.fit(fold_of != fold, start=whole.weights) for fold in np.unique(fold_of)}
    merged = sum((candidates.counts(fold_of == fold, fit) for fold, fit in fits.items()), Counts())
    return Tuning(candidates.merge(whole), merged, folds)


def _folds(gold: Corpus) -> tuple[np.ndarray, str]:
    """Each sentence's fold, and what to call the folds."""
    if len(gold.domains) < 2:
        return np.arange(len(gold)) * FOLDS // len(gold), f"{min(FOLDS, len(gold))} folds"
    number = {domain: at for at, domain in enumerate(dict.fromkeys(sentence.domain for sentence in gold))}
    name = f"{len(number)} domains" + f" in {MOST_FOLDS} folds" * (len(number) > MOST_FOLDS)
    return np.array([number[sentence.domain] % MOST_FOLDS for sentence in gold]), name


def logistic_regression(
    features: np.ndarray, labels: np.ndarray, penalties: np.ndarray, start: np.ndarray | None = None
) -> np.ndarray:
    """Newton's method, with a ridge penalty for each weight. `features` is (examples, weights)."""

    def loss(weights: np.ndarray) -> float:
        odds = features @ weights
        return (np.logaddexp(0, odds) - labels * odds).sum() + penalties @ weights**2 / 2

    weights = np.zeros(features.shape[1]) if start is None else start
    for _ in range(50):
        chances = _sigmoid(features @ weights)
        scaled = features * np.sqrt(chances * (1 - chances))[:, None]
        step = np.linalg.solve(
            scaled.T @ scaled + np.diag(penalties), features.T @ (chances - labels) + penalties * weights
        )
        if np.abs(step).max() < 1e-6:
            return weights - step
        before = loss(weights)
        while (
            loss(weights - step) > before and np.abs(step).max() > 1e-9
        ):  # from another fit's weights it can overshoot
            step /= 2
        weights = weights - step
    return weights


def _sigmoid(odds: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(odds / 2)) / 2
