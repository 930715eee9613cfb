"""Parse the text of a Grew request, and refuse by name the constructs that are not supported."""

import functools
import re
from collections.abc import Sequence
from typing import Any
from unicodedata import normalize

import lark
from lark import Token

from pluggable_parser.errors import UserError, format_unknown_name
from pluggable_parser.tools.search.features import EDGE_FEATURES
from pluggable_parser.tools.search.regexes import compile_perl_regex, compile_str_regex
from pluggable_parser.tools.search.request import (
    FeatureTest,
    Item,
    NodeFeature,
    NodeTest,
    PairTest,
    Relation,
    Request,
)

MAX_NODES = 20
MAX_CLAUSES = 100
MAX_CHARACTERS = 100_000

type _Tree = Any  # a `lark.Tree`, whose rule determines the types of its children

_GRAMMAR = r"""
start: (block | global)+
block: KEYWORD "{" ";"* (_clause ";"*)* "}"
global: "global" /\{("(\\.|[^"\\])*"|[^"}])*\}/

_clause: node | edge | relation | comparison | defined | undefined | distance
node: NAME structure ("|" structure)*
structure: "[" (test ("," test)*)? "]"
edge: [NAME ":"] (NAME | STAR) ("->" | "-[" (labels | label_tests) "]->") (NAME | STAR)
labels: [CARET] _values
label_tests: label_test ("," label_test)*
relation: NAME OPERATOR NAME
comparison: PATH OPERATOR (_values | STAR)
defined: PATH
undefined: "!" PATH
distance: NAME "(" NAME "," NAME ")" OPERATOR VALUE

?test: label_test | VALUE -> is_defined
?label_test: VALUE OPERATOR (_values | STAR) -> has_value | "!" VALUE -> is_undefined
_values: (VALUE | STRING) ("|" (VALUE | STRING))* | STR_REGEX | PERL_REGEX

KEYWORD: /(pattern|without|with)\b/
OPERATOR.2: /->>|<<|>>|<>|><|<=|>=|[<>=]/
PATH.2: /[^\W\d][\w']*\$?\.\w+(-\w+)*/
NAME: /[^\W\d][\w']*\$?/
VALUE: /-?(\w|[^\x00-\x7f\s“”])([\w'$:@.]|[^\x00-\x7f\s“”]|-(?![>\[]))*/
STRING: /"(\\.|[^"\\])*"/s
STR_REGEX.2: /re"(\\.|[^"\\])*"/s
PERL_REGEX: /\/(\\.|[^\/\\\n])*\/i?/
STAR: "*"
CARET: "^"
%ignore /[\s\ufeff]+|%[^\n]*/
"""

_TERMINAL_DESCRIPTIONS = {
    "KEYWORD": "'pattern', 'with', 'without'",
    "OPERATOR": "an operator",
    "NAME": "a node name",
    "VALUE": "a name or a value",
    "STRING": 'a "string"',
}
_REWRITING_KEYWORD = re.compile(r"(commands|rule|strat|package)\b[\w\s]*\{")
_UNBOUNDED = 1 << 30
_ORDER_BOUNDS = {"<": (1, 1), "<<": (1, _UNBOUNDED), ">": (-1, -1), ">>": (-_UNBOUNDED, -1)}
_UNSUPPORTED_FEATURES = {"textform", "wordform", "__id__", "__out__", "__RAW_MISC__"}
# Names from CoNLL, spaCy and old versions of Grew, which would otherwise match nothing.
_FEATURE_CORRECTIONS = {"pos": "upos", "cat": "upos", "tag": "xpos", "phon": "form", "word": "form"}
_FEATURE_CORRECTIONS |= {name.upper(): name for name in ("form", "lemma", "upos", "xpos", "deprel")}


def parse_request(text: str) -> Request:
    """Return the request `text`, or raise a `UserError` that names the cause."""
    if not isinstance(text, str):
        raise UserError(f"pattern must be a string, got {text!r:.60}")
    _check_size(len(text), MAX_CHARACTERS, "characters")
    try:
        blocks: list[Any] = _build_parser().parse(text).children
    except lark.UnexpectedInput as error:
        if keyword := _REWRITING_KEYWORD.match(text, error.pos_in_stream or 0):
            raise _make_unsupported_error(f"{keyword[1]}, which rewrites graphs") from None
        raise UserError(_format_syntax_error(text, error)) from None
    if any(block.data == "global" for block in blocks):
        raise _make_unsupported_error("global { ... }")
    _check_size(sum(max(len(block.children) - 1, 1) for block in blocks), MAX_CLAUSES, "clauses")
    pattern_clauses = [
        clause
        for block in blocks
        if block.children[0] == "pattern"
        for clause in block.children[1:]
    ]
    pattern = _ItemBuilder(Item(), Item()).build_item(pattern_clauses)
    filters = [
        _ItemBuilder(Item(is_negative=keyword == "without"), pattern).build_item(clauses)
        for keyword, *clauses in (block.children for block in blocks)
        if keyword != "pattern"
    ]
    _check_size(sum(len(item.nodes) for item in [pattern, *filters]), MAX_NODES, "nodes")
    return Request(pattern, filters)


def parse_node_feature(path: str, pattern: Item) -> NodeFeature:
    """Return the feature that `path`, such as `V.lemma` or `e.label`, names in `pattern`."""
    return _ItemBuilder(Item(), pattern).resolve_path(path)


@functools.cache
def _build_parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, parser="lalr")


def _check_size(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise UserError(f"the pattern has {count:,} {unit}; the limit is {limit:,}")


def _make_unsupported_error(construct: str) -> UserError:
    return UserError(f"this part of Grew's request language is not supported: {construct}")


def _format_syntax_error(text: str, error: Any) -> str:
    """Return the message for lark's `error`: the position, the source line and what may follow."""
    is_at_end = getattr(error, "token", None) is not None and error.token.type == "$END"
    offset = len(text.rstrip()) if is_at_end else error.pos_in_stream
    line_start, line_number = text.rfind("\n", 0, offset) + 1, text.count("\n", 0, offset) + 1
    before = text[line_start:offset][-60:].replace("\t", " ")
    after = text[offset:].partition("\n")[0][:40]
    literals = {
        terminal.name: repr(terminal.pattern.value)
        for terminal in _build_parser().terminals
        if terminal.pattern.type == "str" and terminal.name != "GLOBAL"
    }
    descriptions = literals | _TERMINAL_DESCRIPTIONS
    expected = sorted(filter(None, map(descriptions.get, error.interactive_parser.accepts())))
    return (
        f"syntax error in the pattern at line {line_number}, column {offset - line_start + 1}: "
        f"expected {' or '.join(expected)}\n  {before}{after}\n  {' ' * len(before)}^\n"
        'Example: pattern { V [upos=VERB]; V -[obj]-> O; O [lemma="dog"] }'
    )


class _ItemBuilder:
    """Converts the clauses of one item, which may refer to the nodes and edges of `pattern`."""

    def __init__(self, item: Item, pattern: Item) -> None:
        self.item, self.pattern = item, pattern

    @property
    def nodes(self) -> list[str]:
        return [*self.pattern.nodes, *self.item.nodes]

    @property
    def edge_targets(self) -> dict[str, str]:
        return self.pattern.edge_targets | self.item.edge_targets

    def build_item(self, clauses: Sequence[_Tree]) -> Item:
        """Add `clauses` to the item. A name may be used before the clause that declares it."""
        for clause in clauses:
            if clause.data == "edge" and clause.children[0]:
                self._declare_edge(clause.children[0], clause.children[1], clause.children[-1])
        for clause in clauses:
            if clause.data in ("node", "edge", "relation"):
                for child in clause.children[clause.data == "edge" :]:
                    if isinstance(child, Token) and child.type == "NAME":
                        self._declare_node(str(child), clause.data)
        for clause in clauses:
            getattr(self, f"_add_{clause.data}")(*clause.children)
        return self.item

    def resolve_path(self, path: str) -> NodeFeature:
        """Return the node and the feature of `path`. An edge's features belong to its target."""
        name, _, feature = path.partition(".")
        if name in self.edge_targets:
            return NodeFeature(self.edge_targets[name], _resolve_edge_feature(feature))
        if name in ("meta", "global") and name not in self.nodes:
            raise _make_unsupported_error(f"constraints on the whole sentence ({path})")
        return NodeFeature(self._resolve_node(name), _resolve_node_feature(feature))

    def _resolve_node(self, name: str) -> str:
        if name not in self.nodes:
            raise UserError(format_unknown_name("node", str(name), self.nodes))
        return str(name)

    def _declare_edge(self, name: str, source: str, target: str) -> None:
        if "*" in (source, target):
            raise UserError(f"the edge {name} is named, so both its nodes must be named, got *")
        if name in self.edge_targets or name in self.nodes:
            raise UserError(f"the edge name {name} is already in use")
        self.item.edge_targets[str(name)] = str(target)

    def _declare_node(self, name: str, clause_kind: str) -> None:
        if name in self.edge_targets and clause_kind == "relation":
            raise _make_unsupported_error(f"constraints on the position of an edge ({name})")
        if name in self.edge_targets:
            raise UserError(f"{name} is the name of both an edge and a node")
        if name not in self.nodes:
            self.item.nodes.append(name)

    def _add_test(self, node: str, *tests: FeatureTest, on_dependent: bool = False) -> None:
        self.item.node_tests.append(NodeTest(str(node), (tests,), on_dependent))

    def _add_pair(self, relation: Relation, left: str, right: str, **arguments: Any) -> None:
        nodes = self._resolve_node(left), self._resolve_node(right)
        self.item.pair_tests.append(PairTest(relation, *nodes, **arguments))

    def _add_node(self, name: str, *structures: _Tree) -> None:
        alternatives = tuple(
            tuple(
                _build_test(_resolve_node_feature(test.children[0]), test)
                for test in structure.children
            )
            for structure in structures
        )
        self.item.node_tests.append(NodeTest(str(name), alternatives))

    def _add_edge(self, name: str | None, source: str, *label_and_target: Any) -> None:
        *labels, target = label_and_target
        tests = _build_label_tests(labels[0]) if labels else []
        if source == target == "*":
            raise UserError("an edge requires at least one named node, got * -> *")
        if target == "*":
            self._add_test(source, *tests, on_dependent=True)
        elif source == "*":
            self._add_test(target, *tests, FeatureTest("deprel", None))
        else:
            self._add_test(target, *tests)
            self._add_pair(Relation.EDGE, source, target)

    def _add_relation(self, left: str, operator: str, right: str) -> None:
        if operator == "->>":
            self._add_pair(Relation.DOMINANCE, left, right)
        elif operator in _ORDER_BOUNDS:
            self._add_pair(Relation.DELTA, left, right, bounds=_ORDER_BOUNDS[operator])
        else:
            raise UserError(
                f"the operator between the nodes {left} and {right} must be ->, ->>, <, <<, > or "
                f">>, got {operator}"
            )

    def _add_comparison(self, path: str, operator: str, *values: Token) -> None:
        other_path = values[0] if values[0].type == "VALUE" and len(values) == 1 else ""
        other_name, dot, _ = other_path.partition(".")
        if operator in ("<", ">") and path.endswith(".__id__") and other_path.endswith(".__id__"):
            bounds = _ORDER_BOUNDS[2 * operator]
            self._add_pair(Relation.DELTA, path.partition(".")[0], other_name, bounds=bounds)
            return
        node, feature = self.resolve_path(path)
        if dot and (other_name in self.nodes or other_name in self.edge_targets):
            other = self.resolve_path(other_path)
            relation = Relation.UNEQUAL if _is_negation(operator) else Relation.EQUAL
            self._add_pair(relation, node, other.node, features=(feature, other.feature))
        else:
            self._add_test(node, FeatureTest(feature, *_build_expected(operator, values)))

    def _add_defined(self, path: str) -> None:
        node, feature = self.resolve_path(path)
        self._add_test(node, FeatureTest(feature, None))

    def _add_undefined(self, path: str) -> None:
        node, feature = self.resolve_path(path)
        self._add_test(node, FeatureTest(feature, None, is_negated=True))

    def _add_distance(self, name: str, left: str, right: str, operator: str, value: str) -> None:
        if name not in ("length", "delta"):
            raise UserError(format_unknown_name("function", str(name), ["length", "delta"]))
        if not re.fullmatch(r"-?[0-9]{1,9}", value) or operator not in ("=", "<", "<=", ">", ">="):
            raise UserError(
                f"{name}({left},{right}) must be followed by =, <, <=, > or >= and an integer of "
                f"at most 9 digits, got {operator} {value}"
            )
        low = -_UNBOUNDED if "<" in operator else int(value) + (operator == ">")
        high = _UNBOUNDED if ">" in operator else int(value) - (operator == "<")
        self._add_pair(Relation[name.upper()], left, right, bounds=(low, high))


def _resolve_node_feature(name: str) -> str:
    """Return the CoNLL-U spelling of the feature `name`: `Number[psor]` for `Number__psor`."""
    if name in _UNSUPPORTED_FEATURES or name.startswith("__MISC__"):
        raise _make_unsupported_error(f"the feature {name}")
    if name in _FEATURE_CORRECTIONS:
        raise UserError(f"unknown feature '{name}'. Did you mean {_FEATURE_CORRECTIONS[name]!r}?")
    if not re.fullmatch(r"\w[\w-]*", name):
        raise UserError(f"expected a feature name, such as lemma or Number, got '{name}'")
    return re.sub(r"(?<=[^_])__(\w+)$", r"[\1]", str(name))


def _resolve_edge_feature(name: str) -> str:
    if name not in EDGE_FEATURES:
        raise _make_unsupported_error(
            f"the edge feature {name} (an edge has {', '.join(EDGE_FEATURES)})"
        )
    return EDGE_FEATURES[name]


def _build_test(feature: str, test: _Tree) -> FeatureTest:
    if test.data == "has_value":
        return FeatureTest(feature, *_build_expected(test.children[1], test.children[2:]))
    return FeatureTest(feature, None, is_negated=test.data == "is_undefined")


def _build_label_tests(label: _Tree) -> list[FeatureTest]:
    """Return the tests of the content of `-[...]->`, which apply to the edge's target."""
    if label.data == "label_tests":
        tests = label.children
        return [_build_test(_resolve_edge_feature(test.children[0]), test) for test in tests]
    caret, *values = label.children
    for value in values:
        if value.startswith("E:"):
            raise _make_unsupported_error(f"enhanced dependencies ({value})")
    return [FeatureTest("deprel", *_build_expected("<>" if caret else "=", values))]


def _is_negation(operator: str) -> bool:
    if operator not in ("=", "<>"):
        raise _make_unsupported_error(f"numeric comparison of features ({operator})")
    return operator == "<>"


def _build_expected(
    operator: str, values: Sequence[Any]
) -> tuple[frozenset[str] | re.Pattern[str] | None, bool]:
    """Return `FeatureTest.expected` and `FeatureTest.is_negated`."""
    is_negated = _is_negation(operator)
    match values[0].type:
        case "STAR" if is_negated:
            raise UserError("<> * matches nothing; for an undefined feature, write !Feature")
        case "STAR":
            return None, False
        case "STR_REGEX":
            return compile_str_regex(_unquote_string(values[0][2:])), is_negated
        case "PERL_REGEX":
            return compile_perl_regex(str(values[0])), is_negated
    for value in values:
        if value.type == "VALUE" and re.match(r"[^\W\d]\w*\.\w", value):
            raise _make_unsupported_error(
                f'lexicons ({value}). For text, write "{value}"; for another node\'s feature, '
                "declare the node and write a separate clause, such as X.lemma = Y.lemma"
            )
    strings = (_unquote_string(value) if value.type == "STRING" else value for value in values)
    return frozenset(normalize("NFC", str(string)) for string in strings), is_negated


def _unquote_string(literal: str) -> str:
    """Remove the quotes. As in Grew, a backslash escapes only a quote or a backslash."""
    return re.sub(r'\\(["\\])', r"\1", literal[1:-1])
