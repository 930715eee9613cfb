"""Rank the legal moves by score, and find the features that decided between the best two."""

import numpy as np

from pluggable_parser.core.arrays import Array, Ints
from pluggable_parser.features.addressing import StateRows
from pluggable_parser.features.extraction import StateBatch
from pluggable_parser.stages.transition_parser.decoding.move_scores import MoveScores
from pluggable_parser.stages.transition_parser.decoding.transition_parser import (
    MOVE_CLASSIFIER,
    TransitionParser,
)
from pluggable_parser.tools.explanation.feature_names import format_feature_value
from pluggable_parser.tools.explanation.trace import FeatureWeight
from pluggable_parser.transitions.state import NO_LABEL
from pluggable_parser.transitions.system import LegalMoves


def rank_legal_moves(
    parser: TransitionParser, batch: StateBatch, scores: MoveScores, legal_moves: LegalMoves
) -> dict[int, int]:
    """Map each legal move to its best option (a column of `scores`), the best move first."""
    best_options: dict[int, int] = {}
    option_scores = (
        scores.scores[0, : len(scores.moves)] if len(scores.scored_rows) else np.empty(0)
    )
    for option in np.argsort(-option_scores, kind="stable").tolist():
        move, label = int(scores.moves[option]), scores.labels[option]
        head_is_word = int(batch.state.position[legal_moves.head[0, move]] > 0)
        is_label_allowed = label == NO_LABEL or parser.labels.allowed[head_is_word, label]
        if legal_moves.legal[0, move] and is_label_allowed and np.isfinite(option_scores[option]):
            best_options.setdefault(move, option)
    return best_options


def compute_top_features(
    parser: TransitionParser,
    batch: StateBatch,
    sentences: Ints,
    legal_moves: LegalMoves,
    compared_moves: list[tuple[int, int]],
    count: int,
) -> list[FeatureWeight]:
    """Return the `count` features that contribute most to the margin between two moves.

    `compared_moves` holds `(move, option)` for the chosen move and for the best other move. Each
    feature is ablated in turn, so this works for any classifier that has scores. For a linear
    classifier, the contribution is the difference between the feature's two weights.
    """
    classifier = parser.classifiers[MOVE_CLASSIFIER]
    extractor = classifier.extractor
    score_drops, atom_values = [], []
    for move, option in compared_moves:
        rows = StateRows(
            sentences, legal_moves.head[:, move].copy(), legal_moves.dependent[:, move].copy()
        )
        atom_values.append(values := extractor.extract_values(batch, rows))
        ids, vector_rows = classifier.index.lookup_ids(values), extractor.get_vector_rows(values)
        # Row i has feature i ablated, and the last row has every feature.
        variants = ids.repeat(ids.shape[1] + 1, axis=0)
        np.fill_diagonal(variants, 0)
        repeated_vector_rows = (
            None if vector_rows is None else vector_rows.repeat(len(variants), axis=0)
        )
        scores = classifier.scorer.compute_scores(variants, repeated_vector_rows)
        step_scores: Array = parser.scorer.compute_step_scores(
            scores, np.full(len(variants), option)
        )
        score_drops.append(step_scores[-1] - step_scores[:-1])
    weights = score_drops[0] - score_drops[1]
    templates = list(extractor.templates)
    return [
        FeatureWeight(
            templates[extractor.columns.template[column]],
            format_feature_value(parser, extractor, atom_values[0][:, 0], column) or "(unknown)",
            round(float(weights[column]), 4),
        )
        for column in np.argsort(-np.abs(weights), kind="stable")[:count].tolist()
        if weights[column]
    ]
