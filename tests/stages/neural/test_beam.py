import numpy as np
import pytest

from pluggable_parser.core.arrays import compute_offsets
from pluggable_parser.stages.neural.systems.pointer_beam import decode_beam
from pluggable_parser.transitions.left_to_right import LeftToRight
from pluggable_parser.transitions.parse_loop import extract_arcs, run_transitions
from pluggable_parser.transitions.state import constrain_heads, make_initial_state
from pluggable_parser.treebank.trees import find_cycles


def decode_best_heads(state, scores, width):
    return decode_beam(state, scores, width)[0][0]


def make_state(lengths, single_root):
    return make_initial_state(compute_offsets(lengths), np.full(len(lengths), single_root))


def generate_scores(lengths, seed=0):
    shape = len(lengths), max(lengths), max(lengths) + 1
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def select_best_tree(trees, scores):
    return max(trees, key=lambda heads: scores[np.arange(len(heads)), heads].sum()).tolist()


@pytest.mark.parametrize("single_root", [True, False])
def test_wide_beam_matches_brute_force(enumerate_trees, single_root):
    lengths = [1, 2, 3, 4, 5] * 6
    scores = generate_scores(lengths)
    trees = {length: enumerate_trees(length, single_root) for length in set(lengths)}
    assert len(trees[5]) == (5**4 if single_root else 6**4)  # Cayley's formula
    wide_beam_heads, greedy_heads = (
        decode_best_heads(make_state(lengths, single_root), scores, width) for width in (1296, 1)
    )
    for length, heads, table in zip(lengths, wide_beam_heads, scores, strict=True):
        assert heads[:length].tolist() == select_best_tree(trees[length], table)
    assert (wide_beam_heads != greedy_heads).any()


@pytest.mark.parametrize("width", [2, 3, 7])
def test_narrow_beam_retains_highest_scoring_prefixes(enumerate_trees, width):
    trees = [tuple(tree) for tree in enumerate_trees(5, True)]
    scores = generate_scores([5] * 10, seed=width)
    for heads, table in zip(
        decode_best_heads(make_state([5] * 10, True), scores, width), scores, strict=True
    ):
        beam = [()]
        for step in range(5):
            prefixes = {tree[: step + 1] for tree in trees if tree[:step] in beam}
            beam = sorted(prefixes, key=lambda prefix: -sum(table[range(len(prefix)), prefix]))[
                :width
            ]
        assert tuple(heads) == beam[0]


@pytest.mark.parametrize("single_root", [True, False])
def test_width_one_matches_greedy_transition_system(single_root):
    lengths = list(range(1, 30))
    scores = generate_scores(lengths)
    state = make_state(lengths, single_root)

    def choose_greedily(sentences, legal_moves):
        focus, heads = state.position[legal_moves.dependent], state.position[legal_moves.head]
        move_scores = np.where(
            legal_moves.legal, scores[sentences[:, None], focus - 1, heads], -np.inf
        )
        return move_scores.argmax(axis=1).astype(np.int32), np.zeros_like(sentences)

    run_transitions(LeftToRight(), state, choose_greedily)
    predicted_heads = decode_best_heads(make_state(lengths, single_root), scores, 1)
    is_word = np.arange(max(lengths)) < np.array(lengths)[:, None]
    assert predicted_heads[is_word].tolist() == extract_arcs(state)[0].tolist()


@pytest.mark.parametrize("single_root", [True, False])
def test_beam_finds_best_tree_with_fixed_heads(enumerate_trees, single_root):
    random = np.random.default_rng(1)
    trees = enumerate_trees(4, single_root)
    fixed_heads = np.array([trees[i] for i in random.integers(len(trees), size=40)])
    fixed_heads[random.random(fixed_heads.shape) < 0.6] = -1
    scores, state = generate_scores([4] * 40), make_state([4] * 40, single_root)
    constrain_heads(state, fixed_heads.ravel())
    for heads, table, sentence_constraints in zip(
        decode_best_heads(state, scores, 125), scores, fixed_heads, strict=True
    ):
        consistent_trees = [
            tree
            for tree in trees
            if ((tree == sentence_constraints) | (sentence_constraints < 0)).all()
        ]
        assert heads.tolist() == select_best_tree(consistent_trees, table)


@pytest.mark.parametrize("value", [np.nan, -np.inf, np.inf])
def test_non_finite_scores_produce_valid_tree(value):
    [heads] = decode_best_heads(make_state([9], True), np.full((1, 9, 10), value, np.float32), 3)
    assert (heads == 0).sum() == 1
    assert not find_cycles(compute_offsets([9]), heads).any()


def test_maximum_width_score_exceeds_greedy_score_on_long_sentence():
    scores = generate_scores([600])
    totals = []
    for width in 1, 256:
        [heads] = decode_best_heads(make_state([600], True), scores, width)
        assert (heads == 0).sum() == 1 and not find_cycles(compute_offsets([600]), heads).any()
        totals.append(scores[0, np.arange(600), heads].sum())
    assert totals[1] > totals[0]
