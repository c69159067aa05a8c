"""Masked-language adaptation: an encoder's pretraining, continued on unlabelled text of the target domain."""

import random
import shutil
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModelForMaskedLM

from scorer import Corpus, Problem
from scorer.fingerprint import DataFile, text_keys
from scorer.task import auto_task
from systems.encoding import provenance
from systems.encoding.encoder import Encoder
from systems.encoding.pretrained import load_pretrained, save_pretrained
from systems.runs.fitting import holds_start_of
from systems.runs.manifest import Adaptation, Manifest
from systems.runs.run import Run
from systems.runs.training_step import training_step
from systems.runtime import hardware, processes
from systems.settings import Encoding, as_stored, deciding, updated
from systems.system import Data
from systems.training.cpu_dropout import use_cpu_dropout
from systems.training.loop import Loop

MASKED_SHARE = 0.15
LEARNING_RATE = 5e-5


def adapt(
    folder: Path, texts: Sequence[Corpus], settings: Encoding, *, test: Corpus | None = None, base: Path = Path()
) -> None:
    """Write the adapted encoder to a new folder, which appears only when whole. The texts' labels are never used."""
    if folder.exists():
        raise Problem(folder, None, "exists already. Choose another `name=...`, or remove it.")
    source = provenance.located(settings.encoder, base)
    rate = settings.learning_rate or LEARNING_RATE
    files = [DataFile.of(text, test, labels=False) for text in texts]
    history = [*provenance.adaptations(source), Adaptation(settings.encoder, files, settings.epochs, rate)]
    settings = updated(settings, {"learning_rate": rate})
    objective = Masking(_language_model(source, settings), texts)
    system, task = "masked-language", auto_task(["MASK"])
    step = training_step(system, deciding(settings), task, files, None, weights=provenance.weights_fingerprint(source))
    manifest = Manifest(
        system=system, task=task, settings=as_stored(settings), step=step, longest_entity=0, train=files, dev=None
    )
    result, unfinished = Run(folder), Run(folder).successor
    with result.locked() if processes.is_first() else nullcontext():
        if processes.is_first() and not holds_start_of(unfinished, Data([], None, settings, manifest)):
            shutil.rmtree(unfinished.folder, ignore_errors=True)
        processes.wait_for_all()
        with hardware.memory_advice("Lower max_subwords or, with several processes, raise gradient_accumulation."):
            Loop(objective, settings, manifest, unfinished).fit()
        if processes.is_first():
            keys = {file.sha256: text_keys(text) for file, text in zip(files, texts, strict=True)}
            unfinished.save_text_keys(Run(Path(source)).text_keys() | keys)
            save_pretrained(unfinished.folder, objective.model.encoder.tokenizer, objective.model.encoder.model)
            provenance.save_adaptations(unfinished.folder, history)
            result.hand_over()
            result.checkpoint_path.unlink(missing_ok=True)
        processes.wait_for_all()


class MaskedLanguageModel(nn.Module):
    def __init__(self, encoder: Encoder, seen: Tensor) -> None:
        super().__init__()
        self.encoder = encoder
        self.seen = seen

    def forward(self, rows: Sequence[list[int]]) -> Tensor:
        """Return the batch's summed loss."""
        encoder = self.encoder
        ids, attention = encoder.padded(rows)
        shown, asked = masked(ids, attention, encoder.tokenizer, self.seen)
        with hardware.autocast(encoder.device, encoder.precision):
            return masked_loss(encoder.model, shown, attention, asked, ids)


class Masking:
    """The masked-language objective. It has no dev score, and the model is saved only at the end."""

    def __init__(self, encoder: Encoder, texts: Sequence[Corpus]) -> None:
        windows = encoder.split([sentence.tokens for text in texts for sentence in text])
        self.rows = [window.ids for sentence in windows for window in sentence]
        self.model = MaskedLanguageModel(encoder, torch.tensor(sorted({piece for row in self.rows for piece in row})))
        self.examples = len(self.rows)
        self.targets = MASKED_SHARE * sum(map(len, self.rows))

    def epoch(self, rng: random.Random) -> tuple[Sequence[tuple[list[int]]], list[int]]:
        return [(row,) for row in self.rows], [len(row) for row in self.rows]

    def score(self) -> None:
        return None

    def keep(self) -> None:
        return None


def _language_model(source: str, settings: Encoding) -> Encoder:
    torch.manual_seed(settings.seed)
    model, tokenizer, missing = load_pretrained(source, AutoModelForMaskedLM, settings.encoder_dropout)
    if missing or tokenizer.mask_token_id is None:
        message = (
            "has no pretrained masked-language head, and adapting through a new one harms an encoder. "
            "Adapt one that has it, such as a BERT or XLM-R, or train on this one as it is."
        )
        raise Problem(source, None, message)
    if hardware.device().type == "cpu":
        use_cpu_dropout(model)
    # A small text would push away every word that it lacks, and the table's moments are the largest cost.
    model.get_input_embeddings().requires_grad_(False)
    return Encoder(model, tokenizer, settings)


def masked(ids: Tensor, attention: Tensor, tokenizer: Any, seen: Tensor) -> tuple[Tensor, Tensor]:
    """Corrupt `ids` (rows, sub-words) as BERT does, and return them with the mask of the positions to predict.

    Of those positions, 80% are masked, 10% kept, and 10% replaced by one of the sub-words in `seen`.
    """
    words = attention & ~torch.isin(ids, torch.tensor(tokenizer.all_special_ids))
    asked = words & (torch.rand(ids.shape) < MASKED_SHARE)
    draw = torch.rand(ids.shape)
    others = seen[torch.randint(len(seen), ids.shape)]
    shown = torch.where(asked & (draw < 0.8), tokenizer.mask_token_id, ids)
    return torch.where(asked & (draw > 0.9), others, shown), asked


def masked_loss(model: Any, shown: Tensor, attention: Tensor, asked: Tensor, ids: Tensor) -> Tensor:
    """Return the summed loss at the `asked` positions. All four tensors are (rows, sub-words).

    Only those positions go through the head, because its output is as wide as the vocabulary.
    """
    # They are found on the host, which then need not wait for the device to learn their number.
    positions = asked.flatten().nonzero().squeeze(1)
    shown, attention, positions, answers = (
        hardware.sent(part, model.device) for part in (shown, attention, positions, ids[asked])
    )

    def keep_asked(module: nn.Module, inputs: Any, output: Any) -> None:
        output.last_hidden_state = output.last_hidden_state.flatten(0, 1).index_select(0, positions).unsqueeze(0)

    with model.base_model.register_forward_hook(keep_asked):
        logits = model(input_ids=shown, attention_mask=attention.long()).logits  # (1, asked, vocabulary)
    return nn.functional.cross_entropy(logits[0].float(), answers, reduction="sum")
