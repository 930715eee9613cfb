"""Search within a time budget, then evaluate the result on held-out trees."""

import contextlib
import logging
import time
from dataclasses import replace
from typing import Any

import numpy as np

from pluggable_parser.classifiers.protocol import get_default_settings
from pluggable_parser.core.files import PathLike
from pluggable_parser.core.parallel.workers import resolve_job_count
from pluggable_parser.core.parameters import check_name, check_number
from pluggable_parser.core.progress import Progress, discard_progress
from pluggable_parser.errors import UserError
from pluggable_parser.evaluation.replications import estimate_gain
from pluggable_parser.evaluation.scores import SCHEMES
from pluggable_parser.experiments.runner.dependencies import find_config_inputs
from pluggable_parser.experiments.runner.design import as_list
from pluggable_parser.experiments.runner.dispatch import open_executor
from pluggable_parser.experiments.runner.run_store import RunStore
from pluggable_parser.experiments.runner.runs import OK, collect_arc_counts
from pluggable_parser.experiments.runner.splits import DataSplit, RunData, split_fold_treebanks
from pluggable_parser.experiments.runner.sweeps import get_sweep_values
from pluggable_parser.experiments.tuning.candidates import Candidate
from pluggable_parser.experiments.tuning.hill_climbing import HillClimber, compute_las
from pluggable_parser.experiments.tuning.hyperparameter_ranges import SettingsSearch
from pluggable_parser.experiments.tuning.search import run_search
from pluggable_parser.experiments.tuning.search_space import SearchSpace
from pluggable_parser.experiments.tuning.small_specs import reduce_spec
from pluggable_parser.experiments.tuning.trials import DeadlineExceededError, TrialRunner
from pluggable_parser.experiments.tuning.tuning_result import EvaluatedChange, TuningResult
from pluggable_parser.features.spec import infer_system_name
from pluggable_parser.pipeline.training import get_trainer_class, make_trainer
from pluggable_parser.pipeline.training_data import (
    TrainingDataReader,
    remove_dev_overlap,
    remove_overlap,
)
from pluggable_parser.stages.columns import resolve_columns
from pluggable_parser.stages.options import TrainingConfig
from pluggable_parser.stages.transition_parser.training.trainers import TransitionTrainer
from pluggable_parser.transitions.pseudo_projective import DEFAULT_ENCODING
from pluggable_parser.treebank.corpus import WORD_COLUMNS
from pluggable_parser.treebank.sources import Source, is_file
from pluggable_parser.ud.references import find_held_out_split

_EVALUATION_TIME_FRACTION = 0.1  # reserved for the held-out evaluation
_MAX_EVALUATED_STEPS = 12

logger = logging.getLogger(__name__)
_HELD_OUT_FOLD_COUNT = 5  # without a dev set, the last of this many folds is held out


def tune(
    treebank: Source,
    *,
    dev: Source | None = None,
    helper: Source | None = None,
    output: PathLike | None = None,
    minutes: float = 5,
    folds: int = 3,
    search_on: str = "folds",
    max_templates: int | None = None,
    scheme: str = "ud",
    config: Any = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
    **options: Any,
) -> TuningResult:
    """Search for the templates, settings, transition system and encoding that suit a treebank.

    The search needs the `tune` extra. Its result is evaluated once on held-out trees.

    Args:
        treebank: The training trees: a path, several paths or sentences.
        dev: The held-out trees. The default is the dev file of a `ud:` treebank, or else the last
            fifth of `treebank`.
        helper: Additional training trees for every run, which are never scored on.
        output: The directory for `best.toml`, its spec and the report. A later call resumes
            from it.
        minutes: The time budget.
        folds: The number of cross-validation folds in the search.
        search_on: `folds` to cross-validate; or `dev` to search on the first half of `dev` and
            evaluate on the second half.
        max_templates: The maximum number of move and label templates together.
        scheme: The scoring scheme, as for `evaluate`.
        config: The training configuration that the search starts from, as for `train`.
        jobs: The number of concurrent runs. The default is the number of cores.
        scheduler: The address of a Dask scheduler that executes the runs.
        progress: Whether to show a progress bar.
        **options: Options of `train`, which override `config`. A specified system, encoding or
            setting is fixed, except that a list of values for a setting is searched.

    Returns:
        A `TuningResult`, whose `config` can be passed to `train`.

    Raises:
        UserError: If an option or a treebank is invalid, Optuna is not installed, or the initial
            configuration fails to train.

    Example:
        With almost no time budget, only the initial configuration is scored:

        >>> from pluggable_parser import sample
        >>> result = tune(sample.TRAIN, sentences=30, folds=2, minutes=1e-9, jobs=1)
        >>> result.config.system, result.is_finished
        ('arc-eager', False)
    """
    start_time = time.monotonic()
    check_number("minutes", minutes, 0)
    check_number("folds", folds, 1, integer=True)
    check_name("search_on value", search_on, ("folds", "dev"))
    check_name("scheme", scheme, SCHEMES)
    initial_config, job_count = (
        TrainingConfig.from_options(config, **options),
        resolve_job_count(jobs),
    )
    settings_class = (
        get_trainer_class(initial_config.classifier).settings_class or initial_config.classifier
    )
    sweep_values = get_sweep_values(initial_config.settings, get_default_settings(settings_class))
    settings = SettingsSearch(initial_config.classifier, sweep_values, initial_config.seed)
    trainer = make_trainer(
        replace(initial_config, settings={key: choices[0] for key, choices in sweep_values.items()})
    )
    spec = trainer.spec if isinstance(trainer, TransitionTrainer) else None
    if max_templates is not None:
        check_number("max_templates", max_templates, 1, integer=True)
        if spec is None:
            raise UserError(
                "--max-templates requires a classifier with a feature spec, got "
                f"{initial_config.classifier!r}"
            )

    from pluggable_parser.experiments.tuning.tuning_report import (
        OUTPUT_FILENAMES,
        render_toml,
        write_report,
    )

    dev = find_held_out_split(treebank, "dev") if dev is None else dev
    arguments = [treebank, dev, helper, config]
    inputs = [file for argument in arguments for file in as_list(argument) if is_file(file)]
    inputs += find_config_inputs(initial_config)
    run_store = (
        None if output is None else RunStore(output, inputs, OUTPUT_FILENAMES, "pparse-trials")
    )
    search_splits, held_out = _make_tuning_splits(
        initial_config, treebank, dev, helper, folds, search_on
    )
    trees = held_out.data.train
    columns, tag_column = resolve_columns(trees, initial_config.columns)
    can_change_system = not (initial_config.system or infer_system_name(initial_config.features))
    # The text to parse may lack MISC and extra columns, so they are tried only if requested.
    source_columns = [name for name in columns if initial_config.columns or name in WORD_COLUMNS]
    can_change_encoding = initial_config.pseudo_projective == DEFAULT_ENCODING and not options.get(
        "pseudo_projective"
    )
    space = SearchSpace(
        trees,
        columns,
        source_columns,
        tag_column,
        settings,
        can_change_system,
        can_change_encoding,
        max_templates,
    )
    start = Candidate(replace(trainer.config, features=None, sentences=None), spec)
    start = replace(start, spec=spec and space.restrict_spec(spec, start))
    if run_store:
        render_toml(start.full_config, run_store)  # fail early if a setting is not serialisable

    progress_task = Progress(progress).track_task("Searching", total=60 * minutes)
    with open_executor(job_count, scheduler) as execute_runs, progress_task as advance:
        trials = TrialRunner(execute_runs, run_store, scheme, advance)
        climber = HillClimber(trials, search_splits, start)
        if max_templates:
            reduce_spec(climber, space, max_templates)
        baseline_index = len(climber.history) - 1  # the first candidate within `max_templates`
        trials.deadline, is_finished = (
            start_time + 60 * minutes * (1 - _EVALUATION_TIME_FRACTION),
            False,
        )
        with contextlib.suppress(DeadlineExceededError):
            run_search(climber, space)
            is_finished = True
    # Open a new executor, because the deadline may have stopped the first workers in mid-run.
    with open_executor(job_count, scheduler) as execute_runs:
        held_out_trials = TrialRunner(execute_runs, run_store, scheme, discard_progress)
        result = _evaluate_on_held_out(
            climber, baseline_index, held_out_trials, held_out, is_finished
        )
    if run_store:
        write_report(run_store, result)
    return result


def _evaluate_on_held_out(
    climber: HillClimber,
    baseline_index: int,
    trials: TrialRunner,
    held_out: DataSplit,
    is_finished: bool,
) -> TuningResult:
    """Score a sample of the accepted steps on `held_out`, and build the result.

    Only the baseline and the last step decide the result. Selecting among more steps would bias the
    held-out score.
    """
    history = climber.history
    spaced_indices = (
        np.linspace(0, len(history) - 1, _MAX_EVALUATED_STEPS).round().astype(int).tolist()
    )
    step_indices = sorted({baseline_index, *spaced_indices})
    step_outcomes = trials.score_candidates(
        [history[index].candidate for index in step_indices], [held_out]
    )
    outcomes = dict(zip(step_indices, step_outcomes, strict=True))
    for [outcome] in step_outcomes:
        if outcome.status != OK:
            raise UserError(f"evaluation on the held-out trees failed: {outcome.cause}")
    changes = [
        EvaluatedChange(
            step.description,
            step.las,
            compute_las(outcomes[index]) if index in outcomes else None,
            len(step.candidate.templates),
        )
        for index, step in enumerate(history)
    ]
    gain = estimate_gain(
        collect_arc_counts([outcomes[baseline_index]]),
        collect_arc_counts([outcomes[len(history) - 1]]),
    )
    best_candidate = history[-1 if gain.las > 0 else baseline_index].candidate
    word_count = held_out.data.test.word_count
    return TuningResult(
        best_candidate.full_config,
        changes,
        baseline_index,
        gain,
        word_count,
        climber.candidate_count,
        is_finished,
    )


def _make_tuning_splits(
    config: TrainingConfig,
    treebank: Source,
    dev: Source | None,
    helper: Source | None,
    fold_count: int,
    search_on: str,
) -> tuple[list[DataSplit], DataSplit]:
    """Return the splits of `treebank` for the search, and the split for held-out evaluation."""
    if search_on == "dev" and dev is None:
        raise UserError("--search-on dev requires --dev FILE")
    _, trees, helper_trees, held_out = TrainingDataReader(config).read_training_data(
        treebank, dev, helper
    )
    if held_out is None:
        trees, held_out = split_fold_treebanks(trees, _HELD_OUT_FOLD_COUNT)[-1]
    else:
        held_out = remove_dev_overlap(held_out, trees)
    helper_trees = remove_overlap(helper_trees, held_out) or None
    if search_on == "dev":
        search_half, held_out = split_fold_treebanks(held_out, 2)[-1]
        pairs = [(trees, search_half)]
    else:
        pairs = split_fold_treebanks(trees, fold_count)
    *search_splits, held_out_split = (
        DataSplit("", RunData(train, test, None, helper_trees), [len(train)], None, [])
        for train, test in [*pairs, (trees, held_out)]
    )
    return search_splits, held_out_split
