"""Voting over several parses, and the maximum spanning tree that it uses."""

import io
import itertools
import random
import re

import numpy as np
import pytest
from trees import format_conll, get_heads, is_tree, make_random_tree

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.tools.voting.spanning_tree import find_maximum_spanning_trees
from pluggable_parser.treebank.formats import streams


def make_files(*parses, labels=("a",)):
    return [
        io.StringIO(re.sub(r"w\d+", "w", format_conll(trees, labels=labels))) for trees in parses
    ]


def test_spanning_tree_matches_exhaustive_search():
    rng = np.random.default_rng(0)
    for length in [1, 2, 3, 4, 5] * 30:
        heads = rng.integers(0, length + 1, (length, 4), dtype=np.int32)
        heads[:, -1] = 0
        scores, words = rng.random(heads.shape) - 2 * (heads == 0), range(length)
        chosen_arcs = find_maximum_spanning_trees(np.array([0, length], np.int32), heads, scores)
        best_score = max(
            scores[words, columns].sum()
            for columns in itertools.product(range(4), repeat=length)
            if is_tree(heads[words, columns].tolist(), single_root=False)
        )
        assert is_tree(heads[words, chosen_arcs].tolist(), single_root=False)
        assert scores[words, chosen_arcs].sum() == pytest.approx(best_score)


@pytest.mark.parametrize("roots", [1, 2])
def test_vote_returns_tree_of_input_arcs(roots):
    rng = random.Random(1)
    lengths = [rng.randint(2, 30) for _ in range(200)]
    parses = [[make_random_tree(rng, length, roots) for length in lengths] for _ in range(4)]
    voted_heads = [get_heads(tree) for tree in pp.vote(make_files(*parses))]
    for heads, *input_heads in zip(voted_heads, *parses, strict=True):
        assert is_tree(heads, single_root=roots == 1)
        assert all(
            head in candidates for head, *candidates in zip(heads, *input_heads, strict=True)
        )
    assert any(heads.count(0) > 1 for heads in voted_heads) == (roots > 1)


def test_majority_cycle_is_broken_at_lowest_scoring_arc():
    [tree] = pp.vote(make_files([[2, 3, 0]], [[2, 0, 1]], [[0, 3, 1]], [[2, 3, 0]]))
    assert get_heads(tree) == [2, 3, 0]
    assert [word["misc"]["Confidence"] for word in tree] == ["0.750", "0.750", "0.500"]


def test_vote_uses_weights_and_breaks_ties_by_parse_order():
    a, b = [[2, 0]], [[0, 1]]
    assert [get_heads(tree) for tree in pp.vote(make_files(b, a))] == b
    assert [get_heads(tree) for tree in pp.vote(make_files(a, a, b), weights=[1, 1, 3])] == b


def test_result_is_independent_of_chunk_size(monkeypatch, parser, tmp_path):
    other_sentences = list(parser.parse_all(sample.TRAIN))
    expected = list(pp.vote([list(pp.read(sample.TRAIN)), other_sentences, other_sentences]))
    assert pp.evaluate(other_sentences, expected).las == 100
    uncommented_text = "".join(
        line for line in sample.TRAIN.read_text().splitlines(True) if line[0] != "#"
    )
    monkeypatch.setattr(streams, "BLOCK_BYTES", 1500)
    assert list(pp.vote([sample.TRAIN, other_sentences, other_sentences])) == expected
    pp.vote_files([sample.TRAIN, io.StringIO(uncommented_text)], tmp_path / "out", confidence=False)
    assert (tmp_path / "out").read_bytes() == sample.TRAIN.read_bytes()


@pytest.mark.parametrize(
    ("parses", "options", "message"),
    [
        ([[[0, 1]]], {}, "two parses or more"),
        ([[[0, 1]], [[0, 1, 1]]], {}, "same sentences and words"),
        ([[[0, 1], [0]], [[0, 1]]], {}, "parse 2 has ended"),
        ([[[0, 1]], [[0, 1], [0]]], {}, "first parse has ended"),
        ([[[0, 1]], [[2, 1]]], {}, "a cycle"),
        ([[["_", 0]], [["_", 0]]], {}, "HEAD is missing for this word in every parse"),
        ([[[0]], [[0]]], {"weights": [1]}, "2 parses, but 1 weights"),
        ([[[0]], [[0]]], {"weights": [1, -1]}, "weights must be a number > 0, got -1"),
    ],
)
def test_invalid_parses_or_weights_are_rejected(parses, options, message):
    with pytest.raises(pp.UserError, match=message):
        list(pp.vote(make_files(*parses), **options))


def test_trailing_space_is_stripped_from_misc():
    parses = [io.StringIO("1\tw\t_\t_\t_\t_\t0\troot\t_\tSpaceAfter=No \n\n") for _ in range(2)]
    pp.vote_files(parses, output := io.BytesIO())
    assert output.getvalue().endswith(b"\tSpaceAfter=No|Confidence=1.000\n\n")
