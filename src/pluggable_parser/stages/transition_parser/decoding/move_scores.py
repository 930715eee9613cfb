"""The scores of the moves at one step, and the selection of the best legal move."""

from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Bools, Floats, Ints
from pluggable_parser.kernels import helper, step_kernel
from pluggable_parser.transitions.state import NO_LABEL
from pluggable_parser.transitions.system import LegalMoves

MAX_MARGIN = np.float32(1e30)  # the margin of a decision that has no alternative


class MoveScores(NamedTuple):
    """The classifier's scores at one step. An *option* is a move, with a label if it has one."""

    moves: Ints  # [option]
    labels: Ints  # [option], or `NO_LABEL`
    scored_rows: Ints  # the rows of `LegalMoves` that have scores
    scores: Floats  # [index in `scored_rows`, option]
    fallback_moves: Ints  # [row]: the move to make if the row is unscored or has no legal option


def select_best_moves(
    options: MoveScores, legal_moves: LegalMoves, position: Ints, allowed_labels: Bools
) -> tuple[Ints, Ints, Floats]:
    """Return each row's best legal move, its label, and its margin over the second best option.

    The moves overwrite `options.fallback_moves`. `position` is `State.position`.
    """
    moves = options.fallback_moves
    labels, margins = moves.copy(), np.empty(len(moves), np.float32)
    _select_best_options(options, legal_moves, position, allowed_labels, labels, margins)
    return moves, labels, margins


@helper
def get_option_score(
    options: MoveScores,
    legal_moves: LegalMoves,
    position: Ints,
    allowed_labels: Bools,
    index: int,
    option: int,
) -> np.float32:
    """Return `options.scores[index, option]`, or -inf if the move or its label is not allowed."""
    row, move, label = options.scored_rows[index], options.moves[option], options.labels[option]
    score: np.float32 = options.scores[index, option]
    # A sum of extreme weights can overflow.
    is_valid = legal_moves.legal[row, move] & (abs(score) < np.inf)
    if label != NO_LABEL:
        is_valid &= allowed_labels[int(position[legal_moves.head[row, move]] > 0), label]
    return score if is_valid else np.float32(-np.inf)


@step_kernel
def _select_best_options(
    options: MoveScores,
    legal_moves: LegalMoves,
    position: Ints,
    allowed_labels: Bools,
    labels: Ints,
    margins: Floats,
) -> None:
    """Write each row's best option to `options.fallback_moves`, `labels` and `margins`."""
    for row in range(len(labels)):
        labels[row], margins[row] = NO_LABEL, MAX_MARGIN
    for index, row in enumerate(options.scored_rows):
        best_score = second_score = np.float32(-np.inf)
        best_option = 0
        for option in range(len(options.moves)):
            score = get_option_score(options, legal_moves, position, allowed_labels, index, option)
            best_option += int(score > best_score) * (option - best_option)  # branch-free argmax
            second_score = max(second_score, min(score, best_score))
            best_score = max(score, best_score)
        if best_score > -np.inf:
            options.fallback_moves[row] = options.moves[best_option]
            labels[row] = options.labels[best_option]
            margins[row] = min(best_score - second_score, MAX_MARGIN)
