"""Bringing a text with character offsets and a file of tokens together.

The two are compared by their visible characters, so it does not matter how either is spaced, or where its sentences
end. Here a position counts those characters from the start of the corpus.
"""

import logging
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, chain

from msgspec import structs

from scorer.corpus import Corpus, Sentence
from scorer.formats.marks import Marks
from scorer.problem import Problem, quoted
from scorer.relation import Relation
from scorer.spans import Pieces, Span, Stray, span_of

log = logging.getLogger(__name__)
OTHER_TOKENS = "other-tokens"
SHOWN_CHARACTERS = 40


def visible(text: str) -> str:
    return (text if text.isprintable() else "".join(filter(str.isprintable, text))).replace(" ", "")


def is_text(corpus: Corpus) -> bool:
    return all(sentence.offsets and sentence.text is not None for sentence in corpus)


class Stream:
    """A corpus as one run of visible characters. A token's number counts from the first sentence."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self.words = [visible(token) for sentence in corpus for token in sentence.tokens]
        self.characters = "".join(self.words)

    @cached_property
    def bounds(self) -> list[int]:
        """The position at which each token starts, and then the last one's end."""
        return [0, *accumulate(map(len, self.words))]

    @cached_property
    def first_tokens(self) -> list[int]:
        return [0, *accumulate(len(sentence.tokens) for sentence in self.corpus)]

    def pieces(self, number: int, span: Span) -> Pieces:
        """Return the positions of a span in the sentence with this number."""
        first = self.first_tokens[number]
        return tuple((self.bounds[first + start], self.bounds[first + end]) for start, end in span.pieces)

    def token_at(self, position: int) -> tuple[int, int]:
        """Return the number of the sentence that has this character, and the number of its token in there."""
        token = min(bisect_right(self.bounds, position), len(self.words)) - 1
        number = bisect_right(self.first_tokens, token) - 1
        return number, token - self.first_tokens[number]

    def span(self, kind: str, pieces: Pieces, words: str) -> tuple[int, Span]:
        """Return the sentence's number and the span at these positions. It is a `Stray` unless it has whole tokens."""
        number, start = self.token_at(pieces[0][0])
        first, size = self.first_tokens[number], len(self.corpus[number].tokens)
        tokens = [(bisect_right(self.bounds, a) - 1, bisect_left(self.bounds, b)) for a, b in pieces]
        is_whole = pieces == tuple((self.bounds[a], self.bounds[b]) for a, b in tokens)
        if is_whole and all(a < b <= first + size for a, b in tokens):
            return number, span_of(kind, [(a - first, b - first) for a, b in tokens])
        return number, Stray(kind, start, max(min(tokens[-1][1] - first, size), start + 1), words)

    def words_from(self, position: int) -> str:
        number, token = self.token_at(position)
        sentence = self.corpus[number]
        return quoted(sentence.mention(Span("", token, len(sentence.tokens)))[:SHOWN_CHARACTERS])


def placed(corpus: Corpus, reference: Corpus, ignore_tokens: bool = False) -> Corpus:
    """Return the corpus on the reference's tokens or text, if one of the two is a text and the other has tokens.

    An entity that does not fall on the reference's tokens is never moved. It becomes a stray, and is reported.
    """
    if not corpus.has_words or not reference.has_words or is_text(corpus) == is_text(reference):
        return corpus
    if [sentence.tokens for sentence in corpus] == [sentence.tokens for sentence in reference]:
        return corpus
    ours, theirs = Stream(corpus), Stream(reference)
    if ours.characters != theirs.characters:
        if not ignore_tokens:
            raise _other_text(ours, theirs)
        if ours.bounds != theirs.bounds and (
            len(ours.characters) != len(theirs.characters) or len(ours.words) == len(theirs.words)
        ):
            return corpus  # only the numbers of their tokens can tell whether they are aligned
    sentences = _on_tokens(ours, theirs) if is_text(corpus) else list(_on_text(ours, theirs))
    return replace(corpus, sentences=sentences, forgiven=(*corpus.forgiven, OTHER_TOKENS))


def _on_tokens(ours: Stream, theirs: Stream) -> list[Sentence]:
    marks = [Marks() for _ in theirs.corpus]
    strays: list[list[Stray]] = [[] for _ in marks]
    reported: list[tuple[Sentence, Stray]] = []

    def moved(number: int, span: Span) -> tuple[int, Span]:
        return theirs.span(span.type, ours.pieces(number, span), ours.corpus[number].mention(span))

    for number, sentence in enumerate(ours.corpus):
        predicted = sentence.view("all")
        for span in dict.fromkeys(chain(predicted, sentence.scores)):
            at, own = moved(number, span)
            if not isinstance(own, Stray):
                marks[at].spans += [own] if span in predicted else []
                marks[at].scores |= {own: sentence.scores[span]} if span in sentence.scores else {}
            elif span in predicted:
                strays[at].append(own)
                reported.append((sentence, own))
        for relation in dict.fromkeys(chain(sentence.relations, sentence.relation_scores)):
            (at, head), (tail_at, tail) = moved(number, relation.head), moved(number + relation.reach, relation.tail)
            if stray := next((end for end in (head, tail) if isinstance(end, Stray)), None):
                message = f"a relation has the entity {quoted(stray.words)}, which is no run of whole tokens in"
                raise Problem(sentence.path, sentence.line(), f"{message} {theirs.corpus.path}. Correct its offsets.")
            link = Relation(relation.label, head, tail, tail_at - at)
            marks[at].relations += [link] if relation in sentence.relations else []
            if relation in sentence.relation_scores:
                marks[at].relation_scores[link] = sentence.relation_scores[relation]
    if reported:
        _report(reported, ours, theirs)
    sentences = []
    for at, (text, own_marks) in enumerate(zip(theirs.corpus, marks, strict=True)):
        marked = _as_from(text, ours, theirs.bounds[theirs.first_tokens[at]]).with_spans(
            own_marks.spans, own_marks.scores
        )
        marked = marked.with_relations(own_marks.relations, own_marks.relation_scores)
        sentences.append(structs.replace(marked, strays=tuple(strays[at])))
    return sentences


def _on_text(ours: Stream, theirs: Stream) -> Iterator[Sentence]:
    """A text has no fixed tokens, so every entity finds its characters."""
    documents = theirs.corpus.documents()
    texts = [document.text or "" for document in documents]
    seen = [[at for at, character in enumerate(text) if visible(character)] for text in texts]
    starts = [0, *accumulate(map(len, seen))]
    if starts[-1] != len(theirs.characters):
        message = f"has other tokens than {theirs.corpus.path}, whose tokens leave out some of its text."
        raise Problem(ours.corpus.path, None, f"{message} Give both files the same tokens.")
    marks = [Marks() for _ in documents]

    def moved(number: int, span: Span, at: int | None = None) -> tuple[int, Span]:
        pieces, sentence = ours.pieces(number, span), ours.corpus[number]
        at = bisect_right(starts, pieces[0][0]) - 1 if at is None else at
        if at == len(texts) or not all(starts[at] <= a < b <= starts[at + 1] for a, b in pieces):
            message = f"{quoted(sentence.mention(span))} is not within one document of {theirs.corpus.path}."
            raise Problem(sentence.path, sentence.line(span.start), f"{message} End a sentence where a document ends.")
        own = [(seen[at][a - starts[at]], seen[at][b - starts[at] - 1] + 1) for a, b in pieces]
        return at, span_of(span.type, own)

    for number, sentence in enumerate(ours.corpus):
        for at, span in (moved(number, each) for each in sentence.view("all")):
            marks[at].spans.append(span)
        for each, score in sentence.scores.items():
            at, span = moved(number, each)
            marks[at].scores[span] = score
        for relation in sentence.relations:
            at, head = moved(number, relation.head)
            link = Relation(relation.label, head, moved(number + relation.reach, relation.tail, at)[1])
            marks[at].relations.append(link)
            if relation in sentence.relation_scores:
                marks[at].relation_scores[link] = sentence.relation_scores[relation]
    for at, document in enumerate(documents):
        yield from marks[at].cut(structs.replace(_as_from(document.sentences[0], ours, starts[at]), text=texts[at]))


def _as_from(text: Sentence, ours: Stream, position: int) -> Sentence:
    """Return the reference's sentence under our file and line, which are the ones that a message must name."""
    number, token = ours.token_at(position)
    source = ours.corpus[number]
    return structs.replace(text, path=source.path, lines=(source.line(token) or 0,) * len(text.tokens))


def _report(strays: list[tuple[Sentence, Stray]], ours: Stream, theirs: Stream) -> None:
    sentence, first = strays[0]
    log.warning(
        "%s: entities that do not fall on the tokens of %s: %d of %d (first %s at line %s). "
        "They count as wrong in a score, and are left out of a merge or an upload.",
        *(ours.corpus.path, theirs.corpus.path, len(strays), sum(len(each.view("all")) for each in ours.corpus)),
        *(quoted(first.words), sentence.line()),
    )


def _other_text(ours: Stream, theirs: Stream) -> Problem:
    pairs = enumerate(zip(ours.characters, theirs.characters, strict=False))
    position = next((at for at, (a, b) in pairs if a != b), min(len(ours.characters), len(theirs.characters)))
    (number, token), (their_number, their_token) = ours.token_at(position), theirs.token_at(position)
    sentence, place = ours.corpus[number], theirs.corpus[their_number].place(their_token)
    remedy = "Both files must have the same text, however it is spaced."
    if position == len(ours.characters):
        message = f"ends here, but {place} goes on with {theirs.words_from(position)}."
    elif position == len(theirs.characters):
        message = f"goes on with {ours.words_from(position)} after {theirs.corpus.path} has ended."
    else:
        message = f"has {ours.words_from(position)} where {place} has {theirs.words_from(position)}."
        own = visible("".join(sentence.tokens))
        if own not in theirs.characters:
            remedy += " Is it for another split?" if not number else ""
            remedy += " For scoring, `ignore_tokens=True` forgives spelling."
        else:
            found_number, found_token = theirs.token_at(theirs.characters.index(own))
            remedy = f"These words are at {theirs.corpus[found_number].place(found_token)}."
            remedy += " Give every sentence once, in the order of that file or folder."
    return Problem(sentence.path, sentence.line(token), f"{message} {remedy}")
