"""Split text into pre-tokens. Every token consists of one or more consecutive pre-tokens.

A run is a maximal substring without whitespace. It is always split around punctuation, and between
letters and digits. A classifier predicts the splits between letters, once per distinct run. A
protected span, such as a URL, is one pre-token.
"""

import itertools
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from pluggable_parser.core.arrays import Array, Bools, SerializedState, validate_strings
from pluggable_parser.stages.options import ParseOptions
from pluggable_parser.stages.text.character_normalization import (
    CharacterNormalizer,
)
from pluggable_parser.stages.text.characters import (
    DIGIT,
    LETTER,
    MARK,
    SPACE,
    CharacterSequences,
    WordMatcher,
    to_character_column,
)
from pluggable_parser.stages.text.segmentation.protected_spans import (
    ProtectedSpan,
    find_protected_spans,
    select_whole_classes,
)
from pluggable_parser.stages.text.segmentation.training_text import TrainingText
from pluggable_parser.stages.text.segmentation.word_types import WordTypes
from pluggable_parser.stages.text.token_classes import EMOJI, MENTION, PLACEHOLDERS
from pluggable_parser.stages.text.word_classifier import TrainingContext, WordClassifier
from pluggable_parser.treebank.corpus import Column

# The types of the boundary after a pre-token.
INSIDE_TOKEN, TOKEN_END, SENTENCE_END = range(3)

_MAX_RUN_FEATURE_LENGTH = 24  # templates see this prefix of a run
_ZERO_WIDTH_JOINER = "\u200d"
# If a smaller share of the gaps between letters are splits, the classifier considers only the
# bigrams that training splits.
_MIN_SPLIT_RATE = 0.005


class PreTokens(NamedTuple):
    """Each array has one entry per pre-token."""

    starts: Array  # character offsets in the text
    ends: Array
    line_break_counts: Array  # in the whitespace that follows
    is_normalized: Bools  # whether its form may differ from the text
    is_protected: Bools  # whether it is a whole token, and a single word, by rule
    is_forbidden: Bools  # [pre-token, boundary type]
    columns: dict[str, Column]  # the input of the boundary classifier


class _RunTable(NamedTuple):
    """The pre-tokens of distinct runs. Fields are as in `PreTokens`, but offsets are in the run."""

    starts: Array
    ends: Array
    is_normalized: Bools
    is_protected: Bools
    is_forbidden: Bools
    columns: dict[str, Column]


@dataclass(frozen=True)
class PreTokenizer:
    """Splits runs by character category, and between letters by a classifier."""

    normalizer: CharacterNormalizer
    word_types: WordTypes
    token_classes: list[str]  # those that are never split
    words: list[str]  # the training tokens, in lower case
    classifier: WordClassifier | None  # None if training has no split between letters
    split_bigrams: list[str] | None  # the letter pairs that may be split; None means all

    @classmethod
    def fit(
        cls, gold: TrainingText, normalizer: CharacterNormalizer, context: TrainingContext
    ) -> Self:
        """Learn the most frequent split of each run of `gold`, which is normalised already."""
        rules = normalizer, WordTypes.fit(gold), select_whole_classes(gold)
        # A NUL after each token lets each run be split into its tokens.
        token_spans = itertools.pairwise([0, *gold.token_ends])
        delimited_runs = "\0".join(gold.text[start:end] for start, end in token_spans).split()
        run_counts = Counter(tuple(filter(None, run.split("\0"))) for run in delimited_runs)
        runs = {"".join(tokens): tokens for tokens, _ in run_counts.most_common()[::-1]}
        word_counts = Counter(token.lower() for tokens in runs.values() for token in tokens)
        # The dictionary omits the words of just one run, as if that run were new text.
        dictionary = WordMatcher(word for word, count in word_counts.items() if count > 1)
        characters = dictionary.encode_characters(list(runs))
        token_lengths = [len(token) for tokens in runs.values() for token in (" ", *tokens)]
        is_split = np.zeros(len(characters.categories), np.bool_)
        is_split[np.cumsum(token_lengths) - 1] = True
        gaps = np.flatnonzero(_classify_gaps(characters)[1])
        if not is_split[gaps].any():
            return cls(*rules, [], None, None)
        bigrams = None
        if is_split[gaps].mean() < _MIN_SPLIT_RATE:
            forms, splits = characters.sequences.columns["form"], gaps[is_split[gaps]]
            bigrams = sorted({forms.get_value(gap) + forms.get_value(gap + 1) for gap in splits})
        gaps = _filter_gaps(gaps, bigrams, characters)
        targets = [is_split[gaps]]
        classifier = WordClassifier.fit("characters", characters.sequences, gaps, targets, context)
        return cls(*rules, list(word_counts), classifier, bigrams)

    def split_text(
        self, text: str, options: ParseOptions, known_boundaries: Bools | None = None
    ) -> PreTokens:
        """Return the pre-tokens of `text`.

        In training, `text` is normalised already, and `known_boundaries` masks the characters that
        end a token. They replace the classifier's splits.
        """
        text_characters = to_character_column(text + " ")
        is_space = np.append(True, text_characters.mask_where(str.isspace))
        run_starts = np.flatnonzero(is_space[:-1] & ~is_space[1:])
        newlines = np.flatnonzero(text_characters.mask_where("\n".__eq__))
        newline_counts = np.diff(newlines.searchsorted(run_starts), append=len(newlines))
        run_codes, originals = Column.of(text.split())
        is_training = known_boundaries is not None
        folded = originals if is_training else self.normalizer.normalize_characters(originals)
        spans = find_protected_spans(
            folded, originals, self.normalizer, self.token_classes, options
        )
        is_break = newline_counts[:-1] > (options.lines == "wrapped")
        paragraph_starts = np.flatnonzero([True, *is_break, True]).astype(np.int32)
        runs = self.word_types.truecaser.restore_case(Column(run_codes, folded), paragraph_starts)
        if is_training:  # equal runs may be split differently
            runs = Column(np.arange(len(run_codes), dtype=np.int32), runs.strings())
        # Recasing adds runs, each of which has the spelling and the spans of its source.
        sources = np.arange(len(runs.values))
        sources[runs.codes] = run_codes
        if len(sources) > len(originals) or is_training:
            originals = [originals[source] for source in sources.tolist()]
            protected = np.flatnonzero(np.isin(sources, list(spans))).tolist()
            spans = {run: spans[sources[run]] for run in protected}
        known_splits = None if known_boundaries is None else known_boundaries[~is_space[1:-1]]
        run_bounds, table = self._split_runs(runs.values, originals, spans, known_splits)

        # For each pre-token of the text: its row in `table`.
        counts = np.diff(run_bounds)[runs.codes]
        run_ends = counts.cumsum() - 1
        rows = np.arange(run_ends[-1] + 1) + (run_bounds[1:][runs.codes] - 1 - run_ends).repeat(
            counts
        )
        line_break_counts, has_space = np.zeros((2, len(rows)), np.int32)
        line_break_counts[run_ends], has_space[run_ends] = newline_counts, 1
        columns = {
            name: Column(column.codes[rows], column.values)
            for name, column in table.columns.items()
        }
        is_forbidden = table.is_forbidden[rows]
        is_protected = table.is_protected[rows]
        is_forbidden[:-1, INSIDE_TOKEN] |= is_protected[1:]
        is_forbidden[:, SENTENCE_END] |= _find_attached_tokens(columns["type"], line_break_counts)
        offsets = run_starts.repeat(counts)
        return PreTokens(
            offsets + table.starts[rows],
            offsets + table.ends[rows],
            line_break_counts,
            table.is_normalized[rows],
            is_protected,
            is_forbidden,
            columns | {"space": Column(has_space, ["no", "yes"])},
        )

    def _split_runs(
        self,
        runs: list[str],
        originals: list[str],
        spans: Mapping[int, list[ProtectedSpan]],
        known_splits: Bools | None,
    ) -> tuple[Array, _RunTable]:
        """Return the pre-tokens of the distinct `runs`, and the first row of each run."""
        characters = self._dictionary.encode_characters(runs)
        run_offsets = characters.sequences.starts + 1
        is_split, is_between_letters = _classify_gaps(characters)
        if known_splits is None and self.classifier:
            gaps = _filter_gaps(np.flatnonzero(is_between_letters), self.split_bigrams, characters)
            is_split[gaps] = self.classifier.predict(characters.sequences, gaps)
        spans_by_stop = {}
        for run, run_spans in spans.items():
            for span in run_spans:
                start, stop = run_offsets[run] + span.start, run_offsets[run] + span.end
                is_split[start:stop] = False
                is_split[start - 1], is_split[stop - 1] = span.start > 0, True
                spans_by_stop[stop] = span
        if known_splits is not None:
            is_split[characters.categories != SPACE] |= known_splits

        stops = np.flatnonzero(is_split) + 1
        run_indices = run_offsets.searchsorted(stops, "left") - 1
        run_bounds = run_indices.searchsorted(np.arange(len(runs) + 1))
        ends = stops - run_offsets[run_indices]
        starts = np.where(np.diff(run_indices, prepend=-1), 0, np.roll(ends, 1))
        slices = zip(run_indices.tolist(), starts.tolist(), ends.tolist(), strict=True)
        forms = [runs[run][start:end] for run, start, end in slices]
        is_forbidden = np.zeros((len(stops), 3), np.bool_)
        is_protected = np.zeros(len(stops), np.bool_)
        span_rows = stops.searchsorted(list(spans_by_stop)).tolist()
        for row, span in zip(span_rows, spans_by_stop.values(), strict=True):
            is_forbidden[row] = True, False, span.is_abbreviation
            is_protected[row] = True
            if span.placeholder and starts[row] == span.start:
                forms[row] = span.placeholder
        run_forms = [run[:_MAX_RUN_FEATURE_LENGTH] for run in runs]
        for run in spans:
            run_form = "".join(forms[run_bounds[run] : run_bounds[run + 1]])
            run_forms[run] = run_form[:_MAX_RUN_FEATURE_LENGTH]

        is_normalized = np.fromiter(map(str.__ne__, runs, originals, strict=True), np.bool_)
        for run in np.flatnonzero(is_normalized).tolist():
            if len(runs[run]) != len(originals[run]) or not originals[run].isascii():
                offsets, is_exact = self.normalizer.align_normalized(originals[run], runs[run])
                rows = slice(run_bounds[run], run_bounds[run + 1])
                # A token cannot end inside one original character, such as an ellipsis.
                is_forbidden[rows][~is_exact[ends[rows]]] = False, True, True
                starts[rows], ends[rows] = offsets[starts[rows]], offsets[ends[rows]]

        form_column, run_column = Column.of(forms), Column.of(run_forms)
        columns = {
            "form": form_column,
            "type": form_column.map(self.word_types.classify_form),
            "pos": form_column.map(self.word_types.get_tag),
            "run": Column(run_column.codes[run_indices], run_column.values),
        }
        is_normalized = is_normalized[run_indices] | is_protected
        return run_bounds, _RunTable(
            starts, ends, is_normalized, is_protected, is_forbidden, columns
        )

    @cached_property
    def _dictionary(self) -> WordMatcher:
        # Unlike in training, words of one run are included: a training run's word was matched
        # if one other run had it, and the same must hold for a new run's.
        return WordMatcher(self.words)

    def stored(self) -> SerializedState:
        classifier = self.classifier and self.classifier.stored()
        return {
            "word_types": self.word_types.stored(),
            "token_classes": self.token_classes,
            "words": self.words,
            "classifier": classifier,
            "cut_pairs": self.split_bigrams,
        }

    @classmethod
    def restore(
        cls, stored: SerializedState, normalizer: CharacterNormalizer, trusted: Collection[str]
    ) -> Self:
        classifier, bigrams = stored["classifier"], stored["cut_pairs"]
        return cls(
            normalizer,
            WordTypes.restore(stored["word_types"]),
            validate_strings("token_classes", stored["token_classes"]),
            validate_strings("words", stored["words"]),
            classifier and WordClassifier.restore("characters", classifier, 2, trusted),
            bigrams and validate_strings("cut_pairs", bigrams),
        )


def _find_attached_tokens(types: Column, line_break_counts: Array) -> Bools:
    """Mask the pre-tokens that are in one sentence with the next, if that is on the same line.

    An emoji comments on the text before it, and the mentions that start a line address the text
    after them.
    """
    is_emoji, is_mention = (
        types.mask_where(PLACEHOLDERS[name].__eq__) for name in (EMOJI, MENTION)
    )
    indices, ends_line = np.arange(len(is_emoji)), line_break_counts > 0
    line_starts = np.maximum.accumulate(np.where(np.roll(ends_line, 1), indices, 0))
    is_leading_mention = np.maximum.accumulate(np.where(is_mention, -1, indices)) < line_starts
    is_attached: Bools = (np.roll(is_emoji, -1) | is_leading_mention) & ~ends_line
    return is_attached


def _classify_gaps(characters: CharacterSequences) -> tuple[Bools, Bools]:
    """Return two masks of the gap after each character: always split, and between two letters."""
    categories = characters.categories
    next_categories = np.append(categories[1:], SPACE)
    # A combining mark has the category of its base character.
    bases = np.maximum.accumulate(np.where(categories == MARK, 0, np.arange(len(categories))))
    base_categories = categories[bases]
    is_joiner = characters.sequences.columns["form"].mask_where(_ZERO_WIDTH_JOINER.__eq__)
    is_joined = is_joiner & (next_categories != SPACE)
    can_split = (categories != SPACE) & (next_categories != MARK) & ~is_joined
    is_letter, is_digit = base_categories == LETTER, base_categories == DIGIT
    is_same_category = (base_categories == next_categories) & (is_letter | is_digit)
    return can_split & ~is_same_category, can_split & is_same_category & is_letter


def _filter_gaps(gaps: Array, bigrams: list[str] | None, characters: CharacterSequences) -> Array:
    """Return the `gaps` that are inside one of `bigrams`, ignoring case."""
    if bigrams is None:
        return gaps
    codes, letters = characters.sequences.columns["form"].map(str.lower)
    letter_codes = dict(zip(letters, itertools.count()))
    bigram_codes = [
        letter_codes[bigram[0].lower()] * len(letters) + letter_codes[bigram[1].lower()]
        for bigram in bigrams
        if bigram[0].lower() in letter_codes and bigram[1].lower() in letter_codes
    ]
    gap_codes = codes[gaps].astype(np.int64) * len(letters) + codes[gaps + 1]
    return gaps[np.isin(gap_codes, bigram_codes)]
