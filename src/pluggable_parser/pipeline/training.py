"""`train`: build a `Parser` from a treebank and a configuration."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from pluggable_parser.classifiers import CLASSIFIERS
from pluggable_parser.core.files import PathLike
from pluggable_parser.core.parallel.workers import resolve_job_count, run_in_background
from pluggable_parser.core.progress import Progress
from pluggable_parser.core.registry import import_class
from pluggable_parser.evaluation.scores import evaluate, score_arcs
from pluggable_parser.features.embeddings import EmbeddingBuilder
from pluggable_parser.features.vectors import WordVectors
from pluggable_parser.pipeline.cross_validation import (
    concatenate_parses,
    iter_fold_jobs,
    parse_with_features,
)
from pluggable_parser.pipeline.model_reader import read_model
from pluggable_parser.pipeline.option_docs import document_options
from pluggable_parser.pipeline.parser import Parser
from pluggable_parser.pipeline.storage import provenance
from pluggable_parser.pipeline.training_data import (
    TrainingDataReader,
    append_helper,
    describe_size,
    remove_dev_overlap,
)
from pluggable_parser.stages.columns import parse_column_names, resolve_columns
from pluggable_parser.stages.options import ParseOptions, TrainingConfig
from pluggable_parser.stages.stage import Stage, Trainer, TrainingJob, apply_stage
from pluggable_parser.stages.transition_parser.decoding.calibration import Calibration
from pluggable_parser.stages.transition_parser.decoding.parsing_stage import ParsingStage
from pluggable_parser.stages.transition_parser.training.completion import complete_partial_trees
from pluggable_parser.stages.transition_parser.training.trainers import (
    ImitationTrainer,
    ParserTrainer,
)
from pluggable_parser.treebank.corpus import Arcs, Column, Treebank
from pluggable_parser.treebank.sources import Source

# Values of `classifier` that have their own training algorithm.
TRAINERS = {
    "perceptron": "pluggable_parser.stages.transition_parser.training.trainers:PerceptronTrainer",
    "pointer": "pluggable_parser.stages.neural.training.trainer:PointerTrainer",
}
_CALIBRATION_FOLD_COUNT = 5

logger = logging.getLogger(__name__)


@document_options(TrainingConfig)
def train(
    treebank: Source,
    *,
    config: TrainingConfig | Mapping[str, Any] | PathLike | None = None,
    dev: Source | None = None,
    helper: Source | None = None,
    jobs: int | None = None,
    savable: bool = True,
    checkpoint: PathLike | None = None,
    progress: bool = False,
    **options: Any,
) -> Parser:
    """Train a parser.

    The training options are the fields of `pp.TrainingConfig`:

    {options}

    Args:
        treebank: The training trees: a path, a name such as `ud:en_ewt`, an open file, a list of
            those, or sentences.
        config: The training options as a `pp.TrainingConfig`, a dict or the path of a TOML file.
        dev: Held-out trees, on which confidence is calibrated. Their scores are in `info["dev"]`.
        helper: Additional training trees that are never held out, such as those of a related
            language or those that another model has labelled.
        jobs: The number of cores to use; by default, all. It does not change the model.
        savable: Whether to check, before training, that a model with this classifier can be saved.
        checkpoint: A file in which the pointer network saves its state, to resume from.
        progress: Whether to show progress bars.
        **options: Training options, which override those in `config`.

    Returns:
        The trained `pp.Parser`.

    Raises:
        InputError: If the data cannot be read, or is invalid and `skip_invalid` is not set.
        SpecError: If the feature specification is invalid.
        ModelError: If `savable` is set and the classifier cannot be serialised.
        UserError: If an option is unknown or invalid.

    Example:
        >>> import pluggable_parser as pp
        >>> from pluggable_parser import sample
        >>> pp.train(sample.TRAIN, classifier="logistic", system="swap", sentences=30)
        <Parser: logistic, swap>
    """
    trainer = make_trainer(TrainingConfig.from_options(config, **options))
    config, job_count, reporter = trainer.config, resolve_job_count(jobs), Progress(progress)
    text_trainers = make_text_trainers(trainer)
    if savable:
        for stage_trainer in [trainer, *text_trainers[:1]]:
            stage_trainer.check_savable()
    initial_stage = load_initial_stage(trainer)
    reader = TrainingDataReader(config, trainer.max_words)

    with reporter.track_task("Reading"):
        all_trees, gold, helper_trees, dev_trees = reader.read_training_data(treebank, dev, helper)
        trees = append_helper(gold, helper_trees)
        dev_trees = dev_trees and remove_dev_overlap(dev_trees, trees)
    columns, tag_column = resolve_columns(gold, config.columns)
    job = TrainingJob(
        trees,
        dev_trees,
        columns,
        tag_column,
        job_count,
        reporter,
        Path(checkpoint) if checkpoint else None,
        initial_stage,
        helper_sentence_count=len(trees) - len(gold),
    )
    job = attach_word_vectors(job, trainer)
    logger.info("Training on %s.", describe_size(trees))
    text_stages, parsing_stage = _train_stages(text_trainers, trainer, job)
    if scores := parsing_stage.dev_scores:
        logger.info("Dev: UAS %.2f, LAS %.2f (ud scheme).", scores["uas"], scores["las"])
    if config.calibrate:
        taggers = text_trainers[1:]  # held-out sentences need no segmenter
        gold_job = replace(job, treebank=gold, helper_sentence_count=0)
        parsing_stage = _calibrate_stage(parsing_stage, taggers, trainer, gold_job, helper_trees)

    sources = filter(None, [all_trees, helper_trees, dev_trees])
    file_names = [name for source in sources for name in source.files.values]
    tagger = text_trainers[0].learner if text_trainers else None
    metadata = provenance.describe_training(trainer, tagger) | {
        "tag_column": tag_column,
        "sentences": len(trees),
        "words": trees.word_count,
        "files": provenance.describe_files(file_names),
        **provenance.describe_ud_sources(file_names),
        "versions": provenance.get_library_versions(),
    }
    return Parser((*text_stages, parsing_stage), metadata)


def _train_stages(
    text_trainers: list[Trainer], trainer: ParserTrainer, job: TrainingJob
) -> tuple[list[Stage], ParsingStage]:
    """Return the trained stages that precede the parser, and the parser."""
    config, gold_dev = trainer.config, job.dev
    stages: list[Stage] = []
    if config.pipeline:
        stages, job = _train_text_stages(text_trainers, job, config.seed)
    # The parser is scored and calibrated on the predicted tags and lemmas that it will receive.
    dev = gold_dev and _retag_sentences(stages, gold_dev)
    job = complete_partial_trees(replace(job, dev=dev), config.seed)
    if any(job.tag_column in stage.fills for stage in stages):
        from pluggable_parser.stages.text.tag_augmentation import add_retagged_copies

        job = add_retagged_copies(job, config)
    parser = trainer.train(job)
    if config.pipeline and gold_dev and dev:
        # The trainer scored only the trees; add the scores of the tags and lemmas.
        parsed = apply_stage(
            parser, dev.with_blank_columns(parser.word_columns), ParseOptions(device=config.device)
        )
        parsed = parsed.with_columns(form=gold_dev.columns["form"])
        parser = replace(parser, dev_scores=asdict(evaluate(gold_dev, parsed)))
    return stages, parser


def _train_text_stages(
    trainers: list[Trainer], job: TrainingJob, seed: int
) -> tuple[list[Stage], TrainingJob]:
    """Return the stages before the parser, and `job` with the forms that the parser will read.

    The trainers run on threads if they can. Each distributes its own fits among processes.
    """
    from pluggable_parser.stages.text.form_normalizer import FormNormalizer
    from pluggable_parser.stages.text.text_trainers import SegmenterTrainer
    from pluggable_parser.stages.text.token_augmentation import add_class_examples

    normalizer = FormNormalizer.fit(job.treebank)
    surface_job = replace(job, treebank=add_class_examples(job.treebank, seed))
    job = replace(job, treebank=normalizer.normalize_training_data(surface_job.treebank))
    # The segmenter precedes the normaliser, and so learns from the original forms.
    segmenter_count = sum(isinstance(trainer, SegmenterTrainer) for trainer in trainers)
    tasks = [
        partial(trainer.train, surface_job if index < segmenter_count else job)
        for index, trainer in enumerate(trainers)
        if trainer.can_train(job)
    ]
    is_concurrent = job.jobs > 1 and all(trainer.is_thread_safe for trainer in trainers)
    stages = [
        get_stage() for get_stage in ([*map(run_in_background, tasks)] if is_concurrent else tasks)
    ]
    stages.insert(segmenter_count, normalizer)
    return stages, job


def _retag_sentences(stages: list[Stage], sentences: Treebank) -> Treebank:
    """Replace the columns of `sentences` that `stages` fill with their predictions."""
    for stage in stages:
        sentences = apply_stage(stage, sentences.with_blank_columns(stage.fills), ParseOptions())
    return sentences


def _calibrate_stage(
    parser: ParsingStage,
    taggers: list[Trainer],
    trainer: ParserTrainer,
    job: TrainingJob,
    helper: Treebank | None,
) -> ParsingStage:
    """Return `parser` with a confidence calibration fitted by cross-validation on `job`."""
    parses = []
    for fold_job, held_out in iter_fold_jobs(job, helper, _CALIBRATION_FOLD_COUNT):
        stages, fold_parser = _train_stages(taggers, trainer, fold_job)
        retagged = _retag_sentences(stages, held_out)
        parses.append(parse_with_features(fold_parser, retagged, trainer.config.device))
    (heads, labels), features = concatenate_parses(parses)
    scores, label_names = score_arcs(job.treebank, Arcs(heads, labels)), parser.labels.names
    logger.info("Cross-validated: UAS %.2f, LAS %.2f (ud scheme).", scores.uas, scores.las)
    arcs = Arcs(heads, Column(labels.get_codes_in(Column.of(label_names)).clip(0), label_names))
    return replace(parser, calibration=Calibration.fit(job.treebank, arcs, features))


def attach_word_vectors(job: TrainingJob, trainer: ParserTrainer) -> TrainingJob:
    """Return `job` with the word vectors that the option `vectors` names, if any."""
    if trainer.config.vectors is None:
        return job
    with job.progress.track_task("Reading word vectors"):
        forms = job.treebank.columns["form"].strings()
        vectors = WordVectors.from_file(trainer.config.vectors, forms)
    return replace(job, embeddings=EmbeddingBuilder(vectors, trainer.config.seed))


def make_trainer(config: TrainingConfig) -> ParserTrainer:
    """Validate `config` and return the parser's trainer. No data is read."""
    if config.columns is not None:
        parse_column_names(config.columns)
    return get_trainer_class(config.classifier)(config)


def make_text_trainers(trainer: ParserTrainer) -> list[Trainer]:
    """Return the trainers of a pipeline's other stages, the segmenter's first."""
    if not trainer.config.pipeline:
        return []
    from pluggable_parser.stages.text.text_trainers import TEXT_TRAINERS

    return trainer.make_custom_text_trainers() or [cls(trainer.config) for cls in TEXT_TRAINERS]


def load_initial_stage(trainer: ParserTrainer) -> Stage | None:
    """Return the parsing stage of the model that the option `from_model` names, if any."""
    model = trainer.config.from_model
    if model is None:
        return None
    parser = model if isinstance(model, Parser) else read_model(model, trainer.get_trusted_names())
    return parser.parsing_stage


def get_trainer_class(classifier: object) -> type[ParserTrainer]:
    """Return the trainer class for `classifier`, which is a name, a class or an estimator."""
    if not isinstance(classifier, str):
        return ImitationTrainer
    if classifier in TRAINERS and classifier not in CLASSIFIERS.registered:
        return import_class(TRAINERS[classifier])
    CLASSIFIERS.find_class(classifier, extra_names=TRAINERS)  # raises if the name is unknown
    return ImitationTrainer
