"""Masked-language adaptation: an encoder's pretraining, continued on unlabelled text of the target domain."""

import logging
import math
import random
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor, nn
from tqdm import tqdm
from transformers import AutoModelForMaskedLM

from scorer import Corpus, Problem
from systems import hardware
from systems.adapted import adaptations, save_adaptations
from systems.encoding.batching import training_batches
from systems.encoding.encoder import Encoder
from systems.encoding.pretrained import load_pretrained
from systems.manifest import Adaptation, DataFile
from systems.settings import Settings
from systems.training.cpu_dropout import use_cpu_dropout
from systems.training.optimiser import rate_factor

log = logging.getLogger(__name__)

MASKED_SHARE = 0.15
RATE = 5e-5


def adapt(folder: Path, texts: Sequence[Corpus], settings: Settings) -> None:
    """Write the adapted encoder to a new folder, whole or not at all. The texts' labels are never used."""
    if folder.exists():
        raise Problem(folder, None, "exists already. Choose another --name, or remove it.")
    if hardware.processes().num_processes > 1:
        raise Problem(None, None, "adaptation runs in one process. Start it without a launcher.")
    files = [DataFile.of(Corpus([sentence.with_spans([]) for sentence in text], text.path)) for text in texts]
    rate = settings.learning_rate or RATE
    history = [*adaptations(settings.encoder), Adaptation(settings.encoder, files, settings.epochs, rate)]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent, prefix=".", suffix=".part") as scratch:
        encoder = _language_model(settings)
        windows = encoder.split([sentence.tokens for text in texts for sentence in text])
        with hardware.memory_advice("Lower batch_size or max_subwords, with --set."):
            _fit(encoder, [window.ids for sentence in windows for window in sentence], settings, rate)
        part = Path(scratch, "encoder")
        try:
            encoder.model.save_pretrained(part)
            encoder.tokenizer.save_pretrained(part)
        except Exception as error:  # safetensors and tokenizers each raise their own for a full disk
            raise Problem(folder, None, f"cannot be written: {error}. Free some space.") from None
        save_adaptations(part, history)
        part.rename(folder)


def _language_model(settings: Settings) -> Encoder:
    torch.manual_seed(settings.seed)
    model, tokenizer, missing = load_pretrained(settings.encoder, AutoModelForMaskedLM, settings.encoder_dropout)
    if missing or tokenizer.mask_token_id is None:
        message = (
            "has no pretrained masked-language head, and adapting through a new one harms an encoder. "
            "Adapt one that has it, such as a BERT or XLM-R, or train on this one as it is."
        )
        raise Problem(settings.encoder, None, message)
    if hardware.cpu_only():
        use_cpu_dropout(model)
    # A small text would push away every word that it lacks, and the table's moments are the largest cost.
    model.get_input_embeddings().requires_grad_(False)
    encoder = Encoder(model, tokenizer, settings).to(hardware.processes().device)
    encoder.bf16 = hardware.use_bf16(settings.precision, encoder.device)
    return encoder.train()


def _fit(encoder: Encoder, rows: Sequence[list[int]], settings: Settings, rate: float) -> None:
    rng = random.Random(settings.seed)
    parameters = [parameter for parameter in encoder.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(parameters, weight_decay=settings.weight_decay, fused=True)
    seen = torch.tensor(sorted({piece for row in rows for piece in row}))
    for epoch in range(settings.epochs):
        started, losses = time.monotonic(), []
        batches = training_batches([len(row) for row in rows], settings.batch_size, rng)
        for step, batch in enumerate(tqdm(batches, f"epoch {epoch + 1}/{settings.epochs}", leave=False, disable=None)):
            ids, attention = encoder.padded([rows[at] for at in batch])
            shown, asked = masked(ids, attention, encoder.tokenizer, seen)
            if not asked.any():
                continue
            with torch.autocast(encoder.device.type, torch.bfloat16, enabled=encoder.bf16):
                loss = masked_loss(encoder.model, *(part.to(encoder.device) for part in (shown, attention, asked, ids)))
            loss.backward()
            losses.append(loss.item())
            if not math.isfinite(losses[-1] + float(nn.utils.clip_grad_norm_(parameters, settings.max_grad_norm))):
                raise Problem(None, None, "the loss is no longer finite. Lower learning_rate, with --set.")
            optimiser.param_groups[0]["lr"] = rate * rate_factor(settings, epoch, step, len(batches))
            optimiser.step()
            optimiser.zero_grad()
        mean = sum(losses) / max(len(losses), 1)
        log.info("epoch %d/%d  loss %.4f  %.0f s", epoch + 1, settings.epochs, mean, time.monotonic() - started)


def masked(ids: Tensor, attention: Tensor, tokenizer: Any, seen: Tensor) -> tuple[Tensor, Tensor]:
    """BERT's corruption of `ids` (rows, sub-words), and the places to restore: 80% masked, 10% kept, 10% replaced."""
    words = attention & ~torch.isin(ids, torch.tensor(tokenizer.all_special_ids))
    asked = words & (torch.rand(ids.shape) < MASKED_SHARE)
    fate, others = torch.rand(ids.shape), seen[torch.randint(len(seen), ids.shape)]
    shown = torch.where(asked & (fate < 0.8), tokenizer.mask_token_id, ids)
    return torch.where(asked & (fate > 0.9), others, shown), asked


def masked_loss(model: Any, shown: Tensor, attention: Tensor, asked: Tensor, ids: Tensor) -> Tensor:
    """Only the asked places reach the head, whose output is as wide as the vocabulary. All are (rows, sub-words)."""

    def keep_asked(module: nn.Module, inputs: Any, output: Any) -> None:
        output.last_hidden_state = output.last_hidden_state[asked].unsqueeze(0)

    with model.base_model.register_forward_hook(keep_asked):
        logits = model(input_ids=shown, attention_mask=attention.long()).logits  # (1, asked, vocabulary)
    return nn.functional.cross_entropy(logits[0].float(), ids[asked])
