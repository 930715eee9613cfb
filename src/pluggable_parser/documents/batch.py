"""`DocumentBatch`: sentences in columnar form, grouped into documents."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pluggable_parser.core.arrays import Array, Bools, compute_offsets
from pluggable_parser.treebank.corpus import Column, Treebank
from pluggable_parser.treebank.formats.reader import make_chunk
from pluggable_parser.treebank.text_layout import WordLayout

if TYPE_CHECKING:
    from conllu import TokenList


@dataclass(frozen=True, eq=False, kw_only=True)
class DocumentBatch(ABC):
    """Consecutive sentences of one or more documents. A long document spans several batches.

    Attributes:
        document_ids: The id of each document, including those with no sentence.
        document_starts: The index of each document's first sentence, then the sentence count.
        sentence_numbers: Each sentence's number in its document, from 1.
        first_document_index: The number of documents in the stream before the first one here.
        continues_document: Whether the first document began in the preceding batch.
    """

    document_ids: list[str]
    document_starts: Array
    sentence_numbers: Array
    first_document_index: int = 0
    continues_document: bool = False

    @property
    @abstractmethod
    def treebank(self) -> Treebank:
        """The sentence boundaries and heads. For the string columns, use `get_column`."""

    @property
    @abstractmethod
    def word_layout(self) -> WordLayout:
        """The words' character offsets in their documents, and the multiword tokens."""

    @property
    @abstractmethod
    def starts_paragraph(self) -> Bools:
        """A mask of the sentences that start a paragraph."""

    @abstractmethod
    def get_column(self, name: str) -> Column:
        """Return one of `WORD_COLUMNS`, `deprel` or `misc`. It is read on first use."""

    @abstractmethod
    def get_sent_id(self, sentence_index: int) -> str | None:
        """Return the `sent_id` comment of a sentence, or None if it has none."""

    @abstractmethod
    def render_conllu(self) -> bytes:
        """Return all sentences as CoNLL-U."""

    @abstractmethod
    def render_sentences(self, sentence_indices: Iterable[int]) -> bytes:
        """Return some sentences as CoNLL-U. It is meant for many calls on one batch."""

    @abstractmethod
    def _with_sentence_data(self, sentences: Array) -> Self:
        """Return a copy whose subclass fields have only the sentences at indices `sentences`."""

    @property
    def stop_document_index(self) -> int:
        """The number of documents in the stream, up to and including the last one here."""
        return self.first_document_index + len(self.document_ids)

    @cached_property
    def document_indices(self) -> Array:
        """The index in `document_ids` of each sentence's document."""
        return np.arange(len(self.document_ids)).repeat(np.diff(self.document_starts))

    def iter_token_lists(self, sentence_indices: Iterable[int]) -> Iterator[TokenList]:
        """Yield a new `TokenList` for each of the sentences at `sentence_indices`."""
        # Imported lazily, because only this method needs `conllu`.
        from pluggable_parser.drawing.notebook import Tree
        from pluggable_parser.treebank.token_lists import iter_token_lists

        return iter_token_lists(
            make_chunk(self.render_sentences(sentence_indices), "", False), Tree
        )

    def select_documents(self, documents: Array) -> Self:
        """Return the documents at the indices `documents`, without the data of the others."""
        if np.array_equal(documents, np.arange(len(self.document_ids))):
            return self
        counts = self.document_starts[documents + 1] - self.document_starts[documents]
        starts = compute_offsets(counts)
        shifts = (self.document_starts[documents] - starts[:-1]).repeat(counts)
        return self._select(documents, starts, np.arange(starts[-1]) + shifts)

    def select_sentences(self, sentences: Array) -> Self:
        """Return the sentences at the ascending indices `sentences`. All documents are retained."""
        documents = np.arange(len(self.document_ids))
        return self._select(documents, sentences.searchsorted(self.document_starts), sentences)

    def extract_sentence(self, sentence_index: int) -> Self:
        """Return a batch with one sentence and the id of its document."""
        sentences = np.array([sentence_index])
        return self._select(self.document_indices[sentences], np.arange(2), sentences)

    def _select(self, documents: Array, document_starts: Array, sentences: Array) -> Self:
        return replace(
            self._with_sentence_data(sentences),
            document_ids=[self.document_ids[index] for index in documents.tolist()],
            document_starts=document_starts,
            sentence_numbers=self.sentence_numbers[sentences],
            continues_document=self.continues_document and bool(documents[0] == 0),
        )

    def __getstate__(self) -> dict[str, Any]:
        """Omit the cached properties from a pickle."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


def number_sentences(document_starts: Array, previous_count: int = 0) -> Array:
    """Return each sentence's number in its document. The first one has `previous_count` already."""
    first_sentences = document_starts[:-1].repeat(np.diff(document_starts))
    numbers: Array = np.arange(1, len(first_sentences) + 1) - first_sentences
    numbers[: document_starts[1]] += previous_count
    return numbers
