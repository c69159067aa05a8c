"""The members' probabilities for each pair of mentions, side by side, for given pairs or for documents."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import fsum
from typing import NamedTuple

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
from scorer.task import Task, pair_task_of
from scorer.type_names import require_same_label_names

Ends = tuple[End, End]
Chances = Mapping[str, float]
# Each member's probabilities for each pair of mentions in one sentence.
Row = Mapping[Ends, Sequence[Chances]]
# In documents, the negative label has no name. Its probability is what the other labels leave.
NO_RELATION = ""


class Answer(NamedTuple):
    """A pair's labels, the likeliest first, and the merged probabilities. A negative label stands alone."""

    labels: list[str]
    chances: Chances


class PairOpinions:
    """Each member has an opinion on each given pair, and the merge gives the pair one label."""

    def __init__(self, members: Sequence[Corpus], task: Task | None, ignore_tokens: bool) -> None:
        by_pair = side_by_side(members, task, ignore_tokens)
        self.task = pair_task_of(members, task)
        self.pairs = [versions[0] for versions in by_pair]
        self.corpus = Corpus(self.pairs, layout=LABELS)
        self.rows: list[Row] = [
            {(End(at, SUBJECT.pieces), End(at, OBJECT.pieces)): [stated(version) for version in versions]}
            for at, versions in enumerate(by_pair)
        ]

    def is_negative(self, label: str) -> bool:
        return is_negative(label, self.pairs[0].negative)

    def answered(self, at: int, answers: Mapping[Ends, Answer]) -> Sentence:
        [answer] = answers.values()
        return self.pairs[at].with_label(answer.labels[0], answer.chances)


class DocumentOpinions:
    """The pairs are those that a member lists between the entities that most of the members have."""

    def __init__(self, members: Sequence[Corpus], task: Task | None, ignore_tokens: bool) -> None:
        members = aligned_members(members, ignore_tokens)
        require_same_label_names(members, task)
        self.task = task
        self.corpus = vote(members, task=task, ignore_tokens=ignore_tokens)
        self.joiner = Joiner(self.corpus.sentences, members)
        self.last_label_only = metric_of(task, "relations").last_label_only
        self.rows = [self._row(at, versions) for at, versions in enumerate(zip(*members, strict=True))]

    def _row(self, at: int, versions: Sequence[Sentence]) -> Row:
        own = [_chances_by_pair(version, at, self.last_label_only) for version in versions]
        pairs = sorted(ends for ends in set().union(*own) if self.joiner.joins(*ends))
        return {ends: [_with_negative(member.get(ends, {})) for member in own] for ends in pairs}

    def is_negative(self, label: str) -> bool:
        return label == NO_RELATION

    def answered(self, at: int, answers: Mapping[Ends, Answer]) -> Sentence:
        kept: list[Link] = []
        scores: dict[Link, float] = {}
        for ends, (labels, chances) in answers.items():
            kept += [Link(label, *ends) for label in labels if label != NO_RELATION]
            scores |= {Link(label, *ends): chance for label, chance in chances.items() if label != NO_RELATION}
        return self.joiner.sentence(at, kept, scores)


# Each has a `corpus` to answer, one of its `rows` for each sentence, and the `task` whose rules the answers keep.
Opinions = PairOpinions | DocumentOpinions


def opinions_of(members: Sequence[Corpus], task: Task | None, ignore_tokens: bool) -> Opinions:
    """Align the members, and return their opinions."""
    if members[0].kind == "relations":
        return PairOpinions(members, task, ignore_tokens)
    return DocumentOpinions(members, task, ignore_tokens)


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
