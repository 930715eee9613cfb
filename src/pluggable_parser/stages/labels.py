"""The arc labels that a parser can predict, and whether its trees must have a single root."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pluggable_parser.core.arrays import (
    Bools,
    Ints,
    SerializedState,
    require,
    validate_array,
    validate_cells,
)
from pluggable_parser.errors import InputError
from pluggable_parser.transitions.pseudo_projective import (
    NO_ROLE,
    REATTACHED_ROOT,
    UNLIFTED,
    MarkedLabels,
    deprojectivize_trees,
)
from pluggable_parser.transitions.state import NO_LABEL
from pluggable_parser.treebank.corpus import EMPTY, Arcs, Column, Treebank

# If a smaller fraction of the training sentences has several roots, a single root is enforced.
_MIN_MULTI_ROOT_RATE = 0.05


@dataclass(frozen=True)
class LabelSet:
    """The label inventory, most frequent first.

    A label is a DEPREL value from the treebank together with its pseudo-projective marks, if any.
    """

    names: list[str]  # the distinct DEPREL values
    marks: MarkedLabels  # [label]: its index in `names`, and its marks
    allowed_on_root: Bools  # [label]: whether it may label an arc from the root
    allowed_on_word: Bools  # [label]: whether it may label an arc from a word
    single_root: bool

    def __len__(self) -> int:
        return len(self.allowed_on_root)

    @classmethod
    def from_treebank(
        cls, treebank: Treebank, heads: Ints, marks: MarkedLabels
    ) -> tuple[Self, Ints]:
        """Return the label set and each word's label. `heads` and `marks` may be projectivised."""
        if not treebank.heads.any():
            raise InputError("there are no arcs between words to learn from: every HEAD is 0")
        names = treebank.columns["deprel"].values
        _, first_indices, key_indices, counts = np.unique(
            marks.compute_keys(), return_index=True, return_inverse=True, return_counts=True
        )
        order = np.argsort(-counts, kind="stable")
        codes = np.argsort(order).astype(np.int32)[key_indices]
        distinct_marks = MarkedLabels._make(column[first_indices[order]] for column in marks)
        has_multiple_roots = treebank.count_by_sentence(treebank.heads == 0) > 1
        single_root = bool(has_multiple_roots.mean() < _MIN_MULTI_ROOT_RATE)
        occurs_on_root = np.bincount(codes[heads == 0], minlength=len(order)) > 0
        occurs_on_word = np.bincount(codes[heads != 0], minlength=len(order)) > 0
        if single_root:
            occurs_on_word &= distinct_marks.origin != REATTACHED_ROOT
        return cls(names, distinct_marks, occurs_on_root, occurs_on_word, single_root), codes

    @cached_property
    def allowed(self) -> Bools:
        """`[head type, label]`: row 0 is `allowed_on_root`, and row 1 is `allowed_on_word`."""
        return np.array([self.allowed_on_root, self.allowed_on_word])

    @cached_property
    def default_labels(self) -> Ints:
        """The most frequent label on an arc from the root, and on an arc from a word."""
        most_frequent: Ints = self.allowed.argmax(axis=1).astype(np.int32)
        return most_frequent

    @cached_property
    def root_only_names(self) -> set[str]:
        """The DEPREL values that occurred only on root words in training."""
        return self._get_names(self.allowed_on_root) - self._get_names(
            self.allowed_on_word & (self.marks.origin != REATTACHED_ROOT)
        )

    @cached_property
    def non_root_names(self) -> set[str]:
        """The DEPREL values that never occurred on root words in training."""
        return self._get_names(self.allowed_on_word) - self._get_names(
            self.allowed_on_root | (self.marks.origin == REATTACHED_ROOT)
        )

    def _get_names(self, label_mask: Bools) -> set[str]:
        return {self.names[name] for name in self.marks.label[label_mask]} - {EMPTY}

    def encode_unmarked(self, deprels: Column) -> Ints:
        """Return the unmarked label for each cell of `deprels`, or `NO_LABEL` if there is none."""
        unmarked_indices = np.flatnonzero(
            (self.marks.origin == UNLIFTED) & (self.marks.role == NO_ROLE)
        )
        names = [self.names[name] for name in self.marks.label[unmarked_indices]]
        return np.append(unmarked_indices, NO_LABEL).astype(np.int32)[
            deprels.get_codes_in(Column.of(names))
        ]

    def decode_arcs(self, starts: Ints, heads: Ints, labels: Ints) -> Arcs:
        """Convert predicted `heads` and `labels` to arcs, restoring the lifted ones in place."""
        marks = MarkedLabels._make(column[labels] for column in self.marks)
        deprojectivize_trees(starts, heads, marks)
        return Arcs(heads, Column(marks.label, self.names))

    def stored(self) -> SerializedState:
        return {
            "names": self.names,
            "marks": np.array(self.marks),
            "allowed": self.allowed,
            "single_root": self.single_root,
        }

    @classmethod
    def restore(cls, stored: SerializedState) -> Self:
        names = validate_cells("label names", stored["names"])
        marks = MarkedLabels(
            *validate_array(
                "marks", stored["marks"], np.int32, (3, None), (REATTACHED_ROOT, len(names) + 1)
            )
        )
        validate_array("marks.label", marks.label, np.int32, value_range=(0, len(names)))
        allowed_labels = validate_array(
            "allowed", stored["allowed"], np.bool_, (2, len(marks.label))
        )
        require(
            allowed_labels.any(axis=1).all(),
            "allowed has a row with no label, expected at least 1 label in each row",
        )
        return cls(names, marks, allowed_labels[0], allowed_labels[1], bool(stored["single_root"]))
