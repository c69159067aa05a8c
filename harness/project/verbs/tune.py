"""Fitting a merge on dev predictions."""

import io
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import msgspec
from msgspec.structs import replace

from harness.project.files import predictions
from harness.project.files.merge_file import load_merge, merge_text
from harness.project.files.outputs import Output
from harness.project.files.predictions import Prediction
from harness.project.files.workspace import Workspace, WrongCall, listed, required
from harness.project.lineage import leakage
from harness.project.lineage.notes import Origin, Tuned, may_have_origin
from scorer import Corpus, Counts, Problem, align
from scorer.fingerprint import DataFile
from scorer.formats.writer import Writer
from scorer.kinds import AnyMember, kind_of
from scorer.metric.scoring import micro
from systems.runs.manifest import Reading

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TunedMerge:
    """A merge file, which serves as a path. `merged` is cross-validated over `folds`; `voted` is the plain vote."""

    path: Path
    voted: Counts
    merged: Counts
    folds: str
    on_test: bool

    @classmethod
    def of(cls, path: Path, tuned: Tuned) -> "TunedMerge":
        return cls(path.absolute(), tuned.voted, tuned.merged, tuned.folds, tuned.gold.is_test)

    @property
    def gain(self) -> float:
        return self.merged.f1 - self.voted.f1

    def __fspath__(self) -> str:
        return str(self.path)


def tune(
    space: Workspace,
    *names: str | Sequence[str],
    gold: str | None = None,
    output: str = "merge.toml",
    ignore_tokens: bool = False,
    allow_test_labels: bool = False,
) -> TunedMerge:
    """Fit a merge on the members' predictions of `gold`, for `ensemble(merge=...)`.

    By default that is dev or, for held-out predictions, the data that they are of.
    """
    if not listed(*names):
        raise WrongCall("Give the members' predictions of dev.")
    space = predictions.as_made(space, listed(*names))
    members = predictions.members(space, listed(*names), scores=True)
    held_out = [] if gold else Origin(members=[members[0].record]).held_out_files
    files = held_out or [space.data(required(gold or space.config.dev, "`gold=...`", "dev"))]
    truth = space.joined(files)
    inputs = [*files, *(member.path for member in members)]
    target = Output(space, output, lambda earlier: bool(earlier.tuned), inputs)
    read = leakage.fresh(output, Reading("tuning", "chosen on", DataFile.of(truth)), truth).against(space.test_text)
    leakage.require_no_leak([read], allow_test_labels)
    for member in members:
        if learnt := leakage.trained_on(leakage.read_by(space, member.record, held_out=False), truth):
            message = (
                f"is no dev for {member.path}: {learnt.by} has learnt it, through {learnt.reading.data.path}. "
                "Tune on runs that have not. A final fit of the same recipes can then use that merge."
            )
            raise Problem(truth.path, None, message)

    named = dict(
        zip(predictions.short_names([m.path for m in members]), (m.answering(truth) for m in members), strict=True)
    )
    result = kind_of(truth).tune(named, truth, space.rules, ignore_tokens=ignore_tokens)
    plain = align(_own_vote(space, listed(*names), truth, ignore_tokens), truth, ignore_tokens=ignore_tokens)
    voted = micro(plain[0], plain[1], space.rules)
    tuned = Tuned(read.reading.data, voted, result.merged, result.folds)
    merge = replace(result.merge, members=list(map(_known, result.merge.members, members)), tuned_on=tuned.gold)
    options = {
        "gold": None if held_out else truth.path,
        "ignore_tokens": ignore_tokens,
        "allow_test_labels": allow_test_labels,
    }
    _keep_older_merge(target.path)
    origin = Origin(options=options | space.reading, members=[member.record for member in members], tuned=tuned)
    with target.open(origin) as stream:
        stream.write(merge_text(merge))
    log.info("Wrote %s. Its estimated gain over the vote is %+.2f.", output, 100 * (tuned.merged.f1 - voted.f1))
    return TunedMerge.of(target.path, tuned)


def _own_vote(space: Workspace, names: Sequence[str], gold: Corpus, ignore_tokens: bool) -> Corpus:
    """What `ensemble` writes for these names. It reads the column files, which may hold less than the .jsonl."""
    corpora = [predictions.find(space, name).answering(gold) for name in names]
    voted = kind_of(gold).vote(corpora, task=space.rules, ignore_tokens=ignore_tokens)
    writer = Writer(io.BytesIO(), voted.layout, space.rules)
    return Corpus([sentence.with_spans(writer.held(sentence), sentence.scores) for sentence in voted])


def _known(member: AnyMember, prediction: Prediction) -> AnyMember:
    model = prediction.model
    return replace(member, run=model.run, model=model.fingerprint, recipe=model.recipe) if model else member


def _keep_older_merge(path: Path) -> None:
    """A merge from before notes were kept cannot show that it is unedited, so it is set aside and not replaced."""
    with suppress(Problem):
        if path.is_file() and not may_have_origin(path) and load_merge(path).tuned_on is msgspec.UNSET:
            aside = next(name for n in count(1) if not (name := path.with_name(f"{path.name}.{n}.bak")).exists())
            log.info("The earlier %s is kept as %s.", path, path.rename(aside).name)
