"""Step 1 of training: convert gold trees into sequences of moves.

A treebank contains trees, but the classifier must learn moves. An *oracle* is a function that
reads a state and the gold tree, and returns the move that leads to that tree. Each transition
system defines one; see `transitions/arc_standard.py`.

`initialize_parser` makes an untrained parser and its `TrainingTrees`. `TrainingTrees.follow_oracle`
then parses the treebank with the oracle as the policy, and reports every step to an observer.
Step 2, `imitation.py`, supplies an observer that stores the steps as training examples.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Ints
from pluggable_parser.features.embeddings import Embeddings
from pluggable_parser.features.extraction import StateBatch
from pluggable_parser.features.spec import FeatureSpec
from pluggable_parser.features.vocabulary import Vocabulary
from pluggable_parser.stages.input_checks import InputChecks
from pluggable_parser.stages.labels import LabelSet
from pluggable_parser.stages.transition_parser.decoding.transition_parser import TransitionParser
from pluggable_parser.stages.transition_parser.training.unreachable_trees import (
    can_build_all_trees,
    filter_gold_moves,
    make_fallback_oracle,
)
from pluggable_parser.transitions.diagnostics import add_error_context
from pluggable_parser.transitions.parse_loop import make_oracle_policy, run_transitions
from pluggable_parser.transitions.pseudo_projective import (
    make_unmarked_labels,
    projectivize_trees,
    remove_rare_marks,
)
from pluggable_parser.transitions.system import (
    GoldTrees,
    LegalMoves,
    TransitionSystem,
    build_gold_trees,
)
from pluggable_parser.treebank.corpus import Treebank
from pluggable_parser.treebank.partial_annotation import MissingArcs

# Called as `observe(batch, sentences, legal_moves, moves, labels)` before each step is applied.
# The oracle has chosen `moves[i]` and `labels[i]` for the sentence `sentences[i]` of `batch`.
OracleObserver = Callable[[StateBatch, Ints, LegalMoves, Ints, Ints], None]


class TrainingTrees(NamedTuple):
    """The gold trees, in the form in which the transition system builds them.

    Attributes:
        treebank: The training sentences, with their original arcs.
        heads: Each word's head, as a position in its sentence; 0 is the root. For a projective
            system, crossing arcs have been lifted, so these can differ from `treebank.heads`.
        labels: Each word's label, as an index into the parser's `LabelSet`.
        is_reachable: Whether the system is guaranteed to be able to build all these trees.
        imputed: The heads and labels that the input lacked, and that `completion.py` predicted.
    """

    treebank: Treebank
    heads: Ints
    labels: Ints
    is_reachable: bool
    imputed: MissingArcs | None = None

    def make_initial_batch(self, parser: TransitionParser) -> tuple[StateBatch, GoldTrees]:
        """Return the initial states for `parser`, and the gold trees with their word indices."""
        # A rare sentence with several roots is exempt from the single-root rule, so it is usable.
        has_one_root = self.treebank.count_by_sentence(self.heads == 0) == 1
        batch = parser.make_initial_batch(self.treebank, has_one_root & parser.labels.single_root)
        return batch, build_gold_trees(batch.state, self.heads, self.labels)

    def follow_oracle(self, parser: TransitionParser, observe: OracleObserver) -> StateBatch:
        """Parse every sentence with the oracle, call `observe` at each step, and return the states.

        No classifier is used, so `parser` may be untrained.
        """
        batch, gold = self.make_initial_batch(parser)
        oracle = make_oracle_policy(parser.system, batch.state, gold)
        if not self.is_reachable:
            oracle = make_fallback_oracle(oracle, gold)

        def choose_moves(sentences: Ints, legal_moves: LegalMoves) -> tuple[Ints, Ints]:
            moves, labels = oracle(sentences, legal_moves)
            if self.is_reachable:
                observe(batch, sentences, legal_moves, moves, labels)
            else:
                # Some moves add a wrong arc only to complete a tree. Those must not be learned.
                observe(batch, *filter_gold_moves(gold, sentences, legal_moves, moves, labels))
            return moves, labels

        with add_error_context(self.treebank):
            run_transitions(parser.system, batch.state, choose_moves)
        return batch


def initialize_parser(
    treebank: Treebank,
    system: TransitionSystem,
    spec: FeatureSpec,
    checks: InputChecks,
    encoding: str,
    embeddings: Embeddings | None = None,
) -> tuple[TransitionParser, TrainingTrees]:
    """Return a parser that has a vocabulary and labels but no classifiers, and its training trees.

    Args:
        treebank: The sentences, with complete gold trees.
        system: The transition system, which defines the moves and the oracle.
        spec: The feature templates.
        checks: The columns and tags that the parser will require of its input.
        encoding: The pseudo-projective encoding, such as `head`, or `none`.
        embeddings: The word vectors, if the templates or the classifier read them.
    """
    heads, label_codes = treebank.heads, treebank.columns["deprel"].codes
    marked_labels = make_unmarked_labels(label_codes)
    if system.projective:
        # This system cannot build crossing arcs. Lift each one to an ancestor of its head, and
        # mark the labels so that the original arc can be recovered after parsing.
        heads, marked_labels = projectivize_trees(treebank.starts, heads, label_codes, encoding)
        marked_labels = remove_rare_marks(marked_labels, treebank.positions < heads)
    label_set, labels = LabelSet.from_treebank(treebank, heads, marked_labels)
    templates = spec.parse_templates(system, checks.tag_column)
    parser = TransitionParser(
        labels=label_set,
        checks=checks,
        system=system,
        spec=spec,
        templates=templates,
        vocabulary=Vocabulary.from_columns(templates.get_atoms(), treebank.columns, embeddings),
        fallback_moves=np.arange(len(system.moves), dtype=np.int32),
    )
    return parser, TrainingTrees(treebank, heads, labels, can_build_all_trees(system, encoding))
