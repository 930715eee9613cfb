"""Format a parser's integer-coded features and labels as text."""

import numpy as np

from pluggable_parser.core.arrays import Ints
from pluggable_parser.features.atom_values import NO_DIRECTION
from pluggable_parser.features.extraction import FeatureExtractor
from pluggable_parser.features.template_language import Atom, AtomKind
from pluggable_parser.features.vocabulary import FIRST_VALUE, UNKNOWN
from pluggable_parser.stages.transition_parser.decoding.transition_parser import TransitionParser
from pluggable_parser.transitions.pseudo_projective import (
    LOWERED,
    ON_PATH,
    REATTACHED_ROOT,
    UNLIFTED,
    MarkedLabels,
)


def format_feature_value(
    parser: TransitionParser, extractor: FeatureExtractor, values: Ints, column: int
) -> str:
    """Return the value of feature `column`, given the atom `values`; empty if one is unknown."""
    atoms = extractor.columns.get_atoms(column)
    if np.any(values[atoms] == UNKNOWN):
        return ""
    return " + ".join(
        _format_atom_value(parser, extractor.atoms[atom], values[atom]) for atom in atoms
    )


def _format_atom_value(parser: TransitionParser, atom: Atom, value: int) -> str:
    """Decode `value` according to the kind of `atom`."""
    number = value - FIRST_VALUE
    if number < 0:
        return ("(none)", "(root)")[number]
    if atom.bins:
        is_signed = atom.kind in (AtomKind.OFFSET, AtomKind.RANK)
        index, rightward = divmod(number, 2 if is_signed else 1)
        low = atom.bins[index]
        high = (*atom.bins, 0)[index + 1] - 1  # negative for the last bin, which is unbounded
        span = str(low) if low == high else f"{low}..{high if high > 0 else ''}"
        return "-+"[rightward] + span if is_signed else span
    if atom.attribute and atom.kind in (AtomKind.ATTRIBUTE, AtomKind.BETWEEN):
        return parser.vocabulary.lexicons[atom.attribute].values[number]
    if atom.kind == AtomKind.DEPREL:
        return format_label(parser, number - 1) if number else "(unattached)"
    return "yes" if atom.kind == AtomKind.EXISTS else ("no", "left", "right")[value - NO_DIRECTION]


def format_label(parser: TransitionParser, label: int) -> str:
    """Return the name of the parser's `label`, with its pseudo-projective marks."""
    return format_marked_label(parser.labels.names, parser.labels.marks, label)


def format_marked_label(names: list[str], all_marks: MarkedLabels, index: int) -> str:
    """Return label `index` of `all_marks` with its marks, such as "obl, lifted from obj"."""
    name, origin, role = (int(column[index]) for column in all_marks)
    marks = {UNLIFTED: "", REATTACHED_ROOT: ", parked"}.get(
        origin, ", lowered" if role == LOWERED else ", lifted"
    )
    if origin >= 0:
        marks += f" from {names[origin]}"
    return names[name] + marks + (", on path" if role == ON_PATH else "")
