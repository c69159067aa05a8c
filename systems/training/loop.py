"""The one training loop: steps, epochs, selection on dev, early stopping and resuming."""

import logging
import math
import random
import time
from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch import Tensor
from tqdm import tqdm

from scorer import Problem, Score
from systems.encoding.batching import random_batches, training_batches
from systems.encoding.precision import scoring_precision, training_precision
from systems.runs.fitting import begun
from systems.runs.manifest import Epoch, Manifest, dev_figures
from systems.runs.progress import Progress, read_progress
from systems.runs.run import Run
from systems.runtime import hardware
from systems.settings import Fitting
from systems.system import Watcher
from systems.training.averaging import WeightAverage
from systems.training.checkpoint import Checkpoint
from systems.training.optimiser import encoder_rate, rate_factor
from systems.training.steps import Example, Stepper

log = logging.getLogger(__name__)

# Reading a loss makes the host wait for the device, so the losses are read only this often.
STEPS_BETWEEN_WAITS = 20


class Objective(Protocol):
    """A model, the examples that it is trained on, and how it is scored and saved."""

    @property
    def model(self) -> Any:
        """The model has an `encoder`. Given a sequence for each part of an example, it returns their summed loss."""

    @property
    def examples(self) -> int:
        """The number of examples in an epoch."""

    @property
    def targets(self) -> float:
        """The number of words or pairs that an epoch's loss is summed over."""

    def epoch(self, rng: random.Random) -> tuple[Sequence[Example], list[int]]:
        """Return an epoch's examples, and their sizes in sub-words."""

    def score(self) -> Score | None:
        """Return the model's score on dev, or None if there is no dev set."""

    def keep(self) -> None:
        """Save the model, which is the best so far."""


class Loop:
    """The loop trains an objective, and records its epochs in `manifest`. All processes plan the same batches."""

    def __init__(
        self, objective: Objective, settings: Fitting, manifest: Manifest, run: Run, watchers: Sequence[Watcher] = ()
    ) -> None:
        self.watchers = watchers
        self.objective = objective
        self.settings = settings
        self.manifest = manifest
        self.run = run
        self.progress = Progress(manifest)
        encoder, device = objective.model.encoder, hardware.device()
        encoder.precision = training_precision(device, settings.precision, encoder.model.config, begun(run))
        manifest.device, manifest.precision = device.type, encoder.precision
        manifest.learning_rate = encoder_rate(encoder.model.config, settings.learning_rate)
        steps = math.ceil(objective.examples / settings.batch_size)
        self.stepper = Stepper(objective.model, settings, manifest.learning_rate, objective.targets / steps)
        self.accelerator, parameters = self.stepper.accelerator, self.stepper.parameters
        self.average = WeightAverage(parameters, settings.weight_averaging * steps * settings.epochs)
        self.checkpoint = Checkpoint(run.checkpoint_path, parameters, self.stepper.optimiser, self.average.weights)
        self.saved_at = time.monotonic()
        hardware.announce("Training", device, encoder.precision)

    def fit(self) -> None:
        if self.run.checkpoint_path.exists():
            self._resume()
        self.accelerator.wait_for_everyone()
        for watcher in self.watchers:
            watcher.start(self.progress.steps_done)
        try:
            while not self._done():
                self.train_epoch()
                with self.average.in_place():
                    self._close_epoch()
                for watcher in self.watchers:
                    watcher.epoch(self.progress.steps_done, self.manifest.epochs[-1])
                if not self._done():
                    self._save_checkpoint()
        except KeyboardInterrupt:
            log.info("Stopped. The same command resumes from the last checkpoint.")
            raise

    def _resume(self) -> None:
        self.progress = read_progress(self.run.checkpoint_path)
        saved = self.progress.manifest
        self.manifest.epochs = saved.epochs
        self.manifest.best_epoch = saved.best_epoch
        self.manifest.relations = saved.relations
        self.progress.manifest = self.manifest
        self.checkpoint.restore()
        if self.progress.scaler:
            self.stepper.scaler.load_state_dict(self.progress.scaler)
        log.info("Resuming at epoch %d, step %d.", len(self.manifest.epochs) + 1, self.progress.step + 1)

    def train_epoch(self) -> None:
        progress, epoch = self.progress, len(self.manifest.epochs)
        rng = random.Random(f"{self.settings.own_seed}/{epoch}")
        examples, sizes = self.objective.epoch(rng)
        plan = training_batches if self.settings.batching == "length" else random_batches
        batches = plan(sizes, self.settings.batch_size, rng)
        seeds = [rng.getrandbits(48) for _ in batches]
        self.stepper.model.train()
        steps = tqdm(
            range(progress.step, len(batches)),
            f"epoch {epoch + 1}/{self.settings.epochs}",
            total=len(batches),
            initial=progress.step,
            leave=False,
            disable=None if self.accelerator.is_main_process else True,
        )
        losses, started = [], time.monotonic()
        for step in steps:
            for group in self.stepper.optimiser.param_groups:
                group["lr"] = group["peak"] * rate_factor(self.settings, epoch, step, len(batches))
            losses.append(self.stepper.step(batches[step], examples, sizes, seeds[step]))
            progress.step += 1
            progress.steps_done += 1
            self.average.update(progress.steps_done)
            saves_every_step = not self.settings.checkpoint_minutes
            if saves_every_step or progress.step % STEPS_BETWEEN_WAITS == 0 or progress.step == len(batches):
                loss = self._finite_sum(losses)
                progress.loss += loss / len(batches)
                for watcher in self.watchers:
                    watcher.step(progress.steps_done, loss / len(losses), self.stepper.optimiser.param_groups[0]["lr"])
                progress.seconds += time.monotonic() - started
                if time.monotonic() - self.saved_at >= 60 * self.settings.checkpoint_minutes:
                    self._save_checkpoint()
                losses, started = [], time.monotonic()

    def _finite_sum(self, losses: list[Tensor]) -> float:
        """Return the sum of the steps' losses, averaged over the processes, and refuse one that is not finite.

        The host waits for the device only here, so this comes before any save.
        """
        total = float(self.accelerator.reduce(torch.stack(losses).sum(), "mean"))
        if not math.isfinite(total):
            remedy = "Lower learning_rate and head_learning_rate"
            if self.stepper.scaler.is_enabled():
                remedy += ", or set precision to float32"
            raise Problem(None, None, f"the loss is no longer finite. {remedy}, and start again.")
        return total

    def _close_epoch(self) -> None:
        manifest, progress = self.manifest, self.progress
        with scoring_precision(self.objective.model.encoder, self.settings.precision):
            score = self.objective.score()
        is_best = score is None or score.value > self._best_score() or not self._best_score()
        number = len(manifest.epochs) + 1
        manifest.epochs.append(Epoch(number, progress.loss, progress.seconds, dev_figures(score)))
        scores = ""
        if score:
            rates = f"precision {score.overall.precision:.2%}  recall {score.overall.recall:.2%}"
            scores = f"  dev {rates}  {score.metric.name} {score.value:.2%}{' (best so far)' if is_best else ''}"
        log.info(
            "epoch %d/%d  loss %.4f  %.0f s%s", number, self.settings.epochs, progress.loss, progress.seconds, scores
        )
        progress.step, progress.loss, progress.seconds = 0, 0.0, 0.0
        if is_best:
            manifest.best_epoch = number
            if self.accelerator.is_main_process:
                self.objective.keep()

    def _best_score(self) -> float:
        return max((epoch.score or 0.0 for epoch in self.manifest.epochs), default=0.0)

    def _done(self) -> bool:
        """Return whether to stop. Patience does not run while the score is 0, in warm-up or in an early stage."""
        done = len(self.manifest.epochs)
        warming_up = int(self.settings.warmup * self.settings.epochs)
        since = max(self.manifest.best_epoch or 0, warming_up, self.manifest.early_epochs)
        return done >= self.settings.epochs or done - since >= self.settings.patience

    def _save_checkpoint(self) -> None:
        self.progress.scaler = self.stepper.scaler.state_dict()
        if self.accelerator.is_main_process:
            self.checkpoint.save(self.progress)
        self.saved_at = time.monotonic()
