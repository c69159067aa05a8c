"""A tuned merge: logistic regression on the members' opinions of each span, then the best consistent set."""

from collections.abc import Iterable, Mapping, Sequence
from math import exp, fsum, log
from typing import Annotated, Literal

import msgspec

from scorer.corpus import Corpus, Nesting, Sentence
from scorer.fingerprint import DataFile
from scorer.merge.aim import Cutoff, Share
from scorer.merge.consistent import Overlap, best_set
from scorer.merge.inputs import aligned_members, common_layout, common_text, probabilities
from scorer.metric.matching import positions
from scorer.problem import Problem
from scorer.spans import Span, continuous
from scorer.task import Task
from scorer.type_names import NO_RENAMING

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
    renaming: str = NO_RENAMING


class Merge(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A span's log-odds are the sum of `bias`, its type's offset, `several_words` and each member's two terms.

    `repeats` is the most say that the other places of its words then get. A type in `cutoffs` has a threshold of its
    own. With `margin_per`, a span's margin above the threshold counts once for each of its tokens or characters.
    A span may lie within one of its own type only if `nesting` is "all".
    """

    format_version: Literal[1] = 1
    threshold: Share
    overlap: Overlap
    nesting: Nesting | msgspec.UnsetType = msgspec.UNSET
    bias: Weight
    several_words: Weight
    repeats: Share = 0.0
    margin_per: Literal["token", "character"] | msgspec.UnsetType = msgspec.UNSET
    types: dict[str, Weight]
    cutoffs: dict[str, Cutoff] | msgspec.UnsetType = msgspec.UNSET
    members: list[Member]
    tuned_on: DataFile | msgspec.UnsetType = msgspec.UNSET

    def chances(self, versions: Sequence[Sentence]) -> dict[Span, float]:
        """Return the probability of each span that any member lists for one sentence."""
        silent = self.bias + fsum(member.log_probability for member in self.members) * log(UNLISTED)
        nesting = self.nesting or "outer"
        terms: dict[Span, list[float]] = {span: [] for v in versions for span in (*v.view("all"), *v.scores)}
        for member, version in zip(self.members, versions, strict=True):
            for span, stated in probabilities(version, nesting).items():
                terms[span].append(member.log_probability * log(1 + stated / UNLISTED))
            for span in version.view(nesting):
                terms[span].append(member.predicted)
        chances = {}
        for span, opinions in terms.items():
            several_words = self.several_words if span.length > 1 else 0
            odds = silent + self.types.get(span.type, 0) + several_words + fsum(opinions)
            chances[span] = 1 / (1 + exp(min(-odds, 700)))
        return chances

    def _hear_repeats(
        self, text: Sequence[Sentence], members: Sequence[Corpus], chances: list[dict[Span, float]]
    ) -> None:
        import numpy as np

        from scorer.merge.repeats import Repeats

        listed = [(number, span) for number, stated in enumerate(chances) for span in stated]
        repeats = Repeats(text, listed, predicted_places(members))
        alone = np.array([chances[number][span] for number, span in listed])
        mixed = repeats.mixed(alone, self.repeats, self.overlap, self.nesting or "outer")
        for (number, span), chance in zip(repeats.places, mixed.tolist(), strict=True):
            chances[number][span] = chance

    @property
    def lowest_threshold(self) -> float:
        return min([self.threshold, *(cutoff.threshold for cutoff in (self.cutoffs or {}).values())])

    def kept(self, text: Sentence, chances: Mapping[Span, float]) -> list[Span]:
        """Return the set of spans without conflicts that has the highest total margin above the thresholds."""
        own = self.cutoffs or {}
        margins = {
            span: own[span.type].margin(chance) if span.type in own else chance - self.threshold
            for span, chance in chances.items()
        }
        if self.margin_per:
            for span, covered in zip(chances, positions(text, chances, self.margin_per), strict=True):
                margins[span] *= len(covered)
        return best_set(margins, self.overlap, self.nesting or "outer")

    def apply(self, members: Sequence[Corpus], task: Task | None = None, *, ignore_tokens: bool = False) -> Corpus:
        """Merge the members' predictions, which come in the order of `self.members`."""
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
        text = common_text(members, ignore_tokens, task)
        chances = [self.chances(versions) for versions in zip(*members, strict=True)]
        if self.repeats:
            self._hear_repeats(text, members, chances)
        merged = [one.with_spans(self.kept(one, own), own) for one, own in zip(text, chances, strict=True)]
        return Corpus(merged, layout=common_layout(members, task))


def predicted_places(members: Iterable[Corpus]) -> set[tuple[int, Span]]:
    """Return each continuous span that a member predicts, with its sentence's number."""
    return {
        (at, span) for member in members for at, sentence in enumerate(member) for span in continuous(sentence.spans)
    }


def has_probabilities(corpus: Corpus) -> bool:
    return any(sentence.scores for sentence in corpus)
