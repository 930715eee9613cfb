"""Typography, case and invisible characters change the forms in the output, and nothing else."""

import random

import pytest
import toy_language as toy
from toy_language import Word

from pluggable_parser.stages.text.character_normalization import CharacterNormalizer

PLAIN = 'Le fikako rumedlo du "tiko"... Dr. Welpia kiled le flako, ya!'


def get_annotation(trees):
    names = "id", "lemma", "upos", "feats", "head", "deprel"
    return [[[word[name] for name in names] for word in toy.get_words(tree)] for tree in trees]


def join_tokens(trees):
    forms = (token["form"] for tree in trees for token in toy.get_tokens(tree))
    return "".join(forms).replace(" ", "")


@pytest.mark.parametrize(
    "replacements",
    [
        {"fi": "ﬁ", "fl": "ﬂ", "...": "…"},
        {'"t': "“t", 'o"': "o”"},
        {'"t': "„t", 'o"': "o“"},
        {"ru": "ru\u00ad", "ak": "a\u00adk", "du": "d\u00adu"},
        {"Dr": "\u200bDr", " le": " \ufeffle", "ya!": "ya!\u200e"},
        {"ki": "k\u200di", "ik": "i\u200ck"},
        {"Le": "\u200b Le", " le ": " \u200b \u2060 le ", "ya!": "ya! \u200d"},
    ],
)
def test_annotation_is_invariant_under_typographic_substitution(pipeline, replacements):
    text = PLAIN
    for old, new in replacements.items():
        text = text.replace(old, new)
    trees = pipeline.parse_text(text)
    assert get_annotation(trees) == get_annotation(pipeline.parse_text(PLAIN))
    assert join_tokens(trees) == text.replace(" ", "")


@pytest.mark.parametrize("recase", [str.upper, str.title])
def test_uppercase_and_title_case_annotation_agreement_exceeds_90_percent(pipeline, recase):
    text = toy.format_raw_text(
        [
            words
            for words in toy.generate_sentences(40)
            if sum(word.form.islower() for word in words) > 4
        ]
    )
    expected, actual = (
        get_annotation(pipeline.parse_text(variant)) for variant in (text, recase(text))
    )
    assert len(actual) == len(expected) > 10
    assert sum(map(list.__eq__, actual, expected, strict=True)) > 0.9 * len(expected)


def test_line_of_zero_width_characters_is_blank(pipeline):
    assert pipeline.parse_text("\u200b \ufeff") == []
    trees = pipeline.parse_text("Le bako rumed\n\u200b\nLe tiko kiled")
    assert [tree.metadata["text"] for tree in trees] == ["Le bako rumed", "Le tiko kiled"]


def test_random_unicode_is_covered_by_tokens_with_exact_offsets(pipeline):
    rng = random.Random(0)
    parts = [*"ﬁﬃ…“’—.!#@ İßǅ\u00ad\u200b\u200c\u200d\u0301\ufe0f", " ", " ", "du", "LE", "rumedlo"]
    parts += ["👍🏽", "🇧", "a@b.org", "http://", "می", "ᄀ", "ᅡ", "LE LE LE "]
    texts = ["x" + "".join(rng.choices(parts, k=rng.randint(1, 12))) for _ in range(500)]
    for text, trees in zip(texts, pipeline.parse_texts(texts, offsets=True), strict=True):
        assert join_tokens(trees) == text.replace(" ", "")
        for token in (token for tree in trees for token in toy.get_tokens(tree)):
            start, end = map(int, token["misc"]["TokenRange"].split(":"))
            assert token["form"] == " ".join(text[start:end].split()) != ""


@pytest.mark.parametrize("word", ["می\u200cروم", "क्\u200dष", "👩\u200d🚀"])
def test_orthographic_joiners_are_retained(word):
    assert CharacterNormalizer.from_words(["a"]).normalize_characters([word]) == [word]


@pytest.mark.parametrize(("lemmas", "expected"), [("«»", ["«", "»"]), ('""', ['"', '"'])])
def test_quotation_mark_lemmas_match_treebank_convention(lemmas, expected):
    opening, closing = (
        Word(form, lemma, "PUNCT", "_", "punct") for form, lemma in zip("«»", lemmas, strict=True)
    )
    parser = toy.train_pipeline(
        [[opening, *words, closing] for words in toy.generate_sentences(10)]
    )
    tree = parser.parse(["«", "Le", "bako", "»"])
    assert [tree[0]["lemma"], tree[-1]["lemma"]] == expected
