"""A block's rows as tokens and marks, by a model. Each distinct row of tags is parsed once."""

import re
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from scorer.formats import bio
from scorer.formats.columns.model import Model
from scorer.formats.columns.rows import ASIDE, REMEMBERED_ROWS, Block
from scorer.formats.columns.survey import TAGS, Survey
from scorer.problem import Problem

# CoNLL-U's number for a contraction or an empty node.
NO_WORD = re.compile(r"\d+[-.]\d+")
HASHTAG = re.compile(r"#(?!begin\b|end\b)\w[^\s=:]*")


class Parsed(NamedTuple):
    tokens: tuple[str, ...]
    marks: list[bio.Marks]
    lines: Sequence[int]
    asides: Sequence[str]


class Parser:
    def __init__(self, path: str, survey: Survey, model: Model) -> None:
        self.path = path
        self.survey = survey
        self.model = model
        self.marks: dict[Hashable, bio.Marks] = {}
        self.tokens: dict[Hashable, str] = {}
        self.known_tags: dict[tuple[str, ...], bio.Marks] = {}
        heads = survey.columns[0]
        self.has_non_words = model.token != 0 and survey.counts_rows(0) and any(map(NO_WORD.fullmatch, heads))
        self.tail_decides = model.width > 1 and 0 not in model.tags and not (model.token == 0 and "" in heads)

    def parse(self, block: Block) -> Parsed:
        heads, tails, lines, _, _ = block
        asides: Sequence[str] = ()
        if self.has_non_words or (self.survey.has_asides and ASIDE in heads):
            heads, tails, lines, asides = self._token_rows(block)
        keys: Sequence[Hashable] = tails if self.tail_decides else list(zip(heads, tails, strict=True))
        try:
            marks = list(map(self.marks.__getitem__, keys))
        except KeyError:
            if len(self.marks) >= REMEMBERED_ROWS:
                self.marks, self.tokens, self.known_tags = {}, {}, {}
            for key, head, tail, line in zip(keys, heads, tails, lines, strict=True):
                if key not in self.marks:
                    self._learn(key, [head, *self.survey.rows.rest(tail)], line)
            marks = list(map(self.marks.__getitem__, keys))
        tokens = heads if self.tail_decides and self.model.token == 0 else tuple(map(self.tokens.__getitem__, keys))
        if self.model.prefix:
            tokens = tuple(token.removeprefix(self.model.prefix) or token for token in tokens)
        return Parsed(tokens, marks, lines, asides)

    def _token_rows(self, block: Block) -> tuple[tuple[str, ...], tuple[str, ...], Sequence[int], Sequence[str]]:
        leading = 0
        while leading < len(block.heads) and block.heads[leading] is ASIDE and self._is_aside(block.tails[leading]):
            leading += 1
        heads, tails, lines = block.heads[leading:], block.tails[leading:], block.lines[leading:]
        asides = list(block.tails[:leading])
        if not self.has_non_words and ASIDE not in heads:
            return heads, tails, lines, asides
        kept = []
        for head, tail, line in zip(heads, tails, lines, strict=True):
            if head is ASIDE and self._is_aside(tail):
                asides.append(tail)
            elif head is ASIDE:
                kept.append((*self.survey.rows.parted(tail), line))
            elif not (self.has_non_words and NO_WORD.fullmatch(head)):
                kept.append((head, tail, line))
        heads, tails, lines = zip(*kept, strict=True) if kept else ((), (), ())
        return heads, tails, lines, asides

    def _is_aside(self, line: str) -> bool:
        """`#` is a token wherever its row has what a token's row has."""
        model, columns = self.model, self.survey.columns
        if not line.startswith("#") or model.token != 0:
            return True
        cells = self.survey.rows.cells(ASIDE, line)
        # So that a hashtag's row with a slip in it is refused, not passed over.
        if (HASHTAG.fullmatch(cells[0]) and len(cells) <= model.width and "=" not in cells) or cells[1:] == ["0"]:
            return False
        fits = len(cells) == self.survey.width and (self.survey.rows.separator in line or len(cells) == 1)
        if not model.filled:
            placeholders = (cell for cell, column in zip(cells[1:], columns[1:], strict=False) if column.is_blank)
            return not (fits and bio.NO_ANNOTATION.issuperset(placeholders))
        tag = cells[model.filled[0]] if model.filled[0] < len(cells) else ""
        return not (TAGS.fullmatch(tag) or (fits and tag in columns[model.filled[0]]))

    def _learn(self, key: Hashable, cells: list[str], line: int) -> None:
        try:
            self.tokens[key], tags = self._token_and_tags(cells)
            if tags not in self.known_tags:
                self.known_tags[tags] = self.model.scheme.marks(tags, self.model.by_column)
        except ValueError as error:
            raise Problem(self.path, line, str(error)) from None
        self.marks[key] = self.known_tags[tags]

    def _token_and_tags(self, cells: list[str]) -> tuple[str, tuple[str, ...]]:
        model = self.model
        if model.width == 1 and not model.filled:
            if (
                len(cells) > 1
                and self.survey.rows.separator == " "
                and bio.TAG.fullmatch(cells[-1])
                and cells[-1] != "O"
            ):
                raise ValueError("this row has a tag, where others have none. Give each token its tags.")
            return " ".join(cells), ()
        if len(cells) > model.width and "" in cells[1:]:
            cells = [cells[0], *filter(None, cells[1:])]
        size = len(cells)
        token = cells[model.token] if model.token is not None and model.token < size else ""
        if model.token is not None and (not token or (size == 1 and bio.TAG.fullmatch(token))):
            raise ValueError("this row has no token. Fill it in or remove the row.")
        tags = tuple(cells[model.tags[0] :] if model.stacked else [cells[at] for at in model.filled if at < size])
        if size > model.width:
            model.scheme.marks(cells[model.filled[0] :] if model.is_plain and model.filled else ())
            ours, theirs, what = (
                (size - 1, model.width - 1, "tags") if model.is_plain else (size, model.width, "fields")
            )
            raise ValueError(
                f"this row has {ours} {what}, where others have {theirs}. "
                "Give each token its tags, and put tabs between the fields if a token holds a space."
            )
        usual = 1 if model.stacked or model.names else len(model.filled)
        if model.filled and (len(tags) < usual or not any(tags)):
            raise ValueError(
                f"this row has {sum(map(bool, tags))} tags, where others have {usual}. Give each token its tags."
            )
        return token, tags
