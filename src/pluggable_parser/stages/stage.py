"""The two interfaces of a model: it is a sequence of `Stage` objects, each made by a `Trainer`."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pluggable_parser.core.arrays import SerializedState
from pluggable_parser.core.progress import Progress
from pluggable_parser.features.embeddings import EmbeddingBuilder, Embeddings
from pluggable_parser.features.template_language import Atom, get_cluster_counts
from pluggable_parser.stages.options import ParseOptions, TrainingConfig
from pluggable_parser.treebank.corpus import MAX_SENTENCE_WORDS, WORD_COLUMNS, Problem, Treebank
from pluggable_parser.treebank.partial_annotation import MissingArcs
from pluggable_parser.treebank.validation import find_input_problems


class Stage(ABC):
    """One step of a model: it reads some columns of a batch of sentences and fills others.

    A stage must be immutable, because threads share it. A subclass defines `reads`, `fills`,
    `annotate`, `stored` and `restore`; the other members have defaults.

    Example:
        A stage that uses the lower-cased form as the lemma:

        >>> import pluggable_parser as pp
        >>> from pluggable_parser import sample
        >>> class Lowercase(pp.Stage):
        ...     reads, fills = ("form",), ("lemma",)
        ...
        ...     def annotate(self, treebank, options):
        ...         return treebank.with_columns(lemma=treebank.columns["form"].map(str.lower))
        ...
        ...     def stored(self):
        ...         return {}
        ...
        ...     @classmethod
        ...     def restore(cls, stored, trusted):
        ...         return cls()
        >>> trained = pp.train(sample.TRAIN, sentences=30)
        >>> parser = pp.Parser([Lowercase(), *trained.stages], trained.training)
        >>> parser.parse([("Dogs", "NOUN"), ("bark", "VERB")])[0]["lemma"]
        'dogs'
    """

    @property
    @abstractmethod
    def reads(self) -> Sequence[str]:
        """The names of the columns that it requires, from the input or from an earlier stage."""

    @property
    @abstractmethod
    def fills(self) -> Sequence[str]:
        """The names of the columns that this stage predicts."""

    @property
    def word_columns(self) -> list[str]:
        """The columns in `fills` that describe a word, as opposed to its arc."""
        return [name for name in self.fills if name in WORD_COLUMNS]

    @abstractmethod
    def annotate(self, treebank: Treebank, options: ParseOptions) -> Treebank:
        """Predict the columns in `fills`. Several threads may call this concurrently.

        Args:
            treebank: A non-empty batch of sentences.
            options: The options of the current parse.

        Returns:
            A copy of `treebank` with those columns filled. The caller then restores the cells of
            `word_columns` that the input had.

        Example:
            >>> import pluggable_parser as pp
            >>> from pluggable_parser import sample
            >>> from pluggable_parser.stages.options import ParseOptions
            >>> from pluggable_parser.treebank.sources import read_treebank
            >>> stage = pp.train(sample.TRAIN, sentences=10).stages[-1]
            >>> treebank = read_treebank(sample.TEST, stage.reads)
            >>> parsed = stage.annotate(treebank, ParseOptions())
            >>> "root" in parsed.columns["deprel"].strings()
            True
        """

    @property
    def max_words(self) -> int:
        """The maximum sentence length that it accepts, in words."""
        return MAX_SENTENCE_WORDS

    @property
    def is_fork_safe(self) -> bool:
        """Whether it may run in a forked process, where multithreaded libraries can deadlock."""
        return False

    def check_options(self, options: ParseOptions) -> None:
        """Reject unsupported options, before any input is read. The default accepts all.

        Args:
            options: The options of the current parse.

        Raises:
            UserError: If this stage does not support `options`.

        Example:
            >>> import pluggable_parser as pp
            >>> from pluggable_parser import sample
            >>> from pluggable_parser.stages.options import ParseOptions
            >>> stage = pp.train(sample.TRAIN, sentences=10).stages[-1]
            >>> stage.check_options(ParseOptions(confidence=True))  # doctest: +ELLIPSIS
            Traceback (most recent call last):
            pluggable_parser.errors.UserError: ...
        """
        return

    def problems(
        self, treebank: Treebank, options: ParseOptions, predicted: Collection[str]
    ) -> list[Problem]:
        """Find the input sentences that this stage cannot process.

        Args:
            treebank: A batch of input sentences.
            options: The options of the current parse.
            predicted: The columns whose empty cells will be filled by earlier stages.

        Returns:
            The problems. Their sentences are rejected, or skipped with `skip_invalid`.

        Example:
            >>> import pluggable_parser as pp
            >>> from pluggable_parser import sample
            >>> from pluggable_parser.stages.options import ParseOptions
            >>> from pluggable_parser.treebank.sources import read_treebank
            >>> stage = pp.train(sample.TRAIN, sentences=10).stages[-1]
            >>> stage.problems(read_treebank(sample.TEST, stage.reads), ParseOptions(), [])
            []
        """
        return find_input_problems(treebank, self.max_words)

    def facts(self) -> dict[str, Any]:
        """Describe this stage for `pparse info` and `Parser.info`.

        Returns:
            JSON values by name. The default is empty.

        Example:
            >>> import pluggable_parser as pp
            >>> from pluggable_parser import sample
            >>> stage = pp.train(sample.TRAIN, sentences=10).stages[-1]
            >>> stage.facts()["beam"]
            1
        """
        return {}

    @abstractmethod
    def stored(self) -> SerializedState:
        """Serialise this stage for the model file.

        Returns:
            A dict of JSON values and NumPy arrays, which may be nested in lists and dicts.

        Example:
            >>> import pluggable_parser as pp
            >>> from pluggable_parser import sample
            >>> stage = pp.train(sample.TRAIN, sentences=10).stages[-1]
            >>> isinstance(stage.stored(), dict)
            True
        """

    @classmethod
    @abstractmethod
    def restore(cls, stored: SerializedState, trusted: Collection[str]) -> Self:
        """Validate a serialised state and rebuild the stage from it.

        Args:
            stored: The result of `stored`, as read from a model file.
            trusted: The plug-in names that the user passed to `load`.

        Returns:
            The stage.

        Raises:
            Exception: Of any type, if `stored` is invalid. `load` reports a corrupt model.

        Example:
            >>> import pluggable_parser as pp
            >>> from pluggable_parser import sample
            >>> stage = pp.train(sample.TRAIN, sentences=10).stages[-1]
            >>> type(stage).restore(stage.stored(), trusted=[]).fills == stage.fills
            True
        """


def apply_stage(stage: Stage, treebank: Treebank, options: ParseOptions) -> Treebank:
    """Run `stage` on `treebank`, keeping the cells that were already annotated."""
    return restore_input_cells(treebank, stage.annotate(treebank, options), stage.word_columns)


def restore_input_cells(original: Treebank, filled: Treebank, names: Sequence[str]) -> Treebank:
    """Return `filled`, with the annotated cells of `original` in the columns `names`."""
    merged_columns = {
        name: filled.columns[name].with_cells(original.columns[name], original.is_annotated(name))
        for name in names
    }
    return filled.with_columns(**merged_columns) if merged_columns else filled


@dataclass(frozen=True)
class TrainingJob:
    """The data and the resources that `Trainer.train` receives."""

    treebank: Treebank  # valid trees; complete ones, if the stage is a parser
    dev: Treebank | None
    columns: list[str]  # the columns that are filled and that `--columns` allows
    tag_column: str  # the column that `tag` means in feature templates
    jobs: int
    progress: Progress
    checkpoint: Path | None  # where a long training may save its state, to resume from
    initial_stage: Stage | None = None  # the parsing stage of the `--from` model
    imputed: MissingArcs | None = None  # the heads and labels that were not in the user's data
    is_final: bool = True  # false for an intermediate model, used only to train another
    embeddings: EmbeddingBuilder | None = None
    helper_sentence_count: int = 0  # the last sentences of `treebank`, which are never held out

    @property
    def gold_sentence_count(self) -> int:
        """The number of sentences that are not from a `--helper` treebank."""
        return len(self.treebank) - self.helper_sentence_count

    def make_embeddings(self, atoms: list[Atom], dimensions: int) -> Embeddings | None:
        """Build the clusters that `atoms` read and vectors of size `dimensions`, if available."""
        if not self.embeddings:
            return None
        return self.embeddings.build_embeddings(get_cluster_counts(atoms), dimensions)


class Trainer(ABC):
    """Trains one stage. The constructor validates the configuration, before any data is read."""

    max_words = MAX_SENTENCE_WORDS
    saves_checkpoints = False
    is_thread_safe = False  # whether it may run in a thread, concurrently with other trainers
    learner: Any  # the classifier, or the hyperparameters, that it trains with

    def __init__(self, config: TrainingConfig) -> None:
        self.config = config

    def check_savable(self) -> None:
        """Raise a `ModelError` if the trained stage could not be saved."""
        return

    def can_train(self, job: TrainingJob) -> bool:
        """Return whether `job` has the annotation that this stage is trained on."""
        return True

    @abstractmethod
    def train(self, job: TrainingJob) -> Stage:
        """Train on `job` and return the finished stage."""
