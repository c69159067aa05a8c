"""The scores on a model card, and what must be said of each."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import msgspec

from harness.project.files.workspace import Workspace
from harness.project.lineage import leaks
from scorer import Corpus, Score, Sentence, Task, score
from scorer.fingerprint import shared
from scorer.metric.definition import View
from systems.runs.model import Answerer

# What a warning of the scorer calls the answers.
WHOSE = "A prediction for the card"


def gold_sets(
    space: Workspace, named: Sequence[str], dev: Iterable[str], task: Task, *, relates_entities: bool
) -> list[Corpus]:
    """Return the named files, or else the test set and the `dev` sets, as far as they have labels of this task."""
    if named:
        corpora = [space.labelled(path).require_entities("gold") for path in named]
        for corpus in corpora:
            task.require_kind(corpus[0], "what is exported")
        return corpora
    paths = dict.fromkeys([space.config.test, *dev])
    corpora = [space.labelled(path) for path in paths if path and space.path(path).exists()]
    if relates_entities:
        corpora = [corpus for corpus in corpora if corpus.relation_labels]
    return [corpus for corpus in corpora if corpus.types and corpus.kind == task.kind and task.fits(corpus.types)]


def questions_of(space: Workspace, model: Answerer, gold: Corpus) -> Iterable[Sentence]:
    """Return what the model is asked. A text with offsets is tokenised with no help from its labels."""
    if model.needs_entities or not gold[0].offsets:
        return gold
    reader = space.reader(gold.path, raw=False, task=msgspec.structs.replace(model.task, given=None))
    reader.splitting = model.splitting
    return reader


def score_of(answers: Iterable[Sentence], gold: Corpus, task: Task, *, of_relations: bool) -> Score:
    """Score the relations between the entities, or else the entities or the given pairs alone."""
    found = Corpus(list(answers), WHOSE, vetted=True)
    if of_relations:
        view: View = "strict_relations" if task.metric.rank_by == "strict_relations" else "relations"
        scored = score(found, gold, task=task, rank_by=view)
        return replace(scored.ranked, signature=scored.signature)
    if task.relations:
        gold = replace(gold, sentences=[sentence.with_relations(()) for sentence in gold])
        return score(found, gold, task=task, rank_by="entities")
    return score(found, gold, task=task)


def saw_test(space: Workspace, exposures: Iterable[leaks.Exposure]) -> bool:
    return any(exposure.leaks or exposure.against(space.test_text).leaks for exposure in exposures)


def caveat(exposures: Sequence[leaks.Exposure], gold: Corpus) -> str:
    """Return a sentence on how the model has seen this gold before, or "" if it has not."""
    if leaks.trained_on(exposures, gold):
        return "The model has learnt this data, so the score flatters it."
    roles = {
        exposure.text.role
        for exposure in exposures
        if exposure.text.labels == "chosen on" and exposure.keys and shared(exposure.keys, gold).is_copy
    }
    if "tuning" in roles:
        return "The merge was tuned on this data, so the score flatters it."
    return "The epoch was chosen on this data." if roles else ""
