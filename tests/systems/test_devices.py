"""Each system on each GPU: for real where the machine has one, else on a pretend one; and on fake tensors."""

import ctypes
import logging
import random
import warnings
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import pytest
import torch
from msgspec.structs import replace
from safetensors.torch import load_file
from torch._subclasses.fake_tensor import FakeTensorMode

import systems
from scorer import Problem, read
from systems import registry
from systems.encoding.encoder import Encoder
from systems.encoding.precision import precision_on
from systems.heads.sigmoid import SigmoidHead
from systems.heads.system import HeadSystem
from systems.runs.progress import read_progress
from systems.runs.run import Run
from systems.runtime import device_choice, hardware
from systems.training.steps import Stepper
from systems.training.tagging import Tagging
from tests.systems.pretend_gpu import PretendGpu

HEADS = [name for name in registry.BUILT_IN if isinstance(registry.find(name), HeadSystem)]
REAL = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}


@pytest.fixture(params=["cuda", "mps"])
def gpu(request, monkeypatch):
    """The device's name, and what to compute under."""
    if REAL[request.param]:
        return request.param, nullcontext()
    monkeypatch.setattr(device_choice, "_why_unusable", lambda kind: None)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "Pretend")
    return request.param, PretendGpu(request.param)


@pytest.mark.parametrize("system", HEADS)
def test_training_saving_loading_and_prediction(project, gpu, system):
    device, machine = gpu
    with machine:
        run = project.train(system, device=device, precision="float32", epochs=4, weight_averaging=0.3)
        project.predict(system, "dev", device=device, output="gpu.jsonl")
    assert run.manifest.device == device and run.manifest.epochs[-1].loss < run.manifest.epochs[0].loss
    project.predict(system, "dev", device="cpu", output="cpu.jsonl")
    for ours, theirs in zip(read("gpu.jsonl"), read("cpu.jsonl"), strict=True):
        assert {s: ours.scores.get(s, 0) for s in theirs.spans} == pytest.approx(
            {s: theirs.scores[s] for s in theirs.spans}, abs=1e-2
        )


def test_adaptation_and_nearest_neighbours(project, gpu, language_model):
    device, machine = gpu
    with machine:
        encoder = project.adapt("dev", encoder=language_model, device=device, precision="float32", epochs=1)
        project.train("joint", encoder=encoder, device=device, precision="float32", epochs=1)
        choice = project.knn("joint", device=device)
        assert project.score(project.predict("joint", "dev", device=device), "dev").overall.f1 == choice.dev_f1


@pytest.mark.skipif(not REAL["cuda"], reason="needs a CUDA GPU")
@pytest.mark.parametrize("precision", ["auto", "fp16", "bf16"])
def test_half_precision_on_a_real_gpu(project, precision):
    assert project.train("crf", device="cuda", precision=precision).dev_f1 > 0.8


@pytest.mark.parametrize("system", HEADS)
def test_a_step_waits_only_for_the_encoders_look_at_its_mask(system, describe, quick, nested, monkeypatch, tmp_path):
    monkeypatch.setattr(hardware, "device", lambda: torch.device("cuda"))
    objective = Tagging(
        registry.find(system).head_class(), describe(system, read(nested), None, None, quick), Run(tmp_path)
    )
    examples, sizes = objective.epoch(random.Random(0))
    with PretendGpu("cuda") as machine:
        stepper = Stepper(objective.model, quick, 1e-3, 1)
        machine.waits.clear()
        for seed in range(2):
            stepper.step([0, 1, 2], examples, sizes, seed)
    # Clipping asks torch's C++ for the device, which sees through the pretence.
    assert [file for file in machine.waits if file != "clip_grad.py"] in ([], ["masking_utils.py"] * 2)


@pytest.fixture
def fake_devices():
    """A build of torch without a device refuses even its fake tensors, for want of a guard. Lend it meta's."""
    library = Path(torch.__file__).parent / "lib/libc10.so"
    if not library.exists():
        pytest.skip("needs torch for Linux")
    guards = (ctypes.c_void_p * 15).in_dll(ctypes.CDLL(str(library)), "_ZN3c104impl26device_guard_impl_registryE")
    cuda, mps, meta = 1, 13, 14
    before = guards[cuda], guards[mps]
    guards[cuda], guards[mps] = (guard or guards[meta] for guard in before)
    yield
    guards[cuda], guards[mps] = before


@pytest.mark.parametrize("device", ["cuda", "mps"])
@pytest.mark.parametrize("system", HEADS)
def test_the_loss_on_torchs_fake_tensors(system, device, describe, quick, nested, fake_devices, tmp_path):
    """They have no values, and without the device's runtime no backward pass. They do refuse a mix of devices."""
    data = describe(system, read(nested), None, None, quick)
    tagger = Tagging(registry.find(system).head_class(), data, Run(tmp_path)).model.eval()
    tagger.encoder.model.set_attn_implementation("eager")  # a fused one would be chosen by the device's runtime
    windows, spans = tagger.encoder.split([s.tokens for s in data.train]), data.train
    with FakeTensorMode(allow_non_fake_inputs=True), torch.no_grad():
        for module in tagger.modules():
            for store in (module._parameters, module._buffers):
                store |= {name: torch.empty_like(t, device=device) for name, t in store.items() if t is not None}
        loss = tagger(windows, spans)
    assert (loss.device.type, loss.shape, loss.dtype) == (device, (), torch.float32)


@pytest.mark.parametrize("system", ["crf", "globalpointer"])
def test_fp16_learns_with_its_head_in_float32(project, system, monkeypatch, caplog):
    head, seen = registry.find(system).head_class(), set()
    loss = head.loss

    def watched(self, words, mask, gold):
        seen.add((words.dtype, torch.is_autocast_enabled("cpu")))
        return loss(self, words, mask, gold)

    monkeypatch.setattr(head, "loss", watched)
    caplog.set_level(logging.INFO)
    assert project.train(system, precision="fp16").dev_f1 > 0.8
    assert seen == {(torch.float32, False)} and "Training on cpu (1 thread) in fp16." in caplog.text
    assert project.score(project.predict(system, precision="fp16"), "gold").overall.f1 > 0.8
    assert "Predicting on cpu (1 thread) in fp16." in caplog.text


def test_resuming_restores_the_loss_scale(project, monkeypatch, stopped_at):
    def weights(name):
        return load_file(project.train("crf", name=name, precision="fp16", epochs=4).folder / "model.safetensors")

    monkeypatch.setattr(
        torch.amp, "GradScaler", partial(torch.amp.GradScaler, init_scale=2**28)
    )  # so that it must fall
    unbroken = weights("unbroken")
    assert stopped_at(19, lambda: weights("stopped"), Stepper, "step")
    assert read_progress(Path("runs/stopped/checkpoint.safetensors")).scaler["scale"] < 2**28
    torch.testing.assert_close(weights("stopped"), unbroken, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("kind", "bf16", "asked", "model", "expected"),
    [
        ("cuda", True, "auto", "bert", "bf16"),
        ("cuda", False, "auto", "bert", "fp16"),
        ("cuda", False, "bf16", "bert", "fp16"),
        ("cuda", False, "auto", "t5", "float32"),
        ("cuda", False, "float32", "bert", "float32"),
        ("mps", False, "auto", "bert", "float32"),
        ("cpu", True, "auto", "bert", "float32"),
        ("cpu", False, "bf16", "bert", "float32"),
    ],
)
def test_the_precision_for_each_device(kind, bf16, asked, model, expected, monkeypatch):
    monkeypatch.setattr(hardware, "has_bf16", lambda device: bf16)
    assert precision_on(torch.device(kind), asked, model) == expected


WORDINGS = [
    torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"),
    RuntimeError("[enforce fail at alloc_cpu.cpp:114] data. DefaultCPUAllocator: not enough memory: you tried"),
]


@pytest.mark.parametrize("error", WORDINGS, ids=["cuda", "windows"])
def test_running_out_of_memory_halves_the_pass_and_keeps_the_batch(train, quick, nested, tmp_path, monkeypatch, error):
    settings, gold = replace(quick, epochs=2, batch_size=8, dropout=0.0, encoder_dropout=0.0), read(nested)
    roomy = train(tmp_path / "roomy", "sigmoid", gold, gold, None, settings)
    forward = Encoder.forward

    def cramped(self, sentences):
        if len(sentences) > 2:
            raise error
        return forward(self, sentences)

    monkeypatch.setattr(Encoder, "forward", cramped)
    halved = train(tmp_path / "cramped", "sigmoid", gold, gold, None, settings)
    assert [(e.loss, e.dev["f1"]) for e in halved.epochs] == [
        (pytest.approx(e.loss), e.dev["f1"]) for e in roomy.epochs
    ]


def test_memory_that_runs_out_on_dev_gets_advice_that_train_can_follow(project, harness, monkeypatch):
    def decode(*arguments):
        raise WORDINGS[1]

    monkeypatch.setattr(SigmoidHead, "decode", decode)
    refusal = harness("train --system sigmoid", 1).stderr
    assert "out of memory" in refusal and "--batch-subwords" not in refusal


@pytest.fixture
def unusable(monkeypatch):
    """A T4 that torch cannot use."""
    monkeypatch.delenv("ACCELERATE_USE_CPU")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(device_choice, "_gpu_present", {"cuda": "Tesla T4"}.get)
    for remembered in (device_choice._best_kind, device_choice._why_unusable):
        remembered.cache_clear()
    yield
    for remembered in (device_choice._best_kind, device_choice._why_unusable):
        remembered.cache_clear()


@pytest.mark.parametrize(
    ("build", "cause"), [(None, "built without CUDA"), ("13.0", "driver on your system is too old")]
)
def test_a_gpu_that_cannot_be_used_is_named_with_the_remedy(project, harness, unusable, monkeypatch, build, cause):
    def unavailable():
        if build:
            warnings.warn("CUDA initialization: The NVIDIA driver on your system is too old. Please", stacklevel=1)
        return False

    monkeypatch.setattr(torch.version, "cuda", build)
    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "is_available", unavailable)
        refusal = harness("train --system crf --device cuda", 1).stderr
    assert cause in refusal and "--device cpu" in refusal
    notes = harness("train --system crf --epochs 1").stderr
    assert all(part in notes for part in ("Tesla T4 is present", cause, "pytorch.org", "Training on cpu"))


def test_int8_is_reached_through_the_cpu(week, gpu):
    pytest.importorskip("onnxruntime")
    device, machine = gpu
    with machine, pytest.raises(Problem, match="device='cpu'"):
        week.predict("crf", precision="int8", device=device)
    assert week.score(week.predict("crf", precision="int8", device="cpu"), "gold").overall.f1 > 0.9


def test_an_endless_sentence_is_tagged_in_bounded_stretches(week, monkeypatch):
    tagger, words = systems.load("runs/globalpointer"), [token for s in read("gold") for token in s.tokens] * 20
    decode, longest = tagger.head.decode, []

    def as_words(vectors, mask):
        longest.append(vectors.size(1))
        return decode(vectors, mask)

    monkeypatch.setattr(tagger.head, "decode", as_words)
    monkeypatch.setattr(tagger.encoder.split, "room", 1)  # each word alone, so that only the cuts could differ
    [whole] = tagger.tag([words])
    monkeypatch.setattr("systems.heads.stretches.STRETCH_WORDS", 100)
    [cut] = tagger.tag([words])
    assert longest[0] == len(words) > 1000 and max(longest[1:]) < 400
    assert whole.scores and cut.scores == pytest.approx(whole.scores, abs=1e-3) and cut.spans == whole.spans
