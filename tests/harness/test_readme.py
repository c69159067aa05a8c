"""The README's examples, in a working folder with a tiny encoder."""

import re
import shutil


def blocks(root, language):
    return re.findall(rf"```{language}\n(.*?)```", (root / "README.md").read_text("utf-8"), re.S)


def test_the_examples_run(project, harness, root, capsys):
    shutil.copytree("gold", "data/test")
    commands = [line.partition("#")[0] for block in blocks(root, "sh") for line in block.splitlines()]
    commands = [line.removeprefix("harness ") for line in commands if line.startswith("harness ")]
    assert len(commands) >= 8
    for line in commands:
        harness(line)
    for block in blocks(root, "python"):
        exec(block, {})
    printed = capsys.readouterr().out
    assert "Span(type='GPE'" in printed
    assert "precision" in printed
