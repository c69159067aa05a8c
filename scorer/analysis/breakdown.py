"""A paper's tables: several systems by type or by domain, and their mean over seeds."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from statistics import mean, stdev
from typing import Any

from scorer.metric.definition import Metric
from scorer.metric.scoring import Score
from scorer.problem import Problem
from scorer.result import Result

SEED = re.compile(r"[-_.]?seed[-_=]?\d+")


@dataclass(frozen=True)
class Part:
    """`score` has each system's figure under the metric, and `f1` its micro-F1.

    Both are None where there is nothing to count: no gold, and no prediction.
    """

    name: str
    support: int
    score: dict[str, float | None]
    f1: dict[str, float | None]


@dataclass(frozen=True, repr=False)
class Breakdown(Result):
    metric: Metric
    by: str
    parts: list[Part]

    def figures(self) -> dict[str, Any]:
        return {"metric": self.metric.name, "by": self.by, "parts": [asdict(part) for part in self.parts]}

    def to_pandas(self) -> Any:
        import pandas

        rows = {part.name: {"support": part.support} | part.score for part in self.parts}
        return pandas.DataFrame.from_dict(rows, orient="index")


@dataclass(frozen=True)
class Spread:
    """Means over the `runs`. `deviation`, `lowest` and `highest` are those of `score`, the metric's figure.

    The deviation is that of a sample, so one run has none.
    """

    name: str
    runs: list[str]
    precision: float
    recall: float
    f1: float
    score: float
    deviation: float | None
    lowest: float
    highest: float


@dataclass(frozen=True, repr=False)
class OverSeeds(Result):
    metric: Metric
    systems: list[Spread]

    def figures(self) -> dict[str, Any]:
        return {"metric": self.metric.name, "systems": [asdict(system) for system in self.systems]}

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame(self.figures()["systems"]).set_index("name")


def breakdown(scores: Mapping[str, Score], by: str) -> Breakdown:
    """Return a part for each "type" or each "domain", and a last one for the whole. The systems keep their order.

    Where documents have relations, the parts are those of the view that is ranked.
    """
    signature, scores = _signature(scores), {name: score.ranked for name, score in scores.items()}
    first = next(iter(scores.values()))
    if by == "domain" and not first.domains:
        raise Problem(None, None, "the gold has no domains. Give a folder of domain files, or use `by='type'`.")
    names = sorted({name for score in scores.values() for name in score.types}) if by == "type" else first.domains
    whole = Part(
        "(micro)" if first.metric.name == "F1" else f"({first.metric.name})",
        first.overall.support,
        {system: score.value for system, score in scores.items()},
        {system: score.overall.f1 for system, score in scores.items()},
    )
    parts = [_part(scores, by, name) for name in names]
    return Breakdown(first.metric, by, [*parts, whole], signature=signature)


def _part(scores: Mapping[str, Score], by: str, name: str) -> Part:
    values: dict[str, float | None] = dict.fromkeys(scores)
    f1: dict[str, float | None] = dict.fromkeys(scores)
    support = 0
    for system, score in scores.items():
        counts = (score.by_type if by == "type" else score.by_domain).get(name)
        if counts and counts.support + counts.fp:
            values[system] = (score.value_by_type if by == "type" else score.value_by_domain)[name]
            f1[system], support = counts.f1, counts.support
    return Part(name, support, values, f1)


def over_seeds(scores: Mapping[str, Score]) -> OverSeeds:
    """Group the predictions whose names differ only in `-seedN`, and return each group's means."""
    groups = defaultdict(list)
    for name in scores:
        groups[SEED.sub("", name) or "seeds"].append(name)
    if len(groups) == len(scores):
        raise Problem(None, None, "no two of these names differ only in their seed. Name them like crf-seed1.")
    systems = []
    for system, runs in groups.items():
        counts, values = [scores[run].ranked.overall for run in runs], [scores[run].value for run in runs]
        spread = Spread(
            name=system,
            runs=runs,
            precision=mean(one.precision for one in counts),
            recall=mean(one.recall for one in counts),
            f1=mean(one.f1 for one in counts),
            score=mean(values),
            deviation=stdev(values) if len(runs) > 1 else None,
            lowest=min(values),
            highest=max(values),
        )
        systems.append(spread)
    return OverSeeds(next(iter(scores.values())).metric, systems, signature=_signature(scores))


def _signature(scores: Mapping[str, Score]) -> str:
    """Return the longest signature, which has all that any prediction was forgiven."""
    return max((score.signature for score in scores.values()), key=len)
