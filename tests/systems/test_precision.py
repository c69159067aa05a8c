from pathlib import Path

import pytest
import torch

from scorer import read
from systems.encoding.precision import precision_on
from systems.runtime import hardware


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
