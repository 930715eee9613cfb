"""Left-to-right pointing (Fernández-González and Gómez-Rodríguez 2019).

The state is one focus word, the front of the buffer. The only move attaches it to a candidate head
and advances to the next word, so n words take n moves, and any tree can be built. Each column of
`LegalMoves` is one candidate head.
"""

from collections.abc import Mapping
from typing import ClassVar

from pluggable_parser.core.arrays import Ints
from pluggable_parser.kernels import helper, kernel, step_kernel
from pluggable_parser.transitions.state import (
    State,
    buffer_word,
    constrain_heads,
    may_attach,
    shift,
)
from pluggable_parser.transitions.system import (
    MAX_WORDS_IF_QUADRATIC,
    Area,
    GoldTrees,
    LegalMoves,
    TransitionSystem,
    allow_arc,
)


class LeftToRight(TransitionSystem):
    """Non-projective; points at the head of each word in turn."""

    moves = ("attach",)
    specs = "left-to-right"
    projective = False
    ranks_heads = True
    max_words = MAX_WORDS_IF_QUADRATIC
    addresses: ClassVar[Mapping[str, Area]] = {"focus": Area.DEPENDENT, "candidate": Area.HEAD}

    def constrain(self, state: State, heads: Ints) -> None:
        constrain_heads(state, heads)

    def get_move_count(self, state: State, sentences: Ints) -> int:
        """Return the maximum number of candidate heads: the greatest length in `sentences`."""
        return int((state.end[sentences] - state.root[sentences]).max()) - 1

    @staticmethod
    @step_kernel
    def offer(state: State, sentences: Ints, legal_moves: LegalMoves) -> None:
        """Fill `legal_moves` nearest head first and the root last: ties go to the earlier move."""
        for row, sentence in enumerate(sentences):
            focus = buffer_word(state, sentence, 0)
            root, end = state.root[sentence], state.end[sentence]
            move = 0
            for distance in range(1, max(focus - root, end - focus)):
                if focus - distance > root:
                    move = _offer_candidate(
                        state, sentence, legal_moves, row, move, focus - distance
                    )
                if focus + distance < end:
                    move = _offer_candidate(
                        state, sentence, legal_moves, row, move, focus + distance
                    )
            _offer_candidate(state, sentence, legal_moves, row, move, root)

    @staticmethod
    @step_kernel
    def apply(state: State, sentences: Ints, moves: Ints) -> None:
        for sentence in sentences:
            shift(state, sentence)

    @staticmethod
    @kernel
    def oracle(
        state: State, gold: GoldTrees, sentences: Ints, legal_moves: LegalMoves, moves: Ints
    ) -> None:
        for row, sentence in enumerate(sentences):
            for move in range(legal_moves.head.shape[1]):
                if legal_moves.head[row, move] == gold.head[buffer_word(state, sentence, 0)]:
                    moves[row] = move
                    break


@helper
def _offer_candidate(
    state: State, sentence: int, legal_moves: LegalMoves, row: int, move: int, candidate: int
) -> int:
    """Offer `candidate` in column `move` if it is a legal head. Return the next free column."""
    focus = buffer_word(state, sentence, 0)
    if not may_attach(state, sentence, candidate, focus):
        return move
    allow_arc(legal_moves, row, move, candidate, focus)
    return move + 1
