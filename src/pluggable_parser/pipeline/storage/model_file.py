"""The model file: a zip of one JSON manifest and NumPy arrays. Nothing in it is ever unpickled."""

import hashlib
import io
import json
import math
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from pluggable_parser.core.arrays import Array, SerializedState, require
from pluggable_parser.core.files import PathLike, is_stream
from pluggable_parser.errors import ModelError, UserError
from pluggable_parser.pipeline.storage.migrations import MIGRATIONS
from pluggable_parser.version import __version__

FORMAT_VERSION = 3
MALTPARSER_MODEL_MESSAGE = (
    "this is a MaltParser model, which cannot be read. Train again, with `pparse malt` and the "
    "options that made it"
)

_FORMAT = "pluggable-parser model"
_MANIFEST, _CHECKSUM = "manifest.json", "checksum"
_ARRAY_KEY = "$array"
# Limits against zip bombs: the uncompressed size may reach either of them.
_ALWAYS_ALLOWED_BYTES = 1 << 27
_MAX_COMPRESSION_RATIO = 100


def check_replaceable(path: PathLike) -> None:
    """Raise `UserError` if `path` is a non-empty regular file that is not a model."""
    if not os.path.isfile(path) or not os.path.getsize(path) or is_stream(Path(path)):
        return
    try:
        with zipfile.ZipFile(path) as archive, archive.open(_MANIFEST) as manifest:
            is_model = _FORMAT.encode() in manifest.read(100)
    except Exception:  # zipfile raises many types, and each means that this is not a model
        is_model = False
    if not is_model:
        raise UserError(
            f"{path} is not a model, so it will not be overwritten. Choose another path"
        )


def serialize_model(stored: SerializedState) -> bytes:
    """Return a model file for `stored`. Each array becomes a member that the manifest refers to."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:

        def add_member(name: str, content: bytes) -> None:
            # ZipInfo's date is fixed, so equal models are equal files.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)

        def add_array(array: Array) -> dict[str, str]:
            name = f"{len(archive.namelist())}.npy"
            content = io.BytesIO()
            np.lib.format.write_array(content, np.asarray(array, order="C"), (1, 0), False)
            add_member(name, content.getvalue())
            return {_ARRAY_KEY: name}

        manifest = {"format": _FORMAT, "format_version": FORMAT_VERSION, **stored}
        add_member(_MANIFEST, json.dumps(manifest, default=add_array, ensure_ascii=False).encode())
        add_member(_CHECKSUM, _compute_checksum(archive))
    return buffer.getvalue()


def deserialize_model(content: bytes) -> SerializedState:
    """Return the state in the model file `content`, migrated to the current format.

    Raise `ModelError` if it is not a model or is too new. A corrupt file may raise any exception.
    """
    if not content.startswith(b"PK"):
        raise ModelError("this is not a pluggable-parser model: it is not a ZIP archive")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = archive.infolist()
        if any(name.endswith("/savedoptions.sop") for name in archive.namelist()):
            raise ModelError(MALTPARSER_MODEL_MESSAGE)
        if _MANIFEST not in archive.namelist():
            raise ModelError(f"this is not a pluggable-parser model: it has no {_MANIFEST}")
        limit = max(_ALWAYS_ALLOWED_BYTES, _MAX_COMPRESSION_RATIO * len(content))
        size = sum(member.file_size for member in members)
        require(
            size <= limit, f"the archive's uncompressed size, {size:,} bytes, exceeds {limit:,}"
        )
        methods = {member.compress_type for member in members}
        require(
            methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED},
            "the archive's compression methods must be stored (0) or deflate (8), "
            f"got {sorted(methods)}",
        )
        unread_members = set(archive.namelist())

        def read_member(name: str) -> bytes:
            unread_members.remove(name)  # a manifest cannot multiply an array by naming it again
            with archive.open(name) as member:
                return member.read(archive.getinfo(name).file_size)

        manifest = read_member(_MANIFEST)
        _check_version(json.loads(manifest))
        require(
            read_member(_CHECKSUM) == _compute_checksum(archive),
            "the archive's checksum does not match: the file was modified after saving",
        )

        def resolve_array(value: dict[str, Any]) -> Any:
            return _read_array(read_member(value[_ARRAY_KEY])) if _ARRAY_KEY in value else value

        stored: SerializedState = json.loads(manifest, object_hook=resolve_array)
    for version in range(stored["format_version"], FORMAT_VERSION):
        stored = MIGRATIONS[version](stored)
    return stored


def _check_version(manifest: SerializedState) -> None:
    if manifest.get("format") != _FORMAT:
        raise ModelError(
            "this is not a pluggable-parser model: "
            f"format is {manifest.get('format')!r:.80}, expected {_FORMAT!r}"
        )
    if manifest["format_version"] > FORMAT_VERSION:
        raise ModelError(
            f"this model has format version {manifest['format_version']}, newer than the version "
            f"{FORMAT_VERSION} that pluggable-parser {__version__} reads. Upgrade pluggable-parser"
        )
    version = manifest["format_version"]
    require(version >= 1, f"format_version must be >= 1, got {version}")


def _compute_checksum(archive: zipfile.ZipFile) -> bytes:
    """Return the SHA-256 of the member names and CRCs in `archive`.

    The CRCs alone do not detect edits, because a tool that edits a member also updates its CRC.
    """
    members = sorted(
        (info.filename, info.CRC) for info in archive.infolist() if info.filename != _CHECKSUM
    )
    return hashlib.sha256(json.dumps(members).encode()).hexdigest().encode()


def _read_array(content: bytes) -> Array:
    """Decode the .npy file `content`. `np.load` would allocate any size that its header claims."""
    file = io.BytesIO(content)
    version = np.lib.format.read_magic(file)
    require(version == (1, 0), f"an array has .npy version {version}, expected (1, 0)")
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
    require(
        dtype.kind in "biufSU" and dtype.isnative and not fortran_order,
        f"an array has the unsupported layout dtype={dtype}, fortran_order={fortran_order}",
    )
    size, expected_size = len(content) - file.tell(), math.prod(shape) * dtype.itemsize
    require(size == expected_size, f"an array has {size} bytes, expected {expected_size}")
    return np.frombuffer(content, dtype, offset=file.tell()).reshape(shape).copy()
