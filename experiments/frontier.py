"""Measure accuracy against speed for every classifier and system, and for other parsers.

Each parser is trained on one treebank, and parses many copies of its text. Every row has the same
input.
"""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import setups
from matplotlib.figure import Figure
from measure import Cost, read_word_lines, write_sentences
from peers import (
    BenchmarkParser,
    Malt,
    Pparse,
    SpaCy,
    UDPipe,
    check_target,
    make_plain_copy,
    make_unparsed_corpus,
    parse_arguments,
    print_rows,
    print_targets,
    score_las,
)

PEERS = ("MaltParser", "UDPipe", "UDPipe, greedy", "spaCy")
MAX_REPEATED_SECONDS = 10


class Row(NamedTuple):
    """The measurements of one parser. Speeds are in words per second."""

    las: float
    training: Cost
    word_count: int
    parsing: Cost
    one_core_speed: float
    sentence_seconds: float

    @property
    def speed(self) -> float:
        return self.word_count / self.parsing.seconds


def measure_median_cost(measure_cost: Callable[[], Cost]) -> Cost:
    """Return the median time and the maximum memory of three runs, or the cost of one long run."""
    costs = [measure_cost()]
    if costs[0].seconds < MAX_REPEATED_SECONDS:
        costs += [measure_cost(), measure_cost()]
    return Cost(median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))


def measure_parser(options: Namespace, title: str) -> Row:
    """Train, score and time the parser named `title`."""
    work_directory, treebank = options.work, options.treebank
    train, test = (
        make_plain_copy(options.data, treebank, part, work_directory) for part in ("train", "test")
    )
    parser: BenchmarkParser
    if title in PEERS:
        peers = (
            Malt(options.malt, work_directory),
            UDPipe(work_directory),
            UDPipe(work_directory, beam=1),
            SpaCy(work_directory),
        )
        parser, name = peers[PEERS.index(title)], treebank
        training = parser.train(name, train)
    else:
        parser, name = setups.make_parser(options, title), f"{treebank}-{title}"
        training = measure_median_cost(partial(setups.train_setup, options, treebank, title))
    score = score_las(parser, name, test)  # this also fills numba's cache
    corpus, word_count = make_unparsed_corpus(options.data, work_directory, options.words, treebank)
    sentence = write_sentences(
        read_word_lines(test)[:1], work_directory / f"sentence{test.suffix}", blank=True
    )

    def measure_parsing(source: Path, cores: int) -> Cost:
        return measure_median_cost(
            partial(parser.parse, name, source, work_directory / "parsed", cores)
        )

    # measured first, before large outputs cause disk writes
    sentence_seconds = measure_parsing(sentence, 2).seconds
    two_core_cost = measure_parsing(corpus, 2)
    # The other parsers use one thread, but their runtimes may use the second core for overhead.
    one_core_cost = two_core_cost if title in PEERS else measure_parsing(corpus, 1)
    row = Row(
        score,
        training,
        word_count,
        two_core_cost,
        word_count / one_core_cost.seconds,
        sentence_seconds,
    )
    print(title, row, flush=True)
    return row


def print_table(rows: dict[str, Row]) -> None:
    header = ["", "LAS", "Training, s", "MB", "Words parsed", "Words/s", "MB", "On one core"]
    print_rows(
        [*header, "One sentence, s"],
        [
            [
                title,
                row.las,
                row.training.seconds,
                round(row.training.megabytes),
                row.word_count,
                row.speed,
                round(row.parsing.megabytes),
                row.one_core_speed,
                row.sentence_seconds,
            ]
            for title, row in rows.items()
        ],
    )


def check_targets(options: Namespace, rows: dict[str, Row]) -> list[list[object]]:
    """Return the target rows whose measurements are all in `rows`."""
    target_rows = []

    def check_ratio(metric: str, setup: str, baseline: str, bound: float) -> None:
        if setup in rows and baseline in rows:
            setup_row, baseline_row = rows[setup], rows[baseline]
            ratios = {
                "parsing": setup_row.speed / baseline_row.speed,
                "parsing on one core": setup_row.one_core_speed / baseline_row.one_core_speed,
                "training": baseline_row.training.seconds / setup_row.training.seconds,
                "one sentence": baseline_row.sentence_seconds / setup_row.sentence_seconds,
            }
            target_rows.append(
                check_target(f"{setup}, {metric}, times {baseline}", ratios[metric], bound)
            )

    for setup, parsing, one_core, training in ("fast", 60, 38, 6), ("default", 32, 20, 4):
        check_ratio("parsing", setup, "MaltParser", parsing)
        check_ratio("parsing on one core", setup, "MaltParser", one_core)
        check_ratio("training", setup, "MaltParser", training)
    check_ratio("one sentence", "default", "MaltParser", 1)
    check_ratio("parsing", "perceptron", "MaltParser", 5)
    check_ratio("parsing on one core", "perceptron", "MaltParser", 3)
    for setup, parsing, training in ("perceptron", 10, 20), ("pointer", 3, 4):
        check_ratio("parsing", setup, "UDPipe", parsing)
        check_ratio("training", setup, "UDPipe", training)
    for system in setups.SYSTEMS:
        is_quadratic = system in ("covington", "left-to-right")
        check_ratio("parsing", system, *(("MaltParser", 2) if is_quadratic else ("default", 0.7)))
    for learner in filter(rows.__contains__, setups.LEARNERS):
        bound = 3000 if learner in ("libsvm", "knn") else 100_000
        target_rows.append(check_target(f"{learner}, words/s", rows[learner].speed, bound))
    limits = dict.fromkeys(setups.LEARNERS, (900, 4096))
    limits |= {"default": (900, 540), "left-to-right": (180, 1530)}
    for title in filter(rows.__contains__, limits):
        cost, (seconds, megabytes) = rows[title].training, limits[title]
        target_rows.append(
            check_target(f"{title}, training, s", cost.seconds, seconds, is_upper_bound=True)
        )
        target_rows.append(
            check_target(f"{title}, training, MB", cost.megabytes, megabytes, is_upper_bound=True)
        )
    if "default" in rows:
        size = (
            Pparse(options.work).get_model_path(f"{options.treebank}-default").stat().st_size / 1e6
        )
        target_rows.append(check_target("default, model, MB", size, 15, is_upper_bound=True))
        target_rows.append(
            check_target("default, parsing, MB", rows["default"].parsing.megabytes, 400, True)
        )
    return target_rows


def plot_frontier(rows: dict[str, Row], path: Path) -> None:
    figure = Figure((8, 5), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="Words parsed per second", ylabel="LAS (%)")
    for title, row in rows.items():
        if title in (*setups.LEARNERS, *setups.SYSTEMS):
            continue  # their markers would overlap the default's
        color = "tab:red" if title in PEERS else "tab:blue"
        axes.plot([row.one_core_speed, row.speed], [row.las] * 2, color=color, alpha=0.4)
        axes.plot(row.speed, row.las, "s" if title in PEERS else "o", color=color)
        axes.annotate(title, (row.speed, row.las), (6, -3), textcoords="offset points", size=8)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.margins(x=0.1)
    axes.grid(alpha=0.3)
    axes.set_title("Markers: speed on two cores. Lines start at the speed on one core.", size=10)
    figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    options = parse_arguments(__doc__, [*PEERS, *setups.SETUPS], speed=True)
    rows = {title: measure_parser(options, title) for title in options.parts}
    print_table(rows)
    print_targets(check_targets(options, rows))
    plot_frontier(rows, options.work / f"frontier-{options.treebank}.svg")
