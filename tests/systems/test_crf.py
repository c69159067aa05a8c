"""The vectorised CRFs against pytorch-crf's own, and their marginals against enumeration."""

import copy
from itertools import product

import pytest
import torch
from seqeval.metrics.sequence_labeling import get_entities
from torchcrf import CRF

from scorer import Sentence, Span, Task
from systems.heads.crf import IMPOSSIBLE, CrfHead, Transitions, posterior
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
    return head, with_library_crfs(head), torch.randn(3, 5, 6)


def with_library_crfs(head):
    library = copy.deepcopy(head)
    library.crfs = torch.nn.ModuleList(CRF(3, batch_first=True) for _ in head.crfs)
    library.load_state_dict(head.state_dict())
    for crf in library.crfs:
        crf.start_transitions.data[2] = crf.transitions.data[0, 2] = IMPOSSIBLE
    return library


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


def one_type():
    """A head whose word vectors are its emission scores."""
    head = CrfHead(HeadSpec(3, Task("t", ("X",)), 3, CrfHead.Settings()))
    head.output = torch.nn.Identity()
    return head


def test_a_seed_gives_the_weights_that_it_gives_the_library():
    torch.manual_seed(0)
    ours = Transitions().state_dict()
    torch.manual_seed(0)
    torch.testing.assert_close(ours, CRF(3).state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("longest", range(1, 19))
@torch.no_grad()
def test_ties_and_each_sentences_loss_at_every_length(longest):
    """Small whole numbers add up exactly, and make many paths equally good."""
    torch.manual_seed(longest)
    head, words = one_type(), torch.randint(2, (longest, longest, 3)).float()
    for parameter in head.parameters():
        parameter.random_(2)
    [crf], mask = with_library_crfs(head).crfs, torch.ones(longest, longest, dtype=torch.bool).tril()
    best = [spans_of(path, "X") for path in crf.decode(words, mask)]
    assert [set(found.spans) for found in head.decode(words, mask)] == best
    losses = head.losses(words, mask, [Sentence((), tuple(spans)) for spans in best])
    tags = tag_tensor(best, head.index, mask)
    torch.testing.assert_close(losses[:, 0], -crf(words, tags[..., 0], mask, reduction="none"))


def test_a_long_sentence_is_as_precise_as_a_short_one():
    """The gradient of the loss gives each tag's marginal, here in float64."""
    torch.manual_seed(0)
    head, words, mask = one_type(), 20 + 3 * torch.randn(1, 1001, 3), torch.ones(1, 1001, dtype=torch.bool)
    [crf], exact = with_library_crfs(head).double().crfs, words.double().requires_grad_()
    (-crf(exact, torch.zeros_like(mask, dtype=torch.long), mask)).backward()
    with torch.no_grad():
        opens = posterior(head.steps(words, mask)).opens
        assert set(head.decode(words, mask)[0].spans) == spans_of(crf.decode(exact, mask)[0], "X")
    torch.testing.assert_close(opens[..., 0], exact.grad[..., 1].float(), atol=2e-5, rtol=0)
