"""Time whole processes, and prepare the input files that every benchmarked parser reads."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

TREEBANKS = ("en_ewt", "pt_bosque", "nl_lassysmall", "sv_lines", "da_cdt", "vi_vtb")

# A child's peak memory starts at its parent's, so a minimal interpreter launches the command.
_TIMER_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[2:])
seconds = time.perf_counter() - start
with open(sys.argv[1], "w") as report:
    print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024, file=report)
sys.exit(status)
"""


@dataclass(frozen=True)
class Cost:
    """The wall time and the peak memory of a process."""

    seconds: float
    megabytes: float


def run_command(command: list[object], cores: int | None = None, cwd: Path | None = None) -> Cost:
    """Run `command` on the first `cores` cores, and return its wall time and peak memory."""
    allowed_cores = sorted(os.sched_getaffinity(0))[:cores]
    with tempfile.NamedTemporaryFile("r") as report_file:
        completed_process = subprocess.run(
            [sys.executable, "-S", "-c", _TIMER_SCRIPT, report_file.name, *map(str, command)],
            cwd=cwd,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: os.sched_setaffinity(0, allowed_cores),
        )
        if completed_process.returncode:
            raise SystemExit(
                f"{' '.join(map(str, command))} failed:\n{completed_process.stderr[-2000:]}"
            )
        return Cost(*map(float, report_file.read().split()))


def run_command_cached(command: list[object], output_path: Path, cwd: Path | None = None) -> Cost:
    """Run a slow `command` unless `output_path` exists with its saved cost. Return the cost."""
    cost_path = output_path.with_name(f"{output_path.name}.cost.json")
    if not (cost_path.exists() and output_path.exists()):
        cost_path.write_text(json.dumps(asdict(run_command(command, cwd=cwd))))
    return Cost(**json.loads(cost_path.read_text()))


def find_treebank_file(data_directory: Path, treebank: str, part: str) -> Path | None:
    """Return the file of `part` (train, dev or test) of `treebank`, or None if there is none."""
    return next(iter(sorted(data_directory.glob(f"{treebank}-{part}.conll*"))), None)


def read_word_lines(source: Path) -> list[list[list[str]]]:
    """Return each sentence's word cells, without comments, multiword tokens or empty nodes."""
    content = source.read_bytes()
    text = (gzip.decompress(content) if source.suffix == ".gz" else content).decode()
    rows = ([line.split("\t") for line in block.split("\n")] for block in text.split("\n\n"))
    sentences = ([cells for cells in block if cells[0].isdigit()] for block in rows)
    return [sentence for sentence in sentences if sentence]


def write_sentences(
    sentences: list[list[list[str]]], output_path: Path, *, blank: bool = False
) -> Path:
    """Write `sentences` to `output_path` without DEPS. With `blank`, omit HEAD and DEPREL too."""
    with output_path.open("w", encoding="utf-8") as file:
        for sentence in sentences:
            for cells in sentence:
                arc = ["_", "_"] if blank else cells[6:8]
                print(*cells[:6], *arc, "_", cells[9], sep="\t", file=file)
            print(file=file)
    return output_path
