"""Which prediction or upload a name means, and what made it."""

import logging
from glob import escape
from pathlib import Path
from typing import NamedTuple

from harness.project.files import predictions
from harness.project.files.predictions import Prediction, short_names
from harness.project.files.uploads import UploadRecord, fingerprint_of, packed_as, packed_in
from harness.project.files.workspace import ENSEMBLE, SUBMISSIONS, Workspace
from scorer import Problem
from systems.runs.step import Input, Step, changes

log = logging.getLogger(__name__)


class Subject(NamedTuple):
    """The export must give the answers in `file`, which is a prediction or an upload. `record` is their lineage."""

    name: str
    file: Prediction
    record: Input
    is_upload: bool = False


def subject_named(space: Workspace, name: str) -> Subject | None:
    """Return None if the name is neither a prediction's nor an upload's."""
    uploads = _uploads(space)
    for path, record in uploads:
        places = path, packed_as(path, record).path
        if any(space.same(place, given) for place in places for given in (name, SUBMISSIONS / name)):
            return _of_upload(space, path, record, path.stem)
    prediction = _prediction(space, name)
    if name == Path(ENSEMBLE).stem and (not prediction or prediction.stale) and uploads:
        path, record = uploads[-1]
        # Where the merge does not beat its one member, `run` packs that member's prediction, and writes no ensemble.
        if record.verb == "run" and record.prediction.step and record.prediction.step.verb == "predict":
            log.info("The last upload is %s as it was predicted, so that is exported.", record.prediction.path)
            return _of_upload(space, path, record, name)
    if not prediction:
        return None
    return Subject(short_names([prediction.path])[0], prediction, prediction.record)


def tell_uploads(space: Workspace, subject: Subject) -> None:
    """Say which upload has the prediction's answers, since a team may have submitted an earlier or another one."""
    uploads = _uploads(space)
    if subject.is_upload or not uploads:
        return
    if same := [path for path, record in uploads if _is_same(record.prediction, subject.record)]:
        log.info("This is the system of the upload %s.", space.relative(same[-1]))
    else:
        message = "No upload here was packed from %s as it is now. To release what was submitted, export its upload: %s"
        log.warning(message, subject.file.path, space.relative(uploads[-1][0]))


def _is_same(packed: Input, now: Input) -> bool:
    """Two systems may give the same answers, so what made the two files counts as well."""
    return not changes(Step("submit", inputs=[packed]), Step("submit", inputs=[now]))


def _uploads(space: Workspace) -> list[tuple[Path, UploadRecord]]:
    """Return the project's uploads, the latest last. A record's time is in whole seconds."""
    return sorted(packed_in(space), key=lambda each: (each[1].packed_at, each[0].stat().st_mtime_ns))


def _of_upload(space: Workspace, path: Path, record: UploadRecord, name: str) -> Subject:
    if record.zip.sha256 not in (None, fingerprint_of(path)):
        raise Problem(path, None, "was changed by hand, so no system gives its answers. Export its prediction instead.")
    return Subject(name, Prediction(space, space.relative(path)), record.prediction, is_upload=True)


def _prediction(space: Workspace, name: str) -> Prediction | None:
    """A folder without a note is more likely a mistaken run than a colleague's prediction."""
    places = (space.path(name), space.path(SUBMISSIONS / name))
    if not any(path.exists() or any(path.parent.glob(f"{escape(path.name)}.*")) for path in places):
        return None
    found = predictions.find(space, name)
    return found if space.path(found.path).is_file() or found.has_lineage else None
