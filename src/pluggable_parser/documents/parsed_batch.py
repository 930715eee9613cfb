"""The `DocumentBatch` of sentences that were parsed from raw text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self
from urllib.parse import quote

import numpy as np

from pluggable_parser.core.arrays import Array, Bools
from pluggable_parser.documents.batch import DocumentBatch
from pluggable_parser.treebank.corpus import Column, Treebank
from pluggable_parser.treebank.formats.segmented_text import SegmentedChunk
from pluggable_parser.treebank.text_layout import WordLayout

# The characters that are percent-encoded in each comment.
_INVALID_IN_NEWDOC_ID = re.compile(r"[^\S ]|[\0-\x1f\ud800-\udfff]|\A | \Z")
_INVALID_IN_SENT_ID = re.compile(r"[\s\0-\x1f\ud800-\udfff/%]")


@dataclass(frozen=True, eq=False, kw_only=True)
class ParsedBatch(DocumentBatch):
    """The annotated `chunk`. The document ids and sentence numbers of its layout are ignored."""

    chunk: SegmentedChunk

    @property
    def treebank(self) -> Treebank:
        return self.chunk.treebank

    @property
    def word_layout(self) -> WordLayout:
        return self.chunk.layout.words

    @property
    def starts_paragraph(self) -> Bools:
        return self.chunk.layout.sentences.starts_paragraph

    def get_column(self, name: str) -> Column:
        return self._misc_column if name == "misc" else self.chunk.treebank.columns[name]

    @cached_property
    def _misc_column(self) -> Column:
        return self.chunk.build_misc_column()

    def get_sent_id(self, sentence_index: int) -> str:
        prefix = self._sent_id_prefixes[self.document_indices.item(sentence_index)]
        return f"{prefix}{self.sentence_numbers.item(sentence_index)}"

    @cached_property
    def _sent_id_prefixes(self) -> list[str]:
        return [id and _percent_encode(_INVALID_IN_SENT_ID, id) + "-" for id in self.document_ids]

    def render_conllu(self) -> bytes:
        return self._build_named_chunk().render_conllu()

    def render_sentences(self, sentence_indices: Iterable[int]) -> bytes:
        return b"".join(self._rendered_sentences[index] for index in sentence_indices)

    @cached_property
    def _rendered_sentences(self) -> list[bytes]:
        return list(map(b"".join, self._build_named_chunk().render_sentences()))

    def _build_named_chunk(self) -> SegmentedChunk:
        """Return `chunk` with the values of the `newdoc id` and `sent_id` comments."""
        sent_ids = np.array([*map(self.get_sent_id, range(len(self.treebank)))], object)
        layout = replace(
            self.chunk.layout,
            sentences=self.chunk.layout.sentences._replace(
                numbers=sent_ids, document_indices=self.document_indices
            ),
            document_ids=[_percent_encode(_INVALID_IN_NEWDOC_ID, id) for id in self.document_ids],
        )
        return replace(self.chunk, treebank=replace(self.treebank, layout=layout))

    def _with_sentence_data(self, sentences: Array) -> Self:
        selected = self.treebank.select_sentences(sentences)
        if (confidence := self.treebank.confidence) is not None:
            words = self.treebank.get_word_indices(sentences)
            selected = replace(selected, confidence=confidence[words])
        return replace(self, chunk=replace(self.chunk, treebank=selected))


def _percent_encode(invalid_characters: re.Pattern[str], id: str) -> str:
    return invalid_characters.sub(lambda match: quote(match[0], "", errors="surrogatepass"), id)
