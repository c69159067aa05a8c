"""What a user can say about a file, beyond what the file shows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypedDict

from scorer.corpus import Column, Corpus, KindName, Repair, Sentence
from scorer.declaration import Declaration, Role
from scorer.problem import Problem
from scorer.task import Task

if TYPE_CHECKING:
    from scorer.formats.texts import Texts


class ReadingOptions(TypedDict, total=False):
    """What every command and method that reads a file takes. `Options` says what each one means."""

    encoding: str
    repair: Repair
    token_column: Column | None
    tag_columns: Column | Sequence[Column] | None
    gold_column: Column | None
    predicted_column: Column | None
    tag_names: str | Sequence[str] | None
    negative: str | None


def require_reading_options(names: Iterable[str], function: str) -> None:
    """Raise TypeError for a keyword that is no reading option, as Python does for a function without `**`."""
    for name in names:
        if name not in ReadingOptions.__annotations__:
            raise TypeError(f"{function}() got an unexpected keyword argument {name!r}")


class Named(NamedTuple):
    """The columns that a user named. `tags` are the ones to read; `sides` are gold's and the prediction's."""

    token: Column | None = None
    tags: tuple[Column, ...] = ()
    sides: tuple[Column | None, Column | None] = (None, None)


@dataclass
class Options:
    """A column is a number from 1 or a header's name, and in JSON a key. Where none is named, `task`'s count.

    `gold` picks the gold side of a file that has both. A file with the width and types of `task`, or of a built-in
    task, is held to its column order unless `any_order`. `raw` is True for untokenised text, None to tell by looking.
    `blind` cuts text with character offsets as if it had no labels, which a text to be predicted needs.
    `tag_names` are the tags that numbers stand for, from 0. `splitting` cuts raw text in another way than Wojood's.
    `negative` is the relation label that earns nothing. `kind` is what the file is expected to have.

    A file that has offsets but no texts finds them by its ids: in one of the `splits` that it may answer, or else in
    one of the folders or files of `texts`. `layouts` replace those of the task. `hook` is a Python file with the user's
    own `read` and `write`. A table of relations has its entities in one of the tables of `entities`, each of which is
    read with `is_entity_table`. A `blind` text keeps the entities or pairs that its task gives. A file that
    `is_test` is about to be answered, so if it is labelled, it shows no field that could hold a label.
    """

    path: str | Path
    encoding: str = "utf-8"
    repair: Repair = "conlleval"
    gold: bool = False
    task: Task | None = None
    any_order: bool = False
    raw: bool | None = False
    blind: bool = False
    token_column: Column | None = None
    tag_columns: Column | Sequence[Column] | None = None
    gold_column: Column | None = None
    predicted_column: Column | None = None
    tag_names: str | Sequence[str] | None = None
    splitting: Callable[[str], Sentence] | None = None
    negative: str | None = None
    kind: KindName | None = None
    splits: Sequence[str | Path | Corpus] = ()
    texts: Sequence[str | Path] = ()
    layouts: Mapping[Role, Declaration] | None = None
    hook: Path | None = None
    entities: Sequence[str | Path] = ()
    is_entity_table: bool = False
    is_test: bool = False

    @property
    def declarations(self) -> list[Declaration]:
        """The layouts that the file may have, the likeliest first: the task's, then that of its gold."""
        layouts = self.layouts if self.layouts is not None else self.task.layouts if self.task else {}
        order = ["train", "test", "upload"] if self.gold or self.blind else ["upload", "train", "test"]
        gold = [split.layout.declaration for split in self.splits if isinstance(split, Corpus)]
        return [layouts[role] for role in sorted(layouts, key=order.index)] + [each for each in gold if each]

    @cached_property
    def known_texts(self) -> Sequence["Texts"]:
        """The documents of `splits` and `texts`, which a `Reader` reads."""
        return ()

    @cached_property
    def known_entities(self) -> Sequence["Texts"]:
        """The documents of `entities`, which a `Reader` reads."""
        return ()

    @property
    def expects_relations(self) -> bool:
        stated = self.negative is not None or bool(self.task and self.task.of_relations)
        return self.kind == "relations" if self.kind else stated

    @property
    def reads_relations(self) -> bool:
        """A task of entities alone passes a file's relations over."""
        return not (self.task and self.task.passes_relations_over)

    @property
    def given_entities(self) -> bool:
        """Whether the entities are part of the question."""
        return bool(self.task and self.task.given)

    @property
    def keeps_ids(self) -> bool:
        return self.is_entity_table or self.given_entities

    @property
    def shows_entities(self) -> bool:
        return not self.blind or self.given_entities

    @property
    def shows_pairs(self) -> bool:
        """Whether the relations are read. In a blind text they then lose their labels."""
        return self.reads_relations and (not self.blind or bool(self.task and self.task.given == "pairs"))

    def shown(self, sentences: list[Sentence]) -> list[Sentence]:
        """Return the sentences without the relations that a blind text must not show."""
        if not self.blind:
            return sentences
        if self.task and self.task.given:
            return [self.task.posed(sentence) for sentence in sentences]
        return [each.with_relations(()) if each.relations or each.relation_scores else each for each in sentences]

    @property
    def given(self) -> Named:
        return _named(self)

    @property
    def named(self) -> Named:
        given, stated = self.given, _named(self.task) if self.task else Named()
        tags = given if given.tags or any(given.sides) else stated
        return Named(given.token or stated.token, tags.tags, tags.sides)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(str, _listed(self.tag_names))) or (self.task.tag_names if self.task else ())


def _named(source: Options | Task) -> Named:
    token, gold, predicted = map(_column, (source.token_column, source.gold_column, source.predicted_column))
    tags = tuple(dict.fromkeys(filter(None, map(_column, _listed(source.tag_columns)))))
    return Named(token, tags, (gold, predicted))


def _listed(given: Column | Sequence[Column] | None) -> Sequence[Column]:
    if isinstance(given, str):
        return [part.strip() for part in given.split(",") if part.strip()]
    return [given] if isinstance(given, int) else given or ()


def _column(given: Column | None) -> Column | None:
    column = int(given) if isinstance(given, str) and given.lstrip("-").isdecimal() and len(given) < 9 else given
    if isinstance(column, int) and column < 1:
        raise Problem(None, None, f"there is no column {column}. Columns count from 1.")
    return column
