"""Write files atomically: a failure leaves no partial file and preserves the previous one."""

import contextlib
import errno
import hashlib
import io
import itertools
import os
import secrets
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any, BinaryIO

from pluggable_parser.errors import UserError

type PathLike = str | os.PathLike[str]
type File = PathLike | IO[Any]


_NO_SPACE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextlib.contextmanager
def name_storage_errors(name: PathLike) -> Iterator[None]:
    """Set `filename` to `name` on a disk-full, quota or file-size error that has no filename."""
    try:
        yield
    except OSError as error:
        if error.errno in _NO_SPACE_ERRNOS and error.filename is None:
            error.filename = os.fspath(name)
        raise


class _NamedOutput(io.FileIO):
    """A file that sets `filename` on its own storage errors, but not on those of other code."""

    display_name: PathLike

    def write(self, data: Any, /) -> int:
        with name_storage_errors(self.display_name):
            return super().write(data)

    def close(self) -> None:
        with name_storage_errors(self.display_name):  # NFS can report a failed write here
            super().close()


def open_named_output(file: PathLike | int, mode: str, name: PathLike) -> io.BufferedWriter:
    """Open a path or a borrowed file descriptor, whose disk-full errors will report `name`."""
    raw_stream = _NamedOutput(file, mode, closefd=not isinstance(file, int))
    raw_stream.display_name = name
    return io.BufferedWriter(raw_stream)


@contextlib.contextmanager
def open_atomic_output(path: PathLike) -> Iterator[BinaryIO]:
    """Open a temporary file that is renamed to `path` if the block exits without an exception.

    A pipe, a device or a file descriptor path is written directly.
    """
    if is_stream(Path(path)):
        with open_named_output(path, "a", path) as stream:
            yield stream
        return
    target = Path(path).resolve()
    with _create_temporary_sibling(path) as temporary_path:
        if target.exists():
            shutil.copymode(target, temporary_path)
        with open_named_output(temporary_path, "w", path) as file:
            yield file
            file.flush()
            with name_storage_errors(path):
                os.fsync(file.fileno())
        temporary_path.replace(target)


def check_output_path(output: File, inputs: Iterable[File] = ()) -> None:
    """Raise `UserError` if `output` is not writable, or is the same file as one of `inputs`.

    Files are compared by device and inode, so links and open files are covered. `-` is standard
    input or output. If `output` is a path, a directory in `inputs` stands for every file that is
    reachable from it, and the imported Python modules are inputs too.
    """
    path = Path(output) if isinstance(output, str | os.PathLike) and output != "-" else None
    if output_identity := _get_file_identity(output, sys.stdout):
        if path:
            modules = _list_imported_files() if path.resolve().suffix == ".py" else []
            inputs = _expand_directories([*inputs, *modules])
        for source in inputs:
            if _get_file_identity(source, sys.stdin) == output_identity:
                is_alias = isinstance(source, str | os.PathLike) and Path(source) != path
                alias = f" (as {source})" if is_alias and source != "-" else ""
                raise UserError(
                    f"{path or 'the output'} is an input of this command{alias}; "
                    "choose another output"
                )
    if path and not is_stream(path):
        with _create_temporary_sibling(output if isinstance(output, str) else path):
            pass


def _expand_directories(sources: list[File]) -> Iterator[File]:
    """Replace each directory in `sources` with its files, following each link once."""
    visited_paths: set[str] = set()
    while sources:
        source = sources.pop()
        if not isinstance(source, str | os.PathLike) or source == "-" or not os.path.isdir(source):
            yield source
        elif (real_path := os.path.realpath(source)) not in visited_paths:
            visited_paths.add(real_path)
            with contextlib.suppress(OSError):  # the command cannot list this directory either
                sources += [os.path.join(source, name) for name in os.listdir(source)]


def _get_file_identity(file: Any, standard_stream: Any) -> tuple[int, int] | None:
    """Return the device and inode of a regular `file`, else `None`. `-` is `standard_stream`."""
    file = standard_stream if file == "-" else file
    try:
        status = os.stat(file if isinstance(file, str | os.PathLike) else file.fileno())
    except OSError, ValueError, AttributeError:  # it does not exist, or is an in-memory file
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _list_imported_files() -> list[str]:
    """Return the paths of all imported modules, which include plug-ins and their imports."""
    files = (getattr(module, "__dict__", {}).get("__file__") for module in [*sys.modules.values()])
    return [file for file in files if isinstance(file, str)]


def is_stream(path: Path) -> bool:
    """Return whether `path` is a pipe, a character device or an open file descriptor."""
    # /dev/stdout may resolve to a regular file that the shell has open, which must not be replaced.
    is_descriptor = os.path.abspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))
    return is_descriptor or path.is_char_device() or path.is_fifo()


@contextlib.contextmanager
def _create_temporary_sibling(path: PathLike) -> Iterator[Path]:
    """Create a temporary file in the directory of `path`, and remove it when the block ends."""
    target = Path(path).resolve()
    if target.is_dir() or str(path).endswith(os.sep):
        raise UserError(f"cannot write {path}: it is a directory")
    if target.exists() and not os.access(target, os.W_OK):
        raise UserError(f"cannot write {path}: it is read-only")
    temporary_path = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.partial")
    try:  # entered before the file exists, so that a signal cannot skip the removal
        try:
            temporary_path.touch(exist_ok=False)
        except OSError as error:
            raise UserError(f"cannot write {path}: {error.strerror}") from None
        yield temporary_path
    finally:
        with contextlib.suppress(OSError):  # it was renamed, or never created
            temporary_path.unlink()


@contextlib.contextmanager
def reserve_unused_path(path: Path) -> Iterator[Path]:
    """Atomically create an empty file at `path`, or at the first unused `STEM-N`, and yield it.

    The file is removed if the block raises an exception.
    """
    numbered_paths = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    for reserved_path in itertools.chain([path], numbered_paths):
        with contextlib.suppress(FileExistsError):
            reserved_path.touch(exist_ok=False)
            break
    try:
        yield reserved_path
    except BaseException:
        reserved_path.unlink()
        raise


def hash_file(path: PathLike) -> str:
    """Return the SHA-256 of the file at `path`, in hexadecimal."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
