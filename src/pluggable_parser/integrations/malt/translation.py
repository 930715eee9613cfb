"""Translate the options of MaltParser's `-m learn` to those of `pparse train`."""

import json
import re
from pathlib import Path
from typing import Any

from pluggable_parser.errors import UserError
from pluggable_parser.features.malt_xml import ALGORITHMS, translate_feature
from pluggable_parser.features.spec import load_spec
from pluggable_parser.integrations.malt.request import MaltArguments
from pluggable_parser.transitions import make_system

ENCODINGS = ("none", "baseline", "head", "path", "head+path")

# Values of -gds: one classifier for the transition and the label, or separate classifiers.
_JOINT_DECISION = "t.trans+a.deprel"
_SEPARATE_DECISIONS = tuple(f"t.trans{mark}a.deprel" for mark in ",;#")
# Each `-lo` option maps to the name of its setting and MaltParser's default.
_LIBLINEAR = {"s": ("solver", 4), "c": ("C", 0.1), "e": ("tolerance", 0.1)}
_LIBSVM = {
    "t": ("kernel", 1),
    "d": ("degree", 2),
    "g": ("gamma", 0.2),
    "r": ("coef0", 0.0),
    "c": ("C", 1.0),
    "e": ("tolerance", 1.0),
}
# Options that have no effect at this value. `None` matches any value.
_IGNORED_OPTIONS: dict[str, dict[str, float | None]] = {
    "liblinear": {"B": -1, "q": None, "p": None},
    "libsvm": {"s": 0, "b": 0, "m": None, "h": None, "n": None, "p": None, "q": None},
}
_KERNELS = dict(enumerate(["linear", "poly", "rbf", "sigmoid"]))
_LOGISTIC_SOLVERS = (0, 6, 7)


def build_reading_arguments(data_format: str, charset: str) -> list[str]:
    """Return the non-default `--format` and `--encoding` for `data_format` and `charset`."""
    arguments = ["--format", "malttab"] if data_format == "malttab" else []
    if charset not in ("", "utf-8"):
        arguments += ["--encoding", charset]
    return arguments


def build_training_arguments(request: MaltArguments) -> list[str]:
    """Return the `pparse train` arguments that are equivalent to `request`."""
    algorithm = request.get_choice("a", ALGORITHMS, "nivreeager")
    classifier, settings = _translate_learner(request)
    features, split = (
        _translate_feature_option(request, algorithm),
        _translate_split_template(request, algorithm),
    )
    has_label_classifier = (
        bool(features)
        and request.get_choice("gds", [_JOINT_DECISION, *_SEPARATE_DECISIONS])
        in _SEPARATE_DECISIONS
    )
    if split:
        features = features or ("compact" if classifier == "libsvm" else "default")
        if classifier != "libsvm":
            classifier, settings = "split", {"classifier": classifier, "settings": settings}
        # Training drops a tag column that duplicates another, so list the others as fallbacks.
        tags = [re.sub(r"[ux]pos$", tag, split) for tag in ("tag", "upos", "xpos")]
        fallback = "auto" if classifier == "libsvm" else "none"
        settings["split"] = " or ".join(dict.fromkeys([split, *tags, fallback]))
        settings["min_part"] = _parse_number(request, "T", request.consume_option("T", "50"))
    if split or has_label_classifier:
        features = _extend_spec(features, algorithm, split, has_label_classifier)

    arguments = [
        request.consume_option("i", "-"),
        "-o",
        str(request.get_model_path()),
        "--system",
        algorithm,
    ]
    arguments += build_reading_arguments(request.get_data_format("if"), request.get_charset("ic"))
    if features:
        arguments += ["--features", features]
    if classifier != "linearsvm":
        arguments += ["--classifier", classifier]
    arguments += [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]
    system = make_system(algorithm)
    if system.projective and (encoding := request.get_choice("pp", ENCODINGS)):
        arguments += ["--pseudo-projective", encoding]
    elif not system.complete and request.get_choice("pp", ENCODINGS) not in ("", "none"):
        raise request.make_unsupported_error(
            "pp", f"{algorithm} supports non-projective arcs natively"
        )
    return arguments


def _translate_learner(request: MaltArguments) -> tuple[str, dict[str, Any]]:
    """Return the classifier name and settings for `-l` and `-lo` in `request`.

    Without `-lo`, the classifier's defaults apply. With it, omitted options get MaltParser's.
    """
    learner, option_text = (
        request.get_choice("l", _IGNORED_OPTIONS, "liblinear"),
        request.consume_option("lo"),
    )
    known_options = _LIBSVM if learner == "libsvm" else _LIBLINEAR
    settings: dict[str, Any] = dict(known_options.values()) if option_text else {}
    for option in filter(None, re.split(r"(?:^|[_\s]+)-(?=[a-zA-Z])", option_text.strip("_ "))):
        key, _, text = option.replace("_", " ").partition(" ")
        if key in known_options:
            settings[known_options[key][0]] = _parse_number(request, "lo", text)
        elif key not in _IGNORED_OPTIONS[learner] or (
            (ignored_value := _IGNORED_OPTIONS[learner][key]) is not None
            and ignored_value != _parse_number(request, "lo", text)
        ):
            raise request.make_unsupported_error(
                "lo", f"{learner} takes no -{key} {text}".rstrip() + " here"
            )
    if learner == "libsvm":
        if "kernel" in settings:
            settings["kernel"] = _KERNELS.get(settings["kernel"], settings["kernel"])
        return learner, settings
    return "logistic" if settings.get("solver") in _LOGISTIC_SOLVERS else "linearsvm", settings


def _parse_number(request: MaltArguments, flag: str, text: str) -> float:
    """Parse `text`, a part of the value of `flag`, as an int or a float."""
    try:
        return int(text) if text.strip().isdecimal() else float(text)
    except ValueError:
        raise request.make_unsupported_error(flag, f"{text!r} is not a number") from None


def _translate_feature_option(request: MaltArguments, algorithm: str) -> str:
    """Return the `--features` value for `-F` in `request`, or "" for the default."""
    name = request.consume_option("F")
    if name.lower() == algorithm == "nivreeager":
        return "malt-libsvm" if request.consume_option("l").lower() == "libsvm" else "malt"
    if name and Path(name).suffix.lower() != ".xml":
        raise request.make_unsupported_error(
            "F", "specify an XML file, or omit it for the default spec"
        )
    return name


def _translate_split_template(request: MaltArguments, algorithm: str) -> str:
    """Return the feature template for `-d` and `-s` in `request`, or "" if they are unset."""
    column, structure = request.consume_option("d"), request.consume_option("s")
    if bool(column) != bool(structure):
        raise UserError(
            "pass -d (data_split_column) and -s (data_split_structure) together, "
            f"got -d {column!r} and -s {structure!r}"
        )
    function = "OutputColumn" if column == "DEPREL" else "InputColumn"
    return column and translate_feature(f"{function}({column}, {structure})", algorithm)


def _extend_spec(features: str, algorithm: str, split: str, has_label_classifier: bool) -> str:
    """Add the template `split` and, if needed, label templates to the spec `features`.

    Return `features` if it already has them, or else the new spec as an inline TOML table.
    """
    spec = load_spec(features, make_system(algorithm), algorithm)
    table = spec.to_settings()
    if split and split not in spec.templates:
        table["templates"] = (*spec.templates, split)
    if has_label_classifier and not spec.label_templates:
        table["label_templates"] = table["templates"]
    if table == spec.to_settings():
        return features
    if not features.lower().endswith(".xml") and not has_label_classifier:
        table = {"extends": features, "templates": [split]}
    return f"{{{', '.join(f'{key} = {json.dumps(value)}' for key, value in table.items())}}}"
