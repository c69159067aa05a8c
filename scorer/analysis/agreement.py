"""Agreement between two annotations of the same text."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from scorer.alignment import align
from scorer.corpus import Corpus, Nesting, Sentence
from scorer.inputs import AnyTask
from scorer.metric.counts import Counts
from scorer.metric.links import written_links
from scorer.metric.matching import counter, types_in
from scorer.metric.rules import Rules
from scorer.relations.pair import pairs_of
from scorer.result import Result
from scorer.task import as_task
from scorer.type_names import require_same_label_names, require_same_type_names


@dataclass(frozen=True)
class TagAgreement:
    """Agreement on one tag or label, over the items: tokens, or ordered pairs of mentions.

    Neither figure exists for a tag that neither side used, nor kappa if both gave the tag to every item.
    """

    both: int
    only_first: int
    only_second: int
    kappa: float | None
    f1: float | None

    @classmethod
    def of(cls, counts: Counts, items: int) -> "TagAgreement":
        """Return the agreement, given the first annotation's counts against the second."""
        both, only_first, only_second = counts.tp, counts.fp, counts.fn
        first, second = both + only_first, both + only_second
        # 1 - kappa is the observed disagreement over the one expected by chance.
        by_chance = first * (items - second) + second * (items - first)
        kappa = 1 - items * (only_first + only_second) / by_chance if by_chance else None
        f1 = counts.f1 if first + second else None
        return cls(both, only_first, only_second, kappa, f1)


@dataclass(frozen=True, repr=False)
class Agreement(Result):
    """`kappa` is over all labels at once, the negative one too. Only given pairs have it, as each has one label.

    `spans` counts the exact spans, or the relations. The relations of documents have an agreement of their own.
    """

    by_tag: dict[str, TagAgreement]
    spans: Counts
    kappa: float | None = None
    relations: "Agreement | None" = None
    entities_given: bool = False  # then the figures repeat those of the relations

    @property
    def macro_kappa(self) -> float | None:
        kappas = [tag.kappa for tag in self.by_tag.values() if tag.kappa is not None]
        return sum(kappas) / len(kappas) if kappas else None

    def figures(self) -> dict[str, Any]:
        figures = {
            "by_tag": {name: asdict(tag) for name, tag in self.by_tag.items()},
            "macro_kappa": self.macro_kappa,
            "kappa": self.kappa,
            "span_f1": self.spans.f1,
        }
        if self.relations:
            own = self.relations.figures()
            figures["relations"] = {"by_tag": own["by_tag"], "macro_kappa": own["macro_kappa"], "f1": own["span_f1"]}
        return figures

    def to_pandas(self) -> Any:
        import pandas

        rows = self.figures()["by_tag"]
        if self.relations and not self.entities_given:
            rows |= {f"relation {label}": row for label, row in self.relations.figures()["by_tag"].items()}
        return pandas.DataFrame.from_dict(rows, orient="index")


def agree(
    first: Corpus,
    second: Corpus,
    tags: Iterable[str] = (),
    *,
    task: AnyTask = None,
    nesting: Nesting | None = None,
    ignore_tokens: bool = False,
) -> Agreement:
    """Return the agreement of two annotations, by type over tokens and by exact spans.

    A token has a tag if it lies in an entity of that type. The `tags` get a row even if neither annotation uses them.
    """
    rules = Rules.of_exact_spans(as_task(task), nesting, ignore_tokens)
    # The first is vetted, since either annotator may use a label that the other never does.
    first, second = align(replace(first, vetted=True), second, ignore_tokens=ignore_tokens)
    rules = rules.for_gold(second)
    signature = rules.signature([first], second, second.types)
    if second.kind == "relations":
        second.require_entities("an annotation")
        on_labels = _on_labels(first, second, rules, tags, items=len(second))
        return replace(on_labels, kappa=_kappa_of_labels(first, second), signature=signature)
    relations = None
    if rules.scores_relations or rules.for_gold(first).scores_relations:
        relations = _on_labels(first, second, rules, (), _possible_pairs(first, second))
        if not rules.scores_entities(first, second):
            return replace(relations, relations=relations, entities_given=True, signature=signature)
    by_token = _count_tokens(first, second)
    theirs, ours = types_in([by_token])
    require_same_type_names([(first, ours), (second, theirs)], rules.task)
    by_tag = _by_tag(by_token, tags, sum(len(sentence.tokens) for sentence in first))
    spans = sum(counter(first, second, rules.metric)(range(len(second))).values(), Counts())
    return Agreement(by_tag, spans, relations=relations, signature=signature)


def _on_labels(first: Corpus, second: Corpus, rules: Rules, labels: Iterable[str], items: int) -> Agreement:
    """Return the agreement on the relations, among this many pairs of mentions."""
    require_same_label_names([first, second], rules.task)
    by_label = counter(first, second, rules.relation_metric)(range(len(second)))
    return Agreement(_by_tag(by_label, labels, items), sum(by_label.values(), Counts()), signature="")


def _by_tag(counts: Mapping[str, Counts], tags: Iterable[str], items: int) -> dict[str, TagAgreement]:
    return {tag: TagAgreement.of(counts.get(tag, Counts()), items) for tag in sorted({*counts, *tags})}


def _count_tokens(first: Corpus, second: Corpus) -> dict[str, Counts]:
    both, only_first, only_second = Counter[str](), Counter[str](), Counter[str]()
    for one, other in zip(first, second, strict=True):
        left, right = _tagged(one), _tagged(other)
        for totals, tagged in ((both, left & right), (only_first, left - right), (only_second, right - left)):
            totals.update(tag for tag, _ in tagged)
    return {tag: Counts(both[tag], only_first[tag], only_second[tag]) for tag in both + only_first + only_second}


def _possible_pairs(first: Corpus, second: Corpus) -> int:
    """Count the ordered pairs of either side's entities in one sentence, and any other related pair."""
    items = 0
    for at, versions in enumerate(zip(first, second, strict=True)):
        places = {span.pieces for version in versions for span in version.view("all")}
        related = {link.untyped().ends for version in versions for link in written_links(version, at)}
        items += len(places) * (len(places) - 1)
        for head, tail in related:
            if head.sentence != tail.sentence or head == tail or not {head.pieces, tail.pieces} <= places:
                items += 1
    return items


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
