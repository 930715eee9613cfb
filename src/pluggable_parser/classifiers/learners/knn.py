"""Memory-based learning (k nearest neighbours), equivalent to TiMBL's IB1.

The distance between two rows is the total weight of the columns in which they differ. The examples
are sorted, by the highest-weighted column first, and divided into blocks. An inverted index lists
the blocks that contain each value. That gives a lower bound on the distance to any example in a
block, so the search skips most blocks.
"""

from typing import NamedTuple, Self

import numpy as np

from pluggable_parser.classifiers.learners.base import Learner
from pluggable_parser.classifiers.learners.information_gain import compute_gain_ratio
from pluggable_parser.core.arrays import (
    Array,
    Floats,
    Ints,
    compute_offsets,
    require,
    validate_array,
)
from pluggable_parser.core.parameters import check_choice, check_number
from pluggable_parser.errors import UserError
from pluggable_parser.kernels import helper, kernel

VOTING_SCHEMES = ("majority", "inverse-linear", "inverse-distance")

_MAX_K = 100
_BLOCK_SIZE = 64
_MAX_DISTANCE = 1 << 30  # distances are integers, so that equal distances compare equal
_INFINITE_DISTANCE = 2**31 - 1
_WINNER_MARGIN = 1e-3


class InstanceBase(NamedTuple):
    """The distinct training examples, and their inverted index. A value is a (column, code)."""

    weights: Ints  # [column]
    codes: Ints  # [block, column, index in the block]
    classes: Ints  # [example]
    counts: Ints  # [example]: its frequency in the training data
    value_offsets: Ints  # [column]: the value number of its code 0
    posting_starts: Ints  # [value]: the start of its range in `postings`
    postings: Ints  # the blocks that contain each value


class SearchBuffers(NamedTuple):
    """The working memory for one query."""

    lower_bounds: Ints  # [block]: on the distance to any of its examples
    distances: Ints  # [index in the current block]
    candidates: Ints  # the examples that were among the nearest when they were visited
    candidate_distances: Ints


class NearestNeighbours(Learner):
    """Memory-based learning as in TiMBL: IB1, overlap metric, gain-ratio weights.

    TiMBL's defaults are `k=1` and `voting="majority"`.

    Args:
        k: All examples at the `k` smallest distinct distances vote.
        voting: The weighting of votes: `majority`, `inverse-linear` or `inverse-distance`.
    """

    nominal = True

    def __init__(self, k: int = 5, voting: str = "inverse-linear") -> None:
        self.k = k
        self.voting = voting

    def fit(self, X: Array, y: Array) -> Self:
        """Compute column weights, and store the sorted, distinct rows of `X` with their counts."""
        check_number("k", self.k, 0, integer=True)
        if self.k > _MAX_K:
            raise UserError(f"k must be at most {_MAX_K}, got {self.k}")
        check_choice("voting", self.voting, VOTING_SCHEMES)
        self._set_shape(X.shape[1], y.max() + 1)
        self.weights_ = np.array([compute_gain_ratio(column, y) for column in X.T])
        examples = np.column_stack([X, y]).astype(np.int32)
        examples = examples[np.lexsort([y, *X.T[np.argsort(self.weights_, kind="stable")]])]
        run_starts = np.flatnonzero(np.diff(examples, axis=0, prepend=-1).any(axis=1))
        self.examples_ = np.ascontiguousarray(examples[run_starts].T)  # the last row is the class
        self.counts_ = np.diff(run_starts, append=len(y)).astype(np.int32)
        return self._build_index()

    def decision_function(self, X: Array) -> Floats:
        """Return the vote fractions for each row of `X`, plus a small margin for the winner."""
        self._check_width(X)
        votes, distances = self._find_neighbors(np.ascontiguousarray(X, np.int32))
        totals = self._sum_votes(votes[:, :-1], distances[:, :-1])
        # A tie is broken by the next distance if that gives one winner, otherwise by frequency.
        tied_rows = np.flatnonzero(_is_tied(totals))
        extended_totals = self._sum_votes(votes[tied_rows], distances[tied_rows])
        is_resolved = ~_is_tied(extended_totals)
        totals[tied_rows[is_resolved]] = extended_totals[is_resolved]
        winners = np.where(_is_row_maximum(totals), self._frequencies, -1).argmax(axis=1)
        # Classes with no vote are ordered by the next distance, and then by frequency.
        scores = totals / totals.sum(axis=1, keepdims=True)
        scores += _WINNER_MARGIN / 3 * ((votes[:, -1] > 0) + self._frequencies)
        scores[np.arange(len(scores)), winners] += _WINNER_MARGIN
        result: Floats = scores.astype(np.float32)
        return result

    def to_arrays(self) -> dict[str, Array]:
        return {
            "shape": self._get_shape(),
            "settings": np.array([self.k, VOTING_SCHEMES.index(self.voting)], np.int32),
            "weights": self.weights_,
            "examples": self.examples_,
            "counts": self.counts_,
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        settings = validate_array("settings", arrays["settings"], np.int32, (2,), (0, _MAX_K + 1))
        k, voting_index = settings.tolist()
        knn = cls(k, VOTING_SCHEMES[voting_index])
        width, class_count = knn._restore_shape(arrays["shape"])
        knn.weights_ = validate_array("weights", arrays["weights"], np.float64, (width,), (0, 2))
        knn.counts_ = validate_array("counts", arrays["counts"], np.int32, value_range=(1, 2**31))
        example_count = len(knn.counts_)
        shape = width + 1, example_count
        knn.examples_ = validate_array("examples", arrays["examples"], np.int32, shape, (0, 2**31))
        validate_array("examples[-1]", knn.examples_[-1], np.int32, value_range=(0, class_count))
        require(k and example_count, f"k={k} and example_count={example_count}, expected both >= 1")
        return knn._build_index()

    def _build_index(self) -> Self:
        """Build the `InstanceBase` from the stored examples."""
        from scipy.sparse import csr_matrix

        codes, classes = self.examples_[:-1], self.examples_[-1]
        value_counts = codes.max(axis=1).astype(np.int64) + 1
        limit = min(2**31, 2**24 + codes.size)
        require(
            value_counts.sum() < limit,
            f"the codes in examples span {value_counts.sum()} values, expected under {limit}",
        )
        value_offsets = compute_offsets(value_counts)
        values = (codes + value_offsets[:-1, None]).ravel()
        blocks = np.tile(np.arange(len(classes), dtype=np.int32) // _BLOCK_SIZE, len(codes))
        inverted_index = csr_matrix((np.ones(len(values), np.bool_), (values, blocks)))
        padded_codes = np.pad(codes, [(0, 0), (0, -len(classes) % _BLOCK_SIZE)])
        self._memory = InstanceBase(
            (self.weights_ / (self.weights_.sum() or 1) * _MAX_DISTANCE).astype(np.int32),
            np.ascontiguousarray(padded_codes.reshape(len(codes), -1, _BLOCK_SIZE).swapaxes(0, 1)),
            classes,
            self.counts_,
            value_offsets,
            inverted_index.indptr,
            inverted_index.indices,
        )
        class_totals = np.bincount(classes, self.counts_, len(self.classes_))
        self._frequencies = class_totals / class_totals.sum()
        return self

    def _find_neighbors(self, X: Ints) -> tuple[Ints, Ints]:
        """Return `votes[row, rank, class]` and `distances[row, rank]` of `X`, for k + 1 ranks."""
        votes = np.zeros((len(X), self.k + 1, len(self.classes_)), np.int32)
        distances = np.full((len(X), self.k + 1), _INFINITE_DISTANCE, np.int32)
        sizes = len(self._memory.codes), _BLOCK_SIZE, len(self.counts_), len(self.counts_)
        buffers = SearchBuffers._make(np.empty(size, np.int32) for size in sizes)
        _search_blocks(self._memory, X, buffers, distances, votes)
        return votes, distances

    def _sum_votes(self, votes: Ints, distances: Ints) -> Array:
        """Sum `votes` over ranks, weighted by the voting scheme, into `[row, class]`."""
        weights = np.ones(distances.shape)
        if self.voting == "inverse-distance":
            weights /= distances + 1e-6
        elif self.voting == "inverse-linear":
            finite_distances = np.where(distances < _INFINITE_DISTANCE, distances, 0)
            max_distances = finite_distances.max(axis=1, keepdims=True)
            span = max_distances - distances[:, :1]
            np.divide(max_distances - distances, span, out=weights, where=span > 0)
        totals: Array = np.einsum("rk,rkc->rc", weights, votes)
        return totals


def _is_row_maximum(totals: Array) -> Array:
    mask: Array = totals == totals.max(axis=1, keepdims=True)
    return mask


def _is_tied(totals: Array) -> Array:
    mask: Array = _is_row_maximum(totals).sum(axis=1) > 1
    return mask


@helper
def _compute_lower_bounds(instances: InstanceBase, query: Ints, bounds: Ints) -> None:
    """Set `bounds[block]` to the total weight of the values of `query` that the block lacks."""
    total = instances.weights.sum()
    for block in range(len(bounds)):
        bounds[block] = total
    for column, code in enumerate(query):
        value, weight = instances.value_offsets[column] + code, instances.weights[column]
        if code >= 0 and value < instances.value_offsets[column + 1]:
            starts = instances.posting_starts
            for block in instances.postings[starts[value] : starts[value + 1]]:
                bounds[np.uint32(block)] -= weight


@helper
def _insert_distance(nearest_distances: Ints, distance: int) -> None:
    """Insert `distance` into `nearest_distances`, which are distinct and in ascending order."""
    for rank in range(len(nearest_distances)):
        if distance == nearest_distances[rank]:
            return
        if distance < nearest_distances[rank]:
            nearest_distances[rank], distance = distance, nearest_distances[rank]


@kernel
def _compute_distances(codes: Ints, weights: Ints, query: Ints, distances: Ints) -> None:
    """Fill `distances[index]` for the examples of one block, `codes[column, index]`."""
    for index in range(len(distances)):
        distances[index] = 0
    for column in range(len(query)):
        code, weight = query[column], weights[column]
        for index in range(len(distances)):
            distances[index] += weight if codes[column, index] != code else 0


@kernel
def _search_blocks(
    instances: InstanceBase, X: Ints, buffers: SearchBuffers, distances: Ints, votes: Ints
) -> None:
    """Fill `distances[row, rank]` and `votes[row, rank, class]` for each row of `X`."""
    bounds = buffers.lower_bounds
    for row in range(len(X)):
        query, nearest_distances, candidate_count = X[row], distances[row], 0
        _compute_lower_bounds(instances, query, bounds)
        # Starting at the block with the lowest bound prunes the other blocks earliest.
        start, min_bound = 0, _INFINITE_DISTANCE
        for block in range(len(bounds)):
            min_bound = min(min_bound, bounds[block])
        while bounds[start] != min_bound:
            start += 1
        for step in range(start - len(bounds), start):  # negative indices wrap around
            if bounds[step] > nearest_distances[-1]:
                continue
            block = step % len(bounds)
            _compute_distances(instances.codes[block], instances.weights, query, buffers.distances)
            for index in range(min(_BLOCK_SIZE, len(instances.classes) - block * _BLOCK_SIZE)):
                distance = buffers.distances[index]
                if distance <= nearest_distances[-1]:
                    _insert_distance(nearest_distances, distance)
                    buffers.candidates[candidate_count] = block * _BLOCK_SIZE + index
                    buffers.candidate_distances[candidate_count] = distance
                    candidate_count += 1
        for index, example in enumerate(buffers.candidates[:candidate_count]):
            for rank in range(len(nearest_distances)):
                if nearest_distances[rank] == buffers.candidate_distances[index]:
                    votes[row, rank, instances.classes[example]] += instances.counts[example]
