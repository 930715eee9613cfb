"""A kernel SVM, trained by LIBSVM (scikit-learn's `SVC`) and then stored and run as arrays."""

from typing import Any, NamedTuple, Self

import numpy as np

from pluggable_parser.classifiers.learners.base import Learner, deserialize_sparse, serialize_sparse
from pluggable_parser.classifiers.learners.split import Split
from pluggable_parser.core.arrays import Array, Floats, Ints, require, validate_array
from pluggable_parser.core.parallel.workers import run_interruptibly
from pluggable_parser.core.parameters import check_choice, check_number
from pluggable_parser.kernels import kernel

KERNELS = ("poly", "rbf", "linear", "sigmoid")


class LibSVM(Split):
    """A kernel support vector machine (LIBSVM), polynomial of degree 2, on split training data.

    Args:
        kernel: `poly`, `rbf`, `linear` or `sigmoid`.
        degree: LIBSVM's `-d`.
        gamma: LIBSVM's `-g`.
        coef0: LIBSVM's `-r`.
        C: The cost of a training error; LIBSVM's `-c`.
        tolerance: The stopping criterion; LIBSVM's `-e`.
        split: The template whose values partition the data. `auto` selects templates by gain
            ratio, and `none` trains one SVM on all the data, which is slow.
        min_part: The minimum number of examples in a part.
        max_part: With `auto`, a part with more examples is split further.
    """

    def __init__(
        self,
        kernel: str = "poly",
        degree: int = 2,
        gamma: float = 0.2,
        coef0: float = 0.0,
        C: float = 0.5,
        tolerance: float = 1.0,
        split: str | None = "auto",
        min_part: int = 1000,
        max_part: int = 15000,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.C = C
        self.tolerance = tolerance
        self.split = split
        self.min_part = min_part
        self.max_part = max_part

    def make_base_classifier(self) -> KernelMachine:
        """Validate the settings, and return the SVM that is copied for each part."""
        check_choice("kernel", self.kernel, KERNELS)
        check_number("degree", self.degree, 0, integer=True)
        check_number("coef0", self.coef0, -np.inf)
        for name in ("gamma", "C", "tolerance"):
            check_number(name, getattr(self, name), 0)
        function = Kernel(self.kernel, self.degree, self.gamma, self.coef0)
        return KernelMachine(function, self.C, self.tolerance)


class Kernel(NamedTuple):
    """An SVM kernel function. On one-hot rows it depends only on a count of features."""

    name: str
    degree: int
    gamma: float
    coef0: float

    def compute_values(self, counts: Array) -> Array:
        """Evaluate the kernel for `counts` of shared features or, for rbf, of unshared ones."""
        if self.name == "rbf":
            return np.asarray(np.exp(-self.gamma * counts))
        inner_products = self.gamma * counts + self.coef0
        values = {
            "poly": inner_products**self.degree,
            "sigmoid": np.tanh(inner_products),
            "linear": 1.0 * counts,
        }
        return np.asarray(values[self.name])


class CompressedMatrix(NamedTuple):
    """The arrays of a SciPy CSR or CSC matrix, in a form that numba accepts."""

    starts: Ints
    indices: Array
    values: Floats


class KernelMachine(Learner):
    """A one-vs-one SVM: a binary machine for each pair of classes, with shared support vectors."""

    def __init__(self, function: Kernel, C: float = 1.0, tolerance: float = 1.0) -> None:
        self.function = function
        self.C = C
        self.tolerance = tolerance

    def fit(self, X: Any, y: Array) -> Self:
        """Fit an `SVC` to `X` and `y`, and store it as `coefficients_[machine, vector]`."""
        from scipy.sparse import csr_matrix
        from sklearn.svm import SVC

        name, degree, gamma, coef0 = self.function
        svc = SVC(C=self.C, kernel=name, degree=degree, gamma=gamma, coef0=coef0)
        run_interruptibly(lambda: svc.set_params(tol=self.tolerance).fit(X, y))
        class_count = len(svc.classes_)
        self._set_shape(X.shape[1], class_count)
        # SVC gives each support vector one coefficient for each class except the vector's.
        coefficients = svc.dual_coef_.tocoo(copy=True)
        coefficients.eliminate_zeros()
        vector_classes = y[svc.support_][coefficients.col]
        other_classes = coefficients.row + (coefficients.row >= vector_classes)
        machines = np.zeros((class_count, class_count), np.int32)
        machines[np.triu_indices(class_count, 1)] = np.arange(len(svc.intercept_))
        machine_indices = (machines + machines.T)[vector_classes, other_classes]
        sign = (
            -1 if class_count == 2 else 1
        )  # in a binary SVC, the second class is the positive one
        self.coefficients_ = csr_matrix(
            (sign * coefficients.data, (machine_indices, coefficients.col)),
            (len(svc.intercept_), len(svc.support_)),
            np.float32,
        )
        self.intercepts_ = (sign * svc.intercept_).astype(np.float32)
        self.vectors_ = X[svc.support_]
        return self._build_index()

    def decision_function(self, X: Any) -> Floats:
        """Return the class votes for `X`. Summed margins, scaled to under one vote, break ties."""
        self._check_width(X)
        X.sum_duplicates()  # a repeated feature would index past the end of `table`
        votes, margins = np.zeros((2, X.shape[0], len(self.classes_)), np.float32)
        max_count = X.getnnz(axis=1).max(initial=0) + self._lengths.max(initial=0)
        table = self.function.compute_values(np.arange(max_count + 1)).astype(np.float32)
        _compute_votes(
            self._holders,
            self._lengths,
            self.function.name == "rbf",
            table,
            self._machines,
            self.intercepts_,
            X.indptr,
            X.indices,
            np.empty(len(self._lengths), np.uint32),
            np.empty(len(self._lengths), np.float32),
            votes,
            margins,
        )
        scores: Floats = votes + margins / (3 * (np.abs(margins) + 1))
        return scores

    def to_arrays(self) -> dict[str, Array]:
        name, *parameters = self.function
        return {
            "shape": self._get_shape(),
            "kernel": np.array([KERNELS.index(name), *parameters], np.float64),
            "intercepts": self.intercepts_,
            **serialize_sparse("vectors", self.vectors_),
            **serialize_sparse("coefficients", self.coefficients_),
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Self:
        kernel_index, degree, gamma, coef0 = validate_array(
            "kernel", arrays["kernel"], np.float64, (4,)
        ).tolist()
        svm = cls(Kernel(KERNELS[int(kernel_index)], int(degree), gamma, coef0))
        feature_count, class_count = svm._restore_shape(arrays["shape"])
        machine_count = class_count * (class_count - 1) // 2
        svm.intercepts_ = validate_array(
            "intercepts", arrays["intercepts"], np.float32, (machine_count,)
        )
        svm.vectors_ = deserialize_sparse("vectors", arrays, None, feature_count)
        require(
            svm.vectors_.has_canonical_format,
            "vectors has a row with unsorted or duplicate columns",
        )
        svm.coefficients_ = deserialize_sparse(
            "coefficients", arrays, machine_count, svm.vectors_.shape[0]
        )
        return svm._build_index()

    def _build_index(self) -> Self:
        """Prepare the arrays that `_compute_votes` reads."""
        self._holders, self._machines = (
            CompressedMatrix(matrix.indptr, matrix.indices.astype(np.uint32), matrix.data)
            for matrix in (self.vectors_.tocsc(), self.coefficients_)
        )
        self._lengths = self.vectors_.getnnz(axis=1).astype(np.int32)
        return self


@kernel
def _compute_votes(
    postings: CompressedMatrix,
    lengths: Ints,
    is_rbf: bool,
    table: Floats,
    machines: CompressedMatrix,
    intercepts: Floats,
    row_starts: Ints,
    features: Ints,
    shared_counts: Array,
    similarity: Floats,
    votes: Floats,
    margins: Floats,
) -> None:
    """Add to `votes[row, class]` and `margins[row, class]` for the CSR rows in `features`.

    `postings` lists the support vectors that have each feature, and `lengths[vector]` counts their
    features. `table[count]` is the kernel value. `machines` has a row of coefficients for each pair
    of classes. `shared_counts[vector]` and `similarity[vector]` are working memory.
    """
    for row in range(len(votes)):
        active_features = features[row_starts[row] : row_starts[row + 1]]
        for vector in range(len(shared_counts)):
            shared_counts[vector] = 0
        for feature in active_features:
            for vector in postings.indices[postings.starts[feature] : postings.starts[feature + 1]]:
                shared_counts[vector] += 1
        for vector, count in enumerate(shared_counts):
            unshared_count = len(active_features) + lengths[vector] - 2 * count
            similarity[vector] = table[np.uint32(unshared_count if is_rbf else count)]
        machine = 0
        for first_class in range(votes.shape[1]):
            for second_class in range(first_class + 1, votes.shape[1]):
                margin = intercepts[machine]
                start, end = machines.starts[machine], machines.starts[machine + 1]
                for entry in range(np.uint32(start), np.uint32(end)):
                    margin += machines.values[entry] * similarity[machines.indices[entry]]
                votes[row, first_class if margin > 0 else second_class] += 1
                margins[row, first_class] += margin
                margins[row, second_class] -= margin
                machine += 1
