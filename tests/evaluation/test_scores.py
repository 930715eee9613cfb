"""Attachment scores, scoring schemes and input validation of `evaluate`."""

import io
import json
import random
from dataclasses import asdict, astuple

import pytest
from trees import format_conll, make_random_tree, parse_bytes
from udtools import udeval

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.evaluation.gold_data import read_gold
from pluggable_parser.evaluation.scores import score_arcs
from pluggable_parser.treebank.corpus import CELL_INDICES


def score_with_udeval(gold, predicted):
    files = [udeval.load_conllu(io.StringIO(text), "text", {}) for text in (gold, predicted)]
    scores = udeval.evaluate(*files)
    return pytest.approx((100 * scores["UAS"].f1, 100 * scores["LAS"].f1))


def score_with_evaluate(gold, predicted):
    scores = pp.evaluate(io.StringIO(gold), io.StringIO(predicted))
    return scores.uas, scores.las


def test_ud_scheme_equals_the_official_scorer_on_real_parses(parser):
    gold = sample.TEST.read_text(encoding="utf-8")
    predicted = parse_bytes(parser, gold.encode()).decode()
    assert score_with_evaluate(gold, predicted) == score_with_udeval(gold, predicted) != (100, 100)


@pytest.mark.parametrize("seed", range(5))
def test_ud_scheme_equals_the_official_scorer_on_random_trees(seed):
    rng = random.Random(seed)
    lengths = [rng.randint(1, 6) for _ in range(60)]

    def generate_treebank():
        labels = ["obl", "obl:tmod", "punct", "nmod:poss"]
        rows = [
            line.split("\t")
            for line in format_conll([make_random_tree(rng, length) for length in lengths]).split(
                "\n"
            )
        ]
        return "\n".join(
            "\t".join([row[0], "w", *row[2:7], rng.choice(labels), *row[8:]]) if row[0] else ""
            for row in rows
        )

    gold, predicted = generate_treebank(), generate_treebank()
    assert score_with_evaluate(gold, predicted) == score_with_udeval(gold, predicted)


def make_sentence(*words):
    return [dict(zip(["form", "head", "deprel"], word, strict=True)) for word in words]


def test_schemes_differ_in_punctuation_and_subtypes():
    short_sentence = make_sentence(("Hush", 0, "root"), ("…", 1, "punct"))
    gold = [
        make_sentence(("a", 0, "root"), ("$", 1, "obl:tmod"), ("«!", 1, "punct"), ("b", 1, "obj")),
        short_sentence,
    ]
    predicted = [
        make_sentence(("a", 0, "root"), ("$", 1, "obl"), ("«!", 2, "punct"), ("b", 2, "obj")),
        short_sentence,
    ]
    expected = {
        "ud": (400 / 6, 400 / 6, 100, 50, 6, 2),
        "conllx": (75, 50, 75, 50, 4, 2),
        "strict": (400 / 6, 50, 500 / 6, 50, 6, 2),
    }
    for scheme, scores in expected.items():
        assert astuple(pp.evaluate(gold, predicted, scheme=scheme))[:7] == (*scores, scheme)


def test_score_arcs_matches_evaluate_and_returns_builtin_types(parser):
    gold = read_gold(sample.TEST, tuple(CELL_INDICES))
    expected = pp.evaluate(sample.TEST, parser.parse_all(sample.TEST))
    scores = asdict(score_arcs(gold, parser.predict(gold)))
    assert json.loads(json.dumps(scores)) == asdict(expected)
    assert set(map(type, scores.values())) == {float, int, str}


@pytest.mark.parametrize(
    ("predicted", "message"),
    [
        (format_conll([[0, 1]]), "has 2 sentences and the predictions have 1.*line 4"),
        (format_conll([[0, 1], [0, 1]]).replace("\n\n1\tw", "\n\n1\tx"), "words differ.*line 4"),
        (format_conll([[0, 1], [0, 9]]), "line 5: HEAD 9 is out of range"),
        (format_conll([[0, 1], [0, "x"]]), "line 5: the HEAD of word 2 is not a word number"),
        ("", "the predictions have 0"),
    ],
)
def test_mismatched_or_invalid_predictions_are_rejected(predicted, message):
    with pytest.raises(pp.InputError, match=message):
        pp.evaluate(io.StringIO(format_conll([[0, 1], [0, 1]])), io.StringIO(predicted))


def test_gold_without_heads_is_rejected():
    with pytest.raises(pp.InputError, match="line 1: word 1 has no HEAD"):
        pp.evaluate(io.StringIO(format_conll([["_", "_"]])), io.StringIO(format_conll([[0, 1]])))


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_predictions_may_be_utf8_or_in_gold_encoding(tmp_path, encoding):
    text = format_conll([[0, 1]]).replace("w", "é")
    (tmp_path / "gold").write_text(text, encoding="latin-1")
    (tmp_path / "predicted").write_text(text, encoding=encoding)
    assert pp.evaluate(tmp_path / "gold", tmp_path / "predicted", encoding="latin-1").las == 100
