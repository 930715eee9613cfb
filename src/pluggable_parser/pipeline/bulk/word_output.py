"""Produce the cells of the word table from files of raw text, tokenised text or CoNLL."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import cast

from pluggable_parser.core.arrays import Array
from pluggable_parser.core.files import File
from pluggable_parser.documents.conll_batch import read_conll_batches
from pluggable_parser.documents.word_columns import extract_word_columns
from pluggable_parser.pipeline.bulk.document_batches import parse_raw_chunk
from pluggable_parser.pipeline.bulk.input_chunks import split_inputs
from pluggable_parser.pipeline.bulk.streaming import map_chunks
from pluggable_parser.pipeline.pipeline import Pipeline
from pluggable_parser.stages.options import ParseOptions
from pluggable_parser.stages.text.segmentation.sentence_builder import RawInputChunk
from pluggable_parser.treebank.corpus import Problem
from pluggable_parser.treebank.tables.word_table import WordColumns

# Called for each chunk with its sentence count, its word count and its skipped sentences.
type ChunkCallback = Callable[[int, int, list[Problem]], None]


def parse_raw_files(
    pipeline: Pipeline,
    files: list[File],
    jobs: int | None,
    scheduler: str | None,
    on_chunk: ChunkCallback,
) -> Generator[WordColumns]:
    """Yield the words of the raw text in `files`, each of which is a document."""
    chunks = cast(Iterator[RawInputChunk], split_inputs(pipeline, files, has_document_ids=True))
    previous_count = 0  # of the last document's sentences, in all chunks so far
    with closing(map_chunks(_parse_raw_words, pipeline, chunks, jobs, scheduler)) as outputs:
        for words, document_starts, continues_document, skipped in outputs:
            on_chunk(int(document_starts[-1]), len(words.document_indices), skipped)
            previous_count *= continues_document
            cast(Array, words.cells["sentence_id"])[words.document_indices == 0] += previous_count
            previous_count *= len(words.document_ids) == 1
            previous_count += int(document_starts[-1] - document_starts[-2])
            yield words


def _parse_raw_words(
    pipeline: Pipeline, input_chunk: RawInputChunk
) -> tuple[WordColumns, Array, bool, list[Problem]]:
    """Return the words, `document_starts`, `continues_document` and the skipped sentences."""
    batch, skipped = parse_raw_chunk(pipeline, input_chunk)
    words = extract_word_columns(batch, pipeline.options.confidence)
    return words, batch.document_starts, batch.continues_document, skipped


def read_parsed_words(
    conllu: Generator[bytes], name: str, options: ParseOptions
) -> Generator[WordColumns]:
    """Yield the words in the chunks `conllu`, the parse of the file `name`."""
    stream = _ChunkStream(conllu, name)
    # The parser has already reported the invalid sentences, which it copies to `conllu`.
    batches = read_conll_batches(
        cast(File, stream), 0, "conll", "utf-8", options.skip_invalid, logs_skipped=False
    )
    with closing(conllu):
        for batch in batches:
            yield extract_word_columns(batch, options.confidence)
    if stream.error:
        raise stream.error


class _ChunkStream:
    """A file whose `read` returns the next chunk. A reader would misreport the parser's errors."""

    def __init__(self, chunks: Iterator[bytes], name: str) -> None:
        self._chunks, self.name = filter(None, chunks), name
        self.error: Exception | None = None

    def read(self, size: int) -> bytes:
        try:
            return next(self._chunks, b"")
        except Exception as error:
            self.error = error
            return b""
