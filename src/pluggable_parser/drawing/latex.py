"""Render trees as LaTeX for the tikz-dependency package."""

from collections.abc import Iterable, Iterator

from pluggable_parser.drawing.tree_view import TreeView

_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "%$#_{}"},
        # Without braces, these would be read as arguments of the \\ that ends the previous row.
        **{character: f"{{{character}}}" for character in "[]*"},
        "&": r"{\char38}",  # in a deptext environment, \& separates the words
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "–": "--",
    }
)


def escape_latex(text: str) -> str:
    """Escape the LaTeX special characters in `text` and collapse its whitespace."""
    return " ".join(text.split()).translate(_ESCAPES)


def format_table_row(cells: Iterable[str]) -> str:
    """Return `cells`, escaped, as one row of a LaTeX table."""
    return " & ".join(map(escape_latex, cells)) + r" \\"


def render_trees(views: Iterable[TreeView]) -> Iterator[str]:
    """Yield a comment that names the required package, then one environment per tree."""
    yield "% Needs \\usepackage{tikz-dependency}\n"
    yield from map(render_tree, views)


def render_tree(view: TreeView) -> str:
    """Return a `dependency` environment. Wrong arcs are dashed, with the gold arcs below."""
    rows = [
        [word.form for word in view.words],
        [word.tag for word in view.words],
        [word.highlight or "" for word in view.words],
    ]
    lines = [r"\begin{dependency}", r"\begin{deptext}[column sep=0.8em]"]
    lines += [r" \& ".join(map(escape_latex, row)) + r" \\" for row in rows if any(row)]
    lines.append(r"\end{deptext}")
    for position, word in enumerate(view.words, 1):
        if word.highlight is not None:
            lines.append(rf"\wordgroup{{1}}{{{position}}}{{{position}}}{{highlight{position}}}")
        if word.head is not None:
            style = "edge style={red, dashed}" if word.gold_arc else ""
            lines.append(_render_arc(word.head, position, word.label, style))
        if word.gold_arc:
            lines.append(_render_arc(*word.gold_arc, "edge below, edge style=blue"))
    return "\n".join([*lines, r"\end{dependency}", "", ""])


def _render_arc(head: int, dependent: int, label: str, style: str) -> str:
    command, head_argument = ("depedge", f"{{{head}}}") if head else ("deproot", "")
    options = f"[{style}]" if style else ""
    return rf"\{command}{options}{head_argument}{{{dependent}}}{{{escape_latex(label)}}}"
