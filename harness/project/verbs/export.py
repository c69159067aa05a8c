"""A run as a folder that is ready for the Hugging Face hub."""

import logging
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.export.card import Measured, model_card
from harness.project.files.outputs import ELSEWHERE, protect
from harness.project.files.workspace import Workspace, run_name
from harness.project.lineage import leaks
from scorer import Corpus, Problem, score
from scorer.fingerprint import shared
from scorer.formats.atomic import rename
from scorer.task_inference import language_of
from systems.runs.loading import load_run
from systems.runs.run import Run
from systems.system import tagged

log = logging.getLogger(__name__)
EXPORTS = Path("exports")
CARD = "README.md"


def export(space: Workspace, run: str, *, gold: Sequence[str], output: str | None, system: str | None) -> Path:
    from systems.runs.exporting import export_model

    saved = Run(space.run_folder(run))
    manifest, name = saved.manifest(), output or str(EXPORTS / run_name(saved.folder.resolve().name))
    if not manifest.finished:
        raise Problem(saved.folder, None, "is unfinished. Train it to the end first.")
    protect(space, name, [str(saved.folder)])
    if (target := space.path(name)).exists() and (not target.is_dir() or any(target.iterdir())):
        raise Problem(target, None, f"exists already, and would be lost. {ELSEWHERE}")
    golds = [space.labelled(path).require_entities("gold") for path in gold] or _usual_gold(space, saved)
    reads = leaks.recalled(space, str(saved.folder), manifest.seen_texts)
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.") as scratch:
        (made := Run(Path(scratch, "export"))).folder.mkdir()
        loader = export_model(saved, made, system, space.folder)
        # An adapter is copied as it is, and its base model may be a folder that only the run knows.
        predictor = load_run(saved if loader == "peft" else made, system, base=space.folder).predictor
        scores = []
        for truth in golds:
            manifest.task.require_kind(truth[0], f"the run {saved.folder}")
            text = space.reader(truth.path, raw=False, task=manifest.task) if truth[0].offsets else truth
            found = Corpus([manifest.task.answer(one) for one in tagged(predictor, text)])
            scores.append(Measured(Path(truth.path).name, score(found, truth, task=manifest.task), _met(reads, truth)))
        language = language_of(golds[0]) if golds else ""
        card = model_card(target.resolve().name, made.manifest(), loader, scores, language)
        (made.folder / CARD).write_text(card, encoding="utf-8")
        shutil.rmtree(target, ignore_errors=True)  # it is empty
        rename(made.folder, target)
    log.info("Nothing was uploaded. Add a licence to its %s, then publish it with `hf upload`.", CARD)
    return target.absolute()


def _usual_gold(space: Workspace, run: Run) -> list[Corpus]:
    manifest = run.manifest()
    paths = dict.fromkeys(filter(None, [space.config.test, manifest.dev.path if manifest.dev else None]))
    found = [space.labelled(path) for path in paths if space.path(path).exists()]
    return [one for one in found if one.types and one.kind == manifest.task.kind and manifest.task.fits(one.types)]


def _met(reads: Sequence[leaks.Exposure], gold: Corpus) -> str:
    if leaks.trained_on(reads, gold):
        return "The model has learnt this data, so the score flatters it."
    chosen_on = [read.keys for read in reads if read.text.labels == "chosen on" and read.keys]
    return "The epoch was chosen on this data." if any(shared(keys, gold).is_copy for keys in chosen_on) else ""
