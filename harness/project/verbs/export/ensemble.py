"""Exporting all that stands behind a prediction, once the export has been shown to give that prediction's answers."""

import logging
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from harness.export.ensemble_card import ExportedMember, Release, ensemble_card
from harness.project.files import predictions
from harness.project.files.workspace import Workspace
from harness.project.lineage import leaks
from harness.project.verbs.export.measuring import measured, tunings
from harness.project.verbs.export.placing import target_of, whole_folder, write_card
from harness.project.verbs.export.scores import gold_sets, saw_test
from harness.project.verbs.export.subject import Subject, tell_uploads
from harness.project.verbs.export.tracing import Tracing
from scorer import Corpus, Problem, Sentence, Task, align
from scorer.relation import UNLABELLED
from scorer.relations.pair import Pair
from scorer.task_inference import language_of
from systems.ensembles.ensemble import Ensemble
from systems.ensembles.folder import EnsembleFolder
from systems.ensembles.parts import Stored
from systems.runs.exporting import export_run, file_names
from systems.runs.manifest import SeenText

log = logging.getLogger(__name__)


def export_ensemble(
    space: Workspace, subject: Subject, gold: Sequence[str], output: str | None, systems: Sequence[str]
) -> Path:
    space = predictions.as_made(space, [subject.file.path])
    tracing = Tracing(space)
    design = tracing.design_of(subject.record)
    if not subject.is_upload and subject.file.stale:
        tracing.refusals.append(Problem(subject.file.path, None, f"is stale: {subject.file.stale}"))
    target = target_of(space, output, subject.name, [subject.file.path, *(str(one.run.folder) for one in tracing.runs)])
    with whole_folder(target) as folder:
        exported = EnsembleFolder(folder)
        members = _export_members(tracing, exported, systems)
        if tracing.refusals or not design or not tracing.text:
            reasons = "".join(f"\n  {reason}" for reason in dict.fromkeys(map(str, tracing.refusals)))
            raise Problem(subject.file.path, None, f"cannot be exported, and nothing was written.{reasons}")
        relates = tracing.stages[-1].traced.relates_entities
        dev = [one.manifest.dev.path for one in tracing.runs if one.manifest.dev and one.home.folder == space.folder]
        golds = gold_sets(space, gold, dev, design.task, relates_entities=relates)
        exposures = [exposure.against(space.test_text) for exposure in leaks.of_result(space, subject.record)]
        exported.save(replace(design, seen=list(dict.fromkeys(_public(exposure.text) for exposure in exposures))))
        log.info("Checking that the exported files give the answers of %s.", subject.file.path)
        ensemble, text = exported.load(systems, space.folder), tracing.text.corpus()
        _require_same_answers(ensemble, text, subject, tracing.commands)
        release = Release(
            name=target.resolve().name,
            design=design,
            members=members,
            tunings=tunings(tracing),
            scores=[measured(tracing, ensemble, corpus) for corpus in golds],
            checked_on=text,
            language=language_of(text),
            saw_test=saw_test(space, leaks.of_result(space, subject.record)),
        )
        write_card(folder, ensemble_card(release))
    log.info("It gives the answers of %s for all %s %s.", subject.file.path, f"{len(text):,}", text.items)
    tell_uploads(space, subject)
    return target


def _export_members(tracing: Tracing, exported: EnsembleFolder, systems: Sequence[str]) -> list[ExportedMember]:
    """Export each run, and add to the refusals those that cannot be. Only its system knows, and only by trying."""
    members = []
    for member in tracing.runs:
        target = exported.member(member.name)
        try:
            usage = export_run(
                member.run, target.folder, systems, base=member.home.folder, task=member.task, no_knn=True
            )
        except Problem as problem:
            tracing.refusals.append(problem)
            continue
        lost_words = bool(member.run.splitting().words)
        members.append(ExportedMember(member.name, target.manifest(), usage, lost_words))
    return members


def _public(text: SeenText) -> SeenText:
    return replace(text, data=replace(text.data, path=file_names(text.data.path)))


def _require_same_answers(ensemble: Ensemble, text: Corpus, subject: Subject, commands: Sequence[str]) -> None:
    task, upload = ensemble.task, ensemble.design.parts[-1]
    assert isinstance(upload, Stored)
    questions = map(task.posed, text) if ensemble.needs_entities else text
    answers = Corpus(list(ensemble.predict(questions)), text.path, vetted=True)
    wanted, answers = align(subject.file.answering(text), answers)
    pairs = zip(answers, upload.applied([wanted], task), strict=True)
    if differing := [ours for ours, theirs in pairs if _statements(ours, task) != _statements(theirs, task)]:
        message = (
            f"has other answers than its members give now, in {len(differing):,} of {len(answers):,} {text.items} "
            f"(the first is at {differing[0].place()}), so nothing was written. Another device, batch size or version "
            "of a library rounds otherwise, and a changed task answers otherwise. Export it where and as it was "
            f"predicted, or make it again with: {' && '.join(dict.fromkeys(commands))}"
        )
        raise Problem(subject.file.path, None, message)


def _statements(answer: Sentence, task: Task) -> object:
    """Return all that an upload says of a sentence or a pair. It may name a relation's entities without their types."""
    if isinstance(answer, Pair):
        return answer.label
    relations = {(label, head.pieces, tail.pieces, reach) for label, head, tail, reach in answer.relations}
    entities = set() if task.given else set(answer.view("all"))
    return entities, {relation for relation in relations if relation[0] != UNLABELLED}
