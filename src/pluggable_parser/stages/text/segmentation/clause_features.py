"""Boundary features that reach beyond a pre-token's neighbours: lengths, verbs and open quotes.

A span is the text between two final marks, or between one and the edge of a paragraph. So it is a
sentence, if every final mark ends one and nothing else does.
"""

import numpy as np
import regex

from pluggable_parser.core.arrays import Array
from pluggable_parser.stages.text.word_classifier import Sequences
from pluggable_parser.treebank.corpus import Column

_FINAL_MARK = regex.compile(r"[\p{Sentence_Terminal}·]")
_DELIMITERS = frozenset('"«»“”„()')
_MAX_QUOTE_LENGTH = 40  # in pre-tokens; after that, the closing mark is taken to be missing
_LENGTH_BINS = np.array([2, 3, 4, 6, 9, 14, 22, 35])
_VERB_TAGS = "VERB", "AUX"


def add_clause_features(pre_tokens: Sequences) -> Sequences:
    """Return `pre_tokens` with six more columns, which describe the spans at each boundary."""
    starts, columns = pre_tokens
    types, tags = columns["type"], columns["pos"]
    indices = np.arange(starts[-1], dtype=np.int32)
    starts_paragraph = np.zeros(len(indices), np.bool_)
    starts_paragraph[starts[:-1]] = True
    is_final = types.mask_where(lambda name: bool(_FINAL_MARK.match(name)))
    starts_span = np.roll(is_final, 1) | starts_paragraph
    span_starts = np.append(np.flatnonzero(starts_span), len(indices))
    spans = starts_span.cumsum() - 1
    # The first pre-token of the span before each boundary, and the last of the span after it.
    firsts, lasts = span_starts[spans], span_starts[np.roll(spans, -1) + 1] - 1

    verb_counts = np.append(0, tags.mask_where(_VERB_TAGS.__contains__).cumsum())
    has_verb_before = verb_counts[1:] > verb_counts[firsts]
    has_verb_after = verb_counts[lasts + 1] > verb_counts[1:]

    has_space = columns["space"].codes > 0
    is_delimiter = types.mask_where(_DELIMITERS.__contains__)
    is_opening = is_delimiter & ~has_space & (np.roll(has_space, 1) | starts_paragraph)
    latest = np.maximum.accumulate(np.where(is_delimiter | starts_paragraph, indices, 0))
    is_quoted = is_opening[latest] & (indices - latest < _MAX_QUOTE_LENGTH)
    features = {
        "before": _to_column(_LENGTH_BINS.searchsorted(indices - firsts + 1, "right")),
        "after": _to_column(_LENGTH_BINS.searchsorted(lasts - indices, "right")),
        "verbs": _to_column(has_verb_before + 2 * has_verb_after),
        "edges": _to_column(starts_paragraph[firsts] + 2 * is_final[lasts]),
        "quote": _to_column(is_quoted),
        "start": Column(tags.codes[firsts], tags.values),
    }
    return Sequences(starts, {**columns, **features})


def _to_column(numbers: Array) -> Column:
    return Column(numbers.astype(np.int32), list(map(str, range(int(numbers.max()) + 1))))
