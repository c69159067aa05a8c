"""Annotations can be scored or merged together only if they call their types by the same names."""

from collections import Counter
from collections.abc import Hashable, Sequence, Set
from itertools import combinations
from typing import NamedTuple

from scorer.corpus import Corpus, Sentence
from scorer.metric.links import labels_in, written_links
from scorer.problem import Problem
from scorer.task import Task, built_in_tasks

# Two unlike names are taken for one type once they mark the same words this often. Fewer can be a system's mistakes.
MANY_MENTIONS = 10
# Between files that have several types each and share none, this many mentions are enough.
FEW_MENTIONS = 3
SHORTEST_ABBREVIATION = 3


class Typed(NamedTuple):
    """A corpus and the types that it uses, which are those of its entities or the labels of its relations."""

    corpus: Corpus
    types: Set[str]
    of_relations: bool

    def marks(self, sentence: Sentence) -> list[tuple[Hashable, str]]:
        """Return the place and the type of each of the sentence's entities or relations."""
        if self.of_relations:
            return [(link.untyped().ends, link.label) for link in written_links(sentence, 0)]
        return [((span.start, span.end), span.type) for span in sentence.view("all")]


def require_same_type_names(
    annotations: Sequence[tuple[Corpus, Set[str]]], task: Task | None = None, *, of_relations: bool = False
) -> None:
    """Refuse aligned corpora, given with their types, if one says `PER` where another says `per` or `person`.

    A corpus that merely lacks some types passes, since the evidence is two names for the same words.
    """
    for ours, theirs in combinations([Typed(*given, of_relations) for given in annotations], 2):
        if ours.types - theirs.types and theirs.types - ours.types:
            _require_same_capitals(ours, theirs)
            _require_same_names(ours, theirs, task)


def require_same_label_names(annotations: Sequence[Corpus], task: Task | None) -> None:
    """Refuse aligned corpora that have different names for the label of a relation."""
    require_same_type_names([(corpus, labels_in(corpus)) for corpus in annotations], task, of_relations=True)


def _require_same_capitals(ours: Typed, theirs: Typed) -> None:
    spelled = {name.casefold(): name for name in theirs.types - ours.types}
    for name in sorted(ours.types - theirs.types):
        if other := spelled.get(name.casefold()):
            message = f"the type {name} is spelled {other} in {theirs.corpus.path}. Give both files the same capitals."
            raise _problem_at(ours, name, message)


def _require_same_names(ours: Typed, theirs: Typed, task: Task | None) -> None:
    tasks = [*built_in_tasks().values(), *([task] if task else [])]
    suspects = {
        names: times
        for names, times in _names_for_the_same_words(ours, theirs).items()
        if not any(known.fits(names) or set(names) <= set(known.relations) for known in tasks)
    }
    share_no_type = ours.types.isdisjoint(theirs.types) and min(len(ours.types), len(theirs.types)) > 1
    is_other_tag_set = share_no_type and sum(suspects.values()) >= FEW_MENTIONS
    for (name, other), times in suspects.items():
        if is_other_tag_set or times >= MANY_MENTIONS or _one_abbreviates(name, other):
            message = (
                f"has {name} where {theirs.corpus.path} has {other}, so those would never match. Its types are "
                f"{', '.join(sorted(ours.types))}, and that file's are {', '.join(sorted(theirs.types))}. "
                "Give both files the same names for their types."
            )
            raise _problem_at(ours, name, message)


def _names_for_the_same_words(ours: Typed, theirs: Typed) -> dict[tuple[str, str], int]:
    """Count the pairs of names, each used by one side alone, that meet on most of the words that both sides mark."""
    meetings: Counter[tuple[str, str]] = Counter()
    for one, other in zip(ours.corpus, theirs.corpus, strict=True):
        their_types: dict[Hashable, list[str]] = {}
        for place, name in theirs.marks(other):
            their_types.setdefault(place, []).append(name)
        for place, name in ours.marks(one):
            rivals = their_types.get(place, [])
            if name not in rivals:
                meetings.update((name, rival) for rival in rivals)
    our_totals: Counter[str] = Counter()
    their_totals: Counter[str] = Counter()
    for (name, rival), times in meetings.items():
        our_totals[name] += times
        their_totals[rival] += times
    return {
        (name, rival): times
        for (name, rival), times in meetings.most_common()
        if name not in theirs.types
        and rival not in ours.types
        and 2 * times > max(our_totals[name], their_totals[rival])
    }


def _one_abbreviates(name: str, other: str) -> bool:
    short, long = sorted((name.casefold(), other.casefold()), key=len)
    return len(short) >= SHORTEST_ABBREVIATION and long.startswith(short) and long[len(short) :].isalpha()


def _problem_at(typed: Typed, name: str, message: str) -> Problem:
    """Return a problem at the first mention of this type."""
    corpus = typed.corpus
    if typed.of_relations:  # these have the places of their sentences, not their own
        return Problem(corpus.path, None, message)
    sentence, span = next((s, span) for s in corpus for span in s.view("all") if span.type == name)
    return Problem(sentence.path or corpus.path, sentence.line(span.start), message)
