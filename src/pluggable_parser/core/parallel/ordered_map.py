"""Apply a function to a stream of chunks on several cores or machines, in bounded memory."""

import contextlib
import itertools
import operator
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

from pluggable_parser.core.parallel.cluster import connect_cluster, pack_object, unpack_object
from pluggable_parser.core.parallel.workers import check_jobs, resolve_job_count

_READ_AHEAD_CHUNKS = 2  # in addition to one for each worker

# (submit, get_worker_count). `submit(chunk)` returns a function that waits for the result.
type WorkerPool[Result] = tuple[Callable[[Any], Callable[[], Result]], Callable[[], int]]


class SizedChunk(Protocol):
    """The properties of an input chunk that scheduling depends on."""

    @property
    def fill_ratio(self) -> float: ...

    @property
    def is_paused(self) -> bool: ...


def map_in_order[Chunk: SizedChunk, Result](
    function: Callable[[Chunk], Result],
    chunks: Iterable[Chunk],
    jobs: int | None = None,
    scheduler: str | None = None,
    *,
    is_fork_safe: bool,
) -> Generator[Result]:
    """Yield each `function(chunk)`, using `jobs` cores or the cluster at `scheduler`.

    Unlike `Executor.map`, read only a few chunks ahead, and none while the producer is paused.
    """
    check_jobs(jobs)
    read_errors: list[Exception] = []

    def read_until_error() -> Iterator[Chunk]:
        try:
            yield from chunks
        except Exception as error:
            read_errors.append(error)

    if scheduler:
        yield from _map_in_pool(_open_cluster_pool(function, scheduler), read_until_error())
    else:
        yield from _map_locally(function, is_fork_safe, read_until_error(), jobs)
    if read_errors:  # raised last, so that the output before it does not depend on the workers
        raise read_errors[0]


def _map_locally[Chunk: SizedChunk, Result](
    function: Callable[[Chunk], Result],
    is_fork_safe: bool,
    chunks: Iterator[Chunk],
    jobs: int | None,
) -> Iterator[Result]:
    """Run in this thread until the input exceeds one full chunk, and then start workers.

    A small input thus waits neither for workers nor for the import that counts the cores.
    """
    buffered, total_fill_ratio = deque[Chunk](), 0.0
    for chunk in chunks:
        buffered.append(chunk)
        total_fill_ratio += chunk.fill_ratio
        if len(buffered) == 2 and total_fill_ratio > 1:
            remaining = itertools.chain((buffered.popleft() for _ in range(2)), chunks)
            del chunk  # it would stay in memory until the end
            if (worker_count := resolve_job_count(jobs)) > 1:
                yield from _map_in_pool(
                    _open_local_pool(function, is_fork_safe, worker_count), remaining
                )
            else:
                yield from map(function, remaining)
            return
        while len(buffered) > (0 if chunk.is_paused else 1):
            yield function(buffered.popleft())
    yield from map(function, buffered)


def _map_in_pool[Result](
    pool: contextlib.AbstractContextManager[WorkerPool[Result]], chunks: Iterable[SizedChunk]
) -> Iterator[Result]:
    """Submit `chunks` to `pool`, and yield the results in input order."""
    pending: deque[Callable[[], Result]] = deque()
    with pool as (submit, get_worker_count):
        for chunk in chunks:
            pending.append(submit(chunk))
            while len(pending) >= (
                1 if chunk.is_paused else get_worker_count() + _READ_AHEAD_CHUNKS
            ):
                yield pending.popleft()()
        while pending:
            yield pending.popleft()()


@contextlib.contextmanager
def _open_local_pool[Result](
    function: Callable[[Any], Result], is_fork_safe: bool, worker_count: int
) -> Iterator[WorkerPool[Result]]:
    """Fork processes if that is safe, as threads contend for the GIL; otherwise use threads."""
    from pluggable_parser.core.parallel.process_pool import can_fork, start_fork_pool

    if is_fork_safe and can_fork():
        with start_fork_pool(function, worker_count, worker_count + _READ_AHEAD_CHUNKS) as submit:
            yield submit, lambda: worker_count
        return
    executor = ThreadPoolExecutor(worker_count)
    try:
        yield lambda chunk: executor.submit(function, chunk).result, lambda: worker_count
    finally:
        executor.shutdown(cancel_futures=True)


@contextlib.contextmanager
def _open_cluster_pool[Result](
    function: Callable[[Any], Result], scheduler: str
) -> Iterator[WorkerPool[Result]]:
    """Send `function` once to the cluster at `scheduler`, and run one task per chunk."""
    with connect_cluster(scheduler) as cluster:
        shared_function = cluster.submit_shared_data(unpack_object, pack_object(function))
        yield (
            lambda chunk: cluster.submit_task(operator.call, shared_function, chunk).result,
            lambda: 2 * cluster.thread_count,
        )
