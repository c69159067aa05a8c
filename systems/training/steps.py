"""One optimiser step: its passes, loss scaling and clipping. The host never waits for its result."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from torch import Tensor, nn

from systems.encoding.batching import CALL_COST, padded_batches
from systems.runtime import hardware, processes
from systems.settings import Fitting
from systems.training.optimiser import adamw

log = logging.getLogger(__name__)

# One row of a model's arguments.
Example = tuple[Any, ...]


class Stepper:
    """This takes optimiser steps on the loss divided by `targets`. Each process takes a share of the same batch."""

    def __init__(self, model: Any, settings: Fitting, rate: float, targets: float) -> None:
        self.settings = settings
        self.targets = targets
        self.device = hardware.device()
        # An encoder may have parts, such as a pooler, that word vectors never pass through.
        ddp = DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False)
        # The encoder casts itself, so that heads stay in float32. Accelerate would cast them too.
        self.accelerator = Accelerator(
            device_placement=False, mixed_precision="no", cpu=processes.share_the_cpu(), kwargs_handlers=[ddp]
        )
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=model.encoder.precision == "fp16")
        self.accelerator.scaler = self.scaler
        self.model = self.accelerator.prepare_model(model.to(self.device))
        self.parameters: dict[str, nn.Parameter] = {
            name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad
        }
        self.optimiser = adamw(model, rate, settings)
        self.largest_pass = float("inf")  # in sub-words with their padding

    def step(self, batch: list[int], examples: Sequence[Example], sizes: Sequence[int], seed: int) -> Tensor:
        """Take one step, and return this process's loss, which is not finite if the step has gone wrong."""
        while True:
            hardware.seed(self.device, seed + self.accelerator.process_index)
            passes = self._passes(batch, sizes)
            try:
                loss = self._gradients(passes, examples, takes_part=len(batch) > self.accelerator.process_index)
                break
            except (MemoryError, RuntimeError) as error:
                # Another process may be waiting inside the exchange of gradients, which cannot be begun again.
                if (
                    not hardware.is_out_of_memory(error)
                    or self.accelerator.num_processes > 1
                    or len(passes) == len(batch)
                ):
                    raise
            self._forget_gradients()
            self.largest_pass = max(_padded_size(part, sizes) for part in passes if len(part) > 1) / 2
            log.warning("Out of memory. Each batch now goes through in passes of %d sub-words.", self.largest_pass)
        self.scaler.unscale_(self.optimiser)
        norm = torch.nn.utils.clip_grad_norm_(self.parameters.values(), self.settings.max_grad_norm)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self._forget_gradients()
        if self.scaler.is_enabled():  # under loss scaling, a gradient that overflows only skips the step
            return loss
        return loss + 0 * norm  # a norm that is not finite shows in the loss, without the host waiting for it

    def _forget_gradients(self) -> None:
        """The optimiser's `zero_grad` does the same, inside wrappers that take longer than the work."""
        for parameter in self.parameters.values():
            parameter.grad = None

    def _passes(self, batch: list[int], sizes: Sequence[int]) -> list[list[int]]:
        """Divide this process's share of the batch into forward passes, whose gradients add up to the share's."""
        share = batch[self.accelerator.process_index :: self.accelerator.num_processes]
        pieces = self.settings.gradient_accumulation
        # A process with no sentence of its own must still join the exchange of gradients.
        parts = [share[piece::pieces] for piece in range(min(pieces, len(share)))] or [batch[:1]]
        unpad = self.settings.batching == "random" and self.device.type == "cpu"
        passes = []
        for part in parts:
            size = _padded_size(part, sizes)
            if unpad or size > self.largest_pass:
                budget = int(min(size, self.largest_pass))
                groups = padded_batches([sizes[index] for index in part], budget, 2 * CALL_COST if unpad else size)
                passes += [[part[at] for at in group] for group in groups]
            else:
                passes.append(part)
        return passes

    def _gradients(self, passes: list[list[int]], examples: Sequence[Example], takes_part: bool) -> Tensor:
        """Add the passes' gradients to the parameters, and return their loss."""
        weight = self.accelerator.num_processes / self.targets if takes_part else 0.0
        total = torch.zeros((), device=self.device)
        for part in passes:
            with nullcontext() if part is passes[-1] else self.accelerator.no_sync(self.model):
                columns = zip(*(examples[index] for index in part), strict=True)
                loss = self.model(*map(list, columns)) * weight
                self.accelerator.backward(loss)
            total += loss.detach()
        return total


def _padded_size(part: list[int], sizes: Sequence[int]) -> int:
    """Return the number of sub-words in a pass, with their padding."""
    return len(part) * max(sizes[index] for index in part)
