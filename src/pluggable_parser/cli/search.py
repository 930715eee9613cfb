"""`pparse search`: find syntactic patterns in parsed files."""

from typing import Any

import click

from pluggable_parser.cli import shared_options as options
from pluggable_parser.core.files import check_output_path
from pluggable_parser.core.table_formats import TABLE_FORMATS, get_table_format


def _validate_parsed_files(
    context: click.Context, parameter: click.Parameter, files: tuple[str, ...]
) -> tuple[str, ...]:
    """Return `files`, or standard input if there are none. A .tsv file may be CoNLL-U."""
    for file in files:
        if get_table_format(file) not in (None, "tsv"):
            raise click.BadParameter(
                f"expected CoNLL-U, got the table {file!r}. To write CoNLL-U, run `pparse parse` "
                "with -o parsed.conllu"
            )
    return files or ("-",)


parsed_files = click.argument(
    "files", metavar="PARSED...", nargs=-1, type=options.INPUT_PATH, callback=_validate_parsed_files
)
output_format = click.option(
    "--output-format", type=click.Choice(TABLE_FORMATS), help="Write a table in this format."
)


@click.command(
    "search",
    epilog="Example: `pparse search 'pattern { V -[nsubj]-> S; V -[obj]-> O }' parsed.conllu "
    "--group-by V.lemma`",
)
@click.argument("pattern")
@parsed_files
@click.option(
    "-o",
    "--output",
    default="-",
    type=options.OUTPUT_PATH,
    help="A table (.csv, .tsv, .jsonl or .parquet), the matching trees (.html, .svg or .tex), or "
    "text (.txt).  [default: standard output]",
)
@output_format
@click.option("--count", is_flag=True, help="Print only the number of matches.")
@click.option(
    "--group-by",
    multiple=True,
    metavar="KEY",
    help="Count the matches for each value of KEY, such as V.lemma or document_id. May be "
    "repeated.",
)
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="KEY",
    help="Add a column to the table of matches, such as V.Tense or sent_id. May be repeated.",
)
@click.option("--trees", is_flag=True, help="Draw the matching trees as text.")
@click.option("--first", type=click.IntRange(1), metavar="N", help="Stop after N matches.")
@click.option("--skip-invalid", is_flag=True, help="Report and skip invalid sentences.")
@options.add_reading_options([*options.TREE_FORMATS, "text"])
@options.quiet
def command(
    pattern: str,
    files: tuple[str, ...],
    skip_invalid: bool,
    format: str,
    encoding: str,
    quiet: bool,
    **output_options: Any,
) -> None:
    """Find PATTERN, a request in Grew's language, in parsed files, directories or standard input.

    The default output is a concordance: each line has a document id, a sentence id and one match.
    """
    check_output_path(output_options["output"], files)

    from pluggable_parser.tools.search.output import SearchOutput, write_search_results

    write_search_results(
        pattern,
        files,
        SearchOutput(**output_options),
        format=format,
        encoding=encoding,
        skip_invalid=skip_invalid,
    )
