"""Reject input that lacks a column that the model requires, or that has another tagset.

Such input would be parsed without an error, but with very low accuracy. A model therefore stores a
statistical profile of each training column, and compares its input with those profiles.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from pluggable_parser.core.arrays import Bools, SerializedState, validate_strings
from pluggable_parser.errors import InputError
from pluggable_parser.stages.tagsets import TAGSET_COLUMNS, Tagset
from pluggable_parser.treebank.corpus import EMPTY, Column, Problem, Treebank
from pluggable_parser.treebank.universal import UNIVERSAL_TAGS

_ALWAYS_FILLED_RATE = 0.98  # a column with at least this fill rate counts as always filled
_MIN_WORDS_WITH_TAG = 10  # to estimate a column's fill rate on the words with one tag
# A column that is empty on every word that should have it is missing from this many words on; the
# default is 2. FEATS is often legitimately empty, and a FORM may be an underscore.
_MIN_EMPTY_WORDS = {"feats": 12, "form": 12}
# The longest accepted run of empty cells between filled ones, keyed by "is the tag column".
_MAX_GAP_LENGTH = {True: 8, False: 20}
_MIN_SURPRISAL = 11  # in nats: that of three consecutive unseen tags, each with probability 1/50
_MIN_WORDS_FOR_RATES = 200  # rates estimated from fewer words are unreliable
_MAX_INVALID_TAG_RATE = 0.15  # of unseen or empty tags
_MIN_VARIED_SENTENCE_LENGTH = 5  # a shorter sentence may legitimately repeat one tag
# One unseen tag is a mismatch if it occurs in this many sentences, on this fraction of the words,
# and would at that rate have occurred this often in training. The keys are "is the universal
# tagset": other tagsets have rare tags that are frequent in some domains.
_UNSEEN_TAG_MIN_SENTENCES = 5
_UNSEEN_TAG_MIN_RATE = {True: 0.005, False: 0.02}
_UNSEEN_TAG_MIN_EXPECTED_COUNT = {True: 30, False: 300}
_MIN_WORDS_FOR_ALL_UNIVERSAL_TAGS = 20_000  # a smaller training set may lack one by chance


class ColumnProfile(NamedTuple):
    """The statistics of one column in the training data."""

    always_filled: bool
    filled_for_tags: frozenset[str]  # the tags whose words nearly always have a value
    longest_gap: int  # the longest run of empty cells among the words that should have a value
    known_values: list[str]  # the `Tagset` values; empty for an open vocabulary, such as FORM
    unseen_rate: float  # the expected fraction of words in new text that have an unknown value


class ColumnMismatch(NamedTuple):
    """A difference between an input column and its profile."""

    word_mask: Bools  # [word]: true for the affected words
    message: str


@dataclass(frozen=True)
class InputChecks:
    """The profiles of the columns that a model reads, and the checks that use them."""

    tag_column: str
    columns: dict[str, ColumnProfile]
    training_word_count: int

    @classmethod
    def from_treebank(cls, treebank: Treebank, columns: list[str], tag_column: str) -> Self:
        """Profile the `columns` of the training data `treebank`."""
        tags = treebank.columns[tag_column] if tag_column in columns else None
        profiles = {name: _build_profile(name, treebank.columns[name], tags) for name in columns}
        return cls(tag_column, profiles, treebank.word_count)

    def normalize_tag_case(self, treebank: Treebank) -> Treebank:
        """Return `treebank` with its tags in the letter case that they had in training."""
        normalized_columns = {
            name: treebank.columns[name].map(tagset.normalize_case)
            for name, tagset in self._tagsets.items()
            if not tagset.has_all_values(treebank.columns[name].values)
        }
        return treebank.with_columns(**normalized_columns) if normalized_columns else treebank

    def validate_treebank(
        self, treebank: Treebank, predicted: Collection[str] = (), extra_hint: str = ""
    ) -> None:
        """Raise an `InputError`, ending in `extra_hint`, if `treebank` has a column mismatch.

        Call `normalize_tag_case` first. The `predicted` columns may have empty cells.
        """
        mismatches = self._find_mismatches(treebank, predicted)
        if not mismatches:
            return
        messages = [
            f"{treebank.get_location(int(word_mask.argmax()))}: {message}"
            for word_mask, message in mismatches.values()
        ]
        if mismatches.keys() <= set(predicted):
            hint = "To replace the input's tags with predicted ones, use pparse parse --retag."
        else:
            usable_columns = [
                name for name in self.columns if self._is_usable(treebank, name, mismatches)
            ]
            hint = (
                "Tag the input as the training data was tagged, or train a model that includes a "
                "tagger (pparse train --pipeline) or one that reads only the usable columns: "
                f"pparse train --columns {','.join(usable_columns or ['form'])}."
            )
        raise InputError("\n".join([*messages, hint + extra_hint]))

    def find_problems(self, treebank: Treebank, predicted: Collection[str]) -> list[Problem]:
        """Return a problem for each sentence of `treebank` that the first mismatch affects.

        The caller should check the remaining sentences again.
        """
        for word_mask, message in self._find_mismatches(treebank, predicted).values():
            words = np.flatnonzero(word_mask)
            _, first_indices = np.unique(treebank.sentence_indices[words], return_index=True)
            return [treebank.make_problem(word, message) for word in words[first_indices]]
        return []

    @cached_property
    def _tagsets(self) -> dict[str, Tagset]:
        return {
            name: Tagset(name, profile.known_values)
            for name, profile in self.columns.items()
            if profile.known_values
        }

    def _find_mismatches(
        self, treebank: Treebank, predicted: Collection[str]
    ) -> dict[str, ColumnMismatch]:
        """Return the first mismatch of each column of `treebank` that has one."""
        mismatches = {}
        for name in self.columns:
            mismatch = (
                (None if name in predicted else self._find_missing_values(treebank, name))
                or self._find_tagset_mismatch(treebank, name)
                or self._find_placeholder_tag(treebank, name)
            )
            if mismatch:
                mismatches[name] = mismatch
        return mismatches

    def _is_usable(
        self, treebank: Treebank, name: str, mismatches: dict[str, ColumnMismatch]
    ) -> bool:
        """Return whether the column `name` can be recommended for `--columns`.

        Having no mismatch is not enough: its check depends on the tag column, which may have one.
        """
        column, tagset = treebank.columns[name], self._tagsets.get(name)
        is_filled = column.is_filled()
        is_known = column.mask_where(tagset.is_known)[is_filled] if tagset else is_filled
        is_complete = (
            is_filled.mean() >= _ALWAYS_FILLED_RATE or not self.columns[name].always_filled
        )
        return bool(
            name not in mismatches and is_filled.any() and is_complete and is_known.mean() > 0.9
        )

    def _find_missing_values(self, treebank: Treebank, name: str) -> ColumnMismatch | None:
        """Detect an untagged sentence, or a long run or high rate of blanks, in column `name`."""
        column, profile = treebank.columns[name], self.columns[name]
        if EMPTY not in column.values:
            return None
        is_required = _get_required_mask(profile, treebank.columns.get(self.tag_column), column)
        words, is_missing = np.flatnonzero(is_required), is_required & ~column.is_filled()
        is_tag, prefix = name == self.tag_column, f"the model needs {name.upper()}, which"
        is_predictable = profile.always_filled or profile.filled_for_tags
        if is_tag and profile.always_filled:
            min_length = max(2, 2 * profile.longest_gap + 1)
            missing_counts = treebank.count_by_sentence(is_missing)
            is_untagged = missing_counts == np.maximum(treebank.lengths, min_length)
            if is_untagged.any():
                return ColumnMismatch(
                    is_untagged[treebank.sentence_indices], f"{prefix} this sentence lacks."
                )
        start, length = _find_longest_gap(~is_missing[words])
        is_all_empty = is_predictable and length == len(words) >= _MIN_EMPTY_WORDS.get(name, 2)
        if is_all_empty or length > _MAX_GAP_LENGTH[is_tag] + 2 * profile.longest_gap:
            is_in_gap = np.bincount(words[start : start + length], minlength=len(is_missing)) > 0
            return ColumnMismatch(is_in_gap, f"{prefix} is empty from here on.")
        if is_predictable and len(words) >= _MIN_WORDS_FOR_RATES:
            missing_rate = is_missing.sum() / len(words)
            if missing_rate > (_MAX_INVALID_TAG_RATE if is_tag else 0.5):
                return ColumnMismatch(is_missing, f"{prefix} {missing_rate:.0%} of the words lack.")
        return None

    def _find_tagset_mismatch(self, treebank: Treebank, name: str) -> ColumnMismatch | None:
        """Detect a rate of unseen values in column `name` far above the profile's `unseen_rate`."""
        column, tagset = treebank.columns[name], self._tagsets.get(name)
        unseen_values = (
            [value for value in column.values if not tagset.is_known(value)] if tagset else []
        )
        if not tagset or not unseen_values:
            return None
        is_unseen = column.mask_where(set(unseen_values).__contains__)
        word_count, expected_rate = int(column.is_filled().sum()), self.columns[name].unseen_rate
        rate = is_unseen.sum() / word_count
        is_mostly_unseen = (
            rate >= (1 + expected_rate) / 2
            and word_count * _compute_kl_divergence(rate, expected_rate) >= _MIN_SURPRISAL
        )
        if name != self.tag_column:  # the other columns matter less, so their check is more lenient
            is_mismatch = is_mostly_unseen and word_count >= _MIN_WORDS_FOR_RATES / 2
        elif word_count >= _MIN_WORDS_FOR_RATES:
            is_mismatch = rate > _MAX_INVALID_TAG_RATE + expected_rate or is_mostly_unseen
        else:
            is_mismatch = is_mostly_unseen and len(unseen_values) > 1
        if is_mismatch:
            actual, expected = " ".join(unseen_values[:8]), " ".join(tagset.values[:8])
            message = f"{name.upper()} has another tagset than the model was trained on."
            return ColumnMismatch(is_unseen, f"{message} Found: {actual}  Expected: {expected}")
        if name == self.tag_column:
            return self._find_frequent_unseen_tag(treebank, name, is_unseen)
        return None

    def _find_frequent_unseen_tag(
        self, treebank: Treebank, name: str, is_unseen: Bools
    ) -> ColumnMismatch | None:
        """Detect a tag in column `name` too frequent to be absent from training by chance."""
        column, tagset = treebank.columns[name], self._tagsets[name]
        counts = np.bincount(column.codes[is_unseen])
        is_universal = tagset.values[0] in UNIVERSAL_TAGS
        is_small = self.training_word_count < _MIN_WORDS_FOR_ALL_UNIVERSAL_TAGS
        min_rate = max(
            _UNSEEN_TAG_MIN_RATE[is_universal],
            _UNSEEN_TAG_MIN_EXPECTED_COUNT[is_universal] / self.training_word_count,
        )
        min_count = max(_UNSEEN_TAG_MIN_SENTENCES, min_rate * len(is_unseen))
        for code in np.flatnonzero(counts >= min_count):
            tag, has_tag = column.values[code], column.codes == code
            if is_small and is_universal and tag in UNIVERSAL_TAGS:
                continue
            if len(np.unique(treebank.sentence_indices[has_tag])) >= _UNSEEN_TAG_MIN_SENTENCES:
                similar_tags = " ".join(tagset.find_close_matches(tag))
                return ColumnMismatch(
                    has_tag,
                    f"{name.upper()} is {tag} on {has_tag.mean():.1%} of the words, but that tag "
                    f"is not in the training data. Most similar known tags: {similar_tags}",
                )
        return None

    def _find_placeholder_tag(self, treebank: Treebank, name: str) -> ColumnMismatch | None:
        """Detect one tag on nearly every word in column `name`, which indicates untagged input."""
        column, profile = treebank.columns[name], self.columns[name]
        if (
            name != self.tag_column
            or treebank.word_count < _MIN_WORDS_FOR_RATES
            or len(profile.known_values) < 8
        ):
            return None
        word_mask = treebank.lengths[treebank.sentence_indices] >= _MIN_VARIED_SENTENCE_LENGTH
        counts = np.bincount(column.codes[word_mask & column.is_filled()], minlength=1)
        min_count = max(0.9 * word_mask.sum(), _MIN_WORDS_FOR_RATES)
        if counts.max() < min_count or not profile.always_filled:
            return None
        tag = column.values[counts.argmax()]
        return ColumnMismatch(
            word_mask, f"the model needs {name.upper()}, and nearly all of it is {tag}."
        )

    def stored(self) -> SerializedState:
        return {
            "tag_column": self.tag_column,
            "columns": {
                name: _serialize_profile(profile) for name, profile in self.columns.items()
            },
            "words": self.training_word_count,
        }

    @classmethod
    def restore(cls, stored: SerializedState, columns: list[str]) -> Self:
        profiles = {name: _deserialize_profile(stored["columns"][name]) for name in columns}
        return cls(str(stored["tag_column"]), profiles, max(int(stored["words"]), 1))


def _serialize_profile(profile: ColumnProfile) -> SerializedState:
    return {
        "always_filled": profile.always_filled,
        "filled_after": sorted(profile.filled_for_tags),
        "longest_gap": profile.longest_gap,
        "known": profile.known_values,
        "novelty": profile.unseen_rate,
    }


def _deserialize_profile(stored: SerializedState) -> ColumnProfile:
    return ColumnProfile(
        bool(stored["always_filled"]),
        frozenset(validate_strings("filled_after", stored["filled_after"])),
        max(int(stored["longest_gap"]), 0),
        validate_strings("known", stored["known"]),
        min(max(float(stored["novelty"]), 0.01), 0.99),
    )


def _build_profile(name: str, column: Column, tags: Column | None) -> ColumnProfile:
    """Profile the training column `column`. `tags` is the tag column, if the model reads it."""
    is_filled = column.is_filled()
    filled_for_tags: frozenset[str] = frozenset()
    if tags is not None:
        totals = tags.count_values()
        filled_counts = np.bincount(tags.codes[is_filled], minlength=len(totals))
        is_reliable = (totals >= _MIN_WORDS_WITH_TAG) & (
            filled_counts >= _ALWAYS_FILLED_RATE * totals
        )
        filled_for_tags = frozenset(tags.values[code] for code in np.flatnonzero(is_reliable))
    known_values = Tagset.from_column(name, column).values if name in TAGSET_COLUMNS else []
    # The Good-Turing estimate, with a lower bound that allows for text from other domains.
    singleton_rate = float((column.count_values() == 1).sum() / len(is_filled))
    unseen_rate = min(max(singleton_rate, 0.3 if name == "feats" else 0.02), 0.99)
    always_filled = bool(is_filled.mean() >= _ALWAYS_FILLED_RATE)
    profile = ColumnProfile(always_filled, filled_for_tags, 0, known_values, unseen_rate)
    _, gap_length = _find_longest_gap(is_filled[_get_required_mask(profile, tags, column)])
    return profile._replace(longest_gap=gap_length)


def _get_required_mask(profile: ColumnProfile, tags: Column | None, column: Column) -> Bools:
    """Return which words should have a value in `column`, according to `profile`."""
    if profile.always_filled or not profile.filled_for_tags or tags is None:
        # Without tags every word counts: even a sparse column has no very long gaps.
        return np.full(len(column.codes), profile.always_filled or tags is None)
    return tags.mask_where(profile.filled_for_tags.__contains__)


def _find_longest_gap(is_filled: Bools) -> tuple[int, int]:
    """Return the start index and the length of the longest run of `False` in `is_filled`."""
    edges = np.flatnonzero(np.concatenate([[True], is_filled, [True]]))
    longest_run_index = int(np.diff(edges).argmax())
    return int(edges[longest_run_index]), int(
        edges[longest_run_index + 1] - edges[longest_run_index] - 1
    )


def _compute_kl_divergence(rate: float, expected: float) -> float:
    """Return the KL divergence of Bernoulli(`rate`) from Bernoulli(`expected`), in nats."""
    rate = min(rate, 0.999)
    return rate * math.log(rate / expected) + (1 - rate) * math.log((1 - rate) / (1 - expected))
