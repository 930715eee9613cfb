"""List the states in which the oracle builds one tree, with the feature values of each."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pluggable_parser.core.arrays import Ints
from pluggable_parser.features.addressing import StateRows
from pluggable_parser.features.extraction import StateBatch
from pluggable_parser.stages.options import TrainingConfig
from pluggable_parser.stages.transition_parser.decoding.transition_parser import (
    MOVE_CLASSIFIER,
    TransitionParser,
)
from pluggable_parser.tools.explanation.feature_names import format_feature_value, format_label
from pluggable_parser.tools.explanation.sentence_lookup import build_untrained_parser
from pluggable_parser.transitions.diagnostics import get_move_name, get_stack_and_buffer
from pluggable_parser.transitions.parse_loop import get_move_arcs
from pluggable_parser.transitions.state import NO_LABEL, NONE
from pluggable_parser.transitions.system import LegalMoves
from pluggable_parser.treebank.sources import Source


def describe_states(source: Source, *, sentence: int = 1, **options: Any) -> list[str]:
    """Return lines that show each oracle state of sentence number `sentence` of `source`.

    A state is shown with its stack, buffer, feature values and oracle move. `options` are training
    options.
    """
    parser, trees = build_untrained_parser(
        source, sentence, TrainingConfig.from_options(None, **options)
    )
    system, tree = parser.system, trees.treebank
    labeller = parser.labeller
    forms = ["", "ROOT", *tree.columns["form"].strings()]  # indexed by the state's word index
    states: list[list[str]] = []

    def describe_arc(rows: StateRows, label: int) -> str:
        return (
            f"{forms[rows.head[0]]} -> {forms[rows.dependent[0]]} ({format_label(parser, label)})"
        )

    def record_state(
        batch: StateBatch, sentences: Ints, legal_moves: LegalMoves, moves: Ints, labels: Ints
    ) -> None:
        state, rows = batch.state, StateRows(sentences, *get_move_arcs(legal_moves, moves))
        stack, buffer = (
            " ".join(forms[1 + position] for position in positions)
            for positions in get_stack_and_buffer(state, 0)
        )
        lines = [f"State {len(states) + 1}: [{stack}] [{buffer}]"]
        lines += _format_features(parser, MOVE_CLASSIFIER, batch, rows)
        lines.append(f"  Oracle: {get_move_name(system, moves[0])}")
        if rows.dependent[0] != NONE:
            lines[-1] += f", {describe_arc(rows, labels[0])}"
        move_labels = labeller.get_move_labels(labels)
        for kind, _, _ in labeller.collect_move_arcs(
            state, sentences, legal_moves, moves, move_labels
        ):
            lines += ["  For the label:", *_format_features(parser, kind, batch, rows)]
        states.append([*lines, ""])

    final_batch = trees.follow_oracle(parser, record_state)
    unlabelled_state = final_batch.state._replace(
        label=np.full_like(final_batch.state.label, NO_LABEL)
    )
    arcs = [
        (word, kind)
        for kind, _, words in labeller.collect_tree_arcs(unlabelled_state)
        for word in words
    ]
    for word, kind in sorted(arcs):
        rows = StateRows(*np.array([[0], [final_batch.state.head[word]], [word]], np.int32))
        title = f"Label of {describe_arc(rows, final_batch.state.label[word])}:"
        states.append([title, *_format_features(parser, kind, final_batch, rows), ""])
    return [line for lines in states for line in lines]


def _format_features(
    parser: TransitionParser, classifier_name: str, batch: StateBatch, rows: StateRows
) -> Iterator[str]:
    """Yield one line per feature template of `classifier_name`, with its values in `rows`."""
    extractor = parser.extractors[classifier_name]
    values, columns = extractor.extract_values(batch, rows)[:, 0], extractor.columns
    width = max(map(len, extractor.templates))
    for template_index, template in enumerate(extractor.templates):
        template_columns = np.flatnonzero(columns.template == template_index).tolist()
        features = filter(
            None,
            (
                format_feature_value(parser, extractor, values, column)
                for column in template_columns
            ),
        )
        yield f"    {template:{width}}  {', '.join(features)}"
