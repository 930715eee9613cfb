"""Hill climbing: compare candidates with the current best, and accept those that improve LAS."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from pluggable_parser.errors import UserError
from pluggable_parser.evaluation.replications import LasGain, estimate_gain
from pluggable_parser.experiments.runner.runs import OK, RunOutcome, collect_arc_counts
from pluggable_parser.experiments.runner.splits import DataSplit
from pluggable_parser.experiments.tuning.candidates import Candidate, Change
from pluggable_parser.experiments.tuning.trials import TrialRunner

# Both thresholds are LAS gains, in standard errors.
_PRUNE_THRESHOLD = -0.5  # a candidate below this is not evaluated on further folds
_ACCEPT_THRESHOLD = 1.0  # a candidate above this after all folds is accepted
_BATCH_SIZE = 8

logger = logging.getLogger(__name__)


class AcceptedStep(NamedTuple):
    """One accepted change, and the candidate that it produced."""

    description: str
    candidate: Candidate
    las: float  # on the search splits


class HillClimber:
    """The state of a search on `splits`: the accepted steps and the best candidate's outcomes."""

    def __init__(self, trials: TrialRunner, splits: Sequence[DataSplit], start: Candidate) -> None:
        self.trials, self.splits = trials, splits
        self.history: list[AcceptedStep] = []
        self.candidate_count = 0
        self.accept_candidate("start", start)

    @property
    def best(self) -> Candidate:
        return self.history[-1].candidate

    def accept_candidate(self, description: str, candidate: Candidate) -> None:
        """Make `candidate` the best. Raise `UserError` if it fails to train on any split."""
        [self.outcomes] = self.trials.score_candidates([candidate], self.splits)
        for outcome in self.outcomes:
            if outcome.status != OK:
                raise UserError(f"{description}: {outcome.cause}")
        self.history.append(AcceptedStep(description, candidate, compute_las(self.outcomes)))
        logger.info("%s: LAS %.2f in the search.", description, self.history[-1].las)

    def estimate_gains(
        self, candidates: Sequence[Candidate], fold_count: int | None = None
    ) -> list[LasGain | None]:
        """Return each candidate's LAS gain over the best, on up to `fold_count` folds.

        Folds are evaluated one at a time, and a candidate that falls below `_PRUNE_THRESHOLD` is
        evaluated no further (racing). The gain is None for a candidate that fails to train or
        equals the best.
        """
        gains: list[LasGain | None] = [None] * len(candidates)
        active_indices = [
            index for index, candidate in enumerate(candidates) if candidate != self.best
        ]
        for split_count in range(1, len(self.splits[:fold_count]) + 1):
            baseline_counts = collect_arc_counts([self.outcomes[:split_count]])
            candidate_outcomes = self.trials.score_candidates(
                [candidates[index] for index in active_indices], self.splits[:split_count]
            )
            self.candidate_count += len(active_indices) * (split_count == 1)
            for index, outcomes in zip(active_indices, candidate_outcomes, strict=True):
                all_finished = all(outcome.status == OK for outcome in outcomes)
                gains[index] = (
                    estimate_gain(baseline_counts, collect_arc_counts([outcomes]))
                    if all_finished
                    else None
                )
            active_indices = [
                index
                for index in active_indices
                if (gain := gains[index]) and gain.las >= _PRUNE_THRESHOLD * gain.standard_error
            ]
        return gains

    def accept_best_change(
        self, changes: Sequence[Change], threshold: float = _ACCEPT_THRESHOLD
    ) -> None:
        """Accept the best one of `changes`, if it gains over `threshold` standard errors."""
        for change, _ in self._rank_changes(changes, threshold)[:1]:
            self.accept_candidate(change.description, change.apply(self.best))

    def accept_improvements(self, changes: Sequence[Change]) -> None:
        """Accept each of the independent `changes` that improves LAS.

        Each batch is ranked, and its promising changes are then retested in that order against the
        updated best candidate.
        """
        for start in range(0, len(changes), _BATCH_SIZE):
            for change, _ in self._rank_changes(
                changes[start : start + _BATCH_SIZE], _ACCEPT_THRESHOLD / 2
            ):
                self.accept_best_change([change])

    def _rank_changes(
        self, changes: Sequence[Change], threshold: float
    ) -> list[tuple[Change, LasGain]]:
        """Return the `changes` that gain over `threshold` standard errors, largest gain first."""
        gains = self.estimate_gains([change.apply(self.best) for change in changes])
        pairs = zip(changes, gains, strict=True)
        improvements = [
            (change, gain)
            for change, gain in pairs
            if gain and gain.las > threshold * gain.standard_error
        ]
        return sorted(improvements, key=lambda pair: -pair[1].las)


def compute_las(outcomes: Sequence[RunOutcome]) -> float:
    """Return the LAS of the pooled `outcomes`, as an F1 score in percent."""
    correct_counts, word_counts = collect_arc_counts([outcomes])
    return 200 * int(correct_counts.sum()) / int(word_counts.sum())
