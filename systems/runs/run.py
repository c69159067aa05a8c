"""A run is a folder that loads offline on any machine: a model's files and their manifest. No pickle."""

import shutil
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import msgspec

from scorer.formats.atomic import rename, whole_file
from scorer.formats.toml import validated
from scorer.problem import Problem, choices
from systems.runs.checksums import checksums
from systems.runs.manifest import FORMAT_VERSION, Manifest

if TYPE_CHECKING:
    from scorer.formats.splitting import Splitting

COPY_AGAIN = "Copy the whole run again, or train it again with `force=True`."
BUILD_AGAIN = "Build it again, or predict with `no_knn=True`."
SPLITTING = "splitting.json"
# An exported ensemble has these two in place of a manifest.
ENSEMBLE_FILE, ENSEMBLE_CHECKSUMS = "ensemble.json", "checksums.json"

T = TypeVar("T", bound=msgspec.Struct)


class Versioned(msgspec.Struct):
    format_version: int


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def manifest_path(self) -> Path:
        return self.folder / "manifest.json"

    @property
    def weights_path(self) -> Path:
        return self.folder / "model.safetensors"

    @property
    def checkpoint_path(self) -> Path:
        return self.folder / "checkpoint.safetensors"

    @property
    def store_path(self) -> Path:
        return self.folder / "knn.safetensors"

    @property
    def int8_path(self) -> Path:
        return self.folder / "encoder.int8.onnx"

    @property
    def keys_path(self) -> Path:
        return self.folder / "sentences.json"

    def manifest(self) -> Manifest:
        if not self.exists():
            if (self.folder / ENSEMBLE_FILE).is_file():
                message = "is an exported ensemble, and one run is needed here. Give one of those in its members/."
                raise Problem(self.folder, None, message)
            others = sorted(path.parent.name for path in self.folder.parent.glob("[!.]*/manifest.json"))
            hint = f" {choices(self.folder.name, others)}" if others else ""
            raise Problem(self.folder, None, f"is not a trained run. Train it first.{hint}")
        try:
            content = self.manifest_path.read_bytes()
            version = msgspec.json.decode(content, type=Versioned).format_version
            if version > FORMAT_VERSION:
                message = f"has format version {version}, from a later release. Upgrade nested-ner-harness."
                raise Problem(self.manifest_path, None, message)
            return Manifest.of(msgspec.json.decode(content))
        except (msgspec.MsgspecError, RecursionError, UnicodeError) as error:
            raise Problem(self.manifest_path, None, f"is damaged ({error}). {COPY_AGAIN}") from None

    def exists(self) -> bool:
        if not self.manifest_path.is_file():
            self._finish_succession()
        return self.manifest_path.is_file()

    def settings(self, settings_class: type[T]) -> T:
        """Return the run's settings, without any stored ones that this class does not have."""
        names = {field.encode_name for field in msgspec.structs.fields(settings_class)}
        stored = {name: value for name, value in self.manifest().settings.items() if name in names}
        return validated(stored, settings_class, self.manifest_path)

    def save_manifest(self, manifest: Manifest) -> None:
        current = msgspec.structs.replace(manifest, format_version=FORMAT_VERSION)
        with whole_file(self.manifest_path) as stream:
            stream.write(msgspec.json.format(msgspec.json.encode(current)) + b"\n")

    def require_intact(self, manifest: Manifest, *, knn: bool = True) -> None:
        """Refuse a run whose files fail their checksums."""
        recorded: dict[str, str | None] = {**manifest.files}
        if knn and manifest.knn:
            recorded[self.store_path.name] = manifest.knn.sha256
        found = checksums(self.folder, [name for name, digest in recorded.items() if digest])
        for name, digest in recorded.items():
            if not (self.folder / name).is_file() or found.get(name) != digest:
                remedy = BUILD_AGAIN if name == self.store_path.name else COPY_AGAIN
                raise Problem(self.folder / name, None, f"is missing or damaged. {remedy}")

    def require_files(self, names: Iterable[str]) -> None:
        """Refuse a run that lacks one of these files. A system calls this, since not every run has checksums."""
        for name in names:
            if not (self.folder / name).is_file():
                raise Problem(self.folder / name, None, f"is missing or damaged. {COPY_AGAIN}")

    def text_keys(self) -> dict[str, set[str]]:
        """Return the hashes of each text that was read, by its fingerprint. Leaks show even once the file is gone."""
        with suppress(OSError, msgspec.MsgspecError):
            return msgspec.json.decode(self.keys_path.read_bytes(), type=dict[str, set[str]])
        return {}

    def save_text_keys(self, keys: Mapping[str, Set[str]]) -> None:
        with whole_file(self.keys_path) as stream:
            stream.write(msgspec.json.encode(keys, order="sorted"))

    def splitting(self) -> "Splitting":
        """Return how the training data tokenises text, or the general rules if the run does not record that."""
        from scorer.formats.splitting import Splitting

        path = self.folder / SPLITTING
        try:
            return msgspec.json.decode(path.read_bytes(), type=Splitting) if path.is_file() else Splitting()
        except (msgspec.MsgspecError, UnicodeError):
            raise Problem(path, None, f"is damaged. {COPY_AGAIN}") from None

    def save_splitting(self, splitting: "Splitting") -> None:
        with whole_file(self.folder / SPLITTING) as stream:
            stream.write(msgspec.json.encode(splitting, order="sorted"))

    @property
    def successor(self) -> "Run":
        """The run in which the model that will replace this one is trained."""
        return Run(self._beside("next"))

    def hand_over(self) -> None:
        """Replace the model by its finished successor, in two renames."""
        if self.folder.exists():
            rename(self.folder.resolve(), self._beside("old"))
            self._finish_succession()
        else:
            rename(self.successor.folder, self.folder.resolve())

    def _finish_succession(self) -> None:
        """Make the second rename of `hand_over`, if the folder is gone because only the first has been made."""
        if self._beside("old").is_dir() and not self.folder.exists():
            with suppress(FileNotFoundError):
                rename(self.successor.folder, self.folder.resolve())

    def clear_predecessor(self) -> None:
        """Delete the replaced model, after moving the logs and notes that a user kept in its folder to this one."""
        old = Run(self._beside("old"))
        if not old.folder.is_dir() or not self.exists():
            return
        model_names = old._own_names()
        for path in old.folder.iterdir():
            if path.name not in model_names and not _is_leftover(path) and not (self.folder / path.name).exists():
                path.replace(self.folder / path.name)
        shutil.rmtree(old.folder, ignore_errors=True)

    def discard(self) -> None:
        """Delete the model, and leave what a user keeps beside it."""
        for name in self._own_names() - {self.manifest_path.name}:
            _delete(self.folder / name)
        _delete(self.manifest_path)  # last, since it lists what is left to delete after an interruption
        with suppress(OSError):
            self.folder.rmdir()

    def _own_names(self) -> set[str]:
        """Return the names in the folder that belong to the model, and not to the user."""
        paths = (self.manifest_path, self.checkpoint_path, self.store_path, self.int8_path, self.keys_path)
        names = {SPLITTING, *(path.name for path in paths)}
        with suppress(Problem):
            manifest = self.manifest()
            names |= {Path(name).parts[0] for name in (*manifest.file_names, *manifest.files)}
        return names & {path.name for path in self.folder.iterdir()}

    def _beside(self, suffix: str) -> Path:
        """Return a hidden path next to the folder. It is on the same disk, also where the folder is a link."""
        folder = self.folder.resolve() if self.folder.is_symlink() else self.folder
        return folder.parent / f".{folder.name}.{suffix}"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the run's write lock. The operating system frees it when its holder dies, so a kill leaves none."""
        from filelock import FileLock, Timeout

        lock = FileLock(self._beside("lock"))
        try:
            lock.acquire(timeout=0)
        except Timeout:
            message = "is being written by another training. Wait for it, or choose another `name=...`."
            raise Problem(self.folder, None, message) from None
        try:
            self.clear_predecessor()
            for path in filter(_is_leftover, [*self.folder.glob(".*"), *self.successor.folder.glob(".*")]):
                _delete(path)
            yield
        finally:
            lock.release()


def _delete(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _is_leftover(path: Path) -> bool:
    """Return whether this is a temporary file of a write that was killed."""
    return path.name.startswith(".") and (path.suffix == ".part" or path.name.startswith(".tmp"))
