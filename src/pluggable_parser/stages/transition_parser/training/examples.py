"""Collect training examples, and fit classifiers to them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pluggable_parser.classifiers.protocol import FitContext
from pluggable_parser.classifiers.scoring import TrainingExamples, train_scorers
from pluggable_parser.core.arrays import Array, Bools, Ints
from pluggable_parser.features.addressing import StateRows
from pluggable_parser.features.extraction import FeatureExtractor, StateBatch
from pluggable_parser.features.index import FeatureIndex
from pluggable_parser.stages.fitted_classifier import FittedClassifier, build_feature_layout
from pluggable_parser.stages.stage import TrainingJob
from pluggable_parser.stages.transition_parser.decoding.transition_parser import MOVE_CLASSIFIER
from pluggable_parser.transitions.state import get_word_indices, make_initial_state
from pluggable_parser.treebank.corpus import Treebank

# Below this many active features, fitting takes less time than starting a worker process.
MIN_PARALLEL_FEATURE_COUNT = 1_500_000


class ExampleCollector:
    """The training examples of one classifier: feature values of states, and correct outcomes.

    Features that occur fewer than `min_count` times are dropped. Outcomes that are equal after
    integer division by `label_slot_count` are the same move with different labels.
    """

    def __init__(
        self, extractor: FeatureExtractor, min_count: int, label_slot_count: int = 1
    ) -> None:
        self.extractor, self.min_count = extractor, min_count
        self.label_slot_count = label_slot_count
        self._is_excluded: Bools | None = None
        self._value_dtype = np.min_scalar_type(extractor.columns.radix.max(initial=0))
        # Each chunk has `[atom, example]` values, and the sentence and outcome of each example.
        self._chunks: list[tuple[Array, Ints, Array]] = []

    def __bool__(self) -> bool:
        return bool(self._chunks)

    def exclude_dependents(self, treebank: Treebank, word_mask: Bools) -> None:
        """Ignore future examples about an arc whose dependent is in `word_mask`."""
        state = make_initial_state(treebank.starts, np.zeros(len(treebank), np.bool_))
        self._is_excluded = np.zeros(len(state.head), np.bool_)
        self._is_excluded[get_word_indices(state)] = word_mask

    def add_examples(self, batch: StateBatch, rows: StateRows, outcomes: Array) -> None:
        """Extract and store the feature values of `rows`, before the states in `batch` change."""
        if self._is_excluded is not None and len(rows.dependent):
            mask = ~self._is_excluded[rows.dependent]
            rows, outcomes = rows.select_rows(mask), outcomes[mask]
        if len(outcomes):
            values = self.extractor.extract_values(batch, rows).astype(self._value_dtype)
            self._chunks.append((values, rows.sentence.copy(), outcomes))

    def select_sentences(self, sentence_mask: Bools) -> ExampleCollector:
        """Return a collector of the examples from the sentences in `sentence_mask`."""
        subset = ExampleCollector(self.extractor, self.min_count, self.label_slot_count)
        for values, sentences, outcomes in self._chunks:
            if (mask := sentence_mask[sentences]).any():
                subset._chunks.append(
                    (values.compress(mask, axis=1), sentences[mask], outcomes[mask])
                )
        return subset

    def index_examples(self, jobs: int = 1) -> tuple[FeatureIndex, TrainingExamples, Ints]:
        """Return the feature index, the encoded examples and the outcome of each class.

        This empties the collector.
        """
        sentences = np.concatenate([sentences for _, sentences, _ in self._chunks])
        outcomes = np.concatenate([outcomes for _, _, outcomes in self._chunks])
        # Sort by sentence, which is the order that a learner that does not shuffle expects.
        order = np.argsort(sentences, kind="stable")
        values = np.empty((len(self.extractor.atoms), len(order)), np.int32)
        destinations, stop = order.argsort(), len(order)
        while self._chunks:
            chunk_values = self._chunks.pop()[0]
            start = stop - chunk_values.shape[1]
            values[:, destinations[start:stop]] = chunk_values
            stop = start
        index = FeatureIndex.from_values(self.extractor.columns, values, self.min_count, jobs)
        outcomes, y = np.unique(outcomes[order], return_inverse=True)
        # The prior ranks classes by the frequency of their move, then by their own frequency.
        class_counts, moves = np.bincount(y), outcomes // self.label_slot_count
        ranks = np.lexsort([class_counts, np.bincount(moves, class_counts)[moves]]).argsort()
        prior = ((ranks + 1) / len(ranks)).astype(np.float32)
        layout = build_feature_layout(self.extractor, index)
        vector_rows = self.extractor.get_vector_rows(values)
        examples = TrainingExamples(
            index.lookup_ids(values), y.astype(np.int32), layout, prior, vector_rows
        )
        return index, examples, outcomes.astype(np.int32)


def fit_classifiers(
    collectors: Mapping[str, ExampleCollector], classifier: Any, seed: int, job: TrainingJob
) -> Iterator[tuple[str, FittedClassifier, TrainingExamples]]:
    """Fit a copy of `classifier` to each non-empty collector.

    Yield the collector's name, the fitted classifier and a sample of its examples.
    """
    indexed_examples, problems = {}, []
    with job.progress.track_task("Indexing features", total=len(collectors)) as advance:
        for name, collector in collectors.items():
            if collector:
                index, examples, outcomes = collector.index_examples(job.jobs)
                indexed_examples[name] = index, examples.sample_rows(), outcomes
                context = FitContext(seed, job.jobs, minor=name != MOVE_CLASSIFIER)
                problems.append((examples, context))
                del examples
            advance(1)
    sizes = sorted(examples.ids.size for examples, _ in problems)
    worker_count = job.jobs if sum(sizes[:-1]) > MIN_PARALLEL_FEATURE_COUNT else 1
    with job.progress.track_task("Learning", total=1) as advance:
        problems = [(examples, replace(context, advance=advance)) for examples, context in problems]
        scorers = train_scorers(classifier, problems, worker_count)
    for (name, (index, sample, outcomes)), scorer in zip(
        indexed_examples.items(), scorers, strict=True
    ):
        extractor = collectors[name].extractor
        fitted_classifier = FittedClassifier(
            extractor, index, scorer, outcomes, scorer.settings_used
        )
        yield name, fitted_classifier, sample
