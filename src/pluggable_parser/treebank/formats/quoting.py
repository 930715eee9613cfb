"""Distinguish cells that a spreadsheet has quoted from words that contain quotation marks."""

import re

import numpy as np

from pluggable_parser.core.arrays import Bools
from pluggable_parser.kernels import kernel
from pluggable_parser.treebank.corpus import FIELDS
from pluggable_parser.treebank.formats.scanner import CELL_COUNT, WORD, ScannedLines, SentenceSpans

_QUOTE = ord('"')
_QUOTED = re.compile(r'"([^"]|"")*"')
# These fields can have any value. In the other fields, no valid value starts with a quote.
_FREE_TEXT_FIELDS = ("form", "lemma", "xpos", "misc")
_QUOTED_ITEMS = re.compile(r'"(_|\w+=.*)"')
# Spreadsheets quote a cell that contains a quote, which they double, or a comma or semicolon.
_REQUIRED_QUOTING = re.compile(r'"(.*"".*|(?=.*[,;])[\W\d]+)"')


def format_quoting_error(subject: str) -> str:
    return f"a spreadsheet has put {subject} in quotes; export the file without quoting"


def find_quoted_cells(lines: ScannedLines, spans: SentenceSpans) -> dict[int, str]:
    """Return an error message, by index in `lines`, for each sentence's first quoted cell."""
    is_candidate = np.zeros(len(lines.kind), np.bool_)
    _mark_opening_quotes(lines, is_candidate)
    candidate_lines = np.flatnonzero(is_candidate[: spans.stop.max(initial=0)])
    line_errors = {}
    for sentence_index in np.unique(spans.stop.searchsorted(candidate_lines, side="right")):
        start, stop = int(spans.start[sentence_index]), int(spans.stop[sentence_index])
        text = lines.text[lines.cells[start, 0] : lines.cells[stop - 1, CELL_COUNT]]
        if quoted_cell := _find_first_quoted_cell(text.tobytes().decode().split("\n")):
            line_offset, cell = quoted_cell
            line_errors[start + line_offset] = format_quoting_error(f"the cell {cell[:40]}")
    return line_errors


def _find_first_quoted_cell(lines: list[str]) -> tuple[int, str] | None:
    """Return the line index and the text of the first quoted cell in a sentence's `lines`."""
    comments = "\n".join(line for line in lines if line.startswith("#"))
    cells = [
        (line_index, field, cell)
        for line_index, line in enumerate(lines)
        if line.partition("\t")[0].isdigit()
        for field, cell in zip(FIELDS, line.split("\t"), strict=False)
        if '"' in cell
    ]
    # A spreadsheet escapes every quotation mark, and `# text` has the true spelling of a word.
    all_quoted = all(_QUOTED.fullmatch(cell) for _, _, cell in cells)
    for line_index, field, cell in cells:
        if len(cell) > 2 and _QUOTED.fullmatch(cell):
            is_unambiguous = field not in _FREE_TEXT_FIELDS or (
                field in ("xpos", "misc") and _QUOTED_ITEMS.fullmatch(cell)
            )
            if is_unambiguous or (
                all_quoted and _REQUIRED_QUOTING.fullmatch(cell) and cell not in comments
            ):
                return line_index, cell
    return None


@kernel
def _mark_opening_quotes(lines: ScannedLines, is_candidate: Bools) -> None:
    """Mark the word lines with a cell that starts with a quote and is longer than two bytes."""
    for line_index in range(len(lines.kind)):
        if lines.kind[line_index] == WORD:
            for cell_index in range(1, CELL_COUNT):
                start = lines.cells[line_index, cell_index]
                if (
                    lines.text[np.uint64(start)] == _QUOTE
                    and lines.cells[line_index, cell_index + 1] > start + 3
                ):
                    is_candidate[line_index] = True
