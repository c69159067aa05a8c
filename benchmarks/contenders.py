"""The things that `model_speed` times. Each lives in a process of its own, so that its peak memory is its own."""

import random
import resource
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import torch
from transformers import AutoConfig, AutoModel, logging

from benchmarks.plain_recipe import PlainModel
from benchmarks.shell import WOJOOD, clock
from scorer import load_task, read
from systems import registry
from systems.encoding.batching import training_batches
from systems.encoding.encoder import Encoder
from systems.encoding.pretrained import load_pretrained
from systems.heads.head import HeadSpec
from systems.heads.tagger import BATCH_SUBWORDS, Tagger
from systems.runs.describing import describe
from systems.runs.migration import FIRST_DEFAULTS
from systems.runs.run import Run
from systems.runtime import hardware
from systems.settings import Encoding, updated
from systems.system import Data
from systems.training.loop import Loop
from systems.training.tagging import Tagging

PREDICTION_BATCH = 32
TRAIN, TEST = read(WOJOOD / "train.txt"), read(WOJOOD / "test.txt")
# Does one of the turns, or warms up for turn -1, and returns how many sentences that stands for.
Work = Callable[[int], float]


def published_settings(system: str, **changes: str) -> Encoding:
    settings = registry.find(system).Settings()
    return updated(
        settings, {name: value for name, value in FIRST_DEFAULTS.items() if hasattr(settings, name)} | changes
    )


def planned(system: str, encoder: str, precision: str = "float32") -> Data:
    settings = published_settings(system, encoder=encoder, precision=precision)
    return describe(system, registry.find(system), [TRAIN], None, load_task("adaptner"), settings)


def new_head(system: str, encoder: str, seed: int = 1) -> torch.nn.Module:
    torch.manual_seed(seed)
    manifest = planned(system, encoder).manifest
    width = AutoConfig.from_pretrained(encoder).hidden_size
    head = registry.find(system).head_class()(
        HeadSpec(width, manifest.task, manifest.longest_entity, published_settings(system))
    )
    head.start_at_prior(TRAIN.sentences)
    return head


def plain_model(system: str, encoder: str, seed: int = 1, precision: str = "float32") -> PlainModel:
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    return PlainModel(encoder, system, new_head(system, encoder, seed), precision).to(hardware.device())


def quantiles(batches: list, size: Callable, count: int) -> list:
    """Batches evenly spaced by padded size, which stand for the epoch better than its first few would."""
    ordered = sorted(batches, key=size)
    return [ordered[int((turn + 0.5) * len(ordered) / count)] for turn in range(count)]


def plain_training(system: str, encoder: str, turns: int, precision: str = "float32") -> Work:
    model, size = plain_model(system, encoder, precision=precision), Encoding().batch_size
    optimiser = model.optimiser(5e-5, 3e-3)
    order = random.Random(1).sample(TRAIN.sentences, len(TRAIN))
    batches = [order[at : at + size] for at in range(0, len(order) - size + 1, size)]
    chosen = quantiles(
        batches, lambda batch: max(len(model.tokenizer.tokenize(" ".join(s.tokens))) for s in batch), turns
    )

    def step(turn: int) -> float:
        model.step(chosen[max(turn, 0)], optimiser)
        return size

    return step


def our_training(system: str, encoder: str, turns: int, precision: str = "float32") -> Work:
    data, run = planned(system, encoder, precision), Run(Path("unused"))
    loop = Loop(Tagging(registry.find(system).head_class(), data, run), data.settings, data.manifest, run)
    loop.stepper.model.train()
    examples, sizes = loop.objective.epoch(random.Random(1))
    batches = training_batches(sizes, data.settings.batch_size, random.Random(1))
    chosen = quantiles(batches, lambda batch: len(batch) * max(sizes[index] for index in batch), turns)

    def step(turn: int) -> float:
        loop.stepper.step(chosen[max(turn, 0)], examples, sizes, turn + 1)
        return len(TRAIN) / len(batches)

    return step


def plain_prediction(system: str, encoder: str, turns: int, precision: str = "float32") -> Work:
    model = plain_model(system, encoder, precision=precision)
    return lambda turn: len(model.predict(TEST.sentences if turn >= 0 else TEST.sentences[:4], PREDICTION_BATCH))


def bare_encoder(name: str, precision: str) -> Encoder:
    encoder = Encoder(*load_pretrained(name, AutoModel)[:2], Encoding()).to(hardware.device())
    encoder.precision = precision
    return encoder


def our_prediction(system: str, encoder: str, turns: int, precision: str = "float32") -> Work:
    tagger = Tagger(bare_encoder(encoder, precision), new_head(system, encoder)).to(hardware.device())
    return lambda turn: len(list(tagger.predict(TEST.sentences if turn >= 0 else TEST.sentences[:4])))


def floor(system: str, encoder: str, turns: int, precision: str = "float32") -> Work:
    """The bare encoder on ready-made batches of sentences with exactly equal lengths."""
    bare = bare_encoder(encoder, precision)
    by_length = defaultdict(list)
    for windows in bare.split([sentence.tokens for sentence in TEST]):
        for window in windows:
            by_length[len(window.ids)].append(window.ids)
    budget = BATCH_SUBWORDS[bare.device.type]
    batches = [b for n, rows in by_length.items() for b in torch.tensor(rows).to(bare.device).split(budget // n)]

    @torch.inference_mode()
    def encode(turn: int) -> float:
        for batch in batches if turn >= 0 else batches[:4]:
            with hardware.autocast(bare.device, precision):
                bare.model(input_ids=batch)
        return len(TEST)

    return encode


class Contender:
    """The state of one worker process."""

    work: Work

    @classmethod
    def prepare(cls, make: Callable[..., Work], *arguments: object) -> None:
        cls.work = make(*arguments)
        cls.work(-1)

    @classmethod
    def turn(cls, number: int) -> tuple[float, float, float]:
        """Sentences, seconds, and the peak so far in MB: the GPU's if there is one."""
        started = clock()
        sentences = cls.work(number)
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        return sentences, clock() - started, (torch.cuda.max_memory_allocated() or peak) / 2**20
