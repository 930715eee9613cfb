"""Scoring of predictions that segment the gold text differently."""

import io
import itertools
import random
from dataclasses import asdict
from unicodedata import normalize

import conllu
import numpy as np
import pytest
from scipy import stats
from trees import make_random_tree
from udtools import udeval

import pluggable_parser as pp
from pluggable_parser.evaluation import alignment
from pluggable_parser.evaluation.gold_data import SCORED_COLUMNS
from pluggable_parser.treebank.sources import read_treebank

OFFICIAL_METRICS = "Tokens Sentences Words UPOS XPOS UFeats AllTags Lemmas UAS LAS CLAS MLAS BLEX"
CELL_CHOICES = [
    ["_", "x", "x", "y"],
    ["NOUN"] * 5 + ["ADP"],
    ["N"] * 3 + ["_"],
    ["Case=Nom|Number=Sing"] * 6 + ["Number=Sing|Typo=Yes|Case=Nom", "Typo=Yes", "_"],
]
LABELS = ["obl", "obl:tmod", "obl", "case", "case:loc", "punct"]


def split_into_random_slices(rng, items, probability):
    """Split `items` into consecutive slices, starting a new one with `probability` at each item."""
    bounds = [
        0,
        *(index for index in range(1, len(items)) if rng.random() < probability),
        len(items),
    ]
    return [items[start:stop] for start, stop in itertools.pairwise(bounds)]


def make_random_analysis(rng, tokens, multiword_rate, change_rate):
    """Return CoNLL-U whose annotation is a function of the text, with noise at `change_rate`."""

    def get_rng(key):
        return rng if rng.random() < change_rate else random.Random(key)

    def split_token(token):
        token_rng = get_rng(token)
        if token_rng.random() >= multiword_rate:
            return [token]
        if token_rng.random() < 0.5:
            return split_into_random_slices(token_rng, token, 0.7)
        return token_rng.choices(["a", "A", "b", "ab", "a b", "é"], k=token_rng.randint(2, 3))

    lines = []
    for sentence in tokens:
        words = [split_token(token) for token in sentence]
        word_count = sum(map(len, words))
        heads, number = make_random_tree(get_rng(word_count), word_count), 0
        for token, forms in zip(sentence, words, strict=True):
            spaced_token = rng.choice(" \xa0").join(split_into_random_slices(rng, token, 0.1))
            if len(forms) > 1:
                lines.append(f"{number + 1}-{number + len(forms)}\t{spaced_token}" + "\t_" * 8)
            for form in forms if len(forms) > 1 else [spaced_token]:
                *tags, label = (
                    get_rng(form + choices[0]).choice(choices)
                    for choices in [*CELL_CHOICES, LABELS]
                )
                head, number = heads[number], number + 1
                lines.append("\t".join(map(str, [number, form, *tags, head, label, "_", "_"])))
        lines.append("")
    return "\n".join(lines) + "\n"


def make_random_pair(seed, multiword=(0.3, 0.3), change_rate=0.15):
    """Return two random analyses of the same random text."""
    rng = random.Random(seed)
    characters = "".join(rng.choices("aAb.é語", k=900))
    passages = [
        split_into_random_slices(rng, passage, 0.5)
        for passage in split_into_random_slices(rng, characters, 0.12)
    ]

    def iter_retokenized():
        for tokens in passages:
            tokens = (
                split_into_random_slices(rng, "".join(tokens), 0.5)
                if rng.random() < 2 * change_rate
                else tokens
            )
            yield from split_into_random_slices(rng, tokens, change_rate / 2)

    def join_sentences(sentences):
        return [
            [*itertools.chain(*group)]
            for group in split_into_random_slices(rng, list(sentences), 1 - change_rate)
        ]

    return [
        make_random_analysis(rng, join_sentences(iter_retokenized()), multiword_rate, change_rate)
        for multiword_rate in multiword
    ]


def evaluate_strings(gold, predicted, **options):
    return pp.evaluate(io.StringIO(gold), io.StringIO(predicted), **options)


def format_conllu(*sentences):
    """Return CoNLL-U from words as `form/head/label`, and multiword tokens as `form/size`."""
    lines = []
    for sentence in sentences:
        number = 1
        for form, *remaining_parts in (word.split("/") for word in sentence.split(" ")):
            if len(remaining_parts) == 1:
                lines.append(f"{number}-{number + int(remaining_parts[0]) - 1}\t{form}" + "\t_" * 8)
            else:
                lines.append(
                    f"{number}\t{form}\t_\t_\t_\t_\t{remaining_parts[0]}\t{remaining_parts[1]}\t_\t_"
                )
                number += 1
        lines.append("")
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("multiword", [(0, 0), (0.3, 0), (0, 0.3), (0.3, 0.3), (0.9, 0.9)])
@pytest.mark.parametrize("changes", [0.1, 0.5])
def test_every_score_equals_udeval(multiword, changes):
    for seed in range(6):
        pair = make_random_pair(seed, multiword, changes)
        official_scores = udeval.evaluate(
            *(udeval.load_conllu(io.StringIO(conllu_text), "", {}) for conllu_text in pair)
        )
        expected = {
            name.lower(): 100 * official_scores[name].f1 for name in OFFICIAL_METRICS.split()
        }
        actual = asdict(evaluate_strings(*pair))
        assert {name: actual[name] for name in expected} == pytest.approx(expected)
        assert changes > 0.1 or all(0 < value < 100 for value in expected.values())


def test_scores_are_independent_of_source_type():
    pair = make_random_pair(0)
    token_lists = [conllu.parse(source) for source in pair]
    dicts = [[[dict(word) for word in sentence] for sentence in source] for source in token_lists]
    treebanks = [read_treebank(io.StringIO(source), SCORED_COLUMNS) for source in pair]
    for sources in token_lists, dicts, treebanks:
        assert pp.evaluate(*sources) == evaluate_strings(*pair)


def test_scores_are_invariant_under_nfd():
    gold, predicted = make_random_pair(1)
    assert evaluate_strings(gold, normalize("NFD", predicted)) == evaluate_strings(gold, predicted)


@pytest.mark.parametrize(
    ("whole", "first", "second"),
    [("café", "cafe", "\u0301"), ("한", "하", "\u11ab"), ("a\u0301\u0323", "a\u0301", "\u0323")],
)
def test_boundary_inside_composed_character_is_a_segmentation_error(whole, first, second):
    gold, predicted = (
        format_conllu(f"x/0/root {whole}/1/obj"),
        format_conllu(f"x/0/root {first}/1/obj {second}/1/x"),
    )
    assert evaluate_strings(gold, predicted).words == 40


GOLD = format_conllu("Go/0/root home/1/obl", "It/2/nsubj rains/0/root", "Pay/0/root 3,5/1/obj")
PREDICTED = format_conllu(
    "Go/0/root home/1/obl",
    "It/0/nsubj",
    "rains/0/root",
    "Pay/0/root 3/1/obj ,/2/punct 5/2/conj",
)


def test_scores_of_different_segmentation_match_expected_values():
    scores = evaluate_strings(GOLD, PREDICTED)
    assert (scores.word_count, scores.sentence_count) == (6, 3)
    assert (scores.words, scores.sentences) == (200 * 5 / 14, 200 * 2 / 7)
    assert (scores.las, scores.label_accuracy) == (200 * 4 / 14, 200 * 5 / 14)
    assert scores.exact_match == 100 / 3
    assert evaluate_strings(GOLD, PREDICTED, scheme="conllx").las == 200 * 4 / 13


def test_exact_match_requires_same_sentence_span():
    joined_sentence = format_conllu("a/0/root b/0/root")
    scores = evaluate_strings(format_conllu("a/0/root", "b/0/root"), joined_sentence)
    assert (scores.las, scores.words, scores.sentences, scores.exact_match) == (100, 100, 0, 0)


def test_exact_match_rejects_extra_word():
    gold = format_conllu("ab/2 a/0/root b/1/obj")
    assert evaluate_strings(gold, format_conllu("ab/3 a/0/root b/1/obj c/1/obj")).exact_match == 0


def test_gold_form_determines_punctuation():
    gold, predicted = format_conllu("a/0/root .\xa0./1/punct"), format_conllu("a/0/root ../1/punct")
    assert evaluate_strings(gold, predicted, scheme="conllx").las == 100


def test_identical_words_align_without_multiword_lines():
    scores = evaluate_strings(
        format_conllu("va/0/root al/2 a/3/case el/1/obl"),
        format_conllu("va/0/root a/3/case el/1/obl"),
    )
    assert (scores.las, scores.words, scores.tokens) == (100, 100, 40)


def test_alignment_tolerates_whitespace_only_tokens():
    predicted = format_conllu("\xa0/2 x/3/dep y/3/dep a/0/root \xa0/3/dep")
    assert evaluate_strings(format_conllu("a/0/root"), predicted).las == 40


def test_text_mismatch_error_names_both_locations():
    with pytest.raises(pp.InputError, match=r"line 8 has word 2, '3,5'.*line 11 has word 4, '6'"):
        evaluate_strings(GOLD, PREDICTED.replace("\t5\t", "\t6\t"))
    with pytest.raises(
        pp.InputError, match=r"ends at .*line 8, but the other text continues at .*line 13"
    ):
        evaluate_strings(GOLD, PREDICTED + format_conllu("More/0/root"))


def test_multiword_overlap_above_limit_is_rejected(monkeypatch):
    monkeypatch.setattr(alignment, "_MAX_MULTIWORD_SPAN_WORDS", 5)
    pairs = ["aa/2 x/0/root y/1/obj"] * 4
    with pytest.raises(pp.InputError, match=r"line 2: .* overlap for more than 5 words"):
        evaluate_strings(format_conllu(*pairs, "a/0/root"), format_conllu("a/0/root", *pairs))


def test_skipped_sentences_are_scored_as_incorrect():
    remaining_parts = "It/2/nsubj rains/0/root", "Pay/0/root 3/1/obj ,5/2/conj"
    headless_text = format_conllu("Go/_/_ home/_/_", *remaining_parts)
    unreadable_text = "what is\nthis\n" + headless_text
    assert (
        evaluate_strings(GOLD, headless_text).las
        == evaluate_strings(GOLD, unreadable_text).las
        == 200 * 3 / 13
    )


def test_text_mismatch_error_names_unreadable_line():
    with pytest.raises(pp.InputError, match=r"(?s)could not be read.*line 1: this is not CoNLL"):
        evaluate_strings(GOLD, "what is this\n\n" + PREDICTED)


def test_report_omits_uninformative_rows():
    def get_row_names(predicted):
        return [
            line[:16].strip() for line in str(evaluate_strings(GOLD, predicted)).splitlines()[:-1]
        ]

    arcs = ["UAS", "LAS", "Label accuracy", "Exact match"]
    assert get_row_names(GOLD.replace("obl", "obj")) == arcs
    assert set(get_row_names(PREDICTED)) == {*OFFICIAL_METRICS.split(), *arcs}
    assert get_row_names(GOLD.replace("Go\t_\t_", "Go\t_\tX")) == get_row_names(PREDICTED)[3:]


@pytest.mark.parametrize("scheme", ["ud", "conllx", "strict"])
def test_breakdowns_sum_to_las(scheme):
    analysis = pp.analyse(*map(io.StringIO, make_random_pair(2)), scheme=scheme)
    for groups in analysis.labels, analysis.arc_lengths, analysis.projectivity:
        recall_count = sum(group.gold * (group.recall or 0) for group in groups)
        precision_count = sum(group.predicted * (group.precision or 0) for group in groups)
        words = sum(group.gold + group.predicted for group in groups)
        assert recall_count == pytest.approx(precision_count) == analysis.scores.las * words / 2


def test_analysis_matches_expected_values():
    analysis = pp.analyse(io.StringIO(GOLD), io.StringIO(PREDICTED.replace("obl", "obj")))
    assert [(row.words, row.las) for row in analysis.sentence_lengths] == [(6, 200 * 3 / 14)]
    assert [(row.gold, row.predicted) for row in analysis.confusions] == [("obl", "obj")]


def test_f1_bootstrap_interval_matches_scipy():
    rng = np.random.default_rng(0)
    lengths = rng.integers(3, 12, 200)
    a, b = rng.binomial(lengths, 0.25), rng.binomial(lengths, 0.2)

    def make_parse(split_counts):
        """Return a parse in which `split_counts[i]` dependents of sentence `i` are split in two."""
        pairs = zip(lengths, split_counts, strict=True)
        words = ("r/0/root" + " a/1/x b/1/x" * k + " ab/1/x" * (n - k) for n, k in pairs)
        return io.StringIO(format_conllu(*words))

    def compute_difference(lengths, a, b, axis=-1):
        words, a, b = (lengths + 1).sum(axis), a.sum(axis), b.sum(axis)
        return 200 * (words - b) / (2 * words + b) - 200 * (words - a) / (2 * words + a)

    comparison = pp.compare(make_parse(0 * lengths), make_parse(a), make_parse(b))
    assert (
        comparison.difference
        == pytest.approx(compute_difference(lengths, a, b))
        == comparison.b.las - comparison.a.las
    )
    expected = stats.bootstrap(
        (lengths, a, b), compute_difference, paired=True, method="percentile", random_state=0
    )
    assert (comparison.low, comparison.high) == pytest.approx(
        expected.confidence_interval, abs=0.15
    )
