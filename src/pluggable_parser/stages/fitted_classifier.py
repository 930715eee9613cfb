"""A classifier fitted to one kind of decision, together with its feature extractor and index."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pluggable_parser.classifiers.linear import LinearScorer
from pluggable_parser.classifiers.matrices import FeatureLayout
from pluggable_parser.classifiers.scoring import Scorer, deserialize_scorer, is_fork_safe
from pluggable_parser.core.arrays import (
    Array,
    Floats,
    Ints,
    SerializedState,
    require,
    validate_array,
)
from pluggable_parser.features.addressing import StateRows
from pluggable_parser.features.extraction import FeatureExtractor, StateBatch
from pluggable_parser.features.index import FeatureIndex


@dataclass(frozen=True)
class FittedClassifier:
    """Maps states to class scores: extract feature values, look up their ids, score the ids."""

    extractor: FeatureExtractor
    index: FeatureIndex
    scorer: Scorer
    outcomes: Ints  # [class]: the move, label or tag that the class represents
    settings: dict[str, float]  # the hyperparameters that the learner inferred, such as C

    @property
    def has_scores(self) -> bool:
        """Whether the classifier gives scores. If it only predicts, they merely rank classes."""
        return isinstance(self.scorer, LinearScorer) or bool(self.scorer.method)

    @property
    def is_fork_safe(self) -> bool:
        return is_fork_safe(self.scorer)

    def extract_feature_ids(self, batch: StateBatch, rows: StateRows) -> Array:
        """Return the feature ids of the states in `rows`, as `[row, column]`."""
        return self.index.lookup_ids(self.extractor.extract_values(batch, rows))

    def compute_scores(self, batch: StateBatch, rows: StateRows) -> Floats:
        """Return the scores of the states in `rows`, as `[row, class]`, possibly with padding."""
        values = self.extractor.extract_values(batch, rows)
        return self.scorer.compute_scores(
            self.index.lookup_ids(values), self.extractor.get_vector_rows(values)
        )

    def drop_unused_features(self) -> Self:
        """Return a smaller, faster copy without the features whose weights are all zero."""
        if not isinstance(self.scorer, LinearScorer):
            return self
        nonzero_mask = self.scorer.find_nonzero_features()
        return replace(
            self,
            index=self.index.select_features(nonzero_mask),
            scorer=self.scorer.select_features(nonzero_mask),
        )

    def stored(self) -> SerializedState:
        return {
            "index": self.index.stored(),
            "scorer": self.scorer.stored(),
            "outcomes": self.outcomes,
            "settings": self.settings,
        }

    @classmethod
    def restore(
        cls,
        stored: SerializedState,
        extractor: FeatureExtractor,
        outcome_count: int,
        trusted: Collection[str],
    ) -> Self:
        index = FeatureIndex.restore(extractor.columns, stored["index"])
        outcomes = validate_array(
            "outcomes", stored["outcomes"], np.int32, value_range=(0, outcome_count)
        )
        require(len(outcomes), "outcomes has length 0, expected at least 1 class")
        layout = build_feature_layout(extractor, index)
        scorer = deserialize_scorer(stored["scorer"], layout, len(outcomes), trusted)
        return cls(extractor, index, scorer, outcomes, dict(stored["settings"]))


def build_feature_layout(extractor: FeatureExtractor, index: FeatureIndex) -> FeatureLayout:
    """Return the column layout of the classifier's input matrix for `extractor` and `index`."""
    return FeatureLayout(
        list(extractor.templates),
        index.counts,
        extractor.columns.template,
        list(extractor.vector_words),
        extractor.vectors,
    )
