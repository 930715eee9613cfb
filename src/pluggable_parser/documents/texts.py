"""Rebuild text from the tokens of a `DocumentBatch` and their offsets."""

from collections.abc import Iterable, Iterator, Sequence

from pluggable_parser.documents.batch import DocumentBatch
from pluggable_parser.documents.conll_offsets import PARAGRAPH_SEPARATOR


def join_words(batch: DocumentBatch, word_indices: Sequence[int]) -> str:
    """Return the text of the ascending `word_indices`, with one space for each gap."""
    parts: list[str] = []
    previous_end = None
    for form, start, end in _iter_tokens(batch, word_indices):
        parts.append(form if previous_end in (None, start) else f" {form}")
        previous_end = end
    return "".join(parts)


def reconstruct_text(parts: Iterable[tuple[DocumentBatch, range]]) -> str:
    """Return a text with each token at its offset. `parts` has a document's sentence indices."""
    strings, offset = list[str](), 0
    for batch, sentence_indices in parts:
        starts = batch.treebank.starts
        for index in sentence_indices:
            separator = PARAGRAPH_SEPARATOR if offset and batch.starts_paragraph[index] else ""
            for form, start, _ in _iter_tokens(batch, range(starts[index], starts[index + 1])):
                gap = start - offset
                strings += separator[:gap].ljust(gap), form
                offset, separator = start + len(form), ""
    return "".join(strings)


def _iter_tokens(
    batch: DocumentBatch, word_indices: Sequence[int]
) -> Iterator[tuple[str, int, int]]:
    """Yield (form, start, end) for each token, or for each word of a partly included token."""
    forms, layout = batch.get_column("form"), batch.word_layout
    position = 0
    while position < len(word_indices):
        first = last = word_indices[position]
        form = forms.get_value(first)
        if token := layout.multiword_forms[first]:
            token_words = range(first, first + layout.token_word_counts.item(first))
            if list(word_indices[position : position + len(token_words)]) == list(token_words):
                form, last = token, token_words[-1]
        yield form, layout.start_chars.item(first), layout.end_chars.item(last)
        position += last - first + 1
