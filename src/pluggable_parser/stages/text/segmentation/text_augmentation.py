"""Retype training sentences with the punctuation, quotes and list markers of other genres."""

import itertools
import random
from collections import Counter
from typing import NamedTuple

import numpy as np
import regex

from pluggable_parser.stages.text.character_normalization import CharacterNormalizer
from pluggable_parser.stages.text.segmentation.training_text import TrainingText
from pluggable_parser.stages.text.segmentation.word_types import WordTypes
from pluggable_parser.stages.text.token_classes import EMOJI, HASHTAG, PLACEHOLDERS

_MAX_SENTENCE_COUNT = 2000
_MIN_ATTESTED_COUNT = 20
_FINAL_MARK = regex.compile(r"\p{Sentence_Terminal}+")
_FINAL_MARK_VARIANTS = "!", "?", "!!", "?!", "!!!"
_BULLETS = "•", "-", "*", "·"


class _Token(NamedTuple):
    form: str
    no_space_after: bool = False


type _Sentence = list[_Token]


def augment_text(
    gold: TrainingText, word_types: WordTypes, normalizer: CharacterNormalizer, seed: int
) -> TrainingText:
    """Return `gold`, followed by retyped copies of some sentences that end in a final mark."""
    starts = gold.sentence_starts.tolist()
    spans = [
        (start, stop)
        for start, stop in itertools.pairwise(starts)
        if stop - start > 3 and _FINAL_MARK.fullmatch(gold.tokens[stop - 1])
    ]
    rng = random.Random(seed)
    retyper = _Retyper(gold, word_types, rng)
    tokens = list(map(_Token, gold.tokens, gold.no_space_after.tolist(), strict=True))
    sentences = []
    for start, stop in rng.sample(spans, min(len(spans), _MAX_SENTENCE_COUNT)):
        sentences.append(retyper.retype_sentence(tokens[start:stop]))
    if not sentences:
        return gold
    forms, no_space_after = zip(*itertools.chain(*sentences), strict=True)
    ends_sentence = np.zeros(len(forms), np.bool_)
    ends_sentence[np.cumsum(list(map(len, sentences))) - 1] = True
    ends_paragraph = np.append(gold.ends_paragraph[:-1], [True, *[False] * len(forms)])
    return TrainingText(
        gold.tokens + normalizer.normalize_characters(list(forms)),
        np.append(gold.no_space_after, no_space_after),
        np.append(gold.ends_sentence, ends_sentence),
        ends_paragraph,
    )


class _Retyper:
    """Applies one random change to a sentence. Each change keeps it a single sentence."""

    def __init__(self, gold: TrainingText, word_types: WordTypes, rng: random.Random) -> None:
        self._word_types, self._rng = word_types, rng
        is_internal = (~gold.ends_sentence).tolist()
        # Follow the treebank in whether an abbreviation's period is part of its token.
        attached_count = sum(token[-1] == "." and token[0].isalpha() for token in gold.tokens)
        separate_count = sum(
            token == "." and is_inside and previous.isalpha() and following[0].isalnum()
            for previous, token, following, is_inside in zip(
                gold.tokens, gold.tokens[1:], gold.tokens[2:], is_internal[1:], strict=False
            )
        )
        self._attaches_periods = attached_count >= separate_count
        letters = Counter("".join(gold.tokens))
        abbreviations = [word for word in word_types.abbreviations if all(map(letters.get, word))]
        self._titles = [word for word in abbreviations if len(word) > 1 and word.istitle()]
        self._abbreviations = [word for word in abbreviations if not word[0].isupper()]
        # Where the treebank has enough ellipses, its own convention applies.
        self._has_ellipses = gold.text.count("...") >= _MIN_ATTESTED_COUNT
        self._capitals = sorted(filter(str.isupper, letters))

    def retype_sentence(self, sentence: _Sentence) -> _Sentence:
        changes = [
            self._add_quotes,
            self._add_quoted_clause,
            self._change_final_mark,
            self._change_spacing,
            self._add_list_marker,
            self._add_ellipsis,
            self._add_title,
            self._add_title,
            self._add_abbreviation,
        ]
        return self._rng.choice(changes)(sentence)

    def _add_quotes(self, sentence: _Sentence) -> _Sentence:
        quote = self._rng.choice('""\'')
        *words, mark = sentence
        if self._rng.random() < 0.25:
            return [_Token(quote, True), *_join(words), _Token(quote, True), mark]
        return [_Token(quote, True), *_join(sentence), _Token(quote, mark.no_space_after)]

    def _add_quoted_clause(self, sentence: _Sentence) -> _Sentence:
        """Make direct speech of the first words, as in `"Is it late?" she asked.`"""
        if not (index := self._choose_lowercase_word(sentence)):
            return sentence
        quote, mark = self._rng.choice('""\''), self._rng.choice(",,?!")
        speech = [_Token(quote, True), *_join(sentence[:index]), _Token(mark, True), _Token(quote)]
        return speech + sentence[index:]

    def _change_final_mark(self, sentence: _Sentence) -> _Sentence:
        *words, mark = sentence
        if self._rng.random() < 0.4:  # in social media, these follow or replace the mark
            form = PLACEHOLDERS[self._rng.choice([EMOJI, EMOJI, HASHTAG])]
            *words, last = sentence if self._rng.random() < 0.5 else words
            return [*words, _Token(last.form), _Token(form)]
        variants = _FINAL_MARK_VARIANTS + ("...",) * (0 if self._has_ellipses else 3)
        return [*words, mark._replace(form=self._rng.choice(variants))]

    def _change_spacing(self, sentence: _Sentence) -> _Sentence:
        """Add or remove the space before or after the final mark, or after a comma."""
        indices = [index for index, token in enumerate(sentence) if token.form == ","]
        index = self._rng.choice([*indices, len(sentence) - 2, len(sentence) - 1])
        sentence[index] = _Token(sentence[index].form, not sentence[index].no_space_after)
        return sentence

    def _add_list_marker(self, sentence: _Sentence) -> _Sentence:
        number = str(self._rng.randint(1, 12))
        markers = [
            [_Token(self._rng.choice(_BULLETS))],
            [_Token(number, True), _Token(")")],
            *[[_Token(number, True), _Token(".")]] * 2,
        ]
        return self._rng.choice(markers) + sentence

    def _add_ellipsis(self, sentence: _Sentence) -> _Sentence:
        if not self._has_ellipses and (index := self._choose_lowercase_word(sentence)):
            return [*_join(sentence[:index]), _Token("..."), *sentence[index:]]
        return sentence

    def _add_title(self, sentence: _Sentence) -> _Sentence:
        """Insert an abbreviated title, or initials, before a name."""
        indices = [
            index
            for index, token in enumerate(sentence)
            if self._word_types.classify_form(token.form) in ("Name", "Common")
            and not (index and sentence[index - 1].no_space_after)
            and (index or self._word_types.classify_form(token.form) == "Name")
        ]
        if not (indices and self._titles and self._capitals):
            return sentence
        index, initials = self._rng.choice(indices), self._rng.choices(self._capitals, k=2)
        words = self._rng.choice([*[[self._rng.choice(self._titles)]] * 2, initials[:1], initials])
        tokens = [token for word in words for token in self._abbreviate_word(word)]
        return [*sentence[:index], *tokens, *sentence[index:]]

    def _add_abbreviation(self, sentence: _Sentence) -> _Sentence:
        """Insert a listed abbreviation, or one such as "e.g.", before a lower-case word."""
        index = self._choose_lowercase_word(sentence)
        if not (index and self._abbreviations):
            return sentence
        word = self._rng.choice(self._abbreviations)
        if self._attaches_periods and self._capitals and self._rng.random() < 0.5:
            word = ".".join(self._rng.choices(self._capitals, k=2)).lower()
        return [*sentence[:index], *self._abbreviate_word(word), *sentence[index:]]

    def _abbreviate_word(self, word: str) -> _Sentence:
        return [_Token(f"{word}.")] if self._attaches_periods else [_Token(word, True), _Token(".")]

    def _choose_lowercase_word(self, sentence: _Sentence) -> int:
        """Return the index of a random lower-case word that follows a word and a space, or 0."""
        indices = [
            index
            for index, (previous, token) in enumerate(itertools.pairwise(sentence), 1)
            if token.form[0].islower() and previous.form.isalpha() and not previous.no_space_after
        ]
        return self._rng.choice(indices or [0])


def _join(tokens: _Sentence) -> _Sentence:
    """Return `tokens` with no space after the last."""
    return [*tokens[:-1], _Token(tokens[-1].form, True)]
