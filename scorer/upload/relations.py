"""The submission rules for the relations in documents."""

from collections.abc import Iterator

from scorer.corpus import Corpus
from scorer.problem import Problem, quoted
from scorer.relation import UNLABELLED, Relation
from scorer.task import Task

# A relation, with the number of the sentence that holds it.
Held = tuple[int, Relation]


def check_relations(answers: Corpus, task: Task, test: Corpus | None) -> list[Problem]:
    """Refuse answers that do not label just the pairs that are given, and return the warnings.

    The answers are aligned with the test set.
    """
    labelled = [(at, relation) for at, relation in _held(answers) if relation.label != UNLABELLED]
    if not labelled:
        return [Problem(answers.path, None, f"has no relations, although {task.name} asks for them.")]
    if test and task.given == "pairs":
        asked, answered = (dict.fromkeys((at, each.pair) for at, each in held) for held in (_held(test), labelled))
        if missing := [pair for pair in asked if pair not in answered]:
            message = (
                f"has no label for {len(missing):,} of the pairs of {test.path}, first {described(test, missing[0])}."
            )
            raise Problem(answers.path, None, f"{message} Give every pair a label.")
        if extra := [pair for pair in answered if pair not in asked]:
            message = f"labels {len(extra):,} pairs that {test.path} does not give, first {described(test, extra[0])}."
            raise Problem(answers.path, None, f"{message} Remove them.")
    listed = test if test and task.given else answers
    entities = {(at, span) for at, sentence in enumerate(listed) for span in sentence.view("all")}
    strays = [(at, r) for at, r in labelled if not {(at, r.head), (at + r.reach, r.tail)} <= entities]
    if not strays:
        return []
    message = f"has {len(strays):,} relations with an entity that is not in {listed.path}"
    return [Problem(answers.path, None, f"{message}, first {described(answers, strays[0])}.")]


def _held(corpus: Corpus) -> Iterator[Held]:
    return ((at, relation) for at, sentence in enumerate(corpus) for relation in sentence.relations)


def described(corpus: Corpus, held: Held) -> str:
    at, (label, head, tail, reach) = held
    mentions = f"{quoted(corpus[at].mention(head))} to {quoted(corpus[at + reach].mention(tail))}"
    return f"{label} {mentions} at {corpus[at].place(head.start)}".lstrip()
