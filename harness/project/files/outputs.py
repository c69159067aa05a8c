"""Writing a result with its note, such that it replaces nothing but its own unedited predecessor."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from shutil import copy2, copytree
from tempfile import TemporaryDirectory
from typing import IO

from msgspec.structs import replace

from harness.project.files.config import CONFIG
from harness.project.files.workspace import Workspace
from harness.project.lineage.inputs import PREDICTION, RELEASED_MODEL, RUN, TEXT, is_held_out, sha256
from harness.project.lineage.notes import describe, may_have_note, write_note
from scorer import Layout, Problem, Sentence, Task
from scorer.corpus import Form
from scorer.formats.atomic import rename, whole_file, whole_path
from scorer.formats.like import Template
from scorer.formats.sources import sources
from scorer.formats.writer import Writer, named_layout, packed_as_named
from systems.runs.step import Input, Step

log = logging.getLogger(__name__)
LIKE = "test"  # the form of a test file that is filled in
OTHER_LAYOUTS = (".tsv", ".csv", ".json", ".parquet", ".ann", ".conll")
ELSEWHERE = "Rename or delete it, or choose another `output=...`."


class InTheWay(Problem):
    """A file that is not this command's to replace."""


@dataclass(frozen=True)
class Written:
    """A prediction's file. It serves as a path, and so as the next call's argument."""

    path: Path
    form: str
    dropped: int  # spans that the form cannot hold

    def __fspath__(self) -> str:
        return str(self.path)


@dataclass
class Output:
    """Refuses at once what it may not replace. A file with no note can only be told by comparing it at the end."""

    space: Workspace
    name: str
    is_own: Callable[[Step], bool]
    inputs: Iterable[str | None] = ()

    def __post_init__(self) -> None:
        protect(self.space, self.name, self.inputs)
        self.path = self.space.path(self.name)
        self.is_stream = self.name == "-" or (self.path.exists() and not self.path.is_file() and not self.path.is_dir())
        self._occupant()

    def _occupant(self) -> Input | None:
        if self.is_stream or not self.path.exists():
            return None
        if not (any(self.path.iterdir()) if self.path.is_dir() else self.path.stat().st_size):
            return None
        if self.path.is_dir() and not may_have_note(self.path):
            raise InTheWay(self.path, None, f"is a folder of yours. {ELSEWHERE}")
        found = describe(self.path)
        if found.edited:
            raise InTheWay(self.path, None, f"was edited by hand, and would be lost. {ELSEWHERE}")
        if found.step and not self.is_own(found.step):
            raise InTheWay(self.path, None, f"is {_in_words(found.step)}, and would be lost. {ELSEWHERE}")
        return found

    def _claim(self, part: Path, step: Step) -> None:
        """Write the note, just before the finished `part` takes the output's place."""
        digest, before = sha256(part), self._occupant()
        if before and not before.step and before.fingerprint != digest:
            raise InTheWay(self.path, None, f"is not this command's, and would be lost. {ELSEWHERE}")
        write_note(self.path, digest, step, before)

    @contextmanager
    def open(self, step: Step) -> Iterator[IO[bytes]]:
        if self.is_stream:
            with whole_file(self.path) as stream:
                yield stream
            return
        if self.path.is_dir():
            raise InTheWay(self.path, None, f"is a folder, and this is written as one file. {ELSEWHERE}")
        with whole_path(self.path) as part:
            with part.open("wb", buffering=2**20) as stream, packed_as_named(stream, self.name) as packed:
                yield packed
            self._claim(part, step)

    def write(self, sentences: Iterable[Sentence], layout: Layout, task: Task | None, step: Step) -> Written:
        with self.open(replace(step, settings=step.settings | {"form": layout.form})) as stream:
            writer = Writer(stream, layout, task)
            for sentence in sentences:
                writer.add(sentence)
        if layout.form == "jsonl" and not step.arguments.get("to") and Path(self.name).suffix.lower() in OTHER_LAYOUTS:
            message = "%s holds the harness's own JSON Lines, despite its ending, so do not upload it."
            log.warning(f"{message} `submit` and `convert` with `like=...` write the organisers' layout.", self.name)
        return self._written(layout.form, writer.dropped, writer.dropped_relations)

    def fill(
        self, template: Template, sentences: Iterable[Sentence], step: Step, ignore_tokens: bool = False
    ) -> Written:
        """Write the test file with these entities, or a folder for a test folder."""
        files = template.filled(sentences, ignore_tokens)
        if template.is_folder and not self.is_stream:
            self._fill_folder(files, step)
        else:
            with self.open(step) as stream:
                for _, chunks in files:
                    stream.writelines(chunks)
        return self._written(LIKE, template.dropped, template.dropped_relations)

    def _fill_folder(self, files: Iterable[tuple[str, Iterable[bytes]]], step: Step) -> None:
        if self.path.is_file():
            raise InTheWay(self.path, None, f"is a file, and this is written as a folder. {ELSEWHERE}")
        target = self.path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.") as scratch:
            part, old = Path(scratch, "new"), Path(scratch, "old")
            for name, chunks in files:
                with whole_file(part / name) as stream:
                    stream.writelines(chunks)
            self._claim(part, step)
            if target.exists():
                answers = {Path(source.name).name for source in sources(target)} if any(target.iterdir()) else set()
                for other in [path for path in target.iterdir() if path.name not in answers]:  # such as a README
                    (copytree if other.is_dir() else copy2)(other, part / other.name)
                rename(target, old)
            rename(part, target)

    def _written(self, form: str, dropped: int, dropped_relations: int) -> Written:
        if dropped_relations:
            log.warning("Relations dropped because the form cannot hold them or their entities: %d.", dropped_relations)
        log.info("Wrote %s.", "standard output" if self.name == "-" else self.path)
        if dropped and form == "jsonl":
            log.info("Spans dropped because they overlap another in a way that the task does not allow: %d.", dropped)
        elif dropped:
            holder = "the test file's layout" if form == LIKE else f"the {form} form"
            log.info("Spans dropped because %s cannot hold them: %d.", holder, dropped)
        return Written(self.path if self.name == "-" else self.path.absolute(), form, dropped)


def protect(space: Workspace, output: str | Path, inputs: Iterable[str | None] = ()) -> None:
    """Refuse an output that is an input, or the project's data or configuration, or lies in a folder of those."""
    if str(output) == "-":
        return
    config, target = space.config, space.path(output).resolve()
    own = [
        *config.train_files,
        *config.text_folders,
        *config.entity_tables,
        config.layout,
        config.dev,
        config.test,
        config.task,
        config.example,
        config.encoder,
        space.task_file,
    ]
    own += [table.get(key) for table in config.members.values() for key in ("recipe", "encoder")]
    if target.name == CONFIG:
        raise Problem(output, None, "would replace a project's configuration. Choose another `output=...`.")
    for name in [*inputs, *own]:
        if isinstance(name, str | Path) and name and space.path(name).exists():
            path = space.path(name).resolve()
            inside = target.parent == path or (target.is_relative_to(path) and not space.folder.is_relative_to(path))
            if inside or space.same(output, name):
                raise Problem(output, None, f"would change the input {name}. Choose another `output=...`.")


def layout_for(output: str, asked: Form | None, usual: Layout, task: Task) -> Layout:
    """Return the form that was asked for, else JSON Lines for a `.jsonl` name, else the usual one."""
    form: Form | None = asked or ("jsonl" if output.lower().endswith(".jsonl") else None)
    return named_layout(form, task, usual.newline) if form else usual


def _in_words(step: Step) -> str:
    if is_held_out(step):
        return "a held-out prediction"
    if (text := step.input_as(TEXT)) and (maker := step.input_as(RUN, RELEASED_MODEL)):
        return f"the prediction of {text.path} by {maker.path}"
    return f"made of {', '.join(source.path for source in step.inputs_as(PREDICTION))}"
