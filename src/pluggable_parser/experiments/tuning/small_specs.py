"""Search for the best spec with at most `max_templates` templates."""

import functools
import math
from functools import partial

import numpy as np

from pluggable_parser.errors import SpecError
from pluggable_parser.experiments.tuning.candidates import (
    Candidate,
    Change,
    compose_changes,
    make_addition,
    make_removal,
)
from pluggable_parser.experiments.tuning.hill_climbing import HillClimber
from pluggable_parser.experiments.tuning.search_space import SearchSpace
from pluggable_parser.features.spec import list_built_in_specs
from pluggable_parser.transitions import make_system

_BATCH_SIZE = 12  # the number of additions or removals that are compared at once


def swap_templates(
    climber: HillClimber, space: SearchSpace, max_templates: int, round_index: int
) -> None:
    """Add templates up to `max_templates`, then try exchanging one template for another."""
    rng = np.random.default_rng([climber.best.config.seed, round_index])
    pool = list(
        dict.fromkeys(
            template
            for family in space.find_new_families(climber.best).values()
            for template in family
        )
    )
    # These templates produce several features each, so they are slower than the others.
    pool = [
        template for template in pool if "*" not in template.text and "between" not in template.text
    ]
    pool = [pool[index] for index in rng.permutation(len(pool))]
    for start in range(0, len(pool), _BATCH_SIZE):
        additions = [
            make_addition(str(template), [template])
            for template in pool[start : start + _BATCH_SIZE]
        ]
        if len(climber.best.templates) < max_templates:
            climber.accept_best_change(additions)
        elif ranked_additions := _rank_on_first_fold(climber, climber.best, additions):
            extended_candidate = ranked_additions[0].apply(climber.best)
            removals = [
                make_removal(str(template), [template]) for template in climber.best.templates
            ]
            sampled_removals = [
                removals[index] for index in rng.permutation(len(removals))[:_BATCH_SIZE]
            ]
            for removal in _rank_on_first_fold(climber, extended_candidate, sampled_removals)[:1]:
                climber.accept_best_change([compose_changes(ranked_additions[0], removal)])


def reduce_spec(climber: HillClimber, space: SearchSpace, max_templates: int) -> None:
    """Run backward selection, in batches, until the spec has at most `max_templates` templates."""
    start, system = climber.best, make_system(str(climber.best.config.system))
    if len(start.templates) <= max_templates:
        return
    small_spec_names = [name for name in ("fast", "compact") if name in list_built_in_specs(system)]
    spec_changes = [
        Change(f"the {name} spec", partial(space.apply_built_in_spec, name))
        for name in small_spec_names
    ]
    if len(start.templates) > 2 * max_templates:  # removing that many would take too long
        for change in _rank_on_first_fold(climber, start, spec_changes)[:1]:
            climber.accept_candidate(change.description, change.apply(start))
    while (excess := len(templates := climber.best.templates) - max_templates) > 0:
        removals = [make_removal(str(template), [template]) for template in templates]
        ranked_removals = _rank_on_first_fold(climber, climber.best, removals)[
            : math.ceil(excess / 2)
        ]
        if not ranked_removals:
            raise SpecError(
                f"--max-templates {max_templates} is too small: none of the spec's "
                f"{len(templates)} remaining templates can be removed"
            )
        combined_change = functools.reduce(compose_changes, ranked_removals)
        climber.accept_candidate(combined_change.description, combined_change.apply(climber.best))


def _rank_on_first_fold(
    climber: HillClimber, base: Candidate, changes: list[Change]
) -> list[Change]:
    """Return the `changes` that alter `base`, by descending LAS on the first fold."""
    changes = [change for change in changes if change.apply(base) != base]
    gains = climber.estimate_gains([change.apply(base) for change in changes], fold_count=1)
    scored_changes = [
        (gain.las, change) for gain, change in zip(gains, changes, strict=True) if gain
    ]
    return [change for _, change in sorted(scored_changes, key=lambda pair: -pair[0])]
