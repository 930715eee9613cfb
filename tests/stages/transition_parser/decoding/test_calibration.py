"""Calibrated arc confidence."""

import conllu
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from trees import get_arcs, parse_bytes

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.transitions import SYSTEMS


def collect_words(sentences):
    return [word for sentence in sentences for word in sentence if isinstance(word["id"], int)]


@pytest.mark.parametrize(
    "options",
    [{}, {"features": "malt"}, {"system": "left-to-right"}, {"classifier": "naivebayes"}],
    ids=str,
)
def test_confidence_is_calibrated_on_unseen_sentences(options, tmp_path):
    sentences = list(pp.read([sample.TRAIN, sample.TEST]))
    train, dev, test = sentences[::4], sentences[1::4] + sentences[2::4], sentences[3::4]
    pp.train(train, dev=dev, **options).save(tmp_path / "model")
    predictions = collect_words(pp.load(tmp_path / "model").parse_all(test, confidence=True))
    confidences = [float(word["misc"]["Confidence"]) for word in predictions]
    is_correct = [
        get_arcs([[predicted]]) == get_arcs([[gold]])
        for predicted, gold in zip(predictions, collect_words(test), strict=True)
    ]
    assert roc_auc_score(is_correct, confidences) > 0.75
    assert abs(np.mean(confidences) - np.mean(is_correct)) < 0.08


def test_confidence_changes_only_misc_and_is_idempotent(parser):
    output = parse_bytes(parser, sample.TEST.read_bytes(), confidence=True)
    assert parse_bytes(parser, output, confidence=True) == output
    trees = conllu.parse(output.decode())
    assert trees == list(parser.parse_all(sample.TEST, confidence=True))
    for word in collect_words(trees):
        assert 0 <= float(word["misc"].pop("Confidence")) <= 1
        word["misc"] = word["misc"] or None
    assert trees == list(parser.parse_all(sample.TEST))


class ScorelessClassifier:
    def fit(self, X, y):
        pass

    def predict(self, X):
        return np.zeros(X.shape[0], int)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--dev"),
        ({"dev": sample.TEST, "classifier": ScorelessClassifier, "savable": False}, "scores"),
    ],
)
def test_uncalibrated_model_rejects_confidence(options, message):
    with pytest.raises(pp.UserError, match=message):
        pp.train(sample.TRAIN, **options).parse([("Hi", "INTJ")], confidence=True)


@pytest.mark.parametrize("system", SYSTEMS.built_in)
def test_confidence_is_independent_of_batching(system):
    parser = pp.train(sample.TRAIN, dev=sample.TEST, system=system, sentences=30)
    sentences = list(pp.read(sample.TEST))
    unbatched_parses = [parser.parse(sentence, confidence=True) for sentence in sentences]
    assert unbatched_parses == list(parser.parse_all(sentences, confidence=True))
