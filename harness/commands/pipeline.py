"""The run command: from `harness.toml` to the zip, skipping what is done."""

import json
import shlex
from pathlib import Path

import click
import msgspec

from harness.commands.options import Reading
from harness.members import PLAIN, Member, default_members, named_members
from harness.origin import describe, sha256
from harness.packing import submission_name
from harness.workspace import CONFIG, RUNS, SUBMISSIONS, Config, load_config, run_name, same_path
from scorer import Problem, load_task
from scorer.task import DEFAULT


def step(*words: object) -> None:
    """Show a command as a user would type it, and run it."""
    arguments = [str(word) for word in words]
    click.secho(f"\n$ harness {shlex.join(arguments)}", bold=True)
    click.get_current_context().find_root().command.main(arguments, "harness", standalone_mode=False)


@click.command()
@click.option("--vote", is_flag=True, help="The winner's recipe: plain members and their majority vote.")
def run(vote: bool) -> None:
    """Train the members, tune their merge on dev, and pack the zip.

    The members are harness.toml's [members.NAME] tables, or else crf, globalpointer and sigmoid. Where entities have
    capitals, two of those also train on lowercased sentences.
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
    members = _members(config, vote)
    for name, system_name, flags in members:
        system = ["--system", system_name] if system_name else []
        step("train", "--name", run_name(name), *system, *flags, "--reuse")
        for source, suffix in ((config.test, ""), *([] if vote else [(config.dev, ".dev")])):
            if not _is_current(SUBMISSIONS / f"{name}{suffix}.jsonl", name, str(source)):
                step("predict", source, "--run", name, *system, "-o", SUBMISSIONS / f"{name}{suffix}.txt")
    if not vote:
        step("tune", *(SUBMISSIONS / f"{m.name}.dev.jsonl" for m in members), "-o", SUBMISSIONS / "merge.toml")
    inputs = [SUBMISSIONS / f"{member.name}.{'txt' if vote else 'jsonl'}" for member in members]
    step("ensemble", *inputs, *([] if vote else ["--merge", SUBMISSIONS / "merge.toml"]))
    # Named after its content, so that a new result never replaces a zip that may have been uploaded.
    target = SUBMISSIONS / f"{prefix}-{str(sha256(SUBMISSIONS / 'ensemble.txt'))[:8]}.zip"
    if not target.exists():
        step("submit", SUBMISSIONS / "ensemble.txt", "-o", target)
    step("validate", target)


def _members(config: Config, vote: bool) -> list[Member]:
    if config.members or vote or "lowercase" in config.training:
        return named_members(config) or PLAIN
    return default_members(sentence for file in config.train_files for sentence in Reading().read(file, gold=True))


def _is_current(prediction: Path, name: str, source: str) -> bool:
    """Whether this run, as it is now, made the prediction and its column file from this input, as it is now."""
    from systems.run import Run

    wanted = json.loads(msgspec.json.encode(Run(RUNS / name).manifest())), sha256(source), "float32"
    origins = [describe(path)["origin"] or {} for path in (prediction, prediction.with_suffix(".txt"))]
    return all((o.get("manifest"), o.get("input", {}).get("sha256"), o.get("precision")) == wanted for o in origins)
