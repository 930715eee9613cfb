"""Every way to supply a plug-in classifier, from Python and from the command line."""

import json
import os
import re
import shlex
import sys
from pathlib import Path

import pytest
from sklearn.naive_bayes import ComplementNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.classifiers import CLASSIFIERS
from pluggable_parser.classifiers.learners import split as split_module
from pluggable_parser.classifiers.protocol import make_classifier
from pluggable_parser.transitions import SYSTEMS

PLUGIN_SOURCE = """
import pathlib
import numpy as np

pathlib.Path("imported").touch()

class Voting:
    parallel = True

    def __init__(self, broken=False):
        self.broken = broken

    def fit(self, X, y):
        if self.broken:
            raise KeyError("plug-in bug")
        counts = np.array([X[y == label].sum(axis=0).A1 for label in np.unique(y)])
        self.probabilities = counts / (counts.sum(axis=0) + 1)

    def predict(self, X):
        return (X @ self.probabilities.T**2).argmax(axis=1)
"""
TRAIN_OPTIONS = ("--sentences", 30, "-o", "model")


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("voting.py").write_text(PLUGIN_SOURCE)
    yield "./voting.py:Voting"
    sys.modules.pop("pparse_plugin_voting", None)


def parse_test_set(parser):
    return [tree.serialize() for tree in parser.parse_all(sample.TEST)]


class LastClass:
    def fit(self, X, y):
        self.last_class = max(y)

    def predict(self, X):
        return [self.last_class] * X.shape[0]


@pytest.mark.parametrize("system", SYSTEMS.built_in)
def test_classifier_without_scores_produces_valid_trees(system):
    parser = pp.train(sample.TRAIN, classifier=LastClass, system=system, sentences=10)
    trees = list(parser.parse_all(sample.TEST, force=True))
    assert len(trees) == len(list(pp.read(sample.TEST)))
    for tree in trees:
        heads = {word["id"]: word["head"] for word in tree if isinstance(word["id"], int)}
        assert list(heads.values()).count(0) == 1
        for word in heads:
            for _ in heads:
                word = heads.get(word, 0)
            assert word == 0


def test_registered_classifier_trains_and_loads_without_trust(tmp_path):
    pp.register_classifier("last-class")(LastClass)
    parser = pp.train(sample.TRAIN, classifier="last-class", sentences=30)
    parser.save(tmp_path / "model")
    assert parse_test_set(pp.load(tmp_path / "model")) == parse_test_set(parser)


def test_plugin_and_built_in_with_same_name_both_reload(monkeypatch):
    built_in_parser = pp.train(sample.TRAIN, classifier="knn", sentences=30)
    monkeypatch.setitem(CLASSIFIERS.registered, "knn", LastClass)
    plugin_parser = pp.train(sample.TRAIN, classifier="knn", sentences=30)
    assert parse_test_set(built_in_parser) != parse_test_set(plugin_parser)
    for parser in built_in_parser, plugin_parser:
        assert parse_test_set(pp.load(parser.to_bytes())) == parse_test_set(parser)


def test_sklearn_pipeline_is_cloned_and_loads_in_new_process(pparse, tmp_path):
    pipeline = make_pipeline(MaxAbsScaler(), ComplementNB())
    parser = pp.train(
        sample.TRAIN, classifier=pipeline, settings={"complementnb__alpha": 0.5}, sentences=30
    )
    assert pipeline[1].alpha == 1 and not hasattr(pipeline[1], "classes_")
    parser.save(tmp_path / "model")
    parser.parse_file(sample.TEST, tmp_path / "expected")
    assert "--trust sklearn" in pparse("parse", "model", sample.TEST, fails=True).stderr
    output = pparse("parse", "model", sample.TEST, "--trust", "sklearn").stdout
    assert output == (tmp_path / "expected").read_text()


def test_import_path_accepts_settings(invoke_pparse):
    path = "sklearn.linear_model:SGDClassifier"
    invoke_pparse(
        "train", sample.TRAIN, "--classifier", path, "--set", "alpha=1e-6", *TRAIN_OPTIONS
    )
    assert json.loads(invoke_pparse("info", "model", "--json").stdout)["settings"]["alpha"] == 1e-6


def test_plugin_file_is_imported_only_if_trusted(pparse, plugin):
    pparse("train", sample.TRAIN, "--classifier", plugin, *TRAIN_OPTIONS)
    Path("imported").unlink()
    error_output = pparse("parse", "model", sample.TEST, fails=True).stderr
    assert not Path("imported").exists()
    option = shlex.split(re.search(r"--trust \S+", error_output)[0])
    pparse("parse", "model", sample.TEST, "-o", "parsed", *option)
    assert pp.evaluate(sample.TEST, "parsed").uas > 30


def test_trust_applies_to_one_class_and_accepts_moved_file(plugin):
    parser = pp.train(sample.TRAIN, classifier=plugin, sentences=30)
    parser.save("model")
    with pytest.raises(pp.ModelError, match="--trust"):
        pp.load("model", trusted=["./voting.py:Other"])
    os.renames("voting.py", "moved/voting.py")
    assert parse_test_set(pp.load("model", trusted=["moved/voting.py:Voting"])) == parse_test_set(
        parser
    )


def test_file_plugin_trains_in_worker_processes(plugin, monkeypatch):
    monkeypatch.setattr(split_module, "_MIN_EXAMPLES_FOR_WORKERS", 0)
    settings = {"classifier": plugin, "min_part": 50, "max_part": 200}
    serial_parser, parallel_parser = (
        pp.train(sample.TRAIN, classifier="split", settings=settings, sentences=30, jobs=jobs)
        for jobs in (1, 2)
    )
    parallel_parser.save("model")
    assert parse_test_set(pp.load("model", trusted=[plugin])) == parse_test_set(serial_parser)


def test_entry_point_registers_classifier_name(pparse, plugin, tmp_path):
    package = tmp_path / "voting-1.0.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: voting\nVersion: 1.0\n")
    entries = (
        "[pluggable_parser.classifiers]\ninstalled = voting:Voting\nbroken = nonexistent:Broken\n"
    )
    (package / "entry_points.txt").write_text(entries)
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    pparse("train", sample.TRAIN, "--classifier", "installed", *TRAIN_OPTIONS, env=env)
    assert pparse("parse", "model", sample.TEST, env=env).stdout
    listing = pparse("list", env=env)
    assert "installed" in listing.stdout and "broken is not usable" in listing.stderr


def test_plugin_exception_is_reported_with_traceback(pparse, plugin):
    options = "--classifier", plugin, "--set", "broken=true"
    message = pparse("train", sample.TRAIN, *options, *TRAIN_OPTIONS, fails="with traceback").stderr
    assert re.search(r'voting\.py", line \d+, in fit', message)
    assert "the classifier Voting failed in fit: KeyError: 'plug-in bug'" in message
    assert not Path("model").exists()


@pytest.mark.parametrize(
    ("choice", "settings", "message"),
    [
        ("libsmv", {}, "Did you mean 'libsvm'"),
        ("./voting.py:Vtoing", {}, "Valid names: Voting"),
        ("./missing.py:Voting", {}, "missing.py does not exist"),
        ("./voting.py:np", {}, "is not a class"),
        ("nonexistent:Voting", {}, "No module named"),
        ("./voting.py:Voting", {"brokn": 1}, "Did you mean 'broken'"),
        ("sklearn.pipeline:Pipeline", {}, "pass it with --set"),
    ],
)
def test_invalid_classifier_reference_raises_specific_error(plugin, choice, settings, message):
    with pytest.raises(pp.UserError, match=message):
        make_classifier(choice, settings)
