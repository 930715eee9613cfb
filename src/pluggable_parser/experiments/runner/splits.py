"""Read each treebank once, and define its training data, test data and training sizes."""

import logging
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import joblib

from pluggable_parser.errors import InputError, UserError
from pluggable_parser.evaluation.gold_data import read_gold
from pluggable_parser.experiments.runner.design import ExperimentDesign, TreebankConfig, as_list
from pluggable_parser.pipeline.storage.provenance import describe_files
from pluggable_parser.pipeline.training_data import TrainingDataReader, remove_overlap
from pluggable_parser.treebank.corpus import Treebank
from pluggable_parser.treebank.sources import filter_paths
from pluggable_parser.treebank.splitting import split_folds
from pluggable_parser.ud import is_ud_name
from pluggable_parser.ud.references import parse_reference

DEFAULT_STEP = 1000
_SMALL_TREEBANK_POINT_COUNT = 5

logger = logging.getLogger(__name__)


class RunData(NamedTuple):
    """The treebanks that one run reads."""

    train: Treebank
    test: Treebank
    dev: Treebank | None
    helper: Treebank | None


@dataclass(frozen=True, eq=False)
class DataSplit:
    """The training and test data of one treebank, or of one cross-validation fold of it."""

    treebank: str
    data: RunData
    sizes: list[int]  # the last means all of `train`, which has one more sentence in some folds
    fold: int | None
    files: list[dict[str, Any]]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the words and trees, which is unaffected by moving or compressing the files."""
        parts = [
            treebank and (treebank.starts, treebank.heads, treebank.columns)
            for treebank in self.data
        ]
        return str(joblib.hash(parts))


def read_splits(design: ExperimentDesign) -> list[DataSplit]:
    """Return one split per treebank in `design` that has a test set, else one per fold."""
    entries: list[TreebankConfig] = design.treebanks
    names, tests = _make_treebank_names(entries), _list_test_sets(design)
    config, devs = design.config, _broadcast_sources("dev", design)
    read_options: dict[str, Any] = {"format": config.format, "encoding": config.encoding}
    test_set_cache: dict[int, Treebank] = {}  # a shared test set may be a one-shot stream
    reader = TrainingDataReader(replace(config, sentences=None))  # each run draws its own sample
    splits = []
    helper = None if design.helper is None else reader.read_helper(design.helper)

    for name, entry, test, dev in zip(names, entries, tests, devs, strict=True):
        trees, _, _, dev_trees = reader.read_training_data(entry.train, dev)
        files = describe_files(
            filter_paths([*as_list(entry.train), *as_list(test), *as_list(design.helper)])
        )
        pairs: dict[int | None, tuple[Treebank, Treebank]]
        if test is None:
            pairs = dict(enumerate(split_fold_treebanks(trees, design.folds or 0, name), 1))
        else:
            if id(test) not in test_set_cache:
                test_set_cache[id(test)] = read_gold(test, reader.columns, **read_options)
            pairs = {None: (trees, test_set_cache[id(test)])}
        filtered_helper = (
            remove_overlap(helper, trees if test is None else test_set_cache[id(test)]) or None
        )
        sizes = _list_sizes(name, min(len(train) for train, _ in pairs.values()), design)
        splits += [
            DataSplit(name, RunData(*pair, dev_trees, filtered_helper), sizes, fold, files)
            for fold, pair in pairs.items()
        ]
    return splits


def _broadcast_sources(key: str, design: ExperimentDesign) -> list[Any]:
    """Return each treebank's `test` or `dev` source, as `key` selects; None if it has none."""
    sources: list[Any] = getattr(design, key)
    treebank_count = len(design.treebanks)
    if len(sources) not in (0, 1, treebank_count):
        raise UserError(
            f"pass --{key} once, or once for each treebank ({treebank_count}), got "
            f"{len(sources)} values"
        )
    if sources:
        return sources * (treebank_count // len(sources))
    return [getattr(entry, key) for entry in design.treebanks]


def _list_test_sets(design: ExperimentDesign) -> list[Any]:
    """Return the test set of each treebank in `design`, or None if it is cross-validated."""
    tests = _broadcast_sources("test", design)
    needs_folds = any(test is None for test in tests)
    if needs_folds and not design.folds:
        raise UserError("pass a test set with --test FILE, or cross-validate with --folds N")
    if design.folds and not needs_folds:
        raise UserError(
            "--folds applies only to treebanks without a test set; pass --folds or --test, not both"
        )
    return tests


def split_fold_treebanks(
    trees: Treebank, fold_count: int, name: str = "the data"
) -> list[tuple[Treebank, Treebank]]:
    """Return `fold_count` (train, test) pairs from `trees`. `name` is for the error message."""
    if len(splits := split_folds(trees, fold_count)) < fold_count:
        raise InputError(
            f"--folds is {fold_count:,}, but {name} has only {len(splits):,} sentences"
        )
    return [split.split_treebank(trees) for split in splits]


def _list_sizes(name: str, sentence_count: int, design: ExperimentDesign) -> list[int]:
    """Return the training sizes for a treebank of `sentence_count` sentences, which is the last."""
    if excessive_sizes := [f"{size:,}" for size in design.sizes if size > sentence_count]:
        logger.info(
            "%s has %s training sentences; skipped the larger sizes %s.",
            name,
            f"{sentence_count:,}",
            "; ".join(excessive_sizes),
        )
    max_size = min(sentence_count, design.config.sentences or sentence_count)
    step = design.step or (
        DEFAULT_STEP if max_size > DEFAULT_STEP else -(-max_size // _SMALL_TREEBANK_POINT_COUNT)
    )
    return [
        *(
            size
            for size in design.sizes or range(step, sentence_count, step)
            if size < sentence_count
        ),
        sentence_count,
    ]


def _make_treebank_names(entries: list[TreebankConfig]) -> list[str]:
    """Return a name for each of `entries`: `en_ewt-ud-train.conllu` becomes `en_ewt`.

    Files with equal names are prefixed with their directories.
    """
    files = [(filter_paths(as_list(entry.train)) or ["treebank"])[0] for entry in entries]
    paths = [Path(parse_reference(file).stem if is_ud_name(file) else file) for file in files]
    stems = [
        re.sub(r"([-_.]ud)?([-_.]train)?(\.(conll\w*|tab|txt|gz|bz2|xz|zst))*$", "", path.name)
        for path in paths
    ]
    names = [
        entry.name
        or (stem if stem and stems.count(stem) == 1 else f"{path.parent.name}/{path.name}")
        for entry, path, stem in zip(entries, paths, stems, strict=True)
    ]
    if duplicates := [name for name in names if names.count(name) > 1]:
        raise UserError(f"two treebanks are named {duplicates[0]!r}; set a unique `name` for each")
    return [name.encode(errors="replace").decode() for name in names]
