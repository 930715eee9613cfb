"""Error messages that name the sentence, the state and the move at which a system failed."""

import contextlib
from collections.abc import Iterator, Sequence

from pluggable_parser.core.arrays import Ints
from pluggable_parser.errors import UserError
from pluggable_parser.transitions.state import State
from pluggable_parser.transitions.system import LegalMoves, TransitionSystem
from pluggable_parser.treebank.corpus import Treebank

_MAX_DISPLAYED_WORDS = 8  # the limit for the stack, and for the buffer, in a message


class TransitionSystemError(UserError):
    """A failure of a transition system in one sentence.

    The loop knows only word positions. `add_error_context` adds the word forms and the location.
    """

    def __init__(self, reason: str, state: State, sentence: int) -> None:
        self.reason, self.sentence = reason, int(sentence)
        self.stack, self.buffer = get_stack_and_buffer(state, sentence)
        super().__init__(self.format_message(f"sentence {sentence + 1}", ()))

    def __reduce__(self) -> tuple[object, ...]:
        return UserError, self.args

    def format_message(self, location: str, forms: Sequence[str]) -> str:
        """Describe the failure at `location`. If `forms` is empty, show only word positions."""

        def format_word(position: int) -> str:
            if position == 0:
                return "ROOT"
            return f"{forms[position - 1]}/{position}" if forms else str(position)

        stack = " ".join(map(format_word, self.stack[-_MAX_DISPLAYED_WORDS:]))
        buffer = " ".join(map(format_word, self.buffer[:_MAX_DISPLAYED_WORDS]))
        if len(self.stack) > _MAX_DISPLAYED_WORDS:
            stack = f"... {stack}"
        if len(self.buffer) > _MAX_DISPLAYED_WORDS:
            buffer = f"{buffer} ..."
        return f"{location}, with the stack [{stack}] and the buffer [{buffer}]: {self.reason}"


@contextlib.contextmanager
def add_error_context(treebank: Treebank) -> Iterator[None]:
    """Re-raise a `TransitionSystemError` with the word forms and the location from `treebank`."""
    try:
        yield
    except TransitionSystemError as error:
        start, stop = treebank.starts[error.sentence : error.sentence + 2]
        forms = [treebank.columns["form"].get_value(word) for word in range(start, stop)]
        location = f"in sentence {error.sentence + 1} ({treebank.get_location(start)})"
        raise UserError(error.format_message(location, forms)) from None


def make_illegal_move_error(
    system: TransitionSystem, state: State, sentences: Ints, legal_moves: LegalMoves, moves: Ints
) -> TransitionSystemError:
    """Return the error for the first row whose entry in `moves` is not legal."""
    legal_by_row = (mask.nonzero()[0].tolist() for mask in legal_moves.legal)
    row, legal = next(
        (row, legal) for row, legal in enumerate(legal_by_row) if moves[row] not in legal
    )
    system_name = type(system).__name__
    reason = f"{system_name} offered no legal move"
    if legal:
        legal_names = ", ".join(get_move_name(system, move) for move in legal)
        chosen_name = get_move_name(system, moves[row])
        reason = f"the oracle of {system_name} chose {chosen_name}, which is not legal. "
        reason += f"Legal: {legal_names}"
    return TransitionSystemError(reason, state, sentences[row])


def get_move_name(system: TransitionSystem, move: int) -> str:
    """Return the name of `move`, which may be out of range."""
    if system.ranks_heads:
        return system.moves[0]
    return system.moves[move] if 0 <= move < len(system.moves) else f"move {move}"


def get_stack_and_buffer(state: State, sentence: int) -> tuple[list[int], list[int]]:
    """Return the stack (top last) and the buffer of `sentence` as positions. The root is 0."""
    root = state.root[sentence]
    stack = state.stack[root : root + state.depth[sentence]]
    buffer = state.buffer[state.front[sentence] : state.end[sentence]]
    return state.position[stack].tolist(), state.position[buffer].tolist()
