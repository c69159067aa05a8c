"""The files of a training: which are the task's own, and how the others are treated."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from functools import cached_property

from harness.project.files.config import CONFIG, heading_of
from harness.project.files.workspace import Workspace
from scorer import Problem, Task
from scorer.problem import choices
from systems.runs.treatment import Treatment


@dataclass(frozen=True)
class Corpora:
    """`task` is None where the data gives the types. `dev` is among the `files` where folds learn it."""

    space: Workspace
    files: Sequence[str]
    task: Task | None
    dev: str | None = None

    @cached_property
    def without_dev(self) -> list[str]:
        return [file for file in self.files if not self.space.same(file, self.dev)] or list(self.files)

    @cached_property
    def dev_types(self) -> set[str]:
        has_dev = self.dev and self.space.path(self.space.data(self.dev)).exists()
        return self.space.labelled(str(self.dev)).types if has_dev else set()

    def is_other(self, file: str) -> bool:
        """Whether its table makes a file another corpus."""
        return file in self.without_dev and self.space.is_other_corpus(file, self.without_dev)

    @cached_property
    def other_files(self) -> list[str]:
        """The files that are learnt, but are never held out, since a score on them would not be the task's."""
        return [file for file in self.files if self.is_other(file) or self.treatment_of(file).sets_apart]

    @property
    def own_files(self) -> list[str]:
        own = [file for file in self.files if file not in self.other_files]
        if not own:
            message = "has no training file with all the task's types, so nothing can be held out and scored."
            raise Problem(self.space.path(CONFIG), None, f"{message} Add one, or train with a dev set.")
        return own

    def treatment_of(self, file: str) -> Treatment:
        return self._treatments.get(self.space.relative(self.space.data(file)), Treatment())

    def treatments_of(self, files: Iterable[str]) -> list[Treatment]:
        """Return the treatments as a manifest has them: one for each file, or none."""
        return list(map(self.treatment_of, files)) if self._treatments else []

    @cached_property
    def _treatments(self) -> dict[str, Treatment]:
        """The treatment of each file that has one, by the path under which the file is recorded."""
        tables = {file: self.space.table_of(file) for file in self.files}
        if not any(table.says_something for table in tables.values()):
            return {}
        corpora = {file: self.space.labelled(file) for file in self.files}
        types = {file: corpus.types for file, corpus in corpora.items()}
        names = {file: types[file] | corpus.relation_labels for file, corpus in corpora.items()}
        taught = {name for file, table in tables.items() for name in names[file].difference(table.unknown or ())}
        unknown = {file: self._unknown_in(file, names[file], taught) for file in self.files}
        all_types = set().union(*types.values())
        partial = {file for file in self.files if all_types.intersection(unknown[file])}
        has_whole_file = len(partial) < len(tables)
        found = {}
        for file, table in tables.items():
            stage = table.stage or ("early" if file in partial and has_whole_file and self.is_other(file) else "all")
            found[corpora[file].path] = Treatment(table.rename, tuple(sorted(table.drop)), unknown[file], stage)
        if all(treatment.stage == "early" for treatment in found.values()):
            message = 'has stage = "early" for every training file, which leaves the later epochs nothing to learn.'
            raise Problem(self.space.path(CONFIG), None, f"{message} Remove it for the task's own data.")
        return {path: treatment for path, treatment in found.items() if treatment != Treatment()}

    def _unknown_in(self, file: str, names: Set[str], taught: Set[str]) -> tuple[str, ...]:
        """A type that no file teaches is absent from all, since nothing else would keep a model from finding it."""
        listed = self.space.table_of(file).unknown
        if listed is None:
            return tuple(sorted(taught - names)) if self.is_other(file) else ()
        known = [*self.task.labels, *self.task.relations] if self.task else sorted({*self.dev_types, *taught, *names})
        for name in listed:
            if name not in known:
                message = f"{heading_of(file)} has {name} as unknown, which the task lacks. {choices(name, known)}"
                raise Problem(self.space.path(CONFIG), None, message)
        parents = self.task.parents if self.task else {}
        return tuple(sorted(name for name in taught if name in listed or parents.get(name) in listed))
