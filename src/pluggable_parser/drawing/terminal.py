"""Draw a tree as text, with one word per line.

The branches are to the left of the words, so the width and direction of a script cannot misalign
them, and a long sentence grows downwards.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import click
from conllu import TokenList
from rich.cells import cell_len

from pluggable_parser.drawing.tree_view import TreeView, WordView, is_right_to_left
from pluggable_parser.errors import InputError
from pluggable_parser.treebank.token_lists import SentenceView, convert_view

# Limits the size of the drawing, which has one row per word and two columns per level.
MAX_WORDS_TIMES_LEVELS = 2_000_000

_MAX_COLUMN_WIDTH = 24  # one long URL should not push every other line's label away
_LEFT_TO_RIGHT_MARK = "\u200e"
_LOW_CONFIDENCE_THRESHOLD = 0.8

# The key says whether the vertical line continues (up, down). The value has the characters for a
# horizontal line that starts at the junction and for one that passes through it.
_JUNCTIONS = {(False, True): ("╭", "┬"), (True, True): ("├", "┼"), (True, False): ("╰", "┴")}


def draw(sentence: TokenList | SentenceView) -> str:
    """Draw the tree of a sentence as plain text.

    Args:
        sentence: The sentence. Its heads may be missing or invalid.

    Returns:
        The drawing, with one line per word and no final newline.

    Raises:
        InputError: If `sentence` has more than 10,000 words, or its word count times its number of
            branch levels exceeds `MAX_WORDS_TIMES_LEVELS`.

    Example:
        >>> print(draw(TokenList([{"id": 1, "form": "Dogs", "head": 2, "deprel": "nsubj"},
        ...                       {"id": 2, "form": "bark", "head": 0, "deprel": "root"}])))
          ╭─ 1  Dogs  nsubj
        ──┴─ 2  bark  root
    """
    return "\n".join(_render_lines(TreeView.from_sentence(convert_view(sentence)), colour=False))


def render_text(trees: Iterable[TreeView], colour: bool = False) -> Iterator[str]:
    """Yield the caption, text and drawing of each tree, with ANSI colours if `colour` is true."""
    for tree in trees:
        caption = click.style(tree.caption, bold=True) if colour else tree.caption
        yield "\n".join([caption, tree.text, *_render_lines(tree, colour), "", ""])


def _render_lines(tree: TreeView, colour: bool) -> Iterator[str]:
    """Yield one line per word: its branches, its number and its padded cells."""
    rows = [_format_cells(word, tree) for word in tree.words]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    number_width = max((len(str(word.number)) for word in tree.words), default=0)
    for word, branches, row in zip(tree.words, _render_branches(tree), rows, strict=True):
        cells = [
            cell + " " * (min(width, _MAX_COLUMN_WIDTH) - cell_len(cell))
            for cell, width in zip(row, widths, strict=True)
            if width
        ]
        text = "  ".join([f"{word.number:>{number_width}}", *cells]).rstrip(" ")
        if colour and (word.gold_arc or word.head_error):
            text = click.style(text, fg="red")
        elif colour and word.confidence is not None and word.confidence < _LOW_CONFIDENCE_THRESHOLD:
            text = click.style(text, fg="yellow")
        if colour and word.highlight is not None:
            text = click.style(text, reverse=True)
        yield f"{branches} {text}"


def _format_cells(word: WordView, tree: TreeView) -> list[str]:
    """Return the form, tag, label, confidence, highlight and notes of `word`."""
    confidence = "" if word.confidence is None else f"{word.confidence:.2f}"
    highlight = "" if word.highlight is None else f"◀ {word.highlight}".rstrip()
    notes = [f"! {word.head_error}"] if word.head_error else []
    if gold := word.gold_arc:
        head = f" of {gold.head} {tree.words[gold.head - 1].short_form}" if gold.head else ""
        notes.append(f"✗ gold: {gold.label or 'dependent'}{head}")
    # Without the mark, a bidirectional terminal would move a number before a right-to-left cell.
    cells = [word.form, word.tag, word.label, confidence, highlight, "  ".join(notes)]
    return [cell + _LEFT_TO_RIGHT_MARK * is_right_to_left(cell) for cell in cells]


def _render_branches(tree: TreeView) -> list[str]:
    """Return the box-drawing characters to the left of each word.

    Each head has one vertical line, which joins its row to the rows of its dependents.
    """
    dependents = defaultdict(list)
    for position, word in enumerate(tree.words, 1):
        dependents[word.head or 0].append(position)
    spans = {
        head: range(min(head, positions[0]), max(head, positions[-1]) + 1)
        for head, positions in dependents.items()
        if head
    }
    levels = _assign_levels(tree, dependents, spans)
    width = 2 * max(levels.values(), default=0) + 2
    columns = {head: width - 2 * level for head, level in levels.items()} | {0: 0}

    grid = {}
    for position, word in enumerate(tree.words, 1):
        start = columns.get(position, width) if word.head is None else columns[word.head]
        grid[position] = list(" " * start + "─" * (width - start))
    for head, span in spans.items():
        for position in span:
            start_junction, through_junction = _JUNCTIONS[position != span[0], position != span[-1]]
            if position == head:
                junction = start_junction if tree.words[head - 1].head is None else through_junction
            else:
                # A line that only crosses this one passes behind it.
                junction = start_junction if tree.words[position - 1].head == head else "│"
            grid[position][columns[head]] = junction
    return ["".join(row) for row in grid.values()]


def _assign_levels(
    tree: TreeView, dependents: dict[int, list[int]], spans: dict[int, range]
) -> dict[int, int]:
    """Return the level of each head's vertical line, counted leftwards from the words.

    A line is to the left of its dependents' lines, and overlaps no other line on its level. `spans`
    gives the rows that each line covers.
    """
    top_down = list(dependents.get(0, []))
    for word in top_down:
        top_down += dependents.get(word, [])
    levels: dict[int, int] = {}
    occupied_rows: dict[int, bytearray] = defaultdict(lambda: bytearray(len(tree.words) + 1))
    for head in filter(spans.__contains__, reversed(top_down)):
        level = 1 + max(levels.get(word, 0) for word in dependents[head])
        span = spans[head]
        while occupied_rows[level].find(1, span.start, span.stop) >= 0:
            level += 1
        if level * len(tree.words) > MAX_WORDS_TIMES_LEVELS:
            raise InputError(
                f"{tree.name or 'the sentence'} is too deep to draw as text: with its "
                f"{len(tree.words):,} words, the limit is {level - 1:,} levels. Draw it as HTML "
                "or SVG, as with -o tree.html"
            )
        occupied_rows[level][span.start : span.stop] = b"\1" * len(span)
        levels[head] = level
    return levels
