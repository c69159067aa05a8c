"""`lora`, and `prompt` with a model on this machine."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import peft
import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

import scorer
import systems
from scorer import Problem, Sentence, Span, Task
from systems.encoding import precision
from systems.language import causal
from systems.language.answers import Answer
from systems.language.label_tree import LabelTree
from systems.language.questions import EntityQuestions
from systems.runtime import hardware
from systems.training.steps import Stepper

SIZES = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 2}
SIZES |= {"intermediate_size": 64, "vocab_size": 256, "initializer_range": 0.2, "eos_token_id": 3, "pad_token_id": 0}
# Each of these changes what its output layer gives, in a way of its own.
SCALING = {
    "granite": {"logits_scaling": 4.0},
    "cohere": {"logit_scale": 0.25, "bos_token_id": 2},
    "gemma2": {"final_logit_softcapping": 1.0, "head_dim": 16},
    "falcon_h1": {"lm_head_multiplier": 0.25, "mamba_d_ssm": 32, "mamba_n_heads": 2, "mamba_d_state": 4},
}
# Each of these remembers a prompt in a way of its own: within a window, with a bias for distance, or in a convolution.
REMEMBERING = {
    "mistral": {"sliding_window": 4},
    "bloom": {},
    "lfm2": {"num_hidden_layers": 2, "layer_types": ["conv", "full_attention"]},
}
FAMILIES = SCALING | REMEMBERING
PATHS = {"a": (9, 10, 3), "ab": (9, 10, 11, 3), "ac": (9, 12, 3), "d": (13, 14, 15, 3), "e": (13, 14, 16, 3)}


def random_model(models, folder, kind, **sizes):
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **SIZES | sizes)).save_pretrained(folder)
    AutoTokenizer.from_pretrained(models / "llama").save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize(("kind", "opening"), [("llama", 3), ("llama", 70), *((kind, 70) for kind in FAMILIES)])
def test_label_probabilities_are_those_of_decoding_held_to_the_labels(models, tmp_path, kind, opening, monkeypatch):
    monkeypatch.setattr(causal, "FOLLOWED", 0)
    model = causal.LanguageModel(random_model(models, tmp_path, kind, **FAMILIES.get(kind, {})), "float32")
    prompts = [tuple(range(5, 5 + opening)) + end for end in ((20,), (21, 22, 23))]
    found = model.label_probabilities(prompts, LabelTree(PATHS))
    for prompt, chances in zip(prompts, found, strict=True):
        for label, path in PATHS.items():
            logits, expected = model.model(torch.tensor([prompt + path])).logits[0, len(prompt) - 1 :], 1.0
            for at, token in enumerate(path):
                allowed = sorted({other[at] for other in PATHS.values() if other[:at] == path[:at]})
                expected *= float(logits[at, allowed].softmax(0)[allowed.index(token)])
            assert chances[label] == pytest.approx(expected, rel=1e-3)
    loss = model.loss(prompts, ["ab", "d"], LabelTree(PATHS))
    assert float((-loss).exp()) == pytest.approx(found[0]["ab"] * found[1]["d"], rel=1e-3)


@pytest.mark.parametrize("opening", [0, 70])
@pytest.mark.parametrize("cached_tokens", [1, 4096])
def test_a_prompt_is_read_once_however_many_branches_are_followed(models, monkeypatch, opening, cached_tokens):
    monkeypatch.setattr(causal, "FOLLOWED", 0)
    monkeypatch.setattr(causal, "BATCH_TOKENS", 50)
    monkeypatch.setattr(causal, "BATCH_PADDING", 3)  # so a branch reads again only the three tokens after a sentence
    monkeypatch.setattr(causal, "CACHED_TOKENS", cached_tokens)
    model, tree, read = causal.LanguageModel(str(models / "llama"), "float32"), LabelTree(PATHS), Counter()
    # The token that a sentence repeats is in no other sentence and in no label.
    sentences = {30: 20, 31: 9, 32: 22, 33: 20, 34: 1}
    prompts = [(5,) * opening + (token,) * length + (6, 7, 8) for token, length in sentences.items()]
    embedding = model.model.get_input_embeddings()
    with embedding.register_forward_pre_hook(lambda layer, inputs: read.update(inputs[0].flatten().tolist())):
        found = model.label_probabilities(prompts, tree)
    assert {token: read[token] for token in sentences} == sentences and read[5] == opening
    with torch.no_grad():
        for prompt, chances in zip(prompts, found, strict=True):
            expected = {label: float((-model.loss([prompt], [label], tree)).exp()) for label in PATHS}
            assert chances == pytest.approx(expected, rel=1e-3)


def test_lora_predicts_in_the_precision_that_it_trained_in(begun, models, monkeypatch):
    def precision_of(run):
        return run.manifest.precision, systems.load(run).encoder.model.dtype

    monkeypatch.setattr(precision, "NARROWEST_FOR_BF16", 32)
    monkeypatch.setattr(hardware, "has_bf16", lambda device: False)
    earlier = begun.train("lora", name="earlier", encoder=models / "llama", epochs=1, no_dev=True)
    monkeypatch.setattr(hardware, "has_bf16", lambda device: True)
    later = begun.train("lora", name="later", encoder=models / "llama", epochs=1)
    assert (precision_of(earlier), precision_of(later)) == (("float32", torch.float32), ("bf16", torch.bfloat16))
    monkeypatch.setattr(hardware, "has_bf16", lambda device: False)
    assert precision_of(later) == ("bf16", torch.float32)


def test_lora_learns_resumes_and_keeps_only_its_adapter(begun, models, stopped_at):
    shutil.copytree(models / "llama", "base")
    settings = {"encoder": "base", "checkpoint_minutes": 0.001, "learning_rate": 5e-3, "no_dev": True}
    assert stopped_at(20, lambda: begun.train("lora", **settings), Stepper, "step")
    run = begun.train("lora", **settings)
    assert set(run.manifest.files) == {"adapter_config.json", "adapter_model.safetensors"}
    answers = scorer.read(begun.predict("lora", "train.jsonl", to="jsonl").path)
    assert scorer.score(answers, "train.jsonl").overall.f1 == 1
    assert all(sum(pair.probabilities.values()) == pytest.approx(1) for pair in answers)

    theirs = peft.PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained("base"), run.folder)
    ids = torch.tensor([[5, 6, 7]])
    assert torch.allclose(theirs(ids).logits, systems.load(run).encoder.model(ids).logits, atol=1e-5)
    other = AutoModelForCausalLM.from_config(theirs.config)
    other.save_pretrained("base")
    with pytest.raises(Problem, match="has other weights"):
        begun.predict("lora")


def test_an_adapter_of_release_0_5_predicts_from_the_logits_that_it_learnt_on(begun, models):
    """It never saw Granite's scaling, so it must answer as it does on the same weights without that."""

    def probabilities(scaling):
        random_model(models, "base", "granite", logits_scaling=scaling)
        return [pair.probabilities["leads"] for pair in systems.load("runs/lora").predict(scorer.read("dev.jsonl"))]

    begun.train("lora", encoder=random_model(models, "base", "granite"), epochs=1, no_dev=True)
    unscaled = probabilities(1.0)
    assert probabilities(4.0) != pytest.approx(unscaled, abs=0.01)
    manifest = Path("runs/lora/manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"trained_in_format": 1}))
    assert probabilities(4.0) == pytest.approx(unscaled, abs=1e-5)


@pytest.mark.skipif(not find_spec("bitsandbytes"), reason="needs the extra 4bit")
def test_in_four_bits_scoring_dev_does_not_change_what_is_learnt_afterwards(begun, models):
    base = random_model(models, "base", "llama", hidden_size=64, intermediate_size=128, num_hidden_layers=2)
    settings = {"encoder": base, "four_bit": True, "epochs": 2}
    scored = begun.train("lora", name="scored", **settings).manifest
    unscored = begun.train("lora", name="unscored", no_dev=True, **settings).manifest
    assert scored.epochs[1].loss == pytest.approx(unscored.epochs[1].loss, rel=1e-5)


@pytest.mark.skipif(not find_spec("bitsandbytes"), reason="needs the extra 4bit")
def test_bitsandbytes_asks_the_hub_for_no_kernel(begun, models):
    script = f"""
import harness, kernels, sys
asked = []
kernels.get_kernel = lambda name, **options: asked.append(name)
harness.Project().train("lora", encoder={str(models / "llama")!r}, epochs=1, no_dev=True)
assert "bitsandbytes" in sys.modules and sys.modules["kernels"] is kernels and not asked, asked
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_peft_that_fails_beside_an_old_torchao_is_not_installed_or_else_is_named(begun, models, root):
    assert "peft>=0.22" in (root / "setup.cfg").read_text()
    failing = patch("peft.inject_adapter_in_model", side_effect=ImportError("Found an incompatible version of torchao"))
    with failing, pytest.raises(Problem, match=r"torchao\. Upgrade PEFT"):
        begun.train("lora", encoder=models / "llama")


def test_what_lora_lacks_is_named(begun, harness):
    assert "is not a causal language model" in harness("train --system lora", 1).output
    with patch("systems.runtime.extras.find_spec", return_value=None):
        assert "pip install '.[lora]'" in harness("train --system lora", 1).output
        assert "pip install '.[openai]'" in harness("train --system prompt --set server=http://localhost/v1", 1).output


def test_a_local_prompt_answers_with_valid_labels_and_shows_train_alone(begun, models, caplog):
    caplog.set_level("INFO")
    run = begun.train("prompt", encoder=models / "llama", shots=3)
    opening = (run.folder / "prompt.json").read_text()
    shown = {name: sum(pair.text in opening for pair in scorer.read(f"{name}.jsonl")) for name in ("train", "dev")}
    assert shown["train"] >= 3 and not shown["dev"]
    answers = scorer.read(begun.predict("prompt", "dev", to="jsonl").path)
    assert {tuple(sorted(pair.probabilities)) for pair in answers} == {("Other", "leads", "visits")}
    assert "18 from the cache" in caplog.text


def test_a_local_prompt_tags_only_what_the_text_has(project, models, caplog):
    project.train("prompt", encoder=models / "llama", shots=1, max_answer_tokens=4, no_dev=True)
    assert not scorer.read(project.predict("prompt").path).types
    assert "cut off at max_answer_tokens: 8" in caplog.text and Path("runs/.answers.jsonl").exists()


def written(project, folder, generation=None, **tokenizer):
    """Return the answers of the model in `folder`, with further keys in its two configuration files."""
    for name, keys in (("generation_config.json", generation or {}), ("tokenizer_config.json", tokenizer)):
        path = Path(folder, name)
        path.write_text(json.dumps(json.loads(path.read_text()) | keys))
    Path("runs/.answers.jsonl").unlink(missing_ok=True)
    project.train("prompt", encoder=folder, shots=0, max_answer_tokens=12, force=True)
    return [json.loads(line)[1] for line in Path("runs/.answers.jsonl").read_text().split("\n")[1:]]


def test_a_checkpoints_settings_for_chat_are_ignored_and_its_tokenizers_end_token_is_not(project, models):
    folder = random_model(models, "model", "llama", vocab_size=len(AutoTokenizer.from_pretrained(models / "llama")))
    plain = written(project, folder)
    assert written(project, folder, {"repetition_penalty": 9.0, "no_repeat_ngram_size": 1, "num_beams": 2}) == plain
    assert plain[0]["is_cut"]
    first, second, *_ = plain[0]["text"].split()
    assert written(project, folder, eos_token=second)[0] == {"text": first}


@pytest.mark.parametrize(
    ("said", "spans", "faults"),
    [
        ('{"entities": [{"text": "New York", "type": "LOC"}]}', [("LOC", 0, 2), ("LOC", 6, 8)], 0),
        ('```json\n[{"type": "org", "text": "at&t"}]\n```', [("ORG", 3, 6)], 0),
        ('{"entities": [{"text": "Yor", "type": "LOC"}, {"text": "Paris", "type": "LOC"}]}', [], 2),
        ('{"entities": [{"text": "York", "type": "CITY"}, {"text": "", "type": "LOC"}]}', [], 2),
        ('{"entities": [{"text": "AT & T", "type": "ORG"}, {"text": "New Y', [("ORG", 3, 6)], 0),
        ('<think>{"text": "has", "type": "LOC"}</think>{"entities": []}', [], 0),
        ('{"text": "has", "type": "LOC"} No.</think>{"entities": []}', [], 0),
        ("I see no names.", [], 1),
    ],
)
def test_answers_are_mapped_back_to_exact_spans(said, spans, faults):
    sentence, counted = Sentence(("New", "York", "has", "AT", "&", "T", "New", "York")), Counter()
    found = EntityQuestions(Task("t", ("LOC", "ORG"))).labelled(sentence, Answer(said), "", counted)
    assert (found.spans, counted.total()) == (tuple(Span(*span) for span in spans), faults)
