"""The pointer network as a pipeline stage.

This module imports without torch, so that it can report the missing dependency.
"""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Self

from pluggable_parser.core.arrays import SerializedState
from pluggable_parser.errors import ModelError
from pluggable_parser.stages.neural.extras import require_torch
from pluggable_parser.stages.options import ParseOptions
from pluggable_parser.stages.transition_parser.decoding.parsing_stage import (
    ParsingStage,
    Prediction,
)
from pluggable_parser.transitions.system import MAX_WORDS_IF_QUADRATIC
from pluggable_parser.treebank.corpus import Arcs, Treebank

if TYPE_CHECKING:
    from pluggable_parser.stages.neural.model import PointerModel


@dataclass(frozen=True, kw_only=True)
class PointerParser(ParsingStage):
    """Adapts a `PointerModel` to the `ParsingStage` interface."""

    model: PointerModel

    @property
    def reads(self) -> list[str]:
        return [name for name in self.checks.columns if name not in self.fills]

    @property
    def fills(self) -> list[str]:
        morphology = self.model.morphology
        return [*(morphology.fills if morphology else ()), "head", "deprel"]

    @property
    def max_words(self) -> int:
        return MAX_WORDS_IF_QUADRATIC

    def predict(
        self, treebank: Treebank, options: ParseOptions, constraints: Arcs | None
    ) -> Prediction:
        return self.model.predict(treebank, options, constraints)[0]

    def predict_hypotheses(
        self, treebank: Treebank, options: ParseOptions, constraints: Arcs | None
    ) -> list[Prediction]:
        return self.model.predict(treebank, options, constraints)

    def facts(self) -> dict[str, Any]:
        model = self.model
        tagger = model.morphology and model.morphology.tagger
        return (
            super().facts()
            | (tagger.facts() if tagger else {})
            | {
                "settings": {"epochs": len(model.dev_scores), "beam": model.settings.beam},
                "network": asdict(model.settings) | {"epochs": len(model.dev_scores)},
                "parameters": sum(weights.numel() for weights in model.network.parameters()),
                "word_vectors": len(model.vectors.words) if model.vectors else 0,
                "encoder": model.encoder.stored()["name"] if model.encoder else None,
                "las_by_epoch": model.dev_scores,
            }
        )

    def stored(self) -> SerializedState:
        return super().stored() | self.model.stored()

    @classmethod
    def restore(cls, stored: SerializedState, trusted: Collection[str]) -> Self:
        require_torch(ModelError)
        from pluggable_parser.stages.neural.model import PointerModel

        model = PointerModel.restore(stored, trusted)
        return cls(model=model, **cls.restore_fields(stored, model.lexicon.columns))
