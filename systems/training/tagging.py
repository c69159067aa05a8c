"""Training a tagger on labelled sentences."""

import logging
import random
from collections.abc import Sequence
from functools import partial

import torch
from transformers import AutoModel

from scorer import Counts, Problem, Sentence
from systems import hardware
from systems.encoding.encoder import Encoder
from systems.encoding.pretrained import load_pretrained
from systems.encoding.provenance import located
from systems.encoding.subwords import Windows, subword_count
from systems.heads.head import Head, HeadSpec
from systems.progress import read_progress
from systems.run import Run
from systems.system import Data
from systems.tagger import Tagger
from systems.tagger_files import save_tagger
from systems.training.augmentation import Augmenter
from systems.training.cpu_dropout import use_cpu_dropout
from systems.training.embeddings import train_seen_rows, whole_weights
from systems.training.loop import Loop
from systems.training.resplitting import Resplitter

log = logging.getLogger(__name__)


class Tagging:
    """The loop's lesson: sentences and their entities, scored on dev."""

    def __init__(self, head: type[Head], data: Data, run: Run) -> None:
        self.data = data
        self.run = run
        self.augmenter = Augmenter(data.train, data.settings)
        self.model = new_tagger(head, data)
        share = data.settings.resplit
        self.resplitter = Resplitter(self.model.encoder.tokenizer, share) if share else None
        self.examples = len(data.train)
        self.targets = sum(len(sentence.tokens) for sentence in data.train)

    def epoch(self, rng: random.Random) -> tuple[Sequence[tuple[Windows, Sentence]], list[int]]:
        sentences = self.augmenter.epoch(rng)
        varied = partial(self.resplitter, rng) if self.resplitter else None
        windows = self.model.encoder.split([sentence.tokens for sentence in sentences], varied)
        return list(zip(windows, sentences, strict=True)), [subword_count(sentence) for sentence in windows]

    def score(self) -> Counts | None:
        return self.data.dev_counts(self.model, shared=True)

    def keep(self) -> None:
        save_tagger(self.model, whole_weights(self.model.encoder.model), self.run)
        self.run.save_manifest(self.data.manifest)


def train_tagger(head: type[Head], data: Data, run: Run) -> None:
    resumed = run.checkpoint_path.exists() and read_progress(run.checkpoint_path).manifest
    data.manifest.subwords = resumed.subwords if resumed else "running"
    remedy = (
        "Set gradient_checkpointing to true or, with several processes, raise gradient_accumulation, and the same "
        "training resumes. If that is not enough, lower max_subwords or choose a smaller encoder."
    )
    with hardware.memory_advice(remedy):
        Loop(Tagging(head, data, run), data.settings, data.manifest, run).fit()
    if data.dev and not any(epoch.dev and epoch.dev["recall"] for epoch in data.manifest.epochs):
        log.warning("Dev recall stayed 0: the model finds no entity. Train for more epochs, or on more data.")


def new_tagger(kind: type[Head], data: Data) -> Tagger:
    settings = data.settings
    torch.manual_seed(settings.own_seed)
    name = located(settings.encoder, data.base)
    model, tokenizer, missing = load_pretrained(name, AutoModel, settings.encoder_dropout, data.manifest.subwords)
    if untrained := sorted(name for name in missing if "pooler" not in name):
        log.warning("%s lacks %d weights, such as %s; they start at random.", name, len(untrained), untrained[0])
    encoder = Encoder(model, tokenizer, settings, data.manifest.subwords)
    if hardware.device().type == "cpu":
        use_cpu_dropout(model)
    if settings.gradient_checkpointing:
        if not model.supports_gradient_checkpointing:
            raise Problem(name, None, "has no gradient checkpointing. Use gradient_accumulation instead.")
        # Within transformers 5 it was renamed, and the first name warns.
        getattr(model, "activation_checkpointing_enable", model.gradient_checkpointing_enable)({"use_reentrant": False})
    embedding = model.get_input_embeddings()
    if settings.freeze_word_embeddings:
        embedding.requires_grad_(False)
    else:
        # Pieces that only a lowercased copy has stay as pretrained, like those of any unseen word.
        words = (token for sentence in data.train for token in sentence.tokens)
        pieces = [encoder.split.prefix, encoder.split.suffix, *encoder.split.pieces(words).values()]
        train_seen_rows(model, embedding, (piece for word in pieces for piece in word))

    head = kind(HeadSpec(encoder.width, data.task, data.manifest.longest_entity, settings))
    head.start_at_prior(data.train)
    if settings.class_weighted_loss:
        head.weigh_classes(data.train)
    return Tagger(encoder, head, settings.dropout)
