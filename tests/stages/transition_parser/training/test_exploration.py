"""The dynamic oracle, and training with `explore`."""

import functools
import io
import random

import numpy as np
import pytest
from trees import format_conll, get_heads, is_tree, make_random_projective_tree, make_treebank

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.transitions.arc_eager import LEFT_ARC, REDUCE, RIGHT_ARC, SHIFT, ArcEager
from pluggable_parser.transitions.parse_loop import run_transitions
from pluggable_parser.transitions.state import make_initial_state
from pluggable_parser.transitions.system import build_gold_trees

fitted_row_counts = []


class RecordingClassifier:
    """Predicts the most frequent class, and records the size of each training set."""

    def fit(self, X, y):
        fitted_row_counts.append(X.shape[0])
        self.majority_class = int(np.bincount(y).argmax())

    def predict(self, X):
        return [self.majority_class] * X.shape[0]


def count_reachable_arcs(gold, stack, front, attached):
    """Return the maximum number of gold arcs that remain after each legal move, by brute force."""

    @functools.cache
    def count_by_move(stack, front, attached):
        word = front if front <= len(gold) else 0  # the root comes last
        counts = {}
        if word:
            counts[SHIFT] = find_maximum((*stack, word), front + 1, attached)
        if stack and word:
            is_gold = gold[word - 1] == stack[-1]
            counts[RIGHT_ARC] = is_gold + find_maximum((*stack, word), front + 1, attached | {word})
        if stack and stack[-1] in attached:
            counts[REDUCE] = find_maximum(stack[:-1], front, attached)
        elif stack:
            is_gold = gold[stack[-1] - 1] == word
            counts[LEFT_ARC] = is_gold + find_maximum(stack[:-1], front, attached)
        return counts

    def find_maximum(*state):
        return max(count_by_move(*state).values(), default=0)

    return count_by_move(stack, front, attached)


def test_dynamic_oracle_matches_exhaustive_search():
    rng, system = random.Random(0), ArcEager()
    trees = [make_random_projective_tree(rng, rng.randint(1, 7)) for _ in range(150)]
    treebank = make_treebank(trees)
    state = make_initial_state(treebank.starts, np.zeros(len(trees), np.bool_), root_last=True)
    gold = build_gold_trees(state, treebank.heads, treebank.heads)
    observed_costs = set()

    def choose_random_moves(sentences, legal_moves):
        costs = np.zeros(legal_moves.legal.shape, np.int32)
        system.costs(state, gold, sentences, legal_moves, costs)
        for row, sentence in enumerate(sentences):
            root = state.root[sentence]
            stack = tuple((state.stack[root : root + state.depth[sentence]] - root).tolist())
            attached_words = frozenset(word for word in stack if state.head[root + word])
            front = state.front[sentence] - root + 1
            counts = count_reachable_arcs(trees[sentence], stack, front, attached_words)
            expected = {move: max(counts.values()) - count for move, count in counts.items()}
            actual = {move: costs[row, move] for move in np.flatnonzero(legal_moves.legal[row])}
            assert actual == expected
            observed_costs.update(expected.values())
        moves = [rng.choice(np.flatnonzero(legal)) for legal in legal_moves.legal]
        return np.array(moves, np.int32), np.zeros(len(moves), np.int32)

    run_transitions(system, state, choose_random_moves)
    assert observed_costs >= {0, 1, 2, 3}


def test_every_round_adds_examples_for_classifier_without_scores():
    row_counts = []
    for round_count in range(3):
        options = {"features": "malt", "explore": round_count, "savable": False}
        pp.train(sample.TRAIN, classifier=RecordingClassifier, **options)
        row_counts.append(fitted_row_counts[-1])
    assert row_counts[0] < row_counts[1] < row_counts[2]


@pytest.mark.parametrize("features", ["default", "fast", "malt"])
def test_exploration_is_deterministic_and_preserves_accuracy(features):
    serial_parser, parallel_parser = (
        pp.train(sample.TRAIN, features=features, explore=1, jobs=jobs) for jobs in (1, 2)
    )
    assert (
        serial_parser.to_bytes() == parallel_parser.to_bytes()
        and serial_parser.info["explore"] == 1
    )
    baseline = pp.train(sample.TRAIN, features=features)
    baseline_las, explored_las = (
        pp.evaluate(sample.TEST, parser.parse_all(sample.TEST)).las
        for parser in (baseline, serial_parser)
    )
    assert explored_las > baseline_las - 2
    assert baseline.info["feature_count"] != serial_parser.info["feature_count"]


@pytest.mark.parametrize("trees", [[[0, 1]], [[0], [2, 0]], [[0, 0, 2], [3, 0, 2]]])
def test_exploration_accepts_minimal_treebanks(trees):
    parser = pp.train(io.StringIO(format_conll(trees)), explore=2)
    assert is_tree(get_heads(parser.parse([("x", "NOUN")] * 5, force=True)), single_root=False)


def test_system_without_dynamic_oracle_is_rejected(pparse):
    result = pparse("train", sample.TRAIN, "--explore", 1, "--system", "swap", fails=True)
    assert "--explore requires a dynamic oracle" in result.stderr
