"""The base class of stages that build trees: input checks, arc constraints and confidence."""

from abc import abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from pluggable_parser.core.arrays import Array, Floats, SerializedState
from pluggable_parser.core.parameters import MAX_BEAM_WIDTH
from pluggable_parser.errors import UserError
from pluggable_parser.stages.input_checks import InputChecks
from pluggable_parser.stages.labels import LabelSet
from pluggable_parser.stages.options import ParseOptions
from pluggable_parser.stages.stage import Stage
from pluggable_parser.stages.transition_parser.decoding.calibration import Calibration
from pluggable_parser.stages.transition_parser.decoding.constraints import (
    enforce_constraints,
    find_constraint_problems,
    get_arc_constraints,
)
from pluggable_parser.stages.transition_parser.decoding.n_best import (
    gather_arcs,
    iter_distinct_trees,
)
from pluggable_parser.treebank.corpus import Arcs, Column, Problem, Treebank

# Several sequences of moves can build one tree, so the beam must be wider than the n-best list.
_BEAM_WIDTH_PER_TREE = 3
_FORCE_HINT = " To parse it as it is, at a cost in accuracy, use --force."


class Prediction(NamedTuple):
    """One predicted tree for each sentence of a treebank."""

    arcs: Arcs  # its labels are codes into `labels.names`
    confidence_features: Floats | None  # [word, feature]: the input of `Calibration`
    columns: Mapping[str, Column] = {}  # any tags and lemmas that are predicted with the tree
    scores: Array | None = None  # [sentence]: the hypothesis's score, or -inf if there is none


@dataclass(frozen=True, kw_only=True)
class ParsingStage(Stage):
    """A stage that fills HEAD and DEPREL. Subclasses implement the search for the tree."""

    labels: LabelSet
    checks: InputChecks
    calibration: Calibration | None = None
    dev_scores: dict[str, Any] | None = None

    @property
    def reads(self) -> list[str]:
        return list(self.checks.columns)

    @property
    def fills(self) -> list[str]:
        return ["head", "deprel"]

    @abstractmethod
    def predict(
        self, treebank: Treebank, options: ParseOptions, constraints: Arcs | None
    ) -> Prediction:
        """Return a tree for each sentence, with confidence features if `options.confidence`.

        The arcs in `constraints` fit in a tree, and a negative head is unconstrained. The result
        may violate them, because the caller enforces them afterwards.
        """

    @abstractmethod
    def predict_hypotheses(
        self, treebank: Treebank, options: ParseOptions, constraints: Arcs | None
    ) -> list[Prediction]:
        """Return the final hypotheses of a beam of width `options.beam`, scored and best first."""

    def check_options(self, options: ParseOptions) -> None:
        if options.confidence and self.calibration is None:
            raise UserError(
                "this model cannot compute confidence, because it is not calibrated on held-out "
                "trees. Train it with --dev or --calibrate, and with a classifier that returns "
                "scores as well as predictions"
            )

    def problems(
        self, treebank: Treebank, options: ParseOptions, predicted: Collection[str]
    ) -> list[Problem]:
        problems = super().problems(treebank, options, predicted)
        if options.keep_arcs:
            problems += find_constraint_problems(treebank, self.labels)
        if problems or options.force:
            return sorted(problems, key=lambda problem: problem.sentence)
        predicted = [*predicted, *self.word_columns]
        treebank = self.checks.normalize_tag_case(treebank)
        if options.skip_invalid:
            return self.checks.find_problems(treebank, predicted)
        self.checks.validate_treebank(treebank, predicted, _FORCE_HINT)
        return []

    def annotate(self, treebank: Treebank, options: ParseOptions) -> Treebank:
        constraints = get_arc_constraints(treebank, self.labels) if options.keep_arcs else None
        predicted, features, columns, _ = self.predict(
            self.checks.normalize_tag_case(treebank), options, constraints
        )
        arcs, confidence = predicted, None
        if constraints is not None:
            arcs = enforce_constraints(treebank, constraints, predicted, self.labels)
        if self.calibration and features is not None:
            confidence = self.calibration.predict_confidence(treebank, predicted, features)
            if constraints is not None:
                # Such a head replaces a predicted one that conflicted with the constraints.
                confidence[arcs.heads != predicted.heads] = 0
                confidence[(constraints.heads >= 0) & constraints.labels.is_filled()] = 1
        return treebank.with_columns(**columns).with_arcs(arcs, confidence)

    def predict_n_best(
        self, treebank: Treebank, options: ParseOptions
    ) -> list[tuple[Treebank, Array]]:
        """Return distinct trees for each sentence of `treebank`, and their scores, by rank."""
        tree_count = options.n_best or 1
        default_width = min(_BEAM_WIDTH_PER_TREE * tree_count, MAX_BEAM_WIDTH)
        options = replace(options, beam=max(options.beam or default_width, tree_count))
        constraints = get_arc_constraints(treebank, self.labels) if options.keep_arcs else None
        hypotheses = self.predict_hypotheses(
            self.checks.normalize_tag_case(treebank), options, constraints
        )
        scores = np.array([hypothesis.scores for hypothesis in hypotheses])
        # A missing hypothesis is replaced by the best tree, and later dropped as a duplicate.
        candidates = [
            gather_arcs([hypotheses[0].arcs, hypothesis.arcs], has_tree[treebank.sentence_indices])
            for hypothesis, has_tree in zip(hypotheses, np.isfinite(scores), strict=True)
        ]
        if constraints is not None:
            candidates = [
                enforce_constraints(treebank, constraints, arcs, self.labels) for arcs in candidates
            ]
        tagged_treebank = treebank.with_columns(**hypotheses[0].columns)
        return [
            (tagged_treebank.with_arcs(arcs), tree_scores)
            for arcs, tree_scores in iter_distinct_trees(treebank, candidates, scores, tree_count)
        ]

    def calibrate_confidence(self, dev: Treebank, device: str) -> Self:
        """Return a copy with its accuracy on `dev`, calibrated if its classifiers have scores."""
        from pluggable_parser.evaluation.scores import score_arcs  # not needed for parsing

        options = ParseOptions(confidence=True, device=device)
        arcs, features, *_ = self.predict(dev.with_blank_columns(self.word_columns), options, None)
        calibration = None if features is None else Calibration.fit(dev, arcs, features)
        return replace(self, calibration=calibration, dev_scores=asdict(score_arcs(dev, arcs)))

    def facts(self) -> dict[str, Any]:
        tag_column = self.checks.tag_column
        return {
            "columns": self.reads,
            "tag_column": tag_column if tag_column in self.checks.columns else None,
            "labels": sorted(self.labels.names),
            "single_root": self.labels.single_root,
            "confidence": self.calibration is not None,
            **({"dev": self.dev_scores} if self.dev_scores else {}),
        }

    def stored(self) -> SerializedState:
        return {
            "labels": self.labels.stored(),
            "checks": self.checks.stored(),
            "calibration": self.calibration and self.calibration.stored(),
            "dev": self.dev_scores,
        }

    @staticmethod
    def restore_fields(stored: SerializedState, columns: list[str]) -> dict[str, Any]:
        """Return this class's fields from `stored`, for a subclass that reads `columns`."""
        labels, calibration = LabelSet.restore(stored["labels"]), stored["calibration"]
        return {
            "labels": labels,
            "checks": InputChecks.restore(stored["checks"], columns),
            "calibration": calibration and Calibration.restore(calibration, len(labels.names)),
            "dev_scores": stored["dev"] and dict(stored["dev"]),
        }
