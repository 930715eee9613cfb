"""The stage that parses with a transition system, a feature spec and fitted classifiers."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from pluggable_parser.core.arrays import Bools, Ints, SerializedState, require, validate_array
from pluggable_parser.core.parameters import check_beam
from pluggable_parser.errors import InputError
from pluggable_parser.features.extraction import FeatureExtractor, StateBatch
from pluggable_parser.features.spec import FeatureSpec, ParsedTemplates, with_settings
from pluggable_parser.features.vocabulary import Vocabulary
from pluggable_parser.stages.columns import describe_missing_column
from pluggable_parser.stages.fitted_classifier import FittedClassifier
from pluggable_parser.stages.options import ParseOptions
from pluggable_parser.stages.transition_parser.decoding.beam_search import (
    Decoder,
    decode_hypotheses,
    make_beam_policy,
)
from pluggable_parser.stages.transition_parser.decoding.constraints import constrain_policy
from pluggable_parser.stages.transition_parser.decoding.greedy import make_greedy_policy
from pluggable_parser.stages.transition_parser.decoding.labellers import (
    ARC_KINDS,
    FinalLabeller,
    JointLabeller,
    Labeller,
)
from pluggable_parser.stages.transition_parser.decoding.margins import MarginRecorder
from pluggable_parser.stages.transition_parser.decoding.move_scorers import (
    HeadRanker,
    MoveClassifier,
    MoveScorer,
)
from pluggable_parser.stages.transition_parser.decoding.normalisation import (
    GlobalNormalisation,
    LocalNormalisation,
    Normalisation,
)
from pluggable_parser.stages.transition_parser.decoding.parsing_stage import (
    ParsingStage,
    Prediction,
)
from pluggable_parser.transitions import SYSTEMS
from pluggable_parser.transitions.parse_loop import Policy, extract_arcs, run_transitions
from pluggable_parser.transitions.state import make_initial_state
from pluggable_parser.transitions.system import TransitionSystem
from pluggable_parser.treebank.corpus import EXTRA_COLUMNS, Arcs, Problem, Treebank

# Keys of `TransitionParser.classifiers`. The keys of the label classifiers are `ARC_KINDS`.
MOVE_CLASSIFIER = "moves"
HEAD_PRUNER = "pruner"

# Enough sentences to amortise the overhead of a call, and few enough to fit in the CPU cache.
_SENTENCES_PER_STEP = 1200


@dataclass(frozen=True, kw_only=True)
class TransitionParser(ParsingStage):
    """A transition-based parser.

    Where a classifier is missing, as before training, it uses the most frequent move or label.
    """

    system: TransitionSystem
    spec: FeatureSpec
    templates: ParsedTemplates  # the parsed templates of `spec`
    vocabulary: Vocabulary
    fallback_moves: Ints  # all moves, most frequent first
    classifiers: Mapping[str, FittedClassifier] = field(default_factory=dict)
    normalisation: Normalisation = field(default_factory=LocalNormalisation)
    beam: int = 1  # the default beam width, which `ParseOptions.beam` overrides

    @property
    def max_words(self) -> int:
        return self.system.max_words

    @property
    def is_fork_safe(self) -> bool:
        return all(classifier.is_fork_safe for classifier in self.classifiers.values())

    @cached_property
    def labeller(self) -> Labeller:
        """The labelling strategy that the spec's templates allow."""
        if not self.spec.label_templates:
            return JointLabeller(self.labels, self.classifiers)
        if self.templates.can_defer_labels():
            return FinalLabeller(self.labels, self.classifiers)
        return Labeller(self.labels, self.classifiers)

    @cached_property
    def scorer(self) -> MoveScorer:
        """The move scorer that the transition system needs."""
        classifier = self.classifiers.get(MOVE_CLASSIFIER)
        if self.system.ranks_heads:
            return HeadRanker(classifier, self.classifiers.get(HEAD_PRUNER), self.spec.candidates)
        return MoveClassifier(
            classifier,
            self.fallback_moves,
            self.labeller.label_slot_count,
            self.normalisation.min_option_count,
        )

    @property
    def decoder(self) -> Decoder:
        return Decoder(self.system, self.scorer, self.labeller, self.normalisation)

    @cached_property
    def extractors(self) -> dict[str, FeatureExtractor]:
        """The feature extractor of each classifier, by the classifier's key."""
        moves, labels, pruning = (
            FeatureExtractor(group, self.vocabulary, len(self.labels)) for group in self.templates
        )
        return {MOVE_CLASSIFIER: moves, HEAD_PRUNER: pruning, **dict.fromkeys(ARC_KINDS, labels)}

    def make_initial_batch(self, treebank: Treebank, single_root: Bools) -> StateBatch:
        """Return the initial states. `single_root[s]` restricts sentence `s` to one root."""
        state = make_initial_state(treebank.starts, single_root, self.system.root_last)
        return StateBatch(state, self.vocabulary.build_word_table(treebank.columns, state))

    def check_options(self, options: ParseOptions) -> None:
        super().check_options(options)
        options.require_cpu()

    def problems(
        self, treebank: Treebank, options: ParseOptions, predicted: Collection[str]
    ) -> list[Problem]:
        should_check = EXTRA_COLUMNS in self.reads and not (options.force or treebank.problems)
        if should_check and (
            error := describe_missing_column(self.templates.get_atoms(), treebank)
        ):
            raise InputError(error)
        return super().problems(treebank, options, predicted)

    def predict(
        self, treebank: Treebank, options: ParseOptions, constraints: Arcs | None
    ) -> Prediction:
        batch = self.make_initial_batch(treebank, np.full(len(treebank), self.labels.single_root))
        return self.decode_batch(treebank, batch, options, constraints)

    def decode_batch(
        self,
        treebank: Treebank,
        batch: StateBatch,
        options: ParseOptions,
        constraints: Arcs | None,
        wrap_policy: Callable[[Policy], Policy] = lambda policy: policy,
    ) -> Prediction:
        """Advance `batch` from its initial states to complete trees.

        `wrap_policy` receives the final policy, so that a caller can trace its moves.
        """
        state, width = batch.state, options.beam or self.beam
        beam_policy = margins = None
        if width > 1:
            beam_policy = make_beam_policy(self.decoder, treebank, batch, width, constraints)
        if options.confidence and all(model.has_scores for model in self.classifiers.values()):
            margins = MarginRecorder(batch)
            policy = margins.make_policy(self.scorer, self.labels.allowed, beam_policy)
        else:
            policy = beam_policy or make_greedy_policy(self.scorer, batch, self.labels.allowed)
        policy = self.labeller.wrap_policy(policy, batch, margins)
        policy = constrain_policy(policy, constraints, self.system, state, self.labels)
        run_transitions(self.system, state, wrap_policy(policy), _SENTENCES_PER_STEP)
        unlabelled_arcs = self.labeller.collect_tree_arcs(state)
        self.labeller.label_arcs(batch, unlabelled_arcs, state.label, margins)
        arcs = self.labels.decode_arcs(treebank.starts, *extract_arcs(state))
        return Prediction(arcs, margins.build_confidence_features() if margins else None)

    def predict_hypotheses(
        self, treebank: Treebank, options: ParseOptions, constraints: Arcs | None
    ) -> list[Prediction]:
        batch = self.make_initial_batch(treebank, np.full(len(treebank), self.labels.single_root))
        width = options.beam or self.beam
        hypotheses = decode_hypotheses(self.decoder, treebank, batch, width, constraints)
        return [
            Prediction(self.labels.decode_arcs(treebank.starts, heads, labels), None, scores=scores)
            for heads, labels, scores in zip(*hypotheses, strict=True)
        ]

    def facts(self) -> dict[str, Any]:
        classifiers, embeddings = self.classifiers, self.vocabulary.embeddings
        settings = {name: model.settings for name, model in classifiers.items() if model.settings}
        move_settings = settings.pop(MOVE_CLASSIFIER, {})
        return super().facts() | {
            "features": self.spec.name,
            "templates": len(self.spec.templates),
            "label_templates": len(self.spec.label_templates),
            "feature_count": sum(model.index.feature_count for model in classifiers.values()),
            "beam": self.beam,
            **({"word_vectors": len(embeddings.words)} if embeddings else {}),
            "settings": move_settings,
            **({"label_settings": settings} if settings else {}),
        }

    def stored(self) -> SerializedState:
        return super().stored() | {
            "system": SYSTEMS.make_reference(type(self.system)),
            "spec": {"name": self.spec.name, "settings": self.spec.to_settings()},
            "vocabulary": self.vocabulary.stored(),
            "fallbacks": self.fallback_moves,
            "beam": self.beam,
            "scale": self.normalisation.scale,
            "classifiers": {name: model.stored() for name, model in self.classifiers.items()},
        }

    @classmethod
    def restore(cls, stored: SerializedState, trusted: Collection[str]) -> Self:
        system = SYSTEMS.resolve_reference(stored["system"], trusted)()
        spec = with_settings(FeatureSpec(str(stored["spec"]["name"])), stored["spec"]["settings"])
        tag_column, scale = stored["checks"]["tag_column"], stored["scale"]
        require(
            tag_column in ("upos", "xpos"),
            f"tag_column must be 'upos' or 'xpos', got {tag_column!r:.60}",
        )
        templates = spec.parse_templates(system, tag_column)
        vocabulary = Vocabulary.restore(templates.get_atoms(), stored["vocabulary"])
        fallback_moves = validate_array("fallbacks", stored["fallbacks"], np.int32)
        move_count = len(system.moves)
        require(
            sorted(fallback_moves) == [*range(move_count)],
            f"fallbacks must be a permutation of range({move_count}), got {fallback_moves}",
        )
        require(
            scale is None or 0 < scale < 1e9,
            f"scale must be None or between 0 and 1e9, got {scale!r:.60}",
        )
        check_beam(stored["beam"] or 0)
        normalisation = GlobalNormalisation() if scale is None else LocalNormalisation(float(scale))
        parser = cls(
            **cls.restore_fields(stored, vocabulary.columns),
            system=system,
            spec=spec,
            templates=templates,
            vocabulary=vocabulary,
            fallback_moves=fallback_moves,
            normalisation=normalisation,
            beam=stored["beam"],
        )
        outcome_counts = dict.fromkeys(ARC_KINDS, len(parser.labels)) | {
            MOVE_CLASSIFIER: 2
            if system.ranks_heads
            else move_count * parser.labeller.label_slot_count,
            HEAD_PRUNER: 2,
        }
        classifiers = {
            name: FittedClassifier.restore(
                state, parser.extractors[name], outcome_counts[name], trusted
            )
            for name, state in stored["classifiers"].items()
        }
        return replace(parser, classifiers=classifiers)
