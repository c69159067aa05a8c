"""The places in a file that an inspection points to."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Findings:
    """How many a split has, and the first ones as (place, what)."""

    count: int
    first: list[tuple[str, str]]

    @classmethod
    def of(cls, found: list[tuple[str, str]], top: int) -> "Findings":
        return cls(len(found), found[:top])
