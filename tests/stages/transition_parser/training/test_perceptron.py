"""The structured perceptron."""

import functools
import io
import random

import pytest
from trees import format_conll, get_arcs, get_heads, is_tree, make_random_tree

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.classifiers.learners.linearsvm import LinearSVM
from pluggable_parser.pipeline.loading import load
from pluggable_parser.transitions import SYSTEMS


def train_perceptron(source, beam=8, epochs=8, **options):
    settings = {"beam": beam, "epochs": epochs}
    return pp.train(source, classifier="perceptron", settings=settings, **options)


def make_garden_path_treebank(sentence_count):
    """The second word's head depends on the last word, which no feature template reaches."""
    lines = []
    for index in range(sentence_count):
        attaches_to_last = index % 2
        tags = ["A", "B", "C", "C", "C", "C", "C", "D" if attaches_to_last else "E"]
        heads = [0, 8 if attaches_to_last else 1, 2, 3, 4, 5, 6, 1]
        for word, (tag, head) in enumerate(zip(tags, heads, strict=True), 1):
            lines.append(f"{word}\tw\t_\t{tag}\t_\t_\t{head}\t{'x' if head else 'root'}\t_\t_\n")
        lines.append("\n")
    return "".join(lines)


@pytest.mark.parametrize("features", ["default", "fast", "malt"])
def test_perceptron_outperforms_greedy_parser_on_garden_path_sentences(features):
    text = make_garden_path_treebank(200)
    greedy_parser = pp.train(io.StringIO(text), features=features)
    perceptron = train_perceptron(io.StringIO(text), features=features, epochs=20)
    greedy_scores, perceptron_scores = (
        pp.evaluate(io.StringIO(text), parser.parse_all(io.StringIO(text)))
        for parser in (greedy_parser, perceptron)
    )
    assert greedy_scores.exact_match <= 50 and perceptron_scores.exact_match == 100


@pytest.mark.parametrize("system", SYSTEMS.built_in)
def test_every_system_fits_training_set_and_round_trips(system, monkeypatch):
    # The default SVM alone would fit these trees. This one predicts at most about half the heads.
    underfitted_svm = functools.partial(LinearSVM, C=1e-4)
    monkeypatch.setattr(
        "pluggable_parser.stages.transition_parser.training.trainers.LinearSVM", underfitted_svm
    )
    trees = list(pp.read(sample.TRAIN))[:80]
    parser = train_perceptron(trees, system=system, beam=4, epochs=3)
    assert pp.evaluate(trees, parser.parse_all(trees)).uas > 80
    loaded_parser = load(parser.to_bytes())
    assert get_arcs(loaded_parser.parse_all(sample.TEST)) == get_arcs(parser.parse_all(sample.TEST))
    assert loaded_parser.info["beam"] == 4 and loaded_parser.info["classifier"] == "perceptron"


@pytest.mark.parametrize("system", SYSTEMS.built_in)
def test_training_accepts_crossing_arcs_and_multiple_roots(system):
    rng = random.Random(0)
    text = format_conll(
        [make_random_tree(rng, rng.randint(2, 9), 1 + index % 2) for index in range(40)]
    )
    parser = train_perceptron(io.StringIO(text), system=system, epochs=2)
    trees = parser.parse_all(io.StringIO(text))
    assert [is_tree(get_heads(tree), False) for tree in trees] == [True] * 40


def test_weights_depend_on_seed_but_not_on_jobs():
    weights = []
    for seed, jobs in (0, 1), (0, 2), (1, 1):
        stage = train_perceptron(sample.TRAIN, epochs=2, seed=seed, jobs=jobs).parsing_stage
        weights.append(stage.classifiers["moves"].scorer.weights.tobytes())
    assert weights[0] == weights[1] != weights[2]


def test_command_line_trains_calibrated_perceptron(invoke_pparse):
    options = "--classifier", "perceptron", "--beam", 3, "--dev", sample.TEST
    invoke_pparse("train", sample.TRAIN, *options, "-o", "model")
    output = invoke_pparse("parse", "model", sample.TEST, "--confidence").stdout
    assert pp.evaluate(sample.TEST, io.StringIO(output)).las > 70


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"settings": {"beam": 0}}, "beam must be an integer from 1 to 256, got 0"),
        ({"settings": {"epochs": 0}}, "epochs must be an integer >= 1, got 0"),
        ({"explore": 1}, "--explore requires an online classifier"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(pp.UserError, match=message):
        pp.train(sample.TRAIN, classifier="perceptron", **options)
