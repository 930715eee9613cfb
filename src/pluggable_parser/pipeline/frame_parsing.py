"""Parse a column of a pandas, Polars or Arrow data frame into a word table of the same kind."""

from collections.abc import Iterator
from typing import Any

import narwhals as nw
import numpy as np

from pluggable_parser.core.table_formats import TableColumns
from pluggable_parser.errors import InputError
from pluggable_parser.pipeline.bulk.table_parsing import TableParser
from pluggable_parser.treebank.tables.arrays import decode_dictionary_types, make_number_array
from pluggable_parser.treebank.tables.columns import find_columns
from pluggable_parser.treebank.tables.reader import BATCH_ROWS, TableReader, TextBatch
from pluggable_parser.treebank.tables.word_table import build_word_table

_NAME = "the table"
_ROW_INDEX = "row_index"


def parse_frame(parser: TableParser, native: Any, columns: TableColumns) -> Any:
    """Return the word table of the data frame `native`, as a frame of the same library."""
    import pyarrow as pa  # after `treebank.tables`, which configures it

    if isinstance(native, pa.RecordBatch):
        table = parse_frame(parser, pa.table(native), columns)
        return pa.record_batch([*map(pa.ChunkedArray.combine_chunks, table.columns)], table.schema)
    if isinstance(native, pa.Table):  # pyarrow cannot select the rows of a string view
        fields = (
            field.with_type(pa.large_string()) if field.type == pa.string_view() else field
            for field in native.schema
        )
        native = native.cast(pa.schema(fields))
    frame = _wrap_frame(native)
    indices = find_columns([*map(str, frame.columns)], columns.names, _NAME)
    series = [frame[:, index] for index in indices]
    sources, copied = series[: len(columns.sources)], series[len(columns.sources) :]
    options = parser.pipeline.options
    reader = TableReader(_NAME, columns, options.skip_invalid)

    def read_batches() -> Iterator[TextBatch]:
        for start in range(0, len(frame) or 1, BATCH_ROWS):
            stop = min(start + BATCH_ROWS, len(frame))
            row_indices = pa.record_batch({_ROW_INDEX: make_number_array(np.arange(start, stop))})
            yield reader.read_values(
                [_to_list(cells[start:stop]) for cells in sources], row_indices
            )

    words = parser.parse_to_words(read_batches())
    table = pa.Table.from_batches(build_word_table(words, options.confidence, parser.copied))
    table = table.cast(decode_dictionary_types(table.schema))
    result = nw.from_arrow(table.drop_columns(_ROW_INDEX), backend=frame.implementation)
    # The frame's own library repeats the copied cells, so that their types do not change.
    row_indices = table[_ROW_INDEX].to_numpy()
    repeated = [
        nw.maybe_reset_index(cells[row_indices]).alias(name)
        for name, cells in zip(columns.copied, copied, strict=True)
    ]
    return (result.with_columns(repeated) if repeated else result).to_native()


def _wrap_frame(native: Any) -> nw.DataFrame[Any]:
    try:
        frame: nw.DataFrame[Any] = nw.from_native(native, eager_only=True)
    except TypeError:
        raise InputError(
            f"frame must be a pandas or Polars DataFrame or an Arrow table, got "
            f"{type(native).__name__}. Call collect() on a lazy frame; for a path, use parse_file"
        ) from None
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"{_NAME} has duplicate column names: {error}") from None
    return frame


def _to_list(cells: nw.Series[Any]) -> list[Any]:
    """Return the values of `cells`, with None for each of pandas' missing values."""
    pairs = zip(cells.to_list(), cells.is_null().to_list(), strict=True)
    return [None if is_null else value for value, is_null in pairs]
