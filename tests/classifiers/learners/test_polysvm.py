"""The explicit degree-2 polynomial SVM."""

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from sklearn.preprocessing import PolynomialFeatures

import pluggable_parser as pp
from pluggable_parser.classifiers.learners import polysvm
from pluggable_parser.classifiers.learners.linearsvm import LinearSVM
from pluggable_parser.classifiers.learners.polysvm import PolySVM


def test_scores_match_linear_svm_on_all_pairs(make_dataset):
    train, test = make_dataset(300), make_dataset(100, seed=1)
    settings = {"C": 0.1, "tolerance": 0.001, "prune": 0}
    pairs = PolynomialFeatures(interaction_only=True, include_bias=False).fit(train.X)
    linear = LinearSVM(**settings).fit(csr_matrix(pairs.transform(train.X)), train.y)
    model = PolySVM(min_count=1, **settings).fit(train.X, train.y)
    expected = linear.decision_function(pairs.transform(test.X))
    np.testing.assert_allclose(model.decision_function(test.X), expected, atol=0.02)


def test_learns_xor():
    X = csr_matrix(np.array([[1, 0, 1, 0], [1, 0, 0, 1], [0, 1, 1, 0], [0, 1, 0, 1]] * 5, "f"))
    y = np.array([0, 1, 1, 0] * 5)
    assert (PolySVM().fit(X, y).predict(X) == y).all()


def test_default_min_count_respects_weight_limit(make_dataset, monkeypatch):
    train = make_dataset()
    monkeypatch.setattr(polysvm, "_MAX_WEIGHTS", 4 * 200)
    pair_count = len(PolySVM(prune=0).fit(train.X, train.y).pairs_.keys)
    assert 100 < pair_count <= 200 + train.X.shape[1]


def test_excessive_pair_count_is_rejected_before_allocation():
    X = csr_matrix(np.ones((700, 1000), "f"))
    with pytest.raises(pp.UserError, match="--features compact"):
        PolySVM().fit(X, np.arange(700) % 2)
