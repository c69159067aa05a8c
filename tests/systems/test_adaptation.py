import json
from pathlib import Path

import pytest
import torch
import transformers
from transformers import AutoModelForMaskedLM, AutoTokenizer

from systems.training.adaptation import masked, masked_loss
from systems.training.steps import Stepper


@pytest.mark.parametrize("kind", ["bert", "xlm-roberta", "distilbert", "electra"])
def test_the_loss_equals_that_of_transformers(kind):
    sizes = {"vocab_size": 20, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = AutoModelForMaskedLM.from_config(transformers.AutoConfig.for_model(kind, **sizes)).eval()
    shown, ids = torch.randint(2, 20, (2, 3, 7))
    attention = torch.arange(7) < torch.tensor([[7], [4], [2]])
    asked = attention & (torch.arange(7) % 2 == 1)
    theirs = asked.sum() * model(input_ids=shown, attention_mask=attention.long(), labels=ids.where(asked, -100)).loss
    torch.testing.assert_close(masked_loss(model, shown, attention, asked, ids), theirs)


def test_masking_has_berts_shares_and_spares_special_tokens(encoder):
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    torch.manual_seed(0)
    ids = torch.tensor([tokenizer.cls_token_id, *[10] * 8, tokenizer.sep_token_id, 10]).repeat(5000, 1)
    shown, asked = masked(ids, torch.arange(11) < 10, tokenizer, torch.tensor([11]))
    assert not asked[:, [0, 9, 10]].any() and torch.equal(shown[~asked], ids[~asked])
    shares = [asked[:, 1:9], *(shown[asked] == piece for piece in (tokenizer.mask_token_id, 10, 11))]
    assert [share.float().mean().item() for share in shares] == pytest.approx([0.15, 0.8, 0.1, 0.1], abs=0.015)


def test_an_adapted_encoder_has_learnt_the_text_and_runs_record_it(project, harness, file, language_model):
    file("raw.txt", "a b c d e\n" * 64)
    fast = "--set learning_rate=1e-2 --set batch_size=16"
    assert harness(f"adapt raw.txt --raw --encoder {language_model} --epochs 40 {fast}").stdout == "encoders/adapted\n"
    assert transformers.pipeline("fill-mask", "encoders/adapted")("a b [MASK] d e")[0]["token_str"] == "c"
    assert "is the test set" in harness("adapt blind --encoder encoders/adapted --name twice").stderr
    harness("train --system crf --encoder encoders/twice --epochs 1")
    recorded = json.loads(Path("runs/crf/manifest.json").read_text())["adaptations"]
    assert [(step["texts"][0]["path"], step["epochs"]) for step in recorded] == [("raw.txt", 40), ("blind", 3)]


def test_labels_change_nothing(project, harness, language_model):
    for text in ("gold", "blind"):
        harness(f"adapt {text} --name {text} --encoder {language_model}")
    weights = {Path(folder, "model.safetensors").read_bytes() for folder in ("encoders/gold", "encoders/blind")}
    assert len(weights) == 1 and Path(language_model, "model.safetensors").read_bytes() not in weights


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("adapt blind", "no pretrained masked-language head"),
        ("adapt blind --name mine", "exists already"),
        ("adapt blind --set lowercase=0.3", "not a setting of `adapt`"),
        ("adapt nowhere", "does not exist"),
        ("train --system crf --encoder encoders/mine", "adaptations.json: is damaged"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(project, harness, file, line, message):
    file("encoders/mine/adaptations.json", "{")
    assert message in harness(line, 1).stderr
    assert [path.name for path in Path("encoders").iterdir()] == ["mine"]


def test_a_stopped_adaptation_resumes_to_the_same_weights(project, language_model, stopped_at):
    def adapt(name):
        return (
            project.adapt("blind", name=name, encoder=language_model, batch_size=2, checkpoint_minutes=0)
            / "model.safetensors"
        ).read_bytes()

    unbroken = adapt("unbroken")
    assert stopped_at(6, lambda: adapt("stopped"), Stepper, "step")
    assert not Path("encoders/stopped").exists()
    assert not stopped_at(6, lambda: adapt("stopped"), Stepper, "step")  # of twelve steps, six are left
    assert Path("encoders/stopped/model.safetensors").read_bytes() == unbroken
    assert not Path("encoders/stopped/checkpoint.safetensors").exists()
