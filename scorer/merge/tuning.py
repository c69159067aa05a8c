"""Fitting a merge on dev predictions, and estimating its gain on sentences that it was not fitted on."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from math import log
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from scorer.alignment import align
from scorer.corpus import Corpus, Nesting, Sentence
from scorer.merge.aim import Tuning, best_threshold, cutoffs
from scorer.merge.consistent import overlap_in
from scorer.merge.inputs import probabilities
from scorer.merge.regression import logistic_regression, sigmoid
from scorer.merge.repeats import Repeats
from scorer.merge.tuned import UNLISTED, Member, Merge, has_probabilities, predicted_places
from scorer.metric.definition import Metric
from scorer.metric.matching import covered, positions
from scorer.metric.rules import Rules, metric_of
from scorer.metric.scoring import Score, score_unchecked, scored_units
from scorer.problem import Problem
from scorer.spans import Span
from scorer.task import Task
from scorer.type_names import require_same_type_names

FOLDS = 5
# Past this many domains, several share a fold.
MOST_FOLDS = 10
# Ridge penalties. The one on types shrinks each type's threshold towards the common one.
PENALTY = {"bias": 0.01, "several_words": 1.0, "log_probability": 9.0, "predicted": 1.0, "type": 4.0}
FIRST_THRESHOLD = 0.4
# A dev set may be too small or too shuffled to show the gain from repeats, so they count unless it shows a loss.
REPEATS = (0.8, 0.0)


class Fit(NamedTuple):
    """A merge, with its weights also in the order of the features' columns."""

    weights: np.ndarray
    merge: Merge


class Opinions(NamedTuple):
    """The rows of the spans that a member lists, their probabilities, and the rows of those that it predicts."""

    rows: list[int]
    chances: list[float]
    predicted: list[int]


class Candidates:
    """Every span that a member lists, as one row of features. They are made once, and each fold takes its rows."""

    def __init__(self, members: Mapping[str, Corpus], gold: Corpus, task: Task | None) -> None:
        metric = metric_of(task)
        self.gold, self.metric = gold, metric
        self.nestings = _nestings(gold, task)
        self.blank = [sentence.blind() for sentence in gold]
        self.members = [(name, has_probabilities(corpus)) for name, corpus in members.items()]
        self.spans: list[Span] = []
        sentence_of: list[int] = []
        # Partial credit can teach a merge to prefer fragments, so a fit for exact spans competes with it.
        credit: dict[Metric, list[float]] = {replace(metric, match="exact"): [], metric: []}
        # A member predicts a span within one of its own type only to a merge that may keep such spans.
        opinions = {nesting: [Opinions([], [], []) for _ in members] for nesting in self.nestings}
        for number, (truth, *versions) in enumerate(zip(gold, *members.values(), strict=True)):
            listed = dict.fromkeys(span for version in versions for span in (*version.view("all"), *version.scores))
            row = {span: at for at, span in enumerate(listed, len(self.spans))}
            self.spans += listed
            sentence_of += [number] * len(row)
            for target, shares in credit.items():
                shares += _credit(listed, truth, target)
            for nesting, own in opinions.items():
                for version, (rows, chances, predicted) in zip(versions, own, strict=True):
                    stated = probabilities(version, nesting)
                    rows += map(row.__getitem__, stated)
                    chances += stated.values()
                    predicted += map(row.__getitem__, version.view(nesting))
        self.sentence_of = np.array(sentence_of, int)  # (spans,)
        self.credit = {target: np.array(shares, float) for target, shares in credit.items()}  # each (spans,)
        self.repeats = Repeats(
            gold.sentences, list(zip(sentence_of, self.spans, strict=True)), predicted_places(members.values())
        )
        self.sentence_of_place = np.array([number for number, _ in self.repeats.places], int)
        self.types = sorted({span.type for span in self.spans})
        terms = ["bias", "several_words", *["log_probability", "predicted"] * len(members), *["type"] * len(self.types)]
        self.penalties = np.array([PENALTY[term] for term in terms])
        self.features = {nesting: self._features(own) for nesting, own in opinions.items()}

    def _features(self, opinions: list[Opinions]) -> np.ndarray:
        width = len(self.penalties)
        features = np.zeros((len(self.spans), width))  # (spans, terms)
        features[:, 0], features[:, 1] = 1, [span.length > 1 for span in self.spans]
        for column, (rows, chances, predicted) in zip(range(2, width, 2), opinions, strict=False):
            features[:, column] = log(UNLISTED)
            features[rows, column] = np.log(np.array(chances) + UNLISTED)
            features[predicted, column + 1] = 1
        column_of = {kind: column for column, kind in enumerate(self.types, width - len(self.types))}
        features[range(len(self.spans)), [column_of[span.type] for span in self.spans]] = 1
        return features

    def fit(self, chosen: np.ndarray, start: np.ndarray | None = None) -> Fit:
        """Fit a merge on the sentences that the mask `chosen` (sentences,) marks."""
        rows = chosen[self.sentence_of]
        fits = []
        for target, credit in self.credit.items():
            if credit[rows].any():
                for nesting, features in self.features.items():
                    weights = logistic_regression(features[rows], credit[rows], self.penalties, start).round(4)
                    merge = self._aimed(weights, chosen, target, nesting)
                    fits += [Fit(weights, replace(merge, repeats=share)) for share in REPEATS]
        if not fits:
            message = "too few right spans to tune a merge on. Give more dev data, or use the plain vote."
            raise Problem(None, None, message)
        return max(fits, key=lambda fit: self.score(self.answers(chosen, fit), self.metric).value)

    def answers(self, chosen: np.ndarray, fit: Fit) -> dict[int, Sentence]:
        """Return the merge's answer for each chosen sentence, by its number."""
        merge = fit.merge
        alone = sigmoid(self.features[merge.nesting or "outer"] @ fit.weights)
        chances = self.repeats.mixed(alone, merge.repeats, merge.overlap, merge.nesting or "outer")
        rows = np.flatnonzero(chosen[self.sentence_of_place] & (chances > merge.lowest_threshold))
        likely: dict[int, dict[Span, float]] = defaultdict(dict)
        for row, chance in zip(rows.tolist(), chances[rows].tolist(), strict=True):
            number, span = self.repeats.places[row]
            likely[number][span] = chance
        answers = {number: self.blank[number] for number in np.flatnonzero(chosen).tolist()}
        for number, own in likely.items():
            text = self.blank[number]
            answers[number] = text.with_spans(merge.kept(text, own))
        return answers

    def score(self, answers: Mapping[int, Sentence], metric: Metric) -> Score:
        numbers = sorted(answers)
        ours, theirs = Corpus([answers[at] for at in numbers]), Corpus([self.gold.sentences[at] for at in numbers])
        return score_unchecked(ours, theirs, metric)

    def _aimed(self, weights: np.ndarray, chosen: np.ndarray, target: Metric, nesting: Nesting) -> Merge:
        """Return the merge with these weights, and with the thresholds that suit the target."""
        bias, several_words, *rest = weights.tolist()
        merge = Merge(
            threshold=FIRST_THRESHOLD,
            overlap=overlap_in([self.gold[number] for number in np.flatnonzero(chosen).tolist()]),
            nesting=nesting,
            bias=bias,
            several_words=several_words,
            types=dict(zip(self.types, rest[2 * len(self.members) :], strict=True)),
            members=[Member(*member, rest[2 * at], rest[2 * at + 1]) for at, member in enumerate(self.members)],
        )
        if target.match in ("token", "character"):
            merge = replace(merge, margin_per=target.match)
        # The regression's probabilities are calibrated, so the thresholds follow from the score with no search.
        reached = self.score(self.answers(chosen, Fit(weights, merge)), target).value
        merge = replace(merge, threshold=round(best_threshold(target, reached), 4) or FIRST_THRESHOLD)
        if target.average == "macro" and reached:
            merge = replace(merge, cutoffs=cutoffs(self.score(self.answers(chosen, Fit(weights, merge)), target)))
        return merge


def _nestings(gold: Corpus, task: Task | None) -> list[Nesting]:
    """Return the rules that compete on dev. A type may nest in itself if that counts and the upload can hold it."""
    if not task or metric_of(task).nesting != "all" or task.flat or task.form == "columns":
        return ["outer"]
    return ["outer", "all"] if any(sentence.inner for sentence in gold) else ["outer"]


def _credit(spans: Collection[Span], gold: Sentence, metric: Metric) -> list[float]:
    """Return the share of each span that the metric would count as right."""
    if metric.match in ("token", "character"):
        marked = covered(gold, gold.view("all"), metric.match)
        owns = zip(spans, positions(gold, spans, metric.match), strict=True)
        return [len(marked[span.type].intersection(own)) / max(len(own), 1) for span, own in owns]
    true = set(gold.view(metric.nesting or "outer"))
    if metric.match == "overlap":
        return [float(any(span.type == other.type and span.overlaps(other) for other in true)) for span in spans]
    return [float(span in true) for span in spans]


def tune(
    members: Mapping[str, Corpus], gold: Corpus, task: Task | None = None, *, ignore_tokens: bool = False
) -> Tuning[Merge]:
    """Fit a merge of the members that aims at the task's metric, and cross-validate it."""
    *aligned, gold = align(*members.values(), gold.require_entities("dev"), ignore_tokens=ignore_tokens)
    rules, gold_types = Rules.of(task), gold.types
    rules.require_countable(gold)
    for member in aligned:
        require_same_type_names([(member, member.types), (gold, gold_types)], task)
    candidates = Candidates(dict(zip(members, aligned, strict=True)), gold, task)
    counted = np.zeros(len(gold), bool)  # (sentences,)
    counted[[at for unit in scored_units(gold, rules.metric) for at in unit]] = True
    whole = candidates.fit(counted)
    fold_of, folds = _folds(gold)
    held_out: dict[int, Sentence] = {}
    for fold in np.unique(fold_of):
        fit = candidates.fit(counted & (fold_of != fold), start=whole.weights)
        held_out |= candidates.answers(fold_of == fold, fit)
    return Tuning(whole.merge, candidates.score(held_out, rules.metric), folds)


def _folds(gold: Corpus) -> tuple[np.ndarray, str]:
    """Return each sentence's fold, and what to call the folds.

    They are the domains where there are several, since the gain on an unseen domain is what matters.
    """
    if len(gold.domains) > 1:
        number = {domain: at for at, domain in enumerate(dict.fromkeys(sentence.domain for sentence in gold))}
        name = f"{len(number)} domains"
        if len(number) > MOST_FOLDS:
            name += f" in {MOST_FOLDS} folds"
        return np.array([number[sentence.domain] % MOST_FOLDS for sentence in gold]), name
    units = gold.units()
    fold_of = np.zeros(len(gold), int)
    for at, unit in enumerate(units):
        fold_of[unit] = at * FOLDS // len(units)
    return fold_of, f"{min(FOLDS, len(units))} folds"
