"""Combining several predictions into one."""

from functools import partial

from scorer.submodules import submodule

__getattr__ = partial(submodule, __name__)
