"""From a survey, and what the user has named, to the columns that hold the tokens and the tags."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from scorer.corpus import Column
from scorer.formats import bio, brackets
from scorer.formats.columns.model import SIDE_NAMES, TOKEN_NAME, Model, is_tag_name, label
from scorer.formats.columns.survey import RARE, TAGS, Survey
from scorer.formats.options import Named, Options
from scorer.problem import Problem, quoted

LANGUAGE = re.compile(r"[a-z]{2,3}(-[a-z-]+)?:(?=.)")


@dataclass
class Inference:
    path: str
    survey: Survey
    names: tuple[str, ...]
    options: Options

    def model(self) -> Model:
        survey, named, remarks = self.survey, self.options.named, []
        if misfit := self._misfit(named):
            if self.options.gold and any(self.options.given[:2] + self.options.given.sides) and self._has_choice():
                raise self.ambiguous(misfit, self._sure)
            if self._has_choice():
                remarks.append(misfit)
            named = Named()
        token = self._index(named.token) if named.token else self._token()
        side = named.sides[0 if self.options.gold else 1]
        chosen = tuple(self._index(column) for column in ((side,) if side else named.tags))
        sides = tuple(self._index(column) for column in named.sides if column)
        found = tuple(column for column in self._tag_columns(token) if column not in sides)
        phrases = tuple(column for column in found if self._holds_phrases(column) and not chosen)
        remarks += [f"column {column + 1} holds phrase labels and is passed over" for column in phrases]
        tags = chosen or tuple(column for column in found if column not in phrases)
        stacked = (
            not chosen
            and self._is_stacked(tags)
            and (bool(self.names) or tags[0] - 1 == (-1 if token is None else token))
        )
        width = self._width(tags, stacked)
        tags = tags if chosen or stacked else tuple(column for column in tags if column < width)
        if not chosen and not sides and len(sides := self._named_sides(tags)) == 2:
            chosen = tags = (sides[0 if self.options.gold else 1],)
        scheme = self._scheme((*tags, *sides))
        sides = sides if len(sides) == 2 else ()
        filled = tuple(at for at in tags if at < len(survey.columns) and not survey.columns[at].is_blank)
        return Model(
            self.names,
            width,
            token,
            tags,
            filled=filled,
            scheme=scheme,
            stacked=stacked,
            sides=sides,
            prefix=self._language_prefix(token or 0),
            key=survey.columns[filled[0]].key if len(filled) == 1 else "",
            settled=bool(chosen),
            remarks=tuple(remarks),
        )

    def ambiguous(self, what: str, candidates: tuple[int, ...], option: str = "tag_columns") -> Problem:
        """Return a refusal that shows the columns, and the option that settles it."""
        shown = []
        for at, column in enumerate(self.survey.columns[:30]):
            name = f" {self.names[at]}" if at < len(self.names) else ""
            values = [quoted(value) for value, _ in column.most_common(4) if value != RARE]
            shown.append(f"  {at + 1}{name}: {', '.join(values[:3])}\n")
        example = label(self.names, candidates[0] if candidates else len(self.survey.columns) - 1)
        several = "; commas part several levels" if option == "tag_columns" else ""
        message = f"{what}. Its columns are:\n{''.join(shown)}Choose, as in `{option}={example!r}`{several}."
        return Problem(self.path, None, message)

    def _index(self, column: Column) -> int:
        """Return a column's position from 0, or -1 for a name that the header lacks."""
        if isinstance(column, int):
            return column - 1
        folded = [name.casefold() for name in self.names]
        return folded.index(column.casefold()) if column.casefold() in folded else -1

    @cached_property
    def _sure(self) -> tuple[int, ...]:
        """The columns that are tags beyond doubt."""
        return tuple(at for at, column in enumerate(self.survey.columns) if column.share(TAGS.fullmatch) >= 0.9)

    def _has_choice(self) -> bool:
        return self.survey.width > 2 and bool(self._sure)

    def _misfit(self, named: Named) -> str:
        """Say why the named columns do not fit this file, or return "". One command may read several layouts."""
        columns, sure, task = self.survey.columns, self._sure, self.options.task
        if task and task.form == "columns" and len(sure) == len(task.labels) > 2 and named != self.options.given:
            return "it has the task's own columns" if any(named.tags) else ""
        if named.token and not (0 <= (at := self._index(named.token)) < len(columns) and at not in sure):
            return f"it has no tokens in column {named.token}"
        for column in filter(None, (*named.tags, *named.sides)):
            at = self._index(column)
            if at < 0 or at >= len(columns):
                fits = not self._tag_columns(self._token()) and at >= 0
            elif self._is_stacked(sure) and not self.names:
                fits = False
            else:
                fits = columns[at].is_blank or self._may_be_tags(at, 0.01) or bool(self.options.names)
            if not fits or (at == 0 and len(sure) == len(columns)):
                return f"it has no tags in column {column}"
        return ""

    def _is_wrapped(self, column: int) -> bool:
        return brackets.holds_entities(self.survey.columns[column]) or bool(self.survey.columns[column].key)

    def _may_be_tags(self, column: int, least: float) -> bool:
        """Bare types, other spellings and slips all come with `O`, `0` or some right tags."""
        values = self.survey.columns[column]
        if self._is_wrapped(column):
            return True
        zeros = values["0"] and (values.most_common(1)[0][0] == "0" or values.share(str.isdecimal) < 1)
        zeros = zeros and not self.survey.counts_rows(column)
        return values.share(lambda value: TAGS.fullmatch(value) or (zeros and value == "0")) >= least

    def _token(self) -> int | None:
        survey, sure = self.survey, self._sure
        titled = [at for at, name in enumerate(self.names) if TOKEN_NAME.fullmatch(name) and at < len(survey.columns)]
        if titled:
            return next((at for at in titled if self.names[at].lower() != "text"), titled[0])
        wordy = [at for at in range(survey.width) if at not in sure and not survey.columns[at].is_blank]
        first = survey.opening(0)
        if 0 in sure or (len(first) > 3 and 2 * first.count("O") >= len(first) and len(survey.columns) == 1):
            if wordy and 0 in sure and survey.columns[0].types:
                return wordy[0]
            alone = len(first) > 4 or len(survey.columns) == 1 or (survey.columns[0].types and "O" in first)
            return None if alone and not set(wordy) - {0} else 0
        least = 0.001 if survey.width == 2 and not survey.counts_rows(0) else 0.2
        likely = (at for at in range(1, survey.width) if self._may_be_tags(at, least) and "O" in survey.columns[at])
        before = min(sure, default=next(likely, survey.width))
        candidates = [at for at in wordy if at < before] or [0]
        words = [at for at in candidates if not survey.is_bookkeeping(at)]
        if not words:
            return candidates[1 if len(candidates) > 1 and survey.counts_rows(candidates[0]) else 0]
        variety = {at: len(set(survey.opening(at))) for at in words}
        richest = max(words, key=variety.__getitem__)
        if 4 * variety[words[0]] < variety[richest]:
            raise self.ambiguous("has several columns that could hold the tokens", (richest,), "token_column")
        return words[0]

    def _tag_columns(self, token: int | None) -> tuple[int, ...]:
        columns = self.survey.columns
        others = [at for at in range(len(columns)) if at != token]
        if found := tuple(at for at in others if columns[at].share(TAGS.fullmatch) >= 0.5):
            return found
        if token is None:
            return (0,)
        if wrapped := tuple(at for at in others if self._is_wrapped(at) and at > token):
            return wrapped[:1]
        if self.survey.width == 1:
            return ()
        if self.options.names and (numbers := [at for at in others if columns[at].share(str.isdecimal) == 1]):
            return tuple(at for at in numbers[-1:] if at > token)
        titled = [at for at in others if at < len(self.names) and is_tag_name(self.names[at])]
        if len(titled) == 1:
            return tuple(titled)
        least = 0.2 if len(others) > 1 else 0.001
        loose = [at for at in others if (at > token or len(others) == 1) and self._may_be_tags(at, least)]
        # Among several columns, a run of zeros is more often a number than a slip.
        return tuple(at for at in loose if len(others) == 1 or columns[at].share(str.isdecimal) < 1)

    def _holds_phrases(self, column: int) -> bool:
        values, task = self.survey.columns[column], self.options.task
        return self.survey.width > 2 and values.holds_phrases and not (task and task.fits(values.types))

    def _is_stacked(self, tags: tuple[int, ...]) -> bool:
        """Stacked tags need no `O` to fill a row."""
        survey = self.survey
        if not tags or tags != tuple(range(tags[0], len(survey.columns))):
            return False
        ragged = len([width for width in survey.widths if width > tags[0]]) > 1
        return ragged and not survey.has_row_of_os and 2 * survey.padded < survey.widths.total()

    def _width(self, tags: tuple[int, ...], stacked: bool) -> int:
        """Return the most cells that a row may have. It is more than usual only if many rows have a further one."""
        survey = self.survey
        if stacked or self.names:
            return max(len(survey.columns) if stacked else survey.width, len(self.names))
        usual = max((w for w in survey.widths if w > 1 or not tags), key=lambda w: (survey.widths[w], w), default=1)
        many = max(3, survey.widths.total() / 100)
        further = [
            w for w, count in survey.widths.items() if count >= many and w > usual > 1 and w - 1 not in self._sure
        ]
        return max(further, default=usual)

    def _named_sides(self, tags: tuple[int, ...]) -> tuple[int, ...]:
        titled = [at for at in tags if at < len(self.names)]
        sides = [[at for at in titled if pattern.search(self.names[at])] for pattern in SIDE_NAMES]
        if len(tags) == 2 and len(sides[1]) == 1:
            sides[0] = [at for at in tags if at not in sides[1]]
        return (sides[0][0], sides[1][0]) if list(map(len, sides)) == [1, 1] else ()

    def _scheme(self, tags: tuple[int, ...]) -> bio.Scheme:
        if any(brackets.holds_entities(column) for column in self.survey.columns[max(tags, default=0) :][:1] if tags):
            return bio.Scheme(spelling="(X*")
        names, found = self.options.names, Counter[str]()
        for column in tags:
            for tag, count in self.survey.columns[column].tags.items() if column < len(self.survey.columns) else ():
                found[bio.named(tag, names)] += count
        numbered = any(
            at < len(self.survey.columns) and self.survey.columns[at].share(str.isdecimal) == 1 for at in tags
        )
        return bio.Scheme.of(found, names if numbered else ())

    def _language_prefix(self, token: int) -> str:
        """WikiANN writes `en:` before every token."""
        tokens = self.survey.opening(token)
        found = LANGUAGE.match(tokens[0]) if len(set(tokens)) > 3 else None
        return found[0] if found and all(token.startswith(found[0]) for token in tokens) else ""
