"""Terminal output. Text from input files is never interpreted as markup or control codes."""

import logging
import re
import sys
from collections.abc import Iterable, Sequence

import click

from pluggable_parser.drawing.escaping import escape_control_characters

_NUMERIC_CELL = re.compile(r"[-+–\d][\d.,±() of]*")


class StderrHandler(logging.Handler):
    """Writes log messages to standard error, with control characters escaped."""

    def emit(self, record: logging.LogRecord) -> None:
        # Not `click.echo`, because rich replaces `sys.stderr` while a progress bar is displayed.
        print(escape_control_characters(record.getMessage()), file=sys.stderr)


def print_table(
    rows: Iterable[Sequence[object]], header: Sequence[str] = (), title: str | None = None
) -> None:
    """Print `rows`, with numeric columns right-aligned and floats rounded to two decimals."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = [list(map(_format_cell, row)) for row in rows]
    table = Table(box=None, show_header=bool(header), pad_edge=False)
    for index in range(len(header or cells[0])):
        is_numeric = all(_NUMERIC_CELL.fullmatch(row[index]) for row in cells)
        name = header[index] if header else ""
        table.add_column(name, justify="right" if is_numeric else "left", overflow="fold")
    for row in cells:
        table.add_row(*map(Text, row))
    console = Console()
    if not console.is_terminal:
        console.width = 120
    if title:
        console.print(Text(escape_control_characters(title), style="bold"))
    with console.capture() as capture:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in capture.get().splitlines()))


def _format_cell(value: object) -> str:
    if value is None:
        return "–"
    if isinstance(value, float):
        return f"{value:,.2f}"
    return f"{value:,}" if type(value) is int else escape_control_characters(str(value))
