"""The members that `harness run` trains."""

from collections.abc import Iterable
from typing import NamedTuple

from harness.workspace import Config
from scorer import Sentence


class Member(NamedTuple):
    name: str
    system: str | None  # None where its recipe names it
    flags: tuple[str, ...] = ()


LOWERCASE = ("--set", "lowercase=0.3")
PLAIN = [Member(system, system) for system in ("crf", "globalpointer", "sigmoid")]
# Lowercasing finds names that are typed without their capital, but costs a little on edited text. Through the member
# that never sees it, the merge wins most of that back.
CASE_ROBUST = [
    Member("crf-lowercase", "crf", LOWERCASE),
    Member("globalpointer", "globalpointer"),
    Member("sigmoid-lowercase", "sigmoid", LOWERCASE),
]


def named_members(config: Config) -> list[Member]:
    """The `[members.NAME]` tables. A member with neither a system nor a recipe is named after its system."""
    return [
        Member(name, table.get("system", None if "recipe" in table else name)) for name, table in config.members.items()
    ]


def default_members(train: Iterable[Sentence]) -> list[Member]:
    """Where most entities have a capital, a model leans on it. Arabic has none to lean on."""
    mentions = [sentence.mention(span) for sentence in train for span in sentence.spans]
    return CASE_ROBUST if 2 * sum(mention != mention.lower() for mention in mentions) > len(mentions) else PLAIN
