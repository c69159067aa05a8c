"""Agreement between two annotations of the same text."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from scorer.alignment import align, require_one_spelling
from scorer.corpus import Corpus, Nesting, Sentence
from scorer.metric.rules import Rules
from scorer.metric.scoring import Counts, f1
from scorer.result import Result
from scorer.task import Task


@dataclass(frozen=True)
class TagAgreement:
    """Over tokens. Neither figure exists for a tag that neither side used, nor kappa if both gave it to every token."""

    both: int
    only_first: int
    only_second: int
    kappa: float | None
    f1: float | None

    @classmethod
    def of(cls, both: int, first: int, second: int, tokens: int) -> "TagAgreement":
        only_first, only_second = first - both, second - both
        # 1 - kappa is the observed disagreement over the one expected by chance.
        by_chance = first * (tokens - second) + second * (tokens - first)
        kappa = 1 - tokens * (only_first + only_second) / by_chance if by_chance else None
        return cls(both, only_first, only_second, kappa, f1(both, only_first, only_second) if first + second else None)


@dataclass(frozen=True, repr=False)
class Agreement(Result):
    by_tag: dict[str, TagAgreement]
    spans: Counts

    @property
    def macro_kappa(self) -> float | None:
        kappas = [tag.kappa for tag in self.by_tag.values() if tag.kappa is not None]
        return sum(kappas) / len(kappas) if kappas else None

    def figures(self) -> dict[str, Any]:
        return {
            "by_tag": {name: asdict(tag) for name, tag in self.by_tag.items()},
            "macro_kappa": self.macro_kappa,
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
    task: Task | None = None,
    nesting: Nesting | None = None,
    ignore_tokens: bool = False,
) -> Agreement:
    """A token has a tag if it lies in an entity of that type. `tags` get a row even if unused."""
    rules = Rules.of(task, nesting, "exact", ignore_tokens)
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
    require_one_spelling([(first, ours.keys()), (second, theirs.keys())])
    tokens = sum(len(sentence.tokens) for sentence in first)
    by_tag = {
        tag: TagAgreement.of(both[tag], ours[tag], theirs[tag], tokens) for tag in sorted({*ours, *theirs, *tags})
    }
    return Agreement(by_tag, spans, signature=rules.signature([first], second, theirs))


def _tagged(sentence: Sentence) -> set[tuple[str, int]]:
    return {(span.type, position) for span in sentence.spans for position in range(span.start, span.end)}
