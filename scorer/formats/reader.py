"""The one reader: any form, from a file, a folder of domain files, a zip or standard input."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from scorer.corpus import Corpus, Layout, Repair, Sentence
from scorer.formats import bio, jsonl, wojood_csv
from scorer.formats.columns import GOLD_BESIDE_PREDICTION, TagReader, one_side
from scorer.formats.sources import Source, sources
from scorer.problem import Problem
from scorer.task import Task, built_in_tasks

JSON_OBJECT = re.compile(r'\s*\[?\s*\{\s*"[^"]+"\s*:')
TAG_AFTER_COMMA = re.compile(r'^[^ \t]*[,;]"?(O|[BI]-[^\s,;]{1,99})"?$')
OPENING_LINES = 20


@dataclass
class Reader:
    """Streams sentences. `layout` and `repairs` are complete, and the rows checked, once the stream has ended.

    `gold` picks the gold side of a file that has both. A file with the width and types of `task`, or of a built-in
    task, is held to its column order unless `any_order`. `raw` is True for untokenised text, None to tell by looking.
    """

    path: str | Path
    encoding: str = "utf-8"
    repair: Repair = "conlleval"
    gold: bool = False
    task: Task | None = None
    any_order: bool = False
    raw: bool | None = False
    layout: Layout = field(default=Layout(), init=False)
    repairs: list[Problem] = field(default_factory=list, init=False)

    def __iter__(self) -> Iterator[Sentence]:
        layouts = []
        for source in sources(self.path):
            count = 0
            for sentence in self._sentences(source):
                count += 1
                yield sentence
            if not count:
                raise Problem(source.name, None, "is empty. Check the path, or remove the file.")
            layouts.append(self.layout)
        # Domain files of several forms have no common one; a nested domain may also look flat by chance.
        alike = len({(layout.form, layout.columns) for layout in layouts}) == 1
        self.layout = layouts[0] if alike else replace(layouts[0], form="stacked", columns=())

    def _sentences(self, source: Source) -> Iterator[Sentence]:
        rest = source.lines(self.encoding)
        opening = list(islice(rest, OPENING_LINES))
        lines = chain(opening, rest)
        first = next((line for line in opening if line.strip()), "")
        self.layout = Layout("jsonl", newline=source.newline)
        tags = TagReader(source, self.repair == "discard", self.repairs)
        headers = [(n, mark) for n, line in enumerate(opening, 1) if (mark := wojood_csv.delimiter_of(line))]
        if "\0" in first:
            message = "is binary, or UTF-16 without its mark. Save it as UTF-8 text, or give `encoding='utf-16'`."
            raise Problem(source.name, 1, message)
        if "\r" in first.strip():
            raise Problem(source.name, 1, "has lines that end in CR alone. Save it with LF or CRLF.")

        if not self.raw and (JSON_OBJECT.match(first) or source.name.lower().endswith((".jsonl", ".json"))):
            yield from jsonl.sentences(source, lines)
        elif not self.raw and headers:
            yield from wojood_csv.sentences(tags, lines, *headers[0])
            self.layout = replace(self.layout, form="stacked")
        elif self.raw or (self.raw is None and _looks_like_prose(opening)):
            from scorer.formats import raw_text  # its regex engine would slow the start of every command

            yield from raw_text.sentences(source, lines)
        else:
            if 2 * sum(bool(TAG_AFTER_COMMA.search(line)) for line in opening) > len(opening):
                message = "has commas or semicolons before its tags. Save it with tabs or spaces between the fields."
                raise Problem(source.name, 1, message)
            both_sides = GOLD_BESIDE_PREDICTION.fullmatch(first)
            yield from tags.sentences(one_side(source, lines, self.gold) if both_sides else lines)
            known = [*([self.task] if self.task else []), *built_in_tasks().values()]
            self.layout = tags.layout([] if self.any_order else known)


def _looks_like_prose(lines: list[str]) -> bool:
    """Some line has several words, and none ends in a tag."""
    rows = [fields for line in lines if len(fields := line.split(None, 1)) > 1 and re.search("[ \t]", line.strip())]
    return bool(rows) and not any(bio.TAG.fullmatch(re.split(r"[\s|]", row[1].rstrip())[-1]) for row in rows)


def read(path: str | Path, **options: Any) -> Corpus:
    """Read a whole corpus; `options` are `Reader`'s."""
    reader = Reader(path, **options)
    sentences = list(reader)
    return Corpus(sentences, str(path), reader.layout, reader.repair, reader.repairs)
