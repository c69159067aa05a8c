"""The sentences that members label with confidence, to train on."""

from collections.abc import Sequence
from statistics import fmean

from scorer.corpus import Corpus, Sentence
from scorer.merge.consistent import Overlap, best_set
from scorer.merge.inputs import aligned_members, common_text, probabilities
from scorer.problem import Problem
from scorer.spans import Span

# Of the members' mean probability. On a new domain they are too timid, so an entity needs less than half.
SURE = 0.4
DOUBTFUL = 0.15


def confident_sentences(members: Sequence[Corpus], overlap: Overlap) -> Corpus:
    """Return the sentences with a sure span and no doubtful one, since a missed entity would be taught as none."""
    members = aligned_members(members)
    labelled = (_labelled(text, rest, overlap) for text, *rest in zip(common_text(members), *members, strict=True))
    corpus = Corpus([sentence for sentence in labelled if sentence], " + ".join(member.path for member in members))
    if not corpus:
        message = "has no sentence with confident entities. Give predictions by trained systems, or more text."
        raise Problem(corpus.path, None, message)
    return corpus


def _labelled(text: Sentence, versions: Sequence[Sentence], overlap: Overlap) -> Sentence | None:
    stated = [probabilities(version) for version in versions]
    means = {span: fmean(member.get(span, 0) for member in stated) for span in set().union(*stated)}
    sure = best_set({span: mean - SURE for span, mean in means.items()}, overlap)
    settled = (any(_rivals(span, kept, overlap) for kept in sure) for span in means if means[span] > DOUBTFUL)
    return text.with_spans(sure) if sure and all(settled) else None


def _rivals(one: Span, other: Span, overlap: Overlap) -> bool:
    """Whether at most one of the two can be right."""
    clash = overlap == "none" or one.type == other.type or (overlap == "nested" and one[1:] == other[1:])
    return clash and one.overlaps(other)
