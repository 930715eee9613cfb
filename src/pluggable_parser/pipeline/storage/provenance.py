"""The training metadata in a model. It has file names, but never their directories."""

import os
import platform
import re
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pluggable_parser.classifiers import CLASSIFIERS
from pluggable_parser.classifiers.protocol import get_parameter_defaults
from pluggable_parser.core.arrays import require
from pluggable_parser.core.files import PathLike, hash_file
from pluggable_parser.errors import UserError
from pluggable_parser.stages.options import TAGGER_PREFIX
from pluggable_parser.transitions import SYSTEM_ALIASES
from pluggable_parser.ud import is_ud_name
from pluggable_parser.version import __version__

if TYPE_CHECKING:
    from pluggable_parser.stages.transition_parser.training.trainers import ParserTrainer

_LIBRARIES = ("numpy", "scipy", "numba", "liblinear-official", "scikit-learn")
_QUOTED_PATH = re.compile(r"(?<=')[^']*/[^']*(?=')")


def describe_training(trainer: ParserTrainer, tagger: Any = None) -> dict[str, Any]:
    """Return the configuration, and the learners' settings including defaults, as JSON values.

    `tagger` is the classifier of a pipeline's other stages.
    """
    options, learners, settings = dict(vars(trainer.config)), {"": trainer.learner}, {}
    if not trainer.settings_class:
        options["classifier"] = _get_classifier_name(trainer.learner)
    if tagger is not None:
        learners[TAGGER_PREFIX], options["tagger"] = tagger, _get_classifier_name(tagger)
    config = _to_json_value({key: value for key, value in options.items() if value is not None})
    config["system"] = SYSTEM_ALIASES.get(config["system"], config["system"])
    for prefix, learner in learners.items():
        for name, default in get_parameter_defaults(type(learner)).items():
            if hasattr(learner, name):
                settings[prefix + name] = value = _to_json_value(getattr(learner, name))
                # An estimator that was passed as an instance carries its own settings.
                if value != _to_json_value(default):
                    config["settings"][prefix + name] = value
    return {"config": config, "settings": settings}


def describe_files(paths: Iterable[PathLike]) -> list[dict[str, Any]]:
    """Return the name, size and SHA-256 of each regular file or `ud:` name in `paths`."""
    from pluggable_parser.ud.download import fetch_treebank

    return [
        {"name": _to_json_value(path.name), "bytes": path.stat().st_size, "sha256": hash_file(path)}
        for path in (fetch_treebank(name) if is_ud_name(name) else Path(name) for name in paths)
        if path.is_file()
    ]


def describe_ud_sources(file_names: Iterable[str]) -> dict[str, Any]:
    """Return the optional key `treebanks`: the licence and credit of each `ud:` name's treebank."""
    from pluggable_parser.ud.references import parse_reference

    sources = [parse_reference(name).describe_source() for name in file_names if is_ud_name(name)]
    unique_sources = {(source["name"], source["release"]): source for source in sources}
    return {"treebanks": list(unique_sources.values())} if sources else {}


def get_library_versions() -> dict[str, str]:
    versions = {"pluggable-parser": __version__, "python": platform.python_version()}
    return versions | {name: version(name) for name in _LIBRARIES}


def validate_training_metadata(training: dict[str, Any]) -> dict[str, Any]:
    """Check the metadata `training` from a model file, and return it."""
    config, tag_column, settings = training["config"], training["tag_column"], training["settings"]
    require(
        {"classifier", "system"} <= config.keys(),
        f"config must have classifier and system, got the keys {list(config)}",
    )
    require(tag_column in ("upos", "xpos"), f"tag_column must be upos or xpos, got {tag_column!r}")
    require(isinstance(settings, dict), f"settings must be a dict, got {type(settings).__name__}")
    charset = training.get("malt_output_charset", "utf-8")
    require(isinstance(charset, str), f"malt_output_charset must be a string, got {charset!r}")
    for file in training["files"]:
        require(
            file.keys() == {"name", "bytes", "sha256"},
            f"a training file must have name, bytes and sha256, got the keys {list(file)}",
        )
    for source in training.get("treebanks", []):
        require(
            source.keys() == {"name", "release", "licence", "credit", "url"},
            f"a treebank must have name, release, licence, credit and url, got {list(source)}",
        )
    return training


def check_not_training_file(destination: PathLike, training: Mapping[str, Any]) -> None:
    """Raise `UserError` if `destination` has the content of one of the files in `training`."""
    path = Path(destination)
    for file in training["files"]:
        has_same_size = path.is_file() and path.stat().st_size == file["bytes"]
        if has_same_size and hash_file(path) == file["sha256"]:
            raise UserError(f"{destination} is the model's training data; choose another output")


def _get_classifier_name(classifier: object) -> str:
    reference = CLASSIFIERS.make_reference(type(classifier))
    return reference["name"] or reference["path"]


def _to_json_value(value: object) -> Any:
    """Convert `value` to a JSON value, reducing each path in it to its last component."""
    if value is None or isinstance(value, bool | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(key): _to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_to_json_value, value))
    if not isinstance(value, str | os.PathLike):
        return _QUOTED_PATH.sub(lambda quoted: str(_to_json_value(quoted[0])), repr(value))[:200]
    text = os.fspath(value)
    # A slash may also be part of a name, such as an encoder's. A plug-in's path ends in `:Class`.
    if os.path.isabs(text) or os.path.exists(text) or ".py:" in text:
        text = os.path.basename(text.rstrip(os.sep))
    return text.encode(errors="replace").decode()  # a file's name need not be valid Unicode
