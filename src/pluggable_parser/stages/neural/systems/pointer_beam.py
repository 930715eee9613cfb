"""Beam search for the left-to-right system, over a table of scores. Width 1 is greedy.

A hypothesis is a list of heads, which form a forest. To extend it, the search copies that forest
into the sentence's parser state, where `may_attach` rejects cycles and a second root.
"""

from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Array, Floats, Ints
from pluggable_parser.kernels import kernel
from pluggable_parser.stages.transition_parser.decoding.hypotheses import (
    BeamRanking,
    allocate_ranking,
    copy_words,
    insert_hypothesis,
)
from pluggable_parser.transitions.state import State, may_attach


def decode_beam(state: State, scores: Floats, width: int) -> tuple[Ints, Array]:
    """Search `scores[sentence, word, head]` for the `width` best trees of each sentence.

    Return the `[rank, sentence, word]` heads and the `[rank, sentence]` total scores.
    """
    beam = allocate_ranking(scores.shape[1] + 1, width)  # one ranking per step
    heads = np.zeros((width, *scores.shape[:2]), np.int32)
    total_scores, shape = np.full(heads.shape[:2], -np.inf), (2, width, scores.shape[2])
    forests = Forests(np.zeros(shape, np.int32), np.zeros(shape[:2], np.int32))
    _search_beam(state, scores, beam, forests, heads, total_scores)
    return heads, total_scores


class Forests(NamedTuple):
    """The parser state that `may_attach` reads, per hypothesis, double-buffered by step parity."""

    above: Ints  # [parity, rank, position]: a copy of `State.above`
    root_counts: Ints  # [parity, rank]: the number of words attached to the root


@kernel
def _search_beam(
    state: State,
    scores: Floats,
    beam: BeamRanking,
    forests: Forests,
    heads: Ints,
    total_scores: Array,
) -> None:
    """Fill `heads` and `total_scores`, using `beam` and `forests` as scratch space."""
    width = beam.score.shape[1]
    for sentence in range(len(state.root)):
        root, end = state.root[sentence], state.end[sentence]
        length, hypothesis_count = end - root - 1, 1
        copy_words(state.above[root:end], forests.above[0, 0], 0)
        forests.root_counts[0, 0] = 0
        for step_index in range(length):
            parity, word, extension_count = step_index % 2, root + step_index + 1, 0
            for rank in range(hypothesis_count):
                copy_words(forests.above[parity, rank, : length + 1], state.above[root:end], 0)
                state.right_count[root] = forests.root_counts[parity, rank]
                for head in range(length + 1):
                    total = beam.score[step_index, rank] + scores[sentence, step_index, head]
                    fits_in_beam = (
                        extension_count < width or total > beam.score[step_index + 1, width - 1]
                    )
                    if fits_in_beam and may_attach(state, sentence, root + head, word):
                        extension_count = insert_hypothesis(
                            beam, step_index + 1, extension_count, total, head, rank
                        )
            hypothesis_count = extension_count
            for rank in range(hypothesis_count):
                parent, head = (
                    beam.parent[step_index + 1, rank],
                    beam.last_step[step_index + 1, rank],
                )
                ancestor_links = forests.above[1 - parity, rank]
                copy_words(forests.above[parity, parent, : length + 1], ancestor_links, 0)
                ancestor_links[step_index + 1] = root + head
                forests.root_counts[1 - parity, rank] = forests.root_counts[parity, parent] + (
                    head == 0
                )
        # Follow the back-pointers of each complete hypothesis.
        for final_rank in range(hypothesis_count):
            rank, total_scores[final_rank, sentence] = final_rank, beam.score[length, final_rank]
            for step in range(length, 0, -1):
                heads[final_rank, sentence, step - 1] = beam.last_step[step, rank]
                rank = beam.parent[step, rank]
