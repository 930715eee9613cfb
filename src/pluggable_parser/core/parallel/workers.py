"""Threads and spawned processes. `process_pool` has forked workers, and `cluster` has Dask."""

import collections
import contextlib
import functools
import multiprocessing
import numbers
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import Future
from typing import Any

from pluggable_parser.core.files import name_storage_errors
from pluggable_parser.errors import UserError

# The locks of a process pool are POSIX semaphores, which Linux stores there.
SHARED_MEMORY = "shared memory (/dev/shm)"


def check_jobs(jobs: object) -> None:
    """Raise `UserError` unless `jobs` is `None`, -1 or a positive integer."""
    job_count = (
        int(jobs) if isinstance(jobs, numbers.Integral) and not isinstance(jobs, bool) else 0
    )
    if jobs is not None and job_count < 1 and job_count != -1:
        raise UserError(f"jobs must be an integer >= 1, or -1 for all cores, got {jobs!r}")


def resolve_job_count(jobs: int | None) -> int:
    """Return `jobs`; for `None` or -1, the usable core count, within any container quota."""
    check_jobs(jobs)
    if jobs is None or jobs == -1:
        import joblib

        return int(joblib.cpu_count())
    return int(jobs)


class WorkerProcess:
    """Runs one task at a time, in a process that starts on demand and exits with its parent."""

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self._environment = environment
        self._executor: Any = None
        self._lock = threading.Lock()  # another thread may call `stop_process`
        self._closed = False

    def submit_task[Result](
        self, function: Callable[..., Result], *arguments: Any
    ) -> Future[Result]:
        """Run `function(*arguments)` in the process, and return its future."""
        from joblib.externals.loky import ProcessPoolExecutor

        with self._lock, name_storage_errors(SHARED_MEMORY):
            if self._closed:
                raise RuntimeError("cannot submit a task: the worker process was stopped")
            self._executor = self._executor or ProcessPoolExecutor(
                1, env=self._environment, initializer=initialize_worker, initargs=(os.getpid(),)
            )
            future: Future[Result] = self._executor.submit(function, *arguments)
            return future

    def stop_process(self, permanent: bool = True) -> None:
        """Kill the process. Unless `permanent`, the next task starts a new one."""
        with self._lock:
            if self._executor:
                self._executor.shutdown(kill_workers=True)
            self._executor, self._closed = None, self._closed or permanent


def distribute_tasks[Result](
    tasks: Sequence[int],
    run_locally: Callable[[int], Result],
    run_in_worker: Callable[[WorkerProcess, int], Result],
    jobs: int,
) -> dict[int, Result]:
    """Start `tasks` in order, in this process and `jobs - 1` workers. Return results by task."""
    may_have_children = not multiprocessing.current_process().daemon
    workers = [WorkerProcess() for _ in range(min(jobs, len(tasks)) - 1) if may_have_children]
    try:
        runners = [functools.partial(run_in_worker, worker) for worker in workers]
        return dict(schedule_tasks(tasks, runners, local_runner=run_locally))
    finally:
        for worker in workers:
            worker.stop_process()


def schedule_tasks[Task, Result](
    tasks: Sequence[Task],
    runners: Sequence[Callable[[Task], Result]],
    local_runner: Callable[[Task], Result] | None = None,
) -> Generator[tuple[Task, Result]]:
    """Start `tasks` in order, each on the next idle runner. Yield `(task, result)` as each ends.

    Each of `runners` has a thread, in which it should only wait for a worker process.
    `local_runner` runs in the calling thread, and gets the first task. No task starts after one
    has raised, or after the generator is closed; the caller must stop those that are running.
    """
    pending_tasks = collections.deque(tasks)
    result_queue: queue.SimpleQueue[tuple[Task, Result] | BaseException] = queue.SimpleQueue()

    def iterate_tasks(first_task: Task) -> Generator[Task]:
        yield first_task
        with contextlib.suppress(IndexError):
            while True:
                yield pending_tasks.popleft()

    def run_tasks(runner: Callable[[Task], Result], first_task: Task) -> None:
        try:
            for task in iterate_tasks(first_task):
                result_queue.put((task, runner(task)))
        except BaseException as error:
            pending_tasks.clear()
            result_queue.put(error)

    all_runners = [local_runner, *runners] if local_runner else runners
    assignments = [(runner, pending_tasks.popleft()) for runner in all_runners if pending_tasks]
    local_tasks = iterate_tasks(assignments.pop(0)[1]) if local_runner and tasks else ()
    threads = [threading.Thread(target=run_tasks, args=pair, daemon=True) for pair in assignments]
    try:
        for thread in threads:
            thread.start()
        if local_runner:
            for task in local_tasks:
                result_queue.put((task, local_runner(task)))
        for _ in tasks:
            if isinstance(result := result_queue.get(), BaseException):
                raise result
            yield result
    finally:
        pending_tasks.clear()
    for thread in threads:  # `can_fork` is false while they run
        thread.join()


def run_interruptibly[Result](function: Callable[[], Result]) -> Result:
    """Run `function` in another thread, so that Ctrl-C works during a long call into C."""
    return run_in_background(function)()


def run_in_background[Result](function: Callable[[], Result]) -> Callable[[], Result]:
    """Start `function` in a thread, and return a function that waits for its result.

    It uses a daemon thread, because the interpreter would join an executor's thread at exit.
    """
    future: Future[Result] = Future()

    def set_future_result() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=set_future_result, daemon=True).start()
    return future.result


def initialize_worker(parent_pid: int) -> None:
    """Set up a worker's signals and stdout, and make it exit when `parent_pid` does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C and stops its workers
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a fork inherits the parent's clean-up handler
    if sys.platform != "win32":
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # also sent to the whole process group
    os.dup2(2, 1)  # a plug-in's prints go to stderr, not into the command's output

    def exit_with_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
