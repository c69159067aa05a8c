"""Every form with one token per line: columns, stacked, levels, flat, pipe-joined, and tokens alone."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from sys import intern

from scorer.corpus import Form, Layout, Sentence
from scorer.formats import bio, limits
from scorer.formats.sources import Source
from scorer.problem import Problem
from scorer.task import Task

GOLD_BESIDE_PREDICTION = re.compile(r"\s*Token\s+Gold Tags?\s+Predicted Tags?\s*", re.I)
REMEMBERED_ROWS = 2**17


class Rows(dict[str, tuple[str, ...]]):
    """A line's token and the tags after it, or nothing for a blank line.

    Most lines of natural text have occurred before, so they cost one look-up and no Python code.
    """

    def __init__(self) -> None:
        self.separator = " "
        self.distinct: Counter[str] = Counter()

    def __missing__(self, line: str) -> tuple[str, ...]:
        if len(self) >= REMEMBERED_ROWS:
            self.clear()
        token, _, tail = line.replace("\t", " ").strip(" ").partition(" ")
        if token:
            self.distinct[tail] += 1
            self.separator = "\t" if "\t" in line else self.separator
        row = self[line] = (intern(token), intern(tail)) if token else ()
        return row


class TagReader:
    """Turns one source's tokens and tag fields into sentences. Each distinct row of tags is parsed once."""

    def __init__(self, source: Source, discard: bool, repairs: list[Problem]) -> None:
        self.source = source
        self.discard = discard
        self.repairs = repairs
        self.rows = Rows()
        self.fields: dict[str, list[str]] = {}
        self.marks: dict[str, bio.Marks] = {}
        self.first_line: dict[str, int] = {}

    def sentences(self, lines: Iterable[str]) -> Iterator[Sentence]:
        number = 1
        for is_sentence, rows in groupby(map(self.rows.__getitem__, lines), bool):
            if is_sentence:
                tokens, tails = zip(*islice(rows, limits.SENTENCE_TOKENS + 1))  # noqa: B905 (pairs, and strict is slow)
                yield self.sentence(tokens, tails, range(number, number + len(tokens)), self.source.domain)
                number += len(tokens)
            else:
                for _ in rows:
                    number += 1

    def sentence(
        self, tokens: tuple[str, ...], tails: Sequence[str], lines: Sequence[int], domain: str | None
    ) -> Sentence:
        if len(tokens) > limits.SENTENCE_TOKENS:
            raise too_long(self.source, lines[-1])
        try:
            marks = list(map(self.marks.__getitem__, tails))
        except KeyError:
            marks = list(map(self._parse, tails, lines))
        spans, inner, opened_by_i = bio.decode(marks, self.discard)
        for span in opened_by_i:
            self.repairs.append(Problem(self.source.name, lines[span.start], f"I-{span.type} opens an entity"))
        return Sentence(tokens, spans, inner, domain=domain, path=self.source.name, lines=lines)

    def _parse(self, tail: str, line: int) -> bio.Marks:
        if tail not in self.marks:
            try:
                self.fields[tail], self.marks[tail] = bio.parse_tags(tail)
            except ValueError as error:
                raise Problem(self.source.name, line, str(error)) from None
            self.first_line[tail] = line
        return self.marks[tail]

    def layout(self, tasks: Sequence[Task]) -> Layout:
        """What the rows turned out to be. Refuses ragged rows, and the columns of one of `tasks` in another order."""
        width = self._fixed_width()
        columns: tuple[str, ...] = ()
        form: Form
        if any("|" in tail for tail in self.fields):
            form = "piped"
        elif width is None:
            form = "stacked"
        elif width <= 1:
            form = "flat" if width else "tokens"
        else:
            form, columns = self._columns(width, tasks)
        return Layout(form, columns, self.rows.separator, self.source.newline)

    def _fixed_width(self) -> int | None:
        """The width of every row, or None for stacked tags, which need no `O` to fill a row."""
        widths: Counter[int] = Counter()
        for tail, fields in self.fields.items():
            widths[len(fields)] += self.rows.distinct[tail]
        if len(widths) <= 1:
            return next(iter(widths), 0)
        usual = next(width for width, _ in widths.most_common() if width)
        padded = [tail for tail, fields in self.fields.items() if len(fields) > 1 and "O" in fields]
        fixed = (
            any(not self.marks[tail] for tail in padded)
            or 2 * sum(map(self.rows.distinct.__getitem__, padded)) >= widths.total()
        )
        for tail, fields in self.fields.items():
            if not fields or (fixed and len(fields) != usual):
                message = f"this row has {len(fields)} tags, where others have {usual}. Give each token its tags."
                raise Problem(self.source.name, self.first_line[tail], message)
        return None

    def _columns(self, width: int, tasks: Sequence[Task]) -> tuple[Form, tuple[str, ...]]:
        first_seen: dict[tuple[int, str], int] = {}
        for tail, fields in self.fields.items():
            for column, tag in enumerate(fields):
                if tag != "O":
                    first_seen.setdefault((column, tag[2:]), self.first_line[tail])
        types = {kind for _, kind in first_seen}
        for task in tasks:
            if task.form == "columns" and len(task.labels) == width and task.fits(types):
                for (column, kind), line in first_seen.items():
                    if task.labels[column] != kind:
                        message = (
                            f"tag column {column + 1} holds {kind}, where {task.name} expects {task.labels[column]}. "
                            "The organisers read columns by position. To mend it, convert it with `to='columns'`."
                        )
                        raise Problem(self.source.name, line, message)
                return "columns", task.labels
        type_of = dict(first_seen.keys())
        if len(first_seen) == len(types) == len(type_of):
            return "columns", tuple(type_of.get(column, "") for column in range(width))
        return "levels", ("",) * width


def one_side(source: Source, lines: Iterable[str], gold: bool) -> Iterator[str]:
    """The gold or the predicted tags of a file that has both. The header becomes blank, so lines keep their numbers."""
    for number, line in enumerate(lines, 1):
        fields = re.findall(r"[^ \t]+", line)
        if not fields or GOLD_BESIDE_PREDICTION.fullmatch(line):
            yield ""
        elif len(fields) == 3:
            yield f"{fields[0]}\t{fields[1 if gold else 2]}"
        else:
            message = f"this row has {len(fields)} fields. It needs the token, its gold tags and its predicted tags."
            raise Problem(source.name, number, message)


def too_long(source: Source, line: int) -> Problem:
    message = f"a sentence is longer than the limit of {limits.SENTENCE_TOKENS:,} tokens. Split it into sentences."
    return Problem(source.name, line, message)
