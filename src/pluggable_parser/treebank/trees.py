"""Tree algorithms: cycle detection and projectivity.

A word's position in its sentence starts at 1, and 0 is the root. `heads[position - 1]` is the
position of its head. `starts` has the offset of each sentence in `heads`, followed by the total.
"""

from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Bools, Ints
from pluggable_parser.kernels import helper, kernel


class Preorder(NamedTuple):
    """A preorder numbering, in which each subtree is a contiguous range of ranks.

    The arrays have shape (max_sentence_length + 1,). All but `bottom_up` are indexed by position.
    """

    rank: Ints
    subtree_size: Ints
    scratch: Ints  # the number of unvisited children; later, the next unassigned rank
    bottom_up: Ints  # the positions in topological order: each word precedes its head


def allocate_preorder(starts: Ints) -> Preorder:
    """Allocate a `Preorder` that is large enough for every sentence in `starts`."""
    max_length = int(np.diff(starts).max(initial=0))
    return Preorder(*np.empty((len(Preorder._fields), max_length + 1), np.int32))


def find_cycles(starts: Ints, heads: Ints) -> Bools:
    """Return a mask of the words that are their own ancestors. All `heads` must be in range."""
    is_on_cycle = np.zeros(len(heads), np.bool_)
    _mark_cycles(starts, heads, allocate_preorder(starts), is_on_cycle)
    return is_on_cycle


def find_crossing_arcs(starts: Ints, heads: Ints) -> Bools:
    """Return a mask of the words with non-projective arcs. `heads` must form trees."""
    is_crossing = np.zeros(len(heads), np.bool_)
    _mark_crossing_arcs(starts, heads, allocate_preorder(starts), is_crossing)
    return is_crossing


@helper
def sort_bottom_up(heads: Ints, order: Preorder) -> int:
    """Fill `order.bottom_up` and `order.subtree_size`; return the number of words on no cycle."""
    for word in range(len(heads) + 1):
        order.subtree_size[word] = 1
        order.scratch[word] = 0
    for head in heads:
        order.scratch[head] += 1
    sorted_count = 0
    for leaf in range(1, len(heads) + 1):
        word = leaf
        while word != 0 and order.scratch[word] == 0:
            order.bottom_up[sorted_count] = word
            sorted_count += 1
            order.scratch[word] = -1
            head = heads[word - 1]
            order.subtree_size[head] += order.subtree_size[word]
            order.scratch[head] -= 1
            word = head
    return sorted_count


@helper
def compute_preorder(heads: Ints, order: Preorder) -> None:
    """Fill `order` for the one sentence that has `heads`."""
    sorted_count = sort_bottom_up(heads, order)
    order.rank[0] = 0
    order.scratch[0] = 1
    for index in range(sorted_count - 1, -1, -1):
        word = order.bottom_up[index]
        head = heads[word - 1]
        order.rank[word] = order.scratch[head]
        order.scratch[head] += order.subtree_size[word]
        order.scratch[word] = order.rank[word] + 1


@helper
def is_in_subtree(order: Preorder, word: int, subtree_root: int) -> bool:
    """Return whether `word` is `subtree_root` or one of its descendants."""
    return bool(0 <= order.rank[word] - order.rank[subtree_root] < order.subtree_size[subtree_root])


@helper
def is_crossing(order: Preorder, head: int, dependent: int) -> bool:
    """Return whether the arc spans a word that is not a descendant of `head`."""
    for word in range(min(head, dependent) + 1, max(head, dependent)):
        if not is_in_subtree(order, word, head):
            return True
    return False


@kernel
def _mark_cycles(starts: Ints, heads: Ints, order: Preorder, is_on_cycle: Bools) -> None:
    """Fill `is_on_cycle`. A word on a cycle still has an unvisited child after the sort."""
    for sentence_index in range(len(starts) - 1):
        start, stop = starts[sentence_index], starts[sentence_index + 1]
        sort_bottom_up(heads[start:stop], order)
        for word_index in range(start, stop):
            is_on_cycle[word_index] = order.scratch[word_index - start + 1] > 0


@kernel
def _mark_crossing_arcs(starts: Ints, heads: Ints, order: Preorder, crossing: Bools) -> None:
    """Fill `crossing`, which has one element for each word."""
    for sentence_index in range(len(starts) - 1):
        start, stop = starts[sentence_index], starts[sentence_index + 1]
        compute_preorder(heads[start:stop], order)
        for word_index in range(start, stop):
            crossing[word_index] = is_crossing(order, heads[word_index], word_index - start + 1)
