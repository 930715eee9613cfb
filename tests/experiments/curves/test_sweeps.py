"""Sweeps over settings, the names of their curves, and fonts for those names."""

import csv
import logging

import pytest
from matplotlib import font_manager
from sklearn.neural_network import MLPClassifier

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.experiments.runner.design import ExperimentDesign
from pluggable_parser.experiments.runner.figures import use_plot_style
from pluggable_parser.experiments.runner.setups import make_setups


def build_setups(**choices):
    return make_setups(ExperimentDesign.from_options({"treebanks": sample.TRAIN, **choices}))


def test_list_settings_expand_to_grid_named_by_varying_values():
    setups = build_setups(settings={"C": [0.1, 1], "solver": (3, 4), "prune": 0})
    expected_names = [f"linearsvm C={C} solver={solver}" for C in (0.1, 1) for solver in (3, 4)]
    assert [setup.classifier for setup in setups] == expected_names
    setups = build_setups(pipeline=True, settings={"tagger.C": [0.1, 1]})
    assert [setup.classifier for setup in setups] == [f"linearsvm tagger.C={C}" for C in (0.1, 1)]


@pytest.mark.parametrize(("sizes", "count"), [([8, 4], 1), ([[8, 4], [8]], 2)])
def test_sweep_of_sequence_setting_requires_nested_lists(sizes, count):
    setups = build_setups(classifiers=MLPClassifier, settings={"hidden_layer_sizes": sizes})
    assert len(setups) == count and setups[0].display_settings["hidden_layer_sizes"] == [8, 4]


def test_ablation_name_lists_removed_templates():
    setups = build_setups(features=["default", {"extends": "default", "remove": ["*.feats"]}])
    assert [setup.features for setup in setups] == ["default", "default without *.feats"]


def test_curve_saves_parses_and_reports_significance(pparse, tmp_path):
    options = (
        "--set",
        "C=1e-7,0.1",
        "--set",
        "prune=0",
        "--seeds",
        2,
        "--sentences",
        40,
        "--sizes",
        40,
    )
    completed_process = pparse(
        "curve", sample.TRAIN, "--test", sample.TEST, *options, "--jobs", 1, "-o", "out"
    )
    with open(tmp_path / "out/results.csv") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 4 and {row["sentences"] for row in rows} == {"40"}
    for row in rows:
        assert pp.evaluate(sample.TEST, tmp_path / "out" / row["parse"]).las == float(row["las"])
    weak_setup_row = completed_process.stdout.partition("differences from the best setup")[2].split(
        "C=1e-07"
    )[1]
    assert weak_setup_row.splitlines()[0].endswith("yes")


def test_warning_names_the_missing_font(monkeypatch, caplog):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    with caplog.at_level(logging.WARNING), use_plot_style(["தமிழ்", "Ελληνικά"]):
        assert "Noto Sans Tamil" in caplog.text and "Greek" not in caplog.text
