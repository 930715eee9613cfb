"""`Split`: partitioning the training data, and routing rows to the parts."""

import copy
from dataclasses import replace

import numpy as np
import pytest
from sklearn.naive_bayes import MultinomialNB

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.classifiers.learners import split as split_module
from pluggable_parser.classifiers.learners.split import Split


class MajorityClass:
    def fit(self, X, y):
        self.majority_class, self.row_count = np.bincount(y).argmax(), len(y)

    def predict(self, X):
        return np.full(X.shape[0], self.majority_class)


def compute_part_sizes(train, **settings):
    split = Split(MajorityClass, **settings).fit(train.codes, train.y, train.context)
    return sorted(scorer.classifier.row_count for scorer in split.scorers_)


def test_each_part_is_fitted_to_its_rows_only(make_dataset):
    train = make_dataset()
    split = Split(MultinomialNB(), split="b", min_part=10).fit(train.codes, train.y, train.context)
    for code in range(1, 5):
        rows = train.codes[:, 1] == code
        expected = MultinomialNB().fit(train.X[rows], train.y[rows]).predict(train.X[rows])
        assert (split.predict(train.codes[rows]) == expected).all()


def test_rare_and_unseen_values_share_a_part(make_dataset):
    train = make_dataset(100)
    train.codes[:, 0] = np.repeat([1, 2, 3, 4, 5], [50, 30, 10, 5, 5])
    assert compute_part_sizes(train, split="a", min_part=20) == [20, 30, 50]
    assert compute_part_sizes(train, split="a", min_part=25) == [
        50,
        50,
    ]  # the remainder needs min_part too
    y = train.codes[:, 0].clip(max=3) - 1
    split = Split(MajorityClass, split="a", min_part=20).fit(train.codes, y, train.context)
    X = np.array([[code] * 5 for code in (1, 2, 0, 99)], np.int32)
    assert split.predict(X).tolist() == [0, 1, 2, 2]


def test_auto_splits_by_gain_ratio_until_max_part(make_dataset):
    train = make_dataset(1200)
    assert compute_part_sizes(train, min_part=20, max_part=600) == sorted(
        np.bincount(train.codes[:, 0])[1:]
    )
    sizes = compute_part_sizes(train, min_part=20, max_part=150)
    assert min(sizes) >= 20 and max(sizes) <= 150 and sum(sizes) == 1200


@pytest.mark.parametrize("split", [None, "none", "missing or none"])
def test_splitting_can_be_disabled(make_dataset, split):
    assert compute_part_sizes(make_dataset(), split=split, min_part=1, max_part=10) == [600]


def test_class_absent_from_part_ranks_last(make_dataset):
    train = make_dataset()
    y = np.where(train.codes[:, 0] == 1, train.y % 2, train.y)
    split = Split("naivebayes", split="a", min_part=10).fit(train.codes, y, train.context)
    scores = split.decision_function(train.codes[train.codes[:, 0] == 1])
    assert (scores[:, :2].min(axis=1) > scores[:, 2:].max(axis=1)).all()


def test_result_is_independent_of_jobs_and_progress_sums_to_one(make_dataset, monkeypatch):
    monkeypatch.setattr(split_module, "_MIN_EXAMPLES_FOR_WORKERS", 0)
    train, fractions = make_dataset(), []
    serial_model, parallel_model = (
        Split("logistic", split="b", min_part=10)
        .fit(train.codes, train.y, replace(train.context, jobs=jobs, advance=fractions.append))
        .decision_function(train.codes)
        for jobs in (1, 2)
    )
    assert (serial_model == parallel_model).all() and sum(fractions) == pytest.approx(2)


def test_split_accepts_templates_for_moves_and_labels():
    def train_parser(split):
        settings = {"split": split, "min_part": 30}
        return pp.train(sample.TRAIN, classifier="libsvm", settings=settings, sentences=50)

    for decision in train_parser("b0.tag or dependent.tag").parsing_stage.classifiers.values():
        assert len(decision.scorer.classifier.scorers_) > 1
    with pytest.raises(pp.UserError, match=r"Did you mean 'b0\.tag'"):
        train_parser("b0.tagg")


def test_wrapped_plugin_requires_trust(tmp_path):
    pp.train(sample.TRAIN, classifier=Split(MajorityClass()), sentences=10).save(tmp_path / "model")
    with pytest.raises(pp.ModelError, match=r"--trust \S+:MajorityClass"):
        pp.load(tmp_path / "model")
    pp.register_classifier("majority")(MajorityClass)
    assert pp.load(tmp_path / "model").info["classifier"] == "split"


def test_registered_name_is_resolved_when_pickled():
    pp.register_classifier("majority")(MajorityClass)
    assert copy.copy(Split("majority")).classifier is MajorityClass
