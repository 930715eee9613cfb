"""Add examples of the token classes that a treebank lacks to its training sentences.

Sentences are modified in place. Copies would put their rare words into several folds, which would
then look known to the held-out predictions of the tagger and the pointer network.
"""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Array, Bools, compute_offsets
from pluggable_parser.stages.text.token_classes import (
    EMOJI,
    HASHTAG,
    MENTION,
    PLACEHOLDERS,
    URL,
    find_class_spans,
)
from pluggable_parser.treebank.corpus import EMPTY, Column, Treebank
from pluggable_parser.treebank.running_text import to_raw_text
from pluggable_parser.treebank.tokens import find_token_starts, is_punctuation
from pluggable_parser.treebank.universal import UNIVERSAL_LABELS, UNIVERSAL_TAGS

_MIN_ATTESTED_COUNT = 20  # a class with this many occurrences is learned as the treebank has it
_MAX_EXAMPLE_COUNT = 40  # of each row of `_INSERTIONS`, and of each class in place of a name
_SENTENCES_PER_EXAMPLE = 25
_FIRST, _INSIDE, _BEFORE_LAST, _LAST = range(4)
# The class, position and label of a token that is not part of its sentence's syntax.
_INSERTIONS = [
    (EMOJI, _FIRST, "discourse"),
    (EMOJI, _INSIDE, "discourse"),
    (EMOJI, _INSIDE, "discourse"),
    (EMOJI, _BEFORE_LAST, "discourse"),
    (EMOJI, _BEFORE_LAST, "discourse"),
    (EMOJI, _LAST, "discourse"),
    (MENTION, _FIRST, "vocative"),
    (HASHTAG, _BEFORE_LAST, "parataxis"),
    (HASHTAG, _LAST, "parataxis"),
    (URL, _LAST, "parataxis"),
]


class _Insertion(NamedTuple):
    word: int  # the new word precedes the word with this index, or ends the sentence
    sentence: int
    head: int  # the index of an existing word
    cells: dict[str, str]


def add_class_examples(treebank: Treebank, seed: int) -> Treebank:
    """Return `treebank` with placeholders of the classes that it seldom has.

    Addresses, mentions and hashtags replace some names. Tokens outside the syntax are inserted,
    and annotated as UD's guidelines say, or like punctuation in another scheme.
    """
    runs = to_raw_text(treebank).split()
    counts = Counter(span[2] for spans in find_class_spans(runs).values() for span in spans)
    classes = [name for name in PLACEHOLDERS if counts[name] < _MIN_ATTESTED_COUNT]
    example_count = min(_MAX_EXAMPLE_COUNT, len(treebank) // _SENTENCES_PER_EXAMPLE)
    if not (classes and example_count):
        return treebank
    rng = np.random.default_rng(seed)
    token_starts = find_token_starts(treebank)
    is_name = _find_names(treebank, token_starts)
    insertions = _plan_insertions(treebank, token_starts, is_name, classes, example_count, rng)

    placeholders = [PLACEHOLDERS[name] for name in classes if name != EMOJI] * example_count
    names = rng.permutation(np.flatnonzero(is_name))[: min(len(placeholders), is_name.sum() // 4)]
    forms = _set_cells(treebank.columns["form"], names, placeholders[: len(names)])
    return _insert_words(treebank.with_columns(form=forms), insertions)


def _find_names(treebank: Treebank, token_starts: Array) -> Bools:
    """Mask the one-word tokens that are names, and not part of a longer name."""
    is_name = treebank.columns["upos"].mask_where("PROPN".__eq__)
    if not is_name.any():
        is_name = treebank.columns["form"].mask_where(str.istitle) & (treebank.positions > 1)
    is_token = np.zeros(treebank.word_count, np.bool_)
    is_token[token_starts[:-1][np.diff(token_starts) == 1]] = True
    is_single: Bools = is_name & is_token & ~np.roll(is_name, 1) & ~np.roll(is_name, -1)
    return is_single


def _plan_insertions(
    treebank: Treebank,
    token_starts: Array,
    is_name: Bools,
    classes: list[str],
    example_count: int,
    rng: np.random.Generator,
) -> list[_Insertion]:
    columns = treebank.columns
    is_complete = treebank.count_by_sentence(treebank.heads >= 0) == treebank.lengths
    candidates = np.flatnonzero(is_complete & (treebank.lengths > 2))
    is_mark = columns["form"].mask_where(is_punctuation) & (treebank.heads > 0)
    if not (len(candidates) and is_mark.any()):
        return []
    has_ud_tags = columns["upos"].mask_where(UNIVERSAL_TAGS.__contains__).mean() > 0.9
    has_ud_labels = (
        columns["deprel"]
        .mask_where(lambda label: label.partition(":")[0] in UNIVERSAL_LABELS)
        .mean()
        > 0.9
    )
    is_symbol = columns["upos"].mask_where("SYM".__eq__) & columns["deprel"].mask_where(
        "discourse".__eq__
    )
    mark_cells = _get_typical_cells(treebank, is_mark)
    emoji_cells = _get_typical_cells(treebank, is_symbol) if is_symbol.any() else mark_cells
    if has_ud_tags and not is_symbol.any():
        emoji_cells = mark_cells | {"upos": "SYM", "feats": EMPTY}
    name_cells = _get_typical_cells(treebank, is_name) if is_name.any() else mark_cells

    insertions = []
    for token_class, position, label in _INSERTIONS:
        if token_class not in classes:
            continue
        form = PLACEHOLDERS[token_class]
        cells = (emoji_cells if token_class == EMOJI else name_cells) | {
            "form": form,
            "lemma": form if columns["lemma"].is_filled().any() else EMPTY,
            "deprel": label if has_ud_labels else mark_cells["deprel"],
        }
        for sentence in rng.choice(candidates, example_count).tolist():
            start, stop = treebank.starts[sentence : sentence + 2].tolist()
            gaps = token_starts[slice(*token_starts.searchsorted([start, stop + 1]))]
            word = int([start, rng.choice(gaps), gaps[-2], stop][position])
            if position == _BEFORE_LAST and not is_mark[word]:
                word = stop
            head = start + _find_projective_head(treebank.heads[start:stop], word - start)
            # Such tokens often come in groups.
            repeat_count = 1 + int(rng.random() < 0.25)
            insertions += [_Insertion(word, sentence, head, cells)] * repeat_count
    return sorted(insertions, key=lambda insertion: insertion[:2])


def _get_typical_cells(treebank: Treebank, words: Bools) -> dict[str, str]:
    """Return the most frequent combination of tags and label among `words`."""
    names = "upos", "xpos", "feats", "deprel"
    columns = (treebank.columns[name].select_words(np.flatnonzero(words)) for name in names)
    [(cells, _)] = Counter(zip(*map(Column.strings, columns), strict=True)).most_common(1)
    return dict(zip(names, cells, strict=True))


def _find_projective_head(heads: Array, gap: int) -> int:
    """Return the index of the highest word that can govern a word inserted at index `gap`."""
    dependents = np.arange(len(heads))
    is_spanning = (heads > 0) & ((dependents < gap) != (heads - 1 < gap))
    if not is_spanning.any():
        return int(heads.argmin())
    lengths = np.where(is_spanning, abs(heads - 1 - dependents), len(heads))
    return int(heads[lengths.argmin()]) - 1


def _insert_words(treebank: Treebank, insertions: list[_Insertion]) -> Treebank:
    """Return `treebank` with the sorted `insertions`, and with its heads renumbered."""
    if not insertions:
        return treebank
    words, sentences, new_heads = np.array([insertion[:3] for insertion in insertions]).T
    new_rows = words + np.arange(len(words))
    old_rows = np.delete(np.arange(treebank.word_count + len(words)), new_rows)
    sources = np.insert(np.arange(treebank.word_count), words, new_heads)
    lengths = treebank.lengths + np.bincount(sentences, minlength=len(treebank))
    starts = compute_offsets(lengths)

    # A head is first converted to a word index, and then back to an ID.
    old_heads = treebank.starts[treebank.sentence_indices] + treebank.heads - 1
    head_rows = old_rows[np.insert(old_heads, words, new_heads).clip(0)]
    heads = np.insert(treebank.heads, words, 1)
    heads = np.where(heads > 0, head_rows - starts[:-1].repeat(lengths) + 1, heads)

    columns = {}
    for name, column in treebank.columns.items():
        cells = [insertion.cells.get(name, EMPTY) for insertion in insertions]
        columns[name] = _set_cells(Column(column.codes[sources], column.values), new_rows, cells)
    # Comments belong to a sentence's first word, which may be a new one.
    comments = treebank.columns["comments"]
    columns["comments"] = Column(comments.codes[treebank.starts[:-1]], comments.values).scatter_to(
        starts[:-1], len(sources)
    )
    return replace(
        treebank,
        starts=starts,
        columns=columns,
        heads=heads.astype(np.int32),
        line_numbers=treebank.line_numbers[sources],
    )


def _set_cells(column: Column, rows: Array, cells: list[str]) -> Column:
    merged = Column.of([*column.values, *cells])
    codes = merged.codes[column.codes]
    codes[rows] = merged.codes[len(column.values) :]
    return Column(codes, merged.values).select_words(np.arange(len(codes)))
