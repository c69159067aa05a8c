"""The metric: spans, counted first and divided last."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, fields
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from scorer.alignment import align, note_if_one_file
from scorer.corpus import Corpus, Match, Nesting, Sentence
from scorer.formats.options import Options
from scorer.inputs import Annotations, AnyTask, as_corpus, as_task
from scorer.metric.rules import Rules
from scorer.result import Result
from scorer.spans import Span
from scorer.task import Task
from scorer.type_names import require_same_type_names

if TYPE_CHECKING:
    import pandas

NO_DOMAIN = "(none)"


@dataclass(frozen=True, slots=True)
class Counts:
    tp: int = 0
    fp: int = 0
    fn: int = 0

    @classmethod
    def of(cls, predicted: Collection[Hashable], gold: Collection[Hashable]) -> "Counts":
        right = len(set(predicted).intersection(gold))
        return cls(right, len(predicted) - right, len(gold) - right)

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.tp + other.tp, self.fp + other.fp, self.fn + other.fn)

    @property
    def support(self) -> int:
        return self.tp + self.fn

    @property
    def precision(self) -> float:
        return self.tp / max(self.tp + self.fp, 1)

    @property
    def recall(self) -> float:
        return self.tp / max(self.support, 1)

    @property
    def f1(self) -> float:
        return f1(self.tp, self.fp, self.fn)

    def as_dict(self) -> dict[str, float]:
        return {key: getattr(self, key) for key in ("tp", "fp", "fn", "precision", "recall", "f1")}


def f1(tp: Any, fp: Any, fn: Any) -> Any:
    """Of numbers or of arrays; 0 where nothing is counted."""
    counted = 2 * tp + fp + fn
    return 2 * tp / (counted + (counted == 0))


@dataclass(frozen=True, repr=False)
class Score(Result):
    """Counts per (domain, type). Every figure is a sum over these cells, so the parts add up to the whole."""

    cells: dict[tuple[str, str], Counts]
    domains: tuple[str, ...]

    @property
    def overall(self) -> Counts:
        return sum(self.cells.values(), Counts())

    @property
    def by_type(self) -> dict[str, Counts]:
        return self._summed(1, sorted({kind for _, kind in self.cells}))

    @property
    def by_domain(self) -> dict[str, Counts]:
        return self._summed(0, self.domains) if self.domains else {}

    @property
    def macro_f1(self) -> float:
        return sum(counts.f1 for counts in self.by_type.values()) / max(len(self.by_type), 1)

    def _summed(self, axis: int, names: Iterable[str]) -> dict[str, Counts]:
        totals = dict.fromkeys(names, Counts())
        for key, counts in self.cells.items():
            totals[key[axis]] += counts
        return totals

    def rows(self) -> list[tuple[str, str, Counts]]:
        """(group, name, counts) for each type, each domain and the whole."""
        return [
            *(("type", name, counts) for name, counts in self.by_type.items()),
            *(("domain", name, counts) for name, counts in self.by_domain.items()),
            ("overall", "micro", self.overall),
        ]

    def figures(self) -> dict[str, Any]:
        return {
            "overall": self.overall.as_dict(),
            "macro_f1": self.macro_f1,
            "by_type": {name: counts.as_dict() for name, counts in self.by_type.items()},
            "by_domain": {name: counts.as_dict() for name, counts in self.by_domain.items()},
        }

    def to_pandas(self) -> "pandas.DataFrame":
        import pandas

        rows = [{"group": group, "name": name, **counts.as_dict()} for group, name, counts in self.rows()]
        return pandas.DataFrame(rows).set_index(["group", "name"])


def score(
    prediction: Annotations,
    gold: Annotations,
    *,
    task: AnyTask = None,
    nesting: Nesting | None = None,
    match: Match | None = None,
    ignore_tokens: bool = False,
    **reading: Any,
) -> Score:
    """Score paths, corpora, sentences or lists of tag lists. Unlike in seqeval, the prediction comes first.

    `nesting` and `match` are the task's unless given. `reading` goes to `read`. Domains come from the gold side.
    """
    if unknown := reading.keys() - {option.name for option in fields(Options)}:
        raise TypeError(f"score() got an unexpected keyword argument {min(unknown)!r}")
    task = as_task(task)
    rules = Rules.of(task, nesting, match, ignore_tokens)
    theirs = as_corpus(gold, "gold", task=task, **reading)
    ours = as_corpus(prediction, "prediction", task=task, kind=theirs.kind, **reading)
    note_if_one_file(ours, theirs)
    ours, theirs = align(ours, theirs.require_entities("gold"), ignore_tokens=ignore_tokens)
    return score_aligned(ours, theirs, rules)


def score_aligned(prediction: Corpus, gold: Corpus, rules: Rules) -> Score:
    tallies: dict[str, tuple[list[Span], list[Span], list[Span]]] = defaultdict(lambda: ([], [], []))
    for ours, theirs in zip(prediction, gold, strict=True):
        right, predicted, true = tallies[theirs.domain or NO_DOMAIN]
        our_spans, their_spans = ours.view(rules.nesting), theirs.view(rules.nesting)
        right += rules.right(our_spans, their_spans)
        predicted += our_spans
        true += their_spans
    cells = {}
    for domain, lists in tallies.items():
        tp, found, wanted = (Counter(map(itemgetter(0), spans)) for spans in lists)
        for kind in sorted({*found, *wanted}):
            cells[domain, kind] = Counts(tp[kind], found[kind] - tp[kind], wanted[kind] - tp[kind])
    gold_types = {kind for (_, kind), counts in cells.items() if counts.support}
    predicted_types = {kind for (_, kind), counts in cells.items() if counts.tp + counts.fp}
    require_same_type_names([(prediction, predicted_types), (gold, gold_types)], rules.task)
    domains = () if list(tallies) == [NO_DOMAIN] else tuple(tallies)
    return Score(cells, domains, signature=rules.signature([prediction], gold, gold_types))


def micro(predictions: Iterable[Sentence], gold: Iterable[Sentence], task: Task | None = None) -> Counts:
    """The counts of sentences that are known to be aligned, as `task` would be answered and scored."""
    rules, total = Rules.of(task), Counts()
    for ours, theirs in zip(predictions, gold, strict=True):
        if task and not task.asks(theirs):
            continue
        predicted, true = (task.answer(ours) if task else ours).view(rules.nesting), theirs.view(rules.nesting)
        right = len(rules.right(predicted, true))
        total += Counts(right, len(predicted) - right, len(true) - right)
    return total
