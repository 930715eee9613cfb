"""Impute the missing heads and labels of partial trees, so that any trainer can use them.

The left-to-right system learns each word's head separately, so it does not need complete trees.
Its predictions fill in the missing arcs. A more accurate parser is then trained on those trees,
and predicts the missing arcs again.
"""

from dataclasses import replace

import numpy as np

from pluggable_parser.stages.options import ParseOptions, TrainingConfig
from pluggable_parser.stages.stage import TrainingJob
from pluggable_parser.stages.transition_parser.decoding.constraints import rebuild_trees
from pluggable_parser.stages.transition_parser.training.trainers import ImitationTrainer
from pluggable_parser.treebank.corpus import EMPTY, NO_HEAD, Column, Treebank
from pluggable_parser.treebank.partial_annotation import MissingArcs, find_missing_arcs

_ROUNDS = [("left-to-right", 1), ("arc-eager", 4)]  # the system and beam width of each round


def complete_partial_trees(job: TrainingJob, seed: int) -> TrainingJob:
    """Return `job` with complete trees, dropping sentences that have no head and no label."""
    partial_treebank = job.treebank
    if not find_missing_arcs(partial_treebank).head_or_label.any():
        return job
    is_annotated = (partial_treebank.heads != NO_HEAD) | partial_treebank.columns[
        "deprel"
    ].is_filled()
    sentences = np.flatnonzero(partial_treebank.count_by_sentence(is_annotated))
    job = replace(job, helper_sentence_count=int((sentences >= job.gold_sentence_count).sum()))
    partial_treebank = partial_treebank.select_sentences(sentences)
    missing_arcs = find_missing_arcs(partial_treebank)
    job = replace(
        job, treebank=_build_initial_trees(partial_treebank, missing_arcs), imputed=missing_arcs
    )
    for system, beam in _ROUNDS if missing_arcs.heads.any() else _ROUNDS[-1:]:
        trainer = ImitationTrainer(TrainingConfig(system=system, seed=seed))
        parser = trainer.train(replace(job, dev=None, is_final=False))
        trees = parser.annotate(partial_treebank, ParseOptions(keep_arcs=True, beam=beam))
        job = replace(job, treebank=_replace_labels(trees, trees.columns["deprel"]))
    return job


def _replace_labels(trees: Treebank, labels: Column) -> Treebank:
    """Return `trees` with `labels`, re-encoded without duplicate or unused values."""
    return trees.with_columns(deprel=Column.of(labels.strings()))


def _build_initial_trees(partial_treebank: Treebank, missing_arcs: MissingArcs) -> Treebank:
    """Fill each missing head with the nearest legal word, and each label with the most frequent."""
    labels, is_root = partial_treebank.columns["deprel"], partial_treebank.heads == 0
    has_label = labels.is_filled()
    has_root_label = has_label & np.isin(labels.codes, labels.codes[is_root])
    # The candidates for each sentence's root, in order of preference.
    root_masks = (
        is_root,
        missing_arcs.heads & has_root_label,
        missing_arcs.heads & ~has_label,
        missing_arcs.heads,
    )
    order = np.lexsort(
        [*(~mask for mask in reversed(root_masks)), partial_treebank.sentence_indices]
    )
    required_heads = partial_treebank.heads.copy()
    required_heads[order[partial_treebank.starts[:-1]]] = 0
    preferred_heads = np.full_like(required_heads, NO_HEAD)
    heads = rebuild_trees(
        partial_treebank.starts, required_heads, preferred_heads, single_root=True
    )

    is_labelled_non_root = has_label & ((partial_treebank.heads > 0) | ~has_root_label)
    most_frequent_labels = [
        labels.values[np.bincount(labels.codes[mask]).argmax()] if mask.any() else EMPTY
        for mask in (has_label & is_root, is_labelled_non_root)
    ]
    default_labels = Column(np.minimum(heads, 1), most_frequent_labels)
    trees = replace(partial_treebank, heads=heads)
    return _replace_labels(trees, labels.with_cells(default_labels, ~has_label))
