"""Declare options and validate their values. `--help` imports this module, so it is lightweight."""

import dataclasses
import numbers
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from pluggable_parser.core.files import PathLike
from pluggable_parser.errors import UnknownOptionError, UserError, format_unknown_name

MAX_BEAM_WIDTH = 256


def make_option(
    default: Any, help: str, metavar: str = "", choices: Collection[str] = (), flag: str = ""
) -> Any:
    """Return a dataclass field that is also a command-line option, named `flag` or as the field."""
    metadata = {"help": help, "metavar": metavar, "choices": choices, "flag": flag}
    return dataclasses.field(default=default, metadata=metadata)


def build_options[Options](
    cls: type[Options], values: Mapping[str, Any], kind: str = "option"
) -> Options:
    """Instantiate the dataclass `cls` from `values`, in which `None` selects the default.

    `kind` is the term for a key in the error about an unknown key.
    """
    field_names = vars(cls)["__dataclass_fields__"]
    for key in values.keys() - field_names.keys():
        raise UnknownOptionError(format_unknown_name(kind, str(key), field_names))
    return cls(**{key: to_builtin(value) for key, value in values.items() if value is not None})


def check_options(options: Any) -> None:
    """Validate each field of the dataclass `options` that has choices, or is a bool or a str."""
    for field in dataclasses.fields(options):
        value = getattr(options, field.name)
        if choices := field.metadata.get("choices"):
            check_name(field.name.replace("_", "-"), value, choices)
        elif field.type is bool:
            check_choice(field.name, bool(value) if value in (0, 1) else value, (True, False))
        elif field.type is str:
            check_type(field.name, value, str, "a string")


def to_builtin(value: Any) -> Any:
    """Convert a NumPy scalar `value`, or those in a dict `value`, to built-in Python types."""
    if type(value) is dict:
        return {key: to_builtin(item) for key, item in value.items()}
    return value.item() if type(value).__module__ == "numpy" and not value.ndim else value


def check_number(
    name: str, value: object, minimum: float, *, inclusive: bool = False, integer: bool = False
) -> None:
    """Raise `UserError` unless `value` is a finite number > `minimum` (>= if `inclusive`)."""
    number_type = numbers.Integral if integer else numbers.Real
    if isinstance(value, number_type) and not isinstance(value, bool):
        number: Any = value
        if minimum < number < float("inf") or (inclusive and number == minimum):
            return
    if integer:
        constraint = f"an integer >= {minimum if inclusive else minimum + 1}"
    elif minimum == float("-inf"):
        constraint = "a finite number"
    else:
        constraint = f"a number {'>=' if inclusive else '>'} {minimum}"
    raise UserError(f"{name} must be {constraint}, got {value!r}")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Raise `UserError` unless `value` equals one of `choices` and has the same type."""
    value = to_builtin(value)
    if not any(type(value) is type(choice) and value == choice for choice in choices):
        is_bool = all(isinstance(choice, bool) for choice in choices)
        constraint = "a bool" if is_bool else f"one of {', '.join(map(repr, choices))}"
        raise UserError(f"{name} must be {constraint}, got {value!r}")


def check_name(kind: str, name: object, valid_names: Collection[str]) -> None:
    """Raise `UserError`, with the closest match, unless `name` is in `valid_names`."""
    if not isinstance(name, str) or name not in valid_names:
        raise UserError(format_unknown_name(kind, str(name), valid_names))


def check_type(name: str, value: object, expected_type: Any, description: str) -> None:
    """Raise `UserError` unless `value` is `None` or an instance of `expected_type`."""
    if value is not None and not isinstance(value, expected_type):
        raise UserError(f"{name} must be {description}, got {value!r}")


def check_beam(width: object) -> None:
    """Raise `UserError` unless `width` is `None` or a valid beam width."""
    if width is not None and (type(width) is not int or not 0 < width <= MAX_BEAM_WIDTH):
        raise UserError(f"beam must be an integer from 1 to {MAX_BEAM_WIDTH}, got {width!r}")


def read_toml(path: PathLike) -> dict[str, Any]:
    """Parse the TOML file at `path`, which may start with a byte-order mark."""
    try:
        return tomllib.loads(Path(path).read_bytes().decode("utf-8-sig"))
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid TOML in UTF-8: {error}") from None
