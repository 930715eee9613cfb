"""Two additional treebank columns that describe the source text of CoNLL-U words.

`token` is blank except on the first word of a multiword token, where it has the token's word
count, form and MISC, separated by tabs. `comments` is blank except on the first word of a
sentence, where it has the sentence's comment lines.
"""

import unicodedata
from collections.abc import Iterable

import numpy as np

from pluggable_parser.core.arrays import Array
from pluggable_parser.treebank.corpus import EMPTY, Column, Treebank

TOKEN_COLUMNS = ("token", "comments")


def make_sparse_column(word_count: int, cells: Iterable[tuple[int, str]]) -> Column:
    """Return a column of `word_count` blanks, except for the (word index, value) pairs `cells`."""
    cells_by_word = {word_index: cell for word_index, cell in cells if word_index < word_count}
    distinct_cells, codes = (
        Column.of([EMPTY, *cells_by_word.values()]),
        np.zeros(word_count, np.int32),
    )
    codes[list(cells_by_word)] = distinct_cells.codes[1:]
    return Column(codes, distinct_cells.values)


def format_token_cell(id: str, form: str, misc: str) -> str:
    """Return the `token` cell of a multiword token whose `id` is a range such as `1-2`."""
    first_id, last_id = map(int, id.split("-"))
    return f"{last_id - first_id + 1}\t{form.strip(' ')}\t{misc}"


def find_token_starts(treebank: Treebank) -> Array:
    """Return the first word index of each token in `treebank`, followed by the word count.

    A multiword token is truncated at the end of its sentence and at the next multiword token.
    """
    tokens, word_indices = treebank.columns["token"], np.arange(treebank.word_count)
    token_lengths = [1 if cell == EMPTY else int(cell.partition("\t")[0]) for cell in tokens.values]
    is_explicit_start = tokens.is_filled() | (treebank.positions == 1)
    previous_start = np.maximum.accumulate(np.where(is_explicit_start, word_indices, 0))
    is_start = is_explicit_start | (
        word_indices - previous_start
        >= np.array(token_lengths, np.int64)[tokens.codes[previous_start]]
    )
    return np.append(np.flatnonzero(is_start), treebank.word_count)


def get_token_forms(treebank: Treebank, token_starts: Array) -> Column:
    """Return the form of each token. `token_starts` is the result of `find_token_starts`."""
    tokens, forms = treebank.columns["token"], treebank.columns["form"]
    multiword_forms = tokens.map(lambda cell: cell if cell == EMPTY else cell.split("\t")[1])
    cells = forms.with_cells(multiword_forms, tokens.is_filled())
    return Column(cells.codes[token_starts[:-1]], cells.values)


def is_punctuation(form: str) -> bool:
    """Return whether every character of `form` is in a Unicode punctuation category."""
    return all(unicodedata.category(character).startswith("P") for character in form)
