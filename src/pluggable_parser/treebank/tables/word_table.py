"""Build the word table, which has one row per syntactic word, from columnar batches."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pluggable_parser.core.arrays import Array
from pluggable_parser.core.table_formats import WORD_TABLE_COLUMNS
from pluggable_parser.errors import InputError
from pluggable_parser.treebank.corpus import EMPTY, Column
from pluggable_parser.treebank.tables.arrays import (
    is_string_type,
    make_dictionary_array,
    make_number_array,
    make_string_array,
    take_rows,
)

_MAX_BATCH_BYTES = 1 << 24  # of the strings that are repeated for each word of a document

_STRING_TYPE = pa.dictionary(pa.int32(), pa.string())
_INTEGER_COLUMNS = ("sentence_id", "word_id", "head", "start_char", "end_char")


class WordColumns(NamedTuple):
    """The cells of a batch of words, in the compact form in which a worker returns them."""

    document_ids: list[str]
    first_document_index: int  # in the whole stream, of `document_ids[0]`
    document_indices: Array  # of each word, into `document_ids`
    cells: dict[str, Column | Array]  # a blank number is negative or NaN


class CopiedRows:
    """The copied columns of the documents that have been read, but not yet written."""

    def __init__(self) -> None:
        self._batches: list[pa.RecordBatch] = []
        self._first_index = 0

    def append_batch(self, batch: pa.RecordBatch, table_name: str) -> None:
        """Add one row per document. The column types must be those of the preceding batches."""
        for field, expected in zip(batch.schema, self.get_fields(), strict=False):
            if field.type != expected.type:
                raise InputError(
                    f"{table_name}: the column {field.name!r} has the type {field.type}, but "
                    f"{expected.type} in the first input. Parse these inputs separately"
                )
        if batch.num_columns:
            self._batches.append(batch)

    def get_fields(self) -> list[pa.Field]:
        """Return the names and types of the columns, once a batch has been added."""
        return list(self._batches[0].schema) if self._batches else []

    def pop_columns(self, first_index: int, count: int) -> list[pa.Array]:
        """Return the cells of `count` documents from `first_index`, and discard those before."""
        if not self._batches:
            return []
        rows = pa.concat_batches(self._batches).slice(first_index - self._first_index)
        self._batches, self._first_index = [rows], first_index
        return list(rows.slice(0, count).columns)


def build_word_table(
    batches: Iterable[WordColumns], has_confidence: bool, copied: CopiedRows | None = None
) -> Iterator[pa.RecordBatch]:
    """Yield at least one record batch, with the `copied` columns after the standard ones."""
    copied = copied or CopiedRows()
    fields = [
        pa.field(name, pa.int64() if name in _INTEGER_COLUMNS else _STRING_TYPE)
        for name in WORD_TABLE_COLUMNS
    ]
    fields += [pa.field("confidence", pa.float64())] * has_confidence
    for words in batches:
        schema = pa.schema([*fields, *copied.get_fields()])
        document_columns = [
            make_string_array(words.document_ids),
            *copied.pop_columns(words.first_document_index, len(words.document_ids)),
        ]
        word_columns = [_to_arrow(words.cells, field) for field in fields[1:]]
        for rows in _split_rows(document_columns, words.document_indices):
            indices = words.document_indices[rows]
            ids = make_dictionary_array(indices, document_columns[0])
            others = [take_rows(column, indices) for column in document_columns[1:]]
            columns = [ids, *(column[rows] for column in word_columns), *others]
            yield pa.RecordBatch.from_arrays(columns, schema=schema)
    schema = pa.schema([*fields, *copied.get_fields()])
    yield pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)


def _to_arrow(cells: dict[str, Column | Array], field: pa.Field) -> pa.Array:
    """Return the column `field` of `cells`, with null for each blank cell."""
    column, forms = cells[field.name], cast(Column, cells["form"])
    if not isinstance(column, Column):
        return make_number_array(column, column >= 0).cast(field.type)
    is_valid = column.mask_where(EMPTY.__ne__)
    if field.name in ("form", "lemma"):  # an underscore is a word, and its own lemma
        is_valid |= ~forms.is_filled()
    return make_dictionary_array(column.codes, make_string_array(column.values), is_valid)


def _split_rows(document_columns: list[pa.Array], document_indices: Array) -> Iterator[slice]:
    """Split the words into ranges whose repeated cells have about `_MAX_BATCH_BYTES`."""
    document_bytes = sum(
        np.array([size or 0 for size in pc.binary_length(column).to_pylist()], np.int64)
        for column in document_columns
        if is_string_type(column.type)
    )
    batch_indices = np.take(document_bytes, document_indices).cumsum() // _MAX_BATCH_BYTES
    starts = np.flatnonzero(np.diff(batch_indices, prepend=-1)).tolist()
    return itertools.starmap(slice, itertools.pairwise([*starts, len(document_indices)]))
