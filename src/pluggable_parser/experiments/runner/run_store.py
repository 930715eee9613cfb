"""The output directory of an experiment, which also caches its runs for resuming."""

import csv
import io
import json
from collections.abc import Collection, Iterable
from dataclasses import astuple, fields
from pathlib import Path

from pluggable_parser.core.files import File, PathLike, check_output_path, open_atomic_output
from pluggable_parser.errors import UserError
from pluggable_parser.experiments.runner.dependencies import RUNS_DIRECTORY
from pluggable_parser.experiments.runner.results import RunResult, get_parse_path
from pluggable_parser.experiments.runner.runs import OK, Run, RunOutcome

RESULTS_FILENAME = "results.csv"
REPORT_FILENAME = "report.html"
_CURVE_FILENAMES = (
    *(RESULTS_FILENAME, REPORT_FILENAME, "tables.md", "tables.tex"),
    *("curves.png", "curves.svg", "speed.png", "speed.svg"),
)
_MEASURES = ("uas", "las", "train_seconds", "words_per_second")
# The `RunOutcome` fields that have a different key in a run's JSON file.
_KEY_BY_FIELD = {"correct_counts": "right", "word_counts": "counted"}
_FIELD_BY_KEY = {key: name for name, key in _KEY_BY_FIELD.items()}


class RunStore:
    """An output directory with one JSON file per run, kept even if a later grid omits the run."""

    def __init__(
        self,
        path: PathLike,
        inputs: Collection[File] = (),
        output_filenames: Collection[str] = _CURVE_FILENAMES,
        runs_directory: str = RUNS_DIRECTORY,
    ) -> None:
        """Create the directory `path`, and check that none of `output_filenames` is in `inputs`.

        Each command has its own `runs_directory` name, by which it recognises a directory that it
        created. Files in any other directory are not overwritten.
        """
        self.path, self._runs_directory = Path(path), runs_directory
        existing_names = [name for name in output_filenames if (self.path / name).exists()]
        if existing_names and not (self.path / runs_directory).is_dir():
            raise UserError(
                f"{path} contains a {existing_names[0]} that this command did not create; choose "
                "another output directory"
            )
        try:
            (self.path / runs_directory).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"cannot create the directory {path}: {error.strerror}") from None
        self._inputs, self._checked_names = inputs, set[str]()
        for name in output_filenames:
            self._check_output(name)

    def _check_output(self, name: str) -> None:
        if name not in self._checked_names:
            check_output_path(self.path / name, self._inputs)
            self._checked_names.add(name)

    def load_run(self, run: Run) -> RunOutcome | None:
        """Return the saved outcome of `run`, or None if it is missing, corrupt or incomplete."""
        path = self.path / self._runs_directory / f"{run.cache_key}.json"
        try:
            record = json.loads(path.read_bytes())
            outcome = RunOutcome(**{_FIELD_BY_KEY.get(key, key): record[key] for key in record})
        except OSError, ValueError, TypeError, LookupError:  # missing or corrupt: run it again
            return None
        is_complete = all(isinstance(getattr(outcome, name), int | float) for name in _MEASURES)
        has_parse = run.task.scores_only or (self.path / get_parse_path(run)).is_file()
        is_complete = (
            is_complete and has_parse and len(outcome.correct_counts) == len(run.split.data.test)
        )
        return outcome if is_complete or outcome.status != OK else None

    def save_run(self, run: Run, outcome: RunOutcome) -> None:
        """Save `outcome` as JSON, and its parsed test set as a separate file."""
        record = {_KEY_BY_FIELD.get(name, name): value for name, value in vars(outcome).items()}
        if parse := record.pop("parse"):
            self.write_file(get_parse_path(run), parse)
        self.write_file(f"{self._runs_directory}/{run.cache_key}.json", json.dumps(record))

    def write_results(self, results: Iterable[RunResult]) -> None:
        """Write `results` to `results.csv`."""
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(column.name for column in fields(RunResult))
        writer.writerows(map(_escape_formula, astuple(result)) for result in results)
        self.write_file(RESULTS_FILENAME, text.getvalue())

    def write_file(self, name: str, content: str | bytes) -> None:
        """Atomically write `content` to the relative path `name`, which must not be an input."""
        self._check_output(name)
        with open_atomic_output(self.path / name) as file:
            file.write(content.encode(errors="replace") if isinstance(content, str) else content)


def _escape_formula(cell: object) -> object:
    """Prefix `cell` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula else cell
