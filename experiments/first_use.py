"""Measure `pparse parse ud:NAME` from an empty cache, with the treebank served from loopback."""

import argparse
import http.server
import os
import resource
import shutil
import sys
import tempfile
import threading
from functools import partial
from pathlib import Path

from measure import run_command
from peers import check_target, print_rows, print_targets
from xopen import xopen

from pluggable_parser.ud.references import parse_reference

MAX_SECONDS, MAX_MEGABYTES, CORE_COUNT = 60, 2000, 2


def measure_command(command: list[object]) -> list[float]:
    """Return the wall time, the CPU time and the peak memory of the largest process."""
    start_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    cost = run_command(command, CORE_COUNT)
    cpu_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start_seconds
    return [cost.seconds, cpu_seconds, cost.megabytes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", help="the training files, in sorted order")
    parser.add_argument("--dev", type=Path, required=True, help="the dev file")
    parser.add_argument("--name", default="ud:en", help="the name under which they are served")
    parser.add_argument(
        "--compile", action="store_true", help="also compile the kernels, as after installation"
    )
    options = parser.parse_args()
    reference = parse_reference(options.name)
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory)
        tag_directory = root / reference.entry.repository / f"r{reference.release}"
        tag_directory.mkdir(parents=True)
        names = [*(reference.files or []), f"{reference.entry.name}-ud-dev.conllu"]
        for path, name in zip([*options.files, options.dev], names, strict=True):
            with xopen(path, "rb") as source, (tag_directory / name).open("wb") as output:
                shutil.copyfileobj(source, output)
        handler = partial(http.server.SimpleHTTPRequestHandler, directory=directory)
        server = http.server.HTTPServer(("127.0.0.1", 0), handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        os.environ["PPARSE_UD_URL"] = f"http://127.0.0.1:{server.server_port}"
        os.environ["PPARSE_CACHE_DIR"] = str(root / "cache")
        if options.compile:
            os.environ["NUMBA_CACHE_DIR"] = str(root / "kernels")
        (text := root / "text.txt").write_text("The ferry left early.\n")
        parse = [sys.executable, "-m", "pluggable_parser", "parse", "--format", "raw"]
        costs = {"first use": measure_command([*parse, options.name, text])}
        (model_path,) = root.glob("cache/*/*.pparse")
        for label, model in {"cached": options.name, "model path": model_path}.items():
            costs[label] = min(measure_command([*parse, model, text]) for _ in range(3))
    print_rows(["", "Seconds", "CPU seconds", "MB"], [[key, *row] for key, row in costs.items()])
    seconds, _, megabytes = costs["first use"]
    print_targets(
        [
            check_target("first use, seconds", seconds, MAX_SECONDS, is_upper_bound=True),
            check_target("first use, MB", megabytes, MAX_MEGABYTES, is_upper_bound=True),
        ]
    )


if __name__ == "__main__":
    main()
