"""An open-addressed hash table, for kernels that look up 64-bit keys."""

from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Array
from pluggable_parser.kernels import helper, kernel

HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

_SLOTS_PER_KEY = 4  # a minimum, at which few lookups need a second probe


class HashTable(NamedTuple):
    """A map from 64-bit keys to ids, which start at 1. Collisions use linear probing."""

    keys: Array  # shape (key_count + 1,), indexed by id
    slots: Array  # shape (2 ** (64 - shift),): an id, or 0 if the slot is empty
    shift: np.uint64


def build_hash_table(keys: Array) -> HashTable:
    """Return a table in which `keys[i]` has the id `i + 1`."""
    slot_bits = compute_slot_bits(len(keys))
    keys_by_id = np.concatenate([np.zeros(1, np.uint64), keys])
    table = HashTable(keys_by_id, np.zeros(1 << slot_bits, np.uint32), np.uint64(64 - slot_bits))
    fill_slots(*table, 1, len(keys_by_id))
    return table


def compute_slot_bits(key_count: int) -> int:
    """Return log2 of the number of slots for `key_count` keys."""
    return (_SLOTS_PER_KEY * key_count + 1).bit_length()


@kernel
def fill_slots(keys: Array, slots: Array, shift: np.uint64, start_id: int, stop_id: int) -> None:
    """Insert the ids in `range(start_id, stop_id)`. If `shift` is 0, a key is its own slot."""
    for key_id in range(start_id, stop_id):
        slots[find_slot(keys, slots, shift, keys[key_id]) if shift else keys[key_id]] = key_id


@helper
def hash_to_slot(key: np.uint64, shift: np.uint64) -> np.uint64:
    """Return the first slot to probe for `key`."""
    return (key * HASH_MULTIPLIER) >> shift


@helper
def find_slot(keys: Array, slots: Array, shift: np.uint64, key: np.uint64) -> np.uint64:
    """Return the slot that contains `key`, or else the empty slot in which to insert it.

    There are `2 ** (64 - shift)` slots. Each contains an index into `keys`, or 0 if it is empty.
    """
    slot = hash_to_slot(key, shift)
    # `min` combines two comparisons into one branch, which is almost always predicted correctly.
    while min(slots[slot], keys[slots[slot]] ^ key) != 0:
        slot = (slot + np.uint64(1)) & np.uint64(len(slots) - 1)
    return slot
