"""A disk-full error names the file or the shared memory that is full."""

import _multiprocessing
import errno
import os
import subprocess
import sys

import pytest

from pluggable_parser import sample
from pluggable_parser.core.files import open_atomic_output
from pluggable_parser.core.parallel.process_pool import start_fork_pool
from pluggable_parser.core.parallel.workers import WorkerProcess

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and fork")


def raise_no_space(*arguments):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize("arguments", [["list"], ["show", sample.TEST]])
def test_disk_full_error_names_standard_output(arguments):
    with open("/dev/full", "wb") as full_device:
        command = [sys.executable, "-m", "pluggable_parser", *arguments]
        process = subprocess.run(command, stdout=full_device, stderr=subprocess.PIPE, text=True)
    assert process.returncode == 1
    assert process.stderr.splitlines()[-1] == "Error: standard output: No space left on device"


def test_disk_full_error_names_output_and_model_files(parser, tmp_path):
    (compressed := tmp_path / "output.gz").symlink_to("/dev/full")
    with pytest.raises(OSError, match=r"No space left on device: '.*output\.gz'"):
        parser.parse_file(sample.TEST, compressed)
    with pytest.raises(OSError, match="No space left on device: '/dev/full'"):
        parser.save("/dev/full")


def test_output_name_is_added_only_to_output_errors(tmp_path, monkeypatch):
    with pytest.raises(OSError) as unrelated, open_atomic_output(tmp_path / "output"):
        raise_no_space()
    monkeypatch.setattr(os, "fsync", raise_no_space)
    with pytest.raises(OSError) as delayed, open_atomic_output(tmp_path / "output"):
        pass
    assert (unrelated.value.filename, delayed.value.filename) == (None, str(tmp_path / "output"))
    assert not list(tmp_path.iterdir())


def test_disk_full_error_names_shared_memory(monkeypatch):
    import multiprocessing.synchronize  # noqa: F401

    import joblib.externals.loky.backend.synchronize as loky_synchronize

    monkeypatch.setattr(_multiprocessing, "SemLock", raise_no_space)
    monkeypatch.setattr(loky_synchronize, "_SemLock", raise_no_space)
    message = r"No space left on device: 'shared memory \(/dev/shm\)'"
    with pytest.raises(OSError, match=message), start_fork_pool(abs, 2, 2):
        pass
    with pytest.raises(OSError, match=message):
        WorkerProcess().submit_task(abs, 1)
