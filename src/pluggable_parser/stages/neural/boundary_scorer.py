"""Score token and sentence boundaries with a pretrained encoder.

This helps in languages whose spelling gives the linear segmenter too little evidence. Boundary `i`
lies between pre-tokens `i` and `i + 1`.
"""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pluggable_parser.core.arrays import Array, Floats, SerializedState
from pluggable_parser.stages.neural.devices import (
    choose_device,
    open_thread_pool,
    use_single_thread,
)
from pluggable_parser.stages.neural.network import (
    NO_DROPOUT,
    Dropout,
    fit_standardisation,
    load_weights,
)
from pluggable_parser.stages.neural.pretrained.encoder import Encoder
from pluggable_parser.stages.options import ParseOptions
from pluggable_parser.stages.text.segmentation.pre_tokenizer import SENTENCE_END
from pluggable_parser.stages.text.segmentation.segmenter import Segmenter, extract_gold_boundaries
from pluggable_parser.stages.text.segmentation.training_text import build_training_text
from pluggable_parser.stages.text.word_classifier import Sequences, TrainingContext
from pluggable_parser.treebank.splitting import IndexSplit

_HELD_OUT_DIVISOR = 8
# A second encoder pass halves the speed, so it must correct this fraction of all boundaries, or
# else this fraction of the sentence ends, and at least this many.
_MIN_ERROR_REDUCTION = 0.01
_MIN_SENTENCE_ERROR_REDUCTION, _MIN_CORRECTED_SENTENCE_COUNT = 0.03, 5
# Factors for the network's log-probabilities, which are added to the linear classifier's scores.
_CANDIDATE_WEIGHTS = 0.1, 0.2, 0.4, 0.8, 1.6
_HIDDEN_SIZE = 128
_EPOCH_COUNT = 10
_BATCH_SIZE = 128
_DROPOUT_RATE = 0.3
_LEARNING_RATE = 0.002

logger = logging.getLogger(__name__)


class BoundaryNetwork(nn.Module):
    """Classifies a boundary from the encoder states of the two adjacent pre-tokens."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.mean, self.scale = nn.Buffer(torch.zeros(size)), nn.Buffer(torch.ones(size))
        self.hidden, self.kinds = nn.Linear(3 * size, _HIDDEN_SIZE), nn.Linear(_HIDDEN_SIZE, 3)

    def forward(
        self, states: Array, boundary_indices: Array, dropout: Dropout = NO_DROPOUT
    ) -> Tensor:
        """Return `[boundary, class]` log-probabilities from `[pre-token, dimension]` `states`."""
        left, right = (
            (torch.from_numpy(states.take(side, axis=0, mode="clip")) - self.mean) * self.scale
            for side in (boundary_indices, boundary_indices + 1)
        )
        hidden = self.hidden(dropout(torch.cat([left, right, left * right], dim=1))).relu()
        return functional.log_softmax(self.kinds(dropout(hidden)), dim=1)


@dataclass(frozen=True)
class BoundaryScorer:
    """A `BoundaryNetwork` with its encoder, and the factor `weight` for its output."""

    encoder: Encoder
    network: BoundaryNetwork
    weight: float

    @classmethod
    def fit(cls, encoder: Encoder, context: TrainingContext, options: ParseOptions) -> Self | None:
        """Train a scorer on `encoder` states; return None if held-out error falls too little."""
        treebank, gold_count = context.job.treebank, context.job.gold_sentence_count
        held_out = np.arange(gold_count - gold_count // _HELD_OUT_DIVISOR, gold_count)
        if not len(held_out):
            return None
        subsets = IndexSplit.from_held_out(len(treebank), held_out).split_treebank(treebank)
        linear_segmenter = Segmenter.fit(subsets[0], context)
        train, (pre_tokens, boundary_indices, gold_classes) = (
            extract_gold_boundaries(linear_segmenter.pre_tokenizer, build_training_text(subset))
            for subset in subsets
        )
        scores = linear_segmenter.score_boundaries(pre_tokens, boundary_indices, options)[
            boundary_indices
        ]
        sentence_count = np.count_nonzero(gold_classes == SENTENCE_END)
        min_reductions = np.array(
            [
                _MIN_ERROR_REDUCTION * len(gold_classes),
                max(_MIN_SENTENCE_ERROR_REDUCTION * sentence_count, _MIN_CORRECTED_SENTENCE_COUNT),
            ]
        )
        baseline_errors = _count_errors(scores, gold_classes)
        if (baseline_errors < 3 * min_reductions).all():  # too few errors to justify training
            return None
        with (
            open_thread_pool(context.job.jobs) as map_function,
            context.job.progress.track_task("Learning boundaries with the encoder"),
        ):
            states = encoder.embed_words(train[0], choose_device(options.device), map_function)
            network = _fit_network(states, *train[1:], context.seed)
        encoder_scores = cls(encoder, network, 1).score_boundaries(
            pre_tokens, boundary_indices, options
        )
        errors = {
            weight: _count_errors(scores + weight * encoder_scores, gold_classes)
            for weight in _CANDIDATE_WEIGHTS
        }
        weight = min(errors, key=lambda weight: (errors[weight] / min_reductions).sum())
        if (baseline_errors - errors[weight] < min_reductions).all():
            return None
        logger.info(
            "The encoder also splits the text: %d held-out boundary errors (%d at sentence ends), "
            "down from %d (%d).",
            *errors[weight],
            *baseline_errors,
        )
        return cls(encoder, network, weight)

    def score_boundaries(
        self, pre_tokens: Sequences, boundary_indices: Array, options: ParseOptions
    ) -> Floats:
        """Return the weighted `[boundary, class]` log-probabilities at `boundary_indices`."""
        with use_single_thread(), torch.inference_mode():
            states = self.encoder.embed_words(pre_tokens, choose_device(options.device))
            batches = np.array_split(boundary_indices, 1 + len(boundary_indices) // 2048)
            scores = torch.cat([self.network(states, batch) for batch in batches]).nan_to_num()
        return np.asarray(self.weight * scores)

    def stored(self) -> SerializedState:
        weights = {name: tensor.numpy() for name, tensor in self.network.state_dict().items()}
        return {"encoder": self.encoder.stored(), "weights": weights, "weight": self.weight}

    @classmethod
    def restore(cls, stored: SerializedState, trusted: Collection[str]) -> Self:
        encoder = Encoder.restore(stored["encoder"], trusted)
        with torch.device("meta"):
            network = BoundaryNetwork(encoder.dimension)
        load_weights(network, stored["weights"])
        return cls(encoder, network, float(stored["weight"]))


def _count_errors(scores: Floats, gold_classes: Array) -> Array:
    """Return the number of misclassified boundaries, and of missed or spurious sentence ends."""
    predictions = scores.argmax(axis=1)
    is_sentence_error = (predictions == SENTENCE_END) != (gold_classes == SENTENCE_END)
    return np.array([np.count_nonzero(predictions != gold_classes), is_sentence_error.sum()])


def _fit_network(
    states: Array, boundary_indices: Array, gold_classes: Array, seed: int
) -> BoundaryNetwork:
    """Train a network to predict `gold_classes` at `boundary_indices` from encoder `states`."""
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        network = BoundaryNetwork(states.shape[1])
    fit_standardisation(states, network.mean, network.scale)
    dropout = Dropout(_DROPOUT_RATE, generator=torch.Generator().manual_seed(seed))
    rng, batch_count = np.random.default_rng(seed), -(-len(boundary_indices) // _BATCH_SIZE)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, _LEARNING_RATE, total_steps=_EPOCH_COUNT * batch_count
    )
    for _ in range(_EPOCH_COUNT):
        for batch in np.array_split(rng.permutation(len(boundary_indices)), batch_count):
            with torch.enable_grad():
                scores = network(states, boundary_indices[batch], dropout)
                torch.autograd.backward(
                    functional.nll_loss(scores, torch.tensor(gold_classes[batch]).long())
                )
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
    return network
