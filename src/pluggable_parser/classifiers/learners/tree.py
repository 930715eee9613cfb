"""A decision tree, trained by scikit-learn and then stored and traversed as arrays."""

from typing import Any, Self

import numpy as np

from pluggable_parser.classifiers.learners.base import Learner, deserialize_sparse, serialize_sparse
from pluggable_parser.classifiers.protocol import FitContext
from pluggable_parser.core.arrays import Array, Bools, Floats, Ints, require, validate_array
from pluggable_parser.core.parallel.workers import run_interruptibly
from pluggable_parser.core.parameters import check_choice, check_number
from pluggable_parser.kernels import kernel

LEAF = -1


class DecisionTree(Learner):
    """A binary decision tree (scikit-learn's CART, not C4.5) that tests one-hot features.

    Args:
        criterion: The impurity measure: `gini` or `entropy`.
        min_leaf: The minimum number of examples in a leaf.
        min_count: Features that occur fewer times are never tested.
        smoothing: Replaces pruning. Each node's class counts receive this many pseudo-examples,
            distributed according to its parent's probabilities.
        max_depth: The maximum number of tests on a path, or `None` for no limit.
    """

    def __init__(
        self,
        criterion: str = "gini",
        min_leaf: int = 1,
        min_count: int = 5,
        smoothing: float = 4.0,
        max_depth: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.min_leaf = min_leaf
        self.min_count = min_count
        self.smoothing = smoothing
        self.max_depth = max_depth

    def fit(self, X: Any, y: Array, context: FitContext | None = None) -> Self:
        """Grow a tree on `X` and `y`, and store its tests, children and leaf class counts."""
        from scipy.sparse import csr_matrix
        from sklearn.tree import DecisionTreeClassifier

        check_choice("criterion", self.criterion, ("gini", "entropy"))
        check_number("min_leaf", self.min_leaf, 0, integer=True)
        check_number("min_count", self.min_count, 0, integer=True)
        check_number("smoothing", self.smoothing, 0, inclusive=True)
        if self.max_depth is not None:
            check_number("max_depth", self.max_depth, 0, integer=True)
        estimator = DecisionTreeClassifier(
            criterion=self.criterion,
            min_samples_leaf=self.min_leaf,
            max_depth=self.max_depth,
            random_state=context.seed if context else 0,
        )
        counts = X.getnnz(axis=0)
        candidates = np.flatnonzero(counts >= min(self.min_count, counts.max()))
        X_candidates = X[:, candidates]
        tree = run_interruptibly(lambda: estimator.fit(X_candidates, y)).tree_
        self._set_shape(X.shape[1], y.max() + 1)
        self.children_ = np.column_stack([tree.children_left, tree.children_right]).astype(np.int32)
        self.tests_ = np.where(tree.children_left < 0, LEAF, candidates[tree.feature.clip(0)])
        self.tests_ = self.tests_.astype(np.int32)
        shape = tree.node_count, len(self.classes_)
        self.counts_ = csr_matrix((np.ones(len(y)), (estimator.apply(X_candidates), y)), shape)
        return self._estimate_probabilities()

    def decision_function(self, X: Any) -> Floats:
        """Return the class probabilities of the leaf that each row of `X` reaches."""
        self._check_width(X)
        leaves = np.empty(X.shape[0], np.int32)
        is_present = np.zeros(X.shape[1], np.bool_)
        _find_leaves(self.tests_, self.children_, X.indptr, X.indices, is_present, leaves)
        return self.probabilities_[leaves]

    def to_arrays(self) -> dict[str, Array]:
        return {
            "shape": self._get_shape(),
            "tests": self.tests_,
            "children": self.children_,
            "smoothing": np.array(self.smoothing, np.float64),
            **serialize_sparse("counts", self.counts_),
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        smoothing = validate_array("smoothing", arrays["smoothing"], np.float64, (), (0, 2**62))
        tree = cls(smoothing=float(smoothing))
        feature_count, class_count = tree._restore_shape(arrays["shape"])
        tree.tests_ = validate_array(
            "tests", arrays["tests"], np.int32, value_range=(LEAF, feature_count)
        )
        node_count, internal_nodes = len(tree.tests_), np.flatnonzero(tree.tests_ != LEAF)
        tree.children_ = validate_array(
            "children", arrays["children"], np.int32, (node_count, 2), (LEAF, node_count)
        )
        require(node_count, "tests has length 0, expected at least 1 node")
        invalid_nodes = internal_nodes[tree.children_[internal_nodes].min(axis=1) <= internal_nodes]
        require(
            not len(invalid_nodes),
            f"children has a child index <= its parent's at the nodes {invalid_nodes[:3].tolist()}",
        )
        tree.counts_ = deserialize_sparse("counts", arrays, node_count, class_count)
        return tree._estimate_probabilities()

    def _estimate_probabilities(self) -> Self:
        self.probabilities_: Floats = self.counts_.astype(np.float32).toarray()
        _smooth_counts(self.tests_, self.children_, float(self.smoothing), self.probabilities_)
        return self


@kernel
def _find_leaves(
    tests: Ints, children: Ints, row_starts: Ints, features: Ints, is_present: Bools, leaves: Ints
) -> None:
    """Fill `leaves[row]` for the CSR rows in `features`.

    `tests[node]` is a feature or `LEAF`. `children[node]` is the next node if that feature is
    absent, and if it is present. `is_present[feature]` is working memory, all false between rows.
    """
    for row in range(len(leaves)):
        active_features = features[row_starts[row] : row_starts[row + 1]]
        for feature in active_features:
            is_present[feature] = True
        node = 0
        while tests[node] != LEAF:
            node = children[node, 1] if is_present[tests[node]] else children[node, 0]
        leaves[row] = node
        for feature in active_features:
            is_present[feature] = False


@kernel
def _smooth_counts(tests: Ints, children: Ints, smoothing: float, table: Floats) -> None:
    """Convert leaf counts in `table[node, class]` to probabilities. Parents precede children."""
    classes = range(table.shape[1])
    for node in range(len(tests) - 1, -1, -1):
        if tests[node] != LEAF:
            for class_id in classes:
                table[node, class_id] = (
                    table[children[node, 0], class_id] + table[children[node, 1], class_id]
                )
    for node in range(len(tests)):
        total = table[node].sum()
        for class_id in classes:
            # In a deep tree, the rarest classes would become subnormal floats, which are slow.
            table[node, class_id] = max(table[node, class_id] / total, 1e-30)
        if tests[node] != LEAF:
            for child in children[node]:
                for class_id in classes:
                    table[child, class_id] += smoothing * table[node, class_id]
