"""Write tree drawings in the format that the suffix of the output path selects."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from pluggable_parser.drawing import latex, markup, terminal
from pluggable_parser.drawing.tree_view import TreeView
from pluggable_parser.errors import UserError
from pluggable_parser.treebank.formats.writer import open_output


def write_trees(trees: Iterable[TreeView], output: str, *, title: str, has_gold: bool) -> None:
    """Write `trees` to the path `output`, or to standard output if it is `-`.

    `title` and `has_gold` are used only for HTML.
    """
    fragments: Iterable[str]
    match Path(output).suffix.lower():
        case ".svg":
            fragments = [markup.render_svg(trees)]
        case ".html" | ".htm":
            fragments = [markup.render_html_page(trees, title, has_gold)]
        case ".tex":
            fragments = latex.render_trees(trees)
        case ".txt" | "":
            is_terminal = output == "-" and sys.stdout.isatty()
            fragments = terminal.render_text(
                trees, colour=is_terminal and not os.environ.get("NO_COLOR")
            )
        case _:
            raise UserError(f"the output path must end in .html, .svg, .tex or .txt, got {output}")
    with open_output(output) as write:
        for fragment in fragments:
            write(fragment.encode())
