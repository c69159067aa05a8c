"""Matrix products on a CPU through oneDNN, which torch uses for bf16 and can be asked to use for float32."""

import os
from functools import cache

import torch
from torch import Tensor, nn

# oneDNN compiles a kernel of about half a megabyte for each shape, and both it and torch keep the last 1,024. Batches
# seldom repeat a shape, so the caches need to hold only the kernels that the layers of one step share.
KEPT_KERNELS = 64
# A narrower product gains less than it costs to hand the input to oneDNN.
NARROWEST = 128
FEWEST_ROWS = 16


def bound_kernel_caches() -> None:
    """Both libraries read their variable once, at the first product that they compute."""
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, str(KEPT_KERNELS))


@cache
def beats_mkl() -> bool:
    """Return whether this is an AMD CPU with AVX-512, which MKL leaves unused there. Elsewhere oneDNN gains nothing."""
    if not hasattr(torch.cpu, "get_capabilities"):  # an older torch does not name the CPU
        return False
    name = torch.cpu.get_capabilities().get("cpu_name", "")
    has_both = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()
    return has_both and "AMD" in name and torch.backends.cpu.get_cpu_capability() == "AVX512"


class Linear(nn.Linear):
    """A linear layer that predicts in float32 through oneDNN, and leaves all other work to torch."""

    def forward(self, input: Tensor) -> Tensor:
        is_plain = not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu") or torch.jit.is_tracing())
        if is_plain and input.is_cpu and input.dtype == torch.float32 and input.shape[:-1].numel() >= FEWEST_ROWS:
            return super().forward(input.to_mkldnn()).to_dense()
        return super().forward(input)


def use_quickest_products(model: nn.Module) -> None:
    if beats_mkl():
        for layer in model.modules():
            if type(layer) is nn.Linear and min(layer.in_features, layer.out_features) >= NARROWEST:
                layer.__class__ = Linear  # in place, since other layers may share its weights
