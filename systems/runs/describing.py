"""From labelled files to what a system is fitted on, with the record of that training."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from scorer import Corpus, Problem, Sentence, Task
from scorer.corpus import KindName
from scorer.metric.definition import View
from scorer.metric.rules import Rules
from scorer.relations.candidates import MOST_TRAINING_PAIRS, Candidates
from scorer.relations.mentions import has_subject_first
from scorer.relations.pair import pairs_of
from scorer.task import AUTO
from scorer.task_inference import training_task
from systems.encoding import provenance
from systems.runs.manifest import Manifest, Relations
from systems.runs.step import Step
from systems.runs.training_step import ENCODER, training_step
from systems.runs.treatment import Treatment
from systems.settings import as_stored, deciding
from systems.system import Data, System

log = logging.getLogger(__name__)


def describe(
    name: str,
    system: System,
    train: Sequence[Corpus],
    dev: Corpus | None,
    task: Task | None,
    settings: Any,
    base: Path = Path(),
    learn: KindName | None = None,
    treatments: Sequence[Treatment] = (),
) -> Data:
    """Check the inputs, and describe the training that they ask for. Without `task` the data gives the types.

    `learn` chooses between the entities and the relations of documents, for a system that can learn either.
    `treatments` has one for each training file, or none. The files are renamed already.
    """
    treated = list(zip(train, treatments or [Treatment()] * len(train), strict=True))
    task = _checked_task(treated, dev, task)
    candidates, dev_pairs, early = None, None, set[int]()
    if train[0].kind == "entities" and what_it_learns(system, task, learn) == "relations":
        related = _with_relations(name, treated, task)
        candidates = _candidates_of(related, task)
        sentences = _training_pairs(related, candidates)
        dev_pairs = _dev_pairs(dev, candidates) if dev else None
    else:
        sentences = []
        for corpus, treatment in treated:
            _require_treatable(name, system, corpus, treatment, task.labels)
            own = [sentence for sentence in treatment.marked(corpus.without_flaws()) if sentence.tokens]
            if treatment.stage == "early":
                early.update(range(len(sentences), len(sentences) + len(own)))
            sentences += own
    manifest = Manifest(
        system=name,
        task=candidates.pair_task if candidates else task,
        settings=as_stored(settings),
        step=Step("train"),
        longest_entity=max((span.length for sentence in sentences for span in sentence.spans), default=0),
        train=[],
        dev=None,
        treatments=list(treatments),
        relations=Relations(candidates=candidates),
        file_names=list(system.model_files),
    )
    if dev:
        ranked: View | None = manifest.target if task.relations else None
        Rules.of(task, rank_by=ranked).require_countable(dev)
    manifest.train = list(map(manifest.data_file, train))
    manifest.dev = manifest.data_file(dev) if dev else None
    if encoder := manifest.settings.get(ENCODER):
        encoder = provenance.located(encoder, base)
        manifest.adaptations, manifest.inherited = provenance.adaptations(encoder), provenance.inherited(encoder)
    if manifest.task.of_relations:
        seen = {pair.label for pair in pairs_of(sentences)}
        manifest.relations.labels = [label for label in manifest.task.labels if label in seen]
        manifest.relations.subject_first = not candidates and has_subject_first(pairs_of(sentences))
    manifest.inherited += system.further_texts(settings, base)
    manifest.step = step_of(manifest, system, settings, base)
    if candidates:
        return Data(sentences, dev_pairs, settings, manifest, base, dev_documents=dev)
    return Data(sentences, dev, settings, manifest, base, early=early)


def what_it_learns(system: System, task: Task | None, learn: KindName | None = None) -> KindName:
    """Return what a system learns from documents. One that can do both learns the entities, unless those are given."""
    if learn:
        return learn
    if "relations" in system.kinds and ("entities" not in system.kinds or (task and task.given)):
        return "relations"
    return "entities"


def step_of(manifest: Manifest, system: System, settings: Any, base: Path) -> Step:
    """Return a fresh record of training on the manifest's task and data, with the encoder's weights as they are now."""
    encoder = getattr(settings, ENCODER, None)
    return training_step(
        manifest.system,
        deciding(settings),
        manifest.stated_task,
        manifest.train,
        manifest.dev,
        manifest.self_training,
        weights=provenance.weights_fingerprint(provenance.located(encoder, base)) if encoder else None,
        further_inputs=system.further_inputs(settings, base),
        target=manifest.target,
        treatments=manifest.treatments,
    )


def tell_candidates(data: Data) -> None:
    """Log which pairs a training on documents looks at, and how many of dev's relations that leaves."""
    if not (candidates := data.manifest.relations.candidates):
        return
    positive = sum(not pair.is_negative for pair in pairs_of(data.train))
    message = "The candidates are %s. Train has %d candidates, of which %d are related."
    log.info(message, candidates.description, len(data.train), positive)
    if data.dev and data.dev_documents and not candidates.are_given:
        recall = candidates.recall(data.dev_documents.documents())
        message = "The candidates include %d of dev's %d relations. The epoch is chosen with dev's gold entities."
        log.info(message, recall.kept, recall.relations)


def _require_treatable(name: str, system: System, corpus: Corpus, treatment: Treatment, labels: Sequence[str]) -> None:
    """Refuse a system that would learn an unknown type as absent, or an early file to the end."""
    remedy = "Leave the file out of this run with `train=...`"
    unknown = [label for label in labels if label in treatment.unknown]
    if unknown and (corpus.kind == "relations" or not system.takes_unknown_types()):
        message = f"does not annotate {', '.join(unknown)}, and {name} would learn that those are absent from it."
        raise Problem(corpus.path, None, f"{message} {remedy}, or write unknown = [] in its table if they are.")
    if treatment.stage == "early" and not system.takes_stages():
        message = f"is for an early stage of training, which {name} does not have."
        raise Problem(corpus.path, None, f'{message} {remedy}, or write stage = "all" in its table.')


def _with_relations(name: str, treated: Sequence[tuple[Corpus, Treatment]], task: Task) -> list[Corpus]:
    """Return the files to learn relations from. A corpus of entities alone serves the other members of a task."""
    related = []
    for corpus, treatment in treated:
        if treatment.sets_apart and corpus.relation_labels.issubset(treatment.unknown):
            log.info("%s does not annotate relations, so %s learns nothing from it.", corpus.path, name)
        else:
            _require_treatable(name, System(), corpus, treatment, task.relations)
            related.append(corpus)
    return related or [corpus for corpus, _ in treated]


def _checked_task(treated: Sequence[tuple[Corpus, Treatment]], dev: Corpus | None, stated: Task | None) -> Task:
    """Where the data gives the task, another corpus has no say in how deep entities nest or how tags are written."""
    labelled = [corpus.require_entities("training data") for corpus, _ in treated]
    own = [corpus for corpus, treatment in treated if not treatment.sets_apart] or labelled
    held_out = [dev.require_entities("dev")] if dev else []
    task, labelled = training_task([*own, *held_out], stated), [*labelled, *held_out]
    if task.name == AUTO and not task.relations and not task.of_relations:
        labels = {label for corpus in labelled for label in corpus.relation_labels}
        task = msgspec.structs.replace(task, relations=tuple(sorted(labels)))
    for corpus in labelled:
        if not task.require_types(corpus).has_words and task.of_relations:
            raise Problem(corpus.path, None, "has labels without their sentences. Give the records.")
    return task


def _candidates_of(train: Sequence[Corpus], task: Task) -> Candidates:
    for corpus in train:
        _require_relations(corpus, task)
    return Candidates.chosen_from((document for corpus in train for document in corpus.documents()), task)


def _require_relations(corpus: Corpus, task: Task) -> None:
    if not corpus.relation_labels:
        raise Problem(corpus.path, None, "has entities but no labelled relations. Give a file that has both.")
    for sentence in corpus:
        for label in {relation.label for relation in sentence.relations}.difference(task.relations):
            message = f"{label} is not a relation of the task {task.name}. Add it to `relations` in the task file."
            raise Problem(sentence.path, sentence.line(), message)


def _training_pairs(train: Sequence[Corpus], candidates: Candidates) -> list[Sentence]:
    documents = [document for corpus in train for document in corpus.documents()]
    for document in documents:
        candidates.require_within_limit(document)
    examples = (pair for document in documents for pair in candidates.examples(document))
    pairs = list(islice(examples, MOST_TRAINING_PAIRS + 1))
    if len(pairs) > MOST_TRAINING_PAIRS:
        message = f"has more than the limit of {MOST_TRAINING_PAIRS:,} candidate pairs. Train on a part of it."
        raise Problem(train[0].path, None, message)
    if all(pair.is_negative for pair in pairs):
        raise Problem(train[0].path, None, "has no relation between two of its own entities. Check their offsets.")
    return list(pairs)


def _dev_pairs(dev: Corpus, candidates: Candidates) -> Corpus:
    _require_relations(dev, candidates.task)
    pairs = [pair for document in dev.documents() for pair in candidates.labelled_questions(document)]
    if not pairs:
        raise Problem(dev.path, None, f"has no candidate pair, which is {candidates.description}. Give a larger dev.")
    return replace(dev, sentences=pairs)
