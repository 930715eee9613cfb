"""The left-to-right system: step i points at the head of word i.

The decoder reads words i - 1, i and i + 1, but not the heads chosen so far. One forward pass
therefore computes all scores, and the beam search needs only that score table.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from pluggable_parser.core.arrays import Array, Ints, compute_offsets
from pluggable_parser.stages.neural.batches import Batch
from pluggable_parser.stages.neural.network import (
    NO_WORD,
    EncoderOutput,
    Network,
    Queries,
    gather_positions,
)
from pluggable_parser.stages.neural.systems.pointer_beam import decode_beam
from pluggable_parser.stages.neural.systems.pointing import (
    DecodingConstraints,
    Hypothesis,
    OracleSteps,
)
from pluggable_parser.transitions.state import constrain_heads, make_initial_state


class LeftToRightPointer:
    """The `PointerSystem` that attaches one word per step, in sentence order."""

    needs_whole_trees = False

    def compute_oracle_steps(self, heads: Ints, labels: Ints) -> OracleSteps:
        return OracleSteps(_build_contexts(np.array([len(heads)]))[0], heads, labels)

    def score_positions(self, network: Network, encoded: EncoderOutput, queries: Queries) -> Tensor:
        scores = network.score_pointers(encoded, queries)
        is_focus = torch.arange(scores.shape[2], device=scores.device) == queries.focus[:, :, None]
        return scores.masked_fill(is_focus, -torch.inf).log_softmax(dim=2)

    def search_hypotheses(
        self,
        network: Network,
        encoded: EncoderOutput,
        batch: Batch,
        constraints: DecodingConstraints,
    ) -> Iterator[Hypothesis]:
        lengths = batch.lengths.cpu().numpy()
        queries = network.decode_sequence(
            encoded, torch.from_numpy(_build_contexts(lengths)).to(network.device)
        )
        scores = self.score_positions(network, encoded, queries)  # [sentence, word, head]

        state = make_initial_state(
            compute_offsets(lengths), np.full(len(lengths), constraints.single_root)
        )
        if constraints.fixed_heads is not None:
            constrain_heads(state, constraints.fixed_heads)
        is_word = batch.is_word[:, 1:]  # [sentence, word]
        trees = decode_beam(state, scores.cpu().numpy(), constraints.beam_width)
        for tree, total_scores in zip(*map(torch.from_numpy, trees), strict=True):
            heads = tree.to(network.device, torch.int64)  # [sentence, word]
            keys = gather_positions(encoded.label_keys, heads)
            yield Hypothesis(
                heads[is_word],
                scores.gather(2, heads[:, :, None])[is_word][:, 0],
                network.score_labels(queries.label[is_word], keys[is_word]),
                total_scores,
            )


def _build_contexts(lengths: Array) -> Array:
    """Return `[sentence, step, 3]` positions for `lengths`: the focus word and its neighbours."""
    positions = np.arange(1, lengths.max() + 1)[:, None] + [0, -1, 1]
    return np.where(positions <= lengths[:, None, None], positions, NO_WORD)
