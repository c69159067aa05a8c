"""The command lines that are shown but not run must at least be ones that the program accepts."""

import re
import shlex

import click
import pytest

from harness.cli import main
from tests.manual.pages import BLOCK, PAGES


def parse(line):
    name, *arguments = shlex.split(line, comments=True)
    return main.commands[name].make_context(name, arguments)


@pytest.mark.parametrize("name", main.commands)
def test_help_ends_with_an_example(harness, name):
    *_, heading, example = harness(f"{name} --help").stdout.splitlines()
    assert heading == "Example:"
    assert parse(example.removeprefix("  harness ")).command.name == name


def test_every_option_is_explained():
    options = [(name, option) for name, command in main.commands.items() for option in command.params]
    assert not [(name, one.name) for name, one in options if isinstance(one, click.Option) and not one.help]


def test_the_lines_that_the_manual_does_not_run():
    blocks = [block for page in PAGES for block in BLOCK.finditer(page.read_text("utf-8")) if block["language"] == "sh"]
    lines = [
        line
        for block in blocks
        for line in re.findall(r"(?:^|\| |-m )harness (.*)", block["text"].replace("\\\n", ""), re.M)
    ]
    assert len(lines) > 20
    for line in lines:
        parse(line)
    with pytest.raises(click.NoSuchOption):
        parse("train --epoch-count 2")
