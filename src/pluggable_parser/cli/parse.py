"""`pparse parse`: parse files, tables, directories or standard input with a trained model."""

import sys
from typing import Any

import click

from pluggable_parser.cli import shared_options as options
from pluggable_parser.core.files import check_output_path
from pluggable_parser.core.table_formats import OUTPUT_FORMATS
from pluggable_parser.stages.options import ParseOptions


@click.command("parse", epilog="Example: `pparse parse en.pparse test.conllu -o parsed.conllu`")
@click.argument("model", type=options.INPUT_PATH)
@click.argument("inputs", metavar="[INPUT]...", nargs=-1, type=options.INPUT_PATH)
@click.option(
    "-o",
    "--output",
    default="-",
    type=options.OUTPUT_PATH,
    help="A file, or a directory/ for one output file per input.  [default: standard output]",
)
@click.option(
    "--output-format",
    type=click.Choice(OUTPUT_FORMATS),
    help="CoNLL-U, or a table with one row per word.  [default: by the suffix of the output, or "
    "else conllu]",
)
@click.option(
    "--text-column",
    metavar="NAME",
    help="Read CSV, TSV, JSON Lines or Parquet tables, with one raw text per row in this column.",
)
@click.option(
    "--id-column",
    metavar="NAME",
    help="The column that has the document ids.  [default: the row's index, from 0]",
)
@click.option(
    "--keep-column",
    "keep_columns",
    multiple=True,
    metavar="NAME",
    help="Copy this column of the input table to the output. May be repeated.",
)
@click.option(
    "--resume",
    is_flag=True,
    help="Continue a run into an output directory: parse only new and changed inputs.",
)
@options.add_field_options(ParseOptions)
@options.jobs
@options.scheduler
@options.trust
@options.quiet
def command(
    model: str,
    inputs: tuple[str, ...],
    output: str,
    trusted: tuple[str, ...],
    quiet: bool,
    **option_values: Any,
) -> None:
    """Parse files, tables, directories of either, or standard input.

    A parser predicts HEAD and DEPREL. A pipeline also fills blank tags and lemmas, and accepts
    `--format raw` and `--text-column`. MODEL may be a name such as `ud:en`, which is downloaded
    and trained once.
    """
    from pluggable_parser.pipeline.bulk.directories import is_directory
    from pluggable_parser.pipeline.loading import load

    parser = load(model, trusted=trusted, jobs=option_values["jobs"])
    if not is_directory(output):
        check_output_path(output, [model, *trusted])
    writes_to_terminal = output == "-" and sys.stdout.isatty()
    show_progress = not (quiet or writes_to_terminal)
    parser.parse_file(inputs or "-", output, progress=show_progress, **option_values)
