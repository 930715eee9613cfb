"""Test a transition system on small trees, to find its errors before a long training run."""

import copy
import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pluggable_parser.core.arrays import Bools, Ints, compute_offsets
from pluggable_parser.errors import PluginError, UserError
from pluggable_parser.features.spec import load_spec
from pluggable_parser.transitions import make_system
from pluggable_parser.transitions.diagnostics import TransitionSystemError, get_move_name
from pluggable_parser.transitions.parse_loop import (
    get_move_arcs,
    make_oracle_policy,
    run_transitions,
)
from pluggable_parser.transitions.state import NONE, State, copy_state, make_initial_state
from pluggable_parser.transitions.system import (
    GoldTrees,
    LegalMoves,
    TransitionSystem,
    build_gold_trees,
)
from pluggable_parser.treebank.trees import find_crossing_arcs, find_cycles

_MAX_TREE_WORDS = 5
_RANDOM_SENTENCE_COUNT = 300
_MAX_RANDOM_WORDS = 12
_MAX_MOVE_COUNT = 20 * _MAX_RANDOM_WORDS**2

# Maps sentence indices and their legal moves to one move per sentence.
MoveSelector = Callable[[Ints, LegalMoves], Ints]
SelectorFactory = Callable[[TransitionSystem, State, GoldTrees], MoveSelector]


def check_system(system: str | type[TransitionSystem] | TransitionSystem) -> None:
    """Test that a transition system is correct.

    Random sequences of legal moves must end in a tree. The static oracle must rebuild every tree
    of up to five words (only the projective ones, unless the system claims to build all trees),
    and so must the lowest-cost moves of a dynamic oracle. The `default` and `compact` feature
    specs must be valid for the system.

    Args:
        system: A `TransitionSystem` subclass, an instance, or a system name.

    Raises:
        PluginError: If a test fails. For a failure during parsing, the message names the
            gold tree (for random moves, the sentence length), the stack, the buffer and the move.

    Example:
        >>> check_system("arc-hybrid")
    """
    try:
        instance = make_system(system) if isinstance(system, str) else system
        instance = instance() if isinstance(instance, type) else instance
        if not isinstance(instance, TransitionSystem):
            raise UserError(f"{instance!r} is not a TransitionSystem")
        for single_root in (True, False):
            _check_oracle(instance, single_root, _make_static_selector, "the oracle")
            if instance.has_dynamic_oracle():
                description = "following the lowest `costs`, the parser"
                _check_oracle(instance, single_root, _make_lowest_cost_selector, description)
            _check_random_moves(instance, single_root)
        for spec_name in ("default", "compact"):
            load_spec(spec_name, instance)
    except PluginError:
        raise
    except UserError as error:
        raise PluginError(str(error)) from error
    except Exception as error:
        raise PluginError(f"the system failed: {type(error).__name__}: {error}") from error


def _check_oracle(
    system: TransitionSystem, single_root: bool, make_selector: SelectorFactory, description: str
) -> None:
    """Check that the selector builds only gold arcs. `description` names it in messages."""
    trees = _enumerate_trees(single_root, allow_crossing=system.complete and not system.projective)
    state = _make_state(system, list(map(len, trees)), single_root)
    gold_heads = np.concatenate(trees).astype(np.int32)
    gold = build_gold_trees(state, gold_heads, np.zeros_like(gold_heads))
    run = _CheckedRun(system, state)
    select_moves = make_selector(run.checked_system, state, gold)

    def select_gold_moves(sentences: Ints, legal_moves: LegalMoves) -> Ints:
        moves = select_moves(sentences, legal_moves)
        heads, dependents = get_move_arcs(legal_moves, moves)
        for row in np.flatnonzero(gold.head[dependents] != heads):
            move_name = get_move_name(system, moves[row])
            arc = _format_arc(state, heads[row], dependents[row])
            reason = f"{description} chose {move_name}, whose arc {arc} is not in the tree"
            raise TransitionSystemError(reason, state, sentences[row])
        return moves

    run.parse_sentences(
        select_gold_moves, lambda sentence: f"in the tree with the heads {trees[sentence]}"
    )


def _make_static_selector(system: TransitionSystem, state: State, gold: GoldTrees) -> MoveSelector:
    policy = make_oracle_policy(system, state, gold)
    return lambda sentences, legal_moves: policy(sentences, legal_moves)[0]


def _make_lowest_cost_selector(
    system: TransitionSystem, state: State, gold: GoldTrees
) -> MoveSelector:
    """Return a selector of the legal move with the lowest `system.costs`; ties are random."""
    rng = np.random.default_rng(0)

    def select_moves(sentences: Ints, legal_moves: LegalMoves) -> Ints:
        costs = np.zeros(legal_moves.legal.shape, np.int32)
        system.costs(state, gold, sentences, legal_moves, costs)
        noisy_costs = np.where(legal_moves.legal, costs + rng.random(costs.shape) / 2, np.inf)
        moves: Ints = noisy_costs.argmin(axis=1).astype(np.int32)
        return moves

    return select_moves


def _check_random_moves(system: TransitionSystem, single_root: bool) -> None:
    """Check that random sequences of legal moves of `system` end in valid trees."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, _MAX_RANDOM_WORDS + 1, _RANDOM_SENTENCE_COUNT)
    # Each sentence has its own move weights, so that skewed move sequences are tested too.
    move_weights = rng.random((len(lengths), max(len(system.moves), _MAX_RANDOM_WORDS))) ** 3

    def select_moves(sentences: Ints, legal_moves: LegalMoves) -> Ints:
        legal = legal_moves.legal
        scores = 1 + rng.random(legal.shape) * move_weights[sentences, : legal.shape[1]]
        moves: Ints = (scores * legal).argmax(axis=1).astype(np.int32)
        return moves

    run = _CheckedRun(system, _make_state(system, lengths.tolist(), single_root))
    run.parse_sentences(
        select_moves,
        lambda sentence: f"after random legal moves on a {lengths[sentence]}-word sentence",
    )


class _CheckedRun:
    """One run of the parse loop that validates every step, so that errors name state and move."""

    def __init__(self, system: TransitionSystem, state: State) -> None:
        self._system, self._state = system, state
        self._previous_moves: dict[int, int] = {}  # by sentence index
        # The loop and the selectors call this copy, whose methods are wrapped in checks.
        self.checked_system = copy.copy(system)
        vars(self.checked_system).update(
            offer=self._offer_moves,
            apply=self._apply_moves,
            oracle=partial(self._call_oracle, "oracle"),
            costs=partial(self._call_oracle, "costs"),
        )

    def parse_sentences(
        self, select_moves: MoveSelector, describe_sentence: Callable[[int], str]
    ) -> None:
        """Parse with `select_moves`, and raise a `PluginError` at the first invalid step."""
        step_counter = itertools.count()

        def choose_moves(sentences: Ints, legal_moves: LegalMoves) -> tuple[Ints, Ints]:
            if next(step_counter) > _MAX_MOVE_COUNT:
                reason = f"parsing did not terminate within {_MAX_MOVE_COUNT} moves"
                raise TransitionSystemError(reason, self._state, sentences[0])
            moves = select_moves(sentences, legal_moves)
            return moves, np.zeros_like(moves)

        try:
            run_transitions(self.checked_system, self._state, choose_moves, len(self._state.root))
        except TransitionSystemError as error:
            move = self._previous_moves.get(error.sentence)
            move_name = "none" if move is None else get_move_name(self._system, move)
            message = error.format_message(describe_sentence(error.sentence), ())
            raise PluginError(f"{message}. Previous move: {move_name}") from error.__cause__

    def _offer_moves(self, state: State, sentences: Ints, legal_moves: LegalMoves) -> None:
        """Call `offer`, and check the head and the dependent of every arc in `legal_moves`."""
        _call_method(self._system.offer, lambda _: "`offer`", state, sentences, legal_moves)
        legal, heads, dependents = legal_moves
        root, end = state.root[sentences, None], state.end[sentences, None]
        violations = {
            "has a head that is not in the sentence": (heads < root) | (heads >= end),
            "has a dependent that is not in the sentence": (dependents < root)
            | (dependents >= end),
            "gives the root a head": dependents == root,
        }
        for violation, is_violated in violations.items():
            for row, move in np.argwhere(legal & (dependents != NONE) & is_violated):
                reason = f"{get_move_name(self._system, move)} is offered, and {violation}"
                raise TransitionSystemError(reason, state, sentences[row])
        has_head = state.head.take(dependents, mode="clip") != NONE
        for row, move in np.argwhere(legal & (dependents != NONE) & has_head):
            move_name = get_move_name(self._system, move)
            arc = _format_arc(state, heads[row, move], dependents[row, move])
            reason = f"{move_name} is offered, and its arc {arc} gives a word a second head"
            raise TransitionSystemError(reason, state, sentences[row])

    def _apply_moves(self, state: State, sentences: Ints, moves: Ints) -> None:
        """Call `apply` with `moves`, and check the arcs, the stack and the buffer of `state`."""
        previous_state = copy_state(state)

        def describe_call(row: int) -> str:
            return f"applying {get_move_name(self._system, moves[row])}"

        def raise_violation(violations: dict[str, Bools]) -> None:
            for violation, is_violated in violations.items():
                for row in np.flatnonzero(is_violated).tolist():
                    reason = f"{describe_call(row)} {violation}"
                    raise TransitionSystemError(reason, previous_state, sentences[row])

        # Check the arcs first: a cycle could send `apply` into an infinite loop.
        raise_violation(_find_tree_violations(state, sentences, self._system.projective))
        _call_method(self._system.apply, describe_call, state, sentences, moves)
        raise_violation(_find_bounds_violations(state, sentences))
        if not np.array_equal(state.head, previous_state.head):  # `apply` added arcs itself
            raise_violation(_find_tree_violations(state, sentences, self._system.projective))
        self._previous_moves.update(zip(sentences.tolist(), moves.tolist(), strict=True))

    def _call_oracle(self, method_name: str, state: State, gold: Any, *arguments: Any) -> None:
        """Call `oracle` or `costs`, which take `gold` before the per-row arguments."""

        def call_with_gold(state: State, *row_arguments: Any) -> None:
            getattr(self._system, method_name)(state, gold, *row_arguments)

        _call_method(call_with_gold, lambda _: f"`{method_name}`", state, *arguments)


def _format_arc(state: State, head: int, dependent: int) -> str:
    """Return the arc from `head` to `dependent` as sentence positions, such as `2 -> 1`."""
    return " -> ".join(str(state.position[word] or "ROOT") for word in (head, dependent))


def _call_method(
    method: Callable[..., None],
    describe_call: Callable[[int], str],
    state: State,
    sentences: Ints,
    *row_arguments: Ints | LegalMoves,
) -> None:
    """Call `method` on a batch. If it raises, repeat it row by row to find the failing state."""
    previous_state = copy_state(state)
    try:
        method(state, sentences, *row_arguments)
    except Exception as batch_error:
        failing_row, error = 0, batch_error  # the default if no row fails in isolation
        for row in range(len(sentences)):
            arguments = [_select_row(argument, row) for argument in (sentences, *row_arguments)]
            try:
                method(copy_state(previous_state), *arguments)
            except Exception as row_error:
                failing_row, error = row, row_error
                break
        reason = f"{describe_call(failing_row)} raised {type(error).__name__}: {error}"
        raise TransitionSystemError(reason, previous_state, sentences[failing_row]) from error


def _select_row(argument: Ints | LegalMoves, row: int) -> Ints | LegalMoves:
    """Return `argument` reduced to a batch of one `row`."""
    if isinstance(argument, LegalMoves):
        return LegalMoves._make(array[row : row + 1] for array in argument)
    return argument[row : row + 1]


def _find_tree_violations(state: State, sentences: Ints, projective: bool) -> dict[str, Bools]:
    """Map each kind of invalid partial tree to a mask of the `sentences` that have it."""
    root, end = state.root[sentences, None], state.end[sentences, None]
    words = root + np.arange(1, (end - root).max())  # [row, position - 1]
    words[words >= end] = NONE
    heads = state.head[words]

    ancestors = heads
    for _ in range(words.shape[1]):  # without a cycle, every path has reached NONE by then
        ancestors = state.head[ancestors]

    # Each arc as an interval. That of an unattached word is empty.
    left, right = np.minimum(words, heads), np.maximum(words, heads) * (heads != NONE)
    left, other_left = left[:, :, None], left[:, None, :]
    right, other_right = right[:, :, None], right[:, None, :]
    has_crossing = ((left < other_left) & (other_left < right) & (right < other_right)).any((1, 2))

    has_several_roots = ((heads == root).sum(axis=1) > 1) & state.single_root[sentences]
    return {
        "creates a cycle": np.asarray((ancestors != NONE).any(axis=1)),
        "creates several roots, although `state.single_root` is set": has_several_roots,
        "creates crossing arcs, although `projective` is set": has_crossing & projective,
    }


def _find_bounds_violations(state: State, sentences: Ints) -> dict[str, Bools]:
    """Map each kind of stack or buffer overrun to a mask of the `sentences` that have it."""
    root, end = state.root[sentences], state.end[sentences]
    depth, front = state.depth[sentences], state.front[sentences]
    return {
        "pops an empty stack": depth < 0,
        "shifts from an empty buffer": front > end,
        "overflows the stack": depth > end - root,
        "overflows the buffer": front < root,
    }


def _make_state(system: TransitionSystem, lengths: list[int], single_root: bool) -> State:
    """Return the initial state of `system` for sentences of the given `lengths`."""
    return make_initial_state(
        compute_offsets(lengths), np.full(len(lengths), single_root), system.root_last
    )


def _enumerate_trees(single_root: bool, allow_crossing: bool) -> list[list[int]]:
    """Return the head lists of all small trees that `single_root` and `allow_crossing` permit."""
    trees: list[list[int]] = []
    for length in range(1, _MAX_TREE_WORDS + 1):
        heads = np.array([*itertools.product(range(length + 1), repeat=length)], np.int32)
        heads = _remove_matching_rows(heads, find_cycles)
        if single_root:
            heads = heads[(heads == 0).sum(axis=1) == 1]
        if not allow_crossing:
            heads = _remove_matching_rows(heads, find_crossing_arcs)
        trees += heads.tolist()
    return trees


def _remove_matching_rows(heads: Ints, find_words: Callable[[Ints, Ints], Bools]) -> Ints:
    """Return the rows of `heads[tree, word]` in which `find_words` flags no word."""
    tree_count, length = heads.shape
    is_flagged = find_words(compute_offsets([length] * tree_count), heads.ravel())
    remaining_heads: Ints = heads[~is_flagged.reshape(heads.shape).any(axis=1)]
    return remaining_heads
