"""The error scores of one column of a treebank, and their calibration to probabilities."""

from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Array, Ints
from pluggable_parser.treebank.corpus import Column

_PRIOR_ERROR_RATE = 0.01
_PRIOR_LOG_RATE_DEVIATION = 1.0
_PRIOR_COEFFICIENT_DEVIATION = 10.0


class ErrorScores(NamedTuple):
    """A suggested value and an error score for each word, in the column named `column`."""

    column: str
    suggested: Column
    heads: Ints | None  # the suggested heads, if `column` is "deprel"
    scores: Array  # <= 0 where the annotation appears correct; the scale depends on `column`
    simulated_scores: Array  # a sample of the scores that errors in `column` would get
    annotated_count: int  # of the cells that have a value to audit


def sample_donors(groups: Ints, rng: np.random.Generator) -> Ints:
    """Return for each word the index of a random word with the same value in `groups`.

    Copying the donor's cell simulates a plausible error, most often where `groups` is ambiguous.
    """
    donors = np.empty(len(groups), np.int32)
    donors[groups.argsort(kind="stable")] = np.lexsort((rng.random(len(groups)), groups))
    return donors


def estimate_error_probabilities(error_scores: ErrorScores) -> Array:
    """Return the probability that each cell is an error, or 0 where its score is not positive.

    No cell is known to be an error, so this is positive-unlabelled learning. By Bayes' rule, the
    density of a score among the simulated errors, divided by its density among the real cells, is
    P(error | score) / error rate. A logistic curve for P(error | score), and the error rate, are
    fitted to distinguish the two samples. The curve increases, so a column's order is preserved.
    """
    from scipy.optimize import minimize
    from scipy.special import expit, log_expit

    scores, simulated = error_scores.scores, error_scores.simulated_scores
    if not (is_suspect := scores > 0).any():
        return np.zeros(len(scores))
    samples = np.concatenate([scores[is_suspect], simulated[simulated > 0]])
    signs = np.where(np.arange(len(samples)) < is_suspect.sum(), -1, 1)
    mean, deviation = samples.mean(), samples.std() or 1
    standardized = (samples - mean) / deviation
    log_size_ratio = np.log(max(len(simulated), 1) / error_scores.annotated_count)
    prior_means = np.array([1, 0, np.log(_PRIOR_ERROR_RATE)])
    prior_deviations = np.array([*[_PRIOR_COEFFICIENT_DEVIATION] * 2, _PRIOR_LOG_RATE_DEVIATION])

    def compute_loss(parameters: Array) -> float:
        slope, intercept, log_rate = parameters
        log_odds = log_expit(slope * standardized + intercept) - log_rate + log_size_ratio
        penalty = (((parameters - prior_means) / prior_deviations) ** 2).sum() / 2
        return float(penalty - log_expit(signs * log_odds).sum())

    bounds = [(0.1, None), (None, None), (None, 0)]
    slope, intercept, _ = minimize(compute_loss, prior_means, bounds=bounds).x
    return np.where(is_suspect, expit(slope * (scores - mean) / deviation + intercept), 0)
