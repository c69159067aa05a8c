"""What every system does to begin a training in the shared loop."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

import torch
from transformers import AutoModel

from scorer import Problem
from systems.encoding.encoder import Encoder
from systems.encoding.pretrained import load_pretrained
from systems.encoding.provenance import located
from systems.runs.progress import read_progress
from systems.runs.run import Run
from systems.runtime import hardware
from systems.system import Data
from systems.training.cpu_dropout import use_cpu_dropout
from systems.training.embeddings import train_seen_rows
from systems.training.loop import Loop, Objective
from systems.training.tracking import tracking

log = logging.getLogger(__name__)


def fit(new_objective: Callable[[], Objective], data: Data, run: Run) -> None:
    """Train in the shared loop. The objective is built in here, since loading its model may run out of memory."""
    if run.checkpoint_path.exists():
        data.manifest.subwords = read_progress(run.checkpoint_path).manifest.subwords
    remedy = (
        "Set gradient_checkpointing to true or, with several processes, raise gradient_accumulation, and the same "
        "training resumes. If that is not enough, lower max_subwords or choose a smaller encoder."
    )
    with hardware.memory_advice(remedy), tracking(data, run) as trackers:
        Loop(new_objective(), data.settings, data.manifest, run, [*trackers, *data.watchers]).fit()


def new_encoder(data: Data, words: Iterable[str]) -> Encoder:
    """Load the encoder for training. Of its word embeddings, only the rows that `words` use are trained."""
    settings = data.settings
    torch.manual_seed(settings.own_seed)
    name = located(settings.encoder, data.base)
    model, tokenizer, missing = load_pretrained(name, AutoModel, settings.encoder_dropout, data.manifest.subwords)
    untrained = sorted(weight for weight in missing if "pooler" not in weight)
    if untrained:
        log.warning("%s lacks %d weights, such as %s; they start at random.", name, len(untrained), untrained[0])
    encoder = Encoder(model, tokenizer, settings, data.manifest.subwords)
    if hardware.device().type == "cpu":
        use_cpu_dropout(model)
    if settings.gradient_checkpointing:
        checkpoint_gradients(model, name)
    embedding = model.get_input_embeddings()
    if settings.freeze_word_embeddings:
        embedding.requires_grad_(False)
    else:
        pieces = [encoder.split.prefix, encoder.split.suffix, *encoder.split.pieces(words).values()]
        train_seen_rows(model, embedding, (piece for word in pieces for piece in word))
    return encoder


def checkpoint_gradients(model: Any, name: str) -> None:
    if not model.supports_gradient_checkpointing:
        raise Problem(name, None, "has no gradient checkpointing. Use gradient_accumulation instead.")
    # Transformers 5 renamed this method in a minor release, and its first name now warns.
    getattr(model, "activation_checkpointing_enable", model.gradient_checkpointing_enable)({"use_reentrant": False})
