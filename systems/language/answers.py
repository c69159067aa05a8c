"""Questions to a language model, its answers, and the cache that keeps any question from being asked twice."""

import re
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Protocol

import msgspec
from tqdm import tqdm

from systems.runs.step import Input, Step, fingerprint_of

CACHE = ".answers.jsonl"
THOUGHTS_START = re.compile(r"<think(?:ing)?>|\[THINK\]")
THOUGHTS_END = re.compile(r"</think(?:ing)?>|\[/THINK\]")


class Message(msgspec.Struct):
    role: str
    content: str


class Question(msgspec.Struct):
    """`schema` is the answer's JSON Schema. `choices` holds the labels, where the answer is one of them."""

    messages: list[Message]
    schema: dict[str, Any]
    choices: tuple[str, ...]


class Answer(msgspec.Struct, omit_defaults=True):
    """The text that a model wrote, or the probability that it gave to each label."""

    text: str = ""
    is_cut: bool = False
    probabilities: dict[str, float] = {}

    @property
    def final_text(self) -> str:
        """The text without the model's thoughts. Their start tag may be in the prompt, and their end may be cut off."""
        after_thoughts = THOUGHTS_END.split(self.text)[-1]
        return THOUGHTS_START.split(after_thoughts)[0].strip()


class Respondent(Protocol):
    step: Step  # all that decides an answer, apart from the question

    def answers(self, questions: Sequence[Question]) -> Generator[tuple[int, Answer], None, None]:
        """Yield each answer with its question's number, in any order."""


# Finds a question's answer among the cache's lines, under a key that an earlier release used.
EarlierAnswer = Callable[[Question, dict[str, Answer]], Answer | None]


class AnswerCache:
    """The file lies beside the runs, since it must outlast a run that is stopped, replaced or renamed."""

    def __init__(self, respondent: Respondent, folder: Path, earlier_answer: EarlierAnswer | None = None) -> None:
        self.respondent = respondent
        self.path = folder / CACHE
        self.earlier_answer = earlier_answer
        self.known: dict[str, Answer] = {}
        self.asked = self.reused = 0
        lines = self.path.read_bytes().splitlines() if self.path.exists() else []
        for line in lines:
            with suppress(msgspec.MsgspecError, UnicodeError):  # a kill may leave half a line
                key, answer = msgspec.json.decode(line, type=tuple[str, Answer])
                self.known[key] = answer

    def answers(self, questions: Sequence[Question]) -> list[Answer]:
        """Return an answer for each question, asking only those that the cache lacks."""
        keys = [self._key(question) for question in questions]
        new = {}
        for key, question in zip(keys, questions, strict=True):
            if key in self.known:
                continue
            if self.earlier_answer and (answer := self.earlier_answer(question, self.known)):
                self.known[key] = answer
            else:
                new[key] = question
        self.asked += len(new)
        self.reused += len(keys) - len(new)
        if new:
            self._ask(new)
        return [self.known[key] for key in keys]

    def _key(self, question: Question) -> str:
        step = self.respondent.step
        inputs = [*step.inputs, Input("question", "", fingerprint_of(question))]
        return msgspec.structs.replace(step, inputs=inputs).fingerprint

    def _ask(self, questions: dict[str, Question]) -> None:
        """Write each answer to the file as it arrives."""
        keys = list(questions)
        arriving = self.respondent.answers(list(questions.values()))
        with self.path.open("ab", buffering=0) as cache, closing(arriving):
            for number, answer in tqdm(arriving, total=len(keys), unit=" answers", leave=False, disable=None):
                cache.write(b"\n" + msgspec.json.encode((keys[number], answer)))
                self.known[keys[number]] = answer
