"""The loop that advances sentences from their initial states to complete trees.

In training the policy is the oracle; in parsing it is the classifiers. All sentences of a batch
make one move per iteration, so that one call of a kernel or a classifier serves all of them.
"""

from collections.abc import Callable

import numpy as np

from pluggable_parser.core.arrays import Ints
from pluggable_parser.kernels import kernel, step_kernel
from pluggable_parser.transitions.diagnostics import make_illegal_move_error
from pluggable_parser.transitions.state import NONE, State, add_arc, get_word_indices
from pluggable_parser.transitions.system import GoldTrees, LegalMoves, TransitionSystem

# A policy maps sentence indices and their legal moves to a move and an arc label for each
# sentence. Both results are contiguous int32 arrays.
Policy = Callable[[Ints, LegalMoves], tuple[Ints, Ints]]

_ILLEGAL_MOVE = -1


def run_transitions(
    system: TransitionSystem, state: State, policy: Policy, batch_size: int = 2000
) -> None:
    """Apply the moves that `policy` chooses until every word in `state` has a head.

    At most `batch_size` sentences advance together. A finished sentence is replaced by the next one
    in the queue.
    """
    # Sort longest first, so that the last batches do not run for a single long sentence.
    queue = np.argsort(state.root - state.end, kind="stable").astype(np.int32)
    queue = queue[_remove_finished(state.unattached, queue) :]
    legal_moves = _allocate_legal_moves(0, 0)
    while len(sentences := queue[:batch_size]):
        finished_count = 0
        while not finished_count:
            shape = len(sentences), system.get_move_count(state, sentences)
            if shape != legal_moves.legal.shape:
                legal_moves = _allocate_legal_moves(*shape)
            system.offer(state, sentences, legal_moves)
            moves, labels = policy(sentences, legal_moves)
            finished_count = _add_arcs(state, sentences, legal_moves, moves, labels)
            if finished_count == _ILLEGAL_MOVE:
                raise make_illegal_move_error(system, state, sentences, legal_moves, moves)
            system.apply(state, sentences, moves)
        queue = queue[_remove_finished(state.unattached, sentences) :]


def make_oracle_policy(system: TransitionSystem, state: State, gold: GoldTrees) -> Policy:
    """Return the policy that follows the static oracle of `system` and assigns the gold labels."""
    oracle_data = system.prepare_oracle(state, gold)

    def choose_moves(sentences: Ints, legal_moves: LegalMoves) -> tuple[Ints, Ints]:
        moves = np.zeros(len(sentences), np.int32)
        system.oracle(state, oracle_data, sentences, legal_moves, moves)
        if not 0 <= moves.min() <= moves.max() < legal_moves.legal.shape[1]:
            raise make_illegal_move_error(system, state, sentences, legal_moves, moves)
        _, dependents = get_move_arcs(legal_moves, moves)
        return moves, gold.label[dependents]

    return choose_moves


def get_move_arcs(legal_moves: LegalMoves, moves: Ints) -> tuple[Ints, Ints]:
    """Return the head and the dependent of the arc that each of `moves` adds."""
    rows = np.arange(len(moves))
    return legal_moves.head[rows, moves], legal_moves.dependent[rows, moves]


def extract_arcs(state: State) -> tuple[Ints, Ints]:
    """Return each word's head in `state`, as a position in its sentence, and its label id."""
    words = get_word_indices(state)
    return state.position[state.head[words]], state.label[words]


def _allocate_legal_moves(*shape: int) -> LegalMoves:
    return LegalMoves(
        np.zeros(shape, np.bool_), np.zeros(shape, np.int32), np.zeros(shape, np.int32)
    )


@step_kernel
def _add_arcs(
    state: State, sentences: Ints, legal_moves: LegalMoves, moves: Ints, labels: Ints
) -> int:
    """Add the arcs of `moves` to `state`, and clear `legal_moves` for the next step.

    Return the number of finished sentences, or `_ILLEGAL_MOVE` if a move is not legal.
    """
    finished_count = 0
    for row, sentence in enumerate(sentences):
        move = moves[row]
        if not (0 <= move < legal_moves.legal.shape[1] and legal_moves.legal[row, move]):
            return _ILLEGAL_MOVE
        if legal_moves.dependent[row, move] != NONE:
            add_arc(
                state,
                sentence,
                legal_moves.head[row, move],
                legal_moves.dependent[row, move],
                labels[row],
            )
        finished_count += state.unattached[sentence] == 0
    legal_moves.legal.fill(False)
    legal_moves.head.fill(NONE)
    legal_moves.dependent.fill(NONE)
    return finished_count


@kernel
def _remove_finished(unattached_counts: Ints, sentences: Ints) -> int:
    """Move the unfinished `sentences` to the end, in order, and return the index of the first."""
    start = len(sentences)
    for row in range(len(sentences) - 1, -1, -1):
        sentence = sentences[start - 1] = sentences[row]
        start -= unattached_counts[sentence] > 0  # a finished sentence is overwritten by the next
    return start
