"""Assign ids to attribute values, and encode each word of a batch as a row of those ids."""

import itertools
import operator
import struct
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from pluggable_parser.core.arrays import Ints, SerializedState, require, validate_strings
from pluggable_parser.features.attributes import Attribute
from pluggable_parser.features.embeddings import Embeddings
from pluggable_parser.features.template_language import Atom, AtomKind, get_cluster_counts
from pluggable_parser.kernels import kernel
from pluggable_parser.transitions.state import State, get_word_indices
from pluggable_parser.treebank.corpus import Column

# Reserved value ids. UNKNOWN, which also fills unused slots of a split attribute, makes no feature.
UNKNOWN, NO_WORD, ROOT, FIRST_VALUE = range(4)

MAX_PARTS = 32  # the maximum number of values of a split attribute for one word
MAX_COUNTED_VALUES = 32  # `between` and `rank` count only the most frequent values
_MAX_CACHED_CELLS = 1 << 16
_EMBEDDINGS_KEY = "word vectors"  # the key of the embeddings in the stored state


class Lexicon(NamedTuple):
    """The values that one attribute had in training."""

    values: list[str]  # most frequent first
    slots: int  # the maximum number of values that one word has


class Vocabulary:
    """The layout of the word table, `[word, slot]`, and the lexicons that are used to fill it.

    A word's row contains, in this order:

    1. the value id of each attribute (several ids for a split attribute);
    2. the number in PHEAD, if a template reads it;
    3. the row index of the word's dense vector, if the classifier uses those;
    4. for each value that `between` or `rank` counts, the number of words up to this one that
       have it.
    """

    def __init__(
        self, atoms: list[Atom], lexicons: Mapping[str, Lexicon], embeddings: Embeddings | None
    ) -> None:
        self._atoms, self.embeddings = atoms, embeddings
        self.dense_vectors = embeddings.dense if embeddings else None
        attributes = sorted(_collect_attributes(atoms), key=lambda attribute: attribute.column)
        self.lexicons = {attribute: lexicons[str(attribute)] for attribute in attributes}
        self.columns = list(dict.fromkeys(attribute.column for attribute in attributes))
        self.width = 0
        self.slots = {
            attribute: self._reserve_slots(self.lexicons[attribute].slots)
            for attribute in attributes
        }
        reads_phead = any(atom.kind in (AtomKind.PHEAD_ARC, AtomKind.PHEAD_SIDE) for atom in atoms)
        self.phead_slots = self._reserve_slots(reads_phead)
        self.vector_slots = self._reserve_slots(
            self.dense_vectors is not None and "form" in self.columns
        )
        counting_atoms = (atom for atom in atoms if atom.kind in (AtomKind.BETWEEN, AtomKind.RANK))
        self.count_slots = {
            attribute: self._reserve_slots(
                min(len(self.lexicons[attribute].values), MAX_COUNTED_VALUES)
            )
            for attribute in _collect_attributes(counting_atoms)
        }
        self._encoders = {
            name: _CellEncoder(
                {
                    attribute: self.lexicons[attribute]
                    for attribute in attributes
                    if attribute.column == name
                },
                embeddings,
            )
            for name in self.columns
        }
        self._first_slot_mask = np.zeros(self.width, np.int32)
        self._first_slot_mask[[slots.start for slots in self.slots.values()]] = 1

    @classmethod
    def from_columns(
        cls, atoms: list[Atom], columns: Mapping[str, Column], embeddings: Embeddings | None = None
    ) -> Self:
        """Collect from the training `columns` the values of the attributes that `atoms` read."""
        lexicons = {}
        for attribute in _collect_attributes(atoms):
            column = columns[attribute.column]
            counts: Counter[str] = Counter()
            slot_count = 1
            for unsplit_value, count in zip(
                attribute.compute_values(column.values, embeddings),
                column.count_values().tolist(),
                strict=True,
            ):
                values = attribute.split_value(unsplit_value)
                slot_count = max(slot_count, len(values))
                for value in values:
                    counts[value] = counts.get(value, 0) + count
            values_by_frequency = [value for value, _ in counts.most_common()]
            lexicons[str(attribute)] = Lexicon(values_by_frequency, min(slot_count, MAX_PARTS))
        return cls(atoms, lexicons, embeddings)

    def build_word_table(self, columns: Mapping[str, Column], state: State) -> Ints:
        """Return the word table, with a row for every word index of `state`."""
        words = get_word_indices(state)
        table = np.empty((len(state.position), self.width), np.int32)
        table[0] = table[-1] = self._first_slot_mask * NO_WORD
        table[state.root] = self._first_slot_mask * ROOT
        first_slot = 0
        for name, encode_cells in self._encoders.items():
            codes, cells = columns[name]
            ids = encode_cells(cells)
            _copy_ids_to_table(words, codes, ids, first_slot, table)
            first_slot += ids.shape[1]
        for slot in self.phead_slots:
            codes, cells = columns["phead"]
            numbers = [int(cell) if cell.isdecimal() and len(cell) < 9 else -1 for cell in cells]
            table[words, slot] = np.array(numbers)[codes]
        for slot in self.vector_slots:
            assert self.embeddings
            codes, cells = columns["form"]
            vector_rows = np.array(self.embeddings.lookup_rows(cells))
            table[words, slot] = vector_rows[codes] + 1  # 0 means no vector
        for attribute, slots in self.count_slots.items():
            value_indices = table[:, self.slots[attribute].start, None] - FIRST_VALUE
            has_value = value_indices == range(len(slots))
            np.cumsum(has_value, axis=0, out=table[:, slots.start : slots.stop])
        return table

    def stored(self) -> SerializedState:
        stored = {str(attribute): lexicon._asdict() for attribute, lexicon in self.lexicons.items()}
        return stored | ({_EMBEDDINGS_KEY: self.embeddings.stored()} if self.embeddings else {})

    @classmethod
    def restore(cls, atoms: list[Atom], stored: SerializedState) -> Self:
        lexicons = {
            name: Lexicon(**fields) for name, fields in stored.items() if name != _EMBEDDINGS_KEY
        }
        embeddings = (
            Embeddings.restore(stored[_EMBEDDINGS_KEY]) if _EMBEDDINGS_KEY in stored else None
        )
        stored_counts = embeddings.clusters if embeddings else ()
        for count in get_cluster_counts(atoms):
            require(count in stored_counts, f"a template reads cluster{count}, which is not stored")
        for values, slots in lexicons.values():
            validate_strings("values", values)
            require(
                type(slots) is int and 1 <= slots <= MAX_PARTS,
                f"slots must be an integer from 1 to {MAX_PARTS}, got {slots!r}",
            )
        return cls(atoms, lexicons, embeddings)

    def __reduce__(self) -> tuple[object, ...]:
        return self.restore, (self._atoms, self.stored())  # the caches cannot be pickled

    def _reserve_slots(self, count: int) -> range:
        """Append `count` slots to the layout, and return their indices."""
        self.width += count
        return range(self.width - count, self.width)


@kernel
def _copy_ids_to_table(words: Ints, codes: Ints, ids: Ints, first_slot: int, table: Ints) -> None:
    """Copy `ids[codes[index]]` into the row `table[words[index]]`, starting at `first_slot`."""
    for slot in range(ids.shape[1]):
        for index, word in enumerate(words):
            table[word, first_slot + slot] = ids[codes[index], slot]


class _CellEncoder:
    """Encodes the cells of one treebank column as value ids, with a cache."""

    def __init__(
        self, lexicons: Mapping[Attribute, Lexicon], embeddings: Embeddings | None
    ) -> None:
        self._lexicons, self._embeddings = lexicons, embeddings
        self._ids = [
            dict(zip(lexicon.values, itertools.count(FIRST_VALUE))) for lexicon in lexicons.values()
        ]
        self._row_cache: dict[str, bytes] = {}

    def __call__(self, cells: list[str]) -> Ints:
        """Return the ids of `cells`, as `[cell, slot]`."""
        cache = self._row_cache  # another thread may replace the dict, but never deletes from it
        rows: list[Any] = list(map(cache.get, cells))
        if miss_indices := list(itertools.compress(itertools.count(), map(operator.not_, rows))):
            new_cells = [cells[index] for index in miss_indices]
            for index, cell, row in zip(
                miss_indices, new_cells, self._encode_cells(new_cells), strict=True
            ):
                rows[index] = cache[cell] = row
        if len(cache) > _MAX_CACHED_CELLS:
            self._row_cache = dict(zip(cells[: _MAX_CACHED_CELLS // 2], rows, strict=False))
        return np.frombuffer(b"".join(rows), np.int32).reshape(len(cells), -1)

    def _encode_cells(self, cells: list[str]) -> list[bytes]:
        """Return the ids of each of `cells`, packed as 32-bit integers."""
        slots: list[Iterable[int]] = []
        for (attribute, (_, slot_count)), ids in zip(
            self._lexicons.items(), self._ids, strict=True
        ):
            values = attribute.compute_values(cells, self._embeddings)
            if attribute.separators:
                ids_by_cell = (
                    [*filter(None, map(ids.get, attribute.split_value(value)))] for value in values
                )
                padded_ids = (
                    [*cell_ids, *[UNKNOWN] * slot_count][:slot_count] for cell_ids in ids_by_cell
                )
                slots += zip(*padded_ids, strict=True)
            else:
                slots += [
                    map(ids.get, values, itertools.repeat(UNKNOWN)),
                    *[[UNKNOWN] * len(cells)] * (slot_count - 1),
                ]
        return list(map(struct.Struct(f"{len(slots)}i").pack, *slots, strict=True))


def _collect_attributes(atoms: Iterable[Atom]) -> list[Attribute]:
    """Return the distinct attributes of `atoms`, in order of first occurrence."""
    return list(dict.fromkeys(atom.attribute for atom in atoms if atom.attribute))
