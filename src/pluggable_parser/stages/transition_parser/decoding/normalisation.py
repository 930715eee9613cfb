"""How beam search combines the scores of moves into the score of a sequence."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from pluggable_parser.classifiers.scoring import Scorer, TrainingExamples
from pluggable_parser.core.arrays import Floats, Ints
from pluggable_parser.kernels import step_kernel
from pluggable_parser.stages.transition_parser.decoding.margins import compute_margins

_MEDIAN_LOG_ODDS = 4  # of the best move against the second best, over the training states


@dataclass(frozen=True)
class LocalNormalisation:
    """Converts each state's scores to log probabilities.

    A classifier that was trained on single moves has scores that are not comparable across states.
    """

    min_option_count: ClassVar[int] = 2  # a move with no alternative has probability 1

    scale: float = 1.0  # the factor that converts scores to log odds

    def fit_scale(self, scorer: Scorer, sample: TrainingExamples) -> Self:
        """Return a copy that scales the median margin in `sample` to `_MEDIAN_LOG_ODDS`."""
        scores = scorer.compute_scores(sample.ids, sample.vector_rows)[:, : len(sample.prior)]
        median_margin = float(np.median(compute_margins(scores)))
        return type(self)(_MEDIAN_LOG_ODDS / min(max(median_margin, 1e-6), 1e6))

    def normalize_scores(self, scores: Floats, rows: Ints) -> None:
        _apply_log_softmax(scores, rows, self.scale)


@dataclass(frozen=True)
class GlobalNormalisation:
    """Leaves scores unchanged, because they were trained as terms of a sequence's score."""

    min_option_count: ClassVar[int] = 1  # even a forced move adds to the score of its sequence
    scale: ClassVar[None] = None

    def fit_scale(self, scorer: Scorer, sample: TrainingExamples) -> Self:
        return self

    def normalize_scores(self, scores: Floats, rows: Ints) -> None:
        pass


type Normalisation = LocalNormalisation | GlobalNormalisation


@step_kernel
def _apply_log_softmax(score_matrix: Floats, rows: Ints, scale: float) -> None:
    """Replace `rows` of the `[row, option]` matrix with `log_softmax(scale * scores)`."""
    for row in rows:
        scores, max_score, exp_sum = score_matrix[row], -np.inf, 0.0
        for score in scores:
            max_score = max(max_score, score)
        for option in range(len(scores)):
            scores[option] = (scores[option] - max_score) * scale
            exp_sum += np.exp(scores[option])
        log_sum = np.log(exp_sum)
        for option in range(len(scores)):
            scores[option] -= log_sum
