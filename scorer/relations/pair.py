"""A pair of mentions in its sentence: what the organisers hand out, and what the relation models are asked."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar
from zlib import crc32

import msgspec
from msgspec.structs import replace

from scorer.corpus import Corpus, KindName, Sentence
from scorer.problem import Problem
from scorer.relation import UNLABELLED, Relation
from scorer.relations.negative import is_negative as is_negative
from scorer.relations.negative import look_alike
from scorer.spans import Span

# The two entities of every pair. Files give a mention's words and seldom its place, so these lie before the tokens.
SUBJECT, OBJECT = Span("subject", -2, -1), Span("object", -1, 0)


class Mention(msgspec.Struct, frozen=True):
    """`start` and the exclusive `end` count characters of the sentence."""

    text: str = ""
    start: int | None = None
    end: int | None = None
    type: str | None = None


class Pair(Sentence, frozen=True, gc=False, repr_omit_defaults=True):
    """A sentence, two mentions in it, and their `label`, which a blind pair lacks.

    To the metric and the analyses, it is a document of one sentence with two given entities and at most one relation.
    `negative` is the label that says there is no relation: "" if there is none, and None for any of the usual names.
    """

    kind: ClassVar[KindName] = "relations"
    plural: ClassVar[str] = "pairs"

    triple_id: str = ""
    sentence_id: str = ""
    subject: Mention = Mention()
    object: Mention = Mention()
    label: str | None = None
    probabilities: Mapping[str, float] = {}
    negative: str | None = None

    @property
    def is_negative(self) -> bool:
        return is_negative(self.label or "", self.negative)

    @property
    def is_answered(self) -> bool:
        return self.label is not None

    @property
    def types(self) -> list[str]:
        return [self.label] if self.label and not self.is_negative else []

    @property
    def stated_relations(self) -> tuple[Relation, ...]:
        if self.is_negative:
            return ()
        return (Relation(self.label or UNLABELLED, SUBJECT, OBJECT),)

    def mention(self, span: Span) -> str:
        given = {SUBJECT.pieces: self.subject, OBJECT.pieces: self.object}.get(span.pieces)
        return given.text if given else super().mention(span)

    @property
    def identity(self) -> str:
        """Two pairs of one sentence give nothing of each other away."""
        return "\t".join("".join(part.split()) for part in (self.text or "", self.subject.text, self.object.text))

    @property
    def question(self) -> tuple[Any, ...]:
        return self.triple_id, self.domain, self.text, self.subject, self.object

    def content(self, labels: bool) -> tuple[Any, ...]:
        return self.tokens, self.subject, self.object, self.label if labels else None

    @staticmethod
    def units_of(sentences: Sequence[Sentence]) -> list[list[int]]:
        """The pairs of one sentence stay together, which is one `sentence_id` or one text.

        Files may be sorted by label, so the order of the groups is a shuffle that depends on their text alone.
        """
        groups: dict[str, list[int]] = defaultdict(list)
        first_text: dict[tuple[str, str], str] = {}
        for at, pair in enumerate(pairs_of(sentences)):
            text = "".join(pair.tokens).casefold()
            if pair.sentence_id:
                text = first_text.setdefault((pair.path, pair.sentence_id), text or f"\n{pair.sentence_id}")
            groups[text or f"\t{pair.triple_id}"].append(at)
        return [groups[text] for text in sorted(groups, key=lambda text: (crc32(text.encode(errors="replace")), text))]

    def line(self, token: int = 0) -> int | None:
        return self.lines[0] if self.lines else None

    def with_label(self, label: str | None, probabilities: Mapping[str, float] | None = None) -> "Pair":
        return replace(self, label=label, probabilities=probabilities or {})

    def with_likeliest(self, probabilities: Mapping[str, float]) -> "Pair":
        return self.with_label(likeliest(probabilities), probabilities)

    def blind(self) -> "Pair":
        return self.with_label(None)

    def answered_as(self, answer: Any) -> "Pair":
        return self.with_label(answer.label, answer.probabilities)

    def of_part(self, number: int) -> "Pair":
        return replace(self, triple_id=f"{number}:{self.triple_id}")

    def positive(self) -> "Pair":
        """Replace a negative label with the likeliest other one, if the probabilities name any."""
        others = {label: chance for label, chance in self.probabilities.items() if label != self.label}
        return replace(self, label=likeliest(others)) if self.is_negative and others else self


def pair_of(
    sentence: str, subject: str, object: str, subject_type: str | None = None, object_type: str | None = None
) -> Pair:
    """Make a pair to ask a loaded run about."""
    mentions = Mention(subject, type=subject_type), Mention(object, type=object_type)
    return Pair(tuple(sentence.split()), text=sentence, subject=mentions[0], object=mentions[1])


def likeliest(probabilities: Mapping[str, float]) -> str:
    return min(probabilities, key=lambda label: (-probabilities[label], label))


def pairs_of(sentences: Iterable[Sentence]) -> list[Pair]:
    pairs = []
    for sentence in sentences:
        if not isinstance(sentence, Pair):
            message = "is a file of entities, where one of relations is needed. Give records with a triple_id."
            raise Problem(sentence.path, None, message)
        pairs.append(sentence)
    return pairs


def negative_of(*corpora: Corpus) -> str | None:
    """Return the negative label that these corpora have, or else the one that is stated for them."""
    pairs = [pair for corpus in corpora for pair in pairs_of(corpus)]
    first_pairs = {str(pair.label): pair for pair in reversed(pairs) if pair.is_negative}
    if len(first_pairs) > 1:
        later, earlier = list(first_pairs)[:2]
        message = f"both {earlier} and {later} look like the negative label. Name it with `negative=...`."
        raise Problem(first_pairs[later].path, first_pairs[later].line(), message)
    if first_pairs:
        return next(iter(first_pairs))
    stated = next((pair.negative for pair in pairs if pair.negative), None)
    if not stated or any(corpus.vetted for corpus in corpora):
        return stated
    for corpus in corpora:
        if corpus.path and (meant := look_alike(stated, sorted(corpus.types))):
            raise Problem(corpus.path, None, f"has no label {stated}. Is it `negative='{meant}'`?")
    return stated
