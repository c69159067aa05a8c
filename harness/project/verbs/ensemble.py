"""Merging predictions, by vote or by a tuned merge."""

from collections.abc import Sequence

import msgspec

from harness.project.files import predictions
from harness.project.files.merge_file import in_merge_order, load_merge
from harness.project.files.outputs import Output, Written, layout_for
from harness.project.files.workspace import SUBMISSIONS, Workspace, WrongCall, listed
from harness.project.lineage.notes import Origin, describe
from scorer.corpus import Form, Layout
from scorer.kinds import kind_of

ENSEMBLE = (SUBMISSIONS / "ensemble.txt").as_posix()


def ensemble(
    space: Workspace,
    *names: str | Sequence[str],
    min_votes: float | None = None,
    weights: Sequence[float] | None = None,
    merge: str | None = None,
    output: str = ENSEMBLE,
    to: Form | None = None,
    ignore_tokens: bool = False,
) -> Written:
    """Keep the spans with `min_votes`, by default more than half; or apply the file `merge` from `tune`."""
    if merge and (min_votes is not None or weights):
        raise WrongCall("`merge=...` replaces the vote, so it takes no `min_votes=...` or `weights=...`.")
    if len(listed(*names)) < 2 and not merge:
        raise WrongCall("A vote needs at least two predictions.")
    asked, space = space.reading, predictions.as_made(space, listed(*names))
    members = predictions.members(space, listed(*names), scores=bool(merge))
    inputs = [merge, *(member.path for member in members)]
    target = Output(space, output, lambda earlier: bool(earlier.members and not earlier.tuned), inputs)
    options = {name: value for name, value in {"to": to, "ignore_tokens": ignore_tokens}.items() if value}
    origin = Origin(options=options | asked, members=[member.record for member in members])
    if merge:
        tuned = load_merge(space.path(merge))
        corpora = [member.corpus for member in in_merge_order(tuned, merge, members)]
        merged = tuned.apply(corpora, space.rules, ignore_tokens=ignore_tokens)
        file = describe(space.path(merge), space.relative(merge))
        origin = msgspec.structs.replace(origin, merge=msgspec.to_builtins(tuned), merge_file=file)
    else:
        corpora = [member.corpus for member in members]
        merged = kind_of(corpora[0]).vote(corpora, min_votes, weights, task=space.rules, ignore_tokens=ignore_tokens)
        method = {"min_votes": min_votes or "more than half", "weights": weights, "repair": space.repair}
        origin = msgspec.structs.replace(origin, vote=method)
    task = kind_of(merged).answer_task([merged], space.rules)
    by_character = task.follows_test and merged[0].offsets  # which only JSON Lines keeps
    usual = Layout("jsonl") if by_character else task.layout() if merge else merged.layout
    return target.write(merged, layout_for(output, to, usual, task), task, origin)
