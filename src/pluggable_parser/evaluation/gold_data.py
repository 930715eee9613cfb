"""Read gold trees and predictions and align them, either whole or in chunks."""

import os
import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pluggable_parser.errors import InputError
from pluggable_parser.evaluation.alignment import (
    Alignment,
    SentenceCountPair,
    align_treebanks,
    find_last_common_boundary,
)
from pluggable_parser.treebank.corpus import (
    EMPTY,
    NO_HEAD,
    WORD_COLUMNS,
    Column,
    Treebank,
    concatenate_treebanks,
)
from pluggable_parser.treebank.sentence_queue import SentenceQueue
from pluggable_parser.treebank.sources import Source, iter_treebank_chunks, read_treebank
from pluggable_parser.treebank.validation import (
    find_invalid_heads,
    find_tree_problems,
    format_problems,
)

SCORED_COLUMNS = (*WORD_COLUMNS, "deprel", "token")

_CHUNK_SENTENCE_COUNT = 12_000


def read_gold(
    source: Source,
    columns: tuple[str, ...] = SCORED_COLUMNS,
    *,
    format: str = "conll",
    encoding: str = "utf-8",
) -> Treebank:
    """Read `columns` of `source`, raising `InputError` unless it holds valid (partial) trees."""
    gold = read_treebank(source, columns, format=format, encoding=encoding)
    _check_trees(gold)
    _check_has_trees(gold.slice_sentences(0, 1), bool((gold.heads != NO_HEAD).any()))
    return gold


def _check_trees(gold: Treebank) -> None:
    if problems := find_tree_problems(gold):
        raise InputError(f"the gold data contains invalid trees:\n{format_problems(problems)}")


def _check_has_trees(first_sentence: Treebank, has_heads: bool) -> None:
    if not len(first_sentence):
        raise InputError("the gold data has no sentences to score against")
    if not has_heads:
        raise InputError(
            f"the gold data has no trees: {first_sentence.get_location(0)}: word 1 has no HEAD, "
            "and neither has any other word"
        )


def iter_alignments(gold: Source, predicted: Source) -> Iterator[Alignment]:
    """Yield the alignment of two UTF-8 CoNLL sources in chunks, so that memory use is constant.

    Each chunk ends at a sentence boundary that `gold` and `predicted` share.
    """
    queues = [
        SentenceQueue(
            map(
                with_scored_columns, iter_treebank_chunks(source, SCORED_COLUMNS, "conll", "utf-8")
            ),
            SCORED_COLUMNS,
        )
        for source in (gold, predicted)
    ]
    first_sentence = queues[0].peek(1)
    has_heads = False
    consumed_counts = (0, 0)
    chunk_size = _CHUNK_SENTENCE_COUNT
    while True:
        # Leave a sentence for the last chunk, so that an error can say where each file ends.
        is_last = not all(queue.has_sentences(chunk_size + 1) for queue in queues)
        gold_chunk, predicted_chunk = (
            queue.peek(sys.maxsize if is_last else chunk_size) for queue in queues
        )
        _check_trees(gold_chunk)
        has_heads |= bool((gold_chunk.heads != NO_HEAD).any())
        if is_last:
            _check_has_trees(first_sentence, has_heads)
            yield _validate_and_align(
                gold_chunk,
                predicted_chunk,
                (consumed_counts[0] + len(gold_chunk), consumed_counts[1] + len(predicted_chunk)),
            )
            return
        # Unreadable sentences have no text to align by, so they are paired with gold ones by index.
        unreadable_sentences = [problem.sentence for problem in predicted_chunk.problems]
        is_synchronized = (
            unreadable_sentences
            and np.delete(gold_chunk.lengths == predicted_chunk.lengths, unreadable_sentences).all()
        )
        sizes = (
            (chunk_size, chunk_size)
            if is_synchronized
            else find_last_common_boundary(gold_chunk, predicted_chunk)
        )
        if all(sizes):
            yield _validate_and_align(
                gold_chunk.slice_sentences(0, sizes[0]),
                predicted_chunk.slice_sentences(0, sizes[1]),
            )
            for queue, size in zip(queues, sizes, strict=True):
                queue.skip_sentences(size)
            consumed_counts, chunk_size = (
                (consumed_counts[0] + sizes[0], consumed_counts[1] + sizes[1]),
                _CHUNK_SENTENCE_COUNT,
            )
        else:
            chunk_size *= 2  # no shared sentence boundary yet


def read_predictions(
    source: Source, gold: Treebank, *, format: str = "conll", encoding: str = "utf-8"
) -> Alignment:
    """Read predicted trees from `source` and align them with `gold`.

    The source is read as UTF-8 CoNLL, which `parse` writes. If that fails, it is read again with
    the `format` and `encoding` of the gold file. A misreading cannot go unnoticed, because the text
    must equal that of `gold`. Words with no head are scored as wrong.
    """
    try:
        return _validate_and_align(gold, read_treebank(source, SCORED_COLUMNS))
    except InputError:
        can_reread = isinstance(source, str | os.PathLike) and os.path.isfile(source)
        if not can_reread or (format, encoding) == ("conll", "utf-8"):
            raise
    predicted = read_treebank(source, SCORED_COLUMNS, format=format, encoding=encoding)
    return _validate_and_align(gold, predicted)


def _validate_and_align(
    gold: Treebank, predicted: Treebank, sentence_counts: SentenceCountPair | None = None
) -> Alignment:
    """Validate the heads of `predicted` and align it with `gold`."""
    # A sentence that `parse --skip-invalid` copied has no heads, and still has its invalid lines.
    has_heads = predicted.count_by_sentence(predicted.heads >= 0) > 0
    unreadable_sentences = [
        problem for problem in predicted.problems if has_heads[problem.sentence]
    ]
    if problems := unreadable_sentences or find_invalid_heads(predicted):
        raise InputError(format_problems(problems))
    gold, predicted = with_scored_columns(gold), with_scored_columns(predicted)
    read_problems = predicted.problems
    if read_problems and len(predicted) == len(gold):
        predicted = _substitute_gold_words(
            predicted, gold, [problem.sentence for problem in read_problems]
        )
    try:
        return align_treebanks(gold, predicted, sentence_counts)
    except InputError as error:
        if not read_problems:
            raise
        cause = f"Lines that could not be read may be the cause:\n{format_problems(read_problems)}"
        raise InputError(f"{error}\n{cause}") from None


def with_scored_columns(treebank: Treebank) -> Treebank:
    """Return `treebank` with a blank column for each of `SCORED_COLUMNS` that it lacks."""
    blank = Column(np.zeros(treebank.word_count, np.int32), [EMPTY])
    return replace(treebank, columns=dict.fromkeys(SCORED_COLUMNS, blank) | treebank.columns)


def _substitute_gold_words(
    predicted: Treebank, gold: Treebank, sentence_indices: list[int]
) -> Treebank:
    """Replace the unreadable sentences at `sentence_indices` with the gold words, without arcs."""
    unreadable_sentences = np.unique(sentence_indices)
    gold_trees = gold.select_sentences(unreadable_sentences)
    columns = {name: gold_trees.columns[name] for name in ("form", "token")}
    unparsed_trees = replace(
        gold_trees, columns=columns, heads=np.full_like(gold_trees.heads, NO_HEAD)
    )
    order = np.arange(len(predicted))
    order[unreadable_sentences] = len(predicted) + np.arange(len(unreadable_sentences))
    return concatenate_treebanks(
        [predicted, with_scored_columns(unparsed_trees)], SCORED_COLUMNS
    ).select_sentences(order)
