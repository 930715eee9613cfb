"""The validated design of an experiment, built from command-line, TOML or Python options."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from pluggable_parser.core.files import PathLike
from pluggable_parser.core.parameters import build_options, check_name, check_number, check_type
from pluggable_parser.errors import UserError
from pluggable_parser.evaluation.scores import SCHEMES
from pluggable_parser.stages.options import TrainingConfig
from pluggable_parser.treebank.sources import is_file
from pluggable_parser.ud.references import find_held_out_split


@dataclass
class TreebankConfig:
    """One treebank of an experiment: its training, test and dev data, and its display name."""

    train: Any = None
    test: Any = None
    dev: Any = None
    name: str | None = None

    def __post_init__(self) -> None:
        if self.train is None:
            raise UserError("each entry of `treebanks` requires the key `train`")
        check_type("a treebank's name", self.name, str, "text")


@dataclass
class ClassifierConfig:
    """One classifier of an experiment, with the options that apply to it alone."""

    classifier: Any = None
    label: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    systems: Any = None
    features: Any = None
    max_sentences: int | None = None  # the largest size, for a learner too slow for all the data

    def __post_init__(self) -> None:
        if self.max_sentences is not None:
            check_number("max_sentences", self.max_sentences, 0, integer=True)
        if self.classifier is None:
            raise UserError("each entry of `classifiers` requires the key `classifier`")
        check_type("a classifier's label", self.label, str, "text")
        check_type("settings", self.settings, Mapping, "a table")
        self.systems = _validate_names("systems", self.systems)
        self.features = _validate_specs(self.features)


@dataclass
class ExperimentDesign:
    """The options that `learning_curve` documents, validated and normalised to lists."""

    config: TrainingConfig  # shared by all runs
    treebanks: Any = None
    test: Any = None
    dev: Any = None
    helper: Any = None
    folds: int | None = None
    classifiers: Any = None
    systems: Any = None
    features: Any = None
    step: int | None = None
    sizes: Any = None
    seeds: Any = None
    scheme: str = "ud"
    timeout: float | None = None

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> ExperimentDesign:
        """Build a design from `options`, which mixes design fields and training options."""
        design_keys = {option.name for option in fields(cls)}
        for key in options:
            check_name(
                "key", key, sorted(design_keys | {option.name for option in fields(TrainingConfig)})
            )
        training_options = {key: value for key, value in options.items() if key not in design_keys}
        base_config: PathLike | None = options.get("config")
        config = TrainingConfig.from_options(base_config, **training_options)
        return build_options(
            cls, {key: options[key] for key in design_keys & options.keys()} | {"config": config}
        )

    def __post_init__(self) -> None:
        config = self.config
        check_name("scheme", self.scheme, SCHEMES)
        for name, minimum in (("step", 0), ("folds", 1), ("timeout", 0)):
            if (value := getattr(self, name)) is not None:
                check_number(name, value, minimum, integer=name != "timeout")
        self.treebanks = [
            _build_entry(TreebankConfig, entry) for entry in _list_sources(self.treebanks)
        ]
        if not (self.helper is None or is_file(self.helper)):
            self.helper = list(self.helper) or None
        self.test, self.dev = _list_sources(self.test), _list_sources(self.dev)
        if not (self.test or self.folds):
            # A dev set is added only with the test set: the user's test set may be that dev set.
            for entry in (entry for entry in self.treebanks if entry.test is None):
                entry.test = find_held_out_split(entry.train, "test")
                if entry.dev is None:
                    entry.dev = find_held_out_split(entry.train, "dev")
        classifiers = [config.classifier] if self.classifiers is None else self.classifiers
        self.classifiers = [_build_entry(ClassifierConfig, entry) for entry in as_list(classifiers)]
        self.systems = _validate_names("systems", self.systems or config.system)
        self.features = _validate_specs(self.features) or [config.features] * bool(config.features)
        self.sizes = _validate_integers("sizes", self.sizes, 1)
        if isinstance(self.seeds, int):
            check_number("seeds", self.seeds, 0, integer=True)
            self.seeds = range(self.seeds)
        self.seeds = _validate_integers(
            "seeds", config.seed if self.seeds is None else self.seeds, 0
        )
        for name in ("treebanks", "classifiers", "seeds"):
            if not getattr(self, name):
                raise UserError(f"the required experiment key `{name}` is missing or empty")
        if self.step and self.sizes:
            raise UserError(
                f"pass --step or --sizes, not both; got step={self.step}, sizes={self.sizes}"
            )


def as_list(value: Any) -> list[Any]:
    """Return `value` as a list: empty for None, and of one item for a scalar."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _build_entry(cls: Any, value: object) -> Any:
    """Construct `cls` from a mapping of its fields, or from the value of its first field."""
    return build_options(cls, value, "key") if isinstance(value, Mapping) else cls(value)


def _list_sources(value: Any) -> list[Any]:
    """Convert `value` to a list with one source per treebank.

    Each file or mapping is one treebank. An iterable of sentences is a single treebank.
    """
    if is_file(value) or isinstance(value, Mapping) or not isinstance(value, Iterable):
        return as_list(value)
    items = list(value)
    return items if all(is_file(item) or isinstance(item, Mapping) for item in items) else [items]


def _validate_names(key: str, value: object) -> list[Any]:
    names = as_list(value)
    if not all(map(is_file, names)):
        raise UserError(f"{key} must be a name or a list of names, got {value!r}")
    return names


def _validate_specs(value: object) -> list[Any]:
    specs = as_list(value)
    _validate_names("features", [spec for spec in specs if not isinstance(spec, Mapping)])
    return specs


def _validate_integers(key: str, value: object, minimum: int) -> list[int]:
    """Return the distinct integers in `value`, sorted. Raise `UserError` for one out of range."""
    numbers = as_list(value.tolist() if isinstance(value, np.ndarray) else value)
    for number in numbers:
        if type(number) is not int or not minimum <= number < 2**31:
            raise UserError(f"{key} must be integers >= {minimum} and < 2**31, got {number!r}")
    return sorted(set(numbers))
