"""Expand settings whose values are lists into a grid of combinations."""

import itertools
from collections.abc import Mapping
from typing import Any

from pluggable_parser.errors import UserError

_SEQUENCE_TYPES = list, tuple


def get_sweep_values(
    settings: Mapping[str, Any], defaults: Mapping[str, Any]
) -> dict[str, list[Any]]:
    """Return the list of values to try for each key of `settings`.

    If a setting's value in `defaults` is a sequence, a flat sequence is a single value, and only a
    sequence of sequences is a sweep.
    """
    sweep_values = {}
    for key, value in settings.items():
        is_sweep = isinstance(value, _SEQUENCE_TYPES)
        if is_sweep and isinstance(defaults.get(key), _SEQUENCE_TYPES):
            is_sweep = bool(value) and all(isinstance(item, _SEQUENCE_TYPES) for item in value)
        if is_sweep and not value:
            raise UserError(
                f"the setting {key} has no values to try; to set it to an empty list, use [[]]"
            )
        sweep_values[key] = list(value) if is_sweep else [value]
    return sweep_values


def expand_grid(settings: Mapping[str, Any], defaults: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return one settings dict per combination of the swept values in `settings`."""
    values = get_sweep_values(settings, defaults)
    return [
        dict(zip(values, combination, strict=True))
        for combination in itertools.product(*values.values())
    ]
