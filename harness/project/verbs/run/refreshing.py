"""Bringing one result of `run` up to date. Each function does nothing where its result is current."""

import logging
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from harness.project.files.config import CONFIG
from harness.project.files.given_entities import candidates_for, entities_in
from harness.project.files.predictions import Prediction, find
from harness.project.files.uploads import Packed, fingerprint_of, packed_as, packed_in
from harness.project.files.workspace import RUNS, SUBMISSIONS, Workspace
from harness.project.lineage.command_lines import command_line
from harness.project.lineage.inputs import run_input, text_input
from harness.project.lineage.migration.runs import request_of
from harness.project.lineage.staleness import holds
from harness.project.training.plan import plan, require_no_past_leak
from harness.project.training.request import Request
from harness.project.training.run_changes import RunChanges, known_layers, run_changes
from harness.project.verbs.ensemble import ensemble, ensemble_step, usual_ensemble
from harness.project.verbs.predict import answer_task, predict, prediction_step, usual_answer
from harness.project.verbs.submit import package, upload_suffix
from harness.project.verbs.train import Trained, trained_in_folds
from harness.project.verbs.tune import TunedMerge, tune, tuning_step
from scorer import Problem
from systems.runs import fitting
from systems.runs.run import Run
from systems.runs.step import Step, changes
from systems.runtime import processes

log = logging.getLogger(__name__)

# A function that is told each step's command before it, and its result after it.
Watch = Callable[[object], None]


def trained_member(space: Workspace, usual: Request, watch: Watch) -> Trained:
    """Bring one member up to date. A run that was trained with flags of its own keeps them."""
    name = usual.run_name
    saved = Run(space.path(RUNS / name))
    found = fitting.begun(saved)
    request = request_of(space, name, found) if found else usual
    request = replace(request, reading=request.reading | usual.reading, allow_test_labels=usual.allow_test_labels)
    if usual.folds is not None:
        request = replace(request, name=usual.name, folds=usual.folds)
    reasons, force = run_changes(space, saved, found, request) if found else RunChanges([], False)
    if found and not reasons and request != usual and (own := run_changes(space, saved, found, usual).reasons):
        advice = f"To follow {CONFIG} instead: {usual.command(space, name, force=True)}"
        log.warning("%s is used as it was trained, though by %s %s. %s", saved.folder, CONFIG, "; ".join(own), advice)
    if found and found.finished and not reasons and usual.folds is None:
        saved.require_intact(found)
        require_no_past_leak(space, saved, request)
        log.info("%s is trained already.", saved.folder)
        return Trained.of(saved, found)
    if found and not known_layers(space, request):
        raise Problem(saved.folder, None, f"needs a system or a recipe file that {CONFIG} does not name. Add it there.")
    if reasons:
        log.info("%s is stale: %s.", saved.folder, "; ".join(reasons))
    watch(request.command(space, name, force=force, reuse=bool(reasons) and not force))
    if usual.folds is None:
        result = Trained.of(saved, plan(space, request, going_on=None if force else saved).complete(saved, force=force))
    else:
        result = trained_in_folds(space, request, renew=True)
    watch(result)
    return result


def predict_with(space: Workspace, member: Trained, system: str | None, source: str, stem: str, watch: Watch) -> None:
    scores = f"{stem}.jsonl"
    if not space.path(source).exists() and Prediction(space, scores).is_current:
        return
    if candidates := candidates_for(space, member.manifest):
        form, suffix, read = "jsonl", ".jsonl", entities_in(space, source, candidates).inputs
    else:
        task = answer_task(space, member.manifest.task)
        reader = space.reader(source, task=task)
        (form, suffix), read = usual_answer(reader, task), [text_input(space, source, reader)]
    maker = run_input(space.relative(member.folder), member.manifest)
    step = prediction_step(space, maker, read, stem + suffix, form, system=system)

    def outdated() -> list[str]:
        return [path for path in (stem + suffix, scores) if not holds(space, path, step)]

    if outdated():
        watch(command_line(step.verb, **step.arguments))
        predict(space, member.folder.name, source, system=step.arguments.get("system"), output=stem + suffix)
        processes.wait_for_all()
        if left := outdated():
            raise Problem(left[0], None, f"is not what {RUNS / member.folder.name} predicts now. Rename or delete it.")


def _file(space: Workspace, stem: str, scores: bool) -> str:
    """`predict_with` has seen to it that an answer and its probabilities agree."""
    return f"{stem}.jsonl" if scores or space.path(stem).is_dir() else find(space, stem).path


def tuned_merge(space: Workspace, stems: list[str], output: str, allow_test_labels: bool, watch: Watch) -> TunedMerge:
    step = tuning_step(space, [Prediction(space, _file(space, stem, scores=True)) for stem in stems], None, output)
    if holds(space, output, step) and (stored := Prediction(space, output).step):
        return TunedMerge.of(space.path(output), stored)
    watch(command_line("tune", *stems, output=output))
    result = tune(space, stems, output=output, allow_test_labels=allow_test_labels)
    watch(result)
    return result


def method_of(tuning: TunedMerge | None, member_count: int, fate: str) -> str:
    """Choose the merge, unless it loses on dev to the vote or to its one member. `fate` is what becomes of it."""
    if not tuning:
        return "vote"
    if member_count == 1 and (tuning.gain < 0 or not tuning.merged.tp):
        log.info("The merge does not beat %s on dev, so that member's own prediction is %s.", tuning.baseline, fate)
        return "member"
    if tuning.gain < 0:
        log.warning("The merge is %.2f worse than the vote on dev, so the vote is %s.", -100 * tuning.gain, fate)
        return "vote"
    return "merge"


def combined(space: Workspace, stems: list[str], method: str, tuned: str, output: str, watch: Watch) -> str:
    """Return the file that holds the members' answer by this method, which is `output` unless there is one member."""
    paths = [_file(space, stem, scores=method != "vote") for stem in stems]
    if method == "member":
        return paths[0]
    merge = tuned if method == "merge" else None
    if not holds(space, output, ensemble_step(space, [Prediction(space, path) for path in paths], merge, output)):
        watch(command_line("ensemble", *paths, merge=merge, output=None if output == usual_ensemble(space) else output))
        ensemble(space, paths, merge=merge, output=output)
    return output


def packed_upload(space: Workspace, prediction: str, prefix: str, command: Step, watch: Watch) -> Packed:
    """The zip is named after its content, so that a new result never replaces one that may have been uploaded."""
    made = package(space, Prediction(space, prediction), str(space.config.test), str(space.config.team), command)
    digest = made.fingerprint
    target = SUBMISSIONS / f"{prefix}-{digest[:8]}{upload_suffix(space)}"
    for path, record in packed_in(space):
        if path.name.startswith(prefix) and fingerprint_of(path) == digest:
            if not changes(record.step, made.record.step):
                return packed_as(path, record)
            target = Path(space.relative(path))
    if fingerprint_of(space.path(target)) not in (None, digest):
        raise Problem(target, None, "was changed by hand, and would be lost. Rename or delete it.")
    watch(command_line("submit", prediction, output=target))
    packed = made.save(space, target)
    watch(packed)
    return packed
