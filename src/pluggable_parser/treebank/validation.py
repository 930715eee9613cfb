"""Find invalid sentences, and reject or skip them."""

import logging
from collections.abc import ItemsView, Mapping, Sequence

import numpy as np

from pluggable_parser.core.arrays import Array, Bools
from pluggable_parser.errors import InputError
from pluggable_parser.treebank.corpus import (
    INVALID_HEAD,
    MAX_SENTENCE_WORDS,
    NO_HEAD,
    Problem,
    Treebank,
)
from pluggable_parser.treebank.trees import find_cycles

_MAX_REPORTED_PROBLEMS = 10

logger = logging.getLogger(__name__)


def find_input_problems(treebank: Treebank, max_words: int = MAX_SENTENCE_WORDS) -> list[Problem]:
    """Return the problems that prevent parsing: malformed lines, or over `max_words` words."""
    problems = list(treebank.problems)
    for sentence_index in np.flatnonzero(treebank.lengths > max_words):
        message = (
            f"a sentence of {treebank.lengths[sentence_index]:,} words; the limit is {max_words:,}"
        )
        problems.append(treebank.make_problem(treebank.starts[sentence_index], message))
    return sorted(problems, key=lambda problem: problem.sentence)


def find_invalid_heads(treebank: Treebank) -> list[Problem]:
    """Return a problem for each HEAD in `treebank` that is not blank, 0 or a valid word ID."""
    is_out_of_range = treebank.heads > treebank.lengths[treebank.sentence_indices]
    return [
        *_make_problems(
            treebank, treebank.heads == INVALID_HEAD, "the HEAD of word {id} is not a word number"
        ),
        *_make_problems(
            treebank, is_out_of_range, "HEAD {head} is out of range in a sentence of {length} words"
        ),
    ]


def find_head_problems(treebank: Treebank) -> list[Problem]:
    """Return the invalid heads and the cycles in `treebank`. A blank HEAD is allowed."""
    heads, lengths = treebank.heads, treebank.lengths[treebank.sentence_indices]
    valid_heads = np.where((heads < 0) | (heads > lengths), np.int32(0), heads)
    is_cycle_start = _mask_cycle_starts(treebank, find_cycles(treebank.starts, valid_heads))
    cycle_template = "a cycle: word {id} has HEAD {head}, whose heads lead back to it"
    return find_invalid_heads(treebank) + _make_problems(treebank, is_cycle_start, cycle_template)


def find_tree_problems(treebank: Treebank, max_words: int = MAX_SENTENCE_WORDS) -> list[Problem]:
    """Return the problems that prevent using `treebank` as training or gold data.

    Blank heads and labels are allowed.
    """
    problems = [*find_input_problems(treebank, max_words), *find_head_problems(treebank)]
    return sorted(problems, key=lambda problem: problem.sentence)


def select_valid_sentences(
    treebank: Treebank, problems: Sequence[Problem], skip_invalid: bool
) -> Array:
    """Return the indices of sentences without `problems`; raise on any unless `skip_invalid`."""
    if problems and not skip_invalid:
        hint = "Correct the input, or skip invalid sentences with --skip-invalid."
        raise InputError(f"{format_problems(problems)}\n{hint}")
    return np.setdiff1d(np.arange(len(treebank)), [problem.sentence for problem in problems])


def report_skipped(problems: Sequence[Problem]) -> None:
    """Log one warning for each sentence in `problems`, with its first problem."""
    first_problems: dict[int, Problem] = {}
    for problem in problems:
        first_problems.setdefault(problem.sentence, problem)
    for problem in first_problems.values():
        logger.warning("Skipped a sentence: %s", problem)


def filter_valid_trees(
    treebank: Treebank, max_words: int = MAX_SENTENCE_WORDS, skip_invalid: bool = False
) -> Treebank:
    """Return the sentences of `treebank` to train on, or raise `InputError` if there are none."""
    if treebank.problems or (treebank.heads != NO_HEAD).any():
        problems = find_tree_problems(treebank, max_words)
        valid_indices = select_valid_sentences(treebank, problems, skip_invalid)
        report_skipped(problems)
        trees = treebank.select_sentences(valid_indices) if problems else treebank
        if (trees.heads != NO_HEAD).any():
            return trees
        message = (
            "every sentence that has heads was skipped"
            if len(valid_indices)
            else "every sentence was skipped"
        )
    else:
        message = "the HEAD column is empty" if len(treebank) else "there are no sentences"
    name = ", ".join(filter(None, treebank.files.values)) or "the input"
    raise InputError(f"{name} has no trees to learn from: {message}")


def reject_data_frame(argument: object) -> None:
    """Raise `InputError` if `argument` is a DataFrame, whose column names would become words."""
    if hasattr(argument, "columns") and hasattr(argument, "to_dict"):
        raise InputError(
            "a DataFrame cannot be read directly. With one row per word, and columns such as "
            "'form' and 'upos', one sentence is frame.to_dict('records'), and many are "
            "[rows.to_dict('records') for _, rows in frame.groupby('sentence', sort=False)]"
        )


def reject_mapping(argument: object, name: str) -> None:
    """Raise `InputError` if `argument` is a mapping, whose keys would be read as the input."""
    reject_data_frame(argument)
    if isinstance(argument, Mapping | ItemsView):
        raise InputError(
            f"{name} must be a list or another iterable, not a mapping ({type(argument).__name__})"
            ", whose keys would be read as input. Pass the mapping's .values()"
        )


def format_problems(problems: Sequence[Problem]) -> str:
    """Return one line for each of the first `problems`, and the number of omitted ones."""
    lines = [str(problem) for problem in problems[:_MAX_REPORTED_PROBLEMS]]
    if len(problems) > len(lines):
        lines.append(f"... and {len(problems) - len(lines):,} more; `pparse check` lists them all")
    return "\n".join(lines)


def _mask_cycle_starts(treebank: Treebank, is_on_cycle: Bools) -> Bools:
    """Return a mask of the first word of each cycle in `is_on_cycle`."""
    is_start = is_on_cycle.copy()
    for word_index in np.flatnonzero(is_on_cycle).tolist():
        if is_start[word_index]:
            offset = treebank.starts[treebank.sentence_indices[word_index]] - 1
            ancestor_index = word_index
            while (ancestor_index := offset + treebank.heads[ancestor_index]) != word_index:
                is_start[ancestor_index] = False
    return is_start


def _make_problems(treebank: Treebank, is_invalid: Bools, template: str) -> list[Problem]:
    """Return a problem for each word in `is_invalid`, except in sentences with malformed lines."""
    malformed_sentences = {problem.sentence for problem in treebank.problems}
    problems = []
    for word_index in np.flatnonzero(is_invalid).tolist():
        sentence_index = treebank.sentence_indices[word_index]
        if sentence_index not in malformed_sentences:
            head, length = treebank.heads[word_index], treebank.lengths[sentence_index]
            message = template.format(id=treebank.positions[word_index], head=head, length=length)
            problems.append(treebank.make_problem(word_index, message))
    return problems
