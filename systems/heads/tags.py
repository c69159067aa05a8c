"""Converting between spans and BIO tensors, for the heads that are trained on tags."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from scorer import Span
from systems.heads.head import CANDIDATE_FLOOR, Found
from systems.runtime.hardware import sent

OUTSIDE, BEGIN, INSIDE = 0, 1, 2


class Chain(NamedTuple):
    """The probabilities whose product is a span's probability. Each is (batch, words, types).

    `opens` is the probability that an entity opens at a word. The others are the probabilities that an entity goes on
    to the next word, from its first word and from a later one.
    """

    opens: Tensor
    first_goes_on: Tensor
    later_goes_on: Tensor


def tag_names(types: Iterable[str]) -> list[str]:
    """Return the B and the I tag of each type in turn, which is the order of a head's outputs."""
    return [f"{prefix}-{kind}" for kind in types for prefix in "BI"]


def tag_tensor(spans: Sequence[Iterable[Span]], index: Mapping[str, int], mask: Tensor) -> Tensor:
    """Return OUTSIDE, BEGIN or INSIDE as (batch, words, types). Spans of types not in `index` are left out."""
    cells = np.zeros((*mask.shape, len(index)), np.int64)
    for row, sentence in enumerate(spans):
        for kind, start, end in sentence:
            if kind in index:
                cells[row, start:end, index[kind]] = INSIDE
                cells[row, start, index[kind]] = BEGIN
    return sent(torch.as_tensor(cells), mask.device)


def tag_counts(spans: Iterable[Span], index: Mapping[str, int], words: int) -> Tensor:
    """Return how many of the `words` have each tag, as (types, 3). A half is added, so that no tag is impossible."""
    counts = [[words + 0.5, 0.5, 0.5] for _ in index]
    for span in spans:
        if span.type in index:
            row = counts[index[span.type]]
            row[OUTSIDE] -= span.length
            row[BEGIN] += 1
            row[INSIDE] += span.length - 1
    return torch.tensor(counts).view(-1, 3)


def independent_chain(begin: Tensor, inside: Tensor, mask: Tensor) -> Chain:
    """Return the chain of tags that are drawn word by word with these probabilities (batch, words, types).

    An `I` after an `O` opens an entity.
    """
    begin, inside = begin * mask.unsqueeze(2), inside * mask.unsqueeze(2)
    edge = torch.zeros_like(begin[:, :1])
    outside_before = 1 - torch.cat([edge, (begin + inside)[:, :-1]], dim=1)
    goes_on = torch.cat([inside[:, 1:], edge], dim=1)
    return Chain(begin + inside * outside_before.clamp(min=0), goes_on, goes_on)


def well_formed_chain(outside: Tensor, begin: Tensor, inside: Tensor, mask: Tensor) -> Chain:
    """Return the chain of tags that are drawn with these log weights, given that every `I` continues an entity.

    `begin` and `inside` are (batch, words, types). `outside` has that shape too where each type has tags of its own,
    and is (batch, words, 1) where a word has one tag for all.
    """
    one_tag_per_word = outside.size(2) == 1
    begin, inside = ((tag - outside).masked_fill(~mask.unsqueeze(2), -torch.inf) for tag in (begin, inside))
    future = torch.zeros_like(begin[:, 0])  # the log weight of all that follows an entity's word, over that after an O
    opens, goes_on = [], [future]
    for opening, going_on in zip(begin.unbind(1)[::-1], inside.unbind(1)[::-1], strict=True):
        opening = opening + future
        free = softplus(opening.logsumexp(1, keepdim=True) if one_tag_per_word else opening)
        going_on = going_on + future - free
        opens.append((opening - free).exp())  # if no entity goes on into this word
        goes_on.append(going_on.sigmoid())
        future = softplus(going_on)
    opens, goes_on = opens[::-1], goes_on[-2::-1]
    carried = torch.zeros_like(future)
    for word, going_on in enumerate(goes_on):
        opens[word] = opens[word] * (1 - (carried.sum(1, keepdim=True) if one_tag_per_word else carried)).clamp(min=0)
        carried = (carried + opens[word]) * going_on
    onward = torch.stack(goes_on, dim=1)
    return Chain(torch.stack(opens, dim=1), onward, onward)


def likely_spans(outside: Tensor, begin: Tensor, inside: Tensor, mask: Tensor, labels: Sequence[str]) -> list[Found]:
    """Return the spans that are more likely than not. Two spans that exclude each other cannot both be so likely."""
    chain = well_formed_chain(outside, begin, inside, mask)
    found = found_spans(torch.zeros_like(chain.opens, dtype=torch.long), chain, mask, labels)
    return [Found([span for span, probability in scores.items() if probability > 0.5], scores) for _, scores in found]


@torch.no_grad()
def found_spans(tags: Tensor, chain: Chain, mask: Tensor, labels: Sequence[str]) -> list[Found]:
    """Decode `tags` (batch, words, types) as conlleval does, and score those spans and the candidates by `chain`."""
    tags = (tags * mask.unsqueeze(2)).cpu()
    opens = (chain.opens * mask.unsqueeze(2)).cpu()
    before = torch.cat([torch.zeros_like(tags[:, :1]), tags[:, :-1]], dim=1)
    starts = (tags == BEGIN) | ((tags == INSIDE) & (before == OUTSIDE))
    tag, is_start, opening = tags.numpy(), starts.numpy(), opens.numpy()
    first, later = chain.first_goes_on.numpy(force=True), chain.later_goes_on.numpy(force=True)
    lengths = mask.sum(1).tolist()

    found = [Found([], {}) for _ in lengths]
    for row, start, kind in (starts | (opens >= CANDIDATE_FLOOR)).nonzero().tolist():
        chosen_end = 0
        if is_start[row, start, kind]:
            chosen_end = start + 1
            while chosen_end < lengths[row] and tag[row, chosen_end, kind] == INSIDE:
                chosen_end += 1
            found[row].spans.append(Span(labels[kind], start, chosen_end))
        reaches_end = opening.item(row, start, kind)  # the probability that the entity is at least this long
        for end in range(start + 1, lengths[row] + 1):
            if end == lengths[row]:
                goes_on = 0.0
            elif end == start + 1:
                goes_on = first.item(row, end - 1, kind)
            else:
                goes_on = later.item(row, end - 1, kind)
            if end == chosen_end or reaches_end * (1 - goes_on) >= CANDIDATE_FLOOR:
                found[row].scores[Span(labels[kind], start, end)] = reaches_end * (1 - goes_on)
            reaches_end *= goes_on
            if reaches_end < CANDIDATE_FLOOR and end >= chosen_end:
                break
    return found
