"""Every answer is kept as it arrives, so no question is paid for twice."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, Protocol

import msgspec
from tqdm import tqdm

CACHE = ".answers.jsonl"


class Message(msgspec.Struct):
    role: str
    content: str


class Question(msgspec.Struct):
    messages: list[Message]
    schema: dict[str, Any]
    choices: tuple[str, ...]


class Answer(msgspec.Struct, omit_defaults=True):
    text: str = ""
    is_cut: bool = False
    probabilities: dict[str, float] = {}


class Respondent(Protocol):
    identity: object  # all that decides an answer besides the question

    def answers(self, questions: Sequence[Question]) -> Iterator[tuple[int, Answer]]:
        """Each with its question's number, in any order."""


class Answers:
    """The cache lies beside the runs, since it must outlast a run that is stopped, replaced or renamed."""

    def __init__(self, respondent: Respondent, folder: Path) -> None:
        self.respondent, self.path = respondent, folder / CACHE
        self.known: dict[str, Answer] = {}
        self.asked = self.reused = 0
        for line in self.path.read_bytes().splitlines() if self.path.exists() else ():
            with suppress(msgspec.MsgspecError, UnicodeError):  # a kill may leave half a line
                key, answer = msgspec.json.decode(line, type=tuple[str, Answer])
                self.known[key] = answer

    def to(self, questions: Sequence[Question]) -> list[Answer]:
        keys = [sha256(msgspec.json.encode((self.respondent.identity, q))).hexdigest() for q in questions]
        new = {key: question for key, question in zip(keys, questions, strict=True) if key not in self.known}
        self.asked, self.reused = self.asked + len(new), self.reused + len(keys) - len(new)
        if order := list(new):
            arriving: Any = self.respondent.answers(list(new.values()))
            with self.path.open("ab", buffering=0) as cache, closing(arriving):
                for at, answer in tqdm(arriving, total=len(new), unit=" answers", leave=False, disable=None):
                    cache.write(b"\n" + msgspec.json.encode((order[at], answer)))
                    self.known[order[at]] = answer
        return [self.known[key] for key in keys]
