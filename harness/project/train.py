"""Training a system into a run."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from harness.project import predictions
from harness.project.plan import Plan, plan
from harness.project.workspace import RUNS, Workspace, WrongCall, listed, run_name
from scorer import Problem
from systems import processes
from systems.fitting import is_trained
from systems.manifest import Manifest, Request
from systems.run import Run


@dataclass(frozen=True)
class Trained:
    """A finished run. It serves as a path, and so as the next call's argument."""

    folder: Path
    manifest: Manifest = field(repr=False)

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
    self_train: str | Sequence[str] = (),
    force: bool = False,
    reuse: bool = False,
    allow_test_labels: bool = False,
    settings: dict[str, Any] | None = None,
    **more_settings: Any,
) -> Trained | list[Trained]:
    """Train into runs/NAME, or resume; with `seeds`, a list of runs NAME-seedN. Any setting is a keyword too."""
    given = (settings or {}) | {key: value for key, value in more_settings.items() if value is not None}
    if (dev and no_dev) or (seeds and "seed" in given):
        raise WrongCall("Give only one of `dev=...` and `no_dev=True`, and of `seed=...` and `seeds=...`.")
    teachers = [predictions.find(space, teacher, scores=True).path for teacher in listed(self_train)]
    request = Request(
        member=name or system,
        system=system,
        recipe=recipe,
        train=[space.relative(path) for path in listed(train)],
        dev=dev and space.relative(dev),
        no_dev=no_dev,
        self_train=[space.relative(path) for path in teachers],
        settings=given,
        reading=space.reading,
        allow_test_labels=allow_test_labels,
    )
    if not seeds:
        planned = plan(space, request)
        return trained(planned, _run(space, name or planned.data.manifest.system), force=force, reuse=reuse)
    plans = {seed: plan(space, replace(request, settings=given | {"seed": seed})) for seed in listed(seeds)}
    runs = {_run(space, f"{name or p.data.manifest.system}-seed{seed}"): p for seed, p in plans.items()}
    replaced = to_replace(runs) if force else []
    return [trained(planned, run, force=run in replaced, reuse=True) for run, planned in runs.items()]


def trained(planned: Plan, run: Run, *, force: bool = False, reuse: bool = False) -> Trained:
    if force or not reuse or not planned.is_done(run):
        planned.fit(run, force=force)
    return Trained(run.folder.absolute(), run.manifest())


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
