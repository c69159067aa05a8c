"""Sending answers through the real path to an upload, in a temporary folder."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from msgspec.structs import replace

from harness.project.files.workspace import Workspace
from scorer import Corpus, Task, read, write
from scorer.upload.submission import submission
from scorer.upload.validation import validate


class StagedUpload(NamedTuple):
    """`path` is the one file of the upload or else the folder of its files, and `corpus` is that, read back."""

    path: Path
    corpus: Corpus


def task_for_labelled(space: Workspace, gold: Corpus) -> Task | None:
    """Return the task without its rules about the test set's domains, which other data need not have."""
    task = space.task or space.answering(gold.types)
    return task and replace(task, domains=())


@contextmanager
def staged(space: Workspace, answers: Corpus, asked: Corpus, task: Task | None) -> Iterator[StagedUpload]:
    """The answers go into our JSON Lines as a prediction does, and are then packed, validated and read again."""
    options = space.reader_options
    with TemporaryDirectory() as scratch, quiet_readers():
        write(answers, prediction := Path(scratch, "prediction.jsonl"), "jsonl")
        answers = read(prediction, task=task, negative=options.get("negative"))
        made = submission(answers, asked, task, space.config.team or "Team", **options)
        folder = Path(scratch, "upload")
        folder.mkdir()
        for name, content in made.files.items():
            (folder / name).write_bytes(content)
        path = folder / next(iter(made.files)) if len(made.files) == 1 else folder
        (archive := Path(scratch, "upload.zip")).write_bytes(made.zipped())
        yield StagedUpload(path, validate(path if task and not task.zip else archive, task, asked, **options).corpus)


@contextmanager
def quiet_readers() -> Iterator[None]:
    """How a temporary file is read is of no interest to the user."""
    reader_log = logging.getLogger("scorer.formats")
    level = reader_log.level
    reader_log.setLevel(logging.WARNING)
    try:
        yield
    finally:
        reader_log.setLevel(level)
