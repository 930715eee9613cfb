"""The result row of each run, and the learning curves that aggregate the runs."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass

from pluggable_parser.evaluation.replications import SentenceCounts
from pluggable_parser.experiments.runner.dependencies import RUNS_DIRECTORY
from pluggable_parser.experiments.runner.runs import OK, Run, RunOutcome, collect_arc_counts
from pluggable_parser.experiments.runner.setups import Setup


@dataclass(frozen=True)
class RunResult:
    """One row of `results.csv`. The measurements are None if the run did not finish.

    Attributes:
        treebank: The name of the treebank.
        classifier: The classifier's label, with the settings that distinguish it from others.
        system: The name of the transition system.
        features: The name of the feature spec; empty for a neural parser.
        sentences: The number of training sentences.
        seed: The random seed.
        uas: The unlabelled attachment score, in percent.
        las: The labelled attachment score, in percent.
        train_seconds: The CPU time of training.
        words_per_second: The parsing speed, in CPU time on one core.
        words: The number of training words.
        fold: The cross-validation fold, from 1; None with a test set.
        scheme: The scoring scheme.
        status: `ok`, `failed`, `timeout` or `killed`.
        cause: The error message of a run that did not finish.
        parse: The path of the parsed test set, relative to the output directory.
    """

    treebank: str
    classifier: str
    system: str
    features: str
    sentences: int
    seed: int
    uas: float | None
    las: float | None
    train_seconds: float | None
    words_per_second: float | None
    words: int | None
    fold: int | None
    scheme: str
    status: str
    cause: str
    parse: str

    @classmethod
    def from_run(cls, run: Run, outcome: RunOutcome) -> RunResult:
        """Return the row that describes `run` and its `outcome`."""
        return cls(
            run.split.treebank,
            *run.setup.names,
            run.sentence_count,
            run.seed,
            outcome.uas,
            outcome.las,
            outcome.train_seconds,
            outcome.words_per_second,
            outcome.words,
            run.split.fold,
            run.task.scheme,
            outcome.status,
            outcome.cause,
            get_parse_path(run) if outcome.status == OK else "",
        )


def get_parse_path(run: Run) -> str:
    """Return the path of the parsed test set of `run`, relative to the output directory."""
    return f"{RUNS_DIRECTORY}/{run.cache_key}.conllu.gz"


@dataclass(frozen=True)
class CurvePoint:
    """The runs of one setup at one size, over seeds and folds."""

    size: int
    finished_outcomes: list[RunOutcome]
    planned_run_count: int
    counts: SentenceCounts | None  # None unless all runs finished

    def get_values(self, measure: str) -> list[float]:
        return [getattr(outcome, measure) for outcome in self.finished_outcomes]

    def compute_mean(self, measure: str) -> float:
        return statistics.fmean(self.get_values(measure))


@dataclass(frozen=True)
class Curve:
    """The learning curve of one setup on one treebank."""

    name: str
    points: list[CurvePoint]  # sorted by size; only sizes with a finished run

    @property
    def half_size(self) -> int:
        return self.points[-1].size // 2 if self.points else 0

    def compute_doubling_gain(self) -> float | None:
        """Return the LAS gain from half the largest size to the largest size.

        The result is None unless all runs at both sizes finished.
        """
        scores = {
            point.size: point.compute_mean("las")
            for point in self.points
            if len(point.finished_outcomes) == point.planned_run_count
        }
        if self.half_size not in scores or self.points[-1].size not in scores:
            return None
        return scores[self.points[-1].size] - scores[self.half_size]


# Maps a treebank name to one curve per setup. Setups have the same order for every treebank.
Panels = dict[str, list[Curve]]
_OutcomesBySeed = dict[int, list[RunOutcome]]


def make_panels(outcomes: Mapping[Run, RunOutcome]) -> Panels:
    """Group `outcomes` by treebank, setup and size."""
    grouped_outcomes: dict[str, dict[Setup, dict[int, _OutcomesBySeed]]] = {}
    for run, outcome in outcomes.items():
        outcomes_by_size = grouped_outcomes.setdefault(run.split.treebank, {}).setdefault(
            run.setup, {}
        )
        outcomes_by_size.setdefault(run.size, {}).setdefault(run.seed, []).append(outcome)
    names = _make_curve_names(list({run.setup: None for run in outcomes}))
    return {
        treebank: [
            Curve(names[setup], _make_points(outcomes_by_size))
            for setup, outcomes_by_size in outcomes_by_setup.items()
        ]
        for treebank, outcomes_by_setup in grouped_outcomes.items()
    }


def _make_points(outcomes_by_size: dict[int, _OutcomesBySeed]) -> list[CurvePoint]:
    points = []
    for size, outcomes_by_seed in sorted(outcomes_by_size.items()):
        outcomes = [outcome for folds in outcomes_by_seed.values() for outcome in folds]
        if finished_outcomes := [outcome for outcome in outcomes if outcome.status == OK]:
            counts = (
                collect_arc_counts([*outcomes_by_seed.values()])
                if len(finished_outcomes) == len(outcomes)
                else None
            )
            points.append(CurvePoint(size, finished_outcomes, len(outcomes), counts))
    return points


def _make_curve_names(setups: list[Setup]) -> dict[Setup, str]:
    """Name each setup by its classifier.

    The system (index 1 of `Setup.names`) and the spec (index 2) are appended if they vary among the
    setups with that classifier.
    """
    names = {}
    for setup in setups:
        peer_names = [
            other_setup.names
            for other_setup in setups
            if other_setup.classifier == setup.classifier
        ]
        varying_indices = [
            index for index in (1, 2) if len({other_setup[index] for other_setup in peer_names}) > 1
        ]
        names[setup] = ", ".join(setup.names[index] for index in [0, *varying_indices])
    return names
