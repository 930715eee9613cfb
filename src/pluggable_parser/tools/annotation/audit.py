"""Find likely annotation errors: cells that cross-validated models confidently disagree with."""

from collections.abc import Collection
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from pluggable_parser.core.parallel.workers import resolve_job_count
from pluggable_parser.core.parameters import check_name, check_number
from pluggable_parser.core.progress import Progress
from pluggable_parser.errors import InputError
from pluggable_parser.pipeline.training import attach_word_vectors, load_initial_stage, make_trainer
from pluggable_parser.pipeline.training_data import TrainingDataReader
from pluggable_parser.stages.columns import resolve_columns
from pluggable_parser.stages.options import TrainingConfig
from pluggable_parser.stages.stage import TrainingJob
from pluggable_parser.tools.annotation.arc_errors import score_arc_errors
from pluggable_parser.tools.annotation.error_scores import ErrorScores, estimate_error_probabilities
from pluggable_parser.tools.annotation.tag_errors import score_tag_errors
from pluggable_parser.treebank.corpus import Treebank
from pluggable_parser.treebank.sources import Source

_ARC_COLUMNS = ("head", "deprel")
_AUDITED_COLUMNS = (*_ARC_COLUMNS, "upos", "xpos", "feats", "lemma")


@dataclass(frozen=True)
class Suspect:
    """A cell of a treebank that may be annotated wrongly, with a suggested correction.

    Attributes:
        file: The name of the file, or an empty string for sentences given in memory.
        line: The line number of the word, or `None` if there is no file.
        sentence: The number of the sentence, counted from 1 through all the input files.
        word: The number of the word in its sentence, counted from 1.
        form: The form of the word.
        column: `"head"`, `"deprel"`, `"upos"`, `"xpos"`, `"feats"` or `"lemma"`.
        has: The annotated value. A head is an integer.
        suggested: The suggested value.
        suggested_deprel: The label for a suggested head, and otherwise `None`.
        score: The estimated probability that the cell is an error, on one scale for all columns.
        treebank: The audited treebank.
        sentence_index: The index of the sentence in `treebank`.
    """

    file: str
    line: int | None
    sentence: int
    word: int
    form: str
    column: str
    has: int | str
    suggested: int | str
    suggested_deprel: str | None
    score: float
    treebank: Treebank = field(repr=False, compare=False)
    sentence_index: int = field(repr=False, compare=False)

    def as_dict(self) -> dict[str, Any]:
        """Convert the suspect to the object that `pparse audit --json` prints.

        Returns:
            All attributes except `treebank` and `sentence_index`, by name.
        """
        return {
            attribute.name: getattr(self, attribute.name)
            for attribute in fields(self)
            if attribute.repr
        }


def audit(
    treebank: Source,
    *,
    top: int | None = None,
    column: str | Collection[str] | None = None,
    helper: Source | None = None,
    config: Any = None,
    jobs: int | None = None,
    progress: bool = False,
    **options: Any,
) -> list[Suspect]:
    """Find likely annotation errors in a treebank by cross-validation.

    By default, heads and labels are audited. With `pipeline=True`, so are tags and lemmas.

    Args:
        treebank: The trees to audit: paths, open files or sentences.
        top: The maximum number of suspects to return. By default, all are returned.
        column: The only column or columns to audit, with or without `pipeline`: `"head"`,
            `"deprel"`, `"upos"`, `"xpos"`, `"feats"` or `"lemma"`.
        helper: A treebank that every fold is trained on and that is not audited.
        config: A training configuration, as for `train`.
        jobs: The number of CPU cores to use, as for `train`.
        progress: Whether to show progress bars.
        **options: Training options, as for `train`.

    Returns:
        The suspects, the likeliest error first.

    Raises:
        InputError: If `treebank` is not valid training data, or has no values in `column`.
        UserError: If `top` is not a positive integer, or `column` or an option is invalid.

    Example:
        >>> import pluggable_parser as pp
        >>> from pluggable_parser import sample
        >>> trees = list(pp.read(sample.TRAIN))
        >>> trees[4][0]["deprel"] = "obj"
        >>> (5, 1) in [(suspect.sentence, suspect.word) for suspect in audit(trees, top=3)]
        True
    """
    if top is not None:
        check_number("top", top, 0, integer=True)
    requested = [column] if isinstance(column, str) else list(column or ())
    for name in requested:
        check_name("column", name, _AUDITED_COLUMNS)
    config = TrainingConfig.from_options(config, **options)
    trainer = make_trainer(config)
    progress_bars = Progress(progress)
    reader = TrainingDataReader(config, trainer.max_words)
    with progress_bars.track_task("Reading"):
        all_sentences = reader.read_all(treebank)
        _, trees, helper_trees, _ = reader.read_training_data(all_sentences, helper=helper)
    columns, tag_column = resolve_columns(trees, config.columns)
    job_count = resolve_job_count(jobs)
    initial_stage = load_initial_stage(trainer)
    job = TrainingJob(
        trees, None, columns, tag_column, job_count, progress_bars, None, initial_stage
    )
    job = attach_word_vectors(job, trainer)
    names = set(requested or (_AUDITED_COLUMNS if config.pipeline else _ARC_COLUMNS))
    error_scores = []
    if tag_names := names.difference(_ARC_COLUMNS):
        error_scores += score_tag_errors(config, job, helper_trees, tag_names)
    scored_names = [*_ARC_COLUMNS, *(column_scores.column for column_scores in error_scores)]
    if unscored_names := [name for name in requested if name not in scored_names]:
        raise InputError(
            f"cannot audit the column {unscored_names[0]}: too few of its cells are filled, or "
            "the training option --columns excludes it"
        )
    if names.intersection(_ARC_COLUMNS):
        error_scores.append(score_arc_errors(config, job, helper_trees))
    return _rank_suspects(all_sentences, trees, error_scores, names, top)


def _rank_suspects(
    all_sentences: Treebank,
    trees: Treebank,
    error_scores: list[ErrorScores],
    names: set[str],
    top: int | None,
) -> list[Suspect]:
    """Return the `top` cells in the columns `names` of `trees` that are likeliest to be errors.

    `all_sentences` is the input before invalid sentences were skipped.
    """
    # Sentences keep the numbers that they have in the input, even if some were skipped.
    locations = zip(
        all_sentences.files.strings(),
        all_sentences.line_numbers[all_sentences.starts[:-1]],
        strict=True,
    )
    sentence_numbers = {
        location: number for number, location in reversed(list(enumerate(locations, 1)))
    }
    scores = np.array(list(map(estimate_error_probabilities, error_scores)))
    order = np.argsort(-scores.ravel(), kind="stable")[: np.count_nonzero(scores > 0)]
    suspects: list[Suspect] = []
    for column_index, word in zip(*np.unravel_index(order, scores.shape), strict=True):
        if len(suspects) == top:
            break
        column, suggested, heads, *_ = error_scores[column_index]
        annotated_value: int | str = trees.columns[column].get_value(word)
        suggested_value: int | str = suggested.get_value(word)
        label = None
        if heads is not None and heads[word] != trees.heads[word]:
            column, label = "head", suggested.get_value(word)
            annotated_value, suggested_value = int(trees.heads[word]), int(heads[word])
        if column not in names:
            continue
        sentence = int(trees.sentence_indices[word])
        file = trees.files.get_value(sentence)
        suspects.append(
            Suspect(
                file=file,
                line=int(trees.line_numbers[word]) if file else None,
                sentence=sentence_numbers[file, trees.line_numbers[trees.starts[sentence]]],
                word=int(trees.positions[word]),
                form=trees.columns["form"].get_value(word),
                column=column,
                has=annotated_value,
                suggested=suggested_value,
                suggested_deprel=label,
                score=float(f"{scores[column_index, word]:.4g}"),
                treebank=trees,
                sentence_index=sentence,
            )
        )
    return suspects
