from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file
from transformers import BertConfig

from scorer import read
from systems import load
from systems.encoding import precision as precisions
from systems.encoding.encoder import Encoder
from systems.encoding.precision import precision_on, set_precision, training_precision
from systems.runtime import hardware, onednn
from systems.training.steps import Stepper


@pytest.mark.parametrize("asked", ["auto", "bf16"])
def test_without_bf16_a_gpu_uses_float32_for_the_models_that_overflow_fp16(monkeypatch, asked):
    monkeypatch.setattr(hardware, "has_bf16", lambda device: False)
    kinds = ("t5", "gemma2", "gemma3", "gemma3_text", "gemma3n", "glm4", "bert", "llama")
    assert [precision_on(torch.device("cuda"), asked, kind) for kind in kinds] == ["float32"] * 6 + ["fp16"] * 2


@pytest.mark.parametrize(("precision", "vector"), [("bf16", "first"), ("int8", "first"), ("int8", "pooled")])
def test_faster_precisions_are_close_but_not_the_default(project, harness, monkeypatch, precision, vector):
    if precision == "int8":
        pytest.importorskip("onnxruntime")
    monkeypatch.setattr(hardware, "has_bf16", lambda device: True)
    harness(f"train --system crf --set word_vector={vector}")
    harness("predict --system crf -o exact.jsonl")
    harness(f"predict --system crf --precision {precision} -o fast.jsonl")
    exact, fast = read("exact.jsonl").sentences, read("fast.jsonl").sentences
    assert [s.spans for s in fast] == [s.spans for s in exact]
    assert [s.scores for s in fast] != [s.scores for s in exact]
    for ours, theirs in zip(fast, exact, strict=True):
        assert [ours.scores[s] for s in ours.spans] == pytest.approx([theirs.scores[s] for s in ours.spans], abs=0.05)
    assert Path("runs/crf/encoder.int8.onnx").exists() == (precision == "int8")
    harness("train --system crf --epochs 1 --force")
    assert not Path("runs/crf/encoder.int8.onnx").exists()


@pytest.mark.parametrize(
    ("kind", "bf16", "asked", "width", "begun", "expected"),
    [
        ("cpu", True, "auto", 384, None, "bf16"),
        ("cpu", False, "auto", 384, None, "float32"),
        ("cpu", True, "auto", 32, None, "float32"),
        ("cpu", True, "float32", 384, None, "float32"),
        ("cpu", True, "bf16", 32, None, "bf16"),
        ("cpu", True, "auto", 384, ("cpu", "bf16"), "bf16"),
        ("cpu", False, "auto", 384, ("cpu", "bf16"), "float32"),
        ("cpu", True, "auto", 384, ("cpu", "float32"), "float32"),
        ("cpu", True, "auto", 384, ("cuda", "bf16"), "float32"),
        ("cpu", True, "auto", 384, (None, None), "float32"),
        ("cuda", True, "auto", 384, ("cpu", "float32"), "bf16"),
    ],
)
def test_the_precision_of_a_training(monkeypatch, kind, bf16, asked, width, begun, expected):
    monkeypatch.setattr(hardware, "has_bf16", lambda device: bf16)
    manifest = begun and SimpleNamespace(device=begun[0], precision=begun[1])
    assert training_precision(torch.device(kind), asked, BertConfig(hidden_size=width), manifest) == expected


def test_auto_takes_its_steps_in_bf16_and_scores_and_predicts_in_float32(project, monkeypatch):
    monkeypatch.setattr(precisions, "NARROWEST_FOR_BF16", 32)
    monkeypatch.setattr(hardware, "has_bf16", lambda device: True)
    seen, states = set(), Encoder.states

    def watched(encoder, *inputs):
        seen.add((encoder.training, encoder.precision))
        return states(encoder, *inputs)

    monkeypatch.setattr(Encoder, "states", watched)
    run = project.train("sigmoid", epochs=4)
    assert project.score(project.predict("sigmoid", "dev"), "dev").overall.f1 == run.dev_f1 > 0
    assert load(run).tag("نابلس")
    assert run.manifest.precision == "bf16" and seen == {(True, "bf16"), (False, "float32")}


@pytest.mark.parametrize("began_in", ["float32", "bf16"])
def test_a_training_resumes_in_the_precision_that_it_began_in(project, monkeypatch, stopped_at, began_in):
    def train(name):
        return project.train("sigmoid", name=name, epochs=2, checkpoint_minutes=0, no_dev=True)

    monkeypatch.setattr(precisions, "NARROWEST_FOR_BF16", 32)
    monkeypatch.setattr(hardware, "has_bf16", lambda device: began_in == "bf16")
    unbroken = train("unbroken")
    assert stopped_at(3, lambda: train("resumed"), Stepper, "step")
    monkeypatch.setattr(hardware, "has_bf16", lambda device: True)
    resumed = train("resumed")
    assert resumed.manifest.precision == began_in
    weights = [load_file(run.folder / "model.safetensors") for run in (resumed, unbroken)]
    torch.testing.assert_close(*weights, atol=0, rtol=0)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs a torch with oneDNN")
def test_onednn_predicts_what_torch_does_and_changes_no_training(week, monkeypatch, nested):
    sentences, plain = read(nested).sentences, load("runs/crf")
    monkeypatch.setattr(onednn, "beats_mkl", lambda: True)
    monkeypatch.setattr(onednn, "NARROWEST", 32)
    quick, kinds = load("runs/crf"), set()
    monkeypatch.setattr(torch.nn.Linear, "forward", _noting(torch.nn.Linear.forward, kinds))
    for ours, theirs in zip(quick.predict(sentences), plain.predict(sentences), strict=True):
        assert ours.spans == theirs.spans and ours.scores == pytest.approx(theirs.scores, abs=2e-4)
    assert torch._mkldnn in kinds

    kinds.clear()
    ids = torch.arange(5, 35).unsqueeze(0)
    assert torch.equal(*(model.encoder.states(ids, torch.ones_like(ids)) for model in (quick, plain)))
    assert kinds == {torch.strided}
    if find_spec("onnxruntime"):
        set_precision(quick.encoder, "int8")
        assert [s.spans for s in quick.predict(sentences)] == [s.spans for s in plain.predict(sentences)]


def _noting(forward, layouts):
    return lambda layer, values: layouts.add(values.layout) or forward(layer, values)
