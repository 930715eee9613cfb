"""Plan and execute runs. A run trains one parser, parses the test set and scores the result."""

import functools
import gzip
import hashlib
import io
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from pluggable_parser import sample
from pluggable_parser.classifiers import CLASSIFIERS
from pluggable_parser.errors import PluginError, UserError
from pluggable_parser.evaluation.alignment import Alignment
from pluggable_parser.evaluation.gold_data import read_gold, read_predictions
from pluggable_parser.evaluation.replications import SentenceCounts
from pluggable_parser.evaluation.significance import score_by_sentence
from pluggable_parser.experiments.runner.design import ExperimentDesign
from pluggable_parser.experiments.runner.portable import PortableValue
from pluggable_parser.experiments.runner.setups import Setup
from pluggable_parser.experiments.runner.splits import DataSplit, RunData
from pluggable_parser.pipeline.parser import Parser
from pluggable_parser.pipeline.training import (
    make_text_trainers,
    make_trainer,
    train,
)
from pluggable_parser.pipeline.training_data import TrainingDataReader
from pluggable_parser.stages.options import TrainingConfig
from pluggable_parser.transitions import DEFAULT_SYSTEM, SYSTEMS
from pluggable_parser.treebank.corpus import Treebank
from pluggable_parser.treebank.formats.writer import serialize_treebank
from pluggable_parser.treebank.running_text import to_raw_text
from pluggable_parser.version import __version__

OK, FAILED, TIMED_OUT, KILLED = "ok", "failed", "timeout", "killed"

_MIN_TIMED_SECONDS = 0.15
_WARM_UP_SENTENCES = 20
_WARM_UP_CLASSIFIER = "linearsvm"


@dataclass(frozen=True)
class Task:
    """What a worker needs to execute a run, except the data, which many runs share."""

    config: TrainingConfig  # without the options that are in `choices`
    choices: dict[str, PortableValue]
    scheme: str
    scores_only: bool = False  # skip the repeated timing, and do not keep the parse


@dataclass(frozen=True, eq=False)
class Run:
    """One cell of the grid: a data split, a setup, a training size and a seed."""

    split: DataSplit
    setup: Setup
    size: int
    seed: int
    task: Task

    @property
    def sentence_count(self) -> int:
        return int(self.task.config.sentences or len(self.split.data.train))

    @functools.cached_property
    def cache_key(self) -> str:
        """A hash of everything that can affect the scores. It does not depend on display names."""
        fingerprints = self.split.fingerprint, self.setup.fingerprint
        identity = (
            __version__,
            fingerprints,
            self.task.config,
            self.task.scheme,
            self.task.scores_only,
        )
        return hashlib.sha256(repr(identity).encode()).hexdigest()[:20]

    def __str__(self) -> str:
        fold = f", fold {self.split.fold}" if self.split.fold else ""
        names = " ".join(filter(None, self.setup.names))
        size = f"{self.sentence_count:,} sentences"
        return f"{self.split.treebank}{fold}, {names}, {size}, seed {self.seed}"


@dataclass(frozen=True)
class RunOutcome:
    """The measurements of a finished run, or the `cause` of a failure."""

    status: str
    cause: str = ""
    uas: float | None = None
    las: float | None = None
    train_seconds: float | None = None
    words_per_second: float | None = None
    words: int | None = None  # the number of training words
    versions: dict[str, str] = field(default_factory=dict)  # library versions on the worker
    traceback: str = ""
    correct_counts: list[int] = field(default_factory=list)  # correct arcs per test sentence
    word_counts: list[int] = field(default_factory=list)  # gold + predicted words per sentence
    parse: bytes = b""  # gzipped CoNLL-U, which `RunStore` saves as a separate file


def collect_arc_counts(outcomes: Sequence[Sequence[RunOutcome]]) -> SentenceCounts:
    """Concatenate the folds of `outcomes[seed][fold]` into arrays of shape (seeds, sentences)."""
    correct_counts = [
        [count for fold in folds for count in fold.correct_counts] for folds in outcomes
    ]
    word_counts = [[count for fold in folds for count in fold.word_counts] for folds in outcomes]
    return SentenceCounts(np.array(correct_counts), np.array(word_counts))


def plan_runs(design: ExperimentDesign, splits: list[DataSplit], setups: list[Setup]) -> list[Run]:
    """Return one run per combination of `splits`, `setups`, and the sizes and seeds of `design`."""

    def make_run(split: DataSplit, setup: Setup, size: int, seed: int) -> Run:
        sentences = size if size < split.sizes[-1] else None
        config = replace(setup.config, sentences=sentences, seed=seed)
        return Run(split, setup, size, seed, Task(config, setup.choices, design.scheme))

    return [
        make_run(split, setup, size, seed)
        for split in splits
        for setup in setups
        for size in _list_sizes(split, setup)
        for seed in design.seeds
    ]


def _list_sizes(split: DataSplit, setup: Setup) -> list[int]:
    """Return the training sizes of `split`, capped at `setup.max_sentences`."""
    if not setup.max_sentences or setup.max_sentences >= split.sizes[-1]:
        return split.sizes
    return [*(size for size in split.sizes if size < setup.max_sentences), setup.max_sentences]


def load_kernels(task: Task) -> None:
    """Load or compile the numba kernels that `task` needs, so that its timings exclude that."""
    classifier, system, tagger = (
        task.choices[name].value for name in ("classifier", "system", "tagger")
    )
    _warm_up(
        _select_warm_up_classifier(classifier),
        system if system in SYSTEMS.built_in else DEFAULT_SYSTEM,
        _select_warm_up_classifier(tagger) if task.config.pipeline else None,
    )


def _select_warm_up_classifier(classifier: object) -> str:
    """Return `classifier`, or a fast substitute for a plug-in or network, which may be slow."""
    if isinstance(classifier, str) and classifier in (*CLASSIFIERS.built_in, "perceptron"):
        return classifier
    return _WARM_UP_CLASSIFIER


@functools.cache
def _warm_up(classifier: str, system: str, tagger: str | None) -> None:
    config = TrainingConfig(
        classifier=classifier, system=system, pipeline=bool(tagger), tagger=tagger
    )
    trees = read_gold(sample.TRAIN, TrainingDataReader(config).columns)
    trees = trees.select_sentences(np.arange(_WARM_UP_SENTENCES))
    train(trees, config=config, jobs=1, savable=False).predict(trees)


def execute_task(task: Task, data: RunData, temp_directory: Path) -> RunOutcome:
    """Train on `data.train`, then parse and score `data.test`. A failure becomes an outcome.

    Times are CPU time on one core, so other processes on the machine do not inflate them.
    """
    trees, test, dev, helper = data
    try:
        choices = {
            name: choice.resolve_value(temp_directory) for name, choice in task.choices.items()
        }
        if isinstance(system := choices["system"], type):
            SYSTEMS.registered[system.__qualname__] = system
            choices["system"] = system.__qualname__
        config = replace(task.config, **choices)
        # Import the classifiers before the timer starts.
        make_text_trainers(make_trainer(config))
        start_time = time.process_time()
        parser = train(trees, config=config, dev=dev, helper=helper, jobs=1, savable=False)
        train_seconds = time.process_time() - start_time
        parse_test_set = _parse_raw_text if config.pipeline else _parse_gold_words
        alignment, parse, parse_seconds = parse_test_set(parser, test, task.scores_only)
        scores, correct_counts, word_counts = score_by_sentence(alignment, task.scheme)
    except (Exception, SystemExit) as error:
        return make_failure_outcome(error)
    return RunOutcome(
        OK,
        uas=scores.uas,
        las=scores.las,
        train_seconds=round(train_seconds, 3),
        words_per_second=round(test.word_count / parse_seconds, 1),
        words=parser.training["words"],
        versions=parser.training["versions"],
        correct_counts=correct_counts.tolist(),
        word_counts=word_counts.tolist(),
        parse=b"" if task.scores_only else gzip.compress(parse, compresslevel=1, mtime=0),
    )


def make_failure_outcome(error: BaseException) -> RunOutcome:
    """Return a failed outcome with the first line of `error` and its traceback."""
    prefix = "" if isinstance(error, UserError | PluginError) else f"{type(error).__name__}: "
    cause = f"{prefix}{error}".partition("\n")[0].encode(errors="replace").decode()
    return RunOutcome(FAILED, cause, traceback="".join(traceback.format_exception(error)))


def _parse_gold_words(
    parser: Parser, test: Treebank, scores_only: bool
) -> tuple[Alignment, bytes, float]:
    """Parse the gold words of `test`. Return the alignment, the CoNLL-U and the CPU seconds."""
    if not scores_only:
        # Load the classifier's kernels before timing.
        parser.predict(test.select_sentences(np.arange(1)), force=True)
    arcs, seconds = _measure_cpu_time(lambda: parser.predict(test), scores_only)
    predictions = test.with_arcs(arcs)
    return (
        read_predictions(predictions, test),
        b"" if scores_only else serialize_treebank(predictions),
        seconds,
    )


def _parse_raw_text(
    parser: Parser, test: Treebank, scores_only: bool
) -> tuple[Alignment, bytes, float]:
    """Parse the raw text of `test`. Return the alignment, the CoNLL-U and the CPU seconds."""

    def parse_text(text: str) -> bytes:
        output = io.BytesIO()
        parser.parse_file(io.BytesIO(text.encode()), output, format="raw", jobs=1)
        return output.getvalue()

    parse_text(to_raw_text(test.select_sentences(np.arange(1))))  # loads the kernels
    text = to_raw_text(test)
    predictions, seconds = _measure_cpu_time(lambda: parse_text(text), scores_only)
    return read_predictions(io.BytesIO(predictions), test), predictions, seconds


def _measure_cpu_time[Parsed](
    parse: Callable[[], Parsed], skip_repeats: bool
) -> tuple[Parsed, float]:
    """Return the result of `parse()` and its minimum CPU time in seconds.

    Unless `skip_repeats` is set, the call is repeated until `_MIN_TIMED_SECONDS` have elapsed.
    """
    durations: list[float] = []
    while sum(durations) <= (0 if skip_repeats else _MIN_TIMED_SECONDS):
        start_time = time.process_time()
        predictions = parse()
        durations.append(time.process_time() - start_time)
    return predictions, min(filter(None, durations))
