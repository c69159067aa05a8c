"""The stages of `run`. A task has one, unless it asks for entities and for the relations between them."""

import logging
from typing import NamedTuple

from harness.project.files.workspace import MERGE, SUBMISSIONS, Workspace
from harness.project.training.members import Members, members, relation_members
from harness.project.verbs.ensemble import usual_ensemble

log = logging.getLogger(__name__)
DEV = ".dev"


class Stage(NamedTuple):
    """Members whose predictions are combined by the file `merge`. The result is the next stage's input, or is packed.

    `ensembles` are the combined predictions, by the ending that marks a text in a prediction's name.
    """

    title: str
    members: Members
    merge: str
    ensembles: dict[str, str]
    relates_entities: bool = False


def stages(space: Workspace, *, vote: bool) -> list[Stage]:
    task = space.task
    if not task or not task.relations:
        if not task:
            _tell_relations_passed_over(space)
        return [
            Stage("members", members(space, vote=vote), MERGE, _ensembles("ensemble") | {"": usual_ensemble(space)})
        ]
    relations = Stage("members for the relations", relation_members(space), MERGE, _ensembles("ensemble"), True)
    if task.given:
        log.info("The task gives the %s, so only the relations are learnt.", task.given)
        return [relations]
    merge = (SUBMISSIONS / "entities.toml").as_posix()
    return [Stage("members for the entities", members(space, vote=vote), merge, _ensembles("entities")), relations]


def _ensembles(name: str) -> dict[str, str]:
    return {part: (SUBMISSIONS / f"{name}{part}.jsonl").as_posix() for part in ("", DEV)}


def _tell_relations_passed_over(space: Workspace) -> None:
    for file in space.config.train_files:
        if space.path(file).exists() and space.labelled(file).relation_labels:
            log.warning("The relations of %s are passed over. `run` learns them where a task file lists them.", file)
