"""Training a tagger on labelled sentences."""

import logging
import random
from collections.abc import Sequence
from functools import partial

from scorer import Score, Sentence
from systems.encoding.subwords import Windows, subword_count
from systems.heads.head import Head, HeadSpec
from systems.heads.tagger import Tagger
from systems.heads.tagger_files import save_tagger
from systems.runs.run import Run
from systems.runs.treatment import early_epochs
from systems.system import Data
from systems.training.augmentation import Augmenter
from systems.training.embeddings import whole_weights
from systems.training.resplitting import Resplitter
from systems.training.starting import fit, new_encoder

log = logging.getLogger(__name__)


class Tagging:
    """The objective of a tagger, which learns the entities of sentences and is scored on dev."""

    def __init__(self, head_class: type[Head], data: Data, run: Run) -> None:
        self.data = data
        self.run = run
        self.augmenter = Augmenter(data.train, data.settings)
        self.model = new_tagger(head_class, data)
        share = data.settings.resplit
        self.resplitter = Resplitter(self.model.encoder.tokenizer, share) if share else None
        self.last_windows: dict[tuple[str, ...], Windows] = {}
        # Where there is an early stage, these are the means over the epochs.
        early_share = early_epochs(data.settings.epochs) / data.settings.epochs
        shares = [early_share if at in data.early else 1 for at in range(len(data.train))]
        self.examples = round(sum(shares))
        self.targets = sum(share * len(sentence.tokens) for share, sentence in zip(shares, data.train, strict=True))

    def epoch(self, rng: random.Random) -> tuple[Sequence[tuple[Windows, Sentence]], list[int]]:
        sentences = self.augmenter.epoch(rng)
        if len(self.data.manifest.epochs) >= early_epochs(self.data.settings.epochs):
            sentences = [sentence for at, sentence in enumerate(sentences) if at not in self.data.early]
        windows = self._windows([sentence.tokens for sentence in sentences], rng)
        return list(zip(windows, sentences, strict=True)), [subword_count(sentence) for sentence in windows]

    def _windows(self, texts: Sequence[tuple[str, ...]], rng: random.Random) -> list[Windows]:
        """Split only the sentences that the epoch before did not have, unless each epoch splits in its own way."""
        split, earlier = self.model.encoder.split, self.last_windows
        if self.resplitter:
            return split(texts, partial(self.resplitter, rng))
        new = [text for text in texts if text not in earlier]
        earlier |= zip(new, split(new), strict=True)
        windows = [earlier[text] for text in texts]
        self.last_windows = dict(zip(texts, windows, strict=True))
        return windows

    def score(self) -> Score | None:
        return self.data.dev_score(self.model, shared=True)

    def keep(self) -> None:
        save_tagger(self.model, whole_weights(self.model.encoder.model), self.run)
        self.run.save_manifest(self.data.manifest)


def train_tagger(head_class: type[Head], data: Data, run: Run) -> None:
    fit(lambda: Tagging(head_class, data, run), data, run)
    if data.dev and not any(epoch.dev and epoch.dev["recall"] for epoch in data.manifest.epochs):
        log.warning("Dev recall stayed 0: the model finds no entity. Train for more epochs, or on more data.")


def new_tagger(head_class: type[Head], data: Data) -> Tagger:
    settings = data.settings
    # Pieces that only a lowercased copy has stay as pretrained, like those of any unseen word.
    encoder = new_encoder(data, (token for sentence in data.train for token in sentence.tokens))
    head = head_class(HeadSpec(encoder.width, data.task, data.manifest.longest_entity, settings))
    head.start_at_prior(data.own)
    if settings.class_weighted_loss:
        head.weigh_classes(data.own)
    return Tagger(encoder, head, settings.dropout)
