"""Serialisation of classifiers with skops, and the validation that loading adds."""

from collections import Counter, OrderedDict, defaultdict

import numpy as np
import pytest
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import pluggable_parser as pp
from pluggable_parser.classifiers.learners.tree import DecisionTree
from pluggable_parser.classifiers.storage import (
    deserialize_classifier,
    serialize_classifier,
    skops_safety,
)


def make_boosting_pipeline():
    return make_pipeline(TruncatedSVD(3), HistGradientBoostingClassifier(max_iter=2))


@pytest.mark.parametrize(
    "estimator",
    [
        SVC(),
        KNeighborsClassifier(),
        RandomForestClassifier(2),
        GradientBoostingClassifier(n_estimators=2),
        make_boosting_pipeline(),
        make_pipeline(SelectKBest(chi2), VotingClassifier([("bayes", MultinomialNB())])),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scikit_learn_estimator_loads_only_with_trust(make_dataset, estimator):
    train = make_dataset(100)
    stored = serialize_classifier(estimator.fit(train.X, train.y))
    with pytest.raises(pp.ModelError, match=r"--trust sklearn \(in Python, trusted=\['sklearn'\]"):
        deserialize_classifier(stored, trusted=())
    loaded_classifier = deserialize_classifier(stored, trusted=["sklearn"])
    assert (loaded_classifier.predict(train.X) == estimator.predict(train.X)).all()


class EmptyPlugin:
    pass


def test_round_trip_preserves_plugin_containers():
    plugin = pp.register_classifier("plugin")(EmptyPlugin)()
    plugin.counts = defaultdict(Counter, {np.int32(3): Counter({(1, "a"): 2})})
    plugin.containers = [
        {1: "one", "1": None},
        {"$container": "set"},
        frozenset([1]),
        OrderedDict(a={2}),
    ]
    loaded_classifier = deserialize_classifier(serialize_classifier(plugin), trusted=())
    assert vars(loaded_classifier) == vars(plugin)
    assert (
        loaded_classifier.counts[99] == Counter() and type(loaded_classifier.counts[3]) is Counter
    )


def set_first_element(array, value):
    array.flat[0] = value


@pytest.mark.parametrize(
    ("estimator", "corrupt"),
    [
        (DecisionTreeClassifier(), lambda tree: set_first_element(tree.tree_.children_left, 0)),
        (DecisionTreeClassifier(), lambda tree: set_first_element(tree.tree_.feature, 10**6)),
        (
            RandomForestClassifier(2),
            lambda forest: set_first_element(forest[1].tree_.children_right, 10**6),
        ),
        (
            make_boosting_pipeline(),
            lambda steps: set_first_element(steps[1]._predictors[0][0].nodes["feature_idx"], 30),
        ),
        (
            GradientBoostingClassifier(n_estimators=1),
            lambda model: vars(model).update(n_features_in_=1),
        ),
        (SVC(), lambda svc: set_first_element(svc._n_support, 10**6)),
        (SVC(), lambda svc: vars(svc).update(_intercept_=np.zeros(1))),
        (KNeighborsClassifier(), lambda knn: set_first_element(knn._fit_X.indices, 10**6)),
    ],
)
def test_out_of_bounds_estimator_state_is_rejected(make_dataset, monkeypatch, estimator, corrupt):
    train = make_dataset(100)
    corrupt(estimator.fit(train.X, train.y))
    # `dump_state` would detect the corruption while saving.
    monkeypatch.setattr(skops_safety, "dump_state", skops_safety.skops.io.dumps)
    stored = serialize_classifier(estimator)
    with pytest.raises(ValueError, match=r"tree|SVM|indices"):
        deserialize_classifier(stored, trusted=["sklearn"])


def test_scikit_learn_version_mismatch_is_rejected(make_dataset):
    train = make_dataset(100)
    stored = serialize_classifier(MultinomialNB().fit(train.X, train.y))
    stored["scikit-learn"] = "0.24.1"
    with pytest.raises(pp.ModelError, match=r"scikit-learn 0\.24\.1"):
        deserialize_classifier(stored, trusted=["sklearn"])


def test_skops_cannot_bypass_built_in_validation(make_dataset):
    train, plugin = make_dataset(100), pp.register_classifier("plugin")(EmptyPlugin)()
    plugin.tree = DecisionTree().fit(train.X, train.y)
    stored = serialize_classifier(plugin)
    with pytest.raises(pp.ModelError, match=r"--trust \S+:DecisionTree"):
        deserialize_classifier(stored, trusted=())
    with pytest.raises(ValueError, match="arrays are missing"):
        deserialize_classifier(
            stored | {"class": serialize_classifier(plugin.tree)["class"]}, trusted=()
        )
