"""Make a linear model smaller and faster, by zeroing its small weights and rounding the others."""

import math
from typing import Any, NamedTuple

import numpy as np

from pluggable_parser.classifiers.linear import quantize_weights
from pluggable_parser.classifiers.protocol import FitContext
from pluggable_parser.core.arrays import Array, Floats
from pluggable_parser.core.parameters import check_number

_MAX_EFFECTIVE_COST = 0.1  # above this, weights barely grow with C
_SAMPLE_ROW_COUNT = 2000
_MAX_HALVINGS = 10


class _PruningLimits(NamedTuple):
    """How much automatic pruning may change a model."""

    # A smaller model gains little from pruning, and has so many near ties on new text that any
    # change to its weights affects the accuracy.
    min_row_count: int
    max_margin_shift: float  # the mean absolute change, as a fraction of the mean margin
    max_flip_rate: float  # the fraction of margins that change sign


_LIMITS = _PruningLimits(32_000, 0.04, 0.003)
_MINOR_LIMITS = _PruningLimits(8_000, 0.08, 0.01)


def check_prune(prune: object) -> None:
    """Raise a `UserError` unless `prune` is `None` or a number >= 0."""
    if prune is not None:
        check_number("prune", prune, 0, inclusive=True)


def prune_weights(weights: Floats, prune: float, cost: float) -> Floats:
    """Zero the weights under a threshold proportional to `prune` and `cost`; round the rest."""
    return quantize_weights(weights, prune * min(cost, _MAX_EFFECTIVE_COST))


def select_prune_threshold(
    weights: Floats, X: Any, max_prune: float, cost: float, context: FitContext | None
) -> float:
    """Halve `max_prune` until pruning barely changes the margin between each row's top two classes.

    `weights` is `[feature, class]`, and `X` is their training data. Unlike new text, its rows are
    rarely near a tie, so counting changed predictions alone would reveal harm only in a poor fit.
    """
    limits = _MINOR_LIMITS if context and context.minor else _LIMITS
    if X.shape[0] < limits.min_row_count:
        return 0.0
    sample = X[:: math.ceil(X.shape[0] / _SAMPLE_ROW_COUNT)]
    top_two = np.argsort(sample @ weights)[:, -2:]

    def compute_margins(candidate: Floats) -> Array:
        return np.diff(np.take_along_axis(sample @ candidate, top_two, axis=1))

    original_margins = compute_margins(weights)
    max_shift = original_margins.mean() * limits.max_margin_shift
    for prune in (max_prune / 2.0**halving for halving in range(_MAX_HALVINGS)):
        pruned_margins = compute_margins(prune_weights(weights, prune, cost))
        if (
            np.abs(pruned_margins - original_margins).mean() <= max_shift
            and (pruned_margins < 0).mean() <= limits.max_flip_rate
        ):
            return prune
    return 0.0
