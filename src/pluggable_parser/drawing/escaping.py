"""Escape text from users' files so that it is safe to display."""

import re

# Control codes, characters that reorder or break a line, and those that are invalid in XML.
_CONTROL_CHARACTERS = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def escape_control_characters(text: str) -> str:
    """Replace the control characters in `text`, except newline and tab, with Python escapes."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


def escape_to_line(text: str) -> str:
    """Replace all control characters in `text` with Python escapes, so that it is one line."""
    return escape_control_characters(text).replace("\n", r"\n").replace("\t", r"\t")
