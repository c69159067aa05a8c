"""A GPU played by the CPU, with real values, so that a whole training runs on it. It keeps a GPU's rules."""

import sys
from pathlib import Path

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CPU = torch.device("cpu")
# What reads a value on the host, or needs one to know its result's shape.
WAITS = {
    "item",
    "tolist",
    "__bool__",
    "__float__",
    "__int__",
    "__index__",
    "nonzero",
    "masked_select",
    "unique",
    "equal",
}
MAY_MIX = {
    "copy_",
    "__getitem__",
    "__setitem__",
    "_has_compatible_shallow_copy_type",
    "_pack_padded_sequence",
    "backward",
}
# In torch 2.6, the oldest that the package allows.
NOT_ON_MPS = {"index_copy_", "index_copy"}


class PretendGpu(TorchFunctionMode):
    def __init__(self, kind):
        super().__init__()
        self.device = torch.device(kind)
        self.waits = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        there = any(map(is_there, tensors))
        if name == "__get__" and function.__self__.__name__ == "device" and there:
            return self.device
        if name == "__set__":
            function(*args)
            args[0].there = is_there(args[1]) if function.__self__.__name__ == "data" else is_there(args[0])
            return None
        if name in ("to", "cpu"):
            return self.moved(args, kwargs, name)
        if name == "_parse_to":
            return function(*args, **kwargs)
        if kwargs.get("device") is not None:
            there = torch.device(kwargs["device"]).type == self.device.type
            kwargs["device"] = CPU if there else kwargs["device"]
        elif there:
            self.check(name, args, kwargs, tensors)
            there = is_there(args[0]) if name == "copy_" else there
        return self.placed(function(*args, **kwargs), there)

    def check(self, name, args, kwargs, tensors):
        hosted = any(tensor.dim() and not is_there(tensor) for tensor in tensors)
        if hosted and (name not in MAY_MIX or (name == "__getitem__" and not is_there(args[0]))):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")
        if name == "numpy" and not kwargs.get("force"):
            raise TypeError("a device's tensor cannot be converted to numpy")
        if self.device.type == "mps" and name in NOT_ON_MPS:
            raise NotImplementedError(f"{name} is not implemented for mps")
        by_mask = name == "__getitem__" and any(tensor.dtype == torch.bool for tensor in tensors[1:])
        if name in WAITS or hosted or by_mask:
            self.wait()

    def moved(self, args, kwargs, name):
        tensor, rest = args[0], args[1:]
        if rest and isinstance(rest[0], Tensor):
            device, dtype = self.device if is_there(rest[0]) else CPU, rest[0].dtype
        else:
            options = {key: value for key, value in kwargs.items() if key != "copy"}
            device, dtype, *_ = (CPU, None) if name == "cpu" else torch._C._nn._parse_to(*rest, **options)
        there = is_there(tensor) if device is None else device != CPU
        crosses = there != is_there(tensor)
        if crosses and not (there and kwargs.get("non_blocking")):
            self.wait()
        return self.placed(tensor.to(dtype or tensor.dtype, copy=crosses or kwargs.get("copy", False)), there)

    def wait(self):
        """Notes the file that made the host wait."""
        frame = sys._getframe()
        while frame.f_code.co_filename == __file__:
            frame = frame.f_back
        self.waits.append(Path(frame.f_code.co_filename).name)

    def placed(self, result, there):
        for tensor in tree_leaves(tuple(result) if isinstance(result, tuple) else result) if there else ():
            if isinstance(tensor, Tensor):
                if self.device.type == "mps" and tensor.dtype == torch.float64:
                    raise TypeError("mps has no float64")
                tensor.there = True
        return result


def is_there(tensor):
    return getattr(tensor, "there", False)
