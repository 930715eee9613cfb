"""The tables, plots and HTML report, written from synthetic outcomes."""

import csv
import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from pluggable_parser import sample
from pluggable_parser.evaluation.replications import SentenceCounts
from pluggable_parser.experiments.curves.curve_report import write_report
from pluggable_parser.experiments.runner.design import ExperimentDesign
from pluggable_parser.experiments.runner.results import Curve, CurvePoint, RunResult
from pluggable_parser.experiments.runner.run_store import RunStore
from pluggable_parser.experiments.runner.runs import FAILED, OK, RunOutcome, plan_runs
from pluggable_parser.experiments.runner.setups import make_setups
from pluggable_parser.experiments.runner.splits import read_splits
from pluggable_parser.experiments.runner.tables import build_significance_tables
from pluggable_parser.stages.options import TrainingConfig

UNSAFE_NAME = "=<script>$\\x$ & 50%|_\x07"


def make_outcome(las):
    return RunOutcome(OK, "", las + 5, las, 1.0, 1234.0, versions={"numpy": "9.9"})


@pytest.fixture(scope="module")
def runs_and_store(tmp_path_factory):
    """Eight planned runs, of which three finished, and the `RunStore` that has their report."""
    design = ExperimentDesign(
        TrainingConfig(),
        {"train": sample.TRAIN, "test": sample.TEST, "name": UNSAFE_NAME},
        classifiers=[{"classifier": "linearsvm", "label": "_" + UNSAFE_NAME}, "logistic"],
        sizes=[10],
        seeds=2,
    )
    runs = plan_runs(design, read_splits(design), make_setups(design))
    outcomes = [*map(make_outcome, (40, 44, 70)), *[RunOutcome(FAILED, UNSAFE_NAME)] * 5]
    run_store = RunStore(tmp_path_factory.mktemp("out"))
    write_report(run_store, design, dict(zip(runs, outcomes, strict=True)))
    run_store.write_results(map(RunResult.from_run, runs, outcomes, strict=True))
    return runs, run_store


@pytest.fixture
def read_output(runs_and_store):
    return lambda name: (runs_and_store[1].path / name).read_text(encoding="utf-8")


def test_tables_show_means_and_mark_missing_runs(read_output):
    assert "| 10 | 42.00 ± 2.83 | – |" in read_output("tables.md")
    assert "| 70.00 (1 of 2) | – |" in read_output("tables.md")
    assert r"10 & 42.00 $\pm$ 2.83 & -- \\" in read_output("tables.tex")


@pytest.mark.parametrize(
    ("filename", "expected"),
    [
        ("tables.md", "mean ± standard deviation over seeds and folds"),
        ("tables.tex", r"mean $\pm$ standard deviation over seeds and folds"),
        ("report.html", "mean ± standard deviation over seeds and folds"),
        ("report.html", "minimum to the maximum LAS"),
        ("curves.svg", "Bands: minimum to maximum"),
    ],
)
def test_outputs_define_deviations_and_bands(read_output, filename, expected):
    assert expected in read_output(filename)


def test_significance_table_names_its_test_and_never_prints_zero_p_value():
    def make_curve(name, correct_counts):
        counts = SentenceCounts(np.array([correct_counts]), np.full((1, 100), 20))
        return Curve(
            name, [CurvePoint(10, [make_outcome(np.mean(correct_counts) * 10)], 1, counts)]
        )

    curves = [make_curve("best", [9, 8] * 50), make_curve("worst", [2] * 100)]
    [table] = build_significance_tables({"treebank": curves})
    assert table.rows[1] == ["worst", "10", "65.00 ± 0.99", "p < 0.001", "yes"]
    for term in ("95% confidence interval", "paired t-test", "Holm"):
        assert term in table.title


def test_names_are_escaped_in_every_output_format(read_output):
    assert "<script>" not in read_output("report.html") and "&lt;script&gt;" in read_output(
        "report.html"
    )
    assert r"\<script\>\$\\x\$ \& 50%\|\_" in read_output("tables.md")
    assert r"\$\textbackslash{}x\$ {\char38} 50\%\textbar{}\_" in read_output("tables.tex")
    assert (
        next(csv.DictReader(read_output("results.csv").splitlines()))["treebank"]
        == "'" + UNSAFE_NAME
    )
    for plot in ("curves.svg", "speed.svg"):
        texts = [text.strip() for text in ElementTree.fromstring(read_output(plot)).itertext()]
        assert {UNSAFE_NAME[:-1], "_" + UNSAFE_NAME[:-1], "logistic"} <= set(texts)


def test_html_report_is_self_contained(read_output):
    page = read_output("report.html")
    links = re.findall(r'(?:src|href)="([^"]{,5})', page)
    assert links.count("data:") == 2 and set(links) == {"data:", "#fail"}
    assert "numpy 9.9" in page and "tolerance=" in page
    assert str(sample.TRAIN) not in page


def test_corrupt_run_file_is_ignored(runs_and_store):
    (run, *_), run_store = runs_and_store
    counts = [1] * len(run.split.data.test)
    outcome = replace(make_outcome(50.0), correct_counts=counts, word_counts=counts)
    run_store.save_run(run, replace(outcome, parse=b"trees"))
    assert run_store.load_run(run) == outcome
    [file] = run_store.path.glob("*/*.json")
    assert json.loads(file.read_text()).keys() >= {"right", "counted"}  # the stored keys
    for corrupt_text in (file.read_text()[:40], '{"status": "ok"}', "[]"):
        file.write_text(corrupt_text)
        assert run_store.load_run(run) is None


def test_doubling_gain_requires_finished_runs_at_half_size():
    def compute_gain(scores, planned_run_count=1):
        points = [
            CurvePoint(size, [make_outcome(las)], planned_run_count, None) for size, las in scores
        ]
        return Curve("", points).compute_doubling_gain()

    assert compute_gain([(200, 68), (400, 70)]) == 2
    assert compute_gain([(100, 10), (200, 68), (201, 50), (401, 70)]) == 2
    assert compute_gain([(100, 60), (300, 69), (400, 70)]) is None
    assert compute_gain([(200, 68), (400, 70)], planned_run_count=2) is None
    assert compute_gain([(1, 5)]) is compute_gain([]) is None
