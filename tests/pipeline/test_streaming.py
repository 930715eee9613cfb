"""Bounded read-ahead, job counts, and parsing on a Dask cluster."""

import io
import os
import signal

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from trees import parse_bytes

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.core.parallel.workers import resolve_job_count
from pluggable_parser.treebank.formats import streams

PLUGIN = """
import numpy as np

class Centroid:
    def fit(self, X, y):
        self.weights = X.T @ np.eye(y.max() + 1)[y]

    def predict(self, X):
        return (X @ self.weights).argmax(axis=1)
"""


def test_read_ahead_is_bounded(parser, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 2000)
    source = io.BytesIO(sample.TRAIN.read_bytes())
    read_ahead_sizes = []

    class Output(io.BytesIO):
        def write(self, text):
            read_ahead_sizes.append(source.tell() - self.tell())
            return super().write(text)

    parser.parse_file(source, Output(), jobs=2)
    assert len(read_ahead_sizes) > 20 and max(read_ahead_sizes) < 7 * 2000


def test_default_job_count_is_the_joblib_cpu_count(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 37)
    assert [resolve_job_count(jobs) for jobs in (None, -1, np.int64(-1), np.int8(3))] == [
        37,
        37,
        37,
        3,
    ]
    assert type(resolve_job_count(np.int64(3))) is int


@pytest.mark.parametrize("jobs", [0, -2, 1.5, -1.0, "2", True])
def test_invalid_jobs_is_rejected_even_for_a_small_input(parser, jobs):
    with pytest.raises(pp.UserError, match="jobs must be"):
        resolve_job_count(jobs)
    with pytest.raises(pp.UserError, match="jobs must be"):
        parser.parse_file(sample.TEST, io.BytesIO(), jobs=jobs)


def test_cores_are_counted_only_for_a_second_chunk(parser, monkeypatch):
    counts = []
    monkeypatch.setattr(joblib, "cpu_count", lambda: counts.append(2) or 2)
    expected = parse_bytes(parser, sample.TEST.read_bytes())
    assert not counts
    monkeypatch.setattr(streams, "BLOCK_BYTES", 2000)
    assert parse_bytes(parser, sample.TEST.read_bytes()) == expected
    assert counts == [2]


def test_cluster_output_equals_local_output_after_a_worker_is_killed(tmp_path, monkeypatch):
    (tmp_path / "centroid.py").write_text(PLUGIN)
    parser = pp.train(sample.TRAIN, classifier=f"{tmp_path}/centroid.py:Centroid", savable=False)
    (tmp_path / "centroid.py").unlink()  # workers must need no shared disk
    text = sample.TRAIN.read_bytes()
    expected = parse_bytes(parser, text)
    monkeypatch.setattr(streams, "BLOCK_BYTES", 3000)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        worker_pids = client.run(os.getpid)

        class Output(io.BytesIO):
            def write(self, content):
                if not self.tell():
                    busy_worker = next(iter(next(iter(client.who_has().values()))))
                    os.kill(worker_pids[busy_worker], signal.SIGKILL)
                return super().write(content)

        parser.parse_file(io.BytesIO(text), output := Output(), scheduler=cluster.scheduler_address)
        assert output.getvalue() == expected
        with pytest.raises(pp.InputError, match="line 1: this is not CoNLL"):
            parse_bytes(parser, b"plain text\n", scheduler=cluster.scheduler_address)
