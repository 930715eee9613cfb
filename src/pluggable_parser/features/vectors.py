"""Read pretrained word vectors from a word2vec, GloVe or fastText text file."""

import itertools
import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self
from unicodedata import normalize

import numpy as np
from xopen import xopen

from pluggable_parser.core.arrays import (
    Array,
    SerializedState,
    require,
    validate_array,
    validate_strings,
)
from pluggable_parser.core.files import PathLike
from pluggable_parser.errors import InputError, UserError
from pluggable_parser.treebank.corpus import Treebank

# Vector files list the most frequent words first. Later words are kept only if they occur in the
# treebank.
MAX_FREQUENT_WORDS = 100_000
_MIN_COVERAGE = 0.05  # the fraction of a treebank's alphabetic tokens that must have a vector

_DECIMAL = re.compile(r"-?\d+\.\d+")
_INNER_UNDERSCORE = re.compile(r"(?<=[^_])_(?=[^_])")
_MAX_FLOAT16 = float(np.finfo(np.float16).max)

# Decoding turns each byte that is not UTF-8 into U+DC00 plus that byte.
_UNDECODED = re.compile(r"[\udc80-\udcff]")
# word2vec truncates long words, even in the middle of a character.
_TRUNCATED_WORD = re.compile(r"[^\udc80-\udcff]*[\udcc2-\udcf4][\udc80-\udcbf]{0,2}")
# A short Latin-1 word that ends in an accented letter also matches that pattern.
_LATIN_1_WORD = re.compile(r"[ -~]{0,40}[\udcdf-\udcf4]")
# Vectors trained on web text have a few undecodable words. One is allowed per this many valid
# non-ASCII words.
_VALID_WORDS_PER_INVALID = 100

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class WordList:
    """The words that have vectors, in row order."""

    words: list[str]

    def lookup_rows(self, forms: list[str]) -> list[int]:
        """Return the row of each of `forms`, or else the row of its lower-case form, or else -1."""
        get_row = self._rows.get
        lower_case_rows = map(get_row, map(str.lower, forms), itertools.repeat(-1))
        return list(map(get_row, forms, lower_case_rows, strict=True))

    @cached_property
    def _rows(self) -> dict[str, int]:
        return dict(zip(self.words, itertools.count()))


@dataclass(frozen=True)
class WordVectors(WordList):
    """Pretrained vectors. They stay frozen, so words outside the treebank remain comparable."""

    table: Array  # [word, dimension]

    @classmethod
    def from_file(cls, path: PathLike, forms: Iterable[str]) -> Self:
        """Read the vectors for a treebank. `forms` has one item for each of its tokens."""
        form_counts = Counter(forms)
        treebank_forms = {variant for form in form_counts for variant in (form, form.lower())}
        underscored_forms = {form.replace(" ", "_") for form in treebank_forms if " " in form}
        vectors_by_word: dict[str, Array] = {}
        for rank, (line_number, word, numbers) in enumerate(
            _filter_undecodable(_read_entries(path), path)
        ):
            if word not in vectors_by_word and (
                rank < MAX_FREQUENT_WORDS or word in treebank_forms or word in underscored_forms
            ):
                vectors_by_word[word] = _parse_vector(numbers, f"{path}, line {line_number}")
        if underscored_forms:
            vectors_by_word = _replace_underscores(vectors_by_word, treebank_forms)
        if treebank_forms.isdisjoint(vectors_by_word):
            raise InputError(f"{path} has no vector for any word of the treebank")
        vectors = cls(list(vectors_by_word), np.array(list(vectors_by_word.values())))
        _check_coverage(vectors, form_counts, path)
        return vectors

    @property
    def dimension(self) -> int:
        return int(self.table.shape[1])

    def embed_words(self, treebank: Treebank) -> Array:
        """Return `[word, dimension]` for `treebank`, with zeros for words that have no vector."""
        codes, forms = treebank.columns["form"]
        rows = np.array(self.lookup_rows(forms))
        return np.where(rows[:, None] >= 0, self.table[rows], 0)[codes]

    def stored(self) -> SerializedState:
        return {"words": self.words, "table": self.table}

    @classmethod
    def restore(cls, stored: SerializedState) -> Self:
        words = validate_strings("words", stored["words"])
        table = validate_array("table", stored["table"], np.float16, (len(words), None))
        require(table.size, f"table has shape {table.shape}, expected at least one value")
        return cls(words, table)


def _replace_underscores(vectors: dict[str, Array], forms: Collection[str]) -> dict[str, Array]:
    """Rename `New_York` to `New York` unless that has a vector. Keep both if `forms` has it."""
    forms_with_spaces = {}
    for word, vector in vectors.items():
        spaced_word = _INNER_UNDERSCORE.sub(" ", word)
        if spaced_word in vectors or word in forms:
            forms_with_spaces[word] = vector
        if spaced_word not in vectors:
            forms_with_spaces[spaced_word] = vector
    return forms_with_spaces


def _check_coverage(vectors: WordList, form_counts: Counter[str], path: PathLike) -> None:
    """Check that `vectors` covers enough of the tokens in `form_counts` that have a letter."""
    forms = [form for form in form_counts if any(map(str.isalpha, form))]
    if not forms:
        return
    rows = vectors.lookup_rows(forms)
    coverage = np.average(np.greater_equal(rows, 0), weights=[form_counts[form] for form in forms])
    summary = f"{path} has vectors for {coverage:.1%} of the treebank's alphabetic tokens"
    # A short list of the treebank's own words has low coverage, but is in the right language.
    alphabetic_word_count = sum(any(map(str.isalpha, word)) for word in vectors.words)
    is_treebank_word_list = 2 * len(set(rows) - {-1}) > alphabetic_word_count
    if coverage < _MIN_COVERAGE and not is_treebank_word_list:
        raise InputError(
            f"{summary}, expected at least {_MIN_COVERAGE:.0%}. Use vectors of the same language"
        )
    logger.info("%s.", summary)


class VectorEntry(NamedTuple):
    """One line of a vector file, with its numbers not yet parsed."""

    line_number: int
    word: str
    numbers: list[str]


def _read_entries(path: PathLike) -> Iterator[VectorEntry]:
    """Yield the entries of the file at `path`. Raise `InputError` if it is malformed."""
    declared_count = row_count = dimension = 0
    for line_number, text in enumerate(_read_lines(path), 1):
        if line_number == 1 and "\0" in text:
            raise InputError(f"{path} is in UTF-16 or a binary format. Save it as text in UTF-8")
        cells = _split_line(text.rstrip(" \t\r\n"))
        if line_number == 1 and len(cells) == 2 and all(map(str.isdecimal, cells)):
            declared_count, dimension = map(int, cells)  # the header of word2vec and fastText
        elif cells != [""]:
            dimension = dimension or len(cells) - 1
            if not text.endswith("\n") and _is_truncated(text, cells[1:], dimension):
                raise InputError(
                    f"{path} is incomplete: line {line_number} is truncated. Copy or download the "
                    "file again; or, if that line is complete, end it with a line break"
                )
            word = cells[:-dimension]  # a few of GloVe's words contain spaces
            if not word or (len(word) > 1 and _DECIMAL.fullmatch(word[-1])):
                raise InputError(
                    f"{path}, line {line_number}: expected a word and {dimension or 'some'} "
                    "numbers, with spaces or tabs between them. Vectors must be in a text format"
                )
            row_count += 1
            yield VectorEntry(line_number, " ".join(word), cells[-dimension:])
    if row_count < declared_count:
        raise InputError(
            f"{path} is incomplete: its first line declares {declared_count:,} vectors, but it "
            f"has {row_count:,}. Copy or download it again; or, if you shortened it, delete that "
            "line"
        )


def _split_line(text: str) -> list[str]:
    """Split a line into fields. If it has a tab, the word is the text before the first tab."""
    word, tab, numbers = text.partition("\t")
    return [word.strip(" "), *numbers.split()] if tab else text.split(" ")


def _is_truncated(text: str, numbers: list[str], dimension: int) -> bool:
    """Return whether `text`, a line without a line break, lacks numbers or final digits."""
    if not "".join(numbers).isascii():
        return False  # binary data, not a truncated number
    if not numbers or len(numbers) < dimension:
        return True
    *other_lengths, last_length = (len(number.lstrip("-")) for number in numbers[-dimension:])
    return not text[-1].isspace() and (
        not text[-1].isdigit() or last_length < min(other_lengths, default=0)
    )


def _filter_undecodable(entries: Iterable[VectorEntry], path: PathLike) -> Iterator[VectorEntry]:
    """Skip the `entries` that are not valid UTF-8; raise `InputError` if they are not rare."""
    valid_count, invalid_lines = 0, []
    for line_number, word, numbers in entries:
        if not _UNDECODED.search(word):
            valid_count += not word.isascii()  # ASCII says nothing about the encoding
            yield VectorEntry(line_number, normalize("NFC", word), numbers)
        elif not _TRUNCATED_WORD.fullmatch(word) or _LATIN_1_WORD.fullmatch(word):
            invalid_lines.append(line_number)
    if len(invalid_lines) * _VALID_WORDS_PER_INVALID > valid_count:
        raise InputError(
            f"{path}, line {invalid_lines[0]}: the word is not UTF-8, but in another encoding, "
            "such as Latin-1. Save the file in UTF-8"
        )


def _read_lines(path: PathLike) -> Iterator[str]:
    """Yield the lines of the file at `path`, which may be compressed."""
    try:
        with xopen(
            path, encoding="utf-8-sig", errors="surrogateescape", newline="\n", threads=0
        ) as file:
            yield from file
    except Exception as error:  # each decompressor raises different exception types
        cause = getattr(error, "strerror", None) or f"it is corrupt or truncated ({error})"
        raise UserError(f"cannot read {path}: {cause}") from error


def _parse_vector(numbers: list[str], location: str) -> Array:
    """Convert `numbers` to a float16 vector. `location` is for the error message."""
    try:
        vector = np.array(numbers, np.float64)
        if not (np.abs(vector) <= _MAX_FLOAT16).all():  # also true for NaN
            raise ValueError
    except ValueError:
        raise InputError(
            f"{location}: a vector must be numbers between -{_MAX_FLOAT16:.0f} and "
            f"{_MAX_FLOAT16:.0f}, as text"
        ) from None
    return vector.astype(np.float16)
