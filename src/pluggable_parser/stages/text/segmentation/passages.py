"""Split raw text into passages, which can be segmented independently.

A passage ends at a line break that ends a sentence. If there is none for `_MAX_CHARACTERS`, it ends
at a sentence boundary that the segmenter finds. So no result depends on the read block size.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from pluggable_parser.core.files import File
from pluggable_parser.errors import InputError
from pluggable_parser.treebank.formats.converters import reject_conll
from pluggable_parser.treebank.formats.streams import get_file_name, read_blocks

_MAX_CHARACTERS = 1 << 16  # in one passage
_SPLIT_WINDOW_CHARACTERS = 1 << 12  # searched for a sentence boundary, at the end of a long passage
_UP_TO_LAST_BLANK_LINE = re.compile(r"(?s:.*)\n[^\S\n]*\n")
_UP_TO_LAST_LINE_BREAK = re.compile(r"(?s:.*)\n")
_WHITESPACE = re.compile(r"\s+")
_LEADING_BYTE_ORDER_MARKS = re.compile("^\ufeff+", re.MULTILINE)
_INVALID_CHARACTER = re.compile("[\0\ud800-\udfff]")

# Returns the offset at which to split its argument.
SplitFinder = Callable[[str], int]
# Each item is (text, is_last, is_paused).
TextBlocks = Iterable[tuple[str, bool, bool]]


class Passage(NamedTuple):
    """A part of a document that no sentence extends beyond."""

    text: str
    offset: int  # of `text` in its document
    document_id: str  # its `newdoc id`, or empty
    is_first: bool  # in its document
    starts_paragraph: bool  # whether a paragraph break directly precedes its first word
    no_space_after: bool = False  # whether it was split from the next between two non-spaces
    is_last: bool = False
    is_paused: bool = False  # the producer may wait for output before it sends more text


def read_passages(
    file: File, encoding: str, document_id: str, lines: str, find_split: SplitFinder
) -> Iterator[Passage]:
    """Return the passages of `file`. `lines` is the parse option of that name."""

    def decode_blocks() -> TextBlocks:
        is_file_start = True
        for block in read_blocks(file, encoding, keep_line_endings=True):
            text = block.text.decode()
            if is_file_start and text:
                text, is_file_start = text.removeprefix("\ufeff"), False
                reject_conll(text, get_file_name(file), "raw")
            yield text, block.is_last, block.is_paused

    return _iter_passages(decode_blocks(), document_id, lines, find_split)


def split_passages(
    text: object, name: str, lines: str, find_split: SplitFinder
) -> Iterator[Passage]:
    """Return the passages of the string `text`, which `name` identifies in error messages."""
    if not isinstance(text, str):
        raise InputError(f"{name} must be a string, got {type(text).__name__}: {text!r:.60}")
    if match := _INVALID_CHARACTER.search(text):
        raise InputError(
            f"{name} contains {match[0]!r} at offset {match.start()}, which is invalid in CoNLL-U"
        )
    return _iter_passages([(text, True, False)], "", lines, find_split)


def _iter_passages(
    blocks: TextBlocks, document_id: str, lines: str, find_split: SplitFinder
) -> Iterator[Passage]:
    """Yield the passages of one document. There is at least one, even if it is empty."""
    last_break = _UP_TO_LAST_BLANK_LINE if lines == "wrapped" else _UP_TO_LAST_LINE_BREAK
    paragraph_line_break_count = 1 if lines == "paragraphs" else 2
    pending, offset, is_first = "", 0, True
    line_break_count = 0  # since the last word

    def make_passage(text: str, **flags: bool) -> Passage:
        nonlocal offset, is_first, line_break_count
        line_break_count += text.count("\n", 0, len(text) - len(text.lstrip()))
        starts_paragraph = line_break_count >= paragraph_line_break_count
        passage = Passage(text, offset, document_id, is_first, starts_paragraph, **flags)
        if text.strip():
            line_break_count = text.count("\n", len(text.rstrip()))
        offset, is_first = offset + len(text), False
        return passage

    for block, is_last, is_paused in _normalize_line_breaks(blocks):
        text, start = pending + block, 0
        while (is_long := len(text) - start > _MAX_CHARACTERS) or not is_last:
            stop = start + _MAX_CHARACTERS
            # Lengths are counted from a word, as a block may end anywhere in the space before it.
            if match := _WHITESPACE.match(text, start, stop) or last_break.match(text, start, stop):
                stop = match.end()
            elif is_long:
                window_start = stop - _SPLIT_WINDOW_CHARACTERS
                stop = window_start + find_split(text[window_start:stop])
            else:
                break
            no_space_after = len("".join(text[stop - 1 : stop + 1].split())) == 2
            yield make_passage(text[start:stop], no_space_after=no_space_after)
            start = stop
        if is_last or is_paused:
            yield make_passage(
                text[start:] if is_last else "", is_last=is_last, is_paused=is_paused
            )
        pending = text[start:]


def _normalize_line_breaks(blocks: TextBlocks) -> TextBlocks:
    r"""Replace each line break with `\n`, preserving character offsets.

    A byte-order mark at the start of a line, where files were concatenated, becomes a space.
    """
    pending_cr, previous_character = "", "\n"
    for block, is_last, is_paused in blocks:
        text = pending_cr + block
        pending_cr = "\r" if text.endswith("\r") and not is_last else ""  # an LF may follow
        text = previous_character + text.removesuffix(pending_cr).replace("\r\n", " \n")
        for line_break in "\r\x85\u2028\u2029":
            text = text.replace(line_break, "\n")
        previous_character = "\n" if text.rstrip("\ufeff").endswith("\n") else " "
        if "\ufeff" in text:
            text = _LEADING_BYTE_ORDER_MARKS.sub(lambda match: " " * len(match[0]), text)
        yield text[1:], is_last, is_paused
