"""Covington's algorithm (2001), as a transition system in the manner of Nivre (2008).

Each new word, b0, is compared with the preceding words from right to left. Those words are on the
stack, and s0 is the one being compared. A word that can form no arc with b0 is skipped::

    shift      restore all preceding words to the stack, and move b0 onto it
    no-arc     remove s0
    left-arc   add b0 -> s0, and remove s0
    right-arc  add s0 -> b0, and remove s0
"""

from collections.abc import Mapping
from typing import ClassVar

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
from pluggable_parser.transitions.system import (
    MAX_WORDS_IF_QUADRATIC,
    Area,
    GoldTrees,
    LegalMoves,
    TransitionSystem,
    allow_arc,
)
from pluggable_parser.transitions.unattached_words import (
    allow_unattached_arcs,
    is_input_consumed,
    push_unattached_words,
)

SHIFT, NO_ARC, LEFT_ARC, RIGHT_ARC = range(4)


class Covington(TransitionSystem):
    """Non-projective; compares each word with the words before it."""

    moves = ("shift", "no-arc", "left-arc", "right-arc")
    specs = "covington"
    projective = False
    root_last = True
    max_words = MAX_WORDS_IF_QUADRATIC
    addresses: ClassVar[Mapping[str, Area]] = {
        **TransitionSystem.addresses,
        "lcontext": Area.LEFT_CONTEXT,
        "rcontext": Area.RIGHT_CONTEXT,
    }

    @staticmethod
    @step_kernel
    def offer(state: State, sentences: Ints, legal_moves: LegalMoves) -> None:
        for row, sentence in enumerate(sentences):
            if is_input_consumed(state, sentence):
                allow_unattached_arcs(state, sentence, legal_moves, row, LEFT_ARC, RIGHT_ARC)
            else:
                allow_pair_moves(state, sentence, legal_moves, row)

    @staticmethod
    @step_kernel
    def apply(state: State, sentences: Ints, moves: Ints) -> None:
        for row, sentence in enumerate(sentences):
            if moves[row] != SHIFT:
                pop(state, sentence)
                while state.depth[sentence] and not _has_legal_arc(state, sentence):
                    pop(state, sentence)
            _finish_move(state, sentence, moves[row] == SHIFT)

    @staticmethod
    @kernel
    def oracle(
        state: State, gold: GoldTrees, sentences: Ints, legal_moves: LegalMoves, moves: Ints
    ) -> None:
        for row, sentence in enumerate(sentences):
            left, right = stack_word(state, sentence, 0), buffer_word(state, sentence, 0)
            root = state.root[sentence]
            if right == root or gold.head[left] == right:
                moves[row] = LEFT_ARC
            elif gold.head[right] == left:
                moves[row] = RIGHT_ARC
            elif root < gold.head[right] < left or state.left_count[right] < gold.left_count[right]:
                moves[row] = NO_ARC
            else:
                moves[row] = SHIFT


class ProjectiveCovington(Covington):
    """Projective; Covington's algorithm, passing over the words that an arc would cross."""

    projective = True

    @staticmethod
    @step_kernel
    def offer(state: State, sentences: Ints, legal_moves: LegalMoves) -> None:
        for row, sentence in enumerate(sentences):
            if is_input_consumed(state, sentence):
                allow_unattached_arcs(state, sentence, legal_moves, row, LEFT_ARC, RIGHT_ARC)
            else:
                allow_pair_moves(state, sentence, legal_moves, row)
                legal_moves.legal[row, NO_ARC] = state.head[stack_word(state, sentence, 0)] != NONE

    @staticmethod
    @step_kernel
    def apply(state: State, sentences: Ints, moves: Ints) -> None:
        for row, sentence in enumerate(sentences):
            left = stack_word(state, sentence, 0)
            # The stack holds all preceding words in order, so a position is also a depth.
            if moves[row] == NO_ARC:  # continue at the head of s0
                state.depth[sentence] = state.position[state.head[left]]
            elif moves[row] == LEFT_ARC:  # continue to the left of the subtree of s0
                while state.leftmost[left] != NONE:
                    left = state.leftmost[left]
                state.depth[sentence] = state.position[left] - 1
            _finish_move(state, sentence, moves[row] in (SHIFT, RIGHT_ARC))


@helper
def allow_pair_moves(state: State, sentence: int, legal_moves: LegalMoves, row: int) -> None:
    """Mark the moves that compare s0 with b0 of `sentence` in `row` of `legal_moves`."""
    left, right = stack_word(state, sentence, 0), buffer_word(state, sentence, 0)
    legal_moves.legal[row, SHIFT] = True
    if left != NONE:
        legal_moves.legal[row, NO_ARC] = state.depth[sentence] > 1
        if may_attach(state, sentence, right, left):
            allow_arc(legal_moves, row, LEFT_ARC, right, left)
        if may_attach(state, sentence, left, right):
            allow_arc(legal_moves, row, RIGHT_ARC, left, right)


@helper
def advance_to_next_word(state: State, sentence: int) -> None:
    """Restore all words of `sentence` before b0 to the stack, then shift b0."""
    state.depth[sentence] = state.front[sentence] - state.root[sentence]
    shift(state, sentence)


@helper
def _has_legal_arc(state: State, sentence: int) -> bool:
    """Return whether an arc between s0 and b0 of `sentence` is legal in either direction."""
    left, right = stack_word(state, sentence, 0), buffer_word(state, sentence, 0)
    return may_attach(state, sentence, left, right) or may_attach(state, sentence, right, left)


@helper
def _finish_move(state: State, sentence: int, is_word_finished: bool) -> None:
    """Advance `sentence` if b0 has no comparisons left; at its end, push unattached words."""
    if not is_input_consumed(state, sentence) and (is_word_finished or not state.depth[sentence]):
        advance_to_next_word(state, sentence)
    if is_input_consumed(state, sentence):
        push_unattached_words(state, sentence)
