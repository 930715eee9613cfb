"""Convert feature ids to the matrix `X` that a classifier receives.

`ids` is `[row, column]`, with one or more columns for each template. Ids are numbered from 1,
consecutively for each template in turn. The id 0 means no feature.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Array, Ints, compute_offsets
from pluggable_parser.errors import UserError
from pluggable_parser.kernels import kernel


class FeatureLayout(NamedTuple):
    """How feature ids and word vectors map to the columns of `X`."""

    template_names: Sequence[str]
    counts: Array  # [template]: its number of features
    template_indices: Ints  # [column of `ids`]: its template
    vector_words: Sequence[str] = ()  # the words whose dense vectors follow the one-hot columns
    vectors: Array | None = None  # [vector, dimension]

    @property
    def feature_count(self) -> int:
        return int(self.counts.sum())

    def build_matrix(self, classifier: object, ids: Array, vector_rows: Array | None = None) -> Any:
        """Return `X` for `classifier`: dense codes if it is `nominal`, otherwise one-hot CSR.

        `vector_rows[row, word]` indexes `vectors` from 1; 0 gives a zero vector.
        """
        if getattr(classifier, "nominal", False):
            # Codes are numbered from 1 in each column; 0 is a value that is not in the index.
            codes = ids.view(np.int32) - compute_offsets(self.counts)[self.template_indices]
            return np.maximum(codes, 0, order="C")
        if self.vectors is None:
            dtype = getattr(classifier, "matrix_type", np.float32)
            return encode_one_hot(ids, self.feature_count, dtype)
        from scipy.sparse import csr_matrix, hstack

        if vector_rows is None:
            vector_rows = np.zeros((len(ids), len(self.vector_words)), int)
        dense_vectors = self.vectors[vector_rows - 1] * (vector_rows > 0)[:, :, None]
        one_hot = encode_one_hot(ids, self.feature_count)
        return hstack([one_hot, csr_matrix(dense_vectors.reshape(len(ids), -1))], "csr")

    def get_template_columns(self, classifier: object) -> dict[str, range]:
        """Return the columns that each template and word vector has in `X` for `classifier`."""
        is_nominal = getattr(classifier, "nominal", False)
        widths = np.bincount(self.template_indices) if is_nominal else self.counts
        starts = compute_offsets(widths).tolist()
        names = [*self.template_names, *(f"{word}.vector" for word in self.vector_words)]
        if self.vectors is not None:
            for _ in self.vector_words:
                starts.append(starts[-1] + self.vectors.shape[1])
        return dict(zip(names, map(range, starts[:-1], starts[1:], strict=True), strict=True))


def encode_one_hot(ids: Array, feature_count: int, dtype: type = np.float32) -> Any:
    """Return a CSR matrix `[row, feature]` with a 1 in column `id - 1` per nonzero id in `ids`."""
    from scipy.sparse import csr_matrix

    count = np.count_nonzero(ids)
    if count >= 2**31:
        raise UserError(f"{count:,} active features exceed the limit of 2^31; use a smaller spec")
    indices, row_starts = np.empty(count + 1, np.int32), np.zeros(len(ids) + 1, np.int32)
    _fill_csr_indices(np.ascontiguousarray(ids.T), indices, row_starts)
    shape = len(ids), feature_count
    matrix = csr_matrix((np.ones(count, dtype), indices[:count], row_starts), shape)
    matrix.sort_indices()
    return matrix


@kernel
def _fill_csr_indices(columns: Array, indices: Ints, row_starts: Ints) -> None:
    """Fill the CSR arrays from the ids `columns[column, row]`.

    Every id is written, and a 0 is overwritten by the next, so `indices` needs one spare element.
    """
    count = np.uint64(0)
    for row in range(columns.shape[1]):
        for column in range(len(columns)):
            indices[count] = columns[column, row] - 1
            count += np.uint64(columns[column, row] != 0)
        row_starts[row + 1] = count
