"""Map each feature that occurred in training to an id, from 1. Any other feature gets 0.

A feature's key is the mixed-radix number whose digits are its atoms' values. A template with few
possible keys uses the key directly as an array index; any other template uses a hash table.
"""

import itertools
import math
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Self

import numpy as np

from pluggable_parser.core.arrays import (
    Array,
    Bools,
    Ints,
    SerializedState,
    compute_offsets,
    require,
    validate_array,
)
from pluggable_parser.core.hashing import compute_slot_bits, fill_slots, find_slot, hash_to_slot
from pluggable_parser.features.extraction import FeatureColumns
from pluggable_parser.features.vocabulary import UNKNOWN
from pluggable_parser.kernels import helper, kernel, step_kernel

# A template uses direct lookup if its array would exceed neither limit.
_MAX_DIRECT_SLOTS_PER_KEY = 128
_MAX_DIRECT_SLOTS = 1 << 22


class LookupTables(NamedTuple):
    """The lookup tables of all templates, concatenated."""

    keys: Array  # [feature id]: its key
    first_id: Ints  # [template]: the id of its first feature
    first_slot: Array  # [template]: the offset of its table in `slots`
    shift: Array  # [template]: the right shift from a hash to a slot; 0 for direct lookup
    slots: Array  # feature ids; 0 in an empty slot


class FeatureIndex:
    """The mapping from atom values to feature ids."""

    def __init__(self, columns: FeatureColumns, keys: Array, counts: Array) -> None:
        """Build the tables. `keys` is grouped by template, and `counts` has the group sizes."""
        self.columns = columns
        self.counts = counts
        self.feature_count = len(keys)
        first_ids = compute_offsets(counts) + 1
        first_columns = columns.template.searchsorted(np.arange(len(counts)))
        sizes, shifts = [], []
        for template, count in enumerate(counts.tolist()):
            atoms = columns.get_atoms(first_columns[template])
            key_range = math.prod(columns.radix[atoms].tolist())
            template_keys = keys[first_ids[template] - 1 :][:count]
            max_key = int(template_keys.max(initial=0))
            require(
                max_key < key_range,
                f"template {template} has the key {max_key}, expected less than {key_range}",
            )
            bits = compute_slot_bits(count)
            is_direct = key_range <= min(
                _MAX_DIRECT_SLOTS_PER_KEY * (count + 256), _MAX_DIRECT_SLOTS
            )
            sizes.append(key_range if is_direct else 1 << bits)
            shifts.append(0 if is_direct else 64 - bits)
        self._tables = tables = LookupTables(
            np.concatenate([np.zeros(1, np.uint64), keys]),
            first_ids,
            np.cumsum([0, *sizes]),
            np.array(shifts, np.uint64),
            np.zeros(sum(sizes), np.uint32),
        )
        spans = zip(np.split(tables.slots, tables.first_slot[1:-1]), tables.shift, strict=False)
        for (slots, shift), ids in zip(spans, itertools.pairwise(first_ids.tolist()), strict=True):
            fill_slots(tables.keys, slots, shift, *ids)

    @classmethod
    def from_values(
        cls, columns: FeatureColumns, values: Ints, min_count: int, jobs: int = 1
    ) -> Self:
        """Index the features that occur at least `min_count` times in `values[atom, row]`."""
        has_unknown = values.min(axis=1, initial=UNKNOWN + 1) == UNKNOWN

        def find_frequent_keys(template: int) -> Array:
            column_keys = []
            for column in np.flatnonzero(columns.template == template):
                keys, atoms = np.empty(values.shape[1], np.uint64), columns.get_atoms(column)
                _compute_column_keys(columns, int(column), values, keys)
                if has_unknown[atoms].any():
                    keys = keys[(values[atoms] != UNKNOWN).all(axis=0)]
                column_keys.append(keys)
            keys = np.concatenate(column_keys)
            # 32-bit keys sort twice as fast.
            keys = keys.astype(np.uint32) if keys.max(initial=0) < 2**32 else keys
            distinct_keys, counts = np.unique(keys, return_counts=True)
            return distinct_keys[counts >= min_count]

        with ThreadPoolExecutor(jobs) as executor:
            keys_by_template = list(executor.map(find_frequent_keys, np.unique(columns.template)))
        counts = np.array([len(keys) for keys in keys_by_template], np.int32)
        return cls(columns, np.concatenate([np.empty(0, np.uint64), *keys_by_template]), counts)

    def lookup_ids(self, values: Ints) -> Array:
        """Return the feature ids for `values[atom, row]`, as `[row, column]`."""
        ids = np.empty((len(self.columns.template), values.shape[1]), np.uint32)
        scratch = np.empty((2, values.shape[1]), np.uint64)
        _lookup_ids(self.columns, self._tables, np.ascontiguousarray(values), scratch, ids)
        return ids.T  # column-major order is faster both to write and to score

    def select_features(self, is_selected: Bools) -> FeatureIndex:
        """Return an index of the features for which `is_selected` is true, in the same order."""
        templates = np.arange(len(self.counts)).repeat(self.counts)
        counts = np.bincount(templates[is_selected], minlength=len(self.counts)).astype(np.int32)
        return FeatureIndex(self.columns, self._tables.keys[1:][is_selected], counts)

    def stored(self) -> SerializedState:
        # The differences between sorted keys are small numbers, which compress well.
        return {"gaps": np.diff(self._tables.keys), "counts": self.counts}

    @classmethod
    def restore(cls, columns: FeatureColumns, stored: SerializedState) -> Self:
        gaps = validate_array("gaps", stored["gaps"], np.uint64)
        shape = (len(np.unique(columns.template)),)
        counts = validate_array(
            "counts", stored["counts"], np.int32, shape, value_range=(0, len(gaps) + 1)
        )
        require(
            counts.sum() == len(gaps),
            f"counts sums to {counts.sum()}, expected the length of gaps, {len(gaps)}",
        )
        return cls(columns, np.cumsum(gaps), counts)


@helper
def _combine_values(columns: FeatureColumns, column: int, values: Ints, keys: Array) -> None:
    """Fill `keys[row]` with the key of `column`, computed from `values[atom, row]`."""
    atoms = columns.atoms[columns.starts[column] : columns.starts[column + 1]]
    digits = values[atoms[0]]
    for row in range(len(keys)):
        keys[row] = np.uint32(digits[row])
    for atom in atoms[1:]:
        radix, digits = columns.radix[atom], values[atom]
        for row in range(len(keys)):
            keys[row] = keys[row] * radix + np.uint32(digits[row])


@kernel
def _compute_column_keys(columns: FeatureColumns, column: int, values: Ints, keys: Array) -> None:
    _combine_values(columns, column, values, keys)


@step_kernel
def _lookup_ids(
    columns: FeatureColumns, tables: LookupTables, values: Ints, scratch: Array, ids: Array
) -> None:
    """Fill `ids[column, row]` from `values[atom, row]`. `scratch` has the shape `[2, row]`."""
    for column, template in enumerate(columns.template):
        slots = tables.slots[tables.first_slot[template] : tables.first_slot[template + 1]]
        shift, column_ids = tables.shift[template], ids[column]
        if shift:
            _combine_values(columns, column, values, scratch[0])
            _find_hashed(tables.keys, slots, shift, scratch[0], scratch[1], column_ids)
        else:
            _combine_values(columns, column, values, column_ids)
            for row in range(len(column_ids)):
                column_ids[row] = slots[column_ids[row]]


@helper
def _find_hashed(
    indexed_keys: Array,
    slots: Array,
    shift: np.uint64,
    keys: Array,
    collided_rows: Array,
    ids: Array,
) -> None:
    """Fill `ids` by looking up `keys` in the hash table `slots`.

    The first pass resolves most keys without a branch, so the CPU can prefetch many slots at once.
    The second pass probes further for the rows that had a collision.
    """
    collision_count = np.uint64(0)
    for row in range(len(keys)):
        feature_id = ids[row] = slots[hash_to_slot(keys[row], shift)]
        collided_rows[collision_count] = row
        collision_count += np.uint64((feature_id != 0) & (indexed_keys[feature_id] != keys[row]))
    for collided_row in collided_rows[:collision_count]:
        ids[collided_row] = slots[find_slot(indexed_keys, slots, shift, keys[collided_row])]
