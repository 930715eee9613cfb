"""`Treebank`: a batch of sentences as flat arrays, with no Python object per word."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self
from unicodedata import normalize

import numpy as np

from pluggable_parser.core.arrays import Array, Bools, Ints, compute_offsets
from pluggable_parser.treebank.text_layout import TextLayout, concatenate_layouts

EMPTY = "_"
NO_HEAD = -1
INVALID_HEAD = -2  # the HEAD cell is neither a word number nor `_`

MAX_SENTENCE_WORDS = 10_000

FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")

# The index of each column's cell in a CoNLL line. CoNLL-X has PHEAD and PDEPREL, another parser's
# predictions, where CoNLL-U has DEPS and MISC.
CELL_INDICES = {
    "form": 1,
    "lemma": 2,
    "upos": 3,
    "xpos": 4,
    "feats": 5,
    "deprel": 7,
    "phead": 8,
    "pdeprel": 9,
    "misc": 9,
}
# The column that holds CoNLL-U Plus's additional cells, as tab-separated `name=value` items.
EXTRA_COLUMNS = "column"
ALL_COLUMNS = (*CELL_INDICES, EXTRA_COLUMNS)
WORD_COLUMNS = ("form", "lemma", "upos", "xpos", "feats")
TREE_COLUMNS = ("form", "deprel")


def format_extra_cells(cells: Mapping[str, object]) -> str:
    """Return one word's value in the column `EXTRA_COLUMNS`."""
    return "\t".join(f"{name}={cell}" for name, cell in cells.items()) or EMPTY


class Column(NamedTuple):
    """One string per word, dictionary-encoded.

    Attributes:
        codes: For each word, the index of its string in `values`.
        values: The distinct strings.

    Example:
        >>> Column.of(["the", "dog", "the"]).values
        ['the', 'dog']
    """

    codes: Ints
    values: list[str]

    @classmethod
    def of(cls, strings: Sequence[str]) -> Self:
        """Encode a list of strings.

        Args:
            strings: One string per word.

        Returns:
            A column whose `values` are in order of first occurrence.

        Example:
            >>> Column.of(["the", "dog", "the"]).codes.tolist()
            [0, 1, 0]
        """
        code_by_value = defaultdict[str, int](itertools.count().__next__)
        codes = np.fromiter(map(code_by_value.__getitem__, strings), np.int32, len(strings))
        return cls(codes, list(code_by_value))

    def get_value(self, word: int) -> str:
        """Return the string of the word at index `word`."""
        return self.values[self.codes.item(word)]

    def strings(self) -> list[str]:
        """Decode the column.

        Returns:
            One string per word.

        Example:
            >>> Column.of(["the", "dog", "the"]).strings()
            ['the', 'dog', 'the']
        """
        return list(map(self.values.__getitem__, self.codes.tolist()))

    def count_values(self) -> Array:
        """Return the frequency of each of `values`."""
        return np.bincount(self.codes, minlength=len(self.values))

    def map(self, change: Callable[[str], str]) -> Column:
        """Transform every word's string.

        Args:
            change: A function that is called once per distinct string.

        Returns:
            A new column with the results.

        Example:
            >>> Column.of(["The", "the"]).map(str.lower).strings()
            ['the', 'the']
        """
        mapped = Column.of([change(value) for value in self.values])
        return Column(mapped.codes[self.codes], mapped.values)

    def mask_where(self, predicate: Callable[[str], bool]) -> Bools:
        """Return a mask of the words whose string satisfies `predicate`."""
        return np.fromiter(map(predicate, self.values), np.bool_, len(self.values))[self.codes]

    def is_filled(self) -> Bools:
        """Return a mask of the words whose string is not `EMPTY`."""
        empty_code = self.values.index(EMPTY) if EMPTY in self.values else -1
        is_filled: Bools = self.codes != empty_code
        return is_filled

    def select_words(self, words: Array) -> Column:
        """Return the cells at the indices `words`, dropping the values that become unused."""
        used_codes, first_indices, codes = np.unique(
            self.codes[words], return_index=True, return_inverse=True
        )
        order = np.argsort(first_indices)
        values = [self.values[code] for code in used_codes[order]]
        return Column(np.argsort(order).astype(np.int32)[codes], values)

    def slice_words(self, words: slice) -> Column:
        """Return the cells in `words`. Faster than `select_words`: values are not reordered."""
        codes = self.codes[words]
        is_used = np.bincount(codes, minlength=len(self.values)) > 0
        values = list(itertools.compress(self.values, is_used.tolist()))
        return Column((is_used.cumsum(dtype=np.int32) - 1)[codes], values)

    def with_cells(self, other: Column, words: Bools) -> Column:
        """Return a column that has the cells of `other` where the mask `words` is true."""
        if not words.any():
            return self
        merged = Column.of([*self.values, *other.values])
        codes = np.where(words, other.codes + len(self.values), self.codes)
        return Column(merged.codes[codes], merged.values)

    def scatter_to(self, words: Array, count: int) -> Column:
        """Return a column of `count` words: these cells at the indices `words`, else `EMPTY`."""
        codes = np.full(count, len(self.values), np.int32)
        codes[words] = self.codes
        return Column(codes, [*self.values, EMPTY])

    def get_codes_in(self, other: Column) -> Ints:
        """Return the index of each word's string in `other.values`, or -1 if it is absent."""
        code_by_value = {value: code for code, value in enumerate(other.values)}
        other_codes = [code_by_value.get(value, -1) for value in self.values]
        return np.array(other_codes, np.int32)[self.codes]

    def normalize_values(self) -> Column:
        """Strip spaces and apply NFC, so that strings that look equal are equal."""
        joined = "\n".join(["", *self.values, ""])
        has_padded_or_empty_value = " \n" in joined or "\n " in joined or "\n\n" in joined
        if not has_padded_or_empty_value and normalize("NFC", joined) == joined:
            return self
        return self.map(lambda value: normalize("NFC", value.strip(" ")) or EMPTY)


class Problem(NamedTuple):
    """A validation error in the sentence at index `sentence`."""

    sentence: int
    location: str
    message: str

    def __str__(self) -> str:
        return f"{self.location}: {self.message}"


@dataclass(frozen=True)
class Treebank:
    r"""A batch of sentences whose words are concatenated in flat arrays.

    Attributes:
        starts: Sentence `s` has the words at the indices `starts[s]` to `starts[s + 1] - 1`.
        columns: The string columns by name, such as `form`, `upos` and `deprel`.
        heads: Each word's head, counted from 1 within its sentence; 0 is the root.
        files: Each sentence's file name, or an empty string if it is not from a CoNLL file.
        line_numbers: Each word's line in that file; without a file, its sentence's number.
        problems: The errors in lines that could not be read.
        confidence: For each word, the probability that its arc is correct.
        layout: Character offsets and document boundaries, if the source is raw text.

    Example:
        >>> import io
        >>> from pluggable_parser.treebank.sources import read_treebank
        >>> treebank = read_treebank(io.StringIO("Dogs bark\nHush\n"), ["form"], format="text")
        >>> treebank.starts.tolist(), treebank.columns["form"].strings()
        ([0, 2, 3], ['Dogs', 'bark', 'Hush'])
    """

    starts: Ints
    columns: dict[str, Column]
    heads: Ints
    files: Column
    line_numbers: Array
    problems: list[Problem] = field(default_factory=list)
    confidence: Array | None = None
    layout: TextLayout | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def word_count(self) -> int:
        """The number of words in all sentences."""
        return len(self.heads)

    @cached_property
    def lengths(self) -> Ints:
        """The number of words in each sentence."""
        return self.starts[1:] - self.starts[:-1]

    @cached_property
    def sentence_indices(self) -> Ints:
        """The index of each word's sentence."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    @cached_property
    def positions(self) -> Ints:
        """Each word's ID: its number in its sentence, from 1."""
        return (
            np.arange(1, self.word_count + 1, dtype=np.int32) - self.starts[self.sentence_indices]
        )

    def is_annotated(self, name: str) -> Bools:
        """Return a mask of the words that have a value in the column `name`.

        In FEATS, `_` is a value if the word has a UPOS and its sentence has any FEATS.
        """
        is_filled = self.columns[name].is_filled()
        if name == "feats" and "upos" in self.columns and is_filled.any():
            has_feats = self.count_by_sentence(is_filled) > 0
            is_filled |= has_feats[self.sentence_indices] & self.columns["upos"].is_filled()
        return is_filled

    def with_blank_columns(self, names: Iterable[str]) -> Self:
        """Return a copy in which every cell of the columns `names` is `EMPTY`."""
        blank = Column(np.zeros(self.word_count, np.int32), [EMPTY])
        return self.with_columns(**dict.fromkeys(names, blank))

    def with_columns(self, **columns: Column) -> Self:
        """Add or replace columns.

        Args:
            **columns: The new columns by name, each with one cell per word.

        Returns:
            A copy of the treebank, which shares its other arrays.

        Example:
            >>> import io
            >>> from pluggable_parser.treebank.sources import read_treebank
            >>> treebank = read_treebank(io.StringIO("Dogs bark"), ["form"], format="text")
            >>> lemmas = treebank.columns["form"].map(str.lower)
            >>> treebank.with_columns(lemma=lemmas).columns["lemma"].strings()
            ['dogs', 'bark']
        """
        return replace(self, columns=self.columns | columns)

    def with_arcs(self, arcs: Arcs, confidence: Array | None = None) -> Self:
        """Return a copy with the heads and labels of `arcs`, and with `confidence`."""
        columns = self.columns | {"deprel": arcs.labels}
        return replace(self, columns=columns, heads=arcs.heads, confidence=confidence)

    def count_by_sentence(self, words: Bools) -> Array:
        """Return the number of true elements of the mask `words` in each sentence."""
        return np.bincount(self.sentence_indices[words], minlength=len(self))

    def get_location(self, word: int) -> str:
        """Return the location of the word at index `word`, for error messages."""
        file = self.files.get_value(int(self.sentence_indices[word]))
        if file:
            return f"{file}, line {self.line_numbers[word]}"
        return f"sentence {self.line_numbers[word]}, word {self.positions[word]}"

    def make_problem(self, word: int, cause: str) -> Problem:
        """Return a `Problem` with the message `cause`, located at the word index `word`."""
        return Problem(int(self.sentence_indices[word]), self.get_location(word), cause)

    def get_word_indices(self, sentences: Array) -> Array:
        """Return the indices of all words of the sentences at the indices `sentences`."""
        lengths = self.lengths[sentences]
        shifts = np.repeat(self.starts[sentences] - compute_offsets(lengths)[:-1], lengths)
        return np.arange(len(shifts)) + shifts

    def slice_sentences(self, first: int, stop: int) -> Treebank:
        """Return the sentences at the indices `first` to `stop - 1`, with their problems."""
        first, stop = min(first, len(self)), min(stop, len(self))
        if stop - first == len(self):
            return self
        sentences, words = slice(first, stop), slice(self.starts[first], self.starts[stop])
        problems = (problem for problem in self.problems if first <= problem.sentence < stop)
        return Treebank(
            self.starts[first : stop + 1] - words.start,
            {name: column.slice_words(words) for name, column in self.columns.items()},
            self.heads[words],
            self.files.slice_words(sentences),
            self.line_numbers[words],
            [problem._replace(sentence=problem.sentence - first) for problem in problems],
            layout=self.layout and self.layout.slice_sentences(sentences, words),
        )

    def select_sentences(self, sentences: Array) -> Treebank:
        """Return the sentences at the indices `sentences`, without the others' column values."""
        words = self.get_word_indices(sentences)
        return Treebank(
            compute_offsets(self.lengths[sentences]),
            {name: column.select_words(words) for name, column in self.columns.items()},
            self.heads[words],
            self.files.select_words(sentences),
            self.line_numbers[words],
            layout=self.layout and self.layout.select_sentences(sentences, words),
        )


class Arcs(NamedTuple):
    """A head and a label for each word of a `Treebank`."""

    heads: Ints
    labels: Column

    def scatter_to(self, words: Array, count: int) -> Arcs:
        """Return arcs for `count` words: these at the indices `words`, and blanks elsewhere."""
        heads = np.full(count, NO_HEAD, np.int32)
        heads[words] = self.heads
        return Arcs(heads, self.labels.scatter_to(words, count))


class Annotation(NamedTuple):
    """A model's predictions for each word of a `Treebank`."""

    columns: dict[str, Column]
    arcs: Arcs
    confidence: Array | None  # NaN for a word that was skipped
    # For each of `columns`, and for "head": a mask of the words that retain the input's value.
    is_from_input: dict[str, Bools]
    scores: Array | None = None  # of each sentence's tree in an n-best list; NaN if skipped
    # For each word, whether its sentence loses DEPS and empty nodes; None if no sentence does.
    stale_deps: Bools | None = None
    keep_phead: bool = False  # whether CoNLL-X's PHEAD and PDEPREL are exempt from `stale_deps`


def concatenate_treebanks(parts: Iterable[Treebank], columns: Iterable[str]) -> Treebank:
    """Join the `columns` of `parts`. The result has a layout if every non-empty part has one."""
    treebanks = list(parts)
    first_sentences = compute_offsets([len(part) for part in treebanks]).tolist()
    layouts = [part.layout for part in treebanks if part.layout]
    has_layout = layouts and all(part.layout or not len(part) for part in treebanks)
    return Treebank(
        compute_offsets(_concatenate_arrays([part.lengths for part in treebanks])),
        {name: concatenate_columns([part.columns[name] for part in treebanks]) for name in columns},
        _concatenate_arrays([part.heads for part in treebanks]),
        concatenate_columns([part.files for part in treebanks]),
        _concatenate_arrays([part.line_numbers for part in treebanks]),
        [
            problem._replace(sentence=first_sentence + problem.sentence)
            for first_sentence, part in zip(first_sentences, treebanks, strict=False)
            for problem in part.problems
        ],
        layout=concatenate_layouts(layouts) if has_layout else None,
    )


def _concatenate_arrays(arrays: list[Array]) -> Array:
    """Concatenate integer `arrays`. Unlike `np.concatenate`, accept an empty list."""
    return np.concatenate([np.empty(0, np.int32), *arrays])


def concatenate_columns(columns: list[Column]) -> Column:
    """Join `columns`, merging their equal values."""
    merged = Column.of([value for column in columns for value in column.values])
    offsets = compute_offsets([len(column.values) for column in columns])
    codes = [
        merged.codes[offset:][column.codes]
        for offset, column in zip(offsets, columns, strict=False)
    ]
    return Column(_concatenate_arrays(codes), merged.values)
