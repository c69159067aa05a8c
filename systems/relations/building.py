"""Building the classifier that a run's manifest describes, untrained or from the run's files."""

from typing import Any

from torch import nn

from scorer import Problem
from systems.encoding.encoder import Encoder
from systems.encoding.files import NEEDED_FILES
from systems.encoding.pretrained import load_config
from systems.heads.tagger_files import load_parts
from systems.relations import entity_types
from systems.relations.classifier import Classifier
from systems.relations.levitation import takes_markers
from systems.relations.marker_classifier import MarkerClassifier, MarkerHead
from systems.relations.packed_classifier import PackedClassifier, PackedHead
from systems.runs.manifest import Manifest, Relations
from systems.runs.run import Run
from systems.runtime import hardware


def new_head(config: Any, width: int, learnt: Relations, dropout: float) -> nn.Module:
    if not learnt.packed:
        return MarkerHead(width, len(learnt.labels), dropout)
    embedding_width = getattr(config, "embedding_size", width)  # ELECTRA and ALBERT have narrower embeddings
    return PackedHead(embedding_width, width, len(learnt.labels), len(learnt.mention_types), dropout)


def classifier_of(
    encoder: Encoder, head: nn.Module, manifest: Manifest, types: entity_types.Lookup | None
) -> Classifier[Any]:
    return (PackedClassifier if manifest.relations.packed else MarkerClassifier)(encoder, head, manifest, types)


def load_classifier(run: Run, settings: Any) -> Classifier[Any]:
    manifest = run.manifest()
    run.require_files(NEEDED_FILES)
    config = load_config(str(run.folder))
    encoder, head = load_parts(
        lambda width: new_head(config, width, manifest.relations, settings.dropout), run, settings
    )
    if manifest.relations.packed and not takes_markers(encoder):
        message = (
            f"has a {encoder.model.config.model_type} encoder that no longer obeys its markers' positions and mask. "
            f"Install transformers {manifest.versions.get('transformers')}, which trained it, or train it again."
        )
        raise Problem(run.folder, None, message)
    types = entity_types.kept_source(run) if settings.types_from else None
    return classifier_of(encoder, head, manifest, types).to(hardware.device()).eval()
