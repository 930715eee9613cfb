"""Map each word's form, lemma, tags and characters to embedding ids."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from pluggable_parser.core.arrays import Ints, SerializedState, require, validate_strings
from pluggable_parser.treebank.corpus import EMPTY, WORD_COLUMNS, Column, Treebank

UNKNOWN = 0  # also fills unused slots; its embedding is zero

# The columns that feed each embedding table. A word's embeddings from one table are summed.
_TABLES = {"words": ("form", "lemma"), "tags": ("upos", "xpos", "feats")}
_MIN_COUNT = 2  # rarer values map to UNKNOWN, so that training also sees unknown values
_MAX_FEATS = 32
_AFFIX_LENGTH = 7  # a long form is truncated to this many characters from each end
SPELLING_WIDTH = 2 * _AFFIX_LENGTH + 2
_DIGIT = re.compile(r"\d")


class InputIds(NamedTuple):
    """The embedding ids of a treebank. A slot holds one value, such as the UPOS or one feature."""

    words: Ints  # [word, slot]
    tags: Ints  # [word, slot]
    forms: Ints  # [word]: row indices into `spellings`
    spellings: Ints  # [distinct form, character]


@dataclass(frozen=True)
class InputVocabulary:
    """The columns that the network reads, and the entries of each embedding table."""

    columns: list[str]
    entries: dict[str, list[str]]  # for "words", "tags" and "chars"; an entry's id is its index + 1

    @classmethod
    def from_treebank(cls, treebank: Treebank, columns: Iterable[str]) -> Self:
        """Collect the entries that occur at least `_MIN_COUNT` times in `columns`."""
        used_columns = [name for name in WORD_COLUMNS if name in columns]
        counts: dict[str, Counter[str]] = {table: Counter() for table in (*_TABLES, "chars")}
        for table, names in _TABLES.items():
            for name in filter(used_columns.__contains__, names):
                counts[table] += _count_entries(
                    treebank.columns[name], partial(_extract_entries, name)
                )
        if "form" in used_columns:
            counts["chars"] = _count_entries(treebank.columns["form"], _extract_characters)
        entries = {
            table: [entry for entry, count in table_counts.items() if count >= _MIN_COUNT]
            for table, table_counts in counts.items()
        }
        return cls(used_columns, entries)

    def merge_entries(self, other: InputVocabulary) -> Self:
        """Return a vocabulary with the entries of `other`, followed by the new ones of `self`."""
        entries = {
            table: list(dict.fromkeys(other.entries[table] + table_entries))
            for table, table_entries in self.entries.items()
        }
        return replace(self, entries=entries)

    def get_table_size(self, table: str) -> int:
        return len(self.entries[table]) + 1

    def encode_treebank(self, treebank: Treebank) -> InputIds:
        """Return the ids of every word in `treebank`, for the columns in `self.columns`."""
        unknown_ids = np.zeros((treebank.word_count, 1), np.int32)
        tables = []
        for table, names in _TABLES.items():
            slots = []
            for name in filter(self.columns.__contains__, names):
                codes, cells = treebank.columns[name]
                slots.append(
                    _encode_padded_rows(
                        [_extract_entries(name, cell) for cell in cells], self._entry_ids[table]
                    )[codes]
                )
            tables.append(np.hstack(slots or [unknown_ids]))
        forms = (
            treebank.columns["form"] if "form" in self.columns else Column(unknown_ids[:, 0], [""])
        )
        spellings = _encode_padded_rows(
            list(map(_extract_characters, forms.values)), self._entry_ids["chars"], SPELLING_WIDTH
        )
        return InputIds(tables[0], tables[1], forms.codes, spellings)

    @cached_property
    def _entry_ids(self) -> dict[str, dict[str, int]]:
        return {
            table: {entry: entry_id for entry_id, entry in enumerate(entries, 1)}
            for table, entries in self.entries.items()
        }

    def stored(self) -> SerializedState:
        return {"columns": self.columns, "entries": self.entries}

    @classmethod
    def restore(cls, stored: SerializedState) -> Self:
        columns = validate_strings("columns", stored["columns"])
        require(
            columns and set(columns) <= set(WORD_COLUMNS),
            f"columns must be a non-empty subset of {WORD_COLUMNS}, got {columns}",
        )
        tables = (*_TABLES, "chars")
        return cls(
            columns, {table: validate_strings(table, stored["entries"][table]) for table in tables}
        )


def _extract_entries(column: str, cell: str) -> list[str]:
    """Return the vocabulary entries of `cell`, each prefixed with the name of its `column`."""
    if column == "feats":
        return [f"feats {part}" for part in cell.split("|")[:_MAX_FEATS] if part != EMPTY]
    if column in _TABLES["words"]:
        cell = _DIGIT.sub("0", cell.lower())  # the character CNN still sees case and digits
    return [f"{column} {cell}"]


def _extract_characters(form: str) -> list[str]:
    """Return the characters of `form`, without the middle of a long one, between two markers."""
    if len(form) > 2 * _AFFIX_LENGTH:
        form = form[:_AFFIX_LENGTH] + form[-_AFFIX_LENGTH:]
    return ["start", *form, "end"]


def _count_entries(column: Column, split: Callable[[str], list[str]]) -> Counter[str]:
    """Count the entries that `split` extracts from the cells of `column`."""
    counts: Counter[str] = Counter()
    for cell, count in zip(column.values, column.count_values().tolist(), strict=True):
        for entry in split(cell):
            counts[entry] += count
    return counts


def _encode_padded_rows(
    entries: list[list[str]], ids: Mapping[str, int], min_width: int = 1
) -> Ints:
    """Return a `[row, slot]` array of the `ids` of `entries`, padded with `UNKNOWN`."""
    lengths = np.array([len(row) for row in entries])
    rows = np.full((len(entries), max(min_width, lengths.max())), UNKNOWN, np.int32)
    is_filled = np.arange(rows.shape[1]) < lengths[:, None]
    rows[is_filled] = [ids.get(entry, UNKNOWN) for row in entries for entry in row]
    return rows
