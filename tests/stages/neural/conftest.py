import itertools
import sys

import numpy as np
import pytest

import pluggable_parser as pp
from pluggable_parser import sample

TINY_SETTINGS = {
    "word_size": 16,
    "tag_size": 16,
    "char_size": 8,
    "char_filters": 8,
    "pretrained_size": 8,
    "layers": 2,
    "lstm_size": 24,
    "decoder_input": 16,
    "decoder_size": 16,
    "arc_size": 24,
    "label_size": 12,
    "batch_words": 300,
    "learning_rate": 0.02,
    "dropout": 0.1,
    "epochs": 2,
    "device": "cpu",
}


@pytest.fixture(scope="session")
def train_tiny():
    def train(treebank=sample.TRAIN, settings=(), **options):
        options = {"jobs": 1, **options}
        return pp.train(
            treebank, classifier="pointer", settings=TINY_SETTINGS | dict(settings), **options
        )

    return train


@pytest.fixture(scope="session")
def encoder_directory(tmp_path_factory):
    """The directory of a tiny encoder."""
    from tiny_encoder import save_encoder

    return save_encoder(tmp_path_factory.mktemp("encoder"), seed=0)


@pytest.fixture
def without_onnxruntime(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.delitem(
        sys.modules, "pluggable_parser.stages.neural.pretrained.int8", raising=False
    )


@pytest.fixture(scope="session")
def tiny_options():
    return [part for key, value in TINY_SETTINGS.items() for part in ("--set", f"{key}={value}")]


@pytest.fixture(scope="session")
def left_to_right(train_tiny):
    return train_tiny(settings={"epochs": 12}, dev=sample.TEST)


@pytest.fixture(scope="session")
def top_down(train_tiny):
    return train_tiny(settings={"epochs": 12}, dev=sample.TEST, system="top-down")


@pytest.fixture(params=["left_to_right", "top_down"])
def pointer_parser(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def enumerate_trees():
    """A function that lists all trees of `length` words, by brute force."""

    def reaches_root(heads, word):
        for _ in heads:
            word = heads[word - 1] if word else 0
        return word == 0

    def list_trees(length, single_root):
        return [
            np.array(heads, np.int32)
            for heads in itertools.product(range(length + 1), repeat=length)
            if all(reaches_root(heads, word) for word in range(1, length + 1))
            and (heads.count(0) == 1 or not single_root)
        ]

    return list_trees
