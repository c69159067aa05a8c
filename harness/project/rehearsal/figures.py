"""Taking the figure from what the organisers' scorer prints or writes."""

import re
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from itertools import islice
from typing import NamedTuple

from harness.project.rehearsal.program import last_lines
from scorer import Problem

NUMBER = re.compile(r"(?<![\w.-])\d+(?:\.\d+)?(?:e-\d+)?(?!\w|\.\d)")
ANY_NUMBER = r"[\d.e-]+"
NAMES_A_SCORE = re.compile(r"f[-_ ]?(b?\d|score|measure)|\bf\b|iou|score", re.IGNORECASE)
NAMES_A_PART = re.compile(r"prec|recall", re.IGNORECASE)
MOST_NUMBERS = 2_000


class Figure(NamedTuple):
    """A score between 0 and 1, and how far the scorer's rounding may have moved it."""

    value: float
    rounding: float

    def equals(self, ours: float) -> bool:
        return abs(self.value - ours) <= self.rounding

    def reaches(self, ours: float) -> bool:
        return self.value >= ours - self.rounding


class Scale(NamedTuple):
    """How to read one scorer: the pattern whose group is its figure, and what it prints for full marks."""

    pattern: str
    full_marks: int

    @classmethod
    def of(cls, pattern: str, perfect: str) -> "Scale":
        """What the scorer says of a perfect upload shows whether it counts in per cent."""
        return cls(pattern, 100 if _number(pattern, perfect) > 1 else 1)

    def figure(self, output: str) -> Figure:
        number = _number(self.pattern, output)
        last_digit = 10.0 ** int(number.as_tuple().exponent) / self.full_marks
        # Python prints 0.5 for 0.5000, so few digits are no sign of coarse rounding.
        return Figure(float(number) / self.full_marks, min(last_digit / 2, 0.005) + 1e-7)


def _number(pattern: str, output: str) -> Decimal:
    try:
        found = re.search(pattern, output, re.MULTILINE)
    except re.error as error:
        raise Problem(None, None, f"`scorer_pattern` is not a regular expression: {error}.") from None
    try:
        if found and (number := Decimal(found[1] if found.groups() else found[0])).is_finite():
            return number
    except (InvalidOperation, TypeError):
        pass
    message = f"`scorer_pattern` finds no number in the scorer's output, which ends:\n{last_lines(output)}\n"
    raise Problem(None, None, message + r"Put the figure in the pattern's first group, as in 'F1: ([\d.]+)'.")


def pattern_by_evidence(perfect: str, spoiled: str, ours: float) -> str:
    """Return a pattern for the figure, given the outputs for a perfect and a spoiled upload.

    Among the numbers that are called a score, one that equals `ours` on the spoiled one is taken, or else the first.
    """
    numbers = [(label, pattern) for label, pattern in _numbers(perfect) if re.search(pattern, spoiled, re.MULTILINE)]
    scores = [pattern for label, pattern in numbers if NAMES_A_SCORE.search(label) and not NAMES_A_PART.search(label)]
    for pattern in (*scores, *(pattern for _, pattern in numbers)):
        scale = Scale.of(pattern, perfect)
        if scale.figure(spoiled).equals(ours) and not scale.figure(perfect).equals(ours):
            return pattern
    if scores or len(numbers) == 1:
        return scores[0] if scores else numbers[0][1]
    message = f"which number is the scorer's figure? Its output ends:\n{last_lines(perfect)}\n"
    raise Problem(None, None, message + r"Set `scorer_pattern` in harness.toml, as in 'F1: ([\d.]+)'.")


def _numbers(output: str) -> Iterator[tuple[str, str]]:
    """Yield the words before each number, with a pattern whose first match is that number."""
    for number in islice(NUMBER.finditer(output), MOST_NUMBERS):
        before = NUMBER.split(output[output.rfind("\n", 0, number.start()) + 1 : number.start()][-200:])
        after_any_path = re.split(r"\S*[/\\]\S*", before[-1])[-1]  # a temporary path differs each time
        label = " ".join(after_any_path.lstrip(" \t,;%|").split()[-3:])
        whole_line = "^" + ANY_NUMBER.join(map(_literal, before))
        for start in (_literal(f"{label} "), whole_line) if label else (whole_line,):
            pattern = rf"{start}([\d.]+(?:e-\d+)?)" if "e" in number[0] else rf"{start}(\d+\.?\d*)"
            if (found := re.search(pattern, output, re.MULTILINE)) and found.start(1) == number.start():
                yield label, pattern
                break


def _literal(text: str) -> str:
    """A table pads its numbers, so any blanks match."""
    return " *".join(map(re.escape, re.split(" +", text))).replace("\\-", "-") if text.strip(" ") else " *"
