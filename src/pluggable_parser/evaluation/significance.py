"""Test whether two parses of one test set differ in LAS, with a paired bootstrap.

The test is the two-sided paired bootstrap (Koehn, 2004; Berg-Kirkpatrick et al., 2012), and the
confidence interval is the bootstrap percentile interval (Efron and Tibshirani, 1993). Both measure
the variance of the test set only; `replications` adds the variance of training.

References:
    Berg-Kirkpatrick, T., Burkett, D. and Klein, D. (2012). An empirical investigation of
    statistical significance in NLP. EMNLP.

    Efron, B. and Tibshirani, R. J. (1993). An Introduction to the Bootstrap. Chapman & Hall.

    Koehn, P. (2004). Statistical significance tests for machine translation evaluation. EMNLP.
"""

from dataclasses import dataclass

import numpy as np

from pluggable_parser.core.arrays import Array
from pluggable_parser.errors import UserError
from pluggable_parser.evaluation.alignment import Alignment
from pluggable_parser.evaluation.gold_data import read_gold, read_predictions
from pluggable_parser.evaluation.scores import (
    Scores,
    compute_correctness,
    count_scored_words,
    score_alignment,
)
from pluggable_parser.treebank.sources import Source

SIGNIFICANCE_LEVEL = 0.05
_SAMPLE_BATCH_SIZE = 100
_MIN_PRINTED_P_VALUE = 0.001


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`. `str` formats it as a report that names the test.

    Attributes:
        a: The scores of parse A.
        b: The scores of parse B.
        difference: The LAS of B minus the LAS of A, in percentage points.
        low: The lower bound of the 95% percentile interval of `difference`.
        high: The upper bound of that interval.
        p_value: The two-sided p-value of the paired bootstrap test.
        samples: The number of bootstrap samples.
    """

    a: Scores
    b: Scores
    difference: float
    low: float
    high: float
    p_value: float
    samples: int

    def __str__(self) -> str:
        better_parser = "B" if self.difference > 0 else "A"
        verdict = (
            f"{better_parser} is better"
            if self.p_value < SIGNIFICANCE_LEVEL
            else "No significant difference"
        )
        p_value_text = format_p_value(self.p_value)
        if _MIN_PRINTED_P_VALUE <= self.p_value <= 1 / (self.samples + 1):
            p_value_text = f"p < {1 / self.samples:.2g}"  # so few samples give only an upper bound
        return (
            f"          UAS     LAS\n"
            f"A      {self.a.uas:6.2f}  {self.a.las:6.2f}\n"
            f"B      {self.b.uas:6.2f}  {self.b.las:6.2f}\n"
            f"B - A  {self.b.uas - self.a.uas:+6.2f}  {self.difference:+6.2f}\n"
            f"{verdict} in LAS: {p_value_text}, 95% interval {self.low:+.2f} to {self.high:+.2f}.\n"
            f"Paired bootstrap, {self.samples:,} samples of {self.a.sentence_count:,} sentences; "
            f"{self.a.scheme} scheme.\n"
            "Test: two-sided paired bootstrap (Koehn, 2004; Berg-Kirkpatrick et al., 2012).\n"
            "Interval: bootstrap percentile (Efron and Tibshirani, 1993)."
        )


def format_p_value(p_value: float) -> str:
    """Return `p_value` as "p = 0.042", or as "p < 0.001" so that it never prints as zero."""
    return f"p < {_MIN_PRINTED_P_VALUE}" if p_value < _MIN_PRINTED_P_VALUE else f"p = {p_value:.3f}"


def compare(
    gold: Source,
    a: Source,
    b: Source,
    *,
    scheme: str = "ud",
    samples: int = 10_000,
    seed: int = 0,
    format: str = "conll",
    encoding: str = "utf-8",
) -> Comparison:
    """Test whether two parses of the gold text differ significantly in LAS.

    The test is a two-sided paired bootstrap (Koehn, 2004; Berg-Kirkpatrick et al., 2012) with a 95%
    percentile interval (Efron and Tibshirani, 1993). It resamples whole gold sentences, because the
    errors within a sentence are correlated. If the parses differ in only k sentences, the p-value
    is at least `2 ** (1 - k)`.

    Args:
        gold: The gold trees: a path, an open file or sentences.
        a: The first parse, in any form that `evaluate` accepts.
        b: The second parse.
        scheme: `"ud"`, `"conllx"` or `"strict"`; see `evaluate`.
        samples: The number of bootstrap samples, at least 100.
        seed: The random seed, at least 0.
        format: The file format of `gold`.
        encoding: The character encoding of `gold`.

    Returns:
        The scores of both parses, and the LAS difference with its interval and p-value.

    Raises:
        InputError: If the texts differ, or `gold` does not consist of trees.
        UserError: If `scheme` is unknown, or `samples` or `seed` is out of range.

    Example:
        >>> from pluggable_parser import sample
        >>> comparison = compare(sample.TEST, sample.TEST, sample.TEST)
        >>> comparison.difference, comparison.p_value
        (0.0, 1.0)
    """
    if samples < 100:
        raise UserError(f"the bootstrap requires at least 100 samples, got samples={samples}")
    if seed < 0:
        raise UserError(f"seed must be >= 0, got {seed}")
    gold_treebank = read_gold(gold, format=format, encoding=encoding)
    (scores_a, correct_a, word_counts_a), (scores_b, correct_b, word_counts_b) = (
        score_by_sentence(
            read_predictions(source, gold_treebank, format=format, encoding=encoding), scheme
        )
        for source in (a, b)
    )
    if np.array_equal(word_counts_a, word_counts_b):
        # Only the per-sentence gains matter then, which leaves far fewer distinct rows to sample.
        correct_a, correct_b = np.zeros_like(correct_a), correct_b - correct_a
    counts = np.column_stack([correct_a, correct_b, word_counts_a, word_counts_b])[
        word_counts_a + word_counts_b > 0
    ]

    difference = float(_compute_las_difference(counts.sum(axis=0)))
    resampled_differences = _compute_las_difference(_resample_totals(counts, samples, seed))
    low, high = np.quantile(
        resampled_differences, [SIGNIFICANCE_LEVEL / 2, 1 - SIGNIFICANCE_LEVEL / 2]
    ).tolist()
    # Centred on zero, the resampled differences approximate the null distribution.
    extreme_count = int(
        (np.abs(resampled_differences - difference) >= abs(difference) - 1e-9).sum()
    )
    # The bootstrap understates p if few sentences differ. Under the null hypothesis, all k of them
    # favour the same parser with probability 2^(1-k), so that is a lower bound.
    differing_count = int(
        np.count_nonzero((correct_a != correct_b) | (word_counts_a != word_counts_b))
    )
    min_p_value = min(2.0 ** (1 - differing_count), 1.0)
    p_value = max((extreme_count + 1) / (samples + 1), min_p_value)
    return Comparison(scores_a, scores_b, difference, low, high, p_value, samples)


def score_by_sentence(alignment: Alignment, scheme: str) -> tuple[Scores, Array, Array]:
    """Return the scores of `alignment`, and the arc and word counts of each gold sentence."""
    correctness = compute_correctness(alignment, scheme)
    gold_counts, predicted_counts = count_scored_words(alignment, correctness)
    correct_counts = alignment.gold.count_by_sentence(correctness.arc)
    return score_alignment(alignment, scheme), correct_counts, gold_counts + predicted_counts


def _compute_las_difference(totals: Array) -> Array:
    """Return the LAS of B minus that of A for `totals`, whose last axis holds the four counts."""
    correct_a, correct_b, words_a, words_b = totals.T
    gain: Array = 200 * correct_b / np.maximum(words_b, 1) - 200 * correct_a / np.maximum(
        words_a, 1
    )
    return gain


def _resample_totals(counts: Array, sample_count: int, seed: int) -> Array:
    """Return the `[sample, 4]` column totals of bootstrap samples of the rows of `counts`.

    Equal rows are interchangeable, so one multinomial draw gives the multiplicity of each.
    """
    distinct_rows, row_counts = np.unique(counts, axis=0, return_counts=True)
    rng, probabilities = np.random.default_rng(seed), row_counts / len(counts)
    return np.concatenate(
        [
            rng.multinomial(len(counts), probabilities, min(_SAMPLE_BATCH_SIZE, remaining_count))
            @ distinct_rows
            for remaining_count in range(sample_count, 0, -_SAMPLE_BATCH_SIZE)
        ]
    )
