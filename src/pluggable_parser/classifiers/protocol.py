"""The classifier protocol, and functions that construct, copy and fit any classifier.

A classifier needs `fit(X, y)` and `predict(X)`. `X` is a one-hot CSR matrix with 32-bit indices,
and `y` holds the classes 0, 1, 2..., at least two of them. It may also have:

- `decision_function(X)` or `predict_proba(X)`, with `classes_` for the order of the columns;
- `coef_` and `intercept_`, if it is linear: only those are then stored;
- a third parameter of `fit`, named `context`, which receives a `FitContext`;
- `nominal = True`, to receive `X` as a dense array of codes, one column for each template;
- `word_vectors = 32`, to receive that many dense columns for each addressed word, with `--vectors`;
- `compact = True`, to make the small `compact` feature spec its default;
- `parallel = True`, if it may be fitted in another process and called from several threads;
- `to_arrays()` and a class method `from_arrays(arrays)`, to be saved as a dict of plain arrays.
"""

import contextlib
import copy
import inspect
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pluggable_parser.classifiers import CLASSIFIERS
from pluggable_parser.core.arrays import Array
from pluggable_parser.core.parameters import check_number, to_builtin
from pluggable_parser.core.progress import ProgressCallback, discard_progress
from pluggable_parser.errors import PluginError, UserError, format_unknown_name

_FLAGS = ("nominal", "compact", "parallel", "word_vectors")


@dataclass(frozen=True)
class FitContext:
    """The optional third argument of a classifier's `fit`, passed as `context`.

    Attributes:
        seed: The random seed.
        jobs: The number of cores that the fit may use. Its result must not depend on this.
        templates: The columns of `X` that belong to each feature template, by template name.
        advance: A progress callback. Pass it the fraction of the work done since the previous
            call; the fractions sum to 1.
        minor: Whether errors of this decision rarely cause further errors, and so cost less. It
            is true for labels and false for moves.

    Example:
        >>> context = FitContext(seed=7, templates={"s0.tag": range(0, 17)})
        >>> context.seed, len(context.templates["s0.tag"])
        (7, 17)
    """

    seed: int = 0
    jobs: int = 1
    templates: Mapping[str, range] = field(default_factory=dict)
    advance: ProgressCallback = discard_progress
    minor: bool = False


def make_classifier(choice: object, settings: Mapping[str, Any] | None = None) -> Any:
    """Return an unfitted classifier with `settings` applied.

    `choice` is a name, an import path, a class or an instance. An instance is copied.
    """
    settings = to_builtin(dict(settings or {}))
    choice = CLASSIFIERS.find_class(choice) if isinstance(choice, str) else choice
    if isinstance(choice, type):
        _check_arguments(choice, settings)
        with wrap_plugin_errors(choice, "its constructor"):
            return choice(**settings)
    classifier = clone_classifier(choice)
    state = getattr(classifier, "__dict__", {})
    for name in state.keys() & inspect.signature(type(classifier)).parameters.keys():
        state[name] = to_builtin(state[name])
    if settings and hasattr(classifier, "get_params"):
        _check_setting_names(settings, classifier.get_params())
        classifier.set_params(**settings)
    elif settings:
        _reinitialize_classifier(classifier, settings)
    return classifier


def check_required_methods(classifier: object) -> None:
    """Raise a `UserError` if `classifier` lacks `fit` or `predict`."""
    for method in ("fit", "predict"):
        if not callable(getattr(classifier, method, None)):
            name = type(classifier).__name__
            raise UserError(
                f"a classifier must implement fit(X, y) and predict(X); {name} has no {method}"
            )


def get_vector_size(classifier: object) -> int:
    """Return the number of word-vector dimensions that `classifier` requests; `True` means all."""
    size = getattr(classifier, "word_vectors", 0)
    if size and getattr(classifier, "nominal", False):
        raise UserError(f"word_vectors={size!r} requires one-hot columns; remove `nominal = True`")
    if not isinstance(size, bool):
        check_number("word_vectors", size, 0, inclusive=True, integer=True)
    return sys.maxsize if size is True else int(size)


def is_parallel(classifier: Any) -> bool:
    """Return whether `classifier` may be fitted in a worker process and called concurrently."""
    if hasattr(classifier, "parallel") or not is_from_scikit_learn(classifier):
        return bool(getattr(classifier, "parallel", False))
    # A pipeline or an ensemble may contain third-party estimators and functions.
    values = classifier.get_params().values()
    return all(
        is_from_scikit_learn(value) for value in values if callable(getattr(value, "fit", value))
    )


def is_from_scikit_learn(instance: object) -> bool:
    return type(instance).__module__.startswith("sklearn.")


def get_parameter_defaults(cls: type) -> dict[str, Any]:
    """Return the default of each constructor parameter of `cls` that has one."""
    parameters = inspect.signature(cls).parameters.values()
    return {
        parameter.name: parameter.default
        for parameter in parameters
        if parameter.default is not parameter.empty
    }


def get_default_settings(choice: object) -> dict[str, Any]:
    """Return the constructor defaults of `choice`, which is a name, a class or an instance."""
    resolved_choice = CLASSIFIERS.find_class(choice) if isinstance(choice, str) else choice
    return get_parameter_defaults(
        resolved_choice if isinstance(resolved_choice, type) else type(resolved_choice)
    )


def clone_classifier(classifier: Any) -> Any:
    """Return an independent copy of `classifier`, including its protocol flags."""
    with wrap_plugin_errors(type(classifier), "being copied"):
        if hasattr(classifier, "__sklearn_clone__"):
            clone = classifier.__sklearn_clone__()  # copies only the constructor parameters
            flags = {name: value for name, value in vars(classifier).items() if name in _FLAGS}
            vars(clone).update(flags)
            return clone
        return copy.deepcopy(classifier)


def fit_copy(prototype: Any, X: Any, y: Array, context: FitContext) -> Any:
    """Fit and return a copy of `prototype`, which can then be reused for other decisions.

    Every scikit-learn `random_state` that is `None` is set to `context.seed`.
    """
    classifier = clone_classifier(prototype)
    with wrap_plugin_errors(type(classifier), "fit"):
        if hasattr(classifier, "get_params"):
            unseeded_parameters = [
                name
                for name, value in classifier.get_params().items()
                if name.rpartition("__")[2] == "random_state" and value is None
            ]
            if unseeded_parameters:
                classifier.set_params(**dict.fromkeys(unseeded_parameters, context.seed))
        if "context" in inspect.signature(classifier.fit).parameters:
            classifier.fit(X, y, context=context)
        else:
            classifier.fit(X, y)
    return classifier


@contextlib.contextmanager
def wrap_plugin_errors(cls: type, operation: str) -> Iterator[None]:
    """Re-raise an exception in the block as a `PluginError` that names `cls` and `operation`."""
    try:
        yield
    except UserError, PluginError, MemoryError:
        raise
    except Exception as error:
        if type(error).__name__ == "InvalidParameterError":  # scikit-learn's message is sufficient
            raise UserError(str(error)) from None
        message = (
            f"the classifier {cls.__name__} failed in {operation}: {type(error).__name__}: {error}"
        )
        if "dense data is required" in message:
            message += (
                " One-hot rows are too wide for a dense matrix: put TruncatedSVD before the "
                "classifier in a pipeline, or set `nominal = True` on it"
            )
        raise PluginError(message) from error


def _reinitialize_classifier(classifier: Any, changes: Mapping[str, Any]) -> None:
    """Apply `changes` by calling the constructor, which may validate or derive values."""
    cls = type(classifier)
    settings: dict[str, Any] = {}
    for name, parameter in inspect.signature(cls).parameters.items():
        if parameter.kind == parameter.VAR_KEYWORD:
            settings.update(getattr(classifier, name, {}))
        elif hasattr(classifier, name):
            settings[name] = getattr(classifier, name)
        elif name not in changes and parameter.kind != parameter.VAR_POSITIONAL:
            raise UserError(
                f"this {cls.__name__} has no attribute {name}, so that setting would be lost; "
                f"specify {name} explicitly in the settings"
            )
    settings.update(changes)
    _check_arguments(cls, settings)
    with wrap_plugin_errors(cls, "its constructor"):
        classifier.__init__(**settings)


def _check_arguments(cls: type, settings: Mapping[str, Any]) -> None:
    """Raise a `UserError` if the constructor of `cls` cannot be called with `settings`."""
    signature = inspect.signature(cls)
    if all(parameter.kind != parameter.VAR_KEYWORD for parameter in signature.parameters.values()):
        _check_setting_names(settings, signature.parameters)
    try:
        signature.bind(**settings)
    except TypeError as error:
        raise UserError(f"{cls.__name__}: {error}; pass it with --set KEY=VALUE") from None


def _check_setting_names(settings: Mapping[str, Any], valid_names: Mapping[str, Any]) -> None:
    for name in settings:
        if name not in valid_names:
            raise UserError(format_unknown_name("setting", name, valid_names))
