"""The settings of the systems that train, and the recipes that set them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from scorer.formats.toml import load_toml, validated
from scorer.problem import Problem, choices

RECIPES = Path(__file__).with_name("recipes")

S = TypeVar("S", bound=msgspec.Struct)
Count = Annotated[int, msgspec.Meta(ge=1, le=10**9)]
Rate = Annotated[float, msgspec.Meta(gt=0, le=1)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Precision = Literal["auto", "float32", "bf16", "fp16"]


class Fitting(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What the one loop needs. docs/training.md explains each setting."""

    encoder: str = "UBC-NLP/ARBERTv2"
    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**32)] = 1
    epochs: Count = 8
    patience: Count = 3
    batch_size: Count = 16
    batching: Literal["length", "random"] = "length"
    learning_rate: Rate | None = None
    head_learning_rate: Rate = 3e-3
    schedule: Literal["linear", "constant", "exponential"] = "linear"
    warmup: Share = 0.1
    decay: Rate = 0.95
    weight_decay: Share = 0.01
    max_grad_norm: Annotated[float, msgspec.Meta(gt=0)] = 1.0
    dropout: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.1
    max_subwords: Annotated[int, msgspec.Meta(ge=8)] = 512
    weight_averaging: Share = 0.0
    seed_offset: Annotated[int, msgspec.Meta(ge=0, lt=2**16)] = 0
    precision: Precision = "auto"
    gradient_accumulation: Count = 1
    gradient_checkpointing: bool = False
    checkpoint_minutes: Annotated[float, msgspec.Meta(ge=0)] = 5.0
    track: Literal["tensorboard", "wandb", "mlflow"] | None = None

    @property
    def own_seed(self) -> int:
        """Members that share a `seed` still draw differently, and none draws as another seed's member does."""
        return (self.seed + 1_000_003 * self.seed_offset) % 2**32  # torch's generator reads 32 bits


class Encoding(Fitting, frozen=True):
    """For an encoder that gives each word a vector."""

    encoder_dropout: Annotated[float, msgspec.Meta(ge=0, lt=1)] | None = None
    freeze_word_embeddings: bool = False
    normalise_arabic: bool = True
    word_vector: Literal["first", "pooled"] = "first"


class Settings(Encoding, frozen=True):
    """For a head that finds entities."""

    class_weighted_loss: bool = False
    swap_entities: Share = 0.0
    lowercase: Share = 0.0
    invent_names: Share = 0.0
    resplit: Share = 0.0
    word_terms: bool = True
    decoding: Literal["spans", "argmax"] = "spans"


class HybridSettings(Settings, frozen=True):
    """With word terms its two heads would learn nearly the same, and their mean would gain little."""

    word_vector: Literal["first", "pooled"] = "pooled"
    word_terms: bool = False


# What release 0.3 and those before it did, where today's defaults differ. Their runs have no setting `decoding`.
FIRST_DEFAULTS: dict[str, Any] = {"word_terms": False, "decoding": "argmax"}


def defaults_of(stored: Mapping[str, Any], kind: type[Any] = Settings) -> dict[str, Any]:
    """Where the run with these settings had other defaults than today's."""
    return FIRST_DEFAULTS if issubclass(kind, Settings) and "decoding" not in stored else {}


def updated(settings: S, changes: dict[str, Any], origin: Path | str | None = None) -> S:
    """Any system's settings with these changes, checked. `origin` is the file that they come from."""
    for name in changes:
        if name not in settings.__struct_fields__:
            raise Problem(origin, None, f"{name} is not a setting. {choices(name, settings.__struct_fields__)}")
    return validated(msgspec.structs.asdict(settings) | changes, type(settings), origin)


# These change how a training fits the machine, not what it learns, so a resumed one may differ in them.
RESOURCE_SETTINGS = frozenset(
    {"gradient_accumulation", "gradient_checkpointing", "checkpoint_minutes", "track", "timeout", "retries", "parallel"}
)


class Recipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    system: str | None = None
    task: str | None = None
    encoder: str | None = None
    training: dict[str, Any] = {}


def recipe_path(name: str, base: Path = Path()) -> Path:
    known = {path.stem: path for path in sorted(RECIPES.glob("*.toml"))}
    if name not in known and not (base / name).is_file():
        raise Problem(name, None, f"is neither a recipe nor a file. {choices(name, known)}")
    return known.get(name, base / name)


def load_recipe(name: str, base: Path = Path()) -> Recipe:
    return load_toml(recipe_path(name, base), Recipe)
