"""From `harness.toml` to the zip, refreshing exactly what is stale."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from msgspec.structs import replace

from harness.project.files.config import CONFIG
from harness.project.files.predictions import Prediction, find
from harness.project.files.uploads import Packed, fingerprint_of, packed_as, packed_in
from harness.project.files.workspace import ANSWER_SUFFIXES, ENSEMBLE, MERGE, RUNS, SUBMISSIONS, Workspace, WrongCall
from harness.project.lineage import leaks
from harness.project.lineage.command_lines import command_line
from harness.project.lineage.inputs import run_input, text_input
from harness.project.lineage.migration.runs import request_of
from harness.project.lineage.staleness import holds
from harness.project.rehearsal.record import keep_rehearsal, last_rehearsal
from harness.project.rehearsal.rehearse import BothFigures, both_figures, rehearse
from harness.project.training.folds import prediction_path
from harness.project.training.members import keep_members, members
from harness.project.training.plan import layers, plan, require_no_past_leak
from harness.project.training.request import Request
from harness.project.training.run_changes import RunChanges, known_layers, run_changes
from harness.project.verbs.ensemble import ensemble, ensemble_step
from harness.project.verbs.predict import answer_task, predict, prediction_step, usual_answer
from harness.project.verbs.submit import package, upload_suffix, validate
from harness.project.verbs.train import Trained, trained_in_folds
from harness.project.verbs.tune import TunedMerge, tune, tuning_step
from scorer import Problem
from scorer.fingerprint import DataFile
from scorer.upload.naming import submission_name
from scorer.upload.validation import require_domains
from systems.runs import fitting
from systems.runs.manifest import SeenText
from systems.runs.run import Run
from systems.runs.step import Step, changes
from systems.runtime import processes

log = logging.getLogger(__name__)

ENSEMBLE_ON_DEV = (SUBMISSIONS / "ensemble.dev.jsonl").as_posix()

# A function that is told each step's command before it, and its result after it.
Watch = Callable[[object], None]


@dataclass(frozen=True)
class Outcome:
    """`method` is "merge", "vote", or "member" for a single member's own prediction. It serves as the zip's path.

    `on_dev` has the organisers' figure beside ours, where harness.toml names their scorer.
    """

    members: list[Trained]
    tuning: TunedMerge | None
    method: str
    prediction: Path
    path: Path
    record: Path
    on_dev: BothFigures | None = None

    def __fspath__(self) -> str:
        return str(self.path)


def run(
    space: Workspace, *, vote: bool, fast: bool, folds: int | None, allow_test_labels: bool, watch: Watch
) -> Outcome:
    if vote and (fast or folds is not None):
        raise WrongCall("`vote=True` tunes nothing, so it goes with neither `fast=True` nor `folds=...`.")
    config, on_dev = space.config, not vote and folds is None
    for key in ("train", "test", "team", "dev") if on_dev else ("train", "test", "team"):
        if not getattr(config, key):
            raise Problem(space.path(CONFIG), None, f"needs `{key}` for `harness run`. Add it.")
    prefix = submission_name(str(config.team), space.task, "run")
    chosen = members(space, vote=vote)
    requests = [
        replace(request, folds=folds, reading=space.reading, allow_test_labels=allow_test_labels)
        for request in (chosen.requests[:1] if fast else chosen.requests)
    ]
    stems = [(SUBMISSIONS / request.run_name).as_posix() for request in requests]
    if vote and len(stems) < 2:
        raise Problem(space.path(CONFIG), None, "names one member, and a vote needs two. Add another.")
    # What each member predicts, by the ending that its predictions' names get.
    texts = {"": str(config.test)}
    if on_dev or (vote and config.scorer and config.dev):
        texts[".dev"] = str(config.dev)
    require_domains(space.labelled(texts[""]), space.task)
    _require_no_edits(space, _outputs(requests, texts, vote))
    if on_dev:
        _require_dev(space, allow_test_labels)
    log.info("The members are %s, because %s.", ", ".join(str(one.name) for one in chosen.requests), chosen.why)
    if fast:
        log.info("With `fast=True`, only %s is trained.", requests[0].name)
    with processes.first_goes_first():
        if not (rehearsed := last_rehearsal(space)):
            keep_rehearsal(space, rehearsed := rehearse(space))
    if processes.is_first():
        keep_members(space, chosen)

    runs = []
    for request, stem in zip(requests, stems, strict=True):
        runs.append(_member(space, request, watch))
        for part, source in texts.items():
            _predict(space, runs[-1], layers(space, request).system, source, stem + part, watch)
    arguments = {"vote": vote, "fast": fast, "folds": folds, "allow_test_labels": allow_test_labels} | space.reading
    with processes.first_goes_first():
        tuned_on = [f"{stem}.dev" if on_dev else f"{stem}.holdout" for stem in stems]
        tuning = None if vote else _tune(space, tuned_on, allow_test_labels, watch)
        method = _method(tuning, len(stems))
        prediction = _combined(space, stems, method, ENSEMBLE, watch)
        packed = _pack(space, prediction, prefix, Step("run", arguments), watch)
        figures = None
        if rehearsed.pattern and ".dev" in texts:
            on_dev_file = _combined(space, [f"{stem}.dev" for stem in stems], method, ENSEMBLE_ON_DEV, watch)
            figures = both_figures(
                space, rehearsed, Prediction(space, on_dev_file).answering(space.gold(texts[".dev"]))
            )
        elif rehearsed.pattern:
            log.info("The members have learnt dev, so the organisers' scorer is not asked about it.")
    if figures:
        watch(figures)
    watch(command_line("validate", space.relative(packed.path)))
    watch(validate(space, space.relative(packed.path)))
    return Outcome(runs, tuning, method, space.path(prediction).absolute(), packed.path, packed.record, figures)


def _outputs(requests: Sequence[Request], parts: Iterable[str], vote: bool) -> list[str]:
    """Return every file that `run` might write or read for these members, besides the zip."""
    suffixes = (*ANSWER_SUFFIXES.values(), "", ".jsonl")
    paths = [
        (SUBMISSIONS / (request.run_name + part + suffix)).as_posix()
        for request, part, suffix in product(requests, parts, suffixes)
    ]
    paths += [prediction_path(request.run_name) for request in requests if request.folds]
    return [*paths, ENSEMBLE] if vote else [*paths, ENSEMBLE, MERGE]


def _require_no_edits(space: Workspace, paths: list[str]) -> None:
    """This comes before any training, since these files would be replaced or passed over."""
    records = [Prediction(space, path).record for path in paths if space.path(path).exists()]
    if edited := [record.path for record in records if record.edited]:
        message = "edited by hand, and `run` neither ignores nor replaces an edit. Rename or delete it."
        raise Problem(", ".join(edited), None, f"was {message}" if len(edited) == 1 else f"were {message}")
    if unknown := [record.path for record in records if not record.step and record.path != MERGE]:
        log.warning("No note says what made %s. Each must equal its new version, or be moved away.", ", ".join(unknown))


def _require_dev(space: Workspace, allow_test_labels: bool) -> None:
    if not space.path(str(space.config.dev)).exists():
        return
    dev = space.labelled(str(space.config.dev))
    train = [space.labelled(file) for file in space.config.train_files if space.path(file).exists()]
    learnt = [leaks.exposure_to(part, "", SeenText("train", "learnt", DataFile.of(part))) for part in train]
    if leaks.spoils_dev([exposure.against(space.test_text) for exposure in learnt], dev):
        message = "has a `dev` that is also trained on, so nothing can be tuned on it. Use `folds=5` or `vote=True`."
        raise Problem(space.path(CONFIG), None, message)
    exposure = leaks.exposure_to(dev, "", SeenText("dev", "chosen on", DataFile.of(dev))).against(space.test_text)
    if exposure.leaks and not allow_test_labels:
        leaks.require_no_leak([exposure], allowed=False)


def _member(space: Workspace, usual: Request, watch: Watch) -> Trained:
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


def _predict(space: Workspace, member: Trained, system: str | None, source: str, stem: str, watch: Watch) -> None:
    task, scores = answer_task(space, member.manifest.task), f"{stem}.jsonl"
    if not space.path(source).exists() and Prediction(space, scores).is_current:
        return
    reader = space.reader(source, task=task)
    form, suffix = usual_answer(reader, task)
    maker, text = run_input(space.relative(member.folder), member.manifest), text_input(space, source, reader)
    step = prediction_step(space, maker, text, stem + suffix, form, system=system)

    def outdated() -> list[str]:
        return [path for path in (stem + suffix, scores) if not holds(space, path, step)]

    if outdated():
        watch(command_line(step.verb, **step.arguments))
        predict(space, member.folder.name, source, system=step.arguments.get("system"), output=stem + suffix)
        processes.wait_for_all()
        if left := outdated():
            raise Problem(left[0], None, f"is not what {RUNS / member.folder.name} predicts now. Rename or delete it.")


def _file(space: Workspace, stem: str, scores: bool) -> str:
    """`_predict` has seen to it that an answer and its probabilities agree."""
    return f"{stem}.jsonl" if scores or space.path(stem).is_dir() else find(space, stem).path


def _tune(space: Workspace, stems: list[str], allow_test_labels: bool, watch: Watch) -> TunedMerge:
    step = tuning_step(space, [Prediction(space, _file(space, stem, scores=True)) for stem in stems], None, MERGE)
    if holds(space, MERGE, step) and (stored := Prediction(space, MERGE).step):
        return TunedMerge.of(space.path(MERGE), stored)
    watch(command_line("tune", *stems, output=MERGE))
    result = tune(space, stems, output=MERGE, allow_test_labels=allow_test_labels)
    watch(result)
    return result


def _method(tuning: TunedMerge | None, member_count: int) -> str:
    """Return what is packed: the merge, unless dev shows that it loses to the vote or to its one member."""
    if not tuning:
        return "vote"
    if member_count == 1 and (tuning.gain < 0 or not tuning.merged.tp):
        log.info("The merge does not beat its one member on dev, so the member's own prediction is packed.")
        return "member"
    if tuning.gain < 0:
        log.warning("The merge is %.2f worse than the vote on dev, so the vote is packed.", -100 * tuning.gain)
        return "vote"
    return "merge"


def _combined(space: Workspace, stems: list[str], method: str, output: str, watch: Watch) -> str:
    """Return the file that holds the members' answer by this method, which is `output` unless there is one member."""
    paths = [_file(space, stem, scores=method != "vote") for stem in stems]
    if method == "member":
        return paths[0]
    merge = MERGE if method == "merge" else None
    if not holds(space, output, ensemble_step(space, [Prediction(space, path) for path in paths], merge, output)):
        watch(command_line("ensemble", *paths, merge=merge, output=None if output == ENSEMBLE else output))
        ensemble(space, paths, merge=merge, output=output)
    return output


def _pack(space: Workspace, prediction: str, prefix: str, command: Step, watch: Watch) -> Packed:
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
