"""Compute the value of each atom from the words that its addresses resolve to."""

from typing import NamedTuple

from pluggable_parser.core.arrays import Array, Ints
from pluggable_parser.features.template_language import AtomKind
from pluggable_parser.features.vocabulary import FIRST_VALUE, NO_WORD, ROOT, UNKNOWN
from pluggable_parser.kernels import helper
from pluggable_parser.transitions.state import NONE, State

# The values of atoms that give the direction of an arc, if there is one.
NO_DIRECTION, LEFTWARD, RIGHTWARD = range(FIRST_VALUE, FIRST_VALUE + 3)


class CompiledAtoms(NamedTuple):
    """Atoms as parallel arrays, indexed by atom id."""

    kind: Ints  # an `AtomKind`
    word: Ints  # the id of the first address
    other_word: Ints  # the id of the second address; equal to `word` if the atom has only one
    slot: Ints  # the attribute's column in the word table
    count_slot: Ints  # the first column of the attribute's cumulative counts
    count_argument: Ints  # `between`: the value to search for; `rank`: the number of counted values
    bins: Ints  # [atom, number]: the index of the bin that contains the number


@helper
def read_atom_values(
    state: State, word_table: Ints, words: Array, atoms: CompiledAtoms, values: Ints
) -> None:
    """Fill `values[atom, row]` from `words[address, row]` and `word_table[word, slot]`."""
    for atom, kind in enumerate(atoms.kind):
        first_words, second_words = words[atoms.word[atom]], words[atoms.other_word[atom]]
        output, slot, bins = values[atom], atoms.slot[atom], atoms.bins[atom]
        if kind == AtomKind.ATTRIBUTE:
            attribute = word_table[:, slot]
            for row, word in enumerate(first_words):
                output[row] = attribute[word]
        elif kind == AtomKind.DEPREL:
            for row, word in enumerate(first_words):
                output[row] = NO_WORD if word == NONE else FIRST_VALUE + 1 + state.label[word]
        elif kind == AtomKind.EXISTS:
            for row, word in enumerate(first_words):
                output[row] = NO_WORD if word == NONE else FIRST_VALUE
        elif kind <= AtomKind.RVALENCY:
            for row, word in enumerate(first_words):
                count = state.left_count[word] * (kind != AtomKind.RVALENCY)
                count += state.right_count[word] * (kind != AtomKind.LVALENCY)
                output[row] = NO_WORD if word == NONE else FIRST_VALUE + _get_bin_index(bins, count)
        elif kind == AtomKind.PHEAD_SIDE:
            for row, word in enumerate(first_words):
                output[row] = _encode_phead_side(state.position[word], word_table[word, slot])
        elif kind == AtomKind.DISTANCE or kind == AtomKind.OFFSET:
            for row, word in enumerate(first_words):
                output[row] = _encode_distance(
                    state, bins, kind == AtomKind.OFFSET, word, second_words[row]
                )
        else:
            for row, word in enumerate(first_words):
                output[row] = _read_pair(state, word_table, atoms, atom, word, second_words[row])


@helper
def _get_bin_index(bins: Ints, number: int) -> int:
    """Return the bin of `number`. The last bin has no upper bound."""
    bin_index: int = bins[min(number, len(bins) - 1)]
    return bin_index


@helper
def _encode_distance(state: State, bins: Ints, is_signed: bool, word: int, other_word: int) -> int:
    """Return the value of a `distance` atom or, if `is_signed`, of an `offset` atom."""
    position, other_position = state.position[word], state.position[other_word]
    bin_index = _get_bin_index(bins, abs(other_position - position))
    value = FIRST_VALUE + (
        2 * bin_index + int(other_position > position) if is_signed else bin_index
    )
    value = ROOT if min(position, other_position) == 0 else value
    return NO_WORD if min(word, other_word) == NONE else value


@helper
def _encode_phead_side(position: int, head: int) -> int:
    """Return the side on which `head`, a PHEAD value, is. A negative `head` is missing."""
    if position == 0 or head < 0:
        return NO_WORD
    return ROOT if head == 0 else LEFTWARD if head < position else RIGHTWARD


@helper
def _encode_direction(leftward: bool, rightward: bool) -> int:
    return LEFTWARD if leftward else RIGHTWARD if rightward else NO_DIRECTION


@helper
def _read_pair(
    state: State, word_table: Ints, atoms: CompiledAtoms, atom: int, word: int, other_word: int
) -> int:
    """Return the value of an `arc`, `phead_arc`, `between` or `rank` atom."""
    kind, slot, bins = atoms.kind[atom], atoms.slot[atom], atoms.bins[atom]
    position, other_position = state.position[word], state.position[other_word]
    if kind == AtomKind.BETWEEN:
        value: int = atoms.count_argument[atom]
        is_present = (
            position
            and other_position
            and _count_between(word_table, atoms.count_slot[atom] + value, word, other_word)
        )
        return FIRST_VALUE + value if is_present else UNKNOWN
    if word == NONE or other_word == NONE:
        return NO_WORD
    if kind == AtomKind.ARC:
        return _encode_direction(state.head[word] == other_word, state.head[other_word] == word)
    if kind == AtomKind.PHEAD_ARC:
        return _encode_direction(
            position and word_table[word, slot] == other_position,
            other_position and word_table[other_word, slot] == position,
        )
    if position == 0 or other_position == 0:
        return ROOT
    value = word_table[other_word, slot] - FIRST_VALUE
    if not 0 <= value < atoms.count_argument[atom]:
        return NO_WORD
    rank = _get_bin_index(
        bins, _count_between(word_table, atoms.count_slot[atom] + value, word, other_word)
    )
    return FIRST_VALUE + 2 * rank + int(other_position > position)


@helper
def _count_between(word_table: Ints, count_slot: int, word: int, other_word: int) -> int:
    """Count the words strictly between the two that have the value counted in `count_slot`."""
    count: int = (
        word_table[max(word, other_word) - 1, count_slot]
        - word_table[min(word, other_word), count_slot]
    )
    return max(count, 0)
