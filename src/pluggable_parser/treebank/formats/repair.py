"""Normalise irregular CoNLL lines that have exactly one interpretation."""

import re
from collections.abc import Iterable

from pluggable_parser.treebank.formats.quoting import format_quoting_error
from pluggable_parser.treebank.formats.scanner import CELL_COUNT

ID_PATTERN = re.compile(r"[0-9]{1,9}([-.][0-9]{1,9})?")

_VALID_WIDTHS = (6, 8, CELL_COUNT)
_FIRST_ID = re.compile(r"(1|1-[0-9]+|0\.1) ")
_QUOTED_START = re.compile(rf'"({ID_PATTERN.pattern})?"(\t|$)')
_INNER_SPACE = re.compile(r"[^ ] +(?!_( |$))[^ ]")
_SPACING = re.compile(r"[ \t]+")
_WRAPPED_COMMENT_MESSAGE = (
    "this looks like the rest of the comment above it; join the lines, or prefix it with #"
)


def repair_lines(lines: list[str], irregular_indices: Iterable[int]) -> dict[int, str]:
    """Repair the `lines` at `irregular_indices` in place; return the remaining errors by index."""
    rows = {line_index: _split_cells(lines[line_index]) for line_index in irregular_indices}

    def get_width(line_index: int) -> int | None:
        """Return the column count of line `line_index`, or `None` unless it is a word line."""
        if line_index in rows:
            return (
                len(rows[line_index])
                if rows[line_index] and rows[line_index][0].isdigit()
                else None
            )
        is_word = 0 <= line_index < len(lines) and lines[line_index].partition("\t")[0].isdigit()
        return CELL_COUNT if is_word else None

    line_errors = {}
    wrapped_indices = set()
    for line_index, row in rows.items():
        line = lines[line_index].lstrip(" \t")
        if not line or line.startswith("#"):
            lines[line_index] = line
        elif message := _find_line_error(
            line, row, {get_width(line_index - 1), get_width(line_index + 1)} - {None}
        ):
            after_comment = line_index - 1 in wrapped_indices or (
                line_index > 0 and lines[line_index - 1][:1] == "#"
            )
            line_errors[line_index] = describe_malformed_line(line, after_comment) or message
            if line_errors[line_index] == _WRAPPED_COMMENT_MESSAGE:
                wrapped_indices.add(line_index)
        else:
            lines[line_index] = "\t".join(
                [cell or "_" for cell in row] + ["_"] * (CELL_COUNT - len(row))
            )
    return line_errors


def describe_malformed_line(line: str, after_comment: bool) -> str | None:
    """Return a message if `line` results from spreadsheet quoting or a wrapped comment."""
    if line.startswith('"#'):
        return format_quoting_error("this comment")
    if _QUOTED_START.match(line):
        return format_quoting_error("this line's cells")
    if after_comment and "\t" not in line.rstrip("\t") and not _FIRST_ID.match(line):
        return _WRAPPED_COMMENT_MESSAGE
    return None


def _split_cells(line: str) -> list[str]:
    """Split `line` at tabs, or at any whitespace if it has no tab or that yields ten cells."""
    line = line.lstrip(" \t")
    cells = line.split("\t")
    while len(cells) not in _VALID_WIDTHS and len(cells) > 1 and not cells[-1].strip(" "):
        cells.pop()
    if len(cells) not in _VALID_WIDTHS:
        whitespace_cells = _SPACING.split(line.rstrip(" \t"))
        # A space inside the FORM or LEMMA cell may belong to the value, unless `_` follows.
        has_space_in_word = any(_INNER_SPACE.search(cell) for cell in cells[1:3])
        if len(cells) == 1 or (len(whitespace_cells) == CELL_COUNT and not has_space_in_word):
            return whitespace_cells
    return [cells[0].rstrip(" "), *cells[1:]]


def _find_line_error(line: str, cells: list[str], adjacent_widths: set[int | None]) -> str | None:
    """Return the error message for `line`, split into `cells`, or `None` if it is valid."""
    if not ID_PATTERN.fullmatch(cells[0]):
        return (
            f"this is not CoNLL: the line starts with {cells[0][:30]!r}, not a word's ID. "
            "For other formats, use --format raw (plain text), text or malttab"
        )
    if len(cells) not in _VALID_WIDTHS:
        return (
            f"{len(cells)} columns, expected 10 (or 6 or 8), separated by tabs. "
            "Other columns need a `# global.columns` line that names them"
        )
    # A line that is shorter than the adjacent lines may lack any of its cells, and a
    # space-separated line may have been split inside a word.
    is_ambiguous = len(cells) < CELL_COUNT or "\t" not in line
    if is_ambiguous and adjacent_widths and len(cells) not in adjacent_widths:
        return f"{len(cells)} columns, expected {adjacent_widths.pop()} as in the adjacent word"
    return None
