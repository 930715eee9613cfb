import io

import pytest
import toy_language as toy

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.errors import UserError

NO_LEARNING_SETTINGS = {"epochs": 1, "learning_rate": 1e-9}


def predict_arcs(parser):
    return [(w["head"], w["deprel"]) for tree in parser.parse_all(sample.TEST) for w in tree]


def test_weights_are_matched_by_name(left_to_right, train_tiny):
    reversed_treebank = list(pp.read(sample.TRAIN))[::-1]
    transferred_parser = train_tiny(
        reversed_treebank, NO_LEARNING_SETTINGS, from_model=left_to_right, dev=sample.TEST
    )
    assert transferred_parser.parsing_stage.labels.names != left_to_right.parsing_stage.labels.names
    assert predict_arcs(transferred_parser) == predict_arcs(left_to_right)


def test_morphology_weights_are_transferred(train_tiny):
    sentences, gold = toy.generate_sentences(150), toy.generate_sentences(30, toy.UNSEEN_STEMS)
    initial_parser = train_tiny(
        io.StringIO(toy.format_conllu(sentences)), {"epochs": 8}, pipeline=True
    )
    reversed_treebank = io.StringIO(toy.format_conllu(sentences[::-1]))
    transferred_parser = train_tiny(
        reversed_treebank, NO_LEARNING_SETTINGS, pipeline=True, from_model=initial_parser
    )
    assert (
        toy.compute_exact_match(
            transferred_parser.parse_text(toy.format_raw_text(gold)), gold, toy.COLUMNS
        )
        > 0.8
    )


def test_warm_start_learns_new_vocabulary_faster_than_cold_start(left_to_right, train_tiny):
    def read_modified_trees(path):
        trees = list(pp.read(path))
        for word in (word for tree in trees for word in tree):
            if word["upos"] == "DET":
                word |= {"form": f"{word['form']}x", "upos": "ART", "deprel": "article"}
        return trees

    train_trees, test = read_modified_trees(sample.TRAIN)[:15], read_modified_trees(sample.TEST)
    parsers = [
        train_tiny(train_trees, {"epochs": 12}, from_model=candidate)
        for candidate in (left_to_right, None)
    ]
    warm_start_las, cold_start_las = (
        pp.evaluate(test, candidate.parse_all(test, force=True)).las for candidate in parsers
    )
    assert warm_start_las > cold_start_las + 5
    assert "article" in parsers[0].info["labels"] and "det" not in parsers[0].info["labels"]


def test_incompatible_initial_model_is_rejected(left_to_right, train_tiny, encoder_directory):
    linear = pp.train(sample.TRAIN, sentences=5)
    with pytest.raises(UserError, match="pass --classifier pointer"):
        pp.train(sample.TRAIN, from_model=left_to_right)
    for initial_model, settings, message in [
        (linear, {}, "trained with --classifier pointer"),
        (left_to_right, {"lstm_size": 9}, "lstm_size=24, which cannot be overridden"),
        (left_to_right, {"encoder": encoder_directory}, "not trained with the encoder"),
        (left_to_right, {"finetune": True}, "no encoder to fine-tune"),
    ]:
        with pytest.raises(UserError, match=message):
            train_tiny(settings=settings, from_model=initial_model)


def test_from_option_inherits_architecture(invoke_pparse, pparse, left_to_right, tmp_path):
    left_to_right.save(old_path := tmp_path / "old.pparse")
    train = "train", sample.TEST, "--classifier", "pointer", "--from", old_path, "--set", "epochs=1"
    assert "is an input" in pparse(*train, "-o", old_path, fails=True).stderr
    invoke_pparse(*train, "-o", "new.pparse")
    info = pp.load(tmp_path / "new.pparse").info
    assert (info["config"]["from_model"], info["network"]["lstm_size"]) == ("old.pparse", 24)
