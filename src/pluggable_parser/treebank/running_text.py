"""Detokenise a treebank: reconstruct the raw text from its tokens."""

import itertools
import re
from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Array, Bools
from pluggable_parser.treebank.corpus import EMPTY, Treebank
from pluggable_parser.treebank.tokens import find_token_starts, get_token_forms

_MISC_COLUMN = "pdeprel"  # the column's name in CoNLL-X
_TEXT_COMMENT = re.compile(r"^#\s*text\s*=(.*)", re.MULTILINE)


class TokenSpacing(NamedTuple):
    """The tokens of a treebank, and the boundary that follows each token."""

    token_starts: Array  # the result of `find_token_starts`
    tokens: list[str]
    no_space_after: Bools
    ends_sentence: Bools
    ends_paragraph: Bools


def infer_spacing(treebank: Treebank) -> TokenSpacing:
    """Infer the token spacing of `treebank` from `SpaceAfter=No` and the `# text` comments."""
    token_starts = find_token_starts(treebank)
    tokens = [
        " ".join(token.split()) or EMPTY
        for token in get_token_forms(treebank, token_starts).strings()
    ]
    ends_sentence = np.isin(token_starts[1:], treebank.starts)
    multiwords, comments = treebank.columns["token"], treebank.columns["comments"]
    misc = treebank.columns[_MISC_COLUMN].with_cells(multiwords, multiwords.is_filled())
    no_space_after = misc.mask_where(lambda cell: "SpaceAfter=No" in cell)[token_starts[:-1]]
    sentence_offsets = np.append(0, np.flatnonzero(ends_sentence) + 1).tolist()
    for start, stop in itertools.pairwise(sentence_offsets):
        if (text := _TEXT_COMMENT.search(comments.get_value(token_starts[start]))) and (
            spacing_from_text := _infer_no_space_after(text[1], tokens[start:stop])
        ):
            no_space_after[start : stop - 1] |= spacing_from_text
    ends_paragraph = np.roll(comments.mask_where(_starts_paragraph)[token_starts[:-1]], -1)
    return TokenSpacing(token_starts, tokens, no_space_after, ends_sentence, ends_paragraph)


def interleave_whitespace(
    tokens: list[str], no_space_after: Bools, ends_paragraph: Bools
) -> list[str]:
    """Return `tokens`, each followed by its trailing whitespace, which may be empty."""
    separators = np.where(ends_paragraph, "\n\n", np.where(no_space_after, "", " ")).tolist()
    return [part for pair in zip(tokens, separators, strict=True) for part in pair]


def to_raw_text(treebank: Treebank) -> str:
    """Return the text of `treebank`. Only paragraph boundaries are marked, by a blank line."""
    spacing = infer_spacing(treebank)
    return "".join(
        interleave_whitespace(spacing.tokens, spacing.no_space_after, spacing.ends_paragraph)
    ).rstrip()


def _starts_paragraph(comments: str) -> bool:
    return "# newpar" in comments or "# newdoc" in comments


def _infer_no_space_after(text: str, tokens: list[str]) -> list[bool] | None:
    """Return the no-space flag of each token but the last, or `None` if `text` does not match."""
    text, offset, no_space_after = " ".join(text.split()), 0, []
    for token in tokens:
        if not text.startswith(token, offset):
            return None
        no_space_after.append(not text.startswith(" ", offset + len(token)))
        offset += len(token) + (not no_space_after[-1])
    return no_space_after[:-1]
