"""Train on trees that the transition system cannot build, such as unlifted non-projective ones."""

import numpy as np

from pluggable_parser.core.arrays import Ints
from pluggable_parser.transitions.parse_loop import Policy, get_move_arcs
from pluggable_parser.transitions.system import GoldTrees, LegalMoves, TransitionSystem


def can_build_all_trees(system: TransitionSystem, encoding: str) -> bool:
    """Return whether `system` can build every tree after the pseudo-projective `encoding`."""
    return encoding != "none" if system.projective else system.complete


def make_fallback_oracle(oracle: Policy, gold: GoldTrees) -> Policy:
    """Wrap `oracle` so that an illegal move is replaced by the first legal one."""

    def choose_moves(sentences: Ints, legal_moves: LegalMoves) -> tuple[Ints, Ints]:
        moves, _ = oracle(sentences, legal_moves)
        is_illegal = ~legal_moves.legal[np.arange(len(moves)), moves]
        moves[is_illegal] = legal_moves.legal[is_illegal].argmax(axis=1)
        _, dependents = get_move_arcs(legal_moves, moves)
        return moves, gold.label[dependents]

    return choose_moves


def filter_gold_moves(
    gold: GoldTrees, sentences: Ints, legal_moves: LegalMoves, moves: Ints, labels: Ints
) -> tuple[Ints, LegalMoves, Ints, Ints]:
    """Drop the rows whose move adds an arc that is not in `gold`.

    The fallback oracle adds such arcs only to complete a tree, so they are not valid examples.
    """
    heads, dependents = get_move_arcs(legal_moves, moves)
    is_gold = gold.head[dependents] == heads
    gold_legal_moves = LegalMoves._make(array[is_gold] for array in legal_moves)
    return sentences[is_gold], gold_legal_moves, moves[is_gold], labels[is_gold]
