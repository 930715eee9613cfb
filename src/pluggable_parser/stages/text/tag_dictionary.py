"""The full tags of a treebank, their components, and the full tags attested for each word.

A full tag is a combination of UPOS, XPOS and FEATS. Its components are its UPOS, its XPOS and its
value of each FEATS attribute.
"""

import itertools
from collections import defaultdict
from collections.abc import Set
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from pluggable_parser.core.arrays import (
    Array,
    Bools,
    Ints,
    SerializedState,
    compute_offsets,
    require,
    validate_array,
    validate_cells,
    validate_strings,
)
from pluggable_parser.stages.tagsets import TAGSET_COLUMNS
from pluggable_parser.treebank.corpus import EMPTY, Column
from pluggable_parser.treebank.splitting import assign_folds

_MIN_FREQUENT_COUNT = 20  # a word with this many occurrences gets only its attested tags
_FOLD_COUNT = 10


@dataclass(frozen=True)
class TagDictionary:
    """Maps each training word to its attested full tags. A word's id is its index in `words`."""

    tags: dict[str, Column]  # for each tag column, the cell of each full tag
    words: list[str]  # in lower case
    starts: Ints  # word w has the full tags `attested_tags[starts[w] : starts[w + 1]]`
    attested_tags: Ints
    is_frequent: Bools
    max_xpos_classes: int | None = None  # the rarest XPOS values share one class, to stay within it

    @classmethod
    def from_columns(cls, words: Column, columns: dict[str, Column]) -> tuple[Self, Array]:
        """Return the dictionary of `words` and their tag `columns`, and each word's full tag."""
        cells = np.column_stack([column.codes for column in columns.values()])
        _, first_rows, full_tags = np.unique(cells, axis=0, return_index=True, return_inverse=True)
        # Sorted by frequency, so that the search for a word's best tag usually ends early.
        order = np.argsort(-np.bincount(full_tags.ravel()), kind="stable")
        first_rows, full_tags = first_rows[order], np.argsort(order)[full_tags.ravel()]
        tags = {name: column.select_words(first_rows) for name, column in columns.items()}
        pairs = np.unique(words.codes * np.int64(len(first_rows)) + full_tags)
        word_ids, attested_tags = np.divmod(pairs, len(first_rows))
        starts = compute_offsets(np.bincount(word_ids, minlength=len(words.values)))
        is_frequent = words.count_values() >= _MIN_FREQUENT_COUNT
        dictionary = cls(tags, words.values, starts, attested_tags.astype(np.int32), is_frequent)
        return dictionary, full_tags

    @property
    def pos_column(self) -> Column:
        """The part of speech of each full tag: UPOS, if the treebank has it."""
        return next(iter(self.tags.values()))

    @cached_property
    def component_columns(self) -> dict[str, Column]:
        """For each component, its value in each full tag."""
        components = {name: column for name, column in self.tags.items() if name != "feats"}
        if self.max_xpos_classes and "xpos" in list(components)[1:]:
            components["xpos"] = _merge_rare_values(components["xpos"], self.max_xpos_classes)
        if feats := self.tags.get("feats"):
            feature_maps = [
                dict(item.partition("=")[::2] for item in cell.split("|")) for cell in feats.values
            ]
            for name in sorted({name for features in feature_maps for name in features} - {EMPTY}):
                values = Column.of([features.get(name, "\t") for features in feature_maps])
                components[f"feats {name}"] = Column(values.codes[feats.codes], values.values)
        return components or {"feats": self.pos_column}

    @cached_property
    def component_ids(self) -> Ints:
        """`[full tag, component]`: the id of its value. Ids are unique across components."""
        columns = self.component_columns.values()
        first_ids = compute_offsets([len(column.values) for column in columns])[:-1]
        return np.column_stack([column.codes for column in columns]) + first_ids

    def encode_full_tags(self, columns: dict[str, Column]) -> Ints:
        """Return the full tag of each word in `columns`, or -1 if training did not have it."""
        known_tags = zip(*(column.strings() for column in self.tags.values()), strict=True)
        word_tags = zip(*(columns[name].strings() for name in self.tags), strict=True)
        tag_ids = dict(zip(known_tags, itertools.count()))
        return np.fromiter(map(tag_ids.get, word_tags, itertools.repeat(-1)), np.int32)

    def look_up_words(self, words: Column) -> Ints:
        """Return the id of each of `words`, or -1 for an unknown word."""
        word_ids = map(self._word_ids.get, words.values, itertools.repeat(-1))
        return np.fromiter(word_ids, np.int32, len(words.values))[words.codes]

    def get_unambiguous_tags(self, word_ids: Ints) -> Ints:
        """Return the full tag of each frequent word that has only one, and -1 for the others."""
        is_unambiguous = self.is_frequent & (np.diff(self.starts) == 1)
        tags = np.where(is_unambiguous, self.attested_tags[self.starts[:-1]], -1)
        return np.append(tags, np.int32(-1))[word_ids]

    def get_ambiguity_classes(self, word_ids: Ints) -> Column:
        """Return the ambiguity class of each word: the set of its attested parts of speech."""
        return Column(self._ambiguity_classes.codes[word_ids], self._ambiguity_classes.values)

    def compute_held_out_classes(
        self, word_ids: Ints, full_tags: Array, is_tagged: Bools
    ) -> Column:
        """Return the ambiguity class of each training word, computed from the other folds.

        So training has unknown words and unattested tags at the rate of new text. Only the words
        in `is_tagged` attest a tag, as in the dictionary.
        """
        folds = assign_folds(len(word_ids), _FOLD_COUNT)
        attested = defaultdict[int, set[tuple[int, int]]](set)
        examples = np.column_stack([word_ids, folds, self.pos_column.codes[full_tags]])[is_tagged]
        for word, fold, tag in examples.tolist():
            attested[word].add((fold, tag))
        pairs, codes = np.unique(word_ids * np.int64(_FOLD_COUNT) + folds, return_inverse=True)
        classes = Column.of(
            [
                self._format_class({tag for tag_fold, tag in attested[word] if tag_fold != fold})
                for word, fold in (divmod(pair, _FOLD_COUNT) for pair in pairs.tolist())
            ]
        )
        return Column(classes.codes[codes], classes.values)

    @cached_property
    def _word_ids(self) -> dict[str, int]:
        return dict(zip(self.words, itertools.count()))

    @cached_property
    def _ambiguity_classes(self) -> Column:
        """The class of each word id. The last row, which the id -1 selects, is empty."""
        tags, starts = self.pos_column.codes[self.attested_tags].tolist(), self.starts.tolist()
        tag_sets = [frozenset(tags[start:stop]) for start, stop in itertools.pairwise(starts)]
        return Column.of(list(map(cache(self._format_class), [*tag_sets, frozenset()])))

    def _format_class(self, tags: Set[int]) -> str:
        return "|".join(self.pos_column.values[tag] for tag in sorted(tags)) or EMPTY

    def stored(self) -> SerializedState:
        return {
            "tags": {name: column.strings() for name, column in self.tags.items()},
            "words": self.words,
            "counts": np.diff(self.starts),
            "attested": self.attested_tags,
            "is_frequent": self.is_frequent,
            "max_xpos_classes": self.max_xpos_classes,
        }

    @classmethod
    def restore(cls, stored: SerializedState) -> Self:
        tags = {
            name: Column.of(validate_cells(name, cells)) for name, cells in stored["tags"].items()
        }
        (tag_count,) = {len(column.codes) for column in tags.values()}
        require(
            tag_count and tags.keys() <= set(TAGSET_COLUMNS),
            f"tags has {tag_count} rows of {list(tags)}, expected at least 1 of {TAGSET_COLUMNS}",
        )
        words = validate_strings("words", stored["words"])
        shape = (len(words),)
        counts = validate_array("counts", stored["counts"], np.int32, shape, (1, tag_count + 1))
        attested_tags = validate_array(
            "attested", stored["attested"], np.int32, (int(counts.sum()),), (0, tag_count)
        )
        is_frequent = validate_array("is_frequent", stored["is_frequent"], np.bool_, shape)
        limit = stored.get("max_xpos_classes")
        require(
            limit is None or (isinstance(limit, int) and limit > 1),
            f"max_xpos_classes is {limit!r}, expected null or an integer above 1",
        )
        return cls(tags, words, compute_offsets(counts), attested_tags, is_frequent, limit)


def _merge_rare_values(cells: Column, max_count: int) -> Column:
    """Return `cells`, which are sorted by frequency, with at most `max_count` distinct values."""
    if len(cells.values) <= max_count:
        return cells
    strings = cells.strings()
    frequent = set(itertools.islice(dict.fromkeys(strings), max_count - 1))
    return Column.of([cell if cell in frequent else "\t" for cell in strings])
