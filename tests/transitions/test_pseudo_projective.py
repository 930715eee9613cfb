"""Lifting crossing arcs before training, and restoring them after parsing."""

import io
import random

import numpy as np
import pytest
from trees import (
    format_conll,
    get_arcs,
    is_crossing_arc,
    is_projective,
    is_tree,
    make_random_tree,
    make_treebank,
    split_by_sentence,
)

import pluggable_parser as pp
from pluggable_parser.transitions.pseudo_projective import (
    ENCODINGS,
    REATTACHED_ROOT,
    UNLIFTED,
    MarkedLabels,
    deprojectivize_trees,
    projectivize_trees,
    remove_rare_marks,
)
from pluggable_parser.treebank.trees import find_crossing_arcs

NON_PROJECTIVE_TREE = [2, 3, 0, 3, 2, 7, 5, 4, 3]  # "A hearing is scheduled on the issue today ."


def make_random_forests(seed, max_root_count):
    rng = random.Random(seed)
    return [
        make_random_tree(rng, rng.randint(3, 14), rng.randint(1, max_root_count))
        for _ in range(300)
    ]


def projectivize_and_restore(trees, encoding):
    """Return the heads of `trees` after projectivisation, and after the inverse transformation."""
    treebank = make_treebank(trees)
    heads, marks = projectivize_trees(treebank.starts, treebank.heads, treebank.positions, encoding)
    lifted_heads = split_by_sentence(treebank, heads)
    deprojectivize_trees(treebank.starts, heads, marks)
    return lifted_heads, split_by_sentence(treebank, heads)


def test_find_crossing_arcs_matches_reference():
    trees = make_random_forests(0, max_root_count=3)
    treebank = make_treebank(trees)
    expected = [
        is_crossing_arc(heads, word) for heads in trees for word in range(1, len(heads) + 1)
    ]
    assert find_crossing_arcs(treebank.starts, treebank.heads).tolist() == expected


@pytest.mark.parametrize("encoding", [encoding for encoding in ENCODINGS if encoding != "none"])
def test_lifting_removes_crossings_and_preserves_roots(encoding):
    trees = make_random_forests(1, max_root_count=3)
    for heads, lifted_heads, restored_heads in zip(
        trees, *projectivize_and_restore(trees, encoding), strict=True
    ):
        assert is_projective(lifted_heads) and is_tree(lifted_heads, single_root=False)
        assert lifted_heads == heads or not is_projective(heads)
        assert is_tree(restored_heads, single_root=False)
        assert [head == 0 for head in restored_heads] == [head == 0 for head in heads]


@pytest.mark.parametrize("encoding", ["head", "path", "head+path"])
def test_marks_restore_lifted_arcs(encoding):
    tree = [2, 3, 0, 3, 2, 7, 5]
    assert projectivize_and_restore([tree], encoding) == ([[2, 3, 0, 3, 3, 7, 5]], [tree])


def test_baseline_encoding_does_not_restore_arcs():
    lifted_heads, restored_heads = projectivize_and_restore([NON_PROJECTIVE_TREE], "baseline")
    assert restored_heads == lifted_heads != [NON_PROJECTIVE_TREE]


def test_none_encoding_leaves_heads_unchanged():
    assert projectivize_and_restore([NON_PROJECTIVE_TREE], "none") == (
        [NON_PROJECTIVE_TREE],
        [NON_PROJECTIVE_TREE],
    )


def test_crossed_leaf_is_lowered_instead_of_lifting_the_arc():
    tree = [2, 0, 2, 2, 3]  # "We met Ann , briefly famous", with the comma on the verb
    assert projectivize_and_restore([tree], "head+leaves") == ([[2, 0, 2, 3, 3]], [tree])


def test_root_spanned_by_an_arc_is_reattached():
    assert projectivize_and_restore([[3, 0, 0, 3]], "head") == ([[3, 3, 0, 3]], [[3, 0, 0, 3]])


def test_restoring_random_marks_yields_a_tree():
    trees, rng = make_random_forests(2, max_root_count=1), np.random.default_rng(0)
    treebank = make_treebank(trees)
    heads = treebank.heads.copy()
    random_marks = rng.integers(
        [[0], [REATTACHED_ROOT + 1], [0]], [[3], [3], [3]], (3, len(heads)), np.int32
    )
    deprojectivize_trees(treebank.starts, heads, MarkedLabels(*random_marks))
    assert (heads != treebank.heads).any()
    assert all(is_tree(tree) for tree in split_by_sentence(treebank, heads))


@pytest.mark.parametrize("encoding", ["head", "head+path"])
def test_labels_with_special_characters_are_preserved(encoding):
    rows = [line.split("\t") for line in format_conll([NON_PROJECTIVE_TREE]).splitlines()[:-1]]
    for index, cells in enumerate(rows):
        cells[1], cells[7] = f"word{index}", f"x:{index}|y%"
    text = ("\n".join(map("\t".join, rows)) + "\n\n") * 5
    parser = pp.train(io.StringIO(text), pseudo_projective=encoding)
    assert get_arcs(parser.parse_all(io.StringIO(text))) == get_arcs(pp.read(io.StringIO(text)))


def test_only_rare_marks_are_removed():
    origin = np.full(100_000, UNLIFTED, np.int32)
    origin[:3], origin[3:7], origin[7] = 1, 2, REATTACHED_ROOT
    marks = MarkedLabels(np.zeros_like(origin), origin, np.zeros_like(origin))
    remaining_origin = remove_rare_marks(marks, np.zeros(len(origin), np.bool_)).origin
    assert remaining_origin[:8].tolist() == [UNLIFTED] * 3 + [2] * 4 + [REATTACHED_ROOT]
