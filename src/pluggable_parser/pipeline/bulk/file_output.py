"""Parse input files into one output file, or into one output per input in a directory."""

import hashlib
import logging
import os
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pluggable_parser.core.files import File, check_output_path
from pluggable_parser.core.progress import ProgressCallback
from pluggable_parser.core.table_formats import TableColumns, get_table_format
from pluggable_parser.errors import InputError, UserError
from pluggable_parser.pipeline.bulk.directories import make_parent_directories
from pluggable_parser.pipeline.bulk.document_ids import make_sentence_id_prefix, prefix_sentence_ids
from pluggable_parser.pipeline.bulk.input_chunks import check_readable, split_inputs
from pluggable_parser.pipeline.bulk.resume import Journal, try_hash_file
from pluggable_parser.pipeline.bulk.streaming import parse_input_chunks
from pluggable_parser.pipeline.pipeline import Pipeline
from pluggable_parser.treebank.corpus import Problem
from pluggable_parser.treebank.formats.streams import get_file_name
from pluggable_parser.treebank.formats.writer import open_output, renumber_sentences
from pluggable_parser.treebank.validation import report_skipped

# The modules for tables load pyarrow, so they are imported lazily.
if TYPE_CHECKING:
    from pluggable_parser.treebank.tables.word_table import WordColumns

logger = logging.getLogger(__name__)


class _AllSkippedError(InputError):
    """`skip_invalid` left no sentence of an output."""


@dataclass
class _Counts:
    """The running totals of one output."""

    advance: ProgressCallback
    word_count: int = 0
    sentence_count: int = 0
    skipped_count: int = 0  # of sentences, or of a table's rows

    def add_words(self, word_count: float) -> None:
        self.advance(word_count)
        self.word_count += int(word_count)

    def add_chunk(self, sentence_count: int, word_count: int, skipped: list[Problem]) -> None:
        report_skipped(skipped)
        self.add_words(word_count)
        self.sentence_count += sentence_count
        self.skipped_count += len({problem.sentence for problem in skipped})


@dataclass(frozen=True)
class FileParser:
    """One call of `Parser.parse_file`. Each public method returns the number of words parsed."""

    pipeline: Pipeline
    jobs: int | None
    scheduler: str | None
    advance: ProgressCallback
    columns: TableColumns | None  # if the inputs are tables
    output_format: str

    def write_file(self, files: list[File], output: File, has_document_ids: bool) -> int:
        """Parse `files` into the single file `output`."""
        with open_output(output) as write:
            return self._parse_files(files, write, has_document_ids).word_count

    def write_directory(
        self, inputs: Mapping[Path, File], directory: Path, model_digest: str, resume: bool
    ) -> int:
        """Parse into `directory`. `inputs` maps each output path there to its input."""
        journal = Journal(directory, model_digest, self.pipeline.options, self.columns)
        pending = self._select_pending(inputs, journal, resume)
        make_parent_directories(pending)
        for output in pending:
            check_output_path(output, [inputs[output]])
        word_count = skipped_file_count = 0
        for output, is_outdated in pending.items():
            file, prefix = inputs[output], make_sentence_id_prefix(output.relative_to(directory))
            try:
                if self.columns or check_readable(file, self.pipeline.options):
                    word_count += self._write_recorded(file, output, prefix, journal)
                    continue
            except _AllSkippedError as error:
                logger.warning("Skipped a file: %s: %s", file, error)
            skipped_file_count += 1
            if is_outdated:
                journal.get_record(output)  # raises if the file was edited
                output.unlink()
        if inputs and skipped_file_count == len(inputs):
            raise InputError(
                f"every input file was skipped as unreadable or invalid ({len(inputs):,} in total)"
            )
        return word_count

    def _select_pending(
        self, inputs: Mapping[Path, File], journal: Journal, resume: bool
    ) -> dict[Path, bool]:
        """Return the outputs to write, each with whether an outdated version of it exists."""
        pending = {}
        for output, file in inputs.items():
            if not os.path.lexists(output):
                pending[output] = False
            elif not resume:
                # The user has not named this file, and beside `dev.txt` it may be a treebank.
                raise UserError(
                    f"{output} already exists. Continue an earlier run with --resume, or remove "
                    "the file, or choose another output directory"
                )
            else:
                record, digest = journal.get_record(output), try_hash_file(file)
                has_changed = digest is None or digest != record.input_digest
                if has_changed or (record.skipped_count and not self.pipeline.options.skip_invalid):
                    pending[output] = True
        if resume:
            logger.info("Outputs up to date: %d of %d.", len(inputs) - len(pending), len(inputs))
            for output in sorted(journal.list_outputs() - inputs.keys()):
                logger.warning("%s is from an earlier run, and has no input in this one.", output)
        return pending

    def _write_recorded(self, file: File, output: Path, prefix: str, journal: Journal) -> int:
        """Parse `file` into `output` with `prefix` in each `sent_id`; record it in `journal`."""
        # Hashed first, so that an input that changes during the parse is parsed again on resume.
        input_digest, output_hash = try_hash_file(file), hashlib.sha256()
        with open_output(output) as write:

            def write_and_hash(data: bytes) -> None:
                output_hash.update(data)
                write(data)

            counts = self._parse_files([file], write_and_hash, True, prefix)
            if os.path.lexists(output):  # it may have been created or edited during the run
                journal.get_record(output)
            journal.append_record(
                output, output_hash.hexdigest(), input_digest, counts.skipped_count
            )
        return counts.word_count

    def _parse_files(
        self,
        files: list[File],
        write: Callable[[bytes], None],
        has_document_ids: bool,
        sentence_id_prefix: str = "",
    ) -> _Counts:
        """Parse `files`, and pass each piece of the output to `write`."""
        counts = _Counts(self.advance)
        if self.columns:
            pieces = self._iter_table_output(files, self.columns, has_document_ids, counts)
        elif self.output_format == "conllu":
            pieces = self._iter_conllu(files, has_document_ids, sentence_id_prefix, counts)
        else:
            pieces = self._iter_word_table(files, counts)
        try:
            with closing(pieces):
                for piece in pieces:
                    write(piece)
        except InputError as error:
            if self.columns or not any(map(get_table_format, files)):
                raise
            raise InputError(f"{error}\nFor a table of texts, give --text-column.") from None
        if counts.sentence_count and counts.skipped_count == counts.sentence_count:
            raise _AllSkippedError(
                f"every sentence was skipped as invalid ({counts.skipped_count:,} in total)"
            )
        return counts

    def _iter_conllu(
        self, files: list[File], has_document_ids: bool, sentence_id_prefix: str, counts: _Counts
    ) -> Generator[bytes]:
        """Yield the CoNLL output of each chunk of `files`."""
        generates_ids = self.pipeline.options.format in ("raw", "text")
        input_chunks = split_inputs(self.pipeline, files, has_document_ids)
        with closing(
            parse_input_chunks(self.pipeline, input_chunks, self.jobs, self.scheduler)
        ) as chunks:
            for chunk in chunks:
                conllu = chunk.text
                if generates_ids and counts.sentence_count:
                    conllu = renumber_sentences(conllu, counts.sentence_count)
                if generates_ids and sentence_id_prefix:
                    conllu = prefix_sentence_ids(conllu, sentence_id_prefix)
                counts.add_chunk(chunk.sentence_count, chunk.word_count, chunk.skipped)
                yield conllu

    def _iter_word_table(self, files: list[File], counts: _Counts) -> Generator[bytes]:
        """Yield the encoded word table of `files`, which are not tables."""
        from pluggable_parser.treebank.tables.word_table import build_word_table
        from pluggable_parser.treebank.tables.writer import encode_table

        with closing(self._iter_words(files, counts)) as words:
            batches = build_word_table(words, self.pipeline.options.confidence)
            yield from encode_table(batches, self.output_format)

    def _iter_words(self, files: list[File], counts: _Counts) -> Generator[WordColumns]:
        from pluggable_parser.pipeline.bulk.word_output import parse_raw_files, read_parsed_words

        pipeline = self.pipeline
        if pipeline.options.format == "raw":
            yield from parse_raw_files(pipeline, files, self.jobs, self.scheduler, counts.add_chunk)
            return
        # One file at a time, so that a document without `newdoc id` is named after its file.
        readable = [file for file in files if check_readable(file, pipeline.options)]
        if files and not readable:
            raise InputError(
                f"every input file was skipped as unreadable ({len(files):,} in total)"
            )
        for file in readable:
            conllu = self._iter_conllu([file], False, "", counts)
            yield from read_parsed_words(conllu, get_file_name(file), pipeline.options)

    def _iter_table_output(
        self, files: list[File], columns: TableColumns, has_file_names: bool, counts: _Counts
    ) -> Generator[bytes]:
        """Yield the CoNLL-U or the encoded word table of the tables `files`."""
        from pluggable_parser.pipeline.bulk.table_parsing import TableParser
        from pluggable_parser.treebank.tables.word_table import build_word_table
        from pluggable_parser.treebank.tables.writer import encode_table

        parser = TableParser(self.pipeline, self.jobs, self.scheduler, counts.add_words)
        rows = parser.read_files(files, columns, has_file_names)
        if self.output_format == "conllu":
            yield from parser.parse_to_conllu(rows)
        else:
            with closing(parser.parse_to_words(rows)) as words:
                batches = build_word_table(words, self.pipeline.options.confidence, parser.copied)
                yield from encode_table(batches, self.output_format)
        counts.skipped_count = parser.skipped_count
