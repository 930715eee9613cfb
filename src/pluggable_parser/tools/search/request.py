"""A parsed Grew request: its nodes and the constraints on them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple


class FeatureTest(NamedTuple):
    """A test on one feature of a node, such as `Tense <> Fut`."""

    feature: str
    expected: frozenset[str] | re.Pattern[str] | None  # None accepts every value
    is_negated: bool = False

    def is_match(self, value: str | None) -> bool:
        """Return whether `value` passes. None, an undefined feature, passes only `!feature`."""
        if self.expected is None:
            return (value is None) == self.is_negated
        if value is None:
            return False
        if isinstance(self.expected, frozenset):
            return (value in self.expected) != self.is_negated
        return (self.expected.fullmatch(value) is not None) != self.is_negated


class NodeTest(NamedTuple):
    """A constraint on one node, which must pass all the tests of one of `alternatives`."""

    node: str
    alternatives: tuple[tuple[FeatureTest, ...], ...]
    on_dependent: bool = False  # whether any dependent of `node` is tested, as in `X -[obj]-> *`


class Relation(IntEnum):
    """The kinds of constraint between two nodes."""

    EDGE = 0
    DOMINANCE = 1
    DELTA = 2  # the right node's position minus the left node's is within `bounds`
    LENGTH = 3  # so is its absolute value
    EQUAL = 4  # both `features` are defined, with the same value
    UNEQUAL = 5  # both `features` are defined, with different values


class PairTest(NamedTuple):
    """A constraint between two nodes. An edge's label is a separate `NodeTest` on `right`."""

    relation: Relation
    left: str
    right: str
    bounds: tuple[int, int] = (0, 0)  # inclusive
    features: tuple[str, ...] = ()


class NodeFeature(NamedTuple):
    """A feature of a node, such as `V.lemma`."""

    node: str
    feature: str


@dataclass
class Item:
    """The union of a request's `pattern` blocks, or one `with` or `without` block."""

    is_negative: bool = False
    nodes: list[str] = field(default_factory=list)  # those that this item introduces, in order
    edge_targets: dict[str, str] = field(default_factory=dict)  # by edge name
    node_tests: list[NodeTest] = field(default_factory=list)
    pair_tests: list[PairTest] = field(default_factory=list)

    def iter_features(self) -> Iterator[str]:
        """Yield the name of each feature that a constraint reads."""
        for node_test in self.node_tests:
            yield from (test.feature for tests in node_test.alternatives for test in tests)
        for pair_test in self.pair_tests:
            yield from pair_test.features


class Request(NamedTuple):
    """A match binds the nodes of `pattern`, and passes every item of `filters`."""

    pattern: Item
    filters: list[Item]

    @property
    def features(self) -> list[str]:
        """The distinct names of the features that the request reads."""
        items = [self.pattern, *self.filters]
        return list(dict.fromkeys(name for item in items for name in item.iter_features()))

    @property
    def needs_heads(self) -> bool:
        """Whether any item has an edge or a dominance constraint."""
        return any(
            any(test.relation <= Relation.DOMINANCE for test in item.pair_tests)
            or any(test.on_dependent for test in item.node_tests)
            for item in [self.pattern, *self.filters]
        )
