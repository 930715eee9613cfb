"""Base classes and serialisation helpers of the built-in learners."""

from typing import Any

import numpy as np

from pluggable_parser.core.arrays import (
    Array,
    Floats,
    Ints,
    compute_offsets,
    require,
    validate_array,
)

# Far above any real model, so that a corrupt size is rejected before memory is allocated for it.
_MAX_FEATURES = 1 << 27
_MAX_CLASSES = 1 << 14


def get_inferred_settings(learner: object, **values: float) -> dict[str, float | int]:
    """Return those of `values` whose setting is `None` on `learner`, and so was inferred."""
    return {name: value for name, value in values.items() if getattr(learner, name) is None}


class LinearModel:
    """The base of the linear learners. Fitted attributes have scikit-learn's names."""

    parallel = True
    classes_: Array
    coef_: Floats  # [class, feature]

    def decision_function(self, X: Any) -> Array:
        return np.asarray(X @ self.coef_.T)

    def predict(self, X: Any) -> Array:
        predictions: Array = self.classes_[self.decision_function(X).argmax(axis=1)]
        return predictions


class Learner:
    """The base of the non-linear learners. It predicts the class with the highest score."""

    compact = True
    parallel = True
    classes_: Array
    n_features_in_: int

    def decision_function(self, X: Any) -> Floats:
        """Return the scores of the rows of `X`, as `[row, class]`."""
        raise NotImplementedError

    def predict(self, X: Any) -> Array:
        predictions: Array = self.decision_function(X).argmax(axis=1)
        return predictions

    def _set_shape(self, feature_count: int, class_count: int) -> None:
        self.n_features_in_, self.classes_ = int(feature_count), np.arange(class_count)

    def _get_shape(self) -> Ints:
        return np.array([self.n_features_in_, len(self.classes_)], np.int32)

    def _restore_shape(self, shape: Array) -> tuple[int, int]:
        """Validate and apply the stored `shape`; return its feature count and class count."""
        validate_array("shape", shape, np.int32, (2,), (1, _MAX_FEATURES))
        feature_count, class_count = shape.tolist()
        require(
            class_count <= _MAX_CLASSES,
            f"shape has {class_count} classes, expected at most {_MAX_CLASSES}",
        )
        self._set_shape(feature_count, class_count)
        return feature_count, class_count

    def _check_width(self, X: Any) -> None:
        """Raise a `ValueError` if `X` has the wrong column count: kernels do not check bounds."""
        if X.shape[1] != self.n_features_in_:
            raise ValueError(f"X has {X.shape[1]} columns, expected {self.n_features_in_}")


def serialize_sparse(name: str, matrix: Any) -> dict[str, Array]:
    """Return the CSR `matrix` as three arrays, whose keys start with `name`."""
    return {
        f"{name} lengths": np.diff(matrix.indptr).astype(np.int32),
        f"{name} columns": matrix.indices.astype(np.int32),
        f"{name} values": matrix.data.astype(np.float32),
    }


def deserialize_sparse(
    name: str, arrays: dict[str, Array], row_count: int | None, column_count: int
) -> Any:
    """Validate and rebuild the CSR matrix `name`. A `row_count` of `None` accepts any."""
    from scipy.sparse import csr_matrix

    def validate_member(suffix: str, *constraints: Any) -> Array:
        return validate_array(f"{name} {suffix}", arrays[f"{name} {suffix}"], *constraints)

    indices = validate_member("columns", np.int32, (None,), (0, column_count))
    values = validate_member("values", np.float32, indices.shape)
    lengths = validate_member("lengths", np.int32, (row_count,), (0, len(indices) + 1))
    require(
        lengths.sum() == len(indices),
        f"{name} lengths sums to {lengths.sum()}, expected {len(indices)}",
    )
    return csr_matrix((values, indices, compute_offsets(lengths)), (len(lengths), column_count))
