"""Array type aliases, and validation of stored arrays, since kernels do not check bounds."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

type Array = NDArray[Any]
type Ints = NDArray[np.int32]
type Floats = NDArray[np.float32]
type Bools = NDArray[np.bool_]
type Bytes = NDArray[np.uint8]

# The stored form of a model component: JSON values and arrays, nested in lists and dicts.
type SerializedState = dict[str, Any]


def require(condition: object, message: str) -> None:
    """Raise a `ValueError` if `condition` is false. `load` reports it as a corrupt model."""
    if not condition:
        raise ValueError(message)


def validate_array(
    name: str,
    array: object,
    dtype: DTypeLike,
    shape: tuple[int | None, ...] = (None,),
    value_range: tuple[int, int] | None = None,
) -> Array:
    """Return the stored `array`, or raise a `ValueError` that refers to it as `name`.

    It must have `dtype` and `shape`, in which `None` matches any length. Floats must be finite,
    and integers in `range(*value_range)`.
    """
    if not isinstance(array, np.ndarray):
        raise ValueError(f"{name} has type {type(array).__name__}, expected an array")
    if array.dtype != dtype:
        raise ValueError(f"{name} has dtype {array.dtype}, expected {np.dtype(dtype)}")
    sizes = zip(shape, array.shape, strict=False)
    if array.ndim != len(shape) or any(expected not in (None, size) for expected, size in sizes):
        raise ValueError(f"{name} has shape {array.shape}, expected {shape}")
    require(array.dtype.kind != "f" or np.isfinite(array).all(), f"{name} has NaN or infinity")
    if value_range and array.size:
        low, high = array.min(), array.max()
        require(
            value_range[0] <= low and high < value_range[1],
            f"{name} has values from {low} to {high}, expected range{value_range}",
        )
    return array


def validate_strings(name: str, strings: object) -> list[str]:
    """Return the stored `strings`, or raise a `ValueError` if it is not a list of `str`."""
    if not isinstance(strings, list) or not set(map(type, strings)) <= {str}:
        raise ValueError(f"{name} must be a list of strings, got {strings!r:.60}")
    return strings


def validate_cells(name: str, strings: object) -> list[str]:
    """Apply `validate_strings` to `strings`, and reject characters invalid in a CoNLL cell."""
    cells = validate_strings(name, strings)
    forbidden_characters = set("".join(cells)) & set("\t\n\r\0")
    require(
        not forbidden_characters,
        f"{name} contains {sorted(forbidden_characters)}, which is invalid in a CoNLL cell",
    )
    return cells


def compute_offsets(lengths: Array | list[int]) -> Ints:
    """Return the start offsets of consecutive segments with `lengths`, followed by their total."""
    offsets = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, out=offsets[1:])
    return offsets
