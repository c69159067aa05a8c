"""Telling TensorBoard, Weights & Biases or MLflow how a training goes, through Accelerate."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from accelerate import Accelerator

from scorer import Problem
from systems.runs.manifest import Epoch
from systems.runs.run import Run
from systems.runtime import processes
from systems.runtime.extras import require_package
from systems.system import Data, Watcher

LOGS = "logs"
PROJECT = "nested-ner-harness"


class Tracker(Watcher):
    """A tracker sends the service settings and figures, and never any text."""

    def __init__(self, data: Data, run: Run) -> None:
        self.service = data.settings.track
        self.folder = data.base / LOGS
        self.name = _name(run.folder)
        self.config = {"system": data.manifest.system, **data.manifest.settings}
        self.has_started = False
        require_package(self.service)
        self.accelerator = Accelerator(
            mixed_precision="no", cpu=processes.share_the_cpu(), log_with=self.service, project_dir=self.folder
        )

    def start(self, step: int) -> None:
        self.folder.mkdir(exist_ok=True)
        options = {
            "tensorboard": {"purge_step": step + 1},  # hides what a stopped or replaced training logged from there on
            "wandb": {"name": self.name, "dir": self.folder},
            "mlflow": {"run_name": self.name},
        }
        config = {name: str(value) if value is None else value for name, value in self.config.items()}
        try:
            self.accelerator.init_trackers(self.name if self.service == "tensorboard" else PROJECT, config, options)
        except Exception as error:  # each service has its own, for a missing login or server
            raise Problem(
                None, None, f"{self.service} cannot start: {error} Set it up, or leave track unset."
            ) from None
        self.has_started = True

    def step(self, step: int, loss: float, rate: float) -> None:
        self.accelerator.log({"train/loss": loss, "train/learning_rate": rate}, step)

    def epoch(self, step: int, epoch: Epoch) -> None:
        dev = {f"dev/{name}": epoch.dev[name] for name in ("precision", "recall", "f1", "score") if epoch.dev}
        self.accelerator.log({"epoch": epoch.epoch, "train/epoch_loss": epoch.loss, **dev}, step)

    def finish(self) -> None:
        """End the logging. Accelerate's own ending would also disconnect processes that may have more to train."""
        if self.has_started:
            for service in self.accelerator.trackers:
                service.finish()


@contextmanager
def tracking(data: Data, run: Run) -> Iterator[list[Watcher]]:
    """Yield the tracker that the settings ask for, if any."""
    if not data.settings.track:
        yield []
        return
    tracker = Tracker(data, run)
    try:
        yield [tracker]
    finally:
        tracker.finish()


def _name(folder: Path) -> str:
    """Return the name to log under. A run's successor has the run's name, and a fold has its parent's in front."""
    name = folder.name.removeprefix(".").removesuffix(".next")
    return f"{folder.parent.name}.{name}" if folder.parent.suffix == ".holdout" else name
