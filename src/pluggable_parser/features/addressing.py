"""Resolve addresses, such as `s0.head`, to word indices in a batch of parser states."""

from typing import NamedTuple

from pluggable_parser.core.arrays import Array, Ints
from pluggable_parser.features.template_language import AddressStep
from pluggable_parser.kernels import helper
from pluggable_parser.transitions.state import (
    NONE,
    State,
    buffer_word,
    find_subtree_root,
    stack_word,
)
from pluggable_parser.transitions.system import Area


class StateRows(NamedTuple):
    """The states to extract features from: a sentence index and an arc for each row.

    `head` and `dependent` may be empty if no template refers to the arc.
    """

    sentence: Ints
    head: Ints
    dependent: Ints

    def select_rows(self, indices: Array) -> StateRows:
        return StateRows(self.sentence[indices], self.head[indices], self.dependent[indices])


class CompiledAddresses(NamedTuple):
    """Addresses as parallel arrays, each listed after the address that it starts from.

    If `kind` is an `Area`, `argument` is the index in that area. If it is an `AddressStep`,
    `argument` is the id of the address that the step starts from.
    """

    kind: Ints
    argument: Ints


@helper
def resolve_addresses(
    state: State, rows: StateRows, addresses: CompiledAddresses, words: Array
) -> None:
    """Fill `words[address, row]` with word indices.

    The outer loop is over addresses, so that the inner loops do not branch on the address kind.
    """
    for address, kind in enumerate(addresses.kind):
        argument, resolved_words = addresses.argument[address], words[address]
        if kind == Area.STACK:
            for row, sentence in enumerate(rows.sentence):
                resolved_words[row] = stack_word(state, sentence, argument)
        elif kind == Area.BUFFER:
            for row, sentence in enumerate(rows.sentence):
                resolved_words[row] = buffer_word(state, sentence, argument)
        elif kind == Area.HEAD or kind == Area.DEPENDENT:
            arc_words = rows.head if kind == Area.HEAD else rows.dependent
            for row in range(len(resolved_words)):
                resolved_words[row] = arc_words[row] if row < len(arc_words) else NONE
        elif kind < AddressStep.HEAD:
            for row, sentence in enumerate(rows.sentence):
                resolved_words[row] = _find_word_in_area(state, sentence, kind, argument)
        elif kind <= AddressStep.RSIB:
            links_by_step = (
                state.head,
                state.leftmost,
                state.rightmost,
                state.left_sibling,
                state.right_sibling,
            )
            links = links_by_step[kind - AddressStep.HEAD.value]
            for row, word in enumerate(words[argument]):
                resolved_words[row] = links[word]
        elif kind <= AddressStep.NEXT:
            direction = 1 if kind == AddressStep.NEXT else -1
            for row, word in enumerate(words[argument]):
                is_in_sentence = (state.position[word] > 0) & (state.position[word + direction] > 0)
                resolved_words[row] = (word + direction) * is_in_sentence
        else:
            for row, word in enumerate(words[argument]):
                # Adding 0 converts the unsigned index to the signed type of the state's links.
                resolved_words[row] = _find_ancestor_or_descendant(state, word + 0, kind)


@helper
def _find_word_in_area(state: State, sentence: int, area: int, index: int) -> int:
    """Return word `index` of an `area` that is specific to swap, 2-planar or Covington's system."""
    swapped_count = state.unread[sentence] - state.front[sentence]
    if area == Area.SWAPPED:
        return buffer_word(state, sentence, index) if index < swapped_count else NONE
    if area == Area.AHEAD:
        return buffer_word(state, sentence, swapped_count + index)
    if area == Area.INACTIVE:
        height = state.inactive_depth[sentence] - index
        return int(state.inactive[state.root[sentence] + height - 1]) if height > 0 else NONE
    left, right = stack_word(state, sentence, 0), buffer_word(state, sentence, 0)
    skipped_count = 0
    for offset in range(1, right - left if left != NONE else 0):
        word = left + offset if area == Area.LEFT_CONTEXT else right - offset
        ancestor = state.head[word]
        while ancestor != NONE and not left <= ancestor <= right:
            ancestor = state.head[ancestor]
        if ancestor == NONE:
            if skipped_count == index:
                return word
            skipped_count += 1
    return NONE


@helper
def _find_ancestor_or_descendant(state: State, word: int, step: int) -> int:
    """Follow `step` from `word`: `anc`, `panc`, `ldesc`, `rdesc`, `pldesc` or `prdesc`."""
    if step == AddressStep.ANC or step == AddressStep.PANC:
        subtree_root = find_subtree_root(state, word)
        return NONE if step == AddressStep.PANC and subtree_root == word else subtree_root
    outermost_word = word if step == AddressStep.LDESC or step == AddressStep.RDESC else NONE
    is_leftward = step == AddressStep.LDESC or step == AddressStep.PLDESC
    descendant = _find_next_descendant(state, word, word)
    while descendant != NONE:
        if outermost_word == NONE or (descendant < outermost_word) == is_leftward:
            outermost_word = descendant
        descendant = _find_next_descendant(state, word, descendant)
    return outermost_word


@helper
def _find_next_descendant(state: State, subtree_root: int, word: int) -> int:
    """Return the word after `word` in a preorder traversal from `subtree_root`, or `NONE`."""
    next_word: int = state.leftmost[word] or state.rightmost[word]
    while next_word == NONE and word != subtree_root:
        head = state.head[word]
        if word < head:
            next_word = state.right_sibling[word] or state.rightmost[head]
        else:
            next_word = state.left_sibling[word]
        word = head
    return next_word
