import gzip
import logging
import re

import numpy as np
import pytest

from pluggable_parser.errors import UserError
from pluggable_parser.features import vectors
from pluggable_parser.features.vectors import WordVectors
from pluggable_parser.pipeline.loading import load
from pluggable_parser.treebank.token_lists import to_token_list, to_treebank

GLOVE = "the 1 2\nParis 3 4\n. . . 5 6\ncafe\u0301 7 8\nthe 9 9\n"
WORD2VEC = "5 2\n" + GLOVE.replace("\n", " \r\n")


@pytest.mark.parametrize(
    "content",
    [
        GLOVE.encode(),
        GLOVE.encode("utf-8-sig"),
        GLOVE.rstrip().encode(),
        WORD2VEC.encode(),
        gzip.compress(GLOVE.encode()),
        re.sub(r" (\d \d)", r"\t\1", GLOVE).encode(),
        re.sub(r" (\d)", r"\t\1", WORD2VEC).encode(),
    ],
)
def test_all_file_formats_yield_identical_vectors(tmp_path, content):
    (path := tmp_path / "vectors").write_bytes(content)
    words = ["The", "Paris", "paris", ". . .", "café"]
    embeddings = WordVectors.from_file(path, ["the"]).embed_words(
        to_treebank([to_token_list(words)], ["form"])
    )
    assert embeddings.tolist() == [[1, 2], [3, 4], [0, 0], [5, 6], [7, 8]]


def test_rare_words_are_retained_only_if_in_treebank(tmp_path, monkeypatch):
    monkeypatch.setattr(vectors, "MAX_FREQUENT_WORDS", 1)
    (path := tmp_path / "vectors").write_text(GLOVE, "utf-8")
    assert WordVectors.from_file(path, ["Café"]).words == ["the", "café"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read"),
        (gzip.compress(GLOVE.encode())[:-12], "truncated"),
        (b"", "no vector for any word"),
        (b"der 1 2\n", "no vector for any word"),
        (b"the\n", "line 1: expected a word and some numbers"),
        (b"the 1 2\na 1\n", "line 2: expected a word and 2 numbers"),
        (b"the 1 2\na 0.1 0.2 0.3\n", "line 2: expected a word and 2 numbers"),
        (b"the 1 nan\n", "line 1: a vector must be numbers"),
        (b"the 1 x\n", "line 1: a vector must be numbers"),
        (b"1 2\nthe " + np.float32([0.1, 0.2]).tobytes(), "text format"),
        (b"3 2\nthe 1 2\na 3 4\n", "incomplete: .* declares 3 vectors, but it has 2"),
        (b"3 2\n", "incomplete: .* declares 3 vectors, but it has 0"),
        ("the 1 2\nna\xefve 3 4\n".encode("latin-1"), "line 2: the word is not UTF-8"),
        ("the 1 2\ncitt\xe0 3 4\n".encode("latin-1"), "line 2: the word is not UTF-8"),
        ("the 1 2\n\u0434\u043e\u043c 3 4\n".encode("cp1251"), "line 2: the word is not UTF-8"),
        (GLOVE.encode("utf-16"), "UTF-16"),
        (WORD2VEC.encode("utf-16-le"), "UTF-16"),
        (WORD2VEC.encode("utf-16-be"), "UTF-16"),
    ],
)
def test_invalid_file_error_names_cause(tmp_path, content, message):
    if content is not None:
        (tmp_path / "vectors").write_bytes(content)
    with pytest.raises(UserError, match=message):
        WordVectors.from_file(tmp_path / "vectors", ["the"])


@pytest.mark.parametrize("header", ["", "2 2\n"])
@pytest.mark.parametrize("max_frequent_words", [1, 2])
def test_truncated_last_line_is_detected(tmp_path, monkeypatch, header, max_frequent_words):
    monkeypatch.setattr(vectors, "MAX_FREQUENT_WORDS", max_frequent_words)
    path, last_line = tmp_path / "vectors", "été 0.375 -0.625".encode()
    prefix = f"{header}the 0.125 0.250\n".encode()
    for length in range(1, len(last_line)):
        path.write_bytes(prefix + last_line[:length])
        with pytest.raises(UserError, match=r"incomplete: line \d is truncated"):
            WordVectors.from_file(path, ["the"])
    path.write_bytes(prefix + last_line)
    assert WordVectors.from_file(path, ["été"]).table[1].tolist() == [0.375, -0.625]


@pytest.mark.parametrize("word", ["a" * 96 + "語", "日本語", "я" * 49, "café"])
def test_word_truncated_inside_character_is_skipped(tmp_path, word):
    (path := tmp_path / "vectors").write_bytes(b"2 1\n%b 1\nthe 2\n" % word.encode()[:-1])
    word_vectors = WordVectors.from_file(path, ["the"])
    assert (word_vectors.words, word_vectors.table.tolist()) == (["the"], [[2]])


def test_isolated_invalid_utf8_word_is_skipped(tmp_path):
    words = [f"é{index}" for index in range(200)]
    rows = "".join(f"{word} 1 2\n" for word in words)
    (path := tmp_path / "vectors").write_bytes(b"a\xffb 3 4\n" + rows.encode())
    assert WordVectors.from_file(path, words).words == words


def test_tab_delimits_word_with_spaces(tmp_path):
    (path := tmp_path / "vectors").write_text("web 2.0\t1 2\nthe\t3 4\n")
    assert WordVectors.from_file(path, ["the"]).words == ["web 2.0", "the"]


def test_coverage_counts_alphabetic_tokens(tmp_path, caplog):
    (path := tmp_path / "vectors").write_text("the 1\n. 2\nchien 3\nchat 4\n")
    with caplog.at_level(logging.INFO, "pluggable_parser"):
        WordVectors.from_file(path, ["The", "the", "the", "dog", ".", ".", "12", "?"])
    assert "has vectors for 75.0% of the treebank's alphabetic tokens" in caplog.text
    assert WordVectors.from_file(path, ["the", *["hund"] * 19]).words == [
        "the",
        ".",
        "chien",
        "chat",
    ]
    with pytest.raises(UserError, match=r"4\.8% .* expected at least 5%"):
        WordVectors.from_file(path, ["the", *["hund"] * 20])


def test_vectors_with_low_coverage_are_rejected(train_tiny, tmp_path):
    (path := tmp_path / "vectors").write_text(". 1 2\n, 3 4\nHund 5 6\n")
    for options in {"vectors": path}, {"settings": {"vectors": path}}:
        with pytest.raises(UserError, match=r"0\.0% of the treebank's alphabetic tokens"):
            train_tiny(**options)


def test_underscore_matches_a_space(tmp_path, monkeypatch):
    monkeypatch.setattr(vectors, "MAX_FREQUENT_WORDS", 5)
    rows = "a_b\t1\na b\t2\nnot_in_training\t3\nx_y\t4\n_\t5\nhọc_sinh\t6\nrare_word\t7\n"
    (path := tmp_path / "vectors").write_text(rows, "utf-8")
    word_vectors = WordVectors.from_file(path, ["Học sinh", "x_y"])
    expected = {"a b": 2, "not in training": 3, "x_y": 4, "x y": 4, "_": 5, "Học sinh": 6}
    expected["rare word"] = 0
    table = word_vectors.embed_words(to_treebank([to_token_list(list(expected))], ["form"]))
    assert table.ravel().tolist() == list(expected.values())


def test_stored_vectors_match_underscores_literally():
    stored = {"words": ["a_b"], "table": np.ones((1, 1), np.float16)}
    assert WordVectors.restore(stored).lookup_rows(["a_b", "a b"]) == [0, -1]


def test_vectors_generalize_to_unseen_words(train_tiny, tmp_path):
    def make_tree(noun, verb):
        arcs = [(noun, 2, "nsubj"), (verb, 0, "root")]
        return [{"form": form, "head": head, "deprel": label} for form, head, label in arcs]

    def reverse_tree(words):
        return [{**word, "head": word["head"] and 1} for word in reversed(words)]

    rows = "dog 1 0\ncat 1 0.1\nran 0 1\nsat 0.1 1\n"
    (path := tmp_path / "vectors").write_text(rows)
    settings = {"vectors": path, "epochs": 40, "char_filters": 0, "word_dropout": 0.9}
    trained_parser = train_tiny(
        [make_tree("dog", "ran"), reverse_tree(make_tree("dog", "ran"))] * 8, settings
    )
    path.unlink()
    trees = load(trained_parser.to_bytes()).parse_all([["cat", "sat"], ["sat", "cat"]])
    assert [[word["head"] for word in tree] for tree in trees] == [[2, 0], [0, 1]]
