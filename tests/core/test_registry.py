"""Plug-in files that have the same file name in different directories."""

import io
import os
import sys
import zipfile
from pathlib import Path

import pytest

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.classifiers import CLASSIFIERS
from pluggable_parser.core import registry
from pluggable_parser.transitions import SYSTEMS

CLASSIFIER = """
import numpy as np

class Rule:
    def pick(self, scores):
        return scores.{}(axis=1)

class Mine:
    def fit(self, X, y):
        self.weights = X.T @ np.eye(y.max() + 1)[y]
        self.rule = Rule()

    def predict(self, X):
        return self.rule.pick(X @ self.weights)
"""
SYSTEM = """
import pluggable_parser as pp
from pluggable_parser.transitions import arc_eager, arc_standard

@pp.register_system("mine")
class Mine({}):
    pass
"""
IMPORT_PATHS = [
    f"{version}/mine.py:{name}" for version in ("v1", "v2") for name in ("Mine", "Rule")
]


@pytest.fixture(autouse=True)
def isolate_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(SYSTEMS, "registered", {})


def write_versions(template=CLASSIFIER, substitutions=("argmax", "argmin")):
    for version, substitution in zip(("v1", "v2"), substitutions, strict=True):
        Path(version).mkdir()
        Path(version, "mine.py").write_text(template.format(substitution))


def train_with_plugin(version, role="classifier"):
    return pp.train(sample.TRAIN, sentences=10, **{role: f"{version}/mine.py:Mine"})


def parse_test_set(parser):
    parser.parse_file(sample.TEST, output := io.BytesIO(), force=True)
    return output.getvalue()


@pytest.mark.parametrize("role", ["classifier", "system"])
def test_model_selects_the_plugin_file_it_was_trained_with(role):
    if role == "system":
        write_versions(SYSTEM, ["arc_eager.ArcEager", "arc_standard.ArcStandard"])
    else:
        write_versions()
    parsers = {version: train_with_plugin(version, role) for version in ("v1", "v2")}
    assert parse_test_set(parsers["v1"]) != parse_test_set(parsers["v2"])
    for version, parser in parsers.items():
        parser.save(f"{version}.pparse")
    with pytest.raises(pp.ModelError, match="--trust"):
        pp.load("v1.pparse")
    os.rename("v1", "moved")
    trusted = [path.replace("v1", "moved") for path in IMPORT_PATHS]
    for version, parser in parsers.items():
        for order in (trusted, trusted[::-1]):
            assert parse_test_set(pp.load(f"{version}.pparse", trusted=order)) == parse_test_set(
                parser
            )


def test_edit_with_unchanged_size_and_mtime_is_reimported():
    write_versions()
    file = Path("v1/mine.py")
    original_class, original_stat = CLASSIFIERS.find_class(IMPORT_PATHS[0]), file.stat()
    assert CLASSIFIERS.find_class(f"{file.resolve()}:Mine") is original_class
    file.write_text(CLASSIFIER.format("argmin"))
    os.utime(file, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))
    assert parse_test_set(train_with_plugin("v1")) == parse_test_set(train_with_plugin("v2"))
    assert CLASSIFIERS.find_class(IMPORT_PATHS[0]) is not original_class


def test_edited_plugin_file_loads_unless_ambiguous():
    write_versions()
    (parser := train_with_plugin("v1")).save("model")
    Path("v1/mine.py").write_text(CLASSIFIER.format("argmax") + "# A remark.")
    assert parse_test_set(pp.load("model", trusted=IMPORT_PATHS[:2])) == parse_test_set(parser)
    with pytest.raises(pp.ModelError, match="Trust only the correct file"):
        pp.load("model", trusted=IMPORT_PATHS)


def test_model_with_legacy_plugin_references_loads(monkeypatch):
    write_versions()
    with monkeypatch.context() as patch:
        patch.setattr(registry, "_make_module_name", lambda file, source: "pparse_plugin_mine")
        patch.setattr(
            CLASSIFIERS,
            "make_reference",
            lambda cls: {"name": "", "path": f"v2/mine.py:{cls.__name__}"},
        )
        (parser := train_with_plugin("v2")).save("model")
    del sys.modules["pparse_plugin_mine"]
    assert parse_test_set(pp.load("model", trusted=IMPORT_PATHS)) == parse_test_set(parser)


def test_model_omits_plugin_directory_name():
    write_versions()
    os.rename("v1", "private")
    with zipfile.ZipFile(io.BytesIO(train_with_plugin("private").to_bytes())) as model:
        content = b"".join(map(model.read, model.namelist()))
    assert b"mine.py:Rule" in content and b"private" not in content
