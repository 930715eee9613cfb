"""Read CoNLL files as a stream of `DocumentBatch` objects."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from pluggable_parser.core.arrays import Array, Bools
from pluggable_parser.core.files import File
from pluggable_parser.documents.batch import DocumentBatch, number_sentences
from pluggable_parser.documents.conll_offsets import (
    TextPosition,
    TokenOffsets,
    compute_token_offsets,
)
from pluggable_parser.errors import InputError
from pluggable_parser.treebank.corpus import CELL_INDICES, Column, Treebank
from pluggable_parser.treebank.formats.cells import read_column
from pluggable_parser.treebank.formats.reader import Chunk, make_chunk, read_chunks
from pluggable_parser.treebank.formats.scanner import (
    CELL_COUNT,
    COMMENT,
    NON_WORD,
    SentenceSpans,
    view_as_uint64,
)
from pluggable_parser.treebank.formats.streams import get_file_name
from pluggable_parser.treebank.text_layout import WordLayout, split_token_range
from pluggable_parser.treebank.validation import (
    find_head_problems,
    report_skipped,
    select_valid_sentences,
)

_CONLL_FILE = re.compile(r"\.conll\w?(\.(gz|bz2|xz|zst))?$", re.IGNORECASE)
_BOUNDARY_COMMENT = re.compile(rb"#\s*new(doc|par)(?:[\s_]+id)?\s*(?:=(.*))?$")
_SENT_ID_COMMENT = re.compile(rb"^#\s*sent_id\s*=(.*)", re.MULTILINE)
_COLUMNS_COMMENT = re.compile(rb"^#\s*global\.columns\s*=.*\n", re.MULTILINE)
_NEWPAR, _SENT_ID, _TEXT = np.frombuffer(b"# newpar# sent_i# text =", "<u8")


@dataclass(frozen=True, eq=False, kw_only=True)
class ConllBatch(DocumentBatch):
    """The scanned lines in `chunk`, from which each column is decoded on first use."""

    chunk: Chunk
    paragraph_mask: Bools
    start_position: TextPosition  # in the first document
    # In a selection from another batch, the offsets cannot be computed from `chunk`.
    selected_offsets: TokenOffsets | None = None

    @cached_property
    def _columns(self) -> dict[str, Column]:
        return {}

    @cached_property
    def _token_offsets(self) -> TokenOffsets:
        return self.selected_offsets or self._compute_offsets(0)[0]

    def compute_end_position(self) -> TextPosition:
        """Return the position after the last sentence of the last document."""
        if self.document_starts[-2] == self.document_starts[-1]:
            return TextPosition()
        return self._compute_offsets(self.document_starts[-2])[1]

    def _compute_offsets(self, first_sentence: int) -> tuple[TokenOffsets, TextPosition]:
        sentences = slice(first_sentence, None)
        return compute_token_offsets(
            self.chunk.lines,
            SentenceSpans._make(lines[sentences] for lines in self.chunk.spans),
            self.sentence_numbers[sentences] == 1,
            self.paragraph_mask[sentences],
            self.start_position,
            self.treebank.word_count - self.treebank.starts[first_sentence],
        )

    @cached_property
    def treebank(self) -> Treebank:
        return self.chunk.to_treebank([])

    @cached_property
    def word_layout(self) -> WordLayout:
        start_chars, end_chars, word_counts, no_space_after = self._token_offsets
        layout = WordLayout(
            start_chars.copy(),
            end_chars.copy(),
            word_counts,
            np.full(len(word_counts), "", object),
            no_space_after,
        )
        lines, forms = self.chunk.lines, self.get_column("form")
        rows = np.flatnonzero(lines.kind == NON_WORD)
        rows = rows[read_column(lines, rows, 0).mask_where(lambda id: "-" in id)]
        tokens = read_column(lines, rows, CELL_INDICES["form"]).map(_strip_form).strings()
        first_words = self.chunk.word_lines.searchsorted(rows).tolist()
        for first_word, token in zip(first_words, tokens, strict=True):
            if first_word < len(word_counts):
                words = range(first_word, first_word + word_counts.item(first_word))
                split_token_range(layout, first_word, token, [*map(forms.get_value, words)])
        return layout

    @property
    def starts_paragraph(self) -> Bools:
        return self.paragraph_mask

    def get_column(self, name: str) -> Column:
        if name not in self._columns:
            column = read_column(self.chunk.lines, self.chunk.word_lines, CELL_INDICES[name])
            # A form is not converted to NFC, because the offsets count its characters.
            self._columns[name] = (
                column.map(_strip_form) if name == "form" else column.normalize_values()
            )
        return self._columns[name]

    def get_sent_id(self, sentence_index: int) -> str | None:
        match = _SENT_ID_COMMENT.search(self.render_sentences([sentence_index]))
        return match[1].decode().strip() if match else None

    def render_conllu(self) -> bytes:
        return self.render_sentences(range(len(self.sentence_numbers)))

    def render_sentences(self, sentence_indices: Iterable[int]) -> bytes:
        lines, spans, sentences = self.chunk.lines, self.chunk.spans, list(sentence_indices)
        starts = lines.cells[spans.start[sentences], 0].tolist()
        stops = lines.cells[spans.stop[sentences] - 1, CELL_COUNT].tolist()
        texts = (lines.text.data[start:stop] for start, stop in zip(starts, stops, strict=True))
        text = b"\n".join([*texts, b""])
        # The lines of CoNLL-U Plus have been converted, so its header no longer describes them.
        return _COLUMNS_COMMENT.sub(b"", text) if self.chunk.plus_table else text

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # For a writable text, numba would compile the kernels a second time.
        self.chunk.lines.text.flags.writeable = False

    def _with_sentence_data(self, sentences: Array) -> Self:
        words = self.treebank.get_word_indices(sentences)
        return replace(
            self,
            chunk=make_chunk(self.render_sentences(sentences), self.chunk.file, False),
            paragraph_mask=self.paragraph_mask[sentences],
            selected_offsets=TokenOffsets._make(array[words] for array in self._token_offsets),
        )


def _strip_form(form: str) -> str:
    return form.strip(" ") or " "


def read_conll_batches(
    file: File,
    first_document_index: int,
    format: str,
    encoding: str,
    skip_invalid: bool,
    *,
    logs_skipped: bool = True,
) -> Iterator[DocumentBatch]:
    """Yield the batches of `file`, or of each CoNLL file in and below it if it is a directory.

    Their heads are blank or in range, and form no cycle.
    """
    for path in expand_directory(file):
        for batch in _iter_file_batches(path, first_document_index, format, encoding):
            treebank = batch.treebank
            if problems := sorted([*treebank.problems, *find_head_problems(treebank)]):
                valid_sentences = select_valid_sentences(treebank, problems, skip_invalid)
                if logs_skipped:
                    report_skipped(problems)
                yield batch.select_sentences(valid_sentences)
            else:
                yield batch
        first_document_index = batch.stop_document_index


def expand_directory(file: File) -> Iterable[File]:
    """Return the CoNLL files in and below `file` if it is a directory, or else only `file`."""
    if not isinstance(file, str | os.PathLike) or file == "-" or not os.path.isdir(file):
        return [file]
    paths = sorted(
        path
        for path in Path(file).rglob("*")
        if _CONLL_FILE.search(path.name)
        and not any(part.startswith(".") for part in path.relative_to(file).parts)
        and not path.is_dir()
    )
    if not paths:
        raise InputError(f"the directory {file} has no .conllu files")
    return paths


def _iter_file_batches(
    file: File, file_document_index: int, format: str, encoding: str
) -> Iterator[ConllBatch]:
    """Yield at least one batch. A document without a `newdoc id` is named after `file`."""
    previous: ConllBatch | None = None
    for chunk in read_chunks(file, format, encoding):
        if len(chunk.spans.start) or _find_boundaries(chunk)[0]:
            yield (previous := _build_batch(chunk, previous, file_document_index))
    if not previous:
        yield _build_batch(make_chunk(b"", get_file_name(file), False), None, file_document_index)


def _build_batch(chunk: Chunk, previous: ConllBatch | None, file_document_index: int) -> ConllBatch:
    """Return the batch of `chunk`. Its file's first document has `file_document_index`."""
    first_sentences, ids, starts_paragraph = _find_boundaries(chunk)
    continues_document, position, previous_sentence_count = False, TextPosition(), 0
    if first_sentences[:1] != [0]:
        first_sentences.insert(0, 0)
        ids.insert(0, previous.document_ids[-1] if previous else "")
        if previous:
            continues_document, position = True, previous.compute_end_position()
            last_numbers = previous.sentence_numbers[previous.document_starts[-2] :]
            previous_sentence_count = last_numbers.max(initial=0)
    document_starts = np.array([*first_sentences, len(starts_paragraph)])
    first_index = (
        previous.stop_document_index - continues_document if previous else file_document_index
    )
    return ConllBatch(
        document_ids=[
            id or (f"{chunk.file}#{number}" if number > 1 else chunk.file)
            for number, id in enumerate(ids, first_index - file_document_index + 1)
        ],
        document_starts=document_starts,
        sentence_numbers=number_sentences(document_starts, previous_sentence_count),
        first_document_index=first_index,
        continues_document=continues_document,
        chunk=chunk,
        paragraph_mask=starts_paragraph,
        start_position=position,
    )


def _find_boundaries(chunk: Chunk) -> tuple[list[int], list[str], Bools]:
    """Return the sentence index and id of each `newdoc`, and a mask of the `newpar` sentences."""
    lines = chunk.lines
    comments = np.flatnonzero(lines.kind == COMMENT)
    prefixes = view_as_uint64(lines.text)[lines.cells[comments, 0]]
    sentence_indices = chunk.spans.stop.searchsorted(comments, side="right")
    starts_paragraph = np.zeros(len(chunk.spans.stop) + 1, np.bool_)  # the last: trailing comments
    # The frequent comments are recognised by their first eight bytes, and the others one by one.
    starts_paragraph[sentence_indices[prefixes == _NEWPAR]] = True
    is_other = (prefixes != _NEWPAR) & (prefixes != _SENT_ID) & (prefixes != _TEXT)
    comments, text = comments[is_other], lines.text.data
    first_sentences, ids = [], []
    for sentence_index, start, stop in zip(
        sentence_indices[is_other].tolist(),
        lines.cells[comments, 0].tolist(),
        lines.cells[comments, CELL_COUNT].tolist(),
        strict=True,
    ):
        if match := _BOUNDARY_COMMENT.match(text, start, stop - 1):
            starts_paragraph[sentence_index] = True
            if match[1] == b"doc":
                first_sentences.append(sentence_index)
                ids.append((match[2] or b"").decode().strip())
    return first_sentences, ids, starts_paragraph[:-1]
