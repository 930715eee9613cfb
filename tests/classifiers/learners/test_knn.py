"""The nearest-neighbour learner, compared_count with exhaustive search and with TiMBL."""

import shutil
import subprocess

import numpy as np
import pytest
from scipy.stats import entropy
from sklearn.metrics import mutual_info_score

from pluggable_parser.classifiers.learners.knn import NearestNeighbours


def test_weights_are_gain_ratios(make_dataset):
    train = make_dataset()
    expected = [
        mutual_info_score(column, train.y) / entropy(np.bincount(column))
        for column in train.codes.T
    ]
    np.testing.assert_allclose(NearestNeighbours().fit(train.codes, train.y).weights_, expected)


@pytest.mark.parametrize("k", [1, 4])
def test_pruned_search_equals_exhaustive_search(make_dataset, k):
    train, test = make_dataset(1000), make_dataset(100, seed=1)
    test.codes[::7, 3] = 999  # a code that is not in the training data
    knn = NearestNeighbours(k, "majority").fit(train.codes, train.y)
    compared_count = 0
    for row, scores in zip(test.codes, knn.decision_function(test.codes), strict=True):
        distances = ((train.codes != row) @ knn.weights_).round(9)
        votes = np.bincount(train.y[distances <= np.unique(distances)[k - 1]], minlength=4)
        if (votes == votes.max()).sum() == 1:
            np.testing.assert_allclose(scores, votes / votes.sum(), atol=0.002)
            compared_count += 1
    assert compared_count > 60


def test_identical_examples_predict_most_frequent_class():
    knn = NearestNeighbours().fit(np.ones((5, 2), np.int32), np.array([0, 1, 1, 1, 2]))
    assert knn.predict(np.array([[1, 1], [7, 0]])).tolist() == [1, 1]


@pytest.mark.skipif(not shutil.which("timbl"), reason="TiMBL is not installed")
@pytest.mark.parametrize(
    ("k", "voting", "option"),
    [
        (1, "majority", "Z"),
        (3, "majority", "Z"),
        (5, "inverse-linear", "IL"),
        (3, "inverse-distance", "ID"),
    ],
)
def test_predictions_match_timbl(make_dataset, tmp_path, k, voting, option):
    train, test = make_dataset(1500), make_dataset(500, seed=1)
    for name, data in {"train": train, "test": test}.items():
        np.savetxt(tmp_path / name, np.column_stack([data.codes, data.y]), "%d")
    command = ["timbl", "-f", "train", "-t", "test", "-o", "out", "-k", str(k), "-d", option]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    predicted = NearestNeighbours(k, voting).fit(train.codes, train.y).predict(test.codes)
    assert (predicted == np.loadtxt(tmp_path / "out")[:, -1]).mean() >= 0.99
