"""The interface that a transition system implements.

Each method processes a batch. `sentences` holds the indices of the unfinished sentences, and row
`row` of the other arrays belongs to `sentences[row]`.
"""

import enum
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Bools, Ints
from pluggable_parser.kernels import helper
from pluggable_parser.transitions.state import NO_LABEL, State, get_word_indices
from pluggable_parser.treebank.corpus import MAX_SENTENCE_WORDS

MAX_WORDS_IF_QUADRATIC = 2_000  # the sentence length limit of systems that take quadratic time


class Area(enum.IntEnum):
    """The part of a parser state in which a feature address, such as `s0`, starts."""

    STACK = enum.auto()
    BUFFER = enum.auto()
    SWAPPED = enum.auto()  # the part of the buffer that has been on the stack
    AHEAD = enum.auto()  # the part of the buffer that has never been on the stack
    LEFT_CONTEXT = enum.auto()  # words between s0 and b0 with no ancestor there, from the left
    RIGHT_CONTEXT = enum.auto()  # the same, from the right
    INACTIVE = enum.auto()  # the second stack of the 2-planar system
    HEAD = enum.auto()  # the head of the arc that is being labelled or ranked
    DEPENDENT = enum.auto()  # the dependent of that arc


class LegalMoves(NamedTuple):
    """The moves that are legal in a batch of states. Each array is indexed by `[row, move]`.

    Attributes:
        legal: Whether the move is legal.
        head: The head of the arc that the move adds, or `NONE` if it adds no arc.
        dependent: The dependent of that arc, or `NONE`.
    """

    legal: Bools
    head: Ints
    dependent: Ints


class GoldTrees(NamedTuple):
    """The trees that an oracle must build. Each array is indexed by word, as in `State`.

    Attributes:
        head: The word index of the gold head. It is `NONE` for a root and for `NONE`.
        label: The id of the gold label, or `NO_LABEL`.
        left_count: The number of gold dependents to the left of the word.
        right_count: The number of gold dependents to the right of the word.
    """

    head: Ints
    label: Ints
    left_count: Ints
    right_count: Ints


def build_gold_trees(state: State, heads: Ints, labels: Ints) -> GoldTrees:
    """Convert a treebank's `heads` (positions, 0 for the root) and `labels` to `state` indices."""
    words = get_word_indices(state)
    head, label = np.zeros_like(state.head), np.full_like(state.label, NO_LABEL)
    head[words] = words - state.position[words] + heads
    label[words] = labels
    left_dependents, right_dependents = words[words < head[words]], words[words > head[words]]
    left_count = np.bincount(head[left_dependents], minlength=len(head)).astype(np.int32)
    right_count = np.bincount(head[right_dependents], minlength=len(head)).astype(np.int32)
    return GoldTrees(head, label, left_count, right_count)


@helper
def allow_arc(legal_moves: LegalMoves, row: int, move: int, head: int, dependent: int) -> None:
    """Mark `move` as legal in `row`, and record the arc that it adds.

    Args:
        legal_moves: The table that `offer` fills.
        row: The row of the sentence in the batch.
        move: The index of the move in `TransitionSystem.moves`.
        head: The word index of the arc's head.
        dependent: The word index of the arc's dependent.

    Example:
        >>> table = LegalMoves(np.zeros((1, 2), bool), *np.zeros((2, 1, 2), np.int32))
        >>> allow_arc(table, 0, 1, head=3, dependent=2)
        >>> table.legal.tolist(), table.head.tolist()
        ([[False, True]], [[0, 3]])
    """
    legal_moves.legal[row, move] = True
    legal_moves.head[row, move] = head
    legal_moves.dependent[row, move] = dependent


@helper
def is_complete(state: State, gold: GoldTrees, word: int) -> bool:
    """Test whether `word` has all of its gold dependents.

    Only counts are compared, so all arcs in `state` must be gold arcs, as they are for a static
    oracle.

    Args:
        state: The parser states.
        gold: The gold trees.
        word: A word index.

    Returns:
        True if `word` has as many dependents in `state` as in `gold`.
    """
    attached_count = state.left_count[word] + state.right_count[word]
    return bool(attached_count == gold.left_count[word] + gold.right_count[word])


class TransitionSystem(ABC):
    """A set of moves that build a dependency tree, and an oracle that chooses among them.

    A subclass sets `moves` and `specs`, and implements `offer`, `apply` and `oracle`. A sentence is
    finished when every word has a head. `docs/writing-a-transition-system.md` is the guide.

    Attributes:
        moves: The names of the moves. A move is identified by its index in this tuple.
        specs: The directory of `feature_specs` that has the `default` and `compact` specs.
        projective: Whether the system builds only projective trees. If so, crossing arcs are
            lifted before training.
        complete: False if a non-projective system cannot build every tree.
        root_last: Whether the root starts at the end of the buffer instead of on the stack.
        ranks_heads: Whether the moves are candidate heads to rank instead of classes to predict.
        max_words: The maximum sentence length.
        addresses: The `Area` that each address prefix of a feature template refers to.

    Example:
        >>> from pluggable_parser.transitions.arc_standard import ArcStandard
        >>> ArcStandard.moves
        ('shift', 'left-arc', 'right-arc')
    """

    moves: ClassVar[tuple[str, ...]]
    specs: ClassVar[str]
    projective: ClassVar[bool] = True
    complete: ClassVar[bool] = True
    root_last: ClassVar[bool] = False
    ranks_heads: ClassVar[bool] = False
    max_words: ClassVar[int] = MAX_SENTENCE_WORDS
    addresses: ClassVar[Mapping[str, Area]] = {"s": Area.STACK, "b": Area.BUFFER}

    @staticmethod
    @abstractmethod
    def offer(state: State, sentences: Ints, legal_moves: LegalMoves) -> None:
        """Mark the legal moves of each sentence. Every row needs at least one.

        Args:
            state: The parser states.
            sentences: The index of the sentence in each row.
            legal_moves: The output. On entry, no move is legal.
        """

    @staticmethod
    @abstractmethod
    def apply(state: State, sentences: Ints, moves: Ints) -> None:
        """Update the stack and the buffer. The loop has already added each move's arc.

        Args:
            state: The parser states, which are modified in place.
            sentences: The index of the sentence in each row.
            moves: The move chosen for each row.
        """

    @staticmethod
    @abstractmethod
    def oracle(
        state: State, gold: Any, sentences: Ints, legal_moves: LegalMoves, moves: Ints
    ) -> None:
        """Choose for each sentence a legal move that leads to its gold tree (the static oracle).

        Args:
            state: The parser states.
            gold: The result of `prepare_oracle`: by default, the `GoldTrees`.
            sentences: The index of the sentence in each row.
            legal_moves: The table that `offer` filled.
            moves: The output, one move per row.
        """

    @staticmethod
    def costs(
        state: State, gold: GoldTrees, sentences: Ints, legal_moves: LegalMoves, costs: Ints
    ) -> None:
        """Count the gold arcs that each legal move makes unreachable (the dynamic oracle).

        Only `--explore` needs this method. It must also handle states that contain wrong arcs.

        Args:
            state: The parser states.
            gold: The gold trees.
            sentences: The index of the sentence in each row.
            legal_moves: The table that `offer` filled.
            costs: The output, indexed by `[row, move]`.

        Raises:
            NotImplementedError: If the subclass has no dynamic oracle.
        """
        raise NotImplementedError

    def has_dynamic_oracle(self) -> bool:
        """Return whether the subclass implements `costs`."""
        return self.costs is not TransitionSystem.costs

    def prepare_oracle(self, state: State, gold: GoldTrees) -> Any:
        """Precompute, once per batch, the data that `oracle` needs.

        Args:
            state: The initial parser states.
            gold: The gold trees.

        Returns:
            The value that `oracle` receives as `gold`.
        """
        return gold

    def constrain(self, state: State, heads: Ints) -> Callable[[Ints, LegalMoves], None] | None:
        """Guide parsing towards heads that the user has fixed.

        This is optional: the parser enforces the fixed heads after parsing in any case.

        Args:
            state: The initial parser states.
            heads: For each word of the treebank, the position of its fixed head (0 for the root),
                or a negative number if it is unconstrained.

        Returns:
            None, or a function of `(sentences, legal_moves)` that marks moves as illegal after
            each call of `offer`.
        """
        return None

    def get_move_count(self, state: State, sentences: Ints) -> int:
        """Return the number of columns of `LegalMoves` for `sentences` in `state`."""
        return len(self.moves)
