"""One-vs-rest logistic regression, trained by LIBLINEAR."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from pluggable_parser.classifiers.learners.base import LinearModel, get_inferred_settings
from pluggable_parser.classifiers.learners.liblinear import train_weights
from pluggable_parser.classifiers.learners.weight_pruning import (
    check_prune,
    prune_weights,
    select_prune_threshold,
)
from pluggable_parser.classifiers.protocol import FitContext
from pluggable_parser.core.arrays import Array, Bools, Floats
from pluggable_parser.core.parameters import check_choice, check_number

_SOLVERS = (0, 6, 7)
_MAX_PRUNE = 0.1
_SAMPLE_ROW_COUNT = 2000
_SCREENING_LOG_ODDS = -3.0  # for a fit to a sample, which overestimates the log-odds


class Logistic(LinearModel):
    """Logistic regression (LIBLINEAR, each class against the rest).

    Args:
        C: The cost of a training error.
        tolerance: The stopping criterion.
        solver: LIBLINEAR's `-s`: 0, 6 or 7.
        prune: As for `LinearSVM`.
        screen: Whether a rare class is fitted only to the rows that could be confused with it,
            which is many times faster.
    """

    def __init__(
        self,
        C: float = 1.0,
        tolerance: float = 1.0,
        solver: int = 7,
        prune: float | None = None,
        screen: bool = True,
    ) -> None:
        self.C = C
        self.tolerance = tolerance
        self.solver = solver
        self.prune = prune
        self.screen = screen

    def fit(self, X: Any, y: Array, context: FitContext | None = None) -> Self:
        """Fit a binary regression for each class in `y`, and prune the weights."""
        context = context or FitContext()
        check_number("C", self.C, 0)
        check_number("tolerance", self.tolerance, 0)
        check_prune(self.prune)
        check_choice("solver", self.solver, _SOLVERS)
        check_choice("screen", self.screen, (True, False))

        def fit_binary(rows: Any, positive: Bools) -> Floats:
            settings = self.solver, self.C, self.tolerance, context.seed
            return 2 * train_weights(rows, positive, *settings)[1][:, 1]

        self.classes_ = np.unique(y)
        if len(self.classes_) == 2:
            weights = fit_binary(X, y == self.classes_[1]) * np.array([[-0.5], [0.5]], np.float32)
        else:
            weights = np.empty((len(self.classes_), X.shape[1]), np.float32)
            for class_index, class_id in enumerate(self.classes_):
                positive = y == class_id
                weights[class_index] = (
                    _fit_with_screening(fit_binary, X, positive)
                    if self.screen
                    else fit_binary(X, positive)
                )
                context.advance(1 / len(weights))
        prune = self.prune
        if prune is None:
            prune = select_prune_threshold(weights.T, X, _MAX_PRUNE, self.C, context)
        self.coef_ = prune_weights(weights, prune, self.C)
        self.settings_used_ = get_inferred_settings(self, prune=prune)
        return self


def _fit_with_screening(
    fit_binary: Callable[[Any, Bools], Floats], X: Any, is_positive: Bools
) -> Floats:
    """Fit to a sample of `X`, then to every row that the first fit does not clearly reject.

    The omitted rows have a loss near zero, so they would barely affect the weights.
    """
    step = len(is_positive) // (_SAMPLE_ROW_COUNT + is_positive.sum())
    if step < 8:
        return fit_binary(X, is_positive)
    row_mask = is_positive.copy()
    row_mask[np.flatnonzero(~is_positive)[::step]] = True
    row_mask |= X @ fit_binary(X[row_mask], is_positive[row_mask]) > _SCREENING_LOG_ODDS
    return fit_binary(X[row_mask], is_positive[row_mask])
