"""Checking a prediction against the rules, and packing it for the leaderboard."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from harness.project.files import predictions
from harness.project.files.outputs import protect
from harness.project.files.predictions import Prediction
from harness.project.files.uploads import Package, Packed, Upload, UploadRecord, upload_rules
from harness.project.files.workspace import SUBMISSIONS, Workspace, required
from harness.project.lineage import leaks
from harness.project.lineage.inputs import text_input
from harness.project.rehearsal.record import checks_behind
from scorer import Problem
from scorer.upload import validation
from scorer.upload.naming import submission_name
from scorer.upload.submission import submission
from systems.runs.step import Step

log = logging.getLogger(__name__)
WARNINGS_SHOWN = 10


@dataclass(frozen=True)
class Valid:
    """`checks` say what else stands behind the verdict: the rehearsal, the example and the organisers' scorer."""

    path: str
    sentences: int
    entities: int
    against: str | None
    warnings: list[Problem]
    nouns: tuple[str, str] = ("sentences", "entities")
    checks: Sequence[str] = ()
    relations: int | None = None

    def __repr__(self) -> str:
        (items, kind), key = self.nouns, "ids" if "pairs" in self.nouns else "tokens"
        checked = f"are those of {self.against}" if self.against else "were not checked, since no test set was given"
        found = f"{self.entities:,} {kind}" + ("" if self.relations is None else f", {self.relations:,} relations")
        verdict = f"{self.path} is valid: {self.sentences:,} {items}, {found}. Its {key} {checked}."
        return "\n".join([verdict, *self.checks])


def validate(space: Workspace, file: str, against: str | None = None) -> Valid:
    prediction, against = predictions.find(space, file, as_written=True), against or space.config.test
    path, test = space.path(prediction.path), space.gold(against) if against else None
    if test:
        prediction.require_text(test)
    verdict = validation.validate(path, space.task, test, **space.reader_options)
    if prediction.is_unusable:
        verdict.warnings.insert(0, Problem(path, None, f"is stale: {prediction.stale}"))
    _warn(verdict.warnings)
    corpus = verdict.corpus
    found, nouns = sum(len(sentence.types) for sentence in corpus), (corpus.items, corpus.kind)
    relations = sum(len(sentence.relations) for sentence in corpus) if space.task and space.task.relations else None
    name, checks = space.relative(prediction.path), checks_behind(space)
    return Valid(name, len(corpus), found, against, verdict.warnings, nouns, checks, relations)


def submit(
    space: Workspace,
    file: str,
    *,
    against: str | None = None,
    team: str | None = None,
    output: str | None = None,
    force: bool = False,
    allow_test_labels: bool = False,
) -> Packed:
    arguments = {"against": against, "team": team, "allow_test_labels": allow_test_labels} | space.reading
    against = space.data(required(against or space.config.test, "`against=...`", "test"))
    team = required(team or space.config.team, "`team=...`", "team")
    prediction, suffix = predictions.find(space, file).require_current(), upload_suffix(space)
    target = output or SUBMISSIONS / (submission_name(team, space.task, Path(prediction.path).stem) + suffix)
    if (Path(target).suffix.lower() == ".zip") != bool(suffix):
        raise Problem(target, None, "must end in .zip." if suffix else "must not end in .zip: the task takes no zip.")
    protect(space, target, [prediction.path, against])
    if space.path(target).exists() and not force:
        raise Problem(target, None, "is packed already. Choose another `output=...`, or replace it with `force=True`.")
    arguments = {"file": prediction.record.path, "output": space.relative(target)} | arguments
    made = package(space, prediction, against, team, Step("submit", arguments))
    if output and Path(output).suffix and not isinstance(made.content, bytes) and len(made.content) == 1:
        made = replace(made, content=next(iter(made.content.values())))
    return made.save(space, target)


def upload_suffix(space: Workspace) -> str:
    return "" if space.task and not space.task.zip else ".zip"


def package(space: Workspace, prediction: Prediction, against: str, team: str, command: Step) -> Package:
    """`command` gives the verb and the arguments for the record."""
    test = space.gold(against)
    exposures = {(one.by, one.text): one for one in leaks.of_result(space, prediction.record)}.values()
    leaks.require_no_past_leak(exposures, test, bool(command.arguments.get("allow_test_labels")))
    answers = prediction.answering(test)
    task = space.task or space.answering(answers.types)
    made = submission(answers, test, task, team, **space.reader_options)
    _warn([warning for warning in made.warnings if warning.line is None])  # the reader has counted the repairs
    if made.dropped:
        log.info("Spans dropped because the task's form cannot hold them: %d.", made.dropped)
    if made.dropped_relations:
        message = "Relations dropped because the task's form cannot hold them or their entities: %d."
        log.warning(message, made.dropped_relations)
    is_given = bool(task and task.given)
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in made.files.items()}
    record = UploadRecord(
        team=team,
        task=made.task,
        packed_at=datetime.now(UTC).isoformat(timespec="seconds"),
        zip=Upload("", None),
        file=dict(zip(("name", "sha256"), next(iter(digests.items())), strict=True)),
        files=digests,
        verb=command.verb,
        arguments=command.arguments,
        test=text_input(space, against),
        entities_by_domain={"all": made.relations} if is_given else made.entities,
        prediction=prediction.record,
        rules=upload_rules(space.task),
    )
    _state_exposures(record, [exposure.against(test) for exposure in exposures])
    counted: str = "relations" if is_given else test.kind
    if made.relations and not is_given:
        counted += f" and {made.relations:,} relations"
    return Package(made.zipped() if upload_suffix(space) else made.files, record, counted)


def _state_exposures(record: UploadRecord, exposures: Sequence[leaks.Exposure]) -> None:
    """The exposures have been compared with the test set that is packed, which may have come after the training."""
    record.used_test_labels = any(exposure.leaks for exposure in exposures)
    record.read_test_text = any(exposure.text.data.is_test for exposure in exposures)
    record.compared_test_sentences = leaks.compares_sentences(record.prediction)
    record.read = [
        {"by": one.by, "role": one.text.role, "labels": one.text.labels, **msgspec.structs.asdict(one.text.data)}
        for one in exposures
    ]
    record.without_lineage = leaks.without_lineage(record.prediction)
    for exposure in exposures:
        if exposure.leaks:
            log.warning(
                "%s read the test set's labels in %s. The record says so.", exposure.by, exposure.text.data.path
            )


def _warn(warnings: Sequence[Problem]) -> None:
    for warning in warnings[:WARNINGS_SHOWN]:
        log.warning("%s", warning)
    if len(warnings) > WARNINGS_SHOWN:
        log.warning("and %d more.", len(warnings) - WARNINGS_SHOWN)
