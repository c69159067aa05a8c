"""An ensemble's folder: its design, an exported run for each member, and the checksums that tie them together."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec

from scorer import Problem
from scorer.formats.atomic import whole_file
from systems.ensembles.ensemble import Ensemble
from systems.ensembles.parts import Design, Member
from systems.predictor import EncoderPredictor
from systems.runs.checksums import checksums, is_inside
from systems.runs.exporting import require_exportable
from systems.runs.loading import Named, load_run, system_of
from systems.runs.manifest import FORMAT_VERSION
from systems.runs.model import Model
from systems.runs.run import ENSEMBLE_CHECKSUMS, ENSEMBLE_FILE, Run, Versioned
from systems.runs.training_step import ENCODER

MEMBERS = "members"
COPY_AGAIN = "Copy the whole folder again, or export it again."
# What a file manager or a reader may add to a member's folder, and no library reads.
HARMLESS = ("README.md", "LICENSE", "Thumbs.db", "desktop.ini", "encoder.int8.onnx")

T = TypeVar("T")


@dataclass(frozen=True)
class EnsembleFolder:
    """checksums.json covers the design and each member's manifest, and a manifest covers its member's files."""

    folder: Path

    def exists(self) -> bool:
        """Whether the folder is meant to be an ensemble, even if a file of it is missing."""
        is_run = Run(self.folder).manifest_path.is_file()
        return not is_run and any((self.folder / name).is_file() for name in (ENSEMBLE_FILE, ENSEMBLE_CHECKSUMS))

    def member(self, name: str) -> Run:
        return Run(self.folder / MEMBERS / name)

    def save(self, design: Design) -> None:
        """Write the design, once its members are in their folders."""
        self._write(ENSEMBLE_FILE, design)
        self._write(ENSEMBLE_CHECKSUMS, checksums(self.folder, _covered(design)))

    def load(self, systems: Named = None, base: Path = Path()) -> Ensemble:
        """Load every member. A `module:Class` is imported only if it is among `systems`, from the folder `base`."""
        design = self.design()
        members = {at: part for at, part in enumerate(design.parts) if isinstance(part, Member)}
        return Ensemble(design, {at: self._model(member, systems, base) for at, member in members.items()})

    def design(self) -> Design:
        """Return the design, unless it or a member's manifest fails its checksum."""
        if (version := self._read(ENSEMBLE_FILE, Versioned).format_version) > FORMAT_VERSION:
            message = f"has format version {version}, from a later release. Upgrade nested-ner-harness."
            raise Problem(self.folder / ENSEMBLE_FILE, None, message)
        design, recorded = self._read(ENSEMBLE_FILE, Design), self._read(ENSEMBLE_CHECKSUMS, dict[str, str])
        for member in design.members:
            if not (folder := self.member(member.name).folder).resolve().is_relative_to(self.folder.resolve()):
                raise Problem(folder, None, f"is a link that leads out of the export. {COPY_AGAIN}")
        found = checksums(self.folder, _covered(design))
        for name in _covered(design):
            if name not in found or found[name] != recorded.get(name):
                raise Problem(self.folder / name, None, f"is missing, damaged or edited. {COPY_AGAIN}")
        return design

    def _model(self, member: Member, systems: Named, base: Path) -> Model:
        run = self.member(member.name)
        manifest = run.manifest()
        require_exportable(run, manifest, system_of(run, manifest, systems, base))  # so it cannot ask a server, for one
        if not is_inside(str(manifest.settings.get(ENCODER) or "")):
            raise Problem(run.manifest_path, None, f"names a model outside the export. {COPY_AGAIN}")
        _require_no_other_files(run, manifest.files)
        predictor, manifest = load_run(run, systems, knn=False, base=base)
        if isinstance(predictor, EncoderPredictor) and member.precision != "float32":
            from systems.encoding.precision import set_precision

            set_precision(predictor.encoder, member.precision)
        return Model(predictor, manifest.stated_task, run.splitting(), manifest.relations.candidates)

    def _read(self, name: str, kind: type[T]) -> T:
        try:
            return msgspec.json.decode((self.folder / name).read_bytes(), type=kind)
        except OSError:
            raise Problem(self.folder / name, None, f"is missing, or cannot be read. {COPY_AGAIN}") from None
        except (msgspec.MsgspecError, RecursionError, UnicodeError) as error:
            raise Problem(self.folder / name, None, f"is damaged ({error}). {COPY_AGAIN}") from None

    def _write(self, name: str, content: object) -> None:
        with whole_file(self.folder / name) as stream:
            stream.write(msgspec.json.format(msgspec.json.encode(content)) + b"\n")


def _covered(design: Design) -> list[str]:
    return [ENSEMBLE_FILE, *dict.fromkeys(f"{MEMBERS}/{member.name}/manifest.json" for member in design.members)]


def _require_no_other_files(run: Run, recorded: Collection[str]) -> None:
    """Transformers would obey a file that no checksum covers, such as one that adds tokens or names another model."""
    for path in sorted(run.folder.rglob("*")):
        name = path.relative_to(run.folder)
        is_known = name.as_posix() in recorded or path == run.manifest_path or name.name in HARMLESS
        if path.is_file() and not is_known and not any(part.startswith(".") for part in name.parts):
            raise Problem(path, None, "is not a file of this export, and could change its answers. Move it elsewhere.")
