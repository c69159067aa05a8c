"""The systems for relations on a GPU, real or pretend, and in two processes."""

import sys
from contextlib import nullcontext

import pytest
import torch

import scorer
from systems.runtime import device_choice
from tests.systems.pretend_gpu import PretendGpu
from tests.systems.test_two_processes import torchrun


def chances(project, run, **options):
    written = project.predict(run, output=f"{run}-{len(options)}.jsonl", **options)
    return [pair.probabilities["leads"] for pair in scorer.read(written.path)]


@pytest.mark.parametrize(("system", "model"), [("marker", "bert"), ("packed", "bert"), ("lora", "llama")])
def test_a_gpu_gives_what_the_cpu_does(begun, models, monkeypatch, system, model):
    real = torch.cuda.is_available()
    if not real:
        monkeypatch.setattr(device_choice, "_why_unusable", lambda kind: None)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "Pretend")
    with nullcontext() if real else PretendGpu("cuda"):
        run = begun.train(system, encoder=models / model, device="cuda", precision="float32", epochs=1)
        on_gpu = chances(begun, system, device="cuda")
    assert run.manifest.device == "cuda" and chances(begun, system) == pytest.approx(on_gpu, abs=1e-2)


@pytest.mark.skipif(sys.platform != "linux", reason="torchrun's rendezvous needs set-up elsewhere")
def test_two_processes_learn_what_one_does(begun, file):
    settings = {"epochs": 2, "dropout": 0, "encoder_dropout": 0}
    torchrun(str(file("job.py", f"import harness\nharness.Project().train('marker', name='two', **{settings})")))
    begun.train("marker", name="one", **settings)
    assert chances(begun, "two") == pytest.approx(chances(begun, "one"), abs=1e-2)
