"""CoNLL-U Plus, in which a `# global.columns` comment names the columns.

Each line is converted to the ten standard cells for the scanner. A `PlusTable` retains the
original lines for the writer.
"""

import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from pluggable_parser.treebank.corpus import EMPTY, FIELDS, Column
from pluggable_parser.treebank.formats.converters import ConvertedText, WrongFormatError
from pluggable_parser.treebank.formats.repair import ID_PATTERN, describe_malformed_line

type ColumnNames = tuple[str, ...]  # in lower case, as in the `conllu` package

GLOBAL_COLUMNS_KEY = "global.columns"

_HEADER = re.compile(r"[ \t]*#[ \t]*global\.columns[ \t]*=(.*)")
_NAME_ALIASES = {"upostag": "upos", "xpostag": "xpos"}
_CONLL_2009 = re.compile(r"[0-9]+(\s+\S+){7}(\s+([0-9]+|_)){2}(\s+\S+){2}\s+[Y_]\s+\S")
_CONLL_2009_NAMES = (
    "ID FORM LEMMA PLEMMA UPOS PPOS FEATS PFEAT HEAD PHEAD DEPREL PDEPREL FILLPRED PRED"
)


class PlusTable(NamedTuple):
    """The original lines of a chunk. They are strings, since a list per line slows Python's GC."""

    column_names: ColumnNames
    lines: list[str]
    token_lines: list[int]  # indices of the lines that were split into cells, valid or not

    def get_extra_cells(self, line_index: int) -> dict[str, str]:
        """Return the cells of the token at `line_index` that are not CoNLL-U columns, by name."""
        row = self.lines[line_index].split("\t")
        argument_names = [
            f"apred{number}" for number in range(1, len(row) - len(self.column_names) + 1)
        ]
        cells = zip([*self.column_names, *argument_names], row, strict=True)
        return {name: cell for name, cell in cells if name not in FIELDS}

    def render_lines(self, word_lines: list[int], columns: Mapping[str, Column]) -> list[str]:
        """Return the lines, with `columns` written to `word_lines`. Missing columns are added."""
        added_names = [name for name in FIELDS if name in columns and name not in self.column_names]
        insert_index = len(self.column_names) - _has_arguments(self.column_names)
        names = (*self.column_names[:insert_index], *added_names, *self.column_names[insert_index:])
        changes = [(names.index(name), column.strings()) for name, column in columns.items()]
        word_index_by_line = {
            line_index: word_index for word_index, line_index in enumerate(word_lines)
        }
        lines, blanks = self.lines.copy(), [EMPTY] * len(added_names)
        for line_index in self.token_lines:
            row = lines[line_index].split("\t")
            row[insert_index:insert_index] = blanks
            if (word_index := word_index_by_line.get(line_index)) is not None and _has_valid_width(
                row, names
            ):
                for cell_index, cells in changes:
                    row[cell_index] = cells[word_index]
            lines[line_index] = "\t".join(row)
        for line_index, text in enumerate(self.lines):
            if added_names and GLOBAL_COLUMNS_KEY in text and (header := _HEADER.match(text)):
                declared_names = header[1].split()
                lines[line_index] = format_columns_header(
                    [
                        *declared_names[:insert_index],
                        *map(str.upper, added_names),
                        *declared_names[insert_index:],
                    ]
                )
        return lines


def format_columns_header(names: Iterable[str]) -> str:
    return f"# {GLOBAL_COLUMNS_KEY} = {' '.join(names)}"


def order_column_names(declared: str) -> str:
    """Return the ten standard column names, followed by the other names in `declared`."""
    extra_names = [name for name in declared.split() if _normalize_column_name(name) not in FIELDS]
    return " ".join([*map(str.upper, FIELDS), *extra_names])


def find_declared_columns(
    text: bytes, end: int, names: ColumnNames | None
) -> tuple[ColumnNames | None, int]:
    """Return the columns at the start of `text[:end]`, and the offset at which they change.

    `names` has the columns in effect before `text`. The offset is `end` if they do not change.
    """
    stop = 0
    while (match_offset := text.find(GLOBAL_COLUMNS_KEY.encode(), stop, end)) >= 0:
        start, stop = text.rfind(b"\n", 0, match_offset) + 1, text.index(b"\n", match_offset)
        if not (header := _HEADER.match(text[start:stop].decode())):
            continue
        declared_columns = tuple(map(_normalize_column_name, header[1].split()))
        if declared_columns == names:
            continue
        if "form" not in declared_columns or len(set(declared_columns)) < len(declared_columns):
            message = (
                f"`# {GLOBAL_COLUMNS_KEY}` must name each column once, including FORM, "
                f"separated by spaces, got {header[1].strip()!r:.100}"
            )
            raise WrongFormatError(text.count(b"\n", 0, start), message)
        # The immediately preceding comments belong to the same sentence.
        while start and text.startswith(
            b"#", previous_start := text.rfind(b"\n", 0, start - 1) + 1
        ):
            start = previous_start
        if start:
            return names, start
        names = declared_columns
    return names, end


def convert_conllu_plus(text: bytes, names: ColumnNames) -> tuple[ConvertedText, PlusTable]:
    """Convert `text`, which has the columns `names`, to CoNLL-U. Missing IDs are generated."""
    width = len(names)
    # Each row is prefixed with two cells, for absent columns: a blank and the generated ID.
    select_standard_cells = operator.itemgetter(
        *(names.index(name) + 2 if name in names else int(name == "id") for name in FIELDS)
    )
    id_index = names.index("id") if "id" in names else None
    table = PlusTable(names, text.decode().split("\n")[:-1], [])
    lines, line_errors = [], {}
    word_id, after_comment = 0, False
    for line_index, line in enumerate(table.lines):
        stripped_line = line.lstrip(" \t")
        if not stripped_line or (
            stripped_line[0] == "#" and not _is_word_line(stripped_line, names)
        ):
            table.lines[line_index] = stripped_line
            lines.append(stripped_line)
            word_id, after_comment = word_id if stripped_line else 0, bool(stripped_line)
            continue
        word_id += 1
        row = _split_cells(stripped_line if id_index == 0 else line, width)
        message = None
        if not _has_valid_width(row, names):
            message = (
                f"{len(row)} columns, expected the {width} that `# {GLOBAL_COLUMNS_KEY}` names"
            )
        elif id_index is not None:
            row[id_index] = row[id_index].strip(" ")
            if not ID_PATTERN.fullmatch(row[id_index]):
                message = f"the ID is {row[id_index][:30]!r}, expected a number"
        if message:
            line_errors[line_index] = (
                describe_malformed_line(stripped_line, after_comment) or message
            )
            # If only the ID is invalid, a skipped sentence is written back from these cells.
            cells = row if _has_valid_width(row, names) else [EMPTY] * width
            lines.append(
                "\t".join([str(word_id), *select_standard_cells([EMPTY, EMPTY, *cells])[1:]])
            )
        else:
            lines.append("\t".join(select_standard_cells([EMPTY, str(word_id), *row])))
            after_comment = False
        if not message or "\t" in line:
            table.lines[line_index] = "\t".join(row)
            table.token_lines.append(line_index)
    return ConvertedText("\n".join([*lines, ""]).encode(), line_errors=line_errors), table


def reject_conll_2009(lines: Sequence[str], malformed_indices: Iterable[int]) -> None:
    """Raise `WrongFormatError` if one of the `lines` at `malformed_indices` is CoNLL-2009."""
    for line_index in malformed_indices:
        if _CONLL_2009.match(lines[line_index]):
            raise WrongFormatError(
                line_index,
                "the input appears to be CoNLL-2009. To read it, name its columns by putting "
                "this line at the top of the file:\n"
                f"{format_columns_header(_CONLL_2009_NAMES.split())}",
            )


def _normalize_column_name(name: str) -> str:
    return _NAME_ALIASES.get(name.lower(), name.lower())


def _has_arguments(names: ColumnNames) -> bool:
    """Return whether `names` ends in PRED, after which CoNLL-2009 has a column per predicate."""
    return names[-1] == "pred"


def _has_valid_width(row: list[str], names: ColumnNames) -> bool:
    return len(row) == len(names) or (len(row) > len(names) and _has_arguments(names))


def _is_word_line(line: str, names: ColumnNames) -> bool:
    """Return whether `line`, which starts with `#`, is a word such as a hashtag, not a comment."""
    if names[0] == "id" or line.startswith("# ") or _HEADER.match(line):
        return False
    return _has_valid_width(line.rstrip("\t").split("\t"), names)


def _split_cells(line: str, width: int) -> list[str]:
    """Split `line` at tabs, or else at spaces. Blank cells beyond `width` are dropped."""
    cells = line.split("\t")
    if len(cells) == 1 and width > 1:
        return [cell for cell in line.split(" ") if cell]
    while len(cells) > width and not cells[-1].strip(" "):
        cells.pop()
    return [cell or EMPTY for cell in cells] if "" in cells else cells
