"""The one model behind a prediction, by which a merge knows its members and a vote refuses a model twice."""

from pathlib import Path
from typing import NamedTuple

from harness.project.lineage.inputs import PREDICTION, RELEASED_MODEL, RUN, is_held_out, manifest_of
from systems.runs.step import Step


class Model(NamedTuple):
    run: str
    fingerprint: str
    recipe: dict[str, str]


def model_of(step: Step | None) -> Model | None:
    """Return None for a vote, and for a file without lineage."""
    if not step:
        return None
    if step.verb == "convert":
        return model_of(step.inputs_as(PREDICTION)[0].step)
    if released := step.input_as(RELEASED_MODEL):
        recipe = {"system": "released", "encoder": released.path}
        return Model(Path(released.path).name, released.fingerprint or released.path, recipe)
    if not (run := step.input_as(RUN)):
        return None
    name = Path(run.path).parent.stem if is_held_out(step) else Path(run.path).name
    manifest = manifest_of(run)
    fingerprint = manifest.model[:16] + ("+knn" if manifest.knn else "")
    return Model(name, fingerprint, manifest.recipe | {"knn": str(bool(manifest.knn))})
