"""Exception classes. The command line prints a `UserError` without a traceback."""

import difflib
from collections.abc import Iterable


class UserError(ValueError):
    """An option, file or model is invalid. The message names the cause.

    This is the base class of `InputError`, `SpecError` and `ModelError`.

    Example:
        >>> import pluggable_parser as pp
        >>> try:
        ...     pp.TrainingConfig(sentences=0)
        ... except pp.UserError as error:
        ...     print(error)
        sentences must be an integer >= 1, got 0
    """


class InputError(UserError):
    """Input sentences cannot be read, trained on, parsed or scored.

    Example:
        >>> import io
        >>> import pluggable_parser as pp
        >>> try:
        ...     list(pp.read(io.StringIO("Dogs bark.")))
        ... except pp.InputError as error:
        ...     print("line 1" in str(error))
        True
    """


class SpecError(UserError):
    """A feature spec is invalid: for example, a template names an unknown attribute.

    Example:
        >>> import pluggable_parser as pp
        >>> from pluggable_parser import sample
        >>> try:
        ...     pp.train(sample.TRAIN, features=["s0.colour"], sentences=30)
        ... except pp.SpecError as error:
        ...     print("colour" in str(error))
        True
    """


class ModelError(UserError):
    """A model cannot be saved or loaded: for example, its file is corrupt or untrusted.

    Example:
        >>> import pluggable_parser as pp
        >>> try:
        ...     pp.load(b"not a model")
        ... except pp.ModelError:
        ...     print("invalid model")
        invalid model
    """


class UnknownOptionError(UserError, TypeError):
    """A keyword argument is unknown. It is also a `TypeError`, as for any Python function."""


class PluginError(RuntimeError):
    """A plug-in raised an exception, which is available as `__cause__`.

    Example:
        >>> import pluggable_parser as pp
        >>> from pluggable_parser import sample
        >>> class Unfinished:
        ...     def fit(self, X, y):
        ...         raise NotImplementedError("fit")
        ...
        ...     def predict(self, X):
        ...         return [0] * X.shape[0]
        >>> try:
        ...     pp.train(sample.TRAIN, classifier=Unfinished, sentences=30)
        ... except pp.PluginError as error:
        ...     print(repr(error.__cause__))
        NotImplementedError('fit')
    """


def format_unknown_name(kind: str, name: str, valid_names: Iterable[str]) -> str:
    """Return the error message for an unknown `name`, with its closest match in `valid_names`."""
    names = list(valid_names)
    close_matches = difflib.get_close_matches(name.lower(), names, n=1)
    hint = f" Did you mean {close_matches[0]!r}?" if close_matches else ""
    return f"unknown {kind} {name!r}.{hint} Valid names: {', '.join(names) or 'none'}"


def make_missing_extra_error(feature: str, extra: str) -> UserError:
    """Return the error for a `feature` whose optional dependencies, `extra`, are not installed."""
    return UserError(
        f"{feature} needs the `{extra}` extra. In pluggable-parser's source directory, run: "
        f"pip install '.[{extra}]'"
    )
