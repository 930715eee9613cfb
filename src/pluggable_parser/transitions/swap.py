"""Arc-standard with a move that reorders words, so that arcs may cross (Nivre 2009).

`swap` moves s1, the second word of the stack, back to the front of the buffer. The lazy oracle
(Nivre, Kuhlmann and Hall 2009) postpones a swap until s0 has all the dependents that it can get
without one. The eager oracle swaps as early as possible.
"""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Ints
from pluggable_parser.kernels import helper, kernel, step_kernel
from pluggable_parser.transitions.arc_standard import (
    SHIFT,
    ArcStandard,
    apply_standard,
    choose_standard_move,
    offer_standard,
)
from pluggable_parser.transitions.state import (
    NONE,
    State,
    add_arc,
    buffer_word,
    copy_state,
    copy_with_arcs,
    find_subtree_root,
    get_word_indices,
    pop,
    push,
    stack_word,
    unshift,
)
from pluggable_parser.transitions.system import Area, GoldTrees, LegalMoves, TransitionSystem

SWAP = len(ArcStandard.moves)


class ProjectiveOrder(NamedTuple):
    """The gold trees, and the word order in which the oracle must arrange them."""

    trees: GoldTrees
    rank: Ints  # [word]: its rank in a word order in which no arcs cross
    component: Ints  # [word]: the root of the largest enclosing subtree that needs no swap


class Swap(TransitionSystem):
    """Non-projective; arc-standard with a move that sends a word back into the buffer."""

    moves = (*ArcStandard.moves, "swap")
    specs = "swap"
    projective = False
    max_words = 5_000  # linear in practice, but quadratic at worst
    addresses: ClassVar[Mapping[str, Area]] = {
        **TransitionSystem.addresses,
        "swapped": Area.SWAPPED,
        "ahead": Area.AHEAD,
    }

    @staticmethod
    @step_kernel
    def offer(state: State, sentences: Ints, legal_moves: LegalMoves) -> None:
        for row, sentence in enumerate(sentences):
            offer_standard(state, sentence, legal_moves, row)
            top, second_word = stack_word(state, sentence, 0), stack_word(state, sentence, 1)
            # Only words in their original order may be swapped, which guarantees termination.
            legal_moves.legal[row, SWAP] = state.root[sentence] < second_word < top

    @staticmethod
    @step_kernel
    def apply(state: State, sentences: Ints, moves: Ints) -> None:
        for row, sentence in enumerate(sentences):
            if moves[row] == SWAP:
                top = pop(state, sentence)
                unshift(state, sentence)
                push(state, sentence, top)
            else:
                apply_standard(state, sentence, moves[row])

    @staticmethod
    @kernel
    def oracle(
        state: State, gold: ProjectiveOrder, sentences: Ints, legal_moves: LegalMoves, moves: Ints
    ) -> None:
        for row, sentence in enumerate(sentences):
            top, second_word = stack_word(state, sentence, 0), stack_word(state, sentence, 1)
            front = buffer_word(state, sentence, 0)
            moves[row] = choose_standard_move(state, gold.trees, sentence)
            is_inverted = second_word != NONE and gold.rank[top] < gold.rank[second_word]
            if moves[row] == SHIFT and is_inverted and gold.component[top] != gold.component[front]:
                moves[row] = SWAP

    def prepare_oracle(self, state: State, gold: GoldTrees) -> ProjectiveOrder:
        order = _build_projective_order(state, gold)
        _find_components(copy_state(state), order)
        return order


class EagerSwap(Swap):
    """Non-projective; swap with an oracle that reorders words at once."""

    def prepare_oracle(self, state: State, gold: GoldTrees) -> ProjectiveOrder:
        return _build_projective_order(state, gold)


def _build_projective_order(state: State, gold: GoldTrees) -> ProjectiveOrder:
    """Compute the projective order of `gold`, with each word as a separate component."""
    order = ProjectiveOrder(
        gold, np.zeros_like(gold.head), np.arange(len(gold.head), dtype=np.int32)
    )
    gold_heads = state.position[gold.head[get_word_indices(state)]]
    _assign_ranks(copy_with_arcs(state, gold_heads), order)
    return order


@kernel
def _find_components(state: State, order: ProjectiveOrder) -> None:
    """Fill `order.component` with the subtrees that arc-standard builds without any swap."""
    for sentence, root in enumerate(state.root):
        while True:
            move = choose_standard_move(state, order.trees, sentence)
            if move == SHIFT and buffer_word(state, sentence, 0) == NONE:
                break
            top, second_word = stack_word(state, sentence, 0), stack_word(state, sentence, 1)
            if move != SHIFT:
                dependent = second_word if order.trees.head[second_word] == top else top
                add_arc(state, sentence, order.trees.head[dependent], dependent, 0)
            apply_standard(state, sentence, move)
        for word in range(root, state.end[sentence]):
            order.component[word] = find_subtree_root(state, word)


@kernel
def _assign_ranks(state: State, order: ProjectiveOrder) -> None:
    """Fill `order.rank` by a reverse in-order traversal of the gold trees in `state`."""
    for sentence, root in enumerate(state.root):
        word = _find_last_in_subtree(state, root)
        for rank in range(state.end[sentence] - root - 1, 0, -1):
            order.rank[word] = rank
            word = _find_inorder_predecessor(state, word)


@helper
def _find_last_in_subtree(state: State, word: int) -> int:
    """Return the last word in an in-order traversal of the subtree of `word`."""
    while state.rightmost[word] != NONE:
        word = state.rightmost[word]
    return word


@helper
def _find_inorder_predecessor(state: State, word: int) -> int:
    """Return the word that precedes `word` in an in-order traversal."""
    if state.leftmost[word] != NONE:
        nearest_dependent = state.leftmost[word]
        while state.right_sibling[nearest_dependent] != NONE:
            nearest_dependent = state.right_sibling[nearest_dependent]
        return _find_last_in_subtree(state, nearest_dependent)
    while state.left_sibling[word] == NONE and word < state.head[word]:
        word = state.head[word]
    sibling = state.left_sibling[word]
    return _find_last_in_subtree(state, sibling) if sibling != NONE else state.head[word]
