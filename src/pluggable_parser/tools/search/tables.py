"""Matches as table rows, and their counts by group."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Array
from pluggable_parser.documents.batch import DocumentBatch
from pluggable_parser.errors import UserError
from pluggable_parser.tools.search.features import FeatureValues, load_features, read_feature
from pluggable_parser.tools.search.grammar import parse_node_feature
from pluggable_parser.tools.search.matcher import ANCHOR, MatchBlock, get_feature_codes
from pluggable_parser.tools.search.request import Request
from pluggable_parser.tools.search.search import BatchMatches

MAX_GROUP_CELLS = 5_000_000  # the number of groups times the number of keys
_MAX_BATCH_CHARACTERS = 1 << 23
_SENTENCE_FIELDS = ("document_id", "sentence_id", "sent_id", "sentence")

type Group = tuple[tuple[str | int | None, ...], int]  # the value of each key, and the count


class Field(NamedTuple):
    """A column of the output: a feature of the node at `node_index`, or else of the sentence."""

    name: str
    feature: str
    node_index: int | None = None

    @property
    def is_integer(self) -> bool:
        return self.feature in ("sentence_id", "word_id") or self.name == "count"


def parse_field(name: str, request: Request) -> Field:
    """Return the field `name`, such as `V.lemma`, `V.word_id`, `e.label` or `document_id`."""
    if name in _SENTENCE_FIELDS:
        return Field(name, name)
    if name.count(".") != 1 or any(character in name for character in "#/[,"):
        raise UserError(
            "a key must be one NODE.feature, such as V.lemma, or one of "
            f"{', '.join(_SENTENCE_FIELDS)}, got {name!r}. Grew's other clustering keys are not "
            "supported"
        )
    node, feature = parse_node_feature(name, request.pattern)
    return Field(name, feature, request.pattern.nodes.index(node))


def list_match_fields(request: Request, extra_names: Iterable[str]) -> list[Field]:
    """Return the columns of the table of matches, including those named in `extra_names`."""
    nodes = request.pattern.nodes
    for node in nodes:
        if node in _SENTENCE_FIELDS:
            raise UserError(f"the node name {node} is also a column name; rename the node")
    details = [f"{node}.{feature}" for feature in ("lemma", "word_id") for node in nodes]
    names = dict.fromkeys([*details, *extra_names, "sentence"])
    return [
        *(Field(name, name) for name in _SENTENCE_FIELDS[:2]),
        *(Field(node, "form", index) for index, node in enumerate(nodes)),
        *(parse_field(name, request) for name in names if name not in _SENTENCE_FIELDS[:2]),
    ]


def iter_match_rows(
    fields: Sequence[Field], results: Iterable[BatchMatches]
) -> Iterator[dict[str, list[Any]]]:
    """Yield the matches as dicts of columns, each with a bounded number of characters."""
    for columns in _iter_encoded_columns(fields, results):
        row_size = sum(max(map(len, map(str, values))) for _, values in columns)
        row_count = max(1, _MAX_BATCH_CHARACTERS // row_size)
        for start in range(0, len(columns[0][0]), row_count):
            yield {
                field.name: _decode_values(codes[start : start + row_count], values)
                for field, (codes, values) in zip(fields, columns, strict=True)
            }


def count_groups(fields: Sequence[Field], results: Iterable[BatchMatches]) -> list[Group]:
    """Count the matches by their values of `fields`. Sort by descending count, then by value."""
    counts, max_group_count = Counter[tuple[Any, ...]](), MAX_GROUP_CELLS // len(fields)
    for columns in _iter_encoded_columns(fields, results):
        counts.update(zip(*(_decode_values(*column) for column in columns), strict=True))
        if len(counts) > max_group_count:
            raise UserError(
                f"the matches form over {max_group_count:,} groups, which is the limit for these "
                "keys. Use fewer keys, or write the matches to a table with -o"
            )
    return sorted(
        counts.items(),
        key=lambda group: (-group[1], *("" if value is None else value for value in group[0])),
    )


def _decode_values(codes: Array, values: Sequence[Any]) -> list[Any]:
    return list(map(values.__getitem__, codes.tolist()))


def _iter_encoded_columns(
    fields: Sequence[Field], results: Iterable[BatchMatches]
) -> Iterator[list[tuple[Array, list[Any]]]]:
    """Yield the (codes, values) of each of `fields`, for each block. Every value is in use."""
    reader = None
    for batch, block in results:
        if reader is None or reader.batch is not batch:
            reader = _FieldReader(batch)
        yield [reader.read_field(field, block) for field in fields]


class _FieldReader:
    """Reads the fields of the matches in one batch, decoding each feature once."""

    def __init__(self, batch: DocumentBatch) -> None:
        self.batch = batch
        self.features: dict[str, FeatureValues] = {}

    def read_field(self, field: Field, block: MatchBlock) -> tuple[Array, list[Any]]:
        if field.node_index is None:
            sentences, codes = np.unique(block.sentences, return_inverse=True)
            return codes, self._read_sentence_field(field.feature, sentences)
        words = block.words[:, field.node_index]
        if field.feature == "word_id":
            word_ids = np.where(words == ANCHOR, 0, self.batch.treebank.positions[words])
            distinct_ids, codes = np.unique(word_ids, return_inverse=True)
            return codes, distinct_ids.tolist()
        feature = self._read_feature(field.feature)
        used_codes, codes = np.unique(get_feature_codes(feature, words), return_inverse=True)
        return codes, _decode_values(used_codes, feature.values)

    def _read_feature(self, name: str) -> FeatureValues:
        if name not in self.features:
            self.features[name] = read_feature(load_features(self.batch, [name]), name)
        return self.features[name]

    def _read_sentence_field(self, name: str, sentences: Array) -> list[Any]:
        batch = self.batch
        if name == "document_id":
            return _decode_values(batch.document_indices[sentences], batch.document_ids)
        if name == "sentence_id":
            return list(batch.sentence_numbers[sentences].tolist())
        if name == "sent_id":
            return list(map(batch.get_sent_id, sentences.tolist()))
        (codes, forms), starts = batch.get_column("form"), batch.treebank.starts
        spans = zip(starts[sentences].tolist(), starts[sentences + 1].tolist(), strict=True)
        return [" ".join(_decode_values(codes[start:stop], forms)) for start, stop in spans]
