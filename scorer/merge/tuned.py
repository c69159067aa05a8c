"""A tuned merge: logistic regression on the members' opinions of each span, then the best consistent set."""

from collections.abc import Sequence
from math import exp, fsum, log
from typing import Annotated, Literal

import msgspec

from scorer.corpus import Corpus, Sentence
from scorer.fingerprint import DataFile
from scorer.merge.consistent import Overlap, best_set
from scorer.merge.inputs import aligned_members, common_layout, common_text, probabilities
from scorer.problem import Problem
from scorer.spans import Span
from scorer.task import Task

Weight = Annotated[float, msgspec.Meta(ge=-1000, le=1000)]
# Stands in for the probability of a span that a member does not list: half of the least that our heads list.
UNLISTED = 0.005


class Member(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Where a run made the prediction, `run`, `model` and `recipe` say which."""

    name: str
    has_probabilities: bool
    log_probability: Weight
    predicted: Weight
    run: str | None = None
    model: str | None = None
    recipe: dict[str, str] = {}


class Merge(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A span's log-odds are the sum of `bias`, its type's offset, `several_words` and each member's two terms."""

    format_version: Literal[1] = 1
    threshold: Annotated[float, msgspec.Meta(ge=0, le=1)]
    overlap: Overlap
    bias: Weight
    several_words: Weight
    types: dict[str, Weight]
    members: list[Member]
    tuned_on: DataFile | msgspec.UnsetType = msgspec.UNSET

    def sentence(self, text: Sentence, versions: Sequence[Sentence]) -> Sentence:
        silent = self.bias + fsum(member.log_probability for member in self.members) * log(UNLISTED)
        terms: dict[Span, list[float]] = {span: [] for v in versions for span in (*v.view("all"), *v.scores)}
        for member, version in zip(self.members, versions, strict=True):
            for span, stated in probabilities(version).items():
                terms[span].append(member.log_probability * log(1 + stated / UNLISTED))
            for span in version.spans:
                terms[span].append(member.predicted)
        chances = {}
        for span, opinions in terms.items():
            odds = silent + self.types.get(span.type, 0) + self.several_words * (span.length > 1) + fsum(opinions)
            chances[span] = 1 / (1 + exp(min(-odds, 700)))
        kept = best_set({span: chance - self.threshold for span, chance in chances.items()}, self.overlap)
        return text.with_spans(kept, chances)

    def apply(self, members: Sequence[Corpus], task: Task | None = None, *, ignore_tokens: bool = False) -> Corpus:
        """`members` come in the order of `self.members`."""
        if len(members) != len(self.members):
            names = ", ".join(member.name for member in self.members)
            raise Problem(None, None, f"this merge was tuned for {names}. Give one prediction for each.")
        for corpus, member in zip(members, self.members, strict=True):
            if corpus.types and has_probabilities(corpus) != member.has_probabilities:
                kind = (
                    "with probabilities. Give its .jsonl"
                    if member.has_probabilities
                    else "without probabilities. Tune again with them, or give its column"
                )
                raise Problem(corpus.path, None, f"{member.name} was tuned {kind} file.")
        members = aligned_members(members, ignore_tokens)
        rows = zip(common_text(members, ignore_tokens), *members, strict=True)
        return Corpus([self.sentence(text, versions) for text, *versions in rows], layout=common_layout(members, task))


def has_probabilities(corpus: Corpus) -> bool:
    return any(sentence.scores for sentence in corpus)
