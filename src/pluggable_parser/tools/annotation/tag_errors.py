"""Score each word's tags and lemma against the predictions of cross-validated models."""

from collections import Counter, defaultdict
from collections.abc import Collection

import numpy as np

from pluggable_parser.core.arrays import Array, Ints
from pluggable_parser.pipeline.cross_validation import iter_fold_jobs
from pluggable_parser.stages.options import TrainingConfig
from pluggable_parser.stages.stage import TrainingJob
from pluggable_parser.stages.text.text_trainers import LemmatiserTrainer, TaggerTrainer
from pluggable_parser.tools.annotation.error_scores import ErrorScores, sample_donors
from pluggable_parser.treebank.corpus import Column, Treebank, concatenate_columns

_FOLD_COUNT = 4
_MAX_MARGIN = 10


def score_tag_errors(
    config: TrainingConfig, job: TrainingJob, helper: Treebank | None, names: Collection[str]
) -> list[ErrorScores]:
    """Return the error scores of each tag or lemma column in `names` that every fold predicted.

    `helper` is added to the training data of every fold.
    """
    tagger_trainer, lemmatiser_trainer = TaggerTrainer(config), LemmatiserTrainer(config)
    needs_tagger = bool(set(names) & set(tagger_trainer.select_tag_columns(job)))
    needs_lemmatiser = "lemma" in names and lemmatiser_trainer.can_train(job)
    suggested, features = defaultdict(list), defaultdict(list)
    for fold_job, held_out in iter_fold_jobs(job, helper, _FOLD_COUNT):
        predictions = {}
        margins = {"lemma": np.zeros(held_out.word_count, np.float32)}
        if needs_tagger:
            tagger = tagger_trainer.train(fold_job)
            tagged = tagger.predict_tags(held_out.with_blank_columns(tagger.fills))
            predictions = {name: tagged.columns[name] for name in tagger.fills if name in names}
            margins |= tagger.compute_tag_margins(held_out)
        if needs_lemmatiser:  # lemmas are predicted from the annotated tags
            lemmatised = lemmatiser_trainer.train(fold_job).predict_lemmas(
                held_out.with_blank_columns(["lemma"])
            )
            predictions["lemma"] = lemmatised.columns["lemma"]
        for name, column in predictions.items():
            counts = _compute_count_features(fold_job.treebank, held_out, name, column)
            suggested[name].append(column)
            features[name].append(np.column_stack([margins[name].clip(max=_MAX_MARGIN), counts]))
    donors = sample_donors(job.treebank.columns["deprel"].codes, np.random.default_rng(config.seed))
    return [
        _score_suggestions(
            job.treebank, name, concatenate_columns(columns), np.concatenate(features[name]), donors
        )
        for name, columns in suggested.items()
        if sum(len(column.codes) for column in columns) == job.treebank.word_count
    ]


def _compute_count_features(
    training: Treebank, held_out: Treebank, name: str, suggested: Column
) -> Array:
    """Return `[word, 2]` log counts of each form in `training`, with and without `suggested`."""
    forms, held_out_forms = (
        treebank.columns["form"].map(str.lower).strings() for treebank in (training, held_out)
    )
    form_counts = Counter(forms)
    pair_counts = Counter(zip(forms, training.columns[name].strings(), strict=True))
    same_counts = np.array(
        [pair_counts[pair] for pair in zip(held_out_forms, suggested.strings(), strict=True)]
    )
    other_counts = np.array([form_counts[form] for form in held_out_forms]) - same_counts
    log_counts: Array = np.log1p([same_counts, other_counts]).T
    return log_counts


def _score_suggestions(
    gold: Treebank, name: str, suggested: Column, features: Array, donors: Ints
) -> ErrorScores:
    """Score each suggestion that differs from column `name` of `gold` by its log odds.

    A logistic regression on `features` gives the odds that a prediction is correct. The features do
    not depend on the word's own cell, so copying a different cell from `donors`, to simulate an
    error, gives the word the same log odds.
    """
    from sklearn.linear_model import LogisticRegression

    is_annotated = gold.is_annotated(name)
    agrees = suggested.get_codes_in(gold.columns[name]) == gold.columns[name].codes
    # The first word is added once to each class, so that there are always two classes.
    model = LogisticRegression().fit(
        np.vstack([features[is_annotated], features[[0, 0]]]),
        np.append(agrees[is_annotated], [False, True]),
    )
    log_odds = model.decision_function(features)
    scores = np.where(is_annotated & ~agrees, log_odds, 0)
    is_corrupted = is_annotated & (gold.columns[name].codes[donors] != gold.columns[name].codes)
    return ErrorScores(
        name, suggested, None, scores, log_odds[is_corrupted], int(is_annotated.sum())
    )
