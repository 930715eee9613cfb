"""Let a projective system learn crossing arcs (Nivre and Nilsson 2005).

Before training, each crossing arc is *lifted*: its dependent is reattached to the head's head,
repeatedly, until the arc crosses nothing. *Marks* on the labels record the original head. After
parsing, the marks are used to restore each lifted arc. Marks are stored separately from the label
string, so labels may contain any character.

In a sentence with several roots, an arc may span another tree, and only lifting it to the root
would remove the crossing. Instead, that tree's root is *reattached* under the arc's head, with a
mark that makes it a root again after parsing.

Often an arc crosses only because it spans a leaf, such as a comma, whose head is higher in the
tree. The default encoding then *lowers* the leaf under the arc's head and leaves the arc unchanged,
so that a wrongly predicted mark misattaches a comma instead of a phrase.

In this module, words are positions from 1, 0 is the root, and `heads[word - 1]` is a word's head.
`starts` holds the offset of each sentence.
"""

from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Array, Bools, Ints
from pluggable_parser.errors import UserError, format_unknown_name
from pluggable_parser.kernels import helper, kernel
from pluggable_parser.treebank.trees import (
    Preorder,
    allocate_preorder,
    compute_preorder,
    is_crossing,
    is_in_subtree,
)

# `baseline` lifts without marks, and `none` does not lift.
ENCODINGS = ("none", "baseline", "head", "path", "head+path", "head+leaves")
DEFAULT_ENCODING = "head+leaves"

# Special values of `MarkedLabels.origin`: the arc was not moved; it was lifted from a head whose
# label is not recorded; its dependent is a root that was reattached under another word.
UNLIFTED, ANY_LABEL, REATTACHED_ROOT = -1, -2, -3
NO_ROLE, ON_PATH, LOWERED = range(3)

_WORDS_PER_RARE_MARK = 25_000  # a mark is rare if it occurs less than once per this many words


class MarkedLabels(NamedTuple):
    """Labels and their marks as parallel arrays, with one entry per word or per parser class."""

    label: Ints
    origin: Ints  # the label of the original head, or one of the special values above
    role: Ints  # ON_PATH if another arc was lifted past this one; LOWERED; or NO_ROLE

    def compute_keys(self) -> Array:
        """Return one integer per entry, equal exactly for equal marked labels."""
        return (self.label.astype(np.int64) << 32) + (self.origin << 2) + self.role


def check_encoding(encoding: str) -> None:
    """Raise a `UserError` if `encoding` is not in `ENCODINGS`."""
    if encoding not in ENCODINGS:
        raise UserError(format_unknown_name("pseudo-projective encoding", encoding, ENCODINGS))


def projectivize_trees(
    starts: Ints, heads: Ints, labels: Ints, encoding: str
) -> tuple[Ints, MarkedLabels]:
    """Return projective heads (unless `encoding` is `none`) and the marked labels."""
    check_encoding(encoding)
    new_heads, roles = heads.copy(), np.full_like(heads, NO_ROLE)
    order, scratch = allocate_preorder(starts), np.empty_like(heads)
    _reattach_roots(starts, new_heads, order, scratch)
    if "leaves" in encoding:
        _lower_leaves(starts, new_heads, labels, roles, order)
    if encoding != "none":
        _lift_arcs(starts, new_heads, roles if "path" in encoding else roles.copy(), order, scratch)
    origin = np.full_like(heads, UNLIFTED)
    moved_words = np.flatnonzero(new_heads != heads)
    if "head" in encoding:
        sentence_starts = starts[starts.searchsorted(moved_words, side="right") - 1]
        origin[moved_words] = labels[sentence_starts + heads[moved_words] - 1]
    elif encoding == "path":
        origin[moved_words] = ANY_LABEL
    origin[(heads == 0) & (new_heads != 0)] = REATTACHED_ROOT
    return new_heads, MarkedLabels(labels, origin, roles)


def remove_rare_marks(marks: MarkedLabels, leftward: Bools) -> MarkedLabels:
    """Remove marks that are too rare to learn. Each would add a class, which slows parsing.

    `leftward` is the direction of each word's arc; the two directions are counted separately.
    """
    _, class_ids, counts = np.unique(
        2 * marks.compute_keys() + leftward, return_inverse=True, return_counts=True
    )
    is_rare = (counts[class_ids] < len(class_ids) // _WORDS_PER_RARE_MARK) & (
        marks.origin != REATTACHED_ROOT
    )
    return MarkedLabels(
        marks.label,
        np.where(is_rare, UNLIFTED, marks.origin),
        np.where(is_rare, NO_ROLE, marks.role),
    )


def make_unmarked_labels(labels: Ints) -> MarkedLabels:
    """Return `labels` without any marks."""
    return MarkedLabels(labels, np.full_like(labels, UNLIFTED), np.full_like(labels, NO_ROLE))


def deprojectivize_trees(starts: Ints, heads: Ints, marks: MarkedLabels) -> None:
    """Undo in `heads`, in place, the changes that `marks` record. Every tree remains a tree."""
    marked_words = np.flatnonzero(marks.origin != UNLIFTED)
    if len(marked_words):
        sentences = np.unique(starts.searchsorted(marked_words, side="right") - 1)
        order = allocate_preorder(starts)
        _restore_arcs(
            starts, sentences, heads, marks, order, *np.empty((2, len(order.rank)), np.int32)
        )


@kernel
def _reattach_roots(starts: Ints, heads: Ints, order: Preorder, scratch: Ints) -> None:
    """Reattach the roots in `heads` until no arc spans a word of another tree."""
    for sentence in range(len(starts) - 1):
        while _reattach_next_root(heads[starts[sentence] : starts[sentence + 1]], order, scratch):
            pass


@kernel
def _lower_leaves(
    starts: Ints, all_heads: Ints, labels: Ints, roles: Ints, order: Preorder
) -> None:
    """Lower the leaves under each arc in `all_heads` that crosses only leaves."""
    for sentence in range(len(starts) - 1):
        start, stop = starts[sentence], starts[sentence + 1]
        heads = all_heads[start:stop]
        compute_preorder(heads, order)
        # Visit short arcs first, so that a leaf is lowered under the innermost arc that spans it.
        for length in range(2, len(heads)):
            for index, head in enumerate(heads):
                if (
                    head != 0
                    and abs(head - index - 1) == length
                    and is_crossing(order, head, index + 1)
                ):
                    _lower_crossed_leaves(
                        heads, labels[start:stop], roles[start:stop], order, index + 1
                    )


@helper
def _lower_crossed_leaves(
    heads: Ints, labels: Ints, roles: Ints, order: Preorder, dependent: int
) -> None:
    """Lower the words that the arc to `dependent` crosses, if all are restorable leaves."""
    head = heads[dependent - 1]
    spanned_words = range(min(head, dependent) + 1, max(head, dependent))
    for word in spanned_words:
        if not is_in_subtree(order, word, head):
            origin = heads[word - 1]
            is_leaf = order.subtree_size[word] == 1 and roles[word - 1] == NO_ROLE
            if (
                not is_leaf
                or _find_ancestor_with_label(heads, labels, head, labels[origin - 1]) != origin
            ):
                return
    for word in spanned_words:
        if not is_in_subtree(order, word, head):
            heads[word - 1], roles[word - 1] = head, LOWERED
    compute_preorder(heads, order)


@helper
def _find_ancestor_with_label(heads: Ints, labels: Ints, word: int, label: int) -> int:
    """Return the nearest proper ancestor of `word` that has `label`, or 0."""
    ancestor: int = heads[word - 1]
    while ancestor != 0 and labels[ancestor - 1] != label:
        ancestor = heads[ancestor - 1]
    return ancestor


@kernel
def _lift_arcs(starts: Ints, all_heads: Ints, roles: Ints, order: Preorder, scratch: Ints) -> None:
    """Lift crossing arcs one level at a time until none is left. Mark their paths in `roles`."""
    for sentence in range(len(starts) - 1):
        start, stop = starts[sentence], starts[sentence + 1]
        heads, new_heads = all_heads[start:stop], scratch[start:stop]
        has_crossing = True
        while has_crossing:
            has_crossing = False
            compute_preorder(heads, order)
            for index, head in enumerate(heads):
                new_heads[index] = head
                if is_crossing(order, head, index + 1):
                    has_crossing = True
                    roles[start + head - 1] = ON_PATH
                    new_heads[index] = heads[head - 1]
            for index, head in enumerate(new_heads):
                heads[index] = head


@helper
def _reattach_next_root(heads: Ints, order: Preorder, tree_roots: Ints) -> bool:
    """Find the shortest arc that spans another tree, and attach that tree to the arc's head.

    Return whether there was such an arc. `tree_roots` is scratch space.
    """
    compute_preorder(heads, order)
    for rank in range(len(heads) - 1, -1, -1):
        word = order.bottom_up[rank]
        tree_roots[word - 1] = word if heads[word - 1] == 0 else tree_roots[heads[word - 1] - 1]
    min_length, root, new_head = len(heads), 0, 0
    for index, head in enumerate(heads):
        low, high = min(head, index + 1), max(head, index + 1)
        if head != 0 and high - low < min_length:
            for word in range(low + 1, high):
                if tree_roots[word - 1] != tree_roots[index]:
                    min_length, root, new_head = high - low, tree_roots[word - 1], head
                    break
    if root != 0:
        heads[root - 1] = new_head
    return root != 0


@kernel
def _restore_arcs(
    starts: Ints,
    sentences: Array,
    all_heads: Ints,
    all_marks: MarkedLabels,
    order: Preorder,
    depths: Ints,
    path_depths: Ints,
) -> None:
    """Restore the lifted arcs, then the lowered leaves, then the roots of `sentences`."""
    for sentence in sentences:
        start, stop = starts[sentence], starts[sentence + 1]
        heads = all_heads[start:stop]
        marks = MarkedLabels(
            all_marks.label[start:stop], all_marks.origin[start:stop], all_marks.role[start:stop]
        )
        # An arc's original head may itself be lifted, so a second pass retries.
        for _ in range(2):
            for index in range(len(heads)):
                if (
                    marks.origin[index] not in (UNLIFTED, REATTACHED_ROOT)
                    and marks.role[index] != LOWERED
                ):
                    compute_preorder(heads, order)
                    head = _find_original_head(heads, marks, index + 1, order, depths, path_depths)
                    if head != 0:
                        heads[index] = head
                        marks.origin[index] = UNLIFTED
        for index, head in enumerate(heads):
            if marks.role[index] == LOWERED and head != 0:
                heads[index] = (
                    _find_ancestor_with_label(heads, marks.label, head, marks.origin[index]) or head
                )
        for index in range(len(heads)):
            if marks.origin[index] == REATTACHED_ROOT:
                heads[index] = 0


@helper
def _find_original_head(
    heads: Ints,
    marks: MarkedLabels,
    lifted_word: int,
    order: Preorder,
    depths: Ints,
    path_depths: Ints,
) -> int:
    """Return the most likely original head of `lifted_word`, or 0 if there is no candidate.

    Candidates are the descendants of its current head outside its own subtree. If the mark has a
    label, they must have that label; words on a marked path are preferred, then shallow words, then
    near ones. Otherwise the deepest word on a marked path is chosen.

    `depths[word]` and `path_depths[word]` are scratch space: the depth below the current head, or
    -1 for a word that is not a descendant or not on a marked path, respectively.
    """
    origin_label, current_head = marks.origin[lifted_word - 1], heads[lifted_word - 1]
    best_word, best_cost = 0, (2, 0, 0)
    depths[0] = path_depths[0] = -1
    for rank in range(len(heads) - 1, -1, -1):
        word = order.bottom_up[rank]
        head = heads[word - 1]
        is_descendant = (
            depths[head] >= 0 and word != lifted_word and marks.origin[word - 1] != REATTACHED_ROOT
        )
        is_on_path = is_descendant and path_depths[head] >= 0 and marks.role[word - 1] == ON_PATH
        if word == current_head:
            depths[word] = path_depths[word] = 0
        else:
            depths[word] = depths[head] + 1 if is_descendant else -1
            path_depths[word] = depths[word] if is_on_path else -1
        has_label = is_descendant and marks.label[word - 1] == origin_label
        is_candidate = is_on_path if origin_label == ANY_LABEL else has_label
        if is_candidate:
            depth = -depths[word] if origin_label == ANY_LABEL else depths[word] + 0
            cost = (0 if is_on_path else 1, depth, abs(word - lifted_word))
            if cost < best_cost:
                best_word, best_cost = word, cost
    return best_word
