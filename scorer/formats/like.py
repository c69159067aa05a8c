"""The organisers' own test file, with a prediction's entities filled in."""

from collections.abc import Iterable, Iterator
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any

from scorer.alignment import align
from scorer.corpus import Corpus, Layout, Sentence
from scorer.declaration import Declaration
from scorer.formats.answers import Answers
from scorer.formats.reader import Reader
from scorer.formats.writer import output
from scorer.task import Task, as_task


class Template:
    """A test file or folder, by its path and `read`'s options, or by the `Reader` that a prediction is streaming from.

    Where the answer `is_upload` and the task declares a layout for that, it is a new file in that layout.
    Once filled, `entities` has the count of each file, and `dropped` the spans that found no place. So do
    `relations` and `dropped_relations`, for all the files together.
    """

    def __init__(
        self, like: str | Path | Reader, task: Task | None = None, *, is_upload: bool = False, **reading: Any
    ) -> None:
        if isinstance(like, Reader):
            _ = like.sources  # opened before the copy, so that both can read a pipe
        self.reader = copy(like) if isinstance(like, Reader) else Reader(like, task=task, **reading)
        self.reader.gold, self.reader.blind = False, True
        splits = [Path(split).resolve() for split in self.reader.splits if not isinstance(split, Corpus)]
        self.reader.is_test = is_upload or Path(self.reader.path).resolve() in splits
        self.task = task or self.reader.task
        self.is_upload = is_upload
        self.entities: dict[str, int] = {}
        self.dropped = self.relations = self.dropped_relations = 0

    @cached_property
    def corpus(self) -> Corpus:
        return self.reader.corpus()

    @cached_property
    def new_layout(self) -> Declaration | None:
        """The layout of an answer that is written anew. A folder of texts, for one, has no place for entities."""
        upload = self.task.upload if self.task else None
        if upload and (self.is_upload or (self.reader.is_folder and self.corpus.layout.family == "brat")):
            return upload
        return self.reader.new_layout

    @property
    def layout_of_records(self) -> Declaration | None:
        """The layout that a test file of records has once it is filled in."""
        declared = self.corpus.layout.declaration
        return declared if declared and declared.container != "brat" else None

    @property
    def is_folder(self) -> bool:
        """Whether the answer is several files."""
        return self.reader.is_folder and not self.new_layout

    @property
    def names(self) -> list[str]:
        """What the answer's files are called."""
        if self.new_layout:
            return [Path(self.reader.path).stem + (self.new_layout.suffix or ".txt")]
        return [file.answer_name for file in self.reader.files()]

    def filled(
        self, prediction: Iterable[Sentence], ignore_tokens: bool = False
    ) -> Iterator[tuple[str, Iterator[bytes]]]:
        """Each file's name and bytes, to be taken in turn. A corpus is aligned; other sentences stream, one for one."""
        layout = Layout()
        if isinstance(prediction, Corpus):
            layout, pairs = (
                prediction.layout,
                zip(*align(prediction, self.corpus, ignore_tokens=ignore_tokens), strict=True),
            )
            prediction = (theirs.answered_as(ours) for ours, theirs in pairs)
        answers = Answers(prediction, self.task, layout, self.is_upload)
        counted = 0
        for name, domain, chunks in self._files(answers):
            yield name, chunks
            written = answers.given - answers.dropped
            self.entities[domain] = self.entities.get(domain, 0) + written - counted
            counted = written
        answers.require_spent(str(self.reader.path))
        self.dropped, self.relations = answers.dropped, answers.relations_written
        self.dropped_relations = answers.relations_given - answers.relations_written

    def _files(self, answers: Answers) -> Iterator[tuple[str, str, Iterator[bytes]]]:
        if not (declared := self.new_layout):
            for file in self.reader.files():
                domain = file.source.domain if file.family != "brat" else None
                yield file.answer_name, domain or "all", file.filled(answers)
            return
        from scorer.formats.records.filling import new_records
        from scorer.formats.records.writing import written

        names = self.reader.names if declared.entities.type_by_number else ()
        records = new_records(declared, self.corpus, answers, names)
        yield self.names[0], "all", written(records, declared, self.reader.hook)


def write_like(
    prediction: Iterable[Sentence],
    like: str | Path | Reader,
    path: str | Path,
    task: Task | str | Path | None = None,
    *,
    ignore_tokens: bool = False,
    **reading: Any,
) -> int:
    """Write a copy of the file or folder `like` with the predicted entities, and return how many found no place."""
    template = Template(like, as_task(task), **reading)
    files = template.filled(prediction, ignore_tokens)
    if template.is_folder:
        for name, chunks in files:
            with output(Path(path, name)) as stream:
                stream.writelines(chunks)
    else:
        with output(path) as stream:
            for _, chunks in files:
                stream.writelines(chunks)
    return template.dropped
