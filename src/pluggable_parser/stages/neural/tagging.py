"""Joint prediction of tags and lemmas by the pointer network.

A linear tagger suggests tags, which the network reads like input tags. The network then scores the
components of each word's tag (such as its UPOS or one feature) and of its lemma's edit script.
These scores are added to those of the linear tagger and lemmatiser, whose dictionaries convert them
to full tags and lemmas.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pluggable_parser.core.arrays import Array, Floats, SerializedState
from pluggable_parser.core.progress import Progress
from pluggable_parser.stages.options import ParseOptions
from pluggable_parser.stages.stage import TrainingJob, apply_stage, restore_input_cells
from pluggable_parser.stages.text.lemmatiser import Lemmatiser
from pluggable_parser.stages.text.tagger import Tagger
from pluggable_parser.stages.text.text_trainers import LemmatiserTrainer, TaggerTrainer
from pluggable_parser.stages.text.word_classifier import ExtraScorer
from pluggable_parser.treebank.corpus import Column, Treebank
from pluggable_parser.treebank.partial_annotation import find_unannotated_spans
from pluggable_parser.treebank.splitting import assign_folds

_FOLD_COUNT = 4
# Factors for the network's log-odds, which are added to the linear classifiers' margins.
_TAG_SCORE_WEIGHT, _LEMMA_SCORE_WEIGHT = 0.3, 0.1


@dataclass(frozen=True)
class MorphologyPredictor:
    """The linear tagger and lemmatiser that work with the network. Either may be absent."""

    tagger: Tagger | None
    lemmatiser: Lemmatiser | None

    @classmethod
    def fit(
        cls, job: TrainingJob, tagger_trainer: TaggerTrainer, lemmatiser_trainer: LemmatiserTrainer
    ) -> tuple[Self, Treebank]:
        """Train the tagger and lemmatiser. Also return `job.treebank` with suggested tags.

        The suggestions are cross-validated, so their error rate matches that on unseen text.
        """
        tagger = tagger_trainer.train(job) if tagger_trainer.can_train(job) else None
        morphology = cls(
            tagger, lemmatiser_trainer.train(job) if lemmatiser_trainer.can_train(job) else None
        )
        treebank = suggested_treebank = job.treebank
        folds = assign_folds(len(treebank), _FOLD_COUNT)
        for fold in range(_FOLD_COUNT if tagger and len(treebank) >= _FOLD_COUNT else 0):
            training_folds = treebank.select_sentences(np.flatnonzero(folds != fold))
            if tagger and training_folds.columns[tagger.fills[0]].is_filled().any():
                context = tagger_trainer.make_context(replace(job, progress=Progress(False)))
                predicted = Tagger.fit(training_folds, tagger.fills, context).predict_tags(
                    treebank.with_blank_columns(tagger.fills)
                )
                is_held_out = folds[treebank.sentence_indices] == fold
                suggested_treebank = suggested_treebank.with_columns(
                    **{
                        name: suggested_treebank.columns[name].with_cells(
                            predicted.columns[name], is_held_out
                        )
                        for name in tagger.fills
                    }
                )
        return morphology, suggested_treebank

    @property
    def fills(self) -> list[str]:
        return [name for stage in (self.tagger, self.lemmatiser) if stage for name in stage.fills]

    @cached_property
    def component_values(self) -> dict[str, list[str]]:
        """The possible values of each component, in the order of the network's outputs."""
        tags = self.tagger.dictionary.component_columns if self.tagger else {}
        scripts = self.lemmatiser.component_values if self.lemmatiser else {}
        return {name: column.values for name, column in tags.items()} | scripts

    def encode_targets(self, gold: Treebank) -> Array:
        """Return the `[word, component]` gold value indices, with -1 where there is none."""
        targets = [np.empty((gold.word_count, 0), np.int64)]
        if self.tagger:
            full_tag_ids = self.tagger.dictionary.encode_full_tags(gold.columns)
            for name in self.tagger.fills:
                full_tag_ids[find_unannotated_spans(gold, name)] = -1
            components = self.tagger.dictionary.component_columns.values()
            targets += [
                np.where(full_tag_ids >= 0, component.codes[full_tag_ids], -1)
                for component in components
            ]
        if self.lemmatiser:
            targets.append(self.lemmatiser.encode_edit_scripts(gold))
        return np.column_stack(targets)

    def suggest_tags(self, treebank: Treebank) -> Treebank:
        """Return `treebank` with the linear tagger's tags, which the network takes as input."""
        return apply_stage(self.tagger, treebank, ParseOptions()) if self.tagger else treebank

    def predict_columns(
        self, treebank: Treebank, score_components: ExtraScorer
    ) -> dict[str, Column]:
        """Predict tag and lemma columns that agree with the filled cells of `treebank`.

        `score_components` maps word indices to the network's `[word, component value]` scores.
        """
        tag_component_count = (
            int(self.tagger.dictionary.component_ids.max()) + 1 if self.tagger else 0
        )

        def score_tags(word_indices: Array) -> Floats:
            return _TAG_SCORE_WEIGHT * score_components(word_indices)[:, :tag_component_count]

        def score_edit_scripts(word_indices: Array) -> Floats:
            return _LEMMA_SCORE_WEIGHT * score_components(word_indices)[:, tag_component_count:]

        if self.tagger:
            treebank = restore_input_cells(
                treebank, self.tagger.predict_tags(treebank, score_tags), self.tagger.fills
            )
        if self.lemmatiser:
            treebank = self.lemmatiser.predict_lemmas(treebank, score_edit_scripts)
        return {name: treebank.columns[name] for name in self.fills}

    def stored(self) -> SerializedState:
        return {
            "tagger": self.tagger and self.tagger.stored(),
            "lemmatiser": self.lemmatiser and self.lemmatiser.stored(),
        }

    @classmethod
    def restore(cls, stored: SerializedState, trusted: Collection[str]) -> Self:
        return cls(
            stored["tagger"] and Tagger.restore(stored["tagger"], trusted),
            stored["lemmatiser"] and Lemmatiser.restore(stored["lemmatiser"], trusted),
        )
