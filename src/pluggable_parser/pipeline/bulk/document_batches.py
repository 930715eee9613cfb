"""Parse a stream of texts into `DocumentBatch` objects, on several cores or machines."""

import itertools
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from pluggable_parser.core.parallel.workers import check_jobs
from pluggable_parser.documents.batch import DocumentBatch, number_sentences
from pluggable_parser.documents.parsed_batch import ParsedBatch
from pluggable_parser.pipeline.bulk.input_chunks import make_sentence_builder
from pluggable_parser.pipeline.bulk.streaming import map_chunks
from pluggable_parser.pipeline.pipeline import Pipeline
from pluggable_parser.stages.text.segmentation.passages import Passage, split_passages
from pluggable_parser.stages.text.segmentation.sentence_builder import (
    RawInputChunk,
    SentenceBuilder,
    group_passages,
)
from pluggable_parser.treebank.corpus import Problem
from pluggable_parser.treebank.validation import report_skipped

# The first groups of documents are small, so that the first result needs little input.
_INITIAL_GROUP_CHARACTERS = (1 << 12, 1 << 15)
_GROUP_CHARACTERS = 900_000  # less than a full `RawInputChunk`, so that a group is not split
_DOCUMENT_OVERHEAD_CHARACTERS = 16  # bounds the number of empty documents in a group


class _TextChunk(NamedTuple):
    """The input of one task."""

    raw: RawInputChunk
    document_ids: list[str]
    first_document_index: int

    @property
    def fill_ratio(self) -> float:
        return self.raw.fill_ratio

    @property
    def is_paused(self) -> bool:
        return False


class _TaskOutput(NamedTuple):
    """The output of one task."""

    # The caller's result. For a batch that continues a document, it is the batch itself, because
    # the worker cannot number its sentences.
    value: Any
    continues_document: bool
    last_sentence_count: int  # of the last document, in this batch
    skipped: list[Problem]


def parse_document_batches[Result](
    pipeline: Pipeline,
    documents: Iterable[tuple[str, str]],
    function: Callable[[ParsedBatch], Result],
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Generator[Result]:
    """Parse `documents`, pairs of an id and a text, and yield `function(batch)` for each batch.

    The results are in input order, and must be picklable. `function` runs in a worker, except on
    a batch that continues a document. An input error is raised after the results that precede it.
    """
    check_jobs(jobs)
    chunks = _split_documents(make_sentence_builder(pipeline), documents)
    outputs = map_chunks(partial(_parse_chunk, function), pipeline, chunks, jobs, scheduler)
    return _collect_results(outputs, function)


def _collect_results[Result](
    outputs: Generator[_TaskOutput], function: Callable[[ParsedBatch], Result]
) -> Generator[Result]:
    previous_count = 0  # of the last document's sentences, in all batches so far
    with closing(outputs):
        for value, continues_document, sentence_count, skipped in outputs:
            report_skipped(skipped)
            if continues_document:
                batch: DocumentBatch = value
                numbers = number_sentences(batch.document_starts, previous_count)
                sentence_count += previous_count if len(batch.document_ids) == 1 else 0
                value = function(replace(value, sentence_numbers=numbers))
            previous_count = sentence_count
            yield value


def _split_documents(
    builder: SentenceBuilder, documents: Iterable[tuple[str, str]]
) -> Iterator[_TextChunk]:
    """Split `documents` into chunks. Only a document that exceeds a chunk spans several."""
    document_count = 0
    for passages in _group_documents(builder, documents):
        for raw in group_passages(passages):
            first, *others = raw.passages
            ids = [first.document_id, *(other.document_id for other in others if other.is_first)]
            document_count -= not first.is_first
            yield _TextChunk(raw, ids, document_count)
            document_count += len(ids)


def _group_documents(
    builder: SentenceBuilder, documents: Iterable[tuple[str, str]]
) -> Iterator[list[Passage]]:
    """Yield the passages of groups of whole documents. Before an error, yield the partial group."""
    limits = itertools.chain(_INITIAL_GROUP_CHARACTERS, itertools.repeat(_GROUP_CHARACTERS))
    group: list[Passage] = []
    free_characters = next(limits)
    try:
        for id, text in documents:
            name = f"the text of document {id!r:.60}" if id else "text"
            passages = split_passages(text, name, builder.options.lines, builder.find_split_offset)
            size = len(text) + _DOCUMENT_OVERHEAD_CHARACTERS
            if group and size > free_characters:
                yield group
                group, free_characters = [], next(limits)
            group += (passage._replace(document_id=id) for passage in passages)
            free_characters -= size
    except Exception:
        yield group
        raise
    yield group


def parse_raw_chunk(pipeline: Pipeline, raw: RawInputChunk) -> tuple[ParsedBatch, list[Problem]]:
    """Segment and annotate `raw`. Return its batch and the skipped sentences.

    Documents are indexed, and sentences numbered, as if `raw` were the first chunk.
    """
    chunk = make_sentence_builder(pipeline).build_chunk(raw)
    (annotation,), skipped = pipeline.annotate(chunk.to_treebank(pipeline.input_columns))
    chunk, layout = chunk.with_annotation(annotation), chunk.layout
    starts = layout.find_document_starts()
    # Without its list of ids, a selection from the batch has nothing of the other documents.
    treebank = replace(chunk.treebank, layout=replace(layout, document_ids=[]))
    batch = ParsedBatch(
        document_ids=layout.document_ids,
        document_starts=starts,
        sentence_numbers=number_sentences(starts),
        continues_document=layout.continues_document,
        chunk=replace(chunk, treebank=treebank),
    )
    return batch, skipped


def _parse_chunk(
    function: Callable[[ParsedBatch], Any], pipeline: Pipeline, text_chunk: _TextChunk
) -> _TaskOutput:
    """Parse `text_chunk`, and apply `function` to its batch. Workers run this."""
    batch, skipped = parse_raw_chunk(pipeline, text_chunk.raw)
    batch = replace(
        batch,
        document_ids=text_chunk.document_ids,
        first_document_index=text_chunk.first_document_index,
    )
    value, starts = batch if batch.continues_document else function(batch), batch.document_starts
    return _TaskOutput(value, batch.continues_document, int(starts[-1] - starts[-2]), skipped)
