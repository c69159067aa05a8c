"""One call's view of the working folder: where its files are, and how they are read."""

import gc
import logging
import os
import re
from collections.abc import Sequence, Set
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, get_args

from harness.project.files.config import CONFIG, Config, load_config
from scorer import Corpus, Problem, Task, load_task
from scorer.corpus import Column, Repair
from scorer.formats.reader import Reader, read
from scorer.problem import choices, quoted
from scorer.task import AUTO, DEFAULT, built_in_tasks

log = logging.getLogger(__name__)

RUNS = Path("runs")
ENCODERS = Path("encoders")
SUBMISSIONS = Path("submissions")
READING_OPTIONS = (
    "task",
    "encoding",
    "repair",
    "token_column",
    "tag_columns",
    "gold_column",
    "predicted_column",
    "tag_names",
    "negative",
)

T = TypeVar("T")


class WrongCall(Problem):
    """Arguments that are missing or do not go together, whatever the files hold."""

    def __init__(self, message: str) -> None:
        super().__init__(None, None, message)


@dataclass
class Workspace:
    folder: Path
    task: str | None = None
    encoding: str = "utf-8"
    repair: Repair = "conlleval"
    token_column: Column | None = None
    tag_columns: Column | Sequence[Column] | None = None
    gold_column: Column | None = None
    predicted_column: Column | None = None
    tag_names: str | Sequence[str] | None = None
    negative: str | None = None
    _labelled: dict[str, Corpus] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if self.repair not in get_args(Repair):
            raise WrongCall(f"{self.repair} is not a repair. {choices(self.repair, get_args(Repair))}")

    @cached_property
    def config(self) -> Config:
        if not self.folder.is_dir():
            raise Problem(self.folder, None, "is not a folder. Check the path.")
        return load_config(self.path(CONFIG))

    @cached_property
    def rules(self) -> Task | None:
        """The task; None where the data gives the types."""
        task = load_task(self.task_file or self.task or self.config.task or DEFAULT)
        return task.with_negative(self.negative) if task and task.of_relations and self.negative is not None else task

    @property
    def task_file(self) -> Path | None:
        name = self.task or self.config.task or DEFAULT
        return None if name == AUTO or name in built_in_tasks() else self.path(name)

    @property
    def reading(self) -> dict[str, Any]:
        """The reading options that were given."""
        given = (option for option in fields(self) if option.name in READING_OPTIONS)
        return {option.name: value for option in given if (value := getattr(self, option.name)) != option.default}

    @property
    def options(self) -> dict[str, Any]:
        """The same, as the reader takes them beside a task."""
        return {name: value for name, value in self.reading.items() if name != "task"}

    def stated_task(self, types: Set[str]) -> Task | None:
        """The default task is only for data of its types."""
        return self.rules if self.task or self.config.task or (self.rules and self.rules.fits(types)) else None

    def answering(self, types: Set[str]) -> Task | None:
        """The task, or else what the training data shows of it, such as that it is flat."""
        if task := self.stated_task(types):
            return task
        from scorer.task_inference import auto_task_of

        train = [self.labelled(file) for file in self.config.train_files if self.path(file).exists()]
        return auto_task_of(train, types) if train and train[0].kind == "entities" else None

    def reading_as(self, **options: Any) -> "Workspace":
        changes = {name: value for name, value in options.items() if name in READING_OPTIONS and value is not None}
        return replace(self, **changes) if self.reading | changes != self.reading else self

    def path(self, name: str | Path) -> Path:
        """Where to open it. In the current folder it stays relative, as the user would write it."""
        path = Path(name).expanduser() if str(name).startswith("~/") else Path(name)
        return path if str(name) == "-" or Path.cwd() == self.folder else self.folder / path

    def relative(self, name: str | Path) -> str:
        """How to record it, so that the record holds when the folder moves."""
        path = Path(os.path.normpath(self.folder / name)) if Path(name).is_absolute() else Path(name)
        return (path.relative_to(self.folder) if path.is_relative_to(self.folder) else path).as_posix()

    def same(self, one: str | Path | None, other: str | Path | None) -> bool:
        if not one or not other:
            return False
        one, other = self.path(one), self.path(other)
        return one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()

    def run_folder(self, name: str) -> Path:
        named = self.path(RUNS / name)
        is_name = Path(name).name == name and (named.is_dir() or not self.path(name).is_dir())
        return named if is_name else self.path(name)

    def data(self, name: str) -> str:
        """A path, or else `test` or `dev` for the one in harness.toml."""
        return (name in ("test", "dev") and not self.path(name).exists() and getattr(self.config, name)) or name

    def reader(self, name: str, raw: bool | None = None, **options: Any) -> Reader:
        """A stream of text to tag or to adapt to. Its labels have no say in how it is cut."""
        options.setdefault("task", self.rules)
        return Reader(self.path(name), raw=raw, blind=True, **self.options, **options)

    def read(self, name: str | Path, **options: Any) -> Corpus:
        """Any tag set is taken, unless the call named a task."""
        collecting = gc.isenabled()
        gc.disable()  # a corpus is millions of objects with no cycle; searching them would take a third of the time
        try:
            corpus = read(self.path(name), task=self.rules, **self.options, **options)
        finally:
            if collecting:
                gc.enable()
        if corpus.repairs:
            first, fate = corpus.repairs[0], "dropped" if self.repair == "discard" else "kept, as conlleval does"
            count, place = len(corpus.repairs), f"{first.path}:{first.line}"
            log.info("%s: entities with ill-formed tags: %d, %s (first at %s).", name, count, fate, place)
        return self.rules.require_types(corpus) if self.task and self.rules else corpus

    def labelled(self, name: str) -> Corpus:
        """Gold data, read once per call, under the path by which it is recorded."""
        name = self.data(name)
        if name not in self._labelled:
            self._labelled[name] = replace(self.read(name, gold=True), path=self.relative(name))
        return self._labelled[name]

    def joined(self, names: Sequence[str]) -> Corpus:
        """Gold files as one."""
        parts = [self.labelled(name) for name in names]
        if len(parts) == 1:
            return parts[0]
        sentences = [sentence.of_part(number) for number, part in enumerate(parts, 1) for sentence in part]
        return replace(parts[0], sentences=sentences, path=" + ".join(part.path for part in parts))

    def gold(self, name: str) -> Corpus:
        """The same, under the path by which it is opened."""
        return replace(self.labelled(name), path=str(self.path(self.data(name))))

    @cached_property
    def test_text(self) -> Corpus | None:
        """To look for leaks in. Teams train long before the test set comes, so it may be absent."""
        if not self.config.test or not self.path(self.config.test).exists():
            return None
        try:
            return Corpus(list(self.reader(self.config.test)), self.config.test)
        except Problem as problem:
            log.warning("The test set cannot be read, so leaks from it are not looked for. %s", problem)
            return None


def required(value: T | None, argument: str, key: str) -> T:
    if not value:
        raise WrongCall(f"Give {argument}, or set `{key}` in {CONFIG}.")
    return value


def run_name(name: str) -> str:
    """A name for a folder and a file. `module:Class` is known by its class."""
    name = name.rpartition(":")[2]
    if not re.fullmatch(r"\w[\w.+=@ -]*", name):
        raise Problem(None, None, f"{quoted(name)} cannot name a run. Use letters, digits, '-', '_' and '.'.")
    return name


def listed(*values: Any) -> list[Any]:
    """Arguments that may be one value, several, or a list."""
    return [item for value in values for item in (value if isinstance(value, list | tuple | range) else [value])]
