"""Compute the oracle's move in each state that a parser reaches."""

import numpy as np

from pluggable_parser.core.arrays import Ints
from pluggable_parser.stages.transition_parser.training.unreachable_trees import (
    can_build_all_trees,
    make_fallback_oracle,
)
from pluggable_parser.tools.explanation.feature_names import format_marked_label
from pluggable_parser.tools.explanation.trace import TraceArc
from pluggable_parser.transitions.parse_loop import make_oracle_policy
from pluggable_parser.transitions.pseudo_projective import make_unmarked_labels, projectivize_trees
from pluggable_parser.transitions.state import NONE, State
from pluggable_parser.transitions.system import LegalMoves, TransitionSystem, build_gold_trees
from pluggable_parser.treebank.corpus import Treebank


class OracleEvaluator:
    """The oracle for one gold tree, queried as a parser modifies `state`.

    A static oracle is defined only on its own sequence of moves, so it gives no move after the
    parser has deviated from that sequence.
    """

    def __init__(
        self, system: TransitionSystem, state: State, tree: Treebank, encoding: str
    ) -> None:
        self._system, self._state = system, state
        heads, labels = tree.heads, tree.columns["deprel"]
        marks = make_unmarked_labels(labels.codes)
        if system.projective:
            heads, marks = projectivize_trees(tree.starts, heads, labels.codes, encoding)
        self._gold = build_gold_trees(state, heads, np.zeros_like(heads))
        self.labels = [
            format_marked_label(labels.values, marks, word) for word in range(len(heads))
        ]
        self.oracle = make_oracle_policy(system, state, self._gold)
        if not can_build_all_trees(system, encoding):
            self.oracle = make_fallback_oracle(self.oracle, self._gold)
        self._is_on_oracle_path = True

    def find_best_move(
        self, sentences: Ints, legal_moves: LegalMoves, chosen_move: int
    ) -> int | None:
        """Return an optimal move, preferring `chosen_move`, or `None` if the oracle has none."""
        legal = legal_moves.legal[0]
        move = None
        if self._system.ranks_heads:
            is_gold = legal & (legal_moves.head[0] == self._gold.head[legal_moves.dependent[0]])
            move = int(is_gold.argmax()) if is_gold.any() else None
        elif self._system.has_dynamic_oracle():
            costs = np.zeros(legal_moves.legal.shape, np.int32)
            self._system.costs(self._state, self._gold, sentences, legal_moves, costs)
            is_optimal = legal & (costs[0] == costs[0, legal].min())
            move = chosen_move if is_optimal[chosen_move] else int(is_optimal.argmax())
        elif self._is_on_oracle_path:
            move = int(self.oracle(sentences, legal_moves)[0][0])
            self._is_on_oracle_path = move == chosen_move
            if not legal[move]:
                move = None
        return move

    def get_arc(self, legal_moves: LegalMoves, move: int) -> TraceArc | None:
        """Return the arc that `move` creates, with the dependent's gold label, or `None`."""
        if legal_moves.dependent[0, move] == NONE:
            return None
        head, word = self._state.position[
            [legal_moves.head[0, move], legal_moves.dependent[0, move]]
        ].tolist()
        return TraceArc(head, word, self.labels[word - 1])
