"""Build the setups: the product of classifiers, systems and specs. Each is one plotted curve."""

import hashlib
import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import cloudpickle

from pluggable_parser.classifiers import CLASSIFIERS
from pluggable_parser.classifiers.protocol import get_default_settings, make_classifier
from pluggable_parser.core.files import PathLike
from pluggable_parser.errors import UserError, format_unknown_name
from pluggable_parser.experiments.runner.dependencies import (
    compute_dependency_fingerprint,
    iter_dependencies,
)
from pluggable_parser.experiments.runner.design import ClassifierConfig, ExperimentDesign
from pluggable_parser.experiments.runner.portable import PortableValue, compute_code_fingerprint
from pluggable_parser.experiments.runner.sweeps import expand_grid
from pluggable_parser.features.spec import list_built_in_specs
from pluggable_parser.pipeline.parser import Parser
from pluggable_parser.pipeline.storage.provenance import describe_training
from pluggable_parser.pipeline.training import get_trainer_class, make_trainer
from pluggable_parser.stages.options import TAGGER_PREFIX, TrainingConfig
from pluggable_parser.stages.transition_parser.training.trainers import (
    ParserTrainer,
    TransitionTrainer,
    get_default_spec_name,
)
from pluggable_parser.transitions import SYSTEM_ALIASES, SYSTEMS
from pluggable_parser.treebank.sources import filter_paths

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Setup:
    """A classifier with its settings, transition system and spec, independent of size and seed."""

    classifier: str
    system: str
    features: str  # empty for a neural parser, which has no feature spec
    tagger: str  # empty unless a pipeline is trained
    config: TrainingConfig  # without the options that are in `choices`
    choices: dict[str, PortableValue]
    display_settings: dict[str, Any]
    max_sentences: int | None
    fingerprint: str
    files: list[Path]  # the input files

    @property
    def names(self) -> tuple[str, str, str]:
        return self.classifier, self.system, self.features


@dataclass(frozen=True)
class _Learner:
    """A classifier with one combination of its settings."""

    label: str
    choice: ClassifierConfig
    settings: dict[str, Any]
    trainer: type[ParserTrainer]
    instance: Any
    files: list[Path]  # the files that the settings refer to
    fingerprints: list[object]  # of `files` and of the classifier's code


@dataclass(frozen=True)
class _Tagger:
    """The classifier of the text stages, shared by all setups. Empty without a pipeline."""

    instance: Any = None
    settings: dict[str, Any] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    fingerprints: list[object] = field(default_factory=list)  # of its files, code and spec


def make_setups(design: ExperimentDesign) -> list[Setup]:
    """Return the distinct setups of `design`. Invalid names and specs raise before data is read."""
    learners, taggers = _make_learners(design), _make_taggers(design.config)
    learner_systems = {name for learner in learners for name in learner.trainer.systems}
    exclusive_systems = learner_systems - set(SYSTEMS.list_names())  # only a network has these
    default_specs = {
        get_default_spec_name(learner.instance)
        for learner in learners
        if not learner.choice.features
    }
    shared_specs = design.features or ["compact" if "compact" in default_specs else "default"]
    setups = []
    for learner in learners:
        systems = learner.choice.systems or design.systems
        specs = learner.choice.features or shared_specs
        if supported_systems := learner.trainer.systems:
            if systems and not set(supported_systems) & set(systems):
                logger.info(
                    "%s supports none of the requested systems, and uses %s.",
                    learner.label,
                    supported_systems[0],
                )
            systems, specs = [name for name in systems if name in supported_systems], [None]
        else:
            systems = [name for name in systems if name not in exclusive_systems]
        setups += [
            _make_setup(learner, tagger, system, spec, design)
            for system in systems or [None]
            for spec in specs
            for tagger in taggers
        ]
    if not design.features and len(default_specs) > 1:
        logger.info(
            "All classifiers use the compact spec, because one requires it; override with "
            "--features."
        )
    return list(_disambiguate_names(setups))


def _make_learners(design: ExperimentDesign) -> list[_Learner]:
    """Return one learner per classifier in `design` and combination of swept settings."""
    labels = [
        choice.label or _make_label(choice.classifier, design) for choice in design.classifiers
    ]
    for key in design.config.parser_settings:
        if (target_label := key.rpartition(".")[0]) and target_label not in labels:
            raise UserError(
                f"--set {key}: {format_unknown_name('classifier', target_label, labels)}"
            )
    learners = []
    for label, choice in zip(labels, design.classifiers, strict=True):
        settings = dict(choice.settings)
        for key, value in design.config.parser_settings.items():
            target_label, _, name = key.rpartition(".")
            if target_label in ("", label):
                settings[name] = value
        try:
            trainer = get_trainer_class(choice.classifier)
            settings_class = trainer.settings_class or choice.classifier
            for combination in expand_grid(settings, get_default_settings(settings_class)):
                instance = make_classifier(settings_class, combination)
                dependencies = _fingerprint_dependencies(instance, combination)
                learners.append(
                    _Learner(label, choice, combination, trainer, instance, *dependencies)
                )
        except UserError as error:
            if len(labels) > 1 and settings:
                hint = "To apply a setting to one classifier only, use --set NAME.KEY=VALUE."
                raise UserError(f"{label}: {error}\n{hint}") from None
            raise
    return learners


def _make_taggers(config: TrainingConfig) -> list[_Tagger]:
    """Return one tagger per combination of swept `tagger.*` settings in `config`."""
    if not config.pipeline:
        return [_Tagger()]
    from pluggable_parser.stages.text.text_trainers import TaggerTrainer

    taggers, defaults = [], get_default_settings(config.tagger or "linearsvm")
    for settings in expand_grid(config.tagger_settings, defaults):
        trainer = TaggerTrainer(replace(config, settings=_add_tagger_prefix(settings)))
        files, fingerprints = _fingerprint_dependencies(trainer.learner, settings)
        taggers.append(_Tagger(trainer.learner, settings, files, [*fingerprints, trainer.spec]))
    return taggers


def _fingerprint_dependencies(
    classifier: Any, settings: dict[str, Any]
) -> tuple[list[Path], list[object]]:
    """Return the files that `settings` refers to, and fingerprints of those and of the code."""
    dependencies = sorted(set(iter_dependencies(classifier, settings)), key=str)
    files = [dependency for dependency in dependencies if isinstance(dependency, Path)]
    fingerprints = map(compute_dependency_fingerprint, dependencies)
    return files, [part for fingerprint in fingerprints for part in fingerprint]


def _get_instance_settings(
    choice: object, instance: Any, settings: dict[str, Any]
) -> dict[str, Any]:
    """Return `settings`, or the attributes of `instance` if the user constructed it."""
    is_constructed_here = isinstance(choice, str | type | None)
    return settings if is_constructed_here else getattr(instance, "__dict__", {})


def _add_tagger_prefix(settings: dict[str, Any]) -> dict[str, Any]:
    return {TAGGER_PREFIX + key: value for key, value in settings.items()}


def get_short_name(path: PathLike, other_paths: Iterable[PathLike] = ()) -> str:
    """Return the shortest suffix of `path` that distinguishes it from `other_paths`.

    >>> get_short_name("work/v1/mine.py:Mine", ["work/v2/mine.py:Mine", "knn"])
    'v1/mine.py:Mine'
    """
    parts = Path(os.path.abspath(path)).parts
    other_parts = {Path(os.path.abspath(peer)).parts for peer in other_paths} - {parts}
    part_count = 1
    while any(peer[-part_count:] == parts[-part_count:] for peer in other_parts):
        part_count += 1
    return Path(*parts[-part_count:]).as_posix()


def _make_label(classifier: object, design: ExperimentDesign) -> str:
    """Return the display name of a `classifier` that has no explicit label."""
    if isinstance(classifier, str):
        unlabeled_classifiers = [
            entry.classifier for entry in design.classifiers if not entry.label
        ]
        return get_short_name(
            classifier, [name for name in unlabeled_classifiers if isinstance(name, str)]
        )
    return (classifier if isinstance(classifier, type) else type(classifier)).__name__


def _make_setup(
    learner: _Learner, tagger: _Tagger, system: str | None, features: Any, design: ExperimentDesign
) -> Setup:
    """Return a validated, portable setup of `learner`, `tagger`, `system` and `features`."""
    config = design.config
    settings = learner.settings | _add_tagger_prefix(tagger.settings)
    overrides = {"classifier": learner.choice.classifier, "settings": settings}
    trainer = make_trainer(replace(config, **overrides, system=system, features=features))
    system = str(trainer.config.system)
    choices = {
        "classifier": PortableValue.from_class(learner.choice.classifier, CLASSIFIERS),
        "settings": PortableValue(settings),
        "system": PortableValue.from_class(system, SYSTEMS),
        "features": PortableValue(features),
        "tagger": PortableValue.from_class(config.tagger, CLASSIFIERS),
        "tagger_features": PortableValue(config.tagger_features),
    }
    if isinstance(config.tagger_features, str | os.PathLike):
        choices["tagger_features"] = PortableValue.from_file(Path(config.tagger_features))
    if isinstance(config.from_model, str | os.PathLike):
        choices["from_model"] = PortableValue.from_file(Path(config.from_model))
    scopes, spec_name = [design, *design.classifiers], ""
    system_and_spec: object = system
    if isinstance(trainer, TransitionTrainer):
        system_fingerprint = compute_code_fingerprint(type(trainer.system))
        system_and_spec = system_fingerprint, replace(trainer.spec, name="")
        spec_name = trainer.spec.name
        is_name = isinstance(features, str | os.PathLike)
        if is_name and features not in list_built_in_specs(trainer.system):
            choices["features"] = PortableValue.from_file(Path(features))
            spec_name = get_short_name(
                features, filter_paths(spec for scope in scopes for spec in scope.features)
            )
    for name, payload in (
        ("the tagger", (config.tagger, tagger.settings)),
        (learner.label, choices),
    ):
        try:
            cloudpickle.dumps(payload)
        except Exception as error:
            raise UserError(
                f"{name} cannot be pickled, so it cannot be sent to another process: {error}"
            ) from None
    # The effective settings, including defaults.
    description = describe_training(trainer, tagger.instance)
    # A network's `**overrides` are settings too, though not parameters.
    display_settings = description["settings"] | description["config"]["settings"]
    settings = display_settings | _get_instance_settings(
        learner.choice.classifier, learner.instance, learner.settings
    )
    settings |= _add_tagger_prefix(
        _get_instance_settings(config.tagger, tagger.instance, tagger.settings)
    )
    digest = hashlib.sha256(
        repr((learner.fingerprints, tagger.fingerprints, system_and_spec)).encode()
    )
    if initial_model := config.from_model:
        digest.update(
            initial_model.to_bytes()
            if isinstance(initial_model, Parser)
            else Path(initial_model).read_bytes()
        )
    vectors = [Path(config.vectors)] if config.vectors else []
    digest.update(repr([*map(compute_dependency_fingerprint, vectors)]).encode())
    for name in sorted(settings):
        digest.update(name.encode() + cloudpickle.dumps(settings[name]))
    size_limits = filter(None, [learner.choice.max_sentences, design.config.sentences])
    embedded_files = [
        Path(choice.value) for choice in choices.values() if choice.content is not None
    ]
    cleared_options: dict[str, Any] = dict.fromkeys(choices)
    return Setup(
        learner.label,
        get_short_name(
            SYSTEM_ALIASES.get(system, system), [name for scope in scopes for name in scope.systems]
        ),
        spec_name,
        description["config"].get("tagger", ""),
        replace(config, **cleared_options),
        choices,
        display_settings,
        min(size_limits, default=None),
        digest.hexdigest(),
        learner.files + tagger.files + embedded_files + vectors,
    )


def _disambiguate_names(setups: list[Setup]) -> Iterator[Setup]:
    """Drop duplicates, and extend equal names with the settings in which the setups differ."""
    distinct_setups = {(setup.names, setup.fingerprint): setup for setup in reversed(setups)}
    unique_setups = [setup for setup in setups if setup in distinct_setups.values()]
    name_counts = Counter[object]()
    for setup in unique_setups:
        peer_settings = [
            peer.display_settings for peer in unique_setups if peer.names == setup.names
        ]
        differences = [
            f" {key}={value}"
            for key, value in setup.display_settings.items()
            if any(peer_values.get(key) != value for peer_values in peer_settings)
        ]
        renamed_setup = replace(setup, classifier=setup.classifier + "".join(differences))
        name_counts[renamed_setup.names] += 1
        count = name_counts[renamed_setup.names]
        if count > 1:  # equal settings, so they differ in their specs or in their code
            field_name = (
                "features" if isinstance(setup.choices["features"].value, Mapping) else "classifier"
            )
            numbered_fields: dict[str, Any] = {
                field_name: f"{getattr(renamed_setup, field_name)} ({count})"
            }
            renamed_setup = replace(renamed_setup, **numbered_fields)
        yield renamed_setup
