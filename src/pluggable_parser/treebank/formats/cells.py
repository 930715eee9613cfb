"""Read one cell of every word into a `Column`, without creating a Python string per word."""

import numpy as np

from pluggable_parser.core.arrays import Array, Bytes, Ints
from pluggable_parser.core.hashing import HASH_MULTIPLIER
from pluggable_parser.kernels import helper, kernel
from pluggable_parser.treebank.corpus import Column
from pluggable_parser.treebank.formats.scanner import NEWLINE, ScannedLines, view_as_uint64


def read_column(lines: ScannedLines, line_indices: Array, cell_index: int) -> Column:
    """Return cell `cell_index` of the lines `line_indices`, decoding each distinct string once."""
    codes, first_lines = np.empty((2, len(line_indices)), np.int32)
    slots = np.full(1 << (2 * len(line_indices)).bit_length(), -1, np.int32)
    prefixes = np.empty(len(line_indices), np.uint64)
    value_count = _intern_cells(
        view_as_uint64(lines.text),
        lines.cells,
        line_indices,
        cell_index,
        slots,
        prefixes,
        first_lines,
        codes,
    )
    first_lines = first_lines[:value_count]
    buffer = np.empty(
        np.diff(lines.cells[first_lines, cell_index : cell_index + 2]).sum() + value_count, np.uint8
    )
    byte_count = _concatenate_cells(lines, first_lines, cell_index, buffer)
    return Column(codes, buffer[:byte_count].tobytes().decode().split("\n")[:-1])


def has_cell_containing(
    lines: ScannedLines, line_indices: Array, cell_index: int, substring: str
) -> bool:
    """Return whether cell `cell_index` of any of the lines `line_indices` contains `substring`."""
    return _search_cells(
        lines, line_indices, cell_index, np.frombuffer(substring.encode(), np.uint8)
    )


@kernel
def _search_cells(
    lines: ScannedLines, line_indices: Array, cell_index: int, substring: Bytes
) -> bool:
    for line_index in line_indices:
        start, length = _get_cell_span(lines.cells, line_index, cell_index)
        for offset in range(start, start + length - len(substring) + 1):
            match_length = 0
            while (
                match_length < len(substring)
                and lines.text[offset + match_length] == substring[match_length]
            ):
                match_length += 1
            if match_length == len(substring):
                return True
    return False


@kernel
def _intern_cells(
    text: Array,
    cells: Ints,
    line_indices: Array,
    cell_index: int,
    slots: Ints,
    prefixes: Array,
    first_lines: Ints,
    codes: Ints,
) -> int:
    """Fill `codes`, one per line, so that equal strings have equal codes; return their number.

    `text` is from `view_as_uint64`, and `cells` is `ScannedLines.cells`. `slots` is a hash table of
    codes, with -1 for an empty slot. For each code, `first_lines` receives the first line that has
    it, and `prefixes` its first eight bytes. A prefix identifies a shorter string completely,
    because the text has no zero byte.
    """
    value_count = 0
    for word_index, line_index in enumerate(line_indices):
        start, length = _get_cell_span(cells, line_index, cell_index)
        prefix = hash_value = _load_uint64(text, start, length)
        for offset in range(8, length, 8):
            hash_value = hash_value * HASH_MULTIPLIER + _load_uint64(
                text, start + offset, length - offset
            )
        mask = len(slots) - 1
        slot = (
            np.int64(
                ((hash_value ^ (hash_value >> np.uint64(29))) * HASH_MULTIPLIER) >> np.uint64(32)
            )
            & mask
        )
        while slots[slot] >= 0:
            code = slots[slot]
            if prefixes[code] == prefix and (
                length < 8
                or _are_cells_equal(text, cells, cell_index, line_index, first_lines[code])
            ):
                break
            slot = (slot + 1) & mask
        if slots[slot] < 0:
            slots[slot], prefixes[value_count], first_lines[value_count] = (
                value_count,
                prefix,
                line_index,
            )
            value_count += 1
        codes[word_index] = slots[slot]
    return value_count


@kernel
def _concatenate_cells(
    lines: ScannedLines, line_indices: Ints, cell_index: int, output: Bytes
) -> int:
    """Write the cell of each line to `output`, followed by a newline. Return the byte count."""
    byte_count = 0
    for line_index in line_indices:
        start, length = _get_cell_span(lines.cells, line_index, cell_index)
        for offset in range(length):
            output[byte_count + offset] = lines.text[start + offset]
        output[byte_count + length] = NEWLINE
        byte_count += length + 1
    return byte_count


@helper
def _get_cell_span(cells: Ints, line_index: int, cell_index: int) -> tuple[int, int]:
    """Return the byte offset and length of cell `cell_index` in line `line_index`."""
    start = cells[line_index, cell_index]
    return start, max(cells[line_index, cell_index + 1] - 1 - start, 0)


@helper
def _load_uint64(text: Array, start: int, length: int) -> np.uint64:
    """Return the first `min(length, 8)` bytes at `start`, padded with zeros."""
    # The excess bits are shifted out in two halves, because a shift by 64 is undefined.
    half_shift = np.uint64(4 * max(8 - length, 0))
    bits: np.uint64 = text[start] & (~np.uint64(0) >> half_shift >> half_shift)
    return bits


@helper
def _are_cells_equal(
    text: Array, cells: Ints, cell_index: int, line_index: int, other_line_index: int
) -> bool:
    """Compare the cells of two lines, whose first eight bytes are known to be equal."""
    start, length = _get_cell_span(cells, line_index, cell_index)
    other_start, other_length = _get_cell_span(cells, other_line_index, cell_index)
    if length != other_length:
        return False
    for offset in range(8, length, 8):
        if _load_uint64(text, start + offset, length - offset) != _load_uint64(
            text, other_start + offset, length - offset
        ):
            return False
    return True
