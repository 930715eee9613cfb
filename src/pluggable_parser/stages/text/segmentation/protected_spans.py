"""Find the spans that are single tokens by rule: token classes, and the user's own patterns."""

import functools
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import regex

from pluggable_parser.stages.options import ParseOptions
from pluggable_parser.stages.text.character_normalization import CharacterNormalizer
from pluggable_parser.stages.text.segmentation.training_text import TrainingText
from pluggable_parser.stages.text.token_classes import PLACEHOLDERS, find_class_spans

# A treebank splits a class if it splits this share of its occurrences, and at least this many.
_MIN_SPLIT_RATE, _MIN_SPLIT_COUNT = 0.8, 5


class ProtectedSpan(NamedTuple):
    start: int  # character offsets in a run
    end: int
    placeholder: str = ""  # the form that the boundary classifier reads, if not the text
    is_abbreviation: bool = False  # if so, it does not end a sentence


def select_whole_classes(gold: TrainingText) -> list[str]:
    """Return the token classes that `gold` does not consistently split."""
    is_token_end = np.zeros(len(gold.text) + 1, np.bool_)
    is_token_end[gold.token_ends] = True
    matches = list(regex.finditer(r"\S*[^\s\p{L}\p{N}]\S*", gold.text))
    counts, split_counts = Counter[str](), Counter[str]()
    for index, spans in find_class_spans([match[0] for match in matches]).items():
        offset = matches[index].start()
        for start, end, token_class in spans:
            counts[token_class] += 1
            split_counts[token_class] += bool(is_token_end[offset + start + 1 : offset + end].any())
    return [
        name
        for name in PLACEHOLDERS
        if split_counts[name] < max(_MIN_SPLIT_COUNT, _MIN_SPLIT_RATE * counts[name])
    ]


def find_protected_spans(
    runs: list[str],
    originals: list[str],
    normalizer: CharacterNormalizer,
    classes: Collection[str],
    options: ParseOptions,
) -> dict[int, list[ProtectedSpan]]:
    """Return the spans in each of the normalised `runs` that has any, by index.

    The user's patterns are matched against the `originals`. Where two spans overlap, a pattern
    has priority over an abbreviation, and both have priority over the token `classes`.
    """
    spans = defaultdict[int, list[ProtectedSpan]](list)

    def add_span(index: int, span: ProtectedSpan) -> None:
        is_free = all(span.end <= other.start or other.end <= span.start for other in spans[index])
        if is_free and span.start < span.end:
            spans[index].append(span)

    for pattern, is_abbreviation in compile_patterns(options.token_pattern, options.abbreviations):
        for index, original in enumerate(originals):
            for match in pattern.finditer(original):
                start, end = match.span()
                if original != runs[index]:
                    offsets, _ = normalizer.align_normalized(original, runs[index])
                    start, end = offsets.searchsorted([start, end]).tolist()
                add_span(index, ProtectedSpan(start, end, is_abbreviation=is_abbreviation))
    user_indices = set(spans)
    for index, class_spans in find_class_spans(runs, classes).items():
        for start, end, token_class in class_spans:
            span = ProtectedSpan(start, end, PLACEHOLDERS[token_class])
            if index in user_indices:
                add_span(index, span)
            else:
                spans[index].append(span)
    return spans


@functools.lru_cache(maxsize=8)
def compile_patterns(
    token_patterns: tuple[str, ...], abbreviations: tuple[str, ...]
) -> list[tuple[regex.Pattern[str], bool]]:
    """Return each pattern, and whether it matches abbreviations."""
    patterns = [(regex.compile(pattern), False) for pattern in token_patterns]
    if abbreviations:
        # An abbreviation may start a sentence, or be in a text in capitals.
        words = {
            variant
            for word in abbreviations
            for variant in (word, word[0].upper() + word[1:], word.upper())
        }
        patterns.append((regex.compile(r"(?<![\w.])\L<words>", words=words), True))
    return patterns
