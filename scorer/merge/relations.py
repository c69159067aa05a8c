"""The relations of documents in a merge: their vote, and putting chosen ones onto the merged entities."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from scorer.corpus import Corpus, Sentence
from scorer.metric.links import End, Link, typed_links, written_links
from scorer.metric.rules import metric_of
from scorer.relation import Relation
from scorer.spans import Span
from scorer.task import Task
from scorer.type_names import require_same_label_names


class Joiner:
    """Turns links into relations between the merged entities. A link with an end that is no such entity is dropped."""

    def __init__(self, merged: Sequence[Sentence], members: Sequence[Corpus]) -> None:
        self.merged = [_with_flaws(one, versions) for one, *versions in zip(merged, *members, strict=True)]
        uses: Counter[End] = Counter()
        for member in members:
            for at, sentence in enumerate(member):
                uses.update(end for link in written_links(sentence, at) for end in link.ends)
        # Of several entities on the same words, a relation gets the one that the members' relations use most.
        self.entities: dict[End, Span] = {}
        for at, sentence in enumerate(merged):
            for span in sorted(sentence.view("all"), key=lambda span: (-uses[End.of(at, span)], span.type)):
                self.entities.setdefault(End(at, span.pieces), span)

    def joins(self, head: End, tail: End) -> bool:
        return head in self.entities and tail in self.entities

    def sentence(self, at: int, kept: Iterable[Link], scores: Mapping[Link, float]) -> Sentence:
        """Return the merged sentence with this number, given the untyped links whose head is in it."""
        relations = [self._relation(link) for link in sorted(kept, key=_by_place) if self.joins(*link.ends)]
        chances = {
            self._relation(link): scores[link] for link in sorted(scores, key=_by_place) if self.joins(*link.ends)
        }
        return self.merged[at].with_relations(relations, chances)

    def _relation(self, link: Link) -> Relation:
        head, tail = self.entities[link.head], self.entities[link.tail]
        return Relation(link.label, head, tail, link.tail.sentence - link.head.sentence)


def with_voted_relations(
    merged: Sequence[Sentence], members: Sequence[Corpus], votes: Sequence[int], needed: int, task: Task | None
) -> list[Sentence]:
    """Give the merged entities each relation that has the votes needed. Its score is its share of the votes.

    Members agree on a relation if its label and both spans are the same, whatever the types. Where the test set gives
    the pairs and each needs a label, the label with the most votes is always enough.
    """
    metric, pairs_given = metric_of(task, "relations"), bool(task and task.given == "pairs")
    if pairs_given:
        metric = replace(metric, symmetric=())  # each direction that is asked needs its own answer
    require_same_label_names(members, task)
    tally: Counter[Link] = Counter()
    as_written: set[Link] = set()
    for member, count in zip(members, votes, strict=True):
        own = {link.untyped() for links in typed_links(member.sentences, metric) for link in links}
        tally.update(dict.fromkeys(own, count))
        as_written.update(link.untyped() for at, one in enumerate(member) for link in written_links(one, at))
    usual: Counter[str] = Counter()
    by_pair = defaultdict(list)
    for link, count in (+tally).items():
        usual[link.label] += count
        by_pair[link.ends].append(link)
    shares: list[dict[Link, float]] = [{} for _ in merged]
    for links in by_pair.values():
        links.sort(key=lambda link: (-tally[link], -usual[link.label], link.label))
        kept = [link for link in links if tally[link] >= needed]
        if pairs_given:
            kept = kept or links[:1]
        for link in kept[:1] if metric.last_label_only else kept:
            written = link if link in as_written else link.reversed()
            shares[written.head.sentence][written] = tally[link] / sum(votes)
    joiner = Joiner(merged, members)
    return [joiner.sentence(at, own, own) for at, own in enumerate(shares)]


def _with_flaws(merged: Sentence, versions: Sequence[Sentence]) -> Sentence:
    """A badly written mention goes into the upload as it was given."""
    flaws = {span: flaw for version in versions for span, flaw in version.flaws.items() if span in merged.view("all")}
    return replace(merged, flaws=flaws) if flaws else merged


def _by_place(link: Link) -> tuple[End, End, str]:
    return link.head, link.tail, link.label
