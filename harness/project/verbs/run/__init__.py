"""From `harness.toml` to the zip, refreshing exactly what is stale."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from msgspec.structs import replace

from harness.project.files.config import CONFIG
from harness.project.files.given_entities import entities_in
from harness.project.files.predictions import Prediction
from harness.project.files.workspace import RUNS, SUBMISSIONS, Workspace, WrongCall
from harness.project.lineage.command_lines import command_line
from harness.project.rehearsal.record import keep_rehearsal, last_rehearsal
from harness.project.rehearsal.rehearse import BothFigures, both_figures, rehearse
from harness.project.training.members import keep_members
from harness.project.training.plan import layers
from harness.project.training.request import Request
from harness.project.verbs.run.checks import require_dev, require_no_edits
from harness.project.verbs.run.refreshing import (
    Watch,
    combined,
    method_of,
    packed_upload,
    predict_with,
    trained_member,
    tuned_merge,
)
from harness.project.verbs.run.stages import DEV, Stage, stages
from harness.project.verbs.submit import validate
from harness.project.verbs.train import Trained
from harness.project.verbs.tune import TunedMerge
from scorer import Problem
from scorer.relations.candidates import Candidates
from scorer.upload.naming import submission_name
from scorer.upload.validation import require_domains
from systems.runs.step import Step
from systems.runtime import processes

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    """`method` is "merge", "vote", or "member" for a single member's own prediction. It serves as the zip's path.

    `on_dev` has the organisers' figure beside ours, where harness.toml names their scorer. Where entities and then
    relations were predicted, `tuning` and `method` are those of the relations, and `entities` is their input.
    """

    members: list[Trained]
    tuning: TunedMerge | None
    method: str
    prediction: Path
    path: Path
    record: Path
    on_dev: BothFigures | None = None
    entities: Path | None = None

    def __fspath__(self) -> str:
        return str(self.path)


@dataclass(frozen=True)
class Options:
    vote: bool
    fast: bool
    folds: int | None
    allow_test_labels: bool

    @property
    def tunes_on_dev(self) -> bool:
        return not self.vote and self.folds is None


@dataclass(frozen=True)
class Merged:
    """A stage whose members have predicted, and for which a way to combine them has been chosen."""

    stage: Stage
    members: list[Trained]
    stems: list[str]
    tuning: TunedMerge | None
    method: str

    def prediction(self, space: Workspace, part: str, watch: Watch) -> str:
        """Return the file with the stage's answer for one text, after bringing it up to date."""
        stems = [stem + part for stem in self.stems]
        return combined(space, stems, self.method, self.stage.merge, self.stage.ensembles[part], watch)


def run(
    space: Workspace, *, vote: bool, fast: bool, folds: int | None, allow_test_labels: bool, watch: Watch
) -> Outcome:
    if vote and (fast or folds is not None):
        raise WrongCall("`vote=True` tunes nothing, so it goes with neither `fast=True` nor `folds=...`.")
    config, options = space.config, Options(vote, fast, folds, allow_test_labels)
    for key in ("train", "test", "team", "dev") if options.tunes_on_dev else ("train", "test", "team"):
        if not getattr(config, key):
            raise Problem(space.path(CONFIG), None, f"needs `{key}` for `harness run`. Add it.")
    prefix = submission_name(str(config.team), space.task, "run")
    # What each member predicts, by the ending that its predictions' names get.
    texts = {"": str(config.test)}
    if options.tunes_on_dev or (vote and config.scorer and config.dev):
        texts[DEV] = str(config.dev)
    *earlier, last = planned = _checked_stages(space, options, texts)
    with processes.first_goes_first():
        if not (rehearsed := last_rehearsal(space)):
            keep_rehearsal(space, rehearsed := rehearse(space))
    for stage in planned if processes.is_first() else ():
        keep_members(space, stage.members)

    runs, sources = [], texts
    for stage in earlier:
        merged = _run_stage(space, stage, options, sources, "passed on", watch)
        runs += merged.members
        with processes.first_goes_first():
            sources = {part: merged.prediction(space, part, watch) for part in texts}
    merged = _run_stage(space, last, options, sources, "packed", watch)
    with processes.first_goes_first():
        prediction = merged.prediction(space, "", watch)
        command = Step("run", asdict(options) | space.reading)
        packed = packed_upload(space, prediction, prefix, command, watch)
        figures = None
        if rehearsed.pattern and DEV in texts:
            on_dev = Prediction(space, merged.prediction(space, DEV, watch))
            figures = both_figures(space, rehearsed, on_dev.answering(space.gold(texts[DEV])))
        elif rehearsed.pattern:
            log.info("The members have learnt dev, so the organisers' scorer is not asked about it.")
    if figures:
        watch(figures)
    watch(command_line("validate", space.relative(packed.path)))
    watch(validate(space, space.relative(packed.path)))
    answer, entities = space.path(prediction).absolute(), space.path(sources[""]).absolute() if earlier else None
    runs += merged.members
    return Outcome(runs, merged.tuning, merged.method, answer, packed.path, packed.record, figures, entities)


def _checked_stages(space: Workspace, options: Options, texts: Mapping[str, str]) -> list[Stage]:
    planned = stages(space, vote=options.vote)
    if len(planned) > 1 and options.folds is not None:
        message = "`folds=...` is not for a task of both entities and relations, whose second stage is tuned on dev."
        raise WrongCall(f"{message} Leave it out.")
    for stage in planned:
        if options.vote and len(stage.members.requests) < 2:
            kind = stage.title.removeprefix("members")
            raise Problem(space.path(CONFIG), None, f"names one member{kind}, and a vote needs two. Add another.")
    require_domains(space.labelled(texts[""]), space.task)
    if planned[0].relates_entities and space.task:
        entities_in(space, texts[""], Candidates(space.task))  # refuses a test set that lacks what it should give
    for stage in planned:
        require_no_edits(space, stage, _requests(space, stage, options), texts, options.vote)
    if options.tunes_on_dev:
        require_dev(space, options.allow_test_labels)
    for stage in planned:
        names = [str(request.name) for request in stage.members.requests]
        log.info("The %s are %s, because %s.", stage.title, ", ".join(names), stage.members.why)
        if options.fast:
            log.info("With `fast=True`, only %s is trained.", names[0])
    return planned


def _requests(space: Workspace, stage: Stage, options: Options) -> list[Request]:
    chosen = stage.members.requests[:1] if options.fast else stage.members.requests
    changes = {"folds": options.folds, "reading": space.reading, "allow_test_labels": options.allow_test_labels}
    return [replace(request, **changes) for request in chosen]


def _run_stage(
    space: Workspace, stage: Stage, options: Options, sources: Mapping[str, str], fate: str, watch: Watch
) -> Merged:
    """Train the stage's members, let each predict the `sources`, and tune their merge."""
    runs, stems = [], []
    for request in _requests(space, stage, options):
        member, stem = trained_member(space, request, watch), (SUBMISSIONS / request.run_name).as_posix()
        if (member.manifest.target == "relations") != stage.relates_entities:
            message = f"has learnt the {member.manifest.target}, so it cannot be one of the {stage.title}."
            raise Problem(RUNS / member.folder.name, None, f"{message} Rename it, or correct {CONFIG}.")
        for part, source in sources.items():
            predict_with(space, member, layers(space, request).system, source, stem + part, watch)
        runs.append(member)
        stems.append(stem)
    tuning = None
    if not options.vote:
        tuned_on = [stem + (DEV if options.tunes_on_dev else ".holdout") for stem in stems]
        with processes.first_goes_first():
            tuning = tuned_merge(space, tuned_on, stage.merge, options.allow_test_labels, watch)
    return Merged(stage, runs, stems, tuning, method_of(tuning, len(stems), fate))
