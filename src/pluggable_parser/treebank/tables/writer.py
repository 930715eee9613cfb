"""Write a stream of record batches as CSV, TSV, JSON Lines or Parquet."""

import base64
import io
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from pluggable_parser.core.files import File
from pluggable_parser.core.table_formats import (
    FORMULA_PREFIX,
    TABLE_FORMATS,
    escape_formula,
    get_table_format,
)
from pluggable_parser.errors import UserError
from pluggable_parser.treebank.formats.streams import get_file_name
from pluggable_parser.treebank.formats.writer import open_output
from pluggable_parser.treebank.tables.arrays import (
    decode_dictionary_types,
    dump_json,
    format_cell,
    is_string_type,
    make_string_array,
)

_ROW_GROUP_ROWS = 1 << 17
_ROW_GROUP_BYTES = 1 << 25


def write_table(
    batches: Iterable[pa.RecordBatch | Mapping[str, Any]],
    output: File,
    schema: pa.Schema | None = None,
    table_format: str | None = None,
) -> None:
    """Write `batches` to `output`, as `open_output` does, in bounded memory.

    A batch may be a dict of columns. `schema` defaults to that of the first batch, and
    `table_format` to the suffix of `output`.
    """
    table_format = table_format or get_table_format(output)
    if table_format not in TABLE_FORMATS:
        raise UserError(
            "a table's name must end in .csv, .tsv, .jsonl or .parquet, got "
            + get_file_name(output)
        )
    with open_output(output) as write:
        for data in encode_table(batches, table_format, schema):
            write(data)


def encode_table(
    batches: Iterable[pa.RecordBatch | Mapping[str, Any]],
    table_format: str,
    schema: pa.Schema | None = None,
) -> Iterator[bytes]:
    """Yield the content of a file in `table_format` that has the rows of `batches`."""
    record_batches: Iterator[pa.RecordBatch] = (
        batch if isinstance(batch, pa.RecordBatch) else pa.record_batch(dict(batch), schema=schema)
        for batch in batches
    )
    first = next(record_batches, None)
    if first is None:
        first = pa.RecordBatch.from_pylist([], schema=schema)
    record_batches = itertools.chain([first], record_batches)
    if table_format == "parquet":
        yield from _encode_parquet(record_batches, first.schema)
    elif table_format == "jsonl":
        yield from map(_encode_json_lines, record_batches)
    else:
        for index, batch in enumerate(record_batches):
            yield _encode_csv(batch, "," if table_format == "csv" else "\t", index == 0)


def _encode_parquet(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[bytes]:
    import pyarrow.parquet as pq

    sink = _DrainableSink()
    # Dictionary arrays are written in half the time, unless their statistics are computed too.
    plain_columns = [field.name for field in schema if not pa.types.is_dictionary(field.type)]
    with pq.ParquetWriter(
        sink, schema, write_statistics=plain_columns, store_schema=False
    ) as writer:
        # With the actual schema, pandas and Polars would read those columns as categorical.
        stored_schema = base64.b64encode(decode_dictionary_types(schema).serialize())
        writer.add_key_value_metadata({"ARROW:schema": stored_schema})
        row_group, row_count, byte_count = [], 0, 0
        for batch in batches:
            row_group.append(batch)
            row_count, byte_count = row_count + len(batch), byte_count + batch.nbytes
            if row_count >= _ROW_GROUP_ROWS or byte_count >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(row_group).unify_dictionaries())
                row_group, row_count, byte_count = [], 0, 0
                yield sink.drain()
        if row_count:
            writer.write_table(pa.Table.from_batches(row_group).unify_dictionaries())
    yield sink.drain()


class _DrainableSink(io.BytesIO):
    """A buffer that is emptied between writes. pyarrow counts the file offsets itself."""

    def drain(self) -> bytes:
        data = self.getvalue()
        self.seek(0)
        self.truncate()
        return data


def _encode_csv(batch: pa.RecordBatch, delimiter: str, has_header: bool) -> bytes:
    import pyarrow.csv

    escaped = pa.record_batch(
        [*map(_escape_formulas, batch.columns)], [*map(escape_formula, batch.schema.names)]
    )
    sink = io.BytesIO()
    options = pyarrow.csv.WriteOptions(include_header=has_header, delimiter=delimiter)
    pyarrow.csv.write_csv(escaped, sink, options)
    return sink.getvalue()


def _escape_formulas(column: pa.Array) -> pa.Array:
    """Apply `escape_formula` to each cell of `column`. A list or a struct becomes JSON."""
    import pyarrow.compute as pc

    if pa.types.is_dictionary(column.type):
        return _escape_formulas(column.dictionary).take(column.indices)
    if pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type):
        return column
    if not is_string_type(column.type):
        column = make_string_array([*map(format_cell, column.to_pylist())])
    strings = column.cast(pa.large_string()).dictionary_encode()
    escaped = pc.replace_substring_regex(
        strings.dictionary, f"^({FORMULA_PREFIX})", r"'\1", max_replacements=1
    )
    return escaped.take(strings.indices)


def _encode_json_lines(batch: pa.RecordBatch) -> bytes:
    import pyarrow.compute as pc

    if not len(batch):
        return b""
    parts = []
    for index, (name, column) in enumerate(zip(batch.schema.names, batch.columns, strict=True)):
        parts += [f"{',' if index else '{'}{dump_json(name)}:", _to_json_values(column)]
    lines = pc.binary_join_element_wise(
        *parts, "}\n", "", null_handling="replace", null_replacement="null"
    )
    _, _, data = lines.buffers()
    return bytes(data[: pc.sum(pc.binary_length(lines)).as_py()])


def _to_json_values(column: pa.Array) -> pa.Array:
    """Return the JSON text of each cell of `column`. A null may stay null."""
    if pa.types.is_integer(column.type):
        return column.cast(pa.string())
    if is_string_type(column.type):
        column = column.cast(pa.large_string()).dictionary_encode()
    if pa.types.is_dictionary(column.type):  # each distinct value is encoded once
        return _dump_cells(column.dictionary).take(column.indices)
    return _dump_cells(column)


def _dump_cells(column: pa.Array) -> pa.Array:
    return make_string_array([*map(dump_json, column.to_pylist())])
