"""Training a system into a run."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from harness.project.files import predictions
from harness.project.files.workspace import RUNS, Workspace, WrongCall, listed, run_name
from harness.project.training.folds import CrossValidation, divided
from harness.project.training.plan import Plan, layers, plan, reading_for, system_of, training_files
from scorer import Counts, Problem, align
from scorer.metric.scoring import micro
from systems.runs.fitting import is_trained
from systems.runs.manifest import Manifest, Request
from systems.runs.run import Run
from systems.runtime import processes


@dataclass(frozen=True)
class Trained:
    """A finished run. It serves as a path, and so as the next call's argument."""

    folder: Path
    manifest: Manifest = field(repr=False)
    out_of_fold: Counts | None = None

    @property
    def dev_f1(self) -> float | None:
        return self.manifest.dev_f1

    @property
    def chosen_on(self) -> str:
        return "test" if self.manifest.dev and self.manifest.dev.is_test else "dev"

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        manifest = self.manifest
        chosen = "no dev" if self.dev_f1 is None else f"{self.chosen_on} F1 {100 * self.dev_f1:.2f}"
        if self.out_of_fold:
            chosen = f"out-of-fold F1 {100 * self.out_of_fold.f1:.2f}"
        return f"{RUNS / self.folder.name}: epoch {manifest.best_epoch} of {len(manifest.epochs)}, {chosen}"


def train(
    space: Workspace,
    system: str | None = None,
    *,
    name: str | None = None,
    train: str | Sequence[str] = (),
    dev: str | None = None,
    no_dev: bool = False,
    recipe: str | None = None,
    seeds: Sequence[int] = (),
    folds: int | None = None,
    self_train: str | Sequence[str] = (),
    force: bool = False,
    reuse: bool = False,
    allow_test_labels: bool = False,
    settings: dict[str, Any] | None = None,
    **more_settings: Any,
) -> Trained | list[Trained]:
    """Train into runs/NAME, or resume; with `seeds`, a list of runs NAME-seedN. Any setting is a keyword too.

    With `folds`, runs/NAME-all learns train and dev, and that many further runs predict those out of fold.
    """
    given = (settings or {}) | {key: value for key, value in more_settings.items() if value is not None}
    if (dev and no_dev) or (seeds and "seed" in given):
        raise WrongCall("Give only one of `dev=...` and `no_dev=True`, and of `seed=...` and `seeds=...`.")
    if folds is not None and (seeds or self_train):
        raise WrongCall("`folds=...` goes with neither `seeds=...` nor `self_train=...`.")
    teachers = [predictions.find(space, teacher, scores=True).path for teacher in listed(self_train)]
    request = Request(
        member=name or system,
        system=system,
        recipe=recipe,
        train=[space.relative(path) for path in listed(train)],
        dev=dev and space.relative(dev),
        no_dev=no_dev,
        folds=folds,
        self_train=[space.relative(path) for path in teachers],
        settings=given,
        reading=space.reading,
        allow_test_labels=allow_test_labels,
    )
    name = run_name(name or system_of(layers(space, request)))
    if folds is not None:
        return trained_in_folds(space, replace(request, member=request.member or name), force=force)
    if not seeds:
        run = _run(space, name)
        return trained(plan(space, request, going_on=None if force else run), run, force=force, reuse=reuse)
    runs = {}
    for seed in listed(seeds):
        run = _run(space, f"{name}-seed{seed}")
        runs[run] = plan(space, replace(request, settings=given | {"seed": seed}), going_on=None if force else run)
    replaced = to_replace(runs) if force else []
    return [trained(planned, run, force=run in replaced, reuse=True) for run, planned in runs.items()]


def trained(planned: Plan, run: Run, *, force: bool = False, reuse: bool = False) -> Trained:
    if force or not reuse or not planned.is_done(run):
        planned.fit(run, force=force)
    return Trained(run.folder.absolute(), run.manifest())


def trained_in_folds(space: Workspace, request: Request, *, force: bool = False, renew: bool = False) -> Trained:
    """`force` replaces all the runs, and `renew` those that differ from what is asked."""
    space, name = reading_for(space, request, layers(space, request)), name_of(request)
    files = training_files(space, request)
    data = space.joined(files)
    crossed = CrossValidation(space, name, request, data, divided(data, request.folds or 0), force=force)
    final = _run(space, name)
    planned = plan(space, request, going_on=None if force else final)
    runs = {**crossed.runs, final: planned}
    replaced = to_replace(runs) if force else [run for run in runs if renew and runs[run].differs_from(run)]
    if replaced or not crossed.is_current():
        crossed.predict(files, {}, replaced)
    counts = micro(align(space.read(crossed.path), data)[0], data, crossed.task)
    return Trained(trained(planned, final, force=final in replaced, reuse=True).folder, final.manifest(), counts)


def name_of(request: Request) -> str:
    return run_name(str(request.member)) + "-all" * (request.folds is not None)


def to_replace(runs: dict[Run, Plan]) -> list[Run]:
    """Each run is marked by a folder for its successor, which goes when it is done. So a stop loses no seed."""
    pending = list(runs)
    if any(run.successor.folder.exists() for run in runs):
        for run, planned in runs.items():
            with suppress(Problem):
                if not run.successor.folder.exists() and is_trained(run, planned.data.manifest):
                    pending.remove(run)
    processes.wait_for_all()
    for run in pending:
        run.successor.folder.mkdir(parents=True, exist_ok=True)
    return pending


def _run(space: Workspace, name: str) -> Run:
    return Run(space.path(RUNS / run_name(name)))
