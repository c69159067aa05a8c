"""The official metric: exact spans, counted first and divided last."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, get_args

from scorer.alignment import require_aligned, require_one_spelling
from scorer.corpus import Corpus, Nesting, Sentence
from scorer.inputs import Annotations, as_corpora
from scorer.problem import Problem, choices
from scorer.result import Result

if TYPE_CHECKING:
    import pandas

# Raised whenever the same files could get another score.
METRIC_VERSION = 1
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
    prediction: Annotations, gold: Annotations, *, nesting: Nesting = "outer", ignore_tokens: bool = False
) -> Score:
    """Score paths, corpora, sentences or lists of tag lists. Unlike in seqeval, the prediction comes first.

    Domains come from the gold side.
    """
    if nesting not in get_args(Nesting):
        raise Problem(None, None, f"{nesting} is not a view of nesting. {choices(nesting, get_args(Nesting))}")
    prediction, gold = as_corpora(prediction, gold)
    require_aligned(prediction, gold.require_entities("gold"), ignore_tokens=ignore_tokens)
    tallies: dict[str, tuple[list[str], list[str], list[str]]] = defaultdict(lambda: ([], [], []))
    for ours, theirs in zip(prediction, gold, strict=True):
        tp, fp, fn = tallies[theirs.domain or NO_DOMAIN]
        missing = set(theirs.view(nesting))
        for span in ours.view(nesting):
            (tp if span in missing else fp).append(span.type)
            missing.discard(span)
        fn.extend([span.type for span in missing])
    cells = {}
    for domain, lists in tallies.items():
        right, spurious, missed = map(Counter, lists)
        for kind in sorted({*right, *spurious, *missed}):
            cells[domain, kind] = Counts(right[kind], spurious[kind], missed[kind])
    predicted = {kind for (_, kind), counts in cells.items() if counts.tp + counts.fp}
    require_one_spelling([(prediction, predicted), (gold, {kind for (_, kind), c in cells.items() if c.support})])
    domains = () if list(tallies) == [NO_DOMAIN] else tuple(tallies)
    return Score(cells, domains, signature=signature(gold, nesting, ignore_tokens))


def micro(predictions: Iterable[Sentence], gold: Iterable[Sentence]) -> Counts:
    """The official counts of sentences that are known to be aligned."""
    return sum((Counts.of(ours.spans, theirs.spans) for ours, theirs in zip(predictions, gold, strict=True)), Counts())


def signature(gold: Corpus, nesting: Nesting, ignore_tokens: bool) -> str:
    """All that decides a score besides the files."""
    view = "official" if (nesting, gold.repair) == ("outer", "conlleval") else "unofficial"
    tokens = "ignored" if ignore_tokens else "checked"
    return f"span-f1|v:{METRIC_VERSION}|view:{view}|nesting:{nesting}|repair:{gold.repair}|tokens:{tokens}"
