"""Multiword tokens are split, and ordinary words, names and numbers are not."""

import random

import pytest
import toy_language as toy
from toy_language import Word

import pluggable_parser as pp
from pluggable_parser.stages.text.segmentation.clitics import CliticIndex

PERIOD = Word(".", ".", "PUNCT", "_", "punct")


def make_word(form, feats="_"):
    return Word(form, form, "NOUN", feats, "dep")


def make_multiword(token, first, second, feats="_"):
    return [make_word(first)._replace(multiword_token=token), make_word(second, feats)]


def make_sentence(*words):
    return [Word("Ya", "ya", "ADV", "_", "root"), *words, PERIOD]


def split_tokens(parser, text):
    return [form for forms in toy.get_forms(parser.parse_text(text)) for form in forms]


@pytest.fixture(scope="module")
def clitic_pipeline():
    """Has the enclitic "lo", contractions of "de", a few splits of "s", and misspelled tokens."""
    words = [make_multiword(f"{stem}lo", stem, "lo") for stem in toy.SEEN_STEMS[:60]]
    words += [[make_word(stem)] for stem in toy.SEEN_STEMS]
    words += [[make_word(f"{stem}s")] for stem in toy.SEEN_STEMS[60:]]
    words += [[make_word(f"d{stem}")] for stem in toy.SEEN_STEMS[60:]]
    words += [make_multiword(f"{stem}s", stem, "s") for stem in toy.SEEN_STEMS[:6]]
    words += [make_multiword(f"d{stem}", "de", stem) for stem in toy.SEEN_STEMS[:6]]
    words += [make_multiword("wits", "wit", "s", "Typo=Yes")]
    words += [make_multiword("dont", "do", "nt", "Typo=Yes")] * 3
    words += [[*make_multiword("its", "it", "s", "Typo=Yes"), make_word("not")]] * 8
    words += [
        [*make_multiword("its", "it", "s", "Typo=Yes"), make_word(s)] for s in toy.SEEN_STEMS[:40]
    ]
    words += [[make_word("its"), make_word(stem)] for stem in toy.SEEN_STEMS[40:60]]
    words += [[make_word("zunlo", "Typo=Yes")]] * 2 + [make_multiword("zunlo", "zun", "lo")]
    return pp.load(toy.train_pipeline([make_sentence(*phrase) for phrase in words]).to_bytes())


def test_unseen_token_with_clitic_is_split(clitic_pipeline):
    for stem in toy.SEEN_STEMS[60:80]:
        assert split_tokens(clitic_pipeline, f"Ya {stem}lo .") == ["Ya", stem, "lo", "."]


def test_unseen_token_without_clitic_is_not_split(clitic_pipeline):
    rng = random.Random(0)
    tokens = [f"{stem}s" for stem in toy.SEEN_STEMS[6:60]] + [
        f"d{stem}" for stem in toy.SEEN_STEMS[6:60]
    ]
    tokens += ["".join(rng.sample(toy.SEEN_STEMS, 2)).capitalize() for _ in range(100)]
    tokens += [str(rng.randrange(10_000)) for _ in range(20)]
    text = " ".join(f"Ya {token} ." for token in tokens)
    assert split_tokens(clitic_pipeline, text) == text.split()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("wits", "wits"),
        ("dont", "do nt"),
        ("its zwix", "its zwix"),
        ("its not", "it s not"),
        ("zunlo", "zun lo"),
    ],
)
def test_misspelling_is_learned_only_if_frequent_and_unambiguous(clitic_pipeline, text, expected):
    assert split_tokens(clitic_pipeline, f"Ya {text} .") == ["Ya", *expected.split(), "."]


def test_edit_dictionary_omits_words_of_one_token(clitic_pipeline):
    dictionary = clitic_pipeline.stages[0].expander._dictionary
    ends = dictionary.encode_characters(["notx", "lox"]).sequences.columns["ends"].strings()
    assert (ends[3], ends[7]) == ("0", "2 edge")


def test_clitic_requires_three_tokens_and_minimum_fraction_of_affix_occurrences():
    multiwords = {
        "a's": ["a", "'s"],
        "b's": ["b", "'s"],
        "c's": ["c", "'s"],
        "as": ["a", "s"],
        "cs": ["c", "s"],
        "bs": ["b", "s"],
        "c'd": ["c", "'d"],
        "b'd": ["b", "'d"],
        "l'c": ["le", "c"],
        "l'a": ["le", "a"],
        "l'b": ["le", "b"],
    }
    index = CliticIndex([*multiwords, *(f"{stem}s" for stem in toy.SEEN_STEMS)], multiwords)
    assert index.is_enclitic("'s", "'s")
    assert index.is_proclitic("l'", "le")
    assert not index.is_enclitic("s", "s")
    assert not index.is_enclitic("'d", "'d")
    assert not index.is_enclitic("l'", "le")
    assert not index.is_proclitic("le", "le")
