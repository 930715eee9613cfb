"""Arc-standard (Nivre 2004): arcs join the top two words of the stack, bottom-up.

With s0 the top of the stack, s1 the word below it, and b0 the front of the buffer::

    shift      move b0 onto the stack
    left-arc   add s0 -> s1, and remove s1
    right-arc  add s1 -> s0, and remove s0
"""

from pluggable_parser.core.arrays import Ints
from pluggable_parser.kernels import helper, kernel, step_kernel
from pluggable_parser.transitions.state import (
    NONE,
    State,
    buffer_word,
    pop,
    push,
    shift,
    stack_word,
)
from pluggable_parser.transitions.system import (
    GoldTrees,
    LegalMoves,
    TransitionSystem,
    allow_arc,
    is_complete,
)

SHIFT, LEFT_ARC, RIGHT_ARC = range(3)


class ArcStandard(TransitionSystem):
    """Projective; attaches a word only after it has all of its dependents."""

    moves = ("shift", "left-arc", "right-arc")
    specs = "arc-standard"

    @staticmethod
    @step_kernel
    def offer(state: State, sentences: Ints, legal_moves: LegalMoves) -> None:
        for row, sentence in enumerate(sentences):
            offer_standard(state, sentence, legal_moves, row)

    @staticmethod
    @step_kernel
    def apply(state: State, sentences: Ints, moves: Ints) -> None:
        for row, sentence in enumerate(sentences):
            apply_standard(state, sentence, moves[row])

    @staticmethod
    @kernel
    def oracle(
        state: State, gold: GoldTrees, sentences: Ints, legal_moves: LegalMoves, moves: Ints
    ) -> None:
        for row, sentence in enumerate(sentences):
            moves[row] = choose_standard_move(state, gold, sentence)


@helper
def offer_standard(state: State, sentence: int, legal_moves: LegalMoves, row: int) -> None:
    """Mark the legal arc-standard moves of one sentence: 0 (shift), 1 and 2 (left, right arc).

    Args:
        state: The parser states.
        sentence: The sentence index.
        legal_moves: The table that `offer` fills.
        row: The row of `sentence` in `legal_moves`.
    """
    top, second_word = stack_word(state, sentence, 0), stack_word(state, sentence, 1)
    has_input = buffer_word(state, sentence, 0) != NONE
    legal_moves.legal[row, SHIFT] = has_input
    if second_word == state.root[sentence]:
        # With `single_root`, attaching a word to the root must be the last move.
        if not (has_input and state.single_root[sentence]):
            allow_arc(legal_moves, row, RIGHT_ARC, second_word, top)
    elif second_word != NONE:
        allow_arc(legal_moves, row, LEFT_ARC, top, second_word)
        allow_arc(legal_moves, row, RIGHT_ARC, second_word, top)


@helper
def apply_standard(state: State, sentence: int, move: int) -> None:
    """Update the stack and the buffer of one sentence for an arc-standard move.

    Args:
        state: The parser states.
        sentence: The sentence index.
        move: `SHIFT` shifts, `LEFT_ARC` removes s1, and any other move removes s0.
    """
    if move == SHIFT:
        shift(state, sentence)
        return
    top = pop(state, sentence)
    if move == LEFT_ARC:
        pop(state, sentence)
        push(state, sentence, top)


@helper
def choose_standard_move(state: State, gold: GoldTrees, sentence: int) -> int:
    """Return the static oracle's move: a gold arc whose dependent is complete, or else shift."""
    top, second_word = stack_word(state, sentence, 0), stack_word(state, sentence, 1)
    if gold.head[second_word] == top and is_complete(state, gold, second_word):
        return LEFT_ARC
    if second_word != NONE and gold.head[top] == second_word and is_complete(state, gold, top):
        return RIGHT_ARC
    return SHIFT
