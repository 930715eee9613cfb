"""Kernels that find the lines, cells and sentences in CoNLL text."""

from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Array, Bytes, Ints
from pluggable_parser.kernels import helper, kernel
from pluggable_parser.treebank.corpus import INVALID_HEAD, NO_HEAD

# Line kinds. NON_WORD is a multiword token or an empty node. IRREGULAR is any line other than a
# blank line, a comment, or ten non-empty cells of which the first is an ID.
BLANK, COMMENT, NON_WORD, WORD, IRREGULAR = range(5)

CELL_COUNT = 10
HEAD_CELL, DEPS_CELL, MISC_CELL = 6, 8, 9
SPACE, TAB, NEWLINE, HASH, DASH, DOT, ZERO, NINE, UNDERSCORE = b" \t\n#-.09_"
PADDING = bytes(8)  # lets any cell be read eight bytes at a time
_MAX_DIGITS = 9


class ScannedLines(NamedTuple):
    """UTF-8 text and its index. All arrays but `text` have one row per line."""

    text: Bytes  # ends in a newline, and then PADDING
    kind: Bytes  # BLANK, COMMENT, NON_WORD, WORD or IRREGULAR
    number: Ints  # the ID of a word; for a NON_WORD line, that of the next word
    head: Ints  # the HEAD, NO_HEAD or INVALID_HEAD
    cells: Ints  # shape (line_count, CELL_COUNT + 1): the offset of each cell, and of the next line


class SentenceSpans(NamedTuple):
    """The range of line indices of each sentence, including comments but not the blank line."""

    start: Ints
    stop: Ints


def scan_lines(text: bytes) -> ScannedLines:
    """Index the lines and cells of `text`, which must be empty or end in a newline."""
    buffer = np.frombuffer(text + PADDING, np.uint8)
    line_count, tab_count = _count_separators(buffer)
    lines = ScannedLines(
        buffer,
        kind=np.empty(line_count, np.uint8),
        number=np.empty(line_count, np.int32),
        head=np.empty(line_count, np.int32),
        cells=np.empty((line_count, CELL_COUNT + 1), np.int32),
    )
    _fill_scanned_lines(lines, np.empty(line_count + tab_count + 1, np.int32))
    return lines


def find_sentences(lines: ScannedLines, at_end: bool) -> tuple[SentenceSpans, int]:
    """Return the spans of the complete sentences, and the index of the first line after them.

    If `at_end`, no more lines follow, so the last sentence is complete without a blank line.
    """
    spans = SentenceSpans(np.empty_like(lines.number), np.empty_like(lines.number))
    sentence_count, stop_line = _fill_sentence_spans(lines, at_end, spans)
    return SentenceSpans(spans.start[:sentence_count], spans.stop[:sentence_count]), stop_line


def view_as_uint64(text: Bytes) -> Array:
    """Return a view whose element `i` is `text[i:i + 8]` as an integer. `text` must be padded."""
    return np.ndarray(len(text) - len(PADDING) + 1, np.dtype("<u8"), text, strides=1)


@kernel
def _count_separators(text: Bytes) -> tuple[int, int]:
    """Return the number of newlines and the number of tabs in `text`."""
    newline_count = tab_count = np.int32(0)
    for offset in range(len(text)):
        newline_count = np.int32(newline_count + (text[offset] == NEWLINE))
        tab_count = np.int32(tab_count + (text[offset] == TAB))
    return int(newline_count), int(tab_count)


@kernel
def _fill_scanned_lines(lines: ScannedLines, cell_offsets: Ints) -> None:
    """Fill the arrays of `lines`. `cell_offsets` is scratch space of separator_count + 1."""
    text = lines.text
    separator_count = np.uint64(0)
    for offset in range(len(text)):
        # Branchless, for speed: each byte writes an entry, which only a tab or newline retains.
        cell_offsets[separator_count] = offset + 1
        separator_count += np.uint64((text[offset] == TAB) | (text[offset] == NEWLINE))
    offset = separator_index = 0
    for line_index in range(len(lines.kind)):
        cells = lines.cells[line_index]
        cells[0] = start = offset
        cell_count = 0
        while cell_count == 0 or text[offset - 1] != NEWLINE:
            cell_count += 1
            offset = cells[min(cell_count, CELL_COUNT)] = cell_offsets[separator_index]
            separator_index += 1
        for cell_index in range(cell_count + 1, CELL_COUNT + 1):
            cells[cell_index] = offset
        if text[start] == NEWLINE:
            lines.kind[line_index] = BLANK
        elif text[start] == HASH:
            lines.kind[line_index] = COMMENT
        else:
            kind, lines.number[line_index] = _read_id(text, start)
            lines.kind[line_index] = (
                kind if cell_count == CELL_COUNT and _are_all_cells_filled(cells) else IRREGULAR
            )
            lines.head[line_index] = (
                _read_head(text, cells[HEAD_CELL]) if cell_count > 7 else NO_HEAD
            )


@helper
def _are_all_cells_filled(cells: Ints) -> bool:
    is_filled = True
    for cell_index in range(CELL_COUNT):
        is_filled &= cells[cell_index + 1] - cells[cell_index] > 1
    return is_filled


@helper
def read_number(text: Bytes, start: int) -> tuple[int, int]:
    """Return the integer at `start`, or -1 if there is none, and the offset after it."""
    number, offset = 0, start
    while ZERO <= text[offset] <= NINE and offset - start < _MAX_DIGITS:
        number = 10 * number + text[offset] - ZERO
        offset += 1
    return (number if offset > start else -1), offset


@helper
def _read_id(text: Bytes, start: int) -> tuple[int, int]:
    """Return the line kind and the `ScannedLines.number` of the ID at `start`."""
    number, offset = read_number(text, start)
    if number >= 0 and text[offset] == TAB:
        return WORD, number
    if number >= 0 and (text[offset] == DASH or text[offset] == DOT):
        second_number, stop = read_number(text, offset + 1)
        if second_number >= 0 and text[stop] == TAB:
            # The empty node 2.1 follows word 2 and so precedes word 3, like the token 3-4.
            return NON_WORD, number + (text[offset] == DOT)
    return IRREGULAR, number


@helper
def _read_head(text: Bytes, cell_offset: int) -> int:
    """Return the HEAD at `cell_offset`, `NO_HEAD` for `_`, or `INVALID_HEAD`."""
    start = cell_offset
    while text[start] == SPACE:
        start += 1
    if text[start] == UNDERSCORE and text[start + 1] == TAB:
        return NO_HEAD
    number, offset = read_number(text, start)
    while text[offset] == SPACE:
        offset += 1
    return number if number >= 0 and text[offset] == TAB else INVALID_HEAD


@kernel
def _fill_sentence_spans(
    lines: ScannedLines, at_end: bool, spans: SentenceSpans
) -> tuple[int, int]:
    """Fill `spans`. Return the sentence count and the index of the first line after them."""
    sentence_count = start = stop = word_count = 0
    previous_id = 0
    for line_index in range(len(lines.kind)):
        kind = lines.kind[line_index]
        # If the blank line is missing, ID 1 starts a sentence. But if the previous sequence resumes
        # after it, the 1 is a typo, so the decision requires the next line.
        restarts = kind >= NON_WORD and lines.number[line_index] == 1 and previous_id > 0
        if restarts and stop == line_index and line_index + 1 < len(lines.kind):
            restarts = (
                lines.kind[line_index + 1] != WORD
                or lines.number[line_index + 1] != previous_id + 2
            )
        elif restarts and stop == line_index and not at_end:
            break
        if word_count and (kind == BLANK or restarts):
            spans.start[sentence_count] = start
            spans.stop[sentence_count] = start = line_index if kind == BLANK else stop
            sentence_count += 1
            word_count = previous_id = 0
        if kind == BLANK and start == line_index:
            start += 1
        elif kind >= NON_WORD:
            stop = line_index + 1
            if kind >= WORD:
                word_count += 1
                previous_id = lines.number[line_index]
    if word_count and at_end:
        spans.start[sentence_count] = start
        spans.stop[sentence_count] = start = len(lines.kind)
        sentence_count += 1
    return sentence_count, start
