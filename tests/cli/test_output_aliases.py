"""No output overwrites an input, including through links, directories and config files."""

import shlex
import shutil
import sys
from pathlib import Path

import pytest

import pluggable_parser as pp
from pluggable_parser import cli, sample
from pluggable_parser.core.files import check_output_path
from pluggable_parser.experiments.runner.dependencies import find_spec_inputs
from pluggable_parser.experiments.runner.run_store import RunStore

PLUGIN_SOURCE = """
class Learner:
    def __init__(self, lexicon=""):
        self.lexicon = lexicon

    fit = predict = print
"""


@pytest.fixture(autouse=True)
def prepare_working_directory(tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    shutil.copy(model, "model")
    shutil.copy(sample.TRAIN, "train")
    Path("empty.toml").touch()
    Path("learner.py").write_text(PLUGIN_SOURCE)
    Path("config.toml").write_text('features = "empty.toml"')
    Path("experiment.toml").write_text('treebanks = ["train"]\nfolds = 2\nconfig = "empty.toml"')
    for directory in "pool", "linked", "out/pparse-runs", "out/pparse-trials":
        Path(directory).mkdir(parents=True)
    Path("pool/link.txt").symlink_to("../empty.toml")
    Path("pool/subdirectory").symlink_to("../linked")
    Path("linked/cycle").symlink_to("../pool")
    Path("linked/text.txt").write_text("Dogs bark")
    for link in "page.html", "out/report.html", "m.checkpoint":
        Path(link).symlink_to(tmp_path / "empty.toml")


def run_command(command_line):
    cli.pparse(shlex.split(command_line), standalone_mode=False)


def read_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "command_line",
    [
        "select model pool --words 9 -o empty.toml",
        "select model pool --words 9 -o linked/text.txt",
        "select model train --done empty.toml --words 9 -o empty.toml",
        "parse model pool -o linked/text.txt",
        "train train --config empty.toml -o empty.toml",
        "train train --config config.toml -o empty.toml",
        "train train --features empty.toml -o empty.toml",
        "train train --pipeline --tagger-features empty.toml -o empty.toml",
        "train train --vectors empty.toml -o page.html",
        "train train --helper empty.toml -o empty.toml",
        "train train --classifier pointer --from model -o model",
        "train train --classifier pointer --set vectors=empty.toml -o empty.toml",
        "train train --classifier pointer --config empty.toml -o m",
        "train train --classifier learner.py:Learner -o learner.py",
        "train train --classifier learner.py:Learner --set lexicon=model -o model",
        "audit train --config config.toml -o page.html",
        "audit train --classifier pointer --set encoder=pool -o page.html",
        "features convert empty.toml -o page.html",
        "curve train --folds 2 --config empty.toml -o out",
        "curve experiment.toml -o out",
        "tune train --classifier learner.py:Learner --set lexicon=a,empty.toml -o out",
    ],
)
def test_output_that_is_an_input_is_rejected(command_line):
    expected = read_files()
    with pytest.raises(pp.UserError, match="is an input of this command"):
        run_command(command_line)
    assert read_files() == expected


@pytest.mark.parametrize(
    ("command_line", "stdout_path"),
    [
        ("select model pool --words 9", "linked/text.txt"),
        ("features convert empty.toml", "empty.toml"),
        ("curve train --test empty.toml -o new", "empty.toml"),
        ("tune train --vectors empty.toml -o new", "empty.toml"),
        ("tune train --features empty.toml -o new", "empty.toml"),
        ("audit train --config config.toml", "empty.toml"),
        ("info model --trust learner.py:Learner", "learner.py"),
    ],
)
def test_stdout_redirected_to_input_is_rejected(command_line, stdout_path, monkeypatch):
    with open(stdout_path, "a") as stdout, pytest.raises(pp.UserError, match="is an input"):
        monkeypatch.setattr(sys, "stdout", stdout)
        run_command(command_line)


def test_output_name_may_equal_built_in_spec_name():
    Path("malt").touch()
    run_command("train train --features malt --sentences 10 --jobs 1 -q -o malt")
    assert pp.load("malt").info["features"] == "malt"


def test_extendable_specs_are_treated_as_inputs():
    assert {"default.toml", "malt.toml"} <= {path.name for path in find_spec_inputs()}


def test_input_directory_protects_only_reachable_files():
    check_output_path("train", ["pool"])
    Path("linked/hard-link").hardlink_to("train")
    with pytest.raises(pp.UserError, match=r"train is an input .*\(as pool/subdirectory/hard-link"):
        check_output_path("train", ["pool"])


def test_run_file_does_not_overwrite_input():
    Path("out/pparse-runs/run.json").symlink_to("../../train")
    with pytest.raises(pp.UserError, match="is an input"):
        RunStore("out", ["train"]).write_file("pparse-runs/run.json", "{}")
