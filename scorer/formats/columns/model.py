"""What the columns of one file mean."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from scorer.corpus import Column, Form
from scorer.formats import bio

TOKEN_NAME = re.compile(r"tokens?|words?|form|wordform|text|char(acter)?s?", re.I)
TAG_NAME = re.compile(r"(.*[ _:.-])?(tags?|labels?|ner?|iob|bio|entity|entities|outer|inner)([ _:.-].*|\d+)?", re.I)
SYNTAX_NAME = re.compile(r"pos|chunk|dep|lemma|morph", re.I)
LEVEL_NAME = re.compile(r"outer|inner|level|layer|nested|sub|\d\Z", re.I)
SIDE_NAMES = re.compile(r"gold|true|truth|ref|target", re.I), re.compile(r"pred|guess|hyp|system|output", re.I)


@dataclass(frozen=True)
class Model:
    """Columns count from 0. A blind file's `tags` may hold placeholders or lie past its `width`; `filled` ones do not.

    `stacked` rows have any number of tags, from the first of `tags` on. Of `sides`, gold's and the prediction's, one is
    in `tags`. `settled` says that the user or the header has chosen, and `remarks` what else a reader should be told.
    `prefix` stands before every token, and `key` before the tag in a cell of attributes, as `NER=` does in CoNLL-U.
    """

    names: tuple[str, ...]
    width: int
    token: int | None
    tags: tuple[int, ...]
    filled: tuple[int, ...]
    scheme: bio.Scheme
    stacked: bool
    sides: tuple[int, ...]
    prefix: str
    key: str
    settled: bool
    remarks: tuple[str, ...]
    form: Form = "flat"
    types: tuple[str, ...] = ()
    by_column: bool = False
    inner_first: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether a row is a token and its tags, and nothing else."""
        first = int(self.token is not None)
        return not self.token and not self.sides and self.tags == tuple(range(first, self.width))

    def tag_in(self, cell: str) -> str:
        return next((part.removeprefix(self.key) for part in cell.split("|") if part.startswith(self.key)), "O")

    def with_tag(self, cell: str, tag: str) -> str:
        parts = [] if cell in bio.NO_ANNOTATION else cell.split("|")
        if any(part.startswith(self.key) for part in parts):
            return "|".join(self.key + tag if part.startswith(self.key) else part for part in parts)
        return cell if tag == "O" else "|".join([*parts, self.key + tag])

    def __str__(self) -> str:
        parts = []
        if self.token is not None:
            parts.append(f"tokens in {self._listed([self.token])}")
        if self.prefix:
            parts.append(f"{self.prefix!r} is taken off each token")
        tags = "brackets" if self.scheme.spelling == "(X*" else f"{self.scheme.name} tags"
        if self.key:
            tags += f" after {self.key!r}"
        if self.sides:
            parts.append(f"gold in {self._listed(self.sides[:1])} and a prediction in {self._listed(self.sides[1:])}")
        elif not self.filled:
            parts.append("no tags")
        elif self.token is None:
            parts.append(f"{tags} alone")
        elif self.stacked:
            parts.append(f"stacked {tags} from {self._listed(self.tags[:1])} on")
        elif self.form == "columns":
            parts.append(f"{tags} in a column for each of {len(self.tags)} types")
        else:
            order = " as levels" if self.form == "levels" else ""
            if self.inner_first:
                order += ", the innermost first"
            parts.append(f"{tags} in {self._listed(self.tags)}{order}")
        return "; ".join([*parts, *self.remarks])

    def _listed(self, columns: Sequence[int]) -> str:
        noun = "columns" if len(columns) > 1 else "column"
        return f"{noun} {', '.join(str(label(self.names, at)) for at in columns)}"


def label(names: Sequence[str], column: int) -> Column:
    """Return a column as a user would name it: by its header if that is clear, or else by its number from 1."""
    name = names[column] if column < len(names) else ""
    return name if names.count(name) == 1 and re.fullmatch(r"[^\W\d][^,'`\n]*", name) else column + 1


def is_tag_name(name: str) -> bool:
    return len(name) < 100 and bool(TAG_NAME.fullmatch(name)) and not SYNTAX_NAME.search(name)


def are_levels(names: Sequence[str]) -> bool:
    """Return whether the header's names for several tag columns call them levels."""
    return bool(names) and all(map(LEVEL_NAME.search, names[1:]))
