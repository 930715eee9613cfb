"""Find the code and files that a classifier depends on. A change to one invalidates its runs."""

import functools
import inspect
import os
from collections.abc import Iterator, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from pluggable_parser.classifiers import CLASSIFIERS
from pluggable_parser.classifiers.learners.split import Split
from pluggable_parser.classifiers.protocol import get_parameter_defaults
from pluggable_parser.core.files import PathLike, hash_file
from pluggable_parser.core.registry import get_plugin_file
from pluggable_parser.errors import UserError
from pluggable_parser.experiments.runner.portable import compute_code_fingerprint
from pluggable_parser.pipeline.training import get_trainer_class
from pluggable_parser.stages.options import TrainingConfig
from pluggable_parser.treebank.sources import filter_paths

Dependency = type | Path

# This subdirectory identifies an experiment's output directory, which changes with every run and is
# therefore never a dependency.
RUNS_DIRECTORY = "pparse-runs"


def iter_dependencies(classifier: Any, settings: Mapping[str, Any]) -> Iterator[Dependency]:
    """Yield the class of `classifier`, and the classes and paths that its `settings` refer to."""
    cls = type(classifier)
    parameters = inspect.signature(cls).parameters
    yield cls
    if type(classifier) is Split:
        yield from iter_dependencies(classifier.make_base_classifier(), classifier.settings or {})
    elif cls.__module__.startswith("pluggable_parser."):
        yield from _iter_references(
            [getattr(classifier, name) for name in _get_path_parameters(cls)]
        )
    else:
        # The user may have constructed the instance, so only its attributes reveal its settings.
        attributes = {
            name: value
            for name, value in getattr(classifier, "__dict__", {}).items()
            if name in parameters or isinstance(value, str | os.PathLike)
        }
        yield from _iter_references([get_parameter_defaults(cls) | dict(settings), attributes])


def find_config_inputs(config: TrainingConfig) -> list[PathLike]:
    """Return the files and directories that training with `config` reads, apart from treebanks.

    This imports the classifiers, so that `check_output_path` sees the modules that they import.
    """
    plug_ins = [config.classifier, config.tagger, config.system]
    inputs = filter_paths([config.tagger_features, config.vectors, config.from_model])
    inputs += filter_paths(get_plugin_file(name) for name in plug_ins if isinstance(name, str))
    classifier = get_trainer_class(config.classifier).settings_class or config.classifier
    inputs += _find_setting_inputs(classifier, config.parser_settings)
    if config.pipeline:
        inputs += _find_setting_inputs(config.tagger or "linearsvm", config.tagger_settings)
    return [*inputs, *find_spec_inputs(config.features)]


def find_spec_inputs(features: object = None) -> list[PathLike]:
    """Return the file that `features` names, if any, and the built-in specs it may extend."""
    built_in_files = [
        file
        for entry in resources.files("pluggable_parser.feature_specs").iterdir()
        for file in Path(str(entry)).glob("*.toml")
    ]
    is_built_in = features in [file.stem for file in built_in_files]
    return filter_paths([None if is_built_in else features, *built_in_files])


def _find_setting_inputs(classifier: Any, settings: Mapping[str, Any]) -> list[Path]:
    """Return the input paths among the `settings` of `classifier`."""
    if isinstance(classifier, str):
        classifier = CLASSIFIERS.find_class(classifier)
    is_built_in = isinstance(classifier, type) and classifier.__module__.startswith(
        "pluggable_parser."
    )
    if is_built_in and classifier is not Split:
        values = [settings.get(name) for name in _get_path_parameters(classifier)]
        return [path for path in _iter_references(values) if isinstance(path, Path)]
    # Any string may be a path here. Directories are excluded: `kernel=poly` with `-o poly/`.
    candidates = _iter_references([classifier, settings])
    return [path for path in candidates if isinstance(path, Path) and path.is_file()]


def _get_path_parameters(cls: type) -> list[str]:
    """Return the names of the constructor parameters of `cls` that are annotated as paths."""
    parameters = inspect.signature(cls).parameters.values()
    return [parameter.name for parameter in parameters if "PathLike" in str(parameter.annotation)]


def _iter_references(value: Any) -> Iterator[Dependency]:
    """Recursively yield the classes and existing paths that the setting `value` refers to."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from _iter_references(item)
    elif isinstance(value, type):
        yield value
    elif hasattr(value, "fit"):
        yield from iter_dependencies(value, {})
    # A string such as "/" or "." is far more likely to be a separator than a directory.
    elif isinstance(value, os.PathLike) or (isinstance(value, str) and value.strip("./")):
        path = get_plugin_file(str(value)) or Path(value)
        if os.path.isfile(path) or os.path.isdir(path):
            yield path


def compute_dependency_fingerprint(dependency: Dependency) -> list[object]:
    """Return a fingerprint of `dependency`: a class, a file or all files in a directory."""
    if isinstance(dependency, type):
        return compute_code_fingerprint(dependency)
    if dependency.is_dir():
        # A directory can be arbitrarily large, so its files are compared by size and time only.
        stats = {file.relative_to(dependency): file.stat() for file in _iter_files(dependency)}
        return [(str(file), stat.st_size, stat.st_mtime_ns) for file, stat in stats.items()]
    try:
        stat = dependency.stat()
        return [_hash_file_cached(dependency.resolve(), stat.st_size, stat.st_ctime_ns)]
    except OSError as error:
        raise UserError(f"cannot read {dependency}: {error.strerror}") from None


@functools.lru_cache
def _hash_file_cached(path: Path, *version: int) -> str:
    """Hash `path` once per `version`: a vector file is large, and every setup refers to it."""
    return hash_file(path)


def _iter_files(directory: Path) -> Iterator[Path]:
    """Yield the files under `directory`, skipping hidden, cache and experiment directories."""
    for parent, subdirectories, files in os.walk(directory):
        if RUNS_DIRECTORY in subdirectories:
            subdirectories.clear()
            continue
        subdirectories[:] = sorted(
            name for name in subdirectories if not name.startswith((".", "__pycache__"))
        )
        yield from filter(os.path.isfile, (Path(parent, name) for name in sorted(files)))
