"""Encode strings as character sequences, for classifiers that label the gaps between characters."""

import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Array, Ints, compute_offsets
from pluggable_parser.core.hashing import HASH_MULTIPLIER, HashTable, build_hash_table, find_slot
from pluggable_parser.kernels import kernel
from pluggable_parser.stages.text.word_classifier import Sequences
from pluggable_parser.treebank.corpus import Column

LETTER, DIGIT, MARK, SPACE, OTHER = range(5)  # a MARK combines with the character before it

_MAX_MATCH_LENGTH = 10
# A match's code is twice its length, plus 1 if it reaches the edge of the string.
_MATCH_NAMES = [
    f"{length}{edge}" for length in range(_MAX_MATCH_LENGTH + 1) for edge in ("", " edge")
]


class CharacterSequences(NamedTuple):
    """One sequence per string. Each starts with a space, so every offset follows a character."""

    sequences: Sequences
    categories: Array  # of each character: LETTER, DIGIT, MARK, SPACE or OTHER


class WordMatcher:
    """Finds the occurrences of dictionary words inside strings."""

    def __init__(self, words: Iterable[str]) -> None:
        short_words = [word for word in words if len(word) <= _MAX_MATCH_LENGTH]
        keys = np.zeros(len(short_words), np.uint64)
        starts = compute_offsets(list(map(len, short_words)))
        _hash_words(to_code_points("".join(short_words)), starts, keys)
        self._table = build_hash_table(np.unique(keys))

    def encode_characters(self, strings: list[str]) -> CharacterSequences:
        """Return the characters of `strings`, with their dictionary features.

        The columns `ends`, `starts` and `spans` describe the longest dictionary word that ends
        with the character, starts after it, and contains both it and the next character.
        """
        starts = compute_offsets([len(string) + 1 for string in strings])
        forms = to_character_column(" " + " ".join(strings))
        lowercase = to_code_points("".join(character.lower()[0] for character in forms.values))
        matches = np.zeros((3, len(forms.codes)), np.int32)
        _find_words(self._table, lowercase[forms.codes], starts, *matches)
        columns = {
            name: Column(codes, _MATCH_NAMES)
            for name, codes in zip(("ends", "starts", "spans"), matches, strict=True)
        }
        categories = np.array(list(map(classify_character, forms.values)), np.uint8)[forms.codes]
        return CharacterSequences(Sequences(starts, {"form": forms, **columns}), categories)


def to_code_points(text: str) -> Array:
    """Return the Unicode code point of each character of `text`."""
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def to_character_column(text: str) -> Column:
    """Return a `Column` with one row per character of `text`."""
    code_points = to_code_points(text)
    is_used = np.bincount(code_points) > 0
    codes = (is_used.cumsum(dtype=np.int32) - 1)[code_points]
    return Column(codes, list(map(chr, np.flatnonzero(is_used).tolist())))


def classify_character(character: str) -> int:
    """Return the category of `character`: LETTER, DIGIT, MARK, SPACE or OTHER."""
    category = unicodedata.category(character)
    if category[0] == "M" or category == "Cf" or "\U0001f3fb" <= character <= "\U0001f3ff":
        return MARK  # accents, joiners, and the skin tones of emoji
    if "\U0001f1e6" <= character <= "\U0001f1ff":
        return DIGIT  # two regional indicators form a flag, and digits are never split
    return SPACE if character.isspace() else {"L": LETTER, "N": DIGIT}.get(category[0], OTHER)


@kernel
def _hash_words(text: Array, starts: Ints, keys: Array) -> None:
    for word in range(len(keys)):
        for character in text[starts[word] : starts[word + 1]]:
            keys[word] = (keys[word] + character) * HASH_MULTIPLIER


@kernel
def _find_words(
    table: HashTable, text: Array, string_starts: Ints, ends: Ints, starts: Ints, spans: Ints
) -> None:
    """Fill `ends`, `starts` and `spans` with codes of `_MATCH_NAMES`, for each character."""
    for string in range(len(string_starts) - 1):
        begin, stop = string_starts[string] + 1, string_starts[string + 1]
        for first in range(begin, stop):
            key = np.uint64(0)
            for last in range(first, min(first + _MAX_MATCH_LENGTH, stop)):
                key = (key + text[last]) * HASH_MULTIPLIER
                if table.slots[find_slot(table.keys, table.slots, table.shift, key)]:
                    code = 2 * (last - first + 1)
                    ends[last] = max(ends[last], code + (first == begin))
                    starts[first - 1] = code + (last == stop - 1)
                    is_whole_string = first == begin and last == stop - 1
                    for index in range(first, last):
                        spans[index] = max(spans[index], code + is_whole_string)
