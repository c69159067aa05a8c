"""The form in which a command writes its file."""

from pathlib import Path

from scorer import Layout, Task
from scorer.corpus import Form


def layout_for(output: str | Path, asked: Form | None, usual: Layout, task: Task) -> Layout:
    """The form that was asked for, else JSON Lines for a `.jsonl` name, else the usual one."""
    form: Form | None = asked or ("jsonl" if str(output).lower().endswith(".jsonl") else None)
    if form is None:
        return usual
    if form == "jsonl":
        return Layout("jsonl")
    return Layout(form, task.labels if form == "columns" else (), "\t" if form == "flat" else " ", usual.newline)
