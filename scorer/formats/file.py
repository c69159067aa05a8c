"""What every family of layouts does: read a file, and write a prediction back into it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import PurePath

from scorer.corpus import Family, Layout, Sentence
from scorer.declaration import Declaration
from scorer.formats.answers import Answers
from scorer.formats.options import Options
from scorer.formats.sources import Source
from scorer.problem import Problem


class File(ABC):
    """`layout`, `repairs` and `note`, which says what was inferred, are complete once the sentences have been read."""

    family: Family

    def __init__(self, source: Source, options: Options) -> None:
        self.source = source
        self.options = options
        self.layout = Layout("jsonl", family=self.family)
        self.repairs: list[Problem] = []
        self.note = ""

    @property
    def answer_name(self) -> str:
        """What the filled file is called."""
        return PurePath(self.source.name).name.removesuffix(".gz")

    @property
    def new_layout(self) -> Declaration | None:
        """The layout in which an answer is written anew, if it cannot be filled into the file."""
        return None

    @abstractmethod
    def sentences(self) -> Iterator[Sentence]: ...

    @abstractmethod
    def filled(self, answers: Answers) -> Iterator[bytes]:
        """The file's bytes, with the answers' entities in place of its own."""
