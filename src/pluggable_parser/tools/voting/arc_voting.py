"""Count the votes for each arc, and find the highest-scoring tree (Sagae and Lavie 2006)."""

from collections.abc import Sequence

import numpy as np

from pluggable_parser.core.arrays import Array
from pluggable_parser.errors import InputError
from pluggable_parser.tools.voting.spanning_tree import find_maximum_spanning_trees
from pluggable_parser.treebank.corpus import Annotation, Arcs, Column, Treebank, concatenate_columns
from pluggable_parser.treebank.validation import find_tree_problems, format_problems

_TIE_BREAK = 1e-6  # in favour of the earlier parse
# A head is likelier to be correct if the parses that agree on it agree on the label too.
_LABEL_WEIGHT = 0.25


def vote_on_arcs(parses: Sequence[Treebank], weights: Array, confidence: bool) -> Annotation:
    """Return the tree with the most votes for each sentence of `parses`.

    `weights` has one entry per parse and sums to 1. A parse casts no vote for a word to which it
    gives no head. If `confidence` is true, the result has each arc's share of the votes.
    """
    first_parse, words = parses[0], np.arange(parses[0].word_count)
    for parse in parses:
        _check_same_words(first_parse, parse)
    heads = np.column_stack([parse.heads for parse in parses])
    label_column = concatenate_columns([parse.columns["deprel"] for parse in parses])
    labels = label_column.codes.reshape(len(parses), -1).T
    has_head = heads >= 0
    for word in np.flatnonzero(~has_head.any(axis=1))[:1].tolist():
        raise InputError(
            f"{first_parse.get_location(word)}: HEAD is missing for this word in every parse"
        )

    # [word, parse]: the total weight of the parses with the same head, arc or label as this one.
    head_votes, arc_votes, label_votes = np.zeros((3, *heads.shape))
    for voter, weight in enumerate(weights * (1 + _TIE_BREAK * np.arange(len(parses))[::-1])):
        has_same_head = (heads == heads[:, [voter]]) & has_head
        has_same_label = (labels == labels[:, [voter]]) & has_head[:, [voter]]
        head_votes += weight * has_same_head
        arc_votes += weight * (has_same_head & has_same_label)
        label_votes += weight * has_same_label
    scores = head_votes + _LABEL_WEIGHT * arc_votes + _LABEL_WEIGHT**2 * label_votes

    root_counts = np.column_stack(
        [first_parse.count_by_sentence(parse.heads == 0) for parse in parses]
    )
    single_root = (root_counts <= 1) @ weights >= 0.5 - _TIE_BREAK
    # A root arc that costs more than all the other arcs can score is chosen only once.
    root_cost = (2 * first_parse.lengths * single_root)[first_parse.sentence_indices]
    scores = np.where(has_head, scores - root_cost[:, None] * (heads == 0), -np.inf)
    # The last candidate is the root, so that there is always a tree.
    candidates = np.column_stack([heads.clip(0), np.zeros_like(first_parse.heads)])
    fallback_scores = -root_cost - 2.0 * first_parse.lengths[first_parse.sentence_indices]
    winners = find_maximum_spanning_trees(
        first_parse.starts, candidates, np.column_stack([scores, fallback_scores])
    )
    for word in np.flatnonzero(winners == len(parses))[:1].tolist():
        raise InputError(
            f"{first_parse.get_location(word)}: "
            "the arcs of the parses do not contain a spanning tree"
        )
    arcs = Arcs(heads[words, winners], Column(labels[words, winners], label_column.values))
    return Annotation({}, arcs, arc_votes[words, winners].clip(0, 1) if confidence else None, {})


def _check_same_words(first_parse: Treebank, other_parse: Treebank) -> None:
    """Raise `InputError` unless `other_parse` has trees over the same words as `first_parse`."""
    if problems := find_tree_problems(other_parse):
        raise InputError(format_problems(problems))
    forms, word_count = (
        first_parse.columns["form"],
        min(first_parse.word_count, other_parse.word_count),
    )
    is_mismatch = (
        other_parse.columns["form"].get_codes_in(forms)[:word_count] != forms.codes[:word_count]
    )
    is_mismatch |= first_parse.positions[:word_count] != other_parse.positions[:word_count]
    if is_mismatch.any() or first_parse.word_count != other_parse.word_count:
        word = int(is_mismatch.argmax()) if is_mismatch.any() else word_count - 1
        descriptions = (
            f"{parse.get_location(word)} has word {parse.positions[word]}, "
            f"{parse.columns['form'].get_value(word)!r}"
            for parse in (first_parse, other_parse)
        )
        raise InputError(
            f"the parses must have the same sentences and words: {', but '.join(descriptions)}"
        )
