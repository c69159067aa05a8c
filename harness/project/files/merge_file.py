"""A tuned merge as a TOML file, and matching predictions to its members."""

import logging
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from harness.project.files.predictions import Prediction, short_names
from scorer import Problem
from scorer.formats.toml import load_toml, validated
from scorer.merge.any_merge import AnyMember, AnyMerge, merge_class
from scorer.merge.tuned import Merge
from systems.runs.step import setting_change

log = logging.getLogger(__name__)
# The word that tells a colleague's two files apart, as in ana_dev and ana_test.
SPLIT = re.compile(r"(?<![a-z])(dev|val|valid|validation|test)(?![a-z])", re.I)

SPANS = b"""\
# Written by `harness tune`, for `harness ensemble --merge`. A span's log-odds are the bias, plus its type's offset,
# plus several_words if it has several, plus for each member log_probability * log(p + 0.005), plus predicted if that
# member predicted it. The same words elsewhere in its domain then get a say of up to repeats; at 0, each sentence is
# merged alone. The best consistent set of the spans above the threshold is kept. A type under cutoffs has its own
# threshold, and its weight multiplies a span's margin above that. With margin_per, so does the span's length. A span
# may lie within one of its own type only if nesting is "all".
"""
LABELS = b"""\
# Written by `harness tune`, for `harness ensemble --merge`. The members' probabilities are averaged by their weights.
# The negative label's is multiplied by negative_factor, and the likeliest label is kept. With cutoffs, the label
# with the highest weight * (probability - threshold) is kept instead, or the negative label if that is below 0.
# With several_labels, a related pair also gets each other label above its threshold. Entities get the plain vote.
"""


def merge_text(merge: AnyMerge) -> bytes:
    return (SPANS if isinstance(merge, Merge) else LABELS) + msgspec.toml.encode(merge)


def load_merge(path: Path) -> AnyMerge:
    table = load_toml(path, dict)
    return validated(table, merge_class(table), path)


def in_merge_order(merge: AnyMerge, path: str, given: Sequence[Prediction]) -> list[Prediction]:
    """Return each member's prediction, by the first kind of evidence that singles it out. Position never counts."""
    if len(given) != len(merge.members):
        names = ", ".join(member.name for member in merge.members)
        raise Problem(path, None, f"was tuned for {names}. Give one prediction for each.")
    members, left = dict[int, AnyMember](enumerate(merge.members)), dict(enumerate(given))
    matched = {}
    for evidence in EVIDENCE:
        pairs = [
            (m, p)
            for m in members
            for p in left
            if evidence(members[m], left[p]) and not _differences(members[m], left[p])
        ]
        for member, prediction in pairs:
            if sum(m == member or p == prediction for m, p in pairs) == 1:
                matched[member] = left.pop(prediction)
                del members[member]
    if len(members) == 1 and not (last := next(iter(members.values()))).recipe:
        matched[members.popitem()[0]] = prediction_left = left.popitem()[1]
        log.info("%s is taken as %s, the one member left.", prediction_left.path, last.name)
    if members:
        raise _unmatched(path, list(members.values()), list(left.values()))
    for at, tuned in enumerate[AnyMember](merge.members):
        if (now := matched[at].renaming.in_words) != tuned.renaming:
            message = f"has the renaming {now}, but {path} was tuned on {tuned.name} with {tuned.renaming}."
            raise Problem(matched[at].path, None, f"{message} Rename both files alike, or tune again.")
    return [matched[at] for at in range(len(given))]


def _differences(member: AnyMember, prediction: Prediction) -> list[str]:
    """Return the differences between the two recipes, as far as both are known."""
    then, now = member.recipe, prediction.model.recipe if prediction.model else {}
    return [setting_change(name, then[name], now[name]) for name in then if now.get(name, then[name]) != then[name]]


def _name(prediction: Prediction) -> str:
    return short_names([prediction.path])[0]


def _stem(name: str) -> str:
    """Return the run's name in a prediction's, such as `crf` in `crf.val`."""
    return Path(name).name.removesuffix(".txt").removesuffix(".jsonl").rsplit(".", 1)[0]


EVIDENCE: list[Callable[[AnyMember, Prediction], object]] = [
    lambda member, given: given.model and given.model.fingerprint == member.model,
    lambda member, given: given.model and given.model.run == (member.run or _stem(member.name)),
    lambda member, given: given.model and member.recipe,
    lambda member, given: _name(given) in (member.name, member.run),
    lambda member, given: _name(given) == _stem(member.name),
    lambda member, given: _stem(_name(given)) == _stem(member.name),
    lambda member, given: SPLIT.sub("", _name(given)) == SPLIT.sub("", member.name),
]


def _unmatched(path: str, members: list[AnyMember], given: list[Prediction]) -> Problem:
    for member in members:
        for prediction in given:
            meant = len(members) == 1 or (prediction.model and prediction.model.run == member.run)
            if meant and (differences := _differences(member, prediction)):
                message = (
                    f"is not the {member.name} that {path} was tuned for: {'; '.join(differences)}. Tune it again."
                )
                return Problem(prediction.path, None, message)
    names, paths = ", ".join(member.name for member in members), ", ".join(one.path for one in given)
    message = (
        f"cannot tell which of {paths} stands for {names}. Tune it again or, if you know, "
        "give each file its member's `name`, or change that name in this file."
    )
    return Problem(path, None, message)
