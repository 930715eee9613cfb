"""Errors, signals and conflicting paths do not damage existing files."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from trees import parse_bytes

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.core.files import reserve_unused_path

PPARSE = [sys.executable, "-m", "pluggable_parser"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
SENTENCE = b"1\tDogs\t_\tNOUN\t_\t_\t_\t_\t_\t_\n2\tbark\t_\tVERB\t_\t_\t_\t_\t_\t_\n\n"


@pytest.fixture
def existing_output_file(tmp_path):
    """An output file that must be unchanged, and the only file in `tmp_path`, after the test."""
    path = tmp_path / "output"
    path.write_text("original")
    yield path
    assert path.read_text() == "original"
    assert list(tmp_path.iterdir()) == [path]


def test_late_input_error_preserves_output_file(pparse, model, existing_output_file):
    text = sample.TRAIN.read_bytes() * 60 + b"oops\n"
    assert (
        "not CoNLL"
        in pparse("parse", model, "-o", existing_output_file, stdin=text, fails=True).stderr
    )


def test_write_error_preserves_output_file(pparse, model, existing_output_file, tmp_path_factory):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    existing_model = shutil.copy(model, tmp_path_factory.mktemp("models") / "model")
    for *arguments, path in (
        ["parse", model, sample.TEST, existing_output_file],
        ["train", sample.TRAIN, existing_model],
    ):
        pparse(*arguments, "-o", os.devnull)  # fills the kernel cache
        stderr = pparse(*arguments, "-o", path, preexec_fn=limit_file_size, fails=True).stderr
        assert f"Error: {path}: File too large" in stderr
    assert existing_model.read_bytes() == model.read_bytes()
    assert len(list(existing_model.parent.iterdir())) == 1


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signal_preserves_output_file(model, existing_output_file, signal_number):
    def reset_handler():
        signal.signal(signal_number, signal.SIG_DFL)  # a background job inherits SIG_IGN

    with subprocess.Popen(
        [*PPARSE, "parse", model, "-o", existing_output_file], preexec_fn=reset_handler, **PIPES
    ) as process:
        # This exceeds the pipe's capacity, so the process is parsing when the write returns.
        process.stdin.write(sample.TRAIN.read_bytes() * 5)
        process.stdin.flush()
        process.send_signal(signal_number)
        assert process.wait(60) != 0
        assert b"Traceback" not in process.stderr.read()


def test_sighup_is_ignored_under_nohup(parser, model, tmp_path):
    text, output = sample.TRAIN.read_bytes() * 5, tmp_path / "output"
    with subprocess.Popen(["nohup", *PPARSE, "parse", model, "-o", output], **PIPES) as process:
        process.stdin.write(text)
        process.stdin.flush()
        process.send_signal(signal.SIGHUP)
        process.communicate()
    assert process.returncode == 0
    assert output.read_bytes() == parse_bytes(parser, text)


SIGNAL_IN_FINALIZER = """
import signal, sys, time
from pluggable_parser.cli.signals import install_signal_handlers

class Resource:
    def __del__(self):
        signal.raise_signal(signal_number)

signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
install_signal_handlers()
for signal_number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
    try:
        Resource()
        time.sleep(20)
    except BaseException as error:
        print(getattr(error, "code", type(error).__name__))
"""


def test_signal_in_finalizer_is_not_discarded():
    process = subprocess.run([sys.executable, "-c", SIGNAL_IN_FINALIZER], capture_output=True)
    assert (process.stdout.split(), process.stderr) == ([b"KeyboardInterrupt", b"143", b"129"], b"")


def test_output_path_is_checked_before_input(pparse):
    for destination in ("no/such/directory/model", "."):
        assert "cannot write" in pparse("train", "absent", "-o", destination, fails=True).stderr


def test_output_does_not_overwrite_input(pparse, model, tmp_path):
    data = shutil.copy(sample.TRAIN, tmp_path / "data")
    (tmp_path / "link").symlink_to(data)
    shutil.copy(sample.TEST, tmp_path / "gold.conllu")
    for arguments in [
        ["train", "data", "-o", "link"],
        ["train", sample.TEST, "--dev", "data", "-o", "data"],
        ["train", "data", "-o", "gold.conllu"],
        ["parse", model, "gold.conllu", "-o", "gold.conllu"],
        ["parse", model, sample.TEST, "-o", model],
        ["parse", model, sample.TEST, "-o", "data"],
    ]:
        pparse(*arguments, fails=True)
    assert data.read_bytes() == sample.TRAIN.read_bytes()
    assert (tmp_path / "gold.conllu").read_bytes() == sample.TEST.read_bytes()


def test_overwriting_preserves_file_mode_and_symlink(parser, tmp_path):
    (tmp_path / "private").touch(0o600)
    (tmp_path / "link").symlink_to(tmp_path / "private")
    parser.save(tmp_path / "link")
    assert (tmp_path / "private").read_bytes() == parser.to_bytes()
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600


def test_dev_stdout_appends_to_redirected_file(parser, model, tmp_path):
    (tmp_path / "log").write_bytes(b"before\n")
    with (tmp_path / "log").open("ab") as log:
        subprocess.run(
            [*PPARSE, "parse", model, "-o", "/dev/stdout"], input=SENTENCE, stdout=log, check=True
        )
    assert (tmp_path / "log").read_bytes() == b"before\n" + parse_bytes(parser, SENTENCE)


def test_broken_pipe_prints_no_error(model):
    with subprocess.Popen(
        [*PPARSE, "parse", "-q", model, *[sample.TRAIN] * 20], **PIPES
    ) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


def test_output_is_flushed_when_input_pauses(parser, model):
    expected = parse_bytes(parser, SENTENCE)
    with subprocess.Popen(["timeout", "100", *PPARSE, "parse", model], **PIPES) as process:
        for _ in range(3):
            process.stdin.write(SENTENCE)
            process.stdin.flush()
            assert process.stdout.read(len(expected)) == expected


def test_command_runs_without_writable_cache_directory(pparse):
    # numba's only cache location is then under /dev/null, which not even root can create.
    overrides = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserWideCacheLocator", "HOME": "/dev/null"}
    env = os.environ | overrides | {"XDG_CACHE_HOME": "/dev/null/cache"}
    assert "100.00" in pparse("eval", sample.TEST, sample.TEST, env=env).stdout


@pytest.mark.parametrize(
    "content",
    [sample.TEST.read_bytes(), "Dogs\tNOUN\t0\n".encode("utf-16"), b"the 0.1 0.2\n", b"PK\3\4"],
    ids=["treebank", "utf-16", "vectors", "zip"],
)
def test_save_overwrites_only_model_or_empty_file(parser, content, tmp_path):
    (path := tmp_path / "file").write_bytes(content)
    with pytest.raises(pp.UserError, match="is not a model"):
        parser.save(path)
    assert path.read_bytes() == content
    path.write_bytes(b"")
    parser.save(path)
    parser.save(path)
    assert path.read_bytes() == parser.to_bytes()


def test_output_does_not_overwrite_open_input(parser, tmp_path):
    data = shutil.copy(sample.TEST, tmp_path / "data")
    with data.open("rb") as reader, data.open("ab") as appender:
        for source, output in (reader, data), (data, appender), (reader, appender):
            with pytest.raises(pp.UserError, match="is an input"):
                parser.parse_file(source, output)
    assert data.read_bytes() == sample.TEST.read_bytes()


@pytest.mark.parametrize("command", ["parse $1 data", "parse $1 < data", "check data", "show data"])
def test_appending_stdout_to_input_is_rejected(model, command, tmp_path):
    data = shutil.copy(sample.TEST, tmp_path / "data")
    shell_command = ["bash", "-c", f"{' '.join(PPARSE)} {command} >> data", "bash", model]
    assert b"is an input" in subprocess.run(shell_command, cwd=tmp_path, capture_output=True).stderr
    assert data.read_bytes() == sample.TEST.read_bytes()


def test_output_does_not_overwrite_plugin(pparse, tmp_path):
    models = Path(__file__).parents[1] / "models"
    plugin_file = shutil.copy(models / "voting.py", tmp_path / "voting.py")
    trust = "--trust", "voting.py:Voting", "--trust", "voting.py:Smoothing"
    arguments = "parse", models / "v1/skops-plug-in.pparse", sample.TEST, *trust
    assert "is an input" in pparse(*arguments, "-o", "voting.py", fails=True).stderr
    assert plugin_file.read_bytes() == (models / "voting.py").read_bytes()


def test_concurrent_runs_reserve_distinct_default_paths(tmp_path):
    with (
        reserve_unused_path(tmp_path / "m.pparse") as first,
        reserve_unused_path(tmp_path / "m.pparse") as second,
    ):
        assert (first.name, second.name) == ("m.pparse", "m-2.pparse")
    with pytest.raises(OSError), reserve_unused_path(tmp_path / "other.pparse"):
        raise OSError
    assert len(list(tmp_path.iterdir())) == 2


def test_skipping_all_sentences_is_an_error(pparse, model, existing_output_file):
    untagged = SENTENCE.replace(b"NOUN", b"_").replace(b"VERB", b"_")
    arguments = "parse", model, "--skip-invalid"
    assert (
        "every sentence"
        in pparse(*arguments, "-o", existing_output_file, stdin=untagged, fails=True).stderr
    )
    result = pparse(*arguments, stdin=SENTENCE * 50 + untagged + SENTENCE)
    assert result.stderr.count("Skipped") == 1 and untagged.decode() in result.stdout
