"""What counts as right, and the signature that says so."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from typing import get_args

from scorer.corpus import Corpus, Match, Nesting
from scorer.problem import require_choice
from scorer.relations.pair import negative_of
from scorer.spans import Span
from scorer.task import Task

# Raised whenever the same files could get another score.
METRIC_VERSION = 2


@dataclass(frozen=True)
class Rules:
    nesting: Nesting = "outer"
    match: Match = "exact"
    ignore_tokens: bool = False
    task: Task | None = None

    @classmethod
    def of(
        cls, task: Task | None, nesting: Nesting | None = None, match: Match | None = None, ignore_tokens: bool = False
    ) -> "Rules":
        """The task's, but for what is given."""
        nesting, match = nesting or (task.nesting if task else "outer"), match or (task.match if task else "exact")
        require_choice(nesting, get_args(Nesting), "a view of nesting")
        require_choice(match, get_args(Match), "a way to match")
        return cls(nesting, match, ignore_tokens, task)

    def right(self, predicted: Sequence[Span], gold: Sequence[Span]) -> Collection[Span]:
        """The predicted spans that have a gold one of their own."""
        if predicted == gold:
            return predicted
        if self.match == "exact":
            return set(predicted).intersection(gold)
        return [
            span
            for kind in {span.type for span in gold}
            for span in _overlapping(*([span for span in side if span.type == kind] for side in (predicted, gold)))
        ]

    def signature(self, predictions: Iterable[Corpus], gold: Corpus, gold_types: Iterable[str]) -> str:
        """All that decides a score besides the files. Only a task can call a view official, and only of its types."""
        if gold.kind == "relations":
            return f"relation-f1|v:{METRIC_VERSION}|negative:{negative_of(gold, *predictions) or 'none'}"
        task = self.task
        defined = task and task.official and task.fits(gold_types) and (task.nesting, task.match, "conlleval")
        forgiven = ",".join(sorted({difference for corpus in predictions for difference in corpus.forgiven}))
        parts = {
            "v": METRIC_VERSION,
            "view": "official" if defined == (self.nesting, self.match, gold.repair) else "unofficial",
            "nesting": self.nesting,
            "repair": gold.repair,
            "tokens": "ignored" if self.ignore_tokens else "checked",
            "match": self.match != "exact" and self.match,
            "forgiven": forgiven,
        }
        return "|".join(["span-f1", *(f"{name}:{value}" for name, value in parts.items() if value)])


def _overlapping(predicted: Sequence[Span], gold: Sequence[Span]) -> list[Span]:
    """A largest one-to-one matching: whichever span ends first takes the partner that ends first."""
    everything = [(span, side) for side, spans in enumerate((predicted, gold)) for span in spans]
    unbegun = sorted(everything, key=lambda entry: -entry[0].start)
    begun: tuple[list[tuple[int, Span]], ...] = ([], [])
    settled, matched = set(), []
    for span, side in sorted(everything, key=lambda entry: entry[0].end):
        while unbegun and unbegun[-1][0].start < span.end:
            other, its_side = unbegun.pop()
            heappush(begun[its_side], (other.end, other))
        while (span, side) not in settled and begun[1 - side]:
            _, partner = heappop(begun[1 - side])
            if (partner, 1 - side) not in settled:
                settled |= {(span, side), (partner, 1 - side)}
                matched.append(partner if side else span)
        settled.add((span, side))
    return matched
