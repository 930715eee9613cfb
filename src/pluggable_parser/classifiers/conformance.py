"""Test a classifier on a small synthetic problem, to find its bugs before a long training run."""

import contextlib
import warnings
from typing import Any

import numpy as np

from pluggable_parser.classifiers import CLASSIFIERS
from pluggable_parser.classifiers.matrices import FeatureLayout
from pluggable_parser.classifiers.protocol import (
    FitContext,
    check_required_methods,
    get_vector_size,
    make_classifier,
)
from pluggable_parser.classifiers.scoring import (
    SCORE_METHODS,
    EstimatorScorer,
    Scorer,
    TrainingExamples,
    compute_class_scores,
    predict_classes,
    train_scorer,
)
from pluggable_parser.classifiers.storage import deserialize_classifier, serialize_classifier
from pluggable_parser.core.registry import SCIKIT_LEARN, get_local_import_path
from pluggable_parser.errors import ModelError, PluginError, UserError

_ROW_COUNT = 240
_VALUES_PER_TEMPLATE = 4
_MAX_VECTOR_SIZE = 300


def check_classifier(classifier: object) -> None:
    """Check that a classifier meets the parser's requirements, on a small synthetic problem.

    It must learn an easy problem with two classes and with three, accept rows with no known
    feature, give scores that agree with `predict`, be deterministic, and predict the same classes
    after saving and loading.

    Args:
        classifier: A class, an instance, a registered name or an import path.

    Raises:
        PluginError: If a check fails. The message says which.

    Example:
        >>> import pluggable_parser as pp
        >>> pp.check_classifier("linearsvm")
    """
    try:
        prototype = make_classifier(classifier)
        check_required_methods(prototype)
        for class_count in (3, 2):
            _check_predictions(prototype, _make_synthetic_examples(prototype, class_count))
        check_savable(prototype)
    except UserError as error:
        raise PluginError(str(error)) from error


def check_savable(prototype: Any) -> None:
    """Raise a `ModelError` if a fitted copy of `prototype` could not be saved and loaded."""
    if hasattr(prototype, "make_base_classifier"):
        return check_savable(prototype.make_base_classifier())
    if CLASSIFIERS.is_built_in(type(prototype)):
        return None
    examples, scorer = _make_synthetic_examples(prototype, 3), None
    # Settings that suit a treebank may fail on so few rows. The real fit reports any real error.
    with contextlib.suppress(PluginError, UserError), warnings.catch_warnings(action="ignore"):
        scorer = train_scorer(prototype, examples, FitContext())
    try:
        if isinstance(scorer, EstimatorScorer):
            _check_round_trip(scorer.classifier, examples)
        elif scorer is None and not hasattr(prototype, "to_arrays"):
            serialize_classifier(prototype)
    except ModelError as error:
        raise ModelError(f"{error}. To use it unsaved, call pp.train with savable=False") from error
    return None


def _check_predictions(prototype: Any, examples: TrainingExamples) -> None:
    """Fit `prototype` to `examples`, and raise a `PluginError` at the first failed check."""
    name, class_count = type(prototype).__name__, len(examples.prior)
    # The extra last row has no known feature.
    ids = np.vstack([examples.ids, np.zeros_like(examples.ids[:1])])

    def predict_rows(scorer: Scorer, rows: slice = slice(None)) -> Any:
        return scorer.compute_scores(ids[rows])[:, :class_count].argmax(axis=1)

    def check_condition(condition: object, message: str) -> None:
        if not condition:
            raise PluginError(f"with {class_count} classes, {name} {message}")

    scorer = train_scorer(prototype, examples, FitContext())
    predictions = predict_rows(scorer)
    accuracy = (predictions[:-1] == examples.y).mean()
    check_condition(
        accuracy >= 0.9,
        f"has accuracy {accuracy:.0%} where one feature determines the class, expected >= 90%",
    )
    check_condition(
        predict_rows(scorer, slice(1)) == predictions[0],
        "predicts a different class for a single row than for the same row in a batch",
    )
    check_condition(
        (predict_rows(train_scorer(prototype, examples, FitContext())) == predictions).all(),
        "is not deterministic: two fits predict different classes; seed it from context.seed",
    )
    if not isinstance(scorer, EstimatorScorer):
        return
    classifier = scorer.classifier
    X = examples.layout.build_matrix(prototype, examples.ids)
    predictions = predict_classes(classifier, X, class_count)
    if scorer.method:
        scores = compute_class_scores(classifier, scorer.method, X, class_count)
        check_condition(
            (scores.argmax(axis=1) == predictions).mean() >= 0.9,
            f"has a {scorer.method} that disagrees with predict; classes_ must be in column order",
        )
    for method in SCORE_METHODS:
        check_condition(
            hasattr(classifier, "classes_") or not hasattr(classifier, method),
            f"has {method} but no classes_, which must give the class of each column",
        )
    if not hasattr(prototype, "make_base_classifier"):  # `check_savable` tests a base classifier
        _check_round_trip(classifier, examples)


def _check_round_trip(classifier: Any, examples: TrainingExamples) -> None:
    """Raise a `ModelError` unless the fitted `classifier` predicts the same after reloading."""
    name, class_count = type(classifier).__name__, len(examples.prior)
    X = examples.layout.build_matrix(classifier, examples.ids)
    stored = serialize_classifier(classifier)
    expected = predict_classes(classifier, X, class_count)
    trusted = [SCIKIT_LEARN] + [
        get_local_import_path(reference)
        for reference in stored.get("types", {}).values()
        if "path" in reference
    ]
    try:
        loaded_classifier = deserialize_classifier(
            stored, trusted, type(classifier) if stored["class"] else None
        )
        actual = predict_classes(loaded_classifier, X, class_count)
    except Exception as error:
        raise ModelError(f"the classifier {name} cannot be loaded once saved: {error}") from error
    # If `predict` is random, it differs between any two calls, and saving is not the cause.
    if (actual != expected).any() and (
        predict_classes(classifier, X, class_count) == expected
    ).all():
        raise ModelError(
            f"the classifier {name} predicts different classes after saving and loading"
        )


def _make_synthetic_examples(prototype: Any, class_count: int) -> TrainingExamples:
    """Return examples of `class_count` classes: one template equals the class, two are random."""
    rng = np.random.default_rng(0)
    y = np.arange(_ROW_COUNT, dtype=np.int32) % class_count
    codes = np.column_stack([y, *rng.integers(_VALUES_PER_TEMPLATE, size=(2, _ROW_COUNT))])
    names = ["signal", "noise", "more noise"]
    layout = FeatureLayout(names, np.full(3, _VALUES_PER_TEMPLATE), np.arange(3, dtype=np.int32))
    ids = (codes + 1 + _VALUES_PER_TEMPLATE * np.arange(3)).astype(np.uint32)
    if size := min(get_vector_size(prototype), _MAX_VECTOR_SIZE):
        layout = layout._replace(vector_words=["s0"], vectors=np.ones((1, size), np.float32))
    return TrainingExamples(ids, y, layout, np.linspace(1, 0, class_count, dtype=np.float32))
