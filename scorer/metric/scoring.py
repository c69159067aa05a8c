"""Scoring a prediction: counting first, and dividing last."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Unpack

from scorer.alignment import align, note_if_one_file
from scorer.corpus import Corpus, Nesting, Sentence
from scorer.formats.options import ReadingOptions, require_reading_options
from scorer.inputs import Annotations, AnyTask, as_corpus
from scorer.metric.counts import Counts
from scorer.metric.definition import Average, Match, Metric
from scorer.metric.matching import count
from scorer.metric.rules import Rules
from scorer.result import Result
from scorer.task import Task, as_task
from scorer.type_names import require_same_type_names

if TYPE_CHECKING:
    import pandas

NO_DOMAIN = "(none)"


@dataclass(frozen=True, repr=False)
class Score(Result):
    """`value` is the figure that the task ranks by, under `metric`.

    `cells` has the counts for each (domain, type) that the metric counts. All other counts are sums of these cells,
    so the parts add up to the whole.
    """

    metric: Metric
    value: float
    value_by_domain: dict[str, float]
    cells: dict[tuple[str, str], Counts]
    types: tuple[str, ...]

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
        return {name: self.metric.measured(one.tp, one.fp, one.fn) for name, one in self.by_type.items()}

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
        return {
            "metric": self.metric.name,
            "score": self.value,
            "score_by_domain": self.value_by_domain,
            "overall": self.overall.as_dict(),
            "macro_f1": self.macro_f1,
            "by_type": {name: counts.as_dict() for name, counts in self.by_type.items()},
            "by_domain": {name: counts.as_dict() for name, counts in self.by_domain.items()},
        }

    def to_pandas(self) -> "pandas.DataFrame":
        import pandas

        rows = [{"group": group, "name": name, **counts.as_dict()} for group, name, counts in self.rows()]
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
    ignore_tokens: bool = False,
    **reading: Unpack[ReadingOptions],
) -> Score:
    """Score paths, corpora, sentences or lists of tag lists. Unlike in seqeval, the prediction comes first.

    The metric is the task's, unless `metric` replaces it or `nesting`, `match` or `average` a part of it.
    `reading` goes to `read`. Domains come from the gold side.
    """
    require_reading_options(reading, "score")
    task = as_task(task)
    rules = Rules.of(task, metric, nesting=nesting, match=match, average=average, ignore_tokens=ignore_tokens)
    theirs = as_corpus(gold, "gold", task=task, **reading)
    ours = as_corpus(prediction, "prediction", task=task, against=theirs, **reading)
    note_if_one_file(ours, theirs)
    ours, theirs = align(ours, theirs.require_entities("gold"), ignore_tokens=ignore_tokens)
    return score_aligned(ours, theirs, rules)


def score_aligned(prediction: Corpus, gold: Corpus, rules: Rules) -> Score:
    """Score a user's files once they are aligned. Refuse them where the figure would mislead."""
    rules.require_countable(gold)
    by_domain = _counts_by_domain(prediction, gold, rules.metric)
    in_gold, predicted = _types_in(by_domain.values())
    require_same_type_names([(prediction, predicted), (gold, in_gold)], rules.task)
    scored = _score_of(prediction, gold, rules.metric, by_domain)
    return replace(scored, signature=rules.signature([prediction], gold, in_gold))


def evaluate(predictions: Iterable[Sentence], gold: Iterable[Sentence], task: Task | None = None) -> Score:
    """Score a model's own predictions, which are aligned with the gold, as `task` would be answered and ranked."""
    versions = list(zip(predictions, gold, strict=True))
    if task:
        versions = [(task.answer(ours), theirs) for ours, theirs in versions if task.asks(theirs)]
    answers, asked = Corpus([ours for ours, _ in versions]), Corpus([theirs for _, theirs in versions])
    return score_unchecked(answers, asked, Rules.of(task).metric)


def score_unchecked(prediction: Corpus, gold: Corpus, metric: Metric) -> Score:
    """Score aligned corpora as they are. The result has no signature."""
    return _score_of(prediction, gold, metric, _counts_by_domain(prediction, gold, metric))


def scored_units(gold: Corpus, metric: Metric) -> list[list[int]]:
    """Return the numbers of the sentences of each unit that the metric counts."""
    units = gold.units()
    if metric.average != "document" and not metric.skip_documents_without_gold:
        return units
    if gold.kind == "entities" and not gold.has_documents and gold and all(sentence.document for sentence in gold):
        units = [list(range(len(gold)))]  # a file's only document is cut for folds, but is scored whole
    if metric.skip_documents_without_gold:
        return [unit for unit in units if any(gold[at].view("all") for at in unit)]
    return units


def unit_statistics(
    prediction: Corpus, gold: Corpus, metric: Metric, types: Sequence[str], units: Iterable[Sequence[int]]
) -> list[list[float]]:
    """Return the metric's statistics for each of these units of aligned corpora."""
    return [metric.statistics(_count_among(prediction, gold, metric, unit), types) for unit in units]


def _count_among(prediction: Corpus, gold: Corpus, metric: Metric, numbers: Iterable[int]) -> dict[str, Counts]:
    ours, theirs = prediction.sentences, gold.sentences
    return count(((ours[at], theirs[at]) for at in numbers), metric)


def _counts_by_domain(prediction: Corpus, gold: Corpus, metric: Metric) -> dict[str, dict[str, Counts]]:
    numbers: Iterable[int] = range(len(gold))
    if metric.skip_documents_without_gold:
        numbers = sorted(at for unit in scored_units(gold, metric) for at in unit)
    by_domain = defaultdict(list)
    for at in numbers:
        by_domain[gold.sentences[at].domain or NO_DOMAIN].append(at)
    return {domain: _count_among(prediction, gold, metric, own) for domain, own in by_domain.items()}


def _types_in(parts: Iterable[Mapping[str, Counts]]) -> tuple[set[str], set[str]]:
    """Return the types that the gold has, and those that the prediction has."""
    counted = [(name, counts) for part in parts for name, counts in part.items()]
    return {name for name, one in counted if one.support}, {name for name, one in counted if one.tp + one.fp}


def _score_of(prediction: Corpus, gold: Corpus, metric: Metric, by_domain: dict[str, dict[str, Counts]]) -> Score:
    types = metric.counted_types(*_types_in(by_domain.values()))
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
