"""Read the rows of a JSON Lines file."""

import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any

from pluggable_parser.errors import InputError
from pluggable_parser.treebank.tables.arrays import format_cell
from pluggable_parser.treebank.tables.columns import Row, find_columns, read_sample


def read_json_rows(lines: Iterator[str], name: str, columns: Sequence[str]) -> Iterator[Row]:
    """Yield the values of the keys `columns` in each of `lines`. An absent key is a null."""
    first_lines = read_sample(lines)  # a key that none of these has is a missing column
    sample = [item for item in enumerate(first_lines, 1) if item[1].strip()]
    if not sample:
        if any(map(str.strip, lines)):
            raise InputError(f"{name} starts with {len(first_lines)} blank lines; remove them")
        return
    first_number, first_line = sample[0]
    if first_line.lstrip().startswith("[") or first_line.strip() == "{":
        raise InputError(
            f"{name}, line {first_number}: expected JSON Lines, with one object on each line, got "
            "a JSON array or indented JSON. Convert it, for example with jq -c"
        )
    records = [_load_object(line) for _, line in sample]
    all_keys = [*{key: None for record in records if isinstance(record, dict) for key in record}]
    if not all_keys and isinstance(records[0], str):
        raise InputError(f"{name}, line {first_number}: {records[0]}")
    keys = [all_keys[index] for index in find_columns(all_keys, columns, name)]
    del records, sample
    for line_number, line in enumerate(itertools.chain(first_lines, lines), 1):
        if not line.strip():
            continue
        location, record = f"{name}, line {line_number}", _load_object(line)
        if isinstance(record, str):
            yield Row(location, [], record)
            continue
        values = [record.get(key) for key in keys]
        if isinstance(values[0], list | dict):
            yield Row(location, [], f"{keys[0]!r} must be a string, got {values[0]!r:.60}")
            continue
        if float in map(type, values):  # the id 1e5 must not become 100000.0
            literals = json.loads(line, parse_float=str)
            values = [
                literals[key] if isinstance(value, float) else value
                for key, value in zip(keys, values, strict=True)
            ]
        yield Row(location, list(map(format_cell, values)))


def _load_object(line: str) -> dict[str, Any] | str:
    """Return the JSON object on `line`, or else an error message."""
    try:
        value = json.loads(line)
    except (ValueError, RecursionError) as error:
        return f"invalid JSON ({getattr(error, 'msg', error)}); expected one object on each line"
    return value if isinstance(value, dict) else f"expected a JSON object, got {line.strip():.60}"
