"""The interface between the network and a pointer system, for training and decoding."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from torch import Tensor

from pluggable_parser.core.arrays import Array, Ints
from pluggable_parser.stages.neural.batches import Batch
from pluggable_parser.stages.neural.network import EncoderOutput, Network, Queries

NO_TARGET = -1


class OracleSteps(NamedTuple):
    """The steps that build one sentence's gold tree."""

    context: Array  # [step, 3]: the positions that the decoder reads, the focus word first
    targets: Array  # [step]: the position to point at
    labels: Array  # [step]: the label of the created arc, or NO_TARGET


class DecodingConstraints(NamedTuple):
    """The beam width, and the constraints that every decoded tree must satisfy."""

    beam_width: int
    single_root: bool
    fixed_heads: Ints | None  # [word]: the required head, or a negative value if unconstrained


class Hypothesis(NamedTuple):
    """One tree for each sentence of a batch."""

    heads: Tensor  # [word]
    log_probabilities: Tensor  # [word]: of the step that attached the word
    label_scores: Tensor  # [word, label]
    total_scores: Tensor  # [sentence]; -inf if the beam has no hypothesis of this rank


class PointerSystem(Protocol):
    """A transition system whose only action is to point at a position."""

    needs_whole_trees: bool  # if false, the oracle accepts NO_TARGET as a head

    def compute_oracle_steps(self, heads: Ints, labels: Ints) -> OracleSteps:
        """Return the steps that build one sentence's `heads` and `labels`."""

    def score_positions(self, network: Network, encoded: EncoderOutput, queries: Queries) -> Tensor:
        """Return the `[sentence, step, position]` pointer log-probabilities for `queries`."""

    def search_hypotheses(
        self,
        network: Network,
        encoded: EncoderOutput,
        batch: Batch,
        constraints: DecodingConstraints,
    ) -> Iterator[Hypothesis]:
        """Run beam search on `batch` and yield the hypotheses, best first."""
