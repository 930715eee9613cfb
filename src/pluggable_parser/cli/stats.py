"""`pparse stats`: syntactic statistics of each document."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from pluggable_parser.cli import search
from pluggable_parser.cli import shared_options as options
from pluggable_parser.core.files import check_output_path
from pluggable_parser.core.table_formats import get_table_format
from pluggable_parser.drawing.escaping import escape_to_line

_ROWS_PER_WRITE = 1000
_MAX_ID_WIDTH = 100  # a longer id is printed whole, but does not widen the other rows
_FORMATS_BY_TITLE = {
    "Sentences": "d",
    "  Words": "d",
    "Length": ".2f",
    "Distance": ".2f",
    "Depth": ".2f",
    "Clauses": ".2f",
    "Non-projective": ".2%",
}


@click.command("stats", epilog="Example: `pparse stats parsed.conllu -o documents.csv`")
@search.parsed_files
@click.option(
    "-o",
    "--output",
    default="-",
    type=options.OUTPUT_PATH,
    help="A table (.csv, .tsv, .jsonl or .parquet) or text (.txt).  [default: standard output]",
)
@search.output_format
@click.option("--skip-invalid", is_flag=True, help="Report and skip invalid sentences.")
@options.add_reading_options([*options.TREE_FORMATS, "text"])
def command(
    files: tuple[str, ...], output: str, output_format: str | None, **reading_options: Any
) -> None:
    """Compute statistics for each document of parsed files, directories or standard input.

    Words are syntactic words, including punctuation. An arc joins two words, so the root has none.

    \b
    Length          words per sentence
    Distance        the mean difference between the positions of an arc's two words
    Depth           the mean, over sentences, of the most arcs from the root to a word
    Clauses         per sentence: roots; acl, advcl, ccomp, csubj, parataxis and xcomp;
                    and each conj that is a VERB or has a subject or a copula
    Non-projective  the share of arcs that span a word which their head does not dominate

    The last four omit sentences with a blank head. Clauses is blank unless all labels are UD's.
    """
    check_output_path(output, files)

    from pluggable_parser.documents.reading import iter_document_batches
    from pluggable_parser.tools.document_statistics import (
        DocumentStatistics,
        iter_document_statistics,
    )
    from pluggable_parser.treebank.formats.writer import open_output

    rows = iter_document_statistics(iter_document_batches(files, **reading_options))
    batches = itertools.batched(rows, _ROWS_PER_WRITE, strict=False)
    table_format = output_format or get_table_format(output)
    if not table_format and Path(output).suffix.lower() in ("", ".txt"):
        with open_output(output) as write:
            for text in _render_rows(batches):
                write(text.encode())
        return

    import pyarrow as pa

    from pluggable_parser.treebank.tables.writer import write_table

    names = DocumentStatistics._fields
    types = {"document_id": pa.string(), "sentences": pa.int64(), "words": pa.int64()}
    schema = pa.schema({name: types.get(name, pa.float64()) for name in names})
    columns = (dict(zip(names, zip(*batch, strict=True), strict=True)) for batch in batches)
    write_table(columns, output, schema, table_format)


def _render_rows(batches: Iterable[Sequence[Sequence[Any]]]) -> Iterator[str]:
    """Yield aligned text. Unlike `print_table`, stream it: the first batch sets the id width."""
    from rich.cells import cell_len

    id_width = 0
    for batch in batches:
        rows = [[escape_to_line(row[0]), *_format_numbers(row[1:])] for row in batch]
        if not id_width:
            rows.insert(0, ["Document", *_FORMATS_BY_TITLE])
            id_width = min(_MAX_ID_WIDTH, max(cell_len(row[0]) for row in rows))
        yield "".join(
            "  ".join([name + " " * (id_width - cell_len(name)), *cells]) + "\n"
            for name, *cells in rows
        )


def _format_numbers(numbers: Sequence[float | None]) -> Iterator[str]:
    for number, (title, format_spec) in zip(numbers, _FORMATS_BY_TITLE.items(), strict=True):
        yield ("–" if number is None else format(number, format_spec)).rjust(len(title))
