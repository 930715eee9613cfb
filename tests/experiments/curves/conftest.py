"""Fixtures for the learning-curve tests."""

import functools
import time

import pytest

PLUGIN_SOURCE = """
import os, pathlib, signal, time
import numpy as np

class MajorityClassifier:
    def fit(self, X, y):
        self.majority_class = np.bincount(y).argmax()

    def predict(self, X):
        return np.full(X.shape[0], self.majority_class)

class RaisingClassifier(MajorityClassifier):
    def fit(self, X, y):
        print("noise")
        raise ValueError("<b>fit failed</b>")

class CrashingClassifier(MajorityClassifier):
    def fit(self, X, y):
        os.kill(os.getpid(), signal.SIGKILL)

class BlockingClassifier(MajorityClassifier):
    def fit(self, X, y):
        if not pathlib.Path(__file__).with_name("unblock").exists():
            time.sleep(600)
        super().fit(X, y)

class SourceClassifier(MajorityClassifier):
    def __init__(self, source=None):
        self.source = source

class HangingClassifier(MajorityClassifier):
    "The first call of `fit` writes its PID and parent PID to the file `flag`, then hangs."

    def __init__(self, flag=""):
        self.flag = flag

    def fit(self, X, y):
        flag = pathlib.Path(self.flag)
        if not flag.exists():
            flag.with_suffix(".new").write_text(f"{os.getpid()} {os.getppid()}")
            flag.with_suffix(".new").rename(flag)
            time.sleep(600)
        super().fit(X, y)
"""


@pytest.fixture
def plugin_file(tmp_path):
    """The path of a plug-in file with the classifiers in `PLUGIN_SOURCE`."""
    path = tmp_path / "learners.py"
    path.write_text(PLUGIN_SOURCE)
    return path


@pytest.fixture
def wait_until():
    def poll_condition(condition):
        deadline = time.monotonic() + 300
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    return poll_condition


@pytest.fixture
def make_cluster(tmp_path):
    """Return a function that starts a loopback Dask cluster with single-threaded workers."""
    return functools.partial(
        pytest.importorskip("distributed").LocalCluster,
        host="127.0.0.1",
        threads_per_worker=1,
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        local_directory=tmp_path / "dask",
    )
