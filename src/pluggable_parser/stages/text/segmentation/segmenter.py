"""The stage that splits text into sentences, tokens and words, as the treebank does.

The text is first split into pre-tokens. A classifier then labels the boundary after each pre-token:
inside a token, between two tokens, or between two sentences.
"""

import itertools
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from pluggable_parser.core.arrays import Array, Bools, Floats, SerializedState, validate_strings
from pluggable_parser.stages.options import ParseOptions
from pluggable_parser.stages.stage import Stage
from pluggable_parser.stages.text.character_normalization import (
    CharacterNormalizer,
    blank_invisible_runs,
)
from pluggable_parser.stages.text.segmentation.clause_features import add_clause_features
from pluggable_parser.stages.text.segmentation.multiword import (
    MAX_MULTIWORD_LENGTH,
    MultiwordExpander,
)
from pluggable_parser.stages.text.segmentation.pre_tokenizer import (
    INSIDE_TOKEN,
    SENTENCE_END,
    TOKEN_END,
    PreTokenizer,
    PreTokens,
)
from pluggable_parser.stages.text.segmentation.text_augmentation import augment_text
from pluggable_parser.stages.text.segmentation.training_text import (
    TrainingText,
    build_training_text,
)
from pluggable_parser.stages.text.word_classifier import (
    Sequences,
    TrainingContext,
    WordClassifier,
    can_fork_classifiers,
)
from pluggable_parser.treebank.corpus import Column, Treebank

# Sentence ends are rare, so the classifier is biased against them. An SVM's margin is 1.
_SENTENCE_END_BIAS = 0.05
# A context with this many examples, nearly all of them token ends, needs no classifier.
_MIN_PLAIN_COUNT, _MIN_PLAIN_RATE = 200, 0.995
_MAX_SENTENCE_LENGTH = 500  # in words; it does not apply to `lines="sentences"`


class Segmentation(NamedTuple):
    """The tokens of a text. Each field but the last has one entry per token."""

    forms: list[str]  # with inner whitespace collapsed to one space
    starts: Array  # character offsets in the text
    ends: Array
    ends_sentence: Bools
    ends_paragraph: Bools
    multiwords: dict[int, list[str]]  # the words of each multiword token, by token index


_NO_OFFSETS, _NO_FLAGS = np.empty(0, np.int64), np.empty(0, np.bool_)
_NO_TOKENS = Segmentation([], _NO_OFFSETS, _NO_OFFSETS, _NO_FLAGS, _NO_FLAGS, {})


@dataclass(frozen=True)
class Segmenter(Stage):
    """Creates the sentences that the other stages annotate. It leaves tokenised input as it is."""

    reads = fills = ()

    pre_tokenizer: PreTokenizer
    boundary_classifier: WordClassifier
    plain_contexts: list[str]  # pairs of word types whose space is a token end, unclassified
    sentence_end_bias: float
    allows_spaces_in_tokens: bool
    expander: MultiwordExpander | None

    @classmethod
    def fit(cls, treebank: Treebank, context: TrainingContext) -> Self:
        """Train on the running text of `treebank`."""
        gold = build_training_text(treebank)
        normalizer = CharacterNormalizer.from_words(gold.tokens)
        gold = gold.normalize_characters(normalizer)
        pre_tokenizer = PreTokenizer.fit(gold, normalizer, context)

        augmented = augment_text(gold, pre_tokenizer.word_types, normalizer, context.seed)
        sequences, rows, targets = extract_gold_boundaries(pre_tokenizer, augmented)
        contexts = _get_contexts(sequences, rows)
        plain_contexts = _find_plain_contexts(contexts, targets)
        is_hard = ~contexts.mask_where(set(plain_contexts).__contains__)
        is_hard[0] = True  # a classifier needs an example
        classifier = WordClassifier.fit(
            "gaps", sequences, rows[is_hard], [targets[is_hard]], context
        )
        has_spaces = any(" " in token for token in gold.tokens)
        tokens = _make_token_sequences(normalizer, Column.of(gold.tokens), gold.ends_sentence)
        expander = MultiwordExpander.fit(tokens, gold.words, gold.is_expansion_example, context)
        return cls(
            pre_tokenizer, classifier, plain_contexts, _SENTENCE_END_BIAS, has_spaces, expander
        )

    @property
    def is_fork_safe(self) -> bool:
        classifiers = [self.pre_tokenizer.classifier, self.boundary_classifier]
        if self.expander:
            classifiers += [self.expander.context_classifier, self.expander.edit_classifier]
        return can_fork_classifiers(*classifiers)

    def annotate(self, treebank: Treebank, options: ParseOptions) -> Treebank:
        return treebank

    def segment_text(self, text: str, options: ParseOptions, max_words: int) -> Segmentation:
        """Split `text` into sentences of at most `max_words` words."""
        visible_text, invisible_spans = blank_invisible_runs(text)
        if not visible_text.strip():
            return _NO_TOKENS
        pre_tokens, lines = self.pre_tokenizer.split_text(visible_text, options), options.lines
        ends_paragraph = pre_tokens.line_break_counts > (lines != "paragraphs")
        is_break = pre_tokens.line_break_counts > (lines == "wrapped")
        ends_paragraph[-1] = is_break[-1] = True
        scores = self.score_boundaries(*_split_at_breaks(pre_tokens, is_break), options)
        scores[pre_tokens.is_forbidden & ~is_break[:, None]] = -np.inf
        # The last pre-token of each token.
        last_rows = np.flatnonzero(scores[:, INSIDE_TOKEN] < scores[:, TOKEN_END:].max(axis=1))
        margins = scores[last_rows, SENTENCE_END] - scores[last_rows, TOKEN_END]
        ends_sentence = (
            is_break[last_rows] if lines == "sentences" else margins > -self.sentence_end_bias
        )

        starts = pre_tokens.starts[np.append(0, last_rows[:-1] + 1)]
        form_column = _extract_token_forms(visible_text, pre_tokens, last_rows, starts)
        forms = form_column.strings()
        multiwords, word_counts = {}, np.ones(len(forms), np.int64)
        if self.expander:
            normalizer = self.pre_tokenizer.normalizer
            tokens = _make_token_sequences(normalizer, form_column, ends_sentence)
            multiwords = self.expander.expand_tokens(tokens, forms, normalizer)
            for token in np.flatnonzero(pre_tokens.is_protected[last_rows]).tolist():
                multiwords.pop(token, None)
            word_counts[list(multiwords)] = list(map(len, multiwords.values()))
        limit = max_words if lines == "sentences" else min(max_words, _MAX_SENTENCE_LENGTH)
        limit = max(limit, 2 * MAX_MULTIWORD_LENGTH)
        _split_long_sentences(ends_sentence, word_counts.cumsum(), margins, limit)
        ends = pre_tokens.ends[last_rows]
        segmentation = Segmentation(
            forms, starts, ends, ends_sentence, ends_paragraph[last_rows], multiwords
        )
        _attach_invisible_runs(segmentation, text, invisible_spans)
        return segmentation

    def score_boundaries(self, pre_tokens: Sequences, rows: Array, options: ParseOptions) -> Floats:
        """Return `[pre-token, boundary type]` scores for the boundary after each pre-token.

        `rows` are classified. The last pre-token of each sequence always ends a sentence.
        """
        scores = np.full((pre_tokens.starts[-1], 3), -1e30, np.float32)
        scores[pre_tokens.starts[1:] - 1, SENTENCE_END] = 0
        if self.plain_contexts:
            is_plain = _get_contexts(pre_tokens, rows).mask_where(self.plain_contexts.__contains__)
            scores[rows[is_plain], TOKEN_END], rows = 0, rows[~is_plain]
        outcomes = self.boundary_classifier.outcomes
        for span, batch_scores in self.boundary_classifier.iter_scores(pre_tokens, rows):
            scores[rows[span, None], outcomes] = batch_scores[:, : len(outcomes)]
        if not self.allows_spaces_in_tokens:
            scores[pre_tokens.columns["space"].codes > 0, INSIDE_TOKEN] = -np.inf
        return scores

    def facts(self) -> dict[str, Any]:
        expansions = self.expander.expansions.values() if self.expander else ()
        return {"multiword_tokens": sum(map(bool, expansions))}

    def stored(self) -> SerializedState:
        return {
            "alphabet": self.pre_tokenizer.normalizer.stored(),
            "cutter": self.pre_tokenizer.stored(),
            "gaps": self.boundary_classifier.stored(),
            "plain_contexts": self.plain_contexts,
            "end_bonus": self.sentence_end_bias,
            "joins_across_spaces": self.allows_spaces_in_tokens,
            "expander": self.expander and self.expander.stored(),
        }

    @classmethod
    def restore(cls, stored: SerializedState, trusted: Collection[str]) -> Self:
        normalizer = CharacterNormalizer.restore(stored["alphabet"])
        return cls(
            PreTokenizer.restore(stored["cutter"], normalizer, trusted),
            WordClassifier.restore("gaps", stored["gaps"], 3, trusted),
            validate_strings("plain_contexts", stored["plain_contexts"]),
            float(stored["end_bonus"]),
            bool(stored["joins_across_spaces"]),
            stored["expander"] and MultiwordExpander.restore(stored["expander"], trusted),
        )


def extract_gold_boundaries(
    pre_tokenizer: PreTokenizer, gold: TrainingText
) -> tuple[Sequences, Array, Array]:
    """Return the pre-tokens of `gold`, the rows to classify, and those rows' boundary types."""
    gold = gold.normalize_characters(pre_tokenizer.normalizer)
    boundary_types = np.zeros(len(gold.text) + 1, np.int8)  # by character offset
    boundary_types[gold.token_ends] = TOKEN_END + gold.ends_sentence
    pre_tokens = pre_tokenizer.split_text(gold.text, ParseOptions(), boundary_types[1:] > 0)
    sequences, rows = _split_at_breaks(pre_tokens, pre_tokens.line_break_counts > 1)
    rows = rows if len(rows) else np.arange(len(pre_tokens.ends))
    return sequences, rows, boundary_types[pre_tokens.ends[rows]]


def _get_contexts(pre_tokens: Sequences, rows: Array) -> Column:
    """Return the word types around the space after each of `rows`, or "" if no space follows."""
    codes, types = pre_tokens.columns["type"]
    pairs = codes[rows] * np.int64(len(types)) + np.roll(codes, -1)[rows]
    keys, context_codes = np.unique(
        np.where(pre_tokens.columns["space"].codes[rows], pairs, -1), return_inverse=True
    )
    names = [
        f"{types[key // len(types)]} {types[key % len(types)]}" if key >= 0 else ""
        for key in keys.tolist()
    ]
    return Column(context_codes.astype(np.int32), names)


def _find_plain_contexts(contexts: Column, targets: Array) -> list[str]:
    counts = contexts.count_values()
    token_end_counts = np.bincount(contexts.codes, targets == TOKEN_END, len(counts))
    is_plain = (counts >= _MIN_PLAIN_COUNT) & (token_end_counts >= _MIN_PLAIN_RATE * counts)
    return sorted(filter(None, itertools.compress(contexts.values, is_plain)))


def _split_at_breaks(pre_tokens: PreTokens, is_break: Bools) -> tuple[Sequences, Array]:
    """Return sequences that end at each break, and the rows that no break follows."""
    is_last = np.append(is_break[:-1], True)
    return add_clause_features(
        Sequences(_find_starts(is_last), pre_tokens.columns)
    ), np.flatnonzero(~is_last)


def _extract_token_forms(
    text: str, pre_tokens: PreTokens, last_rows: Array, starts: Array
) -> Column:
    """Return each token's form. Only tokens that are not one unchanged pre-token are sliced."""
    forms = pre_tokens.columns["form"]
    codes = forms.codes[last_rows]
    needs_slice = (starts != pre_tokens.starts[last_rows]) | pre_tokens.is_normalized[last_rows]
    tokens = np.flatnonzero(needs_slice)
    spans = zip(starts[tokens].tolist(), pre_tokens.ends[last_rows[tokens]].tolist(), strict=True)
    merged = Column.of(
        [*forms.values, *(" ".join(text[start:end].split()) for start, end in spans)]
    )
    codes[tokens] = merged.codes[len(forms.values) :]
    return Column(codes, merged.values)


def _attach_invisible_runs(tokens: Segmentation, text: str, spans: list[tuple[int, int]]) -> None:
    """Extend `tokens` in place, so that each of `spans` is part of a token on its line, if any."""
    extended = set()
    for start, end in spans:
        following = int(tokens.ends.searchsorted(start, "right"))
        if following < len(tokens.forms) and tokens.starts[following] <= start:
            extended.add(following)  # it is inside that token
        elif following and "\n" not in text[tokens.ends[following - 1] : start]:
            tokens.ends[following - 1] = end
            extended.add(following - 1)
        elif following < len(tokens.forms) and text.find("\n", end, tokens.starts[following]) < 0:
            tokens.starts[following] = start
            extended.add(following)
    for token in extended:
        tokens.forms[token] = " ".join(text[tokens.starts[token] : tokens.ends[token]].split())


def _make_token_sequences(
    normalizer: CharacterNormalizer, forms: Column, ends_sentence: Bools
) -> Sequences:
    normalized = Column(forms.codes, normalizer.normalize_characters(forms.values))
    return Sequences(_find_starts(ends_sentence), {"form": normalized})


def _find_starts(is_last: Bools) -> Array:
    return np.append(0, np.flatnonzero(is_last) + 1).astype(np.int32)


def _split_long_sentences(
    ends_sentence: Bools, word_ends: Array, margins: Floats, limit: int
) -> None:
    """Add sentence ends in place until no sentence has over `limit` words.

    `word_ends` is the cumulative word count after each token. Each new end has the highest of
    `margins` between `limit // 2` and `limit` words into its sentence.
    """
    starts, word_starts = _find_starts(ends_sentence), np.append(0, word_ends)
    for sentence in np.flatnonzero(np.diff(word_starts[starts]) > limit):
        start, stop = starts[sentence : sentence + 2]
        while word_starts[stop] - word_starts[start] > limit:
            bounds = [word_starts[start] + limit // 2, word_starts[start] + limit]
            low, high = word_ends.searchsorted(bounds, "right")
            start = high - margins[low:high][::-1].argmax()
            ends_sentence[start - 1] = True
