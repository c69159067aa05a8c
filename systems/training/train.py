"""Starting or resuming a training."""

import logging
import os
from collections.abc import Sequence
from contextlib import nullcontext

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from transformers import AutoModel

from scorer import Corpus, Problem, Task
from scorer.merge.confident import confident_sentences
from scorer.merge.consistent import overlap_in
from scorer.task import auto_task
from systems import hardware, registry
from systems.adapted import adaptations
from systems.encoding.encoder import Encoder
from systems.encoding.pretrained import load_pretrained
from systems.heads.head import HeadSpec
from systems.manifest import DataFile, Manifest
from systems.run import Run
from systems.settings import Settings
from systems.tagger import Tagger
from systems.training.augmentation import Augmenter
from systems.training.checkpoint import Progress, read_progress
from systems.training.cpu_dropout import use_cpu_dropout
from systems.training.embeddings import train_seen_rows
from systems.training.loop import Loop

log = logging.getLogger(__name__)

MEMORY_REMEDY = (
    "Raise gradient_accumulation (--set gradient_accumulation=4) or set gradient_checkpointing=true, and the same "
    "command resumes. If that is not enough, lower batch_size or max_subwords."
)


def train(
    run: Run,
    system: str,
    data: Sequence[Corpus],
    dev: Corpus | None,
    task: Task | None,
    settings: Settings,
    *,
    self_train: Sequence[Corpus] = (),
    force: bool = False,
    reuse: bool = False,
) -> Manifest:
    """Train into `run`, or resume it. Without `dev` the last epoch is kept; without `task` the data gives the types.

    A finished run is replaced by `force`, returned as it is by `reuse` if it is this very training, and else refused.
    `self_train` holds predictions of one unlabelled text, whose confident sentences join the data.
    """
    manifest = plan(system, data, dev, task, settings)
    if self_train:
        data = [*data, _self_labelled(self_train, data, manifest)]
    if reuse and not force and run.manifest_path.exists():
        found = run.manifest()
        if found.finished and not manifest.changes_since(found):
            log.info("%s is trained already.", run.folder)
            return found
    accelerator = new_accelerator()
    manifest.bf16 = hardware.use_bf16(settings.precision, accelerator.device)
    with run.locked() if accelerator.is_main_process else nullcontext(), hardware.memory_advice(MEMORY_REMEDY):
        resumed = _resumable(run, manifest, force)
        progress = resumed or Progress(manifest)
        progress.manifest.settings = settings
        augmenter = Augmenter([sentence for corpus in data for sentence in corpus if sentence.tokens], settings)
        loop = Loop(new_tagger(manifest, augmenter), augmenter, run, progress, accelerator)
        if resumed:
            loop.checkpoint.restore()
            log.info(
                "Resuming %s at epoch %d, step %d.", run.folder, len(resumed.manifest.epochs) + 1, resumed.step + 1
            )
        accelerator.wait_for_everyone()
        try:
            loop.fit(dev)
        except KeyboardInterrupt:
            log.info("Stopped. The same command resumes from the last checkpoint.")
            raise
    if dev and not any(epoch.dev and epoch.dev["recall"] for epoch in progress.manifest.epochs):
        log.warning("Dev recall stayed 0: the model finds no entity. Train for more epochs, or on more data.")
    return progress.manifest


def plan(system: str, data: Sequence[Corpus], dev: Corpus | None, task: Task | None, settings: Settings) -> Manifest:
    """Check the inputs, and describe the training that they ask for."""
    registry.head_class(system)
    labelled = [corpus.require_entities("training data") for corpus in data]
    labelled += [dev.require_entities("dev")] if dev else []
    task = task or auto_task({kind for corpus in labelled for kind in corpus.types})
    for corpus in labelled:
        task.require_types(corpus)
    return Manifest(
        system=system,
        task=task,
        settings=settings,
        longest_entity=max(span.length for corpus in data for sentence in corpus for span in sentence.spans),
        train=[DataFile.of(corpus) for corpus in data],
        dev=DataFile.of(dev) if dev else None,
        adaptations=adaptations(settings.encoder),
    )


def _self_labelled(predictions: Sequence[Corpus], data: Sequence[Corpus], manifest: Manifest) -> Corpus:
    """Recorded apart from the gold data, since a task's rules may forbid reading that text."""
    overlap = overlap_in([sentence for corpus in data for sentence in corpus])
    labelled = manifest.task.require_types(confident_sentences(predictions, overlap))
    manifest.self_training = DataFile.of(labelled)
    manifest.longest_entity = max(manifest.longest_entity, *(span.length for s in labelled for span in s.spans))
    log.warning(
        "Self-training on %d of the %d sentences of %s. If that is the test text, check that the rules allow it.",
        len(labelled),
        len(predictions[0]),
        labelled.path,
    )
    return labelled


def new_accelerator() -> Accelerator:
    # An encoder may have parts, such as a pooler, that word vectors never pass through.
    ddp = DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False)
    accelerator = Accelerator(cpu=hardware.cpu_only(), mixed_precision="no", kwargs_handlers=[ddp])
    if accelerator.device.type == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True, warn_only=True)
    return accelerator


def new_tagger(manifest: Manifest, data: Augmenter) -> Tagger:
    settings = manifest.settings
    torch.manual_seed(settings.seed)
    model, tokenizer, missing = load_pretrained(settings.encoder, AutoModel, settings.encoder_dropout)
    if untrained := sorted(name for name in missing if "pooler" not in name):
        log.warning(
            "%s lacks %d weights, such as %s; they start at random.", settings.encoder, len(untrained), untrained[0]
        )
    encoder = Encoder(model, tokenizer, settings)
    encoder.bf16 = manifest.bf16
    if hardware.cpu_only():
        use_cpu_dropout(model)
    if settings.gradient_checkpointing:
        if not model.supports_gradient_checkpointing:
            raise Problem(settings.encoder, None, "has no gradient checkpointing. Use gradient_accumulation instead.")
        model.gradient_checkpointing_enable({"use_reentrant": False})
    embedding = model.get_input_embeddings()
    if settings.freeze_word_embeddings:
        embedding.requires_grad_(False)
    else:
        # Pieces that only a lowercased copy has stay as pretrained, like those of any unseen word.
        words = (token for sentence in data.train for token in sentence.tokens)
        pieces = [encoder.split.prefix, encoder.split.suffix, *encoder.split.pieces(words).values()]
        train_seen_rows(model, embedding, (piece for word in pieces for piece in word))

    head = registry.head_class(manifest.system)(HeadSpec(encoder.width, manifest.task, manifest.longest_entity))
    head.start_at_prior(data.train)
    if settings.class_weighted_loss:
        head.weigh_classes(data.train)
    return Tagger(encoder, head, settings.dropout)


def _resumable(run: Run, wanted: Manifest, force: bool) -> Progress | None:
    """The interrupted training to go on with, if it is the one wanted. Anything else is replaced only by `force`."""
    try:
        if not force and run.manifest_path.exists() and run.manifest().finished:
            changes = "".join(f"; {change}" for change in wanted.changes_since(run.manifest()))
            message = f"is a finished run{changes}. Choose another --name, or replace it with `harness train --force`."
            raise Problem(run.folder, None, message)
        if run.checkpoint_path.exists():
            progress = read_progress(run.checkpoint_path)
            _require_same(run, wanted, progress.manifest)
            return progress
        if run.manifest_path.exists():
            _require_same(run, wanted, run.manifest())
    except Problem:
        if not force:
            raise
    return None


def _require_same(run: Run, wanted: Manifest, begun: Manifest) -> None:
    if changes := wanted.changes_since(begun):
        message = (
            f"holds an interrupted training that differs: {'; '.join(changes)}. "
            "Undo that to resume, choose another --name, or start again with --force."
        )
        raise Problem(run.folder, None, message)
