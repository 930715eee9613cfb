"""Naive Bayes, whose log-probabilities are linear in one-hot features."""

from typing import Any, Self

import numpy as np

from pluggable_parser.classifiers.learners.base import LinearModel
from pluggable_parser.classifiers.protocol import FitContext
from pluggable_parser.core.arrays import Array
from pluggable_parser.core.parameters import check_number


class NaiveBayes(LinearModel):
    """Categorical naive Bayes. A value that is not in the training data is ignored.

    Args:
        alpha: Added to the count of every value in every class; 1 is Laplace smoothing.
    """

    compact = True  # overlapping templates would violate the independence assumption

    def __init__(self, alpha: float = 0.1) -> None:
        self.alpha = alpha

    def fit(self, X: Any, y: Array, context: FitContext | None = None) -> Self:
        """Estimate log P(value | class) for each template in `X`, and log P(class) from `y`."""
        from scipy.sparse import csr_matrix

        check_number("alpha", self.alpha, 0)
        class_indicators = csr_matrix((np.ones(len(y)), (y, np.arange(len(y)))))
        counts = (class_indicators @ X).toarray() + self.alpha  # [class, feature]
        templates = context.templates.values() if context else ()
        for columns in templates or [range(X.shape[1])]:
            values = counts[:, columns.start : columns.stop]
            values /= values.sum(axis=1, keepdims=True)
        self.classes_ = np.arange(len(counts))
        self.coef_ = np.log(counts).astype(np.float32)
        self.intercept_ = np.log(np.bincount(y) / len(y))
        return self

    def decision_function(self, X: Any) -> Array:
        scores: Array = super().decision_function(X) + self.intercept_
        return scores
