"""`pparse explain`: trace the moves that build one sentence's tree."""

from typing import Any

import click

from pluggable_parser.cli import shared_options as options
from pluggable_parser.core.files import check_output_path
from pluggable_parser.stages.options import ParseOptions, TrainingConfig


@click.command(
    "explain", epilog="Example: `pparse explain en.pparse dev.conllu --sentence 3 --top 5`"
)
@click.argument("files", metavar="[MODEL] FILE", nargs=-1, required=True, type=options.INPUT_PATH)
@click.option(
    "--sentence", default=1, show_default=True, metavar="N", help="The sentence number, from 1."
)
@click.option("--top", default=0, metavar="N", help="Show the N features that contributed most.")
@click.option(
    "-o",
    "--output",
    default="-",
    type=options.OUTPUT_PATH,
    help="A file ending in .html, .tex, .json or .txt.  [default: standard output]",
)
@options.as_json
@options.add_field_options(TrainingConfig, include=["system", "pseudo_projective"])
@options.add_field_options(ParseOptions, include=["format", "encoding", "beam", "force", "retag"])
@options.trust
@options.quiet
def command(
    files: tuple[str, ...],
    output: str,
    as_json: bool,
    trusted: tuple[str, ...],
    quiet: bool,
    **option_values: Any,
) -> None:
    """Show the moves that build one sentence's tree, one per line.

    With MODEL, each line has the move's score, and the oracle's move if FILE has the gold tree.
    Without MODEL, the moves are the oracle's, in any `--system`, so FILE must have the gold tree.
    `--format text` requires MODEL, and `--format raw` requires a pipeline.
    """
    if len(files) > 2:
        raise click.UsageError(f"expected FILE or MODEL FILE, got {len(files)} arguments")

    from pluggable_parser.pipeline.loading import load
    from pluggable_parser.tools.explanation.trace_writer import write_trace
    from pluggable_parser.tools.explanation.tracing import explain

    model = load(files[0], trusted=trusted) if len(files) == 2 else None
    trace = explain(model, files[-1], **option_values)
    check_output_path(output, files)  # after the model's and the system's plug-ins are imported
    write_trace(trace, output, as_json)
