"""Select each sentence's best distinct trees from the hypotheses of a beam."""

from collections.abc import Iterator

import numpy as np

from pluggable_parser.core.arrays import Array
from pluggable_parser.treebank.corpus import Arcs, Column, Treebank


def gather_arcs(candidates: list[Arcs], candidate_indices: Array) -> Arcs:
    """Return, for each word, its arc in `candidates[candidate_indices[word]]`.

    All candidates must have the same list of label values.
    """
    heads, labels = candidates[0].heads.copy(), candidates[0].labels.codes.copy()
    for index in np.unique(candidate_indices).astype(int):
        words = candidate_indices == index
        heads[words] = candidates[index].heads[words]
        labels[words] = candidates[index].labels.codes[words]
    return Arcs(heads, Column(labels, candidates[0].labels.values))


def iter_distinct_trees(
    treebank: Treebank, candidates: list[Arcs], scores: Array, max_tree_count: int
) -> Iterator[tuple[Arcs, Array]]:
    """Yield the arcs and sentence scores of each rank, skipping duplicate trees.

    `scores` is `[candidate, sentence]`. A sentence with no more distinct trees scores -inf.
    """
    unique_codes = Column.of(candidates[0].labels.values).codes  # a label may have two codes
    all_arcs = np.array(
        [np.column_stack([arcs.heads, unique_codes[arcs.labels.codes]]) for arcs in candidates]
    )
    is_first = np.zeros(scores.shape, np.bool_)
    for sentence, trees in enumerate(np.split(all_arcs, treebank.starts[1:-1], axis=1)):
        first_indices = {trees[index].tobytes(): index for index in reversed(range(len(trees)))}
        is_first[list(first_indices.values()), sentence] = True
    order, sentences = np.argsort(~is_first, axis=0, kind="stable"), np.arange(len(treebank))
    for indices in order[: min(max_tree_count, is_first.sum(axis=0).max())]:
        tree_scores = np.where(is_first[indices, sentences], scores[indices, sentences], -np.inf)
        yield gather_arcs(candidates, indices[treebank.sentence_indices]), tree_scores
