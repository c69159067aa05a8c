"""A paper's tables: several systems by type or by domain, and their mean over seeds."""

import re
import statistics
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from scorer.metric.scoring import Score
from scorer.problem import Problem
from scorer.result import Result

OVERALL = "(micro)"
SEED = re.compile(r"[-_.]?seed[-_=]?\d+")


@dataclass(frozen=True)
class Part:
    """`f1` is by system. It is None where there is nothing to count: no gold, and no prediction."""

    name: str
    support: int
    f1: dict[str, float | None]


@dataclass(frozen=True, repr=False)
class Breakdown(Result):
    by: str
    parts: list[Part]

    def figures(self) -> dict[str, Any]:
        return {"by": self.by, "parts": [asdict(part) for part in self.parts]}

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame.from_dict({p.name: {"support": p.support} | p.f1 for p in self.parts}, orient="index")


@dataclass(frozen=True)
class Spread:
    """Means over the `runs`. `deviation` is that of a sample, so one run has none."""

    name: str
    runs: list[str]
    precision: float
    recall: float
    f1: float
    deviation: float | None
    lowest: float
    highest: float


@dataclass(frozen=True, repr=False)
class OverSeeds(Result):
    systems: list[Spread]

    def figures(self) -> dict[str, Any]:
        return {"systems": [asdict(system) for system in self.systems]}

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame(self.figures()["systems"]).set_index("name")


def breakdown(scores: Mapping[str, Score], by: str) -> Breakdown:
    """`by` is "type" or "domain". The systems keep their order."""
    counted = {name: score.by_type if by == "type" else score.by_domain for name, score in scores.items()}
    names = list(dict.fromkeys(part for parts in counted.values() for part in parts))
    if not names:
        raise Problem(None, None, "the gold has no domains. Give a folder of domain files, or use `by='type'`.")
    parts = []
    for part in sorted(names) if by == "type" else names:
        own = {name: counted[name].get(part) for name in scores}
        f1 = {name: counts.f1 if counts and counts.support + counts.fp else None for name, counts in own.items()}
        parts.append(Part(part, max(counts.support for counts in own.values() if counts), f1))
    support = next(iter(scores.values())).overall.support
    parts.append(Part(OVERALL, support, {name: score.overall.f1 for name, score in scores.items()}))
    return Breakdown(by, parts, signature=_signature(scores))


def over_seeds(scores: Mapping[str, Score]) -> OverSeeds:
    """Predictions whose names differ only in `-seedN` are one system's."""
    groups = defaultdict(list)
    for name in scores:
        groups[SEED.sub("", name) or "seeds"].append(name)
    if len(groups) == len(scores):
        raise Problem(None, None, "no two of these names differ only in their seed. Name them like crf-seed1.")
    systems = []
    for system, runs in groups.items():
        counts = [scores[run].overall for run in runs]
        precision, recall, f1 = ([getattr(one, rate) for one in counts] for rate in ("precision", "recall", "f1"))
        deviation = statistics.stdev(f1) if len(runs) > 1 else None
        means = statistics.mean(precision), statistics.mean(recall), statistics.mean(f1)
        systems.append(Spread(system, runs, *means, deviation, min(f1), max(f1)))
    return OverSeeds(systems, signature=_signature(scores))


def _signature(scores: Mapping[str, Score]) -> str:
    """The longest has all that any prediction was forgiven."""
    return max((score.signature for score in scores.values()), key=len)
