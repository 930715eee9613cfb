"""List the text files or tables of input directories, and name the files of an output directory."""

import logging
import os
import re
import stat
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from pluggable_parser.core.files import File
from pluggable_parser.core.table_formats import COMPRESSION_SUFFIX, TABLE_SUFFIX
from pluggable_parser.errors import InputError, UserError
from pluggable_parser.ud import is_ud_name


class FileKind(NamedTuple):
    """The files that are read from an input directory."""

    description: str
    suffix: re.Pattern[str]
    replaced_suffix: re.Pattern[str]  # the part of an input's name that its output's name lacks


TEXT_FILES = FileKind(
    ".txt files",
    re.compile(rf"\.txt{COMPRESSION_SUFFIX}", re.IGNORECASE),
    re.compile(rf"(\.(txt|conll\w?|tab))?{COMPRESSION_SUFFIX}", re.IGNORECASE),
)
TABLE_FILES = FileKind(".csv, .tsv, .jsonl or .parquet files", TABLE_SUFFIX, TABLE_SUFFIX)

logger = logging.getLogger(__name__)


def is_directory(file: File) -> bool:
    """Return whether `file` is an existing directory, or a path that ends in a separator."""
    return isinstance(file, str | os.PathLike) and (
        os.path.isdir(file) or str(file).endswith(os.sep)
    )


def expand_inputs(
    inputs: Iterable[File], kind: FileKind = TEXT_FILES, output_directory: Path | None = None
) -> list[tuple[File, Path | None]]:
    """Replace each directory in `inputs` with the files of `kind` in and below it.

    Each file is paired with its path relative to that directory, with its own name if it was
    given directly, or with None if it is a stream. A subdirectory that is `output_directory` is
    not read.
    """
    inputs = list(inputs)
    roots = [Path(str(file)) for file in inputs if _is_input_directory(file)]
    names = _find_files(roots, kind.suffix, output_directory and output_directory.resolve())
    files: list[tuple[File, Path | None]] = []
    for file in inputs:
        if not isinstance(file, str | os.PathLike) or file == "-":
            files.append((file, None))
        elif is_ud_name(file):
            from pluggable_parser.ud.references import parse_reference

            files.append((file, Path(parse_reference(file).stem)))
        elif not _is_input_directory(file):
            files.append((file, Path(Path(file).name)))
        elif names[Path(file)]:
            files += [(Path(file, name), name) for name in sorted(names[Path(file)])]
        else:
            raise InputError(f"the directory {file} has no {kind.description}")
    return files


def _is_input_directory(file: File) -> bool:
    return isinstance(file, str | os.PathLike) and file != "-" and os.path.isdir(file)


def _find_files(
    roots: list[Path], suffix: re.Pattern[str], excluded: Path | None
) -> dict[Path, list[Path]]:
    """Return the relative paths of the files with `suffix` below each of `roots`.

    Links to directories are followed last, and only to directories that were not visited, so a
    file is listed under its own path if it has one below a root.
    """
    names: dict[Path, list[Path]] = {root: [] for root in roots}
    pending = deque((root, Path(), False) for root in names)
    visited: set[Path] = set()
    while pending:
        root, parent, is_linked = pending.popleft()
        resolved = (root / parent).resolve()
        if (is_linked and resolved in visited) or (parent.parts and resolved == excluded):
            continue
        if is_linked and resolved in root.resolve().parents:
            logger.warning("Skipped %s: it links to a parent directory of %s", root / parent, root)
            continue
        visited.add(resolved)
        for entry in _list_entries(root / parent):
            name = parent / entry.name
            try:
                mode = entry.stat().st_mode
            except OSError as error:
                link = f"a dangling link to {os.readlink(entry)}: " if entry.is_symlink() else ""
                logger.warning("Skipped %s: %s%s", entry.path, link, error.strerror)
                continue
            if stat.S_ISDIR(mode) and entry.is_symlink():
                pending.append((root, name, True))
            elif stat.S_ISDIR(mode):
                pending.appendleft((root, name, is_linked))
            elif suffix.search(entry.name) and stat.S_ISREG(mode):
                names[root].append(name)
            elif suffix.search(entry.name):
                logger.warning("Skipped %s: it is not a regular file", entry.path)
    return names


def _list_entries(directory: Path) -> list[os.DirEntry[str]]:
    """Return the entries of `directory` that are not hidden, sorted by name."""
    try:
        with os.scandir(directory) as entries:
            visible = [entry for entry in entries if not entry.name.startswith(".")]
    except OSError as error:
        logger.warning("Skipped the directory %s: %s", directory, error.strerror)
        return []
    return sorted(visible, key=lambda entry: entry.name)


def prepare_output_paths(
    directory: Path, inputs: list[tuple[File, Path | None]], kind: FileKind, output_format: str
) -> dict[Path, File]:
    """Map each output path in `directory` to its input. Raise `UserError` if two paths collide."""
    outputs: dict[Path, File] = {}
    for file, name in inputs:
        if name is None:
            raise UserError(
                f"the output {directory} is a directory, but an input stream has no name for its "
                "output file. Give paths as inputs, or a file as the output"
            )
        if not (is_ud_name(file) or os.path.exists(str(file))):
            raise InputError(f"cannot read {file}: no such file")
        stem = kind.replaced_suffix.sub("", name.name, count=1)
        path = directory / name.with_name(f"{stem}.{output_format}")
        if path in outputs:
            raise UserError(f"{outputs[path]} and {file} would both be written to {path}")
        outputs[path] = file
    return outputs


def make_parent_directories(paths: Iterable[Path]) -> None:
    for directory in dict.fromkeys(path.parent for path in paths):
        try:
            directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"cannot create the directory {directory}: {error.strerror}") from None
