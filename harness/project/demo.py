"""The main job on the demo corpus."""

from pathlib import Path

from harness.demo.folder import ENCODER, SYSTEMS, lay_out
from harness.project.analyse import compare, score
from harness.project.command_lines import command_line
from harness.project.ensemble import ensemble
from harness.project.predict import predict
from harness.project.run import Watch
from harness.project.submit import submit, validate
from harness.project.train import train
from harness.project.uploads import Packed
from harness.project.workspace import Workspace


def demo(space: Workspace, *, encoder: str = ENCODER, epochs: int = 6, watch: Watch = lambda step: None) -> Packed:
    """Fill an empty folder with a small model-labelled Arabic corpus, and train, vote, score and pack there."""
    lay_out(space.folder, str(Path(encoder).resolve()) if Path(encoder).is_dir() else encoder, epochs)
    for system in SYSTEMS:
        watch(command_line("train", system=system, force=True))
        watch(train(space, system, force=True))
    for system in SYSTEMS:
        watch(command_line("predict", system=system))
        predict(space, system=system)
    watch(command_line("ensemble", *SYSTEMS, min_votes=2))
    ensemble(space, SYSTEMS, min_votes=2)
    watch(command_line("score", "ensemble", "data/test"))
    watch(score(space, "ensemble", "data/test"))
    watch(command_line("compare", *SYSTEMS, "ensemble", gold="data/test"))
    watch(compare(space, SYSTEMS, "ensemble", gold="data/test"))
    watch(command_line("submit", "ensemble", force=True))
    watch(packed := submit(space, "ensemble", force=True))
    watch(command_line("validate", space.relative(packed.path)))
    watch(validate(space, str(packed.path)))
    return packed
