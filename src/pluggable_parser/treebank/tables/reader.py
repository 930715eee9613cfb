"""Read the texts of a table, with their ids and other columns, in bounded memory."""

import itertools
import logging
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from pluggable_parser.core.files import File
from pluggable_parser.core.table_formats import TableColumns, get_table_format
from pluggable_parser.errors import InputError
from pluggable_parser.treebank.formats.streams import read_blocks
from pluggable_parser.treebank.tables.arrays import (
    format_cell,
    is_string_type,
    make_string_array,
    take_rows,
)
from pluggable_parser.treebank.tables.columns import Row, find_columns
from pluggable_parser.treebank.tables.delimited import read_delimited_rows
from pluggable_parser.treebank.tables.json_lines import read_json_rows

BATCH_ROWS = 1000
_BATCH_CHARACTERS = 1 << 18
_PARQUET_BUFFER_BYTES = 1 << 20
_JSON_START = re.compile(r"\s*(\{|\[\s*(\{|$))")
_SURROGATE = re.compile("[\ud800-\udfff]")

logger = logging.getLogger(__name__)


class TextBatch(NamedTuple):
    """Consecutive rows of a table, without those whose text is blank."""

    table_name: str
    ids: list[str]
    texts: list[str]
    copied: pa.RecordBatch  # the columns `TableColumns.copied`


class TableReader:
    """Reads one table. Without an id column, an id is `id_prefix` and the row's index."""

    def __init__(
        self, name: str, columns: TableColumns, skip_invalid: bool, id_prefix: str = ""
    ) -> None:
        self._name, self._columns = name, columns
        self._skip_invalid, self._id_prefix = skip_invalid, id_prefix
        self.row_count = self.skipped_count = 0

    def read_file(self, file: File, encoding: str) -> Iterator[TextBatch]:
        """Yield at least one batch of `file`. Its suffix, or else its first line, is its format."""
        table_format = get_table_format(file)
        if table_format == "parquet":
            yield from self._read_parquet(str(file))
            return
        lines = _read_lines(file, encoding)
        first_line = next(lines, "")
        is_json = table_format == "jsonl" or (not table_format and _JSON_START.match(first_line))
        read_rows = read_json_rows if is_json else read_delimited_rows
        rows = read_rows(itertools.chain([first_line], lines), self._name, self._columns.names)
        copied_indices = range(len(self._columns.sources), len(self._columns.names))
        for group in _group_rows(map(_check_encodable, rows)):
            copied = [
                make_string_array([None if row.error else row.cells[index] for row in group])
                for index in copied_indices
            ]
            yield self._build_batch(group, pa.record_batch(copied, self._columns.copied))

    def _read_parquet(self, path: str) -> Iterator[TextBatch]:
        import pyarrow.parquet as pq

        try:
            # Given a path, pyarrow would also accept a URI. Its threads would prevent forking.
            with open(path, "rb") as file:
                table = pq.ParquetFile(file, pre_buffer=False, buffer_size=_PARQUET_BUFFER_BYTES)
                schema, source_count = table.schema_arrow, len(self._columns.sources)
                indices = find_columns(schema.names, self._columns.names, self._name)
                names = [schema.names[index] for index in indices]
                empty = pa.record_batch(
                    {name: pa.nulls(0, schema.field(name).type) for name in names}
                )
                batches = table.iter_batches(
                    _select_batch_size(table.metadata),
                    columns=empty.schema.names,
                    use_threads=False,
                )
                for batch in itertools.chain([empty], batches):
                    sources = [batch[name].to_pylist() for name in names[:source_count]]
                    # Libraries differ in their string types, and one output needs one type.
                    copied = [
                        column.cast(pa.string()) if is_string_type(column.type) else column
                        for column in map(batch.column, names[source_count:])
                    ]
                    yield self.read_values(sources, pa.record_batch(copied, self._columns.copied))
        except (OSError, UnicodeError, pa.ArrowException) as error:
            reason = getattr(error, "strerror", None) or f"it is not valid Parquet ({error})"
            raise InputError(f"cannot read {self._name}: {reason}") from None

    def read_values(self, sources: list[list[Any]], copied: pa.RecordBatch) -> TextBatch:
        """Return the next rows, given the Python values in each of `TableColumns.sources`."""
        rows = [
            _check_encodable(_make_row(f"{self._name}, row index {index}", values))
            for index, values in enumerate(zip(*sources, strict=True), self.row_count)
        ]
        return self._build_batch(rows, copied)

    def _build_batch(self, rows: list[Row], copied: pa.RecordBatch) -> TextBatch:
        """Return the valid `rows`, and raise or report an error for each of the others."""
        ids, texts, indices = [], [], []
        for index, row in enumerate(rows):
            if error := row.error or self._find_cell_error(row):
                if not self._skip_invalid:
                    raise InputError(f"{row.location}: {error}")
                logger.warning("Skipped a row: %s: %s", row.location, error)
                self.skipped_count += 1
            elif (text := row.cells[0]) and not text.isspace():
                generated_id = f"{self._id_prefix}{self.row_count + index}"
                ids.append(generated_id if self._columns.id is None else row.cells[1] or "")
                texts.append(text)
                indices.append(index)
        self.row_count += len(rows)
        if copied.num_columns:
            copied = take_rows(copied, np.array(indices, np.int64))
        return TextBatch(self._name, ids, texts, copied)

    def _find_cell_error(self, row: Row) -> str:
        text = row.cells[0] or ""
        if "\0" in text:
            return "the text has a NUL character, which CoNLL-U cannot hold"
        if self._columns.id is not None and not (row.cells[1] or "").strip() and text.strip():
            return f"the row has a text, but its id column {self._columns.id!r} is empty"
        return ""


def _select_batch_size(metadata: Any) -> int:
    """Return the number of rows of a Parquet file that have about `_BATCH_CHARACTERS`."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    row_bytes = max((group.total_byte_size // (group.num_rows or 1) for group in groups), default=0)
    return int(np.clip(_BATCH_CHARACTERS // (row_bytes or 1), 1, BATCH_ROWS))


def _make_row(location: str, values: tuple[object, ...]) -> Row:
    """Return the row whose text and id are `values`, converted to strings."""
    cells = []
    for value in values:
        if isinstance(value, list | tuple | dict | np.ndarray):
            return Row(
                location, [], f"a text or id must be a string or a number, got {value!r:.60}"
            )
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
            value = int(value)  # pandas converts the integers in a column that has a null
        if isinstance(value, bytes):
            value = value.decode(errors="surrogateescape")
        cells.append(format_cell(value))
    return Row(location, cells)


def _check_encodable(row: Row) -> Row:
    """Return `row`, with an error if UTF-8 cannot encode one of its cells."""
    for cell in row.cells:
        if cell and not cell.isascii() and (match := _SURROGATE.search(cell)):
            return row._replace(error=f"a cell is not valid Unicode: it has {match[0]!r}")
    return row


def _read_lines(file: File, encoding: str) -> Iterator[str]:
    """Yield the lines of `file` with their line endings, and without byte-order marks."""
    pending = b""
    for block in read_blocks(file, encoding, keep_line_endings=True):
        lines = (pending + block.text).splitlines(keepends=True)
        pending = lines.pop() if lines and not block.is_last else b""
        yield from (line.decode().removeprefix("\ufeff") for line in lines)


def _group_rows(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Split `rows` into lists of bounded size. The last one may be empty."""
    group, character_count = [], 0
    for row in rows:
        group.append(row)
        character_count += sum(map(len, filter(None, row.cells)))
        if len(group) == BATCH_ROWS or character_count >= _BATCH_CHARACTERS:
            yield group
            group, character_count = [], 0
    yield group
