"""Automatic and explicit pruning of the weights of linear models."""

import numpy as np
import pytest
from scipy.sparse import csr_matrix

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.classifiers.learners.linearsvm import LinearSVM
from pluggable_parser.classifiers.learners.logistic import Logistic
from pluggable_parser.classifiers.learners.weight_pruning import (
    prune_weights,
    select_prune_threshold,
)
from pluggable_parser.classifiers.linear import LinearScorer
from pluggable_parser.classifiers.protocol import FitContext


@pytest.mark.parametrize(
    ("classifier", "settings"),
    [
        ("linearsvm", {"C": 0.1}),
        ("linearsvm", {"C": 100}),
        ("linearsvm", {"C": 1, "solver": 2}),
        ("logistic", {"C": 0.1}),
        ("polysvm", {"C": 0.1}),
    ],
)
def test_default_pruning_preserves_las(classifier, settings):
    def compute_las(settings):
        parser = pp.train(sample.TRAIN, classifier=classifier, settings=settings, sentences=50)
        return pp.evaluate(sample.TEST, parser.parse_all(sample.TEST)).las

    assert compute_las(settings) >= compute_las(settings | {"prune": 0}) - 0.2


@pytest.fixture(scope="module")
def weak_feature_data():
    """Train and test data, large enough to be pruned, whose class depends on many small weights."""
    rng, row_count, template_count, value_count = np.random.default_rng(0), 52_000, 30, 20
    columns = rng.integers(value_count, size=(row_count, template_count)) + value_count * np.arange(
        template_count
    )
    starts = np.arange(row_count + 1) * template_count
    X = csr_matrix((np.ones(columns.size, np.float32), columns.ravel(), starts))
    y = (X @ rng.normal(size=(X.shape[1], 4))).argmax(axis=1)
    return X[:32_000], y[:32_000], X[32_000:], y[32_000:]


@pytest.mark.parametrize(
    ("learner", "settings"),
    [
        (LinearSVM, {"C": 0.1, "solver": 2}),
        (LinearSVM, {"C": 0.001}),
        (LinearSVM, {}),
        (Logistic, {"C": 0.1, "solver": 0}),
    ],
)
def test_pruning_preserves_accuracy_of_large_model(weak_feature_data, learner, settings):
    X, y, X_test, y_test = weak_feature_data
    default_model, unpruned_model = (
        learner(**settings, **extra_settings).fit(X, y) for extra_settings in ({}, {"prune": 0})
    )
    assert (default_model.coef_ != unpruned_model.coef_).any()
    assert (default_model.predict(X_test) == y_test).mean() > (
        unpruned_model.predict(X_test) == y_test
    ).mean() - 0.002


def test_threshold_scales_with_weights(weak_feature_data):
    X = weak_feature_data[0]
    weights = np.random.default_rng(1).normal(size=(X.shape[1], 4)).astype(np.float32)
    weights[:, 0] += 1  # no row is near a tie
    large_threshold, small_threshold, tiny_threshold = (
        select_prune_threshold(weights / divisor, X, 0.3, 1, None) for divisor in (1, 64, 512)
    )
    assert 0.3 == large_threshold > small_threshold == 8 * tiny_threshold > 0
    assert (
        LinearScorer(prune_weights(weights / 64, small_threshold, 1), np.zeros(4)).weights.dtype
        == np.int8
    )


def test_minor_decision_has_looser_pruning_limits(weak_feature_data):
    X, minor = weak_feature_data[0], FitContext(minor=True)
    weights = np.random.default_rng(1).normal(0, 1 / 16, (X.shape[1], 4)).astype(np.float32)
    assert select_prune_threshold(weights, X, 0.3, 1, minor) > select_prune_threshold(
        weights, X, 0.3, 1, None
    )
    X_subset = X[:10_000]
    assert select_prune_threshold(weights, X_subset, 0.3, 1, minor) > 0
    assert select_prune_threshold(weights, X_subset, 0.3, 1, None) == 0


def test_explicit_prune_is_applied_unchanged(make_dataset):
    train = make_dataset()
    unpruned_model, pruned_model = (
        LinearSVM(C=0.1, prune=prune).fit(train.X, train.y).coef_ for prune in (0, 0.5)
    )
    assert ((pruned_model == 0) == (np.abs(unpruned_model) < 0.05)).all()
    assert np.count_nonzero(pruned_model) < np.count_nonzero(unpruned_model)


def test_context_minor_is_true_for_labels_only():
    minor_flags = []

    class RecordingSVM(LinearSVM):
        def fit(self, X, y, context):
            minor_flags.append(context.minor)
            return super().fit(X, y, context)

    pp.train(sample.TRAIN, classifier=RecordingSVM, sentences=8, savable=False)
    assert minor_flags == [False, True, True]
