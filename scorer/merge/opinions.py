"""The members' probabilities for each pair of mentions, side by side, for given pairs or for documents."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import fsum
from typing import NamedTuple, Protocol

from scorer.corpus import Corpus, Sentence
from scorer.merge.inputs import aligned_members
from scorer.merge.pair_vote import LABELS, side_by_side, stated
from scorer.merge.relations import Joiner
from scorer.merge.vote import vote
from scorer.metric.links import End, Link, link_of
from scorer.metric.rules import metric_of
from scorer.problem import Problem
from scorer.relation import UNLABELLED
from scorer.relations.pair import OBJECT, SUBJECT, Pair, is_negative
from scorer.task import Task
from scorer.type_names import require_same_label_names

Ends = tuple[End, End]
Chances = Mapping[str, float]
# In documents, the negative label has no name. Its probability is what the other labels leave.
NO_RELATION = ""


class Answer(NamedTuple):
    """A pair's labels, the likeliest first, and the merged probabilities. A negative label stands alone."""

    labels: list[str]
    chances: Chances


class Opinions(Protocol):
    def rows(self, at: int) -> Mapping[Ends, Sequence[Chances]]:
        """Return each member's probabilities for each pair of the sentence with this number."""

    def is_negative(self, label: str) -> bool: ...

    def answered(self, at: int, answers: Mapping[Ends, Answer]) -> Sentence: ...

    def corpus(self, answered: Sequence[Sentence]) -> Corpus: ...

    def __len__(self) -> int: ...


class PairOpinions:
    """Each item is one given pair, in every member's version."""

    def __init__(self, versions: Sequence[Sequence[Pair]]) -> None:
        self.versions = versions

    def __len__(self) -> int:
        return len(self.versions)

    def rows(self, at: int) -> Mapping[Ends, Sequence[Chances]]:
        return {(End(at, SUBJECT.pieces), End(at, OBJECT.pieces)): [stated(version) for version in self.versions[at]]}

    def is_negative(self, label: str) -> bool:
        return is_negative(label, self.versions[0][0].negative)

    def answered(self, at: int, answers: Mapping[Ends, Answer]) -> Sentence:
        [answer] = answers.values()
        return self.versions[at][0].with_label(answer.labels[0], answer.chances)

    def corpus(self, answered: Sequence[Sentence]) -> Corpus:
        return Corpus(answered, layout=LABELS)


class DocumentOpinions:
    """The pairs are those that a member lists between the entities that most of the aligned members have."""

    def __init__(self, members: Sequence[Corpus], task: Task | None, ignore_tokens: bool = False) -> None:
        require_same_label_names(members, task)
        self.voted = vote(members, task=task, ignore_tokens=ignore_tokens)
        self.joiner = Joiner(self.voted.sentences, members)
        self.last_label_only = metric_of(task, "relations").last_label_only
        self.listed = [self._listed(at, versions) for at, versions in enumerate(zip(*members, strict=True))]

    def _listed(self, at: int, versions: Sequence[Sentence]) -> dict[Ends, list[Chances]]:
        own = [_chances_by_pair(version, at, self.last_label_only) for version in versions]
        pairs = sorted(ends for ends in set().union(*own) if self.joiner.joins(*ends))
        return {ends: [_with_negative(member.get(ends, {})) for member in own] for ends in pairs}

    def __len__(self) -> int:
        return len(self.listed)

    def rows(self, at: int) -> Mapping[Ends, Sequence[Chances]]:
        return self.listed[at]

    def is_negative(self, label: str) -> bool:
        return label == NO_RELATION

    def answered(self, at: int, answers: Mapping[Ends, Answer]) -> Sentence:
        kept: list[Link] = []
        scores: dict[Link, float] = {}
        for ends, (labels, chances) in answers.items():
            kept += [Link(label, *ends) for label in labels if label != NO_RELATION]
            scores |= {Link(label, *ends): chance for label, chance in chances.items() if label != NO_RELATION}
        return self.joiner.sentence(at, kept, scores)

    def corpus(self, answered: Sequence[Sentence]) -> Corpus:
        return replace(self.voted, sentences=answered)


def opinions_of(members: Sequence[Corpus], task: Task | None, ignore_tokens: bool) -> Opinions:
    """Align the members, and return their opinions."""
    if members[0].kind == "relations":
        return PairOpinions(side_by_side(members, task, ignore_tokens))
    return DocumentOpinions(aligned_members(members, ignore_tokens), task, ignore_tokens)


def has_probabilities(corpus: Corpus) -> bool:
    return any(one.probabilities if isinstance(one, Pair) else one.relation_scores for one in corpus)


def _chances_by_pair(sentence: Sentence, at: int, last_label_only: bool) -> dict[Ends, dict[str, float]]:
    """A predicted relation that has no score is certain."""
    predicted = sentence.relations
    if last_label_only:
        predicted = tuple({link_of(relation, at).untyped().ends: relation for relation in predicted}.values())
    by_pair: dict[Ends, dict[str, float]] = defaultdict(dict)
    for relation, chance in (dict.fromkeys(predicted, 1.0) | dict(sentence.relation_scores)).items():
        if not 0 <= chance <= 1.0001:
            message = f"the score {chance} is not a probability. Give scores from 0 to 1, or none."
            raise Problem(sentence.path, sentence.line(), message)
        if relation.label != UNLABELLED:
            own = by_pair[link_of(relation, at).untyped().ends]
            own[relation.label] = max(chance, own.get(relation.label, 0.0))
    return by_pair


def _with_negative(chances: Chances) -> Chances:
    return {**chances, NO_RELATION: max(1 - fsum(chances.values()), 0.0)}
