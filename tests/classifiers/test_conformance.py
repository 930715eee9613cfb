"""`check_classifier` accepts valid classifiers and explains each violation of the protocol."""

import itertools
import threading

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.classifiers.learners.split import Split


class NearestMean:
    def fit(self, X, y):
        self.means = np.array([X[y == label].toarray().mean(axis=0) for label in np.unique(y)])

    def predict(self, X):
        return (X @ self.means.T).argmax(axis=1)


class NoPredict:
    def fit(self, X, y): ...


class Constant(NearestMean):
    def predict(self, X):
        return [0] * X.shape[0]


class ScalarOutput(NearestMean):
    def predict(self, X):
        return 0


class FailsOnEmptyRow(NearestMean):
    def predict(self, X):
        return [row.indices[0] for row in X]


class Unseeded(NearestMean):
    fit_counter = itertools.count()

    def fit(self, X, y):
        super().fit(X, y)
        self.perturbed_index = 10 + next(self.fit_counter)

    def predict(self, X):
        return np.where(np.arange(X.shape[0]) // 2 == self.perturbed_index, 0, super().predict(X))


class NoClasses(NearestMean):
    def decision_function(self, X):
        return X @ self.means.T


class ReversedClasses(NoClasses):
    @property
    def classes_(self):
        return np.arange(len(self.means))[::-1]


class HoldsLock(NearestMean):
    def fit(self, X, y):
        assert len(y) == 240, "fit was called on the real training data"
        super().fit(X, y)
        self.lock = threading.Lock()


class WrongArrays(NearestMean):
    def to_arrays(self):
        return {"means": self.means[::-1]}

    @classmethod
    def from_arrays(cls, arrays):
        classifier = cls()
        classifier.means = arrays["means"]
        return classifier


@pytest.mark.parametrize(
    "classifier", [NearestMean, NearestMean(), LogisticRegression, DecisionTreeClassifier()]
)
def test_valid_classifier_passes(classifier):
    assert pp.check_classifier(classifier) is None


@pytest.mark.parametrize(
    ("classifier", "message"),
    [
        (NoPredict, "NoPredict has no predict"),
        (Constant, "has accuracy 33%"),
        (ScalarOutput, "for each row of X"),
        (FailsOnEmptyRow, "failed in predict: IndexError"),
        (Unseeded, "not deterministic"),
        (NoClasses, "no classes_"),
        (ReversedClasses, "disagrees with predict"),
        (HoldsLock, "cannot be saved"),
        (WrongArrays, "different classes after saving"),
    ],
)
def test_error_describes_the_violation(classifier, message):
    with pytest.raises(pp.PluginError, match=message):
        pp.check_classifier(classifier)


@pytest.mark.parametrize("unsavable", [HoldsLock(), WrongArrays(), Split(HoldsLock())])
def test_unsavable_plugin_is_rejected_before_reading_data(unsavable):
    with pytest.raises(pp.ModelError, match="savable=False"):
        pp.train("no such file", classifier=unsavable)


def test_unsavable_plugin_trains_with_savable_false():
    parser = pp.train(sample.TRAIN, classifier=WrongArrays, sentences=20, savable=False)
    assert pp.evaluate(sample.TEST, parser.parse_all(sample.TEST)).uas > 20
