"""All that an interrupted training needs, in one file that is replaced whole."""

from pathlib import Path

import msgspec
import torch
from torch import Tensor, nn

from scorer import Problem
from systems.runs.progress import START_OVER, Progress
from systems.runs.tensor_files import open_tensors, save_tensors


class Checkpoint:
    """A checkpoint has the weights, their average and the optimiser's state. Each step seeds its own randomness."""

    def __init__(
        self,
        path: Path,
        parameters: dict[str, nn.Parameter],
        optimiser: torch.optim.Optimizer,
        average: dict[str, Tensor],
    ) -> None:
        self.path = path
        self.parameters = parameters
        self.optimiser = optimiser
        self.average = average

    def save(self, progress: Progress) -> None:
        tensors: dict[str, Tensor] = {f"average/{name}": tensor for name, tensor in self.average.items()}
        for name, parameter in self.parameters.items():
            tensors[f"weight/{name}"] = parameter
            tensors |= {f"{key}/{name}": value for key, value in self.optimiser.state.get(parameter, {}).items()}
        save_tensors(self.path, tensors, progress=msgspec.json.encode(progress).decode())

    @torch.no_grad()
    def restore(self) -> None:
        with open_tensors(self.path, START_OVER) as file:
            for key in file.keys():  # noqa: SIM118 (not a dict)
                kind, name = key.split("/", 1)
                parameter, tensor = self.parameters.get(name), file.get_tensor(key)
                if parameter is None or (kind == "weight" and tensor.shape != parameter.shape):
                    raise Problem(
                        self.path, None, f"does not fit the encoder or the head as they are now. {START_OVER}"
                    )
                if kind == "weight":
                    parameter.copy_(tensor)
                elif kind == "average":
                    self.average[name].copy_(tensor)
                else:
                    self.optimiser.state[parameter][kind] = tensor.to(parameter.device, copy=True)
