"""Reconstruct running text from a treebank's tokens, as training data for the segmenter."""

import itertools
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from pluggable_parser.core.arrays import Array, Bools, Ints
from pluggable_parser.stages.text.character_normalization import CharacterNormalizer, is_ideograph
from pluggable_parser.stages.text.misspellings import (
    find_misspelled_words,
    select_expansion_examples,
)
from pluggable_parser.treebank.corpus import Column, Treebank
from pluggable_parser.treebank.running_text import infer_spacing, interleave_whitespace
from pluggable_parser.treebank.tokens import is_punctuation

# If no larger share of the punctuation is adjacent to a token, the treebank has lost its spacing.
_MIN_ATTACHED_PUNCTUATION_RATE = 0.1


@dataclass(frozen=True)
class TrainingText:
    """Running text with its gold segmentation. Each field has one entry per token."""

    tokens: list[str]
    no_space_after: Bools
    ends_sentence: Bools
    ends_paragraph: Bools
    # Augmented text lacks the rest: each token's words, the UPOS of its first word, and whether
    # the multiword expander learns from it.
    words: Sequence[list[str]] = ()
    tags: Sequence[str] = ()
    is_expansion_example: Bools = field(default_factory=lambda: np.empty(0, np.bool_))

    @cached_property
    def text(self) -> str:
        return "".join(self._parts)

    @cached_property
    def token_ends(self) -> Array:
        """The character offset in `text` at which each token ends."""
        return np.cumsum(list(map(len, self._parts)))[::2]

    @cached_property
    def sentence_starts(self) -> Ints:
        """The index of each sentence's first token, followed by the token count."""
        return np.append(0, np.flatnonzero(self.ends_sentence) + 1).astype(np.int32)

    @cached_property
    def _parts(self) -> list[str]:
        return interleave_whitespace(self.tokens, self.no_space_after, self.ends_paragraph)

    def normalize_characters(self, normalizer: CharacterNormalizer) -> Self:
        """Return this text with its tokens and words normalised."""
        words = [
            normalizer.normalize_characters(forms) if len(forms) > 1 else forms
            for forms in self.words
        ]
        return replace(self, tokens=normalizer.normalize_characters(self.tokens), words=words)


def build_training_text(treebank: Treebank) -> TrainingText:
    """Return the text of `treebank`. If it lacks spacing, conventional spacing is added."""
    token_starts, tokens, no_space_after, ends_sentence, ends_paragraph = infer_spacing(treebank)
    forms = treebank.columns["form"].strings()
    words = [forms[start:stop] for start, stop in itertools.pairwise(token_starts.tolist())]
    tags = treebank.columns["upos"].select_words(token_starts[:-1]).strings()
    is_misspelled = np.logical_or.reduceat(find_misspelled_words(treebank), token_starts[:-1])
    is_example = select_expansion_examples(Column.of(tokens).map(str.lower), is_misspelled)
    if no_space_after.mean() > 0.5 and not no_space_after[ends_sentence].any():
        # `# text` cannot show what follows a sentence. After ideographs, that is often no space.
        final_tokens = np.flatnonzero(ends_sentence)[::2]
        no_space_after[final_tokens] = [is_ideograph(tokens[index][-1]) for index in final_tokens]
    is_mark = np.array([is_punctuation(token) for token in tokens])
    # Paragraph-final punctuation is a good example of a sentence end. The end of a title is not.
    ends_paragraph = ends_paragraph & ~is_mark
    attached_count = (no_space_after | np.roll(no_space_after, 1))[is_mark].sum()
    if attached_count <= _MIN_ATTACHED_PUNCTUATION_RATE * is_mark.sum():
        # The text is learned twice: with the treebank's spacing, and with conventional spacing.
        conventional = no_space_after | _infer_conventional_spacing(tokens, ends_sentence)
        no_space_after = np.concatenate([no_space_after, conventional])
        tokens, words, is_example = tokens * 2, words * 2, np.tile(is_example, 2)
        tags = tags * 2
        ends_sentence, ends_paragraph = np.tile(ends_sentence, 2), np.tile(ends_paragraph, 2)
    return TrainingText(
        tokens, no_space_after, ends_sentence, ends_paragraph, words, tags, is_example
    )


def _infer_conventional_spacing(tokens: list[str], ends_sentence: Bools) -> Bools:
    """Mask the tokens that no space follows in conventionally typed text.

    No space follows an opening mark, precedes a closing mark, or separates two ideographs.
    """
    no_space_after, in_quotes = np.zeros(len(tokens) + 1, np.bool_), False
    for index, token in enumerate(tokens):
        category = unicodedata.category(token[0]) if is_punctuation(token) else ""
        in_quotes ^= token == '"'
        if category in ("Ps", "Pi") or token in "¿¡" or (token == '"' and in_quotes):
            no_space_after[index] = True
        elif category in ("Pe", "Pf", "Po") and index:
            no_space_after[index - 1] |= not ends_sentence[index - 1]
        elif index and token[0] in "'’" and not ends_sentence[index - 1]:
            no_space_after[index - 1] = True
        if index and is_ideograph(tokens[index - 1][-1]) and is_ideograph(token[0]):
            no_space_after[index - 1] = True
        in_quotes &= not ends_sentence[index]
    return no_space_after[:-1]
