"""Training `marker` and `packed` on labelled pairs."""

import logging
import random
from collections import defaultdict
from collections.abc import Sequence

from scorer import Problem, Score
from scorer.relations.pair import Pair, pairs_of
from systems.encoding.encoder import Encoder
from systems.heads.tagger_files import save_tagger
from systems.relations import entity_types
from systems.relations.building import classifier_of, new_head
from systems.relations.classifier import Row
from systems.relations.levitation import takes_markers
from systems.relations.marks import GAP, SIGNS, marked, tell_placing
from systems.runs.run import Run
from systems.runtime import processes
from systems.system import Data
from systems.training.embeddings import whole_weights
from systems.training.starting import new_encoder

log = logging.getLogger(__name__)
# Dev chooses among these penalties. The first is the published one: it wins a tie, and is used where there is no dev.
PENALTIES = (3.0, 2.0, 1.0, 0.0, 5.0, 8.0)


class Labelling:
    """This objective learns the labels of pairs, and is scored on dev. With `packed`, a text's pairs share a pass."""

    def __init__(self, data: Data, run: Run, packed: bool) -> None:
        self.data = data
        self.run = run
        settings, manifest = data.settings, data.manifest
        source = _types_source(data, run)
        train = entity_types.typed(pairs_of(data.train), source)
        self.dev = entity_types.typed(pairs_of(data.dev or ()), source)
        tell_placing(train)
        typed = sum(map(entity_types.is_typed, train))
        if typed:
            log.info("%d of %d pairs have an entity type for both mentions.", typed, len(train))
        elif source:
            raise Problem(settings.types_from, None, "gives no pair its types. Does it have the pairs' sentences?")
        manifest.relations.schema = {} if manifest.task.schema or not typed else _schema_of(train)
        manifest.relations.typed = bool(typed)
        encoder = new_encoder(data, _words(train, bool(typed), packed))
        manifest.relations.packed = packed and _can_pack(encoder, settings.encoder)
        if manifest.relations.packed:
            mentions = (mention for pair in train for mention in (pair.subject, pair.object))
            manifest.relations.mention_types = sorted({mention.type for mention in mentions if mention.type})
        head = new_head(encoder.model.config, encoder.width, manifest.relations, settings.dropout)
        self.penalties: Sequence[float] = PENALTIES
        if not typed:
            self.penalties = (0.0,)
        elif settings.type_penalty is not None:
            self.penalties = (settings.type_penalty,)
        self.penalty = self.penalties[0]
        self.model = classifier_of(encoder, head, manifest, source)
        self.rows, self.dev_rows = self.model.rows(train), self.model.rows(self.dev)
        self.labels = [manifest.relations.labels.index(str(pair.label)) for pair in train]
        self.examples, self.targets = len(self.rows), len(train)

    def epoch(self, rng: random.Random) -> tuple[Sequence[tuple[Row, list[int]]], list[int]]:
        examples = [(row, [self.labels[pair] for pair in row.pairs]) for row in self.rows]
        return examples, [row.size for row in self.rows]

    def score(self) -> Score | None:
        if not self.dev:
            return None
        model, logits, misfits = self.model, self.model.logits(self.dev_rows), self.model.misfits(self.dev)
        scores = {
            penalty: self.data.score_of(model.answered(self.dev, logits - penalty * misfits))
            for penalty in self.penalties
        }
        self.penalty = max(scores, key=lambda penalty: scores[penalty].value)
        return scores[self.penalty]

    def keep(self) -> None:
        self.data.manifest.relations.type_penalty = self.penalty
        save_tagger(self.model, whole_weights(self.model.encoder.model), self.run)
        self.run.save_manifest(self.data.manifest)


def _words(train: Sequence[Pair], typed: bool, packed: bool) -> set[str]:
    """Return the words whose embeddings are trained. Marking each pair would read a packed text once for each."""
    if not packed:
        return {GAP, *(word for pair in train for word in marked(pair, typed).words)}
    texts = {pair.text or "" for pair in train}
    return {GAP, *(sign for signs in SIGNS for sign in signs), *(word for text in texts for word in text.split())}


def _can_pack(encoder: Encoder, name: str) -> bool:
    if takes_markers(encoder):
        return True
    message = (
        "%s is a %s model, which does not obey the positions and the mask that let pairs share a pass. It reads each "
        "pair on its own, as `marker` does, which takes several times as long. BERT, RoBERTa and XLM-R can share."
    )
    log.warning(message, name, encoder.model.config.model_type)
    return False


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
