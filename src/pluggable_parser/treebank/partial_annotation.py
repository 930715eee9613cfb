"""Find the missing cells of a partially annotated treebank."""

from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Bools
from pluggable_parser.treebank.corpus import NO_HEAD, Treebank

_MIN_EXPECTED_FILLED_COUNT = 50  # in a blank span, at the fill rate of the other words


class MissingArcs(NamedTuple):
    """Masks of the words that lack a head, and of those that lack a label."""

    heads: Bools
    labels: Bools

    @property
    def head_or_label(self) -> Bools:
        return self.heads | self.labels


class LabelCoverage(NamedTuple):
    """Whether any root, and any other word, has a label. If none has, none is expected to."""

    roots: bool
    non_roots: bool

    @classmethod
    def from_treebank(cls, treebank: Treebank) -> LabelCoverage:
        is_labelled, is_root = treebank.columns["deprel"].is_filled(), treebank.heads == 0
        return cls(bool((is_labelled & is_root).any()), bool((is_labelled & ~is_root).any()))


def find_missing_arcs(treebank: Treebank, labelling: LabelCoverage | None = None) -> MissingArcs:
    """Find the missing arcs. If `treebank` is a subset, pass the full treebank's `labelling`."""
    expects_label = np.where(
        treebank.heads == 0, *(labelling or LabelCoverage.from_treebank(treebank))
    )
    return MissingArcs(
        treebank.heads == NO_HEAD, expects_label & ~treebank.columns["deprel"].is_filled()
    )


def find_unannotated_spans(treebank: Treebank, name: str) -> Bools:
    """Mask the spans in which column `name` is blank for longer than chance explains.

    An example is one unannotated file among several training files.
    """
    is_filled = treebank.columns[name].is_filled()
    span_indices = is_filled.cumsum()
    span_lengths = np.bincount(span_indices, ~is_filled)[span_indices]
    expected_counts = span_lengths * is_filled.sum() / np.maximum(len(is_filled) - span_lengths, 1)
    is_unannotated: Bools = ~is_filled & (expected_counts >= _MIN_EXPECTED_FILLED_COUNT)
    return is_unannotated
