"""The last rehearsal that passed, kept with the fingerprints of all that it depended on."""

from contextlib import suppress
from importlib.metadata import version

import msgspec

from harness.project.files.workspace import Workspace
from harness.project.lineage.inputs import sha256
from harness.project.lineage.notes import write_json
from harness.project.rehearsal.program import files_named
from systems.runs.step import Input, Step, changes, fingerprint_of

RECORD = ".rehearsal.json"


class Rehearsed(msgspec.Struct, frozen=True):
    """What a rehearsal has shown. `pattern` and `full_marks` say how to read the organisers' scorer, if one was run."""

    gold: str | None = None
    lost: int = 0
    has_example: bool = False
    pattern: str | None = None
    full_marks: int = 1
    agrees: bool = False


def labelled_file(space: Workspace) -> str | None:
    """Return the organisers' labelled file that is rehearsed on."""
    paths = (space.config.rehearse_on, space.config.dev)
    return next((path for path in paths if path and space.path(path).exists()), None)


def last_rehearsal(space: Workspace) -> Rehearsed | None:
    """Return what the last rehearsal showed, if it still holds."""
    with suppress(OSError, msgspec.MsgspecError, UnicodeError):
        stored = msgspec.json.decode(space.path(RECORD).read_bytes(), type=Step)
        if not changes(stored, _fresh_step(space)):
            return msgspec.convert(stored.outcome, Rehearsed)
    return None


def keep_rehearsal(space: Workspace, shown: Rehearsed) -> None:
    write_json(space.path(RECORD), msgspec.structs.replace(_fresh_step(space), outcome=msgspec.to_builtins(shown)))


def _fresh_step(space: Workspace) -> Step:
    """The scorer's command counts by its fingerprint, so that it stands in harness.toml alone."""
    config = space.config
    files = [
        labelled_file(space),
        config.test,
        config.example,
        config.layout,
        *config.text_folders,
        *config.entity_tables,
    ]
    if config.scorer:
        files += files_named(space)
    settings = {
        "task": fingerprint_of(space.task),
        "scorer": fingerprint_of([config.scorer, config.scorer_pattern]),
        "reading": {name: value for name, value in space.reading.items() if name == "repair"},
        "release": version("nested-ner-harness"),
    }
    inputs = [Input("file", "", sha256(space.path(file)) or "absent") for file in files if file]
    return Step("rehearse", settings=settings, inputs=inputs)


def checks_behind(space: Workspace) -> list[str]:
    """Return a sentence for each check that a valid upload of this folder has behind it, or lacks."""
    shown = last_rehearsal(space)
    if not shown or not shown.gold:
        return ["The upload has not been rehearsed on the current files, so only the task's rules were checked."]
    fate = f"{shown.lost:,} annotations" if shown.lost else "nothing"
    checks = [f"In the rehearsal, the gold labels of {shown.gold} were packed and read back, with {fate} lost."]
    if shown.has_example:
        checks.append(f"That upload had the shape of {space.config.example}.")
    else:
        checks.append("No example of an upload was given, so its layout was not compared with one.")
    if not shown.pattern:
        return [*checks, "The organisers' scorer has not been run."]
    verdict = "agreed" if shown.agrees else "disagreed"
    return [*checks, f"The organisers' scorer gave it full marks, and {verdict} with ours on a flawed upload."]
