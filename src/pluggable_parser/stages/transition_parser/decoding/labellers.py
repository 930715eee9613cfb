"""Three strategies for labelling arcs: with the move, after it, or once the tree is complete."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from pluggable_parser.core.arrays import Floats, Ints
from pluggable_parser.features.addressing import StateRows
from pluggable_parser.features.extraction import StateBatch
from pluggable_parser.kernels import step_kernel
from pluggable_parser.stages.fitted_classifier import FittedClassifier
from pluggable_parser.stages.labels import LabelSet
from pluggable_parser.stages.transition_parser.decoding.margins import MarginRecorder
from pluggable_parser.transitions.parse_loop import Policy
from pluggable_parser.transitions.state import NO_LABEL, NONE, State
from pluggable_parser.transitions.system import LegalMoves

# Each kind of arc has its own label classifier. These strings are keys in model files.
ARC_KINDS = ROOT_ARCS, LEFT_ARCS, RIGHT_ARCS = "root labels", "left labels", "right labels"

_WORDS_PER_CHUNK = 4096

# A kind of arc, the arcs of that kind, and the index of each in an array of labels.
ArcsToLabel = tuple[str, StateRows, Ints]


@dataclass(frozen=True)
class Labeller:
    """Labels each arc directly after the move that adds it, so later moves can read the label."""

    labels: LabelSet
    classifiers: Mapping[str, FittedClassifier]  # a missing kind gets its most frequent label

    @property
    def label_slot_count(self) -> int:
        """The number of classifier outcomes per move."""
        return 1

    def get_move_labels(self, labels: Ints) -> Ints:
        """Return `labels` if moves carry labels, or else an array of `NO_LABEL`."""
        return (labels + 1) % self.label_slot_count - 1

    def collect_move_arcs(
        self, state: State, sentences: Ints, legal_moves: LegalMoves, moves: Ints, labels: Ints
    ) -> list[ArcsToLabel]:
        """Return the arcs that `moves` add and that have no label in `labels` yet."""
        return _collect_unlabelled_arcs(state, sentences, legal_moves, moves, labels)

    def collect_tree_arcs(self, state: State) -> Iterable[ArcsToLabel]:
        """Return the arcs to label once the trees are complete, with indices into `state.label`."""
        return ()

    def wrap_policy(
        self, policy: Policy, batch: StateBatch, margins: MarginRecorder | None = None
    ) -> Policy:
        """Wrap `policy` so that it also labels the arcs of its moves."""

        def choose_moves(sentences: Ints, legal_moves: LegalMoves) -> tuple[Ints, Ints]:
            moves, labels = policy(sentences, legal_moves)
            arcs = self.collect_move_arcs(batch.state, sentences, legal_moves, moves, labels)
            self.label_arcs(batch, arcs, labels, margins)
            return moves, labels

        return choose_moves

    def label_arcs(
        self,
        batch: StateBatch,
        arcs: Iterable[ArcsToLabel],
        labels: Ints,
        margins: MarginRecorder | None,
    ) -> None:
        """Predict a label for each of `arcs`, and write it to `labels`."""
        for kind, rows, indices in arcs:
            if classifier := self.classifiers.get(kind):
                scores = classifier.compute_scores(batch, rows)
                _write_best_labels(scores, classifier.outcomes, indices, labels)
                if margins:
                    class_count = len(classifier.outcomes)
                    margins.record_label_margins(rows.dependent, scores[:, :class_count])
            else:
                labels[indices] = self.labels.default_labels[int(kind != ROOT_ARCS)]


class JointLabeller(Labeller):
    """Lets the move classifier predict the label too. Only a fallback move has no label."""

    @property
    def label_slot_count(self) -> int:
        return len(self.labels) + 1


class FinalLabeller(Labeller):
    """Labels all arcs once the tree is complete, which is faster and has more context."""

    def collect_move_arcs(
        self, state: State, sentences: Ints, legal_moves: LegalMoves, moves: Ints, labels: Ints
    ) -> list[ArcsToLabel]:
        return []

    def collect_tree_arcs(self, state: State) -> Iterator[ArcsToLabel]:
        # The sentence of each word. Position 0 occurs once for `NONE`, then once for each root.
        sentences = (state.position == 0).cumsum(dtype=np.int32) - 2
        for start in range(0, len(state.head), _WORDS_PER_CHUNK):
            chunk = slice(start, start + _WORDS_PER_CHUNK)
            # Represent each word as a row with a single move, which adds the word's arc.
            heads = state.head[chunk, None]
            words = np.arange(start, start + len(heads), dtype=np.int32)[:, None]
            legal_moves = LegalMoves(heads != NONE, heads, words * (heads != NONE))
            moves = np.zeros(len(heads), np.int32)
            for kind, rows, _ in _collect_unlabelled_arcs(
                state, sentences[chunk], legal_moves, moves, state.label[chunk]
            ):
                yield kind, rows, rows.dependent


def _collect_unlabelled_arcs(
    state: State, sentences: Ints, legal_moves: LegalMoves, moves: Ints, labels: Ints
) -> list[ArcsToLabel]:
    """Return the arcs of `moves` whose label is `NO_LABEL`, grouped by kind."""
    arcs_by_kind = np.empty((len(ARC_KINDS), 4, len(moves)), np.int32)
    counts = _group_arcs_by_kind(
        state.position, sentences, legal_moves, moves, labels, arcs_by_kind
    )
    groups = []
    for kind, count in enumerate(counts):
        if count:
            arcs = arcs_by_kind[kind, :, :count]
            rows = StateRows(sentence=arcs[1], head=arcs[2], dependent=arcs[3])
            groups.append((ARC_KINDS[kind], rows, arcs[0]))
    return groups


@step_kernel
def _group_arcs_by_kind(
    position: Ints,
    sentences: Ints,
    legal_moves: LegalMoves,
    moves: Ints,
    labels: Ints,
    arcs_by_kind: Ints,
) -> tuple[int, int, int]:
    """Fill `arcs_by_kind[kind, field, arc]`, and return the number of arcs of each kind.

    `kind` is an index into `ARC_KINDS`. The fields are the row, sentence, head and dependent.
    """
    root_count = left_count = right_count = 0
    for row, move in enumerate(moves):
        head, dependent = legal_moves.head[row, move], legal_moves.dependent[row, move]
        kind = (position[head] > 0) * (1 + (head < dependent))
        # Write every row, but count only unlabelled arcs: that is faster than a branch.
        arc_index = (root_count, left_count, right_count)[kind]
        for field, value in enumerate((np.int32(row), sentences[row], head, dependent)):
            arcs_by_kind[kind, field, arc_index] = value
        needs_label = (dependent != NONE) & (labels[row] == NO_LABEL)
        root_count += needs_label & (kind == 0)
        left_count += needs_label & (kind == 1)
        right_count += needs_label & (kind == 2)
    return root_count, left_count, right_count


@step_kernel
def _write_best_labels(scores: Floats, outcomes: Ints, indices: Ints, labels: Ints) -> None:
    """Set `labels[indices[row]]` to the outcome of the best class in `scores[row, class]`."""
    for row, label_index in enumerate(indices):
        best_score, best_class = scores[row, 0], 0
        for class_index in range(1, len(outcomes)):
            if scores[row, class_index] > best_score:
                best_score, best_class = scores[row, class_index], class_index
        labels[label_index] = outcomes[best_class]
