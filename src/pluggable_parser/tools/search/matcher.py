"""Find the matches of a request in a `Treebank`, in blocks of bounded size."""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Array, Bools, compute_offsets
from pluggable_parser.errors import UserError
from pluggable_parser.tools.search.backtracking import (
    NO_NODE,
    UNDEFINED,
    Cursor,
    Graph,
    find_matches,
    link_dependents,
)
from pluggable_parser.tools.search.features import FeatureValues, read_feature
from pluggable_parser.tools.search.plan import Plan
from pluggable_parser.tools.search.request import FeatureTest, NodeTest
from pluggable_parser.treebank.corpus import Treebank

ANCHOR = -1  # the word index of the anchor node
MAX_OPERATIONS_PER_SENTENCE = 200_000_000
MAX_BLOCK_MATCHES = 1 << 15


class MatchBlock(NamedTuple):
    """Consecutive matches in one treebank."""

    sentences: Array  # shape (match_count,): sentence indices, in ascending order
    words: Array  # shape (match_count, node_count): word indices, or `ANCHOR`


def iter_match_blocks(plan: Plan, treebank: Treebank) -> Iterator[MatchBlock]:
    """Yield the matches in `treebank`, whose heads must be in range and have no cycle."""
    if not len(treebank):
        return
    builder = _GraphBuilder(treebank)
    graph = builder.build_graph(plan)
    is_candidate = np.ones(len(treebank), np.bool_)
    for row in plan.required_masks:
        is_candidate &= np.logical_or.reduceat(graph.masks[row], graph.anchors[:-1])
    sentences = np.flatnonzero(is_candidate)
    bindings = np.zeros(len(plan.program.steps), np.int32)
    buffer = np.empty((MAX_BLOCK_MATCHES, plan.program.item_starts[1]), np.int32)
    cursor = Cursor()
    while cursor.sentence_index < len(sentences):
        match_count, cursor = find_matches(
            plan.program, graph, sentences, cursor, MAX_OPERATIONS_PER_SENTENCE, bindings, buffer
        )
        if match_count:
            anchors, nodes = buffer[:match_count, :1], buffer[:match_count, plan.node_steps]
            matched_sentences = builder.node_sentences[anchors]
            words = np.where(nodes == anchors, ANCHOR, nodes - matched_sentences - 1)
            yield MatchBlock(matched_sentences[:, 0], words)
        if cursor.operation_count > MAX_OPERATIONS_PER_SENTENCE:
            sentence = sentences[cursor.sentence_index]
            raise UserError(
                f"{treebank.get_location(treebank.starts[sentence])}: the pattern requires over "
                f"{MAX_OPERATIONS_PER_SENTENCE:,} operations in this sentence of "
                f"{treebank.lengths[sentence]:,} words. Connect its nodes with edges, or add "
                "tests to them"
            )


def get_feature_codes(feature: FeatureValues, words: Array) -> Array:
    """Return the index in `feature.values` for each of `words`, which may include `ANCHOR`."""
    return np.where(words == ANCHOR, len(feature.values) - 1, feature.codes[words])


class _GraphBuilder:
    """Converts arrays that are indexed by word to arrays that are indexed by node."""

    def __init__(self, treebank: Treebank) -> None:
        self.treebank = treebank
        self.anchors = compute_offsets(treebank.lengths + 1)
        self.node_sentences = np.repeat(np.arange(len(treebank)), treebank.lengths + 1)
        self.is_word = np.ones(self.anchors[-1], np.bool_)
        self.is_word[self.anchors[:-1]] = False
        head_nodes = np.repeat(self.anchors[:-1], treebank.lengths) + treebank.heads
        self.heads = self._insert_anchors(
            np.where(treebank.heads < 0, NO_NODE, head_nodes), NO_NODE
        )
        self.read_feature: Callable[[str], FeatureValues] = functools.cache(
            functools.partial(read_feature, treebank)
        )

    def build_graph(self, plan: Plan) -> Graph:
        node_count = len(self.heads)
        first_dependents, next_siblings = np.full((2, node_count), NO_NODE, np.int32)
        masks = np.ones((len(plan.masks), node_count), np.bool_)
        for mask, tests in zip(masks, plan.masks, strict=True):
            for test in tests:
                mask &= self._evaluate_node_test(test)
        feature_codes = np.empty((len(plan.compared_features), node_count), np.int32)
        shared_codes: dict[str | None, int] = {None: UNDEFINED}
        for row, name in enumerate(plan.compared_features):
            codes, values = self.read_feature(name)
            table = [shared_codes.setdefault(value, len(shared_codes)) for value in values]
            feature_codes[row] = self._insert_anchors(np.take(table, codes), table[-1])
        graph = Graph(
            self.anchors, self.heads, first_dependents, next_siblings, masks, feature_codes
        )
        link_dependents(graph)
        return graph

    def _insert_anchors(self, word_values: Array, anchor_value: object) -> Array:
        node_values = np.full(len(self.is_word), anchor_value, word_values.dtype)
        node_values[self.is_word] = word_values
        return node_values

    def _evaluate_node_test(self, node_test: NodeTest) -> Bools:
        mask = np.zeros_like(self.is_word)
        for tests in node_test.alternatives:
            masks = map(self._evaluate_feature_test, tests)
            mask |= functools.reduce(np.logical_and, masks, np.ones_like(mask))
        if node_test.on_dependent:
            heads = self.heads[mask & (self.heads != NO_NODE)]
            mask[:] = False
            mask[heads] = True
        return mask

    def _evaluate_feature_test(self, test: FeatureTest) -> Bools:
        """Apply `test` once to each distinct value, and return the result for each node."""
        codes, values = self.read_feature(test.feature)
        results = np.fromiter(map(test.is_match, values), np.bool_, len(values))
        return self._insert_anchors(results.take(codes), results[-1])
