"""One call's view of the working folder: where its files are, and how they are read."""

import gc
import logging
import os
import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, get_args

import msgspec

from harness.project.files.config import CONFIG, Config, FileTable, heading_of, load_config
from scorer import Corpus, Problem, Task, load_task
from scorer.corpus import Repair
from scorer.declaration import Declaration, Role
from scorer.formats.options import Options, ReadingOptions
from scorer.formats.reader import Reader, read
from scorer.problem import choices, quoted
from scorer.task import AUTO, DEFAULT, built_in_tasks
from scorer.type_names import Renaming

log = logging.getLogger(__name__)

RUNS = Path("runs")
ENCODERS = Path("encoders")
SUBMISSIONS = Path("submissions")
ENSEMBLE = (SUBMISSIONS / "ensemble.txt").as_posix()
MERGE = (SUBMISSIONS / "merge.toml").as_posix()
READING_OPTIONS = ("task", *ReadingOptions.__annotations__)
# Only the commands that are given predictions take these.
RENAMING_OPTIONS = Renaming.__struct_fields__
# By the family of the input. `.jsonl` is taken, by the probabilities.
ANSWER_SUFFIXES = {"columns": ".txt", "csv": ".csv", "json": ".json", "parquet": ".parquet"}
NO_COLUMNS: dict[str, Any] = {
    "token_column": None,
    "tag_columns": (),
    "gold_column": None,
    "predicted_column": None,
    "tag_names": (),
}

T = TypeVar("T")


class WrongCall(Problem):
    """Arguments that are missing or do not go together, whatever the files hold."""

    def __init__(self, message: str) -> None:
        super().__init__(None, None, message)


class Workspace:
    """`reading` holds the reading options that the call gave. One that has its default value counts as not given."""

    def __init__(self, folder: Path, reading: Mapping[str, Any] | None = None) -> None:
        self.folder = folder
        self.reading = {
            name: value
            for name, value in (reading or {}).items()
            if value not in (None, {}) and value != getattr(Options, name, None)
        }
        # The layouts that `init` has worked out so far. Any other call has the task's.
        self.layouts: Mapping[Role, Declaration] | None = None
        self._labelled: dict[str, Corpus] = {}
        if (repair := self.reading.get("repair", Options.repair)) not in get_args(Repair):
            raise WrongCall(f"{repair} is not a repair. {choices(str(repair), get_args(Repair))}")

    @cached_property
    def config(self) -> Config:
        if not self.folder.is_dir():
            raise Problem(self.folder, None, "is not a folder. Check the path.")
        return load_config(self.path(CONFIG))

    @cached_property
    def train_files(self) -> Sequence[str]:
        """The files that this call trains on, which are those of harness.toml unless `training_on` has named others."""
        return self.config.train_files

    @property
    def own_train_files(self) -> list[str]:
        """The training files that show what the task is like, which other corpora do not."""
        return [file for file in self.train_files if not self.is_other_corpus(file, self.train_files)]

    @property
    def named_task(self) -> str | None:
        """The task that the call itself named."""
        return self.reading.get("task")

    @cached_property
    def task(self) -> Task | None:
        """The task, or None where the data gives the types."""
        task = load_task(self.task_file or self.named_task or self.config.task or DEFAULT)
        negative = self.reading.get("negative")
        return task.with_negative(negative) if task and task.of_relations and negative is not None else task

    @property
    def task_file(self) -> Path | None:
        name = self.named_task or self.config.task or DEFAULT
        return None if name == AUTO or name in built_in_tasks() else self.path(name)

    @property
    def reader_options(self) -> dict[str, Any]:
        """What a reader takes beside the task: the reading options, and where the folder has its texts."""
        config = self.config
        return {name: value for name, value in self.reading.items() if name in ReadingOptions.__annotations__} | {
            "splits": [self.path(name) for name in (config.test, config.dev) if name],
            "texts": [self.path(name) for name in config.text_folders],
            "entities": [
                self.path(name) for name in config.entity_tables if self.path(name).exists() or name != config.test
            ],
            "hook": self.path(config.layout) if config.layout else None,
            "layouts": self.layouts,
        }

    def stated_task(self, types: Set[str]) -> Task | None:
        """Return the task that the user has named, or the default task if it has these types."""
        is_named = self.named_task or self.config.task
        return self.task if is_named or (self.task and self.task.fits(types)) else None

    def answering(self, types: Set[str]) -> Task | None:
        """Return the task, or else what the training data shows of it, such as that it is flat."""
        if task := self.stated_task(types):
            return task
        from scorer.task_inference import auto_task_of

        train = [self.labelled(file) for file in self.own_train_files if self.path(file).exists()]
        return auto_task_of(train, types) if train and train[0].kind == "entities" else None

    def reading_as(self, arguments: Mapping[str, Any]) -> "Workspace":
        """Return the same folder with the reading options that are among these arguments."""
        known = (*READING_OPTIONS, *RENAMING_OPTIONS)
        changes = {name: value for name, value in arguments.items() if name in known and value is not None}
        return Workspace(self.folder, self.reading | changes) if self.reading | changes != self.reading else self

    def training_on(self, files: Sequence[str]) -> "Workspace":
        """Return the same folder for a call that names several training files, of which some may be other corpora."""
        if len(files) < 2 or files == self.train_files:
            return self
        space = Workspace(self.folder, self.reading)
        space.train_files = files
        return space

    def path(self, name: str | Path) -> Path:
        """Return where to open a file. In the current folder it stays relative, as the user would write it."""
        path = Path(name).expanduser() if str(name).startswith("~/") else Path(name)
        return path if str(name) == "-" or Path.cwd() == self.folder else self.folder / path

    def relative(self, name: str | Path) -> str:
        """Return the path under which a file is recorded, so that the record holds when the folder moves."""
        path = Path(os.path.normpath(self.folder / name)) if Path(name).is_absolute() else Path(name)
        return (path.relative_to(self.folder) if path.is_relative_to(self.folder) else path).as_posix()

    def same(self, one: str | Path | None, other: str | Path | None) -> bool:
        if not one or not other:
            return False
        one, other = self.path(one), self.path(other)
        return one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()

    def renaming_of(self, name: str | Path, is_ours: bool) -> Renaming:
        """Return how a prediction's types are renamed: by its table, or else as the call says.

        What a call says is meant for the files from other tools, and not for those that the harness wrote.
        """
        table = self.table_of(name)
        if table.rename or table.drop or is_ours:
            return table
        return Renaming.of(self.reading.get("rename"), self.reading.get("drop"))

    def table_of(self, name: str | Path) -> FileTable:
        """Return a file's `[files."PATH"]` in harness.toml, however its path is spelled, or else an empty table.

        A file without a table of its own has that of a pattern that it fits, such as `"ana/*.jsonl"`.
        """
        files, own = self.config.files.items(), self.path(name)
        tables = [table for path, table in files if self.same(path, name)]
        tables = tables or [table for path, table in files if "*" in path and _fits(own, self.path(path))]
        if len(tables) > 1:
            raise Problem(self.path(CONFIG), None, f"has several tables for {self.relative(name)}. Keep one.")
        return tables[0] if tables else FileTable()

    def is_other_corpus(self, name: str | Path, train: Sequence[str]) -> bool:
        """Whether a labelled file has a table and is not the task's own. If all of `train` have one, the first is."""
        if not self.table_of(name).says_something:
            return False
        own = [self.config.dev, self.config.test]
        if train and all(self.table_of(file).says_something for file in train):
            own.append(train[0])
        return not any(self.same(name, file) for file in own)

    def run_folder(self, name: str) -> Path:
        named = self.path(RUNS / name)
        is_name = Path(name).name == name and (named.is_dir() or not self.path(name).is_dir())
        return named if is_name else self.path(name)

    def data(self, name: str) -> str:
        """Return the path itself or, for `test` and `dev`, the one that harness.toml gives."""
        return (name in ("test", "dev") and not self.path(name).exists() and getattr(self.config, name)) or name

    def reader(self, name: str, raw: bool | None = None, **options: Any) -> Reader:
        """Return a stream of text to tag or to adapt to. Its labels have no say in how it is cut."""
        options.setdefault("task", self.task)
        return Reader(self.path(name), raw=raw, blind=True, **self._options_for(name), **options)

    def _options_for(self, name: str | Path, against: Corpus | None = None) -> dict[str, Any]:
        """Training data answers no split, whatever ids it shares with one."""
        options = self.reader_options
        splits = [] if any(self.same(name, file) for file in self.config.train_files) else options["splits"]
        return options | self.table_of(name).reading | {"splits": [against, *splits] if against else splits}

    def _as_it_stands(self, name: str | Path, against: Corpus | None, options: Mapping[str, Any]) -> Corpus:
        """Another corpus is read by what it shows and its table says, and not by the columns of the task's files."""
        task, given = self.task, self._options_for(name, against)
        if not self._is_one_of_several(name):
            return read(self.path(name), task=task, **given, **options)
        heading = heading_of(self.relative(name))
        if self.is_other_corpus(name, self.train_files):
            task = task and msgspec.structs.replace(task, **NO_COLUMNS)
            given |= NO_COLUMNS | {"layouts": {}} | self.table_of(name).reading
            remedy = f"The encoding, token_column, tag_columns and tag_names of this file go under {heading}."
        else:
            remedy = f"If it is another corpus, in a layout of its own, give it a table {heading} in {CONFIG}."
        try:
            return read(self.path(name), task=task, **given, **options)
        except Problem as problem:
            if not self.path(name).exists():
                raise
            raise Problem(problem.path, problem.line, f"{problem.message} {remedy}") from None

    def _is_one_of_several(self, name: str | Path) -> bool:
        return len(self.train_files) > 1 and any(self.same(name, file) for file in self.train_files)

    def read(
        self, name: str | Path, against: Corpus | None = None, renaming: Renaming | None = None, **options: Any
    ) -> Corpus:
        """Read a whole file, under the names that harness.toml gives its types. Any tag set is taken, unless the call
        named a task.

        A prediction is read `against` its gold, which has the texts that it may lack.
        """
        collecting = gc.isenabled()
        gc.disable()  # a corpus is millions of objects with no cycle; searching them would take a third of the time
        try:
            corpus = self._as_it_stands(name, against, options)
        finally:
            if collecting:
                gc.enable()
        if corpus.repairs:
            first, fate = corpus.repairs[0], "dropped" if corpus.repair == "discard" else "kept, as conlleval does"
            count, place = len(corpus.repairs), f"{first.path}:{first.line}"
            log.info("%s: entities with ill-formed tags: %d, %s (first at %s).", name, count, fate, place)
        if self._is_one_of_several(name):  # `training.corpora` checks its types, and says how to make them fit
            _require_names_in(corpus, self.table_of(name))
            return self.table_of(name).applied_to(corpus)
        corpus = (renaming or self.table_of(name)).applied_to(corpus)
        return self.task.require_types(corpus) if self.named_task and self.task else corpus

    def labelled(self, name: str) -> Corpus:
        """Return gold data, read once per call, under the path by which it is recorded."""
        name = self.data(name)
        if name not in self._labelled:
            self._labelled[name] = replace(self.read(name, gold=True), path=self.relative(name))
        return self._labelled[name]

    def joined(self, names: Sequence[str]) -> Corpus:
        """Return several gold files as one corpus."""
        parts = [self.labelled(name) for name in names]
        if len(parts) == 1:
            return parts[0]
        sentences = [sentence.of_part(number) for number, part in enumerate(parts, 1) for sentence in part]
        return replace(parts[0], sentences=sentences, path=" + ".join(part.path for part in parts))

    def gold(self, name: str) -> Corpus:
        """Return gold data under the path by which it is opened, for messages."""
        return replace(self.labelled(name), path=str(self.path(self.data(name))))

    @cached_property
    def test_text(self) -> Corpus | None:
        """The test set, for the search for leaks. Teams train long before the test set comes, so it may be absent."""
        if not self.config.test or not self.path(self.config.test).exists():
            return None
        try:
            return Corpus(list(self.reader(self.config.test)), self.config.test)
        except Problem as problem:
            log.warning(
                "The test set cannot be read, so leaks from it are looked for only when a zip is packed. %s", problem
            )
            return None


def _fits(path: Path, pattern: Path) -> bool:
    """A star stands for any part of one name, and no other character is special."""
    parts = os.path.normpath(pattern.absolute()).split("*")
    return bool(re.fullmatch(r"[^/\\]*".join(map(re.escape, parts)), os.path.normpath(path.absolute())))


def _require_names_in(corpus: Corpus, table: FileTable) -> None:
    """Refuse a misspelt name, which would leave the type that was meant as it is. Others may be for another split."""
    listed = [*table.rename, *table.drop]
    names = corpus.types | corpus.relation_labels if listed else set()
    others = {name.casefold(): name for name in names.difference(listed, table.rename.values())}
    for name in listed:
        if name not in names and (meant := get_close_matches(name.casefold(), others, n=1, cutoff=0.85)):
            message = f"has no type {name}, which its table in {CONFIG} names. Did you mean {others[meant[0]]}?"
            raise Problem(corpus.path, None, message)


def required(value: T | None, argument: str, key: str) -> T:
    if not value:
        raise WrongCall(f"Give {argument}, or set `{key}` in {CONFIG}.")
    return value


def run_name(name: str) -> str:
    """Return a name that is safe for a folder and a file. `module:Class` is known by its class."""
    name = name.rpartition(":")[2]
    if not re.fullmatch(r"\w[\w.+=@ -]*", name):
        raise Problem(None, None, f"{quoted(name)} cannot name a run. Use letters, digits, '-', '_' and '.'.")
    return name


def scores_beside(answer: str) -> str:
    """Return the name of the file that holds an answer's probabilities."""
    path = Path(answer)
    return str(path.with_suffix(".jsonl")) if path.suffix in (*ANSWER_SUFFIXES.values(), ".ann") else f"{path}.jsonl"
