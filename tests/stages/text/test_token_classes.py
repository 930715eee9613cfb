"""URLs, addresses, mentions, hashtags, emoji, abbreviations and the user's own patterns."""

import io
import random

import pytest
import toy_language as toy
from toy_language import Word
from trees import format_conll, is_crossing_arc, is_tree, make_random_projective_tree

import pluggable_parser as pp
from pluggable_parser.pipeline.training_data import TrainingDataReader
from pluggable_parser.stages.text.token_augmentation import add_class_examples
from pluggable_parser.stages.text.token_classes import (
    PLACEHOLDERS,
    classify_tokens,
    find_class_spans,
)


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        ("(https://example.org/a?b=1#c).", ["https://example.org/a?b=1#c"]),
        ("www.example.com,", ["www.example.com"]),
        ("<a.b@example.org>", ["a.b@example.org"]),
        ("@some_name:", ["@some_name"]),
        ("@name.Then", ["@name"]),
        ("#one#two!", ["#one", "#two"]),
        ("见https://example.org了解", ["https://example.org"]),
        ("so👍🏽🇧🇷🇯🇵👩\u200d🚀❤️1️⃣", ["👍🏽", "🇧🇷", "🇯🇵", "👩\u200d🚀", "❤️", "1️⃣"]),
        *((run, []) for run in ["home.It", "e.g.", "#1", "C#", "5@3", "©2020", "3.14", "U.S."]),
    ],
)
def test_class_spans_exclude_adjacent_text(run, expected):
    assert [run[start:end] for start, end, _ in find_class_spans([run]).get(0, [])] == expected


def test_each_placeholder_belongs_to_its_class():
    assert list(classify_tokens(list(PLACEHOLDERS.values())).values()) == list(PLACEHOLDERS)


@pytest.mark.parametrize("token", ["https://a.org/x-y?z=1", "a.b@c.org", "@du_2", "#rumedlo"])
def test_unseen_class_token_is_a_single_proper_noun(pipeline, token):
    [tree] = pipeline.parse_text(f"Le bako rumed {token}.")
    assert [(word["form"], word["lemma"], word["upos"]) for word in tree[3:]] == [
        (token, token, "PROPN"),
        (".", ".", "PUNCT"),
    ]


@pytest.mark.parametrize("text", ["Le bako rumed le tiko.{}", "Le bako rumed le tiko {}."])
def test_emoji_is_a_discourse_symbol_that_changes_no_other_word(pipeline, text):
    def describe_words(text):
        [tree] = pipeline.parse_text(text)
        return {word["form"]: (word["upos"], word["head"], word["deprel"]) for word in tree}

    expected = describe_words("Le bako rumed le tiko.") | {"👍🏽": ("SYM", 3, "discourse")}
    assert describe_words(text.format("👍🏽")) == expected


def test_class_that_the_treebank_splits_is_split():
    mark = Word("#", "#", "SYM", "_", "dep", no_space_after=True)
    parser = toy.train_pipeline(
        [
            [*words[:-2], mark, *words[-2:]]
            for words in toy.generate_sentences(40)
            if words[-2].upos == "NOUN"
        ]
    )
    [forms] = toy.get_forms(parser.parse_text("@name rumed le #tiko."))
    assert forms == ["@name", "rumed", "le", "#", "tiko", "."]


def test_inserted_words_preserve_the_trees_and_their_projectivity():
    trees = list(
        pp.read(
            io.StringIO(
                format_conll(
                    [make_random_projective_tree(random.Random(seed), 8) for seed in range(100)]
                )
            )
        )
    )
    for tree in trees:
        tree[-1]["form"] = "."
    original = TrainingDataReader(pp.TrainingConfig(pipeline=True)).read_trees(trees)
    augmented = add_class_examples(original, seed=0)
    forms = augmented.columns["form"].strings()
    assert augmented.word_count > original.word_count
    for tree, start, stop in zip(trees, augmented.starts[:-1], augmented.starts[1:], strict=True):
        heads = augmented.heads[start:stop].tolist()
        assert is_tree(heads)
        assert not any(is_crossing_arc(heads, word) for word in range(1, len(heads) + 1))
        old_ids = [
            0,
            *(
                index
                for index, form in enumerate(forms[start:stop], 1)
                if form not in PLACEHOLDERS.values()
            ),
        ]
        assert [old_ids.index(heads[index - 1]) for index in old_ids[1:]] == [
            word["head"] for word in tree
        ]


@pytest.mark.parametrize("title", ["Prof.", "J. K."])
def test_unseen_title_or_initials_are_not_sentence_boundaries(pipeline, title):
    forms = toy.get_forms(
        pipeline.parse_text(f"Le bako rumed {title} Zorkia. Le tiko kiled le pako.")
    )
    assert forms[0] == ["Le", "bako", "rumed", *title.split(), "Zorkia", "."]


@pytest.mark.parametrize("content", [b"tiko\n", b"\xef\xbb\xbf# mine\r\n\r\n tiko. \r\n"])
def test_abbreviation_file_suppresses_sentence_boundaries(pipeline, tmp_path, content):
    (path := tmp_path / "abbreviations.txt").write_bytes(content)
    text = "Le bako rumed le tiko. Le mapo kiled le patiko. Le pako kiled."
    assert len(pipeline.parse_text(text)) == 3
    first, _ = toy.get_forms(pipeline.parse_text(text, abbreviations=path))
    assert (first[4], first[-2:]) == ("tiko.", ["patiko", "."])


def test_token_patterns_match_the_original_characters(pipeline):
    patterns = ["“ﬁ-1”", r"[A-Z]+-\d+", "x*"]
    [forms] = toy.get_forms(
        pipeline.parse_text("LE BAKO (“ﬁ-1”) LE AB-12!", token_pattern=patterns)
    )
    assert forms == ["LE", "BAKO", "(", "“ﬁ-1”", ")", "LE", "AB-12", "!"]


def test_command_applies_both_options_and_resumes(invoke_pparse, pipeline_file, tmp_path):
    (tmp_path / "words.txt").write_text("tiko.\n")
    (tmp_path / "a.txt").write_text("Le tiko. Le A-1 rumed B+2.")
    arguments = ["parse", pipeline_file, "a.txt", "--format", "raw", "-o", "out/", "--resume"]
    arguments += [
        "--abbreviations",
        "words.txt",
        "--token-pattern",
        "A-1",
        "--token-pattern",
        r"B\+2",
    ]
    invoke_pparse(*arguments)
    invoke_pparse(*arguments)
    assert toy.get_forms(pp.read(tmp_path / "out/a.conllu")) == [
        ["Le", "tiko.", "Le", "A-1", "rumed", "B+2", "."]
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"token_pattern": "(a"}, r"token_pattern '\(a' is not a valid pattern"),
        ({"token_pattern": [1]}, "token_pattern must be a string"),
        ({"abbreviations": ["Dr.", "Mr., Mrs."]}, "item 2: expected one abbreviation"),
        ({"abbreviations": "missing.txt"}, "cannot read missing.txt"),
    ],
)
def test_invalid_options_are_rejected(pipeline, options, message):
    with pytest.raises(pp.UserError, match=message):
        pipeline.parse_text("Le bako.", **options)


def test_leading_mentions_are_not_a_sentence(pipeline):
    assert len(pipeline.parse_text("@one @two Le bako rumed le tiko.")) == 1


def test_lowercase_abbreviation_of_another_language_ends_a_sentence(pipeline):
    forms = toy.get_forms(pipeline.parse_text("Le bako rumed le sport. Zorkia kiled le pako."))
    assert forms[0][-2:] == ["sport", "."]
