"""What a task ranks by, as the `[metric]` table of its file states it.

A metric turns the counts of each unit, such as a sentence or a document, into statistics. It then turns any sum of
those statistics into a score. Scoring sums all the units, and the bootstrap sums resampled ones.
"""

from collections.abc import Collection, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any, Literal, get_args

import msgspec
from msgspec.structs import replace

from scorer.corpus import Nesting
from scorer.metric.counts import Counts
from scorer.problem import require_choice

Match = Literal["exact", "overlap", "token", "character"]
Average = Literal["micro", "macro", "document"]
Measure = Literal["f", "iou"]
TypeChoice = Literal["all", "gold"]
# What is counted. In the strict view of relations, the types of both mentions must be right too.
View = Literal["entities", "relations", "strict_relations"]
# A number, or a NumPy array that holds one for each resample.
Numbers = Any


class Metric(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What a task ranks by. The default is micro-F1 of exact spans.

    Where documents have relations, the keys from `measure` to `skip_documents_without_gold` describe the figure that
    `rank_by` names.
    """

    match: Match | None = None
    """`exact` requires the type, the start and the end to be right. `overlap` requires an overlap with a gold entity of
    the same type, one to one. `token` and `character` count the tokens or characters that each type covers. If it is
    not set, the task's own key holds, which is `exact` by default."""
    nesting: Nesting | None = None
    """Whether an entity inside another of the same type counts (`all`) or not (`outer`). Identical spans count once. If
    it is not set, the task's own key holds, which is `outer` by default."""
    measure: Measure = "f"
    """The F-score, or intersection over union, which is TP / (TP + FP + FN)."""
    beta: float = 1.0
    """In the F-score, recall matters this many times as much as precision."""
    average: Average = "micro"
    """`micro` measures all counts together, `macro` is the mean over types, and `document` is the mean over documents.
    A document with no gold and no predicted entity scores 1."""
    types: TypeChoice | tuple[str, ...] = "all"
    """The types that count. `all` means those in gold or in the prediction. With `gold`, a prediction of a type that
    gold lacks costs nothing. In a macro average over a list, a type that occurs nowhere scores 0, as in scikit-learn.
    """
    ignored_types: tuple[str, ...] = ()
    """Types that never count. One that the task lacks is refused only if it looks like a misspelling."""
    skip_documents_without_gold: bool = False
    """Predictions in documents that have no gold entity are not counted."""
    rank_by: View | None = None
    """The figure that is ranked where documents have relations. If it is not set, that is `relations`."""
    symmetric: tuple[str, ...] = ()
    """It is filled in from the task's key of this name."""
    last_label_only: bool = False
    """It is filled in from the task's key of this name."""

    def __post_init__(self) -> None:
        require_choice(self.match or "exact", get_args(Match), "a way to match")
        require_choice(self.nesting or "outer", get_args(Nesting), "a view of nesting")
        require_choice(self.measure, get_args(Measure), "a measure")
        require_choice(self.average, get_args(Average), "an average")
        require_choice(self.rank_by or "entities", get_args(View), "a figure to rank by")
        if isinstance(self.types, str):
            require_choice(self.types, get_args(TypeChoice), "a choice of types")
        elif not set(self.types).difference(self.ignored_types):
            raise ValueError("the metric has no type left to count")
        if not 0.1 <= self.beta <= 10:
            raise ValueError("beta must be from 0.1 to 10")
        if self.measure == "iou" and self.beta != 1:
            raise ValueError('beta belongs to measure = "f", and not to "iou"')

    @property
    def counts_relations(self) -> bool:
        """Whether the figure is that of the relations in documents. Given pairs have only one figure."""
        return self.rank_by in ("relations", "strict_relations")

    def plain(self) -> "Metric":
        """Return micro-F1 over all types and documents, with the same rules for what is right."""
        kept = ("match", "nesting", "rank_by", "symmetric", "last_label_only")
        return Metric(**{key: getattr(self, key) for key in kept})

    def of_view(self, view: View) -> "Metric":
        """Return the metric of one view. If entities are ranked, relations get plain micro-F1, and the reverse."""
        own = self if self.counts_relations == (view != "entities") else self.plain()
        if view == "entities":
            return replace(own, rank_by=None, symmetric=(), last_label_only=False)
        return replace(own, rank_by=view, match="exact", nesting="outer")

    @property
    def listed_types(self) -> tuple[str, ...]:
        return () if isinstance(self.types, str) else tuple(self.types)

    def require_types_among(self, known: Collection[str]) -> None:
        """Raise ValueError for a misspelled type, which would change the score unnoticed.

        An ignored type may be one that only the test set has, so it is refused only if it resembles a known one.
        """
        for name in sorted({*self.listed_types, *self.ignored_types}.difference(known)):
            meant = next((other for other in known if _resembles(name, other)), None)
            if meant or name in self.listed_types:
                remedy = f"Write {meant}, or add" if meant else "Add"
                message = f"the metric names {name}, which is not a type that the task scores."
                raise ValueError(f"{message} {remedy} {name} to the task's types")

    def counted_types(self, in_gold: Collection[str], predicted: Collection[str]) -> list[str]:
        """Return the types that count in a file, in alphabetical order."""
        types = set(self.listed_types or in_gold)
        if self.types == "all":
            types.update(predicted)
        return sorted(types.difference(self.ignored_types))

    @property
    def error_weights(self) -> tuple[float, float]:
        """Every measure is TP / (TP + a·FP + b·FN). Return a and b."""
        if self.measure == "iou":
            return 1.0, 1.0
        return 1 / (1 + self.beta**2), self.beta**2 / (1 + self.beta**2)

    def measured(self, tp: Numbers, fp: Numbers, fn: Numbers) -> Numbers:
        """Return the F-score or the intersection over union of these counts, or 0 where nothing is counted."""
        fp_weight, fn_weight = self.error_weights
        return _ratio(tp, tp + fp_weight * fp + fn_weight * fn)

    def statistics(self, counts: Mapping[str, Counts], types: Sequence[str]) -> list[float]:
        """Return the statistics of one unit, given its counts by type and the types that count in the whole file."""
        if self.average == "macro":
            by_type = [counts.get(name, NOTHING_COUNTED) for name in types]
            return [number for one in by_type for number in (one.tp, one.fp, one.fn)]
        tp = fp = fn = 0
        for name, one in counts.items():
            if name in types:
                tp, fp, fn = tp + one.tp, fp + one.fp, fn + one.fn
        if self.average == "micro":
            return [tp, fp, fn]
        # A document that rightly has no entity is a perfect answer.
        return [self.measured(tp, fp, fn) if tp + fp + fn else 1.0, 1]

    def score(self, totals: Sequence[Numbers]) -> Numbers:
        """Return the score of a sum of units' statistics."""
        if self.average == "micro":
            return self.measured(*totals)
        if self.average == "document":
            sum_of_scores, documents = totals
            return _ratio(sum_of_scores, documents)
        by_type = list(zip(totals[0::3], totals[1::3], totals[2::3], strict=True))
        if self.types == "all":
            terms = sum(tp + fp + fn > 0 for tp, fp, fn in by_type)
        elif self.types == "gold":
            terms = sum(tp + fn > 0 for tp, _, fn in by_type)
        else:
            terms = len(by_type)
        return _ratio(sum(self.measured(*counts) for counts in by_type), terms)

    @property
    def is_micro_f1(self) -> bool:
        """Whether the score is the plain F1 of the counts, whatever they count."""
        return self.average == "micro" and self.measure_name == "F1"

    @property
    def measure_name(self) -> str:
        return "IoU" if self.measure == "iou" else f"F{self.beta:g}"

    @property
    def name(self) -> str:
        """The name in tables and messages, such as "F1", "macro-F2 by token" or "strict relation F1"."""
        return self._named("")

    def _named(self, micro: str) -> str:
        view = {"relations": "relation ", "strict_relations": "strict relation "}.get(self.rank_by or "", "")
        average = {"micro": micro, "macro": "macro-", "document": "per-document "}[self.average]
        match = "" if self.match in (None, "exact") else f" by {self.match}"
        return view + average + self.measure_name + match

    @property
    def full_name(self) -> str:
        """The name with its average spelled out, for readers who do not know the task."""
        return self._named("micro-")

    @property
    def title(self) -> str:
        """The name at the start of a heading."""
        return self.name[0].upper() + self.name[1:]

    @property
    def description(self) -> str:
        """The name, with all else that is not at its default. Records compare metrics by this text."""
        parts = {"nesting": "all"} if self.nesting == "all" else {}
        parts |= {key: value for key, value in self.signature_parts().items() if key not in ("measure", "average")}
        details = " ".join(f"{key}:{value}" for key, value in parts.items())
        return f"{self.name} ({details})" if details else self.name

    def signature_parts(self) -> dict[str, str]:
        """Return what differs from micro-F1 over all types and documents."""
        parts = {}
        if self.measure_name != "F1":
            parts["measure"] = self.measure_name.lower()
        if self.average != "micro":
            parts["average"] = self.average
        if self.types != "all":
            parts["types"] = ",".join(sorted(self.listed_types)) or "gold"
        if self.ignored_types:
            parts["ignored"] = ",".join(sorted(self.ignored_types))
        if self.skip_documents_without_gold:
            parts["documents"] = "with-gold"
        if self.symmetric:
            parts["symmetric"] = ",".join(sorted(self.symmetric))
        if self.last_label_only:
            parts["labels"] = "last"
        return parts


NOTHING_COUNTED = Counts()
MICRO_F1 = Metric(match="exact", nesting="outer")


def _resembles(name: str, other: str) -> bool:
    short, long = sorted((name.casefold(), other.casefold()), key=len)
    return long.startswith(short) or SequenceMatcher(None, short, long).ratio() >= 0.75


def _ratio(part: Numbers, whole: Numbers) -> Numbers:
    """Divide, with 0 for 0 / 0. An `if` would not serve arrays."""
    return part / (whole + (whole == 0))
