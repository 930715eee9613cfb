"""Cross-validation: parse each sentence with a model that was not trained on it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pluggable_parser.core.arrays import Floats
from pluggable_parser.errors import InputError, UserError
from pluggable_parser.pipeline.training_data import append_helper
from pluggable_parser.stages.options import ParseOptions
from pluggable_parser.stages.stage import TrainingJob
from pluggable_parser.stages.transition_parser.decoding.parsing_stage import ParsingStage
from pluggable_parser.treebank.corpus import Arcs, Treebank, concatenate_columns
from pluggable_parser.treebank.splitting import split_folds

# Predicted arcs, and the features from which each arc's confidence is computed.
ParseWithFeatures = tuple[Arcs, Floats]


def iter_fold_jobs(
    job: TrainingJob, helper: Treebank | None, count: int
) -> Iterator[tuple[TrainingJob, Treebank]]:
    """Yield the job and held-out sentences of `count` folds. Each job has all of `helper`."""
    trees = job.treebank
    if len(splits := split_folds(trees, count)) < 2:
        raise InputError(
            "cross-validation requires at least two annotated sentences, "
            f"got {np.count_nonzero(trees.count_by_sentence(trees.heads >= 0))}"
        )
    for split in splits:
        train, held_out = split.split_treebank(trees)
        treebank = append_helper(train, helper)
        fold_job = replace(job, treebank=treebank, dev=None, checkpoint=None, is_final=False)
        fold_job = replace(fold_job, helper_sentence_count=len(treebank) - len(train))
        yield fold_job, held_out


def parse_with_features(
    parser: ParsingStage, sentences: Treebank, device: str, fixed_arcs: Arcs | None = None
) -> ParseWithFeatures:
    """Parse `sentences`, retaining `fixed_arcs`, and return the confidence features too."""
    words = parser.checks.normalize_tag_case(sentences.with_blank_columns(parser.word_columns))
    arcs, features, *_ = parser.predict(
        words, ParseOptions(confidence=True, device=device), fixed_arcs
    )
    if features is None:
        raise UserError(
            "confidence requires a classifier that returns scores, "
            "but this one has neither decision_function nor predict_proba"
        )
    return arcs, features


def concatenate_parses(parses: Sequence[ParseWithFeatures]) -> ParseWithFeatures:
    """Concatenate `parses`, the results of `parse_with_features` for consecutive folds."""
    heads = np.concatenate([arcs.heads for arcs, _ in parses])
    labels = concatenate_columns([arcs.labels for arcs, _ in parses])
    return Arcs(heads, labels), np.concatenate([features for _, features in parses])
