"""Measure training on partial trees, `audit`, calibration, `select` and n-best parsing."""

import argparse
import io
import statistics
import time
from pathlib import Path

import numpy as np
from peers import check_target, print_rows, print_targets

import pluggable_parser as pp
from pluggable_parser.evaluation.alignment import get_head_indices
from pluggable_parser.evaluation.scores import score_arcs
from pluggable_parser.stages.options import ParseOptions
from pluggable_parser.treebank.corpus import EMPTY, NO_HEAD, Arcs, Column, Treebank
from pluggable_parser.treebank.sources import read_treebank

TREEBANKS = ("sv_lines", "pt_bosque", "el_gdt")
ROUND_COUNT, WORDS_PER_ROUND, INITIAL_SENTENCE_COUNT = 5, 2000, 100


class BenchmarkData:
    """The training and test trees of one treebank."""

    def __init__(self, options: argparse.Namespace, name: str) -> None:
        self.path, test = (
            next(
                path
                for directory in options.data
                for path in directory.glob(f"{name}-{part}.conll*")
            )
            for part in ("train", options.test)
        )
        self.train, self.test = read_treebank(self.path), read_treebank(test)
        self.jobs = options.jobs

    def train_parser(self, trees: object, **options: object) -> pp.Parser:
        return pp.train(trees, jobs=self.jobs, **options)

    def score_parser(self, parser: pp.Parser) -> float:
        return score_arcs(self.test, parser.predict(self.test, force=True)).las


def measure_partial_trees(data: BenchmarkData) -> dict[str, float]:
    """Compare training on all arcs, on half of the arcs, and on half of the sentences."""
    trees = data.train
    is_blank = np.random.default_rng(0).random(trees.word_count) < 0.5
    labels = trees.columns["deprel"].with_cells(Column(is_blank * 0, [EMPTY]), is_blank)
    partial_trees = trees.with_arcs(
        Arcs(np.where(is_blank, np.int32(NO_HEAD), trees.heads), labels)
    )
    return {
        "LAS, all": data.score_parser(data.train_parser(trees)),
        "LAS, half of the words": data.score_parser(data.train_parser(partial_trees)),
        "LAS, half of the sentences": data.score_parser(
            data.train_parser(trees, sentences=len(trees) // 2)
        ),
    }


def inject_errors(trees: Treebank) -> tuple[Treebank, dict[tuple[int, int], str]]:
    """Reattach 1% of the words to their grandparent, and relabel another 1%.

    Return the corrupted trees, and the column of each error by (sentence number, word ID).
    """
    rng, error_count = np.random.default_rng(0), trees.word_count // 100
    heads, (labels, names) = trees.heads.copy(), trees.columns["deprel"]
    labels, tags, grandparents = (
        labels.copy(),
        trees.columns["upos"].codes,
        heads[get_head_indices(trees)],
    )
    reattached_indices = rng.choice(
        np.flatnonzero((heads > 0) & (grandparents > 0)), error_count, replace=False
    )
    heads[reattached_indices] = grandparents[reattached_indices]
    label_counts = np.zeros((tags.max() + 1, len(names)))
    np.add.at(label_counts, (tags[heads > 0], labels[heads > 0]), 1)
    # a replacement label must be frequent for the word's tag
    label_counts[label_counts < 0.05 * label_counts.sum(axis=1, keepdims=True)] = 0
    relabeled_indices = []
    for word in rng.permutation(np.setdiff1d(np.flatnonzero(heads > 0), reattached_indices)):
        alternative_counts = label_counts[tags[word]] * (np.arange(len(names)) != labels[word])
        if alternative_counts.any() and len(relabeled_indices) < error_count:
            labels[word] = rng.choice(len(names), p=alternative_counts / alternative_counts.sum())
            relabeled_indices.append(word)
    error_positions = {
        (trees.sentence_indices[word] + 1, trees.positions[word]): column
        for column, words in (("head", reattached_indices), ("deprel", relabeled_indices))
        for word in words
    }
    return trees.with_arcs(Arcs(heads, Column(labels, names))), error_positions


def measure_audit(data: BenchmarkData) -> dict[str, float]:
    """Measure precision at k for k injected errors, and the time relative to one training."""
    trees, error_positions = inject_errors(data.train)
    data.train_parser(trees, sentences=20)  # loads the kernels
    start_time = time.perf_counter()
    data.train_parser(trees)
    training_end_time = time.perf_counter()
    suspects = pp.audit(trees, top=len(error_positions), jobs=data.jobs)
    return {
        "planted among the suspects, %": 100
        * sum((suspect.sentence, suspect.word) in error_positions for suspect in suspects)
        / len(error_positions),
        "audit, times one training": (time.perf_counter() - training_end_time)
        / (training_end_time - start_time),
    }


def inject_errors_in_all_columns(trees: Treebank) -> tuple[Treebank, set[tuple[int, int, str]]]:
    """Add the errors of `inject_errors`, and corrupt 1% of the tags and 1% of the lemmas.

    A new tag is that of another word with the same label. A new lemma is the word's form or, if it
    was the form, lacks its last letter. Return the trees and each (sentence, word, column).
    """
    corrupted, arc_errors = inject_errors(trees)
    errors = {(*position, column) for position, column in arc_errors.items()}
    rng, error_count = np.random.default_rng(1), trees.word_count // 100
    labels, forms = trees.columns["deprel"].codes, trees.columns["form"].strings()
    for name in ("upos", "lemma"):
        cells, remaining_count = trees.columns[name].strings(), error_count
        for word in rng.permutation(np.flatnonzero(trees.columns[name].is_filled())):
            if name == "upos":
                value = cells[rng.choice(np.flatnonzero(labels == labels[word]))]
            else:
                value = forms[word][:-1] if cells[word] == forms[word] else forms[word]
            if value and value != cells[word]:
                cells[word] = value
                errors.add((trees.sentence_indices[word] + 1, trees.positions[word], name))
                if not (remaining_count := remaining_count - 1):
                    break
        corrupted = corrupted.with_columns(**{name: Column.of(cells)})
    return corrupted, errors


def measure_audit_columns(data: BenchmarkData) -> dict[str, float]:
    """Measure how `audit --pipeline` ranks k errors that are injected in four columns."""
    trees, errors = inject_errors_in_all_columns(data.train)
    suspects = pp.audit(trees, pipeline=True, jobs=data.jobs)
    columns = np.array([suspect.column for suspect in suspects])
    is_error = np.array(
        [(suspect.sentence, suspect.word, suspect.column) in errors for suspect in suspects]
    )
    ranks = np.arange(1, len(suspects) + 1)
    results = {
        "all columns, precision at 50, %": 100 * is_error[:50].mean(),
        "all columns, precision at k, %": 100 * is_error[: len(errors)].mean(),
    }
    for name in ("head", "deprel", "upos", "lemma"):
        error_ranks = ranks[is_error & (columns == name)]
        in_top = (columns == name) & (ranks <= len(errors))
        results |= {
            f"{name}, rank of the first error": error_ranks[0] if len(error_ranks) else np.nan,
            f"{name}, median rank of the listed errors": np.median(error_ranks),
            f"{name}, suspects in the top k": in_top.sum(),
            f"{name}, their precision, %": 100 * is_error[in_top].mean(),
        }
    return results


def measure_calibration(data: BenchmarkData) -> dict[str, float]:
    """Measure the expected calibration error, over ten bins of equal width."""
    parser, gold = data.train_parser(data.train, sentences=150, calibrate=True), data.test
    parsed_treebank = parser.parsing_stage.annotate(gold, ParseOptions(confidence=True))
    labels = gold.columns["deprel"]
    is_correct = (parsed_treebank.heads == gold.heads) & (
        parsed_treebank.columns["deprel"].get_codes_in(labels) == labels.codes
    )
    bin_errors = np.bincount(
        np.minimum(parsed_treebank.confidence * 10, 9).astype(int),
        parsed_treebank.confidence - is_correct,
    )
    return {"calibration error, %": 100 * np.abs(bin_errors).sum() / gold.word_count}


def measure_selection(data: BenchmarkData) -> dict[str, float]:
    """Simulate active learning with `select`, and compare it with random sampling."""
    sentences = list(pp.read(data.path))
    for index, sentence in enumerate(sentences):
        sentence.metadata = {"sent_id": str(index)}
    texts, lengths = [sentence.serialize() for sentence in sentences], data.train.lengths
    selected_curves, random_scores, selected_indices = [], [], []
    for seed in range(3):
        order = np.random.default_rng(seed).permutation(len(sentences)).tolist()
        annotated_indices, curve = order[:INITIAL_SENTENCE_COUNT], []
        for round_index in range(ROUND_COUNT + 1):
            parser = data.train_parser(
                data.train.select_sentences(np.array(annotated_indices)),
                calibrate=round_index < ROUND_COUNT,
            )
            curve.append(data.score_parser(parser))
            if round_index < ROUND_COUNT:
                pool = io.StringIO(
                    "".join(texts[index] for index in sorted(set(order) - set(annotated_indices)))
                )
                trees = pp.select(parser, pool, WORDS_PER_ROUND, force=True)
                annotated_indices += [int(tree.metadata["sent_id"]) for tree in trees]
        selected_curves.append(curve)
        selected_indices += annotated_indices[INITIAL_SENTENCE_COUNT:]
        extra_count = (
            lengths[order[INITIAL_SENTENCE_COUNT:]]
            .cumsum()
            .searchsorted(ROUND_COUNT * WORDS_PER_ROUND, "right")
        )
        random_trees = data.train.select_sentences(
            np.array(order[: INITIAL_SENTENCE_COUNT + extra_count])
        )
        random_scores.append(data.score_parser(data.train_parser(random_trees)))
    curve, random_las = np.mean(selected_curves, axis=0), statistics.mean(random_scores)
    needed_fraction = np.interp(
        random_las, np.maximum.accumulate(curve), np.linspace(0, 1, ROUND_COUNT + 1)
    )
    return {
        "mean length, pool": lengths.mean(),
        "mean length, select": lengths[selected_indices].mean(),
        "LAS, random choice": random_las,
        "LAS, select": float(curve[-1]),
        "words saved, %": float(100 * (1 - needed_fraction)),
    }


def measure_n_best(data: BenchmarkData) -> dict[str, float]:
    """Measure the LAS of the first tree and the oracle LAS of the ten best trees."""
    gold, stage = data.test, data.train_parser(data.train).parsing_stage
    labels = gold.columns["deprel"].map(lambda label: label.partition(":")[0])
    correct_counts = []
    for trees, scores in stage.predict_n_best(gold, ParseOptions(n_best=10)):
        predicted_labels = (
            trees.columns["deprel"].map(lambda label: label.partition(":")[0]).get_codes_in(labels)
        )
        arcs = gold.count_by_sentence(
            (trees.heads == gold.heads) & (predicted_labels == labels.codes)
        )
        correct_counts.append(arcs * np.isfinite(scores))
    return {
        "LAS, first tree": 100 * correct_counts[0].sum() / gold.word_count,
        "LAS, best of 10": 100 * np.max(correct_counts, axis=0).sum() / gold.word_count,
    }


def check_targets(means: dict[str, float]) -> list[list[object]]:
    rows = []
    if partial_las := means.get("LAS, half of the words"):
        rows.append(
            check_target(
                "LAS lost to blanks", means["LAS, all"] - partial_las, 2.5, is_upper_bound=True
            )
        )
        rows.append(
            check_target("LAS with blanks", partial_las, means["LAS, half of the sentences"])
        )
    if first_tree_las := means.get("LAS, first tree"):
        rows.append(
            check_target(
                "best of 10, above the first", means["LAS, best of 10"] - first_tree_las, 3
            )
        )
    bounds = {
        "planted among the suspects, %": (60, False),
        "audit, times one training": (10, True),
        "calibration error, %": (4, True),
        "words saved, %": (20, False),
    }
    return rows + [
        check_target(name, means[name], *bounds[name]) for name in bounds if name in means
    ]


if __name__ == "__main__":
    parts = {
        "partial": measure_partial_trees,
        "audit": measure_audit,
        "audit_columns": measure_audit_columns,
        "calibration": measure_calibration,
        "selection": measure_selection,
        "n_best": measure_n_best,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, nargs="+", required=True, help="directories with NAME-train.*"
    )
    parser.add_argument("--treebanks", nargs="+", default=TREEBANKS, metavar="NAME")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument(
        "--test", default="test", choices=["dev", "test"], help="the split to score on"
    )
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    measurements: dict[str, list[float]] = {}
    for name in options.treebanks:
        data = BenchmarkData(options, name)
        for part in options.parts:
            for key, value in parts[part](data).items():
                measurements.setdefault(key, []).append(float(value))
    means = {key: statistics.mean(values) for key, values in measurements.items()}
    rows = [[key, *values, means[key]] for key, values in measurements.items()]
    print_rows(["", *options.treebanks, "mean"], rows)
    print_targets(check_targets(means))
