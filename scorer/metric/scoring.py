"""Scoring a prediction: counting first, and dividing last."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Unpack

from scorer.alignment import align, note_if_one_file
from scorer.corpus import Corpus, Nesting, Sentence
from scorer.formats.options import ReadingOptions, require_reading_options
from scorer.inputs import Annotations, AnyTask, as_corpus
from scorer.metric.counts import Counts
from scorer.metric.definition import Average, Match, Metric, View
from scorer.metric.links import written_links
from scorer.metric.matching import counter, counts_links, types_in
from scorer.metric.rules import Rules, Target, metric_of
from scorer.problem import Problem
from scorer.result import Result
from scorer.task import Task, as_task
from scorer.type_names import Renaming, require_same_type_names

if TYPE_CHECKING:
    import pandas

log = logging.getLogger(__name__)
NO_DOMAIN = "(none)"
RELATION_VIEWS: tuple[View, ...] = ("relations", "strict_relations")


@dataclass(frozen=True, repr=False)
class Score(Result):
    """`value` is the figure that the task ranks by, under `metric`.

    `cells` has the counts for each (domain, type) that the metric counts. All other counts are sums of these cells,
    so the parts add up to the whole.

    Where documents have relations, the cells are still those of the entities, and `views` has a score of its own for
    the "entities", the "relations" and the "strict_relations". Entities that are given are not scored, and the
    cells are then those of the relations, as they are for given pairs.
    """

    metric: Metric
    value: float
    value_by_domain: dict[str, float]
    cells: dict[tuple[str, str], Counts]
    types: tuple[str, ...]
    views: Mapping[View, "Score"] = field(default_factory=dict)

    @property
    def ranked(self) -> "Score":
        """The score whose counts give `value`."""
        return self.views.get(self.metric.rank_by or "entities", self)

    @property
    def relations(self) -> Counts | None:
        """The counts of the documents' relations, if the gold has any."""
        return self.views["relations"].overall if self.views else None

    @property
    def strict_relations(self) -> Counts | None:
        return self.views["strict_relations"].overall if self.views else None

    @property
    def domains(self) -> tuple[str, ...]:
        return tuple(self.value_by_domain)

    @property
    def overall(self) -> Counts:
        return sum(self.cells.values(), Counts())

    @property
    def by_type(self) -> dict[str, Counts]:
        return self._summed(1, self.types)

    @property
    def by_domain(self) -> dict[str, Counts]:
        return self._summed(0, self.domains) if self.domains else {}

    @property
    def value_by_type(self) -> dict[str, float]:
        """The metric's measure of each type's counts, over the whole file."""
        metric = self.views.get("entities", self).metric
        return {name: metric.measured(one.tp, one.fp, one.fn) for name, one in self.by_type.items()}

    @property
    def macro_f1(self) -> float:
        return sum(counts.f1 for counts in self.by_type.values()) / max(len(self.types), 1)

    def _summed(self, axis: int, names: Iterable[str]) -> dict[str, Counts]:
        totals = dict.fromkeys(names, Counts())
        for key, counts in self.cells.items():
            totals[key[axis]] += counts
        return totals

    def rows(self) -> list[tuple[str, str, Counts]]:
        """Return (group, name, counts) for each type, each domain and the whole."""
        return [
            *(("type", name, counts) for name, counts in self.by_type.items()),
            *(("domain", name, counts) for name, counts in self.by_domain.items()),
            ("overall", "micro", self.overall),
        ]

    def figures(self) -> dict[str, Any]:
        figures = {
            "metric": self.metric.name,
            "score": self.value,
            "score_by_domain": self.value_by_domain,
            "overall": self.overall.as_dict(),
            "macro_f1": self.macro_f1,
            "by_type": {name: counts.as_dict() for name, counts in self.by_type.items()},
            "by_domain": {name: counts.as_dict() for name, counts in self.by_domain.items()},
        }
        for view in RELATION_VIEWS if self.views else ():
            own = self.views[view].figures()
            figures[view] = own["overall"]
            figures |= {f"{view}_{key}": own[key] for key in ("macro_f1", "by_type", "by_domain")}
        return figures

    def to_pandas(self) -> "pandas.DataFrame":
        import pandas

        counted = self.rows()
        if "entities" in self.views:
            counted += [("label", name, counts) for name, counts in self.views["relations"].by_type.items()]
        counted += [(view, "micro", self.views[view].overall) for view in RELATION_VIEWS if self.views]
        rows = [{"group": group, "name": name, **counts.as_dict()} for group, name, counts in counted]
        return pandas.DataFrame(rows).set_index(["group", "name"])

    def _notes(self) -> list[str]:
        return [f"{self.metric.title}: {self.value:.4f}", *super()._notes()]


def score(
    prediction: Annotations,
    gold: Annotations,
    *,
    task: AnyTask = None,
    metric: Metric | None = None,
    nesting: Nesting | None = None,
    match: Match | None = None,
    average: Average | None = None,
    rank_by: View | None = None,
    ignore_tokens: bool = False,
    rename: Mapping[str, str] | None = None,
    drop: str | Sequence[str] | None = None,
    **reading: Unpack[ReadingOptions],
) -> Score:
    """Score paths, corpora, sentences or lists of tag lists. Unlike in seqeval, the prediction comes first.

    The metric is the task's, unless `metric` replaces it or `nesting`, `match`, `average` or `rank_by` a part of it.
    `rename` and `drop` change the types of the prediction. `reading` goes to `read`. Domains come from the gold side.
    """
    require_reading_options(reading, "score")
    task = as_task(task)
    rules = Rules.of(
        task, metric, nesting=nesting, match=match, average=average, rank_by=rank_by, ignore_tokens=ignore_tokens
    )
    theirs = as_corpus(gold, "gold", task=task, **reading)
    ours = as_corpus(prediction, "prediction", task=task, against=theirs, **reading)
    note_if_one_file(ours, theirs)
    ours = Renaming.of(rename, drop).applied_to(ours)
    ours, theirs = align(ours, theirs.require_entities("gold"), ignore_tokens=ignore_tokens)
    return score_aligned(ours, theirs, rules)


def score_aligned(prediction: Corpus, gold: Corpus, rules: Rules) -> Score:
    """Score a user's files once they are aligned. Refuse them where the figure would mislead."""
    rules = rules.for_gold(gold)
    rules.require_countable(gold)
    if rules.scores_relations:
        return _joint_score(prediction, gold, rules)
    if prediction.relation_labels and not gold.relation_labels:
        log.warning("%s has no relations, so those of %s are not scored.", gold.path, prediction.path)
    scored, in_gold = _checked_score(prediction, gold, rules.metric, rules.task)
    return replace(scored, signature=rules.signature([prediction], gold, in_gold))


def _joint_score(prediction: Corpus, gold: Corpus, rules: Rules) -> Score:
    """Score documents that have relations, in each view."""
    counted = RELATION_VIEWS
    if rules.scores_entities(prediction, gold):
        counted = ("entities", *RELATION_VIEWS)
    rank_by = rules.stated.rank_by or "entities"
    if rank_by not in counted:
        message = "has no predicted entities to rank by, since those are given. Use `rank_by='relations'`."
        raise Problem(prediction.path, None, message)
    if not prediction.relation_labels:
        log.warning("%s has no relations, so all those of %s count as missed.", prediction.path, gold.path)
    views = {view: _checked_score(prediction, gold, rules.stated.of_view(view), rules.task)[0] for view in counted}
    first, signature = views.get("entities", views[rank_by]), rules.signature([prediction], gold, gold.types)
    return replace(views[rank_by], cells=first.cells, types=first.types, views=views, signature=signature)


def _checked_score(prediction: Corpus, gold: Corpus, metric: Metric, task: Task | None) -> tuple[Score, set[str]]:
    """Return the score of one view and the gold's types, unless the two sides have other names for their types."""
    by_domain = _counts_by_domain(prediction, gold, metric)
    in_gold, predicted = types_in(by_domain.values())
    require_same_type_names([(prediction, predicted), (gold, in_gold)], task, of_relations=counts_links(metric, gold))
    return _score_of(prediction, gold, metric, by_domain), in_gold


def evaluate(
    predictions: Iterable[Sentence], gold: Iterable[Sentence], task: Task | None = None, *, of: Target = "entities"
) -> Score:
    """Score a model's own predictions, which are aligned with the gold, as `task` would be answered and ranked.

    A model of entities or of given pairs is judged by those. With `of="relations"`, the score is that of the
    documents' relations alone.
    """
    versions = list(zip(predictions, gold, strict=True))
    if versions and versions[0][1].kind == "relations":
        of = "entities"  # given pairs have only one figure
    if task and of == "entities":
        versions = [(task.answer(ours), theirs) for ours, theirs in versions if task.asks(theirs)]
    answers, asked = Corpus([ours for ours, _ in versions]), Corpus([theirs for _, theirs in versions])
    return score_unchecked(answers, asked, metric_of(task, of))


def score_unchecked(prediction: Corpus, gold: Corpus, metric: Metric) -> Score:
    """Score aligned corpora as they are. The result has no signature."""
    return _score_of(prediction, gold, metric, _counts_by_domain(prediction, gold, metric))


def scored_units(gold: Corpus, metric: Metric) -> list[list[int]]:
    """Return the numbers of the sentences of each unit that the metric counts."""
    units = gold.units()
    if metric.average != "document" and not metric.skip_documents_without_gold:
        return units
    if not gold.has_documents and gold and all(sentence.document for sentence in gold):
        units = [list(range(len(gold)))]  # a file's only document is cut for folds, but is scored whole
    if metric.skip_documents_without_gold:
        if metric.counts_relations:
            return [unit for unit in units if any(written_links(gold[at], at) for at in unit)]
        return [unit for unit in units if any(gold[at].types for at in unit)]
    return units


def unit_statistics(
    prediction: Corpus, gold: Corpus, metric: Metric, types: Sequence[str], units: Iterable[Sequence[int]]
) -> list[list[float]]:
    """Return the metric's statistics for each of these units of aligned corpora."""
    count_among = counter(prediction, gold, metric)
    return [metric.statistics(count_among(unit), types) for unit in units]


def _counts_by_domain(prediction: Corpus, gold: Corpus, metric: Metric) -> dict[str, dict[str, Counts]]:
    numbers: Iterable[int] = range(len(gold))
    if metric.skip_documents_without_gold:
        numbers = sorted(at for unit in scored_units(gold, metric) for at in unit)
    by_domain = defaultdict(list)
    for at in numbers:
        by_domain[gold.sentences[at].domain or NO_DOMAIN].append(at)
    count_among = counter(prediction, gold, metric)
    return {domain: count_among(own) for domain, own in by_domain.items()}


def _score_of(prediction: Corpus, gold: Corpus, metric: Metric, by_domain: dict[str, dict[str, Counts]]) -> Score:
    types = metric.counted_types(*types_in(by_domain.values()))
    statistics: dict[str, list[list[float]]] = {domain: [] for domain in by_domain}
    if metric.average == "document":
        units = scored_units(gold, metric)
        for unit, row in zip(units, unit_statistics(prediction, gold, metric, types, units), strict=True):
            statistics[gold[unit[0]].domain or NO_DOMAIN].append(row)
    else:  # these statistics are counts, so a whole domain can serve as one unit, which is much quicker
        for domain, counts in by_domain.items():
            statistics[domain].append(metric.statistics(counts, types))
    value = _score_of_sum(metric, [row for rows in statistics.values() for row in rows])
    values = {domain: _score_of_sum(metric, rows) for domain, rows in statistics.items()}
    cells = {(domain, name): own[name] for domain, own in by_domain.items() for name in types if name in own}
    return Score(metric, value, {} if list(values) == [NO_DOMAIN] else values, cells, tuple(types), signature="")


def _score_of_sum(metric: Metric, rows: Sequence[Sequence[float]]) -> float:
    return float(metric.score([sum(column) for column in zip(*rows, strict=True)])) if rows else 0.0
