"""Compile templates into integer tables, and run the kernels that interpret those tables."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Array, Ints, compute_offsets
from pluggable_parser.errors import SpecError
from pluggable_parser.features.addressing import CompiledAddresses, StateRows, resolve_addresses
from pluggable_parser.features.atom_values import RIGHTWARD, CompiledAtoms, read_atom_values
from pluggable_parser.features.attributes import Attribute
from pluggable_parser.features.template_language import (
    Address,
    Atom,
    AtomKind,
    Template,
    split_template,
)
from pluggable_parser.features.vocabulary import FIRST_VALUE, Vocabulary
from pluggable_parser.kernels import step_kernel
from pluggable_parser.transitions.state import State

MAX_COLUMNS = 2_000  # the maximum number of features of one state

_FULL_FORM_ATTRIBUTES = Attribute("form"), Attribute("form", ("lower",))


class FeatureColumns(NamedTuple):
    """The layout of the feature matrix. A column combines atom values into at most one feature.

    A template has one column, or several if it contains a multi-valued atom such as `feats[*]`.
    """

    template: Ints  # [column]: the index of its template
    starts: Ints  # column c combines atoms[starts[c] : starts[c + 1]]
    atoms: Ints  # atom ids
    radix: Array  # [atom]: an exclusive upper bound on its values

    def get_atoms(self, column: int | np.integer) -> Ints:
        """Return the ids of the atoms that `column` combines."""
        return self.atoms[self.starts[column] : self.starts[column + 1]]


class StateBatch(NamedTuple):
    """The input of feature extraction: parser states, and `word_table[word, slot]`."""

    state: State
    word_table: Ints


class FeatureExtractor:
    """Computes the values of the atoms in `templates`, each distinct atom only once."""

    def __init__(
        self, templates: Mapping[str, Template], vocabulary: Vocabulary, label_count: int
    ) -> None:
        self.templates = templates
        self._vocabulary = vocabulary
        self._address_ids: dict[Address, int] = {}
        self._address_rows: list[tuple[int, int]] = []

        # An atom with several values is expanded into one (atom, part index) pair per value.
        columns: list[tuple[int, tuple[tuple[Atom, int], ...]]] = []
        for template_index, (text, template) in enumerate(templates.items()):
            choices = [
                [(atom, part) for part in range(self._count_parts(atom))] for atom in template
            ]
            if len(columns) + math.prod(map(len, choices)) > MAX_COLUMNS:
                raise SpecError(
                    f"with the template {text!r}, a state has over {MAX_COLUMNS:,} features, "
                    "the limit. Use fewer templates with multi-valued atoms"
                )
            columns += [
                (template_index, combination) for combination in itertools.product(*choices)
            ]
        column_atoms = [pair for _, combination in columns for pair in combination]
        self.vector_words = _find_form_addresses(templates) if vocabulary.vector_slots else {}
        self.vectors = vocabulary.dense_vectors if self.vector_words else None
        # The atoms that read the row indices of dense vectors come last, and are in no column.
        vector_atoms = [(Atom(AtomKind.ATTRIBUTE, word), 0) for word in self.vector_words.values()]
        atom_ids = {
            pair: atom_id for atom_id, pair in enumerate(dict.fromkeys(column_atoms + vector_atoms))
        }
        self.columns = FeatureColumns(
            template=np.array([template_index for template_index, _ in columns], np.int32),
            starts=compute_offsets([len(combination) for _, combination in columns]),
            atoms=np.array([atom_ids[pair] for pair in column_atoms], np.int32),
            # An odd radix makes a key that overflows 64 bits a well-distributed hash.
            radix=np.array(
                [self._count_values(atom, label_count) | 1 for atom, _ in atom_ids], np.uint64
            ),
        )
        self.atoms = [atom for atom, _ in atom_ids]
        self._compiled_atoms = self._compile_atoms(list(atom_ids))
        self._addresses = CompiledAddresses(*_transpose_rows(self._address_rows, 2))
        self._output_row_count = len(self.atoms) + len(self._address_rows)

    def extract_values(self, batch: StateBatch, rows: StateRows) -> Ints:
        """Return the value of each atom in each of `rows`, as `[atom, row]`."""
        output = np.empty((self._output_row_count, len(rows.sentence)), np.int32)
        _extract_values(
            batch.state, batch.word_table, rows, self._addresses, self._compiled_atoms, output
        )
        return output[: len(self.atoms)]

    def get_vector_rows(self, values: Ints) -> Ints | None:
        """Return `[row, addressed word]` dense vector rows for `values`, from 1, or 0 for none."""
        return values[-len(self.vector_words) :].T.copy() if self.vector_words else None

    def _compile_atoms(self, atoms: list[tuple[Atom, int]]) -> CompiledAtoms:
        """Convert `atoms`, (atom, part index) pairs, to the arrays for `read_atom_values`."""
        vocabulary = self._vocabulary
        numbers = np.arange(max((bound for atom, _ in atoms for bound in atom.bins), default=0) + 1)
        bins = np.zeros((len(atoms), len(numbers)), np.int32)
        rows = []
        for index, (atom, part) in enumerate(atoms):
            slot, count_slots = 0, range(0)
            if atom.kind in (AtomKind.PHEAD_ARC, AtomKind.PHEAD_SIDE):
                slot = vocabulary.phead_slots.start
            elif atom.attribute:
                slot = vocabulary.slots[atom.attribute].start
                slot += part if atom.kind == AtomKind.ATTRIBUTE else 0
                count_slots = vocabulary.count_slots.get(atom.attribute, count_slots)
            elif atom.kind == AtomKind.ATTRIBUTE:
                slot = vocabulary.vector_slots.start
            count_argument = part if atom.kind == AtomKind.BETWEEN else len(count_slots)
            word, other_word = (
                self._intern_address(atom.word),
                self._intern_address(atom.other_word or atom.word),
            )
            rows.append((atom.kind, word, other_word, slot, count_slots.start, count_argument))
            if atom.bins:
                bins[index] = np.searchsorted(atom.bins, numbers, side="right") - 1
        return CompiledAtoms._make([*_transpose_rows(rows, len(CompiledAtoms._fields) - 1), bins])

    def _intern_address(self, address: Address) -> int:
        """Return the id of `address`, first registering it and its prefixes if they are new."""
        if address not in self._address_ids:
            row = int(address.area), address.index
            if address.steps:
                row = (
                    address.steps[-1],
                    self._intern_address(replace(address, steps=address.steps[:-1])),
                )
            self._address_ids[address] = len(self._address_rows)
            self._address_rows.append(row)
        return self._address_ids[address]

    def _count_parts(self, atom: Atom) -> int:
        """Return the maximum number of values that `atom` has in one state."""
        if atom.attribute and atom.kind == AtomKind.BETWEEN:
            return len(self._vocabulary.count_slots[atom.attribute])
        return len(self._vocabulary.slots[atom.attribute]) if atom.attribute else 1

    def _count_values(self, atom: Atom, label_count: int) -> int:
        """Return the number of possible values of `atom`, including the reserved ones."""
        if atom.bins:
            sign_count = 2 if atom.kind in (AtomKind.OFFSET, AtomKind.RANK) else 1
            return FIRST_VALUE + sign_count * len(atom.bins)
        if atom.attribute and atom.kind in (AtomKind.ATTRIBUTE, AtomKind.BETWEEN):
            return FIRST_VALUE + len(self._vocabulary.lexicons[atom.attribute].values)
        return FIRST_VALUE + 1 + label_count if atom.kind == AtomKind.DEPREL else RIGHTWARD + 1


def _find_form_addresses(templates: Mapping[str, Template]) -> dict[str, Address]:
    """Return the addresses whose full forms `templates` read, keyed by their first spelling."""
    names: dict[Address, str] = {}
    for text, template in templates.items():
        for name, atom in zip(split_template(text), template, strict=False):
            if atom.kind == AtomKind.ATTRIBUTE and atom.attribute in _FULL_FORM_ATTRIBUTES:
                names.setdefault(atom.word, re.sub(r"(\.form)?(\.lower)?$", "", name))
    return {name: word for word, name in names.items()}


@step_kernel
def _extract_values(
    state: State,
    word_table: Ints,
    rows: StateRows,
    addresses: CompiledAddresses,
    atoms: CompiledAtoms,
    output: Ints,
) -> None:
    """Fill `output[:, row]` with the atom values, followed by the resolved addresses."""
    values = output[: len(atoms.kind)]
    # With unsigned indices, numba omits the check for negative indices.
    words = output[len(values) :].view(np.uint32)
    resolve_addresses(state, rows, addresses, words)
    read_atom_values(state, word_table, words, atoms, values)


def _transpose_rows(rows: Sequence[tuple[int, ...]], width: int) -> Ints:
    return np.array(rows, np.int32).reshape(-1, width).T.copy()
