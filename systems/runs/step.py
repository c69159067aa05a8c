"""The record of what made a result, and the one comparison that says whether the result is still current."""

from collections.abc import Iterator
from hashlib import sha256
from typing import Any, NamedTuple

import msgspec


class Input(msgspec.Struct, frozen=True, omit_defaults=True):
    """Something that a step read. `role` says what it is in words, such as "training data".

    The fingerprint is None where it is unknown, because the input is gone or an earlier release did not record it.
    """

    role: str
    path: str
    fingerprint: str | None = None
    # What made the input, if it is a result too, and whether it was edited by hand afterwards.
    step: "Step | None" = None
    edited: bool = False
    # A copy of a run's manifest or of a merge file, so that the lineage outlasts the original.
    content: dict[str, Any] | None = None
    # For a text: the key of harness.toml that named it, and the SHA-256 of its bytes, which saves parsing it again.
    key: str | None = None
    sha256: str | None = None


class Step(msgspec.Struct, frozen=True, omit_defaults=True):
    """One command that made a result.

    `verb` and `arguments` repeat the command. `settings` and `inputs` are what the arguments stood for at the time,
    and decide the result. `outcome` holds figures that the step found, and is never compared.
    """

    verb: str
    arguments: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    inputs: list[Input] = []
    outcome: dict[str, Any] = {}

    def inputs_as(self, *roles: str) -> list[Input]:
        return [given for given in self.inputs if given.role in roles]

    def input_as(self, *roles: str) -> Input | None:
        return next(iter(self.inputs_as(*roles)), None)

    @property
    def fingerprint(self) -> str:
        """A key for a cache, which is the same for two steps that give the same result."""
        inputs = [(given.role, given.fingerprint or given.path) for given in self.inputs]
        return fingerprint_of([self.verb, self.settings, inputs])


class Change(NamedTuple):
    """One difference between two records. It concerns a `setting`, or an input of the stored step."""

    why: str
    setting: str | None = None
    input: Input | None = None


def changes(stored: Step, fresh: Step) -> list[Change]:
    """Return how a fresh record differs from the stored one. The result is current exactly when nothing does."""
    if stored.verb != fresh.verb:
        return [Change(f"it was made by {stored.verb}")]
    found = [
        Change(setting_change(name, stored.settings[name], value), setting=name)
        for name, value in fresh.settings.items()
        if stored.settings.get(name, value) != value
    ]
    for role in dict.fromkeys(given.role for given in (*stored.inputs, *fresh.inputs)):
        found += _input_changes(role, stored.inputs_as(role), fresh.inputs_as(role))
    return found


def setting_change(name: str, then: object, now: object) -> str:
    then, now = ("not set" if value is None else value for value in (then, now))
    return f"{name} was {then} and is now {now}"


def _input_changes(role: str, stored: list[Input], fresh: list[Input]) -> Iterator[Change]:
    if len(stored) != len(fresh):
        then, now = (", ".join(given.path for given in side) for side in (stored, fresh))
        if then and now:
            why = f"the {role} was {then} and is now {now}"
        else:
            why = f"the {role} {now} is new" if now else f"the {role} {then} is no longer used"
        yield Change(why, input=stored[0] if stored else None)
        return
    for earlier, later in zip(stored, fresh, strict=True):
        if _is_same(earlier, later):
            continue
        if earlier.path == later.path:
            yield Change(f"the {role} {later.path} has changed", input=earlier)
        else:
            yield Change(f"the {role} was {earlier.path} and is now {later.path}", input=earlier)


def _is_same(stored: Input, fresh: Input) -> bool:
    """Inputs are compared by content, so they may move. Only the path can speak for one whose content is unknown."""
    if stored.fingerprint and fresh.fingerprint:
        made_otherwise = bool(stored.step and fresh.step and changes(stored.step, fresh.step))
        return stored.fingerprint == fresh.fingerprint and not made_otherwise
    if stored.sha256 and fresh.sha256:
        return stored.sha256 == fresh.sha256
    return stored.path == fresh.path


def fingerprint_of(value: Any) -> str:
    """Return the SHA-256 of anything that JSON can hold."""
    return sha256(msgspec.json.encode(value, order="sorted")).hexdigest()
