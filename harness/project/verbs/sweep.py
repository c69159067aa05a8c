"""Searching settings on dev."""

import logging
import shutil
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from harness.project.files.workspace import RUNS, Workspace, WrongCall, run_name
from harness.project.training.plan import Plan, layers, plan, system_of
from harness.project.training.search_space import MOST_TRIALS, SearchSpace
from scorer import Problem
from systems import registry
from systems.runs.manifest import Request
from systems.runs.run import Run
from systems.runtime import processes
from systems.runtime.extras import require_extra
from systems.settings import RESOURCE_SETTINGS

if TYPE_CHECKING:
    from harness.project.training.trials import Trials

log = logging.getLogger(__name__)
SEARCH_TRIALS = 20
MOST_FAILURES = 3
STATES = {"COMPLETE": "finished", "PRUNED": "stopped early", "FAIL": "failed", "RUNNING": "under way"}


@dataclass(frozen=True)
class TrialRow:
    """`run` is there while this folder has its weights."""

    number: int
    state: str
    settings: dict[str, Any]
    dev_f1: float | None
    epochs: int
    run: str | None


@dataclass(frozen=True)
class Swept:
    """The trials, best first. `lines` are the winner's, for harness.toml. It serves as the path of the best run."""

    trials: list[TrialRow]
    lines: str
    folder: Path

    def as_dict(self) -> dict[str, Any]:
        return {"trials": [asdict(trial) for trial in self.trials], "lines": self.lines}

    def __fspath__(self) -> str:
        return str(self.folder)


def sweep(
    space: Workspace,
    system: str | None = None,
    *,
    vary: dict[str, Any] | None = None,
    name: str | None = None,
    recipe: str | None = None,
    trials: int | None = None,
    minutes: float | None = None,
    keep: int = 1,
    storage: str | None = None,
    settings: dict[str, Any] | None = None,
    **more_settings: Any,
) -> Swept:
    """Train runs NAME-N with the settings in `vary`, each a list or "LOW..HIGH", or go on with that.

    Lists alone make a grid, unless `trials` is smaller. No trial begins after `minutes`. The `keep` best runs stay.
    """
    search, fixed = SearchSpace(vary or {}), (settings or {}) | more_settings
    if both := fixed.keys() & search.values.keys():
        raise WrongCall(f"{min(both)} is both set and varied. Leave one out.")
    if keep < 1 or not 1 <= (1 if trials is None else trials) <= MOST_TRIALS or processes.count() > 1:
        raise WrongCall(
            f"Give `trials=...` up to {MOST_TRIALS:,} and `keep=...` from 1, and start each worker by itself."
        )
    request = Request(member=system, system=system, recipe=recipe, settings=fixed, reading=space.reading)
    system = system_of(layers(space, request))
    name = run_name(name or f"{run_name(system)}-sweep")
    definition = _definition(space, request, search)
    require_extra("sweep", "optuna")
    from harness.project.training.trials import Trials

    study, grid = Trials(space.path(RUNS), name, storage, definition), search.grid
    budget = min(trials or len(grid) or SEARCH_TRIALS, len(grid) or MOST_TRIALS)
    if budget == len(grid):
        study.queue(grid)
    ends, failures = time.monotonic() + 60 * (float("inf") if minutes is None else minutes), 0
    while time.monotonic() < ends:
        with study.next(budget) as trial:
            if not trial:
                break
            drawn = search.draw(trial)
            log.info("Trial %d: %s", trial.number, " ".join(f"{key}={value}" for key, value in drawn.items()))
            problem = _try(space, study, trial, msgspec.structs.replace(request, settings=fixed | drawn), list(drawn))
        _keep_best(study, keep)
        if (failures := failures + 1 if problem else 0) == MOST_FAILURES and problem:
            raise problem
    _keep_best(study, keep)
    return _result(space, study, request, system)


def _planned(space: Workspace, request: Request) -> Plan:
    planned = plan(space, request)
    dev = planned.data.manifest.dev
    if not dev or dev.is_test:
        message = "A sweep chooses on dev alone. Set `dev` in harness.toml to data that is neither train nor test."
        raise Problem(None, None, message)
    return planned


def _definition(space: Workspace, request: Request, search: SearchSpace) -> dict[str, Any]:
    """It checks every value too, so that a slip shows now and not at the trial that draws it."""
    corners = [msgspec.structs.replace(request, settings=request.settings | corner) for corner in search.corners]
    manifest = _planned(space, corners[0]).data.manifest
    kind = registry.find(manifest.system, space.folder).Settings
    typed = [[getattr(layers(space, corner).applied_to(kind), name) for name in search.values] for corner in corners]
    kept = {k: v for k, v in manifest.settings.items() if k not in search.values and k not in RESOURCE_SETTINGS}
    return {
        "system": manifest.system,
        "values to vary": msgspec.json.encode([list(search.values), typed]).decode(),
        "settings": kept,
        "data": [file.sha256 for file in (*manifest.train, manifest.dev) if file],
    }


def _try(space: Workspace, study: "Trials", trial: Any, request: Request, varied: list[str]) -> Problem | None:
    """A trial that cannot be trained, such as one whose loss overflows, fails without ending the sweep."""
    import optuna

    from harness.project.training.trials import Pruning

    run, planned = _run(study, trial.number), _planned(space, request)
    chosen = planned.data.manifest.settings
    trial.set_user_attr("settings", {key: chosen[key] for key in (*varied, *request.settings)})
    trial.set_user_attr("varied", varied)
    watched = replace(planned, data=replace(planned.data, watchers=[Pruning(trial, chosen.get("epochs", 1))]))
    try:
        manifest = run.manifest() if planned.is_done(run) else watched.fit(run)
    except (optuna.TrialPruned, Problem) as error:
        failed = isinstance(error, Problem)
        log.info("Trial %d %s", trial.number, f"failed: {error}" if failed else "is weak, and stops early.")
        if not (run.exists() and run.manifest().finished):
            shutil.rmtree(run.folder, ignore_errors=True)
        study.study.tell(trial, state=optuna.trial.TrialState.FAIL if failed else optuna.trial.TrialState.PRUNED)
        return error if isinstance(error, Problem) else None
    trial.set_user_attr("model", manifest.model)
    study.study.tell(trial, manifest.dev_f1)
    return None


def _run(study: "Trials", number: int) -> Run:
    return Run(study.folder / f"{study.name}-{number}")


def _has_weights(study: "Trials", trial: Any) -> bool:
    """A run that has been trained again since is the user's, and no longer the trial's."""
    with suppress(Problem):
        return _run(study, trial.number).manifest().model == trial.user_attrs.get("model")
    return False


def _keep_best(study: "Trials", keep: int) -> None:
    for trial in study.best_first[keep:]:
        if _has_weights(study, trial):
            _run(study, trial.number).discard()


def _result(space: Workspace, study: "Trials", request: Request, system: str) -> Swept:
    if not (finished := study.best_first):
        raise Problem(None, None, f"no trial of {study.name} has finished. Give it more `trials=...` or `minutes=...`.")
    rows = [
        TrialRow(
            trial.number,
            STATES[trial.state.name],
            {key: trial.user_attrs["settings"][key] for key in trial.user_attrs.get("varied", ())},
            trial.value if trial in finished else max(trial.intermediate_values.values(), default=None),
            len(trial.intermediate_values),
            _run(study, trial.number).folder.name if _has_weights(study, trial) else None,
        )
        for trial in [*finished, *(trial for trial in study.all if trial not in finished)]
    ]
    member = run_name(system)
    table = {"system": system} | space.config.members.get(request.member or "", {})
    table |= ({"recipe": request.recipe} if request.recipe else {}) | finished[0].user_attrs["settings"]
    lines = msgspec.toml.encode({"members": {member: {k: v for k, v in table.items() if v is not None}}}).decode()
    return Swept(rows, lines, _run(study, finished[0].number).folder.absolute())
