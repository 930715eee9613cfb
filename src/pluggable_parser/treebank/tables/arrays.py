"""Convert between Arrow arrays and NumPy arrays or Python strings.

`pa.array` is avoided because its first call imports pandas, if that is installed.
"""

import itertools
import json
import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import pyarrow as pa

from pluggable_parser.core.arrays import Array, Bools

_JSON_ENCODER = json.JSONEncoder(ensure_ascii=False, default=str)


def make_number_array(values: Array, is_valid: Bools | None = None) -> pa.Array:
    """Return `values` as an Arrow array, which is null where `is_valid` is false."""
    buffers = [_make_bitmap(is_valid), pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def make_string_array(values: Sequence[str | None]) -> pa.Array:
    """Return `values` as an Arrow array of type `string`."""
    has_nulls = None in values
    strings = [value or "" for value in values] if has_nulls else cast(Sequence[str], values)
    joined = "".join(strings)
    sizes = map(len, strings if joined.isascii() else map(str.encode, strings))
    offsets = np.fromiter(itertools.chain([0], sizes), np.int64).cumsum()
    is_valid = np.array([value is not None for value in values]) if has_nulls else None
    buffers = [_make_bitmap(is_valid), pa.py_buffer(offsets), pa.py_buffer(joined.encode())]
    return pa.Array.from_buffers(pa.large_string(), len(values), buffers).cast(pa.string())


def make_dictionary_array(
    codes: Array, values: pa.Array, is_valid: Bools | None = None
) -> pa.Array:
    """Return `values[codes]` without copying a value, and null where `is_valid` is false."""
    indices = make_number_array(codes.astype(np.int32, copy=False), is_valid)
    return pa.DictionaryArray.from_arrays(indices, values)


def decode_dictionary_types(schema: pa.Schema) -> pa.Schema:
    """Return `schema` with each dictionary type replaced by the type of its values."""
    return pa.schema(
        field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field
        for field in schema
    )


def take_rows(rows: pa.Array | pa.RecordBatch, indices: Array) -> Any:
    """Return the elements of `rows` at `indices`."""
    return rows.take(make_number_array(indices))


def _make_bitmap(is_valid: Bools | None) -> pa.Buffer | None:
    return None if is_valid is None else pa.py_buffer(np.packbits(is_valid, bitorder="little"))


def is_string_type(data_type: pa.DataType) -> bool:
    """Return whether `data_type` is one of Arrow's three string types."""
    return data_type in (pa.string(), pa.large_string(), pa.string_view())


def dump_json(value: object) -> str:
    """Return `value` as JSON. NaN and infinity become null, and a date becomes a string."""
    is_nonfinite = isinstance(value, float) and not math.isfinite(value)
    return _JSON_ENCODER.encode(None if is_nonfinite else value)


def format_cell(value: object) -> str | None:
    """Return a cell's `value` as text: None for a null or NaN, and JSON for a list or an object."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float) and math.isnan(value):
        return None
    return dump_json(value) if isinstance(value, bool | list | dict) else str(value)
