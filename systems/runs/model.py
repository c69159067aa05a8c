"""What `systems.load` returns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from scorer import Document, Problem, Sentence, Task
from scorer.formats.characters import pieces
from scorer.relations.candidates import Candidates
from systems.predictor import Predictor, related, tagged


class Answerer:
    """What a loaded run and a loaded ensemble share. One that `needs_entities` finds only the relations of those."""

    def __init__(self, task: Task, splitting: Callable[[str], Sentence], *, needs_entities: bool) -> None:
        self.task = task
        self.splitting = splitting
        self.needs_entities = needs_entities

    def predict(self, sentences: Iterable[Sentence], *, shared: bool = False) -> Iterator[Any]:
        raise NotImplementedError

    def tag(self, texts: str | Iterable[str | Sequence[str] | Sentence]) -> list[Sentence]:
        """Tag raw strings or lists of tokens. Each result has `spans` and `scores`, and a string's has `offsets`."""
        self._require_text_is_enough()
        if isinstance(texts, str):
            texts = [texts]
        return list(self.predict(map(self._as_sentence, texts)))

    def tag_documents(self, texts: str | Iterable[str]) -> list[Document]:
        """Tag texts of many sentences, which are cut as a test set's documents are.

        Each result has `entities()` and `relations()`, whose positions count the characters of its `text`.
        """
        self._require_text_is_enough()
        documents = [
            pieces(Sentence(("",), text=text, document=str(number)), ())
            for number, text in enumerate([texts] if isinstance(texts, str) else texts, 1)
        ]
        answers = iter(list(self.predict(chain.from_iterable(documents))))
        return [Document(list(islice(answers, len(sentences)))) for sentences in documents]

    def _require_text_is_enough(self) -> None:
        if self.needs_entities:
            raise Problem(None, None, "this model relates entities. Give what an entity model tags to its `predict`.")
        if self.task.of_relations:
            raise Problem(None, None, "this model labels relations. Give pairs from `pair_of` to its `predict`.")

    def _as_sentence(self, text: str | Sequence[str] | Sentence) -> Sentence:
        if isinstance(text, str):
            return self.splitting(text)
        return text if isinstance(text, Sentence) else Sentence(tuple(text))


class Model(Answerer):
    """A loaded run that answers as a prediction does, by the rules of its task.

    Any other attribute, such as `encoder` or `head`, is that of the system's own `predictor`.
    """

    def __init__(
        self,
        predictor: Predictor,
        task: Task,
        splitting: Callable[[str], Sentence],
        candidates: Candidates | None = None,
    ) -> None:
        super().__init__(task, splitting, needs_entities=bool(candidates))
        self.predictor = predictor
        self.candidates = candidates

    def predict(self, sentences: Iterable[Sentence], *, shared: bool = False) -> Iterator[Any]:
        """Yield the sentences with their entities, or the pairs with their labels, in the same order.

        A run that has learnt the relations of documents is given sentences with entities, and adds their relations.
        With `shared`, all processes are given the same text, and a head's work is divided between them.
        """
        if self.candidates:
            yield from related(self.predictor, map(_with_entities, sentences), self.candidates)
            return
        for sentence in tagged(self.predictor, sentences, self.task, shared=shared):
            yield self.task.answer(sentence)

    def __getattr__(self, name: str) -> Any:
        # A copy that is being made has no predictor yet, and must not look for one through this method.
        return getattr(object.__getattribute__(self, "predictor"), name)


def _with_entities(sentence: Sentence) -> Sentence:
    if not isinstance(sentence, Sentence) or sentence.kind != "entities":
        raise Problem(None, None, "this model has learnt from documents. Give it sentences with their entities.")
    return sentence
