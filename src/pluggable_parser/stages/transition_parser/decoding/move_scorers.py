"""Two ways to score moves: classify the state, or score each candidate head separately.

Each scorer also converts the oracle's moves into training examples for its classifier. An
*outcome* is the integer that a classifier learns to predict, and a *class* is the index of an
outcome among those that occurred in training.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pluggable_parser.core.arrays import Array, Bools, Floats, Ints
from pluggable_parser.features.addressing import StateRows
from pluggable_parser.features.extraction import StateBatch
from pluggable_parser.kernels import step_kernel
from pluggable_parser.stages.fitted_classifier import FittedClassifier
from pluggable_parser.stages.transition_parser.decoding.move_scores import MoveScores
from pluggable_parser.transitions.state import NO_LABEL, NONE
from pluggable_parser.transitions.system import LegalMoves

_EMPTY = np.empty(0, np.int32)
_NO_SCORES = np.empty((0, 0), np.float32)


@dataclass(frozen=True)
class MoveScorer(ABC):
    """Connects the moves of a transition system to the outcomes of a classifier."""

    classifier: FittedClassifier | None  # None if no training state had a choice of moves

    @abstractmethod
    def score_moves(
        self, batch: StateBatch, sentences: Ints, legal_moves: LegalMoves
    ) -> MoveScores:
        """Score the moves in the current states of `sentences`."""

    @abstractmethod
    def make_examples(
        self, batch: StateBatch, sentences: Ints, legal_moves: LegalMoves, moves: Ints, labels: Ints
    ) -> tuple[StateRows, Ints]:
        """Return training rows and their outcomes for the oracle's `moves` and `labels`."""

    @abstractmethod
    def encode_outcomes(self, moves: Ints, labels: Ints) -> Ints:
        """Return the outcomes that represent `moves` with `labels`."""

    @abstractmethod
    def compute_step_scores(self, scores: Floats, classes: Array) -> Floats:
        """Return what each move adds to its sequence's score. `scores` is `[move, class]`."""

    @abstractmethod
    def locate_options(self, scores: MoveScores, rows: Ints, options: Ints) -> tuple[Array, Array]:
        """Return the classifier's row and class for `options`. All rows must have been scored."""


@dataclass(frozen=True)
class MoveClassifier(MoveScorer):
    """Predicts the move from the state. An outcome is `move * label_slot_count + label + 1`."""

    fallback_moves: Ints  # all moves, most frequent first
    label_slot_count: int  # 1 if moves carry no labels
    min_option_count: int  # a state with fewer options is not scored

    def score_moves(
        self, batch: StateBatch, sentences: Ints, legal_moves: LegalMoves
    ) -> MoveScores:
        fallback_moves, row_indices, rows = self._select_rows_to_score(sentences, legal_moves)
        if self.classifier and len(row_indices):
            scores = self.classifier.compute_scores(batch, rows)
            return MoveScores(*self._options, row_indices, scores, fallback_moves)
        return MoveScores(_EMPTY, _EMPTY, _EMPTY, _NO_SCORES, fallback_moves)

    def make_examples(
        self, batch: StateBatch, sentences: Ints, legal_moves: LegalMoves, moves: Ints, labels: Ints
    ) -> tuple[StateRows, Ints]:
        _, row_indices, rows = self._select_rows_to_score(sentences, legal_moves)
        return rows, self.encode_outcomes(moves, labels)[row_indices]

    def encode_outcomes(self, moves: Ints, labels: Ints) -> Ints:
        return moves * self.label_slot_count + (labels + 1) % self.label_slot_count

    def compute_step_scores(self, scores: Floats, classes: Array) -> Floats:
        return scores[np.arange(len(scores)), classes]

    def locate_options(self, scores: MoveScores, rows: Ints, options: Ints) -> tuple[Array, Array]:
        return rows, options

    @cached_property
    def _options(self) -> tuple[Ints, Ints]:
        """The move and the label of each class."""
        assert self.classifier
        moves, labels = np.divmod(self.classifier.outcomes, self.label_slot_count)
        return moves, labels - 1

    def _select_rows_to_score(
        self, sentences: Ints, legal_moves: LegalMoves
    ) -> tuple[Ints, Ints, StateRows]:
        """Return the fallback moves of `sentences`, and the indices and states of rows to score."""
        fallback_moves, row_indices, selected_sentences = (
            sentences.copy(),
            sentences.copy(),
            sentences.copy(),
        )
        settings = self.fallback_moves, self.label_slot_count > 1, self.min_option_count
        row_count = _filter_rows_by_option_count(
            sentences, legal_moves, *settings, fallback_moves, row_indices, selected_sentences
        )
        if row_count < len(sentences):
            row_indices, selected_sentences = (
                row_indices[:row_count],
                selected_sentences[:row_count],
            )
        return fallback_moves, row_indices, StateRows(selected_sentences, _EMPTY, _EMPTY)


@dataclass(frozen=True)
class HeadRanker(MoveScorer):
    """Scores moves that each select a candidate head. The outcome is 1 for the gold head."""

    pruner: FittedClassifier | None  # a cheap model that shortlists candidates for `classifier`
    shortlist_length: int

    def score_moves(
        self, batch: StateBatch, sentences: Ints, legal_moves: LegalMoves
    ) -> MoveScores:
        if not self.classifier:
            return MoveScores(_EMPTY, _EMPTY, _EMPTY, _NO_SCORES, np.zeros_like(sentences))
        shortlist = self._select_candidates(batch, sentences, legal_moves)
        candidates = _gather_candidates(sentences, legal_moves, shortlist)
        class_scores = self.classifier.compute_scores(batch, candidates)
        head_scores = class_scores[:, len(self.classifier.outcomes) - 1] - class_scores[:, 0]
        scores = _scatter_scores(head_scores, shortlist)
        rows, moves = (np.arange(size, dtype=np.int32) for size in shortlist.shape)
        return MoveScores(moves, np.full_like(moves, NO_LABEL), rows, scores, np.zeros_like(rows))

    def make_examples(
        self, batch: StateBatch, sentences: Ints, legal_moves: LegalMoves, moves: Ints, labels: Ints
    ) -> tuple[StateRows, Ints]:
        shortlist = self._select_candidates(batch, sentences, legal_moves)
        is_head = np.arange(shortlist.shape[1]) == moves[:, None]
        has_negative_example = (shortlist & ~is_head).any(axis=1, keepdims=True)
        mask = (shortlist | is_head) & has_negative_example
        return _gather_candidates(sentences, legal_moves, mask), is_head[mask].astype(np.int32)

    def encode_outcomes(self, moves: Ints, labels: Ints) -> Ints:
        return np.ones_like(moves)

    def compute_step_scores(self, scores: Floats, classes: Array) -> Floats:
        return scores[:, 1] - scores[:, 0]

    def locate_options(self, scores: MoveScores, rows: Ints, options: Ints) -> tuple[Array, Array]:
        candidate_indices = np.isfinite(scores.scores).cumsum().reshape(scores.scores.shape) - 1
        return candidate_indices[rows, options], np.ones_like(options)

    def _select_candidates(
        self, batch: StateBatch, sentences: Ints, legal_moves: LegalMoves
    ) -> Bools:
        """Return a `[row, move]` mask of the likeliest `legal_moves`: at least one per row."""
        legal = legal_moves.legal
        if self.pruner is None or legal.shape[1] <= self.shortlist_length:
            return legal.copy()
        scores = self.pruner.compute_scores(
            batch, _gather_candidates(sentences, legal_moves, legal)
        )
        order = np.argsort(-_scatter_scores(scores[:, 0], legal), axis=1, kind="stable")
        shortlist = np.zeros_like(legal)
        np.put_along_axis(shortlist, order[:, : self.shortlist_length], True, axis=1)
        return shortlist & legal


def _gather_candidates(sentences: Ints, legal_moves: LegalMoves, mask: Bools) -> StateRows:
    """Return one classifier row for each candidate arc in the `[row, move]` `mask`."""
    return StateRows(
        sentences.repeat(mask.sum(axis=1)), legal_moves.head[mask], legal_moves.dependent[mask]
    )


def _scatter_scores(scores: Array, mask: Bools) -> Array:
    """Return an array that has `scores` where `mask` is true, and -inf elsewhere."""
    matrix = np.full(mask.shape, -np.inf, np.float32)
    matrix[mask] = scores
    return matrix


@step_kernel
def _filter_rows_by_option_count(
    sentences: Ints,
    legal_moves: LegalMoves,
    moves_by_frequency: Ints,
    moves_have_labels: bool,
    min_option_count: int,
    fallback_moves: Ints,
    row_indices: Ints,
    selected_sentences: Ints,
) -> int:
    """Select the rows that have at least `min_option_count` options, and return their count.

    The selected rows are written to `row_indices` and `selected_sentences`. `fallback_moves`
    receives the most frequent legal move of every row. A move that needs a label counts twice.
    """
    row_count = 0
    for row, sentence in enumerate(sentences):
        fallback_move, option_count = -1, 0
        for rank in range(len(moves_by_frequency) - 1, -1, -1):
            move = moves_by_frequency[rank]
            is_legal = legal_moves.legal[row, move]
            needs_label = moves_have_labels & (legal_moves.dependent[row, move] != NONE)
            fallback_move += is_legal * (move - fallback_move)  # `move` if it is legal
            option_count += is_legal * (1 + needs_label)
        fallback_moves[row] = fallback_move
        row_indices[row_count], selected_sentences[row_count] = row, sentence
        row_count += option_count >= min_option_count
    return row_count
