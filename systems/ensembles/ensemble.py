"""What `systems.load` returns for an exported ensemble."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from itertools import islice, tee
from typing import Any

from msgspec.structs import replace

from scorer import Corpus, Problem, Sentence
from scorer.corpus import documents_of
from scorer.relations.pair import Pair
from systems.ensembles.parts import AnyPart, Design, Member
from systems.predictor import ParallelPredictor
from systems.runs.model import Answerer, Model

# Where no answer depends on other documents, whole documents are merged about this many sentences at a time.
CHUNK_SENTENCES = 1_000


class Ensemble(Answerer, ParallelPredictor):
    """Members and their vote or merge, which answer as the upload did. `members` has each one's `Model`, by name.

    If `depends_on_context`, all that one call is given counts as one test set, and is read before the first answer.
    """

    def __init__(self, design: Design, models: Mapping[int, Model]) -> None:
        """`models` has the loaded run of each `Member`, by its number among the parts."""
        first = models[min(models)]
        super().__init__(design.task, first.splitting, needs_entities=first.needs_entities)
        self.design = design
        self.members = {member.name: models[at] for at, member in zip(sorted(models), design.members, strict=True)}
        self.depends_on_context = bool(design.contexts)
        self._models = models

    def predict(self, sentences: Iterable[Sentence], *, shared: bool = False) -> Iterator[Any]:
        """Yield the sentences with their entities and relations, or the pairs with their labels, in the same order."""
        last = len(self.design.parts) - 1
        for (answer,) in self.answers_of_parts([last], sentences, shared=shared):
            yield answer

    def answers_of_parts(
        self, numbers: Sequence[int], sentences: Iterable[Sentence], *, shared: bool = False
    ) -> Iterator[list[Sentence]]:
        """Yield, for each sentence, the answers of the parts with these numbers. Each member reads the text once."""
        sources = [self.design.source_of(number) for number in numbers]
        questions, *streams = self._streams([*numbers, *sources], map(self._checked, sentences), shared)
        for question, *found in zip(questions, *streams, strict=True):
            answers, scored = found[: len(numbers)], found[len(numbers) :]
            yield [self._answered(question, *both) for both in zip(answers, scored, strict=True)]

    def _streams(self, numbers: Sequence[int], sentences: Iterable[Sentence], shared: bool) -> list[Iterator[Sentence]]:
        """Return a stream of the text, and one of each of these parts' answers.

        Each copy of a `tee` reads at its own pace. A member is given the whole stream, as it was by `predict`, so it
        makes the same batches and rounds in the same way.
        """
        [text] = tee(sentences, 1)
        streams: list[Iterator[Sentence]] = []
        for number, part in enumerate(self.design.parts):
            inputs = [copy(streams[source]) for source in part.inputs] or [copy(text)]
            streams += tee(self._answers(number, part, inputs, shared), 1)
        return [copy(text), *(copy(streams[number]) for number in numbers)]

    def _answers(
        self, number: int, part: AnyPart, inputs: list[Iterator[Sentence]], shared: bool
    ) -> Iterator[Sentence]:
        if isinstance(part, Member):
            yield from self._models[number].predict(inputs[0], shared=shared)
            return
        for first in [list(inputs[0])] if part.context(self.task) else _chunks(inputs[0]):
            versions = [first, *(list(islice(stream, len(first))) for stream in inputs[1:])]
            if first:
                yield from part.applied([self._as_read(version) for version in versions], self.task)

    def _as_read(self, answers: list[Sentence]) -> Corpus:
        """A merge matches pairs by their ids, which those from `pair_of` lack."""
        if self.task.of_relations:
            answers = [replace(pair, triple_id=str(at), negative=self.task.negative) for at, pair in enumerate(answers)]
        return Corpus(answers, vetted=True)

    def _checked(self, sentence: Sentence) -> Sentence:
        if not isinstance(sentence, Sentence):
            raise Problem(None, None, "`predict` takes sentences, or pairs. Give strings and lists of tokens to `tag`.")
        self.task.require_kind(sentence, "this ensemble")
        return sentence

    def _answered(self, question: Sentence, answer: Sentence, scored: Sentence) -> Sentence:
        """Return the question with the answer, and with the probabilities that a file may have left out."""
        if isinstance(answer, Pair) and isinstance(scored, Pair):
            return question.answered_as(answer.with_label(answer.label, scored.probabilities))
        answered = question.answered_as(replace(answer, scores=scored.scores, relation_scores=scored.relation_scores))
        return replace(answered, entity_ids=question.entity_ids) if self.needs_entities else answered


def _chunks(sentences: Iterable[Sentence]) -> Iterator[list[Sentence]]:
    chunk: list[Sentence] = []
    for document in documents_of(sentences):
        chunk += document.sentences
        if len(chunk) >= CHUNK_SENTENCES:
            yield chunk
            chunk = []
    yield chunk
