"""The kernel SVM, compared with scikit-learn's `SVC`."""

import numpy as np
import pytest
from sklearn.svm import SVC

from pluggable_parser.classifiers.learners.libsvm import Kernel, KernelMachine, LibSVM


@pytest.mark.parametrize("class_count", [2, 3, 5])
@pytest.mark.parametrize("kernel", ["poly", "rbf", "linear", "sigmoid"])
def test_scores_match_svc(make_dataset, kernel, class_count):
    train, test = make_dataset(300, class_count), make_dataset(100, class_count, seed=1)
    machine = KernelMachine(Kernel(kernel, 3, 0.21, 0.3), C=0.7, tolerance=0.01).fit(
        train.X, train.y
    )
    machine = KernelMachine.from_arrays(machine.to_arrays())
    svc = SVC(kernel=kernel, degree=3, gamma=0.21, coef0=0.3, C=0.7, tol=0.01, break_ties=True)
    svc.fit(train.X, train.y)
    assert (machine.predict(test.X) == svc.predict(test.X)).all()
    if class_count > 2:
        expected = svc.decision_function(test.X)
        np.testing.assert_allclose(machine.decision_function(test.X), expected, atol=1e-4)


def test_binary_scores_are_monotonic_in_svc_margin(make_dataset):
    train, test = make_dataset(300, 2), make_dataset(100, 2, seed=1)
    scores = LibSVM(C=1).fit(train.codes, train.y).decision_function(test.codes)
    svc = SVC(kernel="poly", degree=2, gamma=0.2, tol=1).fit(train.X, train.y)
    sorted_margins = (scores[:, 1] - scores[:, 0])[np.argsort(svc.decision_function(test.X))]
    assert (np.diff(sorted_margins) > -1e-5).all() and len(np.unique(sorted_margins)) > 50
