"""Measure the accuracy of the main transition systems, on all arcs and on crossing arcs.

`--treebanks` must include nl_lassysmall, on which crossing arcs are scored.
"""

from argparse import Namespace
from pathlib import Path
from statistics import mean

import numpy as np
from measure import TREEBANKS
from peers import (
    Pparse,
    check_target,
    make_plain_copy,
    parse_arguments,
    print_rows,
    print_targets,
    score_las,
)

import pluggable_parser as pp
from pluggable_parser.treebank.sources import read_treebank
from pluggable_parser.treebank.trees import find_crossing_arcs

MEAN_LAS = {
    "arc-eager": 81.5,
    "arc-standard": 80.0,
    "arc-hybrid": 80.0,
    "swap": 81.0,
    "covington": 80.0,
    "left-to-right": 78.0,
}


def measure_accuracy(options: Namespace) -> None:
    pparse = Pparse(options.work)
    rows, targets = [], []
    for system, target_las in MEAN_LAS.items():
        scores = []
        for name in options.treebanks:
            train, test = (
                make_plain_copy(options.data, name, part, options.work)
                for part in ("train", "test")
            )
            pparse.train(f"{name}-{system}", train, "--system", system)
            scores.append(score_las(pparse, f"{name}-{system}", test))
        dutch_test = make_plain_copy(options.data, "nl_lassysmall", "test", options.work)
        crossing_scores = score_crossing_arcs(
            pparse.get_model_path(f"nl_lassysmall-{system}"), dutch_test
        )
        if system == "arc-eager":
            targets.append(
                check_target("Crossing arcs, arc-eager, precision", crossing_scores[0], 67)
            )
            targets.append(check_target("Crossing arcs, arc-eager, recall", crossing_scores[1], 58))
        rows.append([system, *scores, mean(scores), *crossing_scores])
        if set(options.treebanks) == set(TREEBANKS):
            targets.append(check_target(f"Mean LAS, {system}", mean(scores), target_las))
    print_rows(
        ["LAS", *options.treebanks, "mean", "Crossing arcs in nl: precision", "recall"], rows
    )
    print_targets(targets)


def score_crossing_arcs(model: Path, test: Path) -> tuple[float, float]:
    """Return the unlabelled precision and recall of `model` on the crossing arcs of `test`."""
    gold = read_treebank(test)
    heads = pp.load(model).predict(gold).heads
    is_correct = heads == gold.heads
    precision, recall = (
        is_correct[find_crossing_arcs(gold.starts, tree_heads)]
        for tree_heads in (heads, gold.heads)
    )
    return 100 * float(np.mean(precision)), 100 * float(np.mean(recall))


if __name__ == "__main__":
    measure_accuracy(parse_arguments(__doc__, ["accuracy"], needs_malt=False, treebanks=TREEBANKS))
