"""Select and rank the sentences to draw, and compare them with gold trees."""

import heapq
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from conllu import TokenList

from pluggable_parser.core.arrays import Array
from pluggable_parser.core.files import File
from pluggable_parser.drawing.escaping import escape_to_line
from pluggable_parser.drawing.tree_view import Arc, TreeView, get_sentence_text, parse_confidence
from pluggable_parser.errors import InputError, UserError
from pluggable_parser.evaluation.alignment import NO_WORD, get_head_indices
from pluggable_parser.evaluation.gold_data import read_gold, read_predictions
from pluggable_parser.evaluation.scores import compute_correctness
from pluggable_parser.treebank.corpus import EMPTY, TREE_COLUMNS, Treebank, concatenate_treebanks
from pluggable_parser.treebank.formats.reader import Chunk, read_chunks
from pluggable_parser.treebank.formats.scanner import SentenceSpans
from pluggable_parser.treebank.formats.streams import get_file_name
from pluggable_parser.treebank.token_lists import iter_token_lists
from pluggable_parser.treebank.validation import format_problems

_MISC_COLUMN = "pdeprel"  # the CoNLL-X name of the MISC column
_COMPARED_COLUMNS = (*TREE_COLUMNS, "token")
_NO_CONFIDENCE = -1  # the expected error count of a sentence without confidences: it ranks last

_ParsedChunk = tuple[Chunk, Treebank]


@dataclass(frozen=True)
class SentenceFilter:
    """The selection options of `pparse show`.

    A sentence must satisfy each of `numbers`, `ids` and `containing` that is set. The matches are
    then ranked by `worst` or `least_confident`, and truncated to `first`.
    """

    numbers: Sequence[range] = ()
    ids: Sequence[str] = ()
    containing: str | None = None
    first: int | None = None
    worst: int | None = None
    least_confident: int | None = None

    def is_match(self, sentence: TokenList) -> bool:
        """Return whether `sentence` satisfies `ids` and `containing`."""
        return (not self.ids or sentence.metadata.get("sent_id") in self.ids) and (
            not self.containing
            or self.containing.casefold() in get_sentence_text(sentence).casefold()
        )


class _Candidate(NamedTuple):
    number: int
    sentence: TokenList
    error_count: float  # actual or expected; the ranking key


class _GoldComparison:
    """The predicted words that LAS counts as wrong, and their gold arcs."""

    def __init__(self, predicted: Treebank, gold: Treebank, scheme: str) -> None:
        alignment = read_predictions(predicted, gold)
        correctness = compute_correctness(alignment, scheme)
        self.gold = gold
        self.starts = predicted.starts
        self.predicted_indices = alignment.predicted_indices
        self.is_wrong = correctness.is_scored_prediction & ~alignment.project_to_predicted(
            correctness.arc
        )
        self.error_counts = predicted.count_by_sentence(self.is_wrong)
        self.gold_indices = np.full(predicted.word_count, NO_WORD, np.int32)
        self.gold_indices[self.predicted_indices[alignment.is_aligned]] = np.flatnonzero(
            alignment.is_aligned
        )
        self.gold_heads = get_head_indices(gold)
        self.labels = gold.columns["deprel"].map(
            lambda label: "" if label == EMPTY else escape_to_line(label)
        )

    def get_gold_arcs(self, sentence_number: int) -> dict[int, Arc]:
        """Return the gold arc of each wrong word of a sentence, by position. Both count from 1."""
        words = range(*self.starts[sentence_number - 1 : sentence_number + 1].tolist())
        return {
            position: self._get_gold_arc(words, position)
            for position, word in enumerate(words, 1)
            if self.is_wrong[word]
        }

    def _get_gold_arc(self, words: range, position: int) -> Arc:
        """Return the gold arc of the word at `position` in the predicted sentence `words`.

        A gold arc that does not join two of `words` is returned as a root arc whose label describes
        it.
        """
        word = self.gold_indices[words[position - 1]]
        if word == NO_WORD:
            return Arc(0, position, "no such word")
        head, label = self.gold_heads[word], self.labels.get_value(word)
        if head == NO_WORD:
            return Arc(0, position, label)
        if (predicted_head := int(self.predicted_indices[head])) in words:
            return Arc(words.index(predicted_head) + 1, position, label)
        form = escape_to_line(self.gold.columns["form"].get_value(head))
        return Arc(0, position, f"{label or 'dependent'} of “{form:.60}”")


def select_trees(
    file: File,
    sentence_filter: SentenceFilter,
    *,
    gold: File | None = None,
    scheme: str = "ud",
    format: str = "conll",
    encoding: str = "utf-8",
) -> Iterator[TreeView]:
    """Return the trees of `file` that `sentence_filter` selects, raising `InputError` if none.

    If `gold` is given, wrong arcs are marked, and `format` and `encoding` describe `gold`, as in
    `evaluate`. Otherwise they describe `file`.
    """
    if sentence_filter.worst and gold is None:
        raise UserError("--worst requires --gold to identify the incorrect arcs")
    if sentence_filter.worst and sentence_filter.least_confident:
        raise UserError("--worst and --least-confident are mutually exclusive")
    columns = [_MISC_COLUMN] if sentence_filter.least_confident else []
    parsed_chunks: Iterable[_ParsedChunk]
    if gold is None:
        parsed_chunks, comparison = (
            _parse_chunks(read_chunks(file, format, encoding), columns),
            None,
        )
    else:
        parsed_chunks = list(_parse_chunks(read_chunks(file), [*columns, *_COMPARED_COLUMNS]))
        predicted = concatenate_treebanks(
            (treebank for _, treebank in parsed_chunks), _COMPARED_COLUMNS
        )
        gold_treebank = read_gold(gold, _COMPARED_COLUMNS, format=format, encoding=encoding)
        comparison = _GoldComparison(predicted, gold_treebank, scheme)
    candidates: Iterable[_Candidate] = _iter_candidates(parsed_chunks, sentence_filter, comparison)
    if count := sentence_filter.worst or sentence_filter.least_confident:
        candidates = heapq.nlargest(count, candidates, key=lambda candidate: candidate.error_count)
        if candidates and candidates[0].error_count == _NO_CONFIDENCE:
            raise InputError(
                "--least-confident requires Confidence= in MISC, which `pparse parse "
                "--confidence` writes"
            )
    trees = (
        TreeView.from_sentence(
            sentence,
            _format_sentence_name(number, sentence),
            comparison.get_gold_arcs(number) if comparison else None,
        )
        for number, sentence, _ in itertools.islice(candidates, sentence_filter.first)
    )
    if (first_tree := next(trees, None)) is None:
        is_filtered = sentence_filter.numbers or sentence_filter.ids or sentence_filter.containing
        problem = "has no sentence that matches" if is_filtered else "has no sentences"
        raise InputError(f"{get_file_name(file)} {problem}")
    return itertools.chain([first_tree], trees)


def _parse_chunks(chunks: Iterable[Chunk], columns: list[str]) -> Iterator[_ParsedChunk]:
    """Yield each chunk with its treebank, raising `InputError` at the first invalid chunk."""
    for chunk in chunks:
        treebank = chunk.to_treebank(columns)
        if treebank.problems:
            raise InputError(format_problems(treebank.problems))
        yield chunk, treebank


def _iter_candidates(
    parsed_chunks: Iterable[_ParsedChunk],
    sentence_filter: SentenceFilter,
    comparison: _GoldComparison | None,
) -> Iterator[_Candidate]:
    """Yield the sentences that match `sentence_filter`; when ranking, only each chunk's top ones.

    Creating `TokenList` objects is slow, so each chunk is first filtered and sorted as arrays.
    """
    last_number = max((interval[-1] for interval in sentence_filter.numbers), default=np.inf)
    sentence_offset = 0
    for chunk, treebank in parsed_chunks:
        indices = np.arange(len(treebank))
        numbers = sentence_offset + 1 + indices
        if sentence_filter.numbers:
            in_range = [
                (interval.start <= numbers) & (numbers < interval.stop)
                for interval in sentence_filter.numbers
            ]
            indices = indices[np.any(in_range, axis=0)]
        if sentence_filter.least_confident:
            error_counts = _compute_expected_errors(treebank)
        else:
            error_counts = (
                comparison.error_counts[numbers - 1] if comparison else np.zeros(len(treebank))
            )
        count = sentence_filter.worst or sentence_filter.least_confident
        if count:
            indices = indices[np.argsort(-error_counts[indices], kind="stable")]
        matches = (
            _Candidate(int(numbers[index]), sentence, float(error_counts[index]))
            for index, sentence in zip(indices, _iter_sentences(chunk, indices), strict=True)
            if sentence_filter.is_match(sentence)
        )
        yield from itertools.islice(matches, count)
        sentence_offset += len(treebank)
        if sentence_offset >= last_number:
            return


def _iter_sentences(chunk: Chunk, indices: Array) -> Iterator[TokenList]:
    starts, stops = chunk.spans
    return iter_token_lists(replace(chunk, spans=SentenceSpans(starts[indices], stops[indices])))


def _compute_expected_errors(treebank: Treebank) -> Array:
    """Return the sum of 1 - confidence over the words of each sentence, or `_NO_CONFIDENCE`."""
    misc = treebank.columns[_MISC_COLUMN]
    confidence = np.array([parse_confidence(cell) for cell in misc.values], float)[misc.codes]
    has_confidence = ~np.isnan(confidence)
    sums = np.bincount(
        treebank.sentence_indices[has_confidence], 1 - confidence[has_confidence], len(treebank)
    )
    # Without rounding, the order of the additions would break ties.
    return np.where(treebank.count_by_sentence(has_confidence) > 0, sums.round(9), _NO_CONFIDENCE)


def _format_sentence_name(number: int, sentence: TokenList) -> str:
    sentence_id = sentence.metadata.get("sent_id")
    return f"Sentence {number} ({sentence_id})" if sentence_id else f"Sentence {number}"
