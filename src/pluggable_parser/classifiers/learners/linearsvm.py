"""The default learner: a linear support vector machine, trained by LIBLINEAR."""

from collections.abc import Callable
from functools import partial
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
from pluggable_parser.core.arrays import Array, Floats
from pluggable_parser.core.parameters import check_choice, check_number

_SOLVERS = (1, 2, 3, 4, 5)
_COST_TIMES_FEATURES = 2.0  # the default C is this divided by the mean active features in a row
# If moves include their labels, each class has few examples and needs less regularisation.
_JOINT_COST_TIMES_FEATURES, _MIN_JOINT_CLASSES = 2.7, 10
_TOLERANCE_PER_FEATURE = 0.015
# These solvers stop at a fraction of the initial gradient, so their tolerance has another scale.
_PRIMAL_SOLVERS, _PRIMAL_TOLERANCE = (2, 5), 0.01
_MAX_PRUNE = 0.3
_MIN_NONZEROS_FOR_SCREENING = 8_000_000  # in the whole of X
_SAMPLE_STEP, _BATCH_SIZE = 5, 20_000
_SCREENING_MARGIN = 1.3  # a row with a margin above 1 does not affect the weights


class LinearSVM(LinearModel):
    """A linear support vector machine (LIBLINEAR, Crammer-Singer multiclass).

    Args:
        C: The cost of a training error. The default decreases with the active features in a row.
        tolerance: The stopping criterion. The default increases with the active features in a row.
        solver: LIBLINEAR's `-s`, from 1 to 5.
        prune: Weights under `prune * min(C, 0.1)` are set to zero. The default is selected so that
            the margins barely change.
        screen: Whether a large fit omits the rows that a fit to a sample classifies correctly by a
            wide margin.
    """

    matrix_type = np.int8  # the values of X need a quarter of the memory of float32

    def __init__(
        self,
        C: float | None = None,
        tolerance: float | None = None,
        solver: int = 4,
        prune: float | None = None,
        screen: bool = True,
    ) -> None:
        self.C = C
        self.tolerance = tolerance
        self.solver = solver
        self.prune = prune
        self.screen = screen

    def fit(self, X: Any, y: Array, context: FitContext | None = None) -> Self:
        """Infer the settings that are `None`, fit the weights to `X` and `y`, and prune them."""
        mean_active_count = max(X.nnz, 1) / X.shape[0]
        is_joint = context and not context.minor and y.max() >= _MIN_JOINT_CLASSES
        cost_factor = _JOINT_COST_TIMES_FEATURES if is_joint else _COST_TIMES_FEATURES
        cost = cost_factor / mean_active_count if self.C is None else self.C
        # With many features in a row, an exact fit is slow and no more accurate.
        default_tolerance = min(max(_TOLERANCE_PER_FEATURE * mean_active_count, 0.3), 0.8)
        if self.solver in _PRIMAL_SOLVERS:
            default_tolerance = _PRIMAL_TOLERANCE
        tolerance = default_tolerance if self.tolerance is None else self.tolerance
        check_number("C", cost, 0)
        check_number("tolerance", tolerance, 0)
        check_prune(self.prune)
        check_choice("solver", self.solver, _SOLVERS)
        check_choice("screen", self.screen, (True, False))
        seed = context.seed if context else 0
        train_on_rows = partial(train_weights, X, y, self.solver, cost, tolerance, seed)
        is_large = self.screen and X.nnz > _MIN_NONZEROS_FOR_SCREENING
        row_indices = _select_low_margin_rows(train_on_rows, X, y) if is_large else None
        self.classes_, weights = train_on_rows(row_indices)
        prune = self.prune
        if prune is None:
            prune = select_prune_threshold(weights, X, _MAX_PRUNE, cost, context)
        self.coef_ = prune_weights(weights, prune, cost).T
        self.settings_used_ = get_inferred_settings(self, C=cost, tolerance=tolerance, prune=prune)
        return self


def _select_low_margin_rows(
    train_on_rows: Callable[[Array], tuple[Array, Floats]], X: Any, y: Array
) -> Array:
    """Fit to a sample of `X`; return the low-margin rows and the first row of each class."""
    _, first_indices, targets = np.unique(y, return_index=True, return_inverse=True)
    _, weights = train_on_rows(np.union1d(np.arange(0, len(y), _SAMPLE_STEP), first_indices))
    margins = np.empty(len(y), np.float32)
    for start in range(0, len(y), _BATCH_SIZE):
        rows = slice(start, start + _BATCH_SIZE)
        scores = X[rows] @ weights
        gold_cells = np.arange(len(scores)), targets[rows]
        margins[rows], scores[gold_cells] = scores[gold_cells], -np.inf
        margins[rows] -= scores.max(axis=1)
    return np.union1d(np.flatnonzero(margins < _SCREENING_MARGIN), first_indices)
