"""The layout of a command's `--help`."""

from collections.abc import Callable

import click


class ReadingOption(click.Option):
    """An option that every command which reads files has, and that is seldom needed."""


class Command(click.Command):
    """A command whose help has its own options first, and ends with an example."""

    example = ""

    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": [], "Options for reading files": []}
        for option in self.get_params(context):
            if isinstance(option, click.Option) and (row := option.get_help_record(context)):
                sections["Options for reading files" if isinstance(option, ReadingOption) else "Options"].append(row)
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)

    def format_epilog(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Example"):
            formatter.write(f"  {self.example}\n")  # it is not wrapped, so that it can be copied


def command(example: str) -> Callable[[Callable[..., None]], Command]:
    def make(function: Callable[..., None]) -> Command:
        made = click.command(cls=Command)(function)
        made.example = example
        return made

    return make
