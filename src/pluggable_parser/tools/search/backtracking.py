"""The matching kernel: a depth-first search that can be suspended, so its memory is constant."""

from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Array, Bools, Ints
from pluggable_parser.kernels import helper, kernel
from pluggable_parser.tools.search.plan import (
    ANCESTORS,
    DEPENDENTS,
    DISTINCT,
    HEAD,
    MASK,
    OFFSET,
    PLACEHOLDER,
    SENTENCE,
    Program,
)
from pluggable_parser.tools.search.request import Relation

NO_NODE = -1
UNDEFINED = -1  # the code of an undefined feature

_EDGE, _DOMINANCE, _DELTA, _LENGTH, _EQUAL = (relation.value for relation in list(Relation)[:5])
_OPERATIONS_PER_CALL = 20_000_000  # Python handles Ctrl-C only between calls


class Graph(NamedTuple):
    """The nodes of a treebank: each sentence's anchor, followed by its words."""

    anchors: Ints  # the node of each sentence's anchor, followed by the node count
    heads: Ints  # these three are indexed by node, and contain nodes or `NO_NODE`
    first_dependents: Ints
    next_siblings: Ints
    masks: Bools  # shape (len(Plan.masks), node_count)
    feature_codes: Ints  # shape (len(Plan.compared_features), node_count)


class Cursor(NamedTuple):
    """The position at which a suspended search resumes."""

    sentence_index: int = 0  # into the array of sentences to search
    is_in_sentence: bool = False  # whether the bindings are a match in that sentence
    operation_count: int = 0  # in that sentence


@kernel
def link_dependents(graph: Graph) -> None:
    """Fill `first_dependents` and `next_siblings`, which start as `NO_NODE`, in word order."""
    for node in range(len(graph.heads) - 1, -1, -1):
        head = graph.heads[node]
        if head != NO_NODE:
            graph.next_siblings[node] = graph.first_dependents[head]
            graph.first_dependents[head] = node


@kernel
def find_matches(
    program: Program,
    graph: Graph,
    sentences: Array,
    cursor: Cursor,
    max_operations: int,
    bindings: Ints,
    matches: Ints,
) -> tuple[int, Cursor]:
    """Write the next matches in `sentences` to `matches`. Return their number and the new cursor.

    `bindings` has the node of each step, and must be preserved between calls. A row of `matches`
    is the part of it that belongs to `pattern`; its placeholder is the sentence's anchor. If one
    sentence takes over `max_operations`, the cursor stays at that sentence.
    """
    index, is_in_sentence, operation_count = cursor
    match_count = call_operation_count = 0
    while index < len(sentences) and match_count < len(matches):
        anchor, stop = graph.anchors[sentences[index]], graph.anchors[sentences[index] + 1]
        # Find the next binding of `pattern`, and then test it against each filter.
        is_match = True
        for item in range(len(program.is_negative)):
            is_bound, remaining_count = _bind_item(
                program,
                graph,
                bindings,
                item,
                is_in_sentence and item == 0,
                anchor,
                stop,
                max_operations - operation_count,
            )
            operation_count = max_operations - remaining_count
            if remaining_count < 0:
                return match_count, Cursor(index, is_in_sentence, operation_count)
            if item == 0:
                is_in_sentence = is_bound
            if is_bound == program.is_negative[item]:
                is_match = False
                break
        if is_match:
            for step in range(matches.shape[1]):
                matches[match_count, step] = bindings[step]
            match_count += 1
        elif not is_in_sentence:
            call_operation_count += operation_count
            index, operation_count = index + 1, 0
            if call_operation_count > _OPERATIONS_PER_CALL:
                break
    return match_count, Cursor(index, is_in_sentence, operation_count)


@helper
def _bind_item(
    program: Program,
    graph: Graph,
    bindings: Ints,
    item: int,
    is_resumed: bool,
    anchor: int,
    stop: int,
    remaining_count: int,
) -> tuple[bool, int]:
    """Find the first binding of the steps of `item` or, if `is_resumed`, the next one.

    Return whether there is one, and `remaining_count` minus the number of operations.
    """
    first_step, last_step = program.item_starts[item], program.item_starts[item + 1] - 1
    step = last_step if is_resumed else first_step
    if not is_resumed:
        bindings[step] = NO_NODE
    while step >= first_step and remaining_count >= 0:
        bindings[step] = _get_next_candidate(program, graph, bindings, step, anchor, stop)
        if bindings[step] == NO_NODE:
            step -= 1
            continue
        is_valid, operation_count = _run_checks(program, graph, bindings, step)
        remaining_count -= operation_count
        if is_valid and step == last_step:
            return True, remaining_count
        if is_valid:
            step += 1
            bindings[step] = NO_NODE
    return False, remaining_count


@helper
def _get_next_candidate(
    program: Program, graph: Graph, bindings: Ints, step: int, anchor: int, stop: int
) -> int:
    """Return the candidate of `step` that follows its current binding, or `NO_NODE`."""
    source, current = program.steps[step]["source"], bindings[step]
    origin, is_first = bindings[program.steps[step]["origin"]], current == NO_NODE
    node = NO_NODE
    if source == SENTENCE:
        node = anchor if is_first else current + 1
    elif source == DEPENDENTS:
        node = graph.first_dependents[origin] if is_first else graph.next_siblings[current]
    elif source == ANCESTORS:
        node = graph.heads[origin if is_first else current]
    elif source == HEAD and is_first:
        node = graph.heads[origin]
    elif source == OFFSET and is_first:
        node = origin + program.steps[step]["offset"]
    elif source == PLACEHOLDER and is_first:
        node = anchor
    return node if anchor <= node < stop else NO_NODE


@helper
def _run_checks(program: Program, graph: Graph, bindings: Ints, step: int) -> tuple[bool, int]:
    """Return whether `bindings` pass the checks of `step`, and the number of operations."""
    operation_count = 1
    for index in range(program.check_starts[step], program.check_starts[step + 1]):
        check = program.checks[index]
        kind, left, right = check["kind"], bindings[check["left"]], bindings[check["right"]]
        if kind == MASK:
            is_valid = graph.masks[check["first"], left]
        elif kind == DISTINCT:
            is_valid = left != right
        elif kind == _EDGE:
            is_valid = graph.heads[right] == left
        elif kind == _DOMINANCE:
            ancestor = graph.heads[right]
            while ancestor != NO_NODE and ancestor != left:
                ancestor = graph.heads[ancestor]
                operation_count += 1
            is_valid = ancestor == left
        elif kind == _DELTA:
            is_valid = check["first"] <= right - left <= check["second"]
        elif kind == _LENGTH:
            is_valid = check["first"] <= np.abs(right - left) <= check["second"]
        else:
            left_code = graph.feature_codes[check["first"], left]
            right_code = graph.feature_codes[check["second"], right]
            is_defined = left_code != UNDEFINED and right_code != UNDEFINED
            is_valid = is_defined and (left_code == right_code) == (kind == _EQUAL)
        if not is_valid:
            return False, operation_count
        operation_count += 1
    return True, operation_count
