"""`LinearScorer`, the fast replacement for any fitted linear classifier, and its kernels.

Features are one-hot, so the score of a class is its bias plus the sum of its weights for the
active feature ids. No multiplication or sparse matrix is needed.
"""

import math
from typing import Any, Self

import numpy as np

from pluggable_parser.classifiers.simd import LANES, sum_lanes
from pluggable_parser.core.arrays import (
    Array,
    Bools,
    Floats,
    SerializedState,
    require,
    validate_array,
)
from pluggable_parser.kernels import helper, kernel

# Up to this many classes have their 16-bit totals packed into one 64-bit integer. More classes
# are padded to a multiple of LANES.
_PACKED_WIDTH = 4
_INT8_MAX = 127
_MAX_INT8_COLUMNS = 2**16 // (2 * _INT8_MAX + 2)  # more could overflow a 16-bit total
_MAX_SCALE_TO_THRESHOLD = 6  # int8 is too coarse if its step exceeds this times the prune threshold
_PADDING_SCORE = -1e30


class LinearScorer:
    """Scores a row by summing one row of the weight table for each of its feature ids.

    Weights that are all small integer multiples of one `scale` are held as int8. The scores are
    identical, and a quarter as much memory is read.
    """

    def __init__(self, weights: Array, bias: Array, scale: float | None = None) -> None:
        """`weights` is `[feature, class]`. Pass `scale` only if they are already divided by it."""
        if scale is None:
            weights, scale = _convert_to_int8_if_exact(weights)
        self.class_count, self.scale = len(bias), float(scale)
        if self.class_count <= _PACKED_WIDTH:
            width = _PACKED_WIDTH
        else:
            width = math.ceil(self.class_count / LANES) * LANES
        self.weights = np.zeros((len(weights) + 1, width), weights.dtype)  # id 0 is no feature
        self.weights[1:, : self.class_count] = weights
        self._bias = np.full(width, _PADDING_SCORE, np.float32)
        self._bias[: self.class_count] = bias
        self.settings_used: dict[str, float | int] = {}  # inferred for the settings left at None
        self._packed = None
        if width == _PACKED_WIDTH and weights.dtype == np.int8:
            # The offset makes every weight positive, so that no total borrows from the next lane.
            shifted_weights = self.weights.astype(np.int16) + (_INT8_MAX + 1)
            self._packed = shifted_weights.view(np.uint64).ravel()

    @classmethod
    def from_estimator(cls, estimator: Any, feature_count: int, class_count: int) -> Self | None:
        """Return a scorer for `estimator`, or `None` unless it is a finite linear model."""
        coef = getattr(estimator, "coef_", None)
        shapes: list[tuple[int, ...]] = [(class_count, feature_count)]
        if class_count == 2:
            shapes += [(1, feature_count), (feature_count,)]
        if coef is None or getattr(coef, "shape", None) not in shapes:
            return None
        weights = (coef.toarray() if hasattr(coef, "toarray") else np.atleast_2d(coef)).T
        bias = np.resize(getattr(estimator, "intercept_", 0.0), weights.shape[1])
        if len(bias) == 1:  # a binary model has one margin; divide it between the two classes
            weights, bias = np.hstack([-weights, weights]) / 2, np.hstack([-bias, bias]) / 2
        class_order = np.argsort(getattr(estimator, "classes_", range(class_count)))
        if (class_order != range(class_count)).any():
            weights, bias = weights[:, class_order], bias[class_order]
        is_finite = np.isfinite(weights).all() and np.isfinite(bias).all()
        return cls(weights, bias) if is_finite else None

    @classmethod
    def concatenate_classes(cls, scorers: list[Self]) -> Self:
        """Return one scorer for the classes of all `scorers`, with weights rounded to int8."""
        scale = max(_compute_scale(scorer.weights * np.float32(scorer.scale)) for scorer in scorers)
        weights = []
        for scorer in scorers:
            rescaled_weights = scorer.weights[1:, : scorer.class_count] * np.float32(
                scorer.scale / scale
            )
            weights.append(np.rint(rescaled_weights, out=rescaled_weights).astype(np.int8))
        biases = [scorer._bias[: scorer.class_count] for scorer in scorers]
        return cls(np.hstack(weights), np.concatenate(biases), scale)

    def compute_scores(self, ids: Array, vector_rows: Array | None = None) -> Floats:
        """Score `ids[row, column]`. Return `[row, class]`, plus padding columns that never win."""
        scores = np.empty((len(ids), len(self._bias)), np.float32)
        columns = np.ascontiguousarray(ids.T)
        if self.weights.dtype != np.int8 or len(columns) > _MAX_INT8_COLUMNS:
            _sum_weights(self.weights, self.scale, self._bias, columns, scores)
        elif self._packed is None:
            _sum_int8_weights(self.weights, self.scale, self._bias, columns, scores)
        else:
            _sum_packed_weights(self._packed, self.scale, self._bias, columns, scores)
        return scores

    def find_nonzero_features(self) -> Bools:
        """Return a mask of the features that have a nonzero weight for some class."""
        return np.asarray(self.weights[1:].any(axis=1))

    def select_features(self, feature_mask: Bools) -> LinearScorer:
        """Return a copy with only the features in `feature_mask`, renumbered from 1."""
        weights = self.weights[1:][feature_mask, : self.class_count]
        scorer = LinearScorer(weights, self._bias[: self.class_count], self.scale)
        scorer.settings_used = self.settings_used
        return scorer

    def stored(self) -> SerializedState:
        """Return a bitmap of the nonzero weights, and their values: as float16 if that is exact."""
        weights = self.weights[1:, : self.class_count]
        values = weights[weights != 0] * np.float32(self.scale)
        with np.errstate(over="ignore"):
            float16_values = values.astype(np.float16)
        return {
            "kind": "linear",
            "nonzero": np.packbits(weights != 0, axis=None),
            "values": float16_values if (float16_values == values).all() else values,
            "bias": self._bias[: self.class_count],
        }

    @classmethod
    def restore(cls, stored: SerializedState, feature_count: int, class_count: int) -> Self:
        weight_count = feature_count * class_count
        bitmap = validate_array("nonzero", stored["nonzero"], np.uint8, ((weight_count + 7) // 8,))
        indices = np.unpackbits(bitmap, count=weight_count).view(np.bool_).nonzero()[0]
        dtype = stored["values"].dtype
        require(
            dtype in (np.float16, np.float32),
            f"values has dtype {dtype}, expected float16 or float32",
        )
        values, scale = _convert_to_int8_if_exact(
            validate_array("values", stored["values"].astype(np.float32), np.float32, indices.shape)
        )
        weights = np.zeros(weight_count, values.dtype)
        weights[indices] = values
        bias = validate_array("bias", stored["bias"], np.float32, (class_count,))
        return cls(weights.reshape(feature_count, class_count), bias, scale)


def quantize_weights(weights: Floats, threshold: float) -> Floats:
    """Zero the weights under `threshold`; round the rest to int8, or float16 if that is coarse."""
    weights = weights * (np.abs(weights) >= threshold)
    scale = _compute_scale(weights)
    if scale > _MAX_SCALE_TO_THRESHOLD * threshold:
        return weights.astype(np.float16).astype(np.float32)
    return (np.rint(weights / scale) * scale).astype(np.float32, copy=False)


def _compute_scale(weights: Array) -> float:
    """Return the int8 step for `weights`: a power of two, so that its multiples sum exactly."""
    max_magnitude = float(max(weights.max(initial=0), -weights.min(initial=0)))
    return 2.0 ** math.ceil(math.log2(max(max_magnitude / _INT8_MAX, 1e-30)))


def _convert_to_int8_if_exact(weights: Array) -> tuple[Array, float]:
    """Return `weights` as int8 and their scale if that is lossless, or else as float32 and 1."""
    scale = _compute_scale(weights)
    scaled_weights = weights / scale
    integers = scaled_weights.astype(np.int8)
    if (integers == scaled_weights).all():
        return integers, scale
    return weights.astype(np.float32, copy=False), 1


# The three kernels compute the same function, for `columns[column, row]`, the transposed ids:
# scores[row] = scale * sum(weights[id] for id in columns[:, row]) + bias


@kernel
def _sum_weights(
    weights: Array, scale: float, bias: Floats, columns: Array, scores: Floats
) -> None:
    """Fill `scores[row, class]` from `weights[id, class]`, which may have any dtype."""
    for row in range(len(scores)):
        total = scores[row]
        for lane in range(len(total)):
            total[lane] = 0
        # Four weight rows are fetched from memory concurrently, and added in one pass over `total`.
        for column in range(0, len(columns), 4):
            first_weights = weights[columns[column, row]]
            second_weights = weights[_get_id_or_zero(columns, column + 1, row)]
            third_weights = weights[_get_id_or_zero(columns, column + 2, row)]
            fourth_weights = weights[_get_id_or_zero(columns, column + 3, row)]
            for lane in range(len(total)):
                total[lane] += np.float32(
                    first_weights[lane]
                    + second_weights[lane]
                    + third_weights[lane]
                    + fourth_weights[lane]
                )
        for lane in range(len(total)):
            total[lane] = total[lane] * np.float32(scale) + bias[lane]


@helper
def _get_id_or_zero(columns: Array, column: int, row: int) -> np.uint32:
    return np.uint32(columns[column, row] if column < len(columns) else 0)


@kernel
def _sum_int8_weights(
    weights: Array, scale: float, bias: Floats, columns: Array, scores: Floats
) -> None:
    """Fill `scores[row, class]` from int8 `weights[id, class]`, `LANES` classes at a time."""
    for row in range(len(scores)):
        for lane in range(0, scores.shape[1], LANES):
            sum_lanes(weights, columns, row, lane, scores)
        total = scores[row]
        for lane in range(len(total)):
            total[lane] = total[lane] * np.float32(scale) + bias[lane]


@kernel
def _sum_packed_weights(
    weights: Array, scale: float, bias: Floats, columns: Array, scores: Floats
) -> None:
    """Fill `scores[row, class]` from uint64 `weights[id]`: one addition covers four classes."""
    totals = scores.view(np.uint64)[:, 0]  # each row of `scores` first holds its packed totals
    totals[:] = 0
    for column in range(len(columns)):
        ids = columns[column]
        for row in range(len(totals)):
            totals[row] += weights[ids[row]]
    offset = len(columns) * (_INT8_MAX + 1)
    for row in range(len(totals)):
        packed_total = np.int64(totals[row])
        for lane in range(_PACKED_WIDTH):
            scores[row, lane] = ((packed_total >> 16 * lane & 0xFFFF) - offset) * scale + bias[lane]
