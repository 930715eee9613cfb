"""Learning curves of complete pipelines, scored on raw text."""

import csv
import json

import pytest

import pluggable_parser as pp
from pluggable_parser import sample


def test_each_point_matches_train_parse_and_eval_on_raw_text(invoke_pparse, tmp_path):
    (tmp_path / "tagger.toml").write_text('guesses = ["word.form"]')
    options = "--pipeline", "--tagger", "logistic", "--set", "tagger.C=0.5"
    options += "--tagger-features", "tagger.toml"
    grid = "--test", sample.TEST, "--sizes", "20", "--sentences", "60", "--jobs", "2"
    invoke_pparse("curve", sample.TRAIN, *options, *grid, "-o", "out")
    with (tmp_path / "out/results.csv").open(newline="") as file:
        small_row, large_row = csv.DictReader(file)
    text = " ".join(tree.metadata["text"] for tree in pp.read(sample.TEST))
    invoke_pparse("train", sample.TRAIN, *options, "--sentences", "20", "-o", "model")
    invoke_pparse("parse", "model", "--format", "raw", "-o", "parsed", stdin=text.encode())
    scores = json.loads(invoke_pparse("eval", sample.TEST, "parsed", "--json").stdout)
    assert (float(small_row["uas"]), float(small_row["las"])) == (scores["uas"], scores["las"])
    assert scores["upos"] < 100 and large_row["status"] == "ok"
    report = (tmp_path / "out/report.html").read_text()
    assert all(fragment in report for fragment in ("raw text", "Tagger: logistic", "tagger.C=0.5"))


def test_cluster_fold_scores_match_local_scores(make_cluster, tmp_path, plugin_file):
    grid = {
        "pipeline": True,
        "tagger": f"{plugin_file}:MajorityClassifier",
        "folds": 2,
        "step": 999,
    }
    with make_cluster(n_workers=1) as cluster:
        cluster_results = pp.learning_curve(
            sample.TEST, scheduler=cluster.scheduler_address, **grid
        )
    local_results = pp.learning_curve(sample.TEST, jobs=1, **grid)
    assert not cluster_results.failures
    assert [result.las for result in cluster_results.results] == [
        result.las for result in local_results.results
    ]


def test_invalid_tagger_setting_is_rejected_before_reading_data():
    with pytest.raises(pp.UserError, match=r"--tagger: .*nonsense"):
        pp.learning_curve("absent.conllu", folds=2, pipeline=True, settings={"tagger.nonsense": 1})
