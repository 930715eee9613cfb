"""Find the words whose annotation describes a corrected spelling, and not their own form."""

import re

import numpy as np

from pluggable_parser.core.arrays import Bools
from pluggable_parser.treebank.corpus import Column, Treebank

_CORRECT_FORM = re.compile(r"(?:^|\|)CorrectForm=([^|]*)")
# A rarer misspelling, such as "wits" for "wit's", may be a correct word that training lacks.
_MIN_MISSPELLING_COUNT = 3
_MIN_BIGRAM_COUNT = 2


def find_misspelled_words(treebank: Treebank) -> Bools:
    """Return a mask of the words with `Typo=Yes` or a `CorrectForm`, or in a `goeswith` arc."""
    columns = treebank.columns
    is_misspelled = columns["feats"].mask_where(has_typo_feature)
    is_misspelled |= columns["misc"].mask_where(lambda cell: bool(_CORRECT_FORM.search(cell)))
    is_fragment = columns["deprel"].mask_where(lambda label: label.partition(":")[0] == "goeswith")
    fragments = np.flatnonzero(is_fragment & (treebank.heads > 0))
    is_misspelled[fragments - treebank.positions[fragments] + treebank.heads[fragments]] = True
    return is_misspelled | is_fragment


def find_corrected_lemmas(treebank: Treebank) -> Bools:
    """Return a mask of the words whose lemma belongs to other text than their form.

    A word that only lacks punctuation, as "nt" for "n't" does, has its own lemma.
    """
    is_corrected = find_misspelled_words(treebank)
    forms, misc = treebank.columns["form"], treebank.columns["misc"]
    for word in np.flatnonzero(is_corrected).tolist():
        if correction := _CORRECT_FORM.search(misc.get_value(word)):
            letters = "".join(filter(str.isalnum, correction[1]))
            is_corrected[word] = letters.lower() != forms.get_value(word).lower()
    return is_corrected


def select_expansion_examples(tokens: Column, is_misspelled: Bools) -> Bools:
    """Return a mask of the `tokens` whose division into words is to be learned.

    A misspelled token is selected only if it is frequent and never correctly spelled text: alone
    ("dont"), or together with the next token ("its a").
    """
    bigrams = tokens.codes * np.int64(len(tokens.values)) + np.roll(tokens.codes, -1)
    is_example = ~is_misspelled
    for keys, min_count in (tokens.codes, _MIN_MISSPELLING_COUNT), (bigrams, _MIN_BIGRAM_COUNT):
        _, codes, counts = np.unique(keys, return_inverse=True, return_counts=True)
        is_example |= (counts[codes] >= min_count) & ~np.isin(codes, codes[~is_misspelled])
    return is_example


def has_typo_feature(feats: str) -> bool:
    return "Typo=Yes" in feats.split("|")
