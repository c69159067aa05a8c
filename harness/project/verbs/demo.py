"""The main job on the demo corpus."""

from pathlib import Path

from harness.demo.folder import SYSTEMS, lay_out
from harness.project.files.uploads import Packed
from harness.project.files.workspace import Workspace
from harness.project.lineage.command_lines import command_line
from harness.project.training.request import Request
from harness.project.verbs.analyse import compare, score
from harness.project.verbs.ensemble import ensemble
from harness.project.verbs.predict import predict
from harness.project.verbs.run.refreshing import Watch
from harness.project.verbs.submit import submit, validate
from harness.project.verbs.train import train


def demo(space: Workspace, *, encoder: str, epochs: int, watch: Watch) -> Packed:
    lay_out(space.folder, str(Path(encoder).resolve()) if Path(encoder).is_dir() else encoder, epochs)
    for system in SYSTEMS:
        watch(command_line("train", system=system, force=True))
        watch(train(space, Request(name=system, system=system, reading=space.reading), force=True))
    for system in SYSTEMS:
        watch(command_line("predict", system=system))
        predict(space, system=system)
    watch(command_line("ensemble", *SYSTEMS, min_votes=2))
    ensemble(space, SYSTEMS, min_votes=2)
    watch(command_line("score", "ensemble", "data/test"))
    watch(score(space, "ensemble", "data/test"))
    watch(command_line("compare", *SYSTEMS, "ensemble", gold="data/test"))
    watch(compare(space, [*SYSTEMS, "ensemble"], "data/test", None, {}))
    watch(command_line("submit", "ensemble", force=True))
    watch(packed := submit(space, "ensemble", force=True))
    watch(command_line("validate", space.relative(packed.path)))
    watch(validate(space, str(packed.path)))
    return packed
