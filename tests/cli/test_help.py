"""The help texts of all commands."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

import pluggable_parser as pp
from pluggable_parser import cli, sample

COMMANDS = cli.pparse.commands | {
    f"features {name}": command
    for name, command in cli.pparse.commands["features"].commands.items()
}
FORMATS = ["conll", "malttab", "text", "raw"]
# A short run of each command that has `--format`. It reads the file `input`.
ARGUMENTS = {
    "audit": "input --features fast --jobs 1",
    "check": "input",
    "compare": "input input input --samples 100",
    "convert": "input",
    "curve": "input --test input --sizes 10 --features fast --jobs 1 -o output",
    "eval": "input input",
    "explain": "{model} input",
    "features explain": "input",
    "parse": "{model} input --jobs 1",
    "search": "pattern{{X[]}} input --count",
    "select": "{model} input --words 20",
    "show": "input",
    "stats": "input",
    "train": "input --features fast --jobs 1 -o output",
    "tune": "input --features fast --minutes 0.01 --jobs 1 -o output",
}


@pytest.fixture(scope="module")
def pipeline_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("pipeline") / "model"
    pp.train(sample.TRAIN, sentences=30, pipeline=True, dev=sample.TEST, jobs=1).save(path)
    return path


def find_option(command, flag):
    return next((option for option in command.params if flag in option.opts), None)


def format_sentence(sentence, format):
    words = [word for word in sentence if isinstance(word["id"], int)]
    if format == "conll":
        return sentence.serialize()
    if format == "malttab":
        return "".join("{form}\t{upos}\t{head}\t{deprel}\n".format(**word) for word in words) + "\n"
    return " ".join(word["form"] for word in words) + "\n"


def test_every_command_has_an_example():
    assert "train" in COMMANDS
    for name, command in COMMANDS.items():
        assert command.epilog.startswith(f"Example: `pparse {name}")


def test_trust_help_mentions_sklearn():
    assert "sklearn" in find_option(COMMANDS["parse"], "--trust").help


@pytest.mark.parametrize(
    "name", [name for name, command in COMMANDS.items() if find_option(command, "--format")]
)
@pytest.mark.parametrize("format", FORMATS)
def test_help_lists_exactly_the_accepted_formats(
    name, format, pipeline_file, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    sentences = list(pp.read(sample.TRAIN))[:30]
    Path("input").write_text("".join(format_sentence(sentence, format) for sentence in sentences))
    arguments = shlex.split(f"{name} {ARGUMENTS[name]} --format {format}")
    result = CliRunner().invoke(
        cli.pparse, [item.format(model=pipeline_file) for item in arguments]
    )
    if re.search(rf"\b{format}:", find_option(COMMANDS[name], "--format").help):
        assert result.exit_code == 0, result.exception
    else:
        assert isinstance(result.exception, pp.UserError) or "no word has a HEAD" in result.output
