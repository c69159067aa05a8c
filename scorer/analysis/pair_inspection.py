"""What a careful team checks in its given pairs on day one."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any

from scorer.analysis.findings import Findings
from scorer.corpus import Corpus
from scorer.relations.mentions import CASES, placed
from scorer.relations.pair import Pair, pairs_of
from scorer.result import Result
from scorer.task import Task, pair_task_of


@dataclass(frozen=True)
class Size:
    """`typed` pairs have both their types, and `with_offsets` both their places."""

    split: str
    sentences: int
    pairs: int
    negative: int
    typed: int
    with_offsets: int
    by_label: dict[str, int]


@dataclass(frozen=True)
class Shared:
    first: str
    second: str
    sentences: int
    pairs: int


@dataclass(frozen=True, repr=False)
class PairInspection(Result):
    """`findings` has, for each split, the pairs whose mentions are hard to place or whose label is doubtful."""

    sizes: list[Size]
    shared: list[Shared]
    findings: dict[str, dict[str, Findings]]

    def figures(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key not in ("signature", "stale")}

    def to_pandas(self) -> Any:
        import pandas

        return pandas.json_normalize(self.figures()["sizes"]).set_index("split")


def inspect_pairs(splits: Mapping[str, Corpus], task: Task | None, top: int) -> PairInspection:
    task = pair_task_of(list(splits.values()), task)
    pairs = {name: pairs_of(corpus) for name, corpus in splits.items()}
    sizes = [
        Size(
            name,
            len(splits[name].units()),
            len(ours),
            sum(pair.is_negative for pair in ours),
            sum(bool(pair.subject.type and pair.object.type) for pair in ours),
            sum(None not in (pair.subject.start, pair.object.start) for pair in ours),
            dict(sorted(Counter(pair.label for pair in ours if pair.label).items())),
        )
        for name, ours in pairs.items()
    ]
    whole = {name: {pair.identity.casefold() for pair in ours if pair.text} for name, ours in pairs.items()}
    texts = {name: {identity.partition("\t")[0] for identity in ours} for name, ours in whole.items()}
    return PairInspection(
        sizes,
        [Shared(a, b, len(texts[a] & texts[b]), len(whole[a] & whole[b])) for a, b in combinations(splits, 2)],
        {name: _findings(ours, task, top) for name, ours in pairs.items()},
        signature=f"inspection|relations|negative:{task.negative_label or 'none'}",
    )


def _findings(pairs: list[Pair], task: Task, top: int) -> dict[str, Findings]:
    found: dict[str, list[Pair]] = defaultdict(list, {case: [] for case in CASES})
    first_label: dict[tuple[Any, ...], str | None] = {}
    for pair in pairs:
        if not pair.text:
            continue
        for case in placed(pair).cases:
            found[case].append(pair)
        if first_label.setdefault(pair.content(labels=False), pair.label) != pair.label:
            found["labelled otherwise before"].append(pair)
        if pair.label and not task.suits(pair.label, pair.subject.type, pair.object.type):
            found["types do not fit the label"].append(pair)
    return {
        case: Findings(len(ours), [(pair.place(), f"{pair.subject.text} → {pair.object.text}") for pair in ours[:top]])
        for case, ours in found.items()
        if ours
    }
