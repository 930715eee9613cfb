"""Error analysis: scores by label, length and projectivity, and the commonest label confusions."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from pluggable_parser.core.arrays import Array, Bools
from pluggable_parser.evaluation.alignment import Alignment, F1Counts
from pluggable_parser.evaluation.gold_data import read_gold, read_predictions
from pluggable_parser.evaluation.scores import (
    Correctness,
    Scores,
    compute_correctness,
    count_scored_words,
    get_scheme_labels,
    score_alignment,
)
from pluggable_parser.treebank.corpus import Column, Treebank
from pluggable_parser.treebank.sources import Source
from pluggable_parser.treebank.trees import find_crossing_arcs, find_cycles

# The name of each bin, and the minimum length in it.
_ARC_LENGTH_BINS = {"to root": 0, "1": 1, "2": 2, "3-6": 3, "7+": 7}
_SENTENCE_LENGTH_BINS = {"1-10": 1, "11-20": 11, "21-30": 21, "31-40": 31, "41+": 41}
_MAX_CONFUSIONS = 10
_EXAMPLES_PER_CONFUSION = 2
_PREFERRED_EXAMPLE_LENGTH = 8  # in words


@dataclass(frozen=True)
class ArcGroup:
    """Precision and recall for one group of arcs. An arc is correct if its head and label are.

    Attributes:
        name: The label, arc length or projectivity that defines the group.
        gold: The number of gold arcs in the group.
        predicted: The number of predicted arcs in the group.
        precision: The percentage of the predicted arcs that are correct; `None` if there are none.
        recall: The percentage of the gold arcs that were predicted; `None` if there are none.
        f1: The harmonic mean of precision and recall.
    """

    name: str
    gold: int
    predicted: int
    precision: float | None
    recall: float | None
    f1: float


@dataclass(frozen=True)
class SentenceGroup:
    """Attachment scores for the gold sentences in one range of lengths.

    Attributes:
        name: The range of lengths in words, such as `"11-20"`.
        sentences: The number of gold sentences.
        words: The number of scored gold words.
        uas: The unlabelled attachment score, in percent.
        las: The labelled attachment score, in percent.
    """

    name: str
    sentences: int
    words: int
    uas: float
    las: float


@dataclass(frozen=True)
class ConfusionExample:
    """A sentence in which a label confusion occurs.

    Attributes:
        place: The location of the word in the gold data, as file and line.
        text: The sentence, with the word in square brackets.
    """

    place: str
    text: str


@dataclass(frozen=True)
class Confusion:
    """A gold label and the label that was predicted instead of it.

    Attributes:
        gold: The gold label.
        predicted: The predicted label.
        count: The number of words with this pair of labels.
        wrong_head: The number of those words whose head is wrong too.
        examples: Up to two example sentences.
    """

    gold: str
    predicted: str
    count: int
    wrong_head: int
    examples: list[ConfusionExample]


@dataclass(frozen=True)
class Analysis:
    """The result of `analyse`.

    Attributes:
        scores: The overall scores, as `evaluate` returns them.
        labels: One group per label, the most frequent gold label first.
        arc_lengths: One group per range of distances between head and dependent.
        projectivity: The groups of projective and non-projective arcs.
        sentence_lengths: One group per range of sentence lengths.
        confusions: The ten most frequent label confusions, the most frequent first.
    """

    scores: Scores
    labels: list[ArcGroup]
    arc_lengths: list[ArcGroup]
    projectivity: list[ArcGroup]
    sentence_lengths: list[SentenceGroup]
    confusions: list[Confusion]


def analyse(
    gold: Source,
    predicted: Source,
    *,
    scheme: str = "ud",
    format: str = "conll",
    encoding: str = "utf-8",
) -> Analysis:
    """Score predicted trees against gold trees, and break the scores down.

    Only the words that `scheme` scores are included.

    Args:
        gold: The gold trees: a path, an open file or sentences.
        predicted: The predicted trees, with the same text as `gold`.
        scheme: `"ud"`, `"conllx"` or `"strict"`; see `evaluate`.
        format: The file format of `gold`.
        encoding: The character encoding of `gold`.

    Returns:
        The scores by label, arc length, projectivity and sentence length, and the most frequent
        label confusions.

    Raises:
        InputError: If the texts differ, or `gold` does not consist of trees.
        UserError: If `scheme` is unknown.

    Example:
        >>> gold = [{"form": "Dogs", "head": 2, "deprel": "nsubj"},
        ...         {"form": "bark", "head": 0, "deprel": "root"}]
        >>> predicted = [{**gold[0], "deprel": "obj"}, gold[1]]
        >>> [confusion] = analyse([gold], [predicted]).confusions
        >>> confusion.gold, confusion.predicted, confusion.examples[0].text
        ('nsubj', 'obj', '[Dogs] bark')
    """
    gold_treebank = read_gold(gold, format=format, encoding=encoding)
    alignment = read_predictions(predicted, gold_treebank, format=format, encoding=encoding)
    sides = alignment.gold, alignment.predicted
    correctness = compute_correctness(alignment, scheme)
    labels = [get_scheme_labels(side, scheme) for side in sides]
    label_groups = _score_arc_groups(alignment, correctness, *labels)
    return Analysis(
        score_alignment(alignment, scheme),
        sorted(label_groups, key=lambda group: (-group.gold, group.name)),
        _score_arc_groups(alignment, correctness, *map(_bin_arc_lengths, sides)),
        _score_arc_groups(alignment, correctness, *map(_classify_projectivity, sides)),
        _score_sentence_groups(alignment, correctness),
        _find_confusions(alignment, correctness, *labels),
    )


def _bin_lengths(lengths: Array, bins: dict[str, int]) -> Column:
    return Column(np.digitize(lengths, list(bins.values())).astype(np.int32) - 1, list(bins))


def _bin_arc_lengths(treebank: Treebank) -> Column:
    heads = treebank.heads
    # A self-loop gets length 1, because length 0 denotes an arc from the root.
    lengths = np.maximum(np.abs(heads - treebank.positions), 1)
    return _bin_lengths(np.where(heads == 0, 0, lengths), _ARC_LENGTH_BINS)


def _classify_projectivity(treebank: Treebank) -> Column:
    """Classify each arc of `treebank` as projective or non-projective.

    Another parser's output may have cycles. All arcs of such a sentence count as projective.
    """
    heads = np.maximum(treebank.heads, 0)
    has_cycle = treebank.count_by_sentence(find_cycles(treebank.starts, heads)) > 0
    acyclic_heads = np.where(has_cycle[treebank.sentence_indices], np.int32(0), heads)
    is_crossing = find_crossing_arcs(treebank.starts, acyclic_heads)
    return Column(is_crossing.astype(np.int32), ["projective", "non-projective"])


def _score_arc_groups(
    alignment: Alignment, correctness: Correctness, gold_groups: Column, predicted_groups: Column
) -> list[ArcGroup]:
    """Return precision and recall per group; `gold_groups` and `predicted_groups` are per word."""

    def count_by_group(column: Column, mask: Bools) -> Counter[str]:
        counts = np.bincount(column.codes[mask], minlength=len(column.values))
        return Counter(dict(zip(column.values, counts.tolist(), strict=True)))

    # A correct arc may cross in one tree and not in the other, so each side has its own count.
    gold_counts = count_by_group(gold_groups, correctness.is_scored)
    recalled_counts = count_by_group(gold_groups, correctness.arc)
    has_scored_arc = correctness.is_scored_prediction & (alignment.predicted.heads >= 0)
    predicted_counts = count_by_group(predicted_groups, has_scored_arc)
    correct_counts = count_by_group(
        predicted_groups, alignment.project_to_predicted(correctness.arc)
    )
    groups = []
    for name in {**gold_counts, **predicted_counts}:
        if gold_counts[name] or predicted_counts[name]:
            precision = (
                100 * correct_counts[name] / predicted_counts[name]
                if predicted_counts[name]
                else None
            )
            recall = 100 * recalled_counts[name] / gold_counts[name] if gold_counts[name] else None
            f1 = 2 * precision * recall / (precision + recall) if precision and recall else 0.0
            groups.append(
                ArcGroup(name, gold_counts[name], predicted_counts[name], precision, recall, f1)
            )
    return groups


def _score_sentence_groups(alignment: Alignment, correctness: Correctness) -> list[SentenceGroup]:
    """Return UAS and LAS for each non-empty range of gold sentence lengths in `alignment`."""
    gold = alignment.gold
    correct_counts = (
        gold.count_by_sentence(mask)
        for mask in (correctness.is_scored & correctness.head, correctness.arc)
    )
    counts = np.column_stack([*count_scored_words(alignment, correctness), *correct_counts])
    codes, names = _bin_lengths(gold.lengths, _SENTENCE_LENGTH_BINS)
    groups = []
    for code, name in enumerate(names):
        gold_count, predicted_count, head_count, arc_count = (
            counts[codes == code].sum(axis=0).tolist()
        )
        if gold_count:
            uas, las = (
                F1Counts.from_counts(correct, gold_count, predicted_count).f1_percent
                for correct in (head_count, arc_count)
            )
            groups.append(SentenceGroup(name, int((codes == code).sum()), gold_count, uas, las))
    return groups


def _find_confusions(
    alignment: Alignment, correctness: Correctness, labels: Column, predicted_labels: Column
) -> list[Confusion]:
    """Return the most frequent pairs of different gold and predicted labels, with examples."""
    gold, predicted_indices = alignment.gold, alignment.predicted_indices
    is_attached = alignment.is_aligned & alignment.project_to_gold(alignment.predicted.heads >= 0)
    words_by_pair: dict[tuple[str, str], list[int]] = {}
    for word in np.flatnonzero(correctness.is_scored & is_attached & ~correctness.label).tolist():
        pair = labels.get_value(word), predicted_labels.get_value(predicted_indices[word])
        words_by_pair.setdefault(pair, []).append(word)
    length_deviations = np.abs(gold.lengths - _PREFERRED_EXAMPLE_LENGTH)[gold.sentence_indices]
    confusions = []
    for pair in sorted(words_by_pair, key=lambda pair: (-len(words_by_pair[pair]), pair))[
        :_MAX_CONFUSIONS
    ]:
        words = np.array(words_by_pair[pair])
        first_per_sentence = words[np.unique(gold.sentence_indices[words], return_index=True)[1]]
        example_words = sorted(first_per_sentence.tolist(), key=length_deviations.item)[
            :_EXAMPLES_PER_CONFUSION
        ]
        examples = [_make_example(gold, word) for word in example_words]
        confusions.append(
            Confusion(*pair, len(words), int((~correctness.head[words]).sum()), examples)
        )
    return confusions


def _make_example(gold: Treebank, word: int) -> ConfusionExample:
    sentence, forms = gold.sentence_indices[word], gold.columns["form"]
    words = range(gold.starts[sentence], gold.starts[sentence + 1])
    text = " ".join(
        f"[{forms.get_value(index)}]" if index == word else forms.get_value(index)
        for index in words
    )
    return ConfusionExample(gold.get_location(word), text)
