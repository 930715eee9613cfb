"""Extract the cells of the word table from a `DocumentBatch`."""

import re

import numpy as np

from pluggable_parser.core.arrays import Array
from pluggable_parser.documents.batch import DocumentBatch
from pluggable_parser.treebank.corpus import WORD_COLUMNS, Column
from pluggable_parser.treebank.formats.writer import CONFIDENCE_KEY
from pluggable_parser.treebank.tables.word_table import WordColumns

_CONFIDENCE_ITEM = re.compile(rf"(?:^|\|) *{CONFIDENCE_KEY}=([0-9]+(?:\.[0-9]+)?) *(?:\||$)")


def extract_word_columns(batch: DocumentBatch, has_confidence: bool) -> WordColumns:
    """Return the columns of `batch` that the word table has."""
    treebank, layout = batch.treebank, batch.word_layout
    cells: dict[str, Column | Array] = {
        "sentence_id": batch.sentence_numbers.repeat(treebank.lengths),
        "word_id": treebank.positions,
        **{name: batch.get_column(name) for name in (*WORD_COLUMNS, "deprel")},
        "head": treebank.heads,
        "start_char": layout.start_chars,
        "end_char": layout.end_chars,
    }
    if has_confidence:
        misc = batch.get_column("misc")
        matches = map(_CONFIDENCE_ITEM.search, misc.values)
        values = np.array([float(match[1]) if match else np.nan for match in matches])
        cells["confidence"] = values[misc.codes]
    document_indices = batch.document_indices.repeat(treebank.lengths)
    return WordColumns(batch.document_ids, batch.first_document_index, document_indices, cells)
