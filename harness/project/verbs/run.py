"""From `harness.toml` to the zip, refreshing exactly what is stale."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from harness.project.files.config import CONFIG
from harness.project.files.predictions import ANSWER_SUFFIXES, Prediction, find
from harness.project.files.uploads import Packed, fingerprint_of, packed_as, packed_in
from harness.project.files.workspace import RUNS, SUBMISSIONS, Workspace, WrongCall
from harness.project.lineage import leakage
from harness.project.lineage.command_lines import command_line, training_line
from harness.project.lineage.notes import Input, Origin
from harness.project.lineage.staleness import input_change
from harness.project.training.folds import prediction_path
from harness.project.training.members import MERGE, members, request_of
from harness.project.training.plan import layers, plan
from harness.project.training.run_changes import known_layers, run_changes
from harness.project.verbs.ensemble import ENSEMBLE, ensemble
from harness.project.verbs.predict import answer_task, predict, usual_answer
from harness.project.verbs.submit import package, upload_suffix, validate
from harness.project.verbs.train import Trained, name_of, trained, trained_in_folds
from harness.project.verbs.tune import TunedMerge, tune
from scorer import Problem
from scorer.fingerprint import DataFile
from scorer.upload.naming import submission_name
from scorer.upload.validation import require_domains
from systems.runs import fitting
from systems.runs.manifest import Reading, Request
from systems.runs.run import Run
from systems.runtime import processes

log = logging.getLogger(__name__)

# Is told each step's command before it, and its result after it.
Watch = Callable[[object], None]


@dataclass(frozen=True)
class Outcome:
    """`method` is "merge" or "vote". It serves as the zip's path."""

    members: list[Trained]
    tuning: TunedMerge | None
    method: str
    prediction: Path
    path: Path
    record: Path

    def __fspath__(self) -> str:
        return str(self.path)


def run(
    space: Workspace,
    *,
    vote: bool = False,
    fast: bool = False,
    folds: int | None = None,
    allow_test_labels: bool = False,
    watch: Watch | None = None,
) -> Outcome:
    """Train the members, tune their merge on dev, and pack the zip.

    With `vote`, plain members and their majority. With `fast`, one member. With `folds`, the members learn dev too,
    and the merge is tuned on their out-of-fold predictions.
    """
    watch = watch or (lambda step: log.info("%s", step) if isinstance(step, str) else None)
    if vote and (fast or folds is not None):
        raise WrongCall("`vote=True` tunes nothing, so it goes with neither `fast=True` nor `folds=...`.")
    config, on_dev = space.config, not vote and folds is None
    for key in ("train", "test", "team", *["dev"] * on_dev):
        if not getattr(config, key):
            raise Problem(space.path(CONFIG), None, f"needs `{key}` for `harness run`. Add it.")
    prefix = submission_name(str(config.team), space.rules, "run")
    requests = [
        replace(request, folds=folds, reading=space.reading, allow_test_labels=allow_test_labels)
        for request in members(space, vote=vote, fast=fast, folds=folds is not None)
    ]
    stems = [(SUBMISSIONS / name_of(request)).as_posix() for request in requests]
    if vote and len(stems) < 2:
        raise Problem(space.path(CONFIG), None, "names one member, and a vote needs two. Add another.")
    inputs = {"": str(config.test)} | ({".dev": str(config.dev)} if on_dev else {})
    files = [
        stem + part + suffix
        for stem in stems
        for part in inputs
        for suffix in (*ANSWER_SUFFIXES.values(), "", ".jsonl")
    ]
    held_out = [prediction_path(name_of(request)) for request in requests if folds]
    require_domains(space.labelled(inputs[""]), space.rules)
    _require_no_edits(space, [*files, *held_out, ENSEMBLE, *[MERGE] * (not vote)])
    if on_dev:
        _require_dev(space, allow_test_labels)

    runs = []
    for request, stem in zip(requests, stems, strict=True):
        runs.append(_member(space, request, watch))
        for part, source in inputs.items():
            _predict(space, runs[-1], layers(space, request).system, source, stem + part, watch)
    with processes.first_goes_first():
        tuned_on = [f"{stem}.dev" if on_dev else f"{stem}.holdout" for stem in stems]
        tuning = None if vote else _tune(space, tuned_on, allow_test_labels, watch)
        merge = MERGE if tuning and (tuning.gain >= 0 or len(stems) < 2) else None
        if tuning and not merge:
            log.warning("The merge is %.2f worse than the vote on dev, so the vote is packed.", -100 * tuning.gain)
        _ensemble(space, [_file(space, stem, scores=bool(merge)) for stem in stems], merge, watch)
        packed = _pack(space, prefix, watch)
    watch(command_line("validate", space.relative(packed.path)))
    watch(validate(space, space.relative(packed.path)))
    return Outcome(
        runs, tuning, "merge" if merge else "vote", space.path(ENSEMBLE).absolute(), packed.path, packed.record
    )


def _require_no_edits(space: Workspace, paths: list[str]) -> None:
    """Before any training, since these files would be replaced or passed over."""
    records = [Prediction(space, path).record for path in paths if space.path(path).exists()]
    if edited := [record.path for record in records if record.edited_from]:
        message = "edited by hand, and `run` neither ignores nor replaces an edit. Rename or delete it."
        raise Problem(", ".join(edited), None, f"was {message}" if len(edited) == 1 else f"were {message}")
    if unknown := [record.path for record in records if not record.origin and record.path != MERGE]:
        log.warning("No note says what made %s. Each must equal its new version, or be moved away.", ", ".join(unknown))


def _require_dev(space: Workspace, allow_test_labels: bool) -> None:
    if not space.path(str(space.config.dev)).exists():
        return
    dev = space.labelled(str(space.config.dev))
    train = [space.labelled(file) for file in space.config.train_files if space.path(file).exists()]
    if leakage.would_learn(train, dev):
        message = "has a `dev` that is also trained on, so nothing can be tuned on it. Use `folds=5` or `vote=True`."
        raise Problem(space.path(CONFIG), None, message)
    read = leakage.fresh("", Reading("dev", "chosen on", DataFile.of(dev)), dev).against(space.test_text)
    leakage.require_no_leak([read] * (read.leaks and not allow_test_labels), allowed=False)


def _member(space: Workspace, usual: Request, watch: Watch) -> Trained:
    """A run that was trained with flags of its own keeps them."""
    name = name_of(usual)
    saved = Run(space.path(RUNS / name))
    found = fitting.begun(saved)
    request = request_of(space, name, found) if found else usual
    request = replace(request, reading=request.reading | usual.reading, allow_test_labels=usual.allow_test_labels)
    if usual.folds is not None:
        request = replace(request, member=usual.member, folds=usual.folds)
    changes = run_changes(space, saved, found, request) if found else []
    if found and not changes and request != usual and (own := run_changes(space, saved, found, usual)):
        advice = f"To follow {CONFIG} instead: {training_line(name, usual, force=True)}"
        log.warning("%s is used as it was trained, though by %s %s. %s", saved.folder, CONFIG, "; ".join(own), advice)
    if found and found.finished and not changes and usual.folds is None:
        saved.require_intact(found)
        log.info("%s is trained already.", saved.folder)
        return Trained(saved.folder.absolute(), found)
    if found and not known_layers(space, request):
        raise Problem(saved.folder, None, f"needs a system or a recipe file that {CONFIG} does not name. Add it there.")
    if changes:
        log.info("%s is stale: %s.", saved.folder, "; ".join(changes))
    watch(training_line(name, request, force=bool(changes)))
    if usual.folds is None:
        result = trained(plan(space, request, going_on=None if changes else saved), saved, force=bool(changes))
    else:
        result = trained_in_folds(space, request, renew=True)
    watch(result)
    return result


def _predict(space: Workspace, member: Trained, system: str | None, source: str, stem: str, watch: Watch) -> None:
    task, scores = answer_task(space, member.manifest.task), f"{stem}.jsonl"
    if not space.path(source).exists() and Prediction(space, scores).current_origin:
        return
    form, suffix = usual_answer(space.reader(source, task=task), task)

    def outdated() -> list[str]:
        return [path for path in (stem + suffix, scores) if not _is_current(space, path, member, source, form)]

    if outdated():
        system = system if ":" in str(system) else None
        watch(command_line("predict", source, run=member.folder.name, system=system, output=stem + suffix))
        predict(space, member.folder.name, source, system=system, output=stem + suffix)
        processes.wait_for_all()
        if left := outdated():
            raise Problem(left[0], None, f"is not what {RUNS / member.folder.name} predicts now. Rename or delete it.")


def _is_current(space: Workspace, path: str, member: Trained, source: str, form: str) -> bool:
    """Whether this run, as it is now and with no option, made the file from this input, as it is now."""
    prediction = Prediction(space, path)
    origin = prediction.current_origin
    if not origin or not origin.input or not prediction.model or not space.same(origin.run, member.folder):
        return False
    lossy = not path.endswith(".jsonl") and (origin.form or prediction.corpus.layout.form) != form
    plain = origin.precision == "float32" and origin.knn == bool(member.manifest.knn) and not lossy
    return plain and not input_change(space, Input(source, origin.input.sha256, origin.input.text))


def _file(space: Workspace, stem: str, scores: bool) -> str:
    """`_predict` has seen to it that an answer and its probabilities agree."""
    return f"{stem}.jsonl" if scores or space.path(stem).is_dir() else find(space, stem).path


def _made_of(space: Workspace, path: str, sources: list[str]) -> Origin | None:
    origin = Prediction(space, path).current_origin
    return origin if origin and sorted(member.path for member in origin.members) == sorted(sources) else None


def _tune(space: Workspace, stems: list[str], allow_test_labels: bool, watch: Watch) -> TunedMerge:
    origin = _made_of(space, MERGE, [_file(space, stem, scores=True) for stem in stems])
    if origin and origin.tuned and (origin.held_out_files or space.same(origin.tuned.gold.path, space.config.dev)):
        return TunedMerge.of(space.path(MERGE), origin.tuned)
    watch(command_line("tune", *stems, output=MERGE))
    result = tune(space, stems, output=MERGE, allow_test_labels=allow_test_labels)
    watch(result)
    return result


def _ensemble(space: Workspace, paths: list[str], merge: str | None, watch: Watch) -> None:
    if (origin := _made_of(space, ENSEMBLE, paths)) and origin.options == space.reading:
        majority = origin.vote and isinstance(origin.vote["min_votes"], str) and not origin.vote["weights"]
        if (origin.merge_file and origin.merge_file.path == merge) if merge else majority:
            return
    watch(command_line("ensemble", *paths, merge=merge))
    ensemble(space, paths, merge=merge)


def _pack(space: Workspace, prefix: str, watch: Watch) -> Packed:
    """Named after its content, so that a new result never replaces a zip that may have been uploaded."""
    made = package(space, Prediction(space, ENSEMBLE), str(space.config.test), str(space.config.team))
    digest = made.fingerprint
    target = SUBMISSIONS / f"{prefix}-{digest[:8]}{upload_suffix(space)}"
    for path, record in packed_in(space):
        if path.name.startswith(prefix) and fingerprint_of(path) == digest:
            if record.prediction == made.record.prediction:
                return packed_as(path, record)
            target = Path(space.relative(path))
    if fingerprint_of(space.path(target)) not in (None, digest):
        raise Problem(target, None, "was changed by hand, and would be lost. Rename or delete it.")
    watch(command_line("submit", ENSEMBLE, output=target))
    packed = made.save(space, target)
    watch(packed)
    return packed
