import random
import shutil
from functools import partial
from itertools import product

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from scorer import Problem
from systems.encoding import subwords
from systems.encoding.arabic import normalise
from systems.encoding.batching import padded_batches, training_batches
from systems.encoding.encoder import Encoder
from systems.encoding.kept_tokenizers import keeping_tokenizers
from systems.encoding.pretrained import load_pretrained
from systems.encoding.subwords import SubwordSplitter
from systems.settings import Encoding


@pytest.fixture(scope="module")
def bert(encoder):
    return Encoder(*load_pretrained(str(encoder), transformers.AutoModel)[:2], Encoding())


@torch.no_grad()
def test_a_word_is_its_first_subword_as_transformers_gives_it(bert):
    words = ["Hello", "نابلس", "a.b", "x"]
    inputs = bert.tokenizer(words, is_split_into_words=True, return_tensors="pt")
    expected = bert.model(**inputs)[0][0, [inputs.word_ids().index(at) for at in range(4)]]
    vectors, mask = bert(bert.split([["a", "longersentence"] * 4, words]))
    torch.testing.assert_close(vectors[1][mask[1]], expected)


@torch.no_grad()
def test_a_pooled_word_is_the_mean_over_its_subwords_and_four_layers(bert):
    config = transformers.BertConfig(**bert.model.config.to_dict() | {"num_hidden_layers": 8})
    deep = Encoder(transformers.BertModel(config).eval(), bert.tokenizer, Encoding(word_vector="pooled"))
    words = ["Hello", "نابلس", "a.b", "x"]
    inputs = bert.tokenizer(words, is_split_into_words=True, return_tensors="pt")
    states = torch.cat(deep.model(**inputs, output_hidden_states=True).hidden_states[2::2]).mean(0)
    expected = [states[slice(*inputs.word_to_tokens(at))].mean(0) for at in range(4)]
    vectors, mask = deep(deep.split([["a", "longersentence" * 3] * 4, words]))
    torch.testing.assert_close(vectors[1][mask[1]], torch.stack(expected), atol=1e-4, rtol=0)


@given(st.lists(st.text("abc", min_size=1, max_size=30), min_size=1, max_size=30), st.integers(8, 40))
def test_every_word_is_in_exactly_one_window(bert, words, limit):
    [windows] = SubwordSplitter(bert.tokenizer, limit, True)([words])
    firsts = [window.ids[at] for window in windows for at in window.firsts]
    assert bert.tokenizer.convert_ids_to_tokens(firsts) == [word[0] for word in words]
    assert max(len(window.ids) for window in windows) <= limit
    assert all(first < end < len(w.ids) for w in windows for first, end in zip(w.firsts, w.ends, strict=True))


def test_windows_overlap_so_that_words_have_context_on_both_sides(bert):
    [windows] = bert.split([["a"] * 200])
    assert all(window.firsts[0] > 4 and window.firsts[-1] < 35 for window in windows[1:-1])


@pytest.mark.parametrize("word", ["\u200f", "\u200b", "\ufeff", "ـ"])
def test_a_word_without_subwords_is_unknown_and_shifts_nothing(bert, word):
    [[window]] = bert.split([["a", word, "b"]])
    assert bert.tokenizer.convert_ids_to_tokens([window.ids[at] for at in window.firsts]) == ["a", "[UNK]", "b"]


def test_arabic_normalisation():
    assert [normalise(word) for word in ("نَابُلْس", "نابـــلس", "ﻧﺎﺑﻠﺲ", "أحمد", "½")] == ["نابلس"] * 3 + ["أحمد", "½"]


def test_an_encoder_that_cannot_be_found_says_how_to_name_a_local_one():
    with pytest.raises(Problem, match=r"(?s)no/such-encoder: could not be downloaded.*encoder='FOLDER'"):
        load_pretrained("no/such-encoder", transformers.AutoModel)


@given(st.lists(st.integers(1, 300), min_size=1, max_size=80))
def test_batches_hold_every_sentence_once(sizes):
    padded = padded_batches(sizes, 500, 30)
    for batches in (padded, training_batches(sizes, 8, random.Random(0))):
        assert sorted(index for batch in batches for index in batch) == list(range(len(sizes)))
    for batch in padded:
        area = len(batch) * max(sizes[index] for index in batch)
        assert area <= min(500, 30 + sum(sizes[index] for index in batch))


def test_remembered_words_are_split_as_each_splitter_would_split_them(encoder, monkeypatch):
    monkeypatch.setattr(subwords, "KNOWN_WORDS", 3)
    texts = [["نَابُلْس", "a"], ["a", "spelledoutatlength", "b"], ["نَابُلْس", "c", "spelledoutatlength"]]
    load = partial(transformers.AutoTokenizer.from_pretrained, encoder)
    common = load()
    for text, limit, normalises in product(texts, (8, 40), (False, True)):
        assert SubwordSplitter(common, limit, normalises)([text]) == SubwordSplitter(load(), limit, normalises)([text])
    assert all(len(known) <= 3 + 3 for known in subwords._KNOWN[common].values())


def test_a_command_shares_a_tokenizer_only_while_it_is_the_same(encoder, tmp_path):
    def tokenizer_of(folder):
        return load_pretrained(str(folder), transformers.AutoModel)[1]

    copy = shutil.copytree(encoder, tmp_path / "copy")
    with keeping_tokenizers():
        first = tokenizer_of(encoder)
        assert tokenizer_of(copy) is first
        first.add_tokens(["brandnew"])
        assert "brandnew" not in tokenizer_of(encoder).get_vocab()
        first.save_pretrained(copy)
        assert "brandnew" in tokenizer_of(copy).get_vocab()
    assert tokenizer_of(encoder) is not tokenizer_of(encoder)
