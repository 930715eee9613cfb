"""An averaged structured perceptron, trained on whole sequences of moves with beam search.

The score of a sequence is the sum of the scores of its moves. A *violation* is the amount by which
a prefix in the beam outscores the oracle's prefix. At the maximum violation, the weights of the
oracle's features are increased and those of the beam's decreased (Huang, Fayong and Guo 2012).
Weights are updated after each mini-batch, and the model is their average (Collins 2002).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pluggable_parser.classifiers.learners.weight_pruning import (
    prune_weights,
    select_prune_threshold,
)
from pluggable_parser.classifiers.linear import LinearScorer
from pluggable_parser.classifiers.matrices import encode_one_hot
from pluggable_parser.core.arrays import Array, Floats, Ints, compute_offsets
from pluggable_parser.core.progress import Progress
from pluggable_parser.features.addressing import StateRows
from pluggable_parser.features.extraction import StateBatch
from pluggable_parser.kernels import kernel, step_kernel
from pluggable_parser.stages.fitted_classifier import FittedClassifier
from pluggable_parser.stages.transition_parser.decoding.beam_search import (
    BeamSearch,
    backtrack_steps,
)
from pluggable_parser.stages.transition_parser.decoding.move_scores import MoveScores
from pluggable_parser.stages.transition_parser.decoding.transition_parser import (
    MOVE_CLASSIFIER,
    TransitionParser,
)
from pluggable_parser.stages.transition_parser.training.oracle import TrainingTrees
from pluggable_parser.transitions.parse_loop import get_move_arcs
from pluggable_parser.transitions.system import LegalMoves, build_gold_trees
from pluggable_parser.treebank.batching import plan_batches

_MAX_WORDS_PER_BATCH = 400
_MIN_BATCHES_PER_EPOCH = 30  # otherwise a small treebank would get too few updates
# Scores are on the scale of the SVM, where the correct move should have a margin of 1.
_MARGIN_PER_WRONG_HEAD = 1.0
_LEARNING_RATE = 0.25  # the amount by which one update changes the score of a move
_NEGLIGIBLE_UPDATE_COUNT = 2  # the pruning threshold for weights, in updates


def train_structured_perceptron(
    parser: TransitionParser, trees: TrainingTrees, epochs: int, seed: int, progress: Progress
) -> TransitionParser:
    """Continue training the move classifier of `parser`, which must be linear."""
    if MOVE_CLASSIFIER not in parser.classifiers:
        return parser
    perceptron = _Perceptron(parser, trees)
    rng, lengths = np.random.default_rng(seed), trees.treebank.lengths
    batch_size = min(_MAX_WORDS_PER_BATCH, trees.treebank.word_count // _MIN_BATCHES_PER_EPOCH + 1)
    with progress.track_task("Learning sequences", epochs * int(lengths.sum())) as advance:
        for _ in range(epochs):
            for sentences in plan_batches(lengths, batch_size, rng=rng):
                perceptron.train_batch(sentences)
                advance(int(lengths[sentences].sum()))
    classifier = perceptron.build_averaged_classifier()
    return replace(parser, classifiers={**parser.classifiers, MOVE_CLASSIFIER: classifier})


class _EncodedMoves(NamedTuple):
    """Moves, each as the feature ids of its state and the index of its class."""

    ids: Array  # [move, column]
    classes: Array  # [move]

    def select_rows(self, indices: Array) -> _EncodedMoves:
        return _EncodedMoves(self.ids[indices], self.classes[indices])


class _Perceptron:
    """The training state: the current weights, their running average and the oracle's moves."""

    def __init__(self, parser: TransitionParser, trees: TrainingTrees) -> None:
        self.trees, self.classifier = trees, parser.classifiers[MOVE_CLASSIFIER]
        assert isinstance(self.classifier.scorer, LinearScorer)
        self.scorer = _RecordingScorer(self.classifier.scorer)
        mutable_classifier = replace(self.classifier, scorer=self.scorer)
        self.parser = replace(
            parser, classifiers={**parser.classifiers, MOVE_CLASSIFIER: mutable_classifier}
        )
        self.batch, self.gold_moves, self.starts = _encode_oracle_moves(self.parser, trees)
        self.step_size = _LEARNING_RATE / self.gold_moves.ids.shape[1]
        # The average is `weights - weighted_updates / timestep`, so it is computed only once.
        self.weighted_updates, self.timestep = np.zeros(self.scorer.weights.shape), 1

    def train_batch(self, sentences: Array) -> None:
        """Run beam search on `sentences`, and update the weights at each maximum violation."""
        move_counts = self.starts[sentences + 1] - self.starts[sentences]
        all_depths = np.arange(move_counts.max())
        is_move = all_depths < move_counts[:, None]  # [sentence, depth]
        gold = self.gold_moves.select_rows((self.starts[sentences, None] + all_depths)[is_move])
        gold_scores = np.zeros(is_move.shape)
        gold_scores[is_move] = self.parser.scorer.compute_step_scores(
            self.scorer.compute_scores(gold.ids), gold.classes
        )

        self.scorer.scored_ids.clear()
        search = _CostAugmentedSearch(self.parser, self.trees, self.batch, sentences)
        steps = search.run_search()

        # Compare a prefix with the gold prefix of equal length, and a finished sequence with the
        # whole gold sequence.
        step_sentences, depths = steps.slot // search.width, search.get_step_depths()
        depths[search.last_steps] = move_counts.max()
        depths = np.minimum(depths, move_counts[step_sentences] - 1)
        violations = steps.total_score - gold_scores.cumsum(axis=1)[step_sentences, depths]
        update_steps = np.full(len(sentences), -1, np.int32)
        _find_max_violations(step_sentences, violations, update_steps)

        update_depths = np.where(update_steps < 0, -1, depths[update_steps])
        is_in_prefix = all_depths <= update_depths[:, None]
        self._update_weights(gold.select_rows(is_in_prefix[is_move]), self.step_size)
        path = backtrack_steps(steps, update_steps[update_steps >= 0])
        self._update_weights(search.encode_steps(path, self.scorer.scored_ids), -self.step_size)
        self.timestep += 1

    def build_averaged_classifier(self) -> FittedClassifier:
        """Return the move classifier with the averaged weights, negligible ones pruned."""
        class_count = self.scorer.class_count
        average = self.scorer.weights - self.weighted_updates / self.timestep
        weights = average[1:, :class_count].astype(np.float32)
        X = encode_one_hot(self.gold_moves.ids, len(weights))
        threshold = select_prune_threshold(
            weights, X, _NEGLIGIBLE_UPDATE_COUNT, self.step_size, None
        )
        scorer = LinearScorer(
            prune_weights(weights, threshold, self.step_size), np.zeros(class_count)
        )
        return replace(self.classifier, scorer=scorer, settings={}).drop_unused_features()

    def _update_weights(self, moves: _EncodedMoves, amount: float) -> None:
        _add_to_weights(self.scorer.weights, self.weighted_updates, *moves, amount, self.timestep)


def _encode_oracle_moves(
    parser: TransitionParser, trees: TrainingTrees
) -> tuple[StateBatch, _EncodedMoves, Ints]:
    """Return the batch of `trees`, the oracle moves by sentence, and each sentence's offset."""
    classifier, steps = parser.classifiers[MOVE_CLASSIFIER], []

    def record_step(
        batch: StateBatch, sentences: Ints, legal_moves: LegalMoves, moves: Ints, labels: Ints
    ) -> None:
        rows = StateRows(sentences, *get_move_arcs(legal_moves, moves))
        ids = classifier.extract_feature_ids(batch, rows)
        classes = classifier.outcomes.searchsorted(parser.scorer.encode_outcomes(moves, labels))
        steps.append((sentences.copy(), ids, classes))

    batch = trees.follow_oracle(parser, record_step)
    sentences, ids, classes = map(np.concatenate, zip(*steps, strict=True))
    moves = _EncodedMoves(ids, classes).select_rows(np.argsort(sentences, kind="stable"))
    return batch, moves, compute_offsets(np.bincount(sentences))


class _RecordingScorer(LinearScorer):
    """A scorer with mutable weights, which records the feature ids of each call."""

    def __init__(self, initial: LinearScorer) -> None:
        weights = initial.weights[1:, : initial.class_count] * np.float32(initial.scale)
        super().__init__(weights, np.zeros(initial.class_count), scale=1)
        self.scored_ids: list[Array] = []

    def compute_scores(self, ids: Array, vector_rows: Array | None = None) -> Floats:
        self.scored_ids.append(ids)
        return super().compute_scores(ids)


class _CostAugmentedSearch(BeamSearch):
    """A beam search that adds to the score of wrong heads, so the oracle must lead by a margin."""

    def __init__(
        self, parser: TransitionParser, trees: TrainingTrees, batch: StateBatch, sentences: Array
    ) -> None:
        super().__init__(parser.decoder, batch, sentences, parser.beam)
        heads = trees.heads[trees.treebank.get_word_indices(self.slot_sentences)]
        self._gold_heads = build_gold_trees(self.batch.state, heads, np.zeros_like(heads)).head
        self._scores_by_depth: list[MoveScores] = []

    def score_moves(self, slots: Ints, legal_moves: LegalMoves) -> MoveScores:
        scores = super().score_moves(slots, legal_moves)
        _add_margin(scores, legal_moves, self._gold_heads)
        self._scores_by_depth.append(scores)
        return scores

    def get_step_depths(self) -> Array:
        """Return, for each step, the number of earlier steps in its hypothesis."""
        return np.arange(len(self.history)).repeat([len(steps.slot) for steps in self.history])

    def encode_steps(self, step_indices: Ints, scored_ids: list[Array]) -> _EncodedMoves:
        """Return the moves of `step_indices`. `scored_ids[depth]` has the scored rows' ids."""
        locations = (
            self.decoder.scorer.locate_options(scores, steps.parent_row, steps.option)
            for scores, steps in zip(self._scores_by_depth, self.history, strict=True)
        )
        rows, classes = (
            np.concatenate(arrays)[step_indices] for arrays in zip(*locations, strict=True)
        )
        offsets = compute_offsets(list(map(len, scored_ids)))[self.get_step_depths()[step_indices]]
        return _EncodedMoves(np.concatenate(scored_ids)[offsets + rows], classes.astype(np.intp))


@step_kernel
def _add_margin(options: MoveScores, legal_moves: LegalMoves, gold_heads: Ints) -> None:
    """Increase the score of each of `options` whose arc disagrees with `gold_heads`."""
    for index, row in enumerate(options.scored_rows):
        for option, move in enumerate(options.moves):
            is_wrong = legal_moves.head[row, move] != gold_heads[legal_moves.dependent[row, move]]
            options.scores[index, option] += _MARGIN_PER_WRONG_HEAD * is_wrong


@kernel
def _find_max_violations(step_sentences: Ints, violations: Array, max_steps: Ints) -> None:
    """Set `max_steps[sentence]` to its step with the largest violation >= 0; the last wins ties."""
    for step, sentence in enumerate(step_sentences):
        max_step = max_steps[sentence]
        if violations[step] >= (violations[max_step] if max_step >= 0 else 0):
            max_steps[sentence] = step


@kernel
def _add_to_weights(
    weights: Floats,
    weighted_updates: Array,
    ids: Array,
    classes: Array,
    amount: float,
    timestep: int,
) -> None:
    """Add `amount` to `weights[feature, classes[row]]` for each feature in `ids[row]`."""
    for row, class_index in enumerate(classes):
        for feature in ids[row]:
            if feature and class_index >= 0:  # a fallback move has no class
                weights[feature, class_index] += amount
                weighted_updates[feature, class_index] += amount * timestep
