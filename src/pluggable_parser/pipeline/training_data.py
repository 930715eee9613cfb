"""Read and sample the training data, and remove its overlap with the evaluation data."""

import logging
from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Bools, Ints
from pluggable_parser.errors import InputError
from pluggable_parser.stages.options import TrainingConfig
from pluggable_parser.treebank.corpus import (
    ALL_COLUMNS,
    MAX_SENTENCE_WORDS,
    Treebank,
    concatenate_treebanks,
)
from pluggable_parser.treebank.partial_annotation import find_missing_arcs
from pluggable_parser.treebank.sources import Source, iter_treebank_chunks, read_treebank
from pluggable_parser.treebank.splitting import sample_indices
from pluggable_parser.treebank.summary import find_flagged_arcs
from pluggable_parser.treebank.tokens import TOKEN_COLUMNS
from pluggable_parser.treebank.validation import (
    filter_valid_trees,
    find_tree_problems,
    report_skipped,
    select_valid_sentences,
)

_MIN_DEV_WORD_COUNT = 200  # after the overlap is removed, unless that is over half of `dev`

logger = logging.getLogger(__name__)


class DevOverlapError(InputError):
    """Too few dev sentences remain once those in the training data are removed."""


class TrainingData(NamedTuple):
    """The validated treebanks of one training."""

    all_trees: Treebank
    gold: Treebank  # the sample of `all_trees` that the option `sentences` selects
    helper: Treebank | None  # without the sentences of `all_trees`
    dev: Treebank | None


class TrainingDataReader(NamedTuple):
    """Reads treebanks with the format, encoding and limits of one training."""

    config: TrainingConfig
    max_words: int = MAX_SENTENCE_WORDS

    @property
    def columns(self) -> tuple[str, ...]:
        return (*ALL_COLUMNS, *(TOKEN_COLUMNS if self.config.pipeline else ()))

    def read_training_data(
        self, treebank: Source, dev: Source | None = None, helper: Source | None = None
    ) -> TrainingData:
        """Read and validate each source, and sample `treebank` as `config` specifies."""
        config, all_trees = self.config, self.read_trees(treebank)
        data = TrainingData(
            all_trees,
            sample_sentences(all_trees, config.sentences, config.order, config.seed),
            None if helper is None else remove_overlap(self.read_helper(helper), all_trees),
            None if dev is None else self.read_trees(dev),
        )
        # Each run of an experiment gets a `Treebank`, which was reported when it was read.
        if not isinstance(treebank, Treebank):
            for name, trees in ("training", data.gold), ("helper", data.helper), ("dev", data.dev):
                if trees:
                    _report_flagged_arcs(name, trees)
        return data

    def read_all(self, source: Source) -> Treebank:
        """Read every sentence of `source`, without validating the trees."""
        config = self.config
        return read_treebank(source, self.columns, format=config.format, encoding=config.encoding)

    def read_trees(self, source: Source) -> Treebank:
        """Read `source`. An invalid tree raises `InputError`, unless `skip_invalid` is set."""
        return filter_valid_trees(self.read_all(source), self.max_words, self.config.skip_invalid)

    def read_helper(self, source: Source) -> Treebank:
        """Read a uniform sample of at most `helper_words` words of `source`, in bounded memory.

        Each sentence gets a random key, and the sentences with the lowest keys are retained.
        """
        config, rng = self.config, np.random.default_rng(self.config.seed)
        sample, keys, word_count = concatenate_treebanks([], self.columns), np.empty(0), 0
        for chunk in iter_treebank_chunks(source, self.columns, config.format, config.encoding):
            problems = find_tree_problems(chunk, self.max_words)
            chunk = chunk.select_sentences(
                select_valid_sentences(chunk, problems, config.skip_invalid)
            )
            report_skipped(problems)
            sample = concatenate_treebanks([sample, chunk], self.columns)
            keys = np.append(keys, rng.random(len(chunk)))
            word_count += chunk.word_count
            if sample.word_count > config.helper_words:
                order = np.argsort(keys)
                count = sample.lengths[order].cumsum().searchsorted(config.helper_words, "right")
                retained = np.sort(order[: max(count, 1)])
                sample, keys = sample.select_sentences(retained), keys[retained]
        if not (sample.heads >= 0).any():
            raise InputError("helper has no trees: none of its words has a HEAD")
        if word_count > config.helper_words:
            logger.info(
                "The helper has %s words; a random %s of them are used (--helper-words).",
                f"{word_count:,}",
                f"{sample.word_count:,}",
            )
        return sample


def _report_flagged_arcs(name: str, trees: Treebank) -> None:
    """Warn if `trees` has arcs that `select` flagged, which may be unverified predictions."""
    if (is_flagged := find_flagged_arcs(trees)).any():
        logger.warning(
            "Arcs still marked ToDo in the %s data: %s, the first at %s. They are used as "
            "annotated. Verify each and remove its mark, or set its HEAD and DEPREL to _.",
            name,
            f"{is_flagged.sum():,}",
            trees.get_location(int(is_flagged.argmax())),
        )


def sample_sentences(treebank: Treebank, size: int | None, order: str, seed: int) -> Treebank:
    """Return `size` sentences in their original order. Samples with the same `seed` are nested."""
    if size is None or size == len(treebank):
        return treebank
    if size > len(treebank):
        raise InputError(
            f"--sentences must be at most the treebank's size, {len(treebank):,}, got {size:,}"
        )
    if order == "file":
        return treebank.select_sentences(np.arange(size))
    return treebank.select_sentences(sample_indices(np.arange(len(treebank)), size, seed))


def append_helper(trees: Treebank, helper: Treebank | None) -> Treebank:
    """Return `trees` followed by the sentences of `helper`, if any."""
    return concatenate_treebanks([trees, helper], trees.columns) if helper else trees


def describe_size(trees: Treebank) -> str:
    """Return the sentence and word counts of `trees`, for the log."""
    size = f"{len(trees):,} sentences, {trees.word_count:,} words"
    missing = find_missing_arcs(trees)
    if not missing.head_or_label.any():
        return size
    head_count, label_count = (~missing.heads).sum(), trees.columns["deprel"].is_filled().sum()
    return f"{size}, of which {head_count:,} have a head and {label_count:,} a label"


def remove_dev_overlap(dev: Treebank, train: Treebank) -> Treebank:
    """Return the sentences of `dev` that are not in `train`. The others would inflate scores."""
    if (is_new := _find_new_sentences(dev, train)).all():
        return dev
    unseen = dev.select_sentences(np.flatnonzero(is_new))
    overlap = (
        f"{len(dev) - len(unseen):,} of the {len(dev):,} dev sentences are in the training data"
    )
    if unseen.word_count < min(_MIN_DEV_WORD_COUNT, dev.word_count / 2):
        raise DevOverlapError(
            f"{overlap}, which leaves too few words ({unseen.word_count:,}). "
            "Give --dev other sentences, or omit it"
        )
    logger.warning("%s, and are left out.", overlap)
    return unseen


def remove_overlap(helper: Treebank | None, scored: Treebank) -> Treebank | None:
    """Return the sentences of `helper` that are not in `scored`."""
    if helper is None or (is_new := _find_new_sentences(helper, scored)).all():
        return helper
    logger.info(
        "Excluded %s helper sentences that are also in the treebank.", f"{(~is_new).sum():,}"
    )
    return helper.select_sentences(np.flatnonzero(is_new))


def _find_new_sentences(sentences: Treebank, known: Treebank) -> Bools:
    """Return a mask of the `sentences` whose sequence of forms does not occur in `known`."""
    forms = known.columns["form"]
    seen = set(_make_sentence_keys(known, forms.codes))
    keys = _make_sentence_keys(sentences, sentences.columns["form"].get_codes_in(forms))
    return np.array([key not in seen for key in keys])


def _make_sentence_keys(treebank: Treebank, forms: Ints) -> list[bytes]:
    """Return a hashable key for each sentence, given the code of each word in `forms`."""
    return [words.tobytes() for words in np.split(forms, treebank.starts[1:-1])]
