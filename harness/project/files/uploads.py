"""What is uploaded, a zip or the files themselves, and the record beside it of what it holds."""

import hashlib
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from harness.project.files.workspace import SUBMISSIONS, Workspace
from harness.project.lineage.inputs import sha256
from harness.project.lineage.migration.notes import migrated_upload_record
from harness.project.lineage.notes import write_json
from scorer import Task
from scorer.formats.atomic import whole_file
from scorer.formats.sources import CLUTTER
from systems.runs.step import Input, Step

log = logging.getLogger(__name__)
RECORD = ".record.json"
RULES = (
    "form",
    "file_name",
    "file_marker",
    "per_domain",
    "zip",
    "levels",
    "scheme",
    "spelling",
    "inner_first",
    "keep_fields",
    "last_label_only",
)


@dataclass(frozen=True)
class Packed:
    """The upload: a zip or, where the task wants none, a file or a folder. It serves as a path."""

    path: Path
    record: Path
    entities: dict[str, int]

    def __fspath__(self) -> str:
        return str(self.path)


class Upload(msgspec.Struct):
    path: str
    sha256: str | None


class UploadRecord(msgspec.Struct, kw_only=True):
    """`file` is the first of `files`. The last five fields are the step that packed the upload."""

    team: str
    task: str
    packed_at: str
    zip: Upload
    file: dict[str, str]
    files: dict[str, str] = {}
    entities_by_domain: dict[str, int]
    used_test_labels: bool | None = None
    read_test_text: bool | None = None
    compared_test_sentences: bool | None = None
    read: list[dict[str, Any]] = []
    without_lineage: list[str] = []
    verb: str
    arguments: dict[str, Any]
    test: Input
    prediction: Input
    rules: dict[str, Any] = {}

    @property
    def step(self) -> Step:
        return Step(self.verb, self.arguments, self.rules, [self.prediction, self.test])


def upload_rules(task: Task | None) -> dict[str, Any]:
    """Return the keys of the task file that decide an upload's names and layout, with their values as JSON has them."""
    if not task:
        return {}
    rules = {key: getattr(task, key) for key in RULES} | dict(_keys("layouts.upload", task.upload))
    if task.form == "columns":
        rules["the order of the columns"] = " ".join(task.labels)
    return msgspec.json.decode(msgspec.json.encode(rules), type=dict[str, Any])


def _keys(name: str, value: object) -> Iterator[tuple[str, object]]:
    if not isinstance(value, msgspec.Struct):
        yield name, value
        return
    yield name, "set"
    for key, inner in msgspec.structs.asdict(value).items():
        yield from _keys(f"{name}.{key}", inner)


@dataclass(frozen=True)
class Package:
    """One file's bytes or a folder's files, with their record, before they have a place."""

    content: bytes | Mapping[str, bytes]
    record: UploadRecord
    kind: str

    @property
    def fingerprint(self) -> str:
        if isinstance(self.content, bytes):
            return hashlib.sha256(self.content).hexdigest()
        return _of_files({name: hashlib.sha256(content).hexdigest() for name, content in self.content.items()})

    def save(self, space: Workspace, name: str | Path) -> Packed:
        target = space.path(name)
        self.record.zip = Upload(space.relative(name), self.fingerprint)
        files = (
            {target: self.content}
            if isinstance(self.content, bytes)
            else {target / n: c for n, c in self.content.items()}
        )
        for number, (path, content) in enumerate(files.items(), 1):
            with whole_file(path) as stream:
                stream.write(content)
                if number == len(files):
                    stream.flush()  # a full disk shows here, before the record is replaced
                    write_json(record_path(target), self.record)
        counts = self.record.entities_by_domain
        summary = f"{sum(counts.values()):,} predicted {self.kind}"
        if len(counts) > 1:
            summary += ": " + ", ".join(f"{domain} {count:,}" for domain, count in counts.items())
        log.info("Packed %s. The record of how they were made is %s.", summary, record_path(target))
        return packed_as(target, self.record)


def fingerprint_of(upload: Path) -> str | None:
    if not upload.is_dir():
        return sha256(upload)
    return _of_files({file.name: sha256(file) for file in upload.iterdir() if not CLUTTER.fullmatch(file.name)})


def _of_files(digests: Mapping[str, str | None]) -> str:
    return hashlib.sha256(msgspec.json.encode(digests, order="sorted")).hexdigest()


def record_path(upload: Path) -> Path:
    return upload.with_name(re.sub(r"(?i)\.zip$", "", upload.name) + RECORD)


def packed_as(upload: Path, record: UploadRecord) -> Packed:
    """A folder of one file stands for that file, which has the name that the organisers want."""
    path = upload / record.file["name"] if upload.is_dir() and len(record.files) == 1 else upload
    return Packed(path.absolute(), record_path(upload).absolute(), record.entities_by_domain)


def packed_in(space: Workspace) -> Iterator[tuple[Path, UploadRecord]]:
    """Yield the project's uploads that have a record."""
    for path in sorted([*space.path(".").glob(f"*{RECORD}"), *space.path(SUBMISSIONS).rglob(f"*{RECORD}")]):
        uploads = (path.with_name(path.name.removesuffix(RECORD) + suffix) for suffix in (".zip", ""))
        if upload := next(filter(Path.exists, uploads), None):
            with suppress(OSError, msgspec.MsgspecError, RecursionError, UnicodeError):
                table = msgspec.json.decode(path.read_bytes(), type=dict)
                yield upload, msgspec.convert(migrated_upload_record(table, space.relative(upload)), UploadRecord)
