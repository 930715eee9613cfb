"""Write sentences back as they were read, replacing the cells of some columns."""

import contextlib
import itertools
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from xopen import xopen

from pluggable_parser.core.arrays import Array, Bools, Ints, compute_offsets
from pluggable_parser.core.files import File, name_storage_errors, open_atomic_output
from pluggable_parser.kernels import helper, kernel
from pluggable_parser.treebank.corpus import (
    CELL_INDICES,
    EMPTY,
    FIELDS,
    WORD_COLUMNS,
    Annotation,
    Column,
    Treebank,
)
from pluggable_parser.treebank.formats.cells import has_cell_containing, read_column
from pluggable_parser.treebank.formats.conllu_plus import format_columns_header
from pluggable_parser.treebank.formats.reader import Chunk
from pluggable_parser.treebank.formats.scanner import (
    CELL_COUNT,
    DEPS_CELL,
    MISC_CELL,
    NEWLINE,
    NINE,
    NON_WORD,
    PADDING,
    UNDERSCORE,
    SentenceSpans,
    view_as_uint64,
)
from pluggable_parser.treebank.formats.streams import get_file_name

CONFIDENCE_KEY = "Confidence"
LOW_CONFIDENCE_FLAG = "ToDo=arc"  # accompanies a low confidence; Udapi highlights it

_SENT_ID = re.compile(rb"\n# sent_id = ([0-9]+)")
_COMPRESSIONS: dict[str, Any] = {".gz": "gz", ".bz2": "bz2", ".xz": "xz", ".zst": "zst"}
_NO_LINES = np.empty(0, np.int64)


@contextlib.contextmanager
def open_output(file: File) -> Iterator[Callable[[bytes], None]]:
    """Yield a function that writes bytes to `file`: `-` for stdout, an open file, or a path.

    A path is written atomically, and compressed if its suffix names a compression format.
    """
    with contextlib.ExitStack() as stack:
        stream: Any = sys.stdout.buffer if file == "-" else file
        if isinstance(stream, str | os.PathLike):
            compression = _COMPRESSIONS.get(Path(stream).suffix)
            stream = stack.enter_context(open_atomic_output(stream))
            if compression:
                stream = stack.enter_context(xopen(stream, "wb", threads=0, format=compression))

        def write_bytes(text: bytes) -> None:
            with name_storage_errors("standard output" if file == "-" else get_file_name(file)):
                stream.write(text.decode() if hasattr(stream, "encoding") else text)
                stream.flush()

        yield write_bytes


class _NewCells(NamedTuple):
    """The replacement cells of a chunk's words, as arrays for a kernel."""

    cells: Ints  # shape (column_count,): the indices of the replaced cells, in ascending order
    codes: Ints  # shape (column_count, word_count): indices into `starts`
    text: Array  # the concatenated strings, from `view_as_uint64`
    starts: Ints  # the offset of each string in `text`, followed by the total length


def render_chunk(chunk: Chunk, annotation: Annotation) -> bytes:
    """Return the text of `chunk` with the cells of `annotation`. A negative head becomes `_`."""
    return replace_cells(
        chunk, _build_columns(chunk, annotation), _find_stale_empty_nodes(chunk, annotation)
    )


def _build_columns(chunk: Chunk, annotation: Annotation) -> dict[str, Column]:
    """Return the new cells of the words of `chunk`, for each field that `annotation` changes."""
    predicted_columns, arcs, confidence, is_from_input, *_ = annotation
    head_strings = [EMPTY, *map(str, range(arcs.heads.max(initial=0) + 1))]
    columns = {"head": Column(np.maximum(arcs.heads + 1, 0), head_strings), "deprel": arcs.labels}
    for name, column in predicted_columns.items():
        if is_from_input[name].any():  # such a cell is written back byte for byte
            column = column.with_cells(
                read_column(chunk.lines, chunk.word_lines, CELL_INDICES[name]), is_from_input[name]
            )
        columns[name] = column
    if annotation.stale_deps is not None:
        columns |= _blank_deps(chunk, annotation.stale_deps, annotation.keep_phead)
    if confidence is not None or has_cell_containing(
        chunk.lines, chunk.word_lines, MISC_CELL, CONFIDENCE_KEY
    ):
        misc = columns.get("misc") or read_column(chunk.lines, chunk.word_lines, MISC_CELL)
        columns["misc"] = replace_confidence(misc, confidence, is_from_input.get("head"))
    return columns


def _blank_deps(chunk: Chunk, is_stale: Bools, keep_phead: bool) -> dict[str, Column]:
    """Return the columns that blank DEPS, or PHEAD and PDEPREL, of the words in `is_stale`."""
    lines, word_lines = chunk.lines, chunk.word_lines
    if (lines.text[lines.cells[word_lines, DEPS_CELL]] == UNDERSCORE).all():
        return {}  # a CoNLL-U Plus file without DEPS must not get the column
    blank = Column(np.zeros(len(word_lines), np.int32), [EMPTY])
    # Fast path that decodes no cell: DEPS ends in a label, and PHEAD in a digit or a space.
    if is_stale.all() and (lines.text[lines.cells[word_lines, MISC_CELL] - 2] > NINE).all():
        return {"deps": blank}
    deps = read_column(lines, word_lines, DEPS_CELL)
    has_phead = is_stale & deps.mask_where(is_phead)
    columns = {"deps": deps.with_cells(blank, is_stale & ~has_phead if keep_phead else is_stale)}
    if has_phead.any() and not keep_phead:
        misc = read_column(lines, word_lines, MISC_CELL)
        if (has_phead & misc.is_filled()).any():  # likewise, MISC must not be added
            columns["misc"] = misc.with_cells(misc.map(remove_pdeprel), has_phead)
    return columns


def is_phead(deps: str) -> bool:
    """Return whether the cell `deps` is a bare number, and so is CoNLL-X's PHEAD."""
    return deps.strip(" ").isdecimal()


def remove_pdeprel(misc: str) -> str:
    """Return the cell `misc` without CoNLL-X's PDEPREL: only its `key=value` items remain."""
    return "|".join(item for item in misc.split("|") if "=" in item) or EMPTY


def _find_stale_empty_nodes(chunk: Chunk, annotation: Annotation) -> Array:
    """Return the sorted line indices of the empty nodes that `annotation.stale_deps` removes."""
    if annotation.stale_deps is None:
        return _NO_LINES
    spans = chunk.spans
    line_indices = np.flatnonzero(chunk.lines.kind[: spans.stop.max(initial=0)] == NON_WORD)
    if not len(line_indices):
        return _NO_LINES
    is_empty_node = read_column(chunk.lines, line_indices, 0).mask_where(lambda id: "." in id)
    line_indices = line_indices[is_empty_node]
    first_lines = spans.start[spans.stop.searchsorted(line_indices, side="right")]
    stale_lines: Array = line_indices[
        annotation.stale_deps[chunk.word_lines.searchsorted(first_lines)]
    ]
    return stale_lines


def render_sentences(chunk: Chunk, annotation: Annotation) -> list[tuple[bytes, bytes]]:
    """Render `chunk` with `annotation`; return (comments, remaining lines) for each sentence."""
    removed_lines = _find_stale_empty_nodes(chunk, annotation)
    text = replace_cells(chunk, _build_columns(chunk, annotation), removed_lines)
    lines = iter(text.splitlines(keepends=True))
    kinds = np.delete(chunk.lines.kind, removed_lines)
    starts, stops = (indices - removed_lines.searchsorted(indices) for indices in chunk.spans)
    sentences, header_line_count = [], int(chunk.needs_header)
    for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
        comment_count = int((kinds[start:stop] >= NON_WORD).argmax())
        comments = b"".join(itertools.islice(lines, comment_count + header_line_count))
        sentences.append(
            (comments, b"".join(itertools.islice(lines, stop - start - comment_count + 1)))
        )
        header_line_count = 0
    return sentences


def renumber_sentences(text: bytes, previous_count: int) -> bytes:
    """Add `previous_count` to each `sent_id`, since a worker numbers each chunk from 1."""
    return _SENT_ID.sub(
        lambda match: b"\n# sent_id = %d" % (int(match[1]) + previous_count), b"\n" + text
    )[1:]


def replace_cells(
    chunk: Chunk, columns: Mapping[str, Column], removed_lines: Array = _NO_LINES
) -> bytes:
    """Return the text of `chunk` with the words' cells from `columns`, keyed by `FIELDS` names.

    `removed_lines` has the sorted indices of the lines to omit, none of which may be a word.
    """
    if chunk.plus_table is None:
        cells = {
            cell_index: columns[name] for cell_index, name in enumerate(FIELDS) if name in columns
        }
        text = _splice_cells(chunk, cells, removed_lines)
    else:
        lines = [
            f"{line}\n"
            for line in chunk.plus_table.render_lines(chunk.word_lines.tolist(), columns)
        ]
        for line_index in removed_lines.tolist():
            lines[line_index] = ""
        spans = zip(chunk.spans.start.tolist(), chunk.spans.stop.tolist(), strict=True)
        text = "".join("".join(lines[start:stop]) + "\n" for start, stop in spans).encode()
    header = f"{format_columns_header(map(str.upper, FIELDS))}\n" if chunk.needs_header else ""
    return header.encode() + text + chunk.trailing_comments


def replace_confidence(
    misc: Column, confidence: Array | None, is_input_arc: Bools | None
) -> Column:
    """Return `misc` with each word's `confidence`, unless that is NaN.

    An existing confidence is removed, except where `is_input_arc` is true and there is no new one.
    """
    # Operations 0 to 1000 set that confidence, in thousandths. Each distinct pair of a MISC value
    # and an operation is formatted once.
    drop_code, keep_code = 1001, 1002
    operations = (
        np.full(len(misc.codes), drop_code)
        if is_input_arc is None
        else np.where(is_input_arc, keep_code, drop_code)
    )
    if confidence is not None:
        operations = np.where(np.isnan(confidence), operations, np.round(1000 * confidence))
    pairs, codes = np.unique(
        misc.codes * np.int64(keep_code + 1) + operations.astype(np.int64), return_inverse=True
    )
    values = []
    for code, operation in (divmod(pair, keep_code + 1) for pair in pairs.tolist()):
        items = misc.values[code].split("|")
        if operation != keep_code:
            items = [
                item
                for item in items
                if not item.lstrip(" ").startswith(f"{CONFIDENCE_KEY}=")
                and item != LOW_CONFIDENCE_FLAG
            ]
        if operation < drop_code:
            items = [item.rstrip(" ") for item in items if item.strip(" ") != EMPTY]
            items.append(f"{CONFIDENCE_KEY}={operation / 1000:.3f}")
        values.append("|".join(items) or EMPTY)
    return Column(codes.astype(np.int32), values)


def _splice_cells(chunk: Chunk, columns: dict[int, Column], removed_lines: Array) -> bytes:
    """Return the text of `chunk` with the cells from `columns`, keyed by cell index."""
    strings = [value.encode() for column in columns.values() for value in column.values]
    code_offsets = compute_offsets([len(column.values) for column in columns.values()])
    new_cells = _NewCells(
        np.array(list(columns), np.int32),
        np.array([column.codes for column in columns.values()], np.int32) + code_offsets[:-1, None],
        view_as_uint64(np.frombuffer(b"".join([*strings, PADDING]), np.uint8)),
        compute_offsets([len(string) for string in strings]),
    )
    capacity = (
        len(chunk.lines.text)
        + len(chunk.spans.start)
        + np.diff(new_cells.starts).take(new_cells.codes).sum()
    )
    output = np.empty(capacity, np.uint8)
    text, cells = view_as_uint64(chunk.lines.text), chunk.lines.cells
    removed_line_indices = np.append(removed_lines, len(cells))
    byte_count = _render_sentences(
        text,
        cells,
        chunk.spans,
        chunk.word_lines,
        removed_line_indices,
        new_cells,
        view_as_uint64(output),
    )
    return output[:byte_count].tobytes()


@kernel
def _render_sentences(
    text: Array,
    cells: Ints,
    spans: SentenceSpans,
    word_lines: Array,
    removed_line_indices: Array,
    new_cells: _NewCells,
    output: Array,
) -> int:
    """Copy the sentences from `text` to `output`, with `new_cells`. Return the byte count.

    `text` and `output` are from `view_as_uint64`, and `cells` is `ScannedLines.cells`.
    `removed_line_indices` has the sorted indices of the lines to omit, followed by a sentinel above
    all of them.
    """
    byte_count = word_index = removed_index = 0
    for sentence_index in range(len(spans.start)):
        source_offset, stop = cells[spans.start[sentence_index], 0], spans.stop[sentence_index]
        while True:
            line_index = min(word_lines[word_index], stop) if word_index < len(word_lines) else stop
            while removed_line_indices[removed_index] < line_index:
                byte_count = _append_bytes(
                    output,
                    byte_count,
                    text,
                    source_offset,
                    cells[removed_line_indices[removed_index], 0],
                )
                source_offset = cells[removed_line_indices[removed_index], CELL_COUNT]
                removed_index += 1
            if line_index == stop:
                break
            cell_offsets = cells[line_index]
            for column_index, cell_index in enumerate(new_cells.cells):
                # A malformed line may lack the cell.
                if cell_offsets[cell_index] < cell_offsets[CELL_COUNT]:
                    code = new_cells.codes[column_index, word_index]
                    byte_count = _append_bytes(
                        output, byte_count, text, source_offset, cell_offsets[cell_index]
                    )
                    byte_count = _append_bytes(
                        output,
                        byte_count,
                        new_cells.text,
                        new_cells.starts[code],
                        new_cells.starts[code + 1],
                    )
                    source_offset = cell_offsets[cell_index + 1] - 1
            word_index += 1
        byte_count = _append_bytes(
            output, byte_count, text, source_offset, cells[stop - 1, CELL_COUNT]
        )
        output[byte_count] = NEWLINE
        byte_count += 1
    return byte_count


@helper
def _append_bytes(output: Array, byte_count: int, text: Array, start: int, stop: int) -> int:
    """Copy bytes `start:stop` of `text` to `output` at `byte_count`, and return the new count.

    It copies eight bytes at a time. The excess is overwritten by the next copy, or truncated.
    """
    for offset in range(0, stop - start, 8):
        output[np.uint64(byte_count + offset)] = text[np.uint64(start + offset)]
    return byte_count + stop - start


def serialize_treebank(treebank: Treebank) -> bytes:
    """Return `treebank`, whose source text is unavailable, as CoNLL-U word lines."""
    cells = [treebank.columns[name].strings() for name in (*WORD_COLUMNS, "deprel")]
    ends_sentence = np.append(treebank.positions[1:] == 1, True).tolist()
    rows = zip(
        treebank.positions.tolist(), *cells, treebank.heads.tolist(), ends_sentence, strict=True
    )
    return "".join(
        "\t".join(
            [str(word_id), *word_cells, str(head), label, "_\t_\n\n" if is_last else "_\t_\n"]
        )
        for word_id, *word_cells, label, head, is_last in rows
    ).encode()
