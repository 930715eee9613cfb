"""Collect training examples from the states that follow the parser's own errors.

A dynamic oracle returns the cost of each move in any state: the number of gold arcs that it makes
unreachable (Goldberg and Nivre 2012). The new examples are added to the existing ones and the
classifier is fitted again (Ross, Gordon and Bagnell 2011), so it needs no method except `fit`.
"""

import numpy as np

from pluggable_parser.core.arrays import Bools, Ints
from pluggable_parser.features.addressing import StateRows
from pluggable_parser.stages.transition_parser.decoding.move_scores import select_best_moves
from pluggable_parser.stages.transition_parser.decoding.transition_parser import TransitionParser
from pluggable_parser.stages.transition_parser.training.examples import ExampleCollector
from pluggable_parser.stages.transition_parser.training.oracle import TrainingTrees
from pluggable_parser.transitions.parse_loop import get_move_arcs, run_transitions
from pluggable_parser.transitions.state import NO_LABEL, NONE
from pluggable_parser.transitions.system import LegalMoves


def collect_exploration_examples(
    parser: TransitionParser, trees: TrainingTrees, sentence_mask: Bools, examples: ExampleCollector
) -> None:
    """Parse the sentences in `sentence_mask`, adding to `examples` from each one's first error."""
    batch, gold = trees.make_initial_batch(parser)
    state, allowed_labels = batch.state, parser.labels.allowed
    has_error = np.zeros(len(sentence_mask), np.bool_)

    def find_optimal_moves(sentences: Ints, legal_moves: LegalMoves) -> Bools:
        """Return a `[row, move]` mask of the `legal_moves` that have the lowest cost."""
        costs = np.zeros(legal_moves.legal.shape, np.int32)
        parser.system.costs(state, gold, sentences, legal_moves, costs)
        costs[~legal_moves.legal] = np.iinfo(np.int32).max
        is_optimal: Bools = costs == costs.min(axis=1, keepdims=True)
        return is_optimal

    def get_target_labels(arcs: StateRows) -> Ints:
        """Return the gold label for each of `arcs`, or the default if its head disallows it."""
        head_is_word, labels = np.minimum(state.position[arcs.head], 1), gold.label[arcs.dependent]
        default_labels = parser.labels.default_labels[head_is_word]
        labels = np.where(allowed_labels[head_is_word, labels], labels, default_labels)
        return np.where(arcs.dependent == NONE, NO_LABEL, labels)

    def choose_moves(sentences: Ints, legal_moves: LegalMoves) -> tuple[Ints, Ints]:
        scores = parser.scorer.score_moves(batch, sentences, legal_moves)
        is_optimal = find_optimal_moves(sentences, legal_moves)
        moves, labels, _ = select_best_moves(scores, legal_moves, state.position, allowed_labels)
        has_error[sentences[~is_optimal[np.arange(len(moves)), moves]]] = True

        # If several moves are optimal, using any one of them as the target would add noise.
        is_example = has_error[sentences] & (is_optimal.sum(axis=1) == 1)
        rows = scores.scored_rows[is_example[scores.scored_rows]]
        target_moves = is_optimal.argmax(axis=1).astype(np.int32)
        arcs = StateRows(sentences, *get_move_arcs(legal_moves, target_moves)).select_rows(rows)
        outcomes = parser.scorer.encode_outcomes(target_moves[rows], get_target_labels(arcs))
        examples.add_examples(batch, arcs, outcomes)
        return moves, labels

    state.unattached[~sentence_mask] = 0  # `run_transitions` skips these sentences as finished
    run_transitions(parser.system, state, parser.labeller.wrap_policy(choose_moves, batch))
