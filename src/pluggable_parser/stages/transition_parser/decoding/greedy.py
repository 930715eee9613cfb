"""Greedy decoding: in every state, make the legal move that has the highest score.

Parsing uses the same loop as training, `run_transitions`. Only the policy differs: in training the
oracle chooses each move from the gold tree, and here a classifier chooses it from the features of
the state. A move is never undone, so a sentence costs one prediction per move, but one wrong move
can cause more. `beam_search.py` keeps several sequences of moves instead.
"""

from pluggable_parser.core.arrays import Bools, Ints
from pluggable_parser.features.extraction import StateBatch
from pluggable_parser.stages.transition_parser.decoding.move_scorers import MoveScorer
from pluggable_parser.stages.transition_parser.decoding.move_scores import select_best_moves
from pluggable_parser.transitions.parse_loop import Policy
from pluggable_parser.transitions.system import LegalMoves


def make_greedy_policy(scorer: MoveScorer, batch: StateBatch, allowed_labels: Bools) -> Policy:
    """Return a policy that chooses the highest-scoring legal move for each sentence.

    Args:
        scorer: Extracts the features of a state and scores its moves with the classifier.
        batch: The parser states. `run_transitions` updates them in place after each step.
        allowed_labels: `[0, label]` is true if an arc from the root may have `label`, and
            `[1, label]` if an arc from a word may.
    """

    def choose_moves(sentences: Ints, legal_moves: LegalMoves) -> tuple[Ints, Ints]:
        # Row `i` of every array here belongs to the sentence `sentences[i]`.
        scores = scorer.score_moves(batch, sentences, legal_moves)
        moves, labels, _margins = select_best_moves(
            scores, legal_moves, batch.state.position, allowed_labels
        )
        return moves, labels

    return choose_moves
