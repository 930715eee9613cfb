"""Compare an interface's speed with `pparse parse` on a text file, and check its memory use."""

import argparse
import os
import resource
from pathlib import Path

from measure import Cost, run_command
from peers import check_target, print_rows, print_targets

RUN_COUNT = 2
MEMORY_FACTOR = 10

type Measurement = tuple[Cost, float]  # the second item is in CPU seconds


def parse_options(description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--model", type=Path, required=True, help="a model trained with --pipeline")
    parser.add_argument("--text", type=Path, required=True, help="over a million words of text")
    parser.add_argument("--cores", type=int, default=os.process_cpu_count())
    return parser.parse_args()


def measure_command(command: list[object], cores: int) -> Measurement:
    """Return the cost of `command`, and the CPU seconds of it and its workers."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    cost = run_command(command, cores)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return cost, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure_fastest_runs(commands: list[list[object]], cores: int) -> list[Measurement]:
    """Run `commands` in turn, `RUN_COUNT` times. Return the fastest run of each."""
    runs = [[measure_command(command, cores) for command in commands] for _ in range(RUN_COUNT)]
    return [min(column, key=lambda run: run[0].seconds) for column in zip(*runs, strict=True)]


def print_comparison(
    baseline_name: str, name: str, unit: str, word_count: int, results: list[Measurement]
) -> None:
    """Print `results`: of the baseline, of `name`, and of `name` on the repeated input."""
    repetition = f"{MEMORY_FACTOR} times the {unit}"
    print_rows(
        ["Interface", "Words/s", "CPU seconds", "Peak MB of one process"],
        [
            [row_name, copy_count * word_count / cost.seconds, cpu_seconds, cost.megabytes]
            for row_name, copy_count, (cost, cpu_seconds) in zip(
                [baseline_name, name, f"{name}, {repetition}"],
                [1, 1, MEMORY_FACTOR],
                results,
                strict=True,
            )
        ],
    )
    (baseline, baseline_cpu), (cost, cpu_seconds), (repeated, _) = results
    print_targets(
        [
            check_target(f"words/s, times {baseline_name}", baseline.seconds / cost.seconds, 0.9),
            check_target("the same, by CPU time", baseline_cpu / cpu_seconds, 0.9),
            check_target(
                f"memory at {repetition}, as a ratio",
                repeated.megabytes / cost.megabytes,
                1.1,
                is_upper_bound=True,
            ),
        ]
    )
