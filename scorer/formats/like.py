"""The organisers' own test file, with a prediction's entities filled in."""

from collections.abc import Iterable, Iterator
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

from scorer.alignment import align
from scorer.corpus import Corpus, Layout, Sentence
from scorer.formats.answers import Answers
from scorer.formats.options import ReadingOptions, require_reading_options
from scorer.formats.reader import Reader
from scorer.formats.writer import output
from scorer.task import Task, as_task


class Template:
    """A test file or folder, by its path and `read`'s options, or by the `Reader` that a prediction is streaming from.

    Once filled, `entities` has the count of each file, and `dropped` the spans that found no place.
    """

    def __init__(self, like: str | Path | Reader, task: Task | None = None, **reading: Any) -> None:
        if isinstance(like, Reader):
            _ = like.sources  # opened before the copy, so that both can read a pipe
        self.reader = copy(like) if isinstance(like, Reader) else Reader(like, task=task, **reading)
        self.reader.gold, self.reader.blind = False, True
        self.task = task or self.reader.task
        self.entities: dict[str, int] = {}
        self.dropped = 0

    @cached_property
    def corpus(self) -> Corpus:
        return self.reader.corpus()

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
            prediction = (theirs.with_official(ours.spans, ours.inner, ours.scores) for ours, theirs in pairs)
        answers = Answers(prediction, self.task, layout)
        for file in self.reader.files():
            before = answers.given - answers.dropped
            yield file.answer_name, file.filled(answers)
            domain = file.source.domain if file.family != "brat" else None
            self.entities[domain or "all"] = (
                self.entities.get(domain or "all", 0) + answers.given - answers.dropped - before
            )
        answers.require_spent(str(self.reader.path))
        self.dropped = answers.dropped


def write_like(
    prediction: Iterable[Sentence],
    like: str | Path | Reader,
    path: str | Path,
    task: Task | str | Path | None = None,
    *,
    ignore_tokens: bool = False,
    **reading: Unpack[ReadingOptions],
) -> int:
    """Write a file like a file, or a folder like a folder, and return how many spans it could not hold."""
    require_reading_options(reading, "write_like")
    template = Template(like, as_task(task), **reading)
    files = template.filled(prediction, ignore_tokens)
    if template.reader.is_folder:
        for name, chunks in files:
            with output(Path(path, name)) as stream:
                stream.writelines(chunks)
    else:
        with output(path) as stream:
            for _, chunks in files:
                stream.writelines(chunks)
    return template.dropped
