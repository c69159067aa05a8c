"""Merging predictions, by vote or by a tuned merge."""

import logging
from collections.abc import Sequence

import msgspec

from harness.project.files import predictions
from harness.project.files.merge_file import in_merge_order, load_merge
from harness.project.files.outputs import Output, Written, layout_for
from harness.project.files.predictions import Prediction
from harness.project.files.workspace import ENSEMBLE, Workspace, WrongCall, scores_beside
from harness.project.lineage.inputs import MERGE_FILE, PREDICTION, renamings, sha256
from harness.project.lineage.notes import describe
from scorer.corpus import Form, Layout
from scorer.formats.writer import has_spaced_tokens
from scorer.merge.any_merge import apply
from scorer.merge.vote import vote
from scorer.task_inference import answer_task
from systems.runs.step import Step

log = logging.getLogger(__name__)


def ensemble(
    space: Workspace,
    names: Sequence[str],
    *,
    min_votes: float | None = None,
    weights: Sequence[float] | None = None,
    merge: str | None = None,
    output: str | None = None,
    to: Form | None = None,
    ignore_tokens: bool = False,
) -> Written:
    if merge and (min_votes is not None or weights):
        raise WrongCall("`merge=...` replaces the vote, so it takes no `min_votes=...` or `weights=...`.")
    if len(names) < 2 and not merge:
        raise WrongCall("A vote needs at least two predictions.")
    output = output or usual_ensemble(space, to)
    as_asked, space = space, predictions.as_made(space, names)
    members = predictions.members(space, names, scores=bool(merge))
    target = Output(space, output, lambda earlier: earlier.verb == "ensemble", [merge, *(one.path for one in members)])
    step = ensemble_step(as_asked, members, merge, output, min_votes, weights, to, ignore_tokens)
    if merge:
        tuned = load_merge(space.path(merge))
        _warn_of_new_files(Prediction(space, merge))
        corpora = predictions.read_together(in_merge_order(tuned, merge, members), ignore_tokens)
        merged = apply(tuned, corpora, space.task, ignore_tokens=ignore_tokens)
    else:
        corpora = predictions.read_together(members, ignore_tokens)
        merged = vote(corpora, min_votes, weights, task=space.task, ignore_tokens=ignore_tokens)
    task = answer_task([merged], space.task)
    usual = task.layout() if merge else merged.layout
    if task.follows_test and (merged[0].offsets or task.layouts or has_spaced_tokens(merged)):
        usual = Layout("jsonl")  # no other form keeps character offsets, ids, and tokens with white space
    if any(sentence.relations or sentence.relation_scores for sentence in merged):
        usual = Layout("jsonl")
    return target.write(merged, layout_for(output, to, usual, task), task, step)


def usual_ensemble(space: Workspace, to: Form | None = None) -> str:
    """Return the default output. It ends in .jsonl for a task whose predictions are kept as JSON Lines.

    A folder that has only an ensemble.txt keeps that name, so that what was made from the file stays current.
    """
    task, in_json = space.task, scores_beside(ENSEMBLE)
    has_documents = task and (task.relations or task.form == "brat" or (task.follows_test and task.layouts))
    if not has_documents or to not in (None, "jsonl"):
        return ENSEMBLE
    return ENSEMBLE if space.path(ENSEMBLE).exists() and not space.path(in_json).exists() else in_json


def _warn_of_new_files(merge: Prediction) -> None:
    """A merge serves our runs after they are trained again. Another tool's new dev file may be of any other model."""
    for given in merge.step.inputs_as(PREDICTION) if merge.step else ():
        if not given.step and sha256(merge.space.path(given.path)) not in (None, given.fingerprint) and merge.stale:
            log.warning("%s is stale: %s", merge.path, merge.stale)
            return


def ensemble_step(
    space: Workspace,
    members: Sequence[Prediction],
    merge: str | None,
    output: str = ENSEMBLE,
    min_votes: float | None = None,
    weights: Sequence[float] | None = None,
    to: Form | None = None,
    ignore_tokens: bool = False,
) -> Step:
    inputs = [member.record for member in members]
    method = {"min_votes": min_votes, "weights": list(weights or ()) or None, "to": to, "ignore_tokens": ignore_tokens}
    arguments = {"names": [given.path for given in inputs], "merge": merge and space.relative(merge), **method}
    settings = method | {"reading": space.reading} | renamings(space, inputs)
    if merge:
        file = describe(space.path(merge), space.relative(merge), MERGE_FILE)
        inputs.append(msgspec.structs.replace(file, content=msgspec.to_builtins(load_merge(space.path(merge)))))
    arguments |= space.reading | {"output": space.relative(output)}
    return Step("ensemble", arguments, settings, inputs)
