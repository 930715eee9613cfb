"""Candidate configurations, and the changes that the search applies to them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from pluggable_parser.features.spec import FeatureSpec
from pluggable_parser.features.template_language import split_template
from pluggable_parser.stages.options import TrainingConfig

MOVE_TEMPLATES, LABEL_TEMPLATES = "templates", "label_templates"


class TemplateEntry(NamedTuple):
    """A feature template, with the name of the spec's list that contains it."""

    list_name: str
    text: str

    @property
    def canonical_key(self) -> tuple[str, frozenset[str]]:
        """A key that ignores spaces and the order of the template's atoms."""
        return self.list_name, frozenset(split_template(self.text.replace(" ", "")))

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Candidate:
    """A training configuration to evaluate."""

    config: TrainingConfig  # without `features`, which `spec` replaces
    spec: FeatureSpec | None  # None for a neural parser

    @property
    def full_config(self) -> TrainingConfig:
        return replace(self.config, features=self.spec and self.spec.to_settings())

    @property
    def templates(self) -> list[TemplateEntry]:
        return list_template_entries(self.spec) if self.spec else []

    def with_options(self, **options: Any) -> Candidate:
        return replace(self, config=TrainingConfig.from_options(self.config, **options))

    def with_templates(self, templates: Sequence[TemplateEntry]) -> Candidate:
        """Return a copy whose spec has `templates`, keeping the first of any equivalent ones."""
        assert self.spec
        distinct_templates = {
            template.canonical_key: template for template in reversed(templates)
        }.values()
        unique_templates = [
            template for template in dict.fromkeys(templates) if template in distinct_templates
        ]
        move_templates, label_templates = (
            tuple(template.text for template in unique_templates if template.list_name == list_name)
            for list_name in (MOVE_TEMPLATES, LABEL_TEMPLATES)
        )
        return replace(
            self, spec=replace(self.spec, templates=move_templates, label_templates=label_templates)
        )


class Change(NamedTuple):
    """A described function that maps a candidate to a modified candidate."""

    description: str
    apply: Callable[[Candidate], Candidate]


def list_template_entries(spec: FeatureSpec) -> list[TemplateEntry]:
    return [
        TemplateEntry(list_name, text)
        for list_name in (MOVE_TEMPLATES, LABEL_TEMPLATES)
        for text in getattr(spec, list_name)
    ]


def make_addition(description: str, templates: Sequence[TemplateEntry]) -> Change:
    """Return a change that adds `templates` to those lists of the spec that are not empty."""

    def apply(candidate: Candidate) -> Candidate:
        # A first label template would move label prediction out of the move classifier.
        list_names = {entry.list_name for entry in candidate.templates}
        return candidate.with_templates(
            [*candidate.templates, *(entry for entry in templates if entry.list_name in list_names)]
        )

    return Change(f"add {description}", apply)


def make_removal(description: str, templates: Sequence[TemplateEntry]) -> Change:
    """Return a change that removes `templates`, unless that would empty a list of the spec."""

    def apply(candidate: Candidate) -> Candidate:
        reduced_candidate = candidate.with_templates(
            [entry for entry in candidate.templates if entry not in templates]
        )
        old_lists = {entry.list_name for entry in candidate.templates}
        new_lists = {entry.list_name for entry in reduced_candidate.templates}
        return reduced_candidate if new_lists == old_lists else candidate

    return Change(f"remove {description}", apply)


def make_option_change(**options: Any) -> Change:
    """Return a change that sets the training `options`."""
    items = options.get("settings", options).items()
    description = ", ".join(f"{key}={value}" for key, value in items)
    return Change(description, lambda candidate: candidate.with_options(**options))


def compose_changes(first: Change, second: Change) -> Change:
    """Return a change that applies `first`, then `second`."""
    description = f"{first.description}; {second.description}"
    return Change(description, lambda candidate: second.apply(first.apply(candidate)))
