"""Annotations can be used together only if they call their types by the same names. `Renaming` makes them do so."""

import json
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence, Set
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple, TypeVar

import msgspec

from scorer.corpus import NOTHING, Corpus, Sentence
from scorer.metric.links import labels_in, written_links
from scorer.problem import Problem
from scorer.relation import Relation
from scorer.relations.pair import Pair
from scorer.spans import Span, span_of
from scorer.task import Task, TypeName, built_in_tasks

# Two unlike names are taken for one type once they mark the same words this often. Fewer can be a system's mistakes.
MANY_MENTIONS = 10
# Between files that have several types each and share none, this many mentions are enough.
FEW_MENTIONS = 3
SHORTEST_ABBREVIATION = 3

NO_RENAMING = "none"

T = TypeVar("T")


class Renaming(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """How the names in one file become the task's. They may be types of entities, or labels of relations.

    Both fields use the file's own names, and a name is changed only once. Several names may become one.
    """

    rename: dict[str, TypeName] = {}
    """The task's name for each of the file's types that it calls otherwise, as in `{ PER = "PERS" }`."""
    drop: tuple[str, ...] = ()
    """The file's types that are left out."""

    def __post_init__(self) -> None:
        if both := set(self.rename).intersection(self.drop):
            raise ValueError(f"{min(both)} is both renamed and dropped")

    @classmethod
    def of(cls, rename: Mapping[str, str] | None, drop: str | Sequence[str] | None) -> "Renaming":
        """Return the renaming that a call's arguments state. `drop` may be one text with commas."""
        dropped = [name.strip() for name in drop.split(",") if name.strip()] if isinstance(drop, str) else drop
        try:
            return msgspec.convert({"rename": rename or {}, "drop": dropped or ()}, cls)
        except msgspec.ValidationError as error:
            message = "`rename=...` gives each old name its new one, and `drop=...` lists other names."
            raise Problem(None, None, f"{message} {error}.") from None

    @property
    def in_words(self) -> str:
        """What it does, the same in whatever order that was stated."""
        renamed = [f"{old} to {new}" for old, new in sorted(self.rename.items())]
        return ", ".join([*renamed, *(f"{name} dropped" for name in sorted(set(self.drop)))]) or NO_RENAMING

    def name_of(self, name: str) -> str | None:
        """Return the task's name for one of the file's, or None if that is dropped."""
        return None if name in self.drop else self.rename.get(name, name)

    def applied_to(self, corpus: Corpus) -> Corpus:
        """Return the corpus under the new names. A dropped entity takes its relations with it."""
        if not self.rename and not self.drop:
            return corpus
        return replace(corpus, sentences=[self._pair(s) if isinstance(s, Pair) else self._sentence(s) for s in corpus])

    def _sentence(self, sentence: Sentence) -> Sentence:
        """Where two entities or two relations become one, it has the higher of their probabilities."""
        spans = [new for span in sentence.view("all") if (new := self._span(span))]
        scores = {new: sentence.scores[span] for span in _rising(sentence.scores) if (new := self._span(span))}
        relations = [kept for relation in sentence.relations if (kept := self._relation(relation))]
        chances = sentence.relation_scores
        relation_scores = {kept: chances[each] for each in _rising(chances) if (kept := self._relation(each))}
        flaws = {new: flaw for span, flaw in sentence.flaws.items() if (new := self._span(span))}
        ids = {name: new for name, span in sentence.entity_ids.items() if (new := self._span(span))}
        renamed = sentence.with_spans(spans, scores).with_relations(relations, relation_scores)
        return msgspec.structs.replace(renamed, flaws=flaws or NOTHING, entity_ids=ids or NOTHING)

    def _span(self, span: Span) -> Span | None:
        name = self.name_of(span.type)
        return span_of(name, span.pieces) if name else None

    def _relation(self, relation: Relation) -> Relation | None:
        label, head, tail = self.name_of(relation.label), self._span(relation.head), self._span(relation.tail)
        return Relation(label, head, tail, relation.reach) if label is not None and head and tail else None

    def _pair(self, pair: Pair) -> Pair:
        """A pair's labels exclude one another, so the probabilities of two that become one add up."""
        if pair.label in self.drop:
            message = f"a pair needs a label, so {pair.label} cannot be dropped. Rename it to the negative label."
            raise Problem(pair.path, pair.line(), message)
        probabilities: dict[str, float] = {}
        for label, probability in pair.probabilities.items():
            if name := self.name_of(label):
                probabilities[name] = probabilities.get(name, 0.0) + probability
        first, second = (
            msgspec.structs.replace(mention, type=mention.type and self.name_of(mention.type))
            for mention in (pair.subject, pair.object)
        )
        labelled = pair.with_label(pair.label and self.name_of(pair.label), probabilities)
        return msgspec.structs.replace(labelled, subject=first, object=second)


def _rising(scores: Mapping[T, float]) -> list[T]:
    return sorted(scores, key=scores.__getitem__)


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
            names = {own: spelled[own.casefold()] for own in ours.types - theirs.types if own.casefold() in spelled}
            message += f" {_how_to_rename(ours, dict(_names_for_the_same_words(ours, theirs).keys()) | names)}"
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
        if is_other_tag_set or times >= MANY_MENTIONS or look_alike(name, other):
            message = (
                f"has {name} where {theirs.corpus.path} has {other}, so those would never match. Its types are "
                f"{', '.join(sorted(ours.types))}, and that file's are {', '.join(sorted(theirs.types))}. "
                f"Give both files the same names for their types. {_how_to_rename(ours, dict(suspects.keys()))}"
            )
            raise _problem_at(ours, name, message)


def _how_to_rename(typed: Typed, names: Mapping[str, str]) -> str:
    table = ", ".join(f"{_toml_key(old)} = {json.dumps(new, ensure_ascii=False)}" for old, new in sorted(names.items()))
    heading = f"[files.{json.dumps(typed.corpus.path, ensure_ascii=False)}]"
    return f"Use `rename=...`, or write rename = {{ {table} }} under {heading} in harness.toml."


def _toml_key(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else json.dumps(name, ensure_ascii=False)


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


def look_alike(name: str, other: str) -> bool:
    """Whether two names differ only in their capitals, or one abbreviates the other."""
    short, long = sorted((name.casefold(), other.casefold()), key=len)
    return short == long or (
        len(short) >= SHORTEST_ABBREVIATION and long.startswith(short) and long[len(short) :].isalpha()
    )


def _problem_at(typed: Typed, name: str, message: str) -> Problem:
    """Return a problem at the first mention of this type."""
    corpus = typed.corpus
    if typed.of_relations:  # these have the places of their sentences, not their own
        return Problem(corpus.path, None, message)
    sentence, span = next((s, span) for s in corpus for span in s.view("all") + s.strays if span.type == name)
    return Problem(sentence.path or corpus.path, sentence.line(span.start), message)
