"""What a training is to be, from a request and `harness.toml`."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import msgspec

from harness.project.files import predictions
from harness.project.files.config import CONFIG
from harness.project.files.workspace import Workspace, WrongCall, required
from harness.project.lineage import leakage
from harness.project.lineage.leakage import Read
from scorer import Corpus
from scorer.fingerprint import DataFile
from scorer.merge.confident import confident_sentences
from scorer.merge.consistent import overlap_in
from systems import registry
from systems.runs import fitting
from systems.runs.manifest import Manifest, Reading, Request
from systems.runs.run import Run
from systems.settings import Recipe, defaults_of, load_recipe, updated
from systems.system import Data, System

log = logging.getLogger(__name__)


class Layers(NamedTuple):
    """A request's system and task, and where its settings come from. Each layer overrides the one before."""

    system: str | None
    task: str | None
    settings: list[tuple[str | None, dict[str, Any]]]

    def applied_to(self, kind: type[Any], earlier: Manifest | None = None) -> Any:
        """`[training]` is for every run, so a system passes over those of the built-in settings that it lacks.

        An `earlier` run keeps the defaults that it began with.
        """
        (origin, common), *own = self.settings
        lacking = registry.built_in_settings().difference(kind.__struct_fields__)
        settings = updated(kind(), defaults_of(earlier.settings, kind) if earlier else {})
        settings = updated(settings, {name: value for name, value in common.items() if name not in lacking}, origin)
        for origin, changes in own:
            settings = updated(settings, changes, origin)
        return settings


@dataclass(frozen=True)
class Plan:
    system: System
    data: Data
    reads: list[Read]

    def fit(self, run: Run, *, force: bool = False) -> Manifest:
        request = self.data.manifest.request
        leakage.require_no_leak(self.reads, bool(request and request.allow_test_labels))
        return fitting.fit(run, self.system, self.data, force=force, keys=leakage.keys_of(self.reads))

    def differs_from(self, run: Run) -> bool:
        return bool((found := fitting.begun(run)) and self.data.manifest.changes_since(found))

    def is_done(self, run: Run) -> bool:
        """Whether `run` is this very training, finished. A damaged one is refused."""
        if done := fitting.is_trained(run, self.data.manifest):
            run.require_intact(run.manifest(), knn=False)
            log.info("%s is trained already.", run.folder)
        return done


def layers(space: Workspace, request: Request) -> Layers:
    """`[training]`, the recipe, the run's `[members.NAME]`, then the request's own settings."""
    config = space.config
    member = dict(config.members.get(request.member or "", {}))
    system, member_recipe = member.pop("system", None), member.pop("recipe", None)
    name = request.recipe or member_recipe
    recipe = load_recipe(str(name), space.path(".")) if name else Recipe()
    common, published = ({"encoder": part.encoder} if part.encoder else {} for part in (config, recipe))
    settings = [
        (str(space.path(CONFIG)), common | config.training),
        (name, published | recipe.training),
        (str(space.path(CONFIG)), member),
        (None, request.settings),
    ]
    named_after_it = request.member if request.member in config.members and not name else None
    return Layers(request.system or system or recipe.system or named_after_it, recipe.task, settings)


def reading_for(space: Workspace, request: Request, chosen: Layers) -> Workspace:
    return space.reading_as(**{"task": chosen.task} | request.reading)


def system_of(chosen: Layers) -> str:
    if not chosen.system:
        raise WrongCall("Give `system=...` or `recipe=...`. `harness systems` lists the systems.")
    return chosen.system


def plan(
    space: Workspace,
    request: Request,
    data: tuple[list[Corpus], Corpus | None] | None = None,
    going_on: Run | None = None,
) -> Plan:
    """`data` stands in for the request's train and dev. `going_on` is a run that may be resumed or accepted."""
    chosen = layers(space, request)
    system = registry.find(system_of(chosen), space.folder)
    settings = chosen.applied_to(system.Settings, fitting.begun(going_on) if going_on else None)
    space = reading_for(space, request, chosen)
    train, dev = data or (training_data(space, request), offered_dev(space, request))
    registry.require_kind(system_of(chosen), system, train[0])
    described = fitting.describe(system_of(chosen), train, dev, space.rules, settings, base=space.path("."))
    manifest, by = described.manifest, "this run"
    reads = [
        leakage.fresh(by, Reading("train", "learnt", file), c) for file, c in zip(manifest.train, train, strict=True)
    ]
    adapted = [Reading("adaptation", "unseen", text) for step in manifest.adaptations for text in step.texts]
    inherited = leakage.recalled(space, manifest.settings.get("encoder", ""), manifest.inherited + adapted)
    own: list[Read] = []
    if request.self_train and manifest.task.of_relations:
        raise WrongCall("`self_train=...` is for entities.")
    if request.self_train:
        teachers = predictions.members(space, request.self_train, scores=True)
        labelled = manifest.task.require_types(confident(space, teachers, train))
        log.info(
            "Self-training on %d of the %d sentences of %s.", len(labelled), len(teachers[0].corpus), labelled.path
        )
        own = [leakage.fresh(by, Reading("self-training", "unseen", DataFile.of(labelled)), labelled)]
        inherited += [read for teacher in teachers for read in _taught_by(space, teacher)]
        manifest.longest_entity = max(manifest.longest_entity, *(span.length for s in labelled for span in s.spans))
        described = replace(described, train=[*described.train, *labelled])
    dev = unlearnt(dev, reads + inherited)
    own += [leakage.fresh(by, Reading("dev", "chosen on", DataFile.of(dev)), dev)] if dev else []
    reads = [read.against(space.test_text) for read in reads + own + list({r.reading: r for r in inherited}.values())]
    _record(manifest, [read.reading for read in reads], request)
    text = Corpus(list(space.reader(dev.path, raw=False))) if dev and dev[0].offsets and not data else None
    return Plan(system, replace(described, dev=dev, dev_text=text), reads)


def _taught_by(space: Workspace, teacher: predictions.Prediction) -> Iterator[Read]:
    """What a prediction passes on. A file of unknown origin may be the test set's gold itself."""
    for read in leakage.read_by(space, teacher.record):
        yield read._replace(reading=msgspec.structs.replace(read.reading, role=f"teacher's {read.reading.role}"))
    if not teacher.has_lineage and space.test_text and leakage.has_labels_of(teacher.corpus, space.test_text):
        file = DataFile.of(replace(teacher.corpus, path=space.relative(teacher.path)))
        yield leakage.fresh("this run", Reading("teacher", "learnt", file), teacher.corpus)


def _record(manifest: Manifest, readings: Sequence[Reading], request: Request) -> None:
    def files(role: str) -> list[DataFile]:
        return [reading.data for reading in readings if reading.role == role]

    manifest.train, manifest.request = files("train"), request
    manifest.dev, manifest.self_training = (next(iter(files(role)), None) for role in ("dev", "self-training"))
    manifest.inherited = [r for r in readings if r.role not in ("train", "dev", "self-training", "adaptation")]


def training_files(space: Workspace, request: Request) -> list[str]:
    """With folds, dev is learnt too, unless it is in train already or is asked to stay out."""
    files = list(required(request.train or space.config.train_files, "`train=...`", "train"))
    dev = request.folds and not request.no_dev and (request.dev or space.config.dev)
    if not dev or any(space.same(dev, file) for file in files):
        return files
    at_hand = all(space.path(file).exists() for file in (*files, dev))
    return files if at_hand and leakage.would_learn([space.joined(files)], space.labelled(dev)) else [*files, dev]


def training_data(space: Workspace, request: Request) -> list[Corpus]:
    return [space.labelled(file) for file in training_files(space, request)]


def offered_dev(space: Workspace, request: Request) -> Corpus | None:
    path = dev_path(space, request)
    return space.labelled(path) if path else None


def dev_path(space: Workspace, request: Request) -> str | None:
    return None if request.no_dev or request.folds else request.dev or space.config.dev


def unlearnt(dev: Corpus | None, reads: Sequence[Read]) -> Corpus | None:
    """Data that is trained on never serves as dev."""
    if dev and (learnt := leakage.trained_on(reads, dev)):
        path = learnt.reading.data.path
        log.warning("%s is trained on, through %s. So there is no dev, and the last epoch is kept.", dev.path, path)
        return None
    return dev


def confident(space: Workspace, teachers: Sequence[predictions.Prediction], train: Sequence[Corpus]) -> Corpus:
    overlap = overlap_in([sentence for corpus in train for sentence in corpus])
    labelled = confident_sentences([teacher.corpus for teacher in teachers], overlap)
    return replace(labelled, path=" + ".join(space.relative(teacher.path) for teacher in teachers))
