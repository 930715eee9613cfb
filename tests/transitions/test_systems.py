"""Tests that every built-in transition system must pass."""

import io
import random

import numpy as np
import pytest
from trees import (
    format_conll,
    get_heads,
    is_projective,
    is_tree,
    is_two_planar,
    iter_all_trees,
    make_random_projective_tree,
    make_random_tree,
    make_treebank,
    split_by_sentence,
)

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.classifiers import CLASSIFIERS
from pluggable_parser.transitions import SYSTEM_ALIASES, SYSTEMS, make_system
from pluggable_parser.transitions.parse_loop import (
    extract_arcs,
    make_oracle_policy,
    run_transitions,
)
from pluggable_parser.transitions.state import make_initial_state
from pluggable_parser.transitions.system import build_gold_trees

CLASSIFIER_NAMES = sorted({path: key for key, path in CLASSIFIERS.built_in.items()}.values())


class MajorityClassifier:
    """A classifier that has `predict` but no scores."""

    def fit(self, X, y):
        self.majority_class = int(np.bincount(y).argmax())

    def predict(self, X):
        return [self.majority_class] * X.shape[0]


@pytest.fixture(params=SYSTEMS.built_in)
def system_name(request):
    return request.param


def make_state(system, treebank, single_root):
    return make_initial_state(
        treebank.starts, np.full(len(treebank), single_root), system.root_last
    )


def can_build(system, tree):
    if system.projective:
        return is_projective(tree)
    return system.complete or is_two_planar(tree)


def run_oracle(system, trees, single_root=True):
    """Assert that the static oracle rebuilds `trees` with their labels, and return its moves."""
    treebank = make_treebank(trees)
    labels = treebank.columns["deprel"].codes
    state = make_state(system, treebank, single_root)
    oracle = make_oracle_policy(system, state, build_gold_trees(state, treebank.heads, labels))
    move_history = []

    def choose_moves(sentences, legal_moves):
        moves, arc_labels = oracle(sentences, legal_moves)
        move_history.extend(moves.tolist())
        return moves, arc_labels

    run_transitions(system, state, choose_moves, batch_size=50)
    heads, built_labels = extract_arcs(state)
    assert split_by_sentence(treebank, heads) == trees
    assert (built_labels == labels).all()
    return move_history


@pytest.mark.parametrize("single_root", [True, False])
def test_oracle_rebuilds_every_small_tree(system_name, single_root):
    system = make_system(system_name)
    trees = [tree for tree in iter_all_trees(5, single_root) if can_build(system, tree)]
    assert len(trees) > 100
    run_oracle(system, trees, single_root)


def test_oracle_rebuilds_random_trees(system_name):
    system, rng = make_system(system_name), random.Random(1)
    make_tree = make_random_projective_tree if system.projective else make_random_tree
    trees = [make_tree(rng, rng.randint(6, 60 if system.complete else 12)) for _ in range(300)]
    trees = [tree for tree in trees if can_build(system, tree)]
    assert len(trees) > 100
    run_oracle(system, trees)


@pytest.mark.parametrize("single_root", [True, False])
def test_random_legal_moves_produce_valid_tree(system_name, single_root):
    system, rng = make_system(system_name), np.random.default_rng(2)
    treebank = make_treebank([[0] * length for length in rng.integers(1, 25, 400)])
    state = make_state(system, treebank, single_root)
    # Each sentence has its own move weights, so that skewed move sequences are tested too.
    move_weights = rng.random((len(treebank), 25)) ** 3

    def choose_moves(sentences, legal_moves):
        assert legal_moves.legal.any(axis=1).all()
        scores = (
            1
            + rng.random(legal_moves.legal.shape)
            * move_weights[sentences, : legal_moves.legal.shape[1]]
        )
        moves = (scores * legal_moves.legal).argmax(axis=1).astype(np.int32)
        return moves, np.zeros_like(moves)

    run_transitions(system, state, choose_moves, batch_size=64)
    for heads in split_by_sentence(treebank, extract_arcs(state)[0]):
        assert is_tree(heads, single_root)
        assert is_projective(heads) or not system.projective


@pytest.mark.parametrize("classifier", [*CLASSIFIER_NAMES, MajorityClassifier])
def test_every_classifier_outputs_valid_trees(system_name, classifier):
    parser = pp.train(
        sample.TRAIN, system=system_name, classifier=classifier, sentences=60, jobs=1, savable=False
    )
    trees = list(parser.parse_all(sample.TEST))
    assert len(trees) == len(list(pp.read(sample.TEST)))
    assert all(is_tree(get_heads(tree)) for tree in trees)
    assert classifier is MajorityClassifier or pp.evaluate(sample.TEST, trees).uas > 50


@pytest.mark.parametrize("features", ["default", "compact"])
def test_saved_model_is_accurate_and_parses_identically(system_name, features, tmp_path):
    parser = pp.train(sample.TRAIN, system=system_name, features=features)
    parser.save(tmp_path / "model")
    trees = list(pp.load(tmp_path / "model").parse_all(sample.TEST))
    assert trees == list(parser.parse_all(sample.TEST))
    assert pp.evaluate(sample.TEST, trees).las > 65


@pytest.mark.parametrize("features", ["default", "compact"])
@pytest.mark.parametrize("multi_root_fraction", [0.02, 0.5])
def test_output_matches_root_count_and_labels_of_training_data(
    system_name, features, multi_root_fraction
):
    rng = random.Random(3)
    root_counts = [3 if index < 100 * multi_root_fraction else 1 for index in range(100)]
    text = format_conll([make_random_tree(rng, rng.randint(3, 12), count) for count in root_counts])
    parser = pp.train(io.StringIO(text), system=system_name, features=features)
    assert parser.info["sentences"] == 100
    unseen_text = format_conll([[0] * rng.randint(1, 30) for _ in range(200)], seed=1)
    trees = list(parser.parse_all(io.StringIO(text + unseen_text)))
    assert all(is_tree(get_heads(tree), single_root=False) for tree in trees)
    assert any(get_heads(tree).count(0) > 1 for tree in trees) == (multi_root_fraction == 0.5)
    for word in (word for tree in trees for word in tree):
        assert word["deprel"] in (("a", "b:c", "d|e", "f%") if word["head"] else ("TOP",))


@pytest.mark.parametrize("trees", [[[0, 1]], [[2, 0]], [[0], [0, 1, 2]]])
def test_minimal_treebanks_train(system_name, trees):
    parser = pp.train(io.StringIO(format_conll(trees)), system=system_name)
    assert is_tree(get_heads(parser.parse([("x", "NOUN")] * 7, force=True)))


def test_left_to_right_uses_one_move_per_word():
    tree = make_random_tree(random.Random(0), 17)
    assert len(run_oracle(make_system("left-to-right"), [tree])) == 17


def test_lazy_oracle_swaps_complete_subtrees():
    # "A hearing is scheduled on the issue today": an eager oracle makes six swaps, one for each
    # word of "is scheduled" and of "on the issue".
    swap = make_system("swap")
    moves = run_oracle(swap, [[2, 3, 0, 3, 2, 7, 5, 4, 3]])
    assert moves.count(swap.moves.index("swap")) == 2


def test_oracle_never_swaps_in_projective_trees():
    swap, rng = make_system("swap"), random.Random(4)
    moves = run_oracle(swap, [make_random_projective_tree(rng, 20) for _ in range(50)])
    assert swap.moves.index("swap") not in moves


def test_tie_between_candidates_selects_the_nearest():
    parser = pp.train(
        sample.TRAIN, system="left-to-right", classifier=MajorityClassifier, savable=False
    )
    assert get_heads(parser.parse([("dog", "NOUN")] * 4)) == [2, 3, 4, 0]


@pytest.mark.parametrize("alias", SYSTEM_ALIASES)
def test_maltparser_aliases_resolve_to_systems(alias):
    assert pp.train(sample.TRAIN, system=alias, sentences=5).info["system"] == SYSTEM_ALIASES[alias]
