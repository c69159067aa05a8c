"""Which encoder a name stands for, and what it has read since its pretraining."""

from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

import msgspec

from scorer.problem import Problem
from systems.runs.checksums import checksum
from systems.runs.manifest import Adaptation, Manifest, SeenText
from systems.runs.run import ENSEMBLE_CHECKSUMS, ENSEMBLE_FILE, Run

ADAPTATIONS_FILE = "adaptations.json"


def located(encoder: str, base: Path) -> str:
    """Return the encoder's folder if `base` has one of this name. Any other name is taken to be on the hub."""
    return str(base / encoder) if (base / encoder).is_dir() else encoder


def located_from(encoder: str, run: Run) -> str:
    """Locate the model of a run that does not hold that model's weights itself.

    An export has a local model in a subfolder. For a run, a relative path starts at the project, some folders above.
    """
    folder = run.folder.absolute()
    for base in (folder, *folder.parents[1:3]):
        if (base / encoder / "config.json").is_file():
            return str(base / encoder)
    return encoder


def require_same_weights(encoder: str, run: Run) -> None:
    if run.manifest().encoder_sha256 not in (None, weights_fingerprint(encoder)):
        message = f"has other weights than {run.folder} was made with. Restore them, or train again with `force=True`."
        raise Problem(encoder, None, message)


def weights_fingerprint(encoder: str) -> str | None:
    """Return the SHA-256 of the weights, or None if they are not on this machine. The network is never asked."""
    folder = Path(encoder) if Path(encoder).is_dir() else _snapshot(encoder)
    if not folder:
        return None
    if (folder / ENSEMBLE_CHECKSUMS).is_file() and (folder / ENSEMBLE_FILE).is_file():
        return checksum(folder / ENSEMBLE_CHECKSUMS)
    files = sorted(folder.glob("model*.safetensors")) or sorted(folder.glob("pytorch_model*.bin"))
    stamps = [(stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in map(Path.stat, files)]
    return _fingerprint(tuple(map(Path.resolve, files)), tuple(stamps)) if files else None


@cache
def _fingerprint(files: tuple[Path, ...], stamps: object) -> str:
    """Hash the files. Many runs may share gigabytes of weights, so this is repeated only when `stamps` change."""
    return sha256("".join(map(checksum, files)).encode()).hexdigest()


def _snapshot(name: str) -> Path | None:
    """Return the folder of a hub model in the local cache."""
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # not a name that the hub could have
        config = try_to_load_from_cache(name, "config.json")
        if isinstance(config, str):
            return Path(config).parent
    return None


def adaptations(encoder: str) -> list[Adaptation]:
    """Return the rounds of masked-language adaptation that the encoder has had."""
    if manifest := _manifest_of(encoder):
        return manifest.adaptations
    path = Path(encoder, ADAPTATIONS_FILE)
    try:
        return msgspec.json.decode(path.read_bytes(), type=list[Adaptation]) if path.is_file() else []
    except (msgspec.MsgspecError, RecursionError, UnicodeError) as error:
        raise Problem(path, None, f"is damaged ({error}). Copy the whole folder again, or adapt again.") from None


def save_adaptations(folder: Path, history: list[Adaptation]) -> None:
    (folder / ADAPTATIONS_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(history)) + b"\n")


def inherited(encoder: str) -> list[SeenText]:
    """Return the texts that a run which serves as an encoder has read, besides those of its adaptations."""
    manifest = _manifest_of(encoder)
    if manifest is None:
        return []
    Run(Path(encoder)).require_intact(manifest, knn=False)
    texts = [text for text in manifest.seen_texts if text.role != "adaptation"]
    return [SeenText(f"encoder's {text.role}", text.labels, text.data) for text in texts]


def _manifest_of(encoder: str) -> Manifest | None:
    """Return the manifest of an encoder that is a run, or None for any other encoder."""
    run = Run(Path(encoder))
    with suppress(OSError, msgspec.MsgspecError):  # other tools write a manifest.json too
        if "format_version" in msgspec.json.decode(run.manifest_path.read_bytes(), type=dict):
            return run.manifest()
    return None
