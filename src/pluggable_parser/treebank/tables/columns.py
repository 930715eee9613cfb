"""What the readers of input tables share: rows, samples and the lookup of columns by name."""

import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pluggable_parser.errors import InputError

_MAX_LISTED_COLUMNS = 50
_SAMPLE_LINES = 1000
_SAMPLE_CHARACTERS = 1 << 22


class Row(NamedTuple):
    """The selected cells of one row of a text file, or the reason why it is malformed."""

    location: str
    cells: Sequence[str | None]
    error: str = ""


def read_sample(lines: Iterator[str]) -> list[str]:
    """Consume and return the first `lines`, from which the columns and the dialect are detected."""
    sample, character_count = [], 0
    for line in lines:
        sample.append(line)
        character_count += len(line)
        if len(sample) == _SAMPLE_LINES or character_count >= _SAMPLE_CHARACTERS:
            break
    return sample


def normalize_name(name: str) -> str:
    """Strip whitespace and apply NFC, so that column names that look equal are equal."""
    return unicodedata.normalize("NFC", name.strip())


def format_missing_column(names: Sequence[str], column: str, table_name: str) -> str:
    """Return the error message for a `column` that is not among a table's `names`."""
    listed = ", ".join(f"{name!r:.60}" for name in names[:_MAX_LISTED_COLUMNS]) or "none"
    ellipsis = ", ..." * (len(names) > _MAX_LISTED_COLUMNS)
    return f"{table_name} has no column {column!r}. Its columns are: {listed}{ellipsis}"


def find_columns(header: Sequence[str], columns: Sequence[str], table_name: str) -> list[int]:
    """Return the index in `header` of each of `columns`. Case matters only to break a tie."""
    names, indices = list(map(normalize_name, header)), []
    for column in map(normalize_name, columns):
        matches = [index for index, name in enumerate(names) if name == column] or [
            index for index, name in enumerate(names) if name.casefold() == column.casefold()
        ]
        if not matches:
            raise InputError(format_missing_column(names, column, table_name))
        if len(matches) > 1:
            raise InputError(
                f"{table_name} has {len(matches)} columns named {column!r}; rename all but one"
            )
        indices += matches
    return indices
