"""The run command: from `harness.toml` to the zip, skipping what is done."""

import json
import shlex
from pathlib import Path

import click

from harness.origin import describe, sha256
from harness.packing import submission_name
from harness.workspace import CONFIG, RUNS, SUBMISSIONS, load_config, run_name, same_path
from scorer import Problem, load_task
from scorer.task import DEFAULT

DEFAULT_MEMBERS = ("crf", "globalpointer", "sigmoid")


def step(*words: object) -> None:
    """Show a command as a user would type it, and run it."""
    arguments = [str(word) for word in words]
    click.secho(f"\n$ harness {shlex.join(arguments)}", bold=True)
    click.get_current_context().find_root().command.main(arguments, "harness", standalone_mode=False)


@click.command()
@click.option("--vote", is_flag=True, help="Use the plain majority vote, not the tuned merge.")
def run(vote: bool) -> None:
    """Train the members, tune their merge on dev, and pack the zip.

    The members are harness.toml's [members.NAME] tables, or else crf, globalpointer and sigmoid.
    """
    config = load_config()
    for key in ("train", "test", "team", *([] if vote else ["dev"])):
        if not getattr(config, key):
            raise Problem(CONFIG, None, f"needs `{key}` for `harness run`. Add it.")
    if not vote and any(same_path(config.dev, path) for path in (*config.train_files, config.test)):
        raise Problem(
            CONFIG, None, "has a `dev` that is also train or test, so nothing can be tuned on it. Use --vote."
        )
    prefix = submission_name(str(config.team), load_task(config.task or DEFAULT), "run")
    members = config.members or {name: {} for name in DEFAULT_MEMBERS}
    for name, member in members.items():
        system = [] if "recipe" in member and "system" not in member else ["--system", member.get("system", name)]
        step("train", "--name", run_name(name), *system, "--reuse")
        for source, suffix in ((config.test, ""), *([] if vote else [(config.dev, ".dev")])):
            if not _is_current(SUBMISSIONS / f"{name}{suffix}.jsonl", name, str(source)):
                step("predict", source, "--run", name, *system, "-o", SUBMISSIONS / f"{name}{suffix}.txt")
    if not vote:
        step("tune", *(SUBMISSIONS / f"{name}.dev.jsonl" for name in members), "-o", SUBMISSIONS / "merge.toml")
    inputs = [SUBMISSIONS / f"{name}.{'txt' if vote else 'jsonl'}" for name in members]
    step("ensemble", *inputs, *([] if vote else ["--merge", SUBMISSIONS / "merge.toml"]))
    # Named after its content, so that a new result never replaces a zip that may have been uploaded.
    target = SUBMISSIONS / f"{prefix}-{str(sha256(SUBMISSIONS / 'ensemble.txt'))[:8]}.zip"
    if not target.exists():
        step("submit", SUBMISSIONS / "ensemble.txt", "-o", target)
    step("validate", target)


def _is_current(prediction: Path, name: str, source: str) -> bool:
    """Whether this run, as it is now, made the prediction and its column file from this input, as it is now."""
    wanted = json.loads((RUNS / name / "manifest.json").read_bytes()), sha256(source), "float32"
    origins = [describe(path)["origin"] or {} for path in (prediction, prediction.with_suffix(".txt"))]
    return all((o.get("manifest"), o.get("input", {}).get("sha256"), o.get("precision")) == wanted for o in origins)
