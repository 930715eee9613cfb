"""Detect stored state that would reach scikit-learn, and so requires `--trust sklearn`.

scikit-learn's compiled code indexes with an estimator's attributes without bounds checks. Those
attributes are private and change between releases, so loading cannot validate all of them.
"""

import io
import json
import zipfile
from collections.abc import Collection
from typing import Any

import numpy as np

from pluggable_parser.core.arrays import Array, require, validate_array
from pluggable_parser.core.registry import SCIKIT_LEARN, make_untrusted_error

# These define `BaseEstimator`, the mixins and their bases, none of which has fitted state.
_INTERFACE_MODULES = ("sklearn.base", "sklearn.utils.")
# These skops loaders construct a scikit-learn extension type.
_SKLEARN_LOADERS = ("TreeNode", "LossNode")


def has_sklearn_type(skops_bytes: Array) -> bool:
    """Return whether `skops_bytes` holds a scikit-learn type. No object is constructed."""
    matches = []

    def inspect_node(node: dict[str, Any]) -> dict[str, Any]:
        package = str(node.get("__module__")).partition(".")[0]
        matches.append(package == SCIKIT_LEARN or node.get("__loader__") in _SKLEARN_LOADERS)
        return node

    json.loads(
        read_schema(validate_array("skops", skops_bytes, np.uint8).tobytes()),
        object_hook=inspect_node,
    )
    return any(matches)


def read_schema(content: bytes) -> bytes:
    """Return the JSON schema of the skops archive `content`, which must be uncompressed."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        total_size = sum(member.file_size for member in archive.infolist())
        require(
            total_size <= len(content),
            f"the skops archive of {len(content)} bytes is compressed from {total_size}",
        )
        return archive.read("schema.json")


def check_sklearn_trust(cls: object, trusted: Collection[str]) -> None:
    """Raise `ModelError` if `cls` is a scikit-learn estimator and `trusted` lacks sklearn."""
    modules = (base.__module__ for base in getattr(cls, "__mro__", ()))
    if SCIKIT_LEARN not in trusted and any(
        module.startswith("sklearn.") and not module.startswith(_INTERFACE_MODULES)
        for module in modules
    ):
        raise make_untrusted_error([SCIKIT_LEARN])
