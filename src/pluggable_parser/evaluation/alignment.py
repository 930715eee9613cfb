"""Align the words, tokens and sentences of two treebanks that have the same text.

A gold word and a predicted word are aligned if they are the same word of the text. The two
treebanks may segment the text differently, so a word may be unaligned.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress, count
from operator import ne
from typing import NamedTuple, Self, SupportsInt
from unicodedata import normalize

import numpy as np

from pluggable_parser.core.arrays import Array, Bools, Ints, compute_offsets
from pluggable_parser.errors import InputError
from pluggable_parser.evaluation.word_matching import WordSpans, match_words
from pluggable_parser.treebank.corpus import Column, Treebank
from pluggable_parser.treebank.tokens import find_token_starts, get_token_forms

NO_WORD = -1
SentenceCountPair = tuple[int, int]  # (gold, predicted)

# The longest chain of overlapping multiword tokens. Aligning it takes quadratic time and memory.
_MAX_MULTIWORD_SPAN_WORDS = 4000


class F1Counts(NamedTuple):
    """The numerator and denominator of an F1 score. Unlike scores, they add up over chunks."""

    correct: int
    gold_plus_predicted: int

    @classmethod
    def from_counts(cls, correct: SupportsInt, gold: SupportsInt, predicted: SupportsInt) -> Self:
        """Build the counts from the numbers of `correct`, `gold` and `predicted` items."""
        return cls(int(correct), int(gold) + int(predicted))

    def add_counts(self, other: Self) -> F1Counts:
        return F1Counts(
            self.correct + other.correct, self.gold_plus_predicted + other.gold_plus_predicted
        )

    @property
    def f1_percent(self) -> float:
        return 200 * self.correct / max(self.gold_plus_predicted, 1)


@dataclass(frozen=True)
class Alignment:
    """The correspondence between the words of a gold treebank and those of a predicted one."""

    gold: Treebank
    predicted: Treebank
    predicted_indices: Ints  # [gold word]: the aligned predicted word, or NO_WORD
    gold_sentence_indices: Ints  # [predicted word]: the gold sentence in which it starts
    is_sentence_aligned: Bools  # [gold sentence]: a predicted sentence covers the same text
    token_counts: F1Counts

    @cached_property
    def is_aligned(self) -> Bools:
        """For each gold word, whether a predicted word is aligned with it."""
        is_aligned: Bools = self.predicted_indices != NO_WORD
        return is_aligned

    def project_to_gold(self, values: Array) -> Array:
        """Reindex `values` from predicted words to gold words.

        The result is meaningless at gold words that are not aligned.
        """
        return values if self._is_one_to_one else values[self.predicted_indices]

    @cached_property
    def _is_one_to_one(self) -> bool:
        return self.gold.word_count == self.predicted.word_count and bool(self.is_aligned.all())

    def compare_columns(self, gold: Column, predicted: Column) -> Bools:
        """Return, for each gold word, whether its aligned word has the same column value."""
        is_equal: Bools = self.project_to_gold(_recode_to_gold(gold, predicted)) == gold.codes
        return is_equal & self.is_aligned

    def project_to_predicted(self, gold_mask: Bools) -> Bools:
        """Return, for each predicted word, whether it is aligned with a word in `gold_mask`."""
        if self._is_one_to_one:
            return gold_mask
        predicted_mask = np.zeros(self.predicted.word_count, np.bool_)
        predicted_mask[self.predicted_indices[gold_mask & self.is_aligned]] = True
        return predicted_mask

    @cached_property
    def has_correct_head(self) -> Bools:
        """For each gold word, whether its aligned word has the aligned head, or both are roots."""
        heads = self.project_to_gold(self.predicted.heads)
        expected_heads = self.predicted_indices[get_head_indices(self.gold)]
        heads_are_aligned = expected_heads == self.project_to_gold(get_head_indices(self.predicted))
        is_correct: Bools = np.where(
            self.gold.heads == 0, heads == 0, heads_are_aligned & (heads > 0)
        )
        return is_correct & self.is_aligned


def get_head_indices(treebank: Treebank) -> Ints:
    """Return each word's head as an index into all the words of `treebank`, or `NO_WORD`."""
    head_indices = (treebank.starts[:-1] - 1).repeat(treebank.lengths) + treebank.heads
    return np.where(treebank.heads > 0, head_indices, np.int32(NO_WORD))


def align_treebanks(
    gold: Treebank, predicted: Treebank, sentence_counts: SentenceCountPair | None = None
) -> Alignment:
    """Align `predicted` with `gold`. Both need the columns `form` and `token`.

    Raise `InputError` if their texts differ. If they are the last chunks of longer files,
    `sentence_counts` gives the sizes of the whole files for that message.
    """
    if _is_same_column("form", gold, predicted):
        return _align_same_words(gold, predicted)
    texts = _Text.from_treebank(gold), _Text.from_treebank(predicted)
    _check_same_text(*texts, sentence_counts or (len(gold), len(predicted)))
    return _align_texts(*texts)


def find_last_common_boundary(gold: Treebank, predicted: Treebank) -> SentenceCountPair:
    """Return the sentence counts of `gold` and `predicted` before their last shared boundary."""
    forms = gold.columns["form"]
    word_count = min(gold.word_count, predicted.word_count)
    boundaries: list[Array] = [gold.starts, predicted.starts]
    predicted_codes = _recode_to_gold(forms, predicted.columns["form"])
    if not np.array_equal(predicted_codes[:word_count], forms.codes[:word_count]):
        boundaries = [
            _Text.from_treebank(treebank).get_sentence_bounds() for treebank in (gold, predicted)
        ]
    last_boundary = np.intersect1d(boundaries[0], boundaries[1])[-1]
    gold_count, predicted_count = (
        int(offsets.searchsorted(last_boundary, "right")) - 1 for offsets in boundaries
    )
    return gold_count, predicted_count


def _recode_to_gold(gold: Column, predicted: Column) -> Ints:
    """Return the cells of `predicted` as codes of the `gold` column."""
    # A parser copies most columns, and then no recoding is needed.
    return predicted.codes if predicted.values == gold.values else predicted.get_codes_in(gold)


def _is_same_column(name: str, gold: Treebank, predicted: Treebank) -> bool:
    column = gold.columns[name]
    return np.array_equal(_recode_to_gold(column, predicted.columns[name]), column.codes)


def _align_same_words(gold: Treebank, predicted: Treebank) -> Alignment:
    """Align `gold` and `predicted`, which have identical word forms, one to one.

    Spans are measured in words, not characters, so one side may omit its multiword tokens.
    """
    is_sentence_aligned = _find_shared_spans(gold.starts, predicted.starts)
    has_same_tokens = is_sentence_aligned.all() and _is_same_column("token", gold, predicted)
    token_starts = find_token_starts(gold)
    token_count = len(token_starts) - 1
    all_correct = F1Counts.from_counts(token_count, token_count, token_count)
    return Alignment(
        gold,
        predicted,
        np.arange(gold.word_count, dtype=np.int32),
        gold.sentence_indices,
        is_sentence_aligned,
        all_correct
        if has_same_tokens
        else _count_spans(token_starts, find_token_starts(predicted)),
    )


class _Text(NamedTuple):
    """The tokens of a treebank, concatenated without spaces."""

    treebank: Treebank
    tokens: Column
    token_starts: Ints  # [token + 1]: the index of the token's first word; last, the word count
    bounds: Ints  # [token + 1]: the offset of the token's first character; last, the text length

    @classmethod
    def from_treebank(cls, treebank: Treebank) -> _Text:
        token_starts = find_token_starts(treebank).astype(np.int32)
        # In NFD, the text has the same characters even if a token boundary splits a composed one.
        tokens = get_token_forms(treebank, token_starts).map(
            lambda form: normalize("NFD", _remove_spaces(form))
        )
        lengths = np.fromiter(map(len, tokens.values), np.int32)[tokens.codes]
        return cls(treebank, tokens, token_starts, compute_offsets(lengths))

    def get_characters(self) -> str:
        # Normalising again puts combining marks from different tokens in canonical order.
        return normalize("NFD", "".join(self.tokens.strings()))

    def get_sentence_bounds(self) -> Ints:
        """Return the character offset of each sentence, followed by the text length."""
        return self.bounds[self.token_starts.searchsorted(self.treebank.starts)]

    def get_word_spans(self, form_codes: dict[str, int]) -> WordSpans:
        """Return the span and form code of each word, adding new forms to `form_codes`."""
        word_counts, columns = np.diff(self.token_starts), self.treebank.columns
        is_multiword = columns["token"].is_filled()[self.token_starts[:-1]] & (
            np.diff(self.bounds) > 0
        )
        is_in_multiword = is_multiword.repeat(word_counts)
        forms = columns["form"].map(str.lower)
        # The official scorer keeps the spaces in the words of a multiword token.
        forms = forms.map(_remove_spaces).with_cells(forms, is_in_multiword)
        codes = np.array(
            [form_codes.setdefault(form, len(form_codes)) for form in forms.values], np.int32
        )
        starts, stops = self.bounds[:-1].repeat(word_counts), self.bounds[1:].repeat(word_counts)
        return WordSpans(starts, stops, is_in_multiword, codes[forms.codes])

    def find_word(self, offset: int) -> int:
        """Return the index of the first word of the token at character `offset`."""
        return int(self.token_starts[self.bounds.searchsorted(offset, "right") - 1])

    def describe_token(self, offset: int) -> str:
        """Return the location and form of the token at character `offset`, for an error message."""
        word = self.find_word(offset)
        token = int(self.token_starts.searchsorted(word))
        form = get_token_forms(self.treebank, self.token_starts).get_value(token)
        location = self.treebank.get_location(word)
        return f"{location} has word {self.treebank.positions[word]}, {form!r}"


def _align_texts(gold: _Text, predicted: _Text) -> Alignment:
    """Align `gold` and `predicted`, two segmentations of one text, by character offsets."""
    form_codes: dict[str, int] = {}
    gold_words, predicted_words = (
        gold.get_word_spans(form_codes),
        predicted.get_word_spans(form_codes),
    )
    predicted_indices = np.full(len(gold_words.form), NO_WORD, np.int32)
    overflow_index = match_words(
        gold_words,
        predicted_words,
        np.empty(_MAX_MULTIWORD_SPAN_WORDS**2, np.int32),
        predicted_indices,
    )
    if overflow_index >= 0:
        raise InputError(
            f"{gold.treebank.get_location(overflow_index)}: the gold and predicted multiword "
            f"tokens that start here overlap for more than {_MAX_MULTIWORD_SPAN_WORDS:,} words, "
            "which is the limit for alignment"
        )
    get_sentence_bounds = gold.get_sentence_bounds()
    return Alignment(
        gold.treebank,
        predicted.treebank,
        predicted_indices,
        get_sentence_bounds[1:-1].searchsorted(predicted_words.start, "right").astype(np.int32),
        _find_shared_spans(get_sentence_bounds, predicted.get_sentence_bounds()),
        _count_spans(gold.bounds, predicted.bounds),
    )


def _remove_spaces(form: str) -> str:
    return "".join(form.split())


def _find_shared_spans(bounds: Array, other_bounds: Array) -> Bools:
    """Return, for each span between consecutive `bounds`, whether `other_bounds` has it too.

    Both arrays must end with the same offset.
    """
    if np.array_equal(bounds, other_bounds):
        return np.ones(len(bounds) - 1, np.bool_)
    span_indices = other_bounds[1:-1].searchsorted(bounds[:-1], "right")
    is_shared: Bools = (other_bounds[:-1][span_indices] == bounds[:-1]) & (
        other_bounds[1:][span_indices] == bounds[1:]
    )
    return is_shared


def _count_spans(bounds: Array, other_bounds: Array) -> F1Counts:
    return F1Counts.from_counts(
        _find_shared_spans(bounds, other_bounds).sum(), len(bounds) - 1, len(other_bounds) - 1
    )


def _check_same_text(gold: _Text, predicted: _Text, sentence_counts: SentenceCountPair) -> None:
    """Raise `InputError` at the first difference between the texts of `gold` and `predicted`."""
    size_summary = "the gold data has {:,} sentences and the predictions have {:,}".format(
        *sentence_counts
    )
    if not sentence_counts[1]:
        raise InputError(f"{size_summary}: expected at least 1 predicted sentence")
    texts = [gold.get_characters(), predicted.get_characters()]
    if texts[0] == texts[1]:
        return
    min_length = min(map(len, texts))
    prefix_length = next(compress(count(), map(ne, *texts, strict=False)), min_length)
    if prefix_length < min_length:
        raise InputError(
            f"the gold and predicted words differ: {gold.describe_token(prefix_length)}, but "
            f"{predicted.describe_token(prefix_length)}. The two files must have the same text, "
            "although they may segment it differently"
        )
    shorter_side, longer_side = (
        (predicted, gold) if prefix_length < len(texts[0]) else (gold, predicted)
    )
    raise InputError(
        f"{size_summary}: one text ends at "
        f"{shorter_side.treebank.get_location(shorter_side.treebank.word_count - 1)}, "
        "but the other text continues at "
        f"{longer_side.treebank.get_location(longer_side.find_word(prefix_length))}"
    )
