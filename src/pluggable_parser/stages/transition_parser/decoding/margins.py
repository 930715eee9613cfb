"""Record the margin of each decision, as features for estimating the confidence of each arc.

A margin is the best score minus the second best.
"""

import numpy as np

from pluggable_parser.core.arrays import Bools, Floats, Ints
from pluggable_parser.features.extraction import StateBatch
from pluggable_parser.stages.transition_parser.decoding.move_scorers import MoveScorer
from pluggable_parser.stages.transition_parser.decoding.move_scores import (
    MAX_MARGIN,
    select_best_moves,
)
from pluggable_parser.transitions.parse_loop import Policy, get_move_arcs
from pluggable_parser.transitions.state import get_word_indices
from pluggable_parser.transitions.system import LegalMoves


class MarginRecorder:
    """Collects the margins of the decisions that involve each word of `batch`."""

    def __init__(self, batch: StateBatch) -> None:
        self._batch, self._state = batch, batch.state
        # For each word: the margins of its move and its label, and the minimum margin of the steps
        # at which it was a candidate dependent or a candidate head.
        self._move, self._label, self._as_dependent, self._as_head = np.full(
            (4, len(batch.state.head)), MAX_MARGIN
        )

    def make_policy(
        self, scorer: MoveScorer, allowed_labels: Bools, beam_policy: Policy | None
    ) -> Policy:
        """Return a policy that records margins, and follows `beam_policy` or else is greedy.

        The margin is negated where `beam_policy` does not make the highest-scoring move.
        """

        def choose_moves(sentences: Ints, legal_moves: LegalMoves) -> tuple[Ints, Ints]:
            scores = scorer.score_moves(self._batch, sentences, legal_moves)
            greedy_moves, labels, margins = select_best_moves(
                scores, legal_moves, self._state.position, allowed_labels
            )
            moves = greedy_moves
            if beam_policy:
                moves, labels = beam_policy(sentences, legal_moves)
            margins[moves != greedy_moves] *= -1
            _, dependents = get_move_arcs(legal_moves, moves)
            self._move[dependents] = margins
            # A small margin lowers the confidence of every word that any move would have attached.
            move_margins = margins.repeat(legal_moves.head.shape[1])
            np.minimum.at(self._as_dependent, legal_moves.dependent.ravel(), move_margins)
            np.minimum.at(self._as_head, legal_moves.head.ravel(), move_margins)
            return moves, labels

        return choose_moves

    def record_label_margins(self, dependents: Ints, scores: Floats) -> None:
        self._label[dependents] = compute_margins(scores)

    def build_confidence_features(self) -> Floats:
        """Return `[word, feature]`: the margins of each word, of its head and of its neighbours."""
        words = get_word_indices(self._state)
        heads = self._state.head[words]
        min_margins = np.minimum(self._as_dependent, self._as_head)
        # The index after a sentence's last word is the next sentence's root.
        has_next_word = self._state.position[words + 1] > 0
        return np.column_stack(
            [
                self._move[words],
                self._label[words],
                self._as_dependent[words],
                self._as_head[words],
                np.minimum(self._label[words], self._as_dependent[words]),
                self._as_dependent[heads],
                self._as_head[heads],
                min_margins[words - 1],
                np.where(has_next_word, min_margins[words + 1], MAX_MARGIN),
            ]
        )


def compute_margins(scores: Floats) -> Floats:
    """Return the margin of each row of `scores`, at most `MAX_MARGIN`."""
    if scores.shape[1] < 2:
        return np.full(len(scores), MAX_MARGIN)
    second_scores, best_scores = np.partition(scores, -2, axis=1)[:, -2:].T
    margins: Floats = np.minimum(best_scores - second_scores, MAX_MARGIN)
    return margins
