"""Compile a request to integer tables: the order in which to bind its nodes, and the checks.

Each step binds one node, and then checks the constraints whose nodes are all bound. A node is
identified by the index of its step. The first step of each item is a placeholder with a single
candidate, at which the constraints on the nodes of `pattern` alone are checked.
"""

from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Array, Ints, compute_offsets
from pluggable_parser.tools.search.request import Item, NodeTest, PairTest, Relation, Request

# The sources of a step's candidates, in ascending order of their expected number. All but the
# first and last are relative to a node that is already bound.
PLACEHOLDER, HEAD, OFFSET, DEPENDENTS, ANCESTORS, SENTENCE = range(6)
# The kinds of check other than those of `Relation`.
MASK, DISTINCT = len(Relation), len(Relation) + 1

_STEP = np.dtype([(name, np.int32) for name in ("source", "origin", "offset")])
# `first` and `second` are the bounds of a distance, the rows of two features, or a mask's row.
_CHECK = np.dtype([(name, np.int32) for name in ("kind", "left", "right", "first", "second")])

type _Check = tuple[int, int, int, int, int]


class Program(NamedTuple):
    """The tables that the matching kernel reads. Item 0 is `pattern`."""

    item_starts: Ints  # the index of each item's first step, followed by the step count
    is_negative: Array  # for each item
    steps: Array  # of `_STEP`
    check_starts: Ints  # the index of each step's first check, followed by the check count
    checks: Array  # of `_CHECK`


class Plan(NamedTuple):
    """A `Program`, and the inputs to compute for it from each treebank."""

    program: Program
    node_steps: list[int]  # the step of each node of `pattern`
    masks: list[list[NodeTest]]  # the tests whose conjunction is each mask
    required_masks: list[int]  # a sentence can match only if each of these has a node in it
    compared_features: list[str]


def compile_request(request: Request) -> Plan:
    """Return the plan that finds the matches of `request`."""
    builder = _PlanBuilder()
    pattern_steps = builder.add_item(request.pattern, {})
    required_masks = list(range(len(builder.masks)))
    for item in request.filters:
        builder.add_item(item, pattern_steps)
    items = [request.pattern, *request.filters]
    program = Program(
        compute_offsets([len(item.nodes) + 1 for item in items]),
        np.array([item.is_negative for item in items]),
        np.array(builder.steps, _STEP),
        compute_offsets([len(checks) for checks in builder.checks]),
        np.array([check for checks in builder.checks for check in checks], _CHECK),
    )
    node_steps = [pattern_steps[node] for node in request.pattern.nodes]
    return Plan(program, node_steps, builder.masks, required_masks, list(builder.feature_rows))


class _PlanBuilder:
    def __init__(self) -> None:
        self.steps: list[tuple[int, int, int]] = []
        self.checks: list[list[_Check]] = []  # for each step
        self.masks: list[list[NodeTest]] = []
        self.feature_rows: dict[str, int] = {}

    def add_item(self, item: Item, pattern_steps: dict[str, int]) -> dict[str, int]:
        """Add the steps and checks of `item`. Return the step of each node that it can refer to."""
        first_step, node_steps = len(self.steps), dict(pattern_steps)
        self.steps.append((PLACEHOLDER, 0, 0))
        while unbound := [node for node in item.nodes if node not in node_steps]:
            steps = {node: _choose_step(node, item, node_steps) for node in unbound}
            node = min(unbound, key=lambda node: steps[node][0])
            node_steps[node] = len(self.steps)
            self.steps.append(steps[node])
        checks: list[_Check] = []
        for node, step in node_steps.items():
            tests = [test for test in item.node_tests if test.node == node]
            if any(test.on_dependent or all(test.alternatives) for test in tests):
                checks.append((MASK, step, step, len(self.masks), 0))
                self.masks.append(tests)
        checks += (self._compile_pair_test(test, node_steps) for test in item.pair_tests)
        injective_steps = [step for node, step in node_steps.items() if not node.endswith("$")]
        checks += (
            (DISTINCT, left, right, 0, 0)
            for left in injective_steps
            for right in injective_steps
            if left < right > first_step
        )
        self.checks += (
            [check for check in checks if max(check[1], check[2], first_step) == step]
            for step in range(first_step, len(self.steps))
        )
        return node_steps

    def _compile_pair_test(self, test: PairTest, node_steps: dict[str, int]) -> _Check:
        rows = self.feature_rows
        first, second = [rows.setdefault(name, len(rows)) for name in test.features] or test.bounds
        return test.relation, node_steps[test.left], node_steps[test.right], first, second


def _choose_step(node: str, item: Item, node_steps: dict[str, int]) -> tuple[int, int, int]:
    """Return the step with the fewest candidates for `node`, given the bound `node_steps`."""
    steps = [(SENTENCE, 0, 0)]
    for relation, left, right, (low, high), _ in item.pair_tests:
        origin = node_steps.get(right if left == node else left)
        if node not in (left, right) or origin is None:
            continue
        if relation == Relation.EDGE:
            steps.append((HEAD if left == node else DEPENDENTS, origin, 0))
        elif relation == Relation.DOMINANCE and left == node:
            steps.append((ANCESTORS, origin, 0))
        elif relation == Relation.DELTA and low == high:
            steps.append((OFFSET, origin, -low if left == node else low))
    return min(steps)
