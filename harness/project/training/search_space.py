"""What a sweep varies: for each setting, a list of values or a range."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

from harness.project.files.workspace import WrongCall

MOST_TRIALS = 10_000
RANGE = re.compile(r"(\d[\d.e+-]*?|\.\d+)\s*\.\.\s*(\d[\d.e+-]*|\.\d+)")

# A value for each varied setting.
Point = dict[str, Any]


@dataclass(frozen=True)
class Range:
    low: float
    high: float

    def draw(self, trial: Any, name: str) -> float:
        """The scale is logarithmic if the range spans a factor of ten. Three digits are enough, and can be typed."""
        log = 0 < 10 * self.low <= self.high * 1.000001
        if isinstance(self.low, int) and isinstance(self.high, int):
            return trial.suggest_int(name, self.low, self.high, log=log)
        return min(max(float(f"{trial.suggest_float(name, self.low, self.high, log=log):.3g}"), self.low), self.high)


class SearchSpace:
    def __init__(self, vary: Mapping[str, Any]) -> None:
        if not vary:
            raise WrongCall("Say what to vary, as in `vary='learning_rate=1e-5..1e-4'` or `vary='dropout=0.1,0.3'`.")
        self.values = {name: _values(name, given) for name, given in sorted(vary.items())}

    @property
    def corners(self) -> list[Point]:
        """A point for each listed value and each end of a range, to be checked before any training."""
        ends = {name: (v.low, v.high) if isinstance(v, Range) else v for name, v in self.values.items()}
        first = {name: values[0] for name, values in ends.items()}
        return [first | {name: value} for name, values in ends.items() for value in values]

    @property
    def grid(self) -> list[Point]:
        """Every combination of the values. There is no grid where there is a range, or too many combinations."""
        lists = [values for values in self.values.values() if not isinstance(values, Range)]
        if len(lists) < len(self.values) or prod(map(len, lists)) > MOST_TRIALS:
            return []
        return [dict(zip(self.values, point, strict=True)) for point in product(*lists)]

    def draw(self, trial: Any) -> Point:
        return {
            name: values.draw(trial, name) if isinstance(values, Range) else trial.suggest_categorical(name, values)
            for name, values in self.values.items()
        }


def _values(name: str, given: Any) -> Range | list[str]:
    """Listed values are kept as text, so that a sweep begun in Python resumes on the command line."""
    if isinstance(given, str) and (ends := RANGE.fullmatch(given.strip())):
        try:
            low, high = (int(end) if end.isdecimal() else float(end) for end in ends.groups())
        except ValueError:
            low = high = 0
        if not low < high:
            raise WrongCall(f"{given} is not a range for {name}. Write it as LOW..HIGH, like 1e-5..1e-4.")
        return Range(low, high)
    if isinstance(given, str):
        given = given.split(",")
    listed = given if isinstance(given, list) else [given]
    values = [str(value).lower() if isinstance(value, bool) else str(value).strip() for value in listed]
    if not any(values):
        raise WrongCall(f"Give values for {name}, as in {name}=A,B or {name}=LOW..HIGH.")
    return list(dict.fromkeys(filter(None, values)))
