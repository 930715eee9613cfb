"""Entropy and gain ratio, which measure how informative a nominal feature is about the class."""

import numpy as np

from pluggable_parser.core.arrays import Array


def compute_entropy(values: Array) -> float:
    """Return the entropy of the empirical distribution of `values`, in bits."""
    probabilities = np.unique(values, return_counts=True)[1] / len(values)
    return float(-(probabilities * np.log2(probabilities)).sum())


def compute_gain_ratio(values: Array, y: Array) -> float:
    """Return the information gain of `values` about `y`, divided by the entropy of `values`.

    The division removes the bias towards features that have many distinct values.
    """
    feature_entropy = compute_entropy(values)
    joint_entropy = compute_entropy(values.astype(np.int64) * (int(y.max()) + 1) + y)
    gain = max(feature_entropy + compute_entropy(y) - joint_entropy, 0)
    return gain / feature_entropy if feature_entropy else 0.0
