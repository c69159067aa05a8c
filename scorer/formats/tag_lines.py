"""A sentence of tags on each line, with no words, as transformers' example scripts write a prediction."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from scorer.corpus import Corpus, Sentence
from scorer.formats import bio, limits
from scorer.formats.answers import Answers
from scorer.formats.decoder import Decoder
from scorer.formats.file import File
from scorer.formats.options import Options
from scorer.formats.records.tags import scheme_of
from scorer.problem import Problem

# In a file with a row of tags for each token, at least this share of the rows have the same number of cells.
REGULAR_SHARE = 0.9
# Other white space, such as a no-break space, can be a token.
CELL = re.compile(r"[^ \t]+")


def are_tag_lines(opening: Sequence[str], options: Options) -> bool:
    """Tell such lines from rows of tags, one for each token, which are equally wide or else have `O` only alone."""
    first = next(filter(None, map(CELL.findall, opening)), [])
    if not all(_is_tag(cell, options) for cell in first):
        return False
    rows = list(map(CELL.findall, opening))
    filled = [row for row in rows if row]
    cells = [cell for row in filled for cell in row]
    if not any(len(row) > 1 and "O" in [bio.named(cell, options.names) for cell in row] for row in filled):
        return False
    if sum(_is_tag(cell, options) for cell in cells) < REGULAR_SHARE * len(cells):
        return False
    widths = [len(row) for row in filled]
    golds = [split for split in options.splits if isinstance(split, Corpus)]
    if len(filled) == 1 or any(widths == [len(each.tokens) for each in gold[: len(widths)]] for gold in golds):
        return True
    blanks = next(at for at in reversed(range(len(rows))) if rows[at]) + 1 - len(filled)
    has_runs_of_rows = 0 < blanks < len(filled) - 1 and len(set(widths)) < 3
    return max(Counter(widths).values()) < REGULAR_SHARE * len(widths) and not has_runs_of_rows


def _is_tag(cell: str, options: Options) -> bool:
    tags = (bio.named(tag, options.names) for tag in cell.split("|"))
    return all(tag == "O" or bio.SPELLINGS["B-X"].fullmatch(tag) for tag in tags)


class TagLines(File):
    family = "text"

    def sentences(self) -> Iterator[Sentence]:
        source, options = self.source, self.options
        lines = enumerate(source.lines(options.encoding), 1)
        rows = {number: [bio.named(cell, options.names) for cell in line.split()] for number, line in lines}
        scheme = scheme_of(rows.values())
        decoder, self.repairs = Decoder(scheme, options.repair == "discard"), []
        self.note = f"a sentence of {scheme.name} tags on each line"
        self.layout = replace(self.layout, form="stacked", scheme=scheme.name, reading=self.note)
        for number, tags in rows.items():
            if len(tags) > limits.SENTENCE_TOKENS:
                raise limits.too_long(source.name, number)
            try:
                spans, inner, faults = decoder.decode("".join([decoder.code((tag,)) for tag in tags]))
            except ValueError as error:
                raise Problem(source.name, number, str(error)) from None
            self.repairs += [Problem(source.name, number, fault) for _, fault in faults]
            if size := len(tags):
                yield Sentence(
                    ("",) * size, spans, inner, domain=source.domain, path=source.name, lines=[number] * size
                )

    def filled(self, answers: Answers) -> Iterator[bytes]:
        raise Problem(self.source.name, None, "has tags but no words, so it cannot be filled in. Give the test set.")
