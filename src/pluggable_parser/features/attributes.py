"""Attributes: values of a single word that do not depend on the parser state."""

import re
import unicodedata
from dataclasses import dataclass

from pluggable_parser.features.embeddings import Embeddings
from pluggable_parser.treebank.corpus import ALL_COLUMNS, EMPTY, EXTRA_COLUMNS

FEATURE_COLUMNS = tuple(name for name in ALL_COLUMNS if name != "deprel")
CLUSTER_PREFIX = "cluster"


@dataclass(frozen=True)
class Attribute:
    """A treebank column with optional transformations, such as `form.lower.suffix3`.

    Attributes:
        column: The name of the column.
        transforms: `lower`, `shape`, `prefixN`, `suffixN` or `clusterN`, applied in order.
        key: The item to select from a list of `key=value` items, as in `feats[Case]`.
        separators: The characters at which to split the value, as in `feats[*]`.
    """

    column: str
    transforms: tuple[str, ...] = ()
    key: str | None = None
    separators: str | None = None

    def __str__(self) -> str:
        selector = self.key or (self.separators and f"*{self.separators}")
        return ".".join([self.column, *self.transforms]) + (f"[{selector}]" if selector else "")

    @property
    def cluster_counts(self) -> list[int]:
        """The `N` of each `clusterN` transform."""
        return [
            int(transform.removeprefix(CLUSTER_PREFIX))
            for transform in self.transforms
            if CLUSTER_PREFIX in transform
        ]

    def compute_values(self, cells: list[str], embeddings: Embeddings | None = None) -> list[str]:
        """Return the attribute's value for each of `cells`, before splitting."""
        if self.column == "feats":
            cells = list(map(_sort_feats, cells))
        for transform in self.transforms:
            if transform == "lower":
                cells = list(map(str.lower, cells))
            elif transform == "shape":
                # Processing all cells as one string is faster than a loop over them.
                shapes = _REPEATED_SHAPES.sub("", "\t".join(cells).translate(_SHAPE_TABLE))
                cells = shapes.split("\t")[: len(cells)]
            elif transform.startswith(CLUSTER_PREFIX):
                assert embeddings
                cluster_count = int(transform.removeprefix(CLUSTER_PREFIX))
                cells = embeddings.get_cluster_names(cells, cluster_count)
            else:
                length = int(transform.removeprefix("prefix").removeprefix("suffix"))
                affix = slice(length) if transform.startswith("prefix") else slice(-length, None)
                cells = [cell[affix] for cell in cells]
        if not self.key:
            return cells
        separator = "\t" if self.column == EXTRA_COLUMNS else "|"
        return [_get_keyed_value(cell, self.key.lower(), separator) for cell in cells]

    def split_value(self, value: str) -> list[str]:
        """Return the distinct parts of `value`, or `[value]` if there are no `separators`."""
        if not self.separators:
            return [value]
        parts = re.split(f"[{re.escape(self.separators)}]", value)
        return list(dict.fromkeys(filter(None, parts)))


class _ShapeTable(dict[int, str]):
    """A `str.translate` table: `A` for capitals, `a` for other letters and `0` for digits."""

    def __missing__(self, code: int) -> str:
        category = unicodedata.category(chr(code))
        shape = "A" if category in ("Lu", "Lt") else {"L": "a", "M": "a", "N": "0"}.get(category[0])
        return self.setdefault(code, shape or chr(code))


_SHAPE_TABLE = _ShapeTable()
_REPEATED_SHAPES = re.compile(r"(?<=a)a+|(?<=0)0+|(?<=AA)A+")


def _sort_feats(feats: str) -> str:
    """Sort the items of `feats` if all are `key=value`, since their order has no meaning."""
    parts = feats.split("|")
    return "|".join(sorted(parts)) if all("=" in part for part in parts) else feats


def _get_keyed_value(cell: str, key: str, separator: str) -> str:
    """Return the value of the lower-case `key` in `cell`, or `EMPTY`."""
    pairs = (part.partition("=") for part in cell.split(separator))
    return next((value for name, _, value in pairs if name.lower() == key), EMPTY)
