"""Segment passages of raw text into a `Treebank` with character offsets and document boundaries."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Array, compute_offsets
from pluggable_parser.stages.options import ParseOptions
from pluggable_parser.stages.text.characters import MARK, classify_character
from pluggable_parser.stages.text.segmentation.passages import Passage
from pluggable_parser.stages.text.segmentation.segmenter import Segmentation, Segmenter
from pluggable_parser.treebank.corpus import NO_HEAD, WORD_COLUMNS, Column, Treebank
from pluggable_parser.treebank.formats.segmented_text import SegmentedChunk
from pluggable_parser.treebank.text_layout import (
    SentenceLayout,
    TextLayout,
    WordLayout,
    split_token_range,
)

_CHARACTERS_IN_CHUNK = 1_000_000
_PASSAGE_SEPARATOR = "\n\n"  # ends a sentence, whatever the option `lines` is

# The boundary before a sentence. A document boundary is also a paragraph boundary.
_SENTENCE, _PARAGRAPH, _DOCUMENT = range(3)


class RawInputChunk(NamedTuple):
    """Consecutive passages that one worker segments, independently of all others."""

    passages: list[Passage]
    pending_boundary: int  # from blank passages at the end of the preceding chunks

    @property
    def is_paused(self) -> bool:
        return self.passages[-1].is_paused

    @property
    def fill_ratio(self) -> float:
        return sum(len(passage.text) for passage in self.passages) / _CHARACTERS_IN_CHUNK


def group_passages(passages: Iterable[Passage]) -> Iterator[RawInputChunk]:
    """Group `passages` into chunks. A read error is raised after the passages that precede it."""
    chunk, character_count, boundary = RawInputChunk([], _SENTENCE), 0, _SENTENCE
    try:
        for passage in passages:
            chunk.passages.append(passage)
            character_count += len(passage.text) + 1
            boundary = _SENTENCE if passage.text.strip() else _merge_boundary(passage, boundary)
            if character_count >= _CHARACTERS_IN_CHUNK or passage.is_paused:
                full_chunk, chunk, character_count = chunk, RawInputChunk([], boundary), 0
                yield full_chunk
    except Exception:
        if chunk.passages:
            yield chunk
        raise
    if chunk.passages:
        yield chunk


def _merge_boundary(passage: Passage, pending_boundary: int) -> int:
    """Return the stronger of `pending_boundary` and the boundary at the start of `passage`."""
    if passage.is_first:
        return _DOCUMENT
    return max(pending_boundary, _PARAGRAPH if passage.starts_paragraph else _SENTENCE)


class SentenceBuilder:
    """Runs a `Segmenter` on raw text, and builds sentences of at most `max_words` words."""

    def __init__(self, segmenter: Segmenter, options: ParseOptions, max_words: int) -> None:
        self.segmenter, self.options, self.max_words = segmenter, options, max_words

    def find_split_offset(self, text: str) -> int:
        """Return the offset of the last reliable sentence boundary in `text`.

        If there is none, fall back to a token boundary, and then to a character boundary.
        """
        if text.strip():
            options = replace(self.options, lines="wrapped")
            tokens = self.segmenter.segment_text(text, options, self.max_words)
            # The last tokens lack their right context, so their boundaries are unreliable.
            starts, follows_sentence = tokens.starts[1:-3], tokens.ends_sentence[:-4]
            if len(starts):
                return int(starts[follows_sentence][-1] if follows_sentence.any() else starts[-1])
        offsets = range(len(text) - 1, 0, -1)
        return next(
            (offset for offset in offsets if classify_character(text[offset]) != MARK), len(text)
        )

    def iter_chunks(self, input_chunks: Iterable[RawInputChunk]) -> Iterator[SegmentedChunk]:
        """Segment each of `input_chunks`, numbering the sentences consecutively."""
        sentence_count = 0
        for input_chunk in input_chunks:
            chunk = self.build_chunk(input_chunk, sentence_count + 1)
            sentence_count += len(chunk.treebank)
            yield chunk

    def build_chunk(self, input_chunk: RawInputChunk, first_number: int = 1) -> SegmentedChunk:
        """Segment `input_chunk`. Its first sentence gets the `sent_id` `first_number`."""
        passages = input_chunk.passages
        text = _PASSAGE_SEPARATOR.join(passage.text for passage in passages)
        passage_offsets = compute_offsets(
            [len(passage.text) + len(_PASSAGE_SEPARATOR) for passage in passages]
        )
        tokens = self.segmenter.segment_text(text, self.options, self.max_words)
        # The index of each sentence's first token, followed by the token count.
        first_tokens = np.append(0, np.flatnonzero(tokens.ends_sentence) + 1)

        forms, words = _build_words(tokens, passages, passage_offsets)
        sentences = _build_sentences(
            text, tokens, first_tokens, input_chunk, passage_offsets, first_number
        )
        document_ids = [passages[0].document_id]
        document_ids += [passage.document_id for passage in passages[1:] if passage.is_first]
        first_words = np.append(np.flatnonzero(words.token_word_counts), len(forms))
        starts = first_words[first_tokens].astype(np.int32)
        treebank = Treebank(
            starts=starts,
            columns={"form": Column.of(forms)},
            heads=np.full(len(forms), NO_HEAD, np.int32),
            files=Column(np.zeros(len(starts) - 1, np.int32), [""]),
            line_numbers=sentences.numbers.repeat(np.diff(starts)),
            layout=TextLayout(words, sentences, document_ids, not passages[0].is_first),
        ).with_blank_columns([*WORD_COLUMNS[1:], "deprel"])
        return SegmentedChunk(treebank, passages[-1].is_last, self.options.offsets)


def _build_words(
    tokens: Segmentation, passages: list[Passage], passage_offsets: Array
) -> tuple[list[str], WordLayout]:
    """Expand `tokens` into syntactic words, and return their forms and layout.

    The offsets in `tokens` and `passage_offsets` refer to the joined text of `passages`.
    """
    # A passage that was split between two non-spaces had no separator in the original text.
    unspaced_ends = [
        next_offset - len(_PASSAGE_SEPARATOR)
        for next_offset, passage in zip(passage_offsets[1:].tolist(), passages, strict=True)
        if passage.no_space_after
    ]
    no_space_after = np.isin(tokens.ends, unspaced_ends)
    no_space_after[:-1] |= tokens.ends[:-1] == tokens.starts[1:]
    passage_shifts = np.array([passage.offset for passage in passages]) - passage_offsets[:-1]
    shifts = passage_shifts.repeat(np.diff(tokens.starts.searchsorted(passage_offsets)))

    word_counts = np.ones(len(tokens.forms), np.int32)
    word_counts[list(tokens.multiwords)] = list(map(len, tokens.multiwords.values()))
    word_offsets = compute_offsets(word_counts)
    first_words, word_count = word_offsets[:-1], word_offsets[-1]
    words = WordLayout(
        start_chars=(tokens.starts + shifts).repeat(word_counts),
        end_chars=(tokens.ends + shifts).repeat(word_counts),
        token_word_counts=np.zeros(word_count, np.int32),
        multiword_forms=np.full(word_count, "", object),
        no_space_after=np.zeros(word_count, np.bool_),
    )
    words.token_word_counts[first_words] = word_counts
    words.no_space_after[first_words] = no_space_after

    forms: list[str] = []
    next_token = 0
    for token, word_forms in sorted(tokens.multiwords.items()):
        forms += tokens.forms[next_token:token]
        split_token_range(words, len(forms), tokens.forms[token], word_forms)
        forms += word_forms
        next_token = token + 1
    return forms + tokens.forms[next_token:], words


def _build_sentences(
    text: str,
    tokens: Segmentation,
    first_tokens: Array,
    input_chunk: RawInputChunk,
    passage_offsets: Array,
    first_number: int,
) -> SentenceLayout:
    """Return the layout of the sentences that start at the token indices `first_tokens`."""
    starts, ends = tokens.starts[first_tokens[:-1]], tokens.ends[first_tokens[1:] - 1]
    spans = zip(starts.tolist(), ends.tolist(), strict=True)
    texts = [" ".join(text[start:end].split()) for start, end in spans]

    follows_paragraph = np.append(False, tokens.ends_paragraph)[first_tokens[:-1]]
    boundaries = np.where(follows_paragraph, _PARAGRAPH, _SENTENCE)
    # The separator between passages looks like a paragraph break, so those boundaries are replaced.
    passages, boundary = input_chunk
    first_sentences = starts.searchsorted(passage_offsets)
    ranges = itertools.pairwise(first_sentences.tolist())
    for passage, (first_sentence, stop_sentence) in zip(passages, ranges, strict=True):
        boundary = _merge_boundary(passage, boundary)
        if first_sentence < stop_sentence:
            boundaries[first_sentence], boundary = boundary, _SENTENCE
    passage_documents = np.cumsum([0, *(passage.is_first for passage in passages[1:])])
    return SentenceLayout(
        texts=np.array(texts, object),
        numbers=np.arange(first_number, first_number + len(texts)),
        starts_paragraph=boundaries >= _PARAGRAPH,
        starts_document=boundaries == _DOCUMENT,
        document_indices=passage_documents.repeat(np.diff(first_sentences)),
    )
