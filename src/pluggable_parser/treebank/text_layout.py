"""The location of a treebank's words and sentences in the raw text that they were split from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Array, Bools


class WordLayout(NamedTuple):
    """Arrays with one element per syntactic word.

    Offsets are character indices into the text of the word's document. The words of a multiword
    token have their own ranges if they concatenate to the token, and the token's range otherwise.
    So a token always extends from its first word's start to its last word's end.
    """

    start_chars: Array
    end_chars: Array
    # The next three describe a token, at the index of its first word; elsewhere 0, "" and False.
    token_word_counts: Array
    multiword_forms: Array  # of `str`; "" if the token is a single word
    no_space_after: Bools


def split_token_range(words: WordLayout, first_word: int, token: str, forms: list[str]) -> None:
    """Record the multiword `token` in `words`. Divide its range if `forms` concatenate to it."""
    words.multiword_forms[first_word] = token
    if "".join(forms) == token:
        offset = words.start_chars.item(first_word)
        for word_index, form in enumerate(forms, first_word):
            words.start_chars[word_index] = offset
            words.end_chars[word_index] = offset = offset + len(form)


class SentenceLayout(NamedTuple):
    """Arrays with one element per sentence."""

    texts: Array  # of `str`, with one space for each run of whitespace
    numbers: Array  # the value of `sent_id`
    starts_paragraph: Bools
    starts_document: Bools
    document_indices: Array  # into `TextLayout.document_ids`


@dataclass(frozen=True, eq=False)
class TextLayout:
    """Character offsets, sentence texts, and paragraph and document boundaries of a `Treebank`."""

    words: WordLayout
    sentences: SentenceLayout
    document_ids: list[str]  # includes documents with no sentence; "" if a document has no id
    continues_document: bool  # whether the first document began in the preceding treebank

    def find_document_starts(self) -> Array:
        """Return the index of each document's first sentence, followed by the sentence count.

        The sentences must be in document order.
        """
        return self.sentences.document_indices.searchsorted(np.arange(len(self.document_ids) + 1))

    def select_sentences(self, sentences: Array | slice, words: Array | slice) -> TextLayout:
        """Return the layout of `sentences`, whose words are `words`. Every document is retained."""
        return replace(
            self,
            words=WordLayout._make(array[words] for array in self.words),
            sentences=SentenceLayout._make(array[sentences] for array in self.sentences),
        )

    def slice_sentences(self, sentences: slice, words: slice) -> TextLayout:
        """Return the layout of a range of sentences, with only the documents in that range.

        An empty document belongs to the slice with the next sentence, or else to the last slice,
        so concatenating consecutive slices restores the layout.
        """
        sliced = self.select_sentences(sentences, words)
        indices, all_indices = sliced.sentences.document_indices, self.sentences.document_indices
        if not len(indices):
            return replace(sliced, document_ids=[], continues_document=False)
        first_document, continues_document = 0, self.continues_document
        if sentences.start:
            previous_document = int(all_indices[sentences.start - 1])
            continues_document = previous_document == int(indices[0])
            first_document = min(previous_document + 1, int(indices.min()))
        stop_document = int(indices.max()) + 1 if sentences.stop < len(all_indices) else None
        return TextLayout(
            sliced.words,
            sliced.sentences._replace(document_indices=indices - first_document),
            self.document_ids[first_document:stop_document],
            continues_document,
        )


def concatenate_layouts(layouts: Sequence[TextLayout]) -> TextLayout:
    """Join `layouts`, merging each continued document with its beginning."""
    document_ids: list[str] = []
    sentence_parts, continues_document = [], False
    for layout in layouts:
        if not document_ids:
            continues_document = layout.continues_document
        merged_count = int(layout.continues_document and bool(document_ids))
        indices = layout.sentences.document_indices + len(document_ids) - merged_count
        sentence_parts.append(layout.sentences._replace(document_indices=indices))
        document_ids += layout.document_ids[merged_count:]
    word_parts = [layout.words for layout in layouts]
    return TextLayout(
        WordLayout._make(map(np.concatenate, zip(*word_parts, strict=True))),
        SentenceLayout._make(map(np.concatenate, zip(*sentence_parts, strict=True))),
        document_ids,
        continues_document,
    )
