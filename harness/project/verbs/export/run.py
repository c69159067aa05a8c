"""Exporting one run."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from harness.export.card import Measured, model_card
from harness.project.files.given_entities import candidates_for
from harness.project.files.workspace import Workspace
from harness.project.lineage import leaks
from harness.project.verbs.export.placing import target_of, whole_folder, write_card
from harness.project.verbs.export.scores import caveat, gold_sets, questions_of, saw_test, score_of
from harness.project.verbs.predict import answer_task
from scorer.task_inference import language_of
from systems.runs.exporting import export_run
from systems.runs.loading import load_run
from systems.runs.model import Model
from systems.runs.run import Run


def export_one_run(
    space: Workspace, saved: Run, gold: Sequence[str], output: str | None, systems: Sequence[str], no_knn: bool
) -> Path:
    manifest = saved.manifest()
    candidates = candidates_for(space, manifest)
    task = candidates.task if candidates else answer_task(space, manifest.task)
    target = target_of(space, output, saved.folder.resolve().name, [str(saved.folder)])
    dev = [manifest.dev.path] if manifest.dev else []
    golds = gold_sets(space, gold, dev, task, relates_entities=bool(candidates))
    # The nearest neighbours are not exported, so what they have seen does not concern the card.
    exposures = leaks.of_run(space, str(saved.folder), msgspec.structs.replace(manifest, knn=None))
    with whole_folder(target) as folder:
        usage = export_run(saved, folder, systems, base=space.folder, task=task, no_knn=no_knn)
        predictor, public = load_run(Run(folder), systems, base=space.folder)
        model, scores = Model(predictor, task, Run(folder).splitting(), candidates), []
        for corpus in golds:
            answers = model.predict(questions_of(space, model, corpus))
            scored = score_of(answers, corpus, task, of_relations=bool(candidates))
            scores.append(Measured(Path(corpus.path).name, scored, caveat(exposures, corpus)))
        language = language_of(golds[0]) if golds else ""
        name = target.resolve().name
        write_card(folder, model_card(name, public, usage, scores, language, saw_test=saw_test(space, exposures)))
    return target
