"""The cache of downloaded treebanks and their models: one directory per treebank and release."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from pluggable_parser.errors import InputError
from pluggable_parser.ud.notices import log_notice
from pluggable_parser.ud.references import Reference

_DIRECTORY_NAME = re.compile(r"[a-z]+_[a-z]+@\d+\.\d+")
# `PPARSE_CACHE_DIR` may hold other files too. Only those with these names are listed or removed.
_FILE_NAME = re.compile(r"\w+-ud-(train|dev|test)(\.conllu|\.sha256|-[0-9a-f]{16}\.pparse)")
_PARTIAL_FILES = ".*-ud-*.partial"


def get_cache_directory() -> Path:
    directory = os.environ.get("PPARSE_CACHE_DIR")
    return Path(directory or platformdirs.user_cache_path("pluggable-parser", False)).expanduser()


def get_treebank_path(reference: Reference) -> Path:
    """Return the path of the cached text of `reference`, whether or not it exists."""
    name = reference.entry.name
    directory = get_cache_directory() / f"{name}@{reference.release}"
    return directory / f"{name}-ud-{reference.split}.conllu"


@contextlib.contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create the cache subdirectory `directory`, and exclude other writers while the block runs."""
    import filelock

    lock = filelock.FileLock(directory / ".lock")
    try:
        directory.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            log_notice(f"Waiting for another process that is writing to {directory}.")
            lock.acquire()
    except OSError as error:
        raise InputError(
            f"cannot write to the cache {directory}: {error.strerror}. "
            "Set PPARSE_CACHE_DIR to a writable directory"
        ) from None
    try:
        for path in directory.glob(_PARTIAL_FILES):  # left by a process that was killed
            path.unlink()
        yield
    finally:
        lock.release()


def list_cached_files() -> list[Path]:
    """Return the cached treebank files and models."""
    paths = (path for directory in _list_directories() for path in _list_files(directory))
    return [path for path in paths if path.suffix != ".sha256"]


def clear_cache() -> None:
    """Remove every cached treebank and model, after any running download or training ends."""
    for directory in _list_directories():
        with lock_directory(directory):
            for path in _list_files(directory):
                path.unlink()


def _list_directories() -> list[Path]:
    paths = get_cache_directory().glob("*/")
    return sorted(path for path in paths if _DIRECTORY_NAME.fullmatch(path.name))


def _list_files(directory: Path) -> list[Path]:
    return sorted(path for path in directory.iterdir() if _FILE_NAME.fullmatch(path.name))
