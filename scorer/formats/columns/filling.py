"""Writing a prediction into a table's tag cells, and emptying the table's other labels."""

import re
from collections.abc import Iterator
from itertools import accumulate

from scorer.corpus import Sentence
from scorer.formats import bio, levels
from scorer.formats.answers import Answers
from scorer.formats.columns.model import SYNTAX_NAME, are_levels, is_tag_name
from scorer.formats.columns.rows import DOCSTART
from scorer.formats.columns.sentence_flags import joined_at
from scorer.formats.columns.survey import TAGS
from scorer.formats.columns.table import Table
from scorer.formats.harmless import is_harmless, tell_emptied
from scorer.spans import continuous

# Columns that link entities to a knowledge base, such as HIPE's NEL-LIT.
LINK_NAME = re.compile(r"(nel|links?|wikidata|qid)([ _:.-].*)?", re.I)
COMMENT = re.compile(r"#\s*(?P<key>\w[\w:. -]{0,60}?)\s*(=|:\s)\s*(?P<value>\S[^\r\n]*)")


class Filling:
    def __init__(self, table: Table, answers: Answers) -> None:
        self.table = table
        self.model = model = table.model
        self.answers = answers
        self.targets = model.tags or self._blind_targets()
        self.added = [at for at in self.targets if at >= model.width]
        labelled = any(table.survey.columns[at].keys() - {"O", "_"} for at in model.filled)
        layout = table.layout if labelled else answers.conventions
        self.scheme = bio.Scheme(layout.scheme, layout.spelling, layout.tag_names if labelled else model.scheme.names)
        self.inner_first = layout.inner_first
        self.other_labels = self._other_labels() if (labelled or model.sides) and not model.stacked else {}
        self.is_labelled_test = labelled and table.options.is_test
        self.emptied: set[str] = set()
        if self.is_labelled_test and not model.stacked:
            self.other_labels |= self._doubtful_columns()
        # One or two types in as many columns may be levels that happen to look so.
        self.typed = model.form == "columns" and (all(model.types) or len(set(model.types) - {""}) > 2)

    def _blind_targets(self) -> tuple[int, ...]:
        """Return the header's tag columns, or else a last column of placeholders, or else a new one for each level."""
        model = self.model
        if titled := tuple(at for at, name in enumerate(model.names) if is_tag_name(name)):
            if not are_levels([model.names[at] for at in titled]):
                raise self.table.inference.ambiguous("has several columns that could take the tags", titled)
            return titled
        blank = [at for at, column in enumerate(self.table.survey.columns) if column.is_blank and at != model.token]
        first = blank[0] if blank == [model.width - 1] else model.width
        return tuple(range(first, first + self.answers.levels))

    def _other_labels(self) -> dict[int, str]:
        """Return the columns of a labelled file that hold labels but take no prediction, each with its empty value."""
        model, found = self.model, {}
        kept = () if self.answers.is_upload else model.sides  # an evaluation file keeps gold beside the prediction
        for at, column in enumerate(self.table.survey.columns):
            name = model.names[at] if at < len(model.names) else ""
            if at in (model.token, *self.targets, *kept) or SYNTAX_NAME.search(name) or column.holds_phrases:
                continue
            if LINK_NAME.fullmatch(name):
                found[at] = "_"
            elif column.share(TAGS.fullmatch) >= 0.9 and column.types:
                found[at] = "O"
        return found

    def _doubtful_columns(self) -> dict[int, str]:
        """Return the named columns that could hold a label of any kind, such as the topic of each token's text."""
        model, found = self.model, {}
        for at, name in enumerate(model.names[: len(self.table.survey.columns)]):
            is_known = at in (model.token, *self.targets, *model.sides, *self.other_labels) or SYNTAX_NAME.search(name)
            if not (is_known or self.table.survey.columns[at].is_blank or is_harmless(name, self.table.options)):
                found[at] = "_"
                self.emptied.add(name)
        return found

    def _without_a_label(self, line: str) -> str:
        """A comment such as `# intent = complaint` may label its sentence."""
        comment = COMMENT.match(line) if self.is_labelled_test else None
        if not comment or is_harmless(comment["key"], self.table.options):
            return line
        self.emptied.add(comment["key"])
        return line[: comment.start("value")] + "_" + line[comment.end("value") :]

    def encoded(self) -> Iterator[bytes]:
        return self.table.source.encoded(self._lines(), self.table.options.encoding)

    def _sentences(self) -> Iterator[Sentence]:
        """Return the table's sentences. Those that only a flag ends are joined where the prediction has them joined."""
        if not self.table.has_sentence_flags:
            return self.table.sentences()
        predicted = list(self.answers.sentences)
        self.answers.sentences = iter(predicted)
        own = list(self.table.sentences())
        return joined_at(own, _ends(own) - _ends(predicted))

    def _lines(self) -> Iterator[str]:
        lines = enumerate(self.table.source.whole_lines(self.table.options.encoding), 1)
        for sentence in self._sentences():
            answer = self.answers.take(sentence)
            is_right = sentence.spans and set(answer.view("all")) == set(sentence.view("all"))
            rows = {} if is_right else dict(zip(sentence.lines, self._cells(answer), strict=True))
            with_other_labels = set(sentence.lines) if self.other_labels else set()
            for number, line in lines:
                if number in with_other_labels:
                    line = self._without_other_labels(line)
                elif self.is_labelled_test and line.startswith("#") and number not in sentence.lines:
                    line = self._without_a_label(line)
                yield self._rewritten(line, rows[number]) if number in rows else self._widened(line, number)
                if number == sentence.lines[-1]:
                    break
        yield from (self._widened(self._without_a_label(line), number) for number, line in lines)
        tell_emptied(self.table.source.name, self.emptied)

    def _cells(self, answer: Sentence) -> list[list[str]]:
        """Return each token's tag cells."""
        model, task = self.model, self.answers.task
        depth = None if model.form in ("stacked", "piped") else len(self.targets)
        if self.typed:
            placed = [
                (span, model.types.index(span.type)) for span in continuous(answer.spans) if span.type in model.types
            ]
        else:
            placed = levels.placed(answer, depth, task, self.inner_first)
        self.answers.dropped += len(answer.view("all")) - len(placed)
        rows = levels.tag_rows(answer, placed, depth, self.scheme)
        if depth or (model.stacked and model.form == "stacked"):
            return rows
        others = ["O"] * (0 if model.stacked else len(self.targets) - 1)
        return [[("|" if model.form == "piped" else " ").join(tags), *others] for tags in rows]

    def _widened(self, line: str, number: int) -> str:
        """A header and a document's start get a cell in each new column."""
        if self.added and number == self.table.header_line:
            named = [name for name in self.table.options.named.tags if isinstance(name, str)]
            if len(named) == len(self.added):
                titles = named
            elif len(self.added) > 1:
                titles = [f"tag{level}" for level in range(1, len(self.added) + 1)]
            else:
                titles = ["tag"]
            return self._replaced(line, dict(zip(self.added, titles, strict=True)))
        if self.added and line.startswith(DOCSTART):
            return self._replaced(line, dict.fromkeys(self.added, "O"), gap="-X-")
        return line

    def _rewritten(self, line: str, tags: list[str]) -> str:
        if self.table.survey.has_leftover_tags:
            line = self._without_leftover_tags(line)
        if self.model.key:
            tags = [self.model.with_tag(self.table.rows.split(line.rstrip("\r\n"))[self.targets[0]], tags[0])]
        if not self.model.stacked:
            return self._replaced(line, dict(zip(self.targets, tags, strict=True)))
        first, (places, separator) = self.targets[0], self.table.places(line)
        if self.table.family == "csv":  # a spreadsheet pads its rows with empty cells
            return self._replaced(line, dict.fromkeys(range(first, len(places)), "") | dict(enumerate(tags, first)))
        between = line[places[first][1] : places[first + 1][0]] if len(places) > first + 1 else separator
        return line[: places[first][0]] + between.join(tags) + line[places[-1][1] :]

    def _without_other_labels(self, line: str) -> str:
        cells = [line[start:end].strip('"') for start, end in self.table.places(line)[0]]
        emptied = {
            at: empty
            for at, empty in self.other_labels.items()
            if at < len(cells) and cells[at] not in bio.NO_ANNOTATION
        }
        return self._replaced(line, emptied) if emptied else line

    def _without_leftover_tags(self, line: str) -> str:
        places, _ = self.table.places(line)
        if len(places) <= self.model.width:
            return line
        return line[: places[self.model.width - 1][1]] + line[len(line.rstrip("\r\n")) :]

    def _replaced(self, line: str, cells: dict[int, str], gap: str = "_") -> str:
        places, separator = self.table.places(line)
        if self.model.width == 1 and not self.model.filled:  # the whole line is the token
            places = [(0, places[-1][1])]
        elif len(places) > self.model.width and self.table.family != "csv":
            places = [(start, end) for start, end in places if start < end]
        new = "".join(separator + self.table.quoted(cells.get(at, gap)) for at in range(len(places), max(cells) + 1))
        line = line[: places[-1][1]] + new + line[places[-1][1] :]
        for at in sorted(cells, reverse=True):
            if at < len(places):
                start, end = places[at]
                cell = f'"{cells[at]}"' if line.startswith('"', start) else self.table.quoted(cells[at])
                line = line[:start] + cell + line[end:]
        return line


def _ends(sentences: list[Sentence]) -> set[int]:
    """Return the token position at which each sentence ends."""
    return set(accumulate(len(sentence.tokens) for sentence in sentences))
