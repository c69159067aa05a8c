"""Fitting a merge on dev predictions."""

import io
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from harness.project.files import predictions
from harness.project.files.merge_file import merge_text
from harness.project.files.outputs import Output
from harness.project.files.predictions import Prediction
from harness.project.files.workspace import Workspace, WrongCall, required
from harness.project.lineage import leaks
from harness.project.lineage.inputs import PREDICTION, gold_input, has_relation_run, held_out_files, renamings
from harness.project.lineage.migration.runs import note_earlier_merge
from scorer import Corpus, Counts, Problem, align
from scorer.corpus import KindName
from scorer.fingerprint import DataFile
from scorer.formats.writer import Writer
from scorer.merge import any_merge
from scorer.merge.any_merge import AnyMember
from scorer.merge.vote import vote
from scorer.metric.rules import description_of
from scorer.metric.scoring import Score, evaluate
from systems.runs.manifest import SeenText
from systems.runs.step import Step
from systems.runs.training_step import METRIC

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TunedMerge:
    """A merge file, which serves as a path. `merged` is cross-validated over `folds`; `voted` is the plain vote.

    The two scores, and so the gain, are under the task's metric, whose name is `metric`. Where there is only one
    member, `voted` is that member's own prediction.
    """

    path: Path
    voted: Counts
    merged: Counts
    folds: str
    on_test: bool
    metric: str
    voted_score: float
    merged_score: float
    members: Sequence[str] = ()

    @classmethod
    def of(cls, path: Path, step: Step) -> "TunedMerge":
        voted, merged = (msgspec.convert(step.outcome[name], Counts) for name in ("voted", "merged"))
        # Earlier releases had no metric but F1.
        outcome: dict[str, Any] = {"metric": "F1", "voted_score": voted.f1, "merged_score": merged.f1, **step.outcome}
        figures = {name: outcome[name] for name in ("folds", "on_test", "metric", "voted_score", "merged_score")}
        names = predictions.short_names([given.path for given in step.inputs_as(PREDICTION)])
        members = [name.removesuffix(".dev").removesuffix(".holdout") for name in names]
        return cls(path.absolute(), voted, merged, members=members, **figures)

    @property
    def baseline(self) -> str:
        """What the merge is compared with, in words."""
        return f"{self.members[0]} alone" if len(self.members) == 1 else "the majority vote"

    @property
    def gain(self) -> float:
        return self.merged_score - self.voted_score

    def __fspath__(self) -> str:
        return str(self.path)


def tune(
    space: Workspace,
    names: Sequence[str],
    *,
    gold: str | None = None,
    output: str,
    ignore_tokens: bool = False,
    allow_test_labels: bool = False,
) -> TunedMerge:
    if not names:
        raise WrongCall("Give the members' predictions of dev.")
    space = predictions.as_made(space, names)
    members = predictions.members(space, names, scores=True)
    files = _gold_files(space, members, gold)
    truth = space.joined(files)
    step = tuning_step(space, members, gold, output, ignore_tokens=ignore_tokens, allow_test_labels=allow_test_labels)
    note_earlier_merge(space, output)
    target = Output(space, output, lambda earlier: earlier.verb == "tune", [*files, *(one.path for one in members)])
    seen = SeenText("tuning", "chosen on", DataFile.of(truth))
    exposure = leaks.exposure_to(truth, output, seen).against(space.test_text)
    leaks.require_no_leak([exposure], allow_test_labels)
    for member in members:
        _require_unlearnt(space, member, truth)

    short_names = predictions.short_names([member.path for member in members])
    corpora = {name: member.answering(truth, ignore_tokens) for name, member in zip(short_names, members, strict=True)}
    of_relations = any(has_relation_run(member.step) for member in members)
    result = any_merge.tune(corpora, truth, space.task, ignore_tokens=ignore_tokens, by_relation_runs=of_relations)
    known = {member.path: corpus for member, corpus in zip(members, corpora.values(), strict=True)}

    def scored(prediction: Corpus) -> Score:
        answers, aligned_gold = align(prediction, truth, ignore_tokens=ignore_tokens)
        counted: KindName = "relations" if result.score.metric.counts_relations else "entities"
        return evaluate(answers, aligned_gold, space.task, of=counted)

    voted = scored(_own_vote(space, names, known, truth, ignore_tokens))
    tuned_on = exposure.text.data
    merge = replace(result.merge, members=list(map(_known, result.merge.members, members)), tuned_on=tuned_on)
    outcome = {
        "metric": voted.metric.name,
        "voted": voted.overall,
        "voted_score": voted.value,
        "merged": result.merged,
        "merged_score": result.score.value,
        "folds": result.folds,
        "on_test": tuned_on.is_test,
    }
    step = replace(step, outcome=msgspec.to_builtins(outcome))
    with target.open(step) as stream:
        stream.write(merge_text(merge))
    tuned = TunedMerge.of(target.path, step)
    message = "Wrote %s. The estimated gain of this merge over %s is %+.2f %s."
    log.info(message, output, tuned.baseline, 100 * tuned.gain, tuned.metric)
    if len(corpora) > 1:
        best, name = max((scored(corpus).value, name) for name, corpus in corpora.items())
        if best > tuned.merged_score:
            message = "%s alone scores %.2f, which is above the merge's %.2f."
            log.info(message, name, 100 * best, 100 * tuned.merged_score)
    return tuned


def tuning_step(
    space: Workspace, members: Sequence[Prediction], gold: str | None, output: str, **options: bool
) -> Step:
    records, files = [member.record for member in members], _gold_files(space, members, gold)
    named_gold = space.relative(files[0]) if gold or not held_out_files(records) else None
    arguments = {"names": [record.path for record in records], "gold": named_gold, **options, **space.reading}
    settings = {METRIC: description_of(space.task), **renamings(space, records)}
    inputs = [*records, gold_input(space, files, records)]
    return Step("tune", arguments | {"output": space.relative(output)}, settings, inputs)


def _gold_files(space: Workspace, members: Sequence[Prediction], gold: str | None) -> list[str]:
    """The gold is dev by default or, for held-out predictions, the data that they are of."""
    held_out = [] if gold else held_out_files([member.record for member in members])
    return held_out or [space.data(required(gold or space.config.dev, "`gold=...`", "dev"))]


def _require_unlearnt(space: Workspace, member: Prediction, gold: Corpus) -> None:
    if learnt := leaks.spoils_dev(list(leaks.of_result(space, member.record, held_out=False)), gold):
        message = (
            f"is no dev for {member.path}: {learnt.by} has learnt it, through {learnt.text.data.path}. "
            "Tune on runs that have not. A final fit of the same recipes can then use that merge."
        )
        raise Problem(gold.path, None, message)


def _own_vote(
    space: Workspace, names: Sequence[str], known: Mapping[str, Corpus], gold: Corpus, ignore_tokens: bool
) -> Corpus:
    """Return what `ensemble` writes for these names. It reads the column files, which may hold less than the .jsonl."""
    # The .ann files of a brat folder have no text to be cut alike by, so `run` votes on the .jsonl beside it.
    found = [predictions.find(space, name, scores=space.path(name).is_dir()) for name in names]
    corpora = [known.get(member.path) or member.answering(gold, ignore_tokens) for member in found]
    voted = vote(corpora, task=space.task, ignore_tokens=ignore_tokens)
    if voted.kind == "relations" or voted.relation_labels:
        return voted
    writer = Writer(io.BytesIO(), voted.layout, space.task)
    return Corpus([sentence.with_spans(writer.held(sentence), sentence.scores) for sentence in voted])


def _known(member: AnyMember, prediction: Prediction) -> AnyMember:
    model = prediction.model
    member = replace(member, renaming=prediction.renaming.in_words)
    return replace(member, run=model.run, model=model.fingerprint, recipe=model.recipe) if model else member
