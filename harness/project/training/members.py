"""The members that `run` trains, and why."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from harness.project.files.config import CONFIG
from harness.project.files.workspace import MERGE, RUNS, Workspace
from harness.project.lineage.migration.runs import earlier_members
from harness.project.lineage.notes import write_json
from harness.project.training.plan import layers, system_of
from harness.project.training.request import Request
from scorer import Problem, Sentence
from scorer.corpus import KindName
from systems import registry
from systems.runs.describing import what_it_learns

RECORD = (RUNS / "members.json").as_posix()
RELATIONS_RECORD = (RUNS / "relation-members.json").as_posix()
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
PACKED = [
    Request(name="packed", system="packed"),
    Request(name="packed-2", system="packed", settings={"seed_offset": 1}),
    Request(name="packed-3", system="packed", settings={"seed_offset": 2}),
]
FROM_TABLES = f"{CONFIG} has [members.NAME] tables, which replace the usual three. Add a table for each other member"
ARABIC_LETTER = re.compile("[\u0621-\u064a]")


class Members(NamedTuple):
    """Those that the harness has chosen have a `record`, which is the file in which the folder keeps them."""

    requests: list[Request]
    why: str
    record: str | None = None


def members(space: Workspace, *, vote: bool = False) -> Members:
    """Return the members for the entities, or for a file of pairs."""
    config = space.config
    if tables := _tables(space, "entities"):
        return Members(tables, FROM_TABLES)
    if space.labelled(str(config.test)).kind == "relations":
        return Members(MARKERS, "the task asks for the labels of given pairs")
    if vote:
        return Members(PLAIN, "they are those of the winner's vote")
    if kept := _kept_members(space):
        requests, why = kept, f"this folder's last `run` had them. To choose anew, delete {RECORD} and {MERGE}"
    else:
        requests = default_members(space.joined(space.own_train_files))
        why = _why_by_default(requests)
    if requests == CASE_ROBUST and "lowercase" in config.training:
        return Members(PLAIN, f"{CONFIG} sets `lowercase` for every run")
    return Members(requests, why, RECORD)


def relation_members(space: Workspace) -> Members:
    """Return the members for the relations of documents."""
    if tables := _tables(space, "relations"):
        return Members(tables, FROM_TABLES)
    if space.path(RELATIONS_RECORD).exists():
        why = f"this folder's last `run` had them. To choose anew, delete {RELATIONS_RECORD}"
        return Members(_recorded(space, RELATIONS_RECORD), why, RELATIONS_RECORD)
    return Members(PACKED, "they are the usual ones for documents", RELATIONS_RECORD)


def _tables(space: Workspace, learnt: KindName) -> list[Request]:
    """Return the members of harness.toml. Where a task has entities and relations, each learns one of the two."""
    requests = [Request(name=name) for name in space.config.members]
    if not space.task or not space.task.relations:
        return requests

    def learns(request: Request) -> KindName:
        chosen = layers(space, request)
        return what_it_learns(registry.find(system_of(chosen), space.folder), space.task, chosen.learn)

    return [request for request in requests if learns(request) == learnt]


def default_members(train: Iterable[Sentence]) -> list[Request]:
    """Where most entities have a capital, a model leans on it."""
    mentions = [sentence.mention(span) for sentence in train for span in sentence.spans]
    if 2 * sum(bool(ARABIC_LETTER.search(mention)) for mention in mentions) > len(mentions):
        return ARABIC
    return CASE_ROBUST if 2 * sum(mention != mention.lower() for mention in mentions) > len(mentions) else PLAIN


def _why_by_default(requests: list[Request]) -> str:
    if requests == ARABIC:
        return "most training entities are in Arabic script"
    return f"{'most' if requests == CASE_ROBUST else 'at most half of the'} training entities have a capital letter"


def keep_members(space: Workspace, chosen: Members) -> None:
    """Neither a later release nor more data should cost three trainings unasked."""
    if chosen.record:
        write_json(space.path(chosen.record), chosen.requests)


def _kept_members(space: Workspace) -> list[Request]:
    if not space.path(RECORD).exists():
        names = earlier_members(space)
        return next((usual for usual in (ARABIC, CASE_ROBUST, PLAIN) if {one.name for one in usual} <= names), [])
    return _recorded(space, RECORD)


def _recorded(space: Workspace, record: str) -> list[Request]:
    try:
        return msgspec.json.decode(space.path(record).read_bytes(), type=list[Request])
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise Problem(space.path(record), None, f"is damaged ({error}). Delete it.") from None
