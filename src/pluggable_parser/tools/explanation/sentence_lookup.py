"""Find the sentence to explain, and build an untrained parser for it."""

from dataclasses import replace

import numpy as np

from pluggable_parser.errors import InputError
from pluggable_parser.stages.columns import resolve_columns
from pluggable_parser.stages.input_checks import InputChecks
from pluggable_parser.stages.options import TrainingConfig
from pluggable_parser.stages.transition_parser.decoding.transition_parser import TransitionParser
from pluggable_parser.stages.transition_parser.training.oracle import (
    TrainingTrees,
    initialize_parser,
)
from pluggable_parser.stages.transition_parser.training.trainers import ImitationTrainer
from pluggable_parser.treebank.corpus import ALL_COLUMNS, MAX_SENTENCE_WORDS, Treebank
from pluggable_parser.treebank.partial_annotation import find_missing_arcs
from pluggable_parser.treebank.sources import Source, iter_treebank_chunks
from pluggable_parser.treebank.validation import filter_valid_trees


def find_sentence(
    source: Source, number: int, format: str, encoding: str
) -> tuple[Treebank, Treebank]:
    """Return sentence `number` (from 1) of `source`, and its chunk. Later chunks are not read."""
    sentence_offset = 0
    for chunk in iter_treebank_chunks(source, ALL_COLUMNS, format, encoding):
        if sentence_offset < number <= sentence_offset + len(chunk):
            index = number - sentence_offset - 1
            problems = [
                problem._replace(sentence=0)
                for problem in chunk.problems
                if problem.sentence == index
            ]
            return replace(chunk.select_sentences(np.array([index])), problems=problems), chunk
        sentence_offset += len(chunk)
    raise InputError(
        f"sentence number {number} is out of range: the treebank has {sentence_offset:,} sentences"
    )


def require_complete_tree(sentence: Treebank, max_words: int = MAX_SENTENCE_WORDS) -> Treebank:
    """Return `sentence`, raising `InputError` unless it is a valid tree with every HEAD given."""
    tree = filter_valid_trees(sentence, max_words)
    if (is_head_missing := find_missing_arcs(tree).heads).any():
        raise InputError(
            f"{tree.get_location(int(is_head_missing.argmax()))}: "
            "the oracle requires a HEAD for every word"
        )
    return tree


def build_untrained_parser(
    source: Source, number: int, config: TrainingConfig
) -> tuple[TransitionParser, TrainingTrees]:
    """Return a parser whose vocabulary comes from sentence `number`, and that sentence's tree."""
    trainer = ImitationTrainer(config)
    system = trainer.system
    sentence, chunk = find_sentence(source, number, config.format, config.encoding)
    usable_columns, tag_column = resolve_columns(chunk, config.columns)
    tree = require_complete_tree(sentence, system.max_words)
    spec = trainer.spec.filter_by_columns(system, usable_columns, tag_column)
    spec = spec.remove_cluster_templates(system)
    checks = InputChecks.from_treebank(tree, usable_columns, tag_column)
    return initialize_parser(tree, system, spec, checks, config.pseudo_projective)
