"""The planar system (Gómez-Rodríguez and Nivre 2010): arc-eager with arcs that move no word.

The moves are::

    shift      move b0 onto the stack
    reduce     remove s0
    left-arc   add b0 -> s0
    right-arc  add s0 -> b0

Its trees have no crossing arcs. A word stays on the stack until it has a head, so no arc spans a
dependent of the root either, and the trees are exactly the projective ones.
"""

from pluggable_parser.core.arrays import Ints
from pluggable_parser.kernels import helper, kernel, step_kernel
from pluggable_parser.transitions.state import (
    NONE,
    State,
    buffer_word,
    may_attach,
    pop,
    shift,
    stack_word,
)
from pluggable_parser.transitions.system import GoldTrees, LegalMoves, TransitionSystem, allow_arc
from pluggable_parser.transitions.unattached_words import (
    allow_unattached_arcs,
    is_input_consumed,
    push_unattached_words,
)

SHIFT, REDUCE, LEFT_ARC, RIGHT_ARC = range(4)


class Planar(TransitionSystem):
    """Projective; adds arcs and moves words in separate steps."""

    moves = ("shift", "reduce", "left-arc", "right-arc")
    specs = "planar"
    root_last = True

    @staticmethod
    @step_kernel
    def offer(state: State, sentences: Ints, legal_moves: LegalMoves) -> None:
        for row, sentence in enumerate(sentences):
            offer_planar(state, sentence, legal_moves, row)
            legal_moves.legal[row, REDUCE] &= state.head[stack_word(state, sentence, 0)] != NONE

    @staticmethod
    @step_kernel
    def apply(state: State, sentences: Ints, moves: Ints) -> None:
        for row, sentence in enumerate(sentences):
            apply_planar(state, sentence, moves[row])

    @staticmethod
    @kernel
    def oracle(
        state: State, gold: GoldTrees, sentences: Ints, legal_moves: LegalMoves, moves: Ints
    ) -> None:
        for row, sentence in enumerate(sentences):
            top, front = stack_word(state, sentence, 0), buffer_word(state, sentence, 0)
            partner = top  # the nearest word that has a pending gold arc with `front`
            while partner > state.root[sentence] and not has_pending_gold_arc(
                state, gold, partner, front
            ):
                partner -= 1
            moves[row] = choose_planar_move(state, gold, sentence, partner)


@helper
def offer_planar(state: State, sentence: int, legal_moves: LegalMoves, row: int) -> None:
    """Mark the legal planar moves of `sentence`, allowing `reduce` even if s0 has no head."""
    top, front = stack_word(state, sentence, 0), buffer_word(state, sentence, 0)
    if is_input_consumed(state, sentence):
        allow_unattached_arcs(state, sentence, legal_moves, row, LEFT_ARC, RIGHT_ARC)
        return
    legal_moves.legal[row, SHIFT] = True
    if top != NONE:
        legal_moves.legal[row, REDUCE] = True
        if may_attach(state, sentence, front, top):
            allow_arc(legal_moves, row, LEFT_ARC, front, top)
        if may_attach(state, sentence, top, front):
            allow_arc(legal_moves, row, RIGHT_ARC, top, front)


@helper
def apply_planar(state: State, sentence: int, move: int) -> None:
    """Update the stack and the buffer of `sentence` for a planar `move`."""
    if move == SHIFT:
        shift(state, sentence)
    elif move == REDUCE:
        pop(state, sentence)
    if is_input_consumed(state, sentence):
        push_unattached_words(state, sentence)


@helper
def has_pending_gold_arc(state: State, gold: GoldTrees, word: int, other_word: int) -> bool:
    """Return whether a gold arc between the two words, in either direction, is not yet built."""
    if gold.head[word] == other_word:
        return bool(state.head[word] == NONE)
    return bool(gold.head[other_word] == word and state.head[other_word] == NONE)


@helper
def choose_planar_move(state: State, gold: GoldTrees, sentence: int, partner: int) -> int:
    """Return the next move towards the arc between b0 and `partner`; shift if there is none."""
    top, front = stack_word(state, sentence, 0), buffer_word(state, sentence, 0)
    if is_input_consumed(state, sentence):
        return RIGHT_ARC if gold.head[front] == top else LEFT_ARC
    if partner <= state.root[sentence]:
        return SHIFT
    if partner != top:
        return REDUCE
    return LEFT_ARC if gold.head[top] == front else RIGHT_ARC
