"""Every form with one token per line: columns, stacked, levels, flat, pipe-joined, and tokens alone."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from sys import intern

from scorer.corpus import Form, Layout, Sentence
from scorer.formats import bio, limits
from scorer.formats.sources import Source
from scorer.problem import Problem
from scorer.task import Task

GOLD_BESIDE_PREDICTION = re.compile(r"\s*Token\s+Gold Tags?\s+Predicted Tags?\s*", re.I)


class TagReader:
    """Turns one source's tokens and tag fields into sentences. Each distinct row of tags is parsed once."""

    def __init__(self, source: Source, discard: bool, repairs: list[Problem]) -> None:
        self.source = source
        self.discard = discard
        self.repairs = repairs
        self.separator = " "
        self.parsed: dict[str, bio.Tags] = {}
        self.first_line: dict[str, int] = {}
        self.counts: Counter[str] = Counter()

    def sentences(self, lines: Iterable[str]) -> Iterator[Sentence]:
        tokens: list[str] = []
        tails: list[str] = []
        number = 0
        for number, line in enumerate(lines, 1):
            if "\t" in line:
                line = line.replace("\t", " ")
                self.separator = "\t"
            token, _, tail = line.lstrip(" ").partition(" ")
            if token:
                tokens.append(token)
                tails.append(tail)
                if len(tokens) > limits.SENTENCE_TOKENS:
                    raise too_long(self.source, number)
            elif tokens:
                yield self.sentence(tokens, tails, range(number - len(tokens), number), self.source.domain)
                tokens, tails = [], []
        if tokens:
            yield self.sentence(tokens, tails, range(number + 1 - len(tokens), number + 1), self.source.domain)

    def sentence(self, tokens: list[str], tails: list[str], lines: Sequence[int], domain: str | None) -> Sentence:
        self.counts.update(tails)
        if len(self.counts) > len(self.parsed):
            self._parse_new(tails, lines)
        spans, inner, opened_by_i = bio.decode(map(self.parsed.__getitem__, tails), discard=self.discard)
        for span in opened_by_i:
            self.repairs.append(Problem(self.source.name, lines[span.start], f"I-{span.type} opens an entity"))
        return Sentence(tuple(map(intern, tokens)), spans, inner, domain=domain, path=self.source.name, lines=lines)

    def _parse_new(self, tails: list[str], lines: Sequence[int]) -> None:
        for tail, line in zip(tails, lines, strict=True):
            if tail not in self.parsed:
                try:
                    self.parsed[tail] = bio.parse_tags(tail)
                except ValueError as error:
                    raise Problem(self.source.name, line, str(error)) from None
                self.first_line[tail] = line

    def layout(self, tasks: Sequence[Task]) -> Layout:
        """What the rows turned out to be. Refuses ragged rows, and the columns of one of `tasks` in another order."""
        width = self._fixed_width()
        columns: tuple[str, ...] = ()
        form: Form
        if any("|" in tail for tail in self.parsed):
            form = "piped"
        elif width is None:
            form = "stacked"
        elif width <= 1:
            form = "flat" if width else "tokens"
        else:
            form, columns = self._columns(width, tasks)
        return Layout(form, columns, self.separator, self.source.newline)

    def _fixed_width(self) -> int | None:
        """The width of every row, or None for stacked tags, which need no `O` to fill a row."""
        widths: Counter[int] = Counter()
        padded = 0
        for tail, tags in self.parsed.items():
            widths[len(tags.fields)] += self.counts[tail]
            padded += self.counts[tail] if len(tags.fields) > 1 and "O" in tags.fields else 0
        if len(widths) <= 1:
            return next(iter(widths), 0)
        usual = next(width for width, _ in widths.most_common() if width)
        fixed = 2 * padded >= widths.total()
        for tail, tags in self.parsed.items():
            if not tags.fields or (fixed and len(tags.fields) != usual):
                message = f"this row has {len(tags.fields)} tags, where others have {usual}. Give each token its tags."
                raise Problem(self.source.name, self.first_line[tail], message)
        return None

    def _columns(self, width: int, tasks: Sequence[Task]) -> tuple[Form, tuple[str, ...]]:
        first_seen: dict[tuple[int, str], int] = {}
        for tail, tags in self.parsed.items():
            for column, tag in enumerate(tags.fields):
                if tag != "O":
                    first_seen.setdefault((column, tag[2:]), self.first_line[tail])
        types = {kind for _, kind in first_seen}
        for task in tasks:
            if task.form == "columns" and len(task.labels) == width and task.fits(types):
                for (column, kind), line in first_seen.items():
                    if task.labels[column] != kind:
                        message = (
                            f"tag column {column + 1} holds {kind}, where {task.name} expects {task.labels[column]}. "
                            "The organisers read columns by position. `harness convert FILE --to columns` mends it."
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
