"""What the results of scoring and analysis share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from typing import Any


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(ABC):
    """`signature` is all that decides the figures besides the files. `stale` names outdated predictions, with why."""

    signature: str
    stale: Mapping[str, str] = field(default_factory=dict)

    @abstractmethod
    def figures(self) -> dict[str, Any]:
        """Return the figures as plain data, ready for JSON."""

    @abstractmethod
    def to_pandas(self) -> Any:
        """Return the main table as a DataFrame."""

    def as_dict(self) -> dict[str, Any]:
        figures = self.figures()
        if self.stale:
            figures["stale"] = dict(self.stale)
        return {**figures, "signature": self.signature}

    def __repr__(self) -> str:
        return "\n".join([self.to_pandas().round(4).to_string(), *self._notes()])

    def _repr_html_(self) -> str:
        notes = "".join(f"<p><code>{escape(note)}</code></p>" for note in self._notes())
        return self.to_pandas().round(4).to_html() + notes

    def _notes(self) -> list[str]:
        return [*(f"Stale: {name}: {why}" for name, why in self.stale.items()), self.signature]
