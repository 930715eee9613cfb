"""Error analysis: `analyse` and `pparse eval --details`."""

import json
from dataclasses import astuple

import pytest

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.evaluation.analysis import analyse


def make_tree(heads, labels):
    forms = ["A", "hearing", "starts", "on", "it", "."]
    return [
        {"form": form, "head": head, "deprel": label}
        for form, head, label in zip(forms, heads, labels.split(), strict=True)
    ]


GOLD = make_tree([2, 3, 0, 5, 2, 3], "det nsubj:pass root case nmod punct")  # hearing -> it crosses
PREDICTED = make_tree([2, 3, 0, 5, 3, 3], "det nsubj root det obl punct")


def index_by_name(groups):
    return {group.name: astuple(group)[1:5] for group in groups}


def test_breakdowns_match_expected_values():
    analysis = analyse([GOLD], [PREDICTED])
    labels = index_by_name(analysis.labels)
    assert labels["det"] == (1, 2, 50, 100)
    assert labels["nsubj"] == (1, 1, 100, 100)
    assert labels["nmod"] == (1, 0, None, 0)
    assert labels["obl"] == (0, 1, 0, None)
    assert index_by_name(analysis.arc_lengths)["3-6"] == (2, 1, 100, 50)
    assert index_by_name(analysis.arc_lengths)["to root"] == (1, 1, 100, 100)
    assert index_by_name(analysis.projectivity)["non-projective"] == (1, 0, None, 0)
    assert [astuple(group)[:4] for group in analysis.confusions] == [
        ("case", "det", 1, 0),
        ("nmod", "obl", 1, 1),
    ]
    assert analysis.confusions[1].examples[0].text == "A hearing starts on [it] ."


def test_conllx_retains_subtypes_and_excludes_punctuation():
    labels = index_by_name(analyse([GOLD], [PREDICTED], scheme="conllx").labels)
    assert labels["nsubj:pass"] == (1, 0, None, 0)
    assert "punct" not in labels


def test_predictions_may_have_cycles_and_missing_heads():
    predicted = make_tree([2, 1, 3, None, None, 3], "det nsubj root case nmod punct")
    analysis = analyse([GOLD], [predicted])
    assert sum(group.predicted for group in analysis.labels) == 4
    assert index_by_name(analysis.arc_lengths)["to root"] == (1, 0, None, 0)
    assert index_by_name(analysis.projectivity)["projective"] == (5, 4, 50, 40)


@pytest.mark.parametrize("scheme", ["ud", "conllx", "strict"])
def test_breakdowns_sum_to_las(parser, scheme):
    trees = list(parser.parse_all(sample.TEST))
    analysis = analyse(sample.TEST, trees, scheme=scheme)
    scores = pp.evaluate(sample.TEST, trees, scheme=scheme)
    total = pytest.approx(scores.las * scores.word_count)
    assert analysis.scores == scores and scores.las < 100
    for groups in (analysis.labels, analysis.arc_lengths, analysis.projectivity):
        assert sum(group.gold * (group.recall or 0) for group in groups) == total
        assert sum(group.predicted * (group.precision or 0) for group in groups) == total
    assert sum(group.words * group.las for group in analysis.sentence_lengths) == total


def test_eval_details_prints_same_values_as_json(invoke_pparse, parser, tmp_path):
    parser.parse_file(sample.TEST, tmp_path / "parsed.conllu")
    command = "eval", sample.TEST, "parsed.conllu", "--details"
    analysis = json.loads(invoke_pparse(*command, "--json").stdout)
    assert analysis["las"] == pp.evaluate(sample.TEST, tmp_path / "parsed.conllu").las
    report = invoke_pparse(*command).stdout
    assert analysis["confusions"][0]["examples"][0]["text"] in report
    assert f"{analysis['labels'][0]['f1']:.2f}" in report
