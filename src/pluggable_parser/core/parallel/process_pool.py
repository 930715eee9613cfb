"""Forked worker processes. They inherit the parent's model and kernels, so they start at once."""

import contextlib
import mmap
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

from pluggable_parser.core.files import name_storage_errors
from pluggable_parser.core.parallel.workers import SHARED_MEMORY, initialize_worker
from pluggable_parser.errors import UserError

_SLOT_BYTES = 1 << 25  # only the pages that are written use memory

# Submits a task, and returns a function that waits for its result.
SubmitTask = Callable[[Any], Callable[[], Any]]

_worker_state: tuple[Callable[[Any], Any], list[mmap.mmap]]


def can_fork() -> bool:
    """Return whether forking is safe: a lock held by another thread stays locked in the child.

    macOS processes always have other threads.
    """
    is_single_threaded = (
        threading.active_count() == 1 and not multiprocessing.current_process().daemon
    )
    return sys.platform == "linux" and is_single_threaded and not _has_native_threads()


def _has_native_threads() -> bool:
    """Return whether a library's threads, such as torch's, would be running during a fork.

    OpenBLAS has threads in every process that imports NumPy, but stops them before each fork. Only
    a fork distinguishes the two, so count the threads after one whose child exits immediately.
    """
    if _count_threads() > 1:
        with _defer_signals(), warnings.catch_warnings(action="ignore"):
            if not (child_pid := os.fork()):
                os._exit(0)
            with contextlib.suppress(ChildProcessError):  # the program may ignore SIGCHLD
                os.waitpid(child_pid, 0)
    return _count_threads() > 1


def _count_threads() -> int:
    """Count this process's threads, except jemalloc's, one of which pyarrow starts on import.

    Its at-fork handlers hold every allocator lock during a fork, and reset those threads' state in
    the child (`background_thread_postfork_child` in its source).
    """
    thread_count = 0
    for thread_id in os.listdir("/proc/self/task"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # the thread has exited
            name = Path("/proc/self/task", thread_id, "comm").read_bytes()
            thread_count += name != b"jemalloc_bg_thd\n"
    return thread_count


@contextlib.contextmanager
def _defer_signals() -> Iterator[None]:
    """Run the handlers of termination signals only after the block.

    Python discards exceptions in at-fork hooks, `KeyboardInterrupt` included. A signal mask is not
    enough: a BLAS thread would receive the signal, and the main thread still run its handler.
    """
    received_signals: list[int] = []
    try:
        with contextlib.ExitStack() as stack:
            for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
                if callable(handler := signal.getsignal(number)):
                    stack.callback(signal.signal, number, handler)
                    signal.signal(number, lambda number, _: received_signals.append(number))
            yield
    finally:
        for signal_number in received_signals:
            signal.raise_signal(signal_number)


@contextlib.contextmanager
def start_fork_pool(
    task_function: Callable[[Any], Any], worker_count: int, max_pending_count: int
) -> Iterator[SubmitTask]:
    """Fork `worker_count` workers that run `task_function`, and yield a `SubmitTask`.

    At most `max_pending_count` results may be uncollected. Tasks and results pass through shared
    memory, which costs the parent far less than a pipe.
    """
    slots = [mmap.mmap(-1, _SLOT_BYTES) for _ in range(max_pending_count)]
    free_slots, context = list(range(len(slots))), multiprocessing.get_context("fork")
    with name_storage_errors(SHARED_MEMORY):
        pool = ProcessPoolExecutor(
            worker_count, context, _initialize_fork_worker, (os.getpid(), task_function, slots)
        )
    pool_threads: set[threading.Thread] = set()

    def submit_task(task: Any) -> Callable[[], Any]:
        slot_index = free_slots.pop()
        future = pool.submit(_run_task, slot_index, _write_slot(task, slots[slot_index]))

        def wait_for_result() -> Any:
            overflow = future.result()
            free_slots.append(slot_index)
            return _read_slot(overflow, slots[slot_index])

        return wait_for_result

    try:
        with _defer_signals(), warnings.catch_warnings():
            # Python counts jemalloc's threads too, which `can_fork` allows.
            warnings.filterwarnings("ignore", ".* is multi-threaded", DeprecationWarning)
            other_threads = threading.enumerate()
            pool.submit(int)  # the first task forks every worker
            pool_threads = set(threading.enumerate()).difference(other_threads)
        yield submit_task
    except BrokenProcessPool:
        raise UserError("a worker process was killed; it may have run out of memory") from None
    except BaseException:
        pool.kill_workers()
        # `kill_workers` does not wait for these, and `can_fork` is false while they run.
        for thread in filter(threading.Thread.is_alive, pool_threads):
            thread.join()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _initialize_fork_worker(
    parent_pid: int, task_function: Callable[[Any], Any], slots: list[mmap.mmap]
) -> None:
    """Store the task function and the slots that this worker inherited."""
    global _worker_state
    _worker_state = task_function, slots
    initialize_worker(parent_pid)


def _run_task(slot_index: int, overflow: bytes | None) -> bytes | None:
    """Run the task in a slot, or in `overflow`, and write its result to the same slot."""
    task_function, slots = _worker_state
    return _write_slot(task_function(_read_slot(overflow, slots[slot_index])), slots[slot_index])


def _write_slot(value: Any, slot: mmap.mmap) -> bytes | None:
    """Pickle `value` into `slot`. If it is too large, return the pickle, for the pipe."""
    slot.seek(0)
    try:
        pickle.dump(value, slot, pickle.HIGHEST_PROTOCOL)
    except ValueError:
        return pickle.dumps(value)
    return None


def _read_slot(overflow: bytes | None, slot: mmap.mmap) -> Any:
    return pickle.loads(overflow or slot)
