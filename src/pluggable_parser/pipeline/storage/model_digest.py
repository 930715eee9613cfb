"""Identify a model by its content, whether it was loaded or trained in this process."""

import hashlib
import io
import json
import secrets
import zipfile
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pluggable_parser.errors import ModelError
from pluggable_parser.pipeline.storage.stage_registry import serialize_stage
from pluggable_parser.stages.stage import Stage
from pluggable_parser.version import __version__


def hash_stages(stages: Iterable[Stage]) -> str:
    """Return the SHA-256 of `stages` and the package version, which determine a parse."""
    try:
        stored = [*map(serialize_stage, stages)]
    except ModelError:  # a model that cannot be saved is identical only to itself
        return secrets.token_hex(32)
    return hashlib.sha256(json.dumps([__version__, _summarize_state(stored)]).encode()).hexdigest()


def _summarize_state(state: object) -> object:
    """Return `state` as JSON values, with a digest in place of each array's content."""
    match state:
        case np.ndarray():
            return [state.dtype.str, state.shape, hashlib.sha256(state.tobytes()).hexdigest()]
        case {"skops": np.ndarray() as archive, **other_items}:
            return [_summarize_skops(archive.tobytes()), _summarize_state(other_items)]
        case Mapping():
            return {key: _summarize_state(value) for key, value in state.items()}
        case list() | tuple():
            return [*map(_summarize_state, state)]
    return state


def _summarize_skops(content: bytes) -> object:
    """Return the schema of the skops archive `content`, without its memory addresses."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:

        def normalize_node(node: dict[str, Any]) -> dict[str, Any]:
            node.pop("__id__", None)
            if isinstance(member := node.get("file"), str):
                node["file"] = hashlib.sha256(archive.read(member)).hexdigest()
            return node

        return json.loads(archive.read("schema.json"), object_hook=normalize_node)
