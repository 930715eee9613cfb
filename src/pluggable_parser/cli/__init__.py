"""The `pparse` command.

Each subcommand is a module that defines `command`. It imports NumPy, numba and the rest of the
package inside its callback, so that `--help` and shell completion start quickly.
"""

import contextlib
import gc
import importlib
import io
import logging
import os
import pkgutil
import sys
import traceback
from collections.abc import Iterator

import click

from pluggable_parser.cli.console import StderrHandler
from pluggable_parser.cli.signals import install_signal_handlers
from pluggable_parser.core.files import open_named_output
from pluggable_parser.drawing.escaping import escape_control_characters
from pluggable_parser.errors import PluginError, UserError
from pluggable_parser.version import __version__


def _discover_commands() -> list[click.Command]:
    """Return the `command` of every module in this package that defines one."""
    names = [f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__)]
    modules = map(importlib.import_module, names)
    return [module.command for module in modules if hasattr(module, "command")]


@click.group(
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="To get started, run: pparse demo",
    commands=_discover_commands(),
)
@click.version_option(__version__, prog_name="pparse")
def pparse() -> None:
    """Train dependency parsers on your own treebank, parse with them and evaluate them."""


def main() -> None:
    """Run `pparse`, and report expected errors as one message with exit status 1."""
    gc.set_threshold(100_000)  # importing numba allocates many objects, none of them garbage
    install_signal_handlers()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # the encoding may lack some characters
    logger = logging.getLogger("pluggable_parser")
    logger.addHandler(StderrHandler())
    logger.setLevel(logging.INFO)
    try:
        with _name_stdout_errors():
            pparse(prog_name="pparse")
    except PluginError as error:
        if error.__cause__:
            traceback.print_exception(error.__cause__)
        _exit_with_error(str(error))
    except UserError as error:
        _exit_with_error(str(error))
    except MemoryError:
        _exit_with_error("out of memory")
    except OSError as error:
        # Discard buffered output, or Python would flush it at exit and raise the error again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        reason = error.strerror or str(error)
        _exit_with_error(": ".join(filter(None, [str(error.filename or ""), reason])))
    finally:
        gc.freeze()  # the final garbage collection would only delay the exit


@contextlib.contextmanager
def _name_stdout_errors() -> Iterator[None]:
    """Replace a redirected `sys.stdout` with a stream whose disk-full errors name it."""
    if sys.stdout is not sys.__stdout__ or sys.stdout is None or sys.stdout.isatty():
        yield
        return
    buffer = open_named_output(sys.stdout.fileno(), "w", "standard output")
    stream = io.TextIOWrapper(buffer, sys.stdout.encoding, sys.stdout.errors, line_buffering=True)
    try:
        with contextlib.redirect_stdout(stream):
            yield
    finally:
        with contextlib.suppress(BrokenPipeError):  # the reader closed the pipe, as `head` does
            stream.close()


def _exit_with_error(message: str) -> None:
    click.echo(f"Error: {escape_control_characters(message)}", err=True)
    sys.exit(1)
