"""Step 2 of training: fit classifiers that imitate the oracle.

Each step of the oracle is one example of ordinary supervised classification: the input is the
features of the state, and the target is the oracle's move. `collect_examples` stores these
examples, and `fit_parser` fits the classifiers. `decoding/greedy.py` then parses with them.

One classifier chooses moves. If the spec has label templates, up to three more choose labels: one
for each of `ARC_KINDS` (arcs from the root, leftward arcs and rightward arcs). Otherwise the move
classifier predicts the move and its label together.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pluggable_parser.core.arrays import Ints
from pluggable_parser.features.extraction import StateBatch
from pluggable_parser.stages.stage import TrainingJob
from pluggable_parser.stages.transition_parser.decoding.labellers import (
    ARC_KINDS,
    ROOT_ARCS,
    ArcsToLabel,
)
from pluggable_parser.stages.transition_parser.decoding.transition_parser import (
    MOVE_CLASSIFIER,
    TransitionParser,
)
from pluggable_parser.stages.transition_parser.training.examples import (
    ExampleCollector,
    fit_classifiers,
)
from pluggable_parser.stages.transition_parser.training.oracle import TrainingTrees
from pluggable_parser.transitions.state import NO_LABEL
from pluggable_parser.transitions.system import LegalMoves


def collect_examples(
    parser: TransitionParser, trees: TrainingTrees
) -> tuple[TransitionParser, dict[str, ExampleCollector]]:
    """Run the oracle on `trees`, and store each of its decisions as a training example.

    Returns:
        A copy of `parser` whose `fallback_moves` are sorted by frequency, and the examples of each
        classifier, by the classifier's name.
    """
    labeller = parser.labeller
    examples = _make_collectors(parser, trees)
    move_count = len(parser.system.moves)
    move_frequencies = np.zeros(move_count, np.int64)

    def record_step(
        batch: StateBatch, sentences: Ints, legal_moves: LegalMoves, moves: Ints, labels: Ints
    ) -> None:
        move_frequencies[:] += np.bincount(moves, minlength=move_count)[:move_count]
        rows, outcomes = parser.scorer.make_examples(batch, sentences, legal_moves, moves, labels)
        examples[MOVE_CLASSIFIER].add_examples(batch, rows, outcomes)
        # A label example is taken at the point where the parser will have to predict that label.
        move_labels = labeller.get_move_labels(labels)
        arcs = labeller.collect_move_arcs(batch.state, sentences, legal_moves, moves, move_labels)
        add_label_examples(batch, arcs, labels)

    def add_label_examples(batch: StateBatch, arcs: Iterable[ArcsToLabel], labels: Ints) -> None:
        for kind, rows, indices in arcs:
            arc_labels = labels[indices]
            is_allowed = parser.labels.allowed[int(kind != ROOT_ARCS), arc_labels]
            examples[kind].add_examples(batch, rows.select_rows(is_allowed), arc_labels[is_allowed])

    final_batch = trees.follow_oracle(parser, record_step)

    # `FinalLabeller` labels complete trees. Erase the gold labels, which it cannot see in parsing.
    gold_labels = final_batch.state.label.copy()
    final_batch.state.label.fill(NO_LABEL)
    add_label_examples(final_batch, labeller.collect_tree_arcs(final_batch.state), gold_labels)

    if parser.labels.allowed_on_root.sum() == 1:
        del examples[ROOT_ARCS]  # a single possible label needs no classifier
    fallback_moves = np.argsort(-move_frequencies, kind="stable").astype(np.int32)
    return replace(parser, fallback_moves=fallback_moves), examples


def fit_parser(
    parser: TransitionParser,
    examples: Mapping[str, ExampleCollector],
    classifier: Any,
    seed: int,
    job: TrainingJob,
) -> TransitionParser:
    """Fit a copy of `classifier` to each item of `examples`, and return the trained parser.

    This empties the collectors in `examples`. `job` supplies the core count and progress display.
    """
    classifiers, normalisation = dict(parser.classifiers), parser.normalisation
    for name, fitted_classifier, sample in fit_classifiers(examples, classifier, seed, job):
        classifiers[name] = fitted_classifier.drop_unused_features()
        if name == MOVE_CLASSIFIER:
            # Beam search needs the scale of the move scores. Greedy decoding does not use it.
            normalisation = normalisation.fit_scale(fitted_classifier.scorer, sample)
    return replace(parser, classifiers=classifiers, normalisation=normalisation)


def _make_collectors(parser: TransitionParser, trees: TrainingTrees) -> dict[str, ExampleCollector]:
    """Return an empty collector per classifier of `parser`, which ignores imputed arcs."""
    collectors = {}
    for name in (MOVE_CLASSIFIER, *ARC_KINDS):
        collectors[name] = ExampleCollector(
            parser.extractors[name], parser.spec.min_count, parser.labeller.label_slot_count
        )
        if trees.imputed:
            is_imputed = trees.imputed.heads if name == MOVE_CLASSIFIER else trees.imputed.labels
            collectors[name].exclude_dependents(trees.treebank, is_imputed)
    return collectors
