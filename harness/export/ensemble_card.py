"""The one model card of an ensemble: its members, how they are combined, and the scores of each and of the whole."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from harness.export import card
from harness.export.card import Measured
from harness.tables.render import Cell, Table, percent
from harness.tables.results import score_tables
from scorer import Corpus, Score
from systems.ensembles.parts import Design, Merge, Renamed, Vote, title_of
from systems.runs.manifest import Manifest
from systems.system import Usage

WHOLE = "the whole system"


class ExportedMember(NamedTuple):
    """`lost_words` says that its run tokenised raw text with words of the training data, which no export has."""

    name: str
    manifest: Manifest
    usage: Usage
    lost_words: bool


class MeasuredEnsemble(NamedTuple):
    """The scores on one file. `parts` has those of the members and of the earlier merges, by their titles."""

    whole: Measured
    parts: Mapping[str, Score]


class Tuning(NamedTuple):
    """What `tune` estimated on `data`. Members that were trained in folds have `held_out` scores on that data."""

    title: str
    data: str
    metric: str
    merged: float
    voted: float
    held_out: Mapping[str, Score]


@dataclass(frozen=True)
class Release:
    """`checked_on` is the text for which it gave the prediction's answers. It may have seen the test set's labels."""

    name: str
    design: Design
    members: Sequence[ExportedMember]
    tunings: Sequence[Tuning]
    scores: Sequence[MeasuredEnsemble]
    checked_on: Corpus
    language: str
    saw_test: bool


def ensemble_card(release: Release) -> str:
    design, manifests = release.design, [member.manifest for member in release.members]
    wholes = [measured.whole for measured in release.scores]
    relating = [manifest.relations.candidates for manifest in manifests if manifest.relations.candidates]
    finds_entities = any(manifest.task.kind == "entities" for manifest in manifests)
    return card.rendered(
        "ensemble_card.md",
        metadata=card.metadata(release.name, manifests, Usage(), wholes, release.language),
        release=release,
        task=design.task,
        finds_entities=finds_entities,
        relating=relating,
        candidates=None if finds_entities else next(iter(relating), None),
        arguments=card.load_arguments(release.name, manifests),
        example=card.example_in(release.language),
        members=_members_table(release),
        combinations=list(_combinations(design)),
        scores=[(each.whole, _parts_table(each), score_tables(each.whole.score)) for each in release.scores],
        tunings=[(tuning, _scores_table(tuning.held_out)) for tuning in release.tunings],
        trainings=[
            (member, card.data_table(member.manifest), card.settings_table(member.manifest))
            for member in release.members
        ],
        versions=card.versions_table(manifests[0]),
        precisions=sorted(set(_precisions(release).values()) - {"float32"}),
    )


def _precisions(release: Release) -> dict[str, str]:
    """Return each member's precision, by its name. An adapter predicts in the one that it was trained in."""
    asked = {member.name: member.precision for member in release.design.members}
    return {
        name: manifest.precision if usage.library == "peft" and manifest.precision else asked[name]
        for name, manifest, usage, _ in release.members
    }


def _members_table(release: Release) -> Table:
    precisions = _precisions(release)
    rows: list[list[Cell]] = [
        [name, manifest.task.kind, manifest.system, manifest.settings.get("encoder") or "", precisions[name]]
        for name, manifest, _, _ in release.members
    ]
    return Table("", ["Member", "Finds", "System", "Encoder", "Predicts in"], rows)


def _combinations(design: Design) -> Iterator[str]:
    """Yield a sentence on each vote, merge and renaming, in the order in which they are applied."""
    for number, part in enumerate(design.parts):
        if isinstance(part, Vote | Merge):
            title = title_of(design.parts, number)
            yield f"{title[0].upper()}{title[1:]} {_rule_of(part, design)}."
        elif isinstance(part, Renamed):
            changes = [f"{old} becomes {new}" for old, new in part.renaming.rename.items()]
            changes += [f"{name} is dropped" for name in part.renaming.drop]
            yield f"In the answers of {title_of(design.parts, number)}, {', '.join(changes)}."


def _rule_of(part: Vote | Merge, design: Design) -> str:
    if isinstance(part, Merge):
        return "weighs each member's probabilities as its tuning chose. Its weights and thresholds are in ensemble.json"
    rule = "keeps what has more than half of the votes"
    if part.min_votes:
        rule = f"keeps what has at least {part.min_votes:g} of the votes"
    elif design.task.of_relations:
        rule = "gives each pair the label with the most support"
    return f"{rule}, with the weights {', '.join(f'{each:g}' for each in part.weights)}" if part.weights else rule


def _parts_table(measured: MeasuredEnsemble) -> Table:
    return _scores_table({**measured.parts, WHOLE: measured.whole.score.ranked})


def _scores_table(scores: Mapping[str, Score]) -> Table:
    rows: list[list[Cell]] = []
    for name, score in scores.items():
        figures = percent(score.overall.precision), percent(score.overall.recall), percent(score.value, name == WHOLE)
        rows.append([name, score.metric.full_name, *figures])
    return Table("", ["System", "Metric", "Precision", "Recall", "Score"], rows)
