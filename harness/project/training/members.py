"""The members that `run` trains, and why."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from harness.project.files.config import CONFIG
from harness.project.files.workspace import MERGE, RUNS, Workspace
from harness.project.lineage.migration.runs import earlier_members
from harness.project.lineage.notes import write_json
from harness.project.training.request import Request
from scorer import Problem, Sentence

RECORD = (RUNS / "members.json").as_posix()
LOWERCASE = {"lowercase": 0.3}
PLAIN = [Request(name=system, system=system) for system in ("crf", "globalpointer", "sigmoid")]
# Lowercasing finds names that are typed without their capital, but costs a little on edited text. Through the member
# that never sees it, the merge wins most of that back.
CASE_ROBUST = [
    Request(name="crf-lowercase", system="crf", settings=LOWERCASE),
    Request(name="globalpointer", system="globalpointer"),
    Request(name="sigmoid-lowercase", system="sigmoid", settings=LOWERCASE),
]
# Each meets an unseen name in another way, so they miss different ones. In English they lose to the plain members.
ARABIC = [
    Request(name="hybrid", system="hybrid"),
    Request(name="hybrid-resplit", system="hybrid", settings={"seed_offset": 1, "word_terms": True, "resplit": 0.1}),
    Request(
        name="hybrid-invented",
        system="hybrid",
        settings={"seed_offset": 2, "word_terms": True, "invent_names": 0.3, "freeze_word_embeddings": True},
    ),
]
MARKERS = [
    Request(name="marker", system="marker"),
    Request(name="marker-2", system="marker", settings={"seed_offset": 1}),
    Request(name="marker-3", system="marker", settings={"seed_offset": 2}),
]
ARABIC_LETTER = re.compile("[\u0621-\u064a]")


class Members(NamedTuple):
    """`are_ours` says that the harness chose them, so that the folder should keep them."""

    requests: list[Request]
    why: str
    are_ours: bool = False


def members(space: Workspace, *, vote: bool = False) -> Members:
    config = space.config
    if config.members:
        why = f"{CONFIG} has [members.NAME] tables, which replace the usual three. Add a table for each other member"
        return Members([Request(name=name) for name in config.members], why)
    if space.labelled(str(config.test)).kind == "relations":
        return Members(MARKERS, "the task is one of relations")
    if vote:
        return Members(PLAIN, "they are those of the winner's vote")
    if kept := _kept_members(space):
        requests, why = kept, f"this folder's last `run` had them. To choose anew, delete {RECORD} and {MERGE}"
    else:
        requests, why = default_members(space.joined(config.train_files)), "they suit the training data's script"
    if requests == CASE_ROBUST and "lowercase" in config.training:
        return Members(PLAIN, f"{CONFIG} sets `lowercase` for every run")
    return Members(requests, why, are_ours=True)


def default_members(train: Iterable[Sentence]) -> list[Request]:
    """Where most entities have a capital, a model leans on it."""
    mentions = [sentence.mention(span) for sentence in train for span in sentence.spans]
    if 2 * sum(bool(ARABIC_LETTER.search(mention)) for mention in mentions) > len(mentions):
        return ARABIC
    return CASE_ROBUST if 2 * sum(mention != mention.lower() for mention in mentions) > len(mentions) else PLAIN


def keep_members(space: Workspace, chosen: Members) -> None:
    """Neither a later release nor more data should cost three trainings unasked."""
    if chosen.are_ours:
        write_json(space.path(RECORD), chosen.requests)


def _kept_members(space: Workspace) -> list[Request]:
    if not space.path(RECORD).exists():
        names = earlier_members(space)
        return next((usual for usual in (ARABIC, CASE_ROBUST, PLAIN) if {one.name for one in usual} <= names), [])
    try:
        return msgspec.json.decode(space.path(RECORD).read_bytes(), type=list[Request])
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise Problem(space.path(RECORD), None, f"is damaged ({error}). Delete it.") from None
