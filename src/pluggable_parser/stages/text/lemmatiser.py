"""The stage that fills LEMMA from a word's form and tags.

A form that training had with the same part of speech is looked up in a lexicon. For any other,
classifiers choose the three components of an edit script. Misspelled words are not learned, because
their lemmas belong to other forms.
"""

import itertools
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from pluggable_parser.core.arrays import (
    Array,
    SerializedState,
    compute_offsets,
    require,
    validate_cells,
    validate_strings,
)
from pluggable_parser.stages.options import ParseOptions
from pluggable_parser.stages.stage import Stage
from pluggable_parser.stages.tagsets import TAGSET_COLUMNS
from pluggable_parser.stages.text.character_normalization import normalize_nfc
from pluggable_parser.stages.text.edit_scripts import (
    CASES,
    KEEP_CASE,
    NO_EDIT,
    Edit,
    EditScript,
    apply_edit_script,
    apply_edits,
    find_edit_script,
)
from pluggable_parser.stages.text.form_normalizer import restore_identity_lemmas
from pluggable_parser.stages.text.misspellings import find_corrected_lemmas, has_typo_feature
from pluggable_parser.stages.text.token_classes import is_placeholder
from pluggable_parser.stages.text.word_classifier import (
    ExtraScorer,
    Sequences,
    TrainingContext,
    WordClassifier,
    can_fork_classifiers,
)
from pluggable_parser.treebank.corpus import EMPTY, Column, Treebank

_MAX_EDIT_COUNT = 400  # of prefix edits, and of suffix edits; the most frequent are retained
_PREFIX_CANDIDATE_COUNT, _SUFFIX_CANDIDATE_COUNT = 2, 5
_KNOWN_LEMMA_BONUS = 1.0  # an SVM's margin is 1
_MIN_PLACEHOLDER_FORM_COUNT = 30

type TaggedWord = tuple[str, ...]  # a form, and then its cell in each tag column


@dataclass(frozen=True)
class Lemmatiser(Stage):
    """Predicts the lemmas that the input leaves blank."""

    fills = ("lemma",)

    tag_columns: list[str]
    # A key has tab-separated cells. A short key is the lower-case form and the part of speech.
    # A full key, for exceptions to that, is an empty cell, the form and all its tags.
    lexicon: dict[str, str]
    prefix_edits: list[Edit]
    suffix_edits: list[Edit]
    classifier: WordClassifier

    @classmethod
    def fit(cls, treebank: Treebank, tag_columns: list[str], context: TrainingContext) -> Self:
        """Train on the words of `treebank` that have a lemma, with `tag_columns` as features."""
        names = ["form", *tag_columns]
        words = zip(*(treebank.columns[name].strings() for name in names), strict=True)
        pairs = zip(words, treebank.columns["lemma"].strings(), strict=True)
        is_example = treebank.columns["lemma"].is_filled() & ~find_corrected_lemmas(treebank)
        is_example &= ~treebank.columns["form"].mask_where(is_placeholder)
        counts = Counter(itertools.compress(pairs, is_example))
        form_lemma_pairs = {(word[0], lemma) for word, lemma in counts}
        scripts = {pair: find_edit_script(*pair) for pair in form_lemma_pairs}
        placeholders = _find_placeholder_lemmas(counts, scripts)
        examples = [(*pair, count) for pair, count in counts.items() if pair[1] not in placeholders]

        full_lexicon = _select_most_frequent(examples)
        short_lexicon = _select_most_frequent(
            (_make_short_key(word), lemma, count) for word, lemma, count in examples
        )
        lexicon = {"\t".join(key): lemma for key, lemma in short_lexicon.items()}
        lexicon |= {
            "\t".join(("", *word)): lemma
            for word, lemma in full_lexicon.items()
            if lemma != short_lexicon[_make_short_key(word)]
        }
        word_scripts = {
            word: script
            for word, lemma in full_lexicon.items()
            if (script := scripts[word[0], lemma])
        }
        return cls(
            tag_columns,
            _filter_lexicon(lexicon),
            *_fit_edit_classifier(names, word_scripts, context),
        )

    @property
    def reads(self) -> list[str]:
        return ["form", *self.tag_columns]

    @property
    def is_fork_safe(self) -> bool:
        return can_fork_classifiers(self.classifier)

    @property
    def component_values(self) -> dict[str, list[str]]:
        """The possible values of each component of an edit script."""
        return {
            "lemma start": list(map("\t".join, self.prefix_edits)),
            "lemma end": list(map("\t".join, self.suffix_edits)),
            "lemma case": list(CASES),
        }

    def encode_edit_scripts(self, treebank: Treebank) -> Array:
        """Return `[word, component]`: the index of the value that gives the lemma, or -1."""
        value_indices = [
            dict(zip(values, itertools.count()))
            for values in (self.prefix_edits, self.suffix_edits, CASES)
        ]

        @cache
        def encode_script(form: str, lemma: str) -> list[int]:
            script = find_edit_script(form, lemma) if lemma.lower() in self._known_lemmas else None
            if script is None:
                return [-1] * len(value_indices)
            components = zip(value_indices, script, strict=True)
            return [indices.get(value, -1) for indices, value in components]

        forms, lemmas = (treebank.columns[name].strings() for name in ("form", "lemma"))
        targets = np.array([*map(encode_script, forms, lemmas, strict=True)])
        targets[find_corrected_lemmas(treebank)] = -1
        targets[treebank.columns["form"].mask_where(is_placeholder)] = -1
        return targets

    def annotate(self, treebank: Treebank, options: ParseOptions) -> Treebank:
        return self.predict_lemmas(treebank)

    def predict_lemmas(
        self, treebank: Treebank, extra_scorer: ExtraScorer | None = None
    ) -> Treebank:
        """Return `treebank` with a lemma for each word that lacks one, and `_` for the others."""
        blank_rows = np.flatnonzero(~treebank.is_annotated("lemma"))
        columns = [treebank.columns[name] for name in self.reads]
        # Each distinct word is lemmatised once, unless its scores depend on its context.
        keys = np.zeros(len(blank_rows), np.int64)
        for column in columns:
            keys = keys * len(column.values) + column.codes[blank_rows]
        keys = keys if extra_scorer is None else blank_rows
        _, first_indices, codes = np.unique(keys, return_index=True, return_inverse=True)
        rows = blank_rows[first_indices]
        cells = [Column(column.codes[rows], column.values).strings() for column in columns]

        full_keys = map("\t".join, zip(itertools.repeat(""), *cells))
        short_keys = map("\t".join, zip(map(str.lower, cells[0]), *cells[1:2], strict=True))
        default_lemmas = map(self.lexicon.get, short_keys, itertools.repeat(""))
        lemmas = list(map(self.lexicon.get, full_keys, default_lemmas, strict=True))
        unknown = [index for index, lemma in enumerate(lemmas) if not lemma]
        words = list(zip(*([column[index] for index in unknown] for column in cells), strict=True))
        predictions = self._predict_unknown_words(words, rows[unknown], extra_scorer)
        for index, lemma in zip(unknown, predictions, strict=True):
            lemmas[index] = lemma

        distinct = Column.of([*lemmas, EMPTY])
        lemma_indices = np.full(treebank.word_count, len(lemmas))
        lemma_indices[blank_rows] = codes
        column = Column(distinct.codes[lemma_indices], distinct.values)
        return treebank.with_columns(lemma=restore_identity_lemmas(treebank, column))

    def _predict_unknown_words(
        self, words: list[TaggedWord], rows: Array, extra_scorer: ExtraScorer | None
    ) -> list[str]:
        """Return a lemma for each of `words`. `rows` has their indices for `extra_scorer`."""
        if not words:
            return []
        outcomes, lemmas = self.classifier.outcomes, list[str]()
        first_ids = compute_offsets([len(self.prefix_edits), len(self.suffix_edits), len(CASES)])
        sequences = _make_singleton_sequences(self.reads, words)
        for span, outcome_scores in self.classifier.iter_scores(sequences, np.arange(len(words))):
            scores = np.full((len(outcome_scores), first_ids[-1]), -1e30, np.float32)
            scores[:, outcomes] = outcome_scores[:, : len(outcomes)]
            if extra_scorer is not None:
                scores += extra_scorer(rows[span])
            prefix_scores, suffix_scores, case_scores = np.split(scores, first_ids[1:-1], axis=1)
            edit_pairs, close_counts = _rank_edit_pairs(prefix_scores, suffix_scores)
            lemmas += map(
                self._select_lemma,
                [word[0] for word in words[span]],
                edit_pairs.tolist(),
                close_counts.tolist(),
                case_scores.argmax(axis=1).tolist(),
                strict=True,
            )
        return normalize_nfc(lemmas)  # a change of case can decompose an accented letter

    def _select_lemma(self, form: str, edit_pairs: list[int], close_count: int, case: int) -> str:
        """Apply the best of `edit_pairs` that matches `form`.

        Among the first `close_count` pairs, one that gives a known lemma is preferred.
        """
        lowercase, first_match = form.lower(), None
        for rank, pair in enumerate(edit_pairs):
            if first_match and rank >= close_count:
                break
            prefix_index, suffix_index = divmod(pair, len(self.suffix_edits))
            edits = self.prefix_edits[prefix_index], self.suffix_edits[suffix_index]
            # Most edits do not match, and `endswith` is much faster than the call.
            if lowercase.endswith(edits[1][0]) and (lemma := apply_edits(lowercase, *edits)):
                if lemma in self._known_lemmas:
                    return apply_edit_script(form, EditScript(*edits, CASES[case]))
                first_match = first_match or edits
        return apply_edit_script(form, EditScript(*first_match or (NO_EDIT, NO_EDIT), CASES[case]))

    @cached_property
    def _known_lemmas(self) -> set[str]:
        return set(map(str.lower, self.lexicon.values()))

    def stored(self) -> SerializedState:
        return {
            "tag_columns": self.tag_columns,
            "words": list(self.lexicon),
            "lemmas": list(self.lexicon.values()),
            "edits": [self.prefix_edits, self.suffix_edits],
            "classifier": self.classifier.stored(),
        }

    @classmethod
    def restore(cls, stored: SerializedState, trusted: Collection[str]) -> Self:
        columns = validate_strings("tag_columns", stored["tag_columns"])
        require(
            set(columns) <= set(TAGSET_COLUMNS),
            f"tag_columns is {columns}, expected a subset of {TAGSET_COLUMNS}",
        )
        keys = validate_strings("words", stored["words"])
        lexicon = dict(zip(keys, validate_cells("lemmas", stored["lemmas"]), strict=True))
        prefix_edits, suffix_edits = (
            [(old, new) for old, new in (validate_cells("edits", edit) for edit in edits)]
            for edits in stored["edits"]
        )
        counts = len(prefix_edits), len(suffix_edits)
        require(all(counts), f"edits has {counts} prefix and suffix edits, expected at least 1")
        outcome_count = sum(counts) + len(CASES)
        classifier = WordClassifier.restore("lemmas", stored["classifier"], outcome_count, trusted)
        return cls(columns, _filter_lexicon(lexicon), prefix_edits, suffix_edits, classifier)


def _fit_edit_classifier(
    names: list[str], scripts: dict[TaggedWord, EditScript], context: TrainingContext
) -> tuple[list[Edit], list[Edit], WordClassifier]:
    """Return the frequent prefix and suffix edits of `scripts`, and their classifier."""
    scripts = scripts or {(EMPTY,) * len(names): EditScript(NO_EDIT, NO_EDIT, KEEP_CASE)}
    prefix_ids = _index_frequent_edits(script.prefix_edit for script in scripts.values())
    suffix_ids = _index_frequent_edits(script.suffix_edit for script in scripts.values())
    examples = {
        word: script
        for word, script in scripts.items()
        if script.prefix_edit in prefix_ids and script.suffix_edit in suffix_ids
    } or scripts
    prefixes, suffixes, cases = zip(*examples.values(), strict=True)
    targets = [
        np.array([prefix_ids.get(edit, 0) for edit in prefixes]),
        np.array([suffix_ids.get(edit, 0) for edit in suffixes]) + len(prefix_ids),
        np.array([CASES.index(case) for case in cases]) + len(prefix_ids) + len(suffix_ids),
    ]
    sequences = _make_singleton_sequences(names, list(examples))
    classifier = WordClassifier.fit("lemmas", sequences, np.arange(len(examples)), targets, context)
    return list(prefix_ids), list(suffix_ids), classifier


def _filter_lexicon(lexicon: dict[str, str]) -> dict[str, str]:
    """Return `lexicon` without the entries that are recognisably lemmas of other text.

    These are keys with `Typo=Yes`, and addresses of which the form is only a part. A model file
    may contain both, and a treebank may leave the second unmarked.
    """
    return {
        key: lemma
        for key, lemma in lexicon.items()
        if not (key[:1] == "\t" and has_typo_feature(key.rpartition("\t")[2]))
        and not ("@" in lemma and _is_part_of_address(key.lstrip("\t").partition("\t")[0], lemma))
    }


def _is_part_of_address(form: str, lemma: str) -> bool:
    return "@" not in form and lemma.lower().startswith(form.lower())


def _make_short_key(word: TaggedWord) -> TaggedWord:
    return word[0].lower(), *word[1:2]


def _select_most_frequent(examples: Iterable[tuple[TaggedWord, str, int]]) -> dict[TaggedWord, str]:
    """Return the most frequent lemma of each key, given `(key, lemma, count)` triples."""
    totals: Counter[tuple[TaggedWord, str]] = Counter()
    for key, lemma, count in examples:
        totals[key, lemma] += count
    return dict(pair for pair, _ in totals.most_common()[::-1])


def _index_frequent_edits(edits: Iterable[Edit]) -> dict[Edit, int]:
    """Number the most frequent `edits` that occur at least twice. `NO_EDIT` is always 0."""
    frequent = (edit for edit, count in Counter(edits).most_common(_MAX_EDIT_COUNT) if count > 1)
    return {edit: index for index, edit in enumerate(dict.fromkeys([NO_EDIT, *frequent]))}


def _find_placeholder_lemmas(
    counts: Counter[tuple[TaggedWord, str]], scripts: dict[tuple[str, str], EditScript | None]
) -> set[str]:
    """Return lemmas such as `unknown`: those of many rare forms, few of which resemble them."""
    form_counts = Counter(lemma for _, lemma in scripts)
    token_counts: Counter[str] = Counter()
    for (_, lemma), count in counts.items():
        token_counts[lemma] += count
    similar_form_counts = Counter(
        lemma
        for (_, lemma), script in scripts.items()
        if script and 2 * len(script.prefix_edit[1] + script.suffix_edit[1]) < len(lemma)
    )
    return {
        lemma
        for lemma, form_count in form_counts.items()
        if form_count >= _MIN_PLACEHOLDER_FORM_COUNT
        and 5 * similar_form_counts[lemma] < form_count
        and token_counts[lemma] < 20 * form_count
    }


def _make_singleton_sequences(names: list[str], words: list[TaggedWord]) -> Sequences:
    """Return one sequence per word. Tag columns that are not in `names` are blank."""
    blank = Column(np.zeros(len(words), np.int32), [EMPTY])
    columns = dict(zip(names, map(Column.of, zip(*words, strict=True)), strict=True))
    starts = np.arange(len(words) + 1, dtype=np.int32)
    return Sequences(starts, dict.fromkeys(TAGSET_COLUMNS, blank) | columns)


def _rank_edit_pairs(prefix_scores: Array, suffix_scores: Array) -> tuple[Array, Array]:
    """Return each word's best edit pairs in order, and how many score close to the best.

    A pair is encoded as `prefix_index * suffix_count + suffix_index`.
    """
    prefixes, top_prefix_scores = _select_top_k(prefix_scores, _PREFIX_CANDIDATE_COUNT)
    suffixes, top_suffix_scores = _select_top_k(suffix_scores, _SUFFIX_CANDIDATE_COUNT)
    pairs = prefixes[:, :, None] * suffix_scores.shape[1] + suffixes[:, None]
    pairs = pairs.reshape(len(prefixes), -1)
    scores = (top_prefix_scores[:, :, None] + top_suffix_scores[:, None]).reshape(pairs.shape)
    close_counts = (scores > scores[:, :1] - _KNOWN_LEMMA_BONUS).sum(axis=1)
    return np.take_along_axis(pairs, np.argsort(-scores, kind="stable"), axis=1), close_counts


def _select_top_k(scores: Array, k: int) -> tuple[Array, Array]:
    """Return the `k` best column indices of each row of `scores`, and their scores."""
    remaining, rows, best_columns = scores.copy(), np.arange(len(scores)), []
    for _ in range(min(k, scores.shape[1])):
        best_columns.append(remaining.argmax(axis=1))
        remaining[rows, best_columns[-1]] = -np.inf
    columns = np.column_stack(best_columns)
    return columns, np.take_along_axis(scores, columns, axis=1)
