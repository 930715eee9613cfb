"""`load`: return the parser for a model file or a `ud:` name."""

from collections.abc import Collection

from pluggable_parser.core.files import File
from pluggable_parser.errors import InputError, ModelError
from pluggable_parser.pipeline.model_reader import read_model
from pluggable_parser.pipeline.parser import Parser
from pluggable_parser.ud import is_ud_name


def load(path: File | bytes, *, trusted: Collection[str] = (), jobs: int | None = None) -> Parser:
    """Load a model.

    Args:
        path: A path, a file that is open in binary mode, or the content of a model file. A name
            such as `ud:en` is the default pipeline for that UD treebank, which is downloaded,
            trained and cached on first use.
        trusted: The plug-in classes that the model may import, as `module:Class` or
            `file.py:Class`, and `"sklearn"` if it may hold scikit-learn estimators.
        jobs: The number of cores on which a `ud:` name is trained; by default, all.

    Returns:
        The `pp.Parser` that was saved.

    Raises:
        ModelError: If the file is unreadable, corrupt, not a model or of a newer format, or if it
            needs a class that is not in `trusted`; or if a `ud:` name is unknown or its training
            data cannot be downloaded.

    Example:
        >>> import pluggable_parser as pp
        >>> from pluggable_parser import sample
        >>> content = pp.train(sample.TRAIN, sentences=30).to_bytes()
        >>> pp.load(content).info["sentences"]
        30
    """
    if not is_ud_name(path):
        return read_model(path, trusted)
    from pluggable_parser.pipeline.ud_models import fetch_model

    try:
        return read_model(fetch_model(path, jobs))
    except InputError as error:
        raise ModelError(str(error)) from None
