"""Compute the geometry of a tree drawing, in pixels.

The words are on one line, with the tree's arcs above them and any gold arcs below. A word is
identified by its position in the drawing, counted from 1.
"""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

from rich.cells import cell_len

from pluggable_parser.drawing.tree_view import Arc, TreeView, WordView

FORM_FONT_SIZE, LABEL_FONT_SIZE = 16, 11
ROW_HEIGHT = 15  # of an annotation row under a word

_MARGIN = 12
_WORD_GAP = 14
_LEVEL_HEIGHT = 20
_ENDPOINT_GAP = 7  # between the arcs that end at one word
_CORNER_RADIUS = 6
# A label stays this close to its dependent, because the middle of a long arc may be off screen.
_MAX_LABEL_DISTANCE = 60


class WordLayout(NamedTuple):
    """A word's horizontal centre `x`, its width, and the rows of text under it."""

    word: WordView
    x: int
    width: int
    annotation_rows: list[str]


class ArcLayout(NamedTuple):
    """The SVG paths of an arc and the position of its label."""

    kind: str  # "plain", "wrong" or "gold"
    dependent: int
    label: str
    description: str
    line_path: str  # SVG paths
    arrow_path: str
    label_x: int
    label_y: int
    label_width: int


class TreeLayout(NamedTuple):
    """The size of a drawing and the geometry of its words and arcs."""

    tree: TreeView
    width: int
    height: int
    baseline: int
    words: list[WordLayout]
    arcs: list[ArcLayout]


class _ArcStack(NamedTuple):
    """The arcs on one side of the words, stacked in levels so that they do not overlap."""

    levels: dict[Arc, int]  # level 1 is nearest to the words
    endpoints: dict[int, dict[Arc, int]]  # for each word, its arcs and their ranks from the left

    @property
    def height(self) -> int:
        return _LEVEL_HEIGHT * max(self.levels.values(), default=0) + _MARGIN

    def get_offset(self, arc: Arc, word: int) -> int:
        """Return the horizontal distance from the centre of `word` to the endpoint of `arc`."""
        endpoints = self.endpoints[word]
        return round(_ENDPOINT_GAP * (endpoints[arc] - (len(endpoints) - 1) / 2))


def estimate_text_width(text: str, font_size: int) -> int:
    """Return a generous estimate of the width of `text`, since the viewer chooses the font."""
    extra_width = sum(letter.isupper() + 2 * (letter in "mwMW@%—…жмшщыюЖМШЩЫЮ") for letter in text)
    return round(font_size * (0.6 * cell_len(text) + 0.16 * extra_width))


def compute_layout(tree: TreeView) -> TreeLayout:
    """Return the positions of the words and arcs of `tree`."""
    words = dict(enumerate(tree.words, 1))
    above = _stack_arcs(
        [
            Arc(word.head, position, word.label)
            for position, word in words.items()
            if word.head is not None
        ]
    )
    below = _stack_arcs([word.gold_arc for word in tree.words if word.gold_arc])
    annotation_rows = {position: _get_annotation_rows(word) for position, word in words.items()}
    widths = {
        position: max(
            estimate_text_width(word.form, FORM_FONT_SIZE),
            estimate_text_width(word.highlight or "", FORM_FONT_SIZE),
            *(estimate_text_width(row, LABEL_FONT_SIZE) for row in annotation_rows[position]),
            *(_compute_endpoint_width(stack, position) for stack in (above, below)),
        )
        for position, word in words.items()
    }
    centers = _compute_centers(widths, [above, below])
    width = (
        max((centers[position] + widths[position] // 2 for position in words), default=0) + _MARGIN
    )
    right_to_left = tree.right_to_left
    baseline = above.height + FORM_FONT_SIZE + 2
    row_counts = (
        len(annotation_rows[position]) + bool(word.highlight) for position, word in words.items()
    )
    bottom = baseline + ROW_HEIGHT * max(row_counts, default=0) + 7

    def get_x(word: int, offset: int = 0) -> int:
        return width - centers[word] - offset if right_to_left else centers[word] + offset

    def compute_arc_layout(arc: Arc, stack: _ArcStack) -> ArcLayout:
        word = words[arc.dependent]
        kind = "wrong" if word.gold_arc else "plain"
        if stack is below:
            kind = "gold"
        head = words[arc.head].short_form if arc.head else "root"
        # `direction` is the sign of the y axis when moving away from the words.
        base_y, direction = (bottom, 1) if stack is below else (above.height, -1)
        level_y = base_y + direction * _LEVEL_HEIGHT * stack.levels[arc]
        start, end = (
            get_x(endpoint, stack.get_offset(arc, endpoint))
            for endpoint in (arc.head or arc.dependent, arc.dependent)
        )
        max_distance = _MAX_LABEL_DISTANCE + _estimate_label_width(arc) // 2
        return ArcLayout(
            kind,
            arc.dependent,
            arc.label,
            f"{arc.label}({head}, {word.form})",
            _format_arc_path(start, end, base_y, level_y, direction),
            f"M{end} {base_y}l-3 {7 * direction}h6z",
            min(max((start + end) // 2, end - max_distance), end + max_distance),
            level_y,
            _estimate_label_width(arc),
        )

    return TreeLayout(
        tree,
        width,
        bottom + below.height,
        baseline,
        [
            WordLayout(
                word, get_x(word_position), widths[word_position], annotation_rows[word_position]
            )
            for word_position, word in words.items()
        ],
        [compute_arc_layout(arc, stack) for stack in (above, below) for arc in stack.levels],
    )


def _get_annotation_rows(word: WordView) -> list[str]:
    """Return the rows of text under `word`: its tag, number, confidence and any head error."""
    confidence = "" if word.confidence is None else f"{word.confidence:.2f}"
    unattached_label = word.label if word.head is None else ""
    rows = [word.tag, str(word.number or ""), confidence, unattached_label, word.head_error]
    return [row for row in rows if row]


def _get_span(arc: Arc) -> tuple[int, int]:
    """Return the left and right word of `arc`. Both are the dependent for an arc from the root."""
    head = arc.head or arc.dependent
    return min(head, arc.dependent), max(head, arc.dependent)


def _stack_arcs(arcs: list[Arc]) -> _ArcStack:
    """Assign each arc a level above the shorter arcs that it overlaps.

    An arc from the root is above all the arcs at its word.
    """
    levels: dict[Arc, int] = {}
    # The highest level in use over the gap that follows each word.
    gap_levels = [0] * (1 + max((_get_span(arc)[1] for arc in arcs), default=0))
    endpoints = defaultdict(list)
    for arc in sorted(arcs, key=lambda arc: (arc.head == 0, abs(arc.head - arc.dependent))):
        left, right = _get_span(arc)
        gaps = slice(left, right) if arc.head else slice(left - 1, left + 1)
        levels[arc] = 1 + max(gap_levels[gaps])
        if arc.head:
            gap_levels[gaps] = [levels[arc]] * (right - left)
        for word in {left, right}:
            endpoints[word].append(arc)

    def get_sort_key(word: int, arc: Arc) -> tuple[int, int]:
        """Put lower arcs further out, so that arcs that share `word` do not cross there."""
        left, right = _get_span(arc)
        side = (right > word) - (left < word)
        return side, -side * levels[arc]

    ranks = {
        word: {
            arc: rank
            for rank, arc in enumerate(sorted(endpoints[word], key=partial(get_sort_key, word)))
        }
        for word in endpoints
    }
    return _ArcStack(levels, ranks)


def _estimate_label_width(arc: Arc) -> int:
    return estimate_text_width(arc.label, LABEL_FONT_SIZE) + 2 if arc.label else 0


def _compute_endpoint_width(stack: _ArcStack, word: int) -> int:
    """Return the width that `word` needs for the endpoints of its arcs and any root label."""
    endpoints = stack.endpoints.get(word, {})
    return _ENDPOINT_GAP * len(endpoints) + sum(
        _estimate_label_width(arc) for arc in endpoints if not arc.head
    )


def _compute_centers(widths: dict[int, int], stacks: list[_ArcStack]) -> dict[int, int]:
    """Return each word's x coordinate, as far left as its neighbour and its arc labels allow."""
    centers: dict[int, int] = {}
    next_free_x = _MARGIN
    for word, width in widths.items():
        centers[word] = next_free_x + width // 2
        for stack in stacks:
            for arc in stack.endpoints.get(word, {}):
                if (left := _get_span(arc)[0]) < word:
                    label_start = centers[left] + stack.get_offset(arc, left) + _CORNER_RADIUS
                    arc_end = label_start + _estimate_label_width(arc) + _CORNER_RADIUS
                    centers[word] = max(centers[word], arc_end - stack.get_offset(arc, word))
        next_free_x = centers[word] + width // 2 + _WORD_GAP
    return centers


def _format_arc_path(start: int, end: int, base_y: int, level_y: int, direction: int) -> str:
    """Return the SVG path of an arc from x coordinate `start` to `end`, with rounded corners."""
    arrow_base = base_y + 5 * direction
    if start == end:
        return f"M{end} {level_y}V{arrow_base}"
    corner_y, corner_dx = (
        level_y - direction * _CORNER_RADIUS,
        _CORNER_RADIUS if start < end else -_CORNER_RADIUS,
    )
    return (
        f"M{start} {base_y}V{corner_y}Q{start} {level_y} {start + corner_dx} {level_y}"
        f"H{end - corner_dx}Q{end} {level_y} {end} {corner_y}V{arrow_base}"
    )
