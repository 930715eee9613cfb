"""Split the input files into chunks, and turn each chunk into sentences."""

import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pluggable_parser.core.files import File, is_stream
from pluggable_parser.errors import InputError, UserError
from pluggable_parser.pipeline.bulk.document_ids import make_document_id
from pluggable_parser.pipeline.pipeline import ParsedChunk, Pipeline
from pluggable_parser.stages.options import ParseOptions
from pluggable_parser.treebank.formats.converters import reject_conll
from pluggable_parser.treebank.formats.reader import (
    Chunk,
    InputChunk,
    read_input_chunks,
    read_joined_chunks,
    read_joined_input_chunks,
)
from pluggable_parser.treebank.formats.streams import get_file_name, read_blocks

# The modules for raw text are imported lazily, so that other formats start faster.
if TYPE_CHECKING:
    from pluggable_parser.stages.text.segmentation.sentence_builder import (
        RawInputChunk,
        SentenceBuilder,
    )
    from pluggable_parser.treebank.formats.segmented_text import SegmentedChunk

type AnyInputChunk = InputChunk | RawInputChunk

logger = logging.getLogger(__name__)


def split_inputs(
    pipeline: Pipeline, files: list[File], has_document_ids: bool
) -> Iterator[AnyInputChunk]:
    """Split `files` into chunks for the workers.

    With `has_document_ids`, a `newdoc id` names each file of raw or tokenised text.
    """
    options = pipeline.options
    readable_files = _filter_readable(files, options)
    if options.format == "raw":
        return _split_raw_text(pipeline, readable_files, has_document_ids)
    if options.format == "text":
        return _split_tokenized_text(readable_files, options.encoding, has_document_ids)
    return read_joined_input_chunks(readable_files, options.format, options.encoding)


def check_readable(file: File, options: ParseOptions) -> bool:
    """With `skip_invalid`, report a regular file that cannot be decoded, and return False.

    The whole file is read now, as output that was written before a late error cannot be retracted.
    """
    if not (options.skip_invalid and isinstance(file, str | os.PathLike)):
        return True
    if file == "-" or not os.path.isfile(file) or is_stream(Path(file)):
        return True
    try:
        for index, block in enumerate(read_blocks(file, options.encoding)):
            if index == 0 and options.format in ("raw", "text"):
                reject_conll(
                    block.text.decode(errors="ignore"), get_file_name(file), options.format
                )
    except InputError as error:
        logger.warning("Skipped a file: %s", error)
        return False
    return True


def _filter_readable(files: list[File], options: ParseOptions) -> Iterator[File]:
    """Yield the `files` that pass `check_readable`. Raise `InputError` if none does."""
    has_readable_file = False
    for file in files:
        # Skipping the only file would fail too, so it is read just once.
        if len(files) == 1 or check_readable(file, options):
            has_readable_file = True
            yield file
    if files and not has_readable_file:
        raise InputError(f"every input file was skipped as unreadable ({len(files):,} in total)")


def _split_tokenized_text(
    files: Iterable[File], encoding: str, has_document_ids: bool
) -> Iterator[InputChunk]:
    for file in files:
        header = f"# newdoc id = {make_document_id(file)}\n" if has_document_ids else ""
        for input_chunk in read_input_chunks(file, "text", encoding):
            yield input_chunk._replace(first_comments=header)
            if header and input_chunk.text.decode().strip():
                header = ""


def parse_input_chunk(pipeline: Pipeline, input_chunk: AnyInputChunk) -> ParsedChunk:
    """Parse `input_chunk` with `pipeline` and return the rendered output. Workers run this."""
    if isinstance(input_chunk, InputChunk):
        return pipeline.parse_chunk(input_chunk.to_chunk())
    return pipeline.parse_chunk(make_sentence_builder(pipeline).build_chunk(input_chunk))


def read_sentence_chunks(pipeline: Pipeline, files: list[File]) -> Iterator[Chunk]:
    """Return the sentences of `files`, in any format but raw text, as scanned CoNLL-U."""
    options = pipeline.options
    return read_joined_chunks(_filter_readable(files, options), options.format, options.encoding)


def segment_files(pipeline: Pipeline, files: list[File]) -> Iterator[SegmentedChunk]:
    """Segment the raw text in `files`, each of which is a document."""
    readable_files = _filter_readable(files, pipeline.options)
    input_chunks = _split_raw_text(pipeline, readable_files, len(files) > 1)
    return make_sentence_builder(pipeline).iter_chunks(input_chunks)


def segment_texts(
    pipeline: Pipeline, named_texts: Iterable[tuple[str, object]]
) -> Iterator[SegmentedChunk]:
    """Segment documents, each given as its name in error messages and its text."""
    from pluggable_parser.stages.text.segmentation.passages import split_passages
    from pluggable_parser.stages.text.segmentation.sentence_builder import group_passages

    builder, lines = make_sentence_builder(pipeline), pipeline.options.lines
    passages = (
        passage
        for name, text in named_texts
        for passage in split_passages(text, name, lines, builder.find_split_offset)
    )
    return builder.iter_chunks(group_passages(passages))


def _split_raw_text(
    pipeline: Pipeline, files: Iterable[File], has_document_ids: bool
) -> Iterator[RawInputChunk]:
    from pluggable_parser.stages.text.segmentation.passages import read_passages
    from pluggable_parser.stages.text.segmentation.sentence_builder import group_passages

    builder, options = make_sentence_builder(pipeline), pipeline.options
    documents = ((file, make_document_id(file) if has_document_ids else "") for file in files)
    return group_passages(
        passage
        for file, document_id in documents
        for passage in read_passages(
            file, options.encoding, document_id, options.lines, builder.find_split_offset
        )
    )


def make_sentence_builder(pipeline: Pipeline) -> SentenceBuilder:
    """Return the builder for raw text. Raise `UserError` if `pipeline` has no segmenter."""
    from pluggable_parser.stages.text.segmentation.segmenter import Segmenter
    from pluggable_parser.stages.text.segmentation.sentence_builder import SentenceBuilder

    if not isinstance(segmenter := pipeline.stages[0], Segmenter):
        raise UserError(
            "this model cannot split raw text. Train one with --pipeline or, if the input is "
            "already tokenised, use --format text"
        )
    return SentenceBuilder(segmenter, pipeline.options, pipeline.max_words)
