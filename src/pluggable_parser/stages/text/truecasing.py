"""Restore the usual case of words in text that is in capitals or in title case."""

import itertools
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import regex

from pluggable_parser.core.arrays import Array, Bools, Ints, SerializedState, validate_cells
from pluggable_parser.treebank.corpus import Column

_LETTERS = regex.compile(r"\p{L}[\p{L}\p{M}]*")
_SENTENCE_END = regex.compile(r"(?:\p{Sentence_Terminal}|:)[\p{P}\p{S}]*$")
# Case is uninformative where a window of words has enough common words that are capitalised, both
# in absolute terms and relative to its lower-case words.
_WINDOW_RADIUS = 8
_MIN_EVIDENCE = 3
_MIN_EVIDENCE_RATIO = 2
_SUFFIX_LENGTH = 3
_MIN_LOWERCASE_SUFFIX_RATE = 0.7


@dataclass(frozen=True)
class Truecaser:
    """Knows the most frequent spelling of each word inside a sentence."""

    spellings: list[str]

    @classmethod
    def from_sentences(cls, forms: Column, starts: Ints) -> Self:
        """Count the spellings in the positions of `forms` where case is informative."""
        is_lowercase = forms.mask_where(_starts_with_lowercase)
        has_lowercase = np.logical_or.reduceat(is_lowercase, starts[:-1]).repeat(np.diff(starts))
        is_counted = has_lowercase & (is_lowercase | ~_find_initial_words(forms, starts))
        form_counts = np.bincount(forms.codes[is_counted], minlength=len(forms.values))
        counts = Counter[str]()
        for form, count in zip(forms.values, form_counts.tolist(), strict=True):
            for word in _LETTERS.findall(form) if count and form.lower() != form.upper() else ():
                counts[word] += count
        spellings = {word.lower(): word for word, _ in counts.most_common()[::-1]}
        return cls(sorted(spellings.values()))

    def is_usually_lowercase(self, word: str) -> bool:
        """Return whether training has `word` most often in lower case."""
        return self._spelling_table.get(word.lower(), "").islower()

    def restore_case(self, forms: Column, starts: Ints) -> Column:
        """Recase the words of `forms` whose context is in capitals or in title case.

        The context stays within one of the sequences at `starts`. The result has the values of
        `forms`, followed by the recased ones, whose lengths are unchanged.
        """
        if not self.spellings:
            return forms
        is_lowercase = forms.mask_where(_starts_with_lowercase)
        rows = np.flatnonzero(~is_lowercase)
        sequences = starts.searchsorted(rows, "right")
        low = np.maximum(rows - _WINDOW_RADIUS, starts[sequences - 1])
        high = np.minimum(rows + _WINDOW_RADIUS + 1, starts[sequences])
        weights = np.zeros(len(is_lowercase))
        weights[rows] = _map_rows(forms, rows, self._weigh_evidence)
        evidence, lowercase_counts = (
            totals[high] - totals[low]
            for totals in (np.append(0, values.cumsum()) for values in (weights, is_lowercase))
        )
        rows = rows[evidence >= np.maximum(_MIN_EVIDENCE, _MIN_EVIDENCE_RATIO * lowercase_counts)]
        if not len(rows):
            return forms
        is_initial = _find_initial_words(forms, starts)[rows]
        keys, codes = np.unique(2 * forms.codes[rows] + is_initial, return_inverse=True)
        values = [self._recase_form(forms.values[key // 2], key % 2) for key in keys.tolist()]
        new_codes = forms.codes.copy()
        new_codes[rows] = len(forms.values) + codes
        return Column(new_codes, [*forms.values, *values])

    def _weigh_evidence(self, form: str) -> float:
        """Capitals are stronger evidence than an initial capital, which names also have."""
        match = None if form.isalpha() else _LETTERS.search(form)
        word = match[0] if match else form
        if not (word[0].isupper() and self.is_usually_lowercase(word)):
            return 0
        return 1.5 if len(word) > 1 and word.isupper() else 1

    def _recase_form(self, form: str, is_initial: bool) -> str:
        recased = _LETTERS.sub(lambda match: self._recase_word(match[0]), form)
        if is_initial and (match := _LETTERS.search(recased)):
            index = match.start()
            recased = recased[:index] + form[index] + recased[index + 1 :]
        return recased

    def _recase_word(self, word: str) -> str:
        lowercase = word.lower()
        if not (spelling := self._spelling_table.get(lowercase)):
            is_name = lowercase[-_SUFFIX_LENGTH:] not in self._lowercase_suffixes
            spelling = word[0] + lowercase[1:] if is_name else lowercase
        return spelling if len(spelling) == len(word) else word

    @cached_property
    def _spelling_table(self) -> dict[str, str]:
        return dict(zip(map(str.lower, self.spellings), self.spellings, strict=True))

    @cached_property
    def _lowercase_suffixes(self) -> set[str]:
        """The endings that suggest that an unknown word is not a name."""
        suffixes = [word[-_SUFFIX_LENGTH:] for word in self._spelling_table]
        counts = Counter(suffixes)
        lowercase_counts = Counter(
            itertools.compress(suffixes, map(str.islower, self._spelling_table.values()))
        )
        return {
            suffix
            for suffix, count in lowercase_counts.items()
            if count >= _MIN_LOWERCASE_SUFFIX_RATE * (counts[suffix] + 1)
        }

    def stored(self) -> SerializedState:
        return {"spellings": self.spellings}

    @classmethod
    def restore(cls, stored: SerializedState) -> Self:
        return cls(validate_cells("spellings", stored["spellings"]))


def _starts_with_lowercase(form: str) -> bool:
    return form[0].islower()


def _find_initial_words(forms: Column, starts: Ints) -> Bools:
    """Mask the forms that only punctuation separates from a sequence start or a sentence end."""
    indices = np.arange(len(forms.codes))
    is_start = np.roll(
        forms.mask_where(
            lambda form: not form[-1].isalnum() and bool(_SENTENCE_END.search(form[-8:]))
        ),
        1,
    )
    is_start[starts[:-1]] = True
    has_letters = forms.mask_where(lambda form: form.lower() != form.upper())
    last_starts = np.maximum.accumulate(np.where(is_start, indices, 0))
    last_words = np.maximum.accumulate(np.where(has_letters, indices, -1))
    is_initial: Bools = np.append(-1, last_words[:-1]) < last_starts
    return is_initial


def _map_rows(forms: Column, rows: Array, function: Callable[[str], float]) -> Array:
    """Return `function` of the forms at `rows`, calling it once per distinct form."""
    codes, inverse = np.unique(forms.codes[rows], return_inverse=True)
    return np.array([function(forms.values[code]) for code in codes.tolist()])[inverse]
