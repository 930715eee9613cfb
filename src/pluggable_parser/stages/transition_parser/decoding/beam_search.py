"""Beam search, implemented as a policy for `run_transitions`.

A *hypothesis* is a sequence of moves. Each sentence is copied `width` times, and each copy, or
*slot*, holds the state of one hypothesis. At every step, the best extensions of a sentence's
hypotheses replace them in its slots. A finished hypothesis keeps its slot, so the beam narrows.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Array, Bools, Ints, compute_offsets
from pluggable_parser.features.extraction import StateBatch
from pluggable_parser.kernels import helper, kernel, step_kernel
from pluggable_parser.stages.transition_parser.decoding.constraints import constrain_policy
from pluggable_parser.stages.transition_parser.decoding.hypotheses import (
    BeamRanking,
    allocate_ranking,
    copy_state,
    copy_words,
    insert_hypothesis,
)
from pluggable_parser.stages.transition_parser.decoding.labellers import Labeller
from pluggable_parser.stages.transition_parser.decoding.move_scorers import MoveScorer
from pluggable_parser.stages.transition_parser.decoding.move_scores import (
    MoveScores,
    get_option_score,
)
from pluggable_parser.stages.transition_parser.decoding.normalisation import Normalisation
from pluggable_parser.transitions.parse_loop import Policy, extract_arcs, run_transitions
from pluggable_parser.transitions.state import NO_LABEL, State, make_initial_state
from pluggable_parser.transitions.system import LegalMoves, TransitionSystem
from pluggable_parser.treebank.batching import plan_batches
from pluggable_parser.treebank.corpus import Arcs, Column, Treebank

NO_STEP = -1  # the predecessor of a hypothesis's first step
FALLBACK_OPTION = -1  # the option of a row that was not scored, or has no legal option

_SLOTS_PER_SEARCH = 640
_WORDS_PER_SEARCH = 40_000


class BeamSteps(NamedTuple):
    """The steps of all hypotheses, in chronological order. Every array has the shape `[step]`."""

    slot: Ints
    previous_step: Ints  # the same hypothesis's previous step, or `NO_STEP`
    parent_row: Ints  # the row of `LegalMoves` that this step extended
    option: Ints
    move: Ints
    label: Ints  # if the move carries one
    total_score: Array  # of the hypothesis after this step


class Decoder(NamedTuple):
    """The components of a parser that beam search uses."""

    system: TransitionSystem
    scorer: MoveScorer
    labeller: Labeller
    normalisation: Normalisation


class BeamSearch:
    """A search over `sentences` of `batch`. `sentences[i]` has `width` slots from `i * width`."""

    def __init__(self, decoder: Decoder, batch: StateBatch, sentences: Array, width: int) -> None:
        self.decoder, self.width = decoder, width
        self.slot_sentences = sentences.repeat(width)
        self.batch = _copy_sentences(batch, self.slot_sentences, decoder.system.root_last)
        slot_count = len(self.slot_sentences)
        # Only a sentence's first slot starts with a hypothesis. An empty slot scores -inf.
        self.total_scores = np.where(np.arange(slot_count) % width, -np.inf, 0)
        self.last_steps = np.full(slot_count, NO_STEP, np.int32)
        self.history: list[BeamSteps] = []  # one item per depth
        self._ranking = allocate_ranking(1, width)
        self._step_count = 0

    def run_search(self, constraints: Arcs | None = None) -> BeamSteps:
        """Extend the hypotheses under `constraints` until all finish, and return their steps."""
        system, labeller, state = self.decoder.system, self.decoder.labeller, self.batch.state
        policy = labeller.wrap_policy(self._extend_hypotheses, self.batch)
        policy = constrain_policy(policy, constraints, system, state, labeller.labels)
        run_transitions(system, state, policy, len(self.slot_sentences))
        return BeamSteps._make(map(np.concatenate, zip(*self.history, strict=True)))

    def get_best_last_steps(self) -> Ints:
        """Return the last step of each sentence's best hypothesis."""
        best_ranks = self.total_scores.reshape(-1, self.width).argmax(axis=1)
        last_steps: Ints = self.last_steps[best_ranks + np.arange(len(best_ranks)) * self.width]
        return last_steps

    def score_moves(self, slots: Ints, legal_moves: LegalMoves) -> MoveScores:
        return self.decoder.scorer.score_moves(self.batch, slots, legal_moves)

    def _extend_hypotheses(self, slots: Ints, legal_moves: LegalMoves) -> tuple[Ints, Ints]:
        """Assign the best extensions to `slots`, and return their moves and labels."""
        state, options = self.batch.state, self.score_moves(slots, legal_moves)
        allowed_labels = self.decoder.labeller.labels.allowed
        step_scores = np.empty((len(slots), len(options.moves) + 1), np.float32)
        _fill_step_scores(options, legal_moves, state.position, allowed_labels, step_scores)
        self.decoder.normalisation.normalize_scores(step_scores, options.scored_rows)
        int_fields = np.empty((len(BeamSteps._fields) - 2, len(slots)), np.int32)
        steps = BeamSteps._make([slots.copy(), *int_fields, np.empty(len(slots))])
        _select_extensions(step_scores, self.total_scores, self._ranking, steps)
        _copy_parent_states(state, legal_moves, options, self.last_steps, self._step_count, steps)
        self.history.append(steps)
        self._step_count += len(slots)
        return steps.move, steps.label.copy()  # the labeller writes to this array


def make_beam_policy(
    decoder: Decoder, treebank: Treebank, batch: StateBatch, width: int, constraints: Arcs | None
) -> Policy:
    """Run beam search, and return a policy that replays each sentence's best moves on `batch`."""
    moves, labels, move_counts, sentence_groups = [], [], [], []
    for sentences, search, steps in _run_searches(decoder, treebank, batch, width, constraints):
        sentence_groups.append(sentences)
        path = backtrack_steps(steps, search.get_best_last_steps())
        moves.append(steps.move[path])
        labels.append(steps.label[path])
        move_counts.append(np.bincount(steps.slot[path] // width))
    all_moves, all_labels = np.concatenate(moves), np.concatenate(labels)
    cursors = np.empty(len(treebank), np.int32)  # the index of each sentence's next move
    cursors[np.concatenate(sentence_groups)] = compute_offsets(np.concatenate(move_counts))[:-1]

    def replay_moves(sentences: Ints, legal_moves: LegalMoves) -> tuple[Ints, Ints]:
        indices = cursors[sentences]
        cursors[sentences] = indices + 1
        return all_moves[indices], all_labels[indices]

    return replay_moves


def decode_hypotheses(
    decoder: Decoder, treebank: Treebank, batch: StateBatch, width: int, constraints: Arcs | None
) -> tuple[Ints, Ints, Array]:
    """Return `[rank, word]` heads and labels and `[rank, sentence]` scores for `batch`."""
    heads, labels = np.empty((2, width, treebank.word_count), np.int32)
    scores, labeller = np.empty((width, len(treebank))), decoder.labeller
    for _, search, _ in _run_searches(decoder, treebank, batch, width, constraints):
        state = search.batch.state
        labeller.label_arcs(search.batch, labeller.collect_tree_arcs(state), state.label, None)
        order = np.argsort(-search.total_scores.reshape(-1, width), axis=1, kind="stable")
        slot_ranks = order.argsort(axis=1).ravel()
        scores[slot_ranks, search.slot_sentences] = search.total_scores
        word_ranks = slot_ranks.repeat(treebank.lengths[search.slot_sentences])
        words = treebank.get_word_indices(search.slot_sentences)
        heads[word_ranks, words], labels[word_ranks, words] = extract_arcs(state)
    return heads, labels, scores


def _run_searches(
    decoder: Decoder, treebank: Treebank, batch: StateBatch, width: int, constraints: Arcs | None
) -> Iterator[tuple[Array, BeamSearch, BeamSteps]]:
    """Split `treebank` into groups, and yield each group's sentences, search and steps."""
    max_sentence_count = -(-_SLOTS_PER_SEARCH // width)  # rounded up
    for sentences in plan_batches(treebank.lengths, _WORDS_PER_SEARCH // width, max_sentence_count):
        search, slot_constraints = BeamSearch(decoder, batch, sentences, width), None
        if constraints:
            words = treebank.get_word_indices(search.slot_sentences)
            labels = Column(constraints.labels.codes[words], constraints.labels.values)
            slot_constraints = Arcs(constraints.heads[words], labels)
        yield sentences, search, search.run_search(slot_constraints)


def backtrack_steps(steps: BeamSteps, last_steps: Ints) -> Ints:
    """Return the concatenated paths of step indices that end in each of `last_steps`."""
    path = np.empty(len(steps.previous_step), np.int32)
    return path[_follow_backpointers(steps.previous_step, last_steps, path) :]


def _copy_sentences(batch: StateBatch, sentences: Array, root_last: bool) -> StateBatch:
    """Return a batch of `sentences`, which may repeat, in their initial states."""
    roots = batch.state.root[sentences]
    sizes = batch.state.end[sentences] - roots  # including the root
    state = make_initial_state(
        compute_offsets(sizes - 1), batch.state.single_root[sentences], root_last
    )
    source_words = np.concatenate([[0], roots.repeat(sizes), [0]]) + state.position
    return StateBatch(state, batch.word_table.take(source_words, axis=0))


@step_kernel
def _fill_step_scores(
    options: MoveScores,
    legal_moves: LegalMoves,
    position: Ints,
    allowed_labels: Bools,
    step_scores: Array,
) -> None:
    """Fill `step_scores[row, option]` with each option's score, or -inf if it is illegal.

    The last column is `FALLBACK_OPTION`, which scores 0 in a row that has no other option.
    """
    for row in range(len(step_scores)):
        for option in range(step_scores.shape[1]):
            step_scores[row, option] = -np.inf
        step_scores[row, FALLBACK_OPTION] = 0
    for index, row in enumerate(options.scored_rows):
        scores, max_score = step_scores[row][:FALLBACK_OPTION], -np.inf
        for option in range(len(scores)):
            scores[option] = get_option_score(
                options, legal_moves, position, allowed_labels, index, option
            )
            max_score = max(max_score, scores[option])
        if max_score > -np.inf:
            step_scores[row, FALLBACK_OPTION] = -np.inf


@step_kernel
def _select_extensions(
    step_scores: Array, total_scores: Array, ranking: BeamRanking, steps: BeamSteps
) -> None:
    """Assign each sentence's best extensions to its rows of `steps`, and update `total_scores`."""
    width = ranking.score.shape[1]
    start = 0
    while start < len(step_scores):
        # Rank all extensions of one sentence, whose rows are `range(start, stop)`.
        stop, count = start, 0
        while stop < len(step_scores) and steps.slot[stop] // width == steps.slot[start] // width:
            for option in range(step_scores.shape[1]):
                if step_scores[stop, option] > -np.inf:
                    score = total_scores[steps.slot[stop]] + step_scores[stop, option]
                    count = insert_hypothesis(ranking, 0, count, score, option, stop)
            steps.parent_row[stop] = -1  # unassigned
            stop += 1
        # There are enough extensions, because every row has one; those of an empty slot score -inf.
        # A parent's best extension stays in the parent's row.
        for rank in range(stop - start):
            if steps.parent_row[ranking.parent[0, rank]] < 0:
                _assign_extension(ranking, rank, ranking.parent[0, rank], total_scores, steps)
        # The other extensions go to the unassigned rows.
        free_row = start
        for rank in range(stop - start):
            if steps.option[ranking.parent[0, rank]] != ranking.last_step[0, rank]:
                while steps.parent_row[free_row] >= 0:
                    free_row += 1
                _assign_extension(ranking, rank, free_row, total_scores, steps)
        start = stop


@helper
def _assign_extension(
    ranking: BeamRanking, rank: int, row: int, total_scores: Array, steps: BeamSteps
) -> None:
    steps.parent_row[row], steps.option[row] = ranking.parent[0, rank], ranking.last_step[0, rank]
    steps.total_score[row] = total_scores[steps.slot[row]] = ranking.score[0, rank]


@step_kernel
def _copy_parent_states(
    state: State,
    legal_moves: LegalMoves,
    options: MoveScores,
    last_steps: Ints,
    first_step: int,
    steps: BeamSteps,
) -> None:
    """Copy each parent's state and legal moves to the rows that extend it, and complete `steps`.

    Row `i` becomes step number `first_step + i`, which is recorded in `last_steps[slot]`.
    """
    for row, parent in enumerate(steps.parent_row):
        source, target = steps.slot[parent], steps.slot[row]
        steps.previous_step[row] = last_steps[source]
        if steps.option[row] == len(options.moves):
            steps.option[row] = FALLBACK_OPTION
            steps.move[row], steps.label[row] = options.fallback_moves[parent], NO_LABEL
        else:
            steps.move[row] = options.moves[steps.option[row]]
            steps.label[row] = options.labels[steps.option[row]]
        if parent != row:
            copy_state(state, source, target)
            offset = state.root[target] - state.root[source]
            copy_words(legal_moves.head[parent], legal_moves.head[row], offset)
            copy_words(legal_moves.dependent[parent], legal_moves.dependent[row], offset)
            legal_moves.legal[row, steps.move[row]] = True
    for row, slot in enumerate(steps.slot):
        last_steps[slot] = first_step + row


@kernel
def _follow_backpointers(previous_steps: Ints, last_steps: Ints, path: Ints) -> int:
    """Fill `path` backwards from its end, and return the index of its first filled item."""
    start = len(path)
    for step in last_steps[::-1]:
        while step != NO_STEP:
            start -= 1
            path[start], step = step, previous_steps[step]
    return start
