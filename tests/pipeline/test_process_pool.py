"""Parsing in forked workers. Forking needs a single-threaded process, so tests use subprocesses."""

import io
import signal
import subprocess
import sys

import pytest

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.core.parallel import ordered_map
from pluggable_parser.treebank.formats import streams

FORKED_WORKERS = """
import io, os, signal, sys
import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.core.parallel import process_pool
from pluggable_parser.pipeline.bulk import streaming
from pluggable_parser.stages.text.segmentation import sentence_builder
from pluggable_parser.treebank.formats import streams

def parse(content, **options):
    parser.parse_file(io.BytesIO(content), output := io.BytesIO(), **options)
    return output.getvalue()

parser = pp.train(sample.TRAIN, pipeline=True, sentences=30, jobs=1)
tagged = sample.TRAIN.read_bytes()
raw = "\\n\\n".join(tree.metadata["text"] for tree in pp.read(sample.TRAIN)).encode()
cases = (tagged, {}), (raw, {"format": "raw"}), (raw, {"format": "raw", "n_best": 2})
expected = [parse(content, **options) for content, options in cases]

streams.BLOCK_BYTES, process_pool._SLOT_BYTES = 3000, 4000
sentence_builder._CHARACTERS_IN_CHUNK = 500
parse_chunk, parent_pid = streaming.parse_input_chunk, os.getpid()
def parse_in_worker(pipeline, chunk):
    assert os.getpid() != parent_pid and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    if b"fatal" in getattr(chunk, "text", b""):
        os.kill(os.getpid(), signal.SIGKILL)
    return parse_chunk(pipeline, chunk)
streaming.parse_input_chunk = parse_in_worker
signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # as the command does
assert [parse(content, jobs=3, **options) for content, options in cases] == expected

for ending in b"1\\tbroken\\n", b"# fatal\\n" + tagged:
    try:
        parser.parse_file(io.BytesIO(tagged + ending), "out", jobs=2)
    except pp.UserError as error:
        print(str(error).splitlines()[0], os.listdir())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems use threads")
def test_forked_workers_produce_identical_output_and_report_errors(tmp_path):
    process = subprocess.run(
        [sys.executable, "-c", FORKED_WORKERS], cwd=tmp_path, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    error_line, killed_worker_line = process.stdout.splitlines()
    assert f"line {len(sample.TRAIN.read_bytes().splitlines()) + 1}:" in error_line
    assert "a worker process was killed" in killed_worker_line
    assert error_line.endswith("[]") and killed_worker_line.endswith("[]")


SIGNAL_DURING_FORK = """
import os, signal, sys
from pluggable_parser import cli
from pluggable_parser.treebank.formats import streams

signal_number, fork_index = map(int, sys.argv[1:3])
del sys.argv[1:3]
forks = []
def send_signal():
    forks.append(None)
    if len(forks) == fork_index + 1:
        os.kill(os.getpid(), signal_number)
        sum(index for index in range(100_000))  # so that the handler runs in this hook
signal.signal(signal.SIGINT, signal.default_int_handler)
os.register_at_fork(after_in_parent=send_signal)
streams.BLOCK_BYTES = 3000
cli.signals._resend_discarded_signal = sys.unraisablehook  # Python callers do not have that hook
cli.main()
"""

NATIVE_THREADS = """
import numpy, scipy.linalg
from pluggable_parser.core.parallel.process_pool import can_fork

numpy.ones((500, 500)) @ numpy.ones((500, 500))
print(can_fork())
import torch
torch.set_num_threads(2)
torch.ones(1_000_000).exp()
print(can_fork())
"""

JEMALLOC_THREAD = """
import os, pathlib, time
import pyarrow
from pluggable_parser.core.parallel.process_pool import can_fork, start_fork_pool

def allocate_buffer(size):
    return os.getpid(), pyarrow.allocate_buffer(size, pyarrow.jemalloc_memory_pool()).size

def has_jemalloc_thread():
    paths = pathlib.Path("/proc/self/task").glob("*/comm")
    return any("jemalloc" in path.read_text() for path in paths)

while not has_jemalloc_thread():
    time.sleep(0.01)
assert can_fork()
with start_fork_pool(allocate_buffer, 2, 2) as submit_task:
    pid, size = submit_task(1 << 24)()
assert pid != os.getpid() and size == 1 << 24
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="other systems use threads")


@linux_only
@pytest.mark.parametrize(
    ("signal_number", "fork_index", "expected_status"),
    [(signal.SIGINT, 0, 1), (signal.SIGTERM, 1, 143)],
)
def test_signal_during_fork_terminates_command(
    model, tmp_path, signal_number, fork_index, expected_status
):
    """This also fails if the command does not fork."""
    (output := tmp_path / "output").write_text("previous")
    arguments = int(signal_number), fork_index, "parse", model, sample.TRAIN, "--jobs", 2
    command = [sys.executable, "-c", SIGNAL_DURING_FORK, *map(str, arguments), "-o", output]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == expected_status and "Traceback" not in process.stderr
    assert list(tmp_path.iterdir()) == [output] and output.read_text() == "previous"


@linux_only
def test_torch_threads_prevent_a_fork_but_blas_threads_do_not():
    command = [sys.executable, "-W", "always:This process", "-c", NATIVE_THREADS]
    process = subprocess.run(command, capture_output=True, text=True)
    assert (process.stdout.split(), process.stderr) == (["True", "False"], "")


def test_small_files_start_no_workers(parser, monkeypatch):
    monkeypatch.setattr(ordered_map, "_open_local_pool", None)
    parser.parse_file([sample.TEST] * 3, output := io.BytesIO(), jobs=2)
    assert output.getvalue().count(b"\n\n") == 3 * len(list(pp.read(sample.TEST)))


@pytest.mark.parametrize("jobs", [1, 2])
def test_output_before_a_read_error_is_written(parser, monkeypatch, jobs):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 3000)
    parser.parse_file(sample.TEST, expected := io.BytesIO())
    with pytest.raises(pp.InputError):
        parser.parse_file(
            [sample.TEST, io.BytesIO(b"1\t\xff\n")], partial_output := io.BytesIO(), jobs=jobs
        )
    assert partial_output.getvalue() == expected.getvalue()


@linux_only
def test_workers_are_forked_without_a_warning_after_importing_pyarrow():
    command = [sys.executable, "-W", "always::DeprecationWarning", "-c", JEMALLOC_THREAD]
    process = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (process.returncode, process.stderr) == (0, "")
