"""Test whether two training configurations differ in LAS, over several random seeds.

The test is a two-sided t-test on the mean paired difference. Its variance is the sum of the
test-set variance, estimated over sentences by the delta method, and the seed variance. Its degrees
of freedom come from the Welch-Satterthwaite equation (Satterthwaite, 1946; Welch, 1947). Multiple
comparisons are adjusted by Holm's step-down procedure (Holm, 1979).

References:
    Holm, S. (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal
    of Statistics 6, 65-70.

    Satterthwaite, F. E. (1946). An approximate distribution of estimates of variance components.
    Biometrics Bulletin 2, 110-114.

    Welch, B. L. (1947). The generalization of "Student's" problem when several different population
    variances are involved. Biometrika 34, 28-35.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Array
from pluggable_parser.evaluation.significance import SIGNIFICANCE_LEVEL


class SentenceCounts(NamedTuple):
    """The counts from `score_by_sentence` for several runs, as `[seed, gold sentence]` arrays."""

    correct: Array
    word_counts: Array  # gold plus predicted


class LasGain(NamedTuple):
    """A mean difference in LAS, whose standard error combines test-set and seed variance."""

    las: float
    standard_error: float
    degrees_of_freedom: float  # of Student's t distribution

    @property
    def margin_of_error(self) -> float:
        """Half the width of the 95% confidence interval."""
        from scipy.special import stdtrit

        return self.standard_error * float(
            stdtrit(self.degrees_of_freedom, 1 - SIGNIFICANCE_LEVEL / 2)
        )

    @property
    def p_value(self) -> float:
        """The two-sided p-value of the t-test against a difference of zero."""
        from scipy.special import stdtr

        if not self.standard_error:
            return float(not self.las)
        return 2 * float(stdtr(self.degrees_of_freedom, -abs(self.las) / self.standard_error))


def estimate_gain(before: SentenceCounts, after: SentenceCounts) -> LasGain:
    """Estimate the LAS of `after` minus that of `before`, with its standard error.

    The runs must be paired: both arguments have the same seeds and the same sentences. With one
    seed, the standard error covers only the test-set variance.
    """
    (scores_a, influences_a), (scores_b, influences_b) = map(
        _compute_las_and_influences, (before, after)
    )
    seed_gains = scores_b - scores_a
    sentence_influences = (influences_b - influences_a).mean(axis=0)
    # Each component is a variance and the number of observations that it is estimated from.
    components = [(float(sentence_influences @ sentence_influences), len(sentence_influences))]
    if len(seed_gains) > 1:
        components.append((float(seed_gains.var(ddof=1)) / len(seed_gains), len(seed_gains)))
    variance = sum(component for component, _ in components)
    denominator = sum(component**2 / max(count - 1, 1) for component, count in components)
    degrees_of_freedom = variance**2 / denominator if denominator else 1.0  # Welch-Satterthwaite
    return LasGain(float(seed_gains.mean()), variance**0.5, degrees_of_freedom)


def apply_holm_correction(p_values: Sequence[float]) -> list[float]:
    """Return `p_values` adjusted for multiple comparisons by Holm's (1979) step-down procedure."""
    order = np.argsort(p_values)
    adjusted_p_values = np.empty(len(p_values))
    adjusted_p_values[order] = np.maximum.accumulate(
        np.sort(p_values) * np.arange(len(order), 0, -1)
    )
    return list(adjusted_p_values.clip(max=1).tolist())


def _compute_las_and_influences(counts: SentenceCounts) -> tuple[Array, Array]:
    """Return each seed's LAS in `counts`, and the `[seed, sentence]` delta-method influences."""
    totals = counts.word_counts.sum(axis=1, keepdims=True)
    scores = 200 * counts.correct.sum(axis=1, keepdims=True) / totals
    return scores[:, 0], (200 * counts.correct - scores * counts.word_counts) / totals
