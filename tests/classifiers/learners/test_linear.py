"""`LinearScorer` and weight quantisation."""

import numpy as np
import pytest

from pluggable_parser.classifiers.linear import LinearScorer, quantize_weights


@pytest.mark.parametrize("class_count", [1, 3, 4, 5, 37])
@pytest.mark.parametrize("column_count", [1, 6, 256, 257])
@pytest.mark.parametrize("is_int8", [True, False])
def test_scores_equal_summed_weights(class_count, column_count, is_int8):
    rng = np.random.default_rng(0)
    weights = (
        rng.integers(-127, 128, (50, class_count)) / 64
        if is_int8
        else rng.normal(size=(50, class_count))
    )
    weights[:2] = [[127 / 64], [-127 / 64]]
    bias, ids = (
        rng.normal(size=class_count),
        rng.integers(0, 51, (20, column_count)).astype(np.uint32),
    )
    ids[:2] = [[1], [2]]  # the maximum and minimum possible totals
    scorer = LinearScorer(weights, bias)
    assert (scorer.weights.dtype == np.int8) == is_int8
    expected = np.vstack([np.zeros(class_count), weights])[ids].sum(axis=1) + bias
    for variant in scorer, LinearScorer.restore(scorer.stored(), 50, class_count):
        scores = variant.compute_scores(ids)
        np.testing.assert_allclose(scores[:, :class_count], expected, atol=1e-3)
        assert (scores.argmax(axis=1) < class_count).all()


@pytest.mark.parametrize(("outlier", "is_int8"), [(1, True), (100, False)])
def test_int8_is_used_only_if_small_weights_are_preserved(outlier, is_int8):
    weights = np.random.default_rng(1).normal(0, 0.1, (1000, 4)).astype(np.float32)
    weights[0, 0] = outlier
    rounded_weights = quantize_weights(weights.copy(), threshold=0.01)
    assert np.abs(rounded_weights - weights).max() <= 0.01
    assert (LinearScorer(rounded_weights, np.zeros(4)).weights.dtype == np.int8) == is_int8
