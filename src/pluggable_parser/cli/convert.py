"""`pparse convert`: write parsed files as a table with one row per word."""

import click

from pluggable_parser.cli import shared_options as options
from pluggable_parser.core.files import check_output_path
from pluggable_parser.core.table_formats import OUTPUT_FORMATS, select_output_format


@click.command("convert", epilog="Example: `pparse convert parsed.conllu -o words.parquet`")
@click.argument("inputs", metavar="[PARSED]...", nargs=-1, type=options.INPUT_PATH)
@click.option(
    "-o",
    "--output",
    default="-",
    type=options.OUTPUT_PATH,
    help="A .csv, .tsv, .jsonl, .parquet or .conllu file.  [default: standard output]",
)
@click.option(
    "--output-format",
    type=click.Choice(OUTPUT_FORMATS),
    help="The output format.  [default: by the suffix of the output, or else csv]",
)
@click.option("--confidence", is_flag=True, help="Add a column with each arc's confidence.")
@options.add_reading_options((*options.TREE_FORMATS, "text"))
@click.option("--skip-invalid", is_flag=True, help="Skip and report invalid sentences.")
def command(
    inputs: tuple[str, ...],
    output: str,
    output_format: str | None,
    confidence: bool,
    format: str,
    encoding: str,
    skip_invalid: bool,
) -> None:
    """Convert parsed files, or directories of them, to a table with one row per word."""
    from pluggable_parser.documents.reading import iter_document_batches
    from pluggable_parser.documents.word_columns import extract_word_columns
    from pluggable_parser.treebank.formats.writer import open_output
    from pluggable_parser.treebank.tables.word_table import build_word_table
    from pluggable_parser.treebank.tables.writer import write_table

    inputs = inputs or ("-",)
    output_format = select_output_format(output, output_format, default="csv")
    check_output_path(output, inputs)
    batches = iter_document_batches(
        inputs, format=format, encoding=encoding, skip_invalid=skip_invalid
    )
    if output_format == "conllu":
        with open_output(output) as write:
            for batch in batches:
                write(batch.render_conllu())
    else:
        words = (extract_word_columns(batch, confidence) for batch in batches)
        write_table(build_word_table(words, confidence), output, table_format=output_format)
