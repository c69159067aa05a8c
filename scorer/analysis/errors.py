"""Where a prediction loses its points. Every breakdown adds up to the scorer's counts."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

from scorer.alignment import align
from scorer.analysis.mistakes import CLASSES, FINE_CLASSES, Mistake, fine_class, mistakes
from scorer.corpus import Corpus, Nesting, Sentence
from scorer.inputs import AnyTask
from scorer.metric.counts import Counts
from scorer.metric.rules import Rules
from scorer.metric.scoring import score_aligned
from scorer.result import Result
from scorer.spans import enclosed
from scorer.task import as_task, task_for

NOTHING = "(none)"
LENGTHS = ("1", "2", "3", "4", "5+")


@dataclass
class RepeatedError:
    """One error by its class, types and text, with its first place in the gold file."""

    kind: str
    gold_type: str | None
    gold_text: str | None
    predicted_type: str | None
    predicted_text: str | None
    path: str
    line: int | None
    count: int = 0


@dataclass(frozen=True, repr=False)
class ErrorAnalysis(Result):
    overall: Counts
    top: int = 20  # how many frequent errors are listed
    classes: dict[str, Counts] = field(default_factory=lambda: dict.fromkeys(CLASSES, Counts()))
    # (gold type, predicted type): right spans and paired errors; NOTHING stands for the missing side.
    confusion: Counter[tuple[str, str]] = field(default_factory=Counter)
    by_nesting: dict[str, Counts] = field(default_factory=lambda: dict.fromkeys(("outer", "inner"), Counts()))
    by_length: dict[str, Counts] = field(default_factory=lambda: dict.fromkeys(LENGTHS, Counts()))
    by_seen: dict[str, Counts] = field(default_factory=dict)
    by_placing: dict[str, Counts] = field(default_factory=dict)  # of relations: how their mentions were found
    fine_classes: dict[str, int] = field(default_factory=dict)
    repeated: dict[tuple[str | None, ...], RepeatedError] = field(default_factory=dict)

    @property
    def most_frequent(self) -> list[RepeatedError]:
        return sorted(self.repeated.values(), key=lambda error: -error.count)[: self.top]

    def figures(self) -> dict[str, Any]:
        confusion: dict[str, dict[str, int]] = {}
        for (gold, predicted), count in sorted(self.confusion.items()):
            confusion.setdefault(gold, {})[predicted] = count
        breakdowns = {"by_nesting": self.by_nesting, "by_length": self.by_length, "by_seen": self.by_seen}
        if self.by_placing:
            breakdowns["by_placing"] = self.by_placing
        return {
            "overall": self.overall.as_dict(),
            "classes": {name: {"fp": counts.fp, "fn": counts.fn} for name, counts in self.classes.items()},
            "confusion": confusion,
            **{key: {name: counts.as_dict() for name, counts in rows.items()} for key, rows in breakdowns.items()},
            "fine_classes": self.fine_classes,
            "most_frequent": [asdict(error) for error in self.most_frequent],
        }

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame.from_dict(self.figures()["classes"], orient="index")


def analyse_errors(
    prediction: Corpus,
    gold: Corpus,
    train: Iterable[Corpus] = (),
    *,
    task: AnyTask = None,
    top: int = 20,
    nesting: Nesting | None = None,
    ignore_tokens: bool = False,
) -> ErrorAnalysis:
    """Class the errors among exact spans. A mention is seen if its words are an entity of any type in `train`."""
    task = as_task(task)
    rules = Rules.of_exact_spans(task, nesting, ignore_tokens)
    prediction, gold = align(prediction, gold.require_entities("gold"), ignore_tokens=ignore_tokens)
    scored = score_aligned(prediction, gold, rules)
    subtypes = task_for(scored.by_type, task).parents
    seen = {s.tokens[span.start : span.end] for corpus in train for s in corpus for span in s.view("all")}
    analysis = ErrorAnalysis(
        scored.overall,
        top,
        by_seen=dict.fromkeys(("seen", "unseen") if seen else (), Counts()),
        fine_classes=dict.fromkeys(FINE_CLASSES if subtypes else (), 0),
        signature=scored.signature,
    )
    for ours, theirs in zip(prediction, gold, strict=True):
        predicted, true = ours.view(rules.nesting), theirs.view(rules.nesting)
        right = set(predicted).intersection(true)
        analysis.confusion.update((span.type, span.type) for span in right)
        for spans, wrong in ((true, Counts(fn=1)), (predicted, Counts(fp=1))):
            inner = enclosed(spans)
            for span in spans if wrong.fn else set(spans) - right:
                outcome = Counts(tp=1) if span in right else wrong
                analysis.by_nesting["inner" if span in inner else "outer"] += outcome
                analysis.by_length[LENGTHS[min(span.length, len(LENGTHS)) - 1]] += outcome
                if seen:
                    analysis.by_seen["seen" if theirs.tokens[span.start : span.end] in seen else "unseen"] += outcome
        for mistake in mistakes(predicted, true, subtypes):
            _record(analysis, mistake, theirs)
            if subtypes and mistake.gold:
                analysis.fine_classes[fine_class(mistake.gold, mistake.predicted, predicted, subtypes)] += 1
    return analysis


def _record(analysis: ErrorAnalysis, mistake: Mistake, sentence: Sentence) -> None:
    kind, gold, predicted = mistake
    analysis.classes[kind] += Counts(fp=int(predicted is not None), fn=int(gold is not None))
    analysis.confusion[gold.type if gold else NOTHING, predicted.type if predicted else NOTHING] += 1
    theirs = (gold.type, sentence.mention(gold)) if gold else (None, None)
    ours = (predicted.type, sentence.mention(predicted)) if predicted else (None, None)
    line = sentence.line(min(span.start for span in (gold, predicted) if span))
    error = RepeatedError(kind, theirs[0], theirs[1], ours[0], ours[1], sentence.path, line)
    analysis.repeated.setdefault((kind, *theirs, *ours), error).count += 1
