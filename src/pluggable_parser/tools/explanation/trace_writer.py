"""Write a trace in the format that the suffix of the output path selects."""

import json
from pathlib import Path

from conllu import Token, TokenList

from pluggable_parser.drawing import latex, markup
from pluggable_parser.drawing.tree_view import TreeView
from pluggable_parser.errors import UserError
from pluggable_parser.tools.explanation.trace import Trace
from pluggable_parser.treebank.formats.writer import open_output


def render_json(trace: Trace) -> str:
    return json.dumps(trace.as_dict()) + "\n"


def render_html(trace: Trace) -> str:
    """Return a self-contained HTML page for stepping through `trace`."""
    environment = markup.create_template_environment("pluggable_parser.tools.explanation")
    return environment.get_template("trace.html.jinja").render(
        trace=trace,
        table=trace.to_table(),
        tree=markup.render_html_fragment(_build_tree_view(trace)),
    )


def render_latex(trace: Trace) -> str:
    """Return LaTeX for the tree of `trace` and the table of its steps."""
    table = trace.to_table()
    header, *rows = map(latex.format_table_row, table)
    lines = [
        r"% Needs \usepackage{booktabs, longtable, tikz-dependency}",
        latex.render_tree(_build_tree_view(trace)),
        r"{\footnotesize\setlength{\tabcolsep}{2pt}",
        rf"\begin{{longtable}}{{rr{'l' * (len(table[0]) - 2)}}}",
        *(r"\toprule", header, r"\midrule", r"\endhead", *rows, r"\bottomrule"),
        r"\end{longtable}}",
    ]
    return "\n".join([*lines, ""])


_RENDERERS = {".json": render_json, ".html": render_html, ".htm": render_html, ".tex": render_latex}


def write_trace(trace: Trace, output: str, as_json: bool) -> None:
    """Write `trace` to `output`, as JSON if `as_json` is true and otherwise by its suffix."""
    suffix = ".json" if as_json else Path(output).suffix.lower()
    if suffix not in (*_RENDERERS, ".txt", ""):
        raise UserError(f"the output path must end in .html, .tex, .json or .txt, got {output}")
    text = _RENDERERS[suffix](trace) if suffix in _RENDERERS else f"{trace}\n"
    with open_output(output) as write:
        write(text.encode())


def _build_tree_view(trace: Trace) -> TreeView:
    """Return the tree that the moves of `trace` built, before lifted arcs are restored."""
    arcs = {step.arc.dependent: step.arc for step in trace.steps if step.arc}
    words = [
        Token(id=number, form=form, head=arcs[number].head, deprel=arcs[number].label)
        for number, form in enumerate(trace.words, 1)
    ]
    return TreeView.from_sentence(TokenList(words))
