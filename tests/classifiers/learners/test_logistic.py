"""Logistic regression, compared with scikit-learn's and with an unscreened fit."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from pluggable_parser.classifiers.learners import logistic
from pluggable_parser.classifiers.learners.logistic import Logistic


@pytest.mark.parametrize("solver", [0, 7])
def test_weights_match_one_vs_rest_regression(make_dataset, solver):
    train = make_dataset()
    model = Logistic(C=0.5, tolerance=1e-4, solver=solver, prune=0).fit(train.X, train.y)
    for class_id, weights in enumerate(model.coef_):
        reference = LogisticRegression(alpha=1 / 0.5, fit_intercept=False, tol=1e-6)
        reference.fit(train.X, train.y == class_id)
        np.testing.assert_allclose(weights, reference.coef_[0], atol=0.01)


def test_screening_changes_few_predictions(make_dataset, monkeypatch):
    monkeypatch.setattr(logistic, "_SAMPLE_ROW_COUNT", 100)
    train = make_dataset(4000)
    y = np.where(train.codes[:, -1] > 36, train.codes[:, -1] - 33, train.y)  # four rare classes
    screened_model, exact_model = (
        Logistic(screen=screen).fit(train.X, y) for screen in (True, False)
    )
    assert (screened_model.coef_ != exact_model.coef_).any()
    assert (screened_model.predict(train.X) == exact_model.predict(train.X)).mean() > 0.99
