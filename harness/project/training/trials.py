"""A sweep's trials in Optuna's storage, which any number of workers may share."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock, Timeout
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import TrialState

from scorer import Problem
from systems.runs.manifest import Epoch
from systems.system import Watcher

log = logging.getLogger(__name__)
# Trials that run whole before any is stopped early, and that are drawn at random before the search learns from them.
WHOLE_TRIALS, RANDOM_TRIALS = 3, 5


class Pruning(Watcher):
    """Stops a trial whose best dev F1 is below the median that finished trials had at this epoch."""

    def __init__(self, trial: Any, epochs: int) -> None:
        self.trial, self.epochs = trial, epochs

    def epoch(self, step: int, epoch: Epoch) -> None:
        if epoch.dev and epoch.epoch not in self.trial.storage.get_trial(self.trial._trial_id).intermediate_values:
            self.trial.report(epoch.dev["f1"], epoch.epoch)
        if epoch.epoch < self.epochs and self.trial.should_prune():
            raise optuna.TrialPruned


class Trials:
    """`definition` is all that makes two trials comparable. A sweep goes on only with the one that it began with."""

    def __init__(self, folder: Path, name: str, storage: str | None, definition: Mapping[str, Any]) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.folder, self.name = folder, name
        folder.mkdir(parents=True, exist_ok=True)
        with self._alone():
            self.study = self._open(storage)
            began = self.study.user_attrs.get("definition", definition)
            if changed := [key for key in definition if began.get(key) != definition[key]]:
                message = (
                    f"was begun with other {', '.join(changed)}. Undo that to go on, or choose another `name=...`."
                )
                raise Problem(f"The sweep {name}", None, message)
            if not self.all and (taken := next(folder.glob(f"{name}-[0-9]*"), None)):
                raise Problem(taken, None, "has the name of one of this sweep's runs. Choose another `name=...`.")
            self.study.set_user_attr("definition", definition)

    def _open(self, address: str | None) -> Any:
        journal = str(self.folder / f"{self.name}.journal")
        try:
            storage = address or optuna.storages.JournalStorage(
                JournalFileBackend(journal, JournalFileOpenLock(journal))
            )
            pruner = optuna.pruners.MedianPruner(WHOLE_TRIALS)
            return optuna.create_study(
                storage=storage, pruner=pruner, study_name=self.name, direction="maximize", load_if_exists=True
            )
        except Exception as error:  # each database has its own, and may quote the address with its password
            remedy = "Check `storage=...`, as in postgresql://HOST/DATABASE, and install that database's driver."
            message = (
                f"cannot be opened ({type(error).__name__}). {remedy if address else 'Choose another `name=...`.'}"
            )
            raise Problem("The sweep's storage" if address else journal, None, message) from None

    @property
    def all(self) -> list[Any]:
        return [trial for trial in self.study.get_trials(deepcopy=False) if trial.state != TrialState.WAITING]

    @property
    def best_first(self) -> list[Any]:
        return sorted((t for t in self.all if t.state == TrialState.COMPLETE), key=lambda t: (-t.value, t.number))

    def queue(self, grid: Sequence[dict[str, Any]]) -> None:
        with self._alone():
            queued = [t.system_attrs.get("fixed_params", t.params) for t in self.study.get_trials(deepcopy=False)]
            for point in (point for point in grid if point not in queued):
                self.study.enqueue_trial(point)

    @contextmanager
    def next(self, budget: int) -> Iterator[Any]:
        """A trial that was stopped in this folder, else a new one, else None. It is this worker's within the block."""
        with self._alone():
            trial, lock = self._stopped()
            if not trial and len(self.all) < budget:
                trial = self.study.ask()
                self._claim(trial.number).touch()
                (lock := self._lock(trial.number)).acquire()
        if trial:  # seeded by its number, so that neither a restart nor another worker draws the same again
            self.study.sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=trial.number)
        try:
            yield trial
            if trial:
                self._claim(trial.number).unlink(missing_ok=True)
        finally:
            if lock:
                lock.release()

    def _stopped(self) -> tuple[Any, Any]:
        """The system frees a dead worker's lock. A trial of a machine with another folder has no claim here."""
        for begun in self.all:
            if begun.state == TrialState.RUNNING and self._claim(begun.number).exists():
                try:
                    (lock := self._lock(begun.number)).acquire(timeout=0)
                except Timeout:
                    continue
                if self._claim(begun.number).exists():
                    return optuna.Trial(self.study, begun._trial_id), lock
                lock.release()
        return None, None

    def _claim(self, number: int) -> Path:
        return self.folder / f".{self.name}-{number}.trial"

    def _lock(self, number: int) -> FileLock:
        return FileLock(f"{self._claim(number)}.lock")

    def _alone(self) -> FileLock:
        return FileLock(self.folder / f".{self.name}.sweep.lock")
