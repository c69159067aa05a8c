"""Annotations as a researcher has them to hand: a path, any sentences, or seqeval's lists of tag lists."""

from collections.abc import Iterable, Sequence
from os import PathLike, fspath

from scorer.corpus import Corpus, Sentence
from scorer.formats import bio
from scorer.formats.reader import read
from scorer.problem import Problem

Annotations = str | PathLike[str] | Iterable[Sentence] | Iterable[Sequence[str]]


def as_corpora(prediction: Annotations, gold: Annotations) -> tuple[Corpus, Corpus]:
    """Tag lists have no words of their own, so they take the other side's."""
    ours, theirs = _corpus(prediction, "prediction"), _corpus(gold, "gold")
    return _worded(ours, theirs), _worded(theirs, ours)


def _corpus(given: Annotations, side: str) -> Corpus:
    if isinstance(given, Corpus):
        return given
    if isinstance(given, str | PathLike):
        return read(fspath(given), gold=side == "gold")
    rows = enumerate(given, 1)
    return Corpus([row if isinstance(row, Sentence) else _tagged(row, side, number) for number, row in rows], side)


def _tagged(tags: object, side: str, number: int) -> Sentence:
    """A message's line is the sentence's number."""
    row = list(tags) if isinstance(tags, Iterable) and not isinstance(tags, str | dict) else None
    if row is None or not all(isinstance(tag, str) for tag in row):
        message = "is not a list of tags. Give a list per sentence, like [['B-ORG', 'O']], with names for label ids."
        raise Problem(side, number, message)
    try:
        marks = {tag: bio.parse_tags(tag)[1] for tag in set(row)}
    except ValueError as error:
        raise Problem(side, number, str(error)) from None
    spans, inner, _ = bio.decode([marks[tag] for tag in row], discard=False)
    return Sentence(("",) * len(row), spans, inner, path=side, lines=(number,) * len(row))


def _worded(corpus: Corpus, other: Corpus) -> Corpus:
    if len(corpus) != len(other) or any(any(sentence.tokens) for sentence in corpus):
        return corpus
    sentences = [
        Sentence(theirs.tokens, ours.spans, ours.inner, path=ours.path, lines=ours.lines)
        if len(ours.tokens) == len(theirs.tokens)
        else ours
        for ours, theirs in zip(corpus, other, strict=True)
    ]
    return Corpus(sentences, corpus.path)
