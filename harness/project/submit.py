"""Checking a prediction against the rules, and packing it into the leaderboard's zip with a record of what it holds."""

import hashlib
import io
import logging
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from harness.project import leakage, predictions
from harness.project.notes import Input, Record, sha256, text_fingerprint, write_json
from harness.project.outputs import protect
from harness.project.predictions import Prediction
from harness.project.workspace import SUBMISSIONS, Workspace, required
from scorer import Corpus, Problem, Task, validation
from scorer.formats.atomic import whole_file
from scorer.formats.writer import Writer
from scorer.problem import quoted
from scorer.task import auto_task

log = logging.getLogger(__name__)
WARNINGS_SHOWN = 10
RECORD = ".record.json"


@dataclass(frozen=True)
class Valid:
    path: str
    sentences: int
    entities: int
    against: str | None
    warnings: list[Problem]

    def __repr__(self) -> str:
        tokens = f"the tokens of {self.against}" if self.against else "tokens not checked, for want of a test set"
        return f"{self.path} is valid: {self.sentences:,} sentences, {self.entities:,} entities, {tokens}."


@dataclass(frozen=True)
class Packed:
    """A zip. It serves as a path."""

    path: Path
    record: Path
    entities: dict[str, int]

    def __fspath__(self) -> str:
        return str(self.path)


class ZipRecord(msgspec.Struct, kw_only=True):
    team: str
    task: str
    packed_at: str
    zip: Input
    file: dict[str, str]
    test: dict[str, Any]
    entities_by_domain: dict[str, int]
    used_test_labels: bool | None = None
    read_test_text: bool | None = None
    read: list[dict[str, Any]] = []
    without_lineage: list[str] = []
    prediction: Record


@dataclass(frozen=True)
class Package:
    """A zip's bytes and its record, before either has a place."""

    content: bytes
    record: ZipRecord

    def save(self, space: Workspace, name: str | Path) -> Packed:
        target = space.path(name)
        self.record.zip = Input(space.relative(name), self.record.zip.sha256)
        with whole_file(target) as stream:
            stream.write(self.content)
            stream.flush()  # a full disk shows here, before the record is replaced
            write_json(target.with_suffix(RECORD), self.record)
        counts = ", ".join(f"{domain} {count:,}" for domain, count in self.record.entities_by_domain.items())
        log.info("Entities: %s. Record: %s", counts, target.with_suffix(RECORD))
        return packed_as(target, self.record)


def validate(space: Workspace, file: str, *, against: str | None = None) -> Valid:
    """Check a prediction or a zip against the submission rules. The first fault is raised."""
    prediction, against = predictions.find(space, file), against or space.config.test
    test = space.labelled(against) if against else None
    path = space.path(prediction.path)
    verdict = validation.validate(path, space.rules, test, encoding=space.encoding, repair=space.repair)
    if prediction.stale and prediction.stale.unusable:
        verdict.warnings.insert(0, Problem(path, None, f"is stale: {prediction.stale}"))
    _warn(verdict.warnings)
    entities = sum(len(sentence.spans) for sentence in verdict.corpus)
    return Valid(space.relative(prediction.path), len(verdict.corpus), entities, against, verdict.warnings)


def submit(
    space: Workspace,
    file: str,
    *,
    against: str | None = None,
    team: str | None = None,
    output: str | None = None,
    force: bool = False,
) -> Packed:
    """Pack a current prediction for upload, if the rules would accept it."""
    against = space.data(required(against or space.config.test, "`against=...`", "test"))
    team = required(team or space.config.team, "`team=...`", "team")
    prediction = predictions.find(space, file).require_current()
    target = output or SUBMISSIONS / f"{submission_name(team, space.rules, Path(prediction.path).stem)}.zip"
    if Path(target).suffix.lower() != ".zip":
        raise Problem(target, None, "must end in .zip.")
    protect(space, target, [prediction.path, against])
    if space.path(target).exists() and not force:
        raise Problem(target, None, "is packed already. Choose another `output=...`, or replace it with `force=True`.")
    return package(space, prediction, against, team).save(space, target)


def submission_name(team: str, task: Task | None, label: str) -> str:
    if not re.fullmatch(r"\w[\w-]*", team):
        raise Problem(None, None, f"the team name {quoted(team)} is not one word. Use letters, digits, '-' and '_'.")
    return f"{team}{(task.file_marker if task else '') or '_pred_'}{label}"


def package(space: Workspace, prediction: Prediction, against: str, team: str) -> Package:
    """Check the rules, then write the task's form with the test set's line ends."""
    corpus, test, task = prediction.corpus, space.labelled(against), space.rules
    rules = task or auto_task(corpus.types)
    inner_name = submission_name(team, task, re.sub(r"[^\w-]", "-", rules.name)) + ".txt"
    warnings = validation.check_content(corpus, task, test).warnings
    if rules.form == "columns" and corpus.layout.form == "columns":
        validation.require_form(corpus, rules)  # any other form converts; a missing column is a lost type
    _warn([warning for warning in warnings if warning.line is None])  # the reader has counted the repairs

    text = io.BytesIO()
    writer = Writer(text, replace(rules.layout(), newline=test.layout.newline), task)
    entities: Counter[str] = Counter()
    for ours, theirs in zip(corpus, test, strict=True):
        entities[theirs.domain or "all"] += writer.add(ours)
    if writer.dropped:
        log.info("Spans dropped because the %s form cannot hold them: %d.", rules.form, writer.dropped)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        member = zipfile.ZipInfo(inner_name)  # undated, so that the same prediction gives the same zip
        member.external_attr = 0o100644 << 16
        archive.writestr(member, text.getvalue(), zipfile.ZIP_DEFLATED)

    record = ZipRecord(
        team=team,
        task=rules.name,
        packed_at=datetime.now(UTC).isoformat(timespec="seconds"),
        zip=Input("", hashlib.sha256(packed.getvalue()).hexdigest()),
        file={"name": inner_name, "sha256": hashlib.sha256(text.getvalue()).hexdigest()},
        test={
            "path": test.path,
            "sha256": sha256(space.path(against)),
            "text": text_fingerprint(test)[0],
            "role": "test" if space.same(against, space.config.test) else None,
            "sentences": len(test),
        },
        entities_by_domain=dict(entities),
        prediction=prediction.record,
    )
    _state_readings(space, record, test)
    return Package(packed.getvalue(), record)


def _state_readings(space: Workspace, record: ZipRecord, test: Corpus) -> None:
    """Held against the test set that is packed, which may have come after the training."""
    distinct = {(read.by, read.reading): read for read in leakage.read_by(space, record.prediction)}
    reads = [read.against(test) for read in distinct.values()]
    record.used_test_labels = any(read.leaks for read in reads)
    record.read_test_text = any(read.reading.data.is_test for read in reads)
    record.read = [
        {"by": by, "role": reading.role, "labels": reading.labels, **msgspec.structs.asdict(reading.data)}
        for by, reading, _ in reads
    ]
    record.without_lineage = leakage.without_lineage(record.prediction)
    for read in reads:
        if read.leaks:
            log.warning("%s read the test set's labels in %s. The record says so.", read.by, read.reading.data.path)


def packed_as(path: Path, record: ZipRecord) -> Packed:
    return Packed(path.absolute(), path.with_suffix(RECORD).absolute(), record.entities_by_domain)


def record_of(path: Path) -> ZipRecord | None:
    with suppress(OSError, msgspec.MsgspecError, RecursionError, UnicodeError):
        return msgspec.json.decode(path.with_suffix(RECORD).read_bytes(), type=ZipRecord)
    return None


def packed_in(space: Workspace) -> Iterator[tuple[Path, ZipRecord]]:
    """The project's zips that have a record."""
    for path in sorted([*space.path(".").glob("*.zip"), *space.path(SUBMISSIONS).rglob("*.zip")]):
        if record := record_of(path):
            yield path, record


def _warn(warnings: Sequence[Problem]) -> None:
    for warning in warnings[:WARNINGS_SHOWN]:
        log.warning("%s", warning)
    if len(warnings) > WARNINGS_SHOWN:
        log.warning("and %d more.", len(warnings) - WARNINGS_SHOWN)
