"""Constrained decoding (`--keep-arcs`): keep the input's heads and labels, and predict the rest.

The parser satisfies the constraints as far as its transition system can. Violations are repaired
afterwards, so any set of arcs that fits in a tree is kept, with any system.
"""

from dataclasses import replace

import numpy as np

from pluggable_parser.core.arrays import Bools, Ints, compute_offsets
from pluggable_parser.stages.labels import LabelSet
from pluggable_parser.transitions.left_to_right import LeftToRight
from pluggable_parser.transitions.parse_loop import (
    Policy,
    extract_arcs,
    get_move_arcs,
    run_transitions,
)
from pluggable_parser.transitions.state import (
    NO_LABEL,
    State,
    constrain_heads,
    get_word_indices,
    make_initial_state,
)
from pluggable_parser.transitions.system import LegalMoves, TransitionSystem
from pluggable_parser.treebank.corpus import NO_HEAD, Arcs, Column, Problem, Treebank
from pluggable_parser.treebank.validation import find_head_problems


def get_arc_constraints(treebank: Treebank, labels: LabelSet) -> Arcs:
    """Return the arcs of `treebank`. A label that only roots have implies the head 0."""
    input_labels = treebank.columns["deprel"]
    has_root_label = input_labels.mask_where(labels.root_only_names.__contains__)
    is_root = (treebank.heads == NO_HEAD) & has_root_label
    return Arcs(np.where(is_root, np.int32(0), treebank.heads), input_labels)


def find_constraint_problems(treebank: Treebank, labels: LabelSet) -> list[Problem]:
    """Report the sentences whose input arcs fit in no tree that `labels` allows."""
    constraints = get_arc_constraints(treebank, labels)
    problems = find_head_problems(replace(treebank, heads=constraints.heads))
    if labels.single_root:
        roots = np.flatnonzero(constraints.heads == 0)
        extra_roots = roots[1:][np.diff(treebank.sentence_indices[roots]) == 0]
        cause = "a second root, where this model allows one"
        problems += [treebank.make_problem(word, cause) for word in extra_roots.tolist()]
    has_no_root = treebank.count_by_sentence(_find_root_candidates(constraints, labels)) == 0
    has_no_root[[problem.sentence for problem in problems]] = False
    cause = "no word can be the root: each has a head, or a label that roots never have"
    first_words = treebank.starts[:-1][has_no_root]
    return problems + [treebank.make_problem(word, cause) for word in first_words]


def constrain_policy(
    policy: Policy,
    constraints: Arcs | None,
    system: TransitionSystem,
    state: State,
    labels: LabelSet,
) -> Policy:
    """Wrap `policy` so that it avoids moves that violate `constraints`, and uses their labels."""
    if constraints is None:
        return policy
    mask_moves = system.constrain(state, constraints.heads)
    label_by_word = np.full_like(state.label, NO_LABEL)
    label_by_word[get_word_indices(state)] = labels.encode_unmarked(constraints.labels)

    def choose_moves(sentences: Ints, legal_moves: LegalMoves) -> tuple[Ints, Ints]:
        if mask_moves:
            mask_moves(sentences, legal_moves)
        moves, predicted_labels = policy(sentences, legal_moves)
        _, dependents = get_move_arcs(legal_moves, moves)
        required_labels = label_by_word[dependents]
        return moves, np.where(required_labels == NO_LABEL, predicted_labels, required_labels)

    return choose_moves


def enforce_constraints(
    treebank: Treebank, constraints: Arcs, predicted: Arcs, labels: LabelSet
) -> Arcs:
    """Return trees with all arcs of `constraints`, and those of `predicted` that still fit."""
    can_be_root, is_predicted_root = (
        _find_root_candidates(constraints, labels),
        predicted.heads == 0,
    )
    is_violation = np.where(
        constraints.heads >= 0,
        constraints.heads != predicted.heads,
        is_predicted_root & ~can_be_root,
    )
    heads = predicted.heads.copy()
    if is_violation.any():
        # Fix the root first. Prefer a constrained root, then the predicted one, then any candidate.
        priority = can_be_root * (1 + is_predicted_root + 2 * (constraints.heads == 0))
        roots = np.lexsort([-priority, treebank.sentence_indices])[treebank.starts[:-1]]
        required_heads = constraints.heads.copy()
        required_heads[roots] = 0
        sentences = np.unique(treebank.sentence_indices[is_violation])
        words = treebank.get_word_indices(sentences)
        preferred_heads = np.where(is_violation, NO_HEAD, heads)
        starts = compute_offsets(treebank.lengths[sentences])
        heads[words] = rebuild_trees(
            starts, required_heads[words], preferred_heads[words], labels.single_root
        )
    # A word that has become a root, or is no longer one, gets the default label.
    default_codes = labels.marks.label[labels.default_labels[np.minimum(heads, 1)]]
    codes = np.where((heads == 0) == is_predicted_root, predicted.labels.codes, default_codes)
    input_labels = constraints.labels
    codes = np.where(input_labels.is_filled(), input_labels.codes + len(labels.names), codes)
    return Arcs(heads, Column(codes, labels.names + input_labels.values))


def _find_root_candidates(constraints: Arcs, labels: LabelSet) -> Bools:
    """Return a mask of the words that `constraints` allows to be a root."""
    has_non_root_label = constraints.labels.mask_where(labels.non_root_names.__contains__)
    is_unconstrained = (constraints.heads == NO_HEAD) & ~has_non_root_label
    can_be_root: Bools = is_unconstrained | (constraints.heads == 0)
    return can_be_root


def rebuild_trees(
    starts: Ints, required_heads: Ints, preferred_heads: Ints, single_root: bool
) -> Ints:
    """Return the heads of trees that contain every non-negative head in `required_heads`.

    Any other word gets its head from `preferred_heads` if that is legal, or else the nearest word.
    """
    state = make_initial_state(starts, np.full(len(starts) - 1, single_root))
    constrain_heads(state, required_heads)
    head_by_word = np.zeros_like(state.head)
    head_by_word[get_word_indices(state)] = preferred_heads

    def choose_moves(sentences: Ints, legal_moves: LegalMoves) -> tuple[Ints, Ints]:
        is_preferred = state.position[legal_moves.head] == head_by_word[legal_moves.dependent]
        moves = (legal_moves.legal & is_preferred).argmax(axis=1).astype(np.int32)
        return moves, np.zeros_like(moves)

    run_transitions(LeftToRight(), state, choose_moves, batch_size=100)
    return extract_arcs(state)[0]
