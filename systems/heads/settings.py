"""The heads' settings. They stand apart from the heads, so that they can be checked without importing torch."""

from typing import Literal

from systems.settings import Encoding, ForPrediction, Share


class HeadSettings(Encoding, frozen=True):
    """The settings that training reads for every head."""

    class_weighted_loss: bool = False
    """Each type's loss is weighted by the inverse square root of the type's frequency."""
    swap_entities: Share = 0.0
    """The chance, in each epoch, that an outermost entity and all within it is replaced by another of its type."""
    lowercase: Share = 0.0
    """The chance, in each epoch, that a sentence is lowercased."""
    invent_names: Share = 0.0
    """The chance, in each epoch, that an entity's words get the endings of other names of its type. Words that also
    occur outside entities stay as they are."""
    resplit: Share = 0.0
    """The chance, in each epoch, that a sub-word is cut into two sub-words of the vocabulary."""


class TagSettings(HeadSettings, frozen=True):
    """The settings of a head that scores each word's tags on their own."""

    decoding: ForPrediction[Literal["spans", "argmax"]] = "spans"
    """`spans` keeps the spans that are more likely than not, among the tag sequences in which every I continues an
    entity. `argmax` takes each word's likeliest tag, as the published systems do."""


class PointerSettings(HeadSettings, frozen=True):
    word_terms: bool = True
    """A span's score also has a term for its first word, for its last word and for each of its words, so that the head
    learns from fewer examples. The published GlobalPointer has no such terms."""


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
