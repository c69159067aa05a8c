"""Agreement between two annotations of the same text."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

from scorer.alignment import align
from scorer.corpus import Corpus, Nesting, Sentence
from scorer.inputs import AnyTask
from scorer.metric.counts import Counts
from scorer.metric.rules import Rules
from scorer.relations.pair import pairs_of
from scorer.result import Result
from scorer.task import as_task
from scorer.type_names import require_same_type_names


@dataclass(frozen=True)
class TagAgreement:
    """Agreement on one tag, over the items: tokens, or the pairs of a relation task.

    Neither figure exists for a tag that neither side used, nor kappa if both gave the tag to every item.
    """

    both: int
    only_first: int
    only_second: int
    kappa: float | None
    f1: float | None

    @classmethod
    def of(cls, both: int, first: int, second: int, items: int) -> "TagAgreement":
        only_first, only_second = first - both, second - both
        # 1 - kappa is the observed disagreement over the one expected by chance.
        by_chance = first * (items - second) + second * (items - first)
        kappa = 1 - items * (only_first + only_second) / by_chance if by_chance else None
        f1 = Counts(both, only_first, only_second).f1 if first + second else None
        return cls(both, only_first, only_second, kappa, f1)


@dataclass(frozen=True, repr=False)
class Agreement(Result):
    """`kappa` is over all labels at once, the negative one too. Only pairs have it, as each has one label."""

    by_tag: dict[str, TagAgreement]
    spans: Counts
    kappa: float | None = None

    @property
    def macro_kappa(self) -> float | None:
        kappas = [tag.kappa for tag in self.by_tag.values() if tag.kappa is not None]
        return sum(kappas) / len(kappas) if kappas else None

    def figures(self) -> dict[str, Any]:
        return {
            "by_tag": {name: asdict(tag) for name, tag in self.by_tag.items()},
            "macro_kappa": self.macro_kappa,
            "kappa": self.kappa,
            "span_f1": self.spans.f1,
        }

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame.from_dict(self.figures()["by_tag"], orient="index")


def agree(
    first: Corpus,
    second: Corpus,
    tags: Iterable[str] = (),
    *,
    task: AnyTask = None,
    nesting: Nesting | None = None,
    ignore_tokens: bool = False,
) -> Agreement:
    """A token has a tag if it lies in an entity of that type. `tags` get a row even if unused."""
    rules = Rules.of_exact_spans(as_task(task), nesting, ignore_tokens)
    if second.kind == "relations":
        second.require_entities("an annotation")
        first = replace(first, vetted=True)  # either annotator may use a label that the other never does
    first, second = align(first, second, ignore_tokens=ignore_tokens)
    both: Counter[str] = Counter()
    ours: Counter[str] = Counter()
    theirs: Counter[str] = Counter()
    spans = Counts()
    for one, other in zip(first, second, strict=True):
        left, right = _tagged(one), _tagged(other)
        for counter, tagged in ((both, left & right), (ours, left), (theirs, right)):
            counter.update(tag for tag, _ in tagged)
        spans += Counts.of(one.view(rules.nesting), other.view(rules.nesting))
    require_same_type_names([(first, ours.keys()), (second, theirs.keys())], rules.task)
    of_pairs = second.kind == "relations"
    items = len(first) if of_pairs else sum(len(sentence.tokens) for sentence in first)
    by_tag = {tag: TagAgreement.of(both[tag], ours[tag], theirs[tag], items) for tag in sorted({*ours, *theirs, *tags})}
    kappa = _kappa_of_labels(first, second) if of_pairs else None
    return Agreement(by_tag, spans, kappa, signature=rules.signature([first], second, theirs))


def _kappa_of_labels(first: Corpus, second: Corpus) -> float | None:
    """Return Cohen's kappa of two aligned files of pairs, or None if both give one label to every pair."""
    ours, theirs = ([pair.label for pair in pairs_of(corpus)] for corpus in (first, second))
    our_totals, their_totals = Counter(ours), Counter(theirs)
    observed = sum(one != other for one, other in zip(ours, theirs, strict=True))
    by_chance = sum(times * (len(theirs) - their_totals[label]) for label, times in our_totals.items())
    return 1 - len(ours) * observed / by_chance if by_chance else None


def _tagged(sentence: Sentence) -> set[tuple[str, int]]:
    spans = sentence.view("outer")
    return {(span.type, at) for span in spans for start, end in span.pieces for at in range(start, end)}
