"""The base classes of parser trainers, and the trainers for imitation and the perceptron."""

import logging
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from pluggable_parser.classifiers.conformance import check_savable
from pluggable_parser.classifiers.learners.linearsvm import LinearSVM
from pluggable_parser.classifiers.linear import LinearScorer
from pluggable_parser.classifiers.protocol import (
    check_required_methods,
    get_parameter_defaults,
    get_vector_size,
    make_classifier,
)
from pluggable_parser.core.arrays import Ints
from pluggable_parser.core.parameters import check_number
from pluggable_parser.errors import InputError, UserError
from pluggable_parser.features.extraction import StateBatch
from pluggable_parser.features.spec import infer_system_name, load_spec
from pluggable_parser.stages.columns import describe_missing_column
from pluggable_parser.stages.fitted_classifier import FittedClassifier
from pluggable_parser.stages.input_checks import InputChecks
from pluggable_parser.stages.options import TrainingConfig
from pluggable_parser.stages.stage import Trainer, TrainingJob
from pluggable_parser.stages.transition_parser.decoding.normalisation import (
    GlobalNormalisation,
    LocalNormalisation,
    Normalisation,
)
from pluggable_parser.stages.transition_parser.decoding.parsing_stage import ParsingStage
from pluggable_parser.stages.transition_parser.decoding.transition_parser import (
    HEAD_PRUNER,
    MOVE_CLASSIFIER,
    TransitionParser,
)
from pluggable_parser.stages.transition_parser.training.examples import ExampleCollector
from pluggable_parser.stages.transition_parser.training.exploration import (
    collect_exploration_examples,
)
from pluggable_parser.stages.transition_parser.training.imitation import (
    collect_examples,
    fit_parser,
)
from pluggable_parser.stages.transition_parser.training.oracle import (
    TrainingTrees,
    initialize_parser,
)
from pluggable_parser.stages.transition_parser.training.perceptron import (
    train_structured_perceptron,
)
from pluggable_parser.transitions import DEFAULT_SYSTEM, make_system
from pluggable_parser.transitions.pseudo_projective import check_encoding
from pluggable_parser.transitions.system import LegalMoves

# Options of `train` that the perceptron and the pointer network also accept as settings.
_SHARED_OPTIONS = ("beam", "device", "vectors")

ExampleCollectors = dict[str, ExampleCollector]
FitFunction = Callable[[TrainingJob, InputChecks], ParsingStage]

logger = logging.getLogger(__name__)
_MIN_FEATURE_COUNT = 5  # for a rarer feature, the proportion of gold heads is unreliable
_SMOOTHING = 10


class ParserTrainer(Trainer):
    """Trains a `ParsingStage`. In its `config`, the system, spec and beam defaults are resolved."""

    systems: ClassVar[tuple[str, ...]] = ()  # if it has its own, instead of transition systems
    settings_class: ClassVar[type | None] = None  # receives `--set`, instead of a classifier
    can_explore: ClassVar[bool] = False
    can_warm_start: ClassVar[bool] = False  # from a model of the same trainer, with `--from`

    def __init__(self, config: TrainingConfig) -> None:
        check_encoding(config.pseudo_projective)
        if config.explore and not self.can_explore:
            raise UserError(
                "--explore requires an online classifier (one update per move), "
                f"got --classifier {config.classifier}"
            )
        if config.from_model is not None and not self.can_warm_start:
            raise UserError(
                "--from applies only to the pointer network; pass --classifier pointer. "
                "Other classifiers train in seconds, so retrain them on the old and the new "
                "treebank together"
            )
        self.learner, config = _make_learner(config, self.settings_class)
        super().__init__(config)

    def make_custom_text_trainers(self) -> list[Trainer] | None:
        """Return the trainers of the stages before the parser, or None for the defaults."""
        return None

    def get_trusted_names(self) -> list[str]:
        """Return the plug-ins that the user has named, which a `--from` model may load."""
        return []

    @abstractmethod
    def plan_training(self, job: TrainingJob) -> tuple[list[str], FitFunction]:
        """Return the columns of `job` that the parser will read, and a function that fits it."""

    def train(self, job: TrainingJob) -> ParsingStage:
        """Fit the parser, and calibrate it on `job.dev` if there is a dev set."""
        columns, fit_stage = self.plan_training(job)
        checks = InputChecks.from_treebank(job.treebank, columns, job.tag_column)
        if job.dev is None:
            return fit_stage(job, checks)
        dev = checks.normalize_tag_case(job.dev)
        checks.validate_treebank(dev)
        stage = fit_stage(replace(job, dev=dev), checks)
        return stage.calibrate_confidence(dev, self.config.device)


class TransitionTrainer(ParserTrainer):
    """Trains a `TransitionParser`, with any transition system and feature spec."""

    normalisation: ClassVar[Normalisation] = LocalNormalisation()

    def __init__(self, config: TrainingConfig) -> None:
        config.require_cpu()
        super().__init__(config)
        features = config.features or get_default_spec_name(self.learner)
        system = config.system or infer_system_name(features) or DEFAULT_SYSTEM
        self.config = replace(self.config, system=system, features=features)
        self.system = make_system(system)
        self.spec = load_spec(features, self.system, system)
        self.max_words = self.system.max_words

    @abstractmethod
    def fit(
        self,
        parser: TransitionParser,
        trees: TrainingTrees,
        examples: ExampleCollectors,
        job: TrainingJob,
    ) -> TransitionParser:
        """Return a trained copy of `parser`, given the oracle's `examples`."""

    def plan_training(self, job: TrainingJob) -> tuple[list[str], FitFunction]:
        spec = self.spec.filter_by_columns(
            self.system, job.columns, job.tag_column, not job.is_final
        )
        spec = spec if job.embeddings else spec.remove_cluster_templates(self.system)
        templates, config = spec.parse_templates(self.system, job.tag_column), self.config
        columns = templates.get_columns()
        if error := describe_missing_column(templates.get_atoms(), job.treebank):
            raise InputError(error)
        logger.log(
            logging.INFO if job.is_final else logging.DEBUG,
            "System %s, spec %s, columns %s%s.",
            config.system,
            spec.name,
            ", ".join(columns),
            f" (the tag is {job.tag_column})" if job.tag_column in columns else "",
        )

        def fit_stage(job: TrainingJob, checks: InputChecks) -> TransitionParser:
            embeddings = job.make_embeddings(templates.get_atoms(), get_vector_size(self.learner))
            if job.embeddings and not embeddings and job.is_final and not config.pipeline:
                raise UserError(
                    f"the spec {spec.name} reads no word vectors, so --vectors has no effect; "
                    "add a template such as s0.cluster64"
                )
            parser, trees = initialize_parser(
                job.treebank, self.system, spec, checks, config.pseudo_projective, embeddings
            )
            trees = trees._replace(imputed=job.imputed)
            parser = replace(parser, normalisation=self.normalisation, beam=config.beam or 1)
            with job.progress.track_task("Following the oracle"):
                parser, examples = collect_examples(_fit_head_pruner(parser, trees), trees)
            return self.fit(parser, trees, examples, job)

        return columns, fit_stage


class ImitationTrainer(TransitionTrainer):
    """Fits any classifier to the oracle's moves and, with `explore`, to states after errors."""

    can_explore = True

    def __init__(self, config: TrainingConfig) -> None:
        super().__init__(config)
        check_required_methods(self.learner)
        get_vector_size(self.learner)  # raises if the size is invalid
        if config.explore and (self.system.ranks_heads or not self.system.has_dynamic_oracle()):
            raise UserError(
                f"--explore requires a dynamic oracle, which {self.config.system} lacks"
            )

    def check_savable(self) -> None:
        check_savable(self.learner)

    def fit(
        self,
        parser: TransitionParser,
        trees: TrainingTrees,
        examples: ExampleCollectors,
        job: TrainingJob,
    ) -> TransitionParser:
        seed, rng = self.config.seed, np.random.default_rng(self.config.seed)
        move_examples = examples[MOVE_CLASSIFIER]
        for _ in range(self.config.explore if move_examples else 0):
            # A classifier makes very few errors on its own training sentences, so each half of the
            # treebank is parsed by a classifier that was trained on the other half.
            is_first_half = rng.permutation(len(job.treebank)) % 2 == 0
            for train_mask in is_first_half, ~is_first_half:
                subsets = {
                    name: collector.select_sentences(train_mask)
                    for name, collector in examples.items()
                }
                fold_parser = fit_parser(parser, subsets, self.learner, seed, job)
                with job.progress.track_task("Exploring"):
                    collect_exploration_examples(fold_parser, trees, ~train_mask, move_examples)
        return fit_parser(parser, examples, self.learner, seed, job)


@dataclass(frozen=True)
class Perceptron:
    """An averaged perceptron, trained on whole sequences of moves with beam search.

    It is initialised with the weights of `linearsvm`, which also labels the arcs.

    Attributes:
        beam: The beam width in training, and the model's default width in parsing.
        epochs: The number of passes over the treebank.
    """

    beam: int = 8
    epochs: int = 8


class PerceptronTrainer(TransitionTrainer):
    """Fits a linear SVM by imitation, then continues from its weights with the perceptron."""

    settings_class = Perceptron
    normalisation = GlobalNormalisation()

    def __init__(self, config: TrainingConfig) -> None:
        super().__init__(config)
        check_number("epochs", self.learner.epochs, 0, integer=True)

    def fit(
        self,
        parser: TransitionParser,
        trees: TrainingTrees,
        examples: ExampleCollectors,
        job: TrainingJob,
    ) -> TransitionParser:
        parser = fit_parser(parser, examples, LinearSVM(), self.config.seed, job)
        return train_structured_perceptron(
            parser, trees, self.learner.epochs, self.config.seed, job.progress
        )


def get_default_spec_name(classifier: Any) -> str:
    """Return the name of the feature spec that `classifier` uses without `--features`."""
    return "compact" if getattr(classifier, "compact", False) else "default"


def _make_learner(
    config: TrainingConfig, settings_class: type | None
) -> tuple[Any, TrainingConfig]:
    """Return the learner, and a `config` that agrees with it on `_SHARED_OPTIONS`.

    An option that is not at its default overrides the setting of the same name.
    """
    if settings_class is None:
        return make_classifier(config.classifier, config.parser_settings), config
    names = [name for name in _SHARED_OPTIONS if name in get_parameter_defaults(settings_class)]
    options = {
        name: value
        for name in names
        if (value := getattr(config, name)) != getattr(TrainingConfig, name)
    }
    learner = make_classifier(settings_class, config.parser_settings | options)
    return learner, replace(config, **{name: getattr(learner, name) for name in names})


def _fit_head_pruner(parser: TransitionParser, trees: TrainingTrees) -> TransitionParser:
    """Return `parser` with a head pruner, if its spec has pruning templates.

    A feature's weight is the smoothed log of `P(head | feature) / P(head)`.
    """
    candidates = ExampleCollector(parser.extractors[HEAD_PRUNER], _MIN_FEATURE_COUNT)
    if trees.imputed:
        candidates.exclude_dependents(trees.treebank, trees.imputed.heads)

    def add_candidates(
        batch: StateBatch, sentences: Ints, legal_moves: LegalMoves, moves: Ints, labels: Ints
    ) -> None:
        rows, outcomes = parser.scorer.make_examples(batch, sentences, legal_moves, moves, labels)
        candidates.add_examples(batch, rows, outcomes)

    if parser.spec.pruning_templates:
        trees.follow_oracle(parser, add_candidates)
    if not candidates:
        return parser
    index, (ids, is_head, *_), _ = candidates.index_examples()
    id_count = index.feature_count + 1  # id 0 is no feature
    candidate_counts = sum(np.bincount(column, minlength=id_count)[1:] for column in ids.T)
    head_counts = np.bincount(ids[is_head == 1].ravel(), minlength=id_count)[1:]
    weights = np.log((head_counts / is_head.mean() + _SMOOTHING) / (candidate_counts + _SMOOTHING))
    scorer = LinearScorer(weights[:, None], np.zeros(1))
    pruner = FittedClassifier(candidates.extractor, index, scorer, np.ones(1, np.int32), {})
    return replace(parser, classifiers={HEAD_PRUNER: pruner})
