"""Execute runs in a child process, so that a crash or a timeout affects only one run."""

import re
import tempfile
import warnings
from pathlib import Path

from joblib.externals.loky import BrokenProcessPool

from pluggable_parser.core.parallel.workers import WorkerProcess
from pluggable_parser.experiments.runner.runs import (
    KILLED,
    TIMED_OUT,
    RunOutcome,
    Task,
    execute_task,
    load_kernels,
    make_failure_outcome,
)
from pluggable_parser.experiments.runner.splits import RunData

_SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
) | {"LOKY_MAX_CPU_COUNT": "1"}

# loky warns when it restarts a process whose memory has grown. The restart is desirable.
warnings.filterwarnings("ignore", "A worker stopped while some jobs were given", UserWarning)


def make_timeout_outcome(seconds: float | None) -> RunOutcome:
    return RunOutcome(TIMED_OUT, f"exceeded the timeout of {seconds or 0:g} s")


class Worker:
    """Executes one run at a time. Its process is reused, and replaced after a crash or timeout."""

    def __init__(self) -> None:
        self._process = WorkerProcess(_SINGLE_THREAD_ENVIRONMENT)
        self._temp_directory = tempfile.TemporaryDirectory(prefix="pparse-")

    def run_task(self, task: Task, data: RunData, timeout: float | None) -> RunOutcome:
        """Execute `task` on `data` within `timeout` seconds. A failure becomes an outcome."""
        try:
            self._process.submit_task(load_kernels, task).result()
            return self._process.submit_task(
                execute_task, task, data, Path(self._temp_directory.name)
            ).result(timeout)
        except TimeoutError:
            outcome = make_timeout_outcome(timeout)
        except BrokenProcessPool as error:
            outcome = _make_crash_outcome(error)
        except Exception as error:
            outcome = make_failure_outcome(error)
        self._process.stop_process(permanent=False)
        return outcome

    def close(self) -> None:
        self._process.stop_process()
        self._temp_directory.cleanup()


def _make_crash_outcome(error: Exception) -> RunOutcome:
    """Convert `error`, raised by a broken process pool, to an outcome that names the cause."""
    if error.__cause__:  # the process could not unpickle its task
        return make_failure_outcome(
            RuntimeError(str(error.__cause__).strip('"\n ').splitlines()[-1])
        )
    match = re.search(r"exit codes of the workers are \{(.+?)\}", str(error))
    exit_codes = match[1] if match else "an unknown cause"
    hint = "; it may have run out of memory" if "SIGKILL" in exit_codes else ""
    return RunOutcome(KILLED, f"its process was killed or exited: {exit_codes}{hint}")
