"""Train and score candidates with the experiment runner, until a deadline."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pluggable_parser.core.progress import ProgressCallback
from pluggable_parser.experiments.runner.design import ExperimentDesign
from pluggable_parser.experiments.runner.dispatch import RunExecutor
from pluggable_parser.experiments.runner.run_store import RunStore
from pluggable_parser.experiments.runner.runs import OK, TIMED_OUT, Run, RunOutcome, Task
from pluggable_parser.experiments.runner.setups import make_setups
from pluggable_parser.experiments.runner.splits import DataSplit
from pluggable_parser.experiments.tuning.candidates import Candidate


class DeadlineExceededError(Exception):
    """The time budget of the search is exhausted."""


@dataclass
class TrialRunner:
    """Scores candidates, and caches the outcomes by run key."""

    execute_runs: RunExecutor
    run_store: RunStore | None
    scheme: str
    advance: ProgressCallback  # called with the elapsed seconds
    deadline: float | None = None  # a `time.monotonic` value
    outcomes: dict[str, RunOutcome] = field(default_factory=dict)

    def score_candidates(
        self, candidates: Sequence[Candidate], splits: Sequence[DataSplit]
    ) -> list[list[RunOutcome]]:
        """Return the outcome of each of `candidates` on each of `splits`, reusing saved runs.

        Raise `DeadlineExceededError` if the deadline passes while runs are pending.
        """
        runs = [self._plan_runs(candidate, splits) for candidate in candidates]
        pending_runs = {
            run.cache_key: run
            for candidate_runs in runs
            for run in candidate_runs
            if not self._load_cached_outcome(run)
        }
        current_time = time.monotonic()
        remaining_seconds = None if self.deadline is None else self.deadline - current_time
        if pending_runs and remaining_seconds is not None and remaining_seconds <= 0:
            raise DeadlineExceededError
        outcome_stream = (
            self.execute_runs([*pending_runs.values()], remaining_seconds) if pending_runs else ()
        )
        for finished_count, (run, outcome) in enumerate(outcome_stream, 1):
            if outcome.status == TIMED_OUT:
                raise DeadlineExceededError
            self.outcomes[run.cache_key] = outcome
            if self.run_store:
                self.run_store.save_run(run, outcome)
            previous_time, current_time = current_time, time.monotonic()
            self.advance(current_time - previous_time)
            if (
                self.deadline is not None
                and current_time > self.deadline
                and finished_count < len(pending_runs)
            ):
                raise DeadlineExceededError
        return [[self.outcomes[run.cache_key] for run in candidate_runs] for candidate_runs in runs]

    def _plan_runs(self, candidate: Candidate, splits: Sequence[DataSplit]) -> list[Run]:
        """Return one run of `candidate` per split."""
        config = candidate.full_config
        # Wrap each value in a list, so that a list value is not interpreted as a sweep.
        wrapped_config = replace(
            config, settings={key: [value] for key, value in config.settings.items()}
        )
        [setup] = make_setups(ExperimentDesign(wrapped_config, treebanks="-"))
        task = Task(setup.config, setup.choices, self.scheme, scores_only=True)
        return [Run(split, setup, len(split.data.train), config.seed, task) for split in splits]

    def _load_cached_outcome(self, run: Run) -> bool:
        """Return whether `run` has a cached outcome, loading a successful one from `run_store`."""
        saved_outcomes = (
            self.run_store.load_run(run)
            if self.run_store and run.cache_key not in self.outcomes
            else None
        )
        if saved_outcomes and saved_outcomes.status == OK:
            self.outcomes[run.cache_key] = saved_outcomes
        return run.cache_key in self.outcomes
