"""Naive Bayes, compared with scikit-learn's `CategoricalNB`."""

import numpy as np
from scipy.special import log_softmax
from sklearn.naive_bayes import CategoricalNB

from pluggable_parser.classifiers.learners.naivebayes import NaiveBayes
from pluggable_parser.classifiers.linear import LinearScorer
from pluggable_parser.classifiers.protocol import FitContext
from pluggable_parser.classifiers.scoring import train_scorer


def test_unseen_value_is_equivalent_to_omitting_its_column(make_dataset):
    train = make_dataset()
    scorer = train_scorer(NaiveBayes(alpha=1), train.examples, FitContext())
    assert isinstance(scorer, LinearScorer)
    ids = train.ids.copy()
    ids[:, -1] = 0
    remaining_codes = train.codes[:, :-1] - 1
    expected = (
        CategoricalNB(alpha=1).fit(remaining_codes, train.y).predict_log_proba(remaining_codes)
    )
    np.testing.assert_allclose(log_softmax(scorer.compute_scores(ids), axis=1), expected, atol=1e-4)
