"""The metric that one call uses, and the signature that says so."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import msgspec

from scorer.corpus import Corpus, Nesting
from scorer.metric.definition import MICRO_F1, Average, Match, Metric, View
from scorer.metric.matching import BY_POSITION
from scorer.problem import Problem
from scorer.relations.pair import negative_of
from scorer.task import Task

# Raised whenever the same files could get another score.
METRIC_VERSION = 2
# What a model is judged by.
Target = Literal["entities", "relations"]


def metric_of(task: Task | None, of: Target = "entities") -> Metric:
    """Return the metric by which the task judges entities (or given pairs), or the relations of documents."""
    rules = Rules.of(task)
    return rules.relation_metric if of == "relations" else rules.metric


def ranked_metric(task: Task | None) -> Metric:
    """Return the metric of the figure that the task ranks by."""
    return Rules.of(task).ranked_metric


def description_of(task: Task | None) -> str:
    """Return the text by which records compare the task's whole metric, of entities and of relations."""
    rules = Rules.of(task)
    if not rules.stated.rank_by:
        return rules.metric.description
    other = rules.metric if rules.stated.counts_relations else rules.relation_metric
    return f"{rules.ranked_metric.description}, then {other.description}"


@dataclass(frozen=True)
class Rules:
    """All that decides a score besides the files. `stated` is the whole metric, of which each view takes its part.

    `scores_relations` says that the gold's documents have relations which the task asks for. `for_gold` sets it.
    """

    stated: Metric = MICRO_F1
    ignore_tokens: bool = False
    task: Task | None = None
    scores_relations: bool = False

    @classmethod
    def of(
        cls,
        task: Task | None,
        metric: Metric | None = None,
        *,
        nesting: Nesting | None = None,
        match: Match | None = None,
        average: Average | None = None,
        rank_by: View | None = None,
        ignore_tokens: bool = False,
    ) -> "Rules":
        """Return the task's rules, in which whatever is given here takes the place of what the task says."""
        stated = _completed(metric or (task.metric if task else MICRO_F1), task)
        if rank_by and not metric and stated.counts_relations != (rank_by != "entities"):
            stated = stated.plain()  # the task's types and average are those of the other view
        given = {"nesting": nesting, "match": match, "average": average, "rank_by": rank_by}
        settings = msgspec.structs.asdict(stated)
        settings.update((name, value) for name, value in given.items() if value)
        return cls(Metric(**settings), ignore_tokens, task)

    @classmethod
    def of_exact_spans(cls, task: Task | None, nesting: Nesting | None, ignore_tokens: bool) -> "Rules":
        """Return the rules of an analysis that looks at every exact span and relation, whatever the task ranks by."""
        plain = cls.of(task, nesting=nesting, match="exact").stated.plain()
        return cls(msgspec.structs.replace(plain, rank_by=None), ignore_tokens, task)

    def for_gold(self, gold: Corpus) -> "Rules":
        """Return these rules, in which the gold has settled what is scored, and what is ranked if nothing else has."""
        if gold.kind == "relations":
            return replace(self, stated=msgspec.structs.replace(self.stated, rank_by=None))
        is_asked = not self.task or not self.task.passes_relations_over or self.stated.counts_relations
        if not is_asked or not gold.relation_labels:
            return replace(self, scores_relations=False)
        stated = msgspec.structs.replace(self.stated, rank_by=self.stated.rank_by or "relations")
        return replace(self, stated=stated, scores_relations=True)

    def scores_entities(self, prediction: Corpus, gold: Corpus) -> bool:
        """Entities that the test set gives are no answers, and a table of relations has none of its own."""
        if not self.scores_relations:
            return True
        return not (self.task and self.task.given) and prediction.layout.own_entities and gold.layout.own_entities

    @property
    def metric(self) -> Metric:
        """The metric of entities, or of given pairs."""
        return self.stated.of_view("entities")

    @property
    def relation_metric(self) -> Metric:
        """The metric of the relations in documents. It is the strict one only if that is ranked."""
        return self.stated.of_view("strict_relations" if self.stated.rank_by == "strict_relations" else "relations")

    @property
    def ranked_metric(self) -> Metric:
        return self.relation_metric if self.stated.counts_relations else self.metric

    @property
    def nesting(self) -> Nesting:
        return self.stated.nesting or "outer"

    def require_countable(self, gold: Corpus) -> None:
        """Refuse a gold on which the metric cannot be measured."""
        match, ranked = self.metric.match, self.ranked_metric
        if gold.kind == "relations" and match in BY_POSITION:
            raise Problem(gold.path, None, f"has relations, which cannot be matched by {match}. Use `match='exact'`.")
        if match == "character" and not gold.has_words:
            raise Problem(gold.path, None, "has tags alone, so no characters can be counted. Give it its words.")
        if ranked.counts_relations and not gold.relation_labels:
            message = "has no relations, but they are what is ranked. Give a file with relations, or"
            raise Problem(gold.path, None, f"{message} `rank_by='entities'`.")
        if ranked.listed_types or ranked.ignored_types:
            types = gold.relation_labels if ranked.counts_relations else gold.types
            if types.isdisjoint(ranked.counted_types(types, ())):
                message = f"has none of the types that the metric counts, but only {', '.join(sorted(types))}."
                raise Problem(gold.path, None, f"{message} Give this task's data, or correct its [metric] table.")

    def signature(self, predictions: Iterable[Corpus], gold: Corpus, gold_types: Iterable[str]) -> str:
        if gold.kind == "relations":
            name, parts = "relation-f1", {"negative": negative_of(gold, *predictions) or "none"}
        else:
            name, parts = "span-f1", self._span_parts(predictions, gold, gold_types)
        if self.scores_relations:
            name = "span-and-relation-f1"
            parts |= {"rank-by": self.stated.rank_by or "entities", **self.stated.signature_parts()}
        parts = {"v": str(METRIC_VERSION), **parts, **self.ranked_metric.signature_parts()}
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
        is_own_metric = self.ranked_metric == ranked_metric(self.task) and self.metric == metric_of(self.task)
        return self.task.fits(gold_types) and is_own_metric and gold.repair == "conlleval"


def _completed(metric: Metric, task: Task | None) -> Metric:
    """Return the metric with the task's keys wherever it states none itself."""
    match = metric.match or (task.match if task else "exact")
    nesting = metric.nesting or (task.nesting if task else "outer")
    metric = msgspec.structs.replace(metric, match=match, nesting=nesting)
    if not task or not task.relations:
        return metric
    return msgspec.structs.replace(
        metric,
        rank_by=metric.rank_by or "relations",
        symmetric=tuple(sorted({*metric.symmetric, *task.symmetric})),
        last_label_only=metric.last_label_only or task.last_label_only,
    )
