"""Learning curves and parsing on a local Dask cluster, including its failure modes."""

import io
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.core.parallel import cluster as cluster_module

distributed = pytest.importorskip("distributed")


def test_cluster_results_match_local_results_after_worker_loss(
    make_cluster, tmp_path, plugin_file, wait_until
):
    flag, spec = tmp_path / "flag", tmp_path / "spec.toml"
    spec.write_text('extends = "malt"')
    hanging_classifier = {
        "classifier": f"{plugin_file}:HangingClassifier",
        "settings": {"flag": str(flag)},
    }
    grid = {
        "test": sample.TEST,
        "classifiers": [hanging_classifier | {"max_sentences": 20}, "linearsvm"],
        "features": spec,
        "sizes": [20],
    }
    with (
        make_cluster(n_workers=1) as cluster,
        ThreadPoolExecutor(1) as executor,
    ):
        future = executor.submit(
            pp.learning_curve, sample.TRAIN, scheduler=cluster.scheduler_address, **grid
        )
        wait_until(lambda: flag.exists() or future.done())
        # The replacement worker must not depend on the experiment's files being on its disk.
        renamed_paths = {
            path: path.rename(path.with_suffix(".hidden")) for path in (plugin_file, spec)
        }
        os.kill(int(flag.read_text().split()[1]), signal.SIGKILL)
        results = future.result(300).results
    for path, renamed_path in renamed_paths.items():
        renamed_path.rename(path)

    def get_scores(results):
        return [(result.status, result.sentences, result.uas, result.las) for result in results]

    assert [result.status for result in results] == ["ok"] * 3
    assert get_scores(results) == get_scores(
        pp.learning_curve(sample.TRAIN, jobs=1, **grid).results
    )


@pytest.fixture
def empty_cluster(make_cluster, monkeypatch):
    monkeypatch.setattr(cluster_module, "_CONNECT_TIMEOUT_SECONDS", 3)
    with make_cluster(n_workers=0, processes=False, protocol="tcp://") as cluster:
        yield cluster


@pytest.fixture(params=["parse", "curve"])
def run_command(request, parser, empty_cluster):
    scheduler = empty_cluster.scheduler_address
    if request.param == "parse":
        return lambda: parser.parse_file(sample.TEST, io.BytesIO(), scheduler=scheduler)
    return lambda: pp.learning_curve(sample.TRAIN, test=sample.TEST, step=999, scheduler=scheduler)


def test_missing_workers_and_lost_scheduler_are_reported(
    empty_cluster, run_command, caplog, wait_until
):
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(run_command)
        wait_until(lambda: empty_cluster.scheduler.tasks or future.done())
        empty_cluster.close()
        with pytest.raises(pp.UserError, match="lost the connection to the Dask scheduler"):
            future.result(60)
    assert "no workers" in caplog.text


def test_worker_version_mismatch_is_rejected(empty_cluster, run_command, monkeypatch, wait_until):
    monkeypatch.setattr(cluster_module, "__version__", "99")
    message = f"requires pluggable-parser 99: a worker has version {pp.__version__}"
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(run_command)
        wait_until(lambda: empty_cluster.scheduler.tasks or future.done())
        empty_cluster.scale(1)
        with pytest.raises(pp.UserError, match=message):  # the worker connects after submission
            future.result(60)
    with pytest.raises(pp.UserError, match=message):  # the worker is already connected
        run_command()
