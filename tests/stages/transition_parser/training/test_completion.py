"""Training and evaluation on partially annotated trees."""

import copy
import logging
import random

import pytest

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.core.progress import Progress
from pluggable_parser.errors import InputError
from pluggable_parser.stages.stage import TrainingJob
from pluggable_parser.stages.transition_parser.training.completion import complete_partial_trees
from pluggable_parser.treebank.sources import read_treebank
from pluggable_parser.treebank.trees import find_cycles

TRAIN = list(pp.read(sample.TRAIN))


def remove_annotation(trees, head_rate=0.5, label_rate=0.5, seed=0):
    """Return a copy of `trees` in which heads and labels are blank with these probabilities."""
    rng, trees = random.Random(seed), copy.deepcopy(trees)
    for word in (word for tree in trees for word in tree if isinstance(word["id"], int)):
        word["head"] = None if rng.random() < head_rate else word["head"]
        word["deprel"] = "_" if rng.random() < label_rate else word["deprel"]
    return trees


def compute_las(parser):
    return pp.evaluate(sample.TEST, parser.parse_all(sample.TEST)).las


def make_random_forest(rng):
    """Return a sentence with random arcs, which may have several roots."""
    word_count = rng.randint(1, 9)
    order = rng.sample(range(1, word_count + 1), word_count)
    heads = {word: rng.choice([0, *order[:index] * 9]) for index, word in enumerate(order)}
    labels = {word: rng.choice("abc") if heads[word] else "root" for word in order}
    return [
        {"form": "w", "id": word, "head": heads[word], "deprel": labels[word]}
        for word in sorted(order)
    ]


def has_annotation(tree):
    return any(word["head"] is not None or word["deprel"] != "_" for word in tree)


@pytest.mark.parametrize("seed", range(12))
def test_completion_preserves_annotated_heads_and_labels(seed):
    rng = random.Random(seed)
    trees = [make_random_forest(rng) for _ in range(12)]
    trees = remove_annotation(trees, rng.choice([0, 0.3, 0.8]), rng.choice([0.3, 0.9]), seed)
    partial_treebank = read_treebank(list(filter(has_annotation, trees)))
    job = TrainingJob(partial_treebank, None, ["form"], "upos", 1, Progress(), None)
    completed_treebank = complete_partial_trees(job, 0).treebank
    has_head, labels = partial_treebank.heads >= 0, partial_treebank.columns["deprel"]
    assert (completed_treebank.heads == partial_treebank.heads)[has_head].all() and (
        completed_treebank.heads >= 0
    ).all()
    is_same_label = completed_treebank.columns["deprel"].get_codes_in(labels) == labels.codes
    assert is_same_label[labels.is_filled()].all()
    assert not find_cycles(completed_treebank.starts, completed_treebank.heads).any()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"features": "malt"},
        {"system": "swap", "classifier": "logistic"},
        {"system": "left-to-right"},
        {"classifier": "perceptron", "settings": {"epochs": 1}},
        {"explore": 1},
        {"pipeline": True, "calibrate": True},
    ],
)
def test_every_trainer_accepts_partial_trees_and_learns_no_blank_label(options):
    parser = pp.train(remove_annotation(TRAIN), jobs=1, **options)
    assert compute_las(parser) > 75 and "_" not in parser.info["labels"]


def test_unlabelled_arcs_are_used_as_head_examples(caplog):
    trees = TRAIN[:3] + remove_annotation(TRAIN[3:], head_rate=0, label_rate=0.9)
    with caplog.at_level(logging.INFO, "pluggable_parser"):
        parser = pp.train(trees)
    treebank = read_treebank(trees)
    label_count = treebank.columns["deprel"].is_filled().sum()
    assert f"{treebank.word_count:,} have a head and {label_count} a" in caplog.text
    assert caplog.text.count("System") == 1
    assert compute_las(parser) > compute_las(pp.train(TRAIN[:3])) + 10


def test_sentence_without_arcs_is_used_by_tagger():
    unparsed_sentence = [{"form": "zorp", "upos": "INTJ", "lemma": "zorple"}]
    word = pp.train([*TRAIN[:20], *[unparsed_sentence] * 3], pipeline=True).parse(["zorp"])[0]
    assert (word["upos"], word["lemma"]) == ("INTJ", "zorple")


def test_cycle_and_treebank_without_heads_are_rejected():
    cycle = [{"form": "a", "head": 2}, {"form": "b", "head": 1}, {"form": "c"}]
    with pytest.raises(InputError, match="a cycle"):
        pp.train([*TRAIN, cycle])
    with pytest.raises(InputError, match="HEAD column is empty"):
        pp.train(remove_annotation(TRAIN, head_rate=1))
    with pytest.raises(InputError, match="no trees"):
        pp.evaluate(remove_annotation(TRAIN, head_rate=1), TRAIN)


def test_metrics_count_only_words_with_required_annotation():
    def make_sentence(*arcs):
        return [
            {"form": f"w{index}", "head": head, "deprel": label}
            for index, (head, label) in enumerate(arcs)
        ]

    gold = make_sentence((0, "root"), (1, "obj"), (1, "_"), (None, "obl"), (None, "_"))
    predicted = make_sentence((0, "root"), (1, "nsubj"), (2, "obj"), (3, "obl"), (1, "obj"))
    scores = pp.evaluate([gold], [predicted])
    assert (scores.las, scores.clas, scores.word_count) == (50, 50, 2)
    assert (scores.uas, scores.label_accuracy) == pytest.approx((200 / 3, 200 / 3))


def test_gold_trees_score_100_against_their_partial_copy():
    scores = pp.analyse(remove_annotation(TRAIN), TRAIN).scores
    assert scores.las == scores.uas == scores.mlas == scores.exact_match == 100


def test_partial_dev_set_calibrates_confidence():
    parser = pp.train(TRAIN[:30], dev=remove_annotation(list(pp.read(sample.TEST))))
    confidences = [
        float(word["misc"]["Confidence"])
        for tree in parser.parse_all(sample.TEST, confidence=True)
        for word in tree
        if word["head"] is not None
    ]
    assert abs(100 * sum(confidences) / len(confidences) - compute_las(parser)) < 8


def test_unlabelled_gold_treebank_counts_no_label_errors():
    assert pp.evaluate(remove_annotation(TRAIN, head_rate=0, label_rate=1), TRAIN).las == 100
