"""A moving average of the weights, which is what gets scored and saved."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn


class WeightAverage:
    """The average covers about the last `horizon` steps. With no horizon, it is the weights themselves."""

    def __init__(self, parameters: dict[str, nn.Parameter], horizon: float) -> None:
        self.parameters = parameters if horizon > 1 else {}
        self.horizon = horizon
        self.weights = {name: parameter.detach().clone() for name, parameter in self.parameters.items()}

    def update(self, steps_done: int) -> None:
        if not self.parameters:
            return
        # Early on it looks back over a quarter of the steps, so the untrained start fades quickly.
        share = max(1 / self.horizon, min(1, 4 / steps_done))
        with torch.no_grad():
            torch._foreach_lerp_(list(self.weights.values()), list(self.parameters.values()), share)

    @contextmanager
    def in_place(self) -> Iterator[None]:
        """Give the model the averaged weights for the length of this block."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    @torch.no_grad()
    def _swap(self) -> None:
        for name, parameter in self.parameters.items():
            current = parameter.clone()
            parameter.copy_(self.weights[name])
            self.weights[name] = current
