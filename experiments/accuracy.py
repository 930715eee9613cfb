"""Measure LAS on each treebank against MaltParser, and the quality of confidence scores."""

from argparse import Namespace
from statistics import mean

import numpy as np
import setups
from measure import TREEBANKS
from peers import (
    Malt,
    Pparse,
    check_target,
    make_plain_copy,
    parse_arguments,
    print_rows,
    print_targets,
    score_las,
)
from sklearn.metrics import roc_auc_score

import pluggable_parser as pp

MEAN_LAS = {"fast": 79.0, "default": 82.1, "explore": None, "beam": None, "perceptron": 83.0}
ENGLISH_LAS = {"default": 87.48, "perceptron": 87.7}
MALT_OPTIONS = {"malt": [], "stacklazy": ["-a", "stacklazy"]}
CONFIDENCE_BINS = 10


def measure_scores(options: Namespace) -> None:
    """Print the LAS of each setup and of MaltParser on each treebank."""
    malt = Malt(options.malt, options.work)
    scores: dict[str, dict[str, float]] = {title: {} for title in [*MEAN_LAS, *MALT_OPTIONS]}
    for name in options.treebanks:
        train, test = (
            make_plain_copy(options.data, name, part, options.work) for part in ("train", "test")
        )
        for setup in MEAN_LAS:
            setups.train_setup(options, name, setup)
            scores[setup][name] = score_las(
                setups.make_parser(options, setup), f"{name}-{setup}", test
            )
        for title, flags in MALT_OPTIONS.items():
            malt.train(f"{name}-{title}", train, *flags, use_cache=True)
            scores[title][name] = score_las(malt, f"{name}-{title}", test)
    rows = [[title, *row.values(), mean(row.values())] for title, row in scores.items()]
    print_rows(["LAS", *options.treebanks, "mean"], rows)

    margins = [scores["default"][name] - scores["stacklazy"][name] for name in options.treebanks]
    targets = [check_target("default, smallest lead over `-a stacklazy`", min(margins), 1.5)]
    if set(options.treebanks) == set(TREEBANKS):
        for setup, bound in MEAN_LAS.items():
            if bound:
                targets.append(check_target(f"{setup}, mean", mean(scores[setup].values()), bound))
        for setup, bound in ENGLISH_LAS.items():
            targets.append(check_target(f"{setup}, en_ewt", scores[setup]["en_ewt"], bound))
    print_targets(targets)


def measure_same_columns(options: Namespace) -> None:
    """Compare using only the form and the tag, which MaltParser's default features read."""
    pparse, malt = Pparse(options.work), Malt(options.malt, options.work)
    train, test = (
        make_plain_copy(options.data, "en_ewt", part, options.work) for part in ("train", "test")
    )
    malt.train("en_ewt-malt", train, use_cache=True)
    malt_las = score_las(malt, "en_ewt-malt", test)
    targets = []
    for option, value, margin in ("--features", "malt", -0.5), ("--columns", "form,upos", 2):
        pparse.train("same-columns", train, option, value)
        targets.append(
            check_target(
                f"`{option} {value}`", score_las(pparse, "same-columns", test), malt_las + margin
            )
        )
    print_targets(targets)


def measure_confidence(options: Namespace) -> None:
    """Print the AUROC and the expected calibration error of the confidence scores."""
    train, dev, test = (
        make_plain_copy(options.data, "en_ewt", part, options.work)
        for part in ("train", "dev", "test")
    )
    pparse = Pparse(options.work)
    pparse.train("calibrated", train, "--dev", dev)
    model = pparse.get_model_path("calibrated")
    gold, predicted = (
        [word for sentence in sentences for word in sentence]
        for sentences in (pp.read(test), pp.load(model).parse_all(test, confidence=True))
    )
    is_correct = np.array(
        [
            (gold_word["head"], gold_word["deprel"])
            == (predicted_word["head"], predicted_word["deprel"])
            for gold_word, predicted_word in zip(gold, predicted, strict=True)
        ]
    )
    confidences = np.array([float(word["misc"]["Confidence"]) for word in predicted])
    bins = np.minimum(confidences * CONFIDENCE_BINS, CONFIDENCE_BINS - 1).astype(int)
    calibration_error = np.abs(np.bincount(bins, confidences - is_correct)).sum() / len(is_correct)
    print_targets(
        [
            check_target("AUROC, %", 100 * float(roc_auc_score(is_correct, confidences)), 82),
            check_target(
                "Expected calibration error, %",
                100 * float(calibration_error),
                5,
                is_upper_bound=True,
            ),
        ]
    )


if __name__ == "__main__":
    parts = {
        "scores": measure_scores,
        "columns": measure_same_columns,
        "confidence": measure_confidence,
    }
    options = parse_arguments(__doc__, list(parts), treebanks=TREEBANKS)
    for part in options.parts:
        parts[part](options)
