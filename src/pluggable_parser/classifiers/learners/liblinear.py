"""Train a linear model with LIBLINEAR, deterministically, and read its weights."""

import ctypes
import os
import threading
from typing import Any

import numpy as np

from pluggable_parser.core.arrays import Array, Floats, Ints
from pluggable_parser.core.parallel.workers import run_interruptibly
from pluggable_parser.errors import UserError
from pluggable_parser.kernels import kernel

# Most solvers shuffle with C's rand(), which all the threads of a process share.
_rand_lock = threading.Lock()
os.register_at_fork(after_in_child=_rand_lock._at_fork_reinit)  # type: ignore[attr-defined]


def train_weights(
    X: Any,
    y: Array,
    solver: int,
    cost: float,
    tolerance: float,
    seed: int,
    row_indices: Array | None = None,
) -> tuple[Array, Floats]:
    """Return the sorted classes and `weights[feature, class]`, fitted to `X` and `y`.

    `solver`, `cost` and `tolerance` are LIBLINEAR's `-s`, `-c` and `-e`. `row_indices` selects the
    rows to train on; the default is all.
    """
    from liblinear import liblinear

    row_indices = np.arange(len(y)) if row_indices is None else row_indices
    classes, targets = np.unique(y[row_indices], return_inverse=True)
    if max(X.shape) * len(classes) >= 2**31:
        raise UserError(
            f"{X.shape[0]:,} examples, {X.shape[1]:,} features and {len(classes):,} classes "
            "exceed LIBLINEAR's limit. Use a spec with `label_templates`, or a higher `min_count`"
        )
    parameters = liblinear.parameter(f"-q -s {solver} -c {cost} -e {tolerance}")
    # liblinear.problem() would build these arrays too, but recompiles a kernel in every process.
    node_starts = np.append(0, np.cumsum(np.diff(X.indptr)[row_indices] + 1))
    nodes = np.empty(node_starts[-1], liblinear.feature_node)
    _fill_nodes(X.indptr, X.indices, X.data, row_indices, nodes["index"], nodes["value"])
    row_pointers = (nodes.ctypes.data + nodes.itemsize * node_starts[:-1]).astype(np.uintp)
    targets = targets.astype(np.float64)
    problem = liblinear.problem.__new__(liblinear.problem)
    problem.l, problem.n = len(row_indices), X.shape[1]
    problem.bias = -1
    problem.y = targets.ctypes.data_as(ctypes.POINTER(ctypes.c_double))
    problem.x = row_pointers.ctypes.data_as(ctypes.POINTER(ctypes.POINTER(liblinear.feature_node)))
    problem.arrays = nodes, row_pointers, targets  # keeps the pointers' memory alive

    def run_solver() -> Any:
        with _rand_lock:
            liblinear.liblinear.set_print_string_function(parameters.print_func)
            liblinear.liblinear.srand(ctypes.c_uint(seed + 1))  # glibc treats seed 0 as 1
            return liblinear.toPyModel(liblinear.liblinear.train(problem, parameters))

    model = run_interruptibly(run_solver)
    has_one_column = len(classes) == 2 and solver != liblinear.solver_names.MCSVM_CS
    shape = X.shape[1], 1 if has_one_column else len(classes)
    weights: Array = np.ctypeslib.as_array(model.w, shape).astype(np.float32)
    if has_one_column:
        weights = np.hstack([weights, -weights]) / 2
    return classes, weights.take(np.argsort(model.get_labels()), axis=1)


@kernel
def _fill_nodes(
    row_starts: Ints, columns: Ints, data: Array, row_indices: Array, index: Ints, value: Array
) -> None:
    """Copy the selected CSR rows to the `index` and `value` fields of LIBLINEAR's nodes.

    LIBLINEAR numbers features from 1, and terminates each row with the index -1.
    """
    node = 0
    for row in row_indices:
        for entry in range(row_starts[row], row_starts[row + 1]):
            index[node], value[node] = columns[entry] + 1, data[entry]
            node += 1
        index[node] = -1
        node += 1
