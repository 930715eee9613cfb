"""Arc-eager (Nivre 2003): arcs join the top of the stack, s0, and the front of the buffer, b0.

The moves are::

    shift      move b0 onto the stack
    reduce     remove s0, which must have a head
    left-arc   add b0 -> s0, and remove s0
    right-arc  add s0 -> b0, and move b0 onto the stack

The root is at the end of the buffer, so a word attaches to it only after the whole sentence has
been read. If `single_root` is set and several words are left without a head, they return to the
buffer one at a time and must attach to one another (Nivre and Fernández-González 2014).
"""

from collections.abc import Callable
from functools import partial

from pluggable_parser.core.arrays import Ints
from pluggable_parser.kernels import helper, kernel, step_kernel
from pluggable_parser.transitions.state import (
    NONE,
    State,
    buffer_word,
    copy_with_arcs,
    may_attach,
    pop,
    shift,
    stack_word,
    unshift,
)
from pluggable_parser.transitions.system import GoldTrees, LegalMoves, TransitionSystem, allow_arc

SHIFT, REDUCE, LEFT_ARC, RIGHT_ARC = range(4)


class ArcEager(TransitionSystem):
    """Projective; attaches each right dependent as soon as it is read."""

    moves = ("shift", "reduce", "left-arc", "right-arc")
    specs = "arc-eager"
    root_last = True

    @staticmethod
    @step_kernel
    def offer(state: State, sentences: Ints, legal_moves: LegalMoves) -> None:
        for row, sentence in enumerate(sentences):
            top, front = stack_word(state, sentence, 0), buffer_word(state, sentence, 0)
            if top == NONE:
                legal_moves.legal[row, SHIFT] = True
                continue
            if state.head[top] != NONE:
                legal_moves.legal[row, REDUCE] = True
            else:
                allow_arc(legal_moves, row, LEFT_ARC, front, top)
            if front != state.root[sentence]:
                allow_arc(legal_moves, row, RIGHT_ARC, top, front)
                # A word that was returned to the buffer must attach; it cannot be shifted again.
                legal_moves.legal[row, SHIFT] = state.front[sentence] == state.unread[sentence]

    @staticmethod
    @step_kernel
    def apply(state: State, sentences: Ints, moves: Ints) -> None:
        for row, sentence in enumerate(sentences):
            if moves[row] in (SHIFT, RIGHT_ARC):
                shift(state, sentence)
            else:
                pop(state, sentence)
            if _is_second_root(state, sentence):
                unshift(state, sentence)

    @staticmethod
    @kernel
    def oracle(
        state: State, gold: GoldTrees, sentences: Ints, legal_moves: LegalMoves, moves: Ints
    ) -> None:
        for row, sentence in enumerate(sentences):
            top, front = stack_word(state, sentence, 0), buffer_word(state, sentence, 0)
            if gold.head[top] == front:
                moves[row] = LEFT_ARC
            elif top != NONE and gold.head[front] == top:
                moves[row] = RIGHT_ARC
            elif _has_arc_below_top(state, gold, sentence, front):
                moves[row] = REDUCE
            else:
                moves[row] = SHIFT

    @staticmethod
    @kernel
    def costs(
        state: State, gold: GoldTrees, sentences: Ints, legal_moves: LegalMoves, costs: Ints
    ) -> None:
        """Compute the costs of Goldberg and Nivre (2012).

        They ignore that returning a word to the buffer can make a lost arc reachable again.
        """
        for row, sentence in enumerate(sentences):
            top, front = stack_word(state, sentence, 0), buffer_word(state, sentence, 0)
            head_on_stack = dependents_on_stack = head_in_buffer = 0  # of `front`
            dependents_in_buffer = top_head_in_buffer = 0  # of `top`
            for depth in range(state.depth[sentence]):
                word = stack_word(state, sentence, depth)
                head_on_stack += gold.head[front] == word
                dependents_on_stack += gold.head[word] == front and state.head[word] == NONE
            for word in state.buffer[state.front[sentence] : state.end[sentence]]:
                head_in_buffer += gold.head[front] == word
                dependents_in_buffer += gold.head[word] == top
                top_head_in_buffer += gold.head[top] == word and word != front
            costs[row, SHIFT] = dependents_on_stack + head_on_stack
            costs[row, REDUCE] = dependents_in_buffer
            costs[row, LEFT_ARC] = dependents_in_buffer + top_head_in_buffer
            loses_head = (head_on_stack + head_in_buffer) * (gold.head[front] != top)
            costs[row, RIGHT_ARC] = dependents_on_stack + loses_head

    def constrain(self, state: State, heads: Ints) -> Callable[[Ints, LegalMoves], None]:
        return partial(_mask_conflicting_moves, state, copy_with_arcs(state, heads))


@kernel
def _mask_conflicting_moves(
    state: State, fixed_state: State, sentences: Ints, legal_moves: LegalMoves
) -> None:
    """Forbid moves that make an arc of `fixed_state` unreachable (Nivre et al. 2014)."""
    for row, sentence in enumerate(sentences):
        top, front = stack_word(state, sentence, 0), buffer_word(state, sentence, 0)
        top_is_complete = not _is_unattached(state, fixed_state.rightmost[top])
        front_is_complete = not _is_unattached(state, fixed_state.leftmost[front])
        has_left_head = state.root[sentence] < fixed_state.head[front] < front
        legal = legal_moves.legal[row]
        allowed_moves = (
            legal[SHIFT] and front_is_complete and not has_left_head,
            legal[REDUCE] and top_is_complete,
            legal[LEFT_ARC]
            and top_is_complete
            and _is_compatible_arc(fixed_state, sentence, front, top),
            legal[RIGHT_ARC]
            and front_is_complete
            and _is_compatible_arc(fixed_state, sentence, top, front),
        )
        if True in allowed_moves:  # otherwise fixed arcs cross, and some are added after parsing
            for move in range(len(allowed_moves)):
                legal[move] = allowed_moves[move]


@helper
def _is_unattached(state: State, dependent: int) -> bool:
    return bool(dependent != NONE and state.head[dependent] == NONE)


@helper
def _is_compatible_arc(fixed_state: State, sentence: int, head: int, dependent: int) -> bool:
    """Return whether the arc is in `fixed_state`, or can be added to it."""
    return bool(fixed_state.head[dependent] == head) or may_attach(
        fixed_state, sentence, head, dependent
    )


@helper
def _is_second_root(state: State, sentence: int) -> bool:
    """Return whether s0 of `sentence` would otherwise become a second dependent of the root."""
    return bool(
        state.single_root[sentence]
        and state.depth[sentence] > 1
        and buffer_word(state, sentence, 0) == state.root[sentence]
        and state.head[stack_word(state, sentence, 0)] == NONE
    )


@helper
def _has_arc_below_top(state: State, gold: GoldTrees, sentence: int, front: int) -> bool:
    """Return whether `front` has a pending gold arc with a word below the top of the stack."""
    root = state.root[sentence]
    has_left_head = root < gold.head[front] < front
    return bool(front == root or has_left_head or state.left_count[front] < gold.left_count[front])
