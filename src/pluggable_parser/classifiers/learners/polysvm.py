"""The degree-2 polynomial kernel, expanded into explicit features for a linear solver.

On one-hot rows, (x . z + c)^2 counts the features and the pairs of features that x and z share.
"""

from typing import Any, Self

import numpy as np

from pluggable_parser.classifiers.learners.base import Learner, get_inferred_settings
from pluggable_parser.classifiers.learners.liblinear import train_weights
from pluggable_parser.classifiers.learners.weight_pruning import (
    check_prune,
    prune_weights,
    select_prune_threshold,
)
from pluggable_parser.classifiers.linear import LinearScorer
from pluggable_parser.classifiers.matrices import encode_one_hot
from pluggable_parser.classifiers.protocol import FitContext
from pluggable_parser.core.arrays import Array, Floats, Ints, SerializedState, validate_array
from pluggable_parser.core.hashing import HashTable, build_hash_table, find_slot
from pluggable_parser.core.parameters import check_number
from pluggable_parser.errors import UserError
from pluggable_parser.kernels import helper, kernel

_CRAMMER_SINGER = 4
_COST_TIMES_PAIRS = 1.6  # the default C is this divided by the mean active pairs in a row
_MAX_PRUNE = 0.6
_MIN_COUNT = 3
_MAX_WEIGHTS = 30_000_000  # pairs times classes, unless min_count is set
_MAX_ACTIVE_PAIRS = 300_000_000
_BYTES_PER_ACTIVE_PAIR = 24


class PolySVM(Learner):
    """A degree-2 polynomial SVM, as explicit pairs of features on LIBLINEAR.

    Args:
        C: The cost of a training error. The default decreases with the active pairs in a row.
        tolerance: The stopping criterion.
        min_count: Pairs that occur fewer times are omitted. The default is 3, or more if the model
            would be too large.
        prune: As for `LinearSVM`.
    """

    def __init__(
        self,
        C: float | None = None,
        tolerance: float = 0.5,
        min_count: int | None = None,
        prune: float | None = None,
    ) -> None:
        self.C = C
        self.tolerance = tolerance
        self.min_count = min_count
        self.prune = prune

    def fit(self, X: Any, y: Array, context: FitContext | None = None) -> Self:
        """Expand `X` into its frequent feature pairs, and fit a linear SVM to those."""
        pair_count = int(_count_pairs(X.getnnz(axis=1).astype(np.int64)).sum())
        cost = _COST_TIMES_PAIRS * len(y) / max(pair_count, 1) if self.C is None else self.C
        check_number("C", cost, 0)
        check_number("tolerance", self.tolerance, 0)
        check_prune(self.prune)
        if pair_count > _MAX_ACTIVE_PAIRS:
            raise UserError(
                f"polysvm would need {pair_count * _BYTES_PER_ACTIVE_PAIR >> 30} GB for "
                f"{pair_count:,} active feature pairs. Use `--features compact`, or fewer sentences"
            )
        self._set_shape(X.shape[1], y.max() + 1)
        keys, min_count = self._select_frequent_pairs(X)
        self.pairs_ = build_hash_table(keys)
        pair_matrix = encode_one_hot(self._compute_pair_ids(X), len(keys))
        seed = context.seed if context else 0
        _, weights = train_weights(pair_matrix, y, _CRAMMER_SINGER, cost, self.tolerance, seed)
        prune = self.prune
        if prune is None:
            prune = select_prune_threshold(weights, pair_matrix, _MAX_PRUNE, cost, context)
        weights = prune_weights(weights, prune, cost)
        nonzero_mask = weights.any(axis=1)
        self.pairs_ = build_hash_table(keys[nonzero_mask])
        self.scorer_ = LinearScorer(weights[nonzero_mask], np.zeros(len(self.classes_)))
        self.settings_used_ = get_inferred_settings(self, C=cost, min_count=min_count, prune=prune)
        return self

    def decision_function(self, X: Any) -> Floats:
        self._check_width(X)
        return self.scorer_.compute_scores(self._compute_pair_ids(X))[:, : len(self.classes_)]

    def to_arrays(self) -> SerializedState:
        key_deltas = np.diff(self.pairs_.keys)  # small numbers, which compress well
        return {"shape": self._get_shape(), "gaps": key_deltas, "scorer": self.scorer_.stored()}

    @classmethod
    def from_arrays(cls, stored: SerializedState) -> Self:
        svm = cls()
        _, class_count = svm._restore_shape(stored["shape"])
        keys = np.cumsum(validate_array("gaps", stored["gaps"], np.uint64))
        svm.pairs_ = build_hash_table(keys)
        svm.scorer_ = LinearScorer.restore(stored["scorer"], len(keys), class_count)
        return svm

    def _select_frequent_pairs(self, X: Any) -> tuple[Array, int]:
        """Return the sorted keys of the frequent pairs in `X`, and the `min_count` applied."""
        from scipy.sparse import triu

        cooccurrences = triu(X.T @ X)
        min_count = self.min_count
        if min_count is None:
            histogram = np.bincount(cooccurrences.data.astype(np.int64))
            pair_count_by_threshold = histogram[::-1].cumsum()[::-1]
            exceeds_limit = pair_count_by_threshold * len(self.classes_) > _MAX_WEIGHTS
            min_count = max(_MIN_COUNT, int(exceeds_limit.sum()))
        check_number("min_count", min_count, 0, integer=True)
        is_selected = (cooccurrences.data >= min_count) | (cooccurrences.row == cooccurrences.col)
        keys = _make_pair_key(cooccurrences.row[is_selected], cooccurrences.col[is_selected])
        return np.sort(keys), min_count

    def _compute_pair_ids(self, X: Any) -> Array:
        """Return the ids of the feature pairs of `X`, as `[row, pair]`; 0 is no known pair."""
        max_active_count = int(X.getnnz(axis=1).max(initial=0))
        ids = np.zeros((X.shape[0], _count_pairs(max_active_count)), np.uint32)
        _lookup_pair_ids(self.pairs_, X.indptr, X.indices, np.empty(ids.shape[1], np.uint64), ids)
        return ids


def _count_pairs(feature_count: Any) -> Any:
    """Count the unordered pairs of `feature_count` features, including self-pairs."""
    return feature_count * (feature_count + 1) // 2


@helper
def _make_pair_key(first_feature: Any, second_feature: Any) -> Any:
    """Pack `first_feature` and `second_feature`, which may be equal, into an unordered key."""
    low, high = (
        np.uint64(np.minimum(first_feature, second_feature)),
        np.uint64(np.maximum(first_feature, second_feature)),
    )
    return low << np.uint64(32) | high


@kernel
def _lookup_pair_ids(
    table: HashTable, row_starts: Ints, features: Ints, row_keys: Array, ids: Array
) -> None:
    """Fill `ids[row, pair]` for the CSR rows in `features`. `row_keys` is working memory."""
    keys, slots, shift = table.keys, table.slots, table.shift
    for row in range(len(ids)):
        active_features, count = features[row_starts[row] : row_starts[row + 1]], 0
        for index, first_feature in enumerate(active_features):
            for second_feature in active_features[index:]:
                row_keys[count] = _make_pair_key(first_feature, second_feature)
                count += 1
        # In a separate loop, the cache misses of consecutive lookups overlap.
        for column in range(count):
            ids[row, column] = slots[find_slot(keys, slots, shift, row_keys[column])]
