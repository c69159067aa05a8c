"""What a training depends on. Every check of a run, a fold or a sweep builds its record here."""

from collections.abc import Mapping, Sequence
from typing import Any

from scorer import Task
from scorer.fingerprint import DataFile
from scorer.metric.rules import Target, metric_of
from systems.runs.step import Input, Step, fingerprint_of
from systems.runs.treatment import Treatment

ENCODER = "encoder"
TREATMENT = "table in harness.toml of"
# The setting of a step that says by which metric it chose on dev. No system's own setting can have this name.
METRIC = "the metric"


def training_step(
    system: str,
    settings: Mapping[str, Any],
    task: Task,
    train: Sequence[DataFile],
    dev: DataFile | None,
    self_training: DataFile | None = None,
    *,
    weights: str | None = None,
    further_inputs: Sequence[Input] = (),
    target: Target = "entities",
    treatments: Sequence[Treatment] = (),
) -> Step:
    """`settings` are those that decide the result. The encoder among them counts by its `weights`, not its name."""
    rules: list[object] = [task.types, task.subtypes, task.negative, task.schema]
    if target == "relations":
        rules = [task.relations, sorted(task.symmetric), task.last_label_only, task.given == "pairs"]
    inputs = [Input("task", task.name, fingerprint_of(rules))]
    inputs += [Input("training data", file.path, file.sha256) for file in train]
    for file, treatment in zip(train, treatments, strict=False):
        if treatment != Treatment():
            inputs.append(Input(TREATMENT, file.path, fingerprint_of([file.sha256, treatment])))
    if dev:
        inputs.append(Input("dev data", dev.path, dev.sha256))
    if self_training:
        inputs.append(Input("self-training data", self_training.path, self_training.sha256))
    if settings.get(ENCODER):
        inputs.append(Input(ENCODER, settings[ENCODER], weights))
    others = {name: value for name, value in settings.items() if name != ENCODER}
    if dev:
        others[METRIC] = metric_of(task, target).description
    return Step("train", settings={"system": system} | others, inputs=[*inputs, *further_inputs])
