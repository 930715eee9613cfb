"""Constrained decoding with `keep_arcs`."""

import io
import random

import pytest
from trees import (
    format_conll,
    get_arcs,
    get_heads,
    is_tree,
    make_random_projective_tree,
    make_random_tree,
    parse_bytes,
)

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.stages.transition_parser.decoding import constraints
from pluggable_parser.transitions import SYSTEMS


@pytest.fixture(scope="module", params=SYSTEMS.built_in)
def system_parser(request):
    return pp.train(sample.TRAIN, system=request.param, sentences=40)


def sample_arcs(sentences, keep_rate, seed=0):
    """Return `sentences` with each arc kept with probability `keep_rate`, and otherwise blank."""
    rng, blank = random.Random(seed), {"head": None, "deprel": "_"}
    return [
        [word if rng.random() < keep_rate else {**word, **blank} for word in sentence]
        for sentence in sentences
    ]


def assert_constraints_hold(sentences, trees):
    for sentence, tree in zip(sentences, trees, strict=True):
        assert is_tree(get_heads(tree))
        for input_word, output_word in zip(sentence, tree, strict=True):
            assert input_word["head"] in (None, output_word["head"])
            assert input_word["deprel"] in ("_", output_word["deprel"])
            if input_word["deprel"] == "_" and isinstance(output_word["id"], int):
                assert (output_word["deprel"] == "root") == (output_word["head"] == 0)


@pytest.mark.parametrize("keep_rate", [0.1, 0.5, 0.9, 1])
def test_satisfiable_constraints_are_satisfied(system_parser, keep_rate):
    rng = random.Random(1)
    text = format_conll([make_random_tree(rng, rng.randint(1, 15)) for _ in range(200)])
    sentences = sample_arcs(pp.read(io.StringIO(text)), keep_rate)
    assert_constraints_hold(sentences, system_parser.parse_all(sentences, keep_arcs=True))


def test_empty_constraints_do_not_change_parse(system_parser):
    sentences = sample_arcs(pp.read(sample.TEST), 0)
    expected = get_arcs(system_parser.parse_all(sentences))
    assert get_arcs(system_parser.parse_all(sentences, keep_arcs=True)) == expected


@pytest.mark.parametrize("system", ["arc-eager", "left-to-right"])
def test_system_satisfies_projective_constraints_without_repair(system, monkeypatch):
    monkeypatch.delattr(constraints, "rebuild_trees")
    rng = random.Random(2)
    text = format_conll([make_random_projective_tree(rng, rng.randint(1, 15)) for _ in range(300)])
    sentences = sample_arcs(pp.read(io.StringIO(text)), 0.4)
    parser = pp.train(sample.TRAIN, system=system, pseudo_projective="none")
    assert_constraints_hold(sentences, parser.parse_all(sentences, keep_arcs=True))


def test_label_without_head_is_a_constraint(system_parser):
    tagged_words = [("The", "DET"), ("dog", "NOUN"), ("slept", "VERB")]
    words = [{"form": form, "upos": tag} for form, tag in tagged_words]
    root_parse = system_parser.parse([words[0] | {"deprel": "root"}, *words[1:]], keep_arcs=True)
    assert is_tree(get_heads(root_parse)) and root_parse[0]["head"] == 0
    object_parse = system_parser.parse([*words[:2], words[2] | {"deprel": "obj"}], keep_arcs=True)
    assert is_tree(get_heads(object_parse)) and object_parse[2]["deprel"] == "obj"
    assert object_parse[2]["head"] != 0


@pytest.mark.parametrize(
    ("heads", "message"),
    [
        ([2, 1, "_"], "line 1: a cycle"),
        (["_", 7], "line 2: HEAD 7 is out of range"),
        ([0, "_", 0], "line 3: a second root"),
    ],
)
def test_unsatisfiable_constraints_are_reported(parser, heads, message):
    with pytest.raises(pp.InputError, match=message):
        parse_bytes(parser, format_conll([heads]).encode(), keep_arcs=True)
