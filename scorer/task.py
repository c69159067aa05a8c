"""A task: its types in column order, its domains and its submission rules."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, TypeVar, cast

import msgspec

from scorer.corpus import Column, Corpus, Form, KindName, Layout, Nesting, SchemeName, Sentence, Spelling
from scorer.declaration import Declaration, Role
from scorer.formats.toml import load_toml
from scorer.metric.definition import Match, Metric
from scorer.problem import Problem, choices
from scorer.relations.pair import Pair, is_negative, negative_of
from scorer.spans import likeliest

BUILT_IN = Path(__file__).with_name("tasks")
DEFAULT = "adaptner"
AUTO = "auto"

S = TypeVar("S", bound=Sentence)
TypeName = Annotated[str, msgspec.Meta(pattern=r"^[^\s|]+( [^\s|]+)*\Z")]
FileName = Annotated[str, msgspec.Meta(pattern=r"^(?!\.)([\w .+-]|\{team\}|\{domain\})+\Z")]


class Task(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What the organisers ask for: the types, the metric, the layout of their files and the rules of the upload."""

    name: str
    """The task's name, which may become part of the upload's name."""
    types: Annotated[tuple[TypeName, ...], msgspec.Meta(min_length=1)]
    """The entity types, in the order of the upload's columns. Of two entities over the same words, the earlier type
    takes the outer level. For a file of pairs, these are the relation labels."""
    subtypes: dict[str, tuple[TypeName, ...]] = {}
    """The subtypes of each type, as in `ORG = ["GOV", "COM"]`. A subtype is tagged like a type, over the span of its
    parent."""
    domains: tuple[str, ...] = ()
    """The names of the test set's files, if it is a folder."""
    form: Literal["columns", "stacked", "flat", "test", "tags", "brat", "labels"] = "columns"
    """What is uploaded. `test` is the test file with the answers filled in, or a new file if `[layouts.upload]`
    declares one. `tags` is a line of tags for each token, without the words. `brat` is an `.ann` file for each
    document. `columns`, `stacked` and `flat` are the harness's own forms. `labels` is an id and a label on each line,
    and makes this a task of given pairs."""
    file_marker: Annotated[str, msgspec.Meta(pattern=r"^[\w.-]*\Z")] = "_pred_"
    """What the name of the uploaded file must contain, if there is no `file_name`."""
    file_name: FileName | None = None
    """The exact name of the uploaded file, in which `{team}` and `{domain}` are filled in. If it is not set, the name
    is `TEAM_pred_TASK` with the file's ending."""
    per_domain: bool = False
    """The upload has a file for each domain, named after it. The forms `test` and `brat` always have a file for each of
    the test set's."""
    zip: bool = True
    """If false, the files themselves are uploaded, and `submit` puts them in a folder of their own."""
    levels: Annotated[int, msgspec.Meta(ge=1, le=1000)] | None = None
    """How deep entities nest. With 1 the task is flat. If it is not set, an upload has as many levels as it needs."""
    nesting: Nesting = "outer"
    """The same as `nesting` under `[metric]`, which wins if both are set."""
    match: Match = "exact"
    """The same as `match` under `[metric]`, which wins if both are set."""
    metric: Metric = Metric()
    """The table `[metric]`, which says what the task ranks by. The default is micro-F1 of exact spans."""
    official: bool = False
    """The organisers count as this task's metric does, so a score's signature may say `view:official`."""
    token_column: Column | None = None
    """The column of the tokens: a number from 1, a name in the header or, in records, a key."""
    tag_columns: Column | tuple[Column, ...] = ()
    """The column of the tags to read and to fill in. Several columns are levels of nesting."""
    gold_column: Column | None = None
    """The gold column, in a file that has gold beside a prediction."""
    predicted_column: Column | None = None
    """The predicted column, in a file that has gold beside a prediction."""
    tag_names: tuple[str, ...] = ()
    """The tags that numbered tags stand for, counted from 0."""
    scheme: SchemeName = "BIO"
    """The tagging scheme with which tags are written into a file that has none."""
    spelling: Spelling = "B-X"
    """How such tags are spelt, with X for the type."""
    inner_first: bool = False
    """Such tags are written with the innermost level first."""
    negative: str | None = None
    """For given pairs, the label that earns nothing, or `""` if there is none. If it is not set, that is a label with a
    usual name, such as `no_relation`."""
    test_has_negatives: bool = True
    """For given pairs. If false, the negative label is learnt but never answered."""
    schema: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {}
    """For given pairs, the entity types that each label allows, as in `born_in = [["PERS"], ["GPE", "LOC"]]`. A label
    that is not listed allows any."""
    symmetric: tuple[str, ...] = ()
    """The relation labels that hold in both directions."""
    layouts: dict[Role, Declaration] = {}
    """The tables `[layouts.train]`, `[layouts.test]` and `[layouts.upload]`, which describe files of records."""
    keep_fields: tuple[str, ...] = ()
    """The fields, columns and comments of a labelled test set that hold no label, and that an upload needs. Its ids,
    words and usual descriptions stay anyway, and all else is emptied."""
    relations: tuple[TypeName, ...] = ()
    """The labels of the relations between the entities of a document. Without this key the task asks for entities
    alone."""
    given: Literal["entities", "pairs"] | None = None
    """`entities` if the test set gives the entities, or `pairs` if it also gives the related pairs without their
    labels. The task then asks only for relations."""
    last_label_only: bool = False
    """A pair that a file lists several times has only its last label. An upload then gets each pair's likeliest label.
    """

    def __post_init__(self) -> None:
        if len(set(self.labels)) < len(self.labels):
            raise ValueError("a type or subtype is listed twice")
        if orphans := set(self.subtypes).difference(self.types):
            raise ValueError(f"{min(orphans)} has subtypes but is not among the types")
        if self.per_domain and self.file_name and "{domain}" not in self.file_name:
            raise ValueError("with a file per domain, file_name needs {domain}")
        if (self.negative or self.schema) and not self.of_relations:
            raise ValueError('negative and schema are for relations, which need form = "labels"')
        if self.relations and self.of_relations:
            raise ValueError('with form = "labels", the labels of the relations are listed as types')
        if (self.given or self.last_label_only) and not self.relations:
            raise ValueError("given and last_label_only are for a task that lists its relations")
        if len(set(self.relations)) < len(self.relations):
            raise ValueError("a relation is listed twice")
        if strangers := {*self.schema, *self.symmetric}.difference(self.relations or self.labels):
            raise ValueError(f"{min(strangers)} is not among the {'relations' if self.relations else 'types'}")
        negative = self.negative_label if self.of_relations else None
        self.metric.require_types_among([label for label in (*self.labels, *self.relations) if label != negative])

    @property
    def of_relations(self) -> bool:
        return self.form == "labels"

    @property
    def kind(self) -> KindName:
        return "relations" if self.of_relations else "entities"

    @property
    def passes_relations_over(self) -> bool:
        """Whether it asks for entities alone. The task that stands in where none is named leaves that to the files."""
        return not self.relations and self.name not in (AUTO, DEFAULT)

    @property
    def negative_label(self) -> str | None:
        return next((label for label in self.labels if is_negative(label, self.negative)), None)

    @property
    def parents(self) -> dict[str, str]:
        return {subtype: parent for parent, subtypes in self.subtypes.items() for subtype in subtypes}

    @property
    def labels(self) -> tuple[str, ...]:
        """The types, then the subtypes: the order of the columns."""
        negative = (self.negative,) if self.negative and self.negative not in self.types else ()
        return self.types + tuple(subtype for subtypes in self.subtypes.values() for subtype in subtypes) + negative

    def with_negative(self, label: str) -> "Task":
        if label and label not in self.labels:
            raise Problem(None, None, f"`negative=...` is not a label of {self.name}. {choices(label, self.labels)}")
        if label in (*self.metric.listed_types, *self.metric.ignored_types):
            raise Problem(None, None, f"`negative=...` is {label}, which the task's metric names. Remove it there.")
        return self if label == self.negative else msgspec.structs.replace(self, types=self.labels, negative=label)

    def suits(self, label: str, subject: str | None, other: str | None) -> bool:
        """Whether the schema allows a label between these entity types. An unknown type suits any."""
        if label not in self.schema:
            return True
        subjects, objects = self.schema[label]
        orders = [(subject, other), *[(other, subject)] * (label in self.symmetric)]
        return any(first in (None, *subjects) and second in (None, *objects) for first, second in orders)

    def asks(self, gold: Sentence) -> bool:
        """Whether the test set could have it."""
        return self.test_has_negatives or bool(gold.types)

    def posed(self, sentence: Sentence) -> Sentence:
        """Return a sentence as the test set would show it: with what is `given`, and with no other label."""
        if self.given == "pairs":
            return sentence.with_bare_pairs()
        return sentence.with_relations(()) if self.given else sentence.blind()

    def fits(self, types: Iterable[str]) -> bool:
        return set(types) <= set(self.labels)

    def layout(self, newline: str = "\n") -> Layout:
        """Its form. A task that follows the test file has the nearest of ours, for where there is no such file."""
        if self.of_relations:
            return Layout("labels", (), "\t")
        if self.form in ("columns", "stacked", "flat"):
            return Layout(
                self.form,
                self.labels if self.form == "columns" else (),
                " ",
                newline,
                scheme=self.scheme,
                spelling=self.spelling,
            )
        form: Form = (
            "jsonl" if self.form == "brat" or " " in "".join(self.labels) else "flat" if self.flat else "stacked"
        )
        return Layout(form, (), "\t", newline)

    @property
    def follows_test(self) -> bool:
        """Whether an answer is the test file itself, filled in."""
        return self.form in ("test", "brat")

    @property
    def upload(self) -> Declaration | None:
        """The layout of an upload that is a new file, and not the test file filled in."""
        return self.layouts.get("upload") if self.form == "test" else None

    @property
    def flat(self) -> bool:
        return self.form == "flat" or self.levels == 1

    def answer(self, sentence: S) -> S:
        """For a flat task, the likeliest spans that do not overlap. For one with no negative pairs, a relation."""
        if isinstance(sentence, Pair):
            return sentence if self.test_has_negatives else cast(S, sentence.positive())
        if self.last_label_only and sentence.relation_scores:
            sentence = cast(S, _with_one_label_a_pair(sentence))
        spans = sentence.view("all")
        if not self.flat or self.given or len(spans) < 2:
            return sentence
        kept = tuple(likeliest(spans, sentence.scores, self.parents))
        return msgspec.structs.replace(sentence, spans=kept, inner=())

    def require_kind(self, sentence: Sentence, whose: str) -> None:
        if sentence.kind != self.kind:
            message = f"is a file of {sentence.kind}, but {whose} is for {self.kind}. Give a file of those."
            raise Problem(sentence.path, None, message)

    def require_types(self, corpus: Corpus, advice: str = "") -> Corpus:
        """Refuse a corpus at its first entity or relation whose label is not the task's. `advice` ends the message."""
        known = set(self.labels)
        for sentence in corpus:
            self.require_kind(sentence, f"the task {self.name}")
            for label, head, _, _ in sentence.relations if self.relations else ():
                if label and label not in self.relations:
                    message = f"{label} is not a relation of the task {self.name}. {choices(label, self.relations)}"
                    raise Problem(sentence.path, sentence.line(head.start), f"{message} {advice}".strip())
            for kind in sentence.types:
                if kind not in known:
                    message = (
                        f"{kind} is not a type of the task {self.name}. {choices(kind, self.labels)} "
                        "For another tag set, give `task='auto'` or a task file."
                    )
                    start = next((span.start for span in sentence.view("all") if span.type == kind), 0)
                    raise Problem(sentence.path, sentence.line(start), f"{message} {advice}".strip())
        return corpus


def _with_one_label_a_pair(sentence: Sentence) -> Sentence:
    scores = sentence.relation_scores
    likeliest_last = sorted(sentence.relations, key=lambda relation: scores.get(relation, 1.0))
    kept = {relation.pair: relation for relation in likeliest_last}
    return sentence.with_relations([each for each in sentence.relations if kept[each.pair] == each], scores)


@cache
def built_in_tasks() -> dict[str, Task]:
    return {path.stem: load_toml(path, Task) for path in sorted(BUILT_IN.glob("*.toml"))}


def pair_tasks() -> list[Task]:
    """Return the built-in tasks that give their pairs."""
    return [task for task in built_in_tasks().values() if task.of_relations]


def pair_task_of(corpora: Sequence[Corpus], stated: Task | None = None) -> Task:
    """Return the stated task if it is one of pairs, or else a built-in task with these pairs' labels, or a new one."""
    if stated and stated.of_relations:
        return stated
    labels, negative = {label for corpus in corpora for label in corpus.types}, negative_of(*corpora)
    for task in pair_tasks():
        if labels and task.fits(labels) and negative in (None, task.negative):
            return task
    return Task(
        AUTO, tuple(sorted(labels)), form="labels", file_name="predictions.txt", file_marker="", negative=negative or ""
    )


def load_task(name: str | Path) -> Task | None:
    """Return a built-in task or the task in a file. For "auto", whose types come from the data, return None."""
    if name == AUTO:
        return None
    if name in built_in_tasks():
        return built_in_tasks()[str(name)]
    if not Path(name).is_file():
        raise Problem(name, None, f"is neither a task nor a task file. {choices(str(name), [*built_in_tasks(), AUTO])}")
    return load_toml(Path(name), Task)


def as_task(task: Task | str | Path | None) -> Task | None:
    """Return a task that may have been given by its name or its file."""
    return load_task(task) if isinstance(task, str | Path) else task


def auto_task(types: Collection[str]) -> Task:
    """All that types alone tell. `scorer.task_inference.infer_task` learns more from the files."""
    return Task(AUTO, tuple(sorted(types)), form="test")


def task_for(types: Collection[str], preferred: Task | None = None) -> Task:
    """The preferred or else the first built-in task that has all these types, or else a task made of them."""
    known = [*([preferred] if preferred else []), *built_in_tasks().values()]
    return next((task for task in known if task.fits(types) and not task.of_relations), auto_task(types))
