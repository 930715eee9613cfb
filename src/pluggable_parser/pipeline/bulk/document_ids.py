"""Turn file names into the values of `newdoc id` and `sent_id` comments."""

import os
import unicodedata
from pathlib import PurePath
from urllib.parse import quote

from pluggable_parser.core.files import File
from pluggable_parser.treebank.formats.streams import get_file_name


def make_document_id(file: File) -> str:
    """Return the name of `file` on one line and in NFC, as CoNLL-U requires."""
    return _percent_encode(unicodedata.normalize("NFC", get_file_name(file)), reserved="")


def make_sentence_id_prefix(relative_output: PurePath) -> str:
    """Return a prefix without whitespace or slashes that is distinct for each output path."""
    parts = relative_output.with_suffix("").parts
    return ":".join(_percent_encode(part, reserved=" %:") for part in parts) + "-"


def prefix_sentence_ids(conllu: bytes, prefix: str) -> bytes:
    """Insert `prefix` before the value of every `sent_id` comment in `conllu`."""
    comment = b"\n# sent_id = "
    return (b"\n" + conllu).replace(comment, comment + prefix.encode())[1:]


def _percent_encode(name: str, reserved: str) -> str:
    """Encode `reserved` and unprintable characters; all non-ASCII ones if `name` is not NFC."""
    is_nfc = unicodedata.is_normalized("NFC", name)
    return "".join(
        character
        if character.isprintable() and character not in reserved and (is_nfc or character.isascii())
        else quote(os.fsencode(character))
        for character in name
    )
