"""Training a system into a run."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from harness.project.files import predictions
from harness.project.files.workspace import RUNS, Workspace, WrongCall, run_name
from harness.project.training.folds import CrossValidation, divided
from harness.project.training.plan import Plan, corpora_of, layers, plan, reading_for, system_of
from harness.project.training.request import Request
from scorer import Counts, Problem, align
from scorer.metric.scoring import evaluate
from systems.runs.fitting import is_trained
from systems.runs.manifest import Manifest
from systems.runs.run import Run
from systems.runtime import processes


@dataclass(frozen=True)
class Trained:
    """A finished run. It serves as a path, and so as the next call's argument.

    `dev_score` and `out_of_fold_score` are under the task's metric.
    """

    folder: Path
    manifest: Manifest = field(repr=False)
    out_of_fold: Counts | None = None
    out_of_fold_score: float | None = None

    @classmethod
    def of(cls, run: Run, manifest: Manifest) -> "Trained":
        return cls(run.folder.absolute(), manifest)

    @property
    def dev_f1(self) -> float | None:
        return self.manifest.dev_f1

    @property
    def dev_score(self) -> float | None:
        return self.manifest.dev_score

    @property
    def chosen_on(self) -> str:
        return "test" if self.manifest.dev and self.manifest.dev.is_test else "dev"

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        manifest, metric = self.manifest, self.manifest.metric.name
        chosen = "no dev" if self.dev_score is None else f"{self.chosen_on} {metric} {100 * self.dev_score:.2f}"
        if self.out_of_fold_score is not None:
            chosen = f"out-of-fold {metric} {100 * self.out_of_fold_score:.2f}"
        return f"{RUNS / self.folder.name}: kept epoch {manifest.best_epoch} of {len(manifest.epochs)}, {chosen}"


def train(
    space: Workspace, request: Request, *, seeds: Sequence[int] = (), force: bool = False, reuse: bool = False
) -> Trained | list[Trained]:
    if (request.dev and request.no_dev) or (seeds and "seed" in request.settings):
        raise WrongCall("Give only one of `dev=...` and `no_dev=True`, and of `seed=...` and `seeds=...`.")
    if request.folds is not None and (seeds or request.self_train):
        raise WrongCall("`folds=...` goes with neither `seeds=...` nor `self_train=...`.")
    teachers = [predictions.find(space, teacher, scores=True).path for teacher in request.self_train]
    request = replace(
        request,
        train=[space.relative(path) for path in request.train],
        dev=request.dev and space.relative(request.dev),
        self_train=[space.relative(path) for path in teachers],
    )
    name = run_name(request.name or system_of(layers(space, request)))
    if request.folds is not None:
        return trained_in_folds(space, replace(request, name=request.name or name), force=force)
    if not seeds:
        run = _run(space, name)
        planned = plan(space, request, going_on=None if force else run)
        return Trained.of(run, planned.complete(run, force=force) if reuse else planned.fit(run, force=force))
    runs = {}
    for seed in seeds:
        run, seeded = _run(space, f"{name}-seed{seed}"), replace(request, settings=request.settings | {"seed": seed})
        runs[run] = plan(space, seeded, going_on=None if force else run)
    replaced = to_replace(runs) if force else []
    return [Trained.of(run, planned.complete(run, force=run in replaced)) for run, planned in runs.items()]


def trained_in_folds(space: Workspace, request: Request, *, force: bool = False, renew: bool = False) -> Trained:
    """`force` replaces all the runs, and `renew` those that differ from what is asked."""
    space = reading_for(space, request, layers(space, request))
    files = corpora_of(space, request).own_files
    data = space.joined(files)
    crossed = CrossValidation(space, request.run_name, request, data, divided(data, request.folds or 0), force=force)
    final = _run(space, request.run_name)
    planned = plan(space, request, going_on=None if force else final)
    runs = {**crossed.runs, final: planned}
    replaced = to_replace(runs) if force else [run for run in runs if renew and runs[run].needs_replacing(run)]
    if replaced or not crossed.is_current("train", files):
        crossed.predict("train", request.arguments, files, replaced)
    held_out, gold = align(space.read(crossed.path), data)
    score = evaluate(held_out, gold, crossed.task, of=crossed.target)
    manifest = planned.complete(final, force=final in replaced)
    return Trained(final.folder.absolute(), manifest, score.overall, score.value)


def to_replace(runs: dict[Run, Plan]) -> list[Run]:
    """Return the runs that a forced training has still to replace.

    Each is marked by a folder for its successor, which goes when that is trained. So a stop loses no finished seed.
    """
    pending = list(runs)
    if any(run.successor.folder.exists() for run in runs):
        for run, planned in runs.items():
            with suppress(Problem):
                if not run.successor.folder.exists() and is_trained(run, planned.data):
                    pending.remove(run)
    processes.wait_for_all()
    for run in pending:
        run.successor.folder.mkdir(parents=True, exist_ok=True)
    return pending


def _run(space: Workspace, name: str) -> Run:
    return Run(space.path(RUNS / run_name(name)))
