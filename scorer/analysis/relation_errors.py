"""Pairing one sentence's wrong relations with its missed ones, so that each is in exactly one class."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence, Set
from typing import NamedTuple

from scorer.analysis.mistakes import MISSED, SPURIOUS, WRONG_TYPE
from scorer.corpus import Corpus, Sentence
from scorer.metric.definition import Metric
from scorer.metric.links import End, Link, counted_links, written_links
from scorer.spans import span_of

WRONG_LABEL, WRONG_DIRECTION, MISSED_ENTITY, SPURIOUS_ENTITY = (
    "wrong_label",
    "wrong_direction",
    "missed_entity",
    "spurious_entity",
)
PLACINGS = ONE_SENTENCE, NESTED, ACROSS_SENTENCES = "apart in one sentence", "nested", "across sentences"


class Outcome(NamedTuple):
    """A right relation (with no `kind`), a false negative (`gold`), a false positive (`predicted`), or one of each."""

    kind: str | None
    gold: Link | None
    predicted: Link | None

    @property
    def link(self) -> Link:
        link = self.gold or self.predicted
        assert link
        return link


def relation_classes(gold: Corpus, entities_given: bool) -> tuple[str, ...]:
    """Return the classes of errors that can occur. The label of a given pair is called its type."""
    if gold.kind == "relations":
        return WRONG_TYPE, MISSED, SPURIOUS
    of_labels = WRONG_LABEL, WRONG_DIRECTION, MISSED, SPURIOUS
    return of_labels if entities_given else (MISSED_ENTITY, SPURIOUS_ENTITY, *of_labels)


def relation_outcomes(prediction: Corpus, gold: Corpus, metric: Metric, entities_given: bool) -> list[list[Outcome]]:
    """Return what became of every relation of two aligned corpora, under the earlier sentence of its two mentions."""
    ours, theirs = (_by_first_sentence(counted_links(side.sentences, metric)) for side in (prediction, gold))
    found, true = _mentions(prediction), _mentions(gold)
    if entities_given:
        found = true = found | true
    same_ends = WRONG_TYPE if gold.kind == "relations" else WRONG_LABEL
    return [list(_outcomes(one, other, found, true, same_ends)) for one, other in zip(ours, theirs, strict=True)]


def _by_first_sentence(by_head: Sequence[Set[Link]]) -> list[set[Link]]:
    """Regroup the links, so that one which is predicted in the wrong direction meets its gold."""
    regrouped: list[set[Link]] = [set() for _ in by_head]
    for links in by_head:
        for link in links:
            regrouped[max(min(link.head.sentence, link.tail.sentence), 0)].add(link)
    return regrouped


def _mentions(corpus: Corpus) -> set[End]:
    """Return the places of the entities. The mentions of a relation count too, even if no entity is listed there."""
    mentions: set[End] = set()
    for at, sentence in enumerate(corpus):
        mentions.update(End(at, span.pieces) for span in sentence.view("all"))
        mentions.update(end.untyped() for link in written_links(sentence, at) for end in link.ends)
    return mentions


def _outcomes(
    predicted: Set[Link], gold: Set[Link], found: Container[End], true: Container[End], same_ends: str
) -> Iterator[Outcome]:
    yield from (Outcome(None, link, link) for link in sorted(predicted & gold))
    unpaired = defaultdict(list)
    for link in sorted(predicted - gold):
        unpaired[link.ends].append(link)
    missed = []
    for link in sorted(gold - predicted):
        if link.reversed() in unpaired[link.tail, link.head]:
            unpaired[link.tail, link.head].remove(link.reversed())
            yield Outcome(WRONG_DIRECTION, link, link.reversed())
        else:
            missed.append(link)
    for link in missed:
        if rivals := unpaired[link.ends] or unpaired[link.tail, link.head]:
            yield Outcome(same_ends, link, rivals.pop(0))
        else:
            yield Outcome(MISSED if link.head in found and link.tail in found else MISSED_ENTITY, link, None)
    for link in (link for links in unpaired.values() for link in links):
        yield Outcome(SPURIOUS if link.head in true and link.tail in true else SPURIOUS_ENTITY, None, link)


def mention_texts(link: Link, sentences: Sequence[Sentence]) -> tuple[str, str]:
    """Return the words of a link's head and tail."""
    return _words(link.head, sentences), _words(link.tail, sentences)


def _words(end: End, sentences: Sequence[Sentence]) -> str:
    """A file that was edited by hand may point outside its text."""
    if 0 <= end.sentence < len(sentences) and end.pieces[-1][1] <= len(sentences[end.sentence].tokens):
        return sentences[end.sentence].mention(span_of(end.type, end.pieces))
    return "(outside the text)"


def placing(link: Link) -> str:
    """Say where the two mentions of a document's relation stand to each other."""
    if link.head.sentence != link.tail.sentence:
        return ACROSS_SENTENCES
    return NESTED if _lies_in(link.head, link.tail) or _lies_in(link.tail, link.head) else ONE_SENTENCE


def _lies_in(inner: End, outer: End) -> bool:
    """A mention in the gap of another does not lie in it."""
    return all(any(first <= start and end <= last for first, last in outer.pieces) for start, end in inner.pieces)
