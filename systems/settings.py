"""What a setting can change, the settings that the training loop reads, and the recipes that set them."""

from enum import Enum, auto
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from scorer.formats.toml import load_toml, validated
from scorer.problem import Problem, choices

RECIPES = Path(__file__).with_name("recipes")


class Effect(Enum):
    """What a setting changes, and so what is made again when it has another value."""

    TRAINING = auto()  # the model is trained again
    PREDICTION = auto()  # the weights stay, and the predictions are made again
    MACHINE = auto()  # nothing is made again


T = TypeVar("T")
S = TypeVar("S", bound=msgspec.Struct)
ForPrediction = Annotated[T, Effect.PREDICTION]
ForMachine = Annotated[T, Effect.MACHINE]
Count = Annotated[int, msgspec.Meta(ge=1, le=10**9)]
Rate = Annotated[float, msgspec.Meta(gt=0, le=1)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Precision = Literal["auto", "float32", "bf16", "fp16"]


class Fitting(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The settings of the training loop. docs/training.md explains each setting."""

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
    gradient_accumulation: ForMachine[Count] = 1
    gradient_checkpointing: ForMachine[bool] = False
    checkpoint_minutes: ForMachine[Annotated[float, msgspec.Meta(ge=0)]] = 5.0
    track: ForMachine[Literal["tensorboard", "wandb", "mlflow"] | None] = None

    @property
    def own_seed(self) -> int:
        """The seed with the offset. Members that share a `seed` differ by it, also from another seed's members."""
        return (self.seed + 1_000_003 * self.seed_offset) % 2**32  # torch's generator reads 32 bits


class Encoding(Fitting, frozen=True):
    """The further settings of an encoder that gives each word a vector."""

    encoder_dropout: Annotated[float, msgspec.Meta(ge=0, lt=1)] | None = None
    freeze_word_embeddings: bool = False
    normalise_arabic: bool = True
    word_vector: Literal["first", "pooled"] = "first"


def effects(settings_class: type[msgspec.Struct]) -> dict[str, Effect]:
    """Return what each of a system's settings changes. One that does not say is taken to change the training."""
    found = {}
    for field in msgspec.structs.fields(settings_class):
        marks = [mark for mark in getattr(field.type, "__metadata__", ()) if isinstance(mark, Effect)]
        found[field.encode_name] = marks[-1] if marks else Effect.TRAINING
    return found


def as_stored(settings: msgspec.Struct) -> dict[str, Any]:
    """Return the settings as they come back from JSON."""
    return msgspec.json.decode(msgspec.json.encode(settings))


def deciding(settings: msgspec.Struct) -> dict[str, Any]:
    """Return the settings that change the training or the prediction, as they come back from JSON."""
    effect = effects(type(settings))
    return {name: value for name, value in as_stored(settings).items() if effect.get(name) != Effect.MACHINE}


def updated(settings: S, changes: dict[str, Any], origin: Path | str | None = None) -> S:
    """Return any system's settings with these changes, checked. `origin` is the file that they come from."""
    for name in changes:
        if name not in settings.__struct_fields__:
            raise Problem(origin, None, f"{name} is not a setting. {choices(name, settings.__struct_fields__)}")
    return validated(msgspec.structs.asdict(settings) | changes, type(settings), origin)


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
