"""The families of encoder that users name, each tiny and random, with a tokenizer of its own kind."""

import io
import json
import random
import shutil
import warnings
from pathlib import Path

import pytest
import sentencepiece
import torch
import transformers
from msgspec.structs import replace
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from harness import Project
from scorer import Problem, read, score
from systems import load
from systems.encoding import pretrained
from systems.encoding.encoder import Encoder
from systems.encoding.pretrained import load_pretrained
from systems.settings import Encoding
from systems.training.resplitting import Resplitter
from tests.relations.conftest import made_up, save

TEXT = "Barack Obama visited Oslo , and he doesn't know U.S. rule 3.5 زار مدينة نابلس ."
SPECIAL = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
NAMED = dict(zip(("cls_token", "pad_token", "sep_token", "unk_token", "mask_token"), SPECIAL, strict=True))
SIZES = {"hidden_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 24}
OWN_SIZES = {
    "roberta": {"max_position_embeddings": 18},
    "electra": {"embedding_size": 24},
    "deberta-v2": {"relative_attention": True, "position_buckets": 8, "pos_att_type": ["p2c", "c2p"]},
    "modernbert": {"pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2, "cls_token_id": 0, "sep_token_id": 2},
    "qwen2": {"num_key_value_heads": 2},
    "distilbert": {"max_position_embeddings": 8},
}
FAMILIES = [
    "bert",
    "distilbert",
    "electra",
    "roberta",
    "xlm-roberta",
    "deberta-v2",
    "modernbert",
    "t5",
    "gpt2",
    "qwen2",
    "qwen3_5",
    "gemma3",
]
# These also read images, and keep the sizes of their text model in `text_config`.
TEXT_SIZES = SIZES | {"vocab_size": 900, "num_key_value_heads": 2, "head_dim": 16}
IMAGE_SIZES = {"hidden_size": 8, "intermediate_size": 8}
TWO_PARTS = {
    "qwen3_5": {
        "text_config": TEXT_SIZES
        | {"num_hidden_layers": 2, "layer_types": ["linear_attention", "full_attention"]}
        | {
            "linear_num_key_heads": 1,
            "linear_num_value_heads": 1,
            "linear_key_head_dim": 8,
            "linear_value_head_dim": 8,
        },
        "vision_config": IMAGE_SIZES | {"depth": 1, "num_heads": 1, "out_hidden_size": 24, "patch_size": 2},
    },
    "gemma3": {
        "text_config": TEXT_SIZES,
        "vision_config": IMAGE_SIZES | {"num_hidden_layers": 1, "num_attention_heads": 1},
    },
}


def byte_level(lines, split=None):
    tokenizer = Tokenizer(models.BPE())
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=not split)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, as_bytes]) if split else as_bytes
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    tokenizer.train_from_iterator(
        lines, trainers.BpeTrainer(vocab_size=500, special_tokens=SPECIAL, initial_alphabet=alphabet)
    )
    return tokenizer


def save_tokenizer(kind, folder, lines, wordpiece):
    if kind in ("bert", "distilbert", "electra"):
        transformers.AutoTokenizer.from_pretrained(wordpiece).save_pretrained(folder)
    elif kind in ("xlm-roberta", "deberta-v2", "t5"):  # as they are published: a SentencePiece model alone
        model = io.BytesIO()
        ids = {"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3} if kind == "deberta-v2" else {}
        ids = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1} if kind == "t5" else ids
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines),
            model_writer=model,
            vocab_size=110,
            hard_vocab_limit=False,
            minloglevel=2,
            **ids,
        )
        name = {"xlm-roberta": "sentencepiece.bpe.model", "deberta-v2": "spm.model", "t5": "spiece.model"}[kind]
        (folder / name).write_bytes(model.getvalue())
    elif kind in ("modernbert", *TWO_PARTS):
        tokenizer = byte_level(lines)
        tokenizer.normalizer = normalizers.NFC()
        tokenizer.post_processor = processors.TemplateProcessing(
            "<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
        )
        transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **NAMED).save_pretrained(folder)
    else:
        split = (
            pre_tokenizers.Split(Regex(r" ?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+"), "isolated") if kind == "qwen2" else None
        )
        byte_level(lines, split).model.save(str(folder))


@pytest.fixture(scope="module", params=FAMILIES)
def family(request, tmp_path_factory, encoder, nested):
    kind, folder = request.param, tmp_path_factory.mktemp(request.param)
    save_tokenizer(kind, folder, [TEXT, *(" ".join(sentence.tokens) for sentence in read(nested))], encoder)
    sizes = {"d_model": 24, "num_layers": 1, "num_heads": 2, "d_kv": 12, "d_ff": 24} if kind == "t5" else SIZES
    sizes = TWO_PARTS.get(kind) or {"vocab_size": 900} | sizes | OWN_SIZES.get(kind, {})
    config = transformers.AutoConfig.for_model(kind, **sizes)
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return folder


def our_ids(encoder, words):
    encoder.split.room = 1000
    [[window]] = encoder.split([words])
    return window.ids


def test_our_subwords_are_the_tokenizers_own_on_running_text(family):
    encoder = Encoder(*load_pretrained(str(family), transformers.AutoModel)[:2], Encoding(normalise_arabic=False))
    theirs = transformers.AutoTokenizer.from_pretrained(family)(f" {TEXT}")["input_ids"]
    assert our_ids(encoder, TEXT.split()) == theirs and len(set(theirs)) > 12


def test_resplit_subwords_spell_the_same_text(family):
    tokenizer = load_pretrained(str(family), transformers.AutoModel)[1]
    ids = tokenizer(f" {TEXT} {' '.join(tokenizer.get_vocab()).replace('#', '')}", verbose=False)["input_ids"]
    again = Resplitter(tokenizer, 1.0)(random.Random(0), ids)
    before, after = (" ".join(tokenizer.convert_ids_to_tokens(row)) for row in (ids, again))
    joint = " ##" if "##" in before else " "
    assert len(again) > len(ids) and after.replace(joint, "") == before.replace(joint, "")


def test_each_trains_and_loads_as_it_was_trained(family, train, tmp_path, quick, nested):
    gold, settings = read(nested), replace(quick, encoder=str(family), epochs=4, gradient_checkpointing=True)
    settings = replace(settings, word_vector="pooled", resplit=0.1)
    with warnings.catch_warnings(action="error", category=FutureWarning):
        manifest = train(tmp_path / "run", "sigmoid", gold, gold, None, settings)
    tagger = load(tmp_path / "run")
    assert manifest.epochs[-1].loss < manifest.epochs[0].loss
    assert score(tagger.predict(gold), gold).overall.f1 == manifest.dev_f1
    assert (
        our_ids(tagger.encoder, TEXT.split())
        == transformers.AutoTokenizer.from_pretrained(family)(f" {TEXT}")["input_ids"]
    )


def test_encoder_dropout_reaches_every_family(family):
    def varies(rate):
        model = load_pretrained(str(family), transformers.AutoModel, rate)[0].train()
        model = model.get_encoder() if model.config.is_encoder_decoder else model
        return not torch.equal(*(model(input_ids=torch.arange(5, 10)[None])[0] for _ in range(2)))

    assert (varies(0.0), varies(0.3)) == (False, True)


@pytest.mark.parametrize("family", TWO_PARTS, indirect=True)
def test_a_model_that_also_reads_images_is_an_encoder_and_a_base_for_lora(family, file):
    ours = load_pretrained(str(family), transformers.AutoModel)[0]
    whole, ids = transformers.AutoModel.from_pretrained(family), torch.arange(5, 10)[None]
    assert torch.allclose(ours(input_ids=ids)[0], whole(input_ids=ids)[0], atol=1e-5)
    assert ours.num_parameters() < whole.num_parameters()

    base = transformers.AutoModelForImageTextToText.from_config(whole.config)
    for part in (base, transformers.AutoTokenizer.from_pretrained(family)):
        part.save_pretrained("base")
    pairs = save("pairs.jsonl", made_up(6))
    run = Project().train("lora", encoder="base", train=pairs, no_dev=True, epochs=3, learning_rate=1e-2)
    assert run.manifest.epochs[-1].loss < run.manifest.epochs[0].loss
    assert all(pair.label for pair in load(run).predict(read(pairs)))


@pytest.mark.parametrize("family", ["modernbert"], indirect=True)
def test_a_run_that_learnt_words_without_spaces_keeps_them(family, train, tmp_path, quick, nested):
    train(tmp_path / "run", "sigmoid", read(nested), None, None, replace(quick, encoder=str(family), epochs=1))
    manifest = json.loads((tmp_path / "run/manifest.json").read_text())
    del manifest["subwords"]
    (tmp_path / "run/manifest.json").write_text(json.dumps(manifest))
    then = transformers.AutoTokenizer.from_pretrained(family, add_prefix_space=True)
    ours = our_ids(load(tmp_path / "run").encoder, TEXT.split())
    assert ours == then(TEXT.split(), is_split_into_words=True)["input_ids"] != then(f" {TEXT}")["input_ids"]


@pytest.mark.parametrize("family", ["deberta-v2"], indirect=True)
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("spm.model", "SentencePiece model that cannot be read|its tokenizer cannot be loaded"),
        ("model.safetensors", "its weights cannot be loaded: .*header"),
        ("config.json", "its config cannot be loaded: .*not a valid JSON"),
    ],
)
def test_a_failure_to_load_names_the_part(family, tmp_path, name, message):
    (shutil.copytree(family, tmp_path / "broken") / name).write_text("{ cut")
    with pytest.raises(Problem, match=message) as refusal:
        load_pretrained(str(tmp_path / "broken"), transformers.AutoModel)
    assert "tiktoken" not in str(refusal.value) and "downloaded" not in str(refusal.value)


def test_no_kernel_is_fetched_from_the_hub(encoder):
    assert not load_pretrained(str(encoder), transformers.AutoModel)[0].use_kernels


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's list of mapped files")
def test_where_a_mapped_file_cannot_be_replaced_none_stays_mapped(week, monkeypatch):
    monkeypatch.setattr(pretrained, "CAN_MAP", False)
    tagger = load("runs/crf")
    assert tagger.tag("نابلس") and str(week.folder) not in Path("/proc/self/maps").read_text()
