"""Feature specs: lists of templates, loaded from TOML, MaltParser XML or Python values."""

import logging
import os
import re
import reprlib
import tomllib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

import tomli_w

from pluggable_parser.core.parameters import check_type
from pluggable_parser.errors import SpecError, format_unknown_name
from pluggable_parser.features.malt_xml import parse_feature_model, translate_feature_model
from pluggable_parser.features.template_language import (
    Atom,
    AtomKind,
    Template,
    get_cluster_counts,
    parse_template,
    split_template,
)
from pluggable_parser.transitions import DEFAULT_SYSTEM, SYSTEM_ALIASES, make_system
from pluggable_parser.transitions.system import Area, TransitionSystem

MAX_SPEC_BYTES = 1 << 20

_MAX_NAME_LENGTH = 80
_TEMPLATE_KEYS = ("templates", "label_templates", "pruning_templates")
_ARC_ADDRESSES = {"head": Area.HEAD, "dependent": Area.DEPENDENT}
_TAG_COLUMNS = {"upos", "xpos"}

logger = logging.getLogger(__name__)


class ParsedTemplates(NamedTuple):
    """The three template lists of a spec. Each maps a template's text to its atoms."""

    moves: dict[str, Template]
    labels: dict[str, Template]
    pruning: dict[str, Template]

    def get_atoms(self) -> list[Atom]:
        return [atom for group in self for template in group.values() for atom in template]

    def get_columns(self) -> list[str]:
        """Return the sorted names of the treebank columns that the templates read."""
        return sorted(_collect_columns([self.get_atoms()]))

    def can_defer_labels(self) -> bool:
        """Return whether all arcs can be labelled after the tree is complete.

        That requires that no template reads a label, and no label template the stack or the buffer.
        """
        label_areas = {
            word.area
            for template in self.labels.values()
            for atom in template
            for word in filter(None, [atom.word, atom.other_word])
        }
        reads_labels = any(atom.kind == AtomKind.DEPREL for atom in self.get_atoms())
        return (
            bool(label_areas) and label_areas <= set(_ARC_ADDRESSES.values()) and not reads_labels
        )


@dataclass(frozen=True)
class FeatureSpec:
    """The templates and settings of a feature spec. The fields after `name` are its TOML keys.

    Attributes:
        name: The name to show in messages.
        templates: The templates of the classifier that chooses moves.
        label_templates: The templates of the classifiers that label arcs. If there are none, one
            classifier chooses the move and the label together.
        pruning_templates: The templates that preselect candidates, if the system ranks heads.
        candidates: The number of candidate heads to preselect.
        min_count: The minimum number of occurrences of a feature in training.
    """

    name: str
    templates: tuple[str, ...] = ()
    label_templates: tuple[str, ...] = ()
    pruning_templates: tuple[str, ...] = ()
    candidates: int = 8
    min_count: int = 1

    def parse_templates(
        self, system: TransitionSystem, tag_column: str = "upos"
    ) -> ParsedTemplates:
        """Parse the templates for `system`, dropping duplicates. `tag` means `tag_column`."""
        if not self.templates:
            raise SpecError(f"{self.name}: `templates` is missing or empty")
        if system.ranks_heads and not self.label_templates:
            raise SpecError(f"{self.name}: a system that ranks heads requires `label_templates`")
        if self.pruning_templates and not system.ranks_heads:
            raise SpecError(
                f"{self.name}: `pruning_templates` applies only to a system that ranks heads"
            )

        def parse_group(
            texts: tuple[str, ...], addresses: Mapping[str, Area]
        ) -> dict[str, Template]:
            distinct_templates: dict[frozenset[Atom], tuple[str, Template]] = {}
            for text in texts:
                template = parse_template(text, addresses, tag_column)
                distinct_templates.setdefault(frozenset(template), (text, template))
            return dict(distinct_templates.values())

        try:
            return ParsedTemplates(
                parse_group(self.templates, system.addresses),
                parse_group(self.label_templates, {**system.addresses, **_ARC_ADDRESSES}),
                parse_group(self.pruning_templates, system.addresses),
            )
        except SpecError as error:
            raise SpecError(f"{self.name}: {error}") from None

    def filter_by_columns(
        self,
        system: TransitionSystem,
        columns: Collection[str],
        tag_column: str,
        quiet: bool = False,
    ) -> FeatureSpec:
        """Return the spec without the templates that read a column outside `columns`.

        If a list would lose all templates that read a tag, they read `tag_column` instead. The
        changes are logged unless `quiet` is set.
        """
        usable_columns = set(columns)
        (other_tag,) = _TAG_COLUMNS - {tag_column}

        def is_losing_tags(group: dict[str, Template]) -> bool:
            tags_before = _TAG_COLUMNS & _collect_columns(group.values())
            tags_after = _TAG_COLUMNS & _collect_columns(
                _filter_templates(group, usable_columns).values()
            )
            return tag_column in usable_columns and bool(tags_before) and not tags_after

        def substitute_tag_column(group: dict[str, Template]) -> tuple[str, ...]:
            if other_tag in usable_columns or not is_losing_tags(group):
                return tuple(group)
            return tuple(re.sub(rf"\.{other_tag}\b", f".{tag_column}", text) for text in group)

        original_templates = self.parse_templates(system, tag_column)
        substituted_spec = self._replace_templates(map(substitute_tag_column, original_templates))
        resolved_templates = substituted_spec.parse_templates(system, tag_column)
        spec = self._replace_templates(
            tuple(_filter_templates(group, usable_columns)) for group in resolved_templates
        )
        condition = f"uses only the available columns ({', '.join(columns)})"
        if not spec.templates or (self.label_templates and not spec.label_templates):
            raise SpecError(f"{self.name}: no template {condition}")
        if is_losing_tags(resolved_templates.moves):
            raise SpecError(f"{self.name}: no template that reads a tag {condition}. Add one")
        if resolved_templates != original_templates and not quiet:
            logger.info("The spec reads %s instead of %s.", tag_column, other_tag)
        if (
            missing_columns := _collect_columns([resolved_templates.get_atoms()]) - usable_columns
        ) and not quiet:
            logger.info(
                "Left out the templates that need %s.", " or ".join(sorted(missing_columns))
            )
        return spec

    def remove_cluster_templates(self, system: TransitionSystem) -> FeatureSpec:
        """Return the spec without templates that read clusters, for training without vectors."""
        groups = (group.items() for group in self.parse_templates(system))
        return self._replace_templates(
            tuple(text for text, template in group if not get_cluster_counts(template))
            for group in groups
        )

    def _replace_templates(self, lists: Iterable[tuple[str, ...]]) -> FeatureSpec:
        moves, labels, pruning = lists
        return replace(self, templates=moves, label_templates=labels, pruning_templates=pruning)

    def to_settings(self) -> dict[str, Any]:
        """Return the TOML keys whose values differ from the defaults."""
        default = FeatureSpec(self.name)
        return {key: value for key, value in asdict(self).items() if value != getattr(default, key)}


def _collect_columns(templates: Iterable[Iterable[Atom]]) -> set[str]:
    return {atom.attribute.column for template in templates for atom in template if atom.attribute}


def _filter_templates(group: dict[str, Template], columns: set[str]) -> dict[str, Template]:
    """Return the templates of `group` that read only `columns`."""
    return {
        text: template
        for text, template in group.items()
        if _collect_columns([template]) <= columns
    }


def list_built_in_specs(system: TransitionSystem | type[TransitionSystem]) -> list[str]:
    """Return the sorted names of the built-in specs of `system`."""
    return sorted(file.name.removesuffix(".toml") for file in _get_resource(system.specs).iterdir())


def _make_spec_name(table: Mapping[str, Any]) -> str:
    """Return a name that lists how `table` changes its parent spec; `custom` if too long."""
    parts = [table["extends"]]
    for key, value in table.items():
        if isinstance(value, list | tuple):
            parts.append(f"{'without' if key == 'remove' else 'with'} {', '.join(value)}")
        elif key != "extends":
            parts.append(f"{key}={value}")
    name = " ".join(parts)
    return name if len(name) <= _MAX_NAME_LENGTH else "custom"


def load_spec(features: Any, system: TransitionSystem, system_name: str = "") -> FeatureSpec:
    """Load a spec, and validate it for `system`.

    `features` is the name of a built-in spec, the path of a TOML or MaltParser XML file, a mapping
    of TOML keys, or a list of templates. `system_name` selects the address scheme of an XML file.
    """
    check_type("features", features, str | os.PathLike | Mapping | list | tuple, "a spec")
    if not isinstance(features, str | os.PathLike):
        table = features if isinstance(features, Mapping) else {"templates": features}
        spec = _build_spec(dict(table), "custom", system.specs)
        spec = replace(spec, name=_make_spec_name(table)) if "extends" in table else spec
    elif isinstance(features, str) and features in list_built_in_specs(system):
        spec = replace(_load_built_in(f"{system.specs}/{features}"), name=features)
    elif not (path := Path(features)).exists():
        choices = format_unknown_name("feature spec", str(features), list_built_in_specs(system))
        raise SpecError(f"{choices}; or the path of a TOML or XML file")
    elif _is_xml(path):
        model = parse_feature_model(_read_file(path), path.name)
        moves, labels = translate_feature_model(model, system, system_name)
        spec = FeatureSpec(path.name, moves, labels)
    else:
        spec = _parse_toml(_read_file(path), path.name, system.specs)
    spec.parse_templates(system)
    return spec


def infer_system_name(features: object) -> str | None:
    """Return the system that the MaltParser feature model `features` is named after, or None."""
    if not isinstance(features, str | os.PathLike) or not _is_xml(path := Path(features)):
        return None
    return parse_feature_model(_read_file(path), path.name).system


def _is_xml(path: Path) -> bool:
    return path.suffix.lower() == ".xml"


def _read_file(path: Path) -> bytes:
    """Return the content of `path`. Raise `SpecError` if it is unreadable or too large."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_SPEC_BYTES + 1)
    except OSError as error:
        raise SpecError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_SPEC_BYTES:
        raise SpecError(f"{path} is over {MAX_SPEC_BYTES >> 20} MB, the limit for a feature spec")
    return content


def with_settings(base: FeatureSpec, settings: Mapping[str, Any]) -> FeatureSpec:
    """Return `base` with the templates in `settings` appended and its numbers overridden."""
    valid_names = [field.name for field in fields(FeatureSpec) if field.name != "name"]
    changes: dict[str, Any] = {}
    for key, value in settings.items():
        if key not in valid_names:
            message = format_unknown_name("key", key, [*valid_names, "extends", "remove"])
            raise SpecError(f"{base.name}: {message}")
        if key in _TEMPLATE_KEYS:
            if not _is_string_list(value):
                raise SpecError(
                    f"{base.name}: `{key}` must be a list of strings, got {reprlib.repr(value)}"
                )
            value = (*getattr(base, key), *value)
        elif type(value) is not int or not 1 <= value < 2**31:
            raise SpecError(
                f"{base.name}: `{key}` must be an integer >= 1 and < 2**31, "
                f"got {reprlib.repr(value)}"
            )
        changes[key] = value
    return replace(base, **changes)


def _is_string_list(value: object) -> TypeGuard[Sequence[str]]:
    return isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)


def _get_resource(name: str) -> Traversable:
    return resources.files("pluggable_parser.feature_specs") / name


def _load_built_in(name: str) -> FeatureSpec:
    """Load the built-in spec `name`, such as `arc-eager/default`."""
    return _parse_toml(_get_resource(f"{name}.toml").read_bytes(), name, name.partition("/")[0])


def _parse_toml(content: bytes, name: str, spec_directory: str) -> FeatureSpec:
    try:
        settings = tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise SpecError(f"{name} is not valid TOML in UTF-8: {error}") from None
    return _build_spec(settings, name, spec_directory)


def _build_spec(settings: dict[str, Any], name: str, spec_directory: str) -> FeatureSpec:
    """Build a spec from TOML keys. A name in `extends` is relative to `spec_directory`."""
    base = FeatureSpec(name)
    if "extends" in settings:
        parent = str(settings.pop("extends"))
        valid_names = [
            f"{directory.name}/{file.name.removesuffix('.toml')}"
            for directory in _get_resource("").iterdir()
            if directory.is_dir()
            for file in directory.iterdir()
            if file.name.endswith(".toml")
        ]
        full_name = parent if "/" in parent else f"{spec_directory}/{parent}"
        if full_name not in valid_names:
            raise SpecError(
                f"{name}: {format_unknown_name('spec to extend', parent, sorted(valid_names))}"
            )
        base = replace(_load_built_in(full_name), name=name)
    if "remove" in settings:
        base = _remove_templates(base, settings.pop("remove"))
    return with_settings(base, settings)


def _remove_templates(base: FeatureSpec, patterns: object) -> FeatureSpec:
    """Return `base` without the templates that match any of `patterns`.

    A template matches if it has exactly the pattern's atoms or, for a pattern with the wildcard
    `*`, if any of its atoms matches.
    """
    if not _is_string_list(patterns):
        raise SpecError(
            f"{base.name}: `remove` must be a list of strings, got {reprlib.repr(patterns)}"
        )

    def split_atoms(text: str) -> set[str]:
        return set(split_template(text.replace(" ", "")))

    def is_match(text: str, pattern: str) -> bool:
        if split_atoms(text) == split_atoms(pattern) or "*" not in pattern.replace("[*", ""):
            return split_atoms(text) == split_atoms(pattern)
        regex = ".*".join(map(re.escape, pattern.replace(" ", "").split("*")))
        return any(re.fullmatch(regex, atom) for atom in split_atoms(text))

    groups = [getattr(base, key) for key in _TEMPLATE_KEYS]
    for pattern in patterns:
        if not any(is_match(text, pattern) for texts in groups for text in texts):
            raise SpecError(f"{base.name}: the spec that it extends has no {pattern!r} to remove")
    return base._replace_templates(
        tuple(text for text in texts if not any(is_match(text, pattern) for pattern in patterns))
        for texts in groups
    )


def to_toml(features: str, system_name: str | None) -> str:
    """Return the spec `features` as the text of a TOML file.

    If `system_name` is None, use the system that an XML feature model is named after, or else the
    default system.
    """
    system_name = system_name or infer_system_name(features) or DEFAULT_SYSTEM
    spec = load_spec(features, make_system(system_name), system_name)
    canonical_name = SYSTEM_ALIASES.get(system_name, system_name)
    return f"# For --system {canonical_name}\n{tomli_w.dumps(spec.to_settings())}"
