"""The stage that gives all later stages one normalised view of each form."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np

from pluggable_parser.core.arrays import SerializedState
from pluggable_parser.stages.options import ParseOptions
from pluggable_parser.stages.stage import Stage
from pluggable_parser.stages.text.character_normalization import (
    CharacterNormalizer,
    remove_typography,
)
from pluggable_parser.stages.text.token_classes import PLACEHOLDERS, classify_tokens, is_placeholder
from pluggable_parser.stages.text.truecasing import Truecaser
from pluggable_parser.treebank.corpus import EMPTY, Column, Treebank

# The column of each word's lemma, if the lemmatiser leaves its normalised form unchanged.
IDENTITY_LEMMA = "identity_lemma"


@dataclass(frozen=True)
class FormNormalizer(Stage):
    """Folds characters, restores case, and replaces class tokens with placeholders.

    It does not list `form` in `fills`, so the output has the original forms.
    """

    reads = ("form",)
    fills = ()

    characters: CharacterNormalizer
    truecaser: Truecaser
    lemma_characters: str  # those that are folded in forms, but that the treebank's lemmas retain

    @classmethod
    def fit(cls, treebank: Treebank) -> Self:
        """Learn the typography and the usual case of words from `treebank`."""
        forms, lemmas = treebank.columns["form"], treebank.columns["lemma"]
        characters = CharacterNormalizer.from_words(forms.strings())
        folded = Column(forms.codes, characters.normalize_characters(forms.values))
        balance = Counter[str]()
        for word in np.flatnonzero(forms.mask_where(characters.is_folded)).tolist():
            for character in filter(characters.is_folded, remove_typography(forms.get_value(word))):
                balance[character] += 1 if character in lemmas.get_value(word) else -1
        truecaser = Truecaser.from_sentences(folded, treebank.starts)
        return cls(characters, truecaser, "".join(sorted(+balance)))

    @property
    def is_fork_safe(self) -> bool:
        return True

    def annotate(self, treebank: Treebank, options: ParseOptions) -> Treebank:
        return self.normalize_forms(treebank)

    def normalize_forms(self, treebank: Treebank) -> Treebank:
        """Return `treebank` with normalised forms, and with the column `IDENTITY_LEMMA`."""
        codes, originals = treebank.columns["form"]
        values = self.characters.normalize_characters(originals)
        identity_lemmas = {
            index: remove_typography(original)
            for index, original in enumerate(originals if self.lemma_characters else ())
            if not original.isalnum() and not set(original).isdisjoint(self.lemma_characters)
        }
        classes = classify_tokens(values)
        for index, token_class in classes.items():
            identity_lemmas[index], values[index] = values[index], PLACEHOLDERS[token_class]
        recased = self.truecaser.restore_case(Column(codes, values), treebank.starts)
        has_class = np.isin(codes, list(classes))
        distinct = Column.of(recased.values)
        forms = Column(distinct.codes[np.where(has_class, codes, recased.codes)], distinct.values)
        lemma_codes = np.zeros(len(values), np.int32)
        lemmas = Column.of([EMPTY, *identity_lemmas.values()])
        lemma_codes[list(identity_lemmas)] = lemmas.codes[1:]
        return treebank.with_columns(
            form=forms, **{IDENTITY_LEMMA: Column(lemma_codes[codes], lemmas.values)}
        )

    def normalize_training_data(self, treebank: Treebank) -> Treebank:
        """Like `normalize_forms`, but also fold the lemmas that retain their form's typography."""
        lemmas = treebank.columns["lemma"]
        folded = Column(lemmas.codes, self.characters.normalize_characters(lemmas.values))
        is_folded = ~treebank.columns["form"].mask_where(set(self.lemma_characters).isdisjoint)
        return self.normalize_forms(treebank).with_columns(
            lemma=lemmas.with_cells(folded, is_folded)
        )

    def stored(self) -> SerializedState:
        return {
            "alphabet": self.characters.stored(),
            "truecaser": self.truecaser.stored(),
            "lemma_characters": self.lemma_characters,
        }

    @classmethod
    def restore(cls, stored: SerializedState, trusted: Collection[str]) -> Self:
        return cls(
            CharacterNormalizer.restore(stored["alphabet"]),
            Truecaser.restore(stored["truecaser"]),
            str(stored["lemma_characters"]),
        )


def restore_identity_lemmas(treebank: Treebank, lemmas: Column) -> Column:
    """Return `lemmas`, with the original spelling where a lemma is just its normalised form."""
    identity_lemmas, forms = treebank.columns.get(IDENTITY_LEMMA), treebank.columns["form"]
    if identity_lemmas is None:
        return lemmas
    is_restored = identity_lemmas.is_filled()
    rows = np.flatnonzero(is_restored)
    pairs = zip(
        *(Column(column.codes[rows], column.values).strings() for column in (forms, lemmas)),
        strict=True,
    )
    is_restored[rows] = [form == lemma or is_placeholder(form) for form, lemma in pairs]
    return lemmas.with_cells(identity_lemmas, is_restored)
