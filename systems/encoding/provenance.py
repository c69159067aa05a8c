"""Which encoder a name stands for, and what it has read since its pretraining."""

from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

import msgspec

from scorer.problem import Problem
from systems.runs.checksums import checksum
from systems.runs.manifest import Adaptation, Manifest, SeenText
from systems.runs.run import Run

NOTE = "adaptations.json"


def located(encoder: str, base: Path) -> str:
    """The folder, where `base` has one of this name. Anything else is a name on the hub."""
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
    """None for a folder that is gone, or a hub model that is not downloaded. It never asks the network."""
    folder = Path(encoder) if Path(encoder).is_dir() else _snapshot(encoder)
    if not folder:
        return None
    files = sorted(folder.glob("model*.safetensors")) or sorted(folder.glob("pytorch_model*.bin"))
    stamps = [(found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns) for found in map(Path.stat, files)]
    return _fingerprint(tuple(map(Path.resolve, files)), tuple(stamps)) if files else None


@cache
def _fingerprint(files: tuple[Path, ...], stamps: object) -> str:
    """Twenty runs may share gigabytes of weights, so they are hashed again only when their `stamps` change."""
    return sha256("".join(map(checksum, files)).encode()).hexdigest()


def _snapshot(name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # not a name that the hub could have
        if isinstance(config := try_to_load_from_cache(name, "config.json"), str):
            return Path(config).parent
    return None


def adaptations(encoder: str) -> list[Adaptation]:
    if run := _as_run(encoder):
        return run.adaptations
    path = Path(encoder, NOTE)
    try:
        return msgspec.json.decode(path.read_bytes(), type=list[Adaptation]) if path.is_file() else []
    except (msgspec.MsgspecError, RecursionError, UnicodeError) as error:
        raise Problem(path, None, f"is damaged ({error}). Copy the whole folder again, or adapt again.") from None


def save_adaptations(folder: Path, history: list[Adaptation]) -> None:
    (folder / NOTE).write_bytes(msgspec.json.format(msgspec.json.encode(history)) + b"\n")


def inherited(encoder: str) -> list[SeenText]:
    """What a run that serves as an encoder has read, besides its adaptations."""
    if not (run := _as_run(encoder)):
        return []
    Run(Path(encoder)).require_intact(run, knn=False)
    return [SeenText(f"encoder's {r.role}", r.labels, r.data) for r in run.seen_texts if r.role != "adaptation"]


def _as_run(encoder: str) -> Manifest | None:
    run = Run(Path(encoder))
    with suppress(OSError, msgspec.MsgspecError):  # other tools write a manifest.json too
        if "format_version" in msgspec.json.decode(run.manifest_path.read_bytes(), type=dict):
            return run.manifest()
    return None
