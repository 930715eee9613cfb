"""A segmenter that adds a pretrained encoder's boundary scores to the linear classifier's.

This module imports without torch, so that it can report the missing dependency.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Self

from pluggable_parser.core.arrays import Array, Floats, SerializedState
from pluggable_parser.errors import ModelError
from pluggable_parser.stages.neural.extras import require_torch
from pluggable_parser.stages.options import ParseOptions, TrainingConfig
from pluggable_parser.stages.stage import TrainingJob
from pluggable_parser.stages.text.segmentation.segmenter import Segmenter
from pluggable_parser.stages.text.text_trainers import SegmenterTrainer
from pluggable_parser.stages.text.word_classifier import Sequences

if TYPE_CHECKING:
    from pluggable_parser.stages.neural.boundary_scorer import BoundaryScorer
    from pluggable_parser.stages.neural.pretrained.encoder import Encoder


@dataclass(frozen=True)
class EncoderSegmenter(Segmenter):
    """A `Segmenter` whose scores include those of `scorer`."""

    scorer: BoundaryScorer

    @classmethod
    def from_segmenter(cls, linear_segmenter: Segmenter, scorer: BoundaryScorer) -> Self:
        return cls(
            **{
                field.name: getattr(linear_segmenter, field.name)
                for field in fields(linear_segmenter)
            },
            scorer=scorer,
        )

    def score_boundaries(self, pre_tokens: Sequences, rows: Array, options: ParseOptions) -> Floats:
        scores = super().score_boundaries(pre_tokens, rows, options)
        scores[rows] += self.scorer.score_boundaries(pre_tokens, rows, options)
        return scores

    def facts(self) -> dict[str, Any]:
        return super().facts() | {"encoder_splits_text": True}

    def stored(self) -> SerializedState:
        return super().stored() | {"scorer": self.scorer.stored()}

    @classmethod
    def restore(cls, stored: SerializedState, trusted: Collection[str]) -> Self:
        require_torch(ModelError)
        from pluggable_parser.stages.neural.boundary_scorer import BoundaryScorer

        scorer = BoundaryScorer.restore(stored["scorer"], trusted)
        return cls.from_segmenter(Segmenter.restore(stored, trusted), scorer)


class EncoderSegmenterTrainer(SegmenterTrainer):
    """Trains an `EncoderSegmenter` if the encoder improves accuracy, else a plain `Segmenter`."""

    def __init__(
        self, config: TrainingConfig, get_encoder: Callable[[TrainingJob], Encoder | None]
    ) -> None:
        super().__init__(config)
        self.get_encoder = get_encoder

    def train(self, job: TrainingJob) -> Segmenter:
        from pluggable_parser.stages.neural.boundary_scorer import BoundaryScorer

        encoder, options = self.get_encoder(job), ParseOptions(device=self.config.device)
        linear_segmenter = super().train(job)
        scorer = encoder and BoundaryScorer.fit(
            encoder.with_config(adapters=None), self.make_context(job), options
        )
        return (
            EncoderSegmenter.from_segmenter(linear_segmenter, scorer)
            if scorer
            else linear_segmenter
        )
