"""Tagsets: the values that UPOS, XPOS and FEATS had in the training data."""

import difflib
from collections import Counter
from collections.abc import Iterable
from typing import Self

import numpy as np

from pluggable_parser.treebank.corpus import EMPTY, Column

TAGSET_COLUMNS = ("upos", "xpos", "feats")


class Tagset:
    """The known values of a column. A FEATS cell has several, separated by `|`; others have one."""

    def __init__(self, column: str, values: list[str]) -> None:
        self.column = column
        self.values = values  # most frequent first
        self._known = {EMPTY, *values}
        folded_counts = Counter(value.casefold() for value in values)
        self._spellings = {
            value.casefold(): value for value in values if folded_counts[value.casefold()] == 1
        }

    @classmethod
    def from_column(cls, name: str, column: Column) -> Self:
        """Collect the values of `column`, whose name is `name`."""
        cells = [column.values[code] for code in np.argsort(-column.count_values(), kind="stable")]
        values = dict.fromkeys(_split_cells(name, cells))
        return cls(name, [value for value in values if value != EMPTY])

    def is_known(self, cell: str) -> bool:
        """Return whether at least one value in `cell` is known."""
        return not self._known.isdisjoint(_split_cells(self.column, [cell]))

    def has_all_values(self, cells: list[str]) -> bool:
        """Return whether every value in `cells` is known."""
        return self._known.issuperset(_split_cells(self.column, cells))

    def normalize_case(self, cell: str) -> str:
        """Replace each value in `cell` that matches exactly one known value, ignoring case."""
        values = _split_cells(self.column, [cell])
        return "|".join(self._spellings.get(value.casefold(), value) for value in values)

    def find_close_matches(self, value: str) -> list[str]:
        """Return the three known values whose spelling is most similar to `value`."""
        return difflib.get_close_matches(value, self.values, n=3, cutoff=0)


def _split_cells(column: str, cells: list[str]) -> Iterable[str]:
    return "|".join(cells).split("|") if column == "feats" else cells
