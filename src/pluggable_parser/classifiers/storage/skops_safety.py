"""Wrap skops, adding the validation that it leaves to its caller."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sklearn
import skops.io
from sklearn.ensemble._gb import BaseGradientBoosting

from pluggable_parser.classifiers.storage.sklearn_trust import has_sklearn_type, read_schema
from pluggable_parser.core.arrays import require
from pluggable_parser.errors import ModelError

# skops does not trust these types, because `predict` follows their indices without bounds checks.
# `load_state` validates those indices.
_TREE = "sklearn.tree._tree.Tree"
_BOOSTED_TREE = "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"
_VALIDATED_TYPES = (
    _TREE,
    _BOOSTED_TREE,
    "scipy.sparse._csr.csr_matrix",
    "scipy.sparse._csc.csc_matrix",
    "scipy.sparse._csr.csr_array",
)
# Helpers that common estimators contain. They access only the data that is passed to them.
_SAFE_TYPES = (
    "functools.partial",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.feature_selection._univariate_selection.chi2",
    "sklearn.feature_selection._univariate_selection.f_classif",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.model_selection._split.KFold",
    "sklearn.model_selection._split.StratifiedKFold",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.utils._bunch.Bunch",
    "sklearn.utils.validation.check_array",
)


def dump_state(state: object) -> bytes:
    """Serialise `state`, and verify that it loads: skops can write types that it cannot read."""
    content: bytes = skops.io.dumps(state)
    load_state(content, find_untrusted_types(content), sklearn.__version__)
    return content


def find_untrusted_types(content: bytes) -> list[str]:
    """Return the names of the types in the skops archive `content` that the user must trust."""
    read_schema(content)  # this checks the size before skops decompresses anything
    names = skops.io.get_untrusted_types(data=content)
    return [name for name in names if name not in _VALIDATED_TYPES + _SAFE_TYPES]


def load_state(content: bytes, trusted: list[str], saved_version: str) -> Any:
    """Load `content`, written with scikit-learn `saved_version`, and validate its index arrays."""
    is_same_minor_version = saved_version.split(".")[:2] == sklearn.__version__.split(".")[:2]
    if not is_same_minor_version and has_sklearn_type(np.frombuffer(content, np.uint8)):
        raise ModelError(
            f"this model contains an estimator from scikit-learn {saved_version}, and version "
            f"{sklearn.__version__} is installed. Install that version, or train the model again"
        )
    state = skops.io.loads(content, trusted=[*trusted, *_VALIDATED_TYPES, *_SAFE_TYPES])
    for component, feature_count in _walk_objects(state, None, set()):
        name = f"{type(component).__module__}.{type(component).__name__}"
        if name == _TREE:
            require(
                0 < component.node_count <= component.capacity,
                f"a tree has node_count={component.node_count}, expected 1 to {component.capacity}",
            )
            is_internal = component.children_left != -1
            _check_tree(
                is_internal,
                component.children_left,
                component.children_right,
                component.feature,
                feature_count,
            )
        elif name == _BOOSTED_TREE:
            nodes = component.nodes
            is_internal = nodes["is_leaf"] == 0
            _check_tree(
                is_internal, nodes["left"], nodes["right"], nodes["feature_idx"], feature_count
            )
            bitset_indices = nodes["bitset_idx"][is_internal & (nodes["is_categorical"] != 0)]
            bitset_count = len(component.raw_left_cat_bitsets)
            require(
                (bitset_indices < bitset_count).all(),
                f"a tree has a bitset_idx outside range({bitset_count})",
            )
        elif hasattr(component, "check_format"):  # a sparse matrix
            component.check_format(full_check=True)
        elif hasattr(component, "_n_support"):
            _check_support_vectors(component)
        elif isinstance(component, BaseGradientBoosting) and hasattr(component, "estimators_"):
            _check_boosting_stages(component)
    return state


def _check_tree(
    is_internal: Any, left: Any, right: Any, feature: Any, feature_count: int | None
) -> None:
    """Validate the child and feature indices of a tree's internal nodes. Arrays are `[node]`."""
    nodes, node_count = np.flatnonzero(is_internal), len(is_internal)
    require(node_count, "a tree has 0 nodes, expected at least 1")
    for children in (left[nodes], right[nodes]):
        require(
            ((nodes < children) & (children < node_count)).all(),
            f"a tree has a child index that is not between its parent's and {node_count}",
        )
    tested_features = feature[nodes]
    require(
        ((tested_features >= 0) & (tested_features < (feature_count or 0))).all(),
        f"a tree tests a feature outside range({feature_count or 0})",
    )


def _check_support_vectors(svm: Any) -> None:
    """Validate the array sizes of `svm` that LIBSVM assumes to be consistent."""
    counts, coefficients, intercepts = svm._n_support, svm._dual_coef_, svm._intercept_
    class_count, vector_count = len(counts), svm.support_vectors_.shape[0] or len(svm.support_)
    require(
        counts.min() >= 0 and counts.sum() == vector_count,
        f"an SVM's _n_support is {counts}, expected counts that sum to {vector_count}",
    )
    shape = class_count - 1, vector_count
    require(
        coefficients.shape == shape and coefficients.size == shape[0] * shape[1],
        f"an SVM's _dual_coef_ has shape {coefficients.shape} and {coefficients.size} stored "
        f"values, expected a full {shape}",
    )
    pair_count = class_count * (class_count - 1) // 2
    require(
        intercepts.shape == (pair_count,),
        f"an SVM's _intercept_ has shape {intercepts.shape}, expected ({pair_count},)",
    )


def _check_boosting_stages(booster: Any) -> None:
    """Validate the trees of `booster`, which bypasses their check of the input width."""
    widths = {stage.n_features_in_ for stage in booster.estimators_.flat}
    require(
        widths == {booster.n_features_in_},
        f"the boosted trees have n_features_in_ {widths}, expected {booster.n_features_in_}",
    )
    expected = booster.n_classes_ if getattr(booster, "n_classes_", 1) > 2 else 1
    require(
        booster.estimators_.shape[1] == expected,
        f"a boosting stage has {booster.estimators_.shape[1]} trees, expected {expected}",
    )


def _walk_objects(
    root: Any, feature_count: int | None, visited_ids: set[int]
) -> Iterator[tuple[Any, int | None]]:
    """Yield `root` and every object nested in it, with its enclosing estimator's input width."""
    if id(root) in visited_ids or isinstance(root, str | bytes | int | float | type):
        return
    visited_ids.add(id(root))
    yield root, feature_count
    if isinstance(root, np.ndarray):
        members = list(root.flat) if root.dtype == object else []
    elif isinstance(root, list | tuple | set):
        members = list(root)
    else:
        attributes = root if isinstance(root, dict) else getattr(root, "__dict__", {})
        feature_count = attributes.get("n_features_in_", feature_count)
        members = list(attributes.values())
    for component in members:
        yield from _walk_objects(component, feature_count, visited_ids)
