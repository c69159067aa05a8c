"""From a name to one prediction, with its lineage."""

import dataclasses
import io
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from harness.project.files.workspace import SUBMISSIONS, Workspace
from harness.project.lineage.notes import Origin, Record, describe, may_have_origin
from scorer import Corpus, Problem
from scorer.formats.writer import Writer

if TYPE_CHECKING:
    from harness.project.lineage.staleness import Model, Stale
    from systems.runs.manifest import Manifest

log = logging.getLogger(__name__)
# By the family of the input. `.jsonl` is taken, by the probabilities.
ANSWER_SUFFIXES = {"columns": ".txt", "csv": ".csv", "json": ".json", "parquet": ".parquet"}


@dataclass
class Prediction:
    """Lineage is looked at only for a file that has a note, so scoring any other starts at once."""

    space: Workspace
    path: str

    @cached_property
    def corpus(self) -> Corpus:
        return self.read()

    def read(self, **options: Any) -> Corpus:
        """What the harness wrote is known to be of relations, however short, and to have its task's labels."""
        origin = self.record.origin if self.has_lineage else None
        options |= {"kind": "relations"} if origin and origin.form == "labels" else {}
        corpus = self.space.read(self.path, **options)
        return dataclasses.replace(corpus, vetted=True) if origin and not origin.converted_from else corpus

    def answering(self, gold: Corpus) -> Corpus:
        return self.read(kind=gold.kind) if gold.kind == "relations" else self.corpus

    @cached_property
    def record(self) -> Record:
        return describe(self.space.path(self.path), self.space.relative(self.path))

    @cached_property
    def has_lineage(self) -> bool:
        return may_have_origin(self.space.path(self.path)) and bool(self.record.ancestry)

    @cached_property
    def stale(self) -> "Stale | None":
        if not self.has_lineage:
            return None
        from harness.project.lineage.staleness import staleness

        stale = staleness(self.space, replace(self.record, origin=self.record.ancestry))
        if self.record.edited_from and stale and stale.unusable:
            log.warning("%s was edited by hand, and is used as it is. But %s.", self.path, stale.why)
        return None if self.record.edited_from else stale

    @cached_property
    def model(self) -> "Model | None":
        if not self.has_lineage:
            return None
        from harness.project.lineage.staleness import model_of

        return model_of(self.record)

    @cached_property
    def manifest(self) -> "Manifest | None":
        """Of the run that made it, as that was then."""
        if not self.has_lineage or not (origin := self.record.origin) or not origin.run:
            return None
        from harness.project.lineage.staleness import manifest_of

        return manifest_of(origin)

    @property
    def current_origin(self) -> Origin | None:
        return self.record.origin if self.has_lineage and not self.stale else None

    @property
    def is_unusable(self) -> bool:
        return bool(self.stale and self.stale.unusable)

    def require_current(self) -> "Prediction":
        if self.is_unusable:
            raise Problem(self.path, None, f"is stale: {self.stale}")
        return self


def find(space: Workspace, name: str, *, scores: bool = False, as_written: bool = False) -> Prediction:
    """A name that is no file means its answer, such as NAME.txt, or with `scores` the NAME.jsonl beside it.

    A bare name is looked for in submissions/. Only `as_written` prefers an answer that is not a row per token.
    """
    if name == "-" or space.path(name).is_file():
        return Prediction(space, name)
    stem = str(SUBMISSIONS / name) if Path(name).name == name else name
    if space.path(name).exists() and stem == name and not (scores and may_have_origin(space.path(name))):
        return Prediction(space, name)
    paths = [stem + suffix for suffix in (*ANSWER_SUFFIXES.values(), ".ann", "") if space.path(stem + suffix).exists()]
    answers, scored = [Prediction(space, path) for path in paths], Prediction(space, f"{stem}.jsonl")
    if not space.path(scored.path).is_file():
        if not answers and not space.path(name).exists():
            raise Problem(name, None, f"is not a file, and neither is {stem}.txt. Check the name, or predict it first.")
        return answers[0] if answers else Prediction(space, name)
    if not answers:
        return scored
    answer = next((one for one in answers if _are_twins(one, scored)), answers[0])
    prefers_scores = scores or not (as_written or answer.path.endswith(".txt"))
    return _only_one(name, answer, scored) or (scored if prefers_scores else answer)


def as_made(space: Workspace, names: Sequence[str]) -> Workspace:
    """With the negative label that these predictions were made with, where neither the call nor a task names one."""
    if space.negative is not None or (space.rules and space.rules.of_relations):
        return space
    files = (Prediction(space, path) for name in names for path in (name, f"{name}.txt", f"{SUBMISSIONS / name}.txt"))
    stated = (label for one in files if one.has_lineage and (label := _negative_in(one.record.ancestry)))
    return space.reading_as(negative=next(stated, None))


def _negative_in(origin: Origin | None) -> str | None:
    if not origin:
        return None
    earlier = map(_negative_in, [*origin.held_out, *(source.ancestry for source in origin.sources)])
    return (origin.manifest or {}).get("task", {}).get("negative") or next(filter(None, earlier), None)


def scores_beside(answer: str) -> str:
    path = Path(answer)
    return str(path.with_suffix(".jsonl")) if path.suffix in (*ANSWER_SUFFIXES.values(), ".ann") else f"{path}.jsonl"


def _are_twins(one: Prediction, other: Prediction) -> bool:
    """Whether one command wrote both."""
    ours, theirs = one.record.ancestry, other.record.ancestry
    return bool(ours and theirs and replace(ours, at=None) == replace(theirs, at=None))


def _only_one(name: str, tagged: Prediction, scored: Prediction) -> Prediction | None:
    """None where the two files are one prediction. Else the one that the name means, to every command."""
    pair = (tagged, scored)
    origins = [one.record.ancestry for one in pair]
    twins = _are_twins(tagged, scored)
    edited = [one for one in pair if one.record.edited_from]
    if twins and len(edited) == 1:
        log.info("%s was edited by hand, so %s means that file.", edited[0].path, name)
        return edited[0]
    if not edited:
        if twins:
            return None
        if all(origins) and len(current := [one for one in pair if not one.stale]) == 1:
            return current[0]
        if _agree(tagged.corpus, scored.corpus):
            return next((one for one in pair if one.is_unusable), None)
    message = f"could mean {tagged.path} or {scored.path}, which differ. Name the file, or remove the other."
    raise Problem(name, None, message)


def _agree(tagged: Corpus, scored: Corpus) -> bool:
    if len(tagged) != len(scored) or (tagged.layout.form == "columns" and scored.types - set(tagged.layout.columns)):
        return False
    writer = Writer(io.BytesIO(), tagged.layout)
    return all(set(ours.view("all")) == set(writer.held(theirs)) for ours, theirs in zip(tagged, scored, strict=True))


def members(space: Workspace, names: Sequence[str], *, scores: bool) -> list[Prediction]:
    """Predictions to combine: each current, and each of a model of its own."""
    found = [find(space, name, scores=scores).require_current() for name in names]
    for one, other in combinations(found, 2):
        stems = {space.path(each.path).resolve().with_suffix("") for each in (one, other)}
        twins = len(stems) == 1 and {Path(each.path).suffix for each in (one, other)} == {".txt", ".jsonl"}
        known = one.model and other.model and one.model.fingerprint == other.model.fingerprint
        if space.same(one.path, other.path) or known or (twins and not (one.model and other.model)):
            message = (
                f"and {one.path} are one model's prediction, given twice. Use `weights=...` to favour it in a vote."
            )
            raise Problem(other.path, None, message)
        if one.record.sha256 and one.record.sha256 == other.record.sha256 and not (one.model and other.model):
            log.warning("%s and %s are identical. If one is a copy, that model has two votes.", one.path, other.path)
    return found


def short_names(paths: Sequence[str]) -> list[str]:
    """What to call each prediction in a table: its stem, or its path where stems clash."""
    stems = [re.sub(r"\.(txt|jsonl?|tsv|csv|conll|zip|parquet)$", "", Path(path).name) or path for path in paths]
    names = [stem if stems.count(stem) == 1 else path for stem, path in zip(stems, paths, strict=True)]
    return [name if name not in names[:at] else f"{name} ({at + 1})" for at, name in enumerate(names)]
