"""Where a prediction loses its points. Every breakdown adds up to the scorer's counts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from scorer.alignment import align
from scorer.analysis.mistakes import CLASSES, FINE_CLASSES, Mistake, fine_class, mistakes
from scorer.analysis.relation_errors import (
    MISSED_ENTITY,
    PLACINGS,
    Outcome,
    mention_texts,
    placing,
    relation_classes,
    relation_outcomes,
)
from scorer.corpus import Corpus, Nesting, Sentence
from scorer.inputs import AnyTask
from scorer.metric.counts import Counts
from scorer.metric.links import written_links
from scorer.metric.rules import Rules
from scorer.metric.scoring import Score, score_aligned
from scorer.relations.mentions import CASES, placed
from scorer.relations.pair import Pair
from scorer.result import Result
from scorer.spans import enclosed
from scorer.task import as_task, task_for

NOTHING = "(none)"
FOUND_ONCE = "found once"
ENTITY_KEYS = ("by_nesting", "by_length", "fine_classes")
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
    """The errors among entities, or among given pairs. The relations of documents have an analysis of their own.

    In that one, `wrong_entity_type` counts the right relations that the strict view takes for wrong. Where the
    entities are given, the two analyses have the same figures.
    """

    overall: Counts
    top: int = 20  # how many frequent errors are listed
    classes: dict[str, Counts] = field(default_factory=lambda: dict.fromkeys(CLASSES, Counts()))
    # (gold type, predicted type): right spans and paired errors; NOTHING stands for the missing side.
    confusion: Counter[tuple[str, str]] = field(default_factory=Counter)
    by_nesting: dict[str, Counts] = field(default_factory=lambda: dict.fromkeys(("outer", "inner"), Counts()))
    by_length: dict[str, Counts] = field(default_factory=lambda: dict.fromkeys(LENGTHS, Counts()))
    by_seen: dict[str, Counts] = field(default_factory=dict)
    by_placing: dict[str, Counts] = field(default_factory=dict)  # of relations: where their mentions stand
    fine_classes: dict[str, int] = field(default_factory=dict)
    repeated: dict[tuple[str | None, ...], RepeatedError] = field(default_factory=dict)
    relations: "ErrorAnalysis | None" = None
    wrong_entity_type: int = 0

    @property
    def has_entities(self) -> bool:
        """Whether these are the errors among entities."""
        return bool(self.by_length)

    @property
    def lost_to_missed_entity(self) -> int:
        """How many gold relations have a mention that the prediction lacks."""
        return (self.relations or self).classes.get(MISSED_ENTITY, Counts()).fn

    def add(self, error: RepeatedError, types: tuple[str | None, str | None]) -> None:
        """Count one error. `types` are the gold's and the predicted one, with None for a side that has nothing."""
        gold, predicted = types
        self.classes[error.kind] += Counts(fp=int(predicted is not None), fn=int(gold is not None))
        self.confusion[gold or NOTHING, predicted or NOTHING] += 1
        key = error.kind, error.gold_type, error.gold_text, error.predicted_type, error.predicted_text
        self.repeated.setdefault(key, error).count += 1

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
        figures = {
            "overall": self.overall.as_dict(),
            "classes": {name: {"fp": counts.fp, "fn": counts.fn} for name, counts in self.classes.items()},
            "confusion": confusion,
            **{key: {name: counts.as_dict() for name, counts in rows.items()} for key, rows in breakdowns.items()},
            "fine_classes": self.fine_classes,
            "most_frequent": [asdict(error) for error in self.most_frequent],
        }
        if self.relations:
            own = self.relations.figures()
            figures["relations"] = {key: own[key] for key in own if key not in ENTITY_KEYS} | {
                "lost_to_missed_entity": self.lost_to_missed_entity,
                "wrong_entity_type": self.relations.wrong_entity_type,
            }
        return figures

    def to_pandas(self) -> Any:
        import pandas

        classes = self.figures()["classes"]
        if self.relations and self.has_entities:
            classes |= {f"relation {name}": row for name, row in self.relations.figures()["classes"].items()}
        return pandas.DataFrame.from_dict(classes, orient="index")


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
    """Class the errors among exact spans and among relations.

    A mention is seen if its words are an entity of any type in `train`, and a relation if its two mentions are a pair.
    """
    rules, train = Rules.of_exact_spans(as_task(task), nesting, ignore_tokens), list(train)
    prediction, gold = align(prediction, gold.require_entities("gold"), ignore_tokens=ignore_tokens)
    scored = score_aligned(prediction, gold, rules)
    if gold.kind == "relations":
        return _relation_errors(prediction, gold, train, scored, top, entities_given=True)
    if not scored.views:
        return _entity_errors(prediction, gold, train, scored, top, rules)
    entities_given = "entities" not in scored.views
    relations = _relation_errors(prediction, gold, train, scored.views["relations"], top, entities_given)
    mistyped = max(relations.overall.tp - scored.views["strict_relations"].overall.tp, 0)
    relations = replace(relations, wrong_entity_type=mistyped, signature=scored.signature)
    if entities_given:
        return replace(relations, relations=relations)
    return replace(_entity_errors(prediction, gold, train, scored, top, rules), relations=relations)


def _entity_errors(
    prediction: Corpus, gold: Corpus, train: Sequence[Corpus], scored: Score, top: int, rules: Rules
) -> ErrorAnalysis:
    subtypes = task_for(scored.by_type, rules.task).parents
    seen = {s.tokens[span.start : span.end] for corpus in train for s in corpus for span in s.view("all")}
    analysis = ErrorAnalysis(
        scored.overall,
        top,
        by_seen=dict.fromkeys(("seen", "unseen") if seen else (), Counts()),
        fine_classes=dict.fromkeys(FINE_CLASSES if subtypes else (), 0),
        signature=scored.signature,
    )
    for ours, theirs in zip(prediction, gold, strict=True):
        predicted, true = ours.view(rules.nesting) + ours.strays, theirs.view(rules.nesting)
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
    theirs = (gold.type, sentence.mention(gold)) if gold else (None, None)
    ours = (predicted.type, sentence.mention(predicted)) if predicted else (None, None)
    line = sentence.line(min(span.start for span in (gold, predicted) if span))
    analysis.add(RepeatedError(kind, theirs[0], theirs[1], ours[0], ours[1], sentence.path, line), (theirs[0], ours[0]))


def _relation_errors(
    prediction: Corpus, gold: Corpus, train: Sequence[Corpus], scored: Score, top: int, entities_given: bool
) -> ErrorAnalysis:
    of_pairs = gold.kind == "relations"
    seen = {texts for corpus in train for texts in _paired_mentions(corpus)}
    placings = (FOUND_ONCE, *CASES) if of_pairs else PLACINGS
    analysis = ErrorAnalysis(
        scored.overall,
        top,
        classes=dict.fromkeys(relation_classes(gold, entities_given), Counts()),
        by_nesting={},
        by_length={},
        by_seen=dict.fromkeys(("seen", "unseen") if seen else (), Counts()),
        by_placing=dict.fromkeys(placings if gold.has_words else (), Counts()),
        signature=scored.signature,
    )
    for at, outcomes in enumerate(relation_outcomes(prediction, gold, scored.metric, entities_given)):
        sentence = gold[at]
        for outcome in outcomes:
            kind, true, predicted = outcome
            counts = Counts(fp=int(bool(predicted)), fn=int(bool(true))) if kind else Counts(tp=1)
            if seen:
                analysis.by_seen["seen" if mention_texts(outcome.link, gold.sentences) in seen else "unseen"] += counts
            if any(sentence.tokens):
                analysis.by_placing[_case(sentence) if isinstance(sentence, Pair) else placing(outcome.link)] += counts
            labels = true.label if true else None, predicted.label if predicted else None
            if kind:
                analysis.add(_relation_error(kind, outcome, prediction[at], gold, at), labels)
            else:
                analysis.confusion[outcome.link.label, outcome.link.label] += 1
    return analysis


def _relation_error(kind: str, outcome: Outcome, answer: Sentence, gold: Corpus, at: int) -> RepeatedError:
    """Describe an error in the sentence numbered `at`. A given pair shows its negative label too."""
    sentence = gold[at]
    if isinstance(sentence, Pair) and isinstance(answer, Pair):
        text = " → ".join(mention_texts(outcome.link, gold.sentences)) if sentence.text else None
        return RepeatedError(kind, sentence.label, text, answer.label, None, sentence.path, sentence.line())
    theirs, ours = (
        (link.label, " → ".join(mention_texts(link, gold.sentences))) if link else (None, None)
        for link in (outcome.gold, outcome.predicted)
    )
    return RepeatedError(kind, theirs[0], theirs[1], ours[0], ours[1], sentence.path, sentence.line())


def _paired_mentions(corpus: Corpus) -> list[tuple[str, str]]:
    """Return the words of the two mentions of every relation, and of every given pair."""
    pairs = [(pair.subject.text, pair.object.text) for pair in corpus if isinstance(pair, Pair)]
    links = (link for at, sentence in enumerate(corpus) for link in written_links(sentence, at))
    return pairs or [mention_texts(link, corpus.sentences) for link in links]


def _case(pair: Pair) -> str:
    """Return the hardest way in which one of the pair's mentions was found."""
    return max(placed(pair).cases, key=CASES.index, default=FOUND_ONCE)
