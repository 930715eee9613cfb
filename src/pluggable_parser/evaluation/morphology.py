"""The CoNLL 2018 scores that involve tags and lemmas, and CLAS, MLAS and BLEX."""

from collections.abc import Callable

import numpy as np

from pluggable_parser.core.arrays import Bools
from pluggable_parser.evaluation.alignment import Alignment, F1Counts, get_head_indices
from pluggable_parser.treebank.corpus import Treebank
from pluggable_parser.treebank.universal import CONTENT_LABELS, FUNCTION_LABELS

# The shared task's list. Later versions of UD have more features, which it does not score.
_UNIVERSAL_FEATURES = {
    *("Abbr", "Animacy", "Aspect", "Case", "Definite", "Degree", "Evident", "Foreign", "Gender"),
    *("Mood", "Number", "NumType", "Person", "Polarity", "Polite", "Poss", "PronType", "Reflex"),
    *("Tense", "VerbForm", "Voice"),
}


def strip_label_subtype(label: str) -> str:
    """Return the universal part of `label`: `obl` for `obl:tmod`."""
    return label.partition(":")[0]


def compute_morphology_counts(alignment: Alignment, unannotated: Bools) -> dict[str, F1Counts]:
    """Return the F1 counts of each score, by its field name in `Scores`.

    `unannotated` marks the gold words whose arcs are excluded from CLAS, MLAS and BLEX.
    """
    gold, predicted = sides = alignment.gold, alignment.predicted

    def compare_column(name: str, normalize: Callable[[str], str] | None = None) -> Bools:
        columns = (side.columns[name] for side in sides)
        return alignment.compare_columns(
            *(column.map(normalize) if normalize else column for column in columns)
        )

    upos, xpos, feats = (
        compare_column("upos"),
        compare_column("xpos"),
        compare_column("feats", _filter_universal_features),
    )
    lemmas = compare_column("lemma") | (alignment.is_aligned & ~gold.columns["lemma"].is_filled())
    arcs = alignment.has_correct_head & compare_column("deprel", strip_label_subtype)
    tagged_arcs = arcs & upos & feats
    gold_content, predicted_content = (_mask_labels(side, CONTENT_LABELS) for side in sides)
    gold_content &= ~unannotated
    predicted_content &= ~alignment.project_to_predicted(unannotated)

    def count_all_words(is_correct: Bools) -> F1Counts:
        return F1Counts.from_counts(
            np.count_nonzero(is_correct), gold.word_count, predicted.word_count
        )

    def count_content_words(is_correct: Bools) -> F1Counts:
        return F1Counts.from_counts(
            *map(np.count_nonzero, (is_correct & gold_content, gold_content, predicted_content))
        )

    return {
        "upos": count_all_words(upos),
        "xpos": count_all_words(xpos),
        "ufeats": count_all_words(feats),
        "alltags": count_all_words(upos & xpos & feats),
        "lemmas": count_all_words(lemmas),
        "clas": count_content_words(arcs),
        "mlas": count_content_words(
            tagged_arcs & _has_correct_function_words(alignment, tagged_arcs | unannotated)
        ),
        "blex": count_content_words(arcs & lemmas),
    }


def _filter_universal_features(feats: str) -> str:
    features = (
        feature for feature in feats.split("|") if feature.partition("=")[0] in _UNIVERSAL_FEATURES
    )
    return "|".join(sorted(features))


def _mask_labels(treebank: Treebank, labels: set[str]) -> Bools:
    return treebank.columns["deprel"].mask_where(lambda label: strip_label_subtype(label) in labels)


def _has_correct_function_words(alignment: Alignment, is_correct: Bools) -> Bools:
    """Return a mask of the gold words in `alignment` whose function words are all correct."""
    has_missed_word = _has_wrong_function_word(alignment.gold, is_correct)
    has_spurious_word = _has_wrong_function_word(
        alignment.predicted, alignment.project_to_predicted(is_correct)
    )
    has_error: Bools = has_missed_word | alignment.project_to_gold(has_spurious_word)
    return ~has_error


def _has_wrong_function_word(treebank: Treebank, is_correct: Bools) -> Bools:
    """Return, for each word, whether it heads a function word for which `is_correct` is false."""
    is_wrong = _mask_labels(treebank, FUNCTION_LABELS) & ~is_correct & (treebank.heads > 0)
    has_error = np.zeros(treebank.word_count, np.bool_)
    has_error[get_head_indices(treebank)[is_wrong]] = True
    return has_error
