"""A block's rows as tokens and tags, by a model. Each distinct row of tags is parsed once."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

from scorer.formats import bio, brackets
from scorer.formats.columns.model import Model
from scorer.formats.columns.rows import ASIDE, REMEMBERED_ROWS, Block, line_of
from scorer.formats.columns.survey import TAGS, Survey
from scorer.formats.decoder import Decoder
from scorer.problem import Problem

# CoNLL-U's number for a contraction or an empty node.
NO_WORD = re.compile(r"\d+[-.]\d+")
HASHTAG = re.compile(r"#(?!begin\b|end\b)\w[^\s=:]*")


class Parser:
    def __init__(self, path: str, survey: Survey, model: Model, discard: bool = False) -> None:
        self.path = path
        self.survey = survey
        self.model = model
        self.decoder = Decoder(
            bio.Scheme() if model.scheme.spelling == "(X*" else model.scheme, discard, model.by_column
        )
        self.codes: dict[Hashable, str] = {}
        self.tokens: dict[Hashable, str] = {}
        self.has_non_words = (
            model.token != 0 and survey.counts_rows(0) and any(map(NO_WORD.fullmatch, survey.columns[0]))
        )
        self.tail_decides = model.width > 1 and model.token == survey.rows.lead

    def parse(self, block: Block) -> tuple[tuple[str, ...], str, Sequence[int], Sequence[str]]:
        """Return the tokens, their tags as the decoder's codes, their line numbers, and the block's comments."""
        heads, tails, lines, _, _ = block
        asides: Sequence[str] = ()
        if self.has_non_words or (self.survey.has_asides and ASIDE in heads):
            heads, tails, lines, asides = self._token_rows(block)
        if self.model.scheme.spelling == "(X*":
            return *self._bracketed(heads, tails, lines), lines, asides
        keys: Sequence[Hashable] = tails if self.tail_decides else list(zip(heads, tails, strict=True))
        try:
            codes = "".join(map(self.codes.__getitem__, keys))
        except KeyError:
            if len(self.codes) >= REMEMBERED_ROWS:
                self.codes, self.tokens = {}, {}
                self.decoder = Decoder(self.decoder.scheme, self.decoder.discard, self.model.by_column)
            for key, head, tail, line in zip(keys, heads, tails, lines, strict=True):
                if key not in self.codes:
                    self._learn(key, self.survey.rows.cells(head, tail), line)
            codes = "".join(map(self.codes.__getitem__, keys))
        tokens = heads if self.tail_decides else tuple(map(self.tokens.__getitem__, keys))
        if self.model.prefix:
            tokens = tuple(token.removeprefix(self.model.prefix) or token for token in tokens)
        return tokens, codes, lines, asides

    def _bracketed(
        self, heads: Sequence[str], tails: Sequence[str], lines: Sequence[int]
    ) -> tuple[tuple[str, ...], str]:
        """Parse OntoNotes' brackets, in which a row's tags depend on the rows before it, and widths may differ."""
        rows = [
            [*self.survey.rows.cells(head, tail), *[""] * self.model.width]
            for head, tail in zip(heads, tails, strict=True)
        ]
        codes = []
        try:
            for tags in brackets.as_tags(cells[self.model.tags[0]] or "nothing" for cells in rows):
                codes.append(self.decoder.code(tags))
        except ValueError as error:
            raise Problem(self.path, lines[min(len(codes), len(lines) - 1)], str(error)) from None
        return tuple(cells[self.model.token or 0] for cells in rows), "".join(codes)

    def _token_rows(self, block: Block) -> tuple[tuple[str, ...], tuple[str, ...], Sequence[int], Sequence[str]]:
        heads, tails, lines, _, _ = block
        leading = 0
        while leading < len(heads) and heads[leading] is ASIDE and self._is_aside(line_of(tails[leading])):
            leading += 1
        asides = list(map(line_of, tails[:leading]))
        heads, tails, lines = heads[leading:], tails[leading:], lines[leading:]
        if not self.has_non_words and ASIDE not in heads:
            return heads, tails, lines, asides
        kept = []
        for head, tail, line in zip(heads, tails, lines, strict=True):
            if head is ASIDE and self._is_aside(line_of(tail)):
                asides.append(line_of(tail))
            elif head is ASIDE:
                kept.append((*self.survey.rows.parted(line_of(tail)), line))
            elif not (self.has_non_words and NO_WORD.fullmatch(self.survey.rows.cells(head, tail)[0])):
                kept.append((head, tail, line))
        found: list[Any] = list(zip(*kept, strict=True)) or [(), (), ()]
        return found[0], found[1], found[2], asides

    def _is_aside(self, line: str) -> bool:
        """Return whether a line is no token. One that starts with `#` is a token if it has a token row's cells."""
        model, columns = self.model, self.survey.columns
        if not line.startswith("#") or model.token != 0:
            return True
        cells = self.survey.without_leftover_tags(self.survey.rows.split(line))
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
            self.tokens[key], tags = self._token_and_tags(self.survey.without_leftover_tags(cells))
            self.codes[key] = self.decoder.code(tags)
        except ValueError as error:
            raise Problem(self.path, line, str(error)) from None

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
            if model.is_plain:
                ours, theirs, what = size - 1, model.width - 1, "tags"
            else:
                ours, theirs, what = size, model.width, "fields"
            raise ValueError(
                f"this row has {ours} {what}, where others have {theirs}. "
                "Give each token its tags, and put tabs between the fields if a token holds a space."
            )
        usual = 1 if model.stacked or model.names else len(model.filled)
        if model.filled and (len(tags) < usual or not any(tags)):
            raise ValueError(
                f"this row has {sum(map(bool, tags))} tags, where others have {usual}. Give each token its tags."
            )
        return token, tuple(map(model.tag_in, tags)) if model.key else tags
