"""The stage that fills UPOS, XPOS and FEATS.

There is one classifier for UPOS, one for XPOS, and one for each FEATS attribute. Each word gets the
full tag, among those in the training data, whose components have the highest total score. So the
three columns are always consistent, and thousands of full tags need only a few small classifiers.
A first pass predicts every word's part of speech, which the second pass reads as context.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from pluggable_parser.core.arrays import (
    Array,
    Bools,
    Floats,
    Ints,
    SerializedState,
    compute_offsets,
    require,
)
from pluggable_parser.kernels import helper, kernel
from pluggable_parser.stages.options import ParseOptions
from pluggable_parser.stages.stage import Stage
from pluggable_parser.stages.text.character_normalization import CharacterNormalizer
from pluggable_parser.stages.text.tag_dictionary import TagDictionary
from pluggable_parser.stages.text.word_classifier import (
    ExtraScorer,
    Sequences,
    TrainingContext,
    WordClassifier,
    can_fork_classifiers,
)
from pluggable_parser.stages.transition_parser.decoding.margins import compute_margins
from pluggable_parser.stages.transition_parser.decoding.move_scores import MAX_MARGIN
from pluggable_parser.treebank.corpus import Column, Treebank
from pluggable_parser.treebank.partial_annotation import find_unannotated_spans
from pluggable_parser.treebank.splitting import assign_folds

_ATTESTED_BONUS = 1.0  # for a full tag that training had with this word; an SVM's margin is 1
_PROVIDED_BONUS = 1e9  # for each cell of the input that a full tag agrees with
# An unambiguous word needs no classifier. A few examples of it still train the shared features.
_MAX_UNAMBIGUOUS_EXAMPLES = 5
# Training memory grows with the class count, and a composite XPOS can have thousands of values.
# The dictionary and the other components choose among the rarest, which share a class.
_MAX_XPOS_CLASSES = 256
_FOLD_COUNT = 2
_ROUNDING_TOLERANCE = 1e-4


class FullTagTable(NamedTuple):
    """The tag dictionary, as arrays for `_select_full_tags`.

    A full tag's score is the sum of its component values' scores. Most values are their
    component's default (its most frequent value), so only the others are listed.
    """

    default_values: Ints  # for each component value, the default value of its component
    starts: Ints  # full tag t has the non-default `values[starts[t] : starts[t + 1]]`
    values: Ints
    cells: Ints  # [full tag, tag column]
    pos_values: Ints  # the part of speech of each full tag
    word_starts: Ints  # the last three fields are those of `TagDictionary`
    attested_tags: Ints
    is_frequent: Bools


@dataclass(frozen=True)
class Tagger(Stage):
    """Predicts the tag columns that the input leaves blank."""

    reads = ("form",)

    normalizer: CharacterNormalizer
    dictionary: TagDictionary
    first_pass: WordClassifier | None  # None if the spec lists no `guesses` templates
    classifier: WordClassifier

    @classmethod
    def fit(cls, treebank: Treebank, columns: list[str], context: TrainingContext) -> Self:
        """Train a tagger for the tag `columns` of `treebank`, the part of speech first."""
        unannotated = {name: find_unannotated_spans(treebank, name) for name in columns[1:]}
        is_complete = ~np.any([np.zeros(treebank.word_count), *unannotated.values()], axis=0)
        complete = np.flatnonzero(treebank.count_by_sentence(is_complete) == treebank.lengths)
        if 0 < len(complete) < len(treebank):
            # These blanks are missing values, so a tagger of the complete sentences imputes them.
            imputer = cls._fit_complete(treebank.select_sentences(complete), columns, context)
            predictions = imputer.predict_tags(treebank).columns
            imputed = {
                name: treebank.columns[name].with_cells(predictions[name], is_missing)
                for name, is_missing in unannotated.items()
            }
            treebank = treebank.with_columns(**imputed)
        return cls._fit_complete(treebank, columns, context)

    @classmethod
    def _fit_complete(
        cls, treebank: Treebank, columns: list[str], context: TrainingContext
    ) -> Self:
        normalizer = CharacterNormalizer.from_words(treebank.columns["form"].strings())
        forms = _normalize_forms(normalizer, treebank)
        # A word with no part of speech is unannotated. In the other columns, a blank is a value.
        is_tagged = treebank.columns[columns[0]].is_filled() | (columns[0] == "feats")
        tagged = np.flatnonzero(is_tagged)
        lowercase = forms.map(str.lower)
        cells = {name: treebank.columns[name].select_words(tagged) for name in columns}
        dictionary, gold_tags = TagDictionary.from_columns(lowercase.select_words(tagged), cells)
        dictionary = replace(dictionary, max_xpos_classes=_MAX_XPOS_CLASSES)
        word_ids = dictionary.look_up_words(lowercase)
        full_tags = dictionary.get_unambiguous_tags(word_ids)
        is_ambiguous = full_tags < 0
        full_tags = full_tags.clip(min=0)  # the context of an untagged word, as in prediction
        full_tags[tagged] = gold_tags
        classes = dictionary.compute_held_out_classes(word_ids, full_tags, is_tagged)
        is_early = _count_previous_occurrences(word_ids) < _MAX_UNAMBIGUOUS_EXAMPLES
        rows = np.flatnonzero(is_tagged & (is_ambiguous | is_early))

        inputs = {"form": forms, "tags": classes}
        first_pass = None
        if context.spec["guesses"]:
            sequences = Sequences(treebank.starts, inputs)
            gold_pos = dictionary.pos_column.codes[full_tags]
            first_pass = WordClassifier.fit("guesses", sequences, rows, [gold_pos[rows]], context)
            folds = assign_folds(len(treebank), _FOLD_COUNT)[treebank.sentence_indices]
            pos = _predict_held_out_pos(sequences, rows, gold_pos, is_ambiguous, folds, context)
            inputs["guess"] = Column(pos, dictionary.pos_column.values)
        targets = list(dictionary.component_ids[full_tags[rows]].T)
        sequences = Sequences(treebank.starts, inputs)
        classifier = WordClassifier.fit("tags", sequences, rows, targets, context)
        return cls(normalizer, dictionary, first_pass, classifier)

    @property
    def fills(self) -> list[str]:
        return list(self.dictionary.tags)

    @property
    def is_fork_safe(self) -> bool:
        return can_fork_classifiers(self.first_pass, self.classifier)

    def annotate(self, treebank: Treebank, options: ParseOptions) -> Treebank:
        return self.predict_tags(treebank)

    def predict_tags(self, treebank: Treebank, extra_scorer: ExtraScorer | None = None) -> Treebank:
        """Return `treebank` with full tags that agree with the cells that it provides."""
        dictionary, table = self.dictionary, self._full_tag_table
        forms, word_ids = self._look_up_forms(treebank)
        is_provided = np.column_stack([treebank.is_annotated(name) for name in dictionary.tags])
        provided = np.full(is_provided.shape, -1, np.int32)  # [word, tag column]
        full_tags = dictionary.get_unambiguous_tags(word_ids)  # -1 is still to be predicted
        if is_provided.any():
            for index, (name, tags) in enumerate(dictionary.tags.items()):
                codes = _encode_provided_tags(tags, treebank.columns[name])
                provided[:, index] = np.where(is_provided[:, index], codes, -1)
            full_tags[((provided >= 0) & (provided != table.cells[full_tags])).any(axis=1)] = -1
            full_tags[is_provided.all(axis=1)] = 0  # arbitrary, as every cell is retained

        provided_pos = provided[:, 0]
        pos = np.where(provided_pos >= 0, provided_pos, dictionary.pos_column.codes[full_tags])
        needs_pos = (full_tags < 0) & (provided_pos < 0)
        sequences = self._run_first_pass(treebank.starts, forms, word_ids, pos, needs_pos)
        rows = np.flatnonzero(full_tags < 0)
        scratch = np.empty((2, len(table.default_values)), np.float32)
        for span, scores in self.classifier.iter_scores(sequences, rows):
            if extra_scorer is not None:
                scores[:, : len(self.classifier.outcomes)] += extra_scorer(rows[span])
            _select_full_tags(table, scores, rows[span], word_ids, provided, scratch, full_tags)
        columns = {
            name: Column(tags.codes[full_tags], tags.values)
            for name, tags in dictionary.tags.items()
        }
        return treebank.with_columns(**columns)

    def compute_tag_margins(self, treebank: Treebank) -> dict[str, Floats]:
        """Return, for each tag column, each word's smallest margin over its components."""
        dictionary, (forms, word_ids) = self.dictionary, self._look_up_forms(treebank)
        full_tags = dictionary.get_unambiguous_tags(word_ids)
        pos = dictionary.pos_column.codes[full_tags]
        sequences = self._run_first_pass(treebank.starts, forms, word_ids, pos, full_tags < 0)
        components = dictionary.component_columns
        first_ids = compute_offsets([len(column.values) for column in components.values()])
        margins = {name: np.full(len(full_tags), MAX_MARGIN) for name in dictionary.tags}
        for span, scores in self.classifier.iter_scores(sequences, np.arange(len(full_tags))):
            for name, block in zip(components, np.split(scores, first_ids[1:], 1), strict=False):
                column_margins = margins[name.partition(" ")[0]]
                column_margins[span] = np.minimum(column_margins[span], compute_margins(block))
        return margins

    def _look_up_forms(self, treebank: Treebank) -> tuple[Column, Ints]:
        """Return the normalised forms and their dictionary ids."""
        forms = _normalize_forms(self.normalizer, treebank)
        lowercase = Column(forms.codes, [*map(str.lower, forms.values)])
        return forms, self.dictionary.look_up_words(lowercase)

    def _run_first_pass(
        self, starts: Ints, forms: Column, word_ids: Ints, pos: Ints, needs_pos: Bools
    ) -> Sequences:
        """Predict `pos` in place where `needs_pos`, and return the input of the second pass."""
        columns = {"form": forms, "tags": self.dictionary.get_ambiguity_classes(word_ids)}
        if self.first_pass:
            rows = np.flatnonzero(needs_pos)
            pos[rows] = self.first_pass.predict(Sequences(starts, columns), rows)
            columns["guess"] = Column(pos, self.dictionary.pos_column.values)
        return Sequences(starts, columns)

    @cached_property
    def _full_tag_table(self) -> FullTagTable:
        dictionary, value_ids = self.dictionary, self.dictionary.component_ids
        defaults = np.array([np.bincount(values).argmax() for values in value_ids.T], np.int32)
        default_values = np.zeros(value_ids.max() + 1, np.int32)
        default_values[value_ids] = defaults
        is_listed = value_ids != defaults
        return FullTagTable(
            default_values,
            compute_offsets(is_listed.sum(axis=1)),
            value_ids[is_listed],
            np.column_stack([tags.codes for tags in dictionary.tags.values()]),
            value_ids[:, 0].copy(),
            dictionary.starts,
            dictionary.attested_tags,
            dictionary.is_frequent,
        )

    def facts(self) -> dict[str, Any]:
        return {"whole_tags": len(self.dictionary.pos_column.codes)}

    def stored(self) -> SerializedState:
        return {
            "alphabet": self.normalizer.stored(),
            "dictionary": self.dictionary.stored(),
            "guesser": self.first_pass and self.first_pass.stored(),
            "classifier": self.classifier.stored(),
        }

    @classmethod
    def restore(cls, stored: SerializedState, trusted: Collection[str]) -> Self:
        dictionary = TagDictionary.restore(stored["dictionary"])
        first_pass = stored["guesser"] and WordClassifier.restore(
            "guesses", stored["guesser"], len(dictionary.pos_column.values), trusted
        )
        value_count = int(dictionary.component_ids.max()) + 1
        classifier = WordClassifier.restore("tags", stored["classifier"], value_count, trusted)
        require(
            np.array_equal(classifier.outcomes, range(value_count)),
            f"the tagger has {len(classifier.outcomes)} outcomes, expected range({value_count})",
        )
        normalizer = CharacterNormalizer.restore(stored["alphabet"])
        return cls(normalizer, dictionary, first_pass, classifier)


def _predict_held_out_pos(
    sequences: Sequences,
    rows: Array,
    gold_pos: Ints,
    is_ambiguous: Bools,
    folds: Array,
    context: TrainingContext,
) -> Ints:
    """Predict each fold's ambiguous words with a first pass that is trained on the other folds.

    The second pass then learns from context that has the error rate of new text.
    """
    pos = gold_pos.copy()
    for fold in range(_FOLD_COUNT if len(sequences.starts) > _FOLD_COUNT else 0):
        if len(train_rows := rows[folds[rows] != fold]):
            targets = [gold_pos[train_rows]]
            classifier = WordClassifier.fit("guesses", sequences, train_rows, targets, context)
            held_out = np.flatnonzero((folds == fold) & is_ambiguous)
            pos[held_out] = classifier.predict(sequences, held_out)
    return pos


def _normalize_forms(normalizer: CharacterNormalizer, treebank: Treebank) -> Column:
    codes, forms = treebank.columns["form"]
    return Column(codes, normalizer.normalize_characters(forms))


def _count_previous_occurrences(values: Ints) -> Array:
    """Return, for each index, how often its value occurs at a lower index."""
    order = np.argsort(values, kind="stable")
    counts = np.empty(len(values), np.int64)
    counts[order] = np.arange(len(values)) - values[order].searchsorted(values[order])
    return counts


def _encode_provided_tags(tags: Column, provided: Column) -> Ints:
    """Return the code in `tags` of each `provided` cell, or -1. Case and feature order may vary."""

    def normalize_cell(cell: str) -> str:
        return "|".join(sorted(cell.casefold().split("|")))

    exact_codes = provided.get_codes_in(tags)
    normalized_tags = Column(tags.codes, [*map(normalize_cell, tags.values)])
    normalized_codes = provided.map(normalize_cell).get_codes_in(normalized_tags)
    return np.where(exact_codes >= 0, exact_codes, normalized_codes)


@kernel
def _select_full_tags(
    table: FullTagTable,
    scores: Floats,
    words: Array,
    word_ids: Ints,
    provided: Ints,
    scratch: Floats,
    full_tags: Ints,
) -> None:
    """Write the best full tag of each of `words` to `full_tags`. `scores` is `[row, value]`."""
    gains, max_gains = scratch[0], scratch[1]  # a gain is a score relative to the default value's
    for row, word in enumerate(words):
        for value, default in enumerate(table.default_values):
            gains[value] = scores[row, value] - scores[row, default]
        word_id, best_score, is_unconstrained = word_ids[word], -np.inf, True
        for cell in provided[word]:
            is_unconstrained &= cell < 0
        if word_id >= 0:
            start, stop = table.word_starts[word_id], table.word_starts[word_id + 1]
            for tag in table.attested_tags[start:stop]:
                score = _score_tag(table, gains, provided[word], is_unconstrained, tag)
                if score + _ATTESTED_BONUS > best_score:
                    best_score, full_tags[word] = score + _ATTESTED_BONUS, tag
            if is_unconstrained and table.is_frequent[word_id]:
                continue
        # Branch and bound. `non_pos_bound` limits the gain of all but the part of speech.
        upper_bound = non_pos_bound = np.inf
        if is_unconstrained:
            upper_bound = _compute_upper_bound(table, gains, max_gains)
            max_pos_gain = max_gains[table.default_values[table.pos_values[0]]]
            non_pos_bound = upper_bound + 2 * _ROUNDING_TOLERANCE - max_pos_gain
        for tag, pos in enumerate(table.pos_values):
            if best_score >= upper_bound:
                break
            if gains[pos] + non_pos_bound <= best_score:
                continue
            score = _score_tag(table, gains, provided[word], is_unconstrained, tag)
            if score > best_score:
                best_score, full_tags[word] = score, tag


@helper
def _compute_upper_bound(table: FullTagTable, gains: Floats, max_gains: Floats) -> float:
    """Return the sum of each component's best gain, and put those in `max_gains[default]`."""
    max_gains[:] = 0
    for value, default in enumerate(table.default_values):
        max_gains[default] = max(max_gains[default], gains[value])
    total = np.float32(0)
    for gain in max_gains:  # with `sum`, numba would import SciPy to load this kernel
        total += gain
    return float(total) - _ROUNDING_TOLERANCE


@helper
def _score_tag(
    table: FullTagTable, gains: Floats, provided: Ints, is_unconstrained: bool, tag: int
) -> float:
    total = 0.0
    for index in range(np.uint32(table.starts[tag]), np.uint32(table.starts[tag + 1])):
        total += gains[np.uint32(table.values[index])]
    if not is_unconstrained:
        for column, cell in enumerate(provided):
            total += _PROVIDED_BONUS * (cell == table.cells[tag, column])
    return total
