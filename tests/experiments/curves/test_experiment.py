"""End-to-end learning curves: scores, failed runs, timeouts and resuming."""

import csv
import logging
import re
import signal
import subprocess
import sys

import psutil
import pytest

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.transitions import SYSTEMS
from pluggable_parser.transitions.arc_standard import ArcStandard


def read_results(output_directory):
    with (output_directory / "results.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_each_point_matches_train_parse_and_eval(pparse, tmp_path):
    grid = "--sizes", "20", "--seed", "3", "--seed", "4", "--scheme", "conllx", "--jobs", "2"
    completed_process = pparse("curve", sample.TRAIN, "--test", sample.TEST, *grid, "-o", "out")
    result_rows = read_results(tmp_path / "out")
    assert [row["seed"] for row in result_rows] == ["3", "4", "3", "4"]
    for row in result_rows:
        parser = pp.train(sample.TRAIN, sentences=int(row["sentences"]), seed=int(row["seed"]))
        parser.save(tmp_path / "model")
        pp.load(tmp_path / "model").parse_file(sample.TEST, tmp_path / "parsed")
        scores = pp.evaluate(sample.TEST, tmp_path / "parsed", scheme="conllx")
        assert (float(row["uas"]), float(row["las"])) == (scores.uas, scores.las)
        assert float(row["train_seconds"]) > 0 and float(row["words_per_second"]) > 0
    assert (
        f"{(float(result_rows[0]['las']) + float(result_rows[1]['las'])) / 2:.2f} ±"
        in completed_process.stdout
    )
    assert "mean ± standard deviation" in completed_process.stdout
    assert "3 left" in completed_process.stderr
    assert (tmp_path / "out/curves.png").read_bytes().startswith(b"\x89PNG")


def test_in_memory_inputs_are_used_and_subsets_do_not_leak():
    class LocalSystem(ArcStandard):
        pass

    pp.register_system("local")(LocalSystem)
    trees, test = list(pp.read(sample.TRAIN)), list(pp.read(sample.TEST))
    try:
        # The test sentences directly follow the first subset in the training data.
        subset_result, full_result = pp.learning_curve(
            trees[:30] + test, test=test, systems="local", sizes=[30], order="file", jobs=1
        ).results
    finally:
        del SYSTEMS.registered["local"]
    reference_parser = pp.train(trees[:30], system="arc-standard")
    assert (
        subset_result.las
        == pp.evaluate(test, reference_parser.parse_all(test)).las
        < full_result.las
    )


def test_failed_runs_are_recorded_and_other_runs_continue(pparse, tmp_path, plugin_file):
    classifier_options = [
        f"--classifier=learners.py:{name}"
        for name in ("RaisingClassifier", "CrashingClassifier", "MajorityClassifier")
    ]
    command = "curve", sample.TRAIN, "--test", sample.TEST, "--step", "9999", "--jobs", "1"
    completed_process = pparse(*command, *classifier_options, "-o", "out")
    exception_result, crash_result, success_result = read_results(tmp_path / "out")
    assert (exception_result["status"], exception_result["las"]) == ("failed", "")
    assert "ValueError: <b>fit failed</b>" in exception_result["cause"]
    assert crash_result["status"] == "killed" and "SIGKILL" in crash_result["cause"]
    assert success_result["status"] == "ok"
    assert (
        "2 of 3 runs did not finish" in completed_process.stderr
        and "noise" not in completed_process.stdout
    )
    assert "&lt;b&gt;fit failed" in (tmp_path / "out/report.html").read_text()


def test_timed_out_run_is_retried_only_with_a_different_timeout(tmp_path, plugin_file, caplog):
    def run_curve(timeout):
        return pp.learning_curve(
            sample.TRAIN,
            test=sample.TEST,
            classifiers=f"{plugin_file}:BlockingClassifier",
            step=9999,
            timeout=timeout,
            output=tmp_path / "out",
        ).results[0]

    assert run_curve(0.5).cause == "exceeded the timeout of 0.5 s"
    with caplog.at_level(logging.INFO, "pluggable_parser"):
        assert run_curve(0.5).status == "timeout"
    assert "0 pending" in caplog.text
    plugin_file.with_name("unblock").touch()
    assert run_curve(300).status == "ok"


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGKILL])
def test_signal_preserves_finished_runs_and_terminates_workers(
    tmp_path, plugin_file, wait_until, stop_signal
):
    flag = tmp_path / "flag"
    command = [
        *(sys.executable, "-m", "pluggable_parser", "curve", sample.TRAIN, "--test", sample.TEST),
        *("--classifier", "linearsvm", "--classifier", "learners.py:HangingClassifier"),
        *("--step", "9999"),
        *("--set", f"learners.py:HangingClassifier.flag={flag}", "--jobs", "2", "-o", "out"),
    ]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: flag.exists() and (tmp_path / "out/results.csv").exists())
        hung_process = psutil.Process(int(flag.read_text().split()[0]))
        process.send_signal(stop_signal)
    wait_until(
        lambda: not hung_process.is_running() or hung_process.status() == psutil.STATUS_ZOMBIE
    )
    saved_rows = read_results(tmp_path / "out")
    assert [row["classifier"] for row in saved_rows] == ["linearsvm"]
    if stop_signal == signal.SIGKILL:
        resumed_process = subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, check=True
        )
        assert "2 in total, 1 pending" in resumed_process.stderr
        saved_row, new_row = read_results(tmp_path / "out")
        assert saved_row == saved_rows[0] and new_row["status"] == "ok"


def test_plugins_with_equal_filenames_retain_separate_scores_on_resume(
    tmp_path, plugin_file, caplog
):
    files = [tmp_path / version / "mine.py" for version in ("v1", "v2")]
    for file, function_name in zip(files, ("argmax", "argmin"), strict=True):
        file.parent.mkdir()
        file.write_text(plugin_file.read_text().replace("argmax", function_name))

    def compute_scores(sizes):
        experiment = pp.learning_curve(
            list(pp.read(sample.TRAIN))[:21],
            test=sample.TEST,
            classifiers=[f"{file}:MajorityClassifier" for file in files],
            sizes=sizes,
            output=tmp_path / "out",
            jobs=1,
        )
        return {row[0]: row[2:5] for row in experiment.tables[-2].rows}

    caplog.set_level(logging.INFO, "pluggable_parser")
    initial_scores = compute_scores([21])
    assert list(initial_scores) == [
        "v1/mine.py:MajorityClassifier",
        "v2/mine.py:MajorityClassifier",
    ]
    assert (
        initial_scores["v1/mine.py:MajorityClassifier"]
        != initial_scores["v2/mine.py:MajorityClassifier"]
    )
    assert [row[2] for row in initial_scores.values()] == ["–", "–"]

    half_size = int(re.search(r"add (\d+) to --sizes", caplog.text)[1])
    caplog.clear()
    for name, row in compute_scores([half_size]).items():
        assert row[:2] == initial_scores[name][:2] and row[2][0] in "+-"
    assert "4 in total, 2 pending" in caplog.text and "Last doubling" not in caplog.text
