"""A run as a folder that is ready for the Hugging Face hub."""

import logging
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from harness.export.card import Measured, model_card
from harness.project.files.given_entities import candidates_for
from harness.project.files.outputs import ELSEWHERE, protect
from harness.project.files.workspace import Workspace, run_name
from harness.project.lineage import leaks
from harness.project.verbs.predict import answer_task
from scorer import Corpus, Problem, Score, Sentence, score
from scorer.fingerprint import shared
from scorer.formats.atomic import rename
from scorer.metric.definition import View
from scorer.task_inference import language_of
from systems.runs.exporting import export_run
from systems.runs.loading import load_run
from systems.runs.manifest import Manifest
from systems.runs.model import Model
from systems.runs.run import Run

log = logging.getLogger(__name__)
EXPORTS = Path("exports")
CARD = "README.md"


def export(
    space: Workspace, run: str, *, gold: Sequence[str], output: str | None, system: str | None, no_knn: bool
) -> Path:
    saved = Run(space.run_folder(run))
    manifest = saved.manifest()
    candidates = candidates_for(space, manifest)
    task = candidates.task if candidates else answer_task(space, manifest.task)
    name = output or str(EXPORTS / run_name(saved.folder.resolve().name))
    protect(space, name, [str(saved.folder)])
    target = space.path(name)
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise Problem(target, None, f"exists already, and would be lost. {ELSEWHERE}")
    golds = [space.labelled(path).require_entities("gold") for path in gold] or _usual_gold(space, manifest)
    for corpus in golds:
        task.require_kind(corpus[0], f"the run {saved.folder}")
    # The nearest neighbours are not exported, so what they have seen does not concern the card.
    exposures = leaks.of_run(space, str(saved.folder), msgspec.structs.replace(manifest, knn=None))
    saw_test = any(exposure.leaks or exposure.against(space.test_text).leaks for exposure in exposures)

    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.") as scratch:
        exported = Run(Path(scratch, "export"))
        usage = export_run(saved, exported.folder, system, base=space.folder, task=task, no_knn=no_knn)
        predictor, public = load_run(exported, system, base=space.folder)
        model = Model(predictor, task, exported.splitting(), candidates)
        scores = [
            Measured(Path(corpus.path).name, _score(space, model, corpus), _caveat(exposures, corpus))
            for corpus in golds
        ]
        language = language_of(golds[0]) if golds else ""
        card = model_card(target.resolve().name, public, usage, scores, language, saw_test=saw_test)
        (exported.folder / CARD).write_text(card, encoding="utf-8")
        shutil.rmtree(target, ignore_errors=True)  # it is empty
        rename(exported.folder, target)
    log.info("Nothing was uploaded. Add a licence to its %s, then publish it with `hf upload`.", CARD)
    return target.absolute()


def _usual_gold(space: Workspace, manifest: Manifest) -> list[Corpus]:
    """Return the test set and the run's dev set, as far as they exist and have labels of the run's task."""
    paths = dict.fromkeys([space.config.test, manifest.dev.path if manifest.dev else None])
    corpora = [space.labelled(path) for path in paths if path and space.path(path).exists()]
    task = manifest.stated_task
    if manifest.target == "relations":
        corpora = [corpus for corpus in corpora if corpus.relation_labels]
    return [corpus for corpus in corpora if corpus.types and corpus.kind == task.kind and task.fits(corpus.types)]


def _score(space: Workspace, model: Model, gold: Corpus) -> Score:
    """Score the model on gold. A text with offsets is tokenised by the model's rules, with no help from its labels."""
    if model.candidates:
        view: View = "strict_relations" if model.task.metric.rank_by == "strict_relations" else "relations"
        scored = score(Corpus(list(model.predict(gold))), gold, task=model.task, rank_by=view)
        return replace(scored.ranked, signature=scored.signature)
    text: Iterable[Sentence] = gold
    if gold[0].offsets:
        text = reader = space.reader(gold.path, raw=False, task=msgspec.structs.replace(model.task, given=None))
        reader.splitting = model.splitting
    if model.task.relations:  # which this model does not find
        gold = replace(gold, sentences=[sentence.with_relations(()) for sentence in gold])
        return score(Corpus(list(model.predict(text))), gold, task=model.task, rank_by="entities")
    return score(Corpus(list(model.predict(text))), gold, task=model.task)


def _caveat(exposures: Sequence[leaks.Exposure], gold: Corpus) -> str:
    """Return a sentence on how the model has seen this gold before, or "" if it has not."""
    if leaks.trained_on(exposures, gold):
        return "The model has learnt this data, so the score flatters it."
    for exposure in exposures:
        if exposure.text.labels == "chosen on" and exposure.keys and shared(exposure.keys, gold).is_copy:
            return "The epoch was chosen on this data."
    return ""
