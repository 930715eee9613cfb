"""The decision tree, compared with scikit-learn's, and its smoothing."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from pluggable_parser.classifiers.learners.tree import DecisionTree


def test_unsmoothed_tree_matches_scikit_learn(make_dataset):
    train, test = make_dataset(), make_dataset(seed=1)
    tree = DecisionTree(min_leaf=3, min_count=1, smoothing=0).fit(train.X, train.y)
    tree = DecisionTree.from_arrays(tree.to_arrays())
    reference = DecisionTreeClassifier(min_samples_leaf=3, random_state=0).fit(train.X, train.y)
    expected = reference.predict_proba(test.X)
    np.testing.assert_allclose(tree.decision_function(test.X), expected, atol=1e-6)


def test_single_split_separates_any_nominal_code(make_dataset):
    """A tree that compared codes as numbers would need two tests."""
    train = make_dataset()
    y = (train.codes[:, 3] == 5).astype(np.int32)
    assert (DecisionTree(max_depth=1).fit(train.X, y).predict(train.X) == y).all()


def test_smoothing_yields_nonzero_probabilities_and_higher_accuracy(make_dataset):
    train, test = make_dataset(), make_dataset(seed=1)
    smoothed_tree, unsmoothed_tree = (
        DecisionTree(smoothing=smoothing).fit(train.X, train.y) for smoothing in (10, 0)
    )
    probabilities = smoothed_tree.decision_function(test.X)
    assert (probabilities > 1e-20).all() and np.allclose(probabilities.sum(axis=1), 1)
    assert (smoothed_tree.predict(test.X) == test.y).mean() > (
        unsmoothed_tree.predict(test.X) == test.y
    ).mean()


def test_stored_tree_with_cycle_is_rejected(make_dataset):
    train = make_dataset()
    arrays = DecisionTree().fit(train.X, train.y).to_arrays()
    arrays["children"][0] = 0
    with pytest.raises(ValueError, match="child index <= its parent"):
        DecisionTree.from_arrays(arrays)
