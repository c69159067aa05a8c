"""Training `marker` on labelled pairs."""

import logging
import random
from collections import defaultdict
from collections.abc import Sequence

from scorer import Problem, Score
from scorer.metric.scoring import evaluate
from scorer.relations.pair import Pair, pairs_of
from systems.encoding.subwords import subword_count
from systems.heads.tagger_files import save_tagger
from systems.relations import entity_types
from systems.relations.classifier import Classifier, PairHead, Row
from systems.relations.marks import GAP, marked, tell_placing
from systems.runs.run import Run
from systems.runtime import processes
from systems.system import Data
from systems.training.embeddings import whole_weights
from systems.training.starting import new_encoder

log = logging.getLogger(__name__)
# Dev chooses among these penalties. The first is the published one: it wins a tie, and is used where there is no dev.
PENALTIES = (3.0, 2.0, 1.0, 0.0, 5.0, 8.0)


class Labelling:
    """The objective of `marker`, which learns the labels of pairs and is scored on dev."""

    def __init__(self, data: Data, run: Run) -> None:
        self.data = data
        self.run = run
        settings, manifest = data.settings, data.manifest
        source = _types_source(data, run)
        train = entity_types.typed(pairs_of(data.train), source)
        self.dev = entity_types.typed(pairs_of(data.dev or ()), source)
        tell_placing(train)
        typed = sum(map(entity_types.is_typed, train))
        if typed:
            log.info("%d of %d pairs have both their types.", typed, len(train))
        elif source:
            raise Problem(settings.types_from, None, "gives no pair its types. Does it have the pairs' sentences?")
        manifest.relations.schema = {} if manifest.task.schema or not typed else _schema_of(train)
        encoder = new_encoder(data, [GAP, *(word for pair in train for word in marked(pair, bool(typed)).words)])
        head = PairHead(encoder.width, len(manifest.relations.labels), settings.dropout)
        self.penalties: Sequence[float] = PENALTIES
        if not typed:
            self.penalties = (0.0,)
        elif settings.type_penalty is not None:
            self.penalties = (settings.type_penalty,)
        self.penalty = self.penalties[0]
        manifest.relations.typed = bool(typed)
        self.model = Classifier(encoder, head, manifest, source)
        self.rows, self.dev_rows = self.model.rows(train), self.model.rows(self.dev)
        self.labels = [manifest.relations.labels.index(str(pair.label)) for pair in train]
        self.examples = self.targets = len(train)

    def epoch(self, rng: random.Random) -> tuple[Sequence[tuple[Row, int]], list[int]]:
        return list(zip(self.rows, self.labels, strict=True)), [subword_count(row.windows) for row in self.rows]

    def score(self) -> Score | None:
        if not self.dev:
            return None
        model, logits, misfits = self.model, self.model.logits(self.dev_rows), self.model.misfits(self.dev)
        scores = {
            penalty: evaluate(model.answered(self.dev, logits - penalty * misfits), self.dev, self.data.task)
            for penalty in self.penalties
        }
        self.penalty = max(scores, key=lambda penalty: scores[penalty].value)
        return scores[self.penalty]

    def keep(self) -> None:
        self.data.manifest.relations.type_penalty = self.penalty
        save_tagger(self.model, whole_weights(self.model.encoder.model), self.run)
        self.run.save_manifest(self.data.manifest)


def _types_source(data: Data, run: Run) -> entity_types.Lookup | None:
    if not data.settings.types_from:
        return None
    if processes.is_first():
        entity_types.keep_source(data.base / data.settings.types_from, run)
    processes.wait_for_all()
    return entity_types.kept_source(run)


def _schema_of(train: Sequence[Pair]) -> dict[str, tuple[tuple[str, ...], tuple[str, ...]]]:
    """Return, for each label, the types that its subjects and its objects have in the training data."""
    seen: dict[str, tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
    for pair in train:
        if pair.subject.type and pair.object.type and not pair.is_negative:
            seen[str(pair.label)][0].add(pair.subject.type)
            seen[str(pair.label)][1].add(pair.object.type)
    return {label: (tuple(sorted(subjects)), tuple(sorted(objects))) for label, (subjects, objects) in seen.items()}
