"""`train_scorer` selects a scorer that reproduces the estimator's predictions."""

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier, SGDClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from pluggable_parser.classifiers.linear import LinearScorer
from pluggable_parser.classifiers.protocol import FitContext, fit_copy, is_parallel
from pluggable_parser.classifiers.scoring import train_scorer


class ReversedClasses(MultinomialNB):
    """Its score columns are in descending class order."""

    def fit(self, X, y):
        super().fit(X, -y)
        self.classes_ = -self.classes_
        return self


class InconsistentPredict(RidgeClassifier):
    def predict(self, X):
        return (super().predict(X) + 1) % len(self.classes_)


@pytest.mark.parametrize(
    ("estimator", "class_count", "is_linear"),
    [
        (SGDClassifier(), 2, True),
        (SGDClassifier(), 4, True),
        (RidgeClassifier(), 2, True),
        (RidgeClassifier(fit_intercept=False), 3, True),
        (SVC(kernel="linear", C=0.3), 2, True),
        (SVC(kernel="linear"), 3, False),  # 3 class pairs have the shape of 3 classes
        (SVC(kernel="linear"), 4, False),
        (make_pipeline(MaxAbsScaler(), SVC(decision_function_shape="ovo")), 3, False),
        (make_pipeline(MaxAbsScaler(), SVC(decision_function_shape="ovo")), 4, False),
        (ReversedClasses(), 4, False),
        (InconsistentPredict(), 4, False),
    ],
)
def test_highest_score_matches_estimator_prediction(
    make_dataset, estimator, class_count, is_linear
):
    train, test = make_dataset(300, class_count), make_dataset(100, class_count, seed=1)
    scorer = train_scorer(estimator, train.examples, FitContext())
    expected = fit_copy(estimator, train.X, train.y, FitContext()).predict(test.X)
    assert isinstance(scorer, LinearScorer) == is_linear
    assert (scorer.compute_scores(test.ids)[:, :class_count].argmax(axis=1) == expected).all()


def test_single_class_skips_fit(make_dataset):
    train = make_dataset(class_count=1)
    scorer = train_scorer(SVC(), train.examples, FitContext())  # SVC.fit would reject one class
    assert np.isfinite(scorer.compute_scores(train.ids)).all()


def test_prior_ranks_remaining_classes_without_scores(make_dataset):
    class ConstantPredictor:
        def fit(self, X, y): ...

        def predict(self, X):
            return [1] * X.shape[0]

    examples = make_dataset().examples._replace(prior=np.array([0.5, 0.25, 1, 0.75], np.float32))
    scores = train_scorer(ConstantPredictor(), examples, FitContext()).compute_scores(
        examples.ids[:1]
    )
    assert np.argsort(-scores[0]).tolist() == [1, 2, 3, 0]


def test_estimator_receives_codes_only_if_nominal(make_dataset):
    train, tree = make_dataset(), DecisionTreeClassifier()
    assert train_scorer(tree, train.examples, FitContext()).classifier.n_features_in_ == 61
    tree.nominal = True
    assert train_scorer(tree, train.examples, FitContext()).classifier.n_features_in_ == 5


def test_third_party_code_is_not_assumed_thread_safe():
    assert is_parallel(make_pipeline(MaxAbsScaler(), SVC()))
    assert not is_parallel(make_pipeline(FunctionTransformer(lambda X: X), SVC()))
    assert not is_parallel(make_pipeline(MaxAbsScaler(), ReversedClasses()))
