"""Assign character offsets to the tokens of a CoNLL file.

A token has the offsets in its `TokenRange`, if that range starts after the previous token and is
long enough for the form. Any other token follows the previous one after a space, after a blank line
at the start of a paragraph, or directly if `SpaceAfter=No` or the `# text` comment says so.
"""

from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Array, Bools, Bytes, Ints
from pluggable_parser.kernels import helper, kernel
from pluggable_parser.treebank.formats.scanner import (
    CELL_COUNT,
    COMMENT,
    DASH,
    MISC_CELL,
    NON_WORD,
    SPACE,
    WORD,
    ScannedLines,
    SentenceSpans,
    read_number,
)

_FORM_CELL = 1
_PIPE, _COLON = b"|:"
_NO_SPACE, _TOKEN_RANGE, _TEXT_COMMENT = (
    np.frombuffer(prefix, np.uint8) for prefix in (b"SpaceAfter=No", b"TokenRange=", b"# text =")
)
PARAGRAPH_SEPARATOR = "\n\n"
_PARAGRAPH_GAP = len(PARAGRAPH_SEPARATOR)


class TokenOffsets(NamedTuple):
    """Arrays with one element per word. The words of a multiword token all have its range."""

    start_chars: Array
    end_chars: Array
    token_word_counts: Ints  # at the first word of a token; elsewhere 0
    no_space_after: Bools  # likewise


class TextPosition(NamedTuple):
    """The end of the text of a document so far."""

    offset: int = 0
    gap: int = 0  # the number of spaces before the next token


def compute_token_offsets(
    lines: ScannedLines,
    spans: SentenceSpans,
    starts_document: Bools,
    starts_paragraph: Bools,
    position: TextPosition,
    word_count: int,
) -> tuple[TokenOffsets, TextPosition]:
    """Return the offsets of the words in `spans`, which start at `position`, and their end."""
    offsets = TokenOffsets(
        np.empty(word_count, np.int64),
        np.empty(word_count, np.int64),
        np.zeros(word_count, np.int32),
        np.zeros(word_count, np.bool_),
    )
    end = _fill_offsets(lines, spans, starts_document, starts_paragraph, *position, offsets)
    return offsets, TextPosition(*end)


@kernel
def _fill_offsets(
    lines: ScannedLines,
    spans: SentenceSpans,
    starts_document: Bools,
    starts_paragraph: Bools,
    offset: int,
    gap: int,
    offsets: TokenOffsets,
) -> tuple[int, int]:
    """Fill `offsets`, starting at the position `offset`, `gap`. Return the final position."""
    text, cells = lines.text, lines.cells
    word_index = token_index = start = 0
    for sentence_index in range(len(spans.start)):
        if starts_document[sentence_index]:
            offset = gap = 0
        elif starts_paragraph[sentence_index] and offset:
            gap = _PARAGRAPH_GAP
        comment_offset = -1  # of the unmatched part of `# text`; -1 if it differs from the tokens
        token_line, last_id, first_word = -1, 0, word_index
        for line in range(spans.start[sentence_index], spans.stop[sentence_index]):
            kind = lines.kind[line]
            if kind == COMMENT and _has_prefix(text, cells[line, 0], _TEXT_COMMENT):
                comment_offset = cells[line, 0] + len(_TEXT_COMMENT)
            elif kind == NON_WORD:
                id_end = read_number(text, cells[line, 0])[1]
                if text[id_end] == DASH:
                    token_line, last_id = line, read_number(text, id_end + 1)[0]
            if kind < WORD:
                continue
            if token_line >= 0 or word_index - first_word >= last_id:
                token_cells = cells[line if token_line < 0 else token_line]
                form_start, form_stop = _find_form(text, token_cells)
                if comment_offset >= 0:
                    is_adjacent = text[comment_offset] != SPACE and word_index > first_word
                    comment_offset = _match_form(text, comment_offset, form_start, form_stop)
                    if is_adjacent and comment_offset >= 0:
                        offsets.no_space_after[token_index], gap = True, 0
                length = _count_characters(text, form_start, form_stop)
                no_space_after, start, end = _read_misc(text, token_cells)
                if start < offset or end - start < length:
                    start, end = offset + gap, offset + gap + length
                offset, gap, token_index, token_line = end, 1 - no_space_after, word_index, -1
                offsets.no_space_after[token_index] = no_space_after
            offsets.start_chars[word_index], offsets.end_chars[word_index] = start, offset
            offsets.token_word_counts[token_index] += 1
            word_index += 1
    return offset, gap


@helper
def _has_prefix(text: Bytes, start: int, prefix: Bytes) -> bool:
    """Return whether `prefix`, which has no newline, is at `start` in the padded `text`."""
    length = 0
    while length < len(prefix) and text[start + length] == prefix[length]:
        length += 1
    return length == len(prefix)


@helper
def _find_form(text: Bytes, cells: Ints) -> tuple[int, int]:
    """Return the byte range of a line's FORM without padding. A form of only spaces retains one."""
    start, stop = cells[_FORM_CELL], cells[_FORM_CELL + 1] - 1
    while stop - start > 1 and text[start] == SPACE:
        start += 1
    while stop - start > 1 and text[stop - 1] == SPACE:
        stop -= 1
    return start, stop


@helper
def _match_form(text: Bytes, offset: int, form_start: int, form_stop: int) -> int:
    """Skip spaces and the form at `offset`. Return the offset after it, or -1 if it differs."""
    while text[offset] == SPACE:
        offset += 1
    for form_offset in range(form_start, form_stop):
        if text[np.uint64(offset)] != text[np.uint64(form_offset)]:
            return -1
        offset += 1
    return offset


@helper
def _count_characters(text: Bytes, start: int, stop: int) -> int:
    """Return the number of characters in the UTF-8 bytes `start:stop`."""
    count = 0
    for offset in range(start, stop):
        count += text[np.uint64(offset)] & 0xC0 != 0x80
    return count


@helper
def _read_misc(text: Bytes, cells: Ints) -> tuple[bool, int, int]:
    """Return whether a line's MISC has `SpaceAfter=No`, and its `TokenRange` or else -1, -1."""
    no_space_after, start, end = False, -1, -1
    offset, stop = cells[MISC_CELL], cells[CELL_COUNT] - len(_TOKEN_RANGE)
    while offset < stop:
        if _has_prefix(text, offset, _NO_SPACE):
            no_space_after, offset = True, offset + len(_NO_SPACE)
        elif _has_prefix(text, offset, _TOKEN_RANGE):
            start, offset = read_number(text, offset + len(_TOKEN_RANGE))
            if text[offset] == _COLON:
                end, offset = read_number(text, offset + 1)
        while offset < stop and text[offset] != _PIPE:
            offset += 1
        offset += 1
    return no_space_after, start, end
