"""Follow a page of the manual as its reader would, in the demo's folder.

| On the page | What happens |
|---|---|
| A `console` block | Each `$ ` line is run, and the lines under it are its output. `...` stands for lines left out |
| An `sh` block | Nothing is run, since it needs a GPU, licensed data or the network |
| A `python` block | It is run, unless `<!-- not run -->` stands above it |
| `<!-- write PATH -->` or `<!-- append PATH -->` above a block | The block goes into that file |
"""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

from click.testing import CliRunner

from harness.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
OMITTED = "..."
BLOCK = re.compile(
    r"^(?:<!-- (?P<directive>[^\n]*) -->\n)?```(?P<language>\w*)\n(?P<text>.*?)^```$", re.MULTILINE | re.DOTALL
)
COMMAND = re.compile(r"^\$ (?P<line>(?:.*\\\n)*.*)\n(?P<output>(?:(?!\$ ).*\n)*)", re.MULTILINE)
ENCODER = re.compile(r"(?:sentence-transformers/)?[\w-]*MiniLM[\w-]*")
# What depends on the encoder, the machine or the day. A run of numbers is one, since a table may have empty cells.
MASKS = {
    ENCODER.pattern: "ENCODER",
    r"\b(?=[a-f]*\d)[0-9a-f]{8,}\b|(?<=[-:])[a-f]{8}\b": "0",
    r"\\textbf\{(.*?)\}": r"\1",
    r"\b(bf16|fp16|float32)\b": "PRECISION",
    r"[-+]?\d[\d.,]*(e-\d+)?": "0",
    r"-{2,}:?(?!\w)| \*$| \(best so far\)": "",
    r"\s+": " ",
    r"0( 0)+": "0",
    r"\\": "/",
}


@dataclass
class Command:
    """A command with the output that its page shows, and the place of that output in the page's text."""

    line: str
    shown: list[str]
    start: int
    end: int

    @property
    def is_refused(self) -> bool:
        return any(line.startswith("Error:") for line in self.shown)


def commands_of(block: re.Match[str]) -> list[Command]:
    """Return a block's commands. `run` and `demo` print each of their steps after a blank line, and that is output."""
    commands: list[Command] = []
    offset = block.start("text")
    for found in COMMAND.finditer(block["text"]):
        start, end = offset + found.start("output"), offset + found.end("output")
        if commands and commands[-1].shown[-1:] == [""] and re.match(r"harness (run|demo)\b", commands[-1].line):
            commands[-1].shown += found[0].splitlines()
            commands[-1].end = end
        else:
            commands.append(Command(found["line"].replace("\\\n", ""), found["output"].splitlines(), start, end))
    return commands


def copy_of_demo(demo: Path, parent: Path) -> Path:
    """Lay out the demo's folder beside examples/, as it stands in a clone after `make demo`."""
    shutil.copytree(ROOT / "examples", parent / "examples")
    return shutil.copytree(demo, parent / "demo")


def follow(
    text: str, folder: Path, encoder: str | None = None, names: dict[str, object] | None = None
) -> Iterator[tuple[Command, list[str]]]:
    """Do all that a page says, and yield each command with what it printed.

    `encoder` replaces any MiniLM, and the page's Python code runs among `names`.
    """

    def own(words: str) -> str:
        return ENCODER.sub(encoder, words) if encoder else words

    names = {} if names is None else names
    with chdir(folder):
        for block in BLOCK.finditer(text):
            verb, _, path = (block["directive"] or "").partition(" ")
            if verb in ("write", "append"):
                Path(path).parent.mkdir(parents=True, exist_ok=True)
                with Path(path).open(verb[0], encoding="utf-8") as file:
                    file.write(own(block["text"]))
            elif block["language"] == "python" and block["directive"] != "not run":
                exec(own(block["text"]), names)
            elif block["language"] == "console":
                for command in commands_of(block):
                    code, printed = _run(own(command.line))
                    assert bool(code) == command.is_refused, f"$ {command.line}\n{printed}"
                    yield command, [line.rstrip() for line in printed.strip("\n").splitlines()]


def _run(line: str) -> tuple[int, str]:
    program, *arguments = shlex.split(line, comments=True)
    if program == "cd":
        os.chdir(*arguments)
        return 0, ""
    if program == "harness":
        result = CliRunner().invoke(main, arguments, prog_name="harness", catch_exceptions=False)
        return result.exit_code, result.output
    done = subprocess.run([shutil.which("bash") or "bash", "-c", line], capture_output=True, encoding="utf-8")
    return done.returncode, done.stderr + done.stdout


def masked(line: str, encoder: str | None = None) -> str:
    if encoder:
        line = line.replace(encoder, "ENCODER").replace(Path(encoder).name, "ENCODER")
    for pattern, mask in MASKS.items():
        line = re.sub(pattern, mask, line)
    return line.strip()


def differences(shown: list[str], printed: list[str], encoder: str | None = None) -> list[str]:
    """Return the lines that only one side has. Their order is not compared, since a table may be sorted by score."""
    ours = {masked(line): line for line in shown if line != OMITTED}
    theirs = {masked(line, encoder): line for line in printed}
    found = [f"not printed: {line}" for key, line in ours.items() if key and key not in theirs]
    if OMITTED not in shown:
        found += [f"not shown: {line}" for key, line in theirs.items() if key and key not in ours]
    return found
