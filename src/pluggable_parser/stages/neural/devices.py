"""Device selection and threading for the network.

torch can parallelise one operation over several cores, but the summation order, and therefore the
parses, would then depend on the core count. Instead, each operation is single-threaded and batches
run in parallel.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

from pluggable_parser.errors import UserError

CPU = torch.device("cpu")

# The built-in `map`, or the `map` of a thread pool.
MapFunction = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


def choose_device(name: str) -> torch.device:
    """Resolve `name` (`auto`, `cpu` or `cuda`) to a device."""
    use_gpu = name != "cpu" and torch.cuda.is_available()
    if name == "cuda" and not use_gpu:
        raise UserError("device is cuda, but torch detects no GPU; try --device cpu")
    return torch.device("cuda" if use_gpu else "cpu")


def use_mixed_precision(device: torch.device) -> torch.autocast:
    """Return a context that computes in float16 if `device` is a GPU, and else has no effect."""
    return torch.autocast(device.type, torch.float16, enabled=device.type == "cuda")


@contextlib.contextmanager
def translate_oom_error(hint: str) -> Iterator[None]:
    """Convert a GPU out-of-memory error to a `UserError` that includes `hint`."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise UserError(f"the GPU has run out of memory; {hint}, or use --device cpu") from None


@contextlib.contextmanager
def use_single_thread() -> Iterator[None]:
    """Make the calling thread's torch operations single-threaded within the block."""
    previous_count = _set_single_thread()
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)


@contextlib.contextmanager
def open_thread_pool(thread_count: int) -> Iterator[MapFunction]:
    """Yield a `map` over `thread_count` threads. They and the caller run torch single-threaded."""
    with use_single_thread():
        pool = ThreadPoolExecutor(thread_count, initializer=_set_single_thread)
        try:
            yield pool.map
        finally:
            pool.shutdown(cancel_futures=True)


def _set_single_thread() -> int:
    """Set torch's thread count to 1 and return the previous count."""
    # The getter triggers torch's lazy per-thread setup, which would otherwise reset the count.
    previous_count = torch.get_num_threads()
    torch.set_num_threads(1)
    return previous_count
