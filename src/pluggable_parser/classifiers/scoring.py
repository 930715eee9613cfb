"""Fit any classifier and wrap it in a scorer, which maps feature ids to a score for each class.

Decoders use only the scorer interface, `compute_scores`, so they work with every classifier.
"""

import contextlib
import math
import threading
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pluggable_parser.classifiers import CLASSIFIERS
from pluggable_parser.classifiers.linear import LinearScorer
from pluggable_parser.classifiers.matrices import FeatureLayout
from pluggable_parser.classifiers.protocol import (
    FitContext,
    fit_copy,
    is_parallel,
    wrap_plugin_errors,
)
from pluggable_parser.classifiers.storage import deserialize_classifier, serialize_classifier
from pluggable_parser.core.arrays import (
    Array,
    Floats,
    SerializedState,
    compute_offsets,
    require,
    validate_array,
)
from pluggable_parser.core.parallel.workers import WorkerProcess, distribute_tasks
from pluggable_parser.core.progress import discard_progress

SCORE_METHODS = ("decision_function", "predict_proba")

_SAMPLE_ROW_COUNT = 500
_MAX_SCORE = 1e30
_TIE_BREAK_WEIGHT = 1e-6


class TrainingExamples(NamedTuple):
    """The training data of one decision."""

    ids: Array  # [example, column]: feature ids
    y: Array  # [example]: classes, numbered from 0 without gaps
    layout: FeatureLayout
    prior: Floats  # [class]: from 0 to 1; ranks the classes that the classifier leaves tied
    vector_rows: Array | None = None  # [example, addressed word], if the layout has vectors

    def sample_rows(self) -> TrainingExamples:
        """Return at most `_SAMPLE_ROW_COUNT` evenly spaced examples."""
        rows = np.arange(0, len(self.ids), math.ceil(len(self.ids) / _SAMPLE_ROW_COUNT))
        vector_rows = None if self.vector_rows is None else self.vector_rows[rows]
        return self._replace(ids=self.ids[rows], y=self.y[rows], vector_rows=vector_rows)


class EstimatorScorer:
    """Scores rows by building `X` and calling the fitted classifier.

    `method` is one of `SCORE_METHODS`, or empty if the classifier only predicts. With
    `needs_predict`, `predict` is called too, and its class is given the highest score.
    """

    def __init__(
        self,
        classifier: Any,
        layout: FeatureLayout,
        prior: Floats,
        method: str,
        needs_predict: bool,
    ) -> None:
        self.classifier = classifier
        self.layout = layout
        self.prior = prior
        self.method = method
        self.needs_predict = needs_predict
        self._lock = None if is_parallel(classifier) else threading.Lock()

    @property
    def settings_used(self) -> dict[str, float | int]:
        return _get_settings_used(self.classifier)

    def compute_scores(self, ids: Array, vector_rows: Array | None = None) -> Floats:
        """Return the scores of `ids[row, column]`, as `[row, class]`."""
        X = self.layout.build_matrix(self.classifier, ids, vector_rows)
        with self._lock or contextlib.nullcontext():
            if self.method:
                scores = compute_class_scores(self.classifier, self.method, X, len(self.prior))
            else:
                scores = np.zeros((len(ids), len(self.prior)), np.float32)
            if self.method != "decision_function":
                scores += _TIE_BREAK_WEIGHT * self.prior
            if self.needs_predict:
                predictions = predict_classes(self.classifier, X, len(self.prior))
                top_score = np.nextafter(scores.max(axis=1), np.inf) if self.method else 1
                scores[np.arange(len(ids)), predictions] = top_score
        return scores

    def __reduce__(self) -> tuple[object, ...]:
        arguments = self.classifier, self.layout, self.prior, self.method, self.needs_predict
        return EstimatorScorer, arguments  # the lock cannot be pickled

    def stored(self) -> SerializedState:
        return {
            "kind": "estimator",
            "classifier": serialize_classifier(self.classifier),
            "prior": self.prior,
            "method": self.method,
            "needs_predict": self.needs_predict,
        }


class ScorerGroup:
    """Several scorers that read the same features, with their classes concatenated."""

    method = "group"  # not empty, because its scorers give scores of some kind
    settings_used: ClassVar[dict[str, float]] = {}

    def __init__(self, scorers: Sequence[Scorer], class_counts: Sequence[int]) -> None:
        self.scorers, self.class_counts = scorers, class_counts

    def compute_scores(self, ids: Array, vector_rows: Array | None = None) -> Floats:
        pairs = zip(self.scorers, self.class_counts, strict=True)
        return np.hstack(
            [scorer.compute_scores(ids, vector_rows)[:, :count] for scorer, count in pairs]
        )

    def stored(self) -> SerializedState:
        return {
            "kind": "group",
            "scorers": [scorer.stored() for scorer in self.scorers],
            "classes": np.array(self.class_counts, np.int32),
        }


type Scorer = LinearScorer | EstimatorScorer | ScorerGroup


def is_fork_safe(scorer: Scorer) -> bool:
    """Return whether `scorer` runs only built-in code; a plug-in may use any library."""
    if isinstance(scorer, LinearScorer):
        return True
    if isinstance(scorer, ScorerGroup):
        return all(map(is_fork_safe, scorer.scorers))
    nested_scorers = getattr(scorer.classifier, "scorers_", ())
    return CLASSIFIERS.is_built_in(type(scorer.classifier)) and all(
        map(is_fork_safe, nested_scorers)
    )


def concatenate_scorers(scorers: Sequence[Scorer], class_counts: Sequence[int]) -> Scorer:
    """Combine `scorers`. If all are linear, they become one table that is summed in one pass."""
    linear_scorers = [scorer for scorer in scorers if isinstance(scorer, LinearScorer)]
    if len(linear_scorers) == len(scorers):
        return LinearScorer.concatenate_classes(linear_scorers)
    return ScorerGroup(scorers, class_counts)


def train_scorer(prototype: Any, examples: TrainingExamples, context: FitContext) -> Scorer:
    """Fit a copy of `prototype` to `examples`, and return the fastest equivalent scorer.

    That is a `LinearScorer` if the classifier's `coef_` reproduces `predict` on a sample of rows.
    """
    y, layout, prior, sample = examples.y, examples.layout, examples.prior, examples.sample_rows()
    class_count = len(prior)
    if class_count < 2 or not layout.feature_count:
        return LinearScorer(np.zeros((layout.feature_count, class_count)), prior)
    context = replace(context, templates=layout.get_template_columns(prototype))
    X = layout.build_matrix(prototype, examples.ids, examples.vector_rows)
    del examples  # the ids are as large as the matrix, and the fit needs the memory
    classifier = fit_copy(prototype, X, y, context)

    X = layout.build_matrix(classifier, sample.ids, sample.vector_rows)
    predictions = predict_classes(classifier, X, class_count)
    if not getattr(classifier, "nominal", False):
        linear = LinearScorer.from_estimator(classifier, layout.feature_count, class_count)
        if linear and _matches_predictions(
            linear.compute_scores(sample.ids)[:, :class_count], predictions
        ):
            linear.settings_used = _get_settings_used(classifier)
            return linear
    for method in SCORE_METHODS:
        if hasattr(classifier, method) and hasattr(classifier, "classes_"):
            if method == "decision_function" and class_count > 2 and _is_one_vs_one(classifier):
                continue
            scores = compute_class_scores(classifier, method, X, class_count)
            needs_predict = bool((scores.argmax(axis=1) != predictions).any())
            return EstimatorScorer(classifier, layout, prior, method, needs_predict)
    return EstimatorScorer(classifier, layout, prior, method="", needs_predict=True)


def train_scorers(
    prototype: Any, problems: list[tuple[TrainingExamples, FitContext]], jobs: int
) -> list[Scorer]:
    """Call `train_scorer` on each of `problems`, in `jobs` processes.

    Threads would share LIBLINEAR's `rand()`. This clears `problems`, so that each fit can free its
    examples.
    """
    sizes = [examples.ids.size + 1 for examples, _ in problems]
    pending_examples = {task: examples for task, (examples, _) in enumerate(problems)}
    contexts = [context for _, context in problems]
    problems.clear()

    def train_locally(task: int) -> Scorer:
        context, weight, reported_fractions = contexts[task], sizes[task] / sum(sizes), []

        def report_progress(fraction: float) -> None:
            reported_fractions.append(fraction)
            context.advance(weight * fraction)

        task_context = replace(context, advance=report_progress)
        scorer = train_scorer(prototype, pending_examples.pop(task), task_context)
        report_progress(1 - sum(reported_fractions))
        return scorer

    def train_in_worker(worker: WorkerProcess, task: int) -> Scorer:
        examples, context = pending_examples.pop(task), contexts[task]
        worker_context = replace(context, jobs=1, advance=discard_progress)
        scorer = worker.submit_task(train_scorer, prototype, examples, worker_context).result()
        context.advance(sizes[task] / sum(sizes))
        return scorer

    # Largest first: the longest fit must not be the last to start.
    tasks = sorted(pending_examples, key=lambda task: -sizes[task])
    jobs = jobs if is_parallel(prototype) else 1
    scorers = distribute_tasks(tasks, train_locally, train_in_worker, jobs)
    return [scorers[task] for task in sorted(scorers)]


def deserialize_scorer(
    stored: SerializedState, layout: FeatureLayout, class_count: int, trusted: Collection[str]
) -> Scorer:
    """Validate `stored` against `layout` and `class_count`, and rebuild the scorer."""
    kind = stored["kind"]
    if kind == "linear":
        return LinearScorer.restore(stored, layout.feature_count, class_count)
    if kind == "group":
        counts = validate_array(
            "classes", stored["classes"], np.int32, value_range=(1, class_count + 1)
        ).tolist()
        require(
            sum(counts) == class_count,
            f"classes sums to {sum(counts)}, expected class_count={class_count}",
        )
        scorers = [
            deserialize_scorer(stored_scorer, layout, count, trusted)
            for stored_scorer, count in zip(stored["scorers"], counts, strict=True)
        ]
        return ScorerGroup(scorers, counts)
    require(kind == "estimator", f"scorer kind is {kind!r}, expected linear, group or estimator")
    method = stored["method"]
    require(
        method in ("", *SCORE_METHODS),
        f"scorer method is {method!r}, expected '' or one of {SCORE_METHODS}",
    )
    classifier = deserialize_classifier(stored["classifier"], trusted)
    prior = validate_array("prior", stored["prior"], np.float32, (class_count,))
    scorer = EstimatorScorer(classifier, layout, prior, method, stored["needs_predict"])
    # Score one row, so that a classifier that does not match `layout` fails during loading.
    first_ids = np.where(layout.counts, compute_offsets(layout.counts)[:-1] + 1, 0)
    scorer.compute_scores(first_ids.astype(np.uint32)[None, layout.template_indices])
    return scorer


def predict_classes(classifier: Any, X: Any, class_count: int) -> Array:
    """Return `classifier.predict(X)`, after validating its length and values."""
    with wrap_plugin_errors(type(classifier), "predict"):
        predictions = np.asarray(classifier.predict(X)).reshape(-1)
        if len(predictions) != X.shape[0] or not np.isin(predictions, range(class_count)).all():
            raise ValueError(
                f"predict must return a class from 0 to {class_count - 1} for each row of X "
                f"({X.shape[0]} rows), got {len(predictions)} values: {predictions[:5].tolist()}"
            )
    return predictions.astype(np.intp)


def compute_class_scores(classifier: Any, method: str, X: Any, class_count: int) -> Floats:
    """Call `method` on `X`, and return finite scores as `[row, class]`, in class order."""
    with wrap_plugin_errors(type(classifier), method):
        output = np.asarray(getattr(classifier, method)(X), np.float64)
        columns = np.asarray(classifier.classes_, np.intp)
        if len(columns) == 2 and output.size == X.shape[0]:  # the margin of a binary classifier
            output = np.column_stack([-output, output]) / 2
        if output.shape != (X.shape[0], len(columns)):
            raise ValueError(
                f"{method} must return a column for each of classes_: got shape {output.shape}, "
                f"expected {(X.shape[0], len(columns))}"
            )
        scores = np.full((X.shape[0], class_count), -_MAX_SCORE, np.float32)
        scores[:, columns] = np.fmin(np.fmax(output, -_MAX_SCORE), _MAX_SCORE)
    return scores


def _get_settings_used(classifier: Any) -> dict[str, float | int]:
    """Return the values that a built-in `classifier` inferred for the settings left at `None`."""
    return getattr(classifier, "settings_used_", {})


def _matches_predictions(scores: Floats, predictions: Array) -> bool:
    """Return whether `scores` selects `predictions`, except for near ties changed by rounding."""
    gaps = scores.max(axis=1) - scores[np.arange(len(scores)), predictions]
    return bool(gaps.max() < 1e-3 and (scores.argmax(axis=1) == predictions).mean() >= 0.98)


def _is_one_vs_one(classifier: Any) -> bool:
    """Return whether `classifier.decision_function` has a column for each pair of classes."""
    settings = classifier.get_params() if hasattr(classifier, "get_params") else {}
    return any(
        key.endswith("decision_function_shape") and settings[key] == "ovo" for key in settings
    )
