"""Stream a file as chunks of complete sentences.

`read_input_chunks` splits the decoded text at sentence boundaries. `InputChunk.to_chunk` converts,
scans and repairs it. `Chunk.to_treebank` extracts the requested columns.
"""

import codecs
import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Array
from pluggable_parser.core.files import File
from pluggable_parser.errors import InputError, UserError, format_unknown_name
from pluggable_parser.treebank.corpus import (
    CELL_INDICES,
    EXTRA_COLUMNS,
    FIELDS,
    Column,
    Problem,
    Treebank,
    format_extra_cells,
)
from pluggable_parser.treebank.formats import streams
from pluggable_parser.treebank.formats.cells import read_column
from pluggable_parser.treebank.formats.conllu_plus import (
    ColumnNames,
    PlusTable,
    convert_conllu_plus,
    find_declared_columns,
    reject_conll_2009,
)
from pluggable_parser.treebank.formats.converters import (
    FORMAT_CONVERTERS,
    ConvertedText,
    WrongFormatError,
    convert_tokenized_text,
)
from pluggable_parser.treebank.formats.quoting import find_quoted_cells
from pluggable_parser.treebank.formats.repair import repair_lines
from pluggable_parser.treebank.formats.scanner import (
    CELL_COUNT,
    IRREGULAR,
    MISC_CELL,
    NON_WORD,
    PADDING,
    WORD,
    ScannedLines,
    SentenceSpans,
    find_sentences,
    scan_lines,
)
from pluggable_parser.treebank.formats.streams import get_file_name, read_blocks
from pluggable_parser.treebank.tokens import format_token_cell, make_sparse_column

MAX_LINE_BYTES = 1 << 20
MAX_SENTENCE_BYTES = 1 << 24

_LEADING_BOMS = re.compile(b"^(?:%b)+" % codecs.BOM_UTF8, re.MULTILINE)
_WORD_LINE = re.compile(rb"[0-9]+\t")


@dataclass(frozen=True)
class Chunk:
    """Complete, scanned sentences together with their text, which the writer copies."""

    file: str
    lines: ScannedLines
    spans: SentenceSpans
    line_numbers: Array  # each line's number in the file, from 1
    line_errors: dict[int, str]  # the messages for malformed lines, by line index
    trailing_comments: bytes  # comments after the file's last sentence
    is_paused: bool  # see `streams.Block`
    declared_columns: ColumnNames | None = None  # from a `# global.columns` line
    plus_table: PlusTable | None = None  # the original lines, if the columns are not CoNLL-U's
    needs_header: bool = False  # it declares no columns, and follows a file with non-standard ones

    @cached_property
    def word_lines(self) -> Array:
        """The line index of each word. A malformed line counts as a word, to keep files aligned."""
        stop = self.spans.stop[-1] if len(self.spans.stop) else 0
        return np.flatnonzero(self.lines.kind[:stop] >= WORD)

    def to_treebank(self, columns: Iterable[str]) -> Treebank:
        """Return the sentences as a treebank with `columns`, recording their problems."""
        word_lines = self.word_lines
        treebank = Treebank(
            starts=np.append(word_lines.searchsorted(self.spans.start), len(word_lines)).astype(
                np.int32
            ),
            columns={name: self._read_column(name).normalize_values() for name in columns},
            heads=self.lines.head[word_lines],
            files=Column(np.zeros(len(self.spans.start), np.int32), [self.file]),
            line_numbers=self.line_numbers[word_lines],
        )
        errors_by_word = {
            int(word_lines.searchsorted(line_index)): message
            for line_index, message in self.line_errors.items()
        }
        problems = [
            treebank.make_problem(word_index, message)
            for word_index, message in errors_by_word.items()
            if word_index < len(word_lines)
        ]
        # One wrong ID shifts all later IDs, so only the first in a sentence is reported.
        invalid_sentences = {problem.sentence for problem in problems}
        word_ids = self.lines.number[word_lines]
        for word_index in np.flatnonzero(word_ids != treebank.positions).tolist():
            if treebank.sentence_indices[word_index] not in invalid_sentences:
                message = (
                    f"the ID is {word_ids[word_index]}, expected {treebank.positions[word_index]}"
                )
                problems.append(treebank.make_problem(word_index, message))
                invalid_sentences.add(problems[-1].sentence)
        problems += (
            problem
            for problem in self._find_misplaced_tokens(treebank)
            if problem.sentence not in invalid_sentences
        )
        return replace(treebank, problems=problems)

    def _read_column(self, name: str) -> Column:
        """Return the column `name`: a standard column, `EXTRA_COLUMNS`, `comments` or `token`."""
        if name in CELL_INDICES:
            return read_column(self.lines, self.word_lines, CELL_INDICES[name])
        if name == EXTRA_COLUMNS:
            if not self.plus_table:
                return make_sparse_column(len(self.word_lines), ())
            get_cells = self.plus_table.get_extra_cells
            extra_cells = [
                format_extra_cells({} if line_index in self.line_errors else get_cells(line_index))
                for line_index in self.word_lines.tolist()
            ]
            return Column.of(extra_cells)
        if name == "comments":
            first_words = self.word_lines.searchsorted(self.spans.start)
            offsets = self.lines.cells[
                [self.spans.start, self.word_lines[first_words]], 0
            ].T.tolist()
            texts = (self.lines.text[start:stop].tobytes().decode() for start, stop in offsets)
            cells = zip(first_words.tolist(), texts, strict=True)
            return make_sparse_column(len(self.word_lines), cells)
        line_indices = np.flatnonzero(self.lines.kind == NON_WORD)
        ids, forms, miscs = (
            read_column(self.lines, line_indices, cell_index).strings()
            for cell_index in (0, 1, MISC_CELL)
        )
        rows = zip(
            self.word_lines.searchsorted(line_indices).tolist(), ids, forms, miscs, strict=True
        )
        tokens = (
            (word_index, format_token_cell(id, form, misc))
            for word_index, id, form, misc in rows
            if "-" in id
        )
        return make_sparse_column(len(self.word_lines), tokens)

    def _find_misplaced_tokens(self, treebank: Treebank) -> Iterator[Problem]:
        """Yield a problem for each out-of-order multiword token or empty node in `treebank`."""
        line_indices = np.flatnonzero(self.lines.kind[: self.spans.stop.max(initial=0)] == NON_WORD)
        sentence_indices = self.spans.stop.searchsorted(line_indices, side="right")
        previous_ids = (
            self.word_lines.searchsorted(line_indices) - treebank.starts[sentence_indices]
        )
        for index in np.flatnonzero(self.lines.number[line_indices] != previous_ids + 1):
            location = f"{self.file}, line {self.line_numbers[line_indices[index]]}"
            yield Problem(
                int(sentence_indices[index]),
                location,
                f"this ID cannot follow word {previous_ids[index]}",
            )


class InputChunk(NamedTuple):
    """Complete sentences, not yet scanned. Splitting is cheap, so scanning is left to a worker."""

    text: bytes
    file: str
    first_line: int
    format: str
    is_paused: bool
    declared_columns: ColumnNames | None
    needs_header: bool = False
    first_comments: str | None = None  # for the text format; see `convert_tokenized_text`

    @property
    def fill_ratio(self) -> float:
        """The size of the text as a fraction of a full block."""
        return len(self.text) / streams.BLOCK_BYTES

    def to_chunk(self) -> Chunk:
        """Convert, scan and repair the text."""
        lines, line_errors, source_lines, table = _scan_input_chunk(self)
        spans, stop_line = find_sentences(lines, at_end=True)
        if self.format != "text":
            line_errors = dict(sorted((line_errors | find_quoted_cells(lines, spans)).items()))
        trailing_comments = _get_trailing_comments(lines, stop_line, self.file, self.first_line)
        return Chunk(
            file=self.file,
            lines=lines,
            spans=spans,
            line_numbers=self.first_line + source_lines,
            line_errors=line_errors,
            trailing_comments=trailing_comments,
            is_paused=self.is_paused,
            declared_columns=self.declared_columns,
            plus_table=table,
            needs_header=self.needs_header,
        )


def read_chunks(file: File, format: str = "conll", encoding: str = "utf-8") -> Iterator[Chunk]:
    """Return an iterator over the scanned chunks of `file`."""
    return map(InputChunk.to_chunk, read_input_chunks(file, format, encoding))


def read_input_chunks(
    file: File, format: str, encoding: str, fill_ratio: float = 1.0
) -> Iterator[InputChunk]:
    """Yield `file` in chunks of about `fill_ratio` blocks that end at sentence boundaries."""
    if format == "raw":
        raise UserError(
            "raw text is untokenised and has no trees; --format raw applies only to parsing"
        )
    if format not in FORMAT_CONVERTERS:
        raise UserError(format_unknown_name("format", format, [*FORMAT_CONVERTERS, "raw"]))
    name, pending_bytes, first_line, declared_columns, line_count = (
        get_file_name(file),
        b"",
        1,
        None,
        0,
    )
    for block in read_blocks(file, encoding, fill_ratio=fill_ratio):
        pending_bytes, line_count = pending_bytes + block.text, block.line_count
        if b"\xef" in pending_bytes and codecs.BOM_UTF8 in pending_bytes:
            pending_bytes = _LEADING_BOMS.sub(b"", pending_bytes)
        if block.is_last and not pending_bytes.endswith(b"\n"):
            pending_bytes, line_count = pending_bytes + b"\n", line_count + 1
        _check_line_lengths(pending_bytes, name, first_line)
        # The columns can change within concatenated files. A chunk ends at each change.
        columns_change = True
        while columns_change:
            stop = end = pending_bytes.rfind(b"\n") + 1
            if format == "conll":
                with _locate_format_errors(name, first_line):
                    declared_columns, stop = find_declared_columns(
                        pending_bytes, end, declared_columns
                    )
            columns_change = stop < end
            input_chunk = InputChunk(
                pending_bytes, name, first_line, format, block.is_paused, declared_columns
            )
            if not (block.is_last or columns_change):
                stop = _find_last_sentence_end(input_chunk, end)
            yield input_chunk._replace(text=pending_bytes[:stop])
            pending_bytes = pending_bytes[stop:]
            first_line = line_count + 1 - pending_bytes.count(b"\n")
        if len(pending_bytes) > MAX_SENTENCE_BYTES:
            limit = f"{MAX_SENTENCE_BYTES >> 20} MB"
            raise InputError(
                f"{name}, line {first_line}: the sentence exceeds the limit of {limit}"
            )


def _find_last_sentence_end(input_chunk: InputChunk, end: int) -> int:
    """Return the offset after the last sentence that is certainly complete.

    The text has complete lines up to the offset `end`. It is scanned only if no blank line near
    `end` follows a word.
    """
    if input_chunk.format == "text":
        return end
    boundary = input_chunk.text.rfind(b"\n\n") + 2
    is_near_end = boundary > 1 and (
        boundary == end or (not input_chunk.is_paused and end - boundary < end // 2)
    )
    # A blank line after a comment does not end a sentence.
    last_line_start = input_chunk.text.rfind(b"\n", 0, boundary - 2) + 1
    if is_near_end and (
        input_chunk.format == "malttab" or _WORD_LINE.match(input_chunk.text, last_line_start)
    ):
        return boundary
    lines = _scan_input_chunk(input_chunk._replace(text=input_chunk.text[:end]))[0]
    stop_line = find_sentences(lines, at_end=False)[1]
    return _find_start_of_last_lines(input_chunk.text, end, len(lines.kind) - stop_line)


def _scan_input_chunk(
    input_chunk: InputChunk,
) -> tuple[ScannedLines, dict[int, str], Array, PlusTable | None]:
    """Scan `input_chunk`; return its lines, errors, source line indices and any `PlusTable`."""
    with _locate_format_errors(input_chunk.file, input_chunk.first_line):
        converted_text, table = _convert_to_conllu(input_chunk)
        lines, line_errors = _scan_and_repair(converted_text)
    source_lines = (
        np.arange(len(lines.kind))
        if converted_text.source_lines is None
        else converted_text.source_lines
    )
    return lines, line_errors, source_lines, table


@contextlib.contextmanager
def _locate_format_errors(name: str, first_line: int) -> Iterator[None]:
    """Re-raise a `WrongFormatError` as an `InputError` with the file `name` and line number."""
    try:
        yield
    except WrongFormatError as error:
        raise InputError(f"{name}, line {first_line + error.line_index}: {error}") from None


def make_chunk(text: bytes, name: str, paused: bool) -> Chunk:
    """Scan `text`, which this package generated and which therefore needs no repair."""
    lines = scan_lines(text)
    spans, _ = find_sentences(lines, at_end=True)
    return Chunk(name, lines, spans, np.arange(1, len(lines.kind) + 1), {}, b"", paused)


def read_joined_chunks(
    files: Iterable[File], format: str = "conll", encoding: str = "utf-8"
) -> Iterator[Chunk]:
    """Return an iterator over the scanned `read_joined_input_chunks` of `files`."""
    return map(InputChunk.to_chunk, read_joined_input_chunks(files, format, encoding))


def read_joined_input_chunks(
    files: Iterable[File], format: str, encoding: str
) -> Iterator[InputChunk]:
    """Yield the chunks of `files` for a single output, in which a header applies until the next."""
    has_custom_columns = False
    for file in files:
        for input_chunk in read_input_chunks(file, format, encoding):
            if input_chunk.declared_columns:
                has_custom_columns = input_chunk.declared_columns != FIELDS
            elif has_custom_columns and len(input_chunk.to_chunk().spans.start):
                input_chunk, has_custom_columns = input_chunk._replace(needs_header=True), False
            yield input_chunk


def _convert_to_conllu(input_chunk: InputChunk) -> tuple[ConvertedText, PlusTable | None]:
    if input_chunk.declared_columns and input_chunk.declared_columns != FIELDS:
        return convert_conllu_plus(input_chunk.text, input_chunk.declared_columns)
    if input_chunk.first_comments is not None:
        return convert_tokenized_text(input_chunk.text, input_chunk.first_comments), None
    return FORMAT_CONVERTERS[input_chunk.format](input_chunk.text), None


def _scan_and_repair(converted_text: ConvertedText) -> tuple[ScannedLines, dict[int, str]]:
    """Return the scanned lines of `converted_text` after repair, and the errors by line index."""
    lines = scan_lines(converted_text.text)
    line_errors = converted_text.line_errors or {}
    irregular_indices = np.flatnonzero(lines.kind == IRREGULAR)
    if len(irregular_indices):
        strings = converted_text.text.decode().split("\n")
        line_errors |= repair_lines(strings, irregular_indices.tolist())
        reject_conll_2009(strings, line_errors)
        lines = scan_lines("\n".join(strings).encode())
    return lines, line_errors


def _get_trailing_comments(
    lines: ScannedLines, start_line: int, name: str, first_line: int
) -> bytes:
    """Return the text from `start_line` on, or raise `InputError` if it contains a token."""
    token_offsets = np.flatnonzero(lines.kind[start_line:] == NON_WORD)
    if len(token_offsets):
        location = f"{name}, line {first_line + start_line + token_offsets[0]}"
        raise InputError(f"{location}: the file ends in a sentence that has no words")
    return lines.text[
        lines.cells[start_line - 1, CELL_COUNT] if start_line else 0 : -len(PADDING)
    ].tobytes()


def _find_start_of_last_lines(text: bytes, end: int, line_count: int) -> int:
    """Return the offset of the last `line_count` lines of `text[:end]`."""
    start = end
    for _ in range(line_count):
        start = text.rfind(b"\n", 0, start - 1) + 1
    return start


def _check_line_lengths(text: bytes, name: str, first_line: int) -> None:
    """Raise `InputError` if a line of `text` is longer than `MAX_LINE_BYTES`."""
    start = 0
    while len(text) - start > MAX_LINE_BYTES:
        newline = text.rfind(b"\n", start, start + MAX_LINE_BYTES + 1)
        if newline < 0:
            line_number = first_line + text.count(b"\n", 0, start)
            raise InputError(
                f"{name}, line {line_number}: "
                f"the line exceeds the limit of {MAX_LINE_BYTES >> 20} MB"
            )
        start = newline + 1
