"""`pparse show`: sentence selection, comparison with gold trees, formats and limits."""

import io
import re

import pytest
from click.testing import CliRunner

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.cli.show import command
from pluggable_parser.drawing.sentence_selection import SentenceFilter, select_trees
from pluggable_parser.treebank import token_lists
from pluggable_parser.treebank.formats import streams


@pytest.fixture
def show(tmp_path, monkeypatch):
    """Run the command in this process, in the test's temporary directory."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(
        command, list(map(str, arguments)), catch_exceptions=False
    )


@pytest.fixture
def parsed(parser, tmp_path):
    parser.parse_file(sample.TEST, tmp_path / "parsed.conllu")
    return tmp_path / "parsed.conllu"


def get_sentence_numbers(result):
    return [int(number) for number in re.findall(r"^Sentence (\d+)", result.stdout, re.MULTILINE)]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], list(range(1, 41))),
        (["-n", "9,2-4,39-99"], [2, 3, 4, 9, 39, 40]),
        (["--id", "test-7", "--id", "test-1"], [1, 7]),
        (["--containing", "AN OWL"], [38]),
        (["-n", "5-20", "--first", "2"], [5, 6]),
    ],
)
def test_options_select_expected_sentences(show, options, expected):
    assert get_sentence_numbers(show(sample.TEST, *options)) == expected


@pytest.mark.parametrize("scheme", ["ud", "conllx", "strict"])
def test_marked_arc_count_matches_las(show, parsed, scheme):
    scores = pp.evaluate(sample.TEST, parsed, scheme=scheme)
    marked_count = show(parsed, "--gold", sample.TEST, "--scheme", scheme).stdout.count("✗")
    assert marked_count == round(scores.word_count * (1 - scores.las / 100)) > 0


def test_errors_are_marked_when_tokenization_differs(show, tmp_path):
    def write_treebank(name, *sentences):
        lines = []
        for sentence in sentences:
            for number, word in enumerate(sentence.split(), 1):
                form, head, label = word.split("/")
                lines.append(f"{number}\t{form}\t_\t_\t_\t_\t{head}\t{label}\t_\t_")
            lines.append("")
        (tmp_path / name).write_text("\n".join(lines))

    write_treebank("gold", "Go/0/root to/4/case NewYork/4/nmod town/1/obl now/1/advmod")
    write_treebank("predicted", "Go/0/root", "New/0/root", "to/0/root")
    with pytest.raises(pp.InputError, match="words differ"):
        show("predicted", "--gold", "gold")
    write_treebank(
        "predicted", "Go/0/root", "to/3/case New/3/x York/4/nmod town/0/root", "now/0/root"
    )
    worst = show("predicted", "--gold", "gold", "--worst", 3)
    assert get_sentence_numbers(worst) == [2, 3, 1]
    assert re.findall("✗ gold: (.*)", worst.stdout) == [
        "case of 4 town",
        "no such word",
        "no such word",
        "obl of “Go”",
        "advmod of “Go”",
    ]
    show("predicted", "--gold", "gold", "-o", "a.html")
    assert "advmod of “Go”" in (tmp_path / "a.html").read_text(encoding="utf-8")


def test_worst_ranks_by_error_count(show, parsed):
    pairs = zip(pp.read(sample.TEST), pp.read(parsed), strict=True)
    scores = [pp.evaluate([gold], [predicted]) for gold, predicted in pairs]
    errors = [
        round(sentence_scores.word_count * (1 - sentence_scores.las / 100))
        for sentence_scores in scores
    ]
    expected = sorted(range(1, 41), key=lambda number: -errors[number - 1])[:5]
    assert get_sentence_numbers(show(parsed, "--gold", sample.TEST, "--worst", 5)) == expected


def test_least_confident_ranks_by_expected_error_count():
    text = "\n".join(
        "".join(f"{i}\tw\t_\t_\t_\t_\t{i - 1}\tdep\t_\t{cell}\n" for i, cell in enumerate(misc, 1))
        for misc in [["_"], ["Confidence=1"], ["Confidence=0.5"], ["A=b|Confidence=0.7"] * 2]
    )
    trees = select_trees(io.StringIO(text), SentenceFilter(least_confident=3))
    assert [tree.name for tree in trees] == ["Sentence 4", "Sentence 3", "Sentence 2"]


def test_parse_pipes_into_show(invoke_pparse, model):
    parsed = invoke_pparse("parse", model, sample.TEST, "--confidence").stdout
    output = invoke_pparse("show", "--least-confident", 3, stdin=parsed.encode()).stdout
    expected_errors = [float(value) for value in re.findall(r"([\d.]+) expected wrong", output)]
    assert len(expected_errors) == 3
    assert expected_errors == sorted(expected_errors, reverse=True)
    assert "\x1b" not in output


@pytest.mark.parametrize(
    ("name", "start"), [("a.svg", "<svg"), ("a.HTML", "<!DOCTYPE html>"), ("a.txt", "Sentence 38")]
)
def test_output_suffix_selects_format(show, tmp_path, name, start):
    assert show(sample.TEST, "-n", 38, "-o", name).stdout == ""
    written = (tmp_path / name).read_text(encoding="utf-8")
    assert written.startswith(start)
    assert "owl" in written


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--worst", "3"], "requires --gold"),
        (["--least-confident", "3"], "pparse parse --confidence"),
        (["--gold", sample.TEST, "--worst", "1", "--least-confident", "1"], "mutually exclusive"),
        (["--gold", sample.TRAIN], "words differ"),
        (["--id", "nothing"], "no sentence that matches"),
        (["-o", "a.png"], r"\.html, \.svg, \.tex or \.txt"),
    ],
)
def test_invalid_options_write_no_output(show, tmp_path, options, message):
    with pytest.raises(pp.UserError, match=message):
        show(sample.TEST, "-o", "a.html", *options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("text", ["0", "5-3", "1,", "x", ""])
def test_invalid_number_ranges_are_rejected(show, text):
    assert "such as 3 or 1-5,9" in show(sample.TEST, "-n", text).stderr


def test_an_input_is_not_overwritten(show, tmp_path):
    (tmp_path / "gold.txt").write_text("existing content")
    with pytest.raises(pp.UserError, match="is an input"):
        show(sample.TEST, "--gold", "gold.txt", "-o", "gold.txt")


@pytest.mark.parametrize("order", ["--worst", "--least-confident"])
def test_ranking_is_chunk_size_invariant_and_builds_token_lists_lazily(
    show, parser, monkeypatch, order
):
    parser.parse_file(sample.TEST, "parsed", confidence=True)
    command = "parsed", "--gold", sample.TEST, order
    full_ranking = get_sentence_numbers(show(*command, 40))
    calls, make_token_list = [], token_lists._make_token_list
    monkeypatch.setattr(
        token_lists,
        "_make_token_list",
        lambda *arguments: calls.append(1) or make_token_list(*arguments),
    )
    assert get_sentence_numbers(show(*command, 3)) == full_ranking[:3]
    assert 3 <= len(calls) < 10
    monkeypatch.setattr(streams, "BLOCK_BYTES", 2000)
    assert get_sentence_numbers(show(*command, 3)) == full_ranking[:3]
    assert (
        get_sentence_numbers(show(*command, 3, "-n", "20-35"))
        == [n for n in full_ranking if 20 <= n <= 35][:3]
    )
    assert (
        get_sentence_numbers(show(*command, 1, "--id", f"test-{full_ranking[-1]}"))
        == full_ranking[-1:]
    )


def write_heads(path, heads, form="w"):
    rows = (f"{i}\t{form}\t_\t_\t_\t_\t{h}\tdep\t_\t_\n" for i, h in enumerate(heads, 1))
    path.write_text("".join(rows))
    return path


def test_tree_too_deep_for_text_renders_as_html(show, tmp_path):
    chain = write_heads(tmp_path / "chain", range(1500))
    with pytest.raises(pp.UserError, match=r"Sentence 1 is too deep .* -o tree\.html"):
        show(chain)
    show(chain, "-o", "tree.html")
    assert (tmp_path / "tree.html").read_text().count('class="arc ') == 1500


def test_sentence_length_limit_is_inclusive(show, tmp_path):
    assert show(write_heads(tmp_path / "flat", [0] + [1] * 9_999)).stdout.count("dep") == 10_000
    with pytest.raises(pp.UserError, match="10,001 words"):
        show(write_heads(tmp_path / "flat", [0] + [1] * 10_000), "-o", "a.svg")


def test_long_head_form_is_truncated_in_references(show, tmp_path):
    gold = write_heads(tmp_path / "gold", [0, 1, 1, 1], "x" * 500)
    predicted = write_heads(tmp_path / "predicted", [2, 0, 2, 2], "x" * 500)
    assert "x" * 500 + "\n" not in show(predicted, "--gold", gold).stdout.split("\n", 2)[2]
    show(gold, "-o", "a.svg")
    assert "dep(" + "x" * 60 + "…, " in (tmp_path / "a.svg").read_text(encoding="utf-8")
