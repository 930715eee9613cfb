"""Score each arc of a treebank by the votes of cross-validated parsers.

Each parser parses the held-out sentences without constraints and, if its system supports it, again
with most of the other arcs fixed. A word is much easier to attach when its neighbours' arcs are
known, so fewer parser errors are then mistaken for annotation errors.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pluggable_parser.core.arrays import Array, Bools
from pluggable_parser.pipeline.cross_validation import (
    ParseWithFeatures,
    concatenate_parses,
    iter_fold_jobs,
    parse_with_features,
)
from pluggable_parser.pipeline.training import make_trainer
from pluggable_parser.stages.options import TrainingConfig
from pluggable_parser.stages.stage import TrainingJob
from pluggable_parser.stages.transition_parser.decoding.calibration import Calibration
from pluggable_parser.stages.transition_parser.decoding.constraints import get_arc_constraints
from pluggable_parser.stages.transition_parser.decoding.n_best import gather_arcs
from pluggable_parser.stages.transition_parser.decoding.parsing_stage import ParsingStage
from pluggable_parser.stages.transition_parser.training.completion import complete_partial_trees
from pluggable_parser.stages.transition_parser.training.trainers import ParserTrainer
from pluggable_parser.tools.annotation.error_scores import ErrorScores, sample_donors
from pluggable_parser.tools.annotation.surprisal import compute_arc_surprisal
from pluggable_parser.treebank.corpus import EMPTY, NO_HEAD, Arcs, Column, Treebank
from pluggable_parser.treebank.partial_annotation import find_missing_arcs

_ENSEMBLE_SYSTEMS = ("arc-eager", "arc-standard")
_FOLD_COUNT = 4
_SURPRISAL_WEIGHT = 0.05  # added to the vote score for each nat of surprisal
_MASK_STRIDE = 4  # each constrained parse predicts the arc of every fourth word
_SIMULATED_ERROR_RATE = 0.03  # of each corrupted copy; a higher rate would distort the surprisal
_SIMULATED_ERROR_COUNT = 3000
_MAX_CORRUPTED_COPY_COUNT = 20


def score_arc_errors(
    config: TrainingConfig, job: TrainingJob, helper: Treebank | None
) -> ErrorScores:
    """Return a suggested arc and an error score for each word of `job.treebank`.

    `helper` is added to the training data of every fold.
    """
    parser_config = replace(
        config, pipeline=False, tagger=None, tagger_features=None, settings=config.parser_settings
    )
    trainers = _make_trainers(parser_config)
    parses_by_fold = []
    with job.progress.track_task("Cross-validating", _FOLD_COUNT * len(trainers)) as advance:
        for fold_job, held_out in iter_fold_jobs(job, helper, _FOLD_COUNT):
            completed_job = complete_partial_trees(fold_job, config.seed)
            parses = []
            for trainer in trainers:
                parses += _parse_held_out(trainer.train(completed_job), held_out, trainer.config)
                advance(1)
            parses_by_fold.append(parses)
    gold = job.treebank
    parses = [concatenate_parses(fold_parses) for fold_parses in zip(*parses_by_fold, strict=True)]
    votes = [arcs for arcs, _ in parses]
    confidence = np.array(
        [Calibration.fit(gold, *parse).predict_confidence(gold, *parse) for parse in parses]
    )

    def score_arcs(trees: Treebank) -> tuple[Arcs, Array]:
        suggested, scores = _score_votes(trees, votes, confidence)
        bonus = _SURPRISAL_WEIGHT * compute_arc_surprisal(trees, job.tag_column)
        return suggested, np.where(scores > 0, scores + bonus, 0)

    suggested, scores = score_arcs(gold)
    simulated_scores = [
        score_arcs(trees)[1][is_corrupted]
        for trees, is_corrupted in _iter_corrupted_copies(gold, job.tag_column, config.seed)
    ]
    return ErrorScores(
        "deprel",
        suggested.labels,
        suggested.heads,
        scores,
        np.concatenate(simulated_scores),
        int((gold.heads != NO_HEAD).sum()),
    )


def _iter_corrupted_copies(
    gold: Treebank, tag_column: str, seed: int
) -> Iterator[tuple[Treebank, Bools]]:
    """Yield copies of `gold` with simulated errors, each with the mask of its corrupted words.

    A corrupted word gets the label, or the relative head position, of another word with its tag.
    The parses need not be repeated: each word was parsed without its own annotation.
    """
    rng = np.random.default_rng(seed)
    tags, labels = gold.columns[tag_column].codes, gold.columns["deprel"]
    error_count = int(np.ceil(_SIMULATED_ERROR_RATE * gold.word_count))
    copy_count = min(1 + _SIMULATED_ERROR_COUNT // error_count, _MAX_CORRUPTED_COPY_COUNT)
    is_eligible = (gold.heads > 0) & ~find_missing_arcs(gold).labels
    for _ in range(copy_count):
        donors = sample_donors(tags, rng)
        heads = gold.positions + (gold.heads - gold.positions)[donors]
        is_new_head = (heads != gold.heads) & (heads > 0)
        is_new_head &= heads <= gold.lengths[gold.sentence_indices]
        changes_head = rng.random(gold.word_count) < 0.5
        is_changed = np.where(changes_head, is_new_head, labels.codes[donors] != labels.codes)
        candidates = np.flatnonzero(is_changed & is_eligible & is_eligible[donors])
        is_corrupted = np.zeros(gold.word_count, bool)
        is_corrupted[rng.permutation(candidates)[:error_count]] = True
        codes = np.where(is_corrupted & ~changes_head, labels.codes[donors], labels.codes)
        heads = np.where(is_corrupted & changes_head, heads, gold.heads)
        yield gold.with_arcs(Arcs(heads, Column(codes, labels.values))), is_corrupted


def _make_trainers(config: TrainingConfig) -> list[ParserTrainer]:
    """Return a trainer per ensemble system, or one trainer if `config` is specific to a system.

    Different transition systems make different errors, which makes their votes more informative.
    """
    trainer = make_trainer(config)
    if config.system or config.features or config.explore or trainer.systems:
        return [trainer]
    return [make_trainer(replace(config, system=system)) for system in _ENSEMBLE_SYSTEMS]


def _parse_held_out(
    parser: ParsingStage, sentences: Treebank, config: TrainingConfig
) -> list[ParseWithFeatures]:
    """Return the unconstrained parse of `sentences` and, if possible, a constrained one."""
    parses = [parse_with_features(parser, sentences, config.device)]
    if config.system in ("arc-eager", "left-to-right"):  # these use constraints while decoding
        parses.append(_parse_with_constraints(parser, sentences, config.device))
    return parses


def _parse_with_constraints(
    parser: ParsingStage, sentences: Treebank, device: str
) -> ParseWithFeatures:
    """Predict each word's arc with most other arcs fixed, in `_MASK_STRIDE` passes."""
    pass_indices = sentences.positions % _MASK_STRIDE
    labels = sentences.columns["deprel"]
    blank = Column(np.zeros_like(pass_indices), [EMPTY])
    parses = []
    for pass_index in range(_MASK_STRIDE):
        is_masked = pass_indices == pass_index
        known_arcs = Arcs(
            np.where(is_masked, np.int32(NO_HEAD), sentences.heads),
            labels.with_cells(blank, is_masked),
        )
        constraints = get_arc_constraints(sentences.with_arcs(known_arcs), parser.labels)
        parses.append(parse_with_features(parser, sentences, device, constraints))
    features = np.array([pass_features for _, pass_features in parses])[
        pass_indices, np.arange(len(pass_indices))
    ]
    return gather_arcs([arcs for arcs, _ in parses], pass_indices), features


def _score_votes(gold: Treebank, parses: list[Arcs], confidence: Array) -> tuple[Arcs, Array]:
    """Return each word's alternative arc with the most support in `parses`, and its score.

    The score is the total `confidence` of the parses that chose it, minus that of the parses that
    chose the arc in `gold`, divided by the number of parses.
    """
    label_names = Column.of([name for arcs in parses for name in arcs.labels.values])
    heads = np.array([arcs.heads for arcs in parses])  # [parser, word]
    labels = np.array([arcs.labels.get_codes_in(label_names) for arcs in parses])
    gold_labels = gold.columns["deprel"].get_codes_in(label_names)
    missing = find_missing_arcs(gold)
    agrees_with_gold = (heads == gold.heads) & (
        (labels == gold_labels) | ~gold.columns["deprel"].is_filled()
    )
    # [parser, parser, word]. Parsers that propose the same new head agree, whatever their labels.
    parsers_agree = (heads == heads[:, None]) & (
        (labels == labels[:, None]) | (heads != gold.heads)
    )
    support: Array = (parsers_agree * confidence).sum(axis=1) * ~agrees_with_gold
    best = support.argmax(axis=0), np.arange(gold.word_count)
    scores = (support[best] - (agrees_with_gold * confidence).sum(axis=0)) / len(parses)
    return Arcs(heads[best], Column(labels[best], label_names.values)), scores * ~missing.heads
