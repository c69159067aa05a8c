"""A prediction, handed out piece by piece to the file that it is written into."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from scorer.corpus import Document, Layout, Sentence
from scorer.formats.levels import depth_of
from scorer.problem import Problem
from scorer.relation import UNLABELLED
from scorer.task import AUTO, Task


class Answers:
    """Of the spans `given`, `dropped` are those that the task or the file cannot hold. `layout` is the prediction's.

    A writer counts the `relations_written`, which leaves out those whose entities it has dropped.
    """

    def __init__(
        self, sentences: Iterable[Sentence], task: Task | None, layout: Layout, is_upload: bool = False
    ) -> None:
        self.is_upload = is_upload
        self.sentences = iter(sentences)
        self.task = task
        self.layout = layout
        self.given = self.dropped = 0
        self.relations_given = self.relations_written = 0
        self._levels = (1 if task.flat else task.levels) if task else None

    @property
    def conventions(self) -> Layout:
        """How to write tags where the file has none to go by: as the task says, or else as the prediction does."""
        task = self.task
        if not task or (task.name == AUTO and not task.levels):
            return self.layout
        return replace(self.layout, scheme=task.scheme, spelling=task.spelling, inner_first=task.inner_first)

    @property
    def levels(self) -> int:
        """Where the task does not say, the whole prediction must be seen."""
        if self._levels is None:
            rest = list(self.sentences)
            self.sentences = iter(rest)
            depths = (depth_of(sentence, self.task) for sentence in rest)
            self._levels = max([len(self.layout.columns) if self.layout.form == "levels" else 1, *depths])
        return self._levels

    def take(self, asked: Sentence) -> Sentence:
        answer = self._next(asked)
        if answer.tokens != asked.tokens:
            raise _other_text(asked)
        return answer

    def take_document(self, asked: Sequence[Sentence]) -> Document:
        """Return the answer to a document. One with a text may be cut into other sentences."""
        text = Document(asked).text
        if text is None or asked[0].start:
            return Document([self.take(sentence) for sentence in asked])
        found: list[Sentence] = []
        length = 0
        while length < len(text):
            found.append(self._next(asked[0]))
            length += len(found[-1].text or text + " ")
        if "".join(sentence.text or "" for sentence in found) != text:
            raise _other_text(asked[0])
        return Document(found)

    def _next(self, asked: Sentence) -> Sentence:
        given = next(self.sentences, None)
        if given is None:
            raise _other_text(asked)
        answer = self.task.answer(given) if self.task else given
        self.given += len(given.view("all"))
        self.dropped += len(given.view("all")) - len(answer.view("all"))
        if answer.relations and self.task and self.task.passes_relations_over:
            answer = answer.with_relations(())
        self.relations_given += sum(relation.label != UNLABELLED for relation in answer.relations)
        return answer

    def require_spent(self, path: str) -> None:
        if next(self.sentences, None):
            raise Problem(path, None, "ends before the prediction does. Both must have the same text.")


def _other_text(asked: Sentence) -> Problem:
    return Problem(asked.path, asked.line(), "the prediction does not have this sentence. Predict this very file.")
