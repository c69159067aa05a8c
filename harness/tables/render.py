"""A table as terminal text, CSV, Markdown, LaTeX or HTML. Users' text stays text in each."""

import csv
import html
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Figure(NamedTuple):
    """A number as it is shown. A plain `str` in a row is text, and gets escaped."""

    shown: str
    bold: bool = False


Cell = str | int | Figure


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    @property
    def numeric(self) -> list[bool]:
        return [any(not isinstance(row[at], str) for row in self.rows) for at in range(len(self.header))]

    def cells(self, escape: Callable[[str], str], bold: str = "{}") -> list[list[str]]:
        """Return the header and the rows as text."""

        def shown(cell: Cell) -> str:
            if isinstance(cell, Figure):
                return bold.format(cell.shown) if cell.bold else cell.shown
            return escape(_visible(cell)) if isinstance(cell, str) else str(cell)

        return [[shown(cell) for cell in row] for row in (self.header, *self.rows)]


def percent(value: float | None, bold: bool = False) -> Figure:
    return Figure("" if value is None else f"{100 * value:.2f}", bold)


def render(tables: Sequence[Table], form: str, signature: str = "") -> str:
    """Return the tables in this form, followed by the signature where the form has a place for one."""
    body = "\n\n".join(RENDERERS[form](table, table.title if len(tables) > 1 else "") for table in tables)
    footer = {"table": "\n\n{}", "markdown": "\n\n`{}`", "latex": "\n% {}", "csv": "", "html": ""}[form]
    return body + (footer.format(signature) if signature else "")


def _visible(text: str) -> str:
    """Control characters would break a row, or drive the terminal."""
    return re.sub("[\x00-\x1f\x7f-\x9f\u2028\u2029]", lambda match: repr(match[0])[1:-1], text)


def _aligned(table: Table, cells: list[list[str]], style: str) -> str:
    from tabulate import tabulate  # JSON output starts quicker without it

    sides = ["right" if numeric else "left" for numeric in table.numeric] if table.rows else None
    return tabulate(cells[1:], cells[0], style, disable_numparse=True, colalign=sides)


def _terminal(table: Table, title: str) -> str:
    return (f"{title}\n" if title else "") + _aligned(table, table.cells(str), "simple")


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text)


def _markdown(table: Table, title: str) -> str:
    cells = table.cells(markdown_text, "**{}**")
    return (f"### {title}\n\n" if title else "") + _aligned(table, cells, "pipe")


def _csv(table: Table, title: str) -> str:
    """A spreadsheet takes a leading apostrophe to mean text. It may also split cells at semicolons."""
    cells = table.cells(lambda text: re.sub(r"(^|;)(?=[\s\"]*[=+\-@])", r"\1'", text))
    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows([[title], *cells] if title else cells)
    return output.getvalue().rstrip("\n")


LATEX_ESCAPES = str.maketrans(
    {mark: "\\" + mark for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    # After a row's end, a bracket or a star would be read as its argument.
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
)


def _latex(table: Table, title: str) -> str:
    cells = table.cells(lambda text: text.translate(LATEX_ESCAPES), r"\textbf{{{}}}")
    header, *rows = (" & ".join(row) + r" \\" for row in cells)
    columns = "".join("r" if numeric else "l" for numeric in table.numeric)
    lines = [
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        header,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join([f"% {title}", *lines] if title else lines)


def _html(table: Table, title: str) -> str:
    header, *rows = table.cells(html.escape, "<b>{}</b>")
    body = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows)
    return f"<table><caption>{html.escape(title)}</caption><tr><th>{'</th><th>'.join(header)}</th></tr>{body}</table>"


RENDERERS = {"table": _terminal, "html": _html, "csv": _csv, "markdown": _markdown, "latex": _latex}
