import random
import shutil

import pytest
import torch
from msgspec.structs import replace
from safetensors.torch import load_file
from transformers import AutoTokenizer

from scorer import Problem, load_task, read
from systems import load, registry
from systems.heads.settings import HeadSettings
from systems.heads.sigmoid import SigmoidHead
from systems.runs.run import Run
from systems.runtime import hardware
from systems.settings import RECIPES, load_recipe, updated
from systems.training import cpu_dropout
from systems.training.augmentation import Augmenter
from systems.training.optimiser import rate_factor


@pytest.fixture
def weights(train, tmp_path_factory, quick, nested):
    """The weights after a short training with these settings."""

    def fit(data=nested, **changes):
        run = Run(tmp_path_factory.mktemp("runs") / "run")
        train(run.folder, "sigmoid", read(data), None, None, replace(quick, **{"epochs": 2, "batch_size": 4} | changes))
        return load_file(run.weights_path)

    return fit


def same(one, other):
    return all(torch.equal(one[name], other[name]) for name in one)


def assert_close(one, other):
    # An attention key's bias has no true gradient, so Adam follows rounding noise there.
    torch.testing.assert_close(
        *({k: v for k, v in w.items() if "key.bias" not in k} for w in (one, other)), atol=2e-4, rtol=0
    )


def test_the_same_seed_gives_the_same_weights(weights):
    assert same(weights(), weights())


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 2},
        {"batch_size": 2},
        {"learning_rate": 1e-3},
        {"head_learning_rate": 1e-3},
        {"schedule": "constant"},
        {"schedule": "exponential"},
        {"warmup": 0.5},
        {"weight_decay": 0.5},
        {"max_grad_norm": 0.01},
        {"dropout": 0.5},
        {"encoder_dropout": 0.0},
        {"class_weighted_loss": True},
        {"freeze_word_embeddings": True},
        {"max_subwords": 8},
        {"normalise_arabic": False},
        {"weight_averaging": 0.9},
        {"swap_entities": 0.9},
        {"lowercase": 0.9},
        {"invent_names": 0.9},
        {"resplit": 0.9},
        {"word_vector": "pooled"},
        {"seed_offset": 1},
        {"batching": "random"},
        {"precision": "bf16"},
        {"precision": "fp16"},
    ],
    ids=str,
)
def test_every_setting_takes_effect(weights, change, file, nested, monkeypatch):
    monkeypatch.setattr(hardware, "has_bf16", lambda device: True)
    data = file("data", nested.read_text("utf-8") + "\nنَابُلْس B-GPE\nNablus B-GPE\n")
    assert not same(weights(data, epochs=3), weights(data, epochs=3, **change))


def test_schedules():
    def rates(**changes):
        return [rate_factor(HeadSettings(epochs=5, **changes), epoch, 0, 1) for epoch in range(5)]

    assert rates(warmup=0.2) == pytest.approx([0.5, 0.875, 0.625, 0.375, 0.125])
    assert rates(warmup=0, schedule="exponential", decay=0.5) == [1, 0.5, 0.25, 0.125, 0.0625]


@pytest.mark.parametrize("path", sorted(RECIPES.glob("*.toml")), ids=lambda path: path.stem)
def test_recipes_hold_valid_settings(path):
    recipe = load_recipe(path.stem)
    settings = updated(registry.find(recipe.system).Settings(), recipe.training, path)
    assert all(getattr(settings, name) == value for name, value in recipe.training.items())
    assert load_task(recipe.task).name == recipe.task


def test_training_the_seen_rows_equals_training_the_whole_table(weights, monkeypatch):
    rows = weights()
    monkeypatch.setattr("systems.training.starting.train_seen_rows", lambda *arguments: None)
    assert_close(rows, weights())


def test_accumulation_and_checkpointing_do_not_change_what_is_learnt(weights):
    steady = {"dropout": 0.0, "encoder_dropout": 0.0}
    assert_close(weights(**steady), weights(gradient_accumulation=3, **steady))
    assert same(weights(), weights(gradient_checkpointing=True))


def test_cpu_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = cpu_dropout.dropout(torch.ones(999, 101), 0.1)
    assert [(dropped == 0).float().mean().item(), dropped.mean().item()] == pytest.approx([0.1, 1], abs=0.005)


def test_cpu_attention_is_torchs_where_nothing_is_dropped():
    query, key, value = torch.randn(3, 2, 4, 5, 8)
    mask = (torch.arange(5) < torch.tensor([[5], [2]])).view(2, 1, 1, 5)
    expected = torch.nn.functional.scaled_dot_product_attention(query, key, value, mask).transpose(1, 2)
    torch.testing.assert_close(cpu_dropout.attention(None, query, key, value, mask, dropout=1e-9)[0], expected)


def test_training_stops_early_and_keeps_the_first_best_epoch(train, tmp_path, quick, nested):
    gold = read(nested)
    manifest = train(tmp_path / "r", "sigmoid", gold, gold, None, replace(quick, epochs=60, patience=2, warmup=0.0))
    scores = [epoch.dev["f1"] for epoch in manifest.epochs]
    assert manifest.best_epoch == 1 + scores.index(max(scores)) == len(scores) - 2


def test_a_model_that_finds_nothing_is_named(train, tmp_path, quick, nested, caplog):
    idle = replace(quick, epochs=1, learning_rate=1e-9, head_learning_rate=1e-9)
    train(tmp_path / "r", "sigmoid", read(nested), read(nested), None, idle)
    assert "Dev recall stayed 0" in caplog.text


def test_a_loss_that_is_not_finite_stops_the_run(weights, monkeypatch):
    monkeypatch.setattr(SigmoidHead, "loss", lambda self, words, mask, gold: words.sum() * torch.nan)
    with pytest.raises(Problem, match=r"no longer finite.*learning_rate"):
        weights()


def test_running_out_of_memory_names_the_setting(weights, monkeypatch):
    monkeypatch.setattr(SigmoidHead, "loss", lambda *arguments: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(Problem, match=r"out of memory.*gradient_accumulation"):
        weights()


def test_swapped_entities_bring_their_nesting(nested):
    def entities(sentences):
        return {
            (outer.type, s.mention(outer), *sorted((i.type, s.mention(i)) for i in s.view("all") if outer.contains(i)))
            for s in sentences
            for outer in s.view("all")
        }

    gold = read(nested).sentences
    swapped = Augmenter(gold, HeadSettings(swap_entities=1.0)).epoch(random.Random(0))
    assert [s.tokens for s in swapped] != [s.tokens for s in gold]
    assert entities(swapped) <= entities(gold)
    assert [s.spans[0].type for s in swapped if s.spans] == [s.spans[0].type for s in gold if s.spans]


def test_invented_names_keep_their_opening_and_spare_ordinary_words(file):
    gold = read(file("data", "lake B-LOC\nGarda I-LOC\n\nthe O\nlake O\nat O\nOslo B-LOC\n\n" * 20)).sentences
    invented = Augmenter(gold, HeadSettings(invent_names=1.0)).epoch(random.Random(0))
    assert [(s.tokens[:-1], s.tokens[-1][:2], s.spans) for s in invented] == [
        (s.tokens[:-1], s.tokens[-1][:2], s.spans) for s in gold
    ]
    assert {"Galo", "Osda"} <= {s.tokens[-1] for s in invented}


def test_with_lowercasing_a_name_is_found_without_its_capital(train, tmp_path, quick, file):
    data = read(file("data", "Oslo B-GPE\n\nto O\n\nso O\n\non O\n\n" * 5))

    def found(name, **changes):
        train(tmp_path / name, "sigmoid", data, None, None, replace(quick, batch_size=4, **changes))
        return [len(sentence.spans) for sentence in load(tmp_path / name).tag(["Oslo", "oslo", "on"])]

    assert (found("lowercased", lowercase=0.3), found("plain")) == ([1, 1, 0], [1, 0, 0])


def test_lowercasing_changes_nothing_for_an_uncased_encoder(weights, encoder, tmp_path, file):
    data = file("data", "in O\nOslo B-GPE\n\nwe O\nmet O\nAda B-PERS\n\n" * 4)
    uncased = str(shutil.copytree(encoder, tmp_path / "uncased"))
    AutoTokenizer.from_pretrained(uncased, do_lower_case=True).save_pretrained(uncased)
    assert same(weights(data, encoder=uncased), weights(data, encoder=uncased, lowercase=0.5))
