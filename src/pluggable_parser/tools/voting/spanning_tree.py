"""Find the maximum spanning tree of a sparse directed graph (Chu and Liu 1965; Edmonds 1967).

Each word takes its best incoming arc. A cycle among those arcs is contracted to one node, which
takes the incoming arc that loses the least score. This repeats until there is no cycle.
"""

from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Array, Ints
from pluggable_parser.kernels import helper, kernel


class _Nodes(NamedTuple):
    """Scratch arrays indexed by node: the root (0), then the words, then contracted cycles."""

    parent_cycle: Ints  # the cycle into which the node was contracted, or 0
    outermost: Ints  # for a word, the outermost node that contains it
    word: Ints  # the dependent of the node's incoming arc
    candidate: Ints  # the index of that arc among the dependent's candidates
    visited_from: Ints  # the node from which cycle detection reached this one, or 0


def find_maximum_spanning_trees(starts: Ints, heads: Ints, scores: Array) -> Ints:
    """Return the index of each word's candidate arc in the maximum spanning tree of its sentence.

    `heads` and `scores` have shape `[word, candidate]`, and `starts` holds the sentence offsets.
    The candidates of every word must include the root, 0.
    """
    size = 2 * int(np.diff(starts).max(initial=0)) + 2
    nodes = _Nodes(*np.empty((5, size), np.int32))
    chosen_arcs = np.empty(len(heads), np.int32)
    _find_best_trees(starts, heads, scores.astype(np.float64), nodes, np.empty(size), chosen_arcs)
    return chosen_arcs


@kernel
def _find_best_trees(
    starts: Ints, heads: Ints, scores: Array, nodes: _Nodes, best_scores: Array, chosen_arcs: Ints
) -> None:
    """Write each word's candidate index to `chosen_arcs`. `scores` is overwritten."""
    for sentence in range(len(starts) - 1):
        start_index, stop = starts[sentence], starts[sentence + 1]
        node_count, previous_count = stop - start_index + 1, 0
        for node in range(node_count):
            nodes.parent_cycle[node], nodes.outermost[node] = 0, node
        while node_count > previous_count:
            _select_best_arcs(
                heads[start_index:stop], scores[start_index:stop], nodes, best_scores[:node_count]
            )
            previous_count, node_count = (
                node_count,
                _contract_cycles(heads[start_index:stop], nodes, node_count),
            )
        # Expand the cycles: the arc into a cycle replaces the cycle's own arc into the same word.
        for node in range(node_count - 1, stop - start_index, -1):
            member = nodes.word[node]
            while member != node:
                nodes.word[member], nodes.candidate[member] = (
                    nodes.word[node],
                    nodes.candidate[node],
                )
                member = nodes.parent_cycle[member]
        for word in range(start_index, stop):
            chosen_arcs[word] = nodes.candidate[word - start_index + 1]


@helper
def _select_best_arcs(heads: Ints, scores: Array, nodes: _Nodes, best_scores: Array) -> None:
    """Select each outermost node's best incoming arc, and subtract its score from `scores`."""
    best_scores[:] = -np.inf
    for index in range(len(heads)):
        node = nodes.outermost[index + 1]
        for candidate, head in enumerate(heads[index]):
            if nodes.outermost[head] != node and scores[index, candidate] > best_scores[node]:
                best_scores[node] = scores[index, candidate]
                nodes.word[node], nodes.candidate[node] = index + 1, candidate
    for index in range(len(heads)):
        for candidate in range(heads.shape[1]):
            scores[index, candidate] -= best_scores[nodes.outermost[index + 1]]


@helper
def _contract_cycles(heads: Ints, nodes: _Nodes, node_count: int) -> int:
    """Contract each cycle of selected arcs to a new node; return the new `node_count`."""
    nodes.visited_from[:node_count] = 0
    for start in range(1, node_count):
        node = 0 if nodes.parent_cycle[start] else start
        while node and not nodes.visited_from[node]:
            nodes.visited_from[node] = start
            node = _get_head_node(heads, nodes, node)
        if node and nodes.visited_from[node] == start:
            while not nodes.parent_cycle[node]:
                nodes.parent_cycle[node] = node_count
                node = _get_head_node(heads, nodes, node)
            nodes.parent_cycle[node_count] = 0
            node_count += 1
    for word in range(1, len(heads) + 1):
        nodes.outermost[word] = nodes.parent_cycle[nodes.outermost[word]] or nodes.outermost[word]
    return node_count


@helper
def _get_head_node(heads: Ints, nodes: _Nodes, node: int) -> int:
    """Return the outermost node that contains the head of the incoming arc of `node`."""
    head_node: int = nodes.outermost[heads[nodes.word[node] - 1, nodes.candidate[node]]]
    return head_node
