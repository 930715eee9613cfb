"""Measure the LAS gain of `tune` in five minutes, and of `vote` over the best of five systems."""

from argparse import Namespace
from pathlib import Path
from shutil import rmtree
from statistics import mean

from measure import find_treebank_file, run_command
from peers import (
    PPARSE,
    Pparse,
    check_target,
    get_parse_path,
    make_plain_copy,
    parse_arguments,
    print_rows,
    print_targets,
    score_las,
)

import pluggable_parser as pp

TREEBANKS = ("sv_lines", "nl_lassysmall", "el_gdt", "ga_idt")
INITIAL_OPTIONS = {"default": (), "malt": ("--features", "malt")}
VOTING_SYSTEMS = ("arc-eager", "swap", "covington", "arc-standard", "left-to-right")


def train_and_score(options: Namespace, treebank: str, title: str, *flags: object) -> float:
    pparse, name = Pparse(options.work), f"{treebank}-{title}"
    train, test = (
        make_plain_copy(options.data, treebank, part, options.work) for part in ("train", "test")
    )
    pparse.train(name, train, *flags)
    return score_las(pparse, name, test)


def run_tuning(options: Namespace, treebank: str, start: str) -> Path:
    """Tune from the configuration `start`, and return the path of `best.toml`."""
    output_directory, dev = (
        options.work / f"{treebank}-from-{start}",
        find_treebank_file(options.data, treebank, "dev"),
    )
    rmtree(output_directory, ignore_errors=True)  # otherwise the search would resume
    train = make_plain_copy(options.data, treebank, "train", options.work)
    command = [
        *PPARSE,
        "tune",
        train,
        "-o",
        output_directory,
        "--minutes",
        5,
        *INITIAL_OPTIONS[start],
    ]
    run_command([*command, "--dev", dev] if dev else command, cores=2)
    return output_directory / "best.toml"


def measure_tuning(options: Namespace) -> None:
    scores_by_setup: dict[str, list[float]] = {}
    for start, flags in INITIAL_OPTIONS.items():
        scores_by_setup[start] = [
            train_and_score(options, name, start, *flags) for name in options.treebanks
        ]
        scores_by_setup[f"tuned from {start}"] = [
            train_and_score(
                options, name, f"tuned-{start}", "--config", run_tuning(options, name, start)
            )
            for name in options.treebanks
        ]
        print_scores(options, scores_by_setup)
    pairs = zip(scores_by_setup["tuned from default"], scores_by_setup["default"], strict=True)
    gains = [tuned_score - baseline_score for tuned_score, baseline_score in pairs]
    print_targets(
        [
            check_target(
                "From `malt`",
                mean(scores_by_setup["tuned from malt"]),
                mean(scores_by_setup["default"]) - 0.5,
            ),
            check_target("From the default, mean gain", mean(gains), 0.5),
            check_target("From the default, least gain", min(gains), -0.3),
        ]
    )


def measure_voting(options: Namespace) -> None:
    scores_by_setup = {
        system: [
            train_and_score(options, name, system, "--system", system) for name in options.treebanks
        ]
        for system in VOTING_SYSTEMS
    }
    best_single_las = mean(map(max, *scores_by_setup.values(), strict=True))
    scores_by_setup["vote"] = []
    for name in options.treebanks:
        test, voted_path = (
            make_plain_copy(options.data, name, "test", options.work),
            options.work / "voted",
        )
        parses = [
            get_parse_path(Pparse(options.work), f"{name}-{system}", test)
            for system in VOTING_SYSTEMS
        ]
        run_command([*PPARSE, "vote", *parses, "-o", voted_path])
        scores_by_setup["vote"].append(pp.evaluate(test, voted_path).las)
    print_scores(options, scores_by_setup)
    print_targets(
        [
            check_target(
                "Above each treebank's best system",
                mean(scores_by_setup["vote"]) - best_single_las,
                1,
            )
        ]
    )


def print_scores(options: Namespace, scores_by_setup: dict[str, list[float]]) -> None:
    rows = [[title, *scores, mean(scores)] for title, scores in scores_by_setup.items()]
    print_rows(["LAS", *options.treebanks, "mean"], rows)


if __name__ == "__main__":
    parts = {"tune": measure_tuning, "vote": measure_voting}
    options = parse_arguments(__doc__, list(parts), needs_malt=False, treebanks=TREEBANKS)
    for part in options.parts:
        parts[part](options)
