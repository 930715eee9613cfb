"""Expand multiword tokens, such as French "du", into their syntactic words.

A token that training had is looked up; if it was sometimes a single word, its context decides. For
any other token, a classifier predicts edits, each of which ends a word and may respell its edges.
The edits are accepted only if the first or last resulting word is a clitic in the training data.
"""

import difflib
import itertools
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pluggable_parser.core.arrays import (
    Bools,
    Ints,
    SerializedState,
    require,
    validate_cells,
    validate_strings,
)
from pluggable_parser.stages.text.character_normalization import (
    CharacterNormalizer,
    remove_typography,
)
from pluggable_parser.stages.text.characters import WordMatcher
from pluggable_parser.stages.text.edit_scripts import NO_EDIT, Edit
from pluggable_parser.stages.text.segmentation.clitics import CliticIndex
from pluggable_parser.stages.text.word_classifier import Sequences, TrainingContext, WordClassifier

MAX_MULTIWORD_LENGTH = 64  # in characters; a longer token is a single word

_WORD_SEPARATOR = "\t"  # between the words of an expansion
# Below this share of the distinct tokens, multiword tokens are a closed class: none is predicted.
_MIN_OPEN_CLASS_RATE = 0.002
_MIN_RESPELLING_PRECISION = 0.7
_FOLD_COUNT = 2


@dataclass(frozen=True)
class MultiwordExpander:
    """Maps tokens to their words, by look-up or by predicted edits."""

    expansions: dict[str, str]  # for every lower-case training token; "" for a single word
    ambiguous_tokens: list[str]  # those that training has both as one word and as several
    context_classifier: WordClassifier | None  # predicts whether an ambiguous token is multiword
    edits: list[Edit]
    edit_classifier: WordClassifier | None  # predicts one of `edits` at each character offset
    unreliable_edits: list[int]  # the indices of those that insert letters with low precision

    @classmethod
    def fit(
        cls,
        tokens: Sequences,
        words: Sequence[list[str]],
        is_example: Bools,
        context: TrainingContext,
    ) -> Self | None:
        """Learn the `words` of the tokens in `is_example`. Return None if each is one word."""
        lowercase = tokens.columns["form"].map(str.lower)
        is_multiword = np.array([len(token_words) > 1 for token_words in words]) & is_example
        if not is_multiword.any():
            return None
        multiwords = itertools.compress(zip(lowercase.strings(), words, strict=True), is_multiword)
        expansion_counts = Counter(
            (token, _WORD_SEPARATOR.join(token_words).lower()) for token, token_words in multiwords
        )
        example_counts, multiword_counts = (
            np.bincount(lowercase.codes[mask], minlength=len(lowercase.values))
            for mask in (is_example, is_multiword)
        )
        expansions = dict.fromkeys(itertools.compress(lowercase.values, example_counts), "")
        expansions |= dict(pair for pair, _ in expansion_counts.most_common()[::-1])
        is_ambiguous = (multiword_counts > 0) & (multiword_counts < example_counts)
        context_classifier = None
        if len(rows := np.flatnonzero(is_ambiguous[lowercase.codes] & is_example)):
            targets = [is_multiword[rows]]
            context_classifier = WordClassifier.fit("multiword", tokens, rows, targets, context)
        ambiguous_tokens = list(itertools.compress(lowercase.values, is_ambiguous))
        is_open_class = (multiword_counts > 0).mean() >= _MIN_OPEN_CLASS_RATE
        editor = _fit_edits(expansions, context) if is_open_class else ([], None, [])
        return cls(expansions, ambiguous_tokens, context_classifier, *editor)

    def expand_tokens(
        self, tokens: Sequences, originals: list[str], normalizer: CharacterNormalizer
    ) -> dict[int, list[str]]:
        """Return the words of each multiword token, by token index.

        `tokens` has the normalised forms, and `originals` the forms as the text spells them.
        """
        column = tokens.columns["form"].map(str.lower)
        codes, forms = column
        expansions = list(map(self.expansions.get, forms))
        unknown_codes = [
            code
            for code, expansion in enumerate(expansions)
            if expansion is None
            and len(forms[code]) <= MAX_MULTIWORD_LENGTH
            and " " not in forms[code]
        ]
        predictions = self._predict_expansions([forms[code] for code in unknown_codes])
        for index, expansion in predictions.items():
            expansions[unknown_codes[index]] = expansion
        is_multiword = np.fromiter(map(bool, expansions), np.bool_, len(forms))[codes]
        if self.context_classifier:
            rows = np.flatnonzero(column.mask_where(set(self.ambiguous_tokens).__contains__))
            is_multiword[rows] = self.context_classifier.predict(tokens, rows)
        indices = np.flatnonzero(is_multiword)
        return {
            index: _restore_spelling(
                originals[index], forms[code], str(expansions[code]), normalizer
            )
            for index, code in zip(indices.tolist(), codes[indices].tolist(), strict=True)
            if " " not in forms[code]
        }

    def _predict_expansions(self, tokens: list[str]) -> dict[int, str]:
        """Return the expansion of each of the unknown `tokens` that is multiword, by index."""
        if not (self.edit_classifier and tokens):
            return {}
        sequences = self._dictionary.encode_characters(tokens).sequences
        starts = sequences.starts
        edit_ids = self.edit_classifier.predict(sequences, np.arange(starts[-1]))
        expansions = {}
        for index in np.unique(starts.searchsorted(np.flatnonzero(edit_ids), "right") - 1).tolist():
            token_edit_ids = edit_ids[starts[index] : starts[index + 1]].tolist()
            if not set(token_edit_ids).isdisjoint(self.unreliable_edits):
                continue
            edits = [self.edits[edit_id] for edit_id in token_edit_ids]
            words = _apply_edits(tokens[index], edits).split(_WORD_SEPARATOR)
            if (
                1 < len(words) <= MAX_MULTIWORD_LENGTH
                and all(word and word == word.strip() for word in words)
                and self._has_clitic(tokens[index], edits, words)
            ):
                expansions[index] = _WORD_SEPARATOR.join(words)
        return expansions

    def _has_clitic(self, token: str, edits: list[Edit], words: list[str]) -> bool:
        """Return whether the last or the first of `words` is a clitic, as `token` spells it."""
        spans = [
            (offset, offset + len(deleted))
            for offset, (deleted, inserted) in enumerate(edits)
            if _WORD_SEPARATOR in inserted and token.startswith(deleted, offset)
        ]
        prefix, suffix = token[: spans[0][1]], token[spans[-1][0] :]
        clitics = self._clitics
        return clitics.is_enclitic(suffix, words[-1]) or clitics.is_proclitic(prefix, words[0])

    @cached_property
    def _clitics(self) -> CliticIndex:
        multiwords = {
            token: words.split(_WORD_SEPARATOR) for token, words in self.expansions.items() if words
        }
        return CliticIndex(list(self.expansions), multiwords)

    @cached_property
    def _dictionary(self) -> WordMatcher:
        return _build_dictionary(self.expansions)

    def stored(self) -> SerializedState:
        return {
            "tokens": list(self.expansions),
            "expansions": list(self.expansions.values()),
            "ambiguous": self.ambiguous_tokens,
            "in_context": self.context_classifier and self.context_classifier.stored(),
            "edits": self.edits,
            "editor": self.edit_classifier and self.edit_classifier.stored(),
            "unreliable_edits": self.unreliable_edits,
        }

    @classmethod
    def restore(cls, stored: SerializedState, trusted: Collection[str]) -> Self:
        tokens, values, ambiguous_tokens = (
            validate_strings(key, stored[key]) for key in ("tokens", "expansions", "ambiguous")
        )
        edits = [
            (deleted, inserted)
            for deleted, inserted in (validate_strings("edits", edit) for edit in stored["edits"])
        ]
        words = [word for value in values if value for word in value.split(_WORD_SEPARATOR)]
        empty_count = validate_cells("expansions", words).count("")
        require(not empty_count, f"expansions has {empty_count} empty words, expected none")
        validate_cells("edits", [inserted.replace(_WORD_SEPARATOR, "") for _, inserted in edits])
        expansions = dict(zip(tokens, values, strict=True))
        missing = [token for token in ambiguous_tokens if not expansions.get(token)]
        require(not missing, f"the ambiguous tokens {missing[:3]} have no expansion")
        context_state, edit_state = stored["in_context"], stored["editor"]
        return cls(
            expansions,
            ambiguous_tokens,
            context_state and WordClassifier.restore("multiword", context_state, 2, trusted),
            edits,
            edit_state and WordClassifier.restore("characters", edit_state, len(edits), trusted),
            list(map(int, stored["unreliable_edits"])),
        )


def _build_dictionary(expansions: dict[str, str]) -> WordMatcher:
    """Return the edit classifier's dictionary, which must be equal in training and prediction.

    It omits the words of just one token, so that a training token has the features of a new one.
    """
    word_counts = Counter(
        word
        for token, expansion in expansions.items()
        for word in (expansion or token).split(_WORD_SEPARATOR)
    )
    return WordMatcher(word for word, count in word_counts.items() if count > 1)


def _fit_edits(
    expansions: dict[str, str], context: TrainingContext
) -> tuple[list[Edit], WordClassifier, list[int]]:
    """Return the repeated edits of `expansions`, their classifier, and the unreliable edits."""
    tokens = [token for token in expansions if len(token) <= MAX_MULTIWORD_LENGTH]
    gold_edits = [
        edit for token in tokens for edit in _find_edits(token, expansions[token] or token)
    ]
    counts = Counter(gold_edits)
    edits = [NO_EDIT, *(edit for edit, count in counts.items() if count > 1 and edit != NO_EDIT)]
    edit_ids = {edit: index for index, edit in enumerate(edits)}
    targets: Ints = np.array([edit_ids.get(edit, -1) for edit in gold_edits], np.int32)
    sequences = _build_dictionary(expansions).encode_characters(tokens).sequences
    rows = np.flatnonzero(targets >= 0)
    classifier = WordClassifier.fit("characters", sequences, rows, [targets[rows]], context)
    return edits, classifier, _find_unreliable_edits(edits, sequences, targets, context)


def _find_unreliable_edits(
    edits: list[Edit], sequences: Sequences, targets: Ints, context: TrainingContext
) -> list[int]:
    """Return the indices of the `edits` that insert letters with low cross-validated precision."""
    respellings = [index for index, edit in enumerate(edits) if any(map(str.isalpha, edit[1]))]
    token_count = len(sequences.starts) - 1
    if not respellings or token_count < _FOLD_COUNT:
        return respellings
    folds = (np.arange(token_count) % _FOLD_COUNT).repeat(np.diff(sequences.starts))
    predictions = np.zeros_like(targets)
    for fold in range(_FOLD_COUNT):
        if len(rows := np.flatnonzero((folds != fold) & (targets >= 0))):
            classifier = WordClassifier.fit("characters", sequences, rows, [targets[rows]], context)
            predictions[folds == fold] = classifier.predict(
                sequences, np.flatnonzero(folds == fold)
            )
    predicted_counts, correct_counts = (
        np.bincount(edit_ids, minlength=len(edits))
        for edit_ids in (predictions, predictions[predictions == targets])
    )
    # One added error keeps an edit that was predicted once or twice from looking precise.
    precision = correct_counts / (predicted_counts + 1)
    return [index for index in respellings if precision[index] < _MIN_RESPELLING_PRECISION]


def _find_edits(token: str, expansion: str) -> list[Edit]:
    """Return the edits that turn `token` into `expansion`: one per offset, including the end."""
    edits = [NO_EDIT] * (len(token) + 1)
    words = expansion.split(_WORD_SEPARATOR)
    if "".join(words) == token:
        for offset in itertools.accumulate(map(len, words[:-1])):
            edits[offset] = "", _WORD_SEPARATOR
        return edits
    opcodes = difflib.SequenceMatcher(None, token, expansion).get_opcodes()
    for operation, start, stop, target_start, target_stop in opcodes:
        if operation != "equal":
            edits[start] = token[start:stop], expansion[target_start:target_stop]
    return edits


def _apply_edits(token: str, edits: list[Edit]) -> str:
    """Apply one edit per offset of `token`, skipping those that do not match or that overlap."""
    parts, consumed = [], 0
    for offset, (deleted, inserted) in enumerate(edits):
        if offset >= consumed and token.startswith(deleted, offset):
            parts += [token[consumed:offset], inserted]
            consumed = offset + len(deleted)
    return "".join(parts)


def _restore_spelling(
    original: str, lowercase: str, expansion: str, normalizer: CharacterNormalizer
) -> list[str]:
    """Return each word of `expansion` as a substring of `original`, or else with its case."""
    words = expansion.split(_WORD_SEPARATOR)
    if "".join(words) == lowercase and len(lowercase) == len(original) and original.isascii():
        characters = iter(original)
        return ["".join(itertools.islice(characters, len(word))) for word in words]
    # In NFD, `original` and `lowercase` align even where lower case adds a combining mark.
    offsets = normalizer.align_normalized(original, lowercase)[0].tolist()
    visible, start = remove_typography(original), 0
    for index, word in enumerate(words):
        word_start = lowercase.find(word, start, None if index else len(word))
        if word_start >= 0 and (
            part := original[offsets[word_start] : offsets[word_start + len(word)]]
        ):
            words[index], start = part, word_start + len(word)
            continue
        start += not index  # a respelled first word still accounts for the first letter
        if visible.isupper() and len(visible) > 1:
            words[index] = unicodedata.normalize("NFC", word.upper())
        elif visible[0].isupper() and not index:
            words[index] = unicodedata.normalize("NFC", word[0].upper() + word[1:])
    return words
