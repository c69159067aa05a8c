"""A type that a corpus does not annotate is left out of every head's loss."""

import random
from itertools import product

import pytest
import torch
from msgspec.structs import replace

from scorer import Sentence, Span, Task
from systems import registry
from systems.heads.head import HeadSpec
from systems.heads.settings import HeadSettings, PlugInSettings
from systems.heads.softmax import SoftmaxHead
from systems.heads.system import HeadSystem
from systems.training.augmentation import Augmenter, name_words

TASK = Task("t", ("A", "B", "C"), {"A": ("A1",), "B": ("B1",)})
GOLD = [
    Sentence(tuple("wxyz"), (Span("A", 1, 3), Span("A1", 1, 3)), unknown=frozenset({"B", "B1", "C"})),
    Sentence(tuple("wxy"), (Span("B", 0, 1), Span("B1", 0, 1), Span("C", 2, 3))),
    Sentence(tuple("wx"), (Span("C", 0, 1),), unknown=frozenset({"A", "A1"})),
]
MASK = torch.tensor([[at < len(sentence.tokens) for at in range(4)] for sentence in GOLD])


def head_and_words(name):
    torch.manual_seed(0)
    head = registry.find(name).head_class()(HeadSpec(4, TASK, 3, PlugInSettings()))
    return head, torch.randn(3, 4, 4, requires_grad=True)


def assert_same(loss, expected, words):
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each, words, retain_graph=True)[0] for each in (loss, expected)))


@pytest.mark.parametrize("name", ["crf", "globalpointer", "hybrid", "sigmoid", "softmax"])
def test_the_loss_is_that_of_the_annotated_types_alone(name):
    head, words = head_and_words(name)
    loss, expected = head.loss(words, MASK, GOLD), 0
    for at, sentence in enumerate(GOLD):
        for part in head.modules():
            if hasattr(part, "class_weights"):
                part.class_weights = torch.tensor([float(label not in sentence.unknown) for label in TASK.labels])
        expected += head.loss(words[at : at + 1], MASK[at : at + 1], [replace(sentence, unknown=frozenset())])
    assert_same(loss, expected, words)


@pytest.mark.parametrize("name", ["flat", "joint"])
def test_one_softmax_sums_over_the_tag_sequences_that_remain_possible(name):
    head, words = head_and_words(name)
    tags = ["O", "B-A", "I-A", "B-B", "I-B", "B-C", "I-C"]
    written = [["O", "B-A", "I-A", "O"], ["B-B", "O", "B-C"], ["B-C", "O"]]
    probabilities, expected = head.output(words).softmax(2), 0
    for row, (sentence, seen) in enumerate(zip(GOLD, written, strict=True)):
        possible = [
            path
            for path in product(range(len(tags)), repeat=len(seen))
            if ["O" if tags[tag][2:] in sentence.unknown else tags[tag] for tag in path] == seen
        ]
        expected -= sum(probabilities[row, range(len(seen)), path].prod() for path in map(list, possible)).log()
    if name == "joint":
        logits = head.subtypes.logits(words).sigmoid()
        right = {(0, 1, 0, 0), (0, 2, 0, 1), (1, 0, 1, 0)}
        for cell in product(range(3), range(4), range(2), range(2)):
            if MASK[cell[:2]] and ("A1", "B1")[cell[2]] not in GOLD[cell[0]].unknown:
                expected -= (logits[cell] if cell in right else 1 - logits[cell]).log()
    assert_same(head.loss(words, MASK, GOLD), expected, words)


def test_a_head_with_its_own_loss_does_not_inherit_the_promise():
    class SameLoss(SoftmaxHead): ...

    class OwnLoss(SoftmaxHead):
        def loss(self, words, mask, gold): ...

    class Promised(OwnLoss):
        takes_unknown_types = True

    found = [HeadSystem(head, HeadSettings).takes_unknown_types() for head in (SameLoss, OwnLoss, Promised)]
    assert found == [True, False, True]


def test_augmentation_keeps_the_corpora_apart():
    own = Sentence(("Cairo", "Bank"), (Span("ORG", 0, 2), Span("GPE", 0, 1)))
    other = Sentence(("Oslo", "Bank", "in", "Cairo"), (Span("ORG", 0, 2),), unknown=frozenset({"GPE"}))
    augmenter = Augmenter([own, other], HeadSettings(swap_entities=1.0))
    for seed in range(8):
        assert augmenter.epoch(random.Random(seed)) == [own, other]
    assert name_words([own, other]) == {"GPE": ["Cairo"], "ORG": ["Bank", "Oslo"]}
