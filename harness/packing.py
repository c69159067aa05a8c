"""Packing a prediction into the leaderboard's zip, with a record of what it holds."""

import hashlib
import io
import re
import zipfile
from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from harness.origin import describe, sha256, write_json
from scorer import Corpus, Problem, Task
from scorer.formats.atomic import whole_file
from scorer.formats.writer import Writer
from scorer.problem import quoted
from scorer.task import auto_task
from scorer.validation import check_content, require_form


@dataclass(frozen=True)
class Packed:
    record: Path
    entities: dict[str, int]
    dropped: int
    warnings: list[Problem]


def submission_name(team: str, task: Task | None, label: str) -> str:
    if not re.fullmatch(r"\w[\w-]*", team):
        raise Problem(None, None, f"the team name {quoted(team)} is not one word. Use letters, digits, '-' and '_'.")
    return f"{team}{(task.file_marker if task else '') or '_pred_'}{label}"


def pack(
    prediction: Corpus, test: Corpus, task: Task | None, team: str, target: Path, *, force: bool = False
) -> Packed:
    """Check the rules, then write the task's form with the test set's line ends, and the record beside the zip."""
    rules = task or auto_task(prediction.types)
    inner_name = submission_name(team, task, re.sub(r"[^\w-]", "-", rules.name)) + ".txt"
    if target.suffix.lower() != ".zip":
        raise Problem(target, None, "must end in .zip.")
    if target.exists() and not force:
        raise Problem(target, None, "is packed already. Choose another name with -o, or replace it with --force.")
    warnings = check_content(prediction, task, test).warnings
    if rules.form == "columns" and prediction.layout.form == "columns":
        require_form(prediction, rules)  # any other form converts; a missing column is a lost type

    text = io.BytesIO()
    writer = Writer(text, replace(rules.layout(), newline=test.layout.newline), task)
    entities: Counter[str] = Counter()
    for ours, theirs in zip(prediction, test, strict=True):
        entities[theirs.domain or "all"] += writer.add(ours)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        member = zipfile.ZipInfo(inner_name)  # undated, so that the same prediction gives the same zip
        member.external_attr = 0o100644 << 16
        archive.writestr(member, text.getvalue(), zipfile.ZIP_DEFLATED)

    record = {
        "team": team,
        "task": rules.name,
        "packed_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "zip": {"path": str(target), "sha256": hashlib.sha256(packed.getvalue()).hexdigest()},
        "file": {"name": inner_name, "sha256": hashlib.sha256(text.getvalue()).hexdigest()},
        "test": {"path": test.path, "sha256": sha256(test.path), "sentences": len(test)},
        "entities_by_domain": entities,
        "prediction": describe(prediction.path),
    }
    record_path = target.with_suffix(".record.json")
    with whole_file(target) as stream:
        stream.write(packed.getvalue())
        stream.flush()  # a full disk shows here, before the record is replaced
        write_json(record_path, record)
    return Packed(record_path, entities, writer.dropped, warnings)
