"""Execute a grid of training runs, skipping those that an earlier call has saved."""

import logging
import os
from dataclasses import dataclass, replace
from typing import Any

from pluggable_parser.core.files import File, PathLike
from pluggable_parser.core.parallel.workers import resolve_job_count
from pluggable_parser.core.progress import Progress
from pluggable_parser.errors import UserError
from pluggable_parser.experiments.curves.experiment_file import read_config_path, read_design
from pluggable_parser.experiments.runner.dependencies import find_spec_inputs
from pluggable_parser.experiments.runner.design import ExperimentDesign, as_list
from pluggable_parser.experiments.runner.dispatch import open_executor
from pluggable_parser.experiments.runner.results import Panels, RunResult, make_panels
from pluggable_parser.experiments.runner.run_store import REPORT_FILENAME, RunStore
from pluggable_parser.experiments.runner.run_worker import make_timeout_outcome
from pluggable_parser.experiments.runner.runs import OK, Run, RunOutcome, plan_runs
from pluggable_parser.experiments.runner.setups import Setup, make_setups
from pluggable_parser.experiments.runner.splits import read_splits
from pluggable_parser.experiments.runner.tables import (
    Table,
    build_final_tables,
    build_significance_tables,
    build_size_tables,
)
from pluggable_parser.treebank.sources import is_file

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Experiment:
    """The result of `learning_curve`. `str()` formats its tables as Markdown.

    Attributes:
        results: One `RunResult` per run, as in `results.csv`. `pandas.DataFrame` accepts the list.
        tables: The LAS by training size, the scores at the largest size, and the significance
            tests, for each treebank.
    """

    results: list[RunResult]
    tables: list[Table]

    @property
    def failures(self) -> list[RunResult]:
        """The results of the runs that failed, timed out or were killed."""
        return [result for result in self.results if result.status != OK]

    def __repr__(self) -> str:
        return f"<Experiment: {len(self.results)} runs, {len(self.failures)} unfinished>"

    def __str__(self) -> str:
        return "\n".join(table.to_markdown() for table in self.tables)

    _repr_markdown_ = __str__


def learning_curve(
    treebanks: Any,
    *,
    output: PathLike | None = None,
    data: PathLike | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
    **choices: Any,
) -> Experiment:
    """Train and score a parser for each combination of setup, training size and seed.

    The grid is the product of treebanks, classifiers, transition systems, feature specs, sizes and
    seeds. A run that fails is recorded in the result and does not raise. `choices` accepts:

    - `test`: gold trees to score on: one set for all treebanks, or one file per treebank.
      Without `test` and `folds`, a `ud:` treebank uses its own test and dev files.
    - `folds`: the number of cross-validation folds, for treebanks without a test set.
    - `helper`: additional training trees for every run, which do not count towards its size.
    - `classifiers`: names, import paths, classes or estimators; or dicts with `classifier` and
      any of `label`, `settings`, `systems`, `features` and `max_sentences`.
    - `settings`: parameters for every classifier; `"tree.max_depth"` applies to `tree` only.
      A list of values produces one curve per value.
    - `systems`, `features`: a name or a list. By default all classifiers share one spec.
    - `step`, `sizes`: the training sizes, in sentences. The last size is the full training set,
      or `sentences` if that is set.
    - `seeds`: a count `n`, for the seeds 0 to `n - 1`; or a list of seeds.
    - `timeout`: the maximum duration of one run, in seconds.
    - `scheme`: the scoring scheme, as for `evaluate`.
    - `pipeline`: train complete pipelines, and score them on the raw text of the test set.
    - `dev`, `config` and any other option of `train`: applied to every run.

    Args:
        treebanks: A path or sentences; a list of paths, or of dicts with `train`, `test` and
            `name`; or an experiment file (`*.toml`), whose keys `choices` overrides.
        output: The directory for the results, plots and report. A later call resumes from it.
        data: The directory that contains an experiment file's treebanks.
        jobs: The number of concurrent runs. The default and the maximum is the number of cores.
        scheduler: The address of a Dask scheduler that executes the runs.
        progress: Whether to show a progress bar.
        **choices: The options listed above.

    Returns:
        An `Experiment` with one result per run, and the summary tables.

    Raises:
        UserError: If an option or a treebank is invalid, or if writing to `output` would
            overwrite an input or a file that this function did not create.

    Example:
        >>> from pluggable_parser import sample
        >>> experiment = learning_curve(
        ...     sample.TRAIN, test=sample.TEST, sizes=[10], sentences=30, jobs=1
        ... )
        >>> [(result.sentences, result.status) for result in experiment.results]
        [(10, 'ok'), (30, 'ok')]
    """
    design = _make_design(treebanks, data, choices)
    job_count = resolve_job_count(jobs)
    setups = make_setups(design)
    runs = plan_runs(design, read_splits(design), setups)
    inputs = _list_input_files(treebanks, choices.get("config"), design, setups)
    run_store = None if output is None else RunStore(output, inputs)
    outcomes = _load_saved_outcomes(runs, run_store, design.timeout) if run_store else {}

    def collect_results() -> list[RunResult]:
        return [RunResult.from_run(run, outcomes[run]) for run in runs if run in outcomes]

    # Start the largest runs first, so that no long run is left to execute alone at the end.
    pending_runs = sorted(
        (run for run in runs if run not in outcomes), key=lambda run: -_estimate_word_count(run)
    )
    logger.info("Runs: %s in total, %s pending.", f"{len(runs):,}", f"{len(pending_runs):,}")
    if pending_runs:
        progress_task = Progress(progress).track_task(
            "Training and parsing", total=sum(map(_estimate_word_count, pending_runs))
        )
        with open_executor(job_count, scheduler) as execute_runs, progress_task as advance:
            for run, outcome in execute_runs(pending_runs, design.timeout):
                outcomes[run] = replace(outcome, parse=b"")
                if run_store:
                    run_store.save_run(run, outcome)
                    run_store.write_results(collect_results())
                advance(_estimate_word_count(run))
                _log_outcome(run, outcome, len(runs) - len(outcomes))

    ordered_outcomes = {run: outcomes[run] for run in runs}
    if run_store:
        from pluggable_parser.experiments.curves.curve_report import write_report

        run_store.write_results(collect_results())
        write_report(run_store, design, ordered_outcomes)
        logger.info(
            "Wrote %s; the results, plots and tables are in the same directory.",
            run_store.path / REPORT_FILENAME,
        )
    panels = make_panels(ordered_outcomes)
    _log_missing_half_sizes(panels, runs)
    tables = (
        build_size_tables(panels) + build_final_tables(panels) + build_significance_tables(panels)
    )
    experiment = Experiment(collect_results(), tables)
    if experiment.failures:
        logger.warning("%d of %d runs did not finish.", len(experiment.failures), len(runs))
    return experiment


def _make_design(
    treebanks: Any, data: PathLike | None, choices: dict[str, Any]
) -> ExperimentDesign:
    """Build the design from an experiment file, or from `treebanks` and `choices`."""
    options = {key: value for key, value in choices.items() if value is not None}
    if _is_experiment_file(treebanks):
        return read_design(treebanks, data, options)
    if data is not None:
        raise UserError(
            f"--data requires an experiment file (*.toml) instead of treebanks, got --data {data}"
        )
    return ExperimentDesign.from_options({"treebanks": treebanks, **options})


def _is_experiment_file(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and os.fspath(source).endswith(".toml")


def _list_input_files(
    treebanks: Any, config: Any, design: ExperimentDesign, setups: list[Setup]
) -> list[File]:
    """Return every file that the experiment reads. `treebanks` may be an experiment file."""
    if config is None and _is_experiment_file(treebanks):
        config = read_config_path(treebanks)
    treebank_sources = [
        source
        for treebank in design.treebanks
        for source in (treebank.train, treebank.test, treebank.dev)
    ]
    sources = [treebanks, config, *design.test, *design.dev, design.helper, *treebank_sources]
    files = [file for source in sources for file in as_list(source) if is_file(file)]
    setup_files = {file for setup in setups for file in setup.files}
    return [*files, *setup_files, *find_spec_inputs()]


def _log_missing_half_sizes(panels: Panels, runs: list[Run]) -> None:
    """Log the sizes that the "Last doubling" column needs and that are not in `runs`."""
    missing_sizes = {
        size
        for treebank, curves in panels.items()
        for size in {curve.half_size for curve in curves}
        - {0, *(run.size for run in runs if run.split.treebank == treebank)}
    }
    if missing_sizes:
        logger.info(
            '"Last doubling" needs a run on half the data: add %s to --sizes, and omit --step.',
            ",".join(map(str, sorted(missing_sizes))),
        )


def _load_saved_outcomes(
    runs: list[Run], run_store: RunStore, timeout: float | None
) -> dict[Run, RunOutcome]:
    """Return the saved outcomes that need no new run.

    A failed run is retried, unless it timed out under the same `timeout`.
    """
    saved_outcomes = {run: outcome for run in runs if (outcome := run_store.load_run(run))}
    return {
        run: outcome
        for run, outcome in saved_outcomes.items()
        if outcome.status == OK or outcome == make_timeout_outcome(timeout)
    }


def _estimate_word_count(run: Run) -> float:
    """Estimate the number of training words in `run`, as a measure of its cost."""
    return run.sentence_count * run.split.data.train.word_count / len(run.split.data.train)


def _log_outcome(run: Run, outcome: RunOutcome, pending_count: int) -> None:
    if outcome.status == OK:
        logger.info("%s: LAS %.2f. %d left.", run, outcome.las, pending_count)
    else:
        logger.warning("%s: %s. %d left.", run, outcome.cause.rstrip("."), pending_count)
