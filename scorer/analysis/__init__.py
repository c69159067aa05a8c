"""What a score does not say: how sure it is, where points are lost, and how far two annotations agree."""

from functools import partial

from scorer.submodules import submodule

__getattr__ = partial(submodule, __name__)
