"""Building a run's store, and choosing k and the model's weight on dev."""

from collections.abc import Sequence
from typing import cast

import torch
from msgspec.structs import replace
from torch.nn.functional import normalize

from scorer import Corpus, Problem, Sentence, Span, Task
from scorer.formats.atomic import whole_path
from scorer.metric.scoring import evaluate
from systems import registry
from systems.heads.head import Found
from systems.heads.tagger import Tagger
from systems.knn.store import MixingHead, Store
from systems.runs.checksums import checksum
from systems.runs.loading import Loaded
from systems.runs.manifest import KnnChoice, KnnScores, SeenText
from systems.runs.run import Run
from systems.runtime import hardware
from systems.system import System

NEIGHBOURS = (8, 16, 32, 64, 128, 256, 512)
MODEL_WEIGHTS = tuple(tenth / 10 for tenth in range(11))


def add_knn(
    run: Run, system: System, loaded: Loaded, train: Sequence[Corpus], dev: Corpus, read: list[SeenText]
) -> KnnChoice:
    """Build the store from `train`, tune it on `dev`, and keep both in the run, which the caller has locked."""
    tagger, manifest = loaded
    if not system.takes_neighbours() or not isinstance(tagger, Tagger):
        others = " or ".join(f"`{name}`" for name in registry.BUILT_IN if registry.find(name).takes_neighbours())
        raise Problem(run.folder, None, f"is a {manifest.system} run. kNN needs a {others} one.")
    head = cast(MixingHead, tagger.head)
    for corpus in (*train, dev):
        manifest.task.require_types(corpus.require_entities("kNN data"))
    hardware.announce("Searching", tagger.encoder.device, "float32")
    with hardware.memory_advice("Give less training data, or use the CPU."), torch.inference_mode():
        store = build_store(tagger, head, [sentence for corpus in train for sentence in corpus])
        choice = choose(tagger, head, store, dev.sentences, manifest.task)
    with whole_path(run.store_path) as part:
        store.write(part)
        choice = replace(choice, read=read, sha256=checksum(part))
        run.save_manifest(replace(manifest, knn=None))  # so that no manifest ever names another store
    run.save_manifest(replace(manifest, knn=choice))
    return choice


def build_store(tagger: Tagger, head: MixingHead, train: Sequence[Sentence]) -> Store:
    size, device = sum(len(sentence.tokens) for sentence in train), tagger.encoder.device
    store = Store(torch.empty(size, tagger.encoder.width, device=device), torch.empty(size, device=device).long())
    done = 0
    for indices, words, mask in tagger.encoded(train):
        rows = slice(done, done + int(mask.sum()))
        done = rows.stop
        store.vectors[rows] = normalize(words[mask], dim=1)
        store.classes[rows] = head.classes([train[index] for index in indices], mask)[mask]
    return store


def choose(tagger: Tagger, head: MixingHead, store: Store, dev: Sequence[Sentence], task: Task) -> KnnChoice:
    """Choose by the task's metric. One search serves the whole grid. Ties go to the model, then to fewer neighbours."""
    texts = [sentence.blind() for sentence in dev]
    answers = {(weight, k): list(texts) for k in NEIGHBOURS for weight in MODEL_WEIGHTS}
    for indices, words, mask in tagger.encoded(dev):
        # The neighbours have no say about subtypes, which come from the model alone.
        subtypes = [
            {span: score for span, score in _chosen(found).items() if span.type not in head.main}
            for found in head.decode(words, mask)
        ]
        probabilities = head.output(words).softmax(2)
        cosines, nearest = store.search(words[mask], max(NEIGHBOURS))
        for k in NEIGHBOURS:
            votes = probabilities.clone()
            votes[mask] = store.vote(cosines[:, :k], nearest[:, :k], probabilities.size(2))
            for weight in MODEL_WEIGHTS:
                mixed = head.decode_probabilities(votes.lerp(probabilities, weight), mask)
                for index, found, own_subtypes in zip(indices, mixed, subtypes, strict=True):
                    kept = _chosen(found) | own_subtypes
                    if kept:
                        answers[weight, k][index] = texts[index].with_spans(kept, kept)
    grid = {point: evaluate(sentences, dev, task) for point, sentences in answers.items()}
    weight, k = max(grid, key=lambda point: (grid[point].value, point[0], -point[1]))
    best, without = grid[weight, k], grid[1.0, k]
    scores = KnnScores(best.metric.name, best.value, without.value)
    return KnnChoice(k, weight, best.overall.f1, without.overall.f1, scores=scores)


def _chosen(found: Found) -> dict[Span, float]:
    """Return the predicted spans with their probabilities, without the rejected candidates."""
    return {span: found.scores.get(span, 1.0) for span in found.spans}
