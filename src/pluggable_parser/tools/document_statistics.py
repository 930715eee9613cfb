"""Syntactic statistics of each document. `pparse stats --help` has their definitions."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Array, Bools
from pluggable_parser.documents.batch import DocumentBatch
from pluggable_parser.treebank.corpus import NO_HEAD, Column
from pluggable_parser.treebank.trees import find_crossing_arcs
from pluggable_parser.treebank.universal import UNIVERSAL_LABELS

_CLAUSE_LABELS = {"acl", "advcl", "ccomp", "csubj", "csubjpass", "parataxis", "xcomp"}
_PREDICATE_DEPENDENT_LABELS = {"cop", "csubj", "csubjpass", "nsubj", "nsubjpass"}


class DocumentStatistics(NamedTuple):
    """One row of `pparse stats`. A mean over no elements is None."""

    document_id: str
    sentences: int
    words: int
    mean_sentence_length: float | None
    mean_dependency_distance: float | None
    mean_tree_depth: float | None
    clauses_per_sentence: float | None
    non_projective_share: float | None


class _Totals[Count](NamedTuple):
    """Sums over a document. All but the first two omit the sentences with a blank head."""

    sentences: Count
    words: Count
    trees: Count
    arcs: Count  # between two words, so not the root's
    distance: Count
    depth: Count
    clauses: Count
    non_projective_arcs: Count
    non_universal_labels: Count


def iter_document_statistics(batches: Iterable[DocumentBatch]) -> Iterator[DocumentStatistics]:
    """Yield the statistics of each document in `batches`, including the empty ones."""
    parts = (
        (key, totals)
        for batch in batches
        for key, totals in zip(
            enumerate(batch.document_ids, batch.first_document_index),
            _sum_by_document(batch).tolist(),
            strict=True,
        )
    )
    for (_, document_id), group in itertools.groupby(parts, lambda part: part[0]):
        totals = _Totals[int](*map(sum, zip(*(part for _, part in group), strict=True)))
        yield DocumentStatistics(
            document_id,
            totals.sentences,
            totals.words,
            _divide(totals.words, totals.sentences),
            _divide(totals.distance, totals.arcs),
            _divide(totals.depth, totals.trees),
            None if totals.non_universal_labels else _divide(totals.clauses, totals.trees),
            _divide(totals.non_projective_arcs, totals.arcs),
        )


def _divide(total: int, count: int) -> float | None:
    return total / count if count else None


def _sum_by_document(batch: DocumentBatch) -> Array:
    """Return an array with one row of `_Totals` for each document of `batch`."""
    treebank = batch.treebank
    if not len(treebank):
        return np.zeros((len(batch.document_ids), len(_Totals._fields)), np.int64)
    starts = treebank.starts[:-1]
    is_tree = treebank.count_by_sentence(treebank.heads == NO_HEAD) == 0
    is_arc = treebank.heads > 0
    # A word without a head is its own parent.
    parents = np.arange(treebank.word_count) + is_arc * (treebank.heads - treebank.positions)
    labels = batch.get_column("deprel").normalize_values().map(lambda label: label.split(":")[0])

    def sum_words(values: Array) -> Array:
        return np.asarray(np.add.reduceat(values, starts, dtype=np.int64) * is_tree)

    by_sentence = _Totals[Array](
        sentences=np.ones(len(treebank), np.int64),
        words=treebank.lengths,
        trees=is_tree,
        arcs=sum_words(is_arc),
        distance=sum_words(np.abs(parents - np.arange(treebank.word_count))),
        depth=np.maximum.reduceat(_compute_depths(parents, is_arc), starts) * is_tree,
        clauses=sum_words(_mask_clause_heads(batch, labels, parents)),
        non_projective_arcs=sum_words(
            find_crossing_arcs(treebank.starts, np.maximum(treebank.heads, 0))
        ),
        non_universal_labels=sum_words(is_arc & ~labels.mask_where(UNIVERSAL_LABELS.__contains__)),
    )
    cumulative = np.pad(np.cumsum(by_sentence, axis=1), ((0, 0), (1, 0)))
    return np.diff(cumulative[:, batch.document_starts]).T


def _compute_depths(parents: Array, is_arc: Bools) -> Array:
    """Return each word's number of arcs from its root, by pointer jumping."""
    depths, ancestors = is_arc.astype(np.int64), parents
    while (remaining := depths[ancestors]).any():
        depths, ancestors = depths + remaining, ancestors[ancestors]
    return depths


def _mask_clause_heads(batch: DocumentBatch, labels: Column, parents: Array) -> Bools:
    """Return a mask of the roots, the clausal dependents and the conjuncts that are predicates."""
    is_predicate = batch.get_column("upos").mask_where(lambda tag: tag.strip() == "VERB")
    is_predicate[parents[labels.mask_where(_PREDICATE_DEPENDENT_LABELS.__contains__)]] = True
    is_clause: Bools = (batch.treebank.heads == 0) | labels.mask_where(_CLAUSE_LABELS.__contains__)
    is_clause |= labels.mask_where("conj".__eq__) & is_predicate
    return is_clause
