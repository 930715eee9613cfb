"""Universal Dependencies treebanks by name, as in `ud:en`: the catalogue, downloads and cache."""

from typing import TypeGuard

PREFIX = "ud:"


def is_ud_name(source: object) -> TypeGuard[str]:
    """Return whether `source` is a string such as `ud:en`. A `Path` is always a file."""
    return isinstance(source, str) and source.startswith(PREFIX)
