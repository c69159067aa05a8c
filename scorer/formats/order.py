"""Why a file whose lines follow no text of their own does not fit the text that it is read against."""

from collections.abc import Callable, Sequence
from itertools import groupby


def remedy_for_order(domains: Sequence[str | None], fits: Callable[[int, int], bool], path: str) -> str:
    """Return the remedy for a file that has as many lines as `path` has texts, but whose lines do not fit those.

    `domains` has each text's domain, and `fits` says whether the line with one number fits the text with another.
    """
    left = {name: list(numbers) for name, numbers in groupby(range(len(domains)), domains.__getitem__)}
    expected, found, line = list(left), [], 0
    while fitting := [name for name in left if all(fits(at, text) for at, text in enumerate(left[name], line))]:
        found.append(fitting[0])
        line += len(left.pop(fitting[0]))
    if left or found == expected or line != len(domains):
        return f"Give a line for each text of {path}, in its order. Is this file for another split?"
    theirs, ours = (", ".join(map(str, names)) for names in (expected, found))
    return f"Its lines have the domains in the order {ours}, but {path} has {theirs}. Put the lines in that order."
