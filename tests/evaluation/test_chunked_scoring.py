"""Scoring a file in chunks gives the same result as scoring it whole."""

import io
import re

import pytest

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.evaluation import gold_data
from pluggable_parser.treebank.formats import streams
from pluggable_parser.treebank.running_text import to_raw_text
from pluggable_parser.treebank.sources import read_treebank

GOLD = sample.TRAIN.read_text()


@pytest.fixture
def evaluate_in_chunks(monkeypatch):
    def evaluate_strings(gold, predicted):
        with monkeypatch.context() as patch:
            patch.setattr(gold_data, "_CHUNK_SENTENCE_COUNT", 3)
            patch.setattr(streams, "BLOCK_BYTES", 2500)
            return pp.evaluate(io.StringIO(gold), io.StringIO(predicted))

    return evaluate_strings


@pytest.fixture(scope="module")
def predicted():
    """A parse whose sentence and word boundaries differ from the gold ones."""
    parser = pp.train(sample.TEST, pipeline=True, sentences=8)
    text = to_raw_text(
        read_treebank(sample.TRAIN, ["form", "misc", "pdeprel", "token", "comments"])
    )
    return "".join(tree.serialize() for tree in parser.parse_text(text))


def test_chunked_scores_equal_whole_file_scores(evaluate_in_chunks, predicted):
    expected = pp.evaluate(io.StringIO(GOLD), io.StringIO(predicted))
    assert expected.sentences < 100 and expected.words < 100
    assert evaluate_in_chunks(GOLD, predicted) == expected


def test_label_coverage_is_determined_by_whole_file(evaluate_in_chunks, predicted):
    gold = re.sub(r"(?m)^(\d+(?:\t[^\t]+){6})\t[^\t]+", r"\1\t_", GOLD, count=300)
    assert evaluate_in_chunks(gold, predicted) == pp.evaluate(
        io.StringIO(gold), io.StringIO(predicted)
    )


def test_truncated_file_error_reports_both_sentence_counts(evaluate_in_chunks):
    sentences = GOLD.split("\n\n")[:-1]
    with pytest.raises(pp.InputError, match=f"has {len(sentences)} sentences .* have 50: one text"):
        evaluate_in_chunks(GOLD, "\n\n".join(sentences[:50]))


@pytest.mark.parametrize(
    ("gold_part", "predicted_part"),
    [
        ("1-2 du _ _\n1 de 0 root\n2 le 1 det\n\n", "1 de 0 root\n2 le 1 det\n\n"),
        ("1 q 0 root\n\n", "2 q _ _\n\n"),
    ],
    ids=["no multiword tokens", "an unreadable sentence"],
)
def test_chunk_alignment_is_preserved_after_split_sentence(
    evaluate_in_chunks, gold_part, predicted_part
):
    def expand_columns(text):
        rows = re.sub(r"(?m)^(\S+) (\S+) (\S+) (\S+)$", r"\1 \2 _ X _ _ \3 \4 _ _", text)
        return rows.replace(" ", "\t")

    remaining_text = "".join(f"1 w{number} 0 root\n\n" for number in range(20))
    gold = expand_columns(f"1 a 0 root\n2 b 1 dep\n\n{gold_part}{remaining_text}")
    predicted = expand_columns(f"1 a 0 root\n\n1 b 0 root\n\n{predicted_part}{remaining_text}")
    assert evaluate_in_chunks(gold, predicted) == pp.evaluate(
        io.StringIO(gold), io.StringIO(predicted)
    )
