"""A run is a folder that loads offline on any machine: weights, tokenizer, encoder config and manifest. No pickle."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from filelock import FileLock, Timeout
from transformers import AutoModel

from scorer.formats.atomic import whole_file, whole_path
from scorer.problem import Problem, choices
from systems import hardware, registry
from systems.encoding.encoder import Encoder
from systems.encoding.pretrained import load_pretrained
from systems.heads.flat import FlatHead
from systems.heads.head import HeadSpec
from systems.knn.store import Store
from systems.manifest import FORMAT_VERSION, Manifest
from systems.tagger import Tagger
from systems.tensor_files import fill, open_tensors

log = logging.getLogger(__name__)
HEAD = "harness_head."
COPY_AGAIN = "Copy the whole run again, or train it again with --force."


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

    def manifest(self) -> Manifest:
        if not self.manifest_path.is_file():
            others = sorted(path.parent.name for path in self.folder.parent.glob("*/manifest.json"))
            hint = f" {choices(self.folder.name, others)}" if others else ""
            raise Problem(self.folder, None, f"is not a trained run. Train it with `harness train`.{hint}")
        try:
            content = self.manifest_path.read_bytes()
            if (found := msgspec.json.decode(content, type=Versioned).format_version) > FORMAT_VERSION:
                message = f"has format version {found}, from a later release. Upgrade nested-ner-harness."
                raise Problem(self.manifest_path, None, message)
            return msgspec.json.decode(content, type=Manifest)
        except (msgspec.MsgspecError, RecursionError, UnicodeError) as error:
            raise Problem(self.manifest_path, None, f"is damaged ({error}). {COPY_AGAIN}") from None

    def load(self, system: str | None = None, *, knn: bool = True) -> Tagger:
        """The run's best model. Its manifest alone never causes an import of what is not installed as a system."""
        manifest = self.manifest()
        if manifest.system not in (system, *registry.installed()):
            message = (
                f"was trained with the system {manifest.system}, which is not installed. Install its package or, "
                f"if you trust that code, name it: --system {manifest.system}"
            )
            raise Problem(self.folder, None, message)
        if not manifest.finished:
            log.warning("%s is unfinished: using its best epoch so far, %s.", self.folder, manifest.best_epoch)
        with open_tensors(self.weights_path, COPY_AGAIN) as file:
            names = [name for name in file.keys() if name.startswith(HEAD)]  # noqa: SIM118 (not a dict)
            weights = {name.removeprefix(HEAD): file.get_tensor(name) for name in names}
        model, tokenizer, missing = load_pretrained(str(self.folder), AutoModel)
        encoder = Encoder(model, tokenizer, manifest.settings)
        head = registry.head_class(manifest.system)(HeadSpec(encoder.width, manifest.task, manifest.longest_entity))
        shapes = [{name: tensor.shape for name, tensor in part.items()} for part in (weights, head.state_dict())]
        if missing or shapes[0] != shapes[1]:
            raise Problem(self.weights_path, None, f"does not fit the manifest's system and task. {COPY_AGAIN}")
        head.load_state_dict(weights)
        device = hardware.processes().device
        if knn and manifest.knn and isinstance(head, FlatHead):
            head.mix = Store.load(self.store_path, device).mixer(manifest.knn.k, manifest.knn.model_weight)
        return Tagger(encoder, head).to(device).eval()

    def save_model(self, tagger: Tagger, manifest: Manifest, encoder_weights: dict) -> None:
        """The encoder's weights keep their own names, so the folder is a Hugging Face encoder too."""
        head_weights = {HEAD + name: tensor for name, tensor in tagger.head.state_dict().items()}
        with whole_path(self.weights_path) as part:
            fill(part, encoder_weights | head_weights, format="pt")
            # What belongs to a replaced run goes only now that the new weights are safely on disk.
            self.int8_path.unlink(missing_ok=True)
            if manifest.best_epoch == 1 or not self.manifest_path.exists():
                self.manifest_path.unlink(missing_ok=True)
                self.store_path.unlink(missing_ok=True)
                self._save_encoder_files(tagger.encoder)
        self.save_manifest(manifest)

    def _save_encoder_files(self, encoder: Encoder) -> None:
        with TemporaryDirectory(dir=self.folder, prefix=".", suffix=".part") as scratch:
            try:
                encoder.tokenizer.save_pretrained(scratch)
            except Exception as error:  # the tokenizers library raises a bare Exception for a full disk
                raise OSError(str(error)) from None
            encoder.model.config.save_pretrained(scratch)
            for file in Path(scratch).iterdir():
                file.replace(self.folder / file.name)

    def save_manifest(self, manifest: Manifest) -> None:
        with whole_file(self.manifest_path) as stream:
            stream.write(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only writer. The system frees the lock when its holder dies, so a kill leaves none behind."""
        lock = FileLock(self.folder.with_name(f".{self.folder.name}.lock"))
        try:
            lock.acquire(timeout=0)
        except Timeout:
            message = "is being written by another training. Wait for it, or choose another --name."
            raise Problem(self.folder, None, message) from None
        try:
            for leftover in self.folder.glob(".*"):
                if leftover.suffix == ".part" or leftover.name.startswith(".tmp"):
                    shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
            yield
        finally:
            lock.release()
