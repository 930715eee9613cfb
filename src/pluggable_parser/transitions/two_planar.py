"""The 2-planar system (Gómez-Rodríguez and Nivre 2010): the planar system with two stacks.

`shift` pushes a word onto both stacks, `switch` exchanges them, and the other moves use only the
active one. Arcs may therefore cross, if they can be partitioned into two sets (planes) without a
crossing inside either. That holds for nearly all trees in treebanks.
"""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Ints
from pluggable_parser.kernels import helper, kernel, step_kernel
from pluggable_parser.transitions.planar import (
    SHIFT,
    Planar,
    apply_planar,
    choose_planar_move,
    has_pending_gold_arc,
    offer_planar,
)
from pluggable_parser.transitions.state import NONE, State, buffer_word, stack_word
from pluggable_parser.transitions.system import (
    MAX_WORDS_IF_QUADRATIC,
    Area,
    GoldTrees,
    LegalMoves,
    TransitionSystem,
)
from pluggable_parser.transitions.unattached_words import is_input_consumed

SWITCH = len(Planar.moves)
ANY_PLANE = -1


class PlaneAssignment(NamedTuple):
    """The gold trees, and the plane in which the oracle builds each arc."""

    trees: GoldTrees
    plane: Ints  # [word]: the plane (0 or 1) of the arc to it; ANY_PLANE if that crosses no arc


class TwoPlanar(TransitionSystem):
    """Non-projective; the planar system with a second stack for crossing arcs."""

    moves = (*Planar.moves, "switch")
    specs = "2planar"
    projective = complete = False
    root_last = True
    max_words = MAX_WORDS_IF_QUADRATIC
    addresses: ClassVar[Mapping[str, Area]] = {
        **TransitionSystem.addresses,
        "inactive": Area.INACTIVE,
    }

    @staticmethod
    @step_kernel
    def offer(state: State, sentences: Ints, legal_moves: LegalMoves) -> None:
        for row, sentence in enumerate(sentences):
            offer_planar(state, sentence, legal_moves, row)
            may_switch = state.inactive_depth[sentence] > 0 and not state.just_switched[sentence]
            legal_moves.legal[row, SWITCH] = legal_moves.legal[row, SHIFT] and may_switch

    @staticmethod
    @step_kernel
    def apply(state: State, sentences: Ints, moves: Ints) -> None:
        for row, sentence in enumerate(sentences):
            state.just_switched[sentence] = moves[row] == SWITCH
            if moves[row] == SHIFT:
                slot = state.root[sentence] + state.inactive_depth[sentence]
                state.inactive[slot] = buffer_word(state, sentence, 0)
                state.inactive_depth[sentence] += 1
            elif moves[row] == SWITCH:
                _switch_stacks(state, sentence)
            apply_planar(state, sentence, moves[row])

    @staticmethod
    @kernel
    def oracle(
        state: State, gold: PlaneAssignment, sentences: Ints, legal_moves: LegalMoves, moves: Ints
    ) -> None:
        """Set `moves` to build the arcs of b0, shortest first, except arcs that fit no plane."""
        for row, sentence in enumerate(sentences):
            root, front = state.root[sentence], buffer_word(state, sentence, 0)
            moves[row] = choose_planar_move(state, gold.trees, sentence, NONE)
            nearest_word = root if is_input_consumed(state, sentence) else front - 1
            for word in range(nearest_word, root, -1):
                if has_pending_gold_arc(state, gold.trees, word, front):
                    plane = gold.plane[word if gold.trees.head[word] == front else front]
                    if plane == ANY_PLANE or plane == state.plane[sentence]:
                        if word <= stack_word(state, sentence, 0):
                            moves[row] = choose_planar_move(state, gold.trees, sentence, word)
                            break
                    elif word in state.inactive[root : root + state.inactive_depth[sentence]]:
                        moves[row] = SWITCH
                        break

    def prepare_oracle(self, state: State, gold: GoldTrees) -> PlaneAssignment:
        assignment = PlaneAssignment(gold, np.full_like(gold.head, ANY_PLANE))
        _assign_planes(state, assignment, np.empty_like(gold.head))
        return assignment


@helper
def _switch_stacks(state: State, sentence: int) -> None:
    """Exchange the active and the inactive stack of `sentence`."""
    depth, other_depth = state.depth[sentence], state.inactive_depth[sentence]
    for slot in range(state.root[sentence], state.root[sentence] + max(depth, other_depth)):
        state.stack[slot], state.inactive[slot] = state.inactive[slot], state.stack[slot]
    state.depth[sentence], state.inactive_depth[sentence] = other_depth, depth
    state.plane[sentence] = 1 - state.plane[sentence]


@kernel
def _assign_planes(state: State, assignment: PlaneAssignment, pending_arcs: Ints) -> None:
    """Fill `assignment.plane`, visiting arcs in construction order and switching only if needed.

    An arc is identified by its dependent. `pending_arcs` is scratch space.
    """
    for sentence, root in enumerate(state.root):
        plane = 0
        for right in range(root + 2, state.end[sentence]):
            for left in range(right - 1, root, -1):
                if has_pending_gold_arc(state, assignment.trees, left, right):
                    arc = left if assignment.trees.head[left] == right else right
                    if assignment.plane[arc] == ANY_PLANE:
                        _propagate_plane(
                            assignment, root, state.end[sentence], arc, plane, pending_arcs
                        )
                    if assignment.plane[arc] != ANY_PLANE:
                        plane = assignment.plane[arc]


@helper
def _propagate_plane(
    assignment: PlaneAssignment, root: int, end: int, first_arc: int, plane: int, pending_arcs: Ints
) -> None:
    """Assign `first_arc` to `plane`, the arcs that cross it to the other plane, and so on."""
    heads = assignment.trees.head
    pending_arcs[0] = first_arc
    pending_count, crossing_count = 1, 0
    assignment.plane[first_arc] = plane
    while pending_count:
        pending_count -= 1
        arc = pending_arcs[pending_count]
        for other_arc in range(root + 1, end):
            is_unassigned = assignment.plane[other_arc] == ANY_PLANE and heads[other_arc] != root
            if is_unassigned and _is_crossing_pair(arc, heads[arc], other_arc, heads[other_arc]):
                assignment.plane[other_arc] = 1 - assignment.plane[arc]
                pending_arcs[pending_count] = other_arc
                pending_count += 1
                crossing_count += 1
    if not crossing_count:
        assignment.plane[first_arc] = ANY_PLANE


@helper
def _is_crossing_pair(word: int, head: int, other_word: int, other_head: int) -> bool:
    low, high = min(word, head), max(word, head)
    other_low, other_high = min(other_word, other_head), max(other_word, other_head)
    return low < other_low < high < other_high or other_low < low < other_high < high
