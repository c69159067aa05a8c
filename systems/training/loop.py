"""The one training loop: steps, epochs, selection on dev, early stopping and resuming."""

import logging
import math
import os
import random
import time
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, Protocol

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from tqdm import tqdm

from scorer import Counts, Problem
from systems import hardware
from systems.encoding.batching import CALL_COST, padded_batches, random_batches, training_batches
from systems.manifest import Epoch, Manifest
from systems.progress import Progress, read_progress
from systems.run import Run
from systems.settings import Settings
from systems.training.averaging import WeightAverage
from systems.training.checkpoint import Checkpoint
from systems.training.optimiser import adamw, encoder_rate, rate_factor

log = logging.getLogger(__name__)

# One row of a model's arguments.
Example = tuple[Any, ...]


class Lesson(Protocol):
    """What the loop teaches."""

    @property
    def model(self) -> Any:
        """A module with an `encoder`. Given a sequence for each part of an example, it returns their summed loss."""

    @property
    def examples(self) -> int: ...

    @property
    def targets(self) -> float:
        """How many things an epoch's loss is summed over."""

    def epoch(self, rng: random.Random) -> tuple[Sequence[Example], list[int]]:
        """The examples, and their sizes in sub-words."""

    def score(self) -> Counts | None:
        """On dev, if there is one."""

    def keep(self) -> None:
        """Save the model, which is the best so far."""


class Loop:
    """All processes plan the same batches and take a share of each. The epochs are recorded in `manifest`."""

    def __init__(self, lesson: Lesson, settings: Settings, manifest: Manifest, run: Run) -> None:
        self.lesson = lesson
        self.settings = settings
        self.manifest = manifest
        self.run = run
        self.progress = Progress(manifest)
        self.accelerator = new_accelerator()
        encoder = lesson.model.encoder
        manifest.bf16 = encoder.bf16 = hardware.use_bf16(settings.precision, self.accelerator.device)
        manifest.learning_rate = encoder_rate(encoder.model.config, settings.learning_rate)
        self.model = self.accelerator.prepare_model(lesson.model)
        self.parameters = {name: p for name, p in lesson.model.named_parameters() if p.requires_grad}
        self.optimiser = adamw(lesson.model, manifest.learning_rate, settings)
        steps = math.ceil(lesson.examples / settings.batch_size)
        self.targets_per_step = lesson.targets / steps
        self.average = WeightAverage(self.parameters, settings.weight_averaging * steps * settings.epochs)
        self.checkpoint = Checkpoint(run.checkpoint_path, self.parameters, self.optimiser, self.average.weights)
        self.saved_at = time.monotonic()

    def fit(self) -> None:
        if self.run.checkpoint_path.exists():
            self._resume()
        self.accelerator.wait_for_everyone()
        try:
            while not self._done():
                self.train_epoch()
                with self.average.in_place():
                    self._close_epoch()
                if not self._done():
                    self._save_checkpoint()
        except KeyboardInterrupt:
            log.info("Stopped. The same command resumes from the last checkpoint.")
            raise

    def _resume(self) -> None:
        self.progress = read_progress(self.run.checkpoint_path)
        self.manifest.epochs, self.manifest.best_epoch = (
            self.progress.manifest.epochs,
            self.progress.manifest.best_epoch,
        )
        self.progress.manifest = self.manifest
        self.checkpoint.restore()
        log.info("Resuming at epoch %d, step %d.", len(self.manifest.epochs) + 1, self.progress.step + 1)

    def train_epoch(self) -> None:
        progress, epoch = self.progress, len(self.manifest.epochs)
        rng = random.Random(f"{self.settings.seed}/{epoch}")
        examples, sizes = self.lesson.epoch(rng)
        plan = training_batches if self.settings.batching == "length" else random_batches
        batches = plan(sizes, self.settings.batch_size, rng)
        seeds = [rng.getrandbits(48) for _ in batches]
        self.model.train()
        steps = tqdm(
            range(progress.step, len(batches)),
            f"epoch {epoch + 1}/{self.settings.epochs}",
            total=len(batches),
            initial=progress.step,
            leave=False,
            disable=None if self.accelerator.is_main_process else True,
        )
        for step in steps:
            started = time.monotonic()
            torch.manual_seed(seeds[step] + self.accelerator.process_index)
            for group in self.optimiser.param_groups:
                group["lr"] = group["peak"] * rate_factor(self.settings, epoch, step, len(batches))
            loss = self.step(batches[step], examples, sizes)
            progress.step += 1
            progress.steps_done += 1
            progress.loss += loss / len(batches)
            progress.seconds += time.monotonic() - started
            self.average.update(progress.steps_done)
            if time.monotonic() - self.saved_at >= 60 * self.settings.checkpoint_minutes:
                self._save_checkpoint()

    def step(self, batch: list[int], examples: Sequence[Example], sizes: Sequence[int]) -> float:
        world, pieces = self.accelerator.num_processes, self.settings.gradient_accumulation
        ours = batch[self.accelerator.process_index :: world]
        # A process with no sentence of its own must still join the exchange of gradients.
        parts = [ours[piece::pieces] for piece in range(min(pieces, len(ours)))] or [batch[:1]]
        if self.settings.batching == "random" and self.accelerator.device.type == "cpu":
            parts = [group for part in parts for group in _like_lengths(part, sizes)]
        weight = bool(ours) * world / self.targets_per_step
        total = torch.zeros((), device=self.accelerator.device)
        for part in parts:
            with nullcontext() if part is parts[-1] else self.accelerator.no_sync(self.model):
                loss = self.model(*map(list, zip(*(examples[index] for index in part), strict=True))) * weight
                self.accelerator.backward(loss)
            total += loss.detach()
        norm = torch.nn.utils.clip_grad_norm_(self.parameters.values(), self.settings.max_grad_norm, foreach=True)
        mean = float(self.accelerator.reduce(total, "mean"))
        if not math.isfinite(mean + float(norm)):
            message = "the loss is no longer finite. Lower learning_rate and head_learning_rate, and start again."
            raise Problem(None, None, message)
        self.optimiser.step()
        self.optimiser.zero_grad()
        return mean

    def _close_epoch(self) -> None:
        manifest, progress = self.manifest, self.progress
        counts = self.lesson.score()
        best = counts is None or counts.f1 > self._best_f1() or not self._best_f1()
        number = len(manifest.epochs) + 1
        manifest.epochs.append(Epoch(number, progress.loss, progress.seconds, counts.as_dict() if counts else None))
        scores = (
            f"  dev P {counts.precision:.2%} R {counts.recall:.2%} F1 {counts.f1:.2%}{' *' * best}" if counts else ""
        )
        log.info(
            "epoch %d/%d  loss %.4f  %.0f s%s", number, self.settings.epochs, progress.loss, progress.seconds, scores
        )
        progress.step, progress.loss, progress.seconds = 0, 0.0, 0.0
        if best:
            manifest.best_epoch = number
            if self.accelerator.is_main_process:
                self.lesson.keep()

    def _best_f1(self) -> float:
        return max((epoch.dev["f1"] for epoch in self.manifest.epochs if epoch.dev), default=0.0)

    def _done(self) -> bool:
        """Patience does not run while F1 is 0 or the rate is still warming up."""
        done = len(self.manifest.epochs)
        since = max(self.manifest.best_epoch or 0, int(self.settings.warmup * self.settings.epochs))
        return done >= self.settings.epochs or done - since >= self.settings.patience

    def _save_checkpoint(self) -> None:
        if self.accelerator.is_main_process:
            self.checkpoint.save(self.progress)
        self.saved_at = time.monotonic()


def new_accelerator() -> Accelerator:
    # An encoder may have parts, such as a pooler, that word vectors never pass through.
    ddp = DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False)
    accelerator = Accelerator(cpu=hardware.cpu_only(), mixed_precision="no", kwargs_handlers=[ddp])
    if accelerator.device.type == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True, warn_only=True)
    return accelerator


def _like_lengths(batch: list[int], sizes: Sequence[int]) -> list[list[int]]:
    """A mixed batch as a few passes with little padding. Their gradients add up to the batch's."""
    own = [sizes[index] for index in batch]
    return [[batch[at] for at in group] for group in padded_batches(own, len(own) * max(own), 2 * CALL_COST)]
