"""The final moves of systems that can read a whole sentence and leave words without a head.

The root, which is last in the buffer, becomes the head of those words. If `single_root` is set,
they must first attach to one another, from right to left, as in arc-eager.
"""

from pluggable_parser.kernels import helper
from pluggable_parser.transitions.state import NONE, State, buffer_word, pop, push, stack_word
from pluggable_parser.transitions.system import LegalMoves, allow_arc


@helper
def is_input_consumed(state: State, sentence: int) -> bool:
    """Return whether every word of `sentence` has been shifted, so only the root is unread."""
    return bool(state.unread[sentence] == state.end[sentence] - 1)


@helper
def push_unattached_words(state: State, sentence: int) -> None:
    """Replace the stack of `sentence` with its words that have no head.

    If they must attach to one another, put the last of them at the front of the buffer.
    """
    state.depth[sentence], state.front[sentence] = 0, state.unread[sentence]
    for word in range(state.root[sentence] + 1, state.end[sentence]):
        if state.head[word] == NONE:
            push(state, sentence, word)
    if state.single_root[sentence] and state.depth[sentence] > 1:
        state.front[sentence] = pop(state, sentence) - 1  # the buffer is still in word order


@helper
def allow_unattached_arcs(
    state: State, sentence: int, legal_moves: LegalMoves, row: int, left_arc: int, right_arc: int
) -> None:
    """Allow the arcs between s0 and b0. `left_arc` and `right_arc` are the system's move ids."""
    top, front = stack_word(state, sentence, 0), buffer_word(state, sentence, 0)
    allow_arc(legal_moves, row, left_arc, front, top)
    if front != state.root[sentence]:
        allow_arc(legal_moves, row, right_arc, top, front)
