"""A task: its types in column order, its domains and its submission rules."""

from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from scorer.corpus import Corpus, Layout
from scorer.formats.toml import load_toml
from scorer.problem import Problem, choices

BUILT_IN = Path(__file__).with_name("tasks")
DEFAULT = "adaptner"
AUTO = "auto"

TypeName = Annotated[str, msgspec.Meta(pattern=r"^[^\s|]+\Z")]


class Task(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    types: Annotated[tuple[TypeName, ...], msgspec.Meta(min_length=1)]
    subtypes: dict[str, tuple[TypeName, ...]] = {}
    domains: tuple[str, ...] = ()
    form: Literal["columns", "stacked", "flat"] = "columns"
    file_marker: Annotated[str, msgspec.Meta(pattern=r"^[\w.-]*\Z")] = "_pred_"

    def __post_init__(self) -> None:
        if len(set(self.labels)) < len(self.labels):
            raise ValueError("a type or subtype is listed twice")
        if orphans := set(self.subtypes).difference(self.types):
            raise ValueError(f"{min(orphans)} has subtypes but is not among the types")

    @property
    def parents(self) -> dict[str, str]:
        return {subtype: parent for parent, subtypes in self.subtypes.items() for subtype in subtypes}

    @property
    def labels(self) -> tuple[str, ...]:
        """The types, then the subtypes: the order of the columns."""
        return self.types + tuple(subtype for subtypes in self.subtypes.values() for subtype in subtypes)

    def fits(self, types: Iterable[str]) -> bool:
        return set(types) <= set(self.labels)

    def layout(self, newline: str = "\n") -> Layout:
        return Layout(self.form, self.labels if self.form == "columns" else (), " ", newline)

    def require_types(self, corpus: Corpus) -> Corpus:
        """Refuse a corpus at its first entity of a type that is not the task's."""
        known = set(self.labels)
        for sentence in corpus:
            for span in sentence.view("all"):
                if span.type not in known:
                    message = (
                        f"{span.type} is not a type of the task {self.name}. {choices(span.type, self.labels)} "
                        "For another tag set, give `task='auto'` or a task file."
                    )
                    raise Problem(sentence.path, sentence.line(span.start), message)
        return corpus


@cache
def built_in_tasks() -> dict[str, Task]:
    return {path.stem: load_toml(path, Task) for path in sorted(BUILT_IN.glob("*.toml"))}


def load_task(name: str | Path) -> Task | None:
    """A built-in task or a task file; None for `auto`, whose types come from the data."""
    if name == AUTO:
        return None
    if name in built_in_tasks():
        return built_in_tasks()[str(name)]
    if not Path(name).is_file():
        raise Problem(name, None, f"is neither a task nor a task file. {choices(str(name), [*built_in_tasks(), AUTO])}")
    return load_toml(Path(name), Task)


def auto_task(types: Collection[str]) -> Task:
    return Task(AUTO, tuple(sorted(types)), form="stacked")


def task_for(types: Collection[str], preferred: Task | None = None) -> Task:
    """The preferred or else the first built-in task that has all these types, or else a task made of them."""
    known = [*([preferred] if preferred else []), *built_in_tasks().values()]
    return next((task for task in known if task.fits(types)), auto_task(types))
