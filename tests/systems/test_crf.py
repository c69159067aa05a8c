"""The vectorised CRFs against pytorch-crf's own, and their marginals against enumeration."""

import copy
from itertools import product

import pytest
import torch
from seqeval.metrics.sequence_labeling import get_entities

from scorer import Sentence, Span, Task
from systems.heads.crf import IMPOSSIBLE, CrfHead
from systems.heads.head import CANDIDATE_FLOOR, HeadSpec
from systems.heads.tags import tag_tensor

LENGTHS = [5, 1, 3]
MASK = torch.arange(5) < torch.tensor(LENGTHS).unsqueeze(1)
GOLD = [(Span("X", 0, 3), Span("X", 3, 5), Span("Y", 1, 2)), (Span("Y", 0, 1),), ()]


@pytest.fixture(params=range(4))
def case(request):
    """Our head, a copy whose library CRFs hold the constraints themselves, and word vectors."""
    torch.manual_seed(request.param)
    head = CrfHead(HeadSpec(6, Task("t", ("X", "Y")), 3, CrfHead.Settings()))
    for parameter in head.parameters():
        parameter.data.normal_(std=0.7)
    library = copy.deepcopy(head)
    for crf in library.crfs:
        crf.start_transitions.data[2] = crf.transitions.data[0, 2] = IMPOSSIBLE
    return head, library, torch.randn(3, 5, 6)


def spans_of(path, kind):
    return {Span(kind, a, b + 1) for _, a, b in get_entities([("O", "B-T", "I-T")[tag] for tag in path])}


def test_loss_and_gradients(case):
    head, library, words = case
    ours = head.loss(words, MASK, [Sentence((), spans) for spans in GOLD])
    emissions, tags = library.logits(words), tag_tensor(GOLD, head.index, MASK)
    theirs = -sum(crf(emissions[:, :, at], tags[:, :, at], MASK) for at, crf in enumerate(library.crfs))
    torch.testing.assert_close(ours, theirs)
    (ours + theirs).backward()
    for one, other in zip(head.parameters(), library.parameters(), strict=True):
        torch.testing.assert_close(one.grad, other.grad)


@torch.no_grad()
def test_paths(case):
    head, library, words = case
    paths = [crf.decode(library.logits(words)[:, :, at], MASK) for at, crf in enumerate(library.crfs)]
    expected = [spans_of(x, "X") | spans_of(y, "Y") for x, y in zip(*paths, strict=True)]
    assert [set(found.spans) for found in head.decode(words, MASK)] == expected


@torch.no_grad()
def test_span_marginals(case):
    head, library, words = case
    for row, found in enumerate(head.decode(words, MASK)):
        marginals = {}
        paths = torch.tensor(list(product(range(3), repeat=LENGTHS[row])))
        for at, crf in enumerate(library.crfs):
            emissions = library.logits(words)[row, : LENGTHS[row], at].expand(len(paths), -1, -1)
            for path, chance in zip(
                paths.tolist(), crf(emissions, paths, reduction="none").exp().tolist(), strict=True
            ):
                for span in spans_of(path, "XY"[at]):
                    marginals[span] = marginals.get(span, 0) + chance
        expected = {span: p for span, p in marginals.items() if p >= CANDIDATE_FLOOR or span in found.spans}
        assert found.scores == pytest.approx(expected, abs=1e-5)
