"""`pparse show`: draw trees."""

import re
from pathlib import Path
from typing import Any

import click

from pluggable_parser.cli import shared_options as options
from pluggable_parser.core.files import check_output_path

_POSITIVE_INT = click.IntRange(1, 10**9)


def _parse_ranges(
    context: click.Context, parameter: click.Parameter, text: str | None
) -> list[range]:
    """Convert a list such as `1-5,9` to ranges of sentence numbers."""
    ranges = []
    for part in [] if text is None else text.split(","):
        match = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", part.strip())
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not 1 <= first <= last:
            raise click.BadParameter(f"expected numbers from 1, such as 3 or 1-5,9, got {text!r}")
        ranges.append(range(first, last + 1))
    return ranges


@click.command(
    "show",
    epilog="Example: `pparse show parsed.conllu --gold test.conllu --worst 20 -o errors.html`",
)
@click.argument("file", default="-", type=options.INPUT_PATH)
@click.option(
    "-o",
    "--output",
    default="-",
    type=options.OUTPUT_PATH,
    help="A file ending in .html, .svg, .tex or .txt.  [default: standard output]",
)
@click.option("--gold", type=options.INPUT_PATH, help="Mark the arcs that differ from these trees.")
@click.option(
    "--worst",
    type=_POSITIVE_INT,
    metavar="N",
    help="Show the N sentences with the most wrong arcs, worst first.",
)
@click.option(
    "--least-confident",
    type=_POSITIVE_INT,
    metavar="N",
    help="Show the N sentences to correct first, in the output of `parse --confidence`.",
)
@click.option(
    "-n",
    "--numbers",
    metavar="LIST",
    callback=_parse_ranges,
    help="Show only the sentences with these numbers, such as 3 or 1-5,9.",
)
@click.option(
    "--id", "ids", multiple=True, metavar="ID", help="Show only this sent_id. May be repeated."
)
@click.option(
    "--containing", metavar="TEXT", help="Show only sentences that contain TEXT, ignoring case."
)
@click.option("--first", type=_POSITIVE_INT, metavar="N", help="Stop after N sentences.")
@options.scheme
@options.add_reading_options([*options.TREE_FORMATS, "text"])
@options.quiet
def command(
    file: str,
    output: str,
    gold: str | None,
    scheme: str,
    format: str,
    encoding: str,
    quiet: bool,
    **filter_options: Any,
) -> None:
    """Draw the trees of FILE, or of standard input, as text, SVG, LaTeX or HTML.

    With `--gold`, `--format` and `--encoding` describe the gold file, as in `pparse eval`.
    """
    check_output_path(output, [file, gold] if gold else [file])

    from pluggable_parser.drawing.sentence_selection import SentenceFilter, select_trees
    from pluggable_parser.drawing.tree_writer import write_trees

    sentence_filter = SentenceFilter(**filter_options)
    trees = select_trees(
        file, sentence_filter, gold=gold, scheme=scheme, format=format, encoding=encoding
    )
    title = "Trees" if file == "-" else Path(file).name
    write_trees(trees, output, title=title, has_gold=gold is not None)
