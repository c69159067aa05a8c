"""`prompt`: a language model that is asked, with or without examples, and learns nothing."""

import logging
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import msgspec

from scorer import Problem, Sentence
from scorer.formats.atomic import whole_file
from systems.language.answers import AnswerCache, Message, Question, Respondent
from systems.language.migration import answer_of_unknown_server
from systems.language.prompt_settings import PromptSettings
from systems.language.questions import QuestionFormat, question_format
from systems.runs.run import Run
from systems.runtime.extras import require_extra
from systems.system import Data, System

if TYPE_CHECKING:
    from systems.language.connection import Connection

log = logging.getLogger(__name__)
PROMPT_FILE = "prompt.json"
CHUNK = 1_000
# Examples are chosen among this many of the training set's, and are at most this many words long if they can be.
CANDIDATES, EXAMPLE_WORDS = 5_000, 40


class StoredPrompt(msgspec.Struct):
    """All that a run of `prompt` holds."""

    messages: list[Message]  # the instructions and examples, which precede each question
    fallback: str  # the label for a pair whose answer names none
    # The fingerprint of what the server had loaded. It is empty for a local model, and None in a run of release 0.5.
    served_model: str | None = None


class Prompt(System):
    kinds = ("entities", "relations")
    Settings = PromptSettings

    def fit(self, data: Data, run: Run) -> None:
        settings, task = data.settings, data.task
        if settings.server:
            served_model = _connection(settings).loaded_model()
        else:
            served_model = ""
            _local_model(settings, run)  # a wrong name fails now
        questions = question_format(task)
        train = [item for item in data.train if task.asks(item)]
        messages = [Message("system", f"{questions.instructions} {settings.instructions}".strip())]
        for example in _examples(train, settings.shots, random.Random(settings.seed)):
            messages.append(Message("user", questions.question(example)))
            messages.append(Message("assistant", questions.answer(example)))
        if task.test_has_negatives and task.negative_label:
            fallback = task.negative_label
        else:
            fallback = Counter(kind for item in train for kind in item.types).most_common(1)[0][0]
        data.manifest.relations.labels = list(questions.choices)
        with whole_file(run.folder / PROMPT_FILE) as stream:
            stream.write(msgspec.json.format(msgspec.json.encode(StoredPrompt(messages, fallback, served_model))))

    def load(self, run: Run) -> "PromptedModel":
        settings = run.settings(PromptSettings)
        prompt = msgspec.json.decode((run.folder / PROMPT_FILE).read_bytes(), type=StoredPrompt)
        respondent = _served_model(settings, prompt) if settings.server else _local_model(settings, run)
        earlier_answer = partial(answer_of_unknown_server, settings) if prompt.served_model is None else None
        cache = AnswerCache(respondent, run.folder.parent, earlier_answer)
        return PromptedModel(question_format(run.manifest().task), prompt, cache)


class PromptedModel:
    def __init__(self, questions: QuestionFormat, prompt: StoredPrompt, cache: AnswerCache) -> None:
        self.questions = questions
        self.prompt = prompt
        self.cache = cache

    def predict(self, sentences: Iterable[Sentence]) -> Iterator[Sentence]:
        stream = iter(sentences)
        faults = Counter[str]()
        while chunk := list(islice(stream, CHUNK)):
            answers = self.cache.answers([self._question(item) for item in chunk])
            for item, answer in zip(chunk, answers, strict=True):
                if answer.is_cut:
                    faults["answers cut off at max_answer_tokens"] += 1
                yield self.questions.labelled(item, answer, self.prompt.fallback, faults)
        if self.cache.reused:
            log.info("Answers: %d new, %d from the cache.", self.cache.asked, self.cache.reused)
        if faults:
            log.warning("Of the model's output: %s.", "; ".join(f"{what}: {n:,}" for what, n in faults.items()))

    def _question(self, item: Sentence) -> Question:
        messages = [*self.prompt.messages, Message("user", self.questions.question(item))]
        return Question(messages, self.questions.schema, self.questions.choices)


def _connection(settings: PromptSettings) -> "Connection":
    require_extra("openai", "openai")
    from systems.language.connection import Connection

    return Connection(settings)


def _served_model(settings: PromptSettings, prompt: StoredPrompt) -> Respondent:
    connection = _connection(settings)
    from systems.language.server import ServedModel

    return ServedModel(connection, settings, prompt.served_model)


def _local_model(settings: PromptSettings, run: Run) -> Respondent:
    if settings.request:
        raise Problem(None, None, "request holds fields for a server, and no server is set. Set server, or remove it.")
    from systems.language.local import LocalModel

    return LocalModel(settings, run)


def _examples(train: Sequence[Sentence], shots: int, rng: random.Random) -> list[Sentence]:
    """Choose short examples one by one, each time taking one with a label that has been shown least."""
    pool = rng.sample(train, min(len(train), CANDIDATES))
    pool.sort(key=lambda item: max(len(item.tokens), EXAMPLE_WORDS))
    labels = [set(item.types) or {""} for item in pool]
    shown, chosen = Counter[str](), []
    for _ in range(min(shots, len(pool))):
        at = min(range(len(pool)), key=lambda at: min(shown[label] for label in labels[at]))
        shown.update(labels.pop(at))
        chosen.append(pool.pop(at))
    return chosen
