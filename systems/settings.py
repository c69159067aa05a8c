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
    """The settings of the training loop."""

    encoder: str = "UBC-NLP/ARBERTv2"
    """The pretrained model to fine-tune: a Hugging Face name, a folder, or the folder of another run."""
    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**32)] = 1
    """The random seed."""
    epochs: Count = 8
    """The largest number of passes over the training data."""
    patience: Count = 3
    """Training stops after this many epochs without a better dev score. Warm-up epochs do not count."""
    batch_size: Count = 16
    """The average number of sentences in a step, over all devices. `packed` counts texts with their markers."""
    batching: Literal["length", "random"] = "length"
    """`length` gives each step sentences of similar length, and about equally many sub-words. `random` draws sentences
    as a plain training script does, and is slower."""
    learning_rate: Rate | None = None
    """The encoder's learning rate. If it is not set, it follows the encoder's size: 2e-4 for a MiniLM, 5e-5 for a base
    encoder and 1.4e-5 for a large one."""
    head_learning_rate: Rate = 3e-3
    """The learning rate of the layers on top of the encoder."""
    schedule: Literal["linear", "constant", "exponential"] = "linear"
    """After warm-up, the learning rate falls linearly to 0, stays constant, or is multiplied by `decay` each epoch."""
    warmup: Share = 0.1
    """The share of all steps during which the learning rate rises."""
    decay: Rate = 0.95
    """The factor of the `exponential` schedule."""
    weight_decay: Share = 0.01
    """AdamW's weight decay. It is not applied to biases, normalisation layers or embeddings."""
    max_grad_norm: Annotated[float, msgspec.Meta(gt=0)] = 1.0
    """Gradients are clipped to this norm."""
    dropout: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.1
    """The dropout on the encoder's word vectors or, for `lora`, in the adapter."""
    max_subwords: Annotated[int, msgspec.Meta(ge=8)] = 512
    """The most sub-words that the encoder reads at once, if its own limit is not lower."""
    weight_averaging: Share = 0.0
    """If above 0, a moving average of the weights is scored and saved. It spans this share of all steps."""
    seed_offset: Annotated[int, msgspec.Meta(ge=0, lt=2**16)] = 0
    """Members with the same `seed` and different offsets draw their random numbers independently."""
    precision: Precision = "auto"
    """The arithmetic of training. `auto` chooses by the device."""
    gradient_accumulation: ForMachine[Count] = 1
    """Each step is split into this many passes, which needs less memory for the same batch."""
    gradient_checkpointing: ForMachine[bool] = False
    """Activations are recomputed in the backward pass, which needs less memory and more time."""
    checkpoint_minutes: ForMachine[Annotated[float, msgspec.Meta(ge=0)]] = 5.0
    """The time between two checkpoints. One is also written after each epoch."""
    track: ForMachine[Literal["tensorboard", "wandb", "mlflow"] | None] = None
    """The tracker that gets the settings, the loss and the dev scores."""

    @property
    def own_seed(self) -> int:
        """The seed with the offset. Members that share a `seed` differ by it, also from another seed's members."""
        return (self.seed + 1_000_003 * self.seed_offset) % 2**32  # torch's generator reads 32 bits


class Encoding(Fitting, frozen=True):
    """The further settings of an encoder that gives each word a vector."""

    encoder_dropout: Annotated[float, msgspec.Meta(ge=0, lt=1)] | None = None
    """The dropout inside the encoder. If it is not set, the encoder keeps its own."""
    freeze_word_embeddings: bool = False
    """The encoder's word embeddings are not trained."""
    normalise_arabic: bool = True
    """The encoder reads Arabic without diacritics and tatweel, and with presentation forms unfolded. The output keeps
    the original spelling."""
    word_vector: Literal["first", "pooled"] = "first"
    """`first` represents a word by the top layer at its first sub-word, which in Arabic is often a clitic. `pooled`
    takes the mean over its sub-words and over four evenly spaced layers."""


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
    """A recipe file, which names a system with its encoder and settings."""

    system: str | None = None
    """The system to train."""
    task: str | None = None
    """The task that the recipe is meant for."""
    encoder: str | None = None
    """The encoder to fine-tune."""
    training: dict[str, Any] = {}
    """Any settings of that system."""


def recipe_path(name: str, base: Path = Path()) -> Path:
    known = {path.stem: path for path in sorted(RECIPES.glob("*.toml"))}
    if name not in known and not (base / name).is_file():
        raise Problem(name, None, f"is neither a recipe nor a file. {choices(name, known)}")
    return known.get(name, base / name)


def load_recipe(name: str, base: Path = Path()) -> Recipe:
    return load_toml(recipe_path(name, base), Recipe)
