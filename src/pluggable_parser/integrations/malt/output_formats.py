"""Convert CoNLL-U or CoNLL-U Plus output to the format of `-of` and the charset of `-oc`."""

import codecs
import contextlib
import io
import re
from collections.abc import Callable, Iterator
from typing import Any

from pluggable_parser.errors import UserError
from pluggable_parser.treebank.corpus import FIELDS
from pluggable_parser.treebank.formats.conllu_plus import (
    GLOBAL_COLUMNS_KEY,
    ColumnNames,
    convert_conllu_plus,
    find_declared_columns,
)
from pluggable_parser.treebank.formats.writer import open_output

_NON_WORD_LINE = re.compile(r"^(?:#|\d+[-.]).*\n", re.MULTILINE)
_WORD_LINE = re.compile("^" + "\t".join(["([^\t\n]*)"] * 10) + "$", re.MULTILINE)
_COLUMNS_HEADER = re.compile(rf"^#[ \t]*{re.escape(GLOBAL_COLUMNS_KEY)}[ \t]*=.*\n", re.MULTILINE)


class _ConvertingWriter(io.RawIOBase):
    """A binary stream that converts its input. Each write must consist of whole sentences."""

    def __init__(
        self, write: Callable[[bytes], None], data_format: str, charset: str, input_format: str
    ) -> None:
        self._write, self._format, self._charset = write, data_format, charset or "utf-8"
        self._encode = codecs.getincrementalencoder(self._charset)().encode
        self._input_format = input_format
        self._column_names: ColumnNames | None = None  # from the last `# global.columns` header

    def write(self, content: Any) -> int:
        text = "".join(self._convert_sections(bytes(content)))
        try:
            self._write(self._encode(text))
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise UserError(f"-oc {self._charset} cannot encode {character!r}; use UTF-8") from None
        return len(content)

    def _convert_sections(self, content: bytes) -> Iterator[str]:
        """Convert each run of sentences in `content` that has the same columns."""
        while content:
            self._column_names, stop = find_declared_columns(
                content, len(content), self._column_names
            )
            yield self._convert_section(content[:stop])
            content = content[stop:]

    def _convert_section(self, section: bytes) -> str:
        if not self._format:
            return section.decode()
        if self._column_names and self._column_names != FIELDS:
            standard_text = convert_conllu_plus(section, self._column_names)[0].text.decode()
            return _convert_conllu(_COLUMNS_HEADER.sub("", standard_text), self._format)
        if self._format == self._input_format == "conllx" and not self._column_names:
            return section.decode()  # PHEAD and PDEPREL are preserved
        return _convert_conllu(section.decode(), self._format)


@contextlib.contextmanager
def open_converted_output(
    output: str, data_format: str, charset: str, input_format: str
) -> Iterator[Any]:
    """Open `output` as a binary stream. An empty `data_format` preserves the input's columns."""
    with open_output(output) as write:
        yield _ConvertingWriter(write, data_format, charset, input_format)


def _convert_conllu(text: str, data_format: str) -> str:
    """Convert `text`, which has the ten standard columns, to `data_format`."""
    if data_format == "conllu":
        return text
    return _WORD_LINE.sub(
        _format_malttab_row if data_format == "malttab" else _format_conllx_row,
        _NON_WORD_LINE.sub("", text),
    )


def _format_conllx_row(word: re.Match[str]) -> str:
    return "\t".join([*word.groups()[:8], "_", "_"])


def _format_malttab_row(word: re.Match[str]) -> str:
    """Return the form and tag of `word`, followed by its head and label if it has a head."""
    _, form, _, upos, xpos, _, head, label, _, _ = word.groups()
    return "\t".join([form, upos if xpos == "_" else xpos, *[head, label] * (head != "_")])
