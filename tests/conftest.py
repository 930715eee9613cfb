"""Fixtures that all test directories share."""

import contextlib
import logging
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

import pluggable_parser as pp
from pluggable_parser import cli, sample
from pluggable_parser.cli.console import StderrHandler

# No test, doctest or subprocess can download from UD: no library can open a URL of this scheme.
os.environ["PPARSE_UD_URL"] = "disabled://tests"


@pytest.fixture(scope="session", autouse=True)
def isolate_cache(tmp_path_factory):
    """Keep tests from reading or clearing the user's cache."""
    os.environ["PPARSE_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def parser():
    """The default parser, trained on the sample treebank."""
    return pp.train(sample.TRAIN, dev=sample.TEST)


@pytest.fixture(scope="session")
def model(parser, tmp_path_factory):
    """The path of the model file of `parser`."""
    path = tmp_path_factory.mktemp("model") / "sample.pparse"
    parser.save(path)
    return path


@pytest.fixture
def pparse(tmp_path):
    """Run the command in a subprocess, in `tmp_path`. `fails` expects a non-zero exit status."""

    def run_command(*arguments, stdin=b"", fails=False, **options):
        command = [sys.executable, "-m", "pluggable_parser", *map(str, arguments)]
        result = subprocess.run(command, input=stdin, capture_output=True, cwd=tmp_path, **options)
        result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
        assert (result.returncode > 0) if fails else (result.returncode == 0), result.stderr
        assert "Traceback" not in result.stderr or fails == "with traceback", result.stderr
        return result

    return run_command


@pytest.fixture
def invoke_pparse(tmp_path):
    """Run a command that must succeed in this process, which is much faster than `pparse`."""
    logger = logging.getLogger("pluggable_parser")

    def invoke_command(*arguments, stdin=b""):
        with contextlib.chdir(tmp_path), contextlib.ExitStack() as cleanup:
            cleanup.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.INFO)
            logger.addHandler(handler := StderrHandler())
            cleanup.callback(logger.removeHandler, handler)
            result = CliRunner().invoke(
                cli.pparse, [*map(str, arguments)], stdin, catch_exceptions=False
            )
        assert result.exit_code == 0, result.output
        return result

    return invoke_command
