"""From a prediction's lineage to the design of an ensemble that gives its answers, and to the runs that it needs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from harness.project.files.given_entities import candidates_for
from harness.project.files.merge_file import in_merge_order
from harness.project.files.outputs import LIKE
from harness.project.files.predictions import Prediction
from harness.project.files.workspace import Workspace
from harness.project.lineage.inputs import (
    MERGE_FILE,
    PREDICTION,
    RUN,
    TEMPLATE,
    TEXT,
    is_held_out,
    manifest_of,
    run_input,
    text_fingerprint,
)
from harness.project.lineage.staleness import home_of, refresh_command
from harness.project.verbs.export.forms import uploaded_as, written_as
from harness.project.verbs.predict import answer_task
from scorer import Problem, Task
from scorer.formats.reader import Reader
from scorer.formats.toml import validated
from scorer.merge.any_merge import merge_class
from scorer.task import task_for
from scorer.type_names import Renaming
from systems.ensembles.parts import AnyPart, Design, Member, Merge, Renamed, Stored, Vote, title_of
from systems.runs.manifest import FORMAT_VERSION, Manifest
from systems.runs.run import Run
from systems.runs.step import Input, Step, changes


class MemberRun(NamedTuple):
    """The run at `path` in the project `home`. It is exported under `name`, to answer by the rules of `task`."""

    name: str
    home: Workspace
    path: str
    manifest: Manifest
    task: Task

    @property
    def run(self) -> Run:
        return Run(self.home.path(self.path))


class Traced(NamedTuple):
    """A prediction as it is read, which is the answer of the part with this `number`. It has only these `labels`."""

    number: int
    labels: frozenset[str]
    task: Task
    relates_entities: bool = False


class Stage(NamedTuple):
    """A member's or a merge's prediction, of which the card tells. `record` is its lineage in the project `home`."""

    traced: Traced
    home: Workspace
    record: Input


@dataclass
class Tracing:
    """Follows a prediction back to its runs. It goes on after a `refusal`, so that all are named at once.

    `text` reads what the members were given. `commands` would make every prediction again, in order.
    """

    space: Workspace
    parts: list[AnyPart] = field(default_factory=list)
    runs: list[MemberRun] = field(default_factory=list)
    stages: list[Stage] = field(default_factory=list)
    refusals: list[Problem] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    text: Reader | None = None

    def design_of(self, record: Input) -> Design | None:
        """Return the ensemble that gives this prediction's answers as an upload holds them, or None after a refusal."""
        traced = self._traced(self.space, record)
        if not traced or not self.text:
            return None
        task = traced.task
        if not task.of_relations and not traced.relates_entities:
            stated = self.space.answering(traced.labels)
            task = stated if stated and stated.fits(traced.labels) else task
        parts = [*self.parts, replace(uploaded_as(self.space, self.text, task), inputs=(traced.number,))]
        parts = [replace(part, task=None) if isinstance(part, Stored) and part.task == task else part for part in parts]
        return Design(format_version=FORMAT_VERSION, task=task, parts=parts)

    def _traced(self, space: Workspace, record: Input) -> Traced | None:
        try:
            step = _exportable_step(record)
            home = (home_of(space, record) or space).reading_as(step.arguments)
            made = self._predicted(home, record, step) if step.verb == "predict" else self._combined(home, record, step)
        except Problem as problem:
            self.refusals.append(problem)
            return None
        self.commands.append(refresh_command(record))
        if not made:
            return None
        traced = self._renamed(self._stored(space, home, record, step, made), space.table_of(record.path))
        if step.verb != "convert":
            self.stages.append(Stage(traced, space, record))
        return traced

    def _predicted(self, home: Workspace, record: Input, step: Step) -> Traced | None:
        entities = [self._traced(home, given) for given in step.inputs_as(PREDICTION)]
        member = self._member_run(home, record, step)
        if not self.text and (text := step.input_as(TEXT)):
            self.text = _reader_of(home, text, step, member)
        if None in entities:
            return None
        inputs = tuple(traced.number for traced in entities if traced)
        number = self._added(Member(member.name, step.settings.get("precision") or "float32", inputs=inputs))
        return Traced(number, frozenset(member.task.labels), member.task, member.manifest.target == "relations")

    def _member_run(self, home: Workspace, record: Input, step: Step) -> MemberRun:
        if not (given := step.input_as(RUN)):
            message = f"was predicted by {step.inputs[0].path}, which is released already, and no run. Leave it out."
            raise Problem(record.path, None, message)
        run, uses_knn = Run(home.path(given.path)), manifest_of(given).knn
        if not run.exists():
            raise Problem(record.path, None, f"was predicted by {given.path}, which is not here. Put that run back.")
        manifest = run.manifest()
        now = run_input(given.path, manifest, knn=bool(uses_knn))
        if changes(Step("predict", inputs=[given]), Step("predict", inputs=[now])):
            message = f"was predicted by {given.path}, which has been trained again or changed since."
            raise Problem(record.path, None, f"{message} Put the earlier run back, or predict and merge again.")
        if uses_knn and uses_knn.model_weight < 1:
            message = (
                f"was predicted with the nearest neighbours of {given.path}, which are its training data in another "
                "form. Predict with `no_knn=True`, and merge again."
            )
            raise Problem(record.path, None, message)
        for known in self.runs:
            if known.run.folder.resolve() == run.folder.resolve():
                return known
        candidates = candidates_for(home, manifest)
        task = candidates.task if candidates else answer_task(home, manifest.task)
        self.runs.append(MemberRun(self._free_name(run.folder), home, given.path, manifest, task))
        return self.runs[-1]

    def _free_name(self, folder: Path) -> str:
        """Two runs in different folders may have one name, and some disks take capitals for small letters."""
        stem = re.sub(r"^\W|[^\w.+=@ -]", "_", folder.resolve().name)
        name, number = stem, 1
        while name.casefold() in {run.name.casefold() for run in self.runs}:
            number += 1
            name = f"{stem}-{number}"
        return name

    def _combined(self, home: Workspace, record: Input, step: Step) -> Traced | None:
        """Trace a vote, a merge or a conversion."""
        given = step.inputs_as(PREDICTION)
        found = {one.path: traced for one in given if (traced := self._traced(home, one))}
        if len(found) < len(given):
            return None
        if step.verb == "convert":
            return found[given[0].path]
        members = list(found.values())
        if merge_file := step.input_as(MERGE_FILE):
            part: AnyPart = self._merge(home, merge_file, given, found)
        else:
            weights, inputs = step.settings.get("weights"), tuple(member.number for member in members)
            part = Vote(tuple(weights) if weights else None, step.settings.get("min_votes"), inputs=inputs)
        labels = frozenset(label for member in members for label in member.labels)
        of_relations = next((each for each in members if each.relates_entities or each.task.of_relations), None)
        task = of_relations.task if of_relations else task_for(labels, home.task)
        return Traced(self._added(part), labels, task, any(member.relates_entities for member in members))

    def _merge(self, home: Workspace, file: Input, given: Sequence[Input], found: dict[str, Traced]) -> Merge:
        """Return the merge as it was applied, without the paths and the fingerprints of this working folder."""
        merge = validated(file.content, merge_class(file.content or {}), file.path)
        ordered = in_merge_order(merge, file.path, [_as_recorded(home, one) for one in given])
        inputs = tuple(found[one.path].number for one in ordered)
        members = [
            replace(member, name=title_of(self.parts, number), run=None, model=None, recipe={})
            for member, number in zip(merge.members, inputs, strict=True)
        ]
        return Merge(msgspec.to_builtins(replace(merge, members=members, tuned_on=msgspec.UNSET)), inputs=inputs)

    def _stored(self, space: Workspace, home: Workspace, record: Input, step: Step, made: Traced) -> Traced:
        """A run writes its probabilities beside its answer, and both files have the same step."""
        template = step.input_as(TEMPLATE)
        form = LIKE if template else step.settings.get("form") or made.task.layout().form
        if step.verb == "predict" and record.path.endswith(".jsonl"):
            form = "jsonl"
        like = home.reader(template.path, task=made.task) if template else self.text
        part = written_as(form, made.task, like, self._depth_of(space, record) if form == "levels" else 0)
        return made._replace(number=self._added(replace(part, inputs=(made.number,))))

    def _depth_of(self, space: Workspace, record: Input) -> int:
        """Return how many levels of tags a vote's file has. Once it is gone, they are taken to be its members'."""
        prediction = Prediction(space, record.path)
        if prediction.record.fingerprint == record.fingerprint and prediction.corpus.layout.form == "levels":
            return len(prediction.corpus.layout.columns)
        stored = [part for part in self.parts if isinstance(part, Stored) and part.form == "levels"]
        return max((len(part.columns) for part in stored), default=0)

    def _renamed(self, traced: Traced, table: Renaming) -> Traced:
        if not table.rename and not table.drop:
            return traced
        number = self._added(Renamed(Renaming(table.rename, table.drop), inputs=(traced.number,)))
        return traced._replace(number=number, labels=frozenset(filter(None, map(table.name_of, traced.labels))))

    def _added(self, part: AnyPart) -> int:
        """Return the part's number. Several runs of relations read one prediction of entities, which is made once."""
        if part not in self.parts:
            self.parts.append(part)
        return self.parts.index(part)


def _exportable_step(record: Input) -> Step:
    if not record.step:
        message = (
            "was not predicted by a run of the harness, so there is no model to export. Merge the others without it, "
            "or train its system here."
        )
    elif record.edited:
        message = f"was edited by hand, so no model gives its answers. Move it away, and: {refresh_command(record)}"
    elif is_held_out(record.step):
        message = "is a held-out prediction, which several runs made in parts. Export a prediction of the test set."
    elif record.step.verb not in ("predict", "ensemble", "convert"):
        message = f"was written by `harness {record.step.verb}`, and is no prediction. Export one, such as `ensemble`."
    else:
        return record.step
    raise Problem(record.path, None, message)


def _as_recorded(space: Workspace, record: Input) -> Prediction:
    """Return a prediction with the lineage that it had when it was read, whatever its file holds now."""
    prediction = Prediction(space, record.path)
    prediction.record, prediction.step = record, record.step
    return prediction


def _reader_of(home: Workspace, text: Input, step: Step, member: MemberRun) -> Reader:
    """Return the text as the member was given it. Raw text was tokenised with the words of its training data."""
    path = (text.key and getattr(home.config, text.key, None)) or text.path
    if not home.path(path).exists():
        raise Problem(path, None, "is gone, and the export is checked on that text. Put it back.")
    reader = home.reader(path, step.arguments.get("raw"), task=member.task)
    if text.fingerprint not in (None, text_fingerprint(reader)):
        message = "has changed since it was predicted, and the export is checked on that text."
        raise Problem(path, None, f"{message} Put the earlier text back, or predict and merge again.")
    reader.splitting = member.run.splitting()
    return reader
