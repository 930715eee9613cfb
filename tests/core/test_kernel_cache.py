"""The disk cache of compiled kernels never returns stale or corrupt code."""

import errno
import importlib
import os
import subprocess
import sys

import numba
import pytest

CONSTANTS = """
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from pluggable_parser.kernels import helper, kernel

NUMBER = 1
IN_MODULE = 2
IN_HELPER = 3
DEFAULT = 4
NESTED = 5
TABLE = np.zeros(2000, np.int8)
TABLE[1000] = 6
PAIR = (0, 7)

class Step(IntEnum):
    UP = 8

class Arc(NamedTuple):
    head: int; dependent: int

@helper
def inner(extra=DEFAULT):
    return IN_HELPER + extra + 9

@kernel
def called():
    return 10
"""
KERNEL = """
import cached_constants
from cached_constants import NESTED, NUMBER, PAIR, TABLE, Arc, Step, called, inner
from pluggable_parser.kernels import helper, kernel

@helper
def outer():
    return inner()

@kernel
def total(arc):
    def nested():
        return NESTED

    constants = NUMBER + cached_constants.IN_MODULE + TABLE[1000] + PAIR[1] + Step.UP.value
    return constants + nested() + outer() + called() + arc.head

def run():
    return total(Arc(head=0, dependent=100))
"""
EXPECTED_TOTAL = 55


class KernelProject:
    """Two modules, reimported for each run, with a separate cache directory."""

    def __init__(self, directory):
        self.directory = directory
        (directory / "cached_constants.py").write_text(CONSTANTS)
        (directory / "cached_kernel.py").write_text(KERNEL)

    def replace_source(self, old, new, name="cached_constants.py"):
        path = self.directory / name
        assert path.read_text().count(old) == 1
        path.write_text(path.read_text().replace(old, new))

    def unload_modules(self):
        for name in "cached_constants", "cached_kernel":
            sys.modules.pop(name, None)

    def import_kernel_module(self):
        self.unload_modules()
        return importlib.import_module("cached_kernel")

    def run_kernel(self):
        """Return the result of the kernel, and whether it was loaded from the cache."""
        module = self.import_kernel_module()
        return module.run(), bool(module.total.stats.cache_hits)

    def list_cache_files(self):
        paths = [path for path in (self.directory / "cache").rglob("*total*") if path.is_file()]
        assert paths
        return paths


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)
    project = KernelProject(tmp_path)
    assert project.run_kernel() == (EXPECTED_TOTAL, False)
    yield project
    project.unload_modules()


def test_second_process_loads_cached_kernel_without_compiling(project):
    script = (
        "import sys, cached_kernel as k;"
        "print(k.run(), len(k.total.stats.cache_hits), 'scipy.linalg' in sys.modules)"
    )
    result = subprocess.run(
        [sys.executable, "-B", "-c", script], cwd=project.directory, capture_output=True, text=True
    )
    assert result.stdout == f"{EXPECTED_TOTAL} 1 False\n", result.stderr


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("NUMBER = 1", "NUMBER = 101"),
        ("IN_MODULE = 2", "IN_MODULE = 102"),
        ("IN_HELPER = 3", "IN_HELPER = 103"),
        ("DEFAULT = 4", "DEFAULT = 104"),
        ("NESTED = 5", "NESTED = 105"),
        ("TABLE[1000] = 6", "TABLE[1000] = 106"),
        ("(0, 7)", "(0, 107)"),
        ("UP = 8", "UP = 108"),
        ("extra + 9", "extra + 109"),
        ("return 10", "return 110"),
        ("head: int; dependent: int", "dependent: int; head: int"),
    ],
)
def test_changed_dependency_invalidates_cache(project, old, new):
    project.replace_source(old, new)
    expected = EXPECTED_TOTAL if "head" in old else EXPECTED_TOTAL + 100
    assert [project.run_kernel(), project.run_kernel()] == [(expected, False), (expected, True)]


def test_source_edit_after_import_does_not_cache_stale_kernel(project):
    project.replace_source("extra + 9", "extra + 19")
    module = project.import_kernel_module()
    project.replace_source("extra + 19", "extra + 29")
    assert module.run() == EXPECTED_TOTAL + 10
    assert project.run_kernel() == (EXPECTED_TOTAL + 20, False)


def flip_middle_bit(content):
    middle_offset = len(content) // 2
    return (
        content[:middle_offset] + bytes([content[middle_offset] ^ 1]) + content[middle_offset + 1 :]
    )


@pytest.mark.parametrize(
    "corrupt", [lambda _: b"", lambda old: old[:-100], lambda old: bytes(len(old)), flip_middle_bit]
)
def test_corrupt_cache_file_is_ignored_and_replaced(project, corrupt):
    for path in project.list_cache_files():
        path.write_bytes(corrupt(path.read_bytes()))
    assert [project.run_kernel(), project.run_kernel()] == [
        (EXPECTED_TOTAL, False),
        (EXPECTED_TOTAL, True),
    ]


def test_inaccessible_cache_file_is_a_cache_miss(project):
    for path in project.list_cache_files():
        path.unlink()
        path.mkdir()
    assert project.run_kernel() == (EXPECTED_TOTAL, False)


def test_failed_write_leaves_cache_consistent(project, monkeypatch):
    def replace_or_fail(source, target, original_replace=os.replace):
        if str(target).endswith(".nbc"):
            raise OSError(errno.ENOSPC, "No space left on device")
        original_replace(source, target)

    original_files = project.list_cache_files()
    project.replace_source("arc.head\n", "arc.head + 1\n", "cached_kernel.py")
    with monkeypatch.context() as full_disk:
        full_disk.setattr(os, "replace", replace_or_fail)
        assert project.run_kernel() == (EXPECTED_TOTAL + 1, False)
    assert project.list_cache_files() == original_files
    assert [project.run_kernel(), project.run_kernel()] == [
        (EXPECTED_TOTAL + 1, False),
        (EXPECTED_TOTAL + 1, True),
    ]
