"""The specs and templates that the search may try on one treebank."""

from dataclasses import dataclass, replace

from pluggable_parser.errors import SpecError
from pluggable_parser.experiments.tuning.candidates import (
    Candidate,
    TemplateEntry,
    list_template_entries,
    make_addition,
)
from pluggable_parser.experiments.tuning.hyperparameter_ranges import SettingsSearch
from pluggable_parser.experiments.tuning.template_families import generate_template_families
from pluggable_parser.features.spec import FeatureSpec, load_spec
from pluggable_parser.transitions import make_system
from pluggable_parser.treebank.corpus import Treebank


@dataclass
class SearchSpace:
    """The data columns and the user's constraints that limit a search."""

    treebank: Treebank
    columns: list[str]  # the columns that any template may read
    source_columns: list[str]  # the columns that new templates are generated from
    tag_column: str
    settings: SettingsSearch
    can_change_system: bool
    can_change_encoding: bool
    max_templates: int | None

    def restrict_spec(self, spec: FeatureSpec, candidate: Candidate) -> FeatureSpec:
        """Return `spec` without the templates that training `candidate` would drop."""
        system = make_system(str(candidate.config.system))
        spec = spec.filter_by_columns(system, self.columns, self.tag_column, quiet=True)
        return spec if candidate.config.vectors else spec.remove_cluster_templates(system)

    def apply_built_in_spec(self, name: str, candidate: Candidate) -> Candidate:
        """Return `candidate` with the built-in spec `name`, or unchanged if it is unusable."""
        spec = load_spec(name, make_system(str(candidate.config.system)))
        try:
            return replace(candidate, spec=self.restrict_spec(spec, candidate))
        except SpecError:  # the treebank has none of its columns
            return candidate

    def find_new_families(self, candidate: Candidate) -> dict[str, list[TemplateEntry]]:
        """Return the usable templates that `candidate` does not have, by family name."""
        system, families = make_system(str(candidate.config.system)), {}
        default_templates = self.apply_built_in_spec("default", candidate).templates
        for name, templates in generate_template_families(
            system, self.treebank, self.source_columns
        ).items():
            spec = make_addition(name, templates).apply(candidate).spec
            assert spec
            families[name] = list_template_entries(self.restrict_spec(spec, candidate))
        families["the default spec's other templates"] = default_templates
        existing_keys = {entry.canonical_key for entry in candidate.templates}
        new_families = {
            name: [entry for entry in entries if entry.canonical_key not in existing_keys]
            for name, entries in families.items()
        }
        return {name: entries for name, entries in new_families.items() if entries}
