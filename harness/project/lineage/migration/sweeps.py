"""A sweep of version 1 stored a `definition`, and not how many runs it keeps."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from scorer.metric.rules import metric_of
from systems.runs.manifest import Manifest
from systems.runs.step import Input, Step
from systems.runs.training_step import ENCODER, METRIC


def migrated_sweep(stored: Mapping[str, Any], fresh: Step, kept: Sequence[Manifest]) -> Step | None:
    """Return the step of a study with these attributes, or None for a new study. `kept` are its trials' runs.

    The definition lacks the task and the encoder's weights. Those come from a kept run, or else are accepted.
    """
    if "step" in stored:
        return msgspec.convert(stored["step"], Step)
    if not (definition := stored.get("definition")):
        return None
    *train, dev = definition["data"]
    settings = dict(definition["settings"])
    encoder = settings.pop(ENCODER, None)
    data = [("training data", fingerprint) for fingerprint in train] + [("dev data", dev)]
    paths = {given.role: given.path for given in fresh.inputs}
    inputs = [Input(role, paths.get(role, ""), fingerprint) for role, fingerprint in data]
    for role in paths.keys() - {"training data", "dev data"}:
        if kept and (role != ENCODER or encoder):
            inputs += kept[0].step.inputs_as(role)
        elif role == ENCODER and encoder:
            inputs.append(Input(ENCODER, encoder))
        else:
            inputs += fresh.inputs_as(role)
    settings |= {"system": definition["system"], "values to vary": definition["values to vary"]}
    settings[METRIC] = metric_of(kept[0].task if kept else None).description
    return Step("sweep", {"keep": max(len(kept), 1)}, settings, inputs)
