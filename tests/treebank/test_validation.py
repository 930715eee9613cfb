import io
import itertools
import re

import pytest
from click.testing import CliRunner
from trees import format_conll, is_tree, make_treebank

import pluggable_parser as pp
from pluggable_parser.cli import check
from pluggable_parser.treebank.validation import find_tree_problems


def test_problems_are_reported_exactly_for_non_trees():
    candidates = [list(heads) for heads in itertools.product(range(6), repeat=4)]
    invalid_indices = {
        problem.sentence for problem in find_tree_problems(make_treebank(candidates))
    }
    assert invalid_indices == {
        index for index, heads in enumerate(candidates) if not is_tree(heads, False)
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            format_conll([[2, 1], [0, 1], [0, 2]]),
            r"(?s)line 1: a cycle.*line 8: a cycle.*--skip-invalid",
        ),
        (format_conll([[0, 1, 9]]), "line 3: HEAD 9 is out of range"),
        (format_conll([[0, -1]]), "line 2: the HEAD of word 2 is not a word number"),
        (format_conll([["_", "_"]]), "no trees to learn from: the HEAD column is empty"),
        (format_conll([[0], [0]]), "no arcs between words"),
        ("", "no trees to learn from: there are no sentences"),
    ],
)
def test_train_rejects_invalid_treebank(text, message):
    with pytest.raises(pp.InputError, match=message):
        pp.train(io.StringIO(text))


def test_skip_invalid_skips_and_logs_sentence(caplog):
    parser = pp.train(io.StringIO(format_conll([[2, 1], [0, 1], [2, 0]])), skip_invalid=True)
    assert parser.info["sentences"] == 2
    assert "line 1: a cycle" in caplog.text


def test_quadratic_systems_have_lower_sentence_length_limit():
    with pytest.raises(pp.InputError, match="2,001 words; the limit is 2,000"):
        pp.train(io.StringIO(format_conll([list(range(2001))])), system="covington")


def test_root_label_is_optional():
    parser = pp.train(io.StringIO(format_conll([[0, 1]] * 3).replace("TOP", "_")))
    assert parser.parse([("w1", "NOUN")])[0]["deprel"] == "_"


def test_skipped_sentence_is_reported_once(caplog):
    pp.train(io.StringIO(format_conll([[9, 9, 9], [0, 1], [7, 7], [2, 0]])), skip_invalid=True)
    assert re.findall(r"Skipped a sentence: .*line (\d+)", caplog.text) == ["1", "8"]


def test_each_cycle_is_listed_once():
    problems = find_tree_problems(make_treebank([[0], [3, 4, 5, 2, 1, 6, 1, 0]]))
    assert [problem.message.split(" has")[0] for problem in problems] == [
        f"a cycle: word {word}" for word in (1, 2, 6)
    ]


def test_check_reports_empty_file(tmp_path):
    (path := tmp_path / "empty.conllu").write_text("# only a comment\n")
    result = CliRunner().invoke(check.command, [str(path)])
    assert result.exit_code == 1 and f"{path}: there are no sentences" in result.output
