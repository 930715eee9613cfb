"""Read a file or pipe as blocks of UTF-8 with LF line endings."""

import codecs
import contextlib
import io
import os
import re
import select
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from xopen import xopen

from pluggable_parser.core.files import File
from pluggable_parser.errors import InputError, UserError
from pluggable_parser.ud import is_ud_name

BLOCK_BYTES = 1 << 22
_BUFFER_BYTES = 1 << 17  # small enough to be validated while it is in the CPU cache
_PIPE_TIMEOUT_SECONDS = 0.002  # after this long without input, buffered sentences are processed
_ZERO_BYTE_MESSAGE = "It has a zero byte. If the encoding is right, remove that"

# Signatures of files that are not text in any encoding. Even UTF-32 never has six
# consecutive zero bytes.
_BINARY_SIGNATURES = {
    rb"PK\x03\x04.{26}(0\.npy|manifest\.json)": (
        "a model, not a treebank. Check the order of the arguments"
    ),
    rb"PK\x03\x04.*(\[Content_Types\]\.xml|xl/|opendocument)|\xd0\xcf\x11\xe0": (
        "a spreadsheet or an office document. Save it as tab-separated text, without quoting; "
        "or, if it is prose, as plain text"
    ),
    rb"PK\x03\x04|.{257}ustar\0|.{257}ustar  \0": "an archive. Extract it, and pass its files",
    rb"%PDF-|\x89PNG|\xff\xd8\xff|\x93NUMPY|\x80[\x04\x05]\x95|PAR1\x15|.*\0{6}": (
        "a binary file, not text"
    ),
}


class Block(NamedTuple):
    """About `BLOCK_BYTES` of UTF-8 text, or less at a pause or the end. It can end mid-line."""

    text: bytes
    is_last: bool
    is_paused: bool  # the pipe is idle: its writer may be waiting for output before it sends more
    line_count: int  # the number of line endings in the file up to the end of this block


def get_file_name(file: File) -> str:
    """Return the name of `file` for messages."""
    if isinstance(file, str):
        return "standard input" if file == "-" else file
    name = os.fspath(file) if isinstance(file, os.PathLike) else getattr(file, "name", None)
    # A local file must not be mistaken for a UD treebank when its name is resolved again.
    return f"./{name}" if is_ud_name(name) else str("the open file" if name is None else name)


def read_blocks(
    file: File, encoding: str, keep_line_endings: bool = False, fill_ratio: float = 1.0
) -> Iterator[Block]:
    """Yield `file` as UTF-8 blocks of about `fill_ratio * BLOCK_BYTES`.

    CR and CRLF become LF unless `keep_line_endings`. Every reader of sentences calls this
    function, so it is where `ud:` names are resolved.
    """
    source = file
    if is_ud_name(file):
        from pluggable_parser.ud.download import fetch_treebank

        source, encoding = fetch_treebank(file), "utf-8"
    try:
        "".encode(encoding)
    except LookupError:
        raise UserError(f"unknown encoding {encoding!r}; try utf-8, utf-16 or latin-1") from None
    decoder = codecs.getincrementaldecoder(encoding)()
    is_utf8 = codecs.lookup(encoding).name == "utf-8"
    buffers: list[bytes] = []
    line_count = byte_count = 0
    is_at_start, ends_with_cr = True, False
    try:
        for data, is_last, is_paused in _read_buffers(source):
            if is_at_start and isinstance(data, bytes):
                _reject_binary_file(file, data[:1024])
            is_at_start = False
            text = data if isinstance(data, str) else decoder.decode(data, is_last)
            # Decoding has validated `data`, so UTF-8 need not be re-encoded.
            if buffer := data if is_utf8 and isinstance(data, bytes) else text.encode():
                # UTF-16 can be valid UTF-8, and is then detectable only by its zero bytes.
                if (zero_offset := buffer.find(b"\0")) >= 0:
                    raise UnicodeDecodeError(
                        encoding, buffer, zero_offset, zero_offset + 1, _ZERO_BYTE_MESSAGE
                    )
                normalized_block = _normalize_line_endings(
                    buffer.removeprefix(b"\n" * ends_with_cr)
                )
                buffers.append(text.encode() if keep_line_endings else normalized_block)
                ends_with_cr = buffer.endswith(b"\r")
                line_count += int(
                    np.count_nonzero(np.frombuffer(normalized_block, np.uint8) == ord("\n"))
                )
                byte_count += len(buffer)
            if is_last or is_paused or byte_count >= fill_ratio * BLOCK_BYTES:
                yield Block(b"".join(buffers), is_last, is_paused, line_count)
                buffers, byte_count = [], 0
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            valid_prefix = error.object[: error.start].removeprefix(b"\n" * ends_with_cr)
            line_count += _normalize_line_endings(valid_prefix).count(b"\n")
        raise InputError(
            f"{get_file_name(file)}, line {line_count + 1}: this is not {encoding.upper()} text. "
            "Specify the file's encoding with --encoding, such as latin-1 or utf-16"
            + (
                f". {_ZERO_BYTE_MESSAGE}"
                if getattr(error, "reason", "") == _ZERO_BYTE_MESSAGE
                else ""
            )
        ) from None
    except InputError:
        raise
    except Exception as error:  # each decompressor raises its own exception types
        reason = getattr(error, "strerror", None) or f"it is corrupt or truncated ({error})"
        raise InputError(f"cannot read {get_file_name(file)}: {reason}") from error


def _reject_binary_file(file: File, header: bytes) -> None:
    """Raise `InputError` if `header`, the first bytes of `file`, has a binary signature."""
    for signature, description in _BINARY_SIGNATURES.items():
        if re.match(signature, header, re.DOTALL):
            raise InputError(f"{get_file_name(file)} is {description}")


def _normalize_line_endings(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _read_buffers(file: File) -> Iterator[tuple[bytes | str, bool, bool]]:
    """Yield (data, is_last, is_paused) for each read from `file`, decompressing if necessary."""
    size = min(_BUFFER_BYTES, BLOCK_BYTES)
    with contextlib.ExitStack() as stack:
        raw_stream: Any = sys.stdin.buffer if file in ("-", sys.stdin) else file
        if isinstance(raw_stream, str | os.PathLike):
            raw_stream = stack.enter_context(open(raw_stream, "rb"))
        if not isinstance(raw_stream, io.BufferedIOBase):  # a text stream, which is already decoded
            while buffer := raw_stream.read(size):
                yield buffer, False, False
            yield buffer, True, False
            return
        # A decompressing file object, as from `gzip.open`, still has the compressed file's name.
        stream: Any = (
            xopen(raw_stream, "rb", threads=0)
            if isinstance(raw_stream, io.BufferedReader | io.BytesIO)
            else raw_stream
        )
        is_pipe = isinstance(raw_stream, io.BufferedReader) and not raw_stream.seekable()
        while buffer := (stream.read1 if is_pipe else stream.read)(size):
            yield (
                buffer,
                False,
                is_pipe and not select.select([raw_stream], [], [], _PIPE_TIMEOUT_SECONDS)[0],
            )
        yield b"", True, False
