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
    """It is given settings and figures, and never any text."""

    def __init__(self, data: Data, run: Run) -> None:
        self.service, self.folder = data.settings.track, data.base / LOGS
        self.name, self.config = _name(run.folder), {"system": data.manifest.system, **data.manifest.settings}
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


@contextmanager
def tracking(data: Data, run: Run) -> Iterator[list[Watcher]]:
    trackers = [Tracker(data, run)] if data.settings.track else []
    try:
        yield [*trackers]
    finally:  # Accelerate's own ending would also part the processes, which may have more to train
        for service in (
            service for tracker in trackers if tracker.has_started for service in tracker.accelerator.trackers
        ):
            service.finish()


def _name(folder: Path) -> str:
    """A run's successor goes by the run's name, and a fold by its parent's too."""
    name = folder.name.removeprefix(".").removesuffix(".next")
    return f"{folder.parent.name}.{name}" if folder.parent.suffix == ".holdout" else name
