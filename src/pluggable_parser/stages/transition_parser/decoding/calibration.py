"""Map confidence features to the probability that an arc's head and label are both correct."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pluggable_parser.core.arrays import Array, Floats, SerializedState, validate_array
from pluggable_parser.treebank.corpus import Arcs, Treebank
from pluggable_parser.treebank.partial_annotation import find_missing_arcs

_QUANTILES = np.linspace(0, 1, 21)


@dataclass(frozen=True)
class Calibration:
    """A logistic regression on the confidence features, the arc and sentence lengths and the label.

    Each feature is replaced by its quantile in the dev data, so the scale of a classifier's scores
    does not matter.
    """

    knots: Array  # [feature, quantile]: the feature's value at each of `_QUANTILES`
    weights: Array  # [input]
    label_weights: Array  # [label], with the intercept added

    @classmethod
    def fit(cls, gold: Treebank, arcs: Arcs, features: Floats) -> Self:
        """Fit the regression to whether each of the predicted `arcs` is in `gold`."""
        from scipy import sparse
        from sklearn.linear_model import LogisticRegression

        labels = gold.columns["deprel"]
        is_label_correct = (arcs.labels.get_codes_in(labels) == labels.codes) | ~labels.is_filled()
        is_correct = (arcs.heads == gold.heads) & is_label_correct
        knots = np.quantile(features.astype(np.float64), _QUANTILES, axis=0, method="nearest").T
        inputs = _build_inputs(knots, gold, arcs, features)
        one_hot_labels = sparse.identity(len(arcs.labels.values), format="csr")[arcs.labels.codes]
        X = sparse.hstack([sparse.csr_matrix(inputs), one_hot_labels], format="csr")
        is_annotated = ~find_missing_arcs(gold).head_or_label
        X, is_correct = X[is_annotated], is_correct[is_annotated]
        # Add the first word once per class, so both classes occur and no probability is 0 or 1.
        regression = LogisticRegression(solver="newton-cholesky").fit(
            sparse.vstack([X, X[[0, 0]]]), np.append(is_correct, [False, True])
        )
        weights, label_weights = np.split(regression.coef_[0], [inputs.shape[1]])
        return cls(knots.copy(), weights, label_weights + regression.intercept_)

    def predict_confidence(self, treebank: Treebank, arcs: Arcs, features: Floats) -> Array:
        """Return the probability that each of `arcs` is correct."""
        log_odds = (_build_inputs(self.knots, treebank, arcs, features) * self.weights).sum(axis=1)
        log_odds = log_odds + self.label_weights[arcs.labels.codes]
        probabilities: Array = (1 + np.tanh(log_odds / 2)) / 2  # the logistic function
        return probabilities

    def stored(self) -> SerializedState:
        return {"knots": self.knots, "weights": self.weights, "label_weights": self.label_weights}

    @classmethod
    def restore(cls, stored: SerializedState, label_count: int) -> Self:
        knots = validate_array("knots", stored["knots"], np.float64, (None, len(_QUANTILES)))
        weights = validate_array("weights", stored["weights"], np.float64, (2 * len(knots) + 2,))
        label_weights = validate_array(
            "label_weights", stored["label_weights"], np.float64, (label_count,)
        )
        return cls(knots, weights, label_weights)


def _build_inputs(knots: Array, treebank: Treebank, arcs: Arcs, features: Floats) -> Array:
    """Return `[word, input]`: quantiles of `features`, their square roots, and log lengths."""
    columns = zip(features.T, knots, strict=True)
    quantiles = np.column_stack(
        [np.interp(values, points, _QUANTILES) for values, points in columns]
    )
    arc_lengths = np.where(arcs.heads > 0, np.abs(arcs.heads - treebank.positions), 1)
    log_lengths = np.log([arc_lengths, treebank.lengths[treebank.sentence_indices]]).T
    return np.hstack([quantiles, np.sqrt(quantiles), log_lengths])
