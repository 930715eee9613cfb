"""Classify the items of a sequence from their context: words, pre-tokens or characters.

This reuses the parser's templates, feature index and scorers, with the single address `word` in
place of a stack and a buffer.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from pluggable_parser.classifiers.protocol import FitContext, get_vector_size
from pluggable_parser.classifiers.scoring import (
    TrainingExamples,
    concatenate_scorers,
    train_scorers,
)
from pluggable_parser.core.arrays import Array, Floats, Ints, SerializedState, validate_strings
from pluggable_parser.errors import SpecError
from pluggable_parser.features.addressing import StateRows
from pluggable_parser.features.extraction import FeatureExtractor, StateBatch
from pluggable_parser.features.index import FeatureIndex
from pluggable_parser.features.template_language import Template, get_cluster_counts, parse_template
from pluggable_parser.features.vocabulary import Vocabulary
from pluggable_parser.stages.fitted_classifier import FittedClassifier, build_feature_layout
from pluggable_parser.stages.stage import TrainingJob
from pluggable_parser.stages.transition_parser.training.examples import MIN_PARALLEL_FEATURE_COUNT
from pluggable_parser.transitions.state import get_word_indices, make_initial_state
from pluggable_parser.transitions.system import Area
from pluggable_parser.treebank.corpus import Column

# The columns that the templates of each classifier may read.
SPEC_COLUMNS = {
    "characters": ("form", "ends", "starts", "spans"),
    "gaps": (
        "form",
        "space",
        "run",
        "type",
        "pos",
        "before",
        "after",
        "verbs",
        "edges",
        "quote",
        "start",
    ),
    "multiword": ("form",),
    "guesses": ("form", "tags"),
    "tags": ("form", "tags", "guess"),
    "lemmas": ("form", "upos", "xpos", "feats"),
}
_WORD_LEVEL_CLASSIFIERS = ("multiword", "guesses", "tags", "lemmas")  # these can use word vectors
_MIN_FEATURE_COUNT = 2
_BATCH_SIZE = 2048  # rows whose features and scores fit in the CPU cache

# Maps word indices to scores from another model, which are added to the classifier's.
type ExtraScorer = Callable[[Array], Floats]


class Sequences(NamedTuple):
    """Concatenated sequences: sequence `s` has the items `starts[s]` up to `starts[s + 1]`."""

    starts: Ints
    columns: Mapping[str, Column]


class TrainingContext(NamedTuple):
    """The learner, templates and resources with which a `WordClassifier` is trained."""

    classifier: Any
    spec: Mapping[str, Sequence[str]]  # the templates for each key of SPEC_COLUMNS
    seed: int
    job: TrainingJob


@dataclass(frozen=True)
class WordClassifier:
    """Predicts one or more targets for each item of a sequence."""

    vocabulary: Vocabulary
    fitted: FittedClassifier

    @classmethod
    def fit(
        cls,
        name: str,
        sequences: Sequences,
        rows: Array,
        targets: list[Array],
        context: TrainingContext,
    ) -> Self:
        """Fit one classifier per target to the items `rows`, with the templates listed as `name`.

        Each target has one value per row. No two targets may share a value.
        """
        job, is_word_level = context.job, name in _WORD_LEVEL_CLASSIFIERS
        templates = parse_templates(name, context.spec[name])
        if not (job.embeddings and is_word_level):
            templates = {
                text: template
                for text, template in templates.items()
                if not get_cluster_counts(template)
            }
        atoms = _list_atoms(templates)
        vector_size = get_vector_size(context.classifier) if is_word_level else 0
        embeddings = job.make_embeddings(atoms, vector_size)
        vocabulary = Vocabulary.from_columns(atoms, sequences.columns, embeddings)
        extractor = FeatureExtractor(templates, vocabulary, label_count=0)
        batch = _make_batch(vocabulary, sequences)
        values = extractor.extract_values(batch, _make_rows(get_word_indices(batch.state)[rows]))
        index = FeatureIndex.from_values(extractor.columns, values, _MIN_FEATURE_COUNT, job.jobs)
        ids, layout = index.lookup_ids(values), build_feature_layout(extractor, index)
        vector_rows = extractor.get_vector_rows(values)
        outcomes, datasets = [], []
        for target in targets:
            classes, y, counts = np.unique(target, return_inverse=True, return_counts=True)
            outcomes.append(classes.astype(np.int32))
            prior = (counts / len(y)).astype(np.float32)
            datasets.append(TrainingExamples(ids, y.astype(np.int32), layout, prior, vector_rows))
        with job.progress.track_task(f"Training the {name} classifier", total=1) as advance:
            fit_context = FitContext(context.seed, job.jobs, advance=advance, minor=True)
            is_large = ids.size * (len(datasets) - 1) > 10 * MIN_PARALLEL_FEATURE_COUNT
            tasks = [(dataset, fit_context) for dataset in datasets]
            scorers = train_scorers(context.classifier, tasks, job.jobs if is_large else 1)
        scorer = concatenate_scorers(scorers, list(map(len, outcomes)))
        fitted = FittedClassifier(extractor, index, scorer, np.concatenate(outcomes), {})
        return cls(vocabulary, fitted.drop_unused_features())

    @property
    def outcomes(self) -> Ints:
        """The target value of each column of scores."""
        return self.fitted.outcomes

    def iter_scores(self, sequences: Sequences, rows: Array) -> Iterator[tuple[slice, Floats]]:
        """Yield a slice of `rows` and its `[row, outcome]` scores, one batch at a time."""
        batch = _make_batch(self.vocabulary, sequences)
        word_indices = get_word_indices(batch.state)[rows]
        for start in range(0, len(rows), _BATCH_SIZE):
            span = slice(start, start + _BATCH_SIZE)
            yield span, self.fitted.compute_scores(batch, _make_rows(word_indices[span]))

    def predict(self, sequences: Sequences, rows: Array) -> Ints:
        """Return the best value for each of `rows`. The classifier must have a single target."""
        predictions = np.empty(len(rows), np.int32)
        for span, scores in self.iter_scores(sequences, rows):
            predictions[span] = self.outcomes[scores.argmax(axis=1)]
        return predictions

    def stored(self) -> SerializedState:
        return {
            "templates": list(self.fitted.extractor.templates),
            "vocabulary": self.vocabulary.stored(),
            **self.fitted.stored(),
        }

    @classmethod
    def restore(
        cls, name: str, stored: SerializedState, outcome_count: int, trusted: Collection[str]
    ) -> Self:
        templates = parse_templates(name, validate_strings("templates", stored["templates"]))
        vocabulary = Vocabulary.restore(_list_atoms(templates), stored["vocabulary"])
        extractor = FeatureExtractor(templates, vocabulary, label_count=0)
        return cls(vocabulary, FittedClassifier.restore(stored, extractor, outcome_count, trusted))


def can_fork_classifiers(*classifiers: WordClassifier | None) -> bool:
    """Return whether all of `classifiers` that are not None can run in a forked process."""
    return all(classifier.fitted.is_fork_safe for classifier in classifiers if classifier)


def parse_templates(name: str, texts: Sequence[str]) -> dict[str, Template]:
    """Parse the templates of the classifier `name`, and return them keyed by their text."""
    if not texts:
        raise SpecError(f"the list `{name}` has no templates, expected at least one")
    addresses, columns = {"word": Area.DEPENDENT}, SPEC_COLUMNS[name]
    return {text: parse_template(text, addresses, "upos", columns) for text in texts}


def _list_atoms(templates: Mapping[str, Template]) -> list[Any]:
    return [atom for template in templates.values() for atom in template]


def _make_batch(vocabulary: Vocabulary, sequences: Sequences) -> StateBatch:
    state = make_initial_state(sequences.starts, np.zeros(len(sequences.starts) - 1, np.bool_))
    return StateBatch(state, vocabulary.build_word_table(sequences.columns, state))


def _make_rows(word_indices: Ints) -> StateRows:
    return StateRows(np.zeros_like(word_indices), word_indices, word_indices)
