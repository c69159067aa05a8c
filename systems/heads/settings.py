"""The heads' settings. They stand apart from the heads, so that they can be checked without importing torch."""

from typing import Literal

from systems.settings import Encoding, ForPrediction, Share


class HeadSettings(Encoding, frozen=True):
    """The settings that training reads for every head."""

    class_weighted_loss: bool = False
    swap_entities: Share = 0.0
    lowercase: Share = 0.0
    invent_names: Share = 0.0
    resplit: Share = 0.0


class TagSettings(HeadSettings, frozen=True):
    """The settings of a head that scores each word's tags on their own."""

    decoding: ForPrediction[Literal["spans", "argmax"]] = "spans"


class PointerSettings(HeadSettings, frozen=True):
    word_terms: bool = True


class HybridSettings(PointerSettings, frozen=True):
    """With word terms the two heads would learn nearly the same, and their mean would gain little."""

    word_vector: Literal["first", "pooled"] = "pooled"
    word_terms: bool = False


class PlugInSettings(TagSettings, frozen=True):
    """A user's head may be built from any of the built-in heads, so it starts with the settings of them all."""

    word_terms: bool = True


class HybridPlugInSettings(PlugInSettings, frozen=True):
    """A user's subclass of the hybrid head has that head's defaults."""

    word_vector: Literal["first", "pooled"] = "pooled"
    word_terms: bool = False
