"""The figures on an ensemble's card: the scores of the whole and of each member, and those of each merge's tuning."""

from collections.abc import Iterator
from pathlib import Path

from harness.export.card import Measured
from harness.export.ensemble_card import MeasuredEnsemble, Tuning
from harness.project.files.predictions import Prediction
from harness.project.files.workspace import Workspace
from harness.project.lineage import leaks
from harness.project.lineage.inputs import MERGE_FILE, PREDICTION, TEXT, has_relation_run, held_out_files, text_input
from harness.project.lineage.models import model_of
from harness.project.lineage.staleness import home_of
from harness.project.verbs.export.scores import WHOSE, caveat, questions_of, score_of
from harness.project.verbs.export.tracing import Stage, Tracing
from harness.project.verbs.tune import TunedMerge
from scorer import Corpus, Score, Task, score
from systems.ensembles.ensemble import Ensemble
from systems.ensembles.parts import title_of
from systems.runs.exporting import file_names
from systems.runs.step import Step


def measured(tracing: Tracing, ensemble: Ensemble, gold: Corpus) -> MeasuredEnsemble:
    """Score the whole and each earlier stage, in one pass over the text."""
    *stages, last = _distinct_stages(tracing)
    numbers = [*(stage.traced.number for stage in stages), len(ensemble.design.parts) - 1]
    *of_stages, whole = zip(
        *ensemble.answers_of_parts(numbers, questions_of(tracing.space, ensemble, gold)), strict=True
    )
    task, relates = ensemble.task, last.traced.relates_entities and bool(gold.relation_labels)
    parts = {
        title_of(tracing.parts, stage.traced.number): score_of(
            answers, gold, task, of_relations=stage.traced.relates_entities
        )
        for stage, answers in zip(stages, of_stages, strict=True)
        if relates or not stage.traced.relates_entities
    }
    scored = (
        score(Corpus(whole, WHOSE), gold, task=task) if relates else score_of(whole, gold, task, of_relations=False)
    )
    exposures = list(leaks.of_result(last.home, last.record))
    return MeasuredEnsemble(Measured(Path(gold.path).name, scored, caveat(exposures, gold)), parts)


def tunings(tracing: Tracing) -> list[Tuning]:
    """Return what `tune` found for each merge. Its estimate does not hold for a merge file that was edited since."""
    found = []
    for stage in _distinct_stages(tracing):
        file = stage.record.step.input_as(MERGE_FILE) if stage.record.step else None
        if file and file.step and not file.edited and (tuned_on := (file.content or {}).get("tuned_on")):
            tuned, home = TunedMerge.of(Path(file.path), file.step), home_of(stage.home, stage.record) or stage.home
            data = file_names(tuned_on["path"])
            held_out = dict(_held_out_scores(home, file.step, stage.traced.task))
            title = title_of(tracing.parts, stage.traced.number)
            found.append(Tuning(title, data, tuned.metric, tuned.merged_score, tuned.voted_score, held_out))
    return found


def _distinct_stages(tracing: Tracing) -> list[Stage]:
    return list({stage.traced.number: stage for stage in tracing.stages}.values())


def _held_out_scores(space: Workspace, tuning: Step, task: Task) -> Iterator[tuple[str, Score]]:
    """Yield the scores of members that were trained in folds. They have learnt dev, so they have no other."""
    members = tuning.inputs_as(PREDICTION)
    files = held_out_files(members)
    if not files or not all(space.path(file).exists() for file in files):
        return
    texts = {text_input(space, file).fingerprint for file in files}
    for member in members:
        prediction, model = Prediction(space, member.path), model_of(member.step)
        is_unchanged = member.step and texts == {text.fingerprint for text in member.step.inputs_as(TEXT)}
        if model and is_unchanged and prediction.record.fingerprint == member.fingerprint:
            relates = has_relation_run(member.step)
            yield model.run, score_of(prediction.corpus, space.joined(files), task, of_relations=relates)
