"""The values of Grew's node and edge features in a `Treebank`."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Ints
from pluggable_parser.documents.batch import DocumentBatch
from pluggable_parser.treebank.corpus import EMPTY, NO_HEAD, Treebank

ANCHOR_FORM = "__0__"
# An edge's features are stored as features of its target. The label `comp:obl@agent` has all four.
EDGE_FEATURES = {"label": "deprel", "1": "deprel:1", "2": "deprel:2", "deep": "deprel:deep"}

_COLUMN_FEATURES = ("form", "lemma", "upos", "xpos", "deprel")
_ITEM_COLUMNS = ("feats", "misc")  # in order of precedence


class FeatureValues(NamedTuple):
    """A dictionary-encoded feature. None is undefined, and the last value is the anchor's."""

    codes: Ints  # one per word
    values: list[str | None]


def get_source_columns(features: Iterable[str]) -> list[str]:
    """Return the names of the treebank columns that `read_feature` needs for `features`."""
    columns: list[str] = []
    for feature in features:
        name = feature.partition(":")[0]
        columns += [name] if name in _COLUMN_FEATURES else _ITEM_COLUMNS
    return list(dict.fromkeys(columns))


def load_features(batch: DocumentBatch, features: Iterable[str]) -> Treebank:
    """Return the treebank of `batch`, with only the columns that `features` need, in NFC."""
    names = get_source_columns(features)
    columns = {name: batch.get_column(name).normalize_values() for name in names}
    return batch.treebank.with_columns(**columns)


def read_feature(treebank: Treebank, feature: str) -> FeatureValues:
    """Return `feature` of each word: a column, a part of the label, or an item of FEATS or MISC."""
    name, _, label_part = feature.partition(":")
    if name == "form":
        codes, forms = treebank.columns[name]
        return FeatureValues(codes, [*forms, ANCHOR_FORM])
    if name in _COLUMN_FEATURES:
        column = treebank.columns[name]
    else:
        get_item = functools.partial(_get_item, feature)
        feats, misc = (treebank.columns[source].map(get_item) for source in _ITEM_COLUMNS)
        column = feats.with_cells(misc, misc.is_filled() & ~feats.is_filled())
    if label_part:
        column = column.map(lambda label: _split_label(label)[label_part] or EMPTY)
    values = [*(None if value == EMPTY else value for value in column.values), None]
    if name == "deprel":  # a word without a head has no edge, and so no label
        codes = np.where(treebank.heads == NO_HEAD, len(values) - 1, column.codes)
        return FeatureValues(codes, values)
    return FeatureValues(column.codes, values)


def is_defined_anywhere(treebank: Treebank, feature: str) -> bool:
    """Return whether any word of `treebank` has a value for `feature`."""
    codes, values = read_feature(treebank, feature)
    return bool(np.array([value is not None for value in values])[codes].any())


def _get_item(name: str, cell: str) -> str:
    """Return the value of `name` in a `cell` such as `Case=Nom|Number=Sing`, or `EMPTY`."""
    return f"|{cell}".partition(f"|{name}=")[2].partition("|")[0] or EMPTY


def _split_label(label: str) -> dict[str, str]:
    surface, _, deep = label.partition("@")
    main_type, _, subtype = surface.partition(":")
    return {"1": main_type, "2": subtype, "deep": deep}
