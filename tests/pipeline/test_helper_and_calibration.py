"""Training with helper trees, and confidence calibration by cross-validation."""

import copy
import io
import logging

import pytest
import toy_language as toy

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.errors import InputError
from pluggable_parser.pipeline import training
from pluggable_parser.pipeline.training_data import TrainingDataReader
from pluggable_parser.treebank.formats import streams

TRAIN = list(pp.read(sample.TRAIN))


def compute_las(parser, **options):
    return pp.evaluate(sample.TEST, parser.parse_all(sample.TEST, **options), scheme="strict").las


@pytest.mark.parametrize("options", [{}, {"pipeline": True}, {"system": "swap"}])
def test_calibration_preserves_trees_and_mean_confidence_matches_las(options):
    parser = pp.train(TRAIN[:30], calibrate=True, **options)
    assert list(parser.parse_all(sample.TEST)) == list(
        pp.train(TRAIN[:30], **options).parse_all(sample.TEST)
    )
    trees = pp.load(parser.to_bytes()).parse_all(sample.TEST, confidence=True, retag=True)
    confidences = [
        float(word["misc"]["Confidence"])
        for tree in trees
        for word in tree
        if word["head"] is not None
    ]
    assert 100 * sum(confidences) / len(confidences) == pytest.approx(
        compute_las(parser, retag=True), abs=12
    )


def test_one_sentence_cannot_be_cross_validated():
    with pytest.raises(InputError, match="at least two"):
        pp.train(TRAIN[:1], calibrate=True)


def test_a_helper_is_in_every_training_fold_and_is_never_held_out(monkeypatch):
    vocabularies, held_out, parse = [], [], training.parse_with_features

    def record_fold(parser, sentences, device):
        vocabularies.append(set(repr(parser.vocabulary.stored()).split("'")))
        held_out.extend(sentences.columns["form"].strings())
        return parse(parser, sentences, device)

    monkeypatch.setattr(training, "parse_with_features", record_fold)
    helper = [[{"form": "zorp", "upos": "VERB", "head": 0, "deprel": "root"}]] * 9
    assert pp.train(TRAIN[:10], helper=helper, calibrate=True).info["sentences"] == 19
    assert len(vocabularies) == 5 and all("zorp" in words for words in vocabularies)
    assert held_out == [
        word["form"] for tree in TRAIN[:10] for word in tree if word["head"] is not None
    ]


def test_helper_improves_a_curve_unless_it_duplicates_the_treebank():
    def compute_mean_las(**helper):
        results = pp.learning_curve(TRAIN[:8], folds=2, sizes=[4], jobs=1, **helper).results
        assert [run.sentences for run in results] == [4, 4]
        return sum(run.las for run in results) / 2

    baseline_score = compute_mean_las()
    assert compute_mean_las(helper=TRAIN[8:]) > baseline_score + 10
    assert compute_mean_las(helper=TRAIN[:8]) == baseline_score


def test_large_helper_is_sampled_uniformly_at_any_block_size(monkeypatch, caplog):
    text = "".join(f"1\tw{number}\t_\tX\t_\t_\t0\troot\t_\t_\n\n" for number in range(9000))
    reader = TrainingDataReader(pp.TrainingConfig(helper_words=300))
    with caplog.at_level(logging.INFO, "pluggable_parser"):
        forms = reader.read_helper(io.StringIO(text)).columns["form"].strings()
    assert "a random 300 of them" in caplog.text
    numbers = [int(form[1:]) for form in forms]
    assert len(numbers) == 300 and numbers == sorted(numbers) and 4000 < numbers[150] < 5000
    monkeypatch.setattr(streams, "BLOCK_BYTES", 1 << 12)
    assert reader.read_helper(io.StringIO(text)).columns["form"].strings() == forms


def test_teacher_labelled_helper_improves_a_small_treebank(tmp_path):
    gold, teacher = (
        toy.generate_sentences(60, toy.UNSEEN_STEMS, seed=3),
        toy.train_pipeline(toy.generate_sentences(200)),
    )
    text = io.StringIO(toy.format_raw_text(toy.generate_sentences(200, seed=5)))
    teacher.parse_file(text, labelled_path := tmp_path / "labelled.conllu", format="raw")
    baseline_score, distilled_score = (
        toy.compute_exact_match(
            toy.train_pipeline(toy.generate_sentences(3), helper=helper).parse_text(
                toy.format_raw_text(gold)
            ),
            gold,
            toy.COLUMNS,
        )
        for helper in (None, labelled_path)
    )
    assert distilled_score > baseline_score + 0.3


def test_missing_helper_columns_do_not_blank_treebank_columns():
    helper = io.StringIO(
        toy.format_conllu(
            toy.generate_sentences(200, seed=5), blank_columns=["lemma", "xpos", "feats"]
        )
    )
    parser, gold = (
        toy.train_pipeline(toy.generate_sentences(40), helper=helper),
        toy.generate_sentences(40, seed=3),
    )
    assert (
        toy.compute_exact_match(parser.parse_text(toy.format_raw_text(gold)), gold, toy.COLUMNS)
        > 0.8
    )


def test_file_with_only_an_annotated_prefix_is_cross_validated(caplog):
    unannotated_trees = [
        [word | {"head": None, "deprel": "_"} for word in tree] for tree in TRAIN[20:]
    ]
    with caplog.at_level(logging.INFO, "pluggable_parser"):
        assert pp.train(TRAIN[:20] + unannotated_trees, calibrate=True).info["confidence"]
    assert caplog.text.count("Left out the templates") <= 1
    annotated_trees = copy.deepcopy(TRAIN[:20])
    annotated_trees[4][0]["deprel"] = "obj"
    suspects = pp.audit(annotated_trees + unannotated_trees)
    assert (5, 1) in [(suspect.sentence, suspect.word) for suspect in suspects]
    assert all(suspect.sentence <= 20 for suspect in suspects)
