"""Beam search, compared with exhaustive search and with greedy decoding."""

import io
import random
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_softmax
from trees import (
    format_conll,
    get_arcs,
    get_heads,
    is_tree,
    make_random_tree,
    make_treebank,
    parse_bytes,
)

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.classifiers.linear import LinearScorer
from pluggable_parser.stages.options import ParseOptions
from pluggable_parser.stages.transition_parser.decoding import beam_search
from pluggable_parser.transitions import SYSTEMS
from pluggable_parser.transitions.parse_loop import extract_arcs, run_transitions
from pluggable_parser.transitions.state import NO_LABEL
from pluggable_parser.treebank.formats import streams
from pluggable_parser.treebank.sources import read_treebank


@pytest.fixture(scope="module", params=SYSTEMS.built_in)
def system_parser(request):
    return pp.train(sample.TRAIN, system=request.param, sentences=60, dev=sample.TEST)


def compute_log_probabilities(stage, batch, sentences, legal_moves):
    """Return the log probability of each legal move, for a batch of one sentence."""
    options = stage.scorer.score_moves(batch, sentences, legal_moves)
    if len(options.scored_rows):
        scores = dict(zip(options.moves.tolist(), options.scores[0], strict=False))
        moves = [
            move for move in scores if legal_moves.legal[0, move] and np.isfinite(scores[move])
        ]
        if moves:
            logits = [stage.normalisation.scale * scores[move] for move in moves]
            return dict(zip(moves, log_softmax(logits), strict=True))
    return {int(options.fallback_moves[0]): 0.0}


def enumerate_sequences(stage, treebank, sentence):
    """Return the log probability and the heads of every sequence of moves for `sentence`."""
    treebank = treebank.select_sentences(np.array([sentence]))
    pending_prefixes = [[]]

    def complete_prefix(prefix):
        batch = stage.make_initial_batch(treebank, np.ones(1, np.bool_))
        sequence, step_scores = [], []

        def choose_moves(sentences, legal_moves):
            log_probabilities = compute_log_probabilities(stage, batch, sentences, legal_moves)
            if len(sequence) < len(prefix):
                move = prefix[len(sequence)]
            else:
                move, *alternatives = log_probabilities
                pending_prefixes.extend([*sequence, alternative] for alternative in alternatives)
            sequence.append(move)
            step_scores.append(log_probabilities[move])
            return np.array([move], np.int32), np.array([NO_LABEL], np.int32)

        run_transitions(stage.system, batch.state, stage.labeller.wrap_policy(choose_moves, batch))
        return sum(step_scores), extract_arcs(batch.state)[0].tolist()

    results = []
    while pending_prefixes:
        results.append(complete_prefix(pending_prefixes.pop()))
    return results


def get_max_enumerable_length(parser):
    return 2 if parser.info["system"] == "2planar" else 3  # thousands of sequences for 3 words


def run_beam_search(stage, treebank, width):
    batch = stage.make_initial_batch(treebank, np.ones(len(treebank), np.bool_))
    search = beam_search.BeamSearch(stage.decoder, batch, np.arange(len(treebank)), width)
    search.run_search()
    return search


def test_wide_beam_scores_match_exhaustive_search(system_parser):
    stage, rng = system_parser.parsing_stage, random.Random(0)
    max_length = get_max_enumerable_length(system_parser)
    treebank = make_treebank([make_random_tree(rng, rng.randint(1, max_length)) for _ in range(25)])
    search = run_beam_search(stage, treebank, 128)
    for sentence, scores in enumerate(search.total_scores.reshape(-1, 128)):
        expected = sorted(score for score, _ in enumerate_sequences(stage, treebank, sentence))
        actual = sorted(scores[np.isfinite(scores)])
        assert actual[-1] == pytest.approx(expected[-1], abs=1e-4)
        # If sequence lengths vary widely, the beam narrows as the short sequences finish.
        if system_parser.info["system"] not in ("swap", "stackeager", "2planar"):
            assert actual == pytest.approx(expected, abs=1e-4)


def test_wide_beam_returns_tree_of_best_sequence(system_parser):
    rng, length = random.Random(1), get_max_enumerable_length(system_parser)
    treebank = make_treebank([make_random_tree(rng, length) for _ in range(12)], seed=1)
    predictions = system_parser.predict(treebank, beam=128).heads.reshape(-1, length).tolist()
    for sentence, predicted_heads in enumerate(predictions):
        sequences = enumerate_sequences(system_parser.parsing_stage, treebank, sentence)
        max_score = max(score for score, _ in sequences)
        assert predicted_heads in [heads for score, heads in sequences if score > max_score - 1e-4]


@pytest.mark.parametrize("features", ["default", "fast", "malt"])
def test_beam_of_width_one_matches_greedy_decoding(features):
    stage = pp.train(sample.TRAIN, features=features, sentences=60).parsing_stage
    treebank = read_treebank(sample.TEST)
    batch = run_beam_search(stage, treebank, 1).batch
    unlabelled_arcs = stage.labeller.collect_tree_arcs(batch.state)
    stage.labeller.label_arcs(batch, unlabelled_arcs, batch.state.label, None)
    actual = stage.labels.decode_arcs(treebank.starts, *extract_arcs(batch.state))
    expected = stage.predict(treebank, ParseOptions(), None).arcs
    assert (actual.heads == expected.heads).all()
    assert actual.labels.values == expected.labels.values
    assert (actual.labels.codes == expected.labels.codes).all()


@pytest.mark.parametrize("width", [2, 8])
def test_random_input_produces_valid_trees(system_parser, width):
    rng = random.Random(2)
    text = format_conll([[0] * rng.randint(1, 40) for _ in range(60)])
    trees = list(system_parser.parse_all(io.StringIO(text), beam=width))
    assert all(is_tree(get_heads(tree)) for tree in trees)
    assert all((word["deprel"] == "root") == (word["head"] == 0) for tree in trees for word in tree)
    assert get_arcs(trees) != get_arcs(system_parser.parse_all(io.StringIO(text)))


def test_parse_is_independent_of_batching_and_confidence(system_parser, monkeypatch):
    text = sample.TEST.read_bytes()
    expected = parse_bytes(system_parser, text, beam=4)
    actual = parse_bytes(system_parser, text, beam=4, confidence=True)
    assert pp.evaluate(io.BytesIO(expected), io.BytesIO(actual)).las == 100
    monkeypatch.setattr(streams, "BLOCK_BYTES", 3000)
    monkeypatch.setattr(beam_search, "_SLOTS_PER_SEARCH", 12)
    assert parse_bytes(system_parser, text, beam=4) == expected


def test_beam_search_satisfies_arc_constraints(system_parser):
    rng, blank = random.Random(3), {"head": None, "deprel": "_"}
    sentences = [
        [word if rng.random() < 0.4 else {**word, **blank} for word in sentence]
        for sentence in pp.read(sample.TEST)
    ]
    trees = system_parser.parse_all(sentences, keep_arcs=True, beam=4)
    for sentence, tree in zip(sentences, trees, strict=True):
        assert is_tree(get_heads(tree))
        for input_word, output_word in zip(sentence, tree, strict=True):
            assert input_word["head"] in (None, output_word["head"])
            assert input_word["deprel"] in ("_", output_word["deprel"])


@pytest.mark.parametrize("classifier", ["tree", "knn", "naivebayes"])
def test_beam_search_supports_non_default_classifiers(classifier):
    parser = pp.train(sample.TRAIN, classifier=classifier)
    greedy_scores, beam_scores = (
        pp.evaluate(sample.TEST, parser.parse_all(sample.TEST, beam=width)) for width in (1, 4)
    )
    assert beam_scores.las > greedy_scores.las - 3


@pytest.mark.parametrize("width", [0, -1, 257, 2.5, True, "8"])
def test_invalid_width_is_rejected(parser, width):
    with pytest.raises(pp.UserError, match="beam must be an integer from 1 to 256"):
        parser.parse([("Dogs", "NOUN")], beam=width)


def test_training_width_is_default_parsing_width(invoke_pparse, parser, tmp_path):
    invoke_pparse("train", sample.TRAIN, "--beam", 4, "-o", "model")
    beam_parser, text = pp.load(tmp_path / "model"), sample.TEST.read_bytes()
    assert parse_bytes(beam_parser, text) == parse_bytes(parser, text, beam=4)
    assert parse_bytes(beam_parser, text, beam=1) == parse_bytes(parser, text)
    assert parse_bytes(beam_parser, text) != parse_bytes(parser, text)


def test_overflowing_scores_produce_valid_trees():
    parser = pp.train(sample.TRAIN, sentences=20)
    classifier = parser.parsing_stage.classifiers["moves"]
    shape = classifier.index.feature_count, 4
    extreme_weights = np.random.default_rng(0).choice([-3e38, 1.1, 3e38], shape)
    classifiers = {"moves": replace(classifier, scorer=LinearScorer(extreme_weights, np.zeros(4)))}
    parser = replace(parser, stages=[replace(parser.parsing_stage, classifiers=classifiers)])
    trees = list(parser.parse_all(sample.TEST, beam=4))
    assert len(trees) == len(list(pp.read(sample.TEST)))
    assert all(is_tree(get_heads(tree)) for tree in trees)
