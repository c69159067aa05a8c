"""How the tag columns relate: a column per type, levels, or gold beside a prediction; and whether they are IOB1."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations, islice

from scorer.formats import bio
from scorer.formats.columns.inference import Inference
from scorer.formats.columns.model import Model, are_levels
from scorer.formats.columns.parser import Parser
from scorer.formats.columns.rows import Block
from scorer.formats.decoder import NO_ENTITY
from scorer.problem import Problem
from scorer.spans import Span
from scorer.task import Task, built_in_tasks

# What only the order of the rows can show is judged on this many sentences with entities.
TRIAL_SENTENCES = 1_000
# Spans recur in two columns when the same ones are this much of the smaller column, and of the larger.
RECURRING = 0.15, 0.02


@dataclass
class Evidence:
    inference: Inference
    blocks: Callable[[], Iterable[Block]]

    def model(self) -> Model:
        model = self._with_form(self.inference.model())
        labelled = any(self.inference.survey.columns[at].keys() - {"O", "_"} for at in model.filled)
        if labelled and model.scheme.name == "BIO" and bio.is_iob1(self._trial(model)):
            return replace(model, scheme=replace(model.scheme, name="IOB1"))
        return model

    def _trial(self, model: Model) -> Iterator[list[bio.Marks]]:
        parser = Parser(self.inference.path, self.inference.survey, model)
        coded = (parser.parse(block)[1] for block in self.blocks())
        return islice((parser.decoder.rows(codes) for codes in coded if codes.strip(NO_ENTITY)), TRIAL_SENTENCES)

    def _with_form(self, model: Model) -> Model:
        if model.key:
            return model
        columns = [self.inference.survey.columns[at] for at in model.filled]
        piped = any("|" in value for column in columns for value in column)
        joined = piped or any(" " in value for column in columns for value in column)
        if len(columns) > 1 and not model.stacked:
            if not joined and (types := self._typed_columns(model)):
                return replace(model, form="columns", types=types)
            model = self._levels_or_sides(model)
        if model.stacked or joined:
            return replace(model, form="piped" if piped else "stacked")
        if len(model.filled) < 2:
            return replace(model, form="flat" if model.filled else "tokens")
        # Rows that are all equally deep, and have no O to fill a place, are still stacked ones.
        by_column = any(column.keys() & {"O", "_"} for column in columns)
        return replace(model, form="levels", types=("",) * len(model.tags), by_column=by_column)

    def _typed_columns(self, model: Model) -> tuple[str, ...]:
        """Return each column's type if each has its own, with "" where the file does not show it."""
        options = self.inference.options
        held = [self.inference.survey.columns[at].types for at in model.filled]
        types = set().union(*held)
        for task in [] if options.any_order else filter(None, [options.task, *built_in_tasks().values()]):
            if task.form == "columns" and len(task.labels) == len(held) and task.fits(types):
                strays = [kinds - {label} for kinds, label in zip(held, task.labels, strict=True)]
                if not any(strays):
                    return task.labels
                if len(held) > 2 or not self._levels_or_sides(model).sides:
                    raise self._out_of_order(model, task, strays)
        one_each = max(map(len, held)) == 1 and sum(map(len, held)) == len(types)
        apart = model.filled[-1] - model.filled[0] >= len(held)
        titled = all(
            kind in "".join(model.names[at : at + 1] or [kind])
            for at, kinds in zip(model.filled, held, strict=True)
            for kind in kinds
        )
        return tuple(min(kinds, default="") for kinds in held) if one_each and titled and not apart else ()

    def _out_of_order(self, model: Model, task: Task, strays: list[set[str]]) -> Problem:
        rows = self.inference.survey.rows
        line, column, kind = next(
            (line, column, cell[2:])
            for heads, tails, lines, _, _ in self.blocks()
            for head, tail, line in zip(heads, tails, lines, strict=True)
            for at, cell in enumerate(rows.cells(head, tail))
            if at in model.filled and cell[2:] in strays[column := model.filled.index(at)]
        )
        message = (
            f"tag column {column + 1} holds {kind}, where {task.name} expects {task.labels[column]}. "
            "The organisers read columns by position. To mend it, convert it with `to='columns'`."
        )
        return Problem(self.inference.path, line, message)

    def _levels_or_sides(self, model: Model) -> Model:
        """Two columns are gold and a prediction where the same spans keep recurring. Refuses what stays unclear."""
        recurring, inner_first = self._compared(model)
        titles = [model.names[at] for at in model.tags if at < len(model.names)]
        if model.settled or are_levels(titles):
            return replace(model, inner_first=inner_first)
        if recurring and len(model.tags) == 2:
            side = (model.tags[0 if self.inference.options.gold else 1],)
            return replace(model, tags=side, filled=side, sides=model.tags)
        between = set(range(model.tags[0], model.tags[-1])).difference(model.tags)
        if recurring or any(titles[1:]) or any(any(self.inference.survey.columns[at]) for at in between):
            raise self.inference.ambiguous("has several columns of tags, and does not say which count", model.tags)
        return replace(model, inner_first=inner_first)

    def _compared(self, model: Model) -> tuple[bool, bool]:
        """Return whether spans recur in two columns, and whether an earlier column's lie inside a later one's."""
        sizes, same = Counter[int](), Counter[tuple[int, int]]()
        inward = 0
        for rows in self._trial(replace(model, by_column=True)):
            spans = _by_column(rows, model.scheme)
            sizes.update({column: len(found) for column, found in spans.items()})
            for first, second in combinations(spans, 2):
                same[first, second] += len(spans[first] & spans[second])
                inward += _inside(spans[second], spans[first]) - _inside(spans[first], spans[second])
        recurring = any(
            all(count >= share * size for share, size in zip(RECURRING, sorted(sizes[at] for at in pair), strict=True))
            for pair, count in same.items()
        )
        return recurring, inward < 0


def _by_column(rows: list[bio.Marks], scheme: bio.Scheme) -> dict[int, set[Span]]:
    spans = {}
    for column in sorted({channel.count("|") for marks in rows for channel in marks}):
        own = [{c.rstrip("|"): role for c, role in marks.items() if c.count("|") == column} for marks in rows]
        spans[column] = set(scheme.decode(own, discard=False)[0])
    return spans


def _inside(spans: set[Span], others: set[Span]) -> int:
    around = {position: other for other in others for position in range(other.start, other.end)}
    return sum(
        span.start in around and around[span.start].contains(span) and span[1:] != around[span.start][1:]
        for span in spans
    )
