"""The search procedure. It is deterministic, so a resumed search replays the cached runs."""

import itertools
from dataclasses import replace
from functools import partial

from pluggable_parser.experiments.tuning.candidates import (
    Candidate,
    Change,
    TemplateEntry,
    make_addition,
    make_option_change,
    make_removal,
)
from pluggable_parser.experiments.tuning.hill_climbing import HillClimber
from pluggable_parser.experiments.tuning.hyperparameter_ranges import SettingsSearch
from pluggable_parser.experiments.tuning.search_space import SearchSpace
from pluggable_parser.experiments.tuning.small_specs import swap_templates
from pluggable_parser.features.spec import list_built_in_specs
from pluggable_parser.features.template_language import split_template
from pluggable_parser.pipeline.training import make_trainer
from pluggable_parser.stages.transition_parser.training.trainers import get_default_spec_name
from pluggable_parser.transitions import SYSTEM_ALIASES, make_system
from pluggable_parser.transitions.pseudo_projective import DEFAULT_ENCODING

# The other systems are variants of these, or take several times as long to train.
_SYSTEMS = ("arc-eager", "arc-standard", "arc-hybrid", "swap", "covington")
_ENCODINGS = (DEFAULT_ENCODING, "head", "head+path", "baseline")
_SETTINGS_TRIAL_COUNT, _TRIAL_BATCH_SIZE = 8, 2
# In standard errors. It is stricter because the best of several systems often leads by chance.
_SYSTEM_ACCEPT_THRESHOLD = 1.5


def run_search(climber: HillClimber, space: SearchSpace) -> None:
    """Search `space` in rounds, until a round after the first accepts no change."""
    for round_index in itertools.count():
        step_count = len(climber.history)
        if climber.best.spec and space.max_templates:
            swap_templates(climber, space, space.max_templates, round_index)
        elif climber.best.spec:
            if round_index:
                _remove_templates(climber, round_index)
            else:
                _search_structure(climber, space)
            _add_templates(climber, space, individually=round_index > 0)
        _search_settings(climber, space.settings)
        _search_training(climber)
        if len(climber.history) == step_count and round_index > 0:
            return


def _search_structure(climber: HillClimber, space: SearchSpace) -> None:
    """Try the built-in spec, transition systems and pseudo-projective encodings of `space`."""
    spec_name = get_default_spec_name(make_trainer(climber.best.full_config).learner)
    if spec_name in list_built_in_specs(
        make_system(current_system := str(climber.best.config.system))
    ):
        climber.accept_best_change(
            [Change(f"the {spec_name} spec", partial(space.apply_built_in_spec, spec_name))]
        )

    def switch_system(system: str, candidate: Candidate) -> Candidate:
        return space.apply_built_in_spec(spec_name, candidate.with_options(system=system))

    other_systems = [
        system
        for system in _SYSTEMS
        if space.can_change_system and system != SYSTEM_ALIASES.get(current_system, current_system)
    ]
    climber.accept_best_change(
        [
            Change(f"{system}, with its {spec_name} spec", partial(switch_system, system))
            for system in other_systems
        ],
        _SYSTEM_ACCEPT_THRESHOLD,
    )
    if space.can_change_encoding and make_system(str(climber.best.config.system)).projective:
        climber.accept_best_change(
            [make_option_change(pseudo_projective=encoding) for encoding in _ENCODINGS]
        )


def _add_templates(climber: HillClimber, space: SearchSpace, individually: bool) -> None:
    """Run forward selection, on whole template families or on templates `individually`."""
    families = space.find_new_families(climber.best)
    if individually:
        families = {
            str(template): [template] for family in families.values() for template in family
        }
    climber.accept_improvements([make_addition(*family) for family in families.items()])


def _remove_templates(climber: HillClimber, round_index: int) -> None:
    """Run backward selection on the templates of `climber.best`.

    Round 1 removes all templates that read one attribute together. Later rounds remove single
    templates.
    """
    groups: dict[str, list[TemplateEntry]] = {}
    for template in climber.best.templates:
        atoms = (atom for atom in split_template(template.text) if "(" not in atom)
        attribute_groups = dict.fromkeys(f"all with {atom.rpartition('.')[2]}" for atom in atoms)
        for name in attribute_groups if round_index == 1 else [template.text]:
            groups.setdefault(name, []).append(template)
    climber.accept_improvements([make_removal(*group) for group in groups.items()])


def _search_settings(climber: HillClimber, search: SettingsSearch) -> None:
    """Search the classifier settings with Optuna; `climber` accepts the best if LAS improves."""
    study, changes = search.create_study(), []
    for _ in range(_SETTINGS_TRIAL_COUNT // _TRIAL_BATCH_SIZE if search.space else 0):
        trials = [study.ask() for _ in range(_TRIAL_BATCH_SIZE)]
        batch = [make_option_change(settings=search.suggest_settings(trial)) for trial in trials]
        changes += batch
        gains = climber.estimate_gains([change.apply(climber.best) for change in batch])
        for trial, change, gain in zip(trials, batch, gains, strict=True):
            is_best = change.apply(climber.best) == climber.best
            study.tell(trial, gain.las if gain else 0 if is_best else -100)
    candidate_count = climber.candidate_count
    climber.accept_best_change(changes)
    climber.candidate_count = candidate_count  # these candidates were counted above


def _search_training(climber: HillClimber) -> None:
    """Search `min_count` and `explore` with `climber`. These options can slow down training."""
    if (spec := climber.best.spec) is None:
        return

    def set_min_count(min_count: int, candidate: Candidate) -> Candidate:
        return replace(candidate, spec=replace(spec, min_count=min_count))

    climber.accept_best_change(
        [
            Change(f"min_count={min_count}", partial(set_min_count, min_count))
            for min_count in (1, 2, 3)
        ]
    )
    config = climber.best.config
    can_explore = make_trainer(climber.best.full_config).can_explore
    if can_explore and make_system(str(config.system)).has_dynamic_oracle():
        climber.accept_best_change([make_option_change(explore=config.explore + 1)])
