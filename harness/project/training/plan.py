"""What a training is to be, from a request and `harness.toml`."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, get_args

import msgspec

from harness.project.files import predictions
from harness.project.files.config import CONFIG
from harness.project.files.workspace import Workspace, WrongCall, required
from harness.project.lineage import leaks
from harness.project.lineage.leaks import Exposure, exposure_to
from harness.project.training.corpora import Corpora
from harness.project.training.request import Request
from harness.project.training.type_check import TypeCheck
from scorer import Corpus, Problem, Task
from scorer.corpus import KindName
from scorer.fingerprint import DataFile
from scorer.merge.confident import confident_sentences
from scorer.merge.consistent import overlap_in
from systems import registry
from systems.runs import fitting
from systems.runs.describing import describe, step_of, tell_candidates
from systems.runs.manifest import Manifest, SeenText
from systems.runs.run import Run
from systems.settings import Recipe, load_recipe, updated
from systems.system import Data, System

log = logging.getLogger(__name__)
THIS_RUN = "this run"


class Layers(NamedTuple):
    """A request's system and task, and its settings by the file that they come from. Each overrides the one before."""

    system: str | None
    task: str | None
    settings: list[tuple[str | None, dict[str, Any]]]
    learn: KindName | None = None

    def applied_to(self, system: System, earlier: Manifest | None = None) -> Any:
        """Return the system's settings. An `earlier` run keeps the defaults that it began with.

        `[training]` is for every run, so a system passes over the settings there that are another built-in system's.
        Elsewhere it passes over only those of its own family, so that one recipe can serve several heads.
        """
        own = set(system.Settings.__struct_fields__)
        defaults = earlier.earlier_defaults if earlier else {}
        settings = updated(system.Settings(), {name: value for name, value in defaults.items() if name in own})
        for number, (origin, changes) in enumerate(self.settings):
            unused = registry.built_in_settings(type(system) if number else System) - own
            settings = updated(settings, {name: changes[name] for name in changes if name not in unused}, origin)
        return settings


@dataclass(frozen=True)
class Plan:
    space: Workspace
    request: Request
    system: System
    data: Data
    exposures: list[Exposure]

    def fit(self, run: Run, *, force: bool = False) -> Manifest:
        leaks.require_no_leak(self.exposures, self.request.allow_test_labels)
        if unused := [name for name in self.request.settings if name not in self.data.manifest.settings]:
            log.warning("%s does not use %s, so that has no effect.", self.data.manifest.system, " or ".join(unused))
        manifest = self.data.manifest
        if len(self.system.kinds) > 1 and manifest.task.relations and not layers(self.space, self.request).learn:
            log.info("%s learns the entities. With `learn='relations'` it learns the relations.", manifest.system)
        for file, treatment in manifest.treated:
            if treatment.description:
                log.info("%s: %s.", file.path, treatment.description)
        tell_candidates(self.data)
        return fitting.fit(run, self.system, self.data, force=force, keys=leaks.keys_of(self.exposures))

    def reuse(self, run: Run) -> bool:
        """Accept a finished run of this training, if `run` is one. A damaged or leaked one is refused."""
        if not fitting.reuse(run, self.system, self.data):
            return False
        require_no_past_leak(self.space, run, self.request)
        log.info("%s is trained already.", run.folder)
        return True

    def complete(self, run: Run, *, force: bool = False) -> Manifest:
        """Train the run, unless it is trained already and not to be replaced."""
        return run.manifest() if not force and self.reuse(run) else self.fit(run, force=force)

    def needs_replacing(self, run: Run) -> bool:
        """Whether `run` holds another training."""
        if not (found := fitting.begun(run)):
            return False
        changes = fitting.differences(found, self.data)
        return fitting.needs_training(changes, self.system.Settings) if found.finished else bool(changes)


def require_no_past_leak(space: Workspace, run: Run, request: Request) -> None:
    exposures = leaks.of_run(space, space.relative(run.folder), run.manifest())
    leaks.require_no_past_leak(exposures, space.test_text, request.allow_test_labels)


def layers(space: Workspace, request: Request) -> Layers:
    """The order is `[training]`, the recipe, the run's `[members.NAME]`, then the request's own settings."""
    config = space.config
    member = dict(config.members.get(request.name or "", {}))
    system, member_recipe = member.pop("system", None), member.pop("recipe", None)
    if (learn := member.pop("learn", None)) not in (None, *get_args(KindName)):
        message = f'[members.{request.name}] has learn = {learn!r}. Write "entities" or "relations".'
        raise Problem(space.path(CONFIG), None, message)
    name = request.recipe or member_recipe
    recipe = load_recipe(str(name), space.path(".")) if name else Recipe()
    common, published = ({"encoder": part.encoder} if part.encoder else {} for part in (config, recipe))
    settings = [
        (str(space.path(CONFIG)), common | config.training),
        (name, published | recipe.training),
        (str(space.path(CONFIG)), member),
        (None, request.settings),
    ]
    named_after_it = request.name if request.name in config.members and not name else None
    return Layers(
        request.system or system or recipe.system or named_after_it, recipe.task, settings, request.learn or learn
    )


def reading_for(space: Workspace, request: Request, chosen: Layers) -> Workspace:
    return space.reading_as({"task": chosen.task} | request.reading).training_on(request.train)


def system_of(chosen: Layers) -> str:
    if not chosen.system:
        raise WrongCall("Give `system=...` or `recipe=...`. `harness systems` lists the systems.")
    return chosen.system


def plan(
    space: Workspace,
    request: Request,
    data: tuple[list[Corpus], Corpus | None] | None = None,
    going_on: Run | None = None,
    task: Task | None = None,
    corpora: Corpora | None = None,
) -> Plan:
    """`data`, `task` and `corpora` stand in for the request's own. `going_on` may be resumed or accepted."""
    chosen = layers(space, request)
    name, earlier = system_of(chosen), fitting.begun(going_on) if going_on else None
    system = registry.find(name, space.folder)
    settings = chosen.applied_to(system, earlier)
    space = reading_for(space, request, chosen)
    corpora = corpora or corpora_of(space, request)
    train, dev = data or (list(map(space.labelled, corpora.files)), offered_dev(space, request))
    registry.require_kind(name, system, max(train, key=lambda corpus: bool(corpus.relation_labels)), chosen.learn)
    TypeCheck(corpora).require_known_types()
    treatments = corpora.treatments_of(corpus.path for corpus in train)
    task = task or space.task
    described = describe(name, system, train, dev, task, settings, space.path("."), chosen.learn, treatments)
    manifest = described.manifest
    if not data and not (earlier and _has_same_data(earlier, manifest)):
        TypeCheck(corpora).require_fit()
    own = [exposure_to(c, THIS_RUN, SeenText("train", "learnt", f)) for f, c in zip(manifest.train, train, strict=True)]
    adapted = [SeenText("adaptation", "unseen", text) for step in manifest.adaptations for text in step.texts]
    inherited = leaks.recalled(space, manifest.settings.get("encoder", ""), manifest.inherited + adapted)
    if request.self_train:
        if manifest.task.of_relations:
            raise WrongCall("`self_train=...` is for entities.")
        teachers = predictions.members(space, request.self_train, scores=True)
        labelled = manifest.task.require_types(confident(space, teachers, train))
        log.info(
            "Self-training on %d of the %d sentences of %s.", len(labelled), len(teachers[0].corpus), labelled.path
        )
        own.append(exposure_to(labelled, THIS_RUN, SeenText("self-training", "unseen", DataFile.of(labelled))))
        inherited += [exposure for teacher in teachers for exposure in _taught_by(space, teacher)]
        manifest.longest_entity = max(manifest.longest_entity, *(span.length for s in labelled for span in s.spans))
        described = replace(described, train=[*described.train, *labelled])
    own, inherited = ([exposure.against(space.test_text) for exposure in part] for part in (own, inherited))
    if dev := _unlearnt(dev, own + inherited):
        chosen_on = SeenText("dev", "chosen on", manifest.data_file(dev))
        own.append(exposure_to(dev, THIS_RUN, chosen_on).against(space.test_text))
    distinct = {exposure.text: exposure for exposure in inherited}
    exposures = [*own, *distinct.values()]
    _record(manifest, [exposure.text for exposure in exposures])
    manifest.earlier_defaults = earlier.earlier_defaults if earlier else {}
    step = step_of(manifest, system, settings, space.path("."))
    manifest.step = msgspec.structs.replace(step, arguments=request.arguments)
    if not dev:
        described = replace(described, dev=None, dev_documents=None)
    elif dev[0].offsets and not data and not manifest.relations.candidates:
        described = replace(described, dev_text=Corpus(list(space.reader(dev.path, raw=False))))
    return Plan(space, request, system, described, exposures)


def _has_same_data(earlier: Manifest, manifest: Manifest) -> bool:
    """A run that has begun on these very files is not stopped by what their types suggest."""
    then, now = ([file.sha256 for file in each.train] for each in (earlier, manifest))
    return then == now and earlier.treatments == manifest.treatments


def _taught_by(space: Workspace, teacher: predictions.Prediction) -> Iterator[Exposure]:
    """Yield what a prediction passes on. A file of unknown origin may be the test set's gold itself."""
    for exposure in leaks.of_result(space, teacher.record):
        yield exposure._replace(text=msgspec.structs.replace(exposure.text, role=f"teacher's {exposure.text.role}"))
    if not teacher.has_lineage and space.test_text and leaks.has_labels_of(teacher.corpus, space.test_text):
        file = DataFile.of(replace(teacher.corpus, path=space.relative(teacher.path)))
        yield exposure_to(teacher.corpus, THIS_RUN, SeenText("teacher", "learnt", file))


def _record(manifest: Manifest, texts: Sequence[SeenText]) -> None:
    def files(role: str) -> list[DataFile]:
        return [text.data for text in texts if text.role == role]

    manifest.train = files("train")
    manifest.dev = next(iter(files("dev")), None)
    manifest.self_training = next(iter(files("self-training")), None)
    manifest.inherited = [text for text in texts if text.role not in ("train", "dev", "self-training", "adaptation")]


def training_files(space: Workspace, request: Request) -> list[str]:
    """With folds, dev is learnt too, unless it is in train already or is asked to stay out."""
    files = list(required(request.train or space.config.train_files, "`train=...`", "train"))
    dev = request.dev or space.config.dev
    if not request.folds or request.no_dev or not dev or any(space.same(dev, file) for file in files):
        return files
    at_hand = all(space.path(file).exists() for file in (*files, dev))
    return files if at_hand and leaks.would_learn([space.joined(files)], space.labelled(dev)) else [*files, dev]


def corpora_of(space: Workspace, request: Request) -> Corpora:
    files = training_files(space, request)
    has_its_task = space.task and space.task.kind == space.labelled(files[0]).kind == "entities"
    return Corpora(space, files, space.task if has_its_task else None, request.dev or space.config.dev)


def training_data(space: Workspace, request: Request) -> list[Corpus]:
    return [space.labelled(file) for file in training_files(space, request)]


def offered_dev(space: Workspace, request: Request) -> Corpus | None:
    path = dev_path(space, request)
    if path and space.table_of(space.data(path)).unknown:
        message = "has unknown types, so a score on it would count right answers as wrong. Give another `dev=...`."
        raise Problem(space.path(path), None, message)
    return space.labelled(path) if path else None


def dev_path(space: Workspace, request: Request) -> str | None:
    return None if request.no_dev or request.folds else request.dev or space.config.dev


def _unlearnt(dev: Corpus | None, exposures: Sequence[Exposure]) -> Corpus | None:
    """Data that is trained on never serves as dev."""
    if dev and (learnt := leaks.spoils_dev(exposures, dev)):
        path = learnt.text.data.path
        log.warning("%s is trained on, through %s. So there is no dev, and the last epoch is kept.", dev.path, path)
        return None
    return dev


def confident(space: Workspace, teachers: Sequence[predictions.Prediction], train: Sequence[Corpus]) -> Corpus:
    overlap = overlap_in([sentence for corpus in train for sentence in corpus])
    labelled = confident_sentences([teacher.corpus for teacher in teachers], overlap)
    return replace(labelled, path=" + ".join(space.relative(teacher.path) for teacher in teachers))
