"""Synthetic classification data, and isolation of the classifier registry."""

from types import SimpleNamespace

import numpy as np
import pytest

from pluggable_parser.classifiers import CLASSIFIERS
from pluggable_parser.classifiers.matrices import FeatureLayout, encode_one_hot
from pluggable_parser.classifiers.protocol import FitContext
from pluggable_parser.classifiers.scoring import TrainingExamples


@pytest.fixture
def make_dataset():
    """Return a factory of noisy nominal data, whose first columns predict the class."""

    def generate_dataset(row_count=600, class_count=4, seed=0, value_counts=(3, 4, 5, 9, 40)):
        rng = np.random.default_rng(seed)
        codes = np.column_stack([rng.integers(1, size + 1, row_count) for size in value_counts])
        y = (codes[:, 0] + (codes[:, 1] > 2) + 2 * (codes[:, 2] == 1)) % class_count
        y = np.where(rng.random(row_count) < 0.2, rng.integers(class_count, size=row_count), y)
        codes[rng.random(row_count) < 0.1, -1] = 0
        names = list("abcdefgh"[: len(value_counts)])
        layout = FeatureLayout(
            names, np.array(value_counts), np.arange(len(value_counts), dtype=np.int32)
        )
        ids = np.where(codes, codes + np.cumsum([0, *value_counts[:-1]]), 0).astype(np.uint32)
        prior = (np.bincount(y) / row_count).astype(np.float32)
        return SimpleNamespace(
            codes=codes.astype(np.int32),
            X=encode_one_hot(ids, sum(value_counts)),
            y=y.astype(np.int32),
            ids=ids,
            examples=TrainingExamples(ids, y.astype(np.int32), layout, prior),
            context=FitContext(
                templates={name: range(index, index + 1) for index, name in enumerate(names)}
            ),
        )

    return generate_dataset


@pytest.fixture(autouse=True)
def isolate_registry(monkeypatch):
    monkeypatch.setattr(CLASSIFIERS, "registered", {})
