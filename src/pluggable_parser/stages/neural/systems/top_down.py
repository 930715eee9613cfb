"""The stack-pointer parser of Ma et al. (2018), the baseline of the left-to-right paper.

The stack starts with the root. Pointing at an unattached word makes it a child of the top word and
pushes it; pointing at the top word pops it. That takes 2n - 1 steps for n words. The decoder reads
the top word, its head and its most recent child, so each step depends on the previous one.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pluggable_parser.core.arrays import Ints
from pluggable_parser.errors import UserError
from pluggable_parser.stages.neural.batches import Batch
from pluggable_parser.stages.neural.network import (
    NO_WORD,
    EncoderOutput,
    Network,
    Queries,
    gather_positions,
)
from pluggable_parser.stages.neural.systems.pointing import (
    NO_TARGET,
    DecodingConstraints,
    Hypothesis,
    OracleSteps,
)

_ROOT = 0
_MAX_BEAM_TIMES_LENGTH, _MIN_BEAM_LIMIT = 32_000, 16
_MIN_STEP_SCORE = -1e4  # finite, so that a legal move always outscores an illegal one


class StackStates(NamedTuple):
    """The stacks of all hypotheses. A stack consists of its top word and that word's ancestors."""

    top: Tensor  # [sentence, hypothesis]
    sibling: Tensor  # [sentence, hypothesis]: the top word's most recent child
    heads: Tensor  # [sentence, hypothesis, position]; NO_WORD if unattached

    def get_decoder_context(self) -> Tensor:
        """Return `[sentence, hypothesis, 3]` positions: the top word, its head and `sibling`."""
        grandparent = self.heads.gather(2, self.top[:, :, None])[:, :, 0]
        return torch.stack([self.top, grandparent, self.sibling], dim=2)

    def compute_legal_mask(self, is_word: Tensor, single_root: bool) -> Tensor:
        """Return a `[sentence, hypothesis, position]` mask of legal targets under `single_root`."""
        grandparent = self.get_decoder_context()[:, :, 1]
        may_pop = grandparent > _ROOT if single_root else grandparent != NO_WORD
        is_unattached = is_word[:, None] & (self.heads == NO_WORD)
        return is_unattached.scatter(2, self.top[:, :, None], may_pop[:, :, None])

    def apply_moves(self, targets: Tensor) -> StackStates:
        """Return the stacks after pointing at the `[sentence, hypothesis]` `targets`."""
        is_pop = targets == self.top
        grandparent = self.get_decoder_context()[:, :, 1]
        head_of_target = torch.where(is_pop, grandparent, self.top)
        return StackStates(
            torch.where(is_pop, grandparent.clamp(min=_ROOT), targets),
            torch.where(is_pop, self.top, NO_WORD),
            self.heads.scatter(2, targets[:, :, None], head_of_target[:, :, None]),
        )


class SearchStep(NamedTuple):
    """One step of beam search. Every field has shape `[sentence, hypothesis, ...]`."""

    parent: Tensor  # the rank, at the previous step, of the hypothesis that was extended
    top: Tensor
    target: Tensor
    log_probability: Tensor
    label_query: Tensor
    total_score: Tensor


class TopDownPointer:
    """The `PointerSystem` that builds the tree depth-first from the root."""

    needs_whole_trees = True

    def compute_oracle_steps(self, heads: Ints, labels: Ints) -> OracleSteps:
        head_of = [NO_WORD, *heads.tolist()]
        pending_children: list[list[int]] = [[] for _ in head_of]
        # Children are popped from the end: inside-out on the left, then inside-out on the right.
        for word in sorted(range(1, len(head_of)), key=lambda w: w if w < head_of[w] else -w):
            pending_children[head_of[word]].append(word)
        steps = []
        top, sibling = _ROOT, NO_WORD
        for _ in range(2 * len(heads) - 1):
            target = pending_children[top].pop() if pending_children[top] else top
            label = NO_TARGET if target == top else labels[target - 1]
            steps.append((top, head_of[top], sibling, target, label))
            top, sibling = (head_of[top], top) if target == top else (target, NO_WORD)
        table = np.array(steps)
        return OracleSteps(table[:, :3], table[:, 3], table[:, 4])

    def score_positions(self, network: Network, encoded: EncoderOutput, queries: Queries) -> Tensor:
        return network.score_pointers(encoded, queries).log_softmax(dim=2)

    def search_hypotheses(
        self,
        network: Network,
        encoded: EncoderOutput,
        batch: Batch,
        constraints: DecodingConstraints,
    ) -> Iterator[Hypothesis]:
        if constraints.fixed_heads is not None:
            raise UserError("system top-down does not support keep_arcs; use left-to-right")
        # Time is O(beam_width * length ** 2), so limit the width for a very long sentence. Such
        # a sentence is alone in its batch, so no other sentence is affected.
        max_beam_width = max(_MAX_BEAM_TIMES_LENGTH // int(batch.lengths.max()), _MIN_BEAM_LIMIT)
        constraints = constraints._replace(beam_width=min(constraints.beam_width, max_beam_width))
        history = self._run_beam_search(network, encoded, batch, constraints)
        # [sentence, step]: a sentence of n words uses only the first 2n - 1 steps.
        is_active_step = (
            torch.arange(len(history), device=network.device) < 2 * batch.lengths[:, None] - 1
        )
        for rank in range(constraints.beam_width):
            path = _backtrack_path(history, batch.lengths, rank)
            is_attachment = (path.target != path.top) & is_active_step
            sentences, steps = is_attachment.nonzero(as_tuple=True)
            # [sentence, position]: the index of the step that attached each word.
            attachment_steps = torch.zeros_like(batch.is_word, dtype=torch.int64)
            attachment_steps[sentences, path.target[is_attachment]] = steps
            arcs = SearchStep._make(
                gather_positions(field, attachment_steps)[batch.is_word] for field in path
            )
            label_scores = network.score_labels(arcs.label_query, encoded.label_keys[batch.is_word])
            total_scores = gather_positions(path.total_score, 2 * batch.lengths[:, None] - 2)[:, 0]
            yield Hypothesis(arcs.top, arcs.log_probability, label_scores, total_scores)

    def _run_beam_search(
        self,
        network: Network,
        encoded_batch: EncoderOutput,
        batch: Batch,
        constraints: DecodingConstraints,
    ) -> list[SearchStep]:
        """Advance the beams of all sentences in `batch`, and return the record of each step."""
        sentence_count, position_count = batch.is_word.shape
        shape = sentence_count, constraints.beam_width
        top = torch.full(shape, _ROOT, device=network.device)
        stacks = StackStates(
            top, torch.full_like(top, NO_WORD), top.new_full((*shape, position_count), NO_WORD)
        )
        total_scores = torch.zeros(shape, device=network.device)
        total_scores[:, 1:] = -torch.inf  # the search starts with one hypothesis
        hidden = cell = torch.zeros(top.numel(), network.decoder.hidden_size, device=network.device)
        steps = []
        for _ in range(2 * (position_count - 1) - 1):
            queries, memory = network.decode_step(
                encoded_batch, stacks.get_decoder_context(), (hidden, cell)
            )
            scores = self.score_positions(network, encoded_batch, queries).nan_to_num_(
                _MIN_STEP_SCORE
            )
            scores = scores.clamp_(min=_MIN_STEP_SCORE)
            scores.masked_fill_(
                ~stacks.compute_legal_mask(batch.is_word, constraints.single_root), -torch.inf
            )
            # [sentence, hypothesis]: indices into the flattened (hypothesis, position) axes.
            total_scores, choices = (
                (total_scores[:, :, None] + scores).flatten(1).topk(constraints.beam_width)
            )
            parents, targets = choices // position_count, choices % position_count
            stacks = StackStates._make(gather_positions(field, parents) for field in stacks)
            hidden, cell = (
                gather_positions(tensor.view(*shape, -1), parents).flatten(0, 1)
                for tensor in memory
            )
            step_scores = scores.flatten(1).gather(1, choices)
            steps.append(
                SearchStep(
                    parents,
                    stacks.top,
                    targets,
                    step_scores,
                    gather_positions(queries.label, parents),
                    total_scores,
                )
            )
            stacks = stacks.apply_moves(targets)
        return steps


def _backtrack_path(steps: list[SearchStep], lengths: Tensor, last_rank: int) -> SearchStep:
    """Follow back-pointers from rank `last_rank`, and return fields of `[sentence, step, ...]`."""
    rank = torch.zeros_like(lengths[:, None])
    path = []
    for step_number, step in reversed(list(enumerate(steps, 1))):
        rank = torch.where(step_number < 2 * lengths[:, None] - 1, rank, last_rank)
        path.append(SearchStep._make(gather_positions(field, rank) for field in step))
        rank = path[-1].parent
    return SearchStep._make(torch.cat(field, dim=1) for field in zip(*reversed(path), strict=True))
