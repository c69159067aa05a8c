"""Converting between spans and BIO tensors, for the heads that are trained on tags."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from scorer import Span
from systems.heads.head import CANDIDATE_FLOOR, Found
from systems.heads.scan import WORDS, relative_log_product, scan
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


def well_formed_chain(begin: Tensor, inside: Tensor, mask: Tensor) -> Chain:
    """Return the chain of each type's own tags, given that every `I` continues an entity.

    `begin` and `inside` (batch, words, types) are the tags' log weights, less that of `O`.
    """
    begin, inside = (
        tag.masked_fill(~mask.unsqueeze(2), -torch.inf).transpose(0, 1).contiguous() for tag in (begin, inside)
    )
    # A word is outside an entity or in one. These steps lead from each word back to the word before it.
    zeros = torch.zeros_like(begin)
    steps = torch.stack([zeros, zeros, begin, torch.logaddexp(begin, inside)])[:, 1:].flip(WORDS).unflatten(0, (2, 2))
    after = scan(begin.new_zeros(1, 2, 1, *begin.shape[1:]), steps, relative_log_product)[0]
    future = (after[1] - after[0]).flip(WORDS)  # the log weight of all that follows an entity's word, over an O's
    opens = (begin + future).sigmoid()  # if no entity goes on into this word
    goes_on = torch.cat([(inside + future - softplus(begin + future))[1:].sigmoid(), zeros[:1]])
    # The probability that an entity goes on into a word is a linear function of that for the word before.
    lines = torch.stack([(1 - opens) * goes_on, opens * goes_on])[:, :-1]
    carried = scan(begin.new_zeros(2, 1, *begin.shape[1:]), lines, _composed)[1]
    return Chain(*(part.transpose(0, 1) for part in (opens * (1 - carried).clamp(min=0), goes_on, goes_on)))


def _composed(first: Tensor, second: Tensor) -> Tensor:
    """Return the slope and the intercept of one linear function applied after another."""
    composed = first * second[0]
    composed[1] += second[1]
    return composed


def one_tag_chain(probabilities: Tensor, mask: Tensor) -> Chain:
    """Return the chain of tags where a word has one tag for all types, given that every `I` continues an entity.

    `probabilities` (batch, words, classes) are those of O, and then of each type's B and I. A scan would multiply
    matrices over all types, at a cost of types cubed for each word. So the host, which needs the result anyway, goes
    through the words itself, and sends the device nothing for each.
    """
    # Neighbours may rule out every well-formed reading, so no tag is quite impossible.
    weights = probabilities.clamp(min=1e-30).permute(1, 2, 0).numpy(force=True).astype(np.float64, order="C")
    weights[:, 1:] *= mask.T.unsqueeze(1).numpy(force=True)
    outside, opens, goes_into = weights[:, 0], weights[:, 1::2], weights[:, 2::2]  # (words, types, batch)
    future = np.ones_like(opens[0])  # the weight of all that follows an entity's word, over that after an O
    for word in reversed(range(len(weights))):
        future /= outside[word] + (opens[word] * future).sum(0)
        opens[word] *= future  # if no entity goes on into this word
        goes_into[word] *= future
        future = 1 + goes_into[word]
    goes_on = np.zeros_like(opens)
    goes_on[:-1] = goes_into[1:] / (1 + goes_into[1:])
    carried = np.zeros_like(future)
    for opening, going_on in zip(opens, goes_on, strict=True):
        opening *= np.maximum(1 - carried.sum(0), 0)
        carried = (carried + opening) * going_on
    opening, onward = (torch.from_numpy(part.astype(np.float32)).permute(2, 0, 1) for part in (opens, goes_on))
    return Chain(opening, onward, onward)


def likely_spans(chain: Chain, mask: Tensor, labels: Sequence[str]) -> list[Found]:
    """Return the spans that are more likely than not. Two spans that exclude each other cannot both be so likely."""
    found = found_spans(torch.zeros_like(chain.opens, dtype=torch.long), chain, mask, labels)
    return [Found([span for span, probability in scores.items() if probability > 0.5], scores) for _, scores in found]


def found_spans(tags: Tensor, chain: Chain, mask: Tensor, labels: Sequence[str]) -> list[Found]:
    """Decode `tags` (batch, words, types) as conlleval does, and score those spans and the candidates by `chain`."""
    real = mask.numpy(force=True)
    tag, opening = (part.numpy(force=True) for part in (tags, chain.opens))
    first, later = chain.first_goes_on.numpy(force=True), chain.later_goes_on.numpy(force=True)
    rows, starts, kinds = places = np.unravel_index(
        np.flatnonzero(((tag != OUTSIDE) | (opening >= CANDIDATE_FLOOR)) & real[..., None]), tag.shape
    )
    follows_outside = (starts == 0) | (tag[rows, starts - 1, kinds] == OUTSIDE)
    is_start = (tag[places] == BEGIN) | ((tag[places] == INSIDE) & follows_outside)
    columns = (column.tolist() for column in (*places, is_start, opening[places], first[places]))
    lengths = real.sum(1).tolist()

    found = [Found([], {}) for _ in lengths]
    # `reaches_end` is the probability that the entity is at least this long.
    for row, start, kind, is_chosen, reaches_end, goes_on in zip(*columns, strict=True):
        (spans, scores), length, chosen_end = found[row], lengths[row], 0
        if is_chosen:
            chosen_end = start + 1
            while chosen_end < length and tag.item(row, chosen_end, kind) == INSIDE:
                chosen_end += 1
            spans.append(Span(labels[kind], start, chosen_end))
        end = start + 1
        while reaches_end >= CANDIDATE_FLOOR or end <= chosen_end:
            if end == length:
                goes_on = 0.0
            elif end > start + 1:
                goes_on = later.item(row, end - 1, kind)
            if end == chosen_end or reaches_end * (1 - goes_on) >= CANDIDATE_FLOOR:
                scores[Span(labels[kind], start, end)] = reaches_end * (1 - goes_on)
            reaches_end *= goes_on
            end += 1
    return found
