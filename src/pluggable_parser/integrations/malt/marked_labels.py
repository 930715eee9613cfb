"""Projectivise and deprojectivise a treebank, with MaltParser's markers in the labels.

`obj|xcomp` was lifted from a head labelled `xcomp`, and `obj|` from the end of a marked path.
`xcomp%` is on such a path. `root|null` is a root that an arc covered.
"""

import re

import numpy as np

from pluggable_parser.errors import InputError
from pluggable_parser.transitions.pseudo_projective import (
    ANY_LABEL,
    NO_ROLE,
    ON_PATH,
    REATTACHED_ROOT,
    UNLIFTED,
    MarkedLabels,
    deprojectivize_trees,
    projectivize_trees,
)
from pluggable_parser.treebank.corpus import Arcs, Column, Treebank
from pluggable_parser.treebank.validation import find_tree_problems, format_problems

_MARKED_LABEL = re.compile(r"(.+?)(?:\|([^%]*))?(%?)")
_SPECIAL_ORIGINS = {UNLIFTED: None, ANY_LABEL: "", REATTACHED_ROOT: "null"}


def projectivize_treebank(trees: Treebank, encoding: str) -> Arcs:
    """Return the arcs of `trees` with crossing arcs lifted, and labels marked by `encoding`."""
    labels = _get_validated_labels(trees)
    if encoding == "none":
        return Arcs(trees.heads, labels)
    for word_index in np.flatnonzero(labels.mask_where(lambda name: bool(re.search("[|%]", name))))[
        :1
    ]:
        raise InputError(
            f"{trees.get_location(word_index)}: the label {labels.get_value(word_index)!r} "
            "already contains a marker (| or %)"
        )
    heads, marks = projectivize_trees(trees.starts, trees.heads, labels.codes, encoding)
    origins = dict(enumerate(labels.values)) | _SPECIAL_ORIGINS
    names = [
        labels.values[label]
        + f"|{origins[origin]}" * (origin != UNLIFTED)
        + "%" * (role == ON_PATH)
        for label, origin, role in zip(*(array.tolist() for array in marks), strict=True)
    ]
    return Arcs(heads, Column.of(names))


def deprojectivize_treebank(trees: Treebank) -> Arcs:
    """Return the arcs of `trees` with lifted arcs restored, and the markers removed."""
    codes, names = _get_validated_labels(trees)
    parts = [match.groups() for name in names if (match := _MARKED_LABEL.fullmatch(name))]
    plain_labels = Column.of([label for label, _, _ in parts])
    codes_by_name = {
        name: code for code, name in [*enumerate(plain_labels.values), *_SPECIAL_ORIGINS.items()]
    }
    # An origin label that no word has gets an unused code, so its arc is not moved.
    origins = np.array(
        [codes_by_name.get(origin, len(plain_labels.values)) for _, origin, _ in parts], np.int32
    )
    roles = np.array([ON_PATH if is_on_path else NO_ROLE for _, _, is_on_path in parts], np.int32)
    heads = trees.heads.copy()
    deprojectivize_trees(
        trees.starts, heads, MarkedLabels(plain_labels.codes[codes], origins[codes], roles[codes])
    )
    return Arcs(heads, Column(plain_labels.codes[codes], plain_labels.values))


def _get_validated_labels(trees: Treebank) -> Column:
    """Return the DEPREL column, or raise `InputError` unless `trees` are complete and valid."""
    if problems := find_tree_problems(trees):
        raise InputError(format_problems(problems))
    for word_index in np.flatnonzero(trees.heads < 0)[:1]:
        raise InputError(
            f"{trees.get_location(word_index)}: HEAD is missing; this mode requires it"
        )
    return trees.columns["deprel"]
