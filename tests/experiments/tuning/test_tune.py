"""The tuning search, its held-out evaluation and its output files."""

import contextlib
import importlib
import random
import tomllib
from pathlib import Path

import pytest

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.experiments.runner.runs import execute_task
from pluggable_parser.experiments.tuning.trials import DeadlineExceededError

tune_module = importlib.import_module("pluggable_parser.experiments.tuning.tune")


@pytest.fixture
def runs(monkeypatch, tmp_path):
    """Execute runs in-process and record them. The deadline passes after `max_run_count` runs."""

    class RunLog(list):
        max_run_count = 90

    executed_runs = RunLog()

    def execute_runs(batch, timeout):
        if timeout is not None and len(executed_runs) > executed_runs.max_run_count:
            raise DeadlineExceededError
        executed_runs.extend(batch)
        return [(run, execute_task(run.task, run.split.data, Path(tmp_path))) for run in batch]

    monkeypatch.setattr(
        tune_module, "open_executor", lambda *_: contextlib.nullcontext(execute_runs)
    )
    return executed_runs


def generate_case_trees(sentence_count, seed, is_informative=True):
    """Yield noun-verb trees. The noun's label is `nsubj` for `Case=Nom` if `is_informative`.

    Otherwise the mapping from case to label is reversed.
    """
    rng = random.Random(seed)
    for _ in range(sentence_count):
        case = rng.choice(["Nom", "Acc"])
        label = "nsubj" if (case == "Nom") == is_informative else "obj"
        noun = {"form": f"n{rng.random()}", "upos": "NOUN", "feats": {"Case": case}}
        yield [
            noun | {"head": 2, "deprel": label},
            {"form": "v", "upos": "VERB", "head": 0, "deprel": "root"},
        ]


INITIAL_SPEC = {"templates": ["s0.tag + b0.tag"], "label_templates": ["dependent.tag"]}


def test_search_adds_missing_template_writes_config_and_resumes(runs, tmp_path):
    trees, dev = list(generate_case_trees(90, 0)), list(generate_case_trees(60, 1))
    result = pp.tune(
        trees, dev=dev, features=INITIAL_SPEC, system="arc-eager", output=tmp_path / "out"
    )
    assert result.gain.las > 15 and "is significant" in result.summary
    assert "paired t-test over sentences, p < 0.001" in result.summary
    parser = pp.train(trees, config=tmp_path / "out/best.toml")
    assert pp.evaluate(dev, parser.parse_all(dev)).las == result.changes[-1].held_out_las == 100
    assert {run.task.choices["system"].value for run in runs} == {"arc-eager"}
    assert all((tmp_path / "out" / name).stat().st_size for name in ("report.html", "gains.png"))

    first_keys = {run.cache_key for run in runs}
    runs.clear()
    runs.max_run_count = 10
    pp.tune(trees, dev=dev, features=INITIAL_SPEC, system="arc-eager", output=tmp_path / "out")
    assert runs and first_keys.isdisjoint(run.cache_key for run in runs)


def test_change_without_held_out_gain_is_discarded(runs):
    runs.max_run_count = 10
    result = pp.tune(
        list(generate_case_trees(90, 0)),
        dev=list(generate_case_trees(60, 1, is_informative=False)),
        features=INITIAL_SPEC,
    )
    assert result.changes[-1].search_las > result.changes[0].search_las + 15
    assert (
        "did not generalise" in result.summary
        and list(result.config.features["templates"]) == INITIAL_SPEC["templates"]
    )


def test_search_does_not_use_held_out_trees(runs):
    runs.max_run_count = 10
    pp.tune(trees := list(generate_case_trees(100, 0)), features=INITIAL_SPEC)
    held_out = {tree[0]["form"] for tree in trees[80:]}
    held_out_runs = [
        run for run in runs if held_out & set(run.split.data.test.columns["form"].values)
    ]
    assert held_out_runs and runs[-len(held_out_runs) :] == held_out_runs
    assert all(held_out.isdisjoint(run.split.data.train.columns["form"].values) for run in runs)


def test_max_templates_is_enforced_after_deadline(runs):
    runs.max_run_count = 0
    spec = INITIAL_SPEC | {
        "label_templates": ["head.tag", "dependent.feats", "dependent.tag", "head.form"]
    }
    features = pp.tune(
        list(generate_case_trees(90, 0)), features=spec, max_templates=3
    ).config.features
    assert (
        "dependent.feats" in features["label_templates"] and len(features["label_templates"]) == 2
    )


def test_command_stops_at_deadline(pparse, tmp_path):
    options = "--minutes", 0.01, "--jobs", 1, "--folds", 2, "--set", "C=0.1,1", "--sentences", 30
    completed_process = pparse("tune", sample.TRAIN, "--dev", sample.TEST, *options, "-o", "tuned")
    assert "The time ran out" in completed_process.stdout
    best_config = tomllib.loads((tmp_path / "tuned/best.toml").read_text())
    assert best_config == {"settings": {"C": 0.1}, "system": "arc-eager", "features": "spec.toml"}


def test_curve_output_directory_is_not_overwritten(tmp_path):
    (tmp_path / "pparse-runs").mkdir()
    (tmp_path / "report.html").write_text("curve report")
    with pytest.raises(pp.UserError, match="this command did not create"):
        pp.tune(sample.TRAIN, output=tmp_path)


def test_summary_reports_when_no_candidate_was_evaluated(runs):
    result = pp.tune(list(generate_case_trees(30, 0)), features=INITIAL_SPEC, minutes=1e-9)
    assert result.summary.startswith("No candidate was tried")
