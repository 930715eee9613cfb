"""Beam search primitives: a sorted list of the best hypotheses, and copying of parser states."""

from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Array, Ints
from pluggable_parser.kernels import helper
from pluggable_parser.transitions.state import NONE, State


class BeamRanking(NamedTuple):
    """Lists of hypotheses, each sorted best first. Every array has the shape `[list, rank]`."""

    score: Array
    last_step: Ints  # what the hypothesis chose in its last step: an option or a head
    parent: Ints  # the hypothesis that this step extended


def allocate_ranking(list_count: int, width: int) -> BeamRanking:
    """Return `list_count` empty lists, each with room for `width` hypotheses."""
    shape = list_count, width
    return BeamRanking(np.zeros(shape), np.zeros(shape, np.int32), np.zeros(shape, np.int32))


@helper
def insert_hypothesis(
    ranking: BeamRanking, list_index: int, count: int, score: float, last_step: int, parent: int
) -> int:
    """Insert a hypothesis into a list of `count`, and return the new count.

    If the list is full, the hypothesis with the lowest score is dropped.
    """
    scores = ranking.score[list_index]
    last_steps, parents = ranking.last_step[list_index], ranking.parent[list_index]
    rank = count
    while rank > 0 and score > scores[rank - 1]:
        if rank < len(scores):
            scores[rank] = scores[rank - 1]
            last_steps[rank], parents[rank] = last_steps[rank - 1], parents[rank - 1]
        rank -= 1
    if rank < len(scores):
        scores[rank], last_steps[rank], parents[rank] = score, last_step, parent
    return min(count + 1, len(scores))


@helper
def copy_state(state: State, source: int, target: int) -> None:
    """Overwrite the state of sentence `target` with that of `source`, which has the same words."""
    start, stop = state.root[source], state.end[source]
    offset = state.root[target] - start
    links = state.head, state.leftmost, state.rightmost, state.left_sibling, state.right_sibling
    # Unpacking with `*` builds a list, which a kernel cannot allocate.
    for words in links + (state.above, state.stack, state.buffer):  # noqa: RUF005
        copy_words(words[start:stop], words[start + offset :], offset)
    for values in state.label, state.left_count, state.right_count:
        copy_words(values[start:stop], values[start + offset :], 0)
    state.front[target] = state.front[source] + offset
    state.unread[target] = state.unread[source] + offset
    state.depth[target] = state.depth[source]
    state.unattached[target] = state.unattached[source]
    depth = state.inactive_depth[target] = state.inactive_depth[source]
    copy_words(state.inactive[start : start + depth], state.inactive[start + offset :], offset)
    state.plane[target] = state.plane[source]
    state.just_switched[target] = state.just_switched[source]


@helper
def copy_words(source: Ints, target: Ints, offset: int) -> None:
    """Copy word indices from `source` to `target`, adding `offset` to all except `NONE`."""
    for index in range(len(source)):
        target[index] = source[index] + offset * (source[index] != NONE)
