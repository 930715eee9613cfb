"""Restore a parser from its model file."""

import io
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from pluggable_parser.core.files import File
from pluggable_parser.errors import ModelError
from pluggable_parser.pipeline.parser import Parser
from pluggable_parser.pipeline.storage.model_file import deserialize_model
from pluggable_parser.pipeline.storage.provenance import validate_training_metadata
from pluggable_parser.pipeline.storage.stage_registry import restore_stage
from pluggable_parser.treebank.formats.streams import get_file_name
from pluggable_parser.treebank.sources import is_file


def read_model(path: File | bytes, trusted: Collection[str] = ()) -> Parser:
    """Return the parser in the model file `path`. The arguments are those of `load`."""
    trusted = [trusted] if isinstance(trusted, str) else trusted
    if isinstance(path, bytes | bytearray | memoryview):
        return _restore_parser(bytes(path), trusted)
    if isinstance(path, io.TextIOBase) or not is_file(path):
        raise ModelError(f"path must be a path, bytes or a file opened with 'rb', got {path!r:.80}")
    try:
        content: Any = (
            Path(path).read_bytes() if isinstance(path, str | os.PathLike) else path.read()
        )
        return _restore_parser(content, trusted)
    except OSError as error:
        raise ModelError(f"cannot read {get_file_name(path)}: {error.strerror}") from error
    except ModelError as error:
        raise ModelError(f"{get_file_name(path)}: {error}") from error.__cause__


def _restore_parser(content: bytes, trusted: Collection[str]) -> Parser:
    try:
        stored = deserialize_model(content)
        stages = tuple(restore_stage(stage, trusted) for stage in stored["stages"])
        return Parser(stages, validate_training_metadata(stored["training"]))
    except ModelError:
        raise
    except Exception as error:  # a corrupt file can raise almost any exception
        raise ModelError(f"the model is corrupt or truncated ({error!s:.200})") from error
