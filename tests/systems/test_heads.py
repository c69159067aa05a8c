import math
import shutil
from collections import Counter
from itertools import pairwise, product

import pytest
import torch
from msgspec.structs import replace
from seqeval.metrics.sequence_labeling import get_entities

from scorer import Sentence, Span, Task, load_task, read, score
from scorer.corpus import Corpus
from systems import load, registry
from systems.heads.flat import FlatHead
from systems.heads.globalpointer import KEY_SIZE, GlobalPointerHead, summed_terms
from systems.heads.head import CANDIDATE_FLOOR, HeadSpec
from systems.heads.sigmoid import SigmoidHead
from systems.heads.softmax import SoftmaxHead
from systems.heads.system import HeadSystem

HEADS = [name for name in registry.BUILT_IN if isinstance(registry.find(name), HeadSystem)]


class Published(registry.find("sigmoid").Settings):
    word_terms: bool = False


SPEC = HeadSpec(4, Task("t", ("X",)), 3, Published(decoding="argmax"))


@pytest.fixture(scope="module", params=HEADS)
def trained(request, train, tmp_path_factory, quick, nested):
    """A run that was moved after training, and whose encoder is gone."""
    folder = tmp_path_factory.mktemp(request.param)
    encoder = shutil.copytree(quick.encoder, folder / "encoder")
    settings = replace(quick, encoder=str(encoder), epochs=25, patience=25, dropout=0.0, encoder_dropout=0.0)
    manifest = train(folder / "run", request.param, read(nested), read(nested), None, settings)
    shutil.rmtree(encoder)
    return manifest, load((folder / "run").rename(folder / "moved"))


def test_overfits_a_nested_set_and_predicts_the_same_once_loaded(trained, nested):
    manifest, tagger = trained
    gold = read(nested)
    predicted = list(tagger.predict(gold))
    for ours, theirs in zip(predicted, gold, strict=True):
        expected = set(theirs.view("all" if manifest.system == "globalpointer" else "outer"))
        if manifest.system in ("flat", "joint"):
            expected = {span for span in expected if not any(o != span and o.contains(span) for o in expected)}
        assert set(ours.view("all")) == expected
    assert score(Corpus(predicted), gold).overall.f1 == manifest.dev_f1


def test_a_sentence_gets_the_same_result_alone_and_in_a_batch(trained, nested):
    _, tagger = trained
    windows = tagger.encoder.split([sentence.tokens for sentence in read(nested)])
    with torch.no_grad():
        for sentence, together in zip(windows, tagger.head.decode(*tagger.encoder(windows)), strict=True):
            [alone] = tagger.head.decode(*tagger.encoder([sentence]))
            assert alone.spans == together.spans
            assert alone.scores == pytest.approx(together.scores, abs=1e-4)


def test_a_sentence_of_20_000_words(trained, nested):
    tokens = tuple(token for sentence in read(nested) for token in sentence.tokens) * 400
    empty, long = trained[1].predict([Sentence(()), Sentence(tokens[:20_000])])
    assert (empty.spans, len(long.tokens)) == ((), 20_000)
    assert max(span.end for span in long.spans) > 19_900


@pytest.mark.parametrize("system", ["softmax", "joint"])
def test_subtypes_are_learnt(system, train, tmp_path, quick, fine):
    settings = replace(quick, epochs=40, patience=40, batch_size=8, dropout=0.0, encoder_dropout=0.0)
    assert train(tmp_path / "run", system, read(fine), read(fine), load_task("wojood-fine"), settings).dev_f1 == 1


@pytest.mark.parametrize("system", HEADS)
def test_class_weights_favour_rare_types_and_priors_say_outside(system):
    head = (kind := registry.find(system).head_class())(HeadSpec(4, Task("t", ("X", "Y")), 1, kind.Settings()))
    common, rare = (Sentence(tuple("abcdef"), (Span(kind, 0, 1),)) for kind in "XY")
    head.start_at_prior([common] * 9 + [rare])
    words, mask = torch.zeros(1, 6, 4), torch.ones(1, 6, dtype=torch.bool)
    assert head.decode(words, mask)[0].spans == []
    plain = head.loss(words, mask, [rare])
    head.weigh_classes([common] * 9 + [rare])
    assert head.class_weights.tolist() == pytest.approx([5 / 6, 5 / 2])
    assert head.loss(words, mask, [rare]) > 1.5 * plain


@pytest.mark.parametrize("size", [1, 5, 16, 37])
def test_globalpointer_against_the_formula_pair_by_pair(size):
    torch.manual_seed(0)
    head, words, mask = GlobalPointerHead(SPEC), torch.randn(1, size, 4), torch.ones(1, size, dtype=torch.bool)
    halves = head.projection(words[0]).view(size, 2, 2, -1)
    queries, keys = torch.complex(halves[:, :, 0], halves[:, :, 1]).unbind(1)
    speeds = 10_000 ** (-torch.arange(0, KEY_SIZE, 2) / KEY_SIZE)
    expected = {
        (a, b): (queries[a].conj() * keys[b] * torch.exp(1j * (b - a) * speeds)).real.sum().item() / KEY_SIZE**0.5
        for a in range(size)
        for b in range(a, min(size, a + head.band))
    }
    scores = head.scores(words, mask)[0, 0]
    assert {(a, a + n): scores[a, n].item() for a, n in scores.isfinite().nonzero().tolist()} == pytest.approx(
        expected, abs=1e-5
    )
    loss = math.log(1 + math.exp(-expected.pop((0, 0)))) + math.log(1 + sum(map(math.exp, expected.values())))
    assert head.loss(words, mask, [Sentence((), (Span("X", 0, 1),))]).item() == pytest.approx(loss, abs=1e-4)


@torch.no_grad()
def test_softmax_span_probabilities_against_enumeration():
    torch.manual_seed(0)
    head, words = SoftmaxHead(SPEC), 3 * torch.randn(1, 5, 4)
    chances = head.logits(words)[0, :, 0].softmax(1).tolist()
    marginals = {}
    for path in product(range(3), repeat=5):
        for _, start, last in get_entities([("O", "B-X", "I-X")[tag] for tag in path]):
            chance = math.prod(row[tag] for row, tag in zip(chances, path, strict=True))
            marginals[Span("X", start, last + 1)] = marginals.get(Span("X", start, last + 1), 0) + chance
    [found] = head.decode(words, torch.ones(1, 5, dtype=torch.bool))
    assert found.scores == pytest.approx({span: p for span, p in marginals.items() if p >= CANDIDATE_FLOOR}, abs=1e-5)


def test_where_b_and_i_both_pass_the_likelier_wins():
    head = SigmoidHead(SPEC)
    head.output = torch.nn.Identity()
    logits = torch.tensor([[[2.0, 1], [1, 2], [2, 1], [-1, -1], [-1, 1]]])
    [found] = head.decode(logits, torch.ones(1, 5, dtype=torch.bool))
    assert found.spans == [Span("X", 0, 2), Span("X", 2, 3), Span("X", 4, 5)]


@pytest.mark.parametrize("kind", [SoftmaxHead, SigmoidHead, FlatHead])
@torch.no_grad()
def test_span_decoding_against_all_well_formed_taggings(kind):
    torch.manual_seed(0)
    head, words = kind(HeadSpec(4, Task("t", ("X", "Y")), 3, kind.Settings())), 4 * torch.randn(2, 6, 4)
    logits, marginals = head.output(words[0, :4]), Counter()
    if kind is FlatHead:
        groups = [(("O", "B-X", "I-X", "B-Y", "I-Y"), logits)]
    else:
        rows = torch.nn.functional.pad(logits.view(4, 2, -1), (int(kind is SigmoidHead), 0)).unbind(1)
        groups = zip([("O", "B-X", "I-X"), ("O", "B-Y", "I-Y")], rows, strict=True)
    for tags, weights in groups:
        paths = {
            path: math.exp(sum(row[tags.index(tag)] for row, tag in zip(weights.tolist(), path, strict=True)))
            for path in product(tags, repeat=4)
            if all(tag[0] != "I" or tag[1:] == before[1:] for before, tag in pairwise(("O", *path)))
        }
        for path, weight in paths.items():
            for name, start, last in get_entities(list(path)):
                marginals[Span(name, start, last + 1)] += weight / sum(paths.values())
    found = head.decode(words, torch.arange(6) < torch.tensor([[4], [6]]))[0]
    assert found.scores == pytest.approx({span: p for span, p in marginals.items() if p >= CANDIDATE_FLOOR}, abs=1e-5)
    assert set(found.spans) == {span for span, p in marginals.items() if p > 0.5} != set()


def test_a_spans_word_terms_are_its_first_its_last_and_each():
    terms = torch.randn(1, 5, 6)
    first, last, each = terms[0].view(5, 3, 2).unbind(1)
    summed = summed_terms(terms, 3)[0]
    for a, b in [(start, last) for start in range(5) for last in range(start, min(5, start + 3))]:
        torch.testing.assert_close(summed[:, a, b - a], first[a] + last[b] + each[a : b + 1].sum(0))
