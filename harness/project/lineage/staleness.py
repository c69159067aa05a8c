"""Whether a file is still current: its step is recorded afresh, and compared with the stored record.

What is gone is unknown, and accepted. A run's own record is made afresh in `training.run_changes`.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from harness.project.files.workspace import SUBMISSIONS, Workspace, scores_beside
from harness.project.lineage import inputs
from harness.project.lineage.command_lines import command_line
from harness.project.lineage.inputs import (
    GIVEN,
    GOLD,
    GOLD_RELATIONS,
    MERGE_FILE,
    PREDICTION,
    RELEASED_MODEL,
    RUN,
    TEMPLATE,
    TEXT,
    sha256,
)
from harness.project.lineage.migration.notes import unrecorded_output
from harness.project.lineage.notes import describe
from scorer import Problem
from scorer.metric.rules import description_of
from scorer.type_names import NO_RENAMING
from systems.encoding.provenance import located, weights_fingerprint
from systems.runs.run import Run
from systems.runs.step import Input, Step, changes
from systems.runs.training_step import METRIC

DATA_ROLES = (TEXT, GOLD, GOLD_RELATIONS, TEMPLATE)
UNREADABLE = "unreadable"


class Stale(NamedTuple):
    """A result is `unusable` when what made it has changed, and merely out of date when the data has."""

    why: str
    commands: list[str]
    unusable: bool = True

    def __str__(self) -> str:
        return f"{self.why}. Refresh it with: {' && '.join(self.commands)}"


def holds(space: Workspace, path: str, wanted: Step) -> bool:
    """Whether the file at `path` is what this step would make."""
    found = describe(space.path(path))
    return bool(found.fingerprint and found.step and not found.edited and not changes(found.step, wanted))


def staleness(space: Workspace, result: Input) -> Stale | None:
    """Return why a file is stale, if it is. A file that was edited by hand is the user's own, and never stale."""
    if not result.step or result.edited:
        return None
    found = _reasons(space, home_of(space, result), result.path, result.step)
    reasons = sorted(found, key=lambda reason: not reason.unusable)
    if not reasons:
        return None
    commands = [command for reason in reasons for command in reason.commands] + [refresh_command(result)]
    return Stale(reasons[0].why, list(dict.fromkeys(commands)), reasons[0].unusable)


def refresh_command(result: Input) -> str:
    """Return the stored step as a command. It writes to the file's present name, if that has been changed."""
    assert result.step
    arguments = dict(result.step.arguments)
    if "output" in arguments:
        output = arguments["output"] or unrecorded_output(result.step.verb, result.path)
        is_in_place = output and result.path in (output, Path(scores_beside(output)).as_posix())
        arguments["output"] = output if is_in_place else result.path
    return command_line(result.step.verb, **arguments)


def _reasons(space: Workspace, home: Workspace | None, path: str, step: Step) -> Iterator[Stale]:
    fresh = replace(step, inputs=[_as_it_is_now(space, home, step, given) for given in step.inputs])
    changed = {(change.input.role, change.input.path): change for change in changes(step, fresh) if change.input}
    if home and step.verb == "tune":
        yield from _metric_changes(home.reading_as(step.arguments), step)
    if home and step.verb in ("tune", "ensemble", "convert"):
        yield from _renaming_changes(home, step)
    for given in step.inputs:
        if change := changed.get((given.role, given.path)):
            now = home and given.role == PREDICTION and staleness(home, describe(home.path(given.path), given.path))
            yield Stale(
                f"{change.why} since {path} was made", now.commands if now else [], given.role not in DATA_ROLES
            )
        elif given.role == PREDICTION and given.step and not given.edited:
            if not home:
                yield from _reasons(space, None, given.path, given.step)
            elif stale := staleness(home, given):
                yield stale


def _metric_changes(home: Workspace, tuning: Step) -> Iterator[Stale]:
    """A merge that aims at another metric than the task's still works, so it is only out of date."""
    with suppress(Problem):
        for change in changes(tuning, replace(tuning, settings={METRIC: description_of(home.task)})):
            yield Stale(change.why, [], unusable=False)


def _renaming_changes(home: Workspace, step: Step) -> Iterator[Stale]:
    """Only the step's own arguments count, and not the `rename=...` of the call that asks."""
    then = {name: words for name, words in step.settings.items() if name.startswith(inputs.RENAMING)}
    now = inputs.renamings(Workspace(home.folder).reading_as(step.arguments), step.inputs_as(PREDICTION))
    before, after = (Step(step.verb, settings=dict.fromkeys(then | now, NO_RENAMING) | each) for each in (then, now))
    for change in changes(before, after):
        # A merge refuses members that are renamed otherwise than those on which it was tuned.
        merges = [describe(home.path(merge.path), merge.path) for merge in step.inputs_as(MERGE_FILE)]
        outdated = [merge for merge in merges if merge.step and any(_renaming_changes(home, merge.step))]
        stale = filter(None, (staleness(home, merge) for merge in outdated))
        yield Stale(change.why, [command for each in stale for command in each.commands])


def _as_it_is_now(space: Workspace, home: Workspace | None, step: Step, given: Input) -> Input:
    """Return an input with a fresh fingerprint. Away from its project, a file's other inputs cannot be found."""
    if given.role == RUN:
        return _run_now(space, home, given, knn=not step.arguments.get("no_knn"))
    if given.role == RELEASED_MODEL:
        return replace(given, fingerprint=weights_fingerprint(located(given.path, (home or space).folder)))
    if not home:
        return given
    home = home.reading_as(step.arguments)
    try:
        if given.role == TEXT:
            return _text_now(home, given)
        if given.role == GIVEN:
            return _given_now(home, step, given)
        if given.role in (GOLD, GOLD_RELATIONS):
            members = step.inputs_as(PREDICTION)
            held_out = [] if step.arguments.get("gold") else inputs.held_out_files(members)
            return inputs.gold_input(home, held_out or [given.path], members)
        return replace(given, fingerprint=sha256(home.path(given.path)))
    except Problem:
        return replace(given, fingerprint=UNREADABLE, sha256=UNREADABLE)


def _run_now(space: Workspace, home: Workspace | None, given: Input, knn: bool) -> Input:
    """A file from elsewhere may be a colleague's. Our run of that name counts only if it replaced that very model."""
    with suppress(Problem):
        if home and (run := Run(home.path(given.path))).exists():
            return inputs.run_input(given.path, run.manifest(), knn=knn)
        ours, model = Run(space.path(given.path)).manifest(), inputs.manifest_of(given).model
        if model != ours.model and model in ours.replaces:
            return inputs.run_input(given.path, ours)
    return given


def _text_now(space: Workspace, given: Input) -> Input:
    path = (given.key and getattr(space.config, given.key, None)) or given.path
    return given if sha256(space.path(path)) in (None, given.sha256) else inputs.text_input(space, path)


def _given_now(space: Workspace, step: Step, given: Input) -> Input:
    """If the task no longer gives entities, the reader shows none, and what was made of them is stale."""
    path = (given.key and getattr(space.config, given.key, None)) or given.path
    if not space.path(path).exists():
        return given
    task = space.task if space.named_task or space.config.task else None
    if not task and not step.input_as(RUN):  # an exported ensemble read it by a task of its own
        return given
    task = task or inputs.manifest_of(step.inputs_as(RUN)[0]).stated_task
    return inputs.given_input(replace(given, path=space.relative(path)), space.reader(path, task=task), task)


def home_of(space: Workspace, result: Input) -> Workspace | None:
    """Return the project in which a file was made, known by the file's place in it. None if it has been moved."""
    folder = Path(os.path.normpath(space.folder / result.path)).parent
    output = result.step.arguments.get("output") if result.step else None
    if not output and folder.name != SUBMISSIONS.name:
        return space
    within = Path(output).parent if output else SUBMISSIONS
    if Path(os.path.normpath(space.folder / within)) == folder:
        return space
    depth = len(folder.parts) - len(within.parts)
    if depth > 0 and folder.parts[depth:] == within.parts:
        return Workspace(Path(*folder.parts[:depth]), space.reading)
    return None
