"""Measure the pointer network's accuracy and training time. `frontier.py` measures CPU speed.

Models in the work directory are reused, so the treebanks can be run one at a time.
"""

import argparse
from argparse import Namespace
from pathlib import Path
from statistics import mean

from measure import TREEBANKS, Cost
from peers import (
    Pparse,
    check_target,
    make_plain_copy,
    make_unparsed_corpus,
    print_rows,
    print_targets,
    score_las,
)
from setups import train_cached

CORE_COUNT = 2
ENCODER = "FacebookAI/xlm-roberta-base"
CPU_OPTIONS = ("--device", "cpu", "--jobs", CORE_COUNT)


def make_argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data", type=Path, required=True, help="directory with NAME-train.conllu.gz etc."
    )
    parser.add_argument("--work", type=Path, required=True, help="directory for models and parses")
    parser.add_argument("--treebanks", nargs="+", default=TREEBANKS, metavar="NAME")
    return parser


def train_pointer(options: Namespace, treebank: str, name: str, *flags: object) -> Cost:
    options.work.mkdir(parents=True, exist_ok=True)
    return train_cached(options, treebank, name, "--classifier", "pointer", *flags)


def score_on_test(options: Namespace, treebank: str, name: str) -> float:
    return score_las(
        Pparse(options.work), name, make_plain_copy(options.data, treebank, "test", options.work)
    )


def measure_accuracy(options: Namespace) -> None:
    costs, scores = {}, {}
    for name in options.treebanks:
        costs[name] = train_pointer(options, name, f"{name}-pointer", *CPU_OPTIONS)
        scores[name] = score_on_test(options, name, f"{name}-pointer")
    rows = [
        [name, scores[name], cost.seconds, round(cost.megabytes)] for name, cost in costs.items()
    ]
    print_rows(["", "LAS", "Training, s", "MB"], rows)
    targets = []
    if "en_ewt" in scores:
        targets.append(check_target("LAS on en_ewt", scores["en_ewt"], 90.3))
        targets.append(
            check_target("Its training, s", costs["en_ewt"].seconds, 900, is_upper_bound=True)
        )
    if set(scores) == set(TREEBANKS):
        targets.append(check_target("Mean LAS", mean(scores.values()), 83.5))
    print_targets(targets)


def measure_encoder(options: Namespace) -> None:
    cost = train_pointer(options, "en_ewt", "encoder", *CPU_OPTIONS, "--set", f"encoder={ENCODER}")
    print_rows(["Training, s", "MB"], [[cost.seconds, round(cost.megabytes)]])
    print_targets(
        [check_target("LAS on en_ewt", score_on_test(options, "en_ewt", "encoder"), 91.5)]
    )


def measure_fast_preset(options: Namespace) -> None:
    """Compare the preset `fast` with the default on one core. Speed depends only on the preset."""
    train_pointer(options, "en_ewt", "fast", *CPU_OPTIONS, "--set", "preset=fast")
    train_pointer(
        options, "en_ewt", "one-epoch", *CPU_OPTIONS, "--set", "epochs=1", "--sentences", 1500
    )
    corpus, word_count = make_unparsed_corpus(options.data, options.work, 1_000_000, "en_ewt")
    pparse = Pparse(options.work, ("--device", "cpu", "--force"))
    default_speed, fast_speed = (
        word_count / pparse.parse(name, corpus, options.work / "parsed", 1).seconds
        for name in ("one-epoch", "fast")
    )
    print_rows(["Default, words/s", "`fast`, words/s"], [[default_speed, fast_speed]])
    fast_las = score_on_test(options, "en_ewt", "fast")
    print_targets(
        [
            check_target("Times the default's", fast_speed / default_speed, 1.5),
            check_target("LAS", fast_las, 90.7),
        ]
    )


def measure_gpu(options: Namespace) -> None:
    cost = train_pointer(options, "en_ewt", "paper", "--device", "cuda", "--set", "preset=paper")
    print_rows(["LAS", "Training, s"], [[score_on_test(options, "en_ewt", "paper"), cost.seconds]])
    corpus, word_count = make_unparsed_corpus(options.data, options.work, 10_000_000, "en_ewt")
    gpu_parser = Pparse(options.work, ("--device", "cuda"))
    speed = word_count / gpu_parser.parse("paper", corpus, options.work / "parsed").seconds
    print_targets([check_target("Parsing, words/s", speed, 300_000)])


if __name__ == "__main__":
    parts = {
        "accuracy": measure_accuracy,
        "encoder": measure_encoder,
        "fast": measure_fast_preset,
        "gpu": measure_gpu,
    }
    parser = make_argument_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=["accuracy"])
    options = parser.parse_args()
    for part in options.parts:
        parts[part](options)
