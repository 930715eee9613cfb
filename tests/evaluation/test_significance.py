"""The paired bootstrap test of `compare`."""

import json

import numpy as np
import pytest
from scipy import stats

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.evaluation.significance import compare, format_p_value


def make_sentences(lengths, error_counts):
    """Return flat trees. The first `error_counts[i]` words of tree `i` have a wrong label."""
    return [
        [
            {
                "form": "w",
                "head": min(word, 1),
                "deprel": "wrong" if word < error_count else "right",
            }
            for word in range(length)
        ]
        for length, error_count in zip(lengths, error_counts, strict=True)
    ]


def compare_errors(lengths, a, b, **options):
    gold = make_sentences(lengths, [0] * len(lengths))
    return compare(gold, make_sentences(lengths, a), make_sentences(lengths, b), **options)


@pytest.fixture(scope="module")
def errors():
    """Sentence lengths, and the error counts of parsers A and B in each sentence."""
    rng = np.random.default_rng(1)
    lengths = rng.integers(3, 20, 300)
    return lengths, rng.binomial(lengths, 0.2), rng.binomial(lengths, 0.18)


def test_interval_and_p_value_match_scipy(errors):
    lengths, a, b = errors
    comparison = compare_errors(*errors)
    assert comparison.difference == pytest.approx(comparison.b.las - comparison.a.las)

    interval = stats.bootstrap(
        (a - b, lengths),
        lambda gains, words, axis: 100 * gains.sum(axis) / words.sum(axis),
        paired=True,
        method="percentile",
        random_state=0,
    ).confidence_interval
    assert (comparison.low, comparison.high) == pytest.approx(interval, abs=0.1)
    permutation = stats.permutation_test(
        (a - b,), np.sum, permutation_type="samples", vectorized=True, random_state=0
    )
    assert 0.001 < permutation.pvalue < 0.5
    assert comparison.p_value == pytest.approx(permutation.pvalue, rel=0.35)


def test_swapping_parsers_negates_difference(errors):
    lengths, a, b = errors
    forward, backward = compare_errors(lengths, a, b), compare_errors(lengths, b, a)
    assert backward.difference == -forward.difference
    assert backward.low == pytest.approx(-forward.high, abs=0.1)
    assert forward == compare_errors(lengths, a, b)


def test_single_sentence_is_not_significant():
    comparison = compare_errors([10], [9], [0])
    assert (comparison.difference, comparison.p_value) == (90, 1)
    assert "No significant difference" in str(comparison)


def test_sentences_without_scored_words_are_not_sampled():
    gold = [[{"form": form, "head": 0, "deprel": "root"}] for form in ("!", "go")]
    predicted = [gold[0], [{**gold[1][0], "deprel": "dep"}]]
    comparison = compare(gold, gold, predicted, scheme="conllx")
    assert comparison.low == comparison.high == -100


def test_sample_count_below_minimum_is_rejected(errors):
    with pytest.raises(pp.UserError, match="100 samples"):
        compare_errors(*errors, samples=5)


@pytest.mark.parametrize(
    ("p_value", "expected"),
    [(0, "p < 0.001"), (0.0004, "p < 0.001"), (0.001, "p = 0.001"), (0.0421, "p = 0.042")],
)
def test_p_value_is_never_formatted_as_zero(p_value, expected):
    assert format_p_value(p_value) == expected


@pytest.mark.parametrize(("samples", "expected"), [(100, "p < 0.01,"), (10_000, "p < 0.001,")])
def test_report_names_test_and_bounds_p_value_by_sample_count(samples, expected):
    report = str(compare_errors([10] * 40, [5] * 40, [0] * 40, samples=samples))
    assert expected in report
    assert "paired bootstrap (Koehn, 2004" in report


def test_compare_command_reports_difference_and_rejects_mismatched_text(
    invoke_pparse, pparse, parser, tmp_path
):
    parser.parse_file(sample.TEST, tmp_path / "parsed.conllu")
    files = sample.TEST, "parsed.conllu", sample.TEST
    assert "B is better in LAS" in invoke_pparse("compare", *files).stdout
    comparison = json.loads(invoke_pparse("compare", *files, "--json").stdout)
    las = pp.evaluate(sample.TEST, tmp_path / "parsed.conllu").las
    assert comparison["low"] < comparison["difference"] == pytest.approx(100 - las)
    assert "differ" in pparse("compare", *files[:2], sample.TRAIN, fails=True).stderr
