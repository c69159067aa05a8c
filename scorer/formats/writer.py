"""The one writer: sentences to any form, counting the spans that the form cannot hold."""

import gzip
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, get_args

from scorer.corpus import Form, Layout, Sentence
from scorer.formats import bio, jsonl, levels
from scorer.formats.atomic import whole_file
from scorer.problem import Problem, choices, quoted
from scorer.relation import UNLABELLED
from scorer.relations import files as relations
from scorer.relations.pair import Pair
from scorer.spans import Span, continuous, outermost, strongest_first
from scorer.task import Task, task_for


@dataclass
class Writer:
    """Writes a sentence at a time. Among spans over the same tokens, the subtypes of `task` come after its types.

    A flat task gets a flat answer in every form.
    """

    stream: IO[bytes]
    layout: Layout
    task: Task | None = None
    written: int = field(default=0, init=False)
    dropped: int = field(default=0, init=False)
    dropped_relations: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self.column_of = {kind: column for column, kind in enumerate(self.layout.columns)}
        self.subtypes = self.task.parents if self.task else {}
        self.scheme = bio.Scheme(self.layout.scheme, "B-X" if self.layout.spelling == "(X*" else self.layout.spelling)

    def add(self, sentence: Sentence) -> int:
        """Return how many spans, or positive labels, were written."""
        newline = self.layout.newline.encode()
        if isinstance(sentence, Pair):
            answer = self.task.answer(sentence) if self.task else sentence
            self.stream.write(relations.line_of(answer, self.layout.form) + newline)
            self.written += 1
            return len(sentence.types)
        if self.layout.form == "labels":
            raise Problem(sentence.path, None, "has entities, and the labels form is for relations. Choose another.")
        if self.layout.form == "jsonl":
            held = self._lossless(sentence)
            text = jsonl.line_of(sentence, held) + newline
        else:
            self.dropped_relations += sum(relation.label != UNLABELLED for relation in sentence.relations)
            placed = self._placed(sentence)
            held = [span for span, _ in placed]
            text = (newline if self.written else b"") + self._rows(sentence, placed)
            if not self.written and text.startswith(BOM_UTF8):  # or a reader would take the token's for the file's mark
                text = BOM_UTF8 + text
        self.stream.write(text)
        self.written += 1
        self.dropped += len(sentence.view("all")) - len(held)
        return len(held)

    def held(self, sentence: Sentence) -> Sequence[Span]:
        """The spans that `add` would write."""
        if not sentence.view("all"):
            return ()
        return self._lossless(sentence) if self.layout.form == "jsonl" else [span for span, _ in self._placed(sentence)]

    def _lossless(self, sentence: Sentence) -> Sequence[Span]:
        """All spans, unless a crossing one would take an official span's place when they are read back."""
        sentence = self.task.answer(sentence) if self.task else sentence
        spans = sentence.view("all")
        if not sentence.inner or set(sentence.with_spans(spans, sentence.scores).spans) == set(sentence.spans):
            return spans
        return levels.nested(sentence)

    def _placed(self, sentence: Sentence) -> levels.Placed:
        """The spans that the form holds, each with its tag column."""
        sentence = self.task.answer(sentence) if self.task else sentence
        if self.layout.form == "tokens":
            return []
        if self.layout.form == "columns":
            for span in sentence.spans:
                if span.type not in self.column_of:
                    message = f"{span.type} has no column in this task. Name the right one with `task=...`."
                    raise Problem(sentence.path, sentence.line(span.start), message)
            return [(span, self.column_of[span.type]) for span in continuous(sentence.spans)]
        if self.layout.form == "flat":
            ranked = strongest_first(continuous(sentence.spans), sentence.scores)
            ranked.sort(key=lambda span: span.type in self.subtypes)
            return [(span, 0) for span in outermost(ranked, across_types=True)]
        return levels.placed(sentence, len(self.layout.columns) or None, self.task)

    def _rows(self, sentence: Sentence, placed: levels.Placed) -> bytes:
        """Built as bytes: most of a row is ASCII, which in a `str` beside Arabic would take twice the room and time."""
        form, separator, newline = self.layout.form, self.layout.separator, self.layout.newline
        padded = form in ("columns", "levels", "tokens")
        width = len(self.layout.columns) if padded else 1 + max((level for _, level in placed), default=0)
        parts = [((separator + "O") * (width if padded else 1) + newline).encode()] * (2 * len(sentence.tokens))
        parts[::2] = _plain_tokens(sentence, separator)
        joiner = "|" if form == "piped" else separator
        levels.require_words(sentence, placed)
        for position, tags in self.scheme.encode(placed, width).items():
            shown = tags if padded else [tag for tag in tags if tag != "O"]
            parts[2 * position + 1] = f"{separator}{joiner.join(shown)}{newline}".encode()
        return b"".join(parts)


def has_spaced_tokens(sentences: Iterable[Sentence]) -> bool:
    """Whether a token has white space that a row between tabs cannot hold."""
    return any(re.search(r"[\t\r\n]| \0|\0 ", "\0".join(("", *sentence.tokens, ""))) for sentence in sentences)


def _plain_tokens(sentence: Sentence, separator: str) -> list[bytes]:
    """Between tabs, a token may hold a space."""
    if not sentence.tokens:
        raise Problem(sentence.path, None, "has a sentence without tokens, which only JSON Lines can hold. Remove it.")
    if not sentence.tokens[0]:
        raise Problem(sentence.path, None, "has tags without their words. Write them into the test file, `like=...`.")
    joined = "\t".join(sentence.tokens).encode()
    tokens = joined.split(b"\t")
    if len(tokens) > len(sentence.tokens) or b" " in joined or b"\r" in joined or b"\n" in joined:
        for position, token in enumerate(sentence.tokens):
            if re.search(rf"[{separator}\t\r\n]|^ | $", token):
                message = f"the token {quoted(token)} holds white space, which this form cannot. Write .jsonl."
                raise Problem(sentence.path, sentence.line(position), message)
    return tokens


@contextmanager
def output(path: str | Path) -> Iterator[Any]:
    """A whole file, gzipped if its name says so."""
    with whole_file(path) as stream, packed_as_named(stream, str(path)) as packed:
        yield packed


def packed_as_named(stream: IO[bytes], name: str) -> Any:
    return gzip.GzipFile("", "wb", fileobj=stream, mtime=0) if name.lower().endswith(".gz") else nullcontext(stream)


def named_layout(form: Form, task: Task, newline: str = "\n") -> Layout:
    known = [name for name in get_args(Form) if name != "levels"]  # which needs its number of columns
    if form not in known:
        raise Problem(None, None, f"{quoted(form)} is not a form. {choices(form, known)}")
    if form == "jsonl":
        return Layout("jsonl")
    return Layout(form, task.labels if form == "columns" else (), "\t" if form == "flat" else " ", newline)


def write(sentences: Iterable[Sentence], path: str | Path, layout: Layout | Form, task: Task | None = None) -> int:
    """Write a whole file in a layout or a named form, and return how many spans it could not hold."""
    if isinstance(layout, str):
        sentences = list(sentences)
        task = task_for({kind for sentence in sentences for kind in sentence.types}, task)
        layout = named_layout(layout, task)
    with output(path) as stream:
        writer = Writer(stream, layout, task)
        for sentence in sentences:
            writer.add(sentence)
    return writer.dropped
