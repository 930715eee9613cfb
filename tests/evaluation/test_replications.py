"""Significance tests over several seeds."""

import numpy as np
import pytest
from scipy import stats

from pluggable_parser.evaluation.replications import (
    SentenceCounts,
    apply_holm_correction,
    estimate_gain,
)


def test_single_seed_matches_paired_t_test():
    a, b = np.random.default_rng(0).binomial(20, [[0.8], [0.81]], (2, 2000))
    word_counts = np.full((1, 2000), 40)
    gain, expected = (
        estimate_gain(SentenceCounts(a[None], word_counts), SentenceCounts(b[None], word_counts)),
        stats.ttest_rel(b, a),
    )
    assert gain.las == pytest.approx(5 * (b - a).mean())
    assert gain.p_value == pytest.approx(expected.pvalue, rel=0.02)


def test_false_positive_rate_is_near_significance_level():
    rng, word_counts = np.random.default_rng(1), np.full((3, 200), 40)

    def simulate_runs():
        noise = rng.normal(0, 0.02, (3, 1)) + rng.normal(0, 0.03, 200)  # per seed and per sentence
        return SentenceCounts(rng.binomial(20, 0.7 + noise), word_counts)

    assert (
        np.mean(
            [estimate_gain(simulate_runs(), simulate_runs()).p_value < 0.05 for _ in range(1000)]
        )
        < 0.07
    )


def test_holm_correction_matches_expected_values():
    assert apply_holm_correction([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
