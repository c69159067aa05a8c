"""Which way a sentence's tokens run. A browser cannot tell: tokenising has put spaces into `13 . 2` and into URLs."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

# Over one letter per token: R and L for the two kinds of script, N a number, J a mark that joins numbers, ( and ),
# and P any other mark. Arabic punctuation ends a run of Latin words.
NUMBER = re.compile(r"N(?:JN)+")
LATIN = re.compile(r"L(?:[LNJP()]*[LN])?|N(?:JN)+")
ARABIC = re.compile(r"R(?:[RNJP()]*[RN])?")


def directions(tokens: Sequence[str]) -> tuple[bool, list[tuple[int, int]]]:
    """Whether it runs right to left, by most words, and the ranges that each run against what surrounds them."""
    kinds = "".join(map(_kind, tokens))
    leftwards = kinds.count("R") >= max(kinds.count("L"), 1)
    runs = []
    for match in (LATIN if leftwards else ARABIC).finditer(kinds):
        start, end = match.span()
        end += match[0].count("(") > match[0].count(")") and kinds[end : end + 1] == ")"
        runs.append((start, end))
        runs += [] if leftwards else [number.span() for number in NUMBER.finditer(kinds, start, end)]
    return leftwards, runs


@cache
def _kind(token: str) -> str:
    if token in (".", ",", ":", "/", "٫", "٬"):
        return "J"
    classes = [unicodedata.bidirectional(character) for character in token]
    if strong := next((name for name in classes if name in ("L", "R", "AL")), None):
        return strong if strong == "L" else "R"
    return "N" if {"EN", "AN"} & set(classes) else token if token in ("(", ")") else "P"
