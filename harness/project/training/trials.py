"""A sweep's trials in Optuna's storage, which any number of workers may share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock, Timeout
from optuna.trial import TrialState

from harness.project.training.journal import open_storage
from harness.project.training.search_space import Point, SearchSpace
from scorer import Problem
from systems.runs.manifest import Epoch
from systems.runs.run import Run
from systems.system import Watcher

# Trials that run whole before any is stopped early, and that are drawn at random before the search learns from them.
WHOLE_TRIALS, RANDOM_TRIALS = 3, 5
# How often the search, and then chance, may propose a point that has been tried, before the sweep gives up.
SEARCH_DRAWS, RANDOM_DRAWS = 10, 1_000


class Pruning(Watcher):
    """Stops a trial whose best dev score is below the median that finished trials had at this epoch."""

    def __init__(self, trial: Any, epochs: int) -> None:
        self.trial, self.epochs = trial, epochs
        self.reported = set(trial.study.get_trials(deepcopy=False)[trial.number].intermediate_values)

    def epoch(self, step: int, epoch: Epoch) -> None:
        if epoch.score is not None and epoch.epoch not in self.reported:
            self.trial.report(epoch.score, epoch.epoch)
        if epoch.epoch < self.epochs and self.trial.should_prune():
            raise optuna.TrialPruned


class Trials:
    """One worker's view of a sweep. A point that had failed before this worker began is tried once more."""

    def __init__(self, folder: Path, name: str, address: str | None, search: SearchSpace) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.folder, self.name, self.search = folder, name, search
        folder.mkdir(parents=True, exist_ok=True)
        with self.alone():
            self._open(address)
        self.to_retry = {trial.number for trial in self.study.get_trials(deepcopy=False, states=[TrialState.FAIL])}

    def _open(self, address: str | None) -> None:
        journal = self.folder / f"{self.name}.journal"
        try:
            self.storage = open_storage(journal, address)
            self.study = optuna.create_study(
                storage=self.storage,
                pruner=optuna.pruners.MedianPruner(WHOLE_TRIALS),
                study_name=self.name,
                direction="maximize",
                load_if_exists=True,
            )
        except Exception as error:  # each database has its own, and may quote the address with its password
            if isinstance(error, OSError) and not address:
                raise
            remedy = "Check `storage=...`, as in postgresql://HOST/DATABASE, and install that database's driver."
            if not address:
                remedy = "Choose another `name=...`."
            place = "The sweep's storage" if address else journal
            raise Problem(place, None, f"cannot be opened ({type(error).__name__}). {remedy}") from None

    @property
    def all(self) -> list[Any]:
        """The trials that have begun, without a failed one whose point has been tried again since."""
        begun = [trial for trial in self.study.get_trials(deepcopy=False) if trial.state != TrialState.WAITING]
        latest = {str(self.point_of(trial)): trial.number for trial in begun}
        return [t for t in begun if t.state != TrialState.FAIL or latest[str(self.point_of(t))] == t.number]

    @property
    def best_first(self) -> list[Any]:
        finished = self.study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        return sorted(finished, key=lambda trial: (-trial.value, trial.number))

    def point_of(self, trial: Any) -> Point | None:
        """Return None for a trial that was stopped before it had drawn its settings."""
        if trial.params.keys() != self.search.values.keys():
            return None
        return self.search.draw(optuna.trial.FixedTrial(trial.params))

    def run_of(self, number: int) -> Run:
        return Run(self.folder / f"{self.name}-{number}")

    @contextmanager
    def next(self, budget: int) -> Iterator[Any]:
        """Yield a trial that was stopped in this folder, else a new one, else None. Only this worker has it."""
        with self.alone():
            trial, lock = self._stopped()
            if not trial and (trial := self._new(budget)):
                (lock := self._lock(trial.number)).acquire()
        try:
            yield trial
            if trial:
                self._claim(trial.number).unlink(missing_ok=True)
        finally:
            if lock:
                lock.release()

    def _new(self, budget: int) -> Any:
        begun = self.all
        failed = (self.point_of(trial) for trial in begun if trial.number in self.to_retry)
        point = next(filter(None, failed), None)
        if not point and len(begun) >= budget:
            return None
        waiting = self.study.get_trials(deepcopy=False, states=[TrialState.WAITING])
        if not waiting:
            if not (point := point or self._untried_point(begun, budget)):
                return None
            self.study.enqueue_trial(point)
            waiting = self.study.get_trials(deepcopy=False, states=[TrialState.WAITING])
        for queued in waiting[:1]:  # claimed first, so that a full disk leaves no trial that belongs to nobody
            self._claim(queued.number).touch()
        trial = self.study.ask()
        self._claim(trial.number).touch()
        self.search.draw(trial)
        return trial

    def _untried_point(self, begun: list[Any], budget: int) -> Point | None:
        """Return the grid's next point or, where the budget does not cover a grid, the search's next proposal."""
        tried = [self.point_of(trial) for trial in begun]
        untried = [point for point in self.search.grid if point not in tried]
        if budget == len(self.search.grid):
            return next(iter(untried), None)
        # Proposals are drawn in a copy, so that a repeated one leaves no trace. The seed differs with each trial.
        seed = len(self.study.get_trials(deepcopy=False))
        copy = optuna.create_study(direction="maximize")
        copy.add_trials([trial for trial in begun if trial.state in (TrialState.COMPLETE, TrialState.PRUNED)])
        search = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed)
        for sampler, draws in ((search, SEARCH_DRAWS), (optuna.samplers.RandomSampler(seed), RANDOM_DRAWS)):
            copy.sampler = sampler
            for _ in range(draws):
                if (point := self.search.draw(copy.ask())) not in tried:
                    return point
        return next(iter(untried), None)

    def _stopped(self) -> tuple[Any, Any]:
        """The system frees a dead worker's lock. A trial of a machine with another folder has no claim here."""
        for begun in self.all:
            if begun.state == TrialState.RUNNING and self._claim(begun.number).exists():
                try:
                    (lock := self._lock(begun.number)).acquire(timeout=0)
                except Timeout:
                    continue
                if self._claim(begun.number).exists():
                    study = self.storage.get_study_id_from_name(self.name)
                    trial = self.storage.get_trial_id_from_study_id_trial_number(study, begun.number)
                    return optuna.Trial(self.study, trial), lock
                lock.release()
        return None, None

    def _claim(self, number: int) -> Path:
        return self.folder / f".{self.name}-{number}.trial"

    def _lock(self, number: int) -> FileLock:
        return FileLock(f"{self._claim(number)}.lock")

    def alone(self) -> FileLock:
        """Return the lock that keeps the workers of this folder from choosing at the same time."""
        return FileLock(self.folder / f".{self.name}.sweep.lock")
