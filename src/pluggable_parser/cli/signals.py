"""Turn termination signals into exceptions, so that temporary files and workers are cleaned up."""

import atexit
import os
import signal
import sys
import threading

_RESEND_DELAY_SECONDS = 0.01


class _SignalExit(SystemExit):
    def __init__(self, signal_number: int) -> None:
        super().__init__(128 + signal_number)
        self.signal_number = signal_number


def install_signal_handlers() -> None:
    """Handle SIGTERM and SIGHUP, unless the parent process ignores them, as `nohup` does."""
    for number in signal.Signals:
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _exit_on_signal)
    # Module globals are cleared during shutdown, after which the hook cannot run.
    atexit.register(setattr, sys, "unraisablehook", sys.unraisablehook)
    sys.unraisablehook = _resend_discarded_signal


def _exit_on_signal(signal_number: int, frame: object) -> None:
    if signal_number != signal.SIGTERM:
        # The shell and the kernel each send SIGHUP. The second must not interrupt the cleanup.
        signal.signal(signal_number, signal.SIG_IGN)
    raise _SignalExit(signal_number)


def _resend_discarded_signal(unraisable: sys.UnraisableHookArgs) -> None:
    """Resend a signal whose exception Python discarded in a finalizer or a C callback.

    numba's loader has such callbacks.
    """
    if isinstance(unraisable.exc_value, _SignalExit):
        signal_number = unraisable.exc_value.signal_number
        signal.signal(signal_number, _exit_on_signal)
    elif isinstance(unraisable.exc_value, KeyboardInterrupt):
        signal_number = signal.SIGINT
    else:
        sys.__unraisablehook__(unraisable)
        return
    # With no delay, the handler would run inside this hook and be discarded again.
    threading.Timer(_RESEND_DELAY_SECONDS, os.kill, [os.getpid(), signal_number]).start()
