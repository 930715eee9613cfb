"""Measure how atypical each arc is of its treebank.

Annotation errors tend to be atypical. A correct arc that a parser gets wrong does not.
"""

import numpy as np

from pluggable_parser.core.arrays import Array
from pluggable_parser.evaluation.alignment import NO_WORD, get_head_indices
from pluggable_parser.treebank.corpus import Treebank
from pluggable_parser.treebank.trees import find_crossing_arcs

_SMOOTHING = 2


def compute_arc_surprisal(trees: Treebank, tag_column: str) -> Array:
    """Return the surprisal of each word's arc in `trees`, in nats.

    It is the surprisal of the label, plus half that of the attachment: the head's tag and
    direction, whether the arc crosses another, and whether a sibling has the same label.
    """
    heads = get_head_indices(trees)
    tags = trees.columns[tag_column].codes
    labels = trees.columns["deprel"].codes
    forms = trees.columns["form"].map(str.lower).codes
    head_tags = np.where(heads == NO_WORD, -1, tags[heads])
    precedes_head = trees.heads > trees.positions
    # A leaf to the left of a word, such as a preposition, is a strong predictor of its label.
    is_leaf = ~np.isin(np.arange(len(heads)), heads)
    leaves = np.flatnonzero(is_leaf & precedes_head)[::-1]
    marker_tags = np.full(len(heads), -1)
    marker_tags[heads[leaves]] = tags[leaves]
    is_crossing = find_crossing_arcs(trees.starts, np.maximum(trees.heads, 0))
    has_same_label_sibling = _count_matching_words(heads, labels) > 0

    label_surprisal = _compute_surprisal(
        [labels], [tags], [head_tags, precedes_head], [marker_tags], [forms]
    )
    head_surprisal = _compute_surprisal([head_tags, precedes_head], [labels], [tags])
    crossing_surprisal = _compute_surprisal([is_crossing], [labels])
    sibling_surprisal = _compute_surprisal([has_same_label_sibling], [labels])
    total: Array = label_surprisal + (head_surprisal + crossing_surprisal + sibling_surprisal) / 2
    return total


def _compute_surprisal(outcome: list[Array], *contexts: list[Array]) -> Array:
    """Return -log P(`outcome` | `contexts`) for each word, estimated from all the other words.

    Each context adds conditions to the previous one, and is smoothed with its estimate.
    """
    probability = (_count_matching_words(*outcome) + 0.5) / len(outcome[0])
    conditions: list[Array] = []
    for context in contexts:
        conditions += context
        joint_counts, context_counts = (
            _count_matching_words(*outcome, *conditions),
            _count_matching_words(*conditions),
        )
        probability = (joint_counts + _SMOOTHING * probability) / (context_counts + _SMOOTHING)
    surprisal: Array = -np.log(probability)
    return surprisal


def _count_matching_words(*columns: Array) -> Array:
    """Return, for each word, how many other words have the same value in all `columns`."""
    group_ids = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        group_ids = np.unique(
            group_ids * (int(column.max()) + 2) + column + 1, return_inverse=True
        )[1]
    counts: Array = np.bincount(group_ids)[group_ids] - 1
    return counts
