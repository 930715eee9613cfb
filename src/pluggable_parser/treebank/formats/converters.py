"""Convert the simpler input formats to CoNLL-U, the only format that the scanner reads."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Array
from pluggable_parser.errors import InputError

_WORD = re.compile(r"[^ \t]+")
# Matches a `global.columns` comment or the first word of a sentence. The space-separated pattern
# is stricter, so that it does not match a numbered line of prose.
_CONLL_LINE = re.compile(
    r"# *global\.columns *="
    r"|1(?=.*\t[_0](\t|$))(\t[^\t]*){5}"
    r"|1( +[^ ]+){5} +([0-9]+|_) +[^ ]+ +(_|[0-9.]+:[^ ]+) +(_|[^ =]+=[^ ]+) *$"
    r"|1(\t[^\t]*){5}\t[0-9]+(\t[^\t]*){3}$"
)


class WrongFormatError(Exception):
    """A line shows that the whole file has another format. The reader adds the file and line."""

    def __init__(self, line_index: int, message: str) -> None:
        super().__init__(message)
        self.line_index = line_index


class ConvertedText(NamedTuple):
    """CoNLL-U text that was converted from another format."""

    text: bytes
    source_lines: Array | None = None  # each line's index in the source; None if they are the same
    line_errors: dict[int, str] | None = None  # error messages, by line index


def convert_malttab(text: bytes) -> ConvertedText:
    """Convert `text` from MaltTab: per line, a form, a tag and optionally a head and a label."""
    lines, line_errors = [], {}
    word_id = 0
    stripped_lines = [line.rstrip(" \t") for line in text.decode().split("\n")[:-1]]
    rows = [line.split("\t") if "\t" in line else _WORD.findall(line) for line in stripped_lines]
    for line_index, (line, cells) in enumerate(zip(stripped_lines, rows, strict=True)):
        word_id = word_id + 1 if line else 0
        form, tag, head, label = [cell or "_" for cell in [*cells, "", "", "", ""][:4]]
        if len(cells) == 3:
            label = "root" if head == "0" else "dep"
        converted_line = f"{word_id}\t{form}\t_\t{tag}\t{tag}\t_\t{head}\t{label}\t_\t_\n"
        lines.append(converted_line if line else "\n")
        if line and not 2 <= len(cells) <= 4:
            line_errors[line_index] = (
                f"{len(cells)} columns, expected MaltTab's form, tag, head and label"
            )
        # In a space-separated line, a form that contains a space would shift the columns.
        adjacent_widths = {
            len(row)
            for row in rows[max(line_index - 1, 0) : line_index]
            + rows[line_index + 1 : line_index + 2]
            if row
        }
        if line and "\t" not in line and adjacent_widths and len(cells) not in adjacent_widths:
            line_errors[line_index] = (
                f"{len(cells)} columns, expected {max(adjacent_widths)} as in the adjacent word"
            )
    return ConvertedText("".join(lines).encode(), line_errors=line_errors)


def reject_conll(text: str, name: str, format: str) -> None:
    """Raise if the first line of `text` that is neither blank nor a comment is a CoNLL word."""
    lines = (
        line
        for line in text[:10_000].splitlines()
        if line.strip() and not re.match(r"#|1-[0-9]+\t", line)
    )
    if _CONLL_LINE.match(next(lines, "")):
        raise InputError(f"{name} is CoNLL, not plain text. Omit --format {format}")


def convert_tokenized_text(text: bytes, first_comments: str | None = None) -> ConvertedText:
    """Convert `text` that has one sentence per line, with any whitespace between words.

    Unless `first_comments` is None, it precedes the first sentence, and each sentence gets a
    `text` comment and a `sent_id` that counts from 1.
    """
    sentence_count = 0
    lines, source_lines = [], []
    for line_index, line in enumerate(text.decode().split("\n")[:-1]):
        if _CONLL_LINE.match(line):
            message = "this is CoNLL, not one sentence per line. Omit --format text"
            raise WrongFormatError(line_index, message)
        words = line.split()
        if words and first_comments is not None:
            sentence_count += 1
            lines.append(
                f"{first_comments}# sent_id = {sentence_count}\n# text = {' '.join(words)}\n"
            )
            source_lines += [line_index] * (first_comments.count("\n") + 2)
            first_comments = ""
        lines += [
            f"{word_id}\t{word}\t_\t_\t_\t_\t_\t_\t_\t_\n" for word_id, word in enumerate(words, 1)
        ]
        lines.append("\n")
        source_lines += [line_index] * (len(words) + 1)
    return ConvertedText("".join(lines).encode(), np.array(source_lines, np.int64))


FORMAT_CONVERTERS: dict[str, Callable[[bytes], ConvertedText]] = {
    "conll": ConvertedText,
    "malttab": convert_malttab,
    "text": convert_tokenized_text,
}
