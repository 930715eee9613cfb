"""Read an experiment design from a TOML file."""

from pathlib import Path
from typing import Any

from pluggable_parser.core.files import PathLike
from pluggable_parser.core.parameters import read_toml
from pluggable_parser.errors import UserError
from pluggable_parser.experiments.runner.design import ExperimentDesign
from pluggable_parser.stages.options import from_toml_value
from pluggable_parser.ud import is_ud_name

# These keys are mutually exclusive: overriding one removes the other from the file's options.
_EXCLUSIVE_KEYS = {"step": "sizes", "sizes": "step"}


def read_design(
    path: PathLike, data: PathLike | None, overrides: dict[str, Any]
) -> ExperimentDesign:
    """Read the experiment file `path`, and apply `overrides` to its keys.

    Treebank paths are relative to `data`, or to the file's directory if `data` is None. Spec and
    plug-in paths are always relative to the file's directory.
    """
    base_directory, options = Path(path).parent, read_toml(path)
    try:
        options = _resolve_data_paths(
            from_toml_value(options, base_directory), Path(data or base_directory)
        )
        for key in overrides:
            options.pop(_EXCLUSIVE_KEYS.get(key, key), None)
        return ExperimentDesign.from_options(options | overrides)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def read_config_path(path: PathLike) -> PathLike | None:
    """Return the path of the training configuration that the experiment file `path` names."""
    config: PathLike | None = from_toml_value(read_toml(path), Path(path).parent).get("config")
    return config


def _resolve_data_paths(value: Any, data_directory: Path, key: str = "") -> Any:
    """Resolve the treebank paths in `value`, the TOML value of `key`, against `data_directory`."""
    if isinstance(value, list):
        return [_resolve_data_paths(item, data_directory, key) for item in value]
    if isinstance(value, dict) and key in ("", "treebanks"):
        return {
            name: _resolve_data_paths(item, data_directory, name) for name, item in value.items()
        }
    if key not in ("treebanks", "train", "test", "dev", "helper"):
        return value
    if not isinstance(value, str):
        raise UserError(f"{key} must be a file path or a list of file paths, got {value!r}")
    return value if is_ud_name(value) else data_directory / value
