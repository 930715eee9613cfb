import logging
import subprocess
import sys

import numpy as np
import pytest
from tiny_encoder import save_encoder

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.errors import UserError
from pluggable_parser.stages.neural.hyperparameters import PRESETS
from pluggable_parser.stages.neural.training import fitting
from pluggable_parser.stages.neural.training.checkpoint import Checkpoint
from pluggable_parser.stages.neural.training.optimisation import (
    TrainingLoop,
    compute_learning_rate,
    select_best_epoch,
)
from pluggable_parser.treebank.corpus import NO_HEAD


def flatten_weights(parser):
    return np.concatenate(
        [array.ravel() for array in parser.parsing_stage.stored()["weights"].values()]
    )


def test_weights_depend_on_seed_but_not_on_jobs(train_tiny):
    first_weights = flatten_weights(train_tiny(dev=sample.TEST))
    assert np.array_equal(first_weights, flatten_weights(train_tiny(jobs=3, dev=sample.TEST)))
    assert not np.array_equal(first_weights, flatten_weights(train_tiny(seed=1, dev=sample.TEST)))


def test_best_epoch_weights_are_saved(train_tiny, monkeypatch):
    record, scores, roots = TrainingLoop.record_dev_score, iter([10, 90, 20]), []

    def record_scripted_score(loop, las, dev_word_count):
        roots.append(loop.network.root.tolist())
        record(loop, next(scores), dev_word_count)

    monkeypatch.setattr(TrainingLoop, "record_dev_score", record_scripted_score)
    saved_root = train_tiny(
        sentences=30, settings={"epochs": 3}
    ).parsing_stage.model.network.root.tolist()
    assert [root == saved_root for root in roots] == [False, True, False]


def test_recorded_dev_score_matches_saved_model(left_to_right):
    scores = left_to_right.info["las_by_epoch"]
    assert len(scores) == 12
    evaluation = pp.evaluate(sample.TEST, left_to_right.parse_all(sample.TEST, beam=1))
    assert evaluation.las == scores[select_best_epoch(scores, evaluation.word_count) - 1]


def test_early_maximum_is_selected_only_if_significant():
    assert select_best_epoch([50, 66, 64, 65], dev_word_count=400) == 4
    assert select_best_epoch([50, 66, 64, 65], dev_word_count=40_000) == 2


@pytest.fixture
def checkpoint_path(train_tiny, tmp_path, monkeypatch):
    """The checkpoint of a training that was stopped in the second of its three epochs."""
    update, path = TrainingLoop._update_weights, tmp_path / "checkpoint"

    def update_or_interrupt(loop, rate):
        update(loop, rate)
        if loop.dev_scores:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(TrainingLoop, "_update_weights", update_or_interrupt)
        train_tiny(sentences=60, settings={"epochs": 3}, checkpoint=path)
    return path


def test_resumed_training_matches_uninterrupted_training(train_tiny, checkpoint_path, caplog):
    with caplog.at_level(logging.INFO, "pluggable_parser"):
        resumed_parser = train_tiny(
            sentences=60, settings={"epochs": 3}, checkpoint=checkpoint_path
        )
    assert "Resuming after epoch 1" in caplog.text
    assert "Epoch 1 of" not in caplog.text
    assert resumed_parser.to_bytes() == train_tiny(sentences=60, settings={"epochs": 3}).to_bytes()


def test_command_retains_checkpoint_until_model_is_saved(invoke_pparse, pparse, tmp_path):
    (tmp_path / "model").symlink_to("/dev/full")
    train = [
        "train",
        sample.TRAIN,
        "--classifier",
        "pointer",
        "--sentences",
        9,
        "--set",
        "epochs=1",
    ]
    assert "No space left" in pparse(*train, "-o", "model", fails=True).stderr
    (tmp_path / "model").unlink()
    assert "Resuming" not in invoke_pparse(*train, "--seed", 1).stderr  # uses a separate checkpoint
    assert "Resuming after epoch 1" in invoke_pparse(*train).stderr
    assert {path.stem for path in tmp_path.iterdir()} == {"train-pointer", "train-pointer-2"}


@pytest.mark.parametrize(
    "change",
    [
        {"sentences": 61},
        {"seed": 1},
        {"dev": sample.TEST},
        {"system": "top-down"},
        {"settings": {"epochs": 3, "dropout": 0.2}},
    ],
)
def test_mismatched_checkpoint_is_rejected(train_tiny, checkpoint_path, change):
    content = checkpoint_path.read_bytes()
    with pytest.raises(UserError, match="different data, settings or seed"):
        train_tiny(
            **{"sentences": 60, "settings": {"epochs": 3}, **change}, checkpoint=checkpoint_path
        )
    assert checkpoint_path.read_bytes() == content


def test_command_preserves_a_mismatched_checkpoint(pparse, checkpoint_path, tmp_path):
    content, path = (
        checkpoint_path.read_bytes(),
        checkpoint_path.rename(tmp_path / "model.checkpoint"),
    )
    result = pparse("train", sample.TRAIN, "--classifier", "pointer", "-o", "model", fails=True)
    assert "model.checkpoint is the checkpoint of a training run with different" in result.stderr
    assert path.read_bytes() == content


def test_checkpoint_of_a_concurrent_training_is_not_overwritten(tmp_path):
    first_checkpoint, second_checkpoint = (
        Checkpoint(tmp_path / "checkpoint", fingerprint) for fingerprint in "ab"
    )
    assert first_checkpoint.load() is second_checkpoint.load() is None
    first_checkpoint.save({"weights": np.ones(1)})
    with pytest.raises(UserError, match="different data"):
        second_checkpoint.save({"weights": np.zeros(1)})
    assert first_checkpoint.load()["weights"] == 1


def test_checkpoint_is_independent_of_initial_weights(train_tiny, checkpoint_path, monkeypatch):
    options = {"sentences": 60, "settings": {"epochs": 3}}
    expected, initialize = train_tiny(**options).to_bytes(), fitting._initialize_network
    # Another torch version may draw other weights from the same seed.
    monkeypatch.setattr(
        fitting, "_initialize_network", lambda *args: initialize(*args[:-1], seed=99)
    )
    assert train_tiny(**options, checkpoint=checkpoint_path).to_bytes() == expected


@pytest.mark.parametrize("source", ["vectors", "encoder", "from_model"])
def test_checkpoint_depends_on_pretrained_content(train_tiny, tmp_path, source):
    def train(source_seed):
        path, options = tmp_path / source, {}
        if source == "vectors":
            path.write_text(f"the 1 {source_seed}\na 2 3\n")
        elif source == "encoder":
            save_encoder(path, source_seed)
        else:
            options = {"from_model": train_tiny(sentences=5, seed=source_seed)}
        options = options or {"settings": {source: path}}
        return train_tiny(sentences=5, checkpoint=tmp_path / "checkpoint", **options).to_bytes()

    assert train(source_seed=0) == train(source_seed=0)
    with pytest.raises(UserError, match="different data"):
        train(source_seed=1)


@pytest.fixture
def dev_treebanks(monkeypatch):
    """The gold treebank that each epoch is scored on."""
    treebanks, score = [], fitting.score_arcs
    monkeypatch.setattr(
        fitting, "score_arcs", lambda gold, arcs: treebanks.append(gold) or score(gold, arcs)
    )
    return treebanks


@pytest.mark.parametrize(
    ("gold_count", "options", "expected_sizes"),
    [(40, {}, [2]), (10, {}, [10]), (25, {"calibrate": True}, [1] * 6)],
)
def test_helper_sentences_are_not_held_out(
    train_tiny, dev_treebanks, gold_count, options, expected_sizes
):
    trees = list(pp.read(sample.TRAIN))
    for word in (word for tree in trees[gold_count:] for word in tree):
        word["form"] += "-helper"
    train_tiny(trees[:gold_count], {"epochs": 1}, helper=trees[gold_count:], **options)
    assert list(map(len, dev_treebanks)) == expected_sizes
    assert not any(
        "-helper" in form for dev in dev_treebanks for form in dev.columns["form"].values
    )


def test_dev_split_excludes_helper_when_sentences_are_unannotated(train_tiny, dev_treebanks):
    trees = list(pp.read(sample.TRAIN))[:30]
    for word in (word for tree in trees[:3] + trees[-5:] for word in tree):
        word |= {"head": None, "deprel": "_"}
    train_tiny(trees[:10], {"epochs": 1}, helper=trees[10:])
    (dev,) = dev_treebanks
    words = (word for tree in trees[3:10] for word in tree if isinstance(word["id"], int))
    assert dev.columns["form"].strings() == [word["form"] for word in words]


def test_completed_arcs_are_not_scored(train_tiny, dev_treebanks):
    trees = list(pp.read(sample.TRAIN))[:60]
    for tree in trees:
        tree[0]["head"] = None
    train_tiny(trees, {"epochs": 1})
    (dev,) = dev_treebanks
    assert len(dev) == 3
    assert np.array_equal(dev.heads == NO_HEAD, dev.positions == 1)


def test_non_checkpoint_file_is_not_overwritten(train_tiny, tmp_path):
    (notes := tmp_path / "notes").write_text("mine")
    with pytest.raises(UserError, match="is not a checkpoint"):
        train_tiny(checkpoint=notes)
    assert notes.read_text() == "mine"


@pytest.mark.parametrize(("columns", "words"), [("form", ["Hi", "!"]), ("upos", [("", "VERB")])])
def test_network_reads_only_selected_columns(train_tiny, columns, words):
    parser = train_tiny(columns=columns, sentences=20)
    assert parser.info["columns"] == [columns]
    assert [word["head"] for word in parser.parse(words)].count(0) == 1


@pytest.mark.parametrize("system", ["left-to-right", "top-down"])
def test_network_learns_crossing_arcs_and_multiple_roots(train_tiny, system):
    heads, labels = [3, 4, 0, 0, 1], ["a", "b", "top", "top", "c"]
    tree = [
        {"form": form, "feats": f"N={form}|M={form}", "head": head, "deprel": label}
        for form, head, label in zip("vwxyz", heads, labels, strict=True)
    ]
    settings = {"epochs": 40, "word_dropout": 0, "dropout": 0}
    parsed_sentence = train_tiny([tree, tree], settings, system=system).parse(tree)
    assert [word["head"] for word in parsed_sentence] == heads
    assert [word["deprel"] for word in parsed_sentence] == labels


def test_paper_preset_has_published_layer_sizes():
    settings = {"preset": "paper", "epochs": 1, "device": "cpu"}
    parser = pp.train(sample.TRAIN, classifier="pointer", settings=settings, sentences=2, jobs=1)
    shapes = {name: array.shape for name, array in parser.parsing_stage.stored()["weights"].items()}
    assert shapes["embedder.filters.weight"] == (100, 3 * 100)
    assert shapes["layers.0.rightward.weight_ih_l0"] == (4 * 512, 300)
    assert shapes["layers.2.leftward.weight_ih_l0"] == (4 * 512, 1024)
    assert shapes["decoder.weight_ih_l0"] == (4 * 512, 256)
    assert shapes["to_queries.weight"] == (512 + 128, 512)
    assert "distances.weight" not in shapes


def test_plateau_and_one_cycle_schedules_return_expected_learning_rates():
    paper = PRESETS["paper"].with_overrides({"patience": 2})
    scores = [50, 49, 51, 51, 50, 50, 50]
    rates = [compute_learning_rate(paper, 0.5, scores[:epochs]) / 0.001 for epochs in range(8)]
    assert rates == pytest.approx([1, 1, 1, 1, 1, 0.75, 0.75, 0.75**2])
    cycle = [
        compute_learning_rate(PRESETS["compact"], progress, []) for progress in (0, 0.1, 0.55, 1)
    ]
    assert cycle == pytest.approx([0, 0.004, 0.002, 0])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"preset": "huge"}, "'compact', 'fast', 'paper', got 'huge'"),
        ({"epoch": 3}, "Did you mean 'epochs'"),
        ({"epochs": 0}, "epochs must be an integer"),
        ({"layers": 2.5}, "layers must be an integer"),
        ({"dropout": 1}, "dropout must be below 1"),
        ({"beam": 1000}, "beam must be an integer from 1 to 256"),
        ({"schedule": "cosine"}, "'one-cycle', 'plateau', got 'cosine'"),
        ({"device": "tpu"}, "auto, cpu, cuda"),
        ({"finetune": True}, "pass --set encoder=NAME"),
        ({"vectors": 3}, "vectors must be a path"),
    ],
)
def test_invalid_setting_error_names_constraint(train_tiny, settings, message):
    with pytest.raises(UserError, match=message):
        train_tiny(settings=settings)


def test_trainer_module_does_not_import_torch():
    module = "pluggable_parser.stages.neural.training.trainer"
    code = f"import sys, {module}; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_command_line_trains_and_parses(pparse, tiny_options, tmp_path):
    options = "--classifier", "pointer", "--beam", 2, "-o", "m.pparse", *tiny_options
    training_process = pparse("train", sample.TRAIN, *options)
    assert "held out" in training_process.stderr
    assert "Epoch 2 of 2" in training_process.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["m.pparse"]
    info = pp.load(tmp_path / "m.pparse").info
    assert (info["system"], info["network"]["beam"]) == ("left-to-right", 2)
    pparse("parse", "m.pparse", sample.TEST, "-o", "out.conllu", "--beam", 3, "--device", "cpu")
    assert pp.evaluate(sample.TEST, tmp_path / "out.conllu").uas > 30


@pytest.mark.parametrize("system", ["left-to-right", "top-down"])
def test_network_learns_from_partial_trees(train_tiny, system):
    trees = list(pp.read(sample.TRAIN))
    for index, word in enumerate(word for tree in trees for word in tree):
        word |= [{}, {"head": None}, {"deprel": "_"}][index % 3]
    parser = train_tiny(trees, {"epochs": 12}, system=system)
    assert pp.evaluate(sample.TEST, parser.parse_all(sample.TEST)).las > 60
    assert "_" not in parser.info["labels"]
