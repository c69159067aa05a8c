"""What two corpora of different texts show about whether they follow one set of guidelines."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Set
from difflib import SequenceMatcher
from typing import NamedTuple

from scorer.corpus import Corpus
from scorer.task import built_in_tasks
from scorer.type_names import FEW_MENTIONS, MANY_MENTIONS, look_alike

# Parts of one corpus lack some of each other's rare types. Guidelines differ once the types that a file lacks make up
# this share of the other's mentions, and the smaller file would be expected to have this many of them.
LACKING_SHARE = 0.1
LACKING_MENTIONS = 20


class TagSet:
    """A corpus's types, with how often each occurs and the types that each name is given."""

    def __init__(self, corpus: Corpus) -> None:
        self.counts = Counter(kind for sentence in corpus for kind in sentence.types)
        self.types_of: dict[str, set[str]] = defaultdict(set)
        for sentence in corpus:
            for span in sentence.view("all"):
                self.types_of["".join(sentence.tokens[span.start : span.end]).casefold()].add(span.type)

    def lacks_much_of(self, other: "TagSet", types: Iterable[str]) -> bool:
        """Whether chance cannot explain that this corpus has none of these types, which the other has."""
        share = sum(other.counts[kind] for kind in types) / max(other.counts.total(), 1)
        return share >= LACKING_SHARE and share * min(self.counts.total(), other.counts.total()) >= LACKING_MENTIONS


class Match(NamedTuple):
    """The task's type that one of another corpus's stands for, or None, with the evidence in words."""

    type: str | None
    why: str


def match_of(kind: str, theirs: TagSet, ours: TagSet, labels: Set[str]) -> Match | None:
    """Return what a type of `theirs` should become, or None where nothing speaks against its own name.

    The evidence is its name, and the types that `ours` gives to the same words. `labels` are the task's.
    """
    names = [name for name, types in theirs.types_of.items() if kind in types and name in ours.types_of]
    given = Counter(other for name in names for other in sorted(ours.types_of[name]))
    free = [other for other in sorted(labels) if other not in theirs.counts and not _are_both_known(kind, other)]
    alike = [other for other in free if look_alike(kind, other)]
    if kind in ours.counts:
        namesake = kind
    else:
        namesake = max(alike, key=lambda other: (given[other], SequenceMatcher(a=kind, b=other).ratio()), default="")
    evidence = ", ".join(f"{count} as {other}" for other, count in given.most_common(3))
    evidence = f"of its {len(names)} names in both files, the task's data has {evidence}"
    if namesake and len(names) >= MANY_MENTIONS and 2 * given[namesake] < len(names):
        return Match(None, f"{kind} is not the task's {namesake}: {evidence}")
    if namesake:
        return None if namesake == kind else Match(namesake, f"{kind} looks like the task's {namesake}")
    likeliest = max(free, key=given.__getitem__, default="")
    enough = MANY_MENTIONS if kind in labels else FEW_MENTIONS
    if len(names) >= enough and 2 * given[likeliest] > len(names):
        return Match(likeliest, f"{kind} looks like the task's {likeliest}: {evidence}")
    return None if kind in labels else Match(None, f"{kind} is not a type of the task")


def _are_both_known(one: str, other: str) -> bool:
    return any(task.fits([one, other]) for task in built_in_tasks().values())
