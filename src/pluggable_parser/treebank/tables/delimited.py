"""Read the rows of CSV and TSV files, as spreadsheets, databases and scripts write them."""

import csv
import itertools
import logging
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pluggable_parser.errors import InputError
from pluggable_parser.treebank.tables.columns import (
    Row,
    find_columns,
    format_missing_column,
    normalize_name,
    read_sample,
)

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\0"  # occurs in no text file
_DELIMITER_DECLARATION = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\r?\n?', re.IGNORECASE)  # Excel's
_MAX_TITLE_LINES = 50
_MAX_CELL_CHARACTERS = 1 << 27  # bounds the memory that an unclosed quotation mark can consume

logger = logging.getLogger(__name__)


class _Dialect(NamedTuple):
    delimiter: str
    is_quoted: bool = True
    is_padded: bool = False  # whether spaces follow each delimiter


class _Record(NamedTuple):
    line_number: int  # of its first line
    cells: list[str]


def read_delimited_rows(lines: Iterator[str], name: str, columns: Sequence[str]) -> Iterator[Row]:
    """Yield the cells in `columns` of each row of `lines`, the content of the file `name`."""
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARACTERS))
    sample = read_sample(lines)
    header_index, dialect = _find_header(sample, name, columns)
    records = _read_records(
        itertools.chain(sample[header_index:], lines), dialect, name, header_index + 1
    )
    del sample
    header = next(records).cells
    indices = find_columns(header, columns, name)
    named_count = max(index for index, cell in enumerate(header, 1) if cell.strip())
    for line_number, cells in records:
        location = f"{name}, line {line_number}"
        if len(cells) <= 1 and named_count > 1 and not "".join(cells).strip():
            continue
        if not cells or (named_count > 1 and cells == header):  # repeated by concatenation
            continue
        if len(cells) == len(header) or (
            len(cells) >= named_count and not "".join(cells[named_count:]).strip()
        ):
            yield Row(location, [cells[index] for index in indices])
        elif "".join(cells).strip():
            yield Row(
                location,
                [],
                f"the row has {len(cells)} cell{'s' * (len(cells) > 1)}, but the header has "
                f"{named_count}. A cell that "
                f"contains {dialect.delimiter!r} or a line break must be in double quotes",
            )


def _find_header(sample: list[str], name: str, columns: Sequence[str]) -> tuple[int, _Dialect]:
    """Return the index in `sample` of the line that names `columns`, and the file's dialect."""
    declaration = _DELIMITER_DECLARATION.fullmatch(sample[0])
    delimiters = declaration[1] if declaration else _DELIMITERS
    expected = {normalize_name(column).casefold(): column for column in columns}
    lines_above: list[list[str]] = []  # the names on each that is not blank
    max_width = 0  # of the lines since the last blank one, except comments
    hint = ""
    for index in range(bool(declaration), min(len(sample), _MAX_TITLE_LINES)):
        if not sample[index].strip(f'{delimiters}" \r\n'):
            max_width = 0
            continue
        splits = {mark: _split_names(sample[index : index + 10], mark) for mark in delimiters}
        for delimiter, names in splits.items():
            if not expected.keys() <= set(map(str.casefold, names)):
                continue
            # Below a line that is as wide, one name may be a cell of data, such as "text".
            if len(expected) > 1 or len(names) > max_width:
                if lines_above:
                    logger.info("%s: the header is on line %d.", name, index + 1)
                return index, _detect_dialect(sample[index:], delimiter)
            hint = hint or f". If the header is on line {index + 1}, remove the lines above it"
        lines_above.append(max(splits.values(), key=len))
        if not sample[index].startswith("#"):
            max_width = max(max_width, len(lines_above[-1]))
    if not lines_above:
        raise InputError(f"{name} is empty; expected a header with the column {columns[0]!r}")
    header = next((names for names in lines_above[:3] if len(names) > 1), lines_above[0])
    found = set(map(str.casefold, header))
    missing = next((column for key, column in expected.items() if key not in found), columns[0])
    raise InputError(format_missing_column(header, missing, name) + hint)


def _split_names(lines: list[str], delimiter: str) -> list[str]:
    """Return the non-blank cells of the first record of `lines`."""
    cells = next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    return list(filter(None, map(normalize_name, cells)))


def _detect_dialect(lines: list[str], delimiter: str) -> _Dialect:
    """Return the dialect of `lines`, which start with the header."""
    header = next(csv.reader(lines, delimiter=delimiter))
    if len(header) == 1:  # a spreadsheet quotes only for its own delimiter, which is unknown
        delimiter = _NO_DELIMITER
    is_padded = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:] if cell)
    dialect = _Dialect(delimiter, is_padded=is_padded)
    if delimiter != "\t" or lines[0].startswith('"'):
        return dialect
    # Many TSV files have no quoting. Then each line is a row, and quotation marks are unbalanced.
    # The last line is excluded, as a quoted cell may continue beyond the sample.
    rows = [line for line in lines if line.strip("\r\n")]
    is_balanced = all(map(_is_quoted_correctly, rows[:-1]))
    return dialect._replace(is_quoted=is_balanced or not _are_tsv_rows(rows, len(header) - 1))


def _is_quoted_correctly(tsv_line: str) -> bool:
    cells = tsv_line.rstrip("\r\n").split("\t")
    return all(re.fullmatch(r'"([^"]|"")*+"', cell) for cell in cells if cell.startswith('"'))


def _read_records(
    lines: Iterator[str], dialect: _Dialect, name: str, line_number: int
) -> Iterator[_Record]:
    """Yield the records of `lines`, the first of which is the header, at `line_number`."""
    record_lines: list[str] = []

    def track_lines() -> Iterator[str]:
        for line in lines:
            record_lines.append(line)
            yield line

    reader = csv.reader(
        track_lines(),
        delimiter=dialect.delimiter,
        quoting=csv.QUOTE_MINIMAL if dialect.is_quoted else csv.QUOTE_NONE,
        skipinitialspace=dialect.is_padded,
        strict=True,
    )
    tab_count = None  # in each row of a TSV file
    try:
        for cells in reader:
            if len(record_lines) > 1 and _are_tsv_rows(record_lines, tab_count):
                break
            if tab_count is None and dialect.delimiter == "\t":
                tab_count = len(cells) - 1
            yield _Record(line_number, cells)
            line_number += len(record_lines)
            record_lines.clear()
    except csv.Error:
        if not (dialect.is_quoted and _are_tsv_rows(record_lines, tab_count)):
            raise InputError(
                f"{name}, line {line_number}: a cell starts with a double quote, but does not end "
                'with one. Inside a quoted cell, write each double quote twice, as ""'
            ) from None
    if record_lines:  # the first unbalanced quotation mark of an unquoted TSV file
        unquoted = dialect._replace(is_quoted=False)
        yield from _read_records(itertools.chain(record_lines, lines), unquoted, name, line_number)


def _are_tsv_rows(lines: list[str], tab_count: int | None) -> bool:
    """Return whether each of `lines` that is not empty has `tab_count` tabs."""
    return all(line.count("\t") == tab_count for line in lines if line.strip("\r\n"))
