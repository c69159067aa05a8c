"""The recurrences in logarithmic depth: their results at every length, and the operations that they send."""

from itertools import accumulate

import pytest
import torch

from benchmarks.tensor_operations import lay_out, operations, step_operations
from scorer import Task
from systems import registry
from systems.heads.head import HeadSpec
from systems.heads.scan import joined, product, scan
from systems.heads.tags import one_tag_chain, well_formed_chain


@pytest.mark.parametrize("count", range(1, 18))
def test_against_a_loop_of_matrix_products(count):
    torch.manual_seed(count)
    first, *steps = torch.rand(count + 1, 3, 3)
    stacked = torch.stack(steps, dim=2)[..., None, None]
    states = scan(first[..., None, None, None], stacked, product)[..., 0, 0].unbind(2)
    torch.testing.assert_close(states, tuple(accumulate(steps, torch.matmul, initial=first)))
    torch.testing.assert_close(first @ joined(stacked, product)[..., 0, 0], states[-1])


@pytest.mark.parametrize("words", [1, 2, 7, 1001])
def test_with_one_type_the_scan_agrees_with_the_loop_in_float64(words):
    torch.manual_seed(words)
    logits, mask = 8 * torch.randn(2, words, 3), torch.arange(words) < torch.tensor([[words], [words // 2 + 1]])
    begin, inside = (logits[..., 1:] - logits[..., :1]).split(1, dim=2)
    ours, looped = well_formed_chain(begin, inside, mask), one_tag_chain(logits.softmax(2), mask)
    torch.testing.assert_close(ours, looped, atol=1e-5, rtol=0)


@pytest.mark.parametrize("system", ["crf", "sigmoid", "softmax", "flat"])
@torch.no_grad()
def test_sixteen_times_the_words_are_decoded_with_under_twice_the_operations(system):
    kind = registry.find(system).head_class()
    head = kind(HeadSpec(4, Task("t", ("X", "Y")), 3, kind.Settings()))
    short, long = (operations(head.decode, torch.zeros(1, n, 4), torch.ones(1, n, dtype=torch.bool)) for n in (32, 512))
    assert long < 2 * short


def test_a_crfs_training_step_sends_little_more_than_a_sigmoids(tmp_path):
    project = lay_out(tmp_path)
    assert step_operations(project, tmp_path, "crf") <= 1.3 * step_operations(project, tmp_path, "sigmoid")
