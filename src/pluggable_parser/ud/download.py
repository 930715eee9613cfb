"""Download a treebank split into the cache. Only a complete CoNLL-U response is stored."""

import functools
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from pluggable_parser.core.files import open_atomic_output
from pluggable_parser.errors import InputError
from pluggable_parser.ud.cache import get_treebank_path, lock_directory
from pluggable_parser.ud.notices import format_source, log_notice, make_progress
from pluggable_parser.ud.references import Reference, parse_reference

DEFAULT_BASE_URL = "https://raw.githubusercontent.com/UniversalDependencies"
_TIMEOUT_SECONDS = 30  # for the connection, and for each read
_CHUNK_BYTES = 1 << 18
_MAX_LINE_BYTES = 1 << 22
_CONLLU_LINES = re.compile(
    rb"(?:(?:\d+(?:[-.]\d+)?(?:\t[^\t\n]*+){9}|(?:\xef\xbb\xbf)?#[^\n]*+|\r?)\n)*+"
)
_FIRST_WORD = re.compile(rb"^1\t", re.MULTILINE)
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")


class MissingFileError(InputError):
    """The server has no such file."""


class _ResponseError(Exception):
    """The response is not a complete CoNLL-U file."""


def fetch_treebank(name: str) -> Path:
    """Return the cached file of the `ud:` name `name`, and download it first if necessary.

    A split that UD keeps in several files is concatenated into one.
    """
    reference = parse_reference(name)
    path = get_treebank_path(reference)
    if not _is_cached(path):
        with lock_directory(path.parent):
            if not _is_cached(path):  # another process may have downloaded it meanwhile
                announce_licence(reference)
                _download_split(reference, path)
    return path


def read_digest(path: Path) -> str:
    """Return the SHA-256 that the cached treebank file `path` had when it was downloaded."""
    return path.with_suffix(".sha256").read_text()


def announce_licence(reference: Reference) -> None:
    """Log the licence and credit of the treebank, once per process and cache directory."""
    _log_once(format_source(reference.describe_source()), get_treebank_path(reference).parent)


@functools.cache
def _log_once(message: str, directory: Path) -> None:
    log_notice(message)


def _is_cached(path: Path) -> bool:
    return path.is_file() and path.with_suffix(".sha256").is_file()


def _download_split(reference: Reference, path: Path) -> None:
    """Write the files of `reference` to `path`, and their SHA-256 beside it."""
    digest = hashlib.sha256()
    log_notice(f"Downloading {reference} to {path.parent}.")
    with open_atomic_output(path) as output:
        for file_name in reference.files or [path.name]:
            with make_progress().track_task(f"Downloading {file_name} (kB)") as advance:
                for chunk in _iter_file_chunks(reference, file_name):
                    output.write(chunk)
                    digest.update(chunk)
                    advance(len(chunk) / 1000)
        with open_atomic_output(path.with_suffix(".sha256")) as digest_output:
            digest_output.write(digest.hexdigest().encode())


def _iter_file_chunks(reference: Reference, file_name: str) -> Iterator[bytes]:
    """Yield the content of `file_name` in the treebank's repository, or raise `InputError`."""
    import requests

    base_url = (os.environ.get("PPARSE_UD_URL") or DEFAULT_BASE_URL).rstrip("/")
    url = f"{base_url}/{reference.entry.repository}/r{reference.release}/{file_name}"
    error_class = InputError
    try:
        with requests.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as response:
            if response.status_code == 200:
                yield from validate_conllu(response.iter_content(_CHUNK_BYTES))
                return
        reason = f"HTTP status {response.status_code}"
        if response.status_code == 404:
            error_class = MissingFileError
        if response.status_code == 404 and reference.files is None:
            reason += (
                f", so UD {reference.release} may have no {reference.split} file for "
                f"{reference.entry.name}. {reference.suggest_alternative()}"
            )
    except requests.exceptions.ChunkedEncodingError:
        reason = "the response is truncated"
    except (requests.RequestException, _ResponseError) as error:
        reason = str(_find_root_cause(error))
    message = (
        f"cannot download {url}: {reason}. To use a mirror, set PPARSE_UD_URL to the base URL of "
        "its UD repositories"
    )
    raise error_class(_URL_CREDENTIALS.sub("", message))


def _find_root_cause(error: BaseException) -> BaseException:
    """Return the innermost cause of `error`, such as a socket error, which is the most readable."""
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return _find_root_cause(cause) if cause else error


def validate_conllu(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the content of `chunks`, and raise unless it is complete CoNLL-U in UTF-8."""
    pending, ending, line_count, has_words = b"", b"", 0, False
    for chunk in chunks:
        lines, newline, pending = (pending + chunk).rpartition(b"\n")
        lines += newline
        valid_end = match.end() if (match := _CONLLU_LINES.match(lines)) else 0
        line_count += lines.count(b"\n", 0, valid_end)
        if valid_end < len(lines) or len(pending) > _MAX_LINE_BYTES:
            raise _ResponseError(f"line {line_count + 1} of the response is not CoNLL-U")
        try:
            lines.decode()
        except UnicodeDecodeError:
            raise _ResponseError("the response is not UTF-8 text") from None
        has_words = has_words or bool(_FIRST_WORD.search(lines))
        ending = (ending + lines[-3:])[-3:]
        yield lines
    if not has_words:
        raise _ResponseError("the response is not CoNLL-U: it has no sentence")
    if pending or not ending.endswith((b"\n\n", b"\n\r\n")):
        raise _ResponseError("the response is truncated: it ends within a sentence")
