"""Compute scores by the rules of the CoNLL 2018 and CoNLL-X shared tasks."""

import itertools
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Array, Bools
from pluggable_parser.errors import InputError, UserError, format_unknown_name
from pluggable_parser.evaluation.alignment import Alignment, F1Counts, align_treebanks
from pluggable_parser.evaluation.gold_data import (
    iter_alignments,
    read_gold,
    read_predictions,
    with_scored_columns,
)
from pluggable_parser.evaluation.morphology import compute_morphology_counts, strip_label_subtype
from pluggable_parser.treebank.corpus import (
    Arcs,
    Column,
    Treebank,
)
from pluggable_parser.treebank.partial_annotation import LabelCoverage, find_missing_arcs
from pluggable_parser.treebank.sources import Source
from pluggable_parser.treebank.tokens import is_punctuation

SCHEMES = {
    "ud": "punctuation counts, label subtypes are ignored",
    "conllx": "punctuation is left out, whole labels are compared",
    "strict": "punctuation counts, whole labels are compared",
}


@dataclass(frozen=True)
class Scores:
    """The result of `evaluate`. Scores are in percent, and `str` formats them as a table.

    All scores except `exact_match` are F1, which equals accuracy when both sides have the same
    words. The first four depend on the scheme. Those from `tokens` on are the scores of the CoNLL
    2018 shared task.

    Attributes:
        uas: Unlabelled attachment score: words with the correct head.
        las: Labelled attachment score: words with the correct head and label.
        label_accuracy: Words with the correct label.
        exact_match: Gold sentences predicted with the same span, scored words, heads and labels.
        word_count: The number of gold words that are annotated and that the scheme scores.
        sentence_count: The number of gold sentences.
        scheme: The name of the scoring scheme.
        tokens: Tokens that cover the same characters as a gold token.
        sentences: Sentences that cover the same characters as a gold sentence.
        words: Words that are aligned with a gold word.
        upos: Words with the correct universal part-of-speech tag.
        xpos: Words with the correct language-specific tag.
        ufeats: Words with the correct universal features.
        alltags: Words with the correct UPOS, XPOS and universal features.
        lemmas: Words with the correct lemma.
        clas: LAS over content words.
        mlas: CLAS that also requires correct UPOS, features and attached function words.
        blex: CLAS that also requires the correct lemma.

    Example:
        >>> from pluggable_parser import sample
        >>> evaluate(sample.TEST, sample.TEST).las
        100.0
    """

    uas: float
    las: float
    label_accuracy: float
    exact_match: float
    word_count: int
    sentence_count: int
    scheme: str
    tokens: float
    sentences: float
    words: float
    upos: float
    xpos: float
    ufeats: float
    alltags: float
    lemmas: float
    clas: float
    mlas: float
    blex: float

    def __str__(self) -> str:
        """Format the scores, omitting the segmentation and tag rows if they are all 100."""
        segmentation = {"Tokens": self.tokens, "Sentences": self.sentences, "Words": self.words}
        tags = {
            "UPOS": self.upos,
            "XPOS": self.xpos,
            "UFeats": self.ufeats,
            "AllTags": self.alltags,
            "Lemmas": self.lemmas,
        }
        rows = {
            "UAS": self.uas,
            "LAS": self.las,
            "Label accuracy": self.label_accuracy,
            "Exact match": self.exact_match,
        }
        if min((segmentation | tags).values()) < 100:
            rows = tags | rows | {"CLAS": self.clas, "MLAS": self.mlas, "BLEX": self.blex}
        if min(segmentation.values()) < 100:
            rows = segmentation | rows
        return "".join(f"{name:16}{value:6.2f}\n" for name, value in rows.items()) + (
            f"{self.word_count:,} words in {self.sentence_count:,} sentences; "
            f"{self.scheme} scheme: {SCHEMES[self.scheme]}"
        )


class Correctness(NamedTuple):
    """For each gold word, whether it is scored and whether its head and label are correct."""

    is_scored: Bools
    head: Bools
    label: Bools
    is_scored_prediction: Bools  # indexed by predicted word

    @property
    def arc(self) -> Bools:
        """For each gold word, whether it counts as correct in LAS."""
        return self.is_scored & self.head & self.label


def evaluate(
    gold: Source,
    predicted: Source,
    *,
    scheme: str = "ud",
    format: str = "conll",
    encoding: str = "utf-8",
) -> Scores:
    """Score predicted trees against gold trees.

    Args:
        gold: The gold trees: a path, an open file or sentences.
        predicted: The predicted trees, in any of the same forms. They must have the same text as
            `gold`, but may segment it differently. A file may be UTF-8 CoNLL, as `parse` writes it,
            or have the format and encoding of `gold`.
        scheme: `"ud"` scores punctuation and ignores label subtypes, `"conllx"` excludes
            punctuation and compares whole labels, and `"strict"` scores punctuation and compares
            whole labels.
        format: The file format of `gold`.
        encoding: The character encoding of `gold`.

    Returns:
        The scores, in percent.

    Raises:
        InputError: If the texts differ, `gold` does not consist of trees, a predicted head is out
            of range, or there is no word to score.
        UserError: If `scheme` is unknown.

    Example:
        >>> gold = [{"form": "Dogs", "head": 2, "deprel": "nsubj"},
        ...         {"form": "bark", "head": 0, "deprel": "root"}]
        >>> predicted = [{**gold[0], "deprel": "obj"}, gold[1]]
        >>> scores = evaluate([gold], [predicted])
        >>> scores.uas, scores.las
        (100.0, 50.0)
    """
    if (format, encoding) == ("conll", "utf-8"):
        return _score_chunks(iter_alignments(gold, predicted), scheme)
    gold_treebank = read_gold(gold, format=format, encoding=encoding)
    alignment = read_predictions(predicted, gold_treebank, format=format, encoding=encoding)
    return score_alignment(alignment, scheme)


def score_arcs(gold: Treebank, arcs: Arcs, scheme: str = "ud") -> Scores:
    """Score `arcs`, which has one predicted arc for each word of `gold`."""
    gold = with_scored_columns(gold)
    return score_alignment(align_treebanks(gold, gold.with_arcs(arcs)), scheme)


def compute_correctness(
    alignment: Alignment, scheme: str, unannotated: Bools | None = None
) -> Correctness:
    """Compare the head and label of each gold word with those of its aligned word.

    The gold words in the mask `unannotated` are not scored. By default, these are the words that
    lack a head or a label.
    """
    sides = alignment.gold, alignment.predicted
    has_correct_label = alignment.compare_columns(
        *(get_scheme_labels(side, scheme) for side in sides)
    )
    has_correct_label |= alignment.is_aligned & ~alignment.gold.columns["deprel"].is_filled()
    is_attached = alignment.project_to_gold(alignment.predicted.heads >= 0)
    is_scored, is_scored_prediction = (_mask_scored_words(side, scheme) for side in sides)
    if unannotated is None:
        unannotated = find_missing_arcs(alignment.gold).head_or_label
    is_scored &= ~unannotated
    # Aligned words may differ in their spaces, so the gold word decides whether both are scored.
    is_scored_prediction = alignment.project_to_predicted(is_scored) | (
        is_scored_prediction & ~alignment.project_to_predicted(~is_scored)
    )
    return Correctness(
        is_scored, alignment.has_correct_head, has_correct_label & is_attached, is_scored_prediction
    )


def get_scheme_labels(treebank: Treebank, scheme: str) -> Column:
    """Return the labels of `treebank` in the form in which `scheme` compares them."""
    if scheme not in SCHEMES:
        raise UserError(format_unknown_name("scheme", scheme, SCHEMES))
    labels = treebank.columns["deprel"]
    return labels.map(strip_label_subtype) if scheme == "ud" else labels


def count_scored_words(alignment: Alignment, correctness: Correctness) -> tuple[Array, Array]:
    """Return the scored gold and predicted word counts of each gold sentence in `alignment`."""
    gold = alignment.gold
    sentence_indices = alignment.gold_sentence_indices[correctness.is_scored_prediction]
    return gold.count_by_sentence(correctness.is_scored), np.bincount(
        sentence_indices, minlength=len(gold)
    )


def score_alignment(alignment: Alignment, scheme: str) -> Scores:
    """Return the scores of `alignment` under `scheme`."""
    return _score_chunks([alignment], scheme)


def _score_chunks(chunks: Iterable[Alignment], scheme: str) -> Scores:
    """Return the scores of a file from the alignments of its `chunks`."""
    # Whether a blank label is a missing annotation depends on the label coverage of the whole file.
    # So keep totals for each possible coverage, and drop those that a chunk contradicts.
    totals: dict[LabelCoverage, dict[str, F1Counts]] = {
        LabelCoverage(*flags): {} for flags in itertools.product([False, True], repeat=2)
    }
    word_counts = dict.fromkeys(totals, 0)
    sentence_count = 0
    for chunk in chunks:
        chunk_coverage = LabelCoverage.from_treebank(chunk.gold)
        sentence_count += len(chunk.gold)
        totals = {
            coverage: total
            for coverage, total in totals.items()
            if all(map(operator.ge, coverage, chunk_coverage, strict=True))
        }
        for coverage, total in totals.items():
            counts, word_count = _count_chunk(chunk, scheme, coverage)
            total |= {
                name: chunk_counts.add_counts(total.get(name, F1Counts(0, 0)))
                for name, chunk_counts in counts.items()
            }
            word_counts[coverage] += word_count
    coverage = min(totals)
    if not word_counts[coverage]:
        raise InputError(
            f"cannot compute scores: no gold word has a head and a label; {SCHEMES[scheme]}"
        )
    scores = {name: counts.f1_percent for name, counts in totals[coverage].items()}
    return Scores(
        word_count=word_counts[coverage], sentence_count=sentence_count, scheme=scheme, **scores
    )


def _count_chunk(
    alignment: Alignment, scheme: str, coverage: LabelCoverage
) -> tuple[dict[str, F1Counts], int]:
    """Return the F1 counts of each score for `alignment`, and the number of scored gold words."""
    gold, predicted = alignment.gold, alignment.predicted
    missing_arcs = find_missing_arcs(gold, coverage)
    is_unannotated = missing_arcs.head_or_label
    correctness = compute_correctness(alignment, scheme, is_unannotated)
    is_scored = gold.count_by_sentence(correctness.is_scored) > 0
    head_correctness, label_correctness = (
        compute_correctness(alignment, scheme, mask) if is_unannotated.any() else correctness
        for mask in missing_arcs
    )
    # A fully annotated sentence is scored even if the scheme excludes all its words.
    is_scored |= gold.count_by_sentence(is_unannotated) == 0
    is_exact = alignment.is_sentence_aligned & is_scored
    is_exact[gold.sentence_indices[correctness.is_scored & ~correctness.arc]] = False
    is_wrong_prediction = correctness.is_scored_prediction & ~alignment.project_to_predicted(
        correctness.arc
    )
    is_exact[alignment.gold_sentence_indices[is_wrong_prediction]] = False

    def count_scored(is_correct: Bools, correctness: Correctness) -> F1Counts:
        masks = (
            is_correct & correctness.is_scored,
            correctness.is_scored,
            correctness.is_scored_prediction,
        )
        return F1Counts.from_counts(*map(np.count_nonzero, masks))

    aligned_count = np.count_nonzero(alignment.is_aligned)
    return {
        "uas": count_scored(head_correctness.head, head_correctness),
        "las": count_scored(correctness.arc, correctness),
        "label_accuracy": count_scored(label_correctness.label, label_correctness),
        "exact_match": F1Counts.from_counts(
            *map(np.count_nonzero, (is_exact, is_scored, is_scored))
        ),
        "tokens": alignment.token_counts,
        "sentences": F1Counts.from_counts(
            alignment.is_sentence_aligned.sum(), len(gold), len(predicted)
        ),
        "words": F1Counts.from_counts(aligned_count, gold.word_count, predicted.word_count),
        **compute_morphology_counts(alignment, is_unannotated),
    }, int(np.count_nonzero(correctness.is_scored))


def _mask_scored_words(treebank: Treebank, scheme: str) -> Bools:
    if scheme == "conllx":
        return ~treebank.columns["form"].mask_where(is_punctuation)
    return np.ones(treebank.word_count, np.bool_)
