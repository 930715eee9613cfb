"""The kernel that aligns the words of two tokenisations, by the rules of the CoNLL 2018 task.

Two ordinary words are aligned if they cover the same characters. The words of a multiword token
have no characters of their own, so they are aligned by a longest common subsequence of their forms.
"""

from typing import NamedTuple

from pluggable_parser.core.arrays import Bools, Ints
from pluggable_parser.kernels import helper, kernel


class WordSpans(NamedTuple):
    """The words of one tokenisation. Each array is indexed by word."""

    start: Ints  # the character offset of the word's token
    stop: Ints
    in_multiword: Bools  # such a token must cover at least one character
    form: Ints  # a code that both tokenisations share


@kernel
def match_words(
    gold: WordSpans, predicted: WordSpans, scratch: Ints, predicted_indices: Ints
) -> int:
    """Write the index of each gold word's aligned word to `predicted_indices`, and return -1.

    If a span of multiword tokens is too long for `scratch`, return its first gold word instead.
    """
    gold_index = predicted_index = 0
    while gold_index < len(gold.form) and predicted_index < len(predicted.form):
        if gold.in_multiword[gold_index] or predicted.in_multiword[predicted_index]:
            gold_start, predicted_start, gold_index, predicted_index = _find_multiword_span(
                gold, predicted, gold_index, predicted_index
            )
            gold_forms = gold.form[gold_start:gold_index]
            predicted_forms = predicted.form[predicted_start:predicted_index]
            if (len(gold_forms) + 1) * (len(predicted_forms) + 1) > len(scratch):
                return gold_start
            span_indices = predicted_indices[gold_start:gold_index]
            _match_forms(gold_forms, predicted_forms, predicted_start, scratch, span_indices)
        elif (
            gold.start[gold_index] == predicted.start[predicted_index]
            and gold.stop[gold_index] == predicted.stop[predicted_index]
        ):
            predicted_indices[gold_index] = predicted_index
            gold_index, predicted_index = gold_index + 1, predicted_index + 1
        elif (
            gold.start[gold_index] > predicted.start[predicted_index]
            or predicted.start[predicted_index] == predicted.stop[predicted_index]
        ):
            predicted_index += 1  # the predicted word starts earlier, or is only whitespace
        else:
            gold_index += 1
    return -1


@helper
def _find_multiword_span(
    gold: WordSpans, predicted: WordSpans, gold_index: int, predicted_index: int
) -> tuple[int, int, int, int]:
    """Find the shortest span, from the given words, that splits no multiword token on either side.

    Return its gold and predicted start indices, then its gold and predicted stop indices.
    """
    stop = (
        gold.stop[gold_index] if gold.in_multiword[gold_index] else predicted.stop[predicted_index]
    )
    # An ordinary word that starts before the multiword token is not part of the span.
    if (
        not predicted.in_multiword[predicted_index]
        and predicted.start[predicted_index] < gold.start[gold_index]
    ):
        predicted_index += 1
    elif (
        not gold.in_multiword[gold_index]
        and gold.start[gold_index] < predicted.start[predicted_index]
    ):
        gold_index += 1
    gold_start, predicted_start = gold_index, predicted_index
    while _is_before(gold, gold_index, stop) or _is_before(predicted, predicted_index, stop):
        if predicted_index == len(predicted.form) or (
            gold_index < len(gold.form)
            and gold.start[gold_index] <= predicted.start[predicted_index]
        ):
            stop = _extend_stop(gold, gold_index, stop)
            gold_index += 1
        else:
            stop = _extend_stop(predicted, predicted_index, stop)
            predicted_index += 1
    return gold_start, predicted_start, gold_index, predicted_index


@helper
def _is_before(words: WordSpans, word: int, stop: int) -> bool:
    """Return whether `word` belongs to a span that ends at the character offset `stop`."""
    if word == len(words.form):
        return False
    return bool(words.start[word] < stop if words.in_multiword[word] else words.stop[word] <= stop)


@helper
def _extend_stop(words: WordSpans, word: int, stop: int) -> int:
    """Return `stop`, extended to the end of the token of `word` if that is a multiword token."""
    new_stop: int = max(stop, words.stop[word]) if words.in_multiword[word] else stop
    return new_stop


@helper
def _match_forms(
    gold: Ints, predicted: Ints, predicted_offset: int, lcs_lengths: Ints, predicted_indices: Ints
) -> None:
    """Align the form codes `gold` and `predicted` by their longest common subsequence (LCS).

    `lcs_lengths[i * width + j]` is filled with the length of the LCS of `gold[i:]` and
    `predicted[j:]`. `predicted_offset` is the word index of `predicted[0]`.
    """
    width = len(predicted) + 1
    for gold_index in range(len(gold), -1, -1):
        for predicted_index in range(len(predicted), -1, -1):
            cell = gold_index * width + predicted_index
            if gold_index == len(gold) or predicted_index == len(predicted):
                lcs_lengths[cell] = 0
            elif gold[gold_index] == predicted[predicted_index]:
                lcs_lengths[cell] = lcs_lengths[cell + width + 1] + 1
            else:
                lcs_lengths[cell] = max(lcs_lengths[cell + width], lcs_lengths[cell + 1])
    gold_index = predicted_index = 0
    while gold_index < len(gold) and predicted_index < len(predicted):
        if gold[gold_index] == predicted[predicted_index]:
            predicted_indices[gold_index] = predicted_offset + predicted_index
            gold_index, predicted_index = gold_index + 1, predicted_index + 1
        elif (
            lcs_lengths[(gold_index + 1) * width + predicted_index]
            >= lcs_lengths[gold_index * width + predicted_index + 1]
        ):
            gold_index += 1
        else:
            predicted_index += 1
