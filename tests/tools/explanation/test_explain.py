"""Traces of the oracle and of trained models."""

import json

import pytest
from trees import get_heads

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.tools.explanation.trace_writer import render_html, render_json, render_latex
from pluggable_parser.transitions import SYSTEMS

TEST = list(pp.read(sample.TEST))
DOGS = [
    {"form": "Dogs", "head": 2, "deprel": "nsubj"},
    {"form": "bark", "head": 0, "deprel": "root"},
]


def get_built_heads(trace):
    heads = {step.arc.dependent: step.arc.head for step in trace.steps if step.arc}
    return [heads[word] for word in sorted(heads)]


@pytest.mark.parametrize("system", SYSTEMS.built_in)
def test_oracle_trace_builds_gold_tree(system):
    trace = pp.explain(None, sample.TEST, sentence=2, system=system)
    assert get_built_heads(trace) == get_heads(TEST[1])
    assert len(str(trace).splitlines()) == len(trace.steps) + 1


@pytest.mark.parametrize(
    ("training", "parsing"),
    [
        ({}, {}),
        ({}, {"beam": 4}),
        ({"features": "fast"}, {}),
        ({"features": "malt"}, {}),
        ({"system": "swap", "classifier": "naivebayes"}, {}),
        ({"system": "left-to-right"}, {}),
    ],
)
def test_trace_matches_parser_output(training, parsing):
    parser, wrong_tree_count = pp.train(sample.TRAIN, sentences=15, **training), 0
    is_best_move = []
    for gold, tree in zip(TEST[:12], parser.parse_all(TEST, **parsing), strict=False):
        trace = pp.explain(parser, [gold], top=2, **parsing)
        assert trace.heads == get_heads(tree)
        scored_steps = [step for step in trace.steps if step.scores]
        assert scored_steps
        is_best_move += [step.score == max(step.scores.values()) for step in scored_steps]
        for step in scored_steps:
            # A system that ranks heads has a score for each "MOVE to HEAD".
            move_names = step.move, f"{step.move} to {step.arc and step.arc.head}"
            assert step.score in map(step.scores.get, move_names)
        is_correct = pp.evaluate([gold], [tree], scheme="strict").las == 100
        assert is_correct or any(step.is_mistake for step in trace.steps)
        wrong_tree_count += not is_correct
    assert wrong_tree_count
    # Greedy search always takes the best-scoring move; beam search overrides some.
    assert all(is_best_move) == ("beam" not in parsing)


def test_linear_feature_weights_sum_to_score_margin(parser):
    steps = [step for step in pp.explain(parser, sample.TEST, top=1000).steps if step.features]
    assert steps
    for step in steps:
        best_score, second_score, *_ = step.scores.values()
        assert sum(feature.weight for feature in step.features) == pytest.approx(
            best_score - second_score, abs=0.01
        )


def test_unannotated_sentence_has_no_oracle_column(parser):
    blank = [{**word, "head": None, "deprel": None} for word in TEST[0]]
    trace = pp.explain(parser, [blank])
    assert "Oracle" not in trace.to_table()[0] and "Score" in trace.to_table()[0]


def test_words_are_escaped_in_every_format():
    trace = pp.explain(None, [[{**DOGS[0], "form": "<script>&\\x\x1b"}, DOGS[1]]])
    assert render_html(trace).count("<script>") == 1 and "&lt;script&gt;" in render_html(trace)
    assert r"\textless{}script\textgreater{}{\char38}\textbackslash{}x" in render_latex(trace)
    assert "\x1b" not in str(trace) + render_html(trace) + render_latex(trace)
    assert json.loads(render_json(trace))["words"][0] == "<script>&\\x\x1b"


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([DOGS], {"sentence": 2}, "sentence number 2 is out of range"),
        ([DOGS], {"top": 3}, "--top 3 requires a model"),
        ([[DOGS[0], {"form": "bark"}]], {}, "requires a HEAD for every word"),
        ([[{"form": "a", "head": n} for n in range(501)]], {}, "the limit for explain is 500"),
    ],
)
def test_invalid_arguments_are_rejected(source, options, message):
    with pytest.raises(pp.UserError, match=message):
        pp.explain(None, source, **options)


def test_unreachable_gold_tree_reports_built_heads_and_warns(caplog):
    trace = pp.explain(None, sample.TRAIN, sentence=30, pseudo_projective="none")
    assert trace.heads == get_built_heads(trace) and "cannot build" in caplog.text
