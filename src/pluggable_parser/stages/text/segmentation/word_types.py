"""Describe a pre-token by what its spelling says about an adjacent sentence boundary."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import regex

from pluggable_parser.core.arrays import SerializedState, validate_strings
from pluggable_parser.stages.text.segmentation.training_text import TrainingText
from pluggable_parser.stages.text.truecasing import Truecaser
from pluggable_parser.treebank.corpus import Column

_MIN_TAG_COUNT = 3
_WORD = regex.compile(r"[\p{L}\p{M}]+")
_GRAPHEME = regex.compile(r"\X")


@dataclass(frozen=True)
class WordTypes:
    """Separates abbreviations and initials from words, and names from capitalised common words."""

    truecaser: Truecaser
    abbreviations: list[str]  # without their period
    tags: dict[str, str]  # the usual part of speech of each frequent token, in lower case

    @classmethod
    def fit(cls, gold: TrainingText) -> Self:
        """Combine the abbreviations of `gold` with those that sacremoses lists.

        Capitalised ones come from the lists of all languages. Others may be common words of
        another language, so they come only from the list that agrees best with `gold`.
        """
        from sacremoses.corpus import NonbreakingPrefixes

        prefixes = NonbreakingPrefixes()
        lists = [
            set(filter(_WORD.fullmatch, prefixes.words(language)))
            for language in sorted(set(prefixes.available_langs.values()))
        ]
        listed = set[str]().union(*lists)
        with_period, without_period = Counter[str](), Counter[str]()
        for index, token in enumerate(gold.tokens):
            if token[-1] == "." and _WORD.fullmatch(token[:-1]):
                with_period[token[:-1]] += 1
            elif token in listed:
                has_period = gold.text.startswith(".", gold.token_ends[index])
                is_abbreviated = has_period and not gold.ends_sentence[index : index + 2].any()
                (with_period if is_abbreviated else without_period)[token] += 1
            else:
                without_period[token] += 1

        def score_list(words: set[str]) -> int:
            attested = words & (with_period.keys() | without_period.keys())
            return sum(
                1 if with_period[word] >= without_period[word] else -1
                for word in attested
                if len(word) > 1
            )

        candidates = {word for word in listed if word[0].isupper()}
        candidates |= max([set[str](), *lists], key=score_list)
        # A word that is attested once stays unknown, as a new abbreviation would be.
        candidates |= {word for word, count in with_period.items() if count > 1}
        abbreviations = [word for word in candidates if with_period[word] >= without_period[word]]
        truecaser = Truecaser.from_sentences(Column.of(gold.tokens), gold.sentence_starts)
        tag_counts = Counter(zip(map(str.lower, gold.tokens), gold.tags, strict=True))
        tags = dict(
            pair for pair, count in tag_counts.most_common()[::-1] if count >= _MIN_TAG_COUNT
        )
        return cls(truecaser, sorted(abbreviations), tags)

    def get_tag(self, form: str) -> str:
        """Return the usual part of speech of `form`, or `_` if it is rare."""
        return self.tags.get(form.lower(), "_")

    def classify_form(self, form: str) -> str:
        """Return the word type of `form`. That of a punctuation mark is the mark itself."""
        if form[0].isupper():
            if len(form) == 1:
                return "initial"
            if form in self._abbreviation_set:
                return "Abbreviation"
            return "Common" if self.truecaser.is_usually_lowercase(form) else "Name"
        if form[0].isalpha():
            if form in self._abbreviation_set:
                return "abbreviation"
            # In a script without case, an initial is a single syllable.
            return "letter" if len(form) < 4 and _GRAPHEME.fullmatch(form) else "word"
        return "number" if form[0].isdigit() else form

    @cached_property
    def _abbreviation_set(self) -> set[str]:
        return set(self.abbreviations)

    def stored(self) -> SerializedState:
        return {
            "truecaser": self.truecaser.stored(),
            "abbreviations": self.abbreviations,
            "words": list(self.tags),
            "tags": list(self.tags.values()),
        }

    @classmethod
    def restore(cls, stored: SerializedState) -> Self:
        abbreviations = validate_strings("abbreviations", stored["abbreviations"])
        words, tags = (validate_strings(key, stored[key]) for key in ("words", "tags"))
        truecaser = Truecaser.restore(stored["truecaser"])
        return cls(truecaser, abbreviations, dict(zip(words, tags, strict=True)))
