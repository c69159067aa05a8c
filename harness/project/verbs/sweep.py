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
from harness.project.lineage.migration.sweeps import migrated_sweep
from harness.project.training.plan import Plan, layers, plan, system_of
from harness.project.training.request import Request
from harness.project.training.search_space import MOST_TRIALS, Point, SearchSpace
from scorer import Metric, Problem
from systems.runs.describing import step_of
from systems.runs.step import Step, changes
from systems.runtime import processes
from systems.runtime.extras import require_extra

if TYPE_CHECKING:
    from harness.project.training.trials import Trials

log = logging.getLogger(__name__)
SEARCH_TRIALS = 20
MOST_FAILURES = 3
STATES = {"COMPLETE": "finished", "PRUNED": "stopped early", "FAIL": "failed", "RUNNING": "under way"}


@dataclass(frozen=True)
class TrialRow:
    """`dev_score` is under the task's metric. `run` is there while this folder has its weights."""

    number: int
    state: str
    settings: dict[str, Any]
    dev_score: float | None
    dev_f1: float | None
    epochs: int
    run: str | None


@dataclass(frozen=True)
class Swept:
    """The trials, best first. `lines` are the winner's, for harness.toml. It serves as the path of the best run."""

    trials: list[TrialRow]
    lines: str
    folder: Path
    metric: str

    def as_dict(self) -> dict[str, Any]:
        return {"metric": self.metric, "trials": [asdict(trial) for trial in self.trials], "lines": self.lines}

    def __fspath__(self) -> str:
        return str(self.folder)


def sweep(
    space: Workspace,
    request: Request,
    search: SearchSpace,
    *,
    name: str | None,
    trials: int | None,
    minutes: float | None,
    keep: int | None,
    storage: str | None,
) -> Swept:
    if both := request.settings.keys() & search.values.keys():
        raise WrongCall(f"{min(both)} is both set and varied. Leave one out.")
    if (keep is not None and keep < 1) or (trials is not None and not 1 <= trials <= MOST_TRIALS):
        raise WrongCall(f"Give `trials=...` from 1 to {MOST_TRIALS:,}, and `keep=...` from 1.")
    if processes.count() > 1:
        raise WrongCall("Start each of a sweep's workers by itself, and not with a launcher.")
    system = system_of(layers(space, request))
    name = run_name(name or f"{run_name(system)}-sweep")
    first = _planned(space, _at(request, search.corners[0]))
    step = _sweep_step(space, request, search, first)
    require_extra("sweep", "optuna")
    from harness.project.training.trials import Trials

    study, points = Trials(space.path(RUNS), name, storage, search), len(search.grid)
    keep = _go_on(study, step, keep)
    budget = min(trials or points or SEARCH_TRIALS, points or MOST_TRIALS)
    ends, failures = time.monotonic() + 60 * (float("inf") if minutes is None else minutes), 0
    while time.monotonic() < ends:
        with study.next(budget) as trial:
            if not trial:
                break
            problem = _try(space, study, trial, request, search.draw(trial))
        _keep_best(study, keep)
        failures = failures + 1 if problem else 0
        if problem and failures == MOST_FAILURES:
            raise problem
    _keep_best(study, keep)
    return _result(space, study, request, system, first.data.manifest.metric)


def _at(request: Request, point: Point) -> Request:
    return msgspec.structs.replace(request, settings=request.settings | point)


def _planned(space: Workspace, request: Request) -> Plan:
    planned = plan(space, request)
    dev = planned.data.manifest.dev
    if not dev or dev.is_test:
        message = "A sweep chooses on dev alone. Set `dev` in harness.toml to data that is neither train nor test."
        raise Problem(None, None, message)
    return planned


def _sweep_step(space: Workspace, request: Request, search: SearchSpace, first: Plan) -> Step:
    """Return what all the trials' own steps share, with the values to vary and every file that those name.

    Each value is checked here, so that a slip shows now and not at the trial that draws it.
    """
    system, manifest = first.system, first.data.manifest
    corners = [layers(space, _at(request, corner)).applied_to(system) for corner in search.corners]
    if unused := [name for name in search.values if name not in manifest.settings]:
        raise WrongCall(f"{manifest.system} does not use {unused[0]}, so every trial would be the same. Leave it out.")
    steps = [step_of(manifest, system, settings, space.path(".")) for settings in corners]
    inputs = {(given.role, given.path): given for step in steps for given in step.inputs}
    values = [[getattr(settings, name) for name in search.values] for settings in corners]
    settings = {name: value for name, value in manifest.step.settings.items() if name not in search.values}
    settings["values to vary"] = msgspec.json.encode([list(search.values), values]).decode()
    return Step("sweep", request.arguments, settings, list(inputs.values()))


def _go_on(study: "Trials", step: Step, keep: int | None) -> int:
    """Refuse a sweep that was begun otherwise, as its trials are not comparable. Returns how many runs to keep."""
    with study.alone():
        kept = [study.run_of(trial.number).manifest() for trial in study.best_first if _has_weights(study, trial)]
        began = migrated_sweep(study.study.user_attrs, step, kept)
        if began and (found := changes(began, step)):
            reasons = "; ".join(change.why for change in found)
            message = f"was begun otherwise: {reasons}. Undo that to go on, or choose another `name=...`."
            raise Problem(f"The sweep {study.name}", None, message)
        if not study.all and (taken := next(study.folder.glob(f"{study.name}-[0-9]*"), None)):
            raise Problem(taken, None, "has the name of one of this sweep's runs. Choose another `name=...`.")
        keep = keep or (began.arguments["keep"] if began else 1)
        # An encoder that is gone for now keeps the fingerprint that it had.
        known = {(given.role, given.path): given for given in began.inputs} if began else {}
        inputs = [given if given.fingerprint else known.get((given.role, given.path), given) for given in step.inputs]
        step = msgspec.structs.replace(step, arguments=step.arguments | {"keep": keep}, inputs=inputs)
        if step != began:
            study.study.set_user_attr("step", msgspec.to_builtins(step))
    return keep


def _try(space: Workspace, study: "Trials", trial: Any, request: Request, point: Point) -> Problem | None:
    """A trial that cannot be trained, such as one whose loss overflows, fails without ending the sweep."""
    import optuna

    from harness.project.training.trials import Pruning

    log.info("Trial %d: %s", trial.number, " ".join(f"{key}={value}" for key, value in point.items()))
    run, planned = study.run_of(trial.number), _planned(space, _at(request, point))
    chosen = planned.data.manifest.settings
    trial.set_user_attr("settings", {key: chosen[key] for key in (*point, *request.settings) if key in chosen})
    trial.set_user_attr("varied", list(point))
    watched = replace(planned, data=replace(planned.data, watchers=[Pruning(trial, chosen.get("epochs", 1))]))
    try:
        manifest = watched.complete(run)
    except (optuna.TrialPruned, Problem) as error:
        failed = isinstance(error, Problem)
        log.info("Trial %d %s", trial.number, f"failed: {error}" if failed else "is weak, and stops early.")
        if not (run.exists() and run.manifest().finished):
            shutil.rmtree(run.folder, ignore_errors=True)
        study.study.tell(trial, state=optuna.trial.TrialState.FAIL if failed else optuna.trial.TrialState.PRUNED)
        return error if isinstance(error, Problem) else None
    trial.set_user_attr("model", manifest.model)
    trial.set_user_attr("dev_f1", manifest.dev_f1)
    study.study.tell(trial, manifest.dev_score)
    return None


def _has_weights(study: "Trials", trial: Any) -> bool:
    """A run that has been trained again since is the user's, and no longer the trial's."""
    with suppress(Problem):
        return study.run_of(trial.number).manifest().model == trial.user_attrs.get("model")
    return False


def _keep_best(study: "Trials", keep: int) -> None:
    for trial in study.best_first[keep:]:
        if _has_weights(study, trial):
            log.info(
                "Deleting %s, which is not among the best %d. `keep=...` keeps more runs.",
                study.run_of(trial.number).folder,
                keep,
            )
            study.run_of(trial.number).discard()


def _row(study: "Trials", trial: Any, metric: Metric) -> TrialRow:
    """A trial that did not finish shows the score of its best epoch."""
    state = STATES[trial.state.name]
    score = trial.value if state == "finished" else max(trial.intermediate_values.values(), default=None)
    return TrialRow(
        number=trial.number,
        state=state,
        settings={key: trial.user_attrs["settings"][key] for key in trial.user_attrs.get("varied", ())},
        dev_score=score,
        dev_f1=score if metric.is_micro_f1 else trial.user_attrs.get("dev_f1"),
        epochs=len(trial.intermediate_values),
        run=study.run_of(trial.number).folder.name if _has_weights(study, trial) else None,
    )


def _result(space: Workspace, study: "Trials", request: Request, system: str, metric: Metric) -> Swept:
    if not (finished := study.best_first):
        raise Problem(None, None, f"no trial of {study.name} has finished. Give it more `trials=...` or `minutes=...`.")
    unfinished = [trial for trial in study.all if trial not in finished]
    rows = [_row(study, trial, metric) for trial in (*finished, *unfinished)]
    if failed := sum(row.state == STATES["FAIL"] for row in rows):
        log.warning("Trials that failed: %d. The same command tries them again.", failed)
    table = {"system": system} | space.config.members.get(request.name or "", {})
    table |= ({"recipe": request.recipe} if request.recipe else {}) | finished[0].user_attrs["settings"]
    member = {key: value for key, value in table.items() if value is not None}
    lines = msgspec.toml.encode({"members": {run_name(system): member}}).decode()
    return Swept(rows, lines, study.run_of(finished[0].number).folder.absolute(), metric.name)
