"""Table formats, column options and formula escaping. Nothing here loads pyarrow."""

import os
import re
import sys
from collections.abc import Iterable
from typing import NamedTuple

from pluggable_parser.core.files import File
from pluggable_parser.errors import InputError, UserError, format_unknown_name

TABLE_FORMATS = ("csv", "tsv", "jsonl", "parquet")
OUTPUT_FORMATS = ("conllu", *TABLE_FORMATS)
WORD_TABLE_COLUMNS = (
    *("document_id", "sentence_id", "word_id", "form", "lemma", "upos", "xpos", "feats"),
    *("head", "deprel", "start_char", "end_char"),
)
COMPRESSION_SUFFIX = r"(\.(gz|bz2|xz|zst))?$"

# A cell that starts with this gets an apostrophe. Existing apostrophes are part of the pattern, so
# that the escaping is reversible.
FORMULA_PREFIX = r"[' \n]*[-=+@\t\r]"

TABLE_SUFFIX = re.compile(rf"\.(csv|tsv|jsonl|ndjson|parquet){COMPRESSION_SUFFIX}", re.IGNORECASE)
_CONLL_SUFFIX = re.compile(rf"\.conll\w?{COMPRESSION_SUFFIX}", re.IGNORECASE)
_UNSUPPORTED_SUFFIX = re.compile(r"\.(xlsx?|ods|json|feather|arrow)$", re.IGNORECASE)


class TableColumns(NamedTuple):
    """The names of the columns to read from an input table."""

    text: str
    id: str | None
    copied: tuple[str, ...]  # copied to the output

    @property
    def sources(self) -> list[str]:
        """The text column, and the id column if there is one."""
        return [self.text] if self.id is None else [self.text, self.id]

    @property
    def names(self) -> list[str]:
        return [*self.sources, *self.copied]


def make_table_columns(
    text_column: str, id_column: str | None, keep_columns: str | Iterable[str], has_confidence: bool
) -> TableColumns:
    """Validate the arguments that select columns."""
    copied = [keep_columns] if isinstance(keep_columns, str) else keep_columns
    columns = TableColumns(text_column, id_column, tuple(dict.fromkeys(copied)))
    for name in columns.names:
        if not isinstance(name, str) or not name.strip():
            raise UserError(f"a column name must be a non-empty string, got {name!r}")
    for name in columns.copied:
        if name in WORD_TABLE_COLUMNS or (has_confidence and name == "confidence"):
            raise UserError(
                f"cannot keep the column {name!r}, because the word table has a column of that "
                "name; rename it in the input"
            )
    return columns


def get_table_format(file: File) -> str | None:
    """Return the member of `TABLE_FORMATS` that the suffix of the path `file` names, or None."""
    match = TABLE_SUFFIX.search(_get_path(file))
    return match[1].lower().replace("ndjson", "jsonl") if match else None


def _get_path(file: File) -> str:
    return os.fspath(file).rstrip(os.sep) if isinstance(file, str | os.PathLike) else ""


def select_output_format(output: File, output_format: str | None, default: str) -> str:
    """Return `output_format`, or else the format that the suffix of `output` names."""
    if output_format is None:
        if _UNSUPPORTED_SUFFIX.search(_get_path(output)):
            raise UserError(
                f"cannot write {output}: that format is not supported. Use the suffix .conllu, "
                ".csv, .tsv, .jsonl or .parquet, or give --output-format"
            )
        is_conll = _CONLL_SUFFIX.search(_get_path(output))
        output_format = "conllu" if is_conll else get_table_format(output) or default
    if output_format not in OUTPUT_FORMATS:
        raise UserError(format_unknown_name("output format", str(output_format), OUTPUT_FORMATS))
    is_text_stream = sys.stdout.isatty() if output == "-" else hasattr(output, "encoding")
    if output_format == "parquet" and is_text_stream:
        raise UserError(
            "Parquet is binary, but the output is a text stream; specify a path with -o"
        )
    return output_format


def reject_tables(files: Iterable[File], format: str) -> None:
    """Raise `InputError` if the suffix of one of `files` shows that it is a table, not `format`."""
    for file in files:
        table_format = get_table_format(file)
        # CoNLL and Malt-TAB are tab-separated, and are sometimes named accordingly.
        may_be_treebank = table_format in ("csv", "tsv") and format not in ("raw", "text")
        if table_format and not may_be_treebank:
            raise InputError(
                f"{file} is a table, which --format {format} would misread. Specify the text "
                "column with --text-column (in Python, text_column of parse_file)"
            )


def escape_formula[T](cell: T) -> T | str:
    """Prefix `cell` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return f"'{cell}" if isinstance(cell, str) and re.match(FORMULA_PREFIX, cell) else cell
