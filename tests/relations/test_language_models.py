"""`lora`, and `prompt` with a model on this machine."""

import shutil
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import peft
import pytest
import torch
from transformers import AutoModelForCausalLM

import scorer
import systems
from scorer import Problem, Sentence, Span, Task
from systems.language import causal
from systems.language.answers import Answer
from systems.language.questions import ForEntities
from systems.training.steps import Stepper


@pytest.mark.parametrize("opening", [3, 70])
def test_label_probabilities_are_those_of_decoding_held_to_the_labels(models, opening, monkeypatch):
    monkeypatch.setattr(causal, "FOLLOWED", 0)
    model = causal.LanguageModel(str(models / "llama"), "float32")
    paths = {"a": (9, 10, 3), "ab": (9, 10, 11, 3), "ac": (9, 12, 3), "d": (13, 14, 15, 3), "e": (13, 14, 16, 3)}
    prompts = [tuple(range(5, 5 + opening)) + end for end in ((20,), (21, 22, 23))]
    found = model.chances(prompts, causal.Choices(paths))
    for prompt, chances in zip(prompts, found, strict=True):
        for label, path in paths.items():
            logits, expected = model.model(torch.tensor([prompt + path])).logits[0, len(prompt) - 1 :], 1.0
            for at, token in enumerate(path):
                allowed = sorted({other[at] for other in paths.values() if other[:at] == path[:at]})
                expected *= float(logits[at, allowed].softmax(0)[allowed.index(token)])
            assert chances[label] == pytest.approx(expected, rel=1e-3)
    loss = model.loss(prompts, ["ab", "d"], causal.Choices(paths))
    assert float((-loss).exp()) == pytest.approx(found[0]["ab"] * found[1]["d"], rel=1e-3)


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


@pytest.mark.parametrize(
    ("said", "spans", "faults"),
    [
        ('{"entities": [{"text": "New York", "type": "LOC"}]}', [("LOC", 0, 2), ("LOC", 6, 8)], 0),
        ('```json\n[{"type": "org", "text": "at&t"}]\n```', [("ORG", 3, 6)], 0),
        ('{"entities": [{"text": "Yor", "type": "LOC"}, {"text": "Paris", "type": "LOC"}]}', [], 2),
        ('{"entities": [{"text": "York", "type": "CITY"}, {"text": "", "type": "LOC"}]}', [], 2),
        ('{"entities": [{"text": "AT & T", "type": "ORG"}, {"text": "New Y', [("ORG", 3, 6)], 0),
        ('<think>{"text": "has", "type": "LOC"}</think>{"entities": []}', [], 0),
        ("I see no names.", [], 1),
    ],
)
def test_answers_are_mapped_back_to_exact_spans(said, spans, faults):
    sentence, counted = Sentence(("New", "York", "has", "AT", "&", "T", "New", "York")), Counter()
    found = ForEntities(Task("t", ("LOC", "ORG"))).understood(sentence, Answer(said), "", counted)
    assert (found.spans, counted.total()) == (tuple(Span(*span) for span in spans), faults)
