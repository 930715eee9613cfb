"""Connect to a Dask cluster, and send tasks to workers that share no file system."""

import contextlib
import importlib
import logging
import pickle
import threading
import traceback
import warnings
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from typing import Any

from pluggable_parser.errors import UserError, make_missing_extra_error
from pluggable_parser.version import __version__

WORKERS_LOST_MESSAGE = "each Dask worker that tried the task was lost"

_CONNECT_TIMEOUT_SECONDS = 10
_POLL_INTERVAL_SECONDS = 2

logger = logging.getLogger(__name__)


class Cluster:
    """A Dask client whose tasks verify the worker's version of this package."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self.thread_count = 1  # the total over all workers, at the last poll
        self._version_guard = _make_version_guard(__version__)
        client.run(self._version_guard, bool)  # tasks repeat the check, for workers that join later
        self._count_threads()

    def submit_task(self, function: Callable[..., Any], *arguments: Any, priority: int = 0) -> Any:
        """Submit `function(*arguments)`. The returned future can be an argument of later tasks."""
        return self.client.submit(
            self._version_guard, function, *arguments, pure=False, priority=priority
        )

    def submit_shared_data(self, function: Callable[[bytes], Any], payload: bytes) -> Any:
        """Share `function(payload)` among tasks. Unlike a scatter, it survives worker loss."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.submit_task(function, payload)

    def track_workers(self, stop_event: threading.Event) -> None:
        """Update `thread_count` periodically until `stop_event` is set."""
        with contextlib.suppress(Exception):  # a lost scheduler is reported by the tasks
            while not stop_event.wait(_POLL_INTERVAL_SECONDS):
                self._count_threads()

    def _count_threads(self) -> None:
        previous_count, self.thread_count = self.thread_count, sum(self.client.nthreads().values())
        if previous_count and not self.thread_count:
            logger.warning("The cluster has no workers; waiting for one.")


@contextlib.contextmanager
def connect_cluster(scheduler: str) -> Iterator[Cluster]:
    """Connect to the address `scheduler`. In the block, cluster failures raise `UserError`."""
    try:
        import distributed
    except ImportError:
        raise make_missing_extra_error("--scheduler", "dask") from None
    dask: Any = distributed
    try:
        client = dask.Client(scheduler, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(f"cannot reach the Dask scheduler at {scheduler}: {error}") from None
    logging.getLogger("distributed.client").addFilter(_filter_reconnect_record)
    stop_event = threading.Event()
    with client:
        try:
            cluster = Cluster(client)
            threading.Thread(target=cluster.track_workers, args=[stop_event], daemon=True).start()
            yield cluster
        except dask.KilledWorker:
            raise UserError(f"{WORKERS_LOST_MESSAGE}; they may have run out of memory") from None
        except Exception as error:
            if is_version_mismatch(error):
                raise UserError(
                    f"every Dask worker requires pluggable-parser {__version__}: {error}"
                ) from None
            is_disconnected = isinstance(error, CancelledError | dask.comm.CommClosedError)
            if is_disconnected or client.status != "running":
                raise UserError(
                    f"lost the connection to the Dask scheduler at {scheduler}"
                ) from None
            raise
        finally:
            stop_event.set()


def is_version_mismatch(error: BaseException) -> bool:
    """Return whether `error` means that a worker lacks this version of the package."""
    return isinstance(error, ImportError) and error.name == "pluggable_parser"


def _filter_reconnect_record(record: logging.LogRecord) -> bool:
    """Filter out `record` if Dask logged it for a client that closed while reconnecting."""
    frames = traceback.extract_tb(record.exc_info[2] if record.exc_info else None)
    return all(frame.name != "_reconnect" for frame in frames)


def _make_version_guard(version: str) -> Callable[..., Any]:
    """Return a function that runs a task only if the worker has the package `version`."""

    # A nested function is pickled by value, so it runs with any installed version.
    def call_with_version_check(function: Callable[..., Any], *arguments: Any) -> Any:
        worker_version = importlib.import_module("pluggable_parser").__version__
        if worker_version != version:
            raise ImportError(f"a worker has version {worker_version}", name="pluggable_parser")
        return function(*arguments)

    return call_with_version_check


def pack_object(value: object) -> bytes:
    """Pickle and compress `value` for a worker. Plug-ins from files are pickled with their code."""
    import cloudpickle

    return zlib.compress(cloudpickle.dumps(value), level=1)


def unpack_object(payload: bytes) -> Any:
    """Deserialise a `payload` from `pack_object`."""
    return pickle.loads(zlib.decompress(payload))
