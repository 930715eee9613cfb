"""The basic behaviour of the `pparse` commands."""

import gzip
import json
import re
import subprocess
import sys

import pytest
from trees import format_conll, parse_bytes

import pluggable_parser as pp
from pluggable_parser import sample


def test_train_parse_eval_and_info_match_python_api(pparse, parser, tmp_path):
    trained = pparse("train", sample.TRAIN, "--dev", sample.TEST, "--set", "solver=4")
    assert trained.stdout == "" and "Dev: UAS" in trained.stderr and "\x1b" not in trained.stderr
    assert "spec default, columns form, upos (the tag is upos)" in trained.stderr
    pparse("parse", "train-linearsvm.pparse", sample.TEST, "-o", "out.conllu")
    assert (tmp_path / "out.conllu").read_bytes() == parse_bytes(parser, sample.TEST.read_bytes())
    scores = json.loads(pparse("eval", sample.TEST, "out.conllu", "--json").stdout)
    assert scores["las"] == parser.info["dev"]["las"]
    report = pparse("eval", sample.TEST, "out.conllu", "--scheme", "conllx").stdout
    assert all(
        name in report for name in ("UAS", "LAS", "Label accuracy", "Exact", "conllx scheme")
    )
    assert "arc-eager" in pparse("info", "train-linearsvm.pparse").stdout


def test_default_model_name_does_not_overwrite_existing_file(pparse, tmp_path):
    (tmp_path / "train-linearsvm.pparse").write_text("original")
    assert pparse("train", sample.TRAIN, "--quiet").stderr == ""
    assert (tmp_path / "train-linearsvm.pparse").read_text() == "original"
    assert pp.load(tmp_path / "train-linearsvm-2.pparse").info["classifier"] == "linearsvm"


def test_parse_reads_stdin_and_multiple_inputs(pparse, parser, model):
    text = sample.TEST.read_bytes()
    expected = parse_bytes(parser, text).decode()
    assert pparse("parse", model, stdin=gzip.compress(text)).stdout == expected
    assert pparse("parse", model, sample.TEST, "-", stdin=text).stdout == expected * 2
    assert pparse("parse", model).stdout == ""


def test_check_prints_all_problems_and_statistics(pparse, tmp_path):
    text = format_conll([[2, 1]] * 12 + [[0, 5], [3, 4, 0, 3], [0, 0]], labels=["\x1b[31m[bold]"])
    (tmp_path / "bad.conllu").write_text(text)
    report = pparse("check", "bad.conllu", fails=True).stdout
    assert report.count("a cycle") == 12 and "bad.conllu, line 38: HEAD 5 is out of range" in report
    assert "15, of which 2 are valid" in report and report.count("50.0% of the trees") == 2
    assert r"\x1b[31m[bold]" in report and "\x1b" not in report
    assert "form 100%, upos 100%" in pparse("check", sample.TRAIN).stdout


def test_demo_parses_text_and_writes_no_files(pparse, tmp_path):
    output = pparse("demo").stdout
    assert "Plain text: The children" in output and "--pipeline" in output
    assert output.count(" root\n") == 2 and re.search(r"boat +NOUN +obj", output)
    assert 60 < float(re.search(r"LAS ([\d.]+)", output)[1]) < 100
    assert not list(tmp_path.iterdir())


def test_list_prints_classifiers_systems_and_specs(pparse):
    output = pparse("list").stdout
    assert all(name in output for name in ("linearsvm", "LIBLINEAR", "stacklazy", "malt-libsvm"))


def test_features_explain_prints_states_and_oracle_moves(invoke_pparse):
    invoke_pparse("features", "convert", "malt", "-o", "spec.toml")
    output = invoke_pparse("features", "explain", sample.TRAIN, "--features", "spec.toml").stdout
    assert "State 1: []" in output and "s0.tag + b0.tag" in output and "Oracle: shift" in output
    output = invoke_pparse("features", "explain", sample.TRAIN, "--system", "left-to-right").stdout
    assert "Oracle: attach" in output
    output = invoke_pparse("features", "explain", sample.TRAIN, "--features", "fast").stdout
    assert output.index("Label of dog -> The (det):") > output.rindex("Oracle:")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["prase"], "Did you mean 'parse'"),
        (["train", "absent.conllu"], "cannot read absent.conllu: No such file"),
        (["train", sample.TRAIN, "--set", "C"], "expected KEY=VALUE, got 'C'"),
        (["train", sample.TRAIN, "--set", "C=1", "--set", "C=2"], "C is given twice"),
        (["parse", sample.TEST], "not a pluggable-parser model"),
        (["check", sample.TEST, "--encoding", "klingon"], "unknown encoding"),
    ],
)
def test_invalid_arguments_are_reported(pparse, arguments, message):
    assert message in pparse(*arguments, fails=True).stderr


def test_version_and_shell_completion_are_printed(pparse):
    assert pp.__version__ in pparse("--version").stdout
    environment = {
        "_PPARSE_COMPLETE": "bash_complete",
        "COMP_WORDS": "pparse tra",
        "COMP_CWORD": "1",
    }
    assert pparse(env=environment).stdout == "plain,train\n"


def list_imported_modules(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "pluggable_parser", *map(str, arguments)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_commands_import_no_unneeded_libraries(model):
    assert not list_imported_modules("--help") & {"numpy", "numba", "rich"}
    list_imported_modules(
        "parse", model, sample.TEST
    )  # fills the kernel cache; compilation imports more
    assert not list_imported_modules("parse", model, sample.TEST) & {
        "sklearn",
        "scipy.sparse",
        "torch",
    }
