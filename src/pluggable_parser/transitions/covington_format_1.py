"""The variant of Covington's system that format 1 models were trained with.

Their weights are valid only for this variant. It compares every pair of words. Of the words left
without a head, the one with the most dependents attaches to the root and becomes the head of the
others.
"""

from pluggable_parser.core.arrays import Ints
from pluggable_parser.kernels import helper, step_kernel
from pluggable_parser.transitions.covington import (
    LEFT_ARC,
    SHIFT,
    Covington,
    advance_to_next_word,
    allow_pair_moves,
)
from pluggable_parser.transitions.state import NONE, State, may_attach, pop
from pluggable_parser.transitions.system import LegalMoves, allow_arc
from pluggable_parser.transitions.unattached_words import is_input_consumed


class LegacyCovington(Covington):
    """Covington's system without the skipping of pairs that can form no arc."""

    @staticmethod
    @step_kernel
    def offer(state: State, sentences: Ints, legal_moves: LegalMoves) -> None:
        for row, sentence in enumerate(sentences):
            if is_input_consumed(state, sentence):
                root, dependent = state.root[sentence], _find_largest_unattached(state, sentence)
                head = (
                    root if may_attach(state, sentence, root, dependent) else state.rightmost[root]
                )
                allow_arc(legal_moves, row, LEFT_ARC, head, dependent)
            else:
                allow_pair_moves(state, sentence, legal_moves, row)

    @staticmethod
    @step_kernel
    def apply(state: State, sentences: Ints, moves: Ints) -> None:
        for row, sentence in enumerate(sentences):
            if moves[row] == SHIFT:
                advance_to_next_word(state, sentence)
            elif not is_input_consumed(state, sentence):
                pop(state, sentence)


@helper
def _find_largest_unattached(state: State, sentence: int) -> int:
    """Return the first unattached word of `sentence` that has the most dependents."""
    best_word, max_count = NONE, -1
    for word in range(state.root[sentence] + 1, state.end[sentence]):
        dependent_count = state.left_count[word] + state.right_count[word]
        if state.head[word] == NONE and dependent_count > max_count:
            best_word, max_count = word, dependent_count
    return best_word
