"""The training loop: steps, epochs, selection on dev and early stopping."""

import logging
import math
import random
import time
from collections.abc import Sequence
from contextlib import nullcontext

import torch
from accelerate import Accelerator
from tqdm import tqdm

from scorer import Corpus, Problem, Sentence
from scorer.metric import micro
from systems.encoding.batching import CALL_COST, padded_batches, random_batches, training_batches
from systems.encoding.subwords import Windows, subword_count
from systems.manifest import Epoch
from systems.run import Run
from systems.tagger import Tagger
from systems.training.augmentation import Augmenter
from systems.training.averaging import WeightAverage
from systems.training.checkpoint import Checkpoint, Progress
from systems.training.embeddings import whole_weights
from systems.training.optimiser import adamw, rate_factor

log = logging.getLogger(__name__)


class Loop:
    """All processes plan the same batches and take a share of each, so their number changes nothing learnt."""

    def __init__(self, tagger: Tagger, data: Augmenter, run: Run, progress: Progress, accelerator: Accelerator) -> None:
        self.tagger = tagger
        self.data = data
        self.run = run
        self.progress = progress
        self.manifest = progress.manifest
        self.settings = self.manifest.settings
        self.accelerator = accelerator
        self.model = accelerator.prepare_model(tagger)
        self.parameters = {name: p for name, p in tagger.named_parameters() if p.requires_grad}
        self.optimiser = adamw(tagger, self.settings)
        steps = math.ceil(len(data.train) / self.settings.batch_size)
        self.words_per_step = sum(len(sentence.tokens) for sentence in data.train) / steps
        self.average = WeightAverage(self.parameters, self.settings.weight_averaging * steps * self.settings.epochs)
        self.checkpoint = Checkpoint(run.checkpoint_path, self.parameters, self.optimiser, self.average.weights)
        self.saved_at = time.monotonic()

    def fit(self, dev: Corpus | None) -> None:
        while not self._done():
            self.train_epoch()
            with self.average.in_place():
                self._close_epoch(dev)
            if not self._done():
                self._save_checkpoint()
        self.manifest.finished = True
        if self.accelerator.is_main_process:
            self.run.save_manifest(self.manifest)
            self.run.checkpoint_path.unlink(missing_ok=True)
        self.accelerator.wait_for_everyone()

    def train_epoch(self) -> None:
        progress, epoch = self.progress, len(self.manifest.epochs)
        rng = random.Random(f"{self.settings.seed}/{epoch}")
        sentences = self.data.epoch(rng)
        windows = self.tagger.encoder.split([sentence.tokens for sentence in sentences])
        plan = training_batches if self.settings.batching == "length" else random_batches
        batches = plan([subword_count(sentence) for sentence in windows], self.settings.batch_size, rng)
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
            loss = self.step(batches[step], windows, sentences)
            progress.step += 1
            progress.steps_done += 1
            progress.loss += loss / len(batches)
            progress.seconds += time.monotonic() - started
            self.average.update(progress.steps_done)
            if time.monotonic() - self.saved_at >= 60 * self.settings.checkpoint_minutes:
                self._save_checkpoint()

    def step(self, batch: list[int], windows: Sequence[Windows], sentences: Sequence[Sentence]) -> float:
        world, pieces = self.accelerator.num_processes, self.settings.gradient_accumulation
        ours = batch[self.accelerator.process_index :: world]
        # A process with no sentence of its own must still join the exchange of gradients.
        parts = [ours[piece::pieces] for piece in range(min(pieces, len(ours)))] or [batch[:1]]
        if self.settings.batching == "random" and self.accelerator.device.type == "cpu":
            parts = [group for part in parts for group in _like_lengths(part, windows)]
        weight = bool(ours) * world / self.words_per_step
        total = torch.zeros((), device=self.accelerator.device)
        for part in parts:
            with nullcontext() if part is parts[-1] else self.accelerator.no_sync(self.model):
                loss = self.model([windows[index] for index in part], [sentences[index] for index in part]) * weight
                self.accelerator.backward(loss)
            total += loss.detach()
        norm = torch.nn.utils.clip_grad_norm_(self.parameters.values(), self.settings.max_grad_norm, foreach=True)
        mean = float(self.accelerator.reduce(total, "mean"))
        if not math.isfinite(mean + float(norm)):
            message = (
                "the loss is no longer finite. Lower learning_rate and head_learning_rate, and train with --force."
            )
            raise Problem(self.run.folder, None, message)
        self.optimiser.step()
        self.optimiser.zero_grad()
        return mean

    def _close_epoch(self, dev: Corpus | None) -> None:
        manifest, progress = self.manifest, self.progress
        counts = micro(self.tagger.predict(dev), dev) if dev else None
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
                self.run.save_model(self.tagger, manifest, whole_weights(self.tagger.encoder.model))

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


def _like_lengths(batch: list[int], windows: Sequence[Windows]) -> list[list[int]]:
    """A mixed batch as a few passes with little padding. Their gradients add up to the batch's."""
    sizes = [subword_count(windows[index]) for index in batch]
    return [[batch[at] for at in group] for group in padded_batches(sizes, len(sizes) * max(sizes), 2 * CALL_COST)]
