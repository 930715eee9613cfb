"""Arc-hybrid (Kuhlmann, Gómez-Rodríguez and Satta 2011).

Left arcs are as in arc-eager, and right arcs as in arc-standard. The root is last in the buffer::

    shift      move b0 onto the stack
    left-arc   add b0 -> s0, and remove s0
    right-arc  add s1 -> s0, and remove s0
"""

from pluggable_parser.core.arrays import Ints
from pluggable_parser.kernels import kernel, step_kernel
from pluggable_parser.transitions.state import NONE, State, buffer_word, pop, shift, stack_word
from pluggable_parser.transitions.system import (
    GoldTrees,
    LegalMoves,
    TransitionSystem,
    allow_arc,
    is_complete,
)

SHIFT, LEFT_ARC, RIGHT_ARC = range(3)


class ArcHybrid(TransitionSystem):
    """Projective; the top word takes its head from the buffer or from the stack."""

    moves = ("shift", "left-arc", "right-arc")
    specs = "arc-hybrid"
    root_last = True

    @staticmethod
    @step_kernel
    def offer(state: State, sentences: Ints, legal_moves: LegalMoves) -> None:
        for row, sentence in enumerate(sentences):
            top, second_word = stack_word(state, sentence, 0), stack_word(state, sentence, 1)
            front = buffer_word(state, sentence, 0)
            has_input = front != state.root[sentence]
            legal_moves.legal[row, SHIFT] = has_input
            # With `single_root`, only the last word on the stack may attach to the root.
            if top != NONE and (
                has_input or second_word == NONE or not state.single_root[sentence]
            ):
                allow_arc(legal_moves, row, LEFT_ARC, front, top)
            if second_word != NONE:
                allow_arc(legal_moves, row, RIGHT_ARC, second_word, top)

    @staticmethod
    @step_kernel
    def apply(state: State, sentences: Ints, moves: Ints) -> None:
        for row, sentence in enumerate(sentences):
            if moves[row] == SHIFT:
                shift(state, sentence)
            else:
                pop(state, sentence)

    @staticmethod
    @kernel
    def oracle(
        state: State, gold: GoldTrees, sentences: Ints, legal_moves: LegalMoves, moves: Ints
    ) -> None:
        for row, sentence in enumerate(sentences):
            top = stack_word(state, sentence, 0)
            moves[row] = SHIFT
            for move in (LEFT_ARC, RIGHT_ARC):
                is_gold = (
                    legal_moves.legal[row, move] and legal_moves.head[row, move] == gold.head[top]
                )
                if is_gold and is_complete(state, gold, top):
                    moves[row] = move

    @staticmethod
    @kernel
    def costs(
        state: State, gold: GoldTrees, sentences: Ints, legal_moves: LegalMoves, costs: Ints
    ) -> None:
        """Compute the costs of Goldberg and Nivre (2013). They ignore `single_root`."""
        for row, sentence in enumerate(sentences):
            top, second_word = stack_word(state, sentence, 0), stack_word(state, sentence, 1)
            front = buffer_word(state, sentence, 0)
            shift_cost = dependents_in_buffer = head_in_buffer = 0
            for depth in range(state.depth[sentence]):
                word = stack_word(state, sentence, depth)
                shift_cost += gold.head[word] == front
                shift_cost += gold.head[front] == word and word != top
            for word in state.buffer[state.front[sentence] : state.end[sentence]]:
                dependents_in_buffer += gold.head[word] == top
                head_in_buffer += gold.head[top] == word
            loses_head = gold.head[top] != front and (
                head_in_buffer or gold.head[top] == second_word
            )
            costs[row, SHIFT] = shift_cost
            costs[row, LEFT_ARC] = dependents_in_buffer + loses_head
            costs[row, RIGHT_ARC] = dependents_in_buffer + head_in_buffer
