"""Parse the texts of tables, and produce the word table from any input."""

import logging
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from pluggable_parser.core.arrays import Array
from pluggable_parser.core.files import File
from pluggable_parser.core.progress import ProgressCallback
from pluggable_parser.core.table_formats import TableColumns
from pluggable_parser.documents.batch import DocumentBatch
from pluggable_parser.documents.word_columns import extract_word_columns
from pluggable_parser.errors import InputError
from pluggable_parser.pipeline.bulk.document_batches import parse_document_batches
from pluggable_parser.pipeline.bulk.document_ids import make_document_id
from pluggable_parser.pipeline.pipeline import Pipeline
from pluggable_parser.treebank.formats.streams import get_file_name
from pluggable_parser.treebank.tables.arrays import format_cell
from pluggable_parser.treebank.tables.reader import TableReader, TextBatch
from pluggable_parser.treebank.tables.word_table import CopiedRows, WordColumns

_NEWDOC_COMMENT = re.compile(rb"^# newdoc.*\n", re.MULTILINE)
_MAX_TRACKED_IDS = 100_000  # only duplicates of the first ids are reported, to bound memory

logger = logging.getLogger(__name__)


class _RenderedBatch(NamedTuple):
    conllu: bytes
    word_count: int
    first_document_index: int
    new_documents: Array  # the index in the batch of each document with a `newdoc` comment


@dataclass
class TableParser:
    """Parses one stream of table rows. `copied` has their other columns."""

    pipeline: Pipeline
    jobs: int | None
    scheduler: str | None
    advance: ProgressCallback
    copied: CopiedRows = field(default_factory=CopiedRows)
    skipped_count: int = 0  # of rows

    def read_files(
        self, files: list[File], columns: TableColumns, has_file_names: bool
    ) -> Iterator[TextBatch]:
        """Yield the rows of `files`. With `has_file_names`, a generated id is `FILE:INDEX`."""
        options, row_count = self.pipeline.options, 0
        for file in files:
            prefix = f"{make_document_id(file)}:" if has_file_names else ""
            reader = TableReader(get_file_name(file), columns, options.skip_invalid, prefix)
            yield from reader.read_file(file, options.encoding)
            row_count += reader.row_count
            self.skipped_count += reader.skipped_count
        if row_count and self.skipped_count == row_count:
            raise InputError(
                f"every row of {', '.join(map(get_file_name, files))} was skipped as invalid"
            )

    def parse_to_words(self, batches: Iterable[TextBatch]) -> Generator[WordColumns]:
        """Yield the words of the texts in `batches`."""
        extract = partial(extract_word_columns, has_confidence=self.pipeline.options.confidence)
        documents = self._iter_documents(batches)
        with closing(
            parse_document_batches(self.pipeline, documents, extract, self.jobs, self.scheduler)
        ) as results:
            for words in results:
                self.advance(len(words.document_indices))
                yield words

    def parse_to_conllu(self, batches: Iterable[TextBatch]) -> Generator[bytes]:
        """Yield the texts in `batches` as CoNLL-U, with a `meta::` comment for each copied cell."""
        documents = self._iter_documents(batches)
        with closing(
            parse_document_batches(
                self.pipeline, documents, _render_batch, self.jobs, self.scheduler
            )
        ) as results:
            for rendered in results:
                self.advance(rendered.word_count)
                yield self._insert_copied_cells(rendered)

    def _insert_copied_cells(self, rendered: _RenderedBatch) -> bytes:
        count = rendered.new_documents.max(initial=-1) + 1
        columns = self.copied.pop_columns(rendered.first_document_index, count)
        if not columns:
            return rendered.conllu
        names = [column.name for column in self.copied.get_fields()]
        rows = list(zip(*(column.to_pylist() for column in columns), strict=True))
        indices = iter(rendered.new_documents.tolist())

        def append_comments(newdoc: re.Match[bytes]) -> bytes:
            cells = zip(names, map(format_cell, rows[next(indices)]), strict=True)
            comments = (f"# meta::{name} = {cell}" for name, cell in cells if cell and cell.strip())
            return newdoc[0] + "".join(" ".join(line.split()) + "\n" for line in comments).encode()

        return _NEWDOC_COMMENT.sub(append_comments, rendered.conllu)

    def _iter_documents(self, batches: Iterable[TextBatch]) -> Iterator[tuple[str, str]]:
        """Yield each (id, text), record the copied columns, and report the first duplicate id."""
        id_hashes, has_duplicate = set[int](), False
        for batch in batches:
            self.copied.append_batch(batch.copied, batch.table_name)
            for row_id, text in zip(batch.ids, batch.texts, strict=True):
                if not has_duplicate and (has_duplicate := hash(row_id) in id_hashes):
                    logger.warning(
                        "%s: the id %.60r is not unique. Each row is still a separate document.",
                        batch.table_name,
                        row_id,
                    )
                if len(id_hashes) < _MAX_TRACKED_IDS:
                    id_hashes.add(hash(row_id))
                yield row_id, text


def _render_batch(batch: DocumentBatch) -> _RenderedBatch:
    return _RenderedBatch(
        batch.render_conllu(),
        batch.treebank.word_count,
        batch.first_document_index,
        batch.document_indices[batch.sentence_numbers == 1],
    )
