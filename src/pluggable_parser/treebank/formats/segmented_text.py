"""Sentences that were split from raw text, and their serialisation as CoNLL-U.

They have no CoNLL source to copy from, so every line is generated from the `Treebank` and its
`TextLayout`.
"""

import itertools
import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Array, Bytes, Ints, compute_offsets
from pluggable_parser.kernels import kernel
from pluggable_parser.treebank.corpus import EMPTY, WORD_COLUMNS, Annotation, Column, Treebank
from pluggable_parser.treebank.formats.n_best_writer import iter_ranking_comments
from pluggable_parser.treebank.formats.writer import replace_confidence
from pluggable_parser.treebank.text_layout import TextLayout
from pluggable_parser.treebank.tokens import format_token_cell, make_sparse_column

_BLANK_CELLS = "\t_" * 7  # LEMMA to DEPS


class MultiwordRow(NamedTuple):
    """The CoNLL-U row of a multiword token."""

    word_index: int  # of its first word
    first_id: int
    last_id: int
    form: str
    misc: str


@dataclass(frozen=True)
class SegmentedChunk:
    """The counterpart of `Chunk` for raw text."""

    # It has a layout and all `WORD_COLUMNS` and `deprel`. Forms are spelled as in the text.
    treebank: Treebank
    ends_document: bool  # whether the last document is complete
    writes_offsets: bool  # whether MISC has `TokenRange`

    @property
    def layout(self) -> TextLayout:
        assert self.treebank.layout is not None
        return self.treebank.layout

    def to_treebank(self, columns: Iterable[str]) -> Treebank:
        """Return the input of the stages: the treebank with only `columns`, normalised."""
        normalized_columns = {name: self._get_column(name).normalize_values() for name in columns}
        return replace(self.treebank, columns=normalized_columns)

    def _get_column(self, name: str) -> Column:
        """Return the column `name`, as `Chunk` would read it from these sentences' CoNLL-U."""
        cells: Iterable[tuple[int, str]] = ()
        if name in self.treebank.columns:
            return self.treebank.columns[name]
        if name in ("misc", "pdeprel"):
            return Column.of(self.build_misc_column().strings())
        if name == "comments":
            cells = zip(self.treebank.starts.tolist(), self._format_comments(), strict=False)
        elif name == "token":
            cells = (
                (word_index, format_token_cell(f"{first_id}-{last_id}", form, misc))
                for word_index, first_id, last_id, form, misc in self.list_multiword_rows()
            )
        return make_sparse_column(self.treebank.word_count, cells)

    def with_annotation(self, annotation: Annotation) -> SegmentedChunk:
        """Return a copy whose treebank has the predictions in `annotation`."""
        columns = {
            name: column.with_cells(self.treebank.columns[name], annotation.is_from_input[name])
            for name, column in annotation.columns.items()
        }
        treebank = self.treebank.with_columns(**columns)
        return replace(self, treebank=treebank.with_arcs(annotation.arcs, annotation.confidence))

    @cached_property
    def _token_misc(self) -> Column:
        """The MISC of each token, at the index of its first word."""
        words = self.layout.words
        if not self.writes_offsets:
            return Column(words.no_space_after.astype(np.int32), [EMPTY, "SpaceAfter=No"])
        first_words = np.flatnonzero(words.token_word_counts)
        last_words = first_words + words.token_word_counts[first_words] - 1
        tokens = zip(
            words.no_space_after[first_words].tolist(),
            words.start_chars[first_words].tolist(),
            words.end_chars[last_words].tolist(),
            strict=True,
        )
        cells = [
            f"{'SpaceAfter=No|' * no_space_after}TokenRange={start}:{end}"
            for no_space_after, start, end in tokens
        ]
        # Ranges rarely repeat, so deduplicating them would only cost time.
        misc = Column(np.arange(len(cells), dtype=np.int32), cells)
        return misc.scatter_to(first_words, self.treebank.word_count)

    def build_misc_column(self) -> Column:
        """Return each word's MISC. A multiword token's spacing and range are in its own row."""
        codes, values = self._token_misc
        is_multiword = self.layout.words.token_word_counts > 1
        misc = Column(np.where(is_multiword, np.int32(values.index(EMPTY)), codes), values)
        confidence = self.treebank.confidence
        return misc if confidence is None else replace_confidence(misc, confidence, None)

    def list_multiword_rows(self) -> list[MultiwordRow]:
        """Return the row of each multiword token, in order."""
        words = self.layout.words
        indices = np.flatnonzero(words.token_word_counts > 1)
        first_ids = self.treebank.positions[indices]
        rows = zip(
            indices.tolist(),
            first_ids.tolist(),
            (first_ids + words.token_word_counts[indices] - 1).tolist(),
            words.multiword_forms[indices].tolist(),
            Column(self._token_misc.codes[indices], self._token_misc.values).strings(),
            strict=True,
        )
        return list(map(MultiwordRow._make, rows))

    def render_conllu(self) -> bytes:
        """Return all sentences as CoNLL-U."""
        return b"".join(itertools.chain.from_iterable(self.render_sentences()))

    def render_sentences(self) -> Iterator[tuple[bytes, bytes]]:
        """Return the comment lines and the remaining lines of each sentence."""
        return zip(
            map(str.encode, self._format_comments()), self._render_token_lines(), strict=True
        )

    def render_n_best(self, ranked: list[Annotation]) -> bytes:
        """Return CoNLL-U with each sentence's trees in `ranked`, with their rank and score."""
        lines_by_rank = [
            self.with_annotation(annotation)._render_token_lines() for annotation in ranked
        ]
        parts = []
        for boundaries, id_comments, trees, rankings in zip(
            self._format_boundaries(),
            self._format_id_comments(),
            zip(*lines_by_rank, strict=True),
            iter_ranking_comments(ranked),
            strict=True,
        ):
            parts.append(boundaries.encode())
            for token_lines, ranking in zip(trees, rankings, strict=False):
                comments = "".join(f"# {key} = {value}\n" for key, value in ranking.items())
                parts += [(id_comments + comments).encode(), token_lines]
        return b"".join(parts)

    def _format_comments(self) -> Iterator[str]:
        """Return all comment lines of each sentence."""
        return map(operator.add, self._format_boundaries(), self._format_id_comments(), strict=True)

    def _format_boundaries(self) -> list[str]:
        """Return the `newdoc` and `newpar` comments of each sentence."""
        sentences = self.layout.sentences
        comments = Column(sentences.starts_paragraph.astype(np.int32), ["", "# newpar\n"]).strings()
        for index in np.flatnonzero(sentences.starts_document).tolist():
            document_id = self.layout.document_ids[sentences.document_indices[index]]
            newdoc = f"# newdoc id = {document_id}\n" if document_id else "# newdoc\n"
            comments[index] = newdoc + comments[index]
        return comments

    def _format_id_comments(self) -> list[str]:
        """Return the `sent_id` and `text` comments of each sentence."""
        sentences = self.layout.sentences
        return [
            f"# sent_id = {number}\n# text = {text}\n"
            for number, text in zip(
                sentences.numbers.tolist(), sentences.texts.tolist(), strict=True
            )
        ]

    def _render_token_lines(self) -> list[bytes]:
        """Return the token lines of each sentence, followed by the blank line."""
        treebank = self.treebank
        numbers = [str(number) for number in range(treebank.lengths.max(initial=0) + 1)]
        multiword_lines = (
            (word_index, f"{first_id}-{last_id}\t{form}{_BLANK_CELLS}\t{misc}\n")
            for word_index, first_id, last_id, form, misc in self.list_multiword_rows()
        )
        prefixes = make_sparse_column(treebank.word_count, multiword_lines)
        is_last_word = treebank.positions == treebank.lengths[treebank.sentence_indices]
        # Each column, with the separator that follows its cells.
        fields = [
            (Column(prefixes.codes, ["", *prefixes.values[1:]]), ""),
            (Column(treebank.positions, numbers), "\t"),
            *((treebank.columns[name], "\t") for name in WORD_COLUMNS),
            (Column(np.maximum(treebank.heads + 1, 0), [EMPTY, *numbers]), "\t"),
            (treebank.columns["deprel"], "\t_\t"),  # DEPS is blank
            (self.build_misc_column(), "\n"),
            (Column(is_last_word, ["", "\n"]), ""),
        ]
        text, word_offsets = _join_fields(fields)
        offsets = word_offsets[treebank.starts].tolist()
        return [text[start:stop] for start, stop in itertools.pairwise(offsets)]


def _join_fields(fields: list[tuple[Column, str]]) -> tuple[bytes, Array]:
    """Return `fields` and their separators as UTF-8, and the byte offset of each word."""
    strings, sizes = [], []
    for column, separator in fields:
        joined_values = separator.join([*column.values, ""])
        values = column.values if joined_values.isascii() else map(str.encode, column.values)
        strings.append(joined_values.encode())
        sizes.append(np.fromiter(map(len, values), np.int32) + len(separator))
    first_codes = compute_offsets([len(column.values) for column, _ in fields])
    codes = np.array([column.codes for column, _ in fields], np.int32) + first_codes[:-1, None]
    string_offsets = compute_offsets(np.concatenate(sizes))
    word_offsets = compute_offsets(np.diff(string_offsets).take(codes).sum(axis=0))
    output = np.empty(word_offsets[-1], np.uint8)
    _copy_strings(np.frombuffer(b"".join(strings), np.uint8), string_offsets, codes, output)
    return output.tobytes(), word_offsets


@kernel
def _copy_strings(strings: Bytes, offsets: Ints, codes: Ints, output: Bytes) -> None:
    """Fill `output` with the strings `codes[field, word]`, word by word.

    The string with code `c` is `strings[offsets[c] : offsets[c + 1]]`.
    """
    size = 0
    for word in range(codes.shape[1]):
        for field in range(codes.shape[0]):
            code = codes[field, word]
            for index in range(offsets[code], offsets[code + 1]):
                # Unsigned indices skip numba's check for negative ones.
                output[np.uint64(size)] = strings[np.uint64(index)]
                size += 1
