"""The metric that one call uses, and the signature that says so."""

from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from scorer.corpus import Corpus, Nesting
from scorer.metric.definition import MICRO_F1, Average, Match, Metric
from scorer.metric.matching import BY_POSITION
from scorer.problem import Problem
from scorer.relations.pair import negative_of
from scorer.task import Task

# Raised whenever the same files could get another score.
METRIC_VERSION = 2


def metric_of(task: Task | None, metric: Metric | None = None) -> Metric:
    """Return this metric or else the task's, with the task's `match` and `nesting` where it states none itself."""
    metric = metric or (task.metric if task else MICRO_F1)
    match = metric.match or (task.match if task else "exact")
    nesting = metric.nesting or (task.nesting if task else "outer")
    return msgspec.structs.replace(metric, match=match, nesting=nesting)


@dataclass(frozen=True)
class Rules:
    """All that decides a score besides the files."""

    metric: Metric = MICRO_F1
    ignore_tokens: bool = False
    task: Task | None = None

    @classmethod
    def of(
        cls,
        task: Task | None,
        metric: Metric | None = None,
        *,
        nesting: Nesting | None = None,
        match: Match | None = None,
        average: Average | None = None,
        ignore_tokens: bool = False,
    ) -> "Rules":
        """Return the task's rules, in which whatever is given here takes the place of what the task says."""
        given = {"nesting": nesting, "match": match, "average": average}
        settings = msgspec.structs.asdict(metric_of(task, metric))
        settings.update((name, value) for name, value in given.items() if value)
        return cls(Metric(**settings), ignore_tokens, task)

    @classmethod
    def of_exact_spans(cls, task: Task | None, nesting: Nesting | None, ignore_tokens: bool) -> "Rules":
        """Return the rules of an analysis that looks at every exact span, whatever the task ranks by."""
        return cls.of(
            task, Metric(match="exact", nesting=nesting or metric_of(task).nesting), ignore_tokens=ignore_tokens
        )

    @property
    def nesting(self) -> Nesting:
        return self.metric.nesting or "outer"

    def require_countable(self, gold: Corpus) -> None:
        """Refuse a gold on which the metric cannot be measured."""
        match = self.metric.match
        if gold.kind == "relations" and match in BY_POSITION:
            raise Problem(gold.path, None, f"has relations, which cannot be matched by {match}. Use `match='exact'`.")
        if match == "character" and not gold.has_words:
            raise Problem(gold.path, None, "has tags alone, so no characters can be counted. Give it its words.")
        chooses_types = self.metric.listed_types or self.metric.ignored_types
        if chooses_types and (types := gold.types).isdisjoint(self.metric.counted_types(types, ())):
            message = f"has none of the types that the metric counts, but only {', '.join(sorted(types))}."
            raise Problem(gold.path, None, f"{message} Give this task's data, or correct its [metric] table.")

    def signature(self, predictions: Iterable[Corpus], gold: Corpus, gold_types: Iterable[str]) -> str:
        if gold.kind == "relations":
            name, parts = "relation-f1", {"negative": negative_of(gold, *predictions) or "none"}
        else:
            name, parts = "span-f1", self._span_parts(predictions, gold, gold_types)
        parts = {"v": str(METRIC_VERSION), **parts, **self.metric.signature_parts()}
        return "|".join([name, *(f"{key}:{value}" for key, value in parts.items())])

    def _span_parts(self, predictions: Iterable[Corpus], gold: Corpus, gold_types: Iterable[str]) -> dict[str, str]:
        parts = {
            "view": "official" if self._is_official(gold, gold_types) else "unofficial",
            "nesting": self.nesting,
            "repair": gold.repair,
            "tokens": "ignored" if self.ignore_tokens else "checked",
        }
        if self.metric.match and self.metric.match != "exact":
            parts["match"] = self.metric.match
        if forgiven := sorted({difference for corpus in predictions for difference in corpus.forgiven}):
            parts["forgiven"] = ",".join(forgiven)
        return parts

    def _is_official(self, gold: Corpus, gold_types: Iterable[str]) -> bool:
        """Only a task can call a view official, and only for its own types and its own metric."""
        if not self.task or not self.task.official:
            return False
        return self.task.fits(gold_types) and self.metric == metric_of(self.task) and gold.repair == "conlleval"
