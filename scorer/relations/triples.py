"""From sentences with entities to the pairs worth asking about, and from their labels to triples."""

from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, combinations, groupby, permutations

import msgspec
from msgspec.structs import replace

from scorer.corpus import Sentence
from scorer.problem import Problem
from scorer.relations.pair import Mention, Pair
from scorer.task import Task

MOST_ENTITIES = 200


class Triple(msgspec.Struct):
    """Offsets count characters of `sentence` from 0, with the end excluded."""

    subject: str
    relation: str
    object: str
    probability: float
    subject_type: str
    subject_start: int
    subject_end: int
    object_type: str
    object_start: int
    object_end: int
    file: str
    line: int
    sentence: str


def triples(
    sentences: Iterable[Sentence],
    label: Callable[[Iterable[Pair]], Iterable[Sentence]],
    task: Task,
    subject_first: bool,
) -> Iterator[Triple]:
    """A symmetric relation that is found in both directions is given once, in the likelier."""
    asked = (pair for number, one in enumerate(sentences) for pair in _candidates(one, number, task, subject_first))
    answered = (pair for pair in label(asked) if isinstance(pair, Pair) and not pair.is_negative)
    for _, pairs in groupby(answered, lambda pair: pair.sentence_id):
        best: dict[object, Triple] = {}
        for triple in sorted(map(_triple, pairs), key=lambda triple: -triple.probability):
            ends = (triple.subject_start, triple.subject_end), (triple.object_start, triple.object_end)
            best.setdefault((triple.relation, frozenset(ends) if triple.relation in task.symmetric else ends), triple)
        yield from sorted(best.values(), key=lambda triple: (triple.subject_start, triple.object_start))


def _candidates(sentence: Sentence, number: int, task: Task, subject_first: bool) -> Iterator[Pair]:
    """Every two entities, but for those whose types suit no label. A type that the schema lacks says nothing."""
    text, offsets = sentence.text, sentence.offsets
    if text is None or not offsets:
        starts = accumulate((len(token) + 1 for token in sentence.tokens), initial=0)
        text = " ".join(sentence.tokens)
        offsets = tuple((start, start + len(token)) for token, start in zip(sentence.tokens, starts, strict=False))
    known = {kind for sides in task.schema.values() for side in sides for kind in side}
    spans = sorted(sentence.view("all"), key=lambda span: span.type in known)
    types = {(offsets[span.start][0], offsets[span.end - 1][1]): span.type for span in spans}
    if len(types) > MOST_ENTITIES:
        message = f"has more than the limit of {MOST_ENTITIES} entities in one sentence. Put a sentence on each line."
        raise Problem(sentence.path, sentence.line(), message)
    mentions = [Mention(text[start:end], start, end, kind) for (start, end), kind in sorted(types.items())]
    blank = Pair(tuple(text.split()), text=text, path=sentence.path, lines=sentence.lines[:1], negative=task.negative)
    for subject, other in (combinations if subject_first else permutations)(mentions, 2):
        first, second = (mention.type if mention.type in known else None for mention in (subject, other))
        if any(task.suits(label, first, second) for label in task.labels if label != task.negative_label):
            yield replace(blank, sentence_id=str(number), subject=subject, object=other)


def _triple(pair: Pair) -> Triple:
    subject, other, label = pair.subject, pair.object, str(pair.label)
    return Triple(
        subject.text,
        label,
        other.text,
        round(pair.probabilities.get(label, 1.0), 4),
        *(str(subject.type), subject.start or 0, subject.end or 0),
        *(str(other.type), other.start or 0, other.end or 0),
        pair.path,
        pair.line() or 0,
        str(pair.text),
    )
