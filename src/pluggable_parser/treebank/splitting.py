"""Split sentences into folds, or into a training part and a held-out part."""

from typing import NamedTuple, Self

import numpy as np

from pluggable_parser.core.arrays import Array
from pluggable_parser.treebank.corpus import Treebank


class IndexSplit(NamedTuple):
    """The sentence indices to train on, and those to hold out."""

    train: Array
    held_out: Array

    @classmethod
    def from_held_out(cls, sentence_count: int, held_out: Array) -> Self:
        """Train on every index below `sentence_count` that is not in `held_out`."""
        return cls(np.delete(np.arange(sentence_count), held_out), held_out)

    def split_treebank(self, treebank: Treebank) -> tuple[Treebank, Treebank]:
        """Return the training sentences and the held-out sentences of `treebank`."""
        return treebank.select_sentences(self.train), treebank.select_sentences(self.held_out)


def assign_folds(item_count: int, fold_count: int) -> Array:
    """Return a fold index below `fold_count` for each of `item_count` items.

    Folds are contiguous: adjacent sentences share words, so random folds would give optimistic
    held-out predictions.
    """
    return np.arange(item_count) * fold_count // item_count


def split_folds(treebank: Treebank, fold_count: int) -> list[IndexSplit]:
    """Return contiguous folds with equal numbers of annotated sentences.

    There are fewer than `fold_count` folds if fewer sentences than that have a head.
    """
    annotated_indices = np.flatnonzero(treebank.count_by_sentence(treebank.heads >= 0))
    starts = [fold[0] for fold in np.array_split(annotated_indices, fold_count)[1:] if len(fold)]
    folds = np.split(np.arange(len(treebank)), starts)
    return [IndexSplit.from_held_out(len(treebank), fold) for fold in folds]


def sample_indices(candidates: Array, count: int, seed: int) -> Array:
    """Return `count` random `candidates`, sorted. With one `seed`, the samples are nested."""
    return np.sort(np.random.default_rng(seed).permutation(candidates)[:count])
