"""Record the outputs written to a directory, so that an interrupted run can be resumed."""

import contextlib
import json
import os
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

from pluggable_parser.core.files import File, hash_file, open_named_output
from pluggable_parser.core.table_formats import TableColumns
from pluggable_parser.errors import UserError
from pluggable_parser.stages.options import ParseOptions

JOURNAL_NAME = ".pparse-resume.jsonl"

# These may differ between a run and its continuation. `skip_invalid` is checked for each output.
_UNRECORDED_OPTIONS = ("device", "skip_invalid")


class OutputRecord(NamedTuple):
    """How one output file was produced. The field names are the journal's JSON keys."""

    output: str  # relative to the output directory
    output_digest: str
    input_digest: str | None  # None for a pipe
    model_digest: str
    options: dict[str, Any]  # those that differ from their defaults
    skipped_count: int  # of sentences, or of a table's rows


class Journal:
    """An append-only file with one `OutputRecord` per line.

    A record is appended before its output is renamed into place, and applies only to a file with
    its `output_digest`. So after a kill at any point, every output that exists has a valid record.
    """

    def __init__(
        self,
        directory: Path,
        model_digest: str,
        options: ParseOptions,
        columns: TableColumns | None,
    ) -> None:
        self._directory, self._model_digest = directory, model_digest
        self._options = {
            field.name: list(value) if isinstance(value, tuple) else value  # as JSON returns it
            for field in fields(options)
            if field.name not in _UNRECORDED_OPTIONS
            and (value := getattr(options, field.name)) != field.default
        }
        if columns:
            self._options |= {
                "text_column": columns.text,
                "id_column": columns.id,
                "keep_columns": list(columns.copied),
            }
        self._records: dict[tuple[str, str], OutputRecord] = {}
        self._path = directory / JOURNAL_NAME
        for line in self._path.read_bytes().splitlines() if self._path.is_file() else ():
            with contextlib.suppress(ValueError, TypeError):  # truncated by a kill or a full disk
                record = OutputRecord(**json.loads(line))
                self._records[record.output, record.output_digest] = record

    def list_outputs(self) -> set[Path]:
        """Return the recorded outputs that still exist."""
        paths = {self._directory / output for output, _ in self._records}
        return set(filter(Path.is_file, paths))

    def get_record(self, output: Path) -> OutputRecord:
        """Return the record of the existing file `output`, if this run may keep or replace it."""
        digest = None if output.is_symlink() else try_hash_file(output)
        record = self._records.get((self._get_name(output), digest or ""))
        if record is None:
            cause = "was not written by an earlier run, or was edited since"
        elif record.model_digest != self._model_digest:
            cause = "was written by another model, or another version of pluggable-parser"
        elif record.options != self._options:
            cause = f"was written with the options {record.options}, not {self._options}"
        else:
            return record
        raise UserError(
            f"cannot resume: {output} {cause}. Remove it, or choose another output directory"
        )

    def append_record(
        self, output: Path, output_digest: str, input_digest: str | None, skipped_count: int
    ) -> None:
        """Record that this run's model and options produced `output`."""
        name, run = self._get_name(output), (self._model_digest, self._options)
        record = OutputRecord(name, output_digest, input_digest, *run, skipped_count)
        with open_named_output(self._path, "a", self._path) as file:
            # The leading newline terminates a truncated record.
            file.write(b"\n" + json.dumps(record._asdict()).encode())

    def _get_name(self, output: Path) -> str:
        return output.relative_to(self._directory).as_posix()


def try_hash_file(file: File) -> str | None:
    """Return the SHA-256 of `file`, or None if it is not a readable regular file."""
    if isinstance(file, str | os.PathLike) and os.path.isfile(file):
        with contextlib.suppress(OSError):
            return hash_file(file)
    return None
