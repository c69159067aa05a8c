"""Which form a prediction's file or an upload has, since each form holds only some of an answer."""

from typing import cast

from harness.project.files.outputs import LIKE
from harness.project.files.workspace import Workspace
from scorer import Layout, Task
from scorer.corpus import Form
from scorer.formats.answers import Answers
from scorer.formats.columns.filling import Filling
from scorer.formats.columns.model import is_tag_name
from scorer.formats.columns.table import Table
from scorer.formats.like import Template
from scorer.formats.reader import Reader
from systems.ensembles.parts import Stored


def written_as(form: str, task: Task, like: Reader | None, depth: int = 0) -> Stored:
    """Return the part for a file of the form that its step records. `like` is the file that LIKE fills in.

    A file of the form "levels" has `depth` columns of tags.
    """
    if form == LIKE and like:
        return _filled(Template(like, task), task)
    columns = task.labels if form == "columns" else ("",) * depth if form == "levels" else ()
    return Stored(cast(Form, form), columns, keeps_domains=form in ("jsonl", "labels"), task=task)


def uploaded_as(space: Workspace, text: Reader, task: Task) -> Stored:
    """Return the part for the upload of the project's test set or, if there is none, of this text."""
    if task.follows_test:
        test = space.config.test
        like = space.reader(test, task=task) if test and space.path(test).exists() else text
        return _filled(Template(like, task, is_upload=True), task)
    layout = _levels(1 if task.flat else task.levels) if task.form == "tags" else task.layout()
    return Stored(layout.form, layout.columns, task=task)


def _filled(template: Template, task: Task) -> Stored:
    file, declared = next(template.reader.files()), template.new_layout or template.corpus.layout.declaration
    if declared and declared.entities.listing == "tags":
        layout = _levels(1)
    elif isinstance(file, Table) and not template.new_layout:
        layout = _layout_of_table(file, task)
    else:
        return Stored("records", task=task)
    return Stored(layout.form, layout.columns, keeps_domains=template.is_folder, task=task)


def _layout_of_table(table: Table, task: Task) -> Layout:
    """A table that has no cells for tags gets as many as an answer needs, unless the task limits the levels."""
    filling = Filling(table, Answers((), task, Layout()))
    if filling.typed:
        return Layout("columns", tuple(table.model.types))
    has_cells = table.model.tags or any(map(is_tag_name, table.model.names))
    if table.model.form in ("stacked", "piped") or not (has_cells or task.flat or task.levels):
        return _levels(None)
    return _levels(len(filling.targets))


def _levels(depth: int | None) -> Layout:
    return Layout("levels", ("",) * depth) if depth else Layout("stacked")
