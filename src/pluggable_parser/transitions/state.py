"""The parser states of a batch of sentences, and the operations that moves are composed of.

A *word index* identifies a word within the whole batch. Each sentence has an artificial root, whose
index directly precedes that of its first word. Index 0, `NONE`, means "no word". All links of
`NONE` lead to `NONE`, so a feature can follow links without checking them.
"""

from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Bools, Ints
from pluggable_parser.kernels import helper, kernel

NONE = 0
NO_LABEL = -1


class State(NamedTuple):
    """The stacks, buffers and arcs of a batch of sentences, as parallel arrays.

    The fields from `position` to `constrained_head` are indexed by word, and those from `root` on
    by sentence. `stack`, `buffer` and `inactive` are indexed by slot: a sentence uses the slots
    from `root[sentence]` up to, but excluding, `end[sentence]`.

    Attributes:
        position: The word's position in its sentence, from 1. It is 0 for a root and for `NONE`.
        head: The word's head, or `NONE` if it has none yet.
        label: The label id of the arc to the word, or `NO_LABEL`.
        leftmost: The word's outermost left dependent.
        rightmost: The word's outermost right dependent.
        left_sibling: The next dependent to the left, with the same head and on the same side.
        right_sibling: The next dependent to the right, with the same head and on the same side.
        left_count: The number of left dependents.
        right_count: The number of right dependents.
        above: An ancestor of the word: the union-find link that `find_subtree_root` follows.
        constrained_head: The head that the user has fixed, or `NONE`. For a root, a word whose
            head is fixed to be that root.
        stack: The words on the stack, bottom first.
        buffer: The words in the buffer, starting at slot `front`.
        inactive: The second stack of the 2-planar system.
        root: The word index of the sentence's root.
        end: The word index of the sentence's last word, plus 1.
        depth: The number of words on the stack.
        front: The slot of the first word in the buffer.
        unread: The slot of the first word that has never left the buffer.
        unattached: The number of words that have no head yet.
        inactive_depth: The number of words on the second stack.
        plane: 0 or 1: which of the two stacks is currently in `stack`.
        just_switched: Whether the previous move exchanged the two stacks.
        single_root: Whether the root may have only one dependent.

    Example:
        >>> state = make_initial_state(np.array([0, 2], np.int32), np.array([True]))
        >>> int(stack_word(state, 0, 0)), int(buffer_word(state, 0, 0))
        (1, 2)
        >>> shift(state, 0)
        >>> int(pop(state, 0)), int(stack_word(state, 0, 1)) == NONE
        (2, True)
    """

    # Indexed by word:
    position: Ints
    head: Ints
    label: Ints
    leftmost: Ints
    rightmost: Ints
    left_sibling: Ints
    right_sibling: Ints
    left_count: Ints
    right_count: Ints
    above: Ints
    constrained_head: Ints
    # Indexed by slot:
    stack: Ints
    buffer: Ints
    inactive: Ints
    # Indexed by sentence:
    root: Ints
    end: Ints
    depth: Ints
    front: Ints
    unread: Ints
    unattached: Ints
    inactive_depth: Ints
    plane: Ints
    just_switched: Ints
    single_root: Bools


def make_initial_state(starts: Ints, single_root: Bools, root_last: bool = False) -> State:
    """Create states that have all words in the buffer and no arcs.

    Args:
        starts: The offset of each sentence's first word in the treebank, then the word count.
        single_root: For each sentence, whether the root may have only one dependent.
        root_last: Put the root at the end of the buffer instead of on the stack.

    Returns:
        The initial state of every sentence.
    """
    sentence_count = len(single_root)
    word_fields = np.zeros((State._fields.index("root"), starts[-1] + sentence_count + 2), np.int32)
    sentence_fields = np.zeros(
        (len(State._fields) - len(word_fields) - 1, sentence_count), np.int32
    )
    state = State._make([*word_fields, *sentence_fields, single_root])
    state.label.fill(NO_LABEL)
    _initialize_sentences(state, starts, root_last)
    return state


def get_word_indices(state: State) -> Ints:
    """Return the word index in `state` of each word of the treebank."""
    return state.position.nonzero()[0].astype(np.int32)


def copy_state(state: State) -> State:
    """Return a deep copy of `state`."""
    return State._make(map(np.copy, state))


def copy_with_arcs(state: State, heads: Ints) -> State:
    """Return a copy of `state` with the arcs of `heads` (positions; negative means no arc)."""
    copy = copy_state(state)
    _add_treebank_arcs(copy, heads)
    return copy


def constrain_heads(state: State, heads: Ints) -> None:
    """Make `may_attach` enforce `heads` (positions; negative means unconstrained)."""
    words = get_word_indices(state)[heads >= 0]
    heads = heads[heads >= 0]
    roots = words - state.position[words]
    state.constrained_head[words] = state.above[words] = roots + heads
    state.constrained_head[roots[heads == 0]] = words[heads == 0]


@kernel
def _initialize_sentences(state: State, starts: Ints, root_last: bool) -> None:
    """Fill the per-sentence fields, the stack and the buffer of a zeroed `state`."""
    for sentence in range(len(state.root)):
        length = starts[sentence + 1] - starts[sentence]
        # NONE and the roots of the preceding sentences also have indices.
        root = state.root[sentence] = starts[sentence] + sentence + 1
        state.end[sentence] = root + length + 1
        state.unattached[sentence] = length
        front = state.front[sentence] = state.unread[sentence] = root if root_last else root + 1
        for position in range(1, length + 1):
            state.position[root + position] = position
            state.buffer[front + position - 1] = root + position
        if root_last:
            state.buffer[root + length] = root
        else:
            push(state, sentence, root)


@kernel
def _add_treebank_arcs(state: State, heads: Ints) -> None:
    """Add an unlabelled arc for each non-negative position in `heads`."""
    for sentence, root in enumerate(state.root):
        for word in range(root + 1, state.end[sentence]):
            head = heads[word - sentence - 2]  # a treebank has no entries for NONE and the roots
            if head >= 0:
                add_arc(state, sentence, root + head, word, NO_LABEL)


@helper
def stack_word(state: State, sentence: int, index: int) -> int:
    """Look up a word on the stack.

    Args:
        state: The parser states.
        sentence: The sentence index.
        index: The distance from the top of the stack, which is 0.

    Returns:
        The word index, or `NONE` if the stack has too few words.
    """
    height = state.depth[sentence] - index
    # Slot 0 holds NONE. Multiplying instead of branching lets the CPU prefetch many rows at once.
    word: int = state.stack[(state.root[sentence] + height - 1) * (height > 0)]
    return word


@helper
def buffer_word(state: State, sentence: int, index: int) -> int:
    """Look up a word in the buffer.

    Args:
        state: The parser states.
        sentence: The sentence index.
        index: The distance from the front of the buffer, which is 0.

    Returns:
        The word index, or `NONE` if the buffer has too few words.
    """
    slot = state.front[sentence] + index
    word: int = state.buffer[slot * (slot < state.end[sentence])]
    return word


@helper
def push(state: State, sentence: int, word: int) -> None:
    """Put a word on top of the stack.

    Args:
        state: The parser states.
        sentence: The sentence index.
        word: The word index.
    """
    state.stack[state.root[sentence] + state.depth[sentence]] = word
    state.depth[sentence] += 1


@helper
def pop(state: State, sentence: int) -> int:
    """Remove the top word of the stack, which must not be empty.

    Args:
        state: The parser states.
        sentence: The sentence index.

    Returns:
        The index of the removed word.
    """
    state.depth[sentence] -= 1
    word: int = state.stack[state.root[sentence] + state.depth[sentence]]
    return word


@helper
def shift(state: State, sentence: int) -> None:
    """Move the first word of the buffer, which must not be empty, onto the stack.

    Args:
        state: The parser states.
        sentence: The sentence index.
    """
    push(state, sentence, state.buffer[state.front[sentence]])
    state.front[sentence] += 1
    state.unread[sentence] = max(state.unread[sentence], state.front[sentence])


@helper
def unshift(state: State, sentence: int) -> None:
    """Move the top word of the stack, which must not be empty, to the front of the buffer.

    Args:
        state: The parser states.
        sentence: The sentence index.
    """
    state.front[sentence] -= 1
    state.buffer[state.front[sentence]] = pop(state, sentence)


@helper
def find_subtree_root(state: State, word: int) -> int:
    """Find the root of the partial tree that contains a word.

    Args:
        state: The parser states.
        word: The word index.

    Returns:
        The ancestor that has no head: `word` itself, another word, or the sentence's root.
    """
    while state.above[word] != NONE:
        if state.above[state.above[word]] != NONE:
            state.above[word] = state.above[state.above[word]]  # path compression
        word = state.above[word]
    return word


@helper
def may_attach(state: State, sentence: int, head: int, dependent: int) -> bool:
    """Test whether an arc keeps the graph a forest. Projectivity is not tested.

    Args:
        state: The parser states.
        sentence: The sentence index.
        head: The word index of the arc's head.
        dependent: The word index of the arc's dependent, which must not be the root.

    Returns:
        False if the arc would add a second head or a cycle, violate `single_root`, or contradict
        a fixed head.
    """
    if state.head[dependent] != NONE:
        return False
    if state.constrained_head[dependent] != NONE:
        return bool(head == state.constrained_head[dependent])
    if head == state.root[sentence]:
        has_dependent = state.right_count[head] > 0 or state.constrained_head[head] != NONE
        return not (has_dependent and state.single_root[sentence])
    return find_subtree_root(state, head) != dependent


@helper
def add_arc(state: State, sentence: int, head: int, dependent: int, label: int) -> None:
    """Add the arc from `head` to `dependent`, and update the counts and the sibling links."""
    state.head[dependent] = state.above[dependent] = head
    state.label[dependent] = label
    state.unattached[sentence] -= 1
    if dependent < head:
        state.left_count[head] += 1
        _insert_dependent(head, dependent, state.leftmost, state.right_sibling, state.left_sibling)
    else:
        state.right_count[head] += 1
        _insert_dependent(head, dependent, state.rightmost, state.left_sibling, state.right_sibling)


@helper
def _insert_dependent(
    head: int, dependent: int, outermost_dependents: Ints, inward: Ints, outward: Ints
) -> None:
    """Insert `dependent` into the doubly linked list of the dependents on its side of `head`.

    `outermost_dependents[head]` starts the list. `inward` links towards `head`, and `outward` away
    from it.
    """
    outer_sibling, inner_sibling = NONE, outermost_dependents[head]
    while inner_sibling != NONE and abs(inner_sibling - head) > abs(dependent - head):
        outer_sibling, inner_sibling = inner_sibling, inward[inner_sibling]
    outward[dependent] = outer_sibling
    inward[dependent] = inner_sibling
    if inner_sibling != NONE:
        outward[inner_sibling] = dependent
    if outer_sibling != NONE:
        inward[outer_sibling] = dependent
    else:
        outermost_dependents[head] = dependent
