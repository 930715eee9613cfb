"""Distribute runs over local cores or a Dask cluster, and yield outcomes in completion order."""

import contextlib
import multiprocessing
from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import Any

import joblib

from pluggable_parser.core.parallel import cluster
from pluggable_parser.core.parallel.workers import schedule_tasks
from pluggable_parser.experiments.runner.run_worker import Worker
from pluggable_parser.experiments.runner.runs import KILLED, Run, RunOutcome, make_failure_outcome
from pluggable_parser.experiments.runner.splits import DataSplit

OutcomeStream = Generator[tuple[Run, RunOutcome]]
# The arguments are the runs and the timeout per run, in seconds.
RunExecutor = Callable[[list[Run], float | None], OutcomeStream]


@contextlib.contextmanager
def open_executor(jobs: int, scheduler: str | None) -> Iterator[RunExecutor]:
    """Yield a function that executes runs on `jobs` local workers, or through `scheduler`.

    The function can be called repeatedly. The workers stay alive until the context exits.
    """
    with contextlib.ExitStack() as stack:
        if scheduler:
            execute_runs = partial(
                _run_on_cluster, stack.enter_context(cluster.connect_cluster(scheduler)), {}
            )
        else:
            worker_count = min(jobs, joblib.cpu_count())
            workers = [
                stack.enter_context(contextlib.closing(Worker())) for _ in range(worker_count)
            ]
            execute_runs = partial(_run_locally, workers)
        yield lambda *arguments: stack.enter_context(contextlib.closing(execute_runs(*arguments)))


def _run_locally(workers: list[Worker], runs: list[Run], timeout: float | None) -> OutcomeStream:
    def run_on_worker(worker: Worker, run: Run) -> RunOutcome:
        return worker.run_task(run.task, run.split.data, timeout)

    # Each worker has its own process, because one crash in a shared pool would abort every run.
    return schedule_tasks(runs, [partial(run_on_worker, worker) for worker in workers])


def _run_on_cluster(
    workers: cluster.Cluster,
    data_futures: dict[DataSplit, Any],
    runs: list[Run],
    timeout: float | None,
) -> OutcomeStream:
    """Execute `runs` on the cluster. `data_futures` caches the splits already sent to it."""
    import distributed

    dask: Any = distributed
    for split in {run.split for run in runs} - data_futures.keys():
        data_futures[split] = workers.submit_shared_data(bytes, cluster.pack_object(split.data))
    futures = {}
    for rank, run in enumerate(runs):
        arguments = cluster.pack_object(run.task), data_futures[run.split], timeout
        futures[workers.submit_task(_run_remotely, *arguments, priority=-rank)] = run
    for future in dask.as_completed(futures, loop=workers.client.loop):
        try:
            outcome = future.result()
        except dask.KilledWorker:
            outcome = RunOutcome(KILLED, cluster.WORKERS_LOST_MESSAGE)
        except Exception as error:
            if future.status != "error" or cluster.is_version_mismatch(error):
                raise  # a failure of the cluster, not of this run
            outcome = make_failure_outcome(error)
        yield futures[future], outcome


def _run_remotely(task: bytes, data: bytes, timeout: float | None) -> RunOutcome:
    """Execute the pickled `task` in a child process of a Dask worker."""
    # A daemon process may not have children, which could outlive it. That cannot happen here,
    # because a `Worker` process exits with its parent.
    multiprocessing.current_process().daemon = False
    with contextlib.closing(Worker()) as worker:
        return worker.run_task(cluster.unpack_object(task), cluster.unpack_object(data), timeout)
